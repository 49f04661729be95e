/* Settles which targets the model is judged on, and which of them a change has lost. */
#include "pass/pass.h"
#include "shape/infer.h"

const char **pf_find_objections(const pf_run *run, const pf_jury *jury, const pf_node ***nodes,
                                pf_error *error)
{
    pf_graph *graph = pf_graph_index(run->model, run->arena, error);
    if (!graph || !pf_infer_shapes(graph, error))
        return NULL;
    *nodes = pf_find_faults(jury, graph, pf_is_refused, run->arena);
    const char **objections = PF_NEW_ARRAY(run->arena, const char *, jury->jurors.count);
    for (size_t i = 0; i < jury->jurors.count; i++) {
        objections[i] =
            pf_target_objection(jury->jurors.items[i].target, run->model->proto, run->arena);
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
    if (run->loaders.jurors.count > 0)
        return true;
    const pf_node **nodes;
    const char **objections = pf_find_objections(run, &run->jury, &nodes, error);
    for (size_t i = 0; objections && i < run->jury.jurors.count; i++) {
        pf_standing standing = run->jury.jurors.items[i].standing;
        if (!objections[i] && standing != PF_SPARED && standing != PF_PINNED)
            PF_PUSH(run->arena, &run->loaders.jurors, run->jury.jurors.items[i]);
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
    pf_jury chosen = options->targets, everyone = {0};
    if (chosen.jurors.count == 0) {
        chosen = (pf_jury){0};
        pf_jury_add_group(&chosen, &options->runtimes,
                          options->strategy == POOLFIX_STRATEGY_OPSET19 ? "opset19" : "default",
                          run->arena);
    }
    run->jury = pf_jury_seat(&chosen, &options->runtimes, run->arena);
    run->jury.rules = &options->rules;
    run->jury.any_size = options->any_size;
    run->jury.pools_only = true; /* until the sizes are settled */
    for (size_t i = 0; options->targets.jurors.count == 0 && i < run->jury.jurors.count; i++)
        run->jury.jurors.items[i].is_retired =
            pf_target_is_in(run->jury.jurors.items[i].target, "retired");
    run->chosen = run->jury;
    run->refuses_input = PF_NEW_ARRAY(run->arena, bool, run->jury.jurors.count);
    for (size_t i = 0; i < run->jury.jurors.count; i++)
        run->refuses_input[i] =
            pf_target_objection(run->jury.jurors.items[i].target, run->model->proto, run->arena);
    pf_jury_add_group(&everyone, &options->runtimes, "all", run->arena);
    for (size_t i = 0; i < everyone.jurors.count; i++)
        if (!pf_jury_find(&chosen, everyone.jurors.items[i].target))
            PF_PUSH(run->arena, &run->outsiders.jurors, everyone.jurors.items[i]);
    return !pf_options_ask_for_change(options) || pf_note_loaders(run, error);
}

bool pf_pass_left_behind(pf_run *run, pf_error *error)
{
    const pf_jury *jury = &run->loaders;
    if (jury->jurors.count == 0 || !run->model->changed)
        return true;
    const pf_node **nodes;
    const char **objections = pf_find_objections(run, jury, &nodes, error);
    for (size_t i = 0; objections && i < jury->jurors.count; i++) {
        const char *objection = objections[i];
        pf_targets lost = {0};
        for (size_t j = i; objection && j < jury->jurors.count; j++) {
            if (nodes[j] != nodes[i] || !pf_equal(objections[j], objection))
                continue;
            PF_PUSH(run->arena, &lost, jury->jurors.items[j].target);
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
typedef struct dismissal {
    pf_targets targets;
    const char *objection;
} dismissal;

static void dismiss(pf_run *run, dismissal *group, const pf_target *target, const char *objection)
{
    PF_PUSH(run->arena, &group->targets, target);
    group->objection = objection;
}

static void report_dismissal(pf_run *run, const dismissal *group, pf_code code, poolfix_level level)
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
static pf_jury admit(pf_run *run, const pf_jury *jury, const Onnx__ModelProto *model,
                     dismissal *wanted, dismissal *others)
{
    pf_jury admitted = {
        .rules = jury->rules, .any_size = jury->any_size, .pools_only = jury->pools_only};
    for (size_t i = 0; i < jury->jurors.count; i++) {
        const pf_juror *juror = &jury->jurors.items[i];
        const char *objection = pf_target_objection(juror->target, model, run->arena);
        if (!objection)
            PF_PUSH(run->arena, &admitted.jurors, *juror);
        else if (juror->standing == PF_PINNED ||
                 (juror->standing == PF_NAMED &&
                  !some_version_loads(juror->target->runtime, model, run->arena)))
            dismiss(run, wanted, juror->target, objection);
        else if (juror->standing != PF_SPARED)
            dismiss(run, others, juror->target, objection);
    }
    return admitted;
}

static void report_jury(pf_run *run)
{
    pf_targets judges = {0}, inferred = {0};
    for (size_t i = 0; i < run->jury.jurors.count; i++) {
        const pf_juror *juror = &run->jury.jurors.items[i];
        if (juror->standing == PF_SPARED || juror->is_retired)
            continue;
        PF_PUSH(run->arena, &judges, juror->target);
        if (juror->target->runtime->inferred)
            PF_PUSH(run->arena, &inferred, juror->target);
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
    dismissal wanted = {0}, left_out = {0}, outside = {0};
    run->jury = admit(run, &run->jury, model, &wanted, &left_out);
    run->outsiders = admit(run, &run->outsiders, model, &outside, &outside);
    report_dismissal(run, &wanted, PF_CODE_REFUSED, POOLFIX_LEVEL_ERROR);
    report_jury(run);
    if (run->sites.count > 0 || run->report->targets.ids.count == 0)
        report_dismissal(run, &left_out, PF_CODE_TARGET_LEFT_OUT, POOLFIX_LEVEL_NOTE);
    if (run->options->strategy == POOLFIX_STRATEGY_OPSET19)
        report_dismissal(run, &outside, PF_CODE_OTHER_RUNTIMES, POOLFIX_LEVEL_NOTE);
    return true;
}
