/* A model with a baked size is wrong on every target, and one that fails on it at least says so.
 * So a model is fitted to more targets only once its sizes are settled. */
#include <inttypes.h>

#include "pass/opset.h"

typedef enum doubt {
    SETTLED,
    OPEN, /* a guess waits for --guess or --keep */
    FAULTY,
} doubt;

static doubt doubt_about_sizes(const pf_run *run)
{
    bool is_open = false, is_faulty = pf_report_remaining(run->report, POOLFIX_LEVEL_ERROR) > 0;
    for (size_t i = 0; i < run->sites.count; i++) {
        const pf_site *site = run->sites.items[i];
        is_open |= site->guess && !site->guessed;
        is_faulty |= site->certain && !site->guessed;
    }
    for (size_t i = 0; !run->options->guess && i < run->report->findings.count; i++)
        is_open |= run->report->findings.items[i]->guess && !run->report->findings.items[i]->fixed;
    return is_faulty ? FAULTY : is_open ? OPEN : SETTLED;
}

static bool has_named_juror(const pf_jury *jury)
{
    for (size_t i = 0; i < jury->jurors.count; i++)
        if (jury->jurors.items[i].standing >= PF_NAMED)
            return true;
    return false;
}

/* A prediction holds for sizes that fit. What a target makes of others may hang on the opset. */
static void warn_of_lowering(pf_run *run)
{
    pf_targets all = {0};
    for (size_t i = 0; i < run->jury.jurors.count; i++)
        if (run->jury.jurors.items[i].standing != PF_SPARED)
            PF_PUSH(run->arena, &all, run->jury.jurors.items[i].target);
    pf_report_add(run->report, PF_CODE_BAKED_SIZE, POOLFIX_LEVEL_WARNING, NULL,
                  "if a size is baked in, %s may now give another result, or one in the place of "
                  "an error",
                  pf_name_targets(&all, run->arena).label)
        ->hint = "settle the warnings about sizes with --traced-shape, --guess or --keep";
}

bool pf_pass_accommodate(pf_run *run, pf_error *error)
{
    /* A reshape that has come this far has settled all that it needs. */
    doubt found = run->options->input_shapes.count > 0 ? SETTLED : doubt_about_sizes(run);
    if (found == SETTLED)
        return pf_pass_needs(run, error) && pf_pass_lower_opset(run, error);
    if (has_named_juror(&run->jury))
        pf_report_add(run->report, PF_CODE_BAKED_SIZE, POOLFIX_LEVEL_NOTE, NULL,
                      "until its sizes are settled, only the model's pools change for a target");
    int64_t limit = run->options->max_opset;
    bool lowers = limit > 0 && limit < run->graph->main->opset;
    if (lowers && found == FAULTY)
        pf_report_add(run->report, PF_CODE_BAKED_SIZE, POOLFIX_LEVEL_ERROR, NULL,
                      "the model is not lowered to opset %" PRId64 " while a size is wrong", limit)
            ->hint = "lowering drops the metadata that tells of the fault; settle that first";
    else if (lowers)
        warn_of_lowering(run);
    return found == FAULTY || pf_pass_lower_opset(run, error);
}
