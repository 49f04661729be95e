#include "pass/placement.h"

#include "legalise/choose.h"
#include "recognise/recognise.h"
#include "shape/infer.h"
#include "shape/type.h"

enum {
    MOST_NAMED_TENSORS = 8
};

pf_target_set pf_copy_targets(const pf_target_set *targets, pf_arena *arena)
{
    pf_target_set copy = *targets;
    copy.members.count = copy.members.capacity = 0;
    for (size_t i = 0; i < targets->members.count; i++)
        PF_PUSH(arena, &copy.members, targets->members.items[i]);
    return copy;
}

/* ---- Judging ---- */

/* An optimiser folds such a node before it hands any to a device. */
static bool is_folded(const pf_node *node)
{
    return pf_value_is_constant(pf_node_output(node, 0));
}

static void note(pf_placement *placed, const pf_node *node, const pf_forecast *forecast)
{
    for (size_t i = 0; i < forecast->targets->members.count; i++) {
        pf_outcome outcome = forecast->on[i].outcome;
        placed->on_cpu[i] += outcome == PF_FALLBACK && !is_folded(node);
        /* Of a node that may run and one that runs slowly, a cut minds the second more. */
        pf_outcome *worst = &placed->outcomes[node->id];
        bool is_worse = outcome == PF_UNTRIED
                            ? *worst == PF_RIGHT
                            : outcome > (*worst == PF_UNTRIED ? PF_RIGHT : *worst);
        if (forecast->targets->members.items[i].selection >= PF_NAMED && is_worse)
            *worst = outcome;
    }
}

static void place_pool(pf_placement *placed, const pf_site *site, const pf_target_set *targets,
                       pf_arena *scratch)
{
    if (site->stand_in)
        site = site->stand_in;
    else if (site->origin == PF_ORIGIN_UNREADABLE)
        return;
    const pf_queries queries = pf_queries_of(&site->nodes, targets, scratch);
    for (size_t i = 0; i < queries.count; i++) {
        const pf_forecast forecast = pf_forecast_of(targets, (pf_queries){&queries.items[i], 1, 1},
                                                    pf_site_meant(site), scratch);
        note(placed, site->nodes.items[i], &forecast);
    }
}

/* In the tail, they spare the device that input. */
static void refuse_readers_of_scalars(const pf_run *run, pf_placement *placed)
{
    const pf_values *inputs = &placed->graph->main->inputs;
    for (size_t i = 0; i < inputs->count; i++) {
        const pf_value *input = inputs->items[i];
        if (!pf_is_refused_scalar(run, input))
            continue;
        for (size_t user = 0; user < input->users.count; user++)
            placed->outcomes[input->users.items[user]->id] = PF_REFUSED;
    }
}

bool pf_placement_start(const pf_run *run, pf_placement *placed, pf_error *error)
{
    *placed = (pf_placement){.graph = pf_graph_index(run->model, run->arena, error)};
    if (!placed->graph || !pf_recognise(placed->graph, run->options->guess, &placed->sites, error))
        return false;
    placed->outcomes = PF_NEW_ARRAY(run->arena, pf_outcome, placed->graph->node_count);
    placed->on_cpu = PF_NEW_ARRAY(run->arena, size_t, run->targets.members.count);
    return true;
}

bool pf_place_nodes(const pf_run *run, pf_placement *placed, pf_error *error)
{
    if (!pf_placement_start(run, placed, error))
        return false;
    pf_arena *arena = pf_arena_child(run->arena), *scratch = pf_arena_child(arena);
    pf_target_set targets = pf_copy_targets(&run->targets, arena);
    const pf_suspects *suspects = pf_survey_suspects(pf_survey_operators(
        &(pf_legaliser){.targets = &targets, .arena = arena}, placed->graph, &placed->sites));
    for (size_t i = 0; i < suspects->nodes.count; i++)
        note(placed, suspects->nodes.items[i], suspects->forecasts.items[i]);
    for (size_t i = 0; i < placed->sites.count; i++) {
        place_pool(placed, placed->sites.items[i], &targets, scratch);
        pf_arena_reset(scratch);
    }
    const pf_targets named = pf_named_targets(&targets, arena);
    for (size_t i = 0; i < named.count; i++)
        if (pf_trial_refusal(targets.trial, named.items[i]))
            placed->outcomes[pf_trial_refusal(targets.trial, named.items[i])->id] = PF_REFUSED;
    refuse_readers_of_scalars(run, placed);
    pf_arena_free(arena);
    return true;
}

