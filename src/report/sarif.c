/* Reports for code scanning services, in SARIF 2.1.0. */
#include <zlib.h>

#include "report/document.h"
#include "report/escape.h"
#include "report/guide.h"

/* The rules stand in the order of the codes, so that a code is its rule's index. */
static void add_rules(pf_json rules)
{
    for (pf_code code = 0; code < PF_CODE_COUNT; code++) {
        pf_json rule = pf_json_object(rules, NULL);
        const pf_guide *guide = pf_guide_for(code);
        pf_json_string(rule, "id", pf_code_name(code));
        pf_json_string(pf_json_object(rule, "shortDescription"), "text", guide->title);
        pf_json_string(pf_json_object(rule, "fullDescription"), "text", guide->cause);
        pf_json help = pf_json_object(rule, "help");
        pf_json_string(help, "text", guide->cure);
        pf_json_string(help, "markdown", pf_guide_as_markdown(code, rules.arena));
    }
}

static void start(pf_renderer *renderer)
{
    pf_json root = pf_json_root(renderer);
    pf_json_string(root, "$schema",
                   "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/"
                   "sarif-schema-2.1.0.json");
    pf_json_string(root, "version", "2.1.0");
    pf_json run = pf_json_object(pf_json_array(root, "runs"), NULL);
    pf_json driver = pf_json_object(pf_json_object(run, "tool"), "driver");
    pf_json_string(driver, "name", "poolfix");
    pf_json_string(driver, "semanticVersion", POOLFIX_VERSION);
    add_rules(pf_json_array(driver, "rules"));
    pf_json_array(run, "results");
    pf_json_array(pf_json_object(run, "properties"), "fixed");
    pf_json invocation = pf_json_object(pf_json_array(run, "invocations"), NULL);
    pf_json_array(invocation, "toolExecutionNotifications");
}

static pf_json run_of(pf_renderer *renderer)
{
    return pf_json_member(pf_json_member(pf_json_root(renderer), "runs"), NULL);
}

static pf_json invocation_of(pf_renderer *renderer)
{
    return pf_json_member(pf_json_member(run_of(renderer), "invocations"), NULL);
}

/* Braces would be placeholders, and "[text](target)" a link. */
static void add_message(pf_json parent, const char *message)
{
    pf_text literal = {.arena = parent.arena};
    for (const char *next = message; *next; next++) {
        if (*next == '(' && next > message && next[-1] == ']')
            pf_text_add(&literal, "\\x28");
        else
            pf_text_add_bytes(&literal, next, 1);
        if (*next == '{' || *next == '}')
            pf_text_add_bytes(&literal, next, 1);
    }
    pf_json_string(pf_json_object(parent, "message"), "text", pf_text_string(&literal));
}

/* GitHub shows nothing without a line, though a model has none. */
static void add_first_line(pf_json physical)
{
    static const char *const keys[] = {"startLine", "startColumn", "endLine", "endColumn"};
    pf_json region = pf_json_object(physical, "region");
    for (size_t i = 0; i < PF_COUNT(keys); i++)
        pf_json_count(region, keys[i], 1);
}

static pf_json add_location(pf_json parent, const char *uri)
{
    pf_json location = pf_json_object(pf_json_array(parent, "locations"), NULL);
    pf_json physical = pf_json_object(location, "physicalLocation");
    pf_json_string(pf_json_object(physical, "artifactLocation"), "uri", uri);
    add_first_line(physical);
    return location;
}

/* What the results on one model share. */
typedef struct subject {
    const char *uri;
    pf_map occurrences; /* from a code and a hash, to how many results have had both */
} subject;

/* These tell one result from the next across runs. GitHub reads only the second. */
static void add_fingerprints(pf_json result, subject *model, pf_code code, const char *place)
{
    unsigned long hash = crc32(0, (const Bytef *)place, (uInt)strlen(place));
    const char *key = pf_format(result.arena, "%s-%08lx", pf_code_name(code), hash);
    void **count = pf_map_slot(result.arena, &model->occurrences, key);
    if (!*count)
        *count = PF_NEW(result.arena, size_t);
    pf_json fingerprints = pf_json_object(result, "partialFingerprints");
    pf_json_string(fingerprints, "node/v1", place);
    pf_json_string(fingerprints, "primaryLocationLineHash",
                   pf_format(result.arena, "%08lx:%zu", hash, ++*(size_t *)*count));
}

/* GitHub opens an alert for a result of any kind, so what was mended is listed apart. */
static pf_json results_for(pf_renderer *renderer, bool mended)
{
    pf_json run = run_of(renderer);
    return mended ? pf_json_member(pf_json_member(run, "properties"), "fixed")
                  : pf_json_member(run, "results");
}

static void add_result(pf_renderer *renderer, subject *model, const pf_finding *finding,
                       bool mended)
{
    pf_json result = pf_json_object(results_for(renderer, mended), NULL);
    pf_json_string(result, "ruleId", pf_code_name(finding->code));
    pf_json_count(result, "ruleIndex", finding->code);
    pf_json_string(result, "kind", mended ? "pass" : "fail");
    pf_json_string(result, "level", mended ? "none" : pf_level_name(finding->level));

    const char *place = finding->scope && finding->node
                            ? pf_format(result.arena, "%s > %s", finding->scope, finding->node)
                            : finding->node;
    pf_text message = {.arena = result.arena};
    if (place) {
        pf_text_add_escaped(&message, place);
        pf_text_add(&message, ": ");
    }
    pf_text_add_escaped(&message, finding->message);
    pf_render_details(finding, "", &message);
    add_message(result, pf_text_string(&message));

    pf_json location = add_location(result, model->uri);
    if (place) {
        pf_json logical = pf_json_object(pf_json_array(location, "logicalLocations"), NULL);
        pf_json_string(logical, "name", finding->node);
        pf_json_string(logical, "fullyQualifiedName", place);
    }
    add_fingerprints(result, model, finding->code, pf_or_empty(place));
}

static void add_report(pf_renderer *renderer, const pf_report *report, const char *output)
{
    subject model = {.uri = pf_path_uri(renderer->arena, pf_or_empty(report->file))};
    for (size_t i = 0; i < report->findings.count; i++) {
        const pf_finding *finding = report->findings.items[i];
        add_result(renderer, &model, finding, finding->fixed && output);
    }
}

static void add_failure(pf_renderer *renderer, const char *file, const pf_error *failure)
{
    pf_json notification =
        pf_json_object(pf_json_member(invocation_of(renderer), "toolExecutionNotifications"), NULL);
    pf_json_string(notification, "level", "error");
    add_message(notification, failure->message);
    add_location(notification, pf_path_uri(renderer->arena, file));
}

static void finish(pf_renderer *renderer)
{
    pf_json_bool(invocation_of(renderer), "executionSuccessful", renderer->totals.failed == 0);
    pf_json_write(renderer);
}

const pf_report_format pf_sarif_report = {start, add_report, add_failure, finish};
