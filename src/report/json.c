/* Reports for programs. docs/report.schema.json describes them. */
#include "report/document.h"

enum {
    SCHEMA_VERSION = 1
};

static void start(pf_renderer *renderer)
{
    pf_json root = pf_json_root(renderer);
    pf_json_count(root, "schema_version", SCHEMA_VERSION);
    pf_json_string(root, "poolfix_version", POOLFIX_VERSION);
    pf_json_bool(root, "dry_run", renderer->flags & POOLFIX_RENDER_DRY_RUN);
    pf_json_array(root, "files");
    pf_json_array(root, "failures");
}

static void add_targets(pf_json parent, const pf_target_names *targets)
{
    pf_json_strings(parent, "targets", &targets->ids);
}

static void add_deviation(pf_json object, const pf_deviation *deviation, const char *expected)
{
    pf_text sentence = {.arena = object.arena};
    pf_render_deviation(deviation, expected, &sentence);
    add_targets(object, &deviation->targets);
    pf_json_string(object, "outcome",
                   deviation->outcome == PF_REFUSED       ? "refused"
                   : deviation->outcome == PF_WRONG_SHAPE ? "wrong-shape"
                                                          : "wrong-values");
    pf_json_string(object, "shape", deviation->shape);
    pf_json_string(object, "detail", deviation->detail);
    pf_json_string(object, "when", deviation->when);
    pf_json_string(object, "sentence", pf_text_string(&sentence));
}

static void add_finding(pf_json object, const pf_finding *finding)
{
    pf_json_string(object, "code", pf_code_name(finding->code));
    pf_json_string(object, "level", pf_level_name(finding->level));
    pf_json_bool(object, "fixed", finding->fixed);
    pf_json_string(object, "node", finding->node);
    pf_json_string(object, "op_type", finding->op_type);
    pf_json_string(object, "scope", finding->scope);
    pf_json_string(object, "message", finding->message);
    pf_json_string(object, "expected", finding->expected);
    pf_json deviations = pf_json_array(object, "deviations");
    for (size_t i = 0; i < finding->deviations.count; i++)
        add_deviation(pf_json_object(deviations, NULL), &finding->deviations.items[i],
                      finding->expected);
    pf_json_string(object, "fix", finding->fix);
    pf_json_string(object, "form", finding->form);
    pf_json_string(object, "proof", finding->proof);
    pf_json_string(object, "hint", finding->hint);
    pf_json_string(object, "guess", finding->guess);
    pf_json_bool(object, "guessed", finding->guess && finding->fixed);
}

static void add_verdicts(pf_json list, const pf_report *report)
{
    for (size_t i = 0; i < report->verdicts.count; i++) {
        const pf_runtime_verdicts *runtime = &report->verdicts.items[i];
        for (size_t j = 0; j < runtime->releases.count; j++) {
            pf_json object = pf_json_object(list, NULL);
            pf_json_string(object, "target", runtime->releases.items[j].id);
            pf_json_string(object, "verdict", pf_verdict_name(runtime->releases.items[j].verdict));
        }
    }
}

static void add_cpu_shares(pf_json list, const pf_report *report)
{
    for (size_t i = 0; i < report->on_cpu.count; i++) {
        pf_json object = pf_json_object(list, NULL);
        add_targets(object, &report->on_cpu.items[i].targets);
        pf_json_count(object, "nodes", report->on_cpu.items[i].nodes);
        pf_json_count(object, "of", report->on_cpu.items[i].of);
    }
}

static void add_report(pf_renderer *renderer, const pf_report *report, const char *output)
{
    pf_json object = pf_json_object(pf_json_member(pf_json_root(renderer), "files"), NULL);
    pf_json_string(object, "file", pf_or_empty(report->file));
    pf_json_string(object, "command", report->command);
    pf_json_string(object, "output", output);
    pf_json_bool(object, "changed", report->changed);
    pf_json_bool(object, "refused", report->refused);
    add_targets(object, &report->targets);
    add_verdicts(pf_json_array(object, "verdicts"), report);
    add_cpu_shares(pf_json_array(object, "on_cpu"), report);
    pf_json_count(object, "pools", report->pools);
    pf_json_count(object, "pools_rewritten", report->pools_rewritten);
    pf_json findings = pf_json_array(object, "findings");
    for (size_t i = 0; i < report->findings.count; i++)
        add_finding(pf_json_object(findings, NULL), report->findings.items[i]);
}

static const char *status_name(poolfix_status status)
{
    switch (status) {
    case POOLFIX_ERROR_MODEL:
        return "model";
    case POOLFIX_ERROR_IO:
        return "io";
    case POOLFIX_ERROR_LIMIT:
        return "limit";
    case POOLFIX_ERROR_MEMORY:
        return "memory";
    default:
        return "usage";
    }
}

static void add_failure(pf_renderer *renderer, const char *file, const pf_error *failure)
{
    pf_json object = pf_json_object(pf_json_member(pf_json_root(renderer), "failures"), NULL);
    pf_json_string(object, "file", file);
    pf_json_string(object, "status", status_name(failure->status));
    pf_json_string(object, "message", failure->message);
}

static void finish(pf_renderer *renderer)
{
    const pf_totals *totals = &renderer->totals;
    pf_json summary = pf_json_object(pf_json_root(renderer), "summary");
    pf_json_count(summary, "files", totals->files);
    pf_json_count(summary, "failed", totals->failed);
    pf_json_count(summary, "changed", totals->changed);
    pf_json_count(summary, "refused", totals->refused);
    pf_json_count(summary, "pools", totals->pools);
    pf_json_count(summary, "pools_rewritten", totals->pools_rewritten);
    pf_json_count(summary, "fixed", totals->fixed);
    pf_json_count(summary, "errors", totals->remaining[POOLFIX_LEVEL_ERROR]);
    pf_json_count(summary, "warnings", totals->remaining[POOLFIX_LEVEL_WARNING]);
    pf_json_count(summary, "notes", totals->remaining[POOLFIX_LEVEL_NOTE]);
    pf_json_write(renderer);
}

const pf_report_format pf_json_report = {start, add_report, add_failure, finish};
