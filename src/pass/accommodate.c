/* A model with a baked size is wrong on every target, and one that fails on it at least says so.
 * So a model is fitted to more targets only once its sizes are settled. */
#include <inttypes.h>

#include "pass/opset.h"

static bool sizes_are_settled(const pf_run *run)
{
    for (size_t i = 0; i < run->sites.count; i++)
        if (run->sites.items[i]->guess && !run->sites.items[i]->guessed)
            return false;
    return pf_report_remaining(run->report, POOLFIX_LEVEL_ERROR) == 0;
}

static bool has_named_target(const pf_target_set *targets)
{
    for (size_t i = 0; i < targets->members.count; i++)
        if (targets->members.items[i].selection >= PF_NAMED)
            return true;
    return false;
}

bool pf_pass_accommodate(pf_run *run, pf_error *error)
{
    /* A reshape that has come this far has settled all that it needs. A caller that runs the model
     * has a better judge than a doubt. */
    if (run->options->input_shapes.count > 0 || run->options->trust == POOLFIX_TRUST_RUN ||
        sizes_are_settled(run))
        return pf_pass_needs(run, error) && pf_pass_fit_opset(run, error);
    if (has_named_target(&run->targets))
        pf_report_add(run->report, PF_CODE_BAKED_SIZE, POOLFIX_LEVEL_NOTE, NULL,
                      "until its sizes are settled, only the model's pools change for a target");
    int64_t limit = run->options->max_opset;
    if (limit > 0 && limit < run->graph->main->opset)
        pf_report_add(run->report, PF_CODE_BAKED_SIZE, POOLFIX_LEVEL_ERROR, NULL,
                      "the model is not lowered to opset %" PRId64 " while a size is in doubt",
                      limit)
            ->hint = "lowering drops the metadata that tells of the fault; settle that first";
    return true;
}
