/* Works out what the named targets need: another opset, a lower IR version, and mends. */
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

static pf_target_set wanted_targets(const pf_run *run)
{
    pf_target_set wanted = {.rules = run->targets.rules, .may_lose = run->targets.may_lose};
    for (size_t i = 0; i < run->targets.members.count; i++)
        if (is_wanted(run, &run->targets.members.items[i]))
            PF_PUSH(run->arena, &wanted.members, run->targets.members.items[i]);
    return wanted;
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
                    .targets = wanted_targets(run),
                    .report = report,
                    .arena = run->arena,
                    .min_opset = opset,
                    .max_opset = opset};
    trial.targets.pools_only = !mended;
    if ((opset > 0 && !pf_pass_fit_opset(&trial, error)) || report->refused ||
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

static void settle_on(pf_run *run, int64_t opset, const pf_report *before, const pf_report *after)
{
    pf_report *report = run->report;
    bool rises = opset > run->graph->main->opset;
    *(rises ? &run->min_opset : &run->max_opset) = opset;
    for (size_t i = 0; i < before->findings.count; i++) {
        pf_finding *finding = before->findings.items[i];
        if (has_the_like(after, finding))
            continue;
        finding->fix = pf_format(report->arena, "%s the model to opset %" PRId64,
                                 rises ? "raise" : "lower", opset);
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
            settle_on(run, tried, before, after);
            return;
        }
    }
}

/* The opsets at which a clause finds fault, or NULL if it asks for none. */
static const pf_condition *faulty_opsets(const pf_clause *clause)
{
    for (size_t i = 0; clause && clause->outcome != PF_RIGHT && i < clause->conditions.count; i++) {
        const pf_condition *condition = &clause->conditions.items[i];
        if (condition->fact == PF_FACT_OPSET && !condition->attribute && !condition->quirk)
            return condition;
    }
    return NULL;
}

/* Marks the opsets next to those at which the target finds fault with the node. */
static void mark_curing_opsets(const pf_target *target, const pf_node *node, bool *cures,
                               pf_arena *arena)
{
    const pf_clauses *clauses =
        &pf_clauses_at(target->runtime, pf_or_empty(node->proto->op_type), node)->clauses;
    int64_t opset = node->scope->opset;
    for (size_t i = 0; opset <= PF_NEWEST_OPSET && i < clauses->count; i++) {
        const pf_condition *faulty = faulty_opsets(clauses->items[i]);
        if (!faulty || opset < faulty->least || opset > faulty->most)
            continue;
        /* Opset 0 is never tried, and stands for a side that has no end. */
        int64_t below = pf_max(faulty->least, 1) - 1;
        int64_t above = faulty->most < PF_HIGHEST_RAISED_OPSET ? faulty->most + 1 : 0;
        if ((below == 0 || cures[below]) && (above <= 0 || cures[above]))
            continue;
        const pf_query query = pf_query_of(node, false, arena);
        if (pf_clause_matches(clauses->items[i], target, &query, arena))
            cures[below] = cures[pf_max(above, 0)] = true;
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
                mark_curing_opsets(member->target, node, cures, scratch);
            }
        }
    }
    pf_arena_free(scratch);
    return cures;
}

/* The search for an opset that cures what no mend does. */
typedef struct opset_search {
    int64_t start; /* for audit_at */
    const pf_report *before, *best;
    int64_t best_opset;
} opset_search;

/* Keeps the opset if it cures a node and spoils none, against the best so far. */
static void try_opset(const pf_run *run, int64_t opset, opset_search *search)
{
    if (!search->before)
        search->before = audit_at(run, search->start, true, run->report->arena);
    const pf_report *left = search->best ? search->best : search->before;
    const pf_report *after =
        left && left->findings.count > 0 ? audit_at(run, opset, true, run->arena) : NULL;
    if (after && count_errors_beyond(left, after) > 0 && count_errors_beyond(after, left) == 0) {
        search->best = after;
        search->best_opset = opset;
    }
}

/* A raise must lose no release that loads the model now. */
static bool can_rise_to(const pf_run *run, int64_t opset)
{
    bool can = opset >= PF_LOWEST_RAISED_OPSET &&
               (run->options->max_opset == 0 || opset <= run->options->max_opset) &&
               (run->max_opset == 0 || opset <= run->max_opset);
    for (size_t i = 0; can && i < run->targets.members.count; i++) {
        const pf_set_member *member = &run->targets.members.items[i];
        can = !is_wanted(run, member) ||
              (opset <= member->target->opset.most &&
               pf_opset_ir_version(opset) <= member->target->ir_version.most);
    }
    return can;
}

/* A target may lack some versions of an operator. The model goes no further than helps, and down
 * rather than up, since more runtimes load it there. */
static void move_to_cure(pf_run *run, int64_t opset)
{
    const bool *cures = find_curing_opsets(run);
    int64_t present = run->max_opset > 0 ? pf_min(opset, run->max_opset) : opset;
    int64_t lowest = pf_max(PF_LOWEST_LOWERED_OPSET, pf_opset_floor(run->options));
    opset_search search = {.start = present < opset ? present : 0};
    for (int64_t tried = present - 1; present <= PF_NEWEST_OPSET && tried >= lowest; tried--)
        if (cures[tried])
            try_opset(run, tried, &search);
    /* The first opset that cures may be out of reach, or spoil another node. */
    bool is_past_a_fault = false;
    for (int64_t tried = pf_min(pf_max(opset, 0), PF_NEWEST_OPSET) + 1;
         tried <= PF_HIGHEST_RAISED_OPSET; tried++) {
        is_past_a_fault |= cures[tried];
        if (is_past_a_fault && can_rise_to(run, tried))
            try_opset(run, tried, &search);
    }
    if (search.best)
        settle_on(run, search.best_opset, search.before, search.best);
}

/* A form mends a pool's windows at any opset. */
static bool may_hang_on_opset(const pf_prediction *made)
{
    return made->outcome != PF_RIGHT && made->outcome != PF_UNTRIED &&
           made->cause != PF_CAUSE_EXTRA_WINDOW && made->cause != PF_CAUSE_DIVISOR;
}

/* This is far quicker than the audit of a copy, and spares most models that. */
static bool has_fault_to_cure(const pf_run *run)
{
    const pf_target_set wanted = wanted_targets(run);
    if (wanted.members.count == 0)
        return false;
    const pf_node **faults = pf_find_faults(&wanted, run->graph, may_hang_on_opset, run->arena);
    for (size_t i = 0; i < wanted.members.count; i++)
        if (faults[i])
            return true;
    return false;
}

bool pf_pass_needs(pf_run *run, pf_error *error)
{
    (void)error;
    if (run->options->trust == POOLFIX_TRUST_PROVED)
        return true;
    run->targets.pools_only = run->mends_nothing;
    int64_t opset = run->graph->main->opset;
    lower_to_limits(run, opset);
    bool is_lowered = run->max_opset > 0 && run->max_opset < opset;
    if (run->mends_nothing || !(is_lowered || has_fault_to_cure(run)))
        return true;
    lower_to_best(run, opset);
    move_to_cure(run, opset);
    return true;
}
