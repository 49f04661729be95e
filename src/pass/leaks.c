/* The TorchScript exporter folds sizes from ONNX's inference into constants, with the window too
 * many that ONNX counts. Those constants are wrong on every runtime that pools correctly. */
#include "pass/repairs.h"
#include "recognise/fx.h"
#include "shape/declare.h"

static bool miscounts_a_pool(const pf_run *run)
{
    for (size_t i = 0; i < run->sites.count; i++) {
        const pf_site *site = run->sites.items[i];
        if (site->origin != PF_ORIGIN_UNREADABLE && pf_has_extra_window(&site->pool) &&
            !pf_fx_call(site->pool.node))
            return true;
    }
    return false;
}

bool pf_pass_leaks(pf_run *run, pf_error *error)
{
    if (!miscounts_a_pool(run) || !pf_may_hold_leaks(run->graph, &run->sites))
        return true;
    const pf_task task = {run->graph, &run->sites, pf_kept_nodes(run, error), NULL,
                          run->options->resampling};
    pf_plan *plan = task.kept ? pf_plan_repairs(&task, error) : NULL;
    if (!plan)
        return false;
    pf_map written = {0};
    bool changed = false;
    for (size_t i = 0; i < plan->repairs.count; i++) {
        const pf_repair *repair = plan->repairs.items[i];
        bool apply = repair->verdict == PF_FORCED || run->options->guess;
        bool fixed = pf_carry_out(run, plan, repair, PF_CODE_LEAKED_SIZE, apply, &written)->fixed;
        changed = changed || fixed;
        /* At another size nothing would be left to recognise the constant by. */
        if (!fixed && run->options->input_shapes.count > 0)
            run->report->refused = true;
    }
    return !changed || pf_pass_analyse(run, error);
}
