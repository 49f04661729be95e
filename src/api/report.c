#include <stdlib.h>

#include "api/error.h"
#include "report/render.h"

size_t poolfix_report_count(const poolfix_report *report)
{
    return report->findings.count;
}

const poolfix_finding *poolfix_report_finding(const poolfix_report *report, size_t index)
{
    return index < report->findings.count ? report->findings.items[index] : NULL;
}

size_t poolfix_report_remaining(const poolfix_report *report, poolfix_level level)
{
    return pf_report_remaining(report, level);
}

bool poolfix_report_refused(const poolfix_report *report)
{
    return report->refused;
}

bool poolfix_report_ok(const poolfix_report *report)
{
    return !report->refused && pf_report_remaining(report, report->fail_on) == 0;
}

void poolfix_report_free(poolfix_report *report)
{
    if (report)
        pf_arena_free(report->arena);
}

poolfix_level poolfix_finding_level(const poolfix_finding *finding)
{
    return finding->level;
}

const char *poolfix_finding_code(const poolfix_finding *finding)
{
    return pf_code_name(finding->code);
}

const char *poolfix_finding_node(const poolfix_finding *finding)
{
    return finding->node;
}

const char *poolfix_finding_message(const poolfix_finding *finding)
{
    return finding->message;
}

bool poolfix_finding_fixed(const poolfix_finding *finding)
{
    return finding->fixed;
}

poolfix_renderer *poolfix_renderer_new(poolfix_format format, unsigned flags, poolfix_sink sink,
                                       void *context)
{
    pf_arena *arena = pf_arena_new();
    pf_renderer *renderer = arena ? malloc(sizeof *renderer) : NULL;
    if (!renderer) {
        pf_arena_free(arena);
        return NULL;
    }
    *renderer = (pf_renderer){
        .arena = arena,
        .format = format == POOLFIX_FORMAT_JSON    ? &pf_json_report
                  : format == POOLFIX_FORMAT_SARIF ? &pf_sarif_report
                                                   : &pf_text_report,
        .flags = flags,
        .sink = sink,
        .context = context,
        .pending = {.arena = arena},
    };
    return renderer;
}

/* One call on a renderer: a report, a failure, or else the end. */
typedef struct step {
    pf_renderer *renderer;
    const pf_report *report;
    const pf_error *failure;
    const char *path;
} step;

static bool render_guarded(void *context, pf_error *error)
{
    const step *next = context;
    pf_renderer *renderer = next->renderer;
    if (renderer->closed)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "the report has ended, or could not be written");
    if (renderer->totals.files == 0 && renderer->format->start)
        renderer->format->start(renderer);
    if (next->report)
        pf_render_report(renderer, next->report, next->path);
    else if (next->failure)
        pf_render_failure(renderer, pf_or_empty(next->path), next->failure);
    else
        renderer->format->finish(renderer);
    pf_render_flush(renderer, 0);
    return !renderer->sink_failed ||
           PF_FAIL(error, POOLFIX_ERROR_IO, "the report could not be written");
}

static poolfix_status render(step next, poolfix_error **error)
{
    pf_error failure;
    bool done = pf_guard(&next.renderer->arena, 1, render_guarded, &next, &failure);
    next.renderer->closed = !done || !(next.report || next.failure);
    return pf_conclude(done, &failure, error);
}

poolfix_status poolfix_renderer_add(poolfix_renderer *renderer, const poolfix_report *report,
                                    const char *output, poolfix_error **error)
{
    return render((step){.renderer = renderer, .report = report, .path = output}, error);
}

poolfix_status poolfix_renderer_add_failure(poolfix_renderer *renderer, const char *file,
                                            const poolfix_error *failure, poolfix_error **error)
{
    return render((step){.renderer = renderer, .failure = failure, .path = file}, error);
}

poolfix_status poolfix_renderer_finish(poolfix_renderer *renderer, poolfix_error **error)
{
    return render((step){.renderer = renderer}, error);
}

void poolfix_renderer_free(poolfix_renderer *renderer)
{
    if (renderer)
        pf_arena_free(renderer->arena);
    free(renderer);
}
