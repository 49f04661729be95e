/* Works out what the named targets need: a lower opset or IR version, and mends. */
#include <inttypes.h>

#include "base/checked.h"
#include "op/schema.h"
#include "pass/opset.h"
#include "shape/infer.h"

static void tighten(int64_t *limit, int64_t to)
{
    *limit = *limit > 0 ? pf_min(*limit, to) : to;
}

/* Of a runtime without a version, the newest sets the limits. */
static bool sets_limits(const pf_set_member *member)
{
    const pf_runtime *runtime = member->target->runtime;
    return member->selection == PF_PINNED ||
           (member->selection == PF_NAMED &&
            member->target == &runtime->targets.items[runtime->targets.count - 1]);
}

/* The older releases of such a runtime are left out if they cannot load the model. */
static bool is_wanted(const pf_run *run, const pf_set_member *member)
{
    return sets_limits(member) ||
           (member->selection == PF_NAMED &&
            !pf_target_objection(member->target, run->model->proto, run->arena));
}

static void lower_to_limits(pf_run *run, int64_t opset)
{
    const Onnx__ModelProto *model = run->model->proto;
    pf_targets refusing = {0};
    const char *objection = NULL;
    for (size_t i = 0; i < run->targets.members.count; i++) {
        const pf_target *target = run->targets.members.items[i].target;
        bool is_beyond = opset > target->opset.most || model->ir_version > target->ir_version.most;
        if (!sets_limits(&run->targets.members.items[i]) ||
            target->opset.most < pf_max(PF_LOWEST_LOWERED_OPSET, pf_opset_floor(run->options)))
            continue;
        tighten(&run->max_opset, target->opset.most);
        tighten(&run->max_ir_version, target->ir_version.most);
        if (!is_beyond)
            continue;
        PF_PUSH(run->arena, &refusing, target);
        objection = pf_target_objection(target, model, run->arena);
    }
    if (!objection)
        return;
    const pf_target_names names = pf_name_targets(&refusing, run->report->arena);
    pf_finding *finding = pf_report_add(run->report, PF_CODE_REFUSED, POOLFIX_LEVEL_ERROR, NULL,
                                        "%s cannot load %s", names.label, objection);
    PF_PUSH(run->report->arena, &finding->deviations,
            (pf_deviation){.targets = names, .outcome = PF_REFUSED});
    finding->fix = "lower the model";
    finding->fixed = true;
}

/* What the named targets would say of a copy of the model at this opset, as it is or `mended`.
 * NULL if it cannot be brought there. */
static const pf_report *audit_at(const pf_run *run, int64_t opset, bool mended, pf_arena *arena)
{
    pf_error unused, *error = &unused; /* the passes that follow meet the same, and report it */
    pf_report *report = pf_copy(arena, &(pf_report){.arena = arena}, 1, sizeof *report);
    pf_run trial = {.model = pf_working_copy(run->model, run->arena),
                    .options = run->options,
                    .report = report,
                    .arena = run->arena,
                    .max_opset = opset};
    for (size_t i = 0; i < run->targets.members.count; i++)
        if (is_wanted(run, &run->targets.members.items[i]))
            PF_PUSH(run->arena, &trial.targets.members, run->targets.members.items[i]);
    trial.targets.rules = run->targets.rules;
    trial.targets.may_lose = run->targets.may_lose;
    trial.targets.pools_only = !mended;
    if ((opset > 0 && !pf_pass_lower_opset(&trial, error)) || report->refused ||
        !(trial.graph = pf_graph_index(trial.model, run->arena, error)) ||
        !pf_infer_shapes(trial.graph, error))
        return NULL;
    report->findings.count = 0;
    if (!pf_pass_operators(&trial, error))
        return NULL;
    size_t kept = 0;
    for (size_t i = 0; i < report->findings.count; i++)
        if (!report->findings.items[i]->fixed)
            report->findings.items[kept++] = report->findings.items[i];
    report->findings.count = kept;
    return report;
}

static bool has_the_like(const pf_report *report, const pf_finding *finding)
{
    for (size_t i = 0; i < report->findings.count; i++)
        if (report->findings.items[i]->code == finding->code &&
            pf_equal(report->findings.items[i]->op_type, finding->op_type))
            return true;
    return false;
}

static size_t count_errors_beyond(const pf_report *report, const pf_report *other)
{
    size_t count = 0;
    for (size_t i = 0; i < report->findings.count; i++) {
        const pf_finding *finding = report->findings.items[i];
        /* A form mends a divisor at any opset, so that speaks for none. */
        count += finding->code != PF_CODE_UNKNOWN_SUPPORT &&
                 finding->code != PF_CODE_WRONG_DIVISOR && !has_the_like(other, finding);
    }
    return count;
}

/* A fault that lowering brings does not count if a mend takes it away again. */
static bool spoils_a_node(const pf_run *run, int64_t opset, const pf_report *before,
                          const pf_report *after, bool is_mended)
{
    if (count_errors_beyond(after, before) == 0)
        return false;
    const pf_report *left = is_mended ? after : audit_at(run, opset, true, run->arena);
    return !left || count_errors_beyond(left, before) > 0;
}

