/* The TorchScript exporter folds sizes from ONNX's inference into constants, with the window too
 * many that ONNX counts. Those constants are wrong on every runtime that pools correctly. */
#include "pass/repairs.h"
#include "recognise/source.h"
#include "reshape/fit.h"
#include "reshape/mark.h"
#include "shape/declare.h"

static bool is_miscounted(const pf_site *site)
{
    return site->origin != PF_ORIGIN_UNREADABLE && pf_has_extra_window(&site->pool) &&
           !pf_is_from_dynamo(site->pool.node);
}

static bool miscounts_a_pool(const pf_run *run)
{
    for (size_t i = 0; i < run->sites.count; i++)
        if (is_miscounted(run->sites.items[i]))
            return true;
    return false;
}

bool pf_may_leak(const pf_run *run)
{
    return miscounts_a_pool(run) && pf_may_hold_leaks(run->graph, &run->sites);
}

void pf_hold_miscounted_pools(pf_run *run)
{
    for (size_t i = 0; i < run->sites.count; i++) {
        pf_site *site = run->sites.items[i];
        if (is_miscounted(site) && site->origin != PF_ORIGIN_RECORD)
            site->held = "later nodes rely on the window too many, and must be repaired with it";
    }
}

static void mark_repaired(pf_run *run)
{
    const pf_values *inputs = &run->graph->main->inputs;
    for (size_t i = 0; i < inputs->count; i++)
        if (!inputs->items[i]->initializer)
            pf_mark_input(inputs->items[i]->as_input, false, run->model->arena);
}

bool pf_repair_leaks(pf_run *run, pf_progress *progress, pf_error *error)
{
    *progress = PF_REPAIRED;
    if (pf_has_marked_input(run->graph) || !pf_may_leak(run))
        return true;
    pf_plan *plan = pf_plan_for(run, NULL, error);
    if (!plan)
        return false;
    pf_checkpoint start = pf_checkpoint_of(run);
    *progress = pf_carry_out(run, plan, PF_CODE_LEAKED_SIZE, PF_CHECK_HARM);
    if (*progress == PF_REPAIRED && !pf_has_edits(run))
        return true;
    pf_misfits left = {0};
    if (*progress == PF_REPAIRED) {
        run->graph->sizes_in_doubt = true; /* the repairs have not been inferred */
        if (!pf_find_conflicts(run->graph, &run->sites, &left, error))
            return false;
    }
    if (*progress == PF_REPAIRED && left.count == 0) {
        mark_repaired(run);
        return pf_pass_analyse(run, error);
    }
    if (left.count > 0) {
        *progress = PF_BLOCKED;
        pf_report_add(run->report, PF_CODE_LEAKED_SIZE, POOLFIX_LEVEL_ERROR, left.items[0].node,
                      "even with the leaked sizes repaired, %s", left.items[0].text)
            ->hint = "export the model again, with the dynamo exporter or with dynamic axes";
    }
    if (!pf_take_back(run, start, *progress, error))
        return false;
    /* A Pad may cut the extra window off, and so be right where the pool is wrong. With any other
     * such node, a right pool would only let more targets give the wrong result. */
    const pf_node *unrepaired = pf_first_edited(plan);
    if (!unrepaired)
        return true;
    pf_hold_miscounted_pools(run);
    pf_report_add(run->report, PF_CODE_LEAKED_SIZE, POOLFIX_LEVEL_ERROR, unrepaired,
                  "while this node is not repaired, the pool with the window too many stays")
        ->hint = "both are mended together, once the findings above are settled";
    return true;
}
