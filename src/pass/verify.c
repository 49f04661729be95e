/* Brings the original to where `fix` has it before it touches a pool, and compares. */
#include <inttypes.h>

#include "graph/call.h"
#include "mend/mend.h"
#include "pass/pass.h"
#include "pass/specialise.h"
#include "verify/verifier.h"

static bool takes_from_its_call(const pf_node *node, const void *context)
{
    (void)context;
    return pf_has_references(node->proto);
}

/* A raise may bind any number of a call's attributes, so both sides get all of them bound. */
static pf_model *comparable_copy(const pf_run *run, const pf_model *model, bool binds_calls,
                                 pf_error *error)
{
    pf_model *copy = pf_working_copy(model, run->arena);
    bool is_ready =
        !binds_calls || pf_specialise_for_good(copy, takes_from_its_call, NULL, run->arena, error);
    return is_ready ? copy : NULL;
}

static pf_graph *index_fixed(pf_model *model, pf_arena *arena, pf_error *error)
{
    pf_specialisation *specialisation = NULL;
    pf_graph *graph = pf_specialise(model, arena, &specialisation, error)
                          ? pf_graph_index(model, arena, error)
                          : NULL;
    for (size_t i = 0; graph && i < graph->scopes.count; i++) {
        pf_nodes sorted = {0};
        if (!pf_scope_sorted(graph->scopes.items[i], arena, &sorted, error))
            return NULL;
    }
    return graph;
}

static bool reports(const pf_report *report, pf_code code)
{
    for (size_t i = 0; i < report->findings.count; i++) {
        const pf_finding *finding = report->findings.items[i];
        bool is_mend =
            code == PF_CODE_MENDED && (pf_starts_with(finding->proof, PF_MEND_EVIDENCE) ||
                                       pf_starts_with(finding->proof, PF_USERS_MEND));
        if (finding->fixed && (finding->code == code || is_mend))
            return true;
    }
    return false;
}

/* Says what the passes before the pools have done to the original. */
static void report_preparation(const pf_report *prepared, pf_report *report)
{
    static const struct {
        pf_code code;
        const char *what;
    } steps[] = {
        {PF_CODE_OPSET_RAISED, "raises its opset"},
        {PF_CODE_OPSET_LOWERED, "lowers its opset, by steps that are tested and not proved"},
        {PF_CODE_MENDED, "mends its operators, in ways that are tested and not proved"},
        {PF_CODE_LEAKED_SIZE, "repairs its leaked sizes"},
        {PF_CODE_BAKED_SIZE, "repairs its baked sizes"},
    };
    for (size_t i = 0; prepared->refused && i < prepared->findings.count; i++) {
        const pf_finding *finding = prepared->findings.items[i];
        if (finding->level == POOLFIX_LEVEL_NOTE)
            continue;
        pf_report_add(report, PF_CODE_UNVERIFIABLE, POOLFIX_LEVEL_ERROR, NULL,
                      "the original cannot be brought to the new opset or size: %s",
                      finding->message);
        return;
    }
    for (size_t i = 0; i < PF_COUNT(steps); i++)
        if (reports(prepared, steps[i].code))
            pf_report_add(report, steps[i].code, POOLFIX_LEVEL_NOTE, NULL,
                          "compared with the original as poolfix %s", steps[i].what);
}

static void compare(const pf_run *original, const pf_graph *fixed, pf_report *report)
{
    pf_arena *arena = original->arena;
    const pf_graph *graph = original->graph;
    pf_verifier verifier = {
        .arena = arena,
        .report = report,
        .original = graph,
        .fixed = fixed,
        .sites = &original->sites,
        .site_of = PF_NEW_ARRAY(arena, const pf_site *, graph->value_count),
        .partner = PF_NEW_ARRAY(arena, const pf_value *, graph->value_count),
        .counterparts = PF_NEW_ARRAY(arena, pf_counterpart *, graph->node_count),
        .node_partner = PF_NEW_ARRAY(arena, const pf_node *, graph->node_count),
    };
    for (size_t i = 0; i < original->sites.count; i++) {
        const pf_site *site = original->sites.items[i];
        if (site->stand_in)
            site = original->sites.items[i] = (pf_site *)site->stand_in;
        if (site->origin == PF_ORIGIN_UNREADABLE)
            continue;
        verifier.site_of[site->pool.output->id] = site;
        if (site->pool.indices)
            verifier.site_of[site->pool.indices->id] = site;
    }
    report->pools = original->sites.count;
    if (graph->main->opset != fixed->main->opset) {
        pf_report_add(
            report, PF_CODE_UNVERIFIABLE, POOLFIX_LEVEL_ERROR, NULL,
            "the opset was %" PRId64 " and is now %" PRId64
            "; only a rise to 19, 20, 21 or 22, or a fall to 11 or above, can be followed",
            graph->main->opset, fixed->main->opset);
        return;
    }
    pf_verify_interface(&verifier);
    pf_verify_pairs(&verifier);
    pf_verify_pools(&verifier);
}

