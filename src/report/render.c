/* What all formats share. */
#include "report/render.h"

const char *pf_level_name(poolfix_level level)
{
    return level == POOLFIX_LEVEL_ERROR     ? "error"
           : level == POOLFIX_LEVEL_WARNING ? "warning"
                                            : "note";
}

void pf_render_report(pf_renderer *renderer, const pf_report *report, const char *output)
{
    pf_totals *totals = &renderer->totals;
    totals->files++;
    totals->refused += report->refused;
    totals->changed += report->changed;
    if (pf_equal(report->command, "verify")) {
        totals->compared++;
        totals->verified += pf_report_remaining(report, POOLFIX_LEVEL_ERROR) == 0;
    }
    totals->pools += report->pools;
    totals->pools_rewritten += report->pools_rewritten;
    bool checked = pf_equal(report->command, "check");
    for (size_t i = 0; i < report->findings.count; i++) {
        const pf_finding *finding = report->findings.items[i];
        totals->fixed += finding->fixed;
        totals->remaining[finding->level] += !finding->fixed;
        totals->fixable += checked && finding->level == POOLFIX_LEVEL_ERROR && finding->fix;
    }
    renderer->format->add(renderer, report, output);
}

void pf_render_failure(pf_renderer *renderer, const char *file, const pf_error *failure)
{
    renderer->totals.files++;
    renderer->totals.failed++;
    if (renderer->format->add_failure)
        renderer->format->add_failure(renderer, file, failure);
}

void pf_render_flush(pf_renderer *renderer, size_t threshold)
{
    pf_text *pending = &renderer->pending;
    if (pending->length == 0 || pending->length < threshold)
        return;
    if (!renderer->sink_failed)
        renderer->sink_failed = !renderer->sink(renderer->context, pending->bytes, pending->length);
    pending->length = 0;
}
