/* Reports the sizes at which a model cannot be right. */
#include "pass/repairs.h"
#include "reshape/fit.h"
#include "reshape/mark.h"

enum {
    MAX_SUSPECTS = 10
};

bool pf_report_conflicts(pf_run *run, const char *when, const char *hint, bool *any,
                         pf_error *error)
{
    pf_misfits found;
    if (!pf_find_conflicts(run->graph, &run->sites, &found, error))
        return false;
    for (size_t i = 0; i < found.count; i++)
        pf_report_add(run->report, PF_CODE_UNFIT_SIZE, POOLFIX_LEVEL_ERROR, found.items[i].node,
                      "at the %s size, %s", when, found.items[i].text)
            ->hint = hint;
    *any = found.count > 0;
    return true;
}

bool pf_report_limit(pf_run *run, const char *hint, bool *certain, pf_error *error)
{
    const bool *kept = pf_kept_nodes(run, error);
    pf_misfit limit;
    if (!kept || !pf_find_limit(run->graph, &run->sites, kept, &limit, error))
        return false;
    *certain = limit.certain;
    if (limit.node)
        pf_report_add(run->report, PF_CODE_BAKED_SIZE,
                      limit.certain ? POOLFIX_LEVEL_ERROR : POOLFIX_LEVEL_WARNING, limit.node, "%s",
                      limit.text)
            ->hint = limit.advice ? limit.advice : hint;
    return true;
}

static bool is_fitted(const pf_run *run)
{
    const pf_values *inputs = &run->graph->main->inputs;
    for (size_t i = 0; i < inputs->count; i++)
        if (pf_input_is_fitted(inputs->items[i]->as_input, run->arena))
            return true;
    return false;
}

bool pf_report_suspects(pf_run *run, pf_error *error)
{
    const pf_misfits found =
        is_fitted(run) ? (pf_misfits){0} : pf_find_suspects(run->graph, &run->sites);
    if (found.count == 0)
        return true;
    const bool *kept = pf_kept_nodes(run, error);
    size_t count = 0;
    for (size_t i = 0; kept && i < found.count; i++) {
        const pf_node *node = found.items[i].node;
        if (kept[node->id] || count++ >= MAX_SUSPECTS)
            continue;
        bool is_pool = pf_operator_of(node->proto) != PF_OP_NONE;
        pf_finding *finding = pf_report_add(
            run->report, is_pool ? PF_CODE_BAKED_POOL : PF_CODE_BAKED_SIZE, POOLFIX_LEVEL_ERROR,
            node, "%s may come from the traced size, and would then be wrong at any other",
            found.items[i].text);
        finding->guess = "a literal";
        finding->hint = pf_format(run->report->arena,
                                  "add --guess and --traced-shape with the input's shape at the "
                                  "export; or --keep %s if the number is meant literally",
                                  pf_node_label(node));
    }
    if (count > MAX_SUSPECTS)
        pf_report_add(run->report, PF_CODE_BAKED_SIZE, POOLFIX_LEVEL_NOTE, NULL,
                      "%zu more numbers may come from the traced size", count - MAX_SUSPECTS);
    return kept != NULL;
}

void pf_hold_unsteady_pools(pf_run *run, const pf_node *unrepaired)
{
    bool any = false;
    for (size_t i = 0; i < run->sites.count; i++) {
        pf_site *site = run->sites.items[i];
        if (site->origin == PF_ORIGIN_RECORD || !pf_has_unsteady_size(site))
            continue;
        site->held = "a later node computes its size wrongly, and must be repaired with it";
        any = true;
    }
    if (any)
        pf_report_add(run->report, PF_CODE_BAKED_SIZE, POOLFIX_LEVEL_ERROR, unrepaired,
                      "while this node is not repaired, the pools before it stay as they are")
            ->hint = "both are mended together, once the findings above are settled";
}

bool pf_report_misrounded_pads(pf_run *run, pf_error *error)
{
    const pf_misfits found = is_fitted(run) ? (pf_misfits){0} : pf_find_misrounded_pads(run->graph);
    const bool *kept = found.count > 0 ? pf_kept_nodes(run, error) : NULL;
    const pf_node *computed = NULL; /* from the sizes that the pools give */
    for (size_t i = 0; kept && i < found.count; i++) {
        if (kept[found.items[i].node->id])
            continue;
        pf_finding *finding = pf_report_add(
            run->report, PF_CODE_BAKED_SIZE, POOLFIX_LEVEL_ERROR, found.items[i].node,
            "%s cuts the odd cell from the end; if that comes from w // 2, PyTorch cuts it from "
            "the start",
            found.items[i].text);
        finding->guess = "the end is meant";
        finding->hint =
            pf_format(run->report->arena,
                      "export the model with dynamic axes; or --keep %s if the end is meant",
                      pf_node_label(found.items[i].node));
        const pf_value *amounts = pf_node_input(found.items[i].node, 1);
        if (!computed && amounts && !amounts->from_constants && !pf_value_is_stored(amounts))
            computed = found.items[i].node;
    }
    if (computed)
        pf_hold_unsteady_pools(run, computed);
    return kept || found.count == 0;
}
