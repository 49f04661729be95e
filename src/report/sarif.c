/* Reports for code scanning services, in SARIF 2.1.0. */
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

static void add_message(pf_json parent, const char *message)
{
    pf_json_string(pf_json_object(parent, "message"), "text", message);
}

static pf_json add_location(pf_json parent, const char *uri)
{
    pf_json location = pf_json_object(pf_json_array(parent, "locations"), NULL);
    pf_json physical = pf_json_object(location, "physicalLocation");
    pf_json_string(pf_json_object(physical, "artifactLocation"), "uri", uri);
    return location;
}

static void add_result(pf_renderer *renderer, const char *uri, const pf_finding *finding,
                       bool mended)
{
    pf_json result = pf_json_object(pf_json_member(run_of(renderer), "results"), NULL);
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
    pf_render_details(renderer, finding, "", &message);
    add_message(result, pf_text_string(&message));

    pf_json location = add_location(result, uri);
    if (place) {
        pf_json logical = pf_json_object(pf_json_array(location, "logicalLocations"), NULL);
        pf_json_string(logical, "name", finding->node);
        pf_json_string(logical, "fullyQualifiedName", place);
    }
    /* A model has no lines, so this is what tells one result from the next across runs. */
    pf_json_string(pf_json_object(result, "partialFingerprints"), "node/v1", pf_or_empty(place));
}

static void add_report(pf_renderer *renderer, const pf_report *report, const char *output)
{
    const char *uri = pf_path_uri(renderer->arena, pf_or_empty(report->file));
    for (size_t i = 0; i < report->findings.count; i++) {
        const pf_finding *finding = report->findings.items[i];
        add_result(renderer, uri, finding, finding->fixed && output);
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
