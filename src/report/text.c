/* Reports for people. */
#include "report/escape.h"
#include "report/render.h"

#define BOLD "\033[1m"
#define GREEN "\033[1;32m"
#define PLAIN "\033[0m"

static void paint(const pf_renderer *renderer, const char *colour, pf_text *text)
{
    if (renderer->flags & POOLFIX_RENDER_COLOR)
        pf_text_add(text, colour);
}

static const char *level_colour(poolfix_level level)
{
    return level == POOLFIX_LEVEL_ERROR     ? "\033[1;31m"
           : level == POOLFIX_LEVEL_WARNING ? "\033[1;33m"
                                            : "\033[1;36m";
}

/* Adds nothing if `part` is NULL. */
static void add_part(pf_text *text, const char *before, const char *part)
{
    if (!part)
        return;
    pf_text_add(text, before);
    pf_text_add_escaped(text, part);
}

void pf_render_deviation(const pf_deviation *deviation, const char *expected, pf_text *text)
{
    bool several = deviation->targets.several;
    pf_text_add_escaped(text, deviation->targets.label);
    /* With dynamic sizes, a wrong shape can read just like the right one. */
    bool shape_tells = deviation->shape && !pf_equal(deviation->shape, expected);
    if (deviation->outcome == PF_REFUSED)
        pf_text_add(text, several ? " refuse it" : " refuses it");
    else
        add_part(text, several ? " give " : " gives ",
                 deviation->outcome == PF_WRONG_VALUES ? "other values"
                 : shape_tells                         ? deviation->shape
                                                       : "another shape");
    /* The detail is a place, such as "in the last row", or else a reason. */
    bool is_reason = deviation->outcome == PF_REFUSED || pf_starts_with(deviation->detail, "it ");
    add_part(text, " ", is_reason ? NULL : deviation->detail);
    add_part(text, " ", deviation->when);
    add_part(text, ": ", is_reason ? deviation->detail : NULL);
}

static void start_line(pf_text *text, const char *indent)
{
    pf_text_add(text, "\n");
    pf_text_add(text, indent);
}

static void add_line(pf_text *text, const char *indent, const char *heading, const char *line)
{
    if (line)
        start_line(text, indent);
    add_part(text, heading, line);
}

void pf_render_details(const pf_finding *finding, const char *indent, pf_text *text)
{
    add_line(text, indent, "PyTorch gives ", finding->expected);
    for (size_t i = 0; i < finding->deviations.count; i++) {
        if (i == 0 && finding->expected)
            pf_text_add(text, "; ");
        else
            start_line(text, indent);
        pf_render_deviation(&finding->deviations.items[i], finding->expected, text);
    }
    if (!pf_equal(finding->guess, finding->message))
        add_line(text, indent, "guess: ", finding->guess);
    add_line(text, indent, "fix: ", finding->fix);
    add_line(text, indent, "proof: ", finding->proof);
    add_line(text, indent, "hint: ", finding->hint);
}

static void add_finding(const pf_renderer *renderer, const char *file, const pf_finding *finding,
                        pf_text *text)
{
    paint(renderer, BOLD, text);
    pf_text_add_escaped(text, file);
    add_part(text, ": ", finding->scope);
    add_part(text, finding->scope ? " > " : ": ", finding->node);
    pf_text_add(text, ": ");
    paint(renderer, finding->fixed ? GREEN : level_colour(finding->level), text);
    const char *done = renderer->flags & POOLFIX_RENDER_DRY_RUN ? "would fix" : "fixed";
    pf_text_add(text, finding->fixed ? done : pf_level_name(finding->level));
    add_part(text, "[", pf_code_name(finding->code));
    pf_text_add(text, "]");
    paint(renderer, PLAIN, text);
    add_part(text, ": ", finding->message);
    pf_render_details(finding, "  ", text);
    pf_text_add(text, "\n");
}

/* A note is worth its lines if it tells of a change, of a missing file, of a target that was not
 * measured, or why the command fails. */
static bool is_shown(const pf_finding *finding, const pf_report *report, unsigned flags)
{
    if (flags & POOLFIX_RENDER_QUIET)
        return finding->level == POOLFIX_LEVEL_ERROR && !finding->fixed;
    return flags & POOLFIX_RENDER_VERBOSE || finding->level > POOLFIX_LEVEL_NOTE ||
           finding->fixed || finding->code == PF_CODE_MISSING_DATA ||
           finding->code == PF_CODE_INFERRED_TARGET || report->fail_on == POOLFIX_LEVEL_NOTE ||
           pf_equal(report->command, "verify");
}

