/* Acts on what a trial at made-up sizes finds; see target/trial.h. A form changes those sizes, so
 * a refusal is judged before the pools are rewritten, and again afterwards. */
#include "legalise/faults.h"
#include "legalise/legaliser.h"
#include "legalise/policy.h"
#include "mend/mend.h"
#include "target/batch.h"

pf_trial *pf_trial_for(const pf_target_set *targets, const pf_graph *graph, const bool *exempt,
                       pf_arena *arena)
{
    for (size_t i = 0; i < targets->members.count; i++)
        if (targets->members.items[i].target->tries_sizes)
            return pf_trial_of(graph, exempt, arena);
    return NULL;
}

static pf_forecast forecast_of_trial(const pf_target_set *targets, const pf_trial *trial,
                                     const pf_node *node, pf_arena *arena)
{
    pf_forecast forecast = pf_forecast_of(targets, (pf_queries){0}, NULL, arena);
    forecast.queries =
        pf_queries_of(&(pf_nodes){(pf_node *[]){(pf_node *)node}, 1, 1}, targets, arena);
    pf_forecast_trial(&forecast, trial);
    return forecast;
}

/* Returns what it has added to the report. */
static pf_findings report_trial(const pf_legaliser *legaliser, const pf_trial *trial)
{
    const pf_node *node = trial->faulty ? trial->faulty : trial->products.items[0];
    const pf_forecast forecast =
        forecast_of_trial(legaliser->targets, trial, node, legaliser->arena);
    pf_diagnosis faults = {0};
    pf_findings added = {0};
    pf_add_faults(&(pf_faults){.forecast = &forecast}, &faults, legaliser->report->arena);
    for (size_t i = 0; i < faults.count; i++)
        PF_PUSH(legaliser->arena, &added,
                pf_report_copy(legaliser->report, &faults.items[i], node));
    return added;
}

static void mark_fixed(const pf_findings *findings, const char *fix, const char *proof)
{
    for (size_t i = 0; i < findings->count; i++) {
        findings->items[i]->fixed = true;
        findings->items[i]->fix = fix;
        findings->items[i]->proof = proof;
    }
}

static bool is_demanded(const pf_target_set *targets)
{
    for (size_t i = 0; i < targets->members.count; i++)
        if (pf_mends_for(targets, &targets->members.items[i], PF_REFUSED) &&
            targets->members.items[i].target->tries_products)
            return true;
    return false;
}

static bool apply_mend(const pf_legaliser *legaliser, pf_node *node, const char *name)
{
    const pf_mend *mend = pf_mend_for(node, name, NULL);
    pf_patch patch = pf_patch_start(node, node->scope->graph->model->arena);
    pf_mending mending = {.node = node, .written = node->proto, .patch = &patch};
    return mend && pf_mend_write(mend, &mending) &&
           pf_submit(legaliser->targets, &patch, PF_CHECK_HARM) == PF_APPLIED;
}

/* Rows of a stated length fit the weights at any size. */
static bool mend_product(const pf_legaliser *legaliser, const pf_node *product)
{
    pf_node *rows = pf_value_producer(product->inputs[0]);
    if (!pf_node_is(rows, "Flatten") || !apply_mend(legaliser, rows, "flatten"))
        return false;
    const pf_findings added = report_trial(legaliser, &(pf_trial){.products = {&product, 1, 1}});
    mark_fixed(&added, "a Reshape in the place of the Flatten in front", PF_MEND_EVIDENCE);
    return true;
}

bool pf_mend_products(const pf_legaliser *legaliser)
{
    const pf_trial *trial = is_demanded(legaliser->targets) ? legaliser->targets->trial : NULL;
    bool changed = false;
    for (size_t i = 0; trial && !trial->faulty && i < trial->products.count; i++)
        changed = mend_product(legaliser, trial->products.items[i]) || changed;
    return changed;
}

/* No size is made up before the input's, so a Shape of that is always refused. Nothing reads it. */
static bool keep_refusal(const pf_legaliser *legaliser, const pf_graph *graph)
{
    pf_patch patch = pf_patch_start(graph->main->first, graph->model->arena);
    patch.stem = "poolfix";
    PF_PATCH_ADD(&patch, "Shape", "safeguard", graph->dynamic_input->name);
    return pf_submit(legaliser->targets, &patch, PF_CHECK_HARM) == PF_APPLIED;
}

/* Those that would run the model with a made-up size, and for which that is to be mended. */
static pf_targets misled_targets(const pf_legaliser *legaliser)
{
    const pf_target_set *targets = legaliser->targets;
    pf_targets misled = {0};
    for (size_t i = 0; i < targets->members.count; i++) {
        const pf_set_member *member = &targets->members.items[i];
        if (member->target->tries_sizes && !member->refuses_model &&
            pf_mends_for(targets, member, PF_WRONG_SHAPE))
            PF_PUSH(legaliser->arena, &misled, member->target);
    }
    return misled;
}

