/* Settles which targets the model is judged on, and which of them a change has lost. */
#include "pass/pass.h"
#include "shape/infer.h"

const char **pf_find_objections(const pf_run *run, const pf_target_set *targets,
                                const pf_node ***nodes, pf_error *error)
{
    pf_graph *graph = pf_graph_index(run->model, run->arena, error);
    if (!graph || !pf_infer_shapes(graph, error))
        return NULL;
    *nodes = pf_find_faults(targets, graph, pf_is_refused, run->arena);
    const char **objections = PF_NEW_ARRAY(run->arena, const char *, targets->members.count);
    for (size_t i = 0; i < targets->members.count; i++) {
        objections[i] =
            pf_target_objection(targets->members.items[i].target, run->model->proto, run->arena);
        if (objections[i])
            (*nodes)[i] = NULL;
        else if ((*nodes)[i])
            objections[i] =
                pf_format(run->arena, "this %s", pf_or_empty((*nodes)[i]->proto->op_type));
    }
    return objections;
}

bool pf_note_loaders(pf_run *run, pf_error *error)
{
    if (run->loaders.members.count > 0)
        return true;
    const pf_node **nodes;
    const char **objections = pf_find_objections(run, &run->targets, &nodes, error);
    for (size_t i = 0; objections && i < run->targets.members.count; i++) {
        pf_selection selection = run->targets.members.items[i].selection;
        if (!objections[i] && selection != PF_SPARED && selection != PF_PINNED)
            PF_PUSH(run->arena, &run->loaders.members, run->targets.members.items[i]);
    }
    return objections != NULL;
}

bool pf_pass_dead_clauses(pf_run *run, pf_error *error)
{
    (void)error;
    for (size_t i = 0; i < run->options->runtimes.count; i++) {
        const pf_runtime *runtime = run->options->runtimes.items[i];
        for (size_t j = 0; j < runtime->mistakes.count; j++) {
            const pf_mistake *mistake = &runtime->mistakes.items[j];
            pf_report_add(run->report, PF_CODE_DEAD_CLAUSE,
                          mistake->is_certain ? POOLFIX_LEVEL_ERROR : POOLFIX_LEVEL_WARNING, NULL,
                          "%s: %s", runtime->path, mistake->text)
                ->hint = mistake->nearest
                             ? pf_format(run->report->arena, "did you mean '%s'?", mistake->nearest)
                             : "correct or remove that clause";
        }
    }
    return true;
}

bool pf_pass_select_targets(pf_run *run, pf_error *error)
{
    const pf_options *options = run->options;
    pf_target_set chosen = options->targets, everyone = {0};
    if (chosen.members.count == 0) {
        chosen = (pf_target_set){0};
        pf_target_set_add_group(
            &chosen, &options->runtimes,
            options->strategy == POOLFIX_STRATEGY_OPSET19 ? "opset19" : "default", run->arena);
    }
    run->targets = pf_target_set_in_order(&chosen, &options->runtimes, run->arena);
    run->targets.rules = &options->rules;
    run->targets.any_size = options->any_size;
    run->targets.may_lose = options->guess || options->trust == POOLFIX_TRUST_RUN;
    run->targets.pools_only = true; /* until the sizes are settled */
    for (size_t i = 0; options->targets.members.count == 0 && i < run->targets.members.count; i++)
        run->targets.members.items[i].is_retired =
            pf_target_is_in(run->targets.members.items[i].target, "retired");
    run->chosen = run->targets;
    run->refuses_input = PF_NEW_ARRAY(run->arena, bool, run->targets.members.count);
    for (size_t i = 0; i < run->targets.members.count; i++)
        run->refuses_input[i] = pf_target_objection(run->targets.members.items[i].target,
                                                    run->model->proto, run->arena);
    pf_target_set_add_group(&everyone, &options->runtimes, "all", run->arena);
    for (size_t i = 0; i < everyone.members.count; i++)
        if (!pf_target_set_find(&chosen, everyone.members.items[i].target))
            PF_PUSH(run->arena, &run->outsiders.members, everyone.members.items[i]);
    return !pf_options_ask_for_change(options) || pf_note_loaders(run, error);
}