static void add_findings(pf_renderer *renderer, const pf_report *report)
{
    bool lists_each = renderer->flags & (POOLFIX_RENDER_QUIET | POOLFIX_RENDER_VERBOSE) ||
                      pf_equal(report->command, "verify");
    bool is_batch = renderer->flags & POOLFIX_RENDER_BATCH;
    pf_digest *digest = &renderer->digest;
    if (!digest->arena)
        *digest = (pf_digest){.arena = pf_arena_child(renderer->arena), .is_batch = is_batch};
    const char *file = pf_or_empty(report->file);
    for (size_t i = 0; i < report->findings.count; i++) {
        const pf_finding *finding = report->findings.items[i];
        if (!is_shown(finding, report, renderer->flags))
            continue;
        pf_text *text = lists_each ? &renderer->pending : pf_digest_add(digest, file, finding);
        if (text)
            add_finding(renderer, file, finding, text);
        pf_render_flush(renderer, PF_RENDER_CHUNK);
    }
    if (is_batch)
        return;
    pf_digest_write(digest, &renderer->pending);
    pf_arena_free(digest->arena);
    *digest = (pf_digest){0};
}

static void add_cpu_shares(const pf_report *report, pf_text *text)
{
    for (size_t i = 0; i < report->on_cpu.count; i++) {
        const pf_cpu_share *share = &report->on_cpu.items[i];
        pf_text_add_escaped(text, pf_or_empty(report->file));
        pf_text_format(text, ": %s%zu of %zu nodes %s on the CPU",
                       pf_equal(report->command, "check") ? "after `poolfix fix`, " : "",
                       share->nodes, share->of, share->nodes == 1 ? "stays" : "stay");
        add_part(text, " on ", share->targets.label);
        pf_text_add(text, "\n");
    }
}

static void add_report(pf_renderer *renderer, const pf_report *report, const char *output)
{
    bool quiet = renderer->flags & POOLFIX_RENDER_QUIET;
    const char *file = pf_or_empty(report->file);
    add_findings(renderer, report);
    if (!quiet)
        pf_verdict_table_add(&renderer->table, file, report, renderer->arena);
    if (!quiet)
        add_cpu_shares(report, &renderer->pending);
    if (quiet || !(output || report->refused))
        return;
    pf_text *text = &renderer->pending;
    pf_text_add_escaped(text, file);
    if (report->refused)
        pf_text_add(text, ": nothing was written");
    else if (pf_equal(output, file) && !pf_equal(output, "-"))
        pf_text_add(text, report->changed ? ": rewritten in place" : ": left as it is");
    else
        add_part(text, report->changed ? ": written to " : ": copied unchanged to ",
                 pf_equal(output, "-") ? "standard output" : output);
    pf_text_add(text, "\n");
}

static void add_failure(pf_renderer *renderer, const char *file, const pf_error *failure)
{
    (void)failure;
    pf_verdict_table_add(&renderer->table, file, NULL, renderer->arena);
}

static void add_count(pf_text *text, const char *before, size_t count, const char *noun)
{
    pf_text_format(text, "%s%zu %s%s", before, count, noun, count == 1 ? "" : "s");
}

/* Such as "2 files, 5 pools: 3 findings fixed, no errors, 1 note". */
static void add_summary(pf_renderer *renderer)
{
    const pf_totals *totals = &renderer->totals;
    pf_text *text = &renderer->pending;
    size_t errors = totals->remaining[POOLFIX_LEVEL_ERROR];
    paint(renderer, errors > 0 || totals->failed > 0 ? level_colour(POOLFIX_LEVEL_ERROR) : GREEN,
          text);
    add_count(text, "", totals->files, "file");
    if (totals->failed > 0)
        pf_text_format(text, " (%zu failed)", totals->failed);
    add_count(text, ", ", totals->pools, "pool");
    pf_text_add(text, ": ");
    if (totals->fixed > 0) {
        add_count(text, "", totals->fixed, "finding");
        pf_text_add(text,
                    renderer->flags & POOLFIX_RENDER_DRY_RUN ? " would be fixed, " : " fixed, ");
    }
    if (totals->verified == totals->files)
        pf_text_add(text, totals->remaining[POOLFIX_LEVEL_WARNING] > 0
                              ? "verified"
                              : "verified, and all else is unchanged");
    else if (errors == 0)
        pf_text_add(text, "no errors");
    else
        add_count(text, "", errors, "error");
    if (totals->fixed > 0)
        pf_text_add(text, " left");
    if (totals->fixable > 0)
        pf_text_format(text, " (`poolfix fix` mends %zu)", totals->fixable);
    for (int level = POOLFIX_LEVEL_WARNING; level >= POOLFIX_LEVEL_NOTE; level--)
        if (totals->remaining[level] > 0 && (level > POOLFIX_LEVEL_NOTE || !totals->compared))
            add_count(text, ", ", totals->remaining[level], pf_level_name((poolfix_level)level));
    paint(renderer, PLAIN, text);
    pf_text_add(text, "\n");
}

static void finish(pf_renderer *renderer)
{
    if (renderer->flags & POOLFIX_RENDER_QUIET || renderer->totals.files == renderer->totals.failed)
        return;
    pf_digest_write(&renderer->digest, &renderer->pending);
    add_summary(renderer);
    pf_verdict_table_write(&renderer->table, &renderer->pending);
}

const pf_report_format pf_text_report = {NULL, add_report, add_failure, finish};