static void report_made_up(pf_report *report, const pf_node *shape, const pf_targets *misled,
                           const char *fix)
{
    const pf_target_names names = pf_name_targets(misled, report->arena);
    pf_finding *finding = pf_report_add(report, PF_CODE_MISCOMPUTED, POOLFIX_LEVEL_ERROR, shape,
                                        "a runtime runs this Shape, and gets it wrong");
    PF_PUSH(report->arena, &finding->deviations,
            (pf_deviation){names, PF_WRONG_SHAPE, .detail = "it computes with a made-up size"});
    mark_fixed(&(pf_findings){&finding, 1, 1}, fix, PF_MEND_EVIDENCE);
}

bool pf_guard_made_up_sizes(const pf_legaliser *legaliser, const pf_node *shape)
{
    pf_target_set *targets = legaliser->targets;
    const pf_graph *graph = shape->scope->graph;
    for (size_t i = 0; i < targets->members.count; i++)
        if (targets->members.items[i].target->tries_sizes &&
            pf_must_load(&targets->members.items[i]))
            return false;
    const pf_targets misled = misled_targets(legaliser);
    if (misled.count == 0 || !graph->dynamic_input)
        return false;
    for (size_t i = 0; i < targets->members.count; i++)
        targets->members.items[i].refuses_model |= targets->members.items[i].target->tries_sizes;
    if (!keep_refusal(legaliser, graph))
        return false;
    report_made_up(legaliser->report, shape, &misled,
                   "a Shape of the input, so that it refuses the model instead");
    return true;
}

bool pf_mend_made_up_batch(const pf_legaliser *legaliser, const pf_node *shape)
{
    pf_graph *graph = shape->scope->graph;
    const pf_targets misled = misled_targets(legaliser);
    if (misled.count == 0 || !pf_hides_made_up_batch(graph))
        return false;
    bool changed = false;
    for (size_t i = 0; i < graph->scopes.count; i++)
        PF_EACH_NODE(node, graph->scopes.items[i])
            changed |= !node->removed && pf_reshapes_by_size(node) &&
                       (apply_mend(legaliser, node, "copied-sizes") ||
                        apply_mend(legaliser, node, "stored-sizes"));
    if (changed)
        report_made_up(legaliser->report, shape, &misled,
                       "a stored shape for each Reshape that takes the batch from a Shape");
    return changed;
}

void pf_hold_trial(const pf_legaliser *legaliser)
{
    const pf_trial *trial = legaliser->targets->trial;
    if (!trial || !pf_trial_has_faults(trial))
        return;
    *legaliser->of_trial = report_trial(legaliser, trial);
    /* A form may well make a product fit, so those who mind only that keep their say. */
    if (trial->faulty)
        legaliser->targets->trial = NULL;
}

bool pf_needs_retrial(const pf_legaliser *legaliser)
{
    return legaliser->of_trial->count > 0 && legaliser->report->pools_rewritten > 0;
}

/* The targets that were taken to refuse the model, and would now run it and get it wrong. */
static pf_targets find_silenced(const pf_target_set *targets, const pf_graph *graph,
                                const pf_node **node, pf_arena *arena)
{
    pf_target_set unheard = {0};
    for (size_t i = 0; i < targets->members.count; i++)
        if (targets->members.items[i].refuses_model &&
            targets->members.items[i].target->tries_sizes)
            PF_PUSH(arena, &unheard.members, targets->members.items[i]);
    const pf_node **refused = pf_find_faults(&unheard, graph, pf_is_refused, arena);
    const pf_node **broken = pf_find_faults(&unheard, graph, pf_is_broken, arena);
    pf_targets silenced = {0};
    for (size_t i = 0; i < unheard.members.count; i++) {
        if (refused[i] || !broken[i])
            continue;
        PF_PUSH(arena, &silenced, unheard.members.items[i].target);
        *node = broken[i];
    }
    return silenced;
}

static void guard_silenced(const pf_legaliser *legaliser, const pf_graph *graph,
                           const pf_targets *silenced, const pf_node *node)
{
    pf_report *report = legaliser->report;
    const pf_target_names names = pf_name_targets(silenced, report->arena);
    bool is_kept = keep_refusal(legaliser, graph);
    pf_finding *finding = pf_report_add(
        report, PF_CODE_MISCOMPUTED, is_kept ? POOLFIX_LEVEL_NOTE : POOLFIX_LEVEL_ERROR, node,
        "with the new pools, %s would no longer refuse the model, and would get this %s wrong",
        names.label, pf_or_empty(node->proto->op_type));
    finding->about = names;
    finding->fixed = is_kept;
    finding->fix = is_kept ? "a Shape of the input, which keeps up the refusal" : NULL;
    finding->hint = "`poolfix reshape` to a static shape makes the sizes real";
}

void pf_hold_retrial(const pf_legaliser *legaliser, const pf_graph *graph)
{
    pf_target_set *targets = legaliser->targets;
    const pf_trial *trial = pf_trial_of(graph, NULL, legaliser->arena);
    targets->trial = NULL; /* it was of the earlier graph */
    if (!trial || trial->faulty)
        return;
    const pf_node *node = NULL;
    const pf_targets silenced = find_silenced(targets, graph, &node, legaliser->arena);
    if (node)
        guard_silenced(legaliser, graph, &silenced, node);
    else if (trial->products.count == 0)
        mark_fixed(legaliser->of_trial, "the new pools change those sizes", NULL);
}