static int64_t opset_of(const pf_model *model)
{
    return pf_imported_opset(model->proto, NULL, "");
}

static bool was_raised(const pf_model *original, const pf_model *fixed)
{
    return opset_of(original) < opset_of(fixed);
}

static bool was_lowered(const pf_model *original, const pf_model *fixed)
{
    return (fixed->proto->ir_version < original->proto->ir_version ||
            opset_of(fixed) < opset_of(original)) &&
           opset_of(fixed) >= PF_LOWEST_LOWERED_OPSET;
}

/* The ways in which the fix may have been made otherwise than the options say. */
enum {
    WITH_GUESS = 1,
    WITHOUT_MENDS = 2,
};

/* Adds to `*matter` the ways that would read the original otherwise. */
static bool attempt(const pf_run *run, const pf_graph *fixed, unsigned ways, pf_report *report,
                    unsigned *matter, pf_error *error)
{
    int64_t opset = fixed->main->opset;
    bool raisable = opset >= PF_LOWEST_RAISED_OPSET && opset <= PF_HIGHEST_RAISED_OPSET;
    pf_options options = *run->options;
    options.guess |= ways & WITH_GUESS;
    if (options.opset == 0 && raisable)
        options.opset = opset;
    if (options.max_opset == 0 && was_lowered(run->model, fixed->model))
        options.max_opset = opset;
    pf_report repairs = {.arena = run->arena};
    pf_run original = {
        .model = comparable_copy(run, run->model, was_raised(run->model, fixed->model), error),
        .options = &options,
        .report = &repairs,
        .arena = run->arena,
        .mends_nothing = ways & WITHOUT_MENDS};
    if (!original.model || !pf_run_preparation(&original, error))
        return false;
    report_preparation(&repairs, report);
    if (!repairs.refused)
        compare(&original, fixed, report);
    bool could_guess = pf_report_remaining(&repairs, POOLFIX_LEVEL_WARNING) > 0;
    for (size_t i = 0; i < original.sites.count; i++)
        could_guess |= original.sites.items[i]->guess != NULL;
    *matter |= (could_guess && !run->options->guess ? WITH_GUESS : 0) |
               (reports(&repairs, PF_CODE_MENDED) || original.max_opset > 0 ? WITHOUT_MENDS : 0);
    return pf_model_check_input(original.model, error);
}

bool pf_run_verify(pf_run *run, const pf_model *fixed, pf_error *error)
{
    pf_model *copy = comparable_copy(run, fixed, was_raised(run->model, fixed), error);
    const pf_graph *graph = copy ? index_fixed(copy, run->arena, error) : NULL;
    pf_report *report = run->report;
    const pf_report blank = *report;
    unsigned matter = 0;
    if (!graph || !attempt(run, graph, 0, report, &matter, error))
        return false;
    for (unsigned ways = 1; ways <= matter && pf_report_remaining(report, POOLFIX_LEVEL_ERROR) > 0;
         ways++) {
        pf_report other = blank;
        if (ways & ~matter)
            continue;
        if (!attempt(run, graph, ways, &other, &matter, error))
            return false;
        if (ways & WITH_GUESS)
            pf_report_add(&other, PF_CODE_BAKED_POOL, POOLFIX_LEVEL_WARNING, NULL,
                          "compared with what --guess takes the original to mean");
        if (pf_report_remaining(&other, POOLFIX_LEVEL_ERROR) == 0)
            *report = other;
    }
    return pf_model_check_input(copy, error);
}