bool pf_pass_left_behind(pf_run *run, pf_error *error)
{
    const pf_target_set *targets = &run->loaders;
    if (targets->members.count == 0 || !run->model->changed)
        return true;
    const pf_node **nodes;
    const char **objections = pf_find_objections(run, targets, &nodes, error);
    for (size_t i = 0; objections && i < targets->members.count; i++) {
        const char *objection = objections[i];
        pf_targets lost = {0};
        for (size_t j = i; objection && j < targets->members.count; j++) {
            if (nodes[j] != nodes[i] || !pf_equal(objections[j], objection))
                continue;
            PF_PUSH(run->arena, &lost, targets->members.items[j].target);
            objections[j] = NULL;
        }
        if (!objection)
            continue;
        const pf_target_names names = pf_name_targets(&lost, run->report->arena);
        pf_finding *finding =
            pf_report_add(run->report, PF_CODE_LEFT_BEHIND, POOLFIX_LEVEL_WARNING, nodes[i],
                          "%s loaded the model before, and cannot load %s", names.label, objection);
        finding->hint = "name your targets with --target, and poolfix keeps to what they load";
        PF_PUSH(run->report->arena, &finding->deviations,
                (pf_deviation){.targets = names, .outcome = PF_REFUSED});
    }
    return objections != NULL;
}

/* The targets that cannot load the model, by what is to be said of them. */
typedef struct exclusion {
    pf_targets targets;
    const char *objection;
} exclusion;

static void exclude(pf_run *run, exclusion *group, const pf_target *target, const char *objection)
{
    PF_PUSH(run->arena, &group->targets, target);
    group->objection = objection;
}

static void report_exclusion(pf_run *run, const exclusion *group, pf_code code, poolfix_level level)
{
    pf_report *report = run->report;
    if (group->targets.count == 0)
        return;
    const pf_target_names names = pf_name_targets(&group->targets, report->arena);
    pf_finding *finding = pf_report_add(report, code, level, NULL, "%s cannot load %s", names.label,
                                        group->objection);
    if (code == PF_CODE_REFUSED)
        PF_PUSH(report->arena, &finding->deviations,
                (pf_deviation){.targets = names, .outcome = PF_REFUSED});
}

static bool some_version_loads(const pf_runtime *runtime, const Onnx__ModelProto *model,
                               pf_arena *arena)
{
    for (size_t i = 0; i < runtime->targets.count; i++)
        if (!pf_target_objection(&runtime->targets.items[i], model, arena))
            return true;
    return false;
}

/* A runtime that is named without a version stands for those of its versions that load the model.
 */
static pf_target_set admit(pf_run *run, const pf_target_set *targets, const Onnx__ModelProto *model,
                           exclusion *wanted, exclusion *others)
{
    pf_target_set admitted = *targets;
    admitted.members = (__typeof__(admitted.members)){0};
    for (size_t i = 0; i < targets->members.count; i++) {
        const pf_set_member *member = &targets->members.items[i];
        const char *objection = pf_target_objection(member->target, model, run->arena);
        if (!objection)
            PF_PUSH(run->arena, &admitted.members, *member);
        else if (member->selection == PF_PINNED ||
                 (member->selection == PF_NAMED &&
                  !some_version_loads(member->target->runtime, model, run->arena)))
            exclude(run, wanted, member->target, objection);
        else if (member->selection != PF_SPARED)
            exclude(run, others, member->target, objection);
    }
    return admitted;
}

static void report_targets(pf_run *run)
{
    pf_targets judges = {0}, inferred = {0};
    for (size_t i = 0; i < run->targets.members.count; i++) {
        const pf_set_member *member = &run->targets.members.items[i];
        if (member->selection == PF_SPARED || member->is_retired)
            continue;
        PF_PUSH(run->arena, &judges, member->target);
        if (member->target->inferred)
            PF_PUSH(run->arena, &inferred, member->target);
    }
    run->report->targets = pf_name_targets(&judges, run->report->arena);
    if (inferred.count > 0)
        pf_report_add(run->report, PF_CODE_INFERRED_TARGET, POOLFIX_LEVEL_NOTE, NULL,
                      "nothing was measured on %s: all is inferred from source and documents",
                      pf_name_targets(&inferred, run->arena).label);
    if (judges.count == 0)
        pf_report_add(run->report, PF_CODE_NO_TARGET, POOLFIX_LEVEL_ERROR, NULL,
                      "no target can load the model, so nothing was judged");
}

bool pf_pass_admit_targets(pf_run *run, pf_error *error)
{
    (void)error;
    const Onnx__ModelProto *model = run->model->proto;
    exclusion wanted = {0}, left_out = {0}, outside = {0};
    run->targets = admit(run, &run->targets, model, &wanted, &left_out);
    run->outsiders = admit(run, &run->outsiders, model, &outside, &outside);
    report_exclusion(run, &wanted, PF_CODE_REFUSED, POOLFIX_LEVEL_ERROR);
    report_targets(run);
    if (run->sites.count > 0 || run->report->targets.ids.count == 0)
        report_exclusion(run, &left_out, PF_CODE_TARGET_LEFT_OUT, POOLFIX_LEVEL_NOTE);
    if (run->options->strategy == POOLFIX_STRATEGY_OPSET19)
        report_exclusion(run, &outside, PF_CODE_OTHER_RUNTIMES, POOLFIX_LEVEL_NOTE);
    return true;
}