pf_cut pf_placement_cut(const pf_run *run, const pf_placement *placed)
{
    pf_cut_request request = {placed->graph, &placed->sites, placed->outcomes,
                              .original = run->unfitted};
    const pf_targets named = pf_named_targets(&run->targets, run->arena);
    for (size_t i = 0; i < named.count; i++)
        request.needs_batch_axis |= pf_target_is_in(named.items[i], "batchless");
    return pf_find_cut(&request, run->arena);
}

/* ---- Reporting ---- */

const char *pf_cut_text(const pf_cut *cut, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    size_t count = cut->tensors.count;
    for (size_t i = 0; i < count && i < MOST_NAMED_TENSORS; i++)
        pf_text_format(&text, "%s'%s' (%s)",
                       i == 0          ? ""
                       : i + 1 < count ? ", "
                                       : " and ",
                       cut->tensors.items[i]->name,
                       pf_type_text(cut->tensors.items[i]->type, arena));
    if (count > MOST_NAMED_TENSORS)
        pf_text_format(&text, " and %zu more", count - MOST_NAMED_TENSORS);
    return pf_text_string(&text);
}

static size_t count_run_nodes(const pf_graph *graph)
{
    size_t count = 0;
    for (size_t i = 0; i < graph->scopes.count; i++) {
        const pf_scope *root = graph->scopes.items[i]->root;
        PF_EACH_NODE(node, graph->scopes.items[i])
            count += !is_folded(node) && !node->callee && (!root->function || root->callers.count);
    }
    return count;
}

static void report_cpu_nodes(const pf_run *run, const pf_placement *placed)
{
    const pf_set_member *members = run->targets.members.items;
    size_t count = run->targets.members.count, total = count_run_nodes(placed->graph);
    for (size_t first = 0, end; first < count; first = end) {
        pf_targets alike = {0};
        for (end = first; end < count && placed->on_cpu[end] == placed->on_cpu[first]; end++)
            if (members[end].selection != PF_SPARED)
                PF_PUSH(run->arena, &alike, members[end].target);
        if (alike.count > 0 && placed->on_cpu[first] > 0)
            PF_PUSH(run->report->arena, &run->report->on_cpu,
                    (pf_cpu_share){pf_name_targets(&alike, run->report->arena),
                                   placed->on_cpu[first], total});
    }
}

static bool is_fault_of_a_node(const pf_finding *finding)
{
    return !finding->fixed && finding->node &&
           (finding->code == PF_CODE_CPU_FALLBACK ||
            (finding->level == POOLFIX_LEVEL_ERROR && finding->deviations.count > 0));
}

static const char *offer_text(const pf_cut *cut, pf_arena *arena)
{
    const char *cost = cut->tail.layers == 0
                           ? "the rest"
                           : pf_format(arena, "the rest, with %zu of its %zu layers,",
                                       cut->tail.layers, cut->tail.layers + cut->front.layers);
    return pf_format(arena, "`--tail FILE` cuts the model at %s, and leaves %s to a CPU",
                     pf_cut_text(cut, arena), cost);
}

static void offer_cut(const pf_run *run, const pf_cut *cut)
{
    pf_report *report = run->report;
    pf_map leavers = {0};
    PF_EACH_NODE(node, cut->graph->main)
        if (cut->leaves[node->id])
            *pf_map_slot(run->arena, &leavers, pf_node_label(node)) = node;
    if (!leavers.entries || cut->front.nodes == 0)
        return;
    const char *offer = offer_text(cut, report->arena);
    for (size_t i = 0; i < report->findings.count; i++) {
        pf_finding *finding = report->findings.items[i];
        bool leaves = finding->scope ? finding->level == POOLFIX_LEVEL_ERROR
                                     : pf_map_get(&leavers, pf_or_empty(finding->node)) != NULL;
        if (is_fault_of_a_node(finding) && leaves)
            finding->hint =
                finding->hint ? pf_format(report->arena, "%s; %s", finding->hint, offer) : offer;
    }
}

bool pf_pass_placement(pf_run *run, pf_error *error)
{
    bool has_named = pf_named_targets(&run->targets, run->arena).count > 0, matters = false;
    for (size_t i = 0; !matters && i < run->report->findings.count; i++) {
        const pf_finding *finding = run->report->findings.items[i];
        matters =
            finding->code == PF_CODE_CPU_FALLBACK || (has_named && is_fault_of_a_node(finding));
    }
    pf_placement placed;
    if (!matters)
        return true;
    if (!pf_place_nodes(run, &placed, error))
        return false;
    report_cpu_nodes(run, &placed);
    if (has_named && !run->model->tail) {
        const pf_cut cut = pf_placement_cut(run, &placed);
        offer_cut(run, &cut);
    }
    return true;
}