static void report_cured(pf_report *report, const pf_report *before, const pf_report *after,
                         int64_t opset)
{
    for (size_t i = 0; i < before->findings.count; i++) {
        pf_finding *finding = before->findings.items[i];
        if (has_the_like(after, finding))
            continue;
        finding->fix = pf_format(report->arena, "lower the model to opset %" PRId64, opset);
        finding->fixed = true;
        finding->hint = NULL;
        PF_PUSH(report->arena, &report->findings, finding);
    }
}

/* A target may load an opset, and yet run more nodes right at an older one. Where the best cannot
 * be reached, or spoils a node, one on the way there may still help. */
static void lower_to_best(pf_run *run, int64_t opset)
{
    int64_t best = 0;
    bool mends_first = true; /* an old release that nobody asked for is no reason to lower */
    for (size_t i = 0; i < run->targets.members.count; i++) {
        const pf_set_member *member = &run->targets.members.items[i];
        if (member->target->best_opset == 0 || !is_wanted(run, member))
            continue;
        tighten(&best, member->target->best_opset);
        mends_first = mends_first && !sets_limits(member);
    }
    int64_t present = run->max_opset > 0 ? pf_min(opset, run->max_opset) : opset;
    int64_t lowest = pf_max(best, pf_max(PF_LOWEST_LOWERED_OPSET, pf_opset_floor(run->options)));
    if (best == 0 || lowest >= present || present > PF_NEWEST_OPSET)
        return;
    const pf_report *before =
        audit_at(run, present < opset ? present : 0, mends_first, run->report->arena);
    for (int64_t tried = lowest; before && before->findings.count > 0 && tried < present; tried++) {
        const pf_report *after = audit_at(run, tried, mends_first, run->arena);
        if (after && count_errors_beyond(before, after) == 0)
            return;
        if (after && !spoils_a_node(run, tried, before, after, mends_first)) {
            run->max_opset = tried;
            report_cured(run->report, before, after, tried);
            return;
        }
    }
}

/* The opset from which a clause finds fault, or 0. */
static int64_t first_faulty_opset(const pf_clause *clause)
{
    for (size_t i = 0; clause && clause->outcome != PF_RIGHT && i < clause->conditions.count; i++) {
        const pf_condition *condition = &clause->conditions.items[i];
        if (condition->fact == PF_FACT_OPSET && !condition->attribute && !condition->quirk)
            return pf_max(condition->least, 0);
    }
    return 0;
}

/* Marks the opsets below those from which the target finds fault with the node. */
static void mark_curing_opset(const pf_target *target, const pf_node *node, bool *cures,
                              pf_arena *arena)
{
    const pf_clauses *clauses =
        &pf_clauses_at(target->runtime, pf_or_empty(node->proto->op_type), node)->clauses;
    for (size_t i = 0; i < clauses->count; i++) {
        int64_t first = first_faulty_opset(clauses->items[i]);
        if (first == 0 || first > pf_min(node->scope->opset, PF_NEWEST_OPSET) || cures[first - 1])
            continue;
        const pf_query query = pf_query_of(node, false, arena);
        cures[first - 1] = pf_clause_matches(clauses->items[i], target, &query, arena);
    }
}

static bool *find_curing_opsets(const pf_run *run)
{
    bool *cures = PF_NEW_ARRAY(run->arena, bool, PF_NEWEST_OPSET);
    pf_arena *scratch = pf_arena_child(run->arena);
    for (size_t i = 0; i < run->targets.members.count; i++) {
        const pf_set_member *member = &run->targets.members.items[i];
        for (size_t j = 0; sets_limits(member) && j < run->graph->scopes.count; j++) {
            PF_EACH_NODE(node, run->graph->scopes.items[j]) {
                pf_arena_reset(scratch);
                mark_curing_opset(member->target, node, cures, scratch);
            }
        }
    }
    pf_arena_free(scratch);
    return cures;
}

/* A target may lack the newer versions of an operator. The model goes no lower than helps, and
 * only for what no mend cures. */
static void lower_to_cure(pf_run *run, int64_t opset)
{
    const bool *cures = find_curing_opsets(run);
    int64_t present = run->max_opset > 0 ? pf_min(opset, run->max_opset) : opset;
    int64_t lowest = pf_max(PF_LOWEST_LOWERED_OPSET, pf_opset_floor(run->options));
    const pf_report *before = NULL, *best = NULL;
    for (int64_t tried = present - 1; present <= PF_NEWEST_OPSET && tried >= lowest; tried--) {
        if (!cures[tried])
            continue;
        before = before ? before
                        : audit_at(run, present < opset ? present : 0, true, run->report->arena);
        const pf_report *left = best ? best : before;
        const pf_report *after =
            left && left->findings.count > 0 ? audit_at(run, tried, true, run->arena) : NULL;
        if (after && count_errors_beyond(left, after) > 0 &&
            count_errors_beyond(after, left) == 0) {
            best = after;
            run->max_opset = tried;
        }
    }
    if (best)
        report_cured(run->report, before, best, run->max_opset);
}

bool pf_pass_needs(pf_run *run, pf_error *error)
{
    (void)error;
    if (run->options->trust == POOLFIX_TRUST_PROVED)
        return true;
    run->targets.pools_only = run->mends_nothing;
    int64_t opset = run->graph->main->opset;
    lower_to_limits(run, opset);
    if (run->mends_nothing)
        return true;
    lower_to_best(run, opset);
    lower_to_cure(run, opset);
    return true;
}
