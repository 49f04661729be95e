/* Raises and lowers the opset and the IR version, as the options and the targets ask. */
#include "pass/opset.h"

#include <inttypes.h>

#include "base/checked.h"
#include "opset/ir.h"
#include "opset/step.h"
#include "pass/repairs.h"
#include "pass/specialise.h"
#include "recognise/source.h"

static int64_t highest_opset(const Onnx__ModelProto *model)
{
    int64_t highest = pf_imported_opset(model, NULL, "");
    for (size_t i = 0; i < model->n_functions; i++)
        highest = pf_max(highest, pf_imported_opset(model, model->functions[i], ""));
    return highest;
}

static void report_refusals(pf_report *report, const pf_conversion *job, const char *aim,
                            const char *hint)
{
    for (size_t i = 0; i < job->refusals.count; i++) {
        const pf_refusal *refusal = &job->refusals.items[i];
        const char *subject = refusal->node ? refusal->node->proto->op_type : "the model";
        pf_report_add(report, PF_CODE_OPSET_REFUSED, POOLFIX_LEVEL_ERROR, refusal->node,
                      "%s cannot be %s: %s", pf_or_empty(subject), aim, refusal->reason)
            ->hint = hint;
        report->refused = true;
    }
}

static void describe_fix(pf_finding *finding, const pf_conversion *job, pf_arena *arena)
{
    pf_text fix = {.arena = arena};
    if (job->from > 0)
        pf_text_format(&fix, "opset %" PRId64 " and ", job->opset);
    pf_text_format(&fix, "IR version %" PRId64 ", with %zu %s rewritten",
                   job->model->proto->ir_version, job->rewritten,
                   job->rewritten == 1 ? "node" : "nodes");
    if (job->inlined > 0)
        pf_text_format(&fix, " and %zu %s inlined", job->inlined,
                       job->inlined == 1 ? "function" : "functions");
    finding->fix = pf_text_string(&fix);
    finding->fixed = true;
}

static void warn_if_newer(const pf_run *run)
{
    int64_t opset = highest_opset(run->model->proto), ir_version = run->model->proto->ir_version;
    if (opset > PF_NEWEST_OPSET || ir_version > PF_NEWEST_IR_VERSION)
        pf_report_add(run->report, PF_CODE_NEWER_OPSET, POOLFIX_LEVEL_WARNING, NULL,
                      "the model is at opset %" PRId64 " and IR version %" PRId64
                      ", and poolfix knows them only up to %d and %d",
                      opset, ir_version, PF_NEWEST_OPSET, PF_NEWEST_IR_VERSION)
            ->hint = "its operators are read as they were then; take a newer poolfix";
}

static bool is_read_on_the_way_up(const pf_node *node, const void *opset)
{
    return pf_has_references(node->proto) && pf_change_next(node, *(const int64_t *)opset, NULL);
}

static bool raise_to(pf_run *run, int64_t opset, pf_error *error)
{
    pf_conversion job = {.model = run->model,
                         .targets = &run->targets,
                         .arena = pf_arena_child(run->arena),
                         .opset = opset};
    if (!pf_specialise_for_good(run->model, is_read_on_the_way_up, &opset, job.arena, error) ||
        !pf_raise_opset(&job, error))
        return false;
    pf_report *report = run->report;
    report_refusals(report, &job, pf_format(job.arena, "raised to opset %" PRId64, opset),
                    "export the model at a newer opset, or fix it without raising the opset");
    if (!report->refused && job.from > 0)
        describe_fix(pf_report_add(report, PF_CODE_OPSET_RAISED, POOLFIX_LEVEL_NOTE, NULL,
                                   "the model is at opset %" PRId64 ", below %" PRId64, job.from,
                                   opset),
                     &job, report->arena);
    pf_arena_free(job.arena);
    return true;
}

bool pf_pass_raise_opset(pf_run *run, pf_error *error)
{
    int64_t opset = pf_opset_floor(run->options), most = run->options->max_opset;
    if (most > 0 && opset > most)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                       "the opset cannot be at least %" PRId64 " and at most %" PRId64, opset,
                       most);
    warn_if_newer(run);
    return opset == 0 || raise_to(run, opset, error);
}

/* A limit of 0 is none. */
static int64_t tighter(int64_t one, int64_t other)
{
    return one > 0 && other > 0 ? pf_min(one, other) : pf_max(one, other);
}

/* --max-opset always brings its IR version. A target's limit does where the opset must come down.
 */
static pf_conversion plan_lowering(const pf_run *run)
{
    int64_t opset = highest_opset(run->model->proto);
    int64_t limit = tighter(run->options->max_opset, opset > run->max_opset ? run->max_opset : 0);
    int64_t ir_version = tighter(run->max_ir_version, limit > 0 ? pf_opset_ir_version(limit) : 0);
    ir_version = limit > PF_NEWEST_OPSET ? run->max_ir_version : ir_version;
    return (pf_conversion){.model = run->model,
                           .targets = &run->targets,
                           .opset = tighter(opset, limit),
                           .ir_version =
                               ir_version > 0 ? ir_version : run->model->proto->ir_version};
}

static void report_lowered(pf_report *report, const pf_conversion *job, int64_t ir_before)
{
    pf_finding *finding =
        job->from > 0 ? pf_report_add(report, PF_CODE_OPSET_LOWERED, POOLFIX_LEVEL_NOTE, NULL,
                                      "the model is at opset %" PRId64 ", above %" PRId64,
                                      job->from, job->opset)
                      : pf_report_add(report, PF_CODE_OPSET_LOWERED, POOLFIX_LEVEL_NOTE, NULL,
                                      "the model is at IR version %" PRId64 ", above %" PRId64,
                                      ir_before, job->ir_version);
    describe_fix(finding, job, report->arena);
    for (size_t i = 0; i < job->mends.count; i++) {
        const pf_mend_use *use = &job->mends.items[i];
        finding = pf_report_add(report, PF_CODE_MENDED, POOLFIX_LEVEL_NOTE, use->first,
                                "opset %" PRId64 " has no such %s (%zu %s)", job->opset,
                                use->first->proto->op_type, use->count,
                                use->count == 1 ? "node" : "nodes");
        finding->fix = pf_copy_string(report->arena, use->mend->writes);
        finding->proof = pf_mend_evidence(use->mend, report->arena);
        finding->fixed = true;
    }
}

static bool is_read_on_the_way_down(const pf_node *node, const void *opset)
{
    const pf_schema *schema = pf_node_schema(node);
    if (!schema || schema->since <= *(const int64_t *)opset)
        return false;
    const pf_mends *mends = pf_list_mends(node, NULL);
    for (size_t i = 0; i < mends->count; i++)
        if (pf_mend_is_plain(mends->items[i]))
            return true;
    return pf_change_back(node, *(const int64_t *)opset, NULL);
}

/* The model as the earlier passes have left it, with no index. */
static void settle(pf_run *run)
{
    if (!run->graph)
        return;
    pf_specialisation_note_edits(run->specialisation, run->graph);
    pf_graph_commit(run->graph);
    pf_specialisation_end(run->specialisation, run->model);
    run->specialisation = NULL;
    run->graph = NULL;
}

static bool lower_opset(pf_run *run, pf_error *error)
{
    pf_conversion job = plan_lowering(run);
    int64_t ir_before = run->model->proto->ir_version;
    bool lowers_opset = job.opset < highest_opset(run->model->proto);
    if (!lowers_opset && job.ir_version >= ir_before)
        return true;
    /* Lowered, the nodes of a baked pool may no longer be recognised as one. */
    if (lowers_opset && run->graph && !pf_pin_dynamic_pools(run, error))
        return false;
    settle(run);
    job.arena = pf_arena_child(run->arena);
    bool keeps_functions = lowers_opset && pf_ir_holds_functions(run->model->proto, job.ir_version);
    if ((keeps_functions && !pf_specialise_for_good(run->model, is_read_on_the_way_down, &job.opset,
                                                    job.arena, error)) ||
        !pf_lower_opset(&job, error))
        return false;
    const char *aim = lowers_opset
                          ? pf_format(job.arena, "lowered to opset %" PRId64, job.opset)
                          : pf_format(job.arena, "lowered to IR version %" PRId64, job.ir_version);
    report_refusals(run->report, &job, aim,
                    "allow a newer opset or runtime, or export the model without this");
    if (!run->report->refused)
        report_lowered(run->report, &job, ir_before);
    pf_arena_free(job.arena);
    return true;
}

bool pf_pass_fit_opset(pf_run *run, pf_error *error)
{
    bool was_analysed = run->graph;
    if (run->min_opset > 0 && run->min_opset > pf_imported_opset(run->model->proto, NULL, "")) {
        settle(run);
        if (!raise_to(run, run->min_opset, error))
            return false;
    }
    if (!run->report->refused && !lower_opset(run, error))
        return false;
    return !was_analysed || run->graph || run->report->refused || pf_pass_analyse(run, error);
}

static bool pools_a_dynamic_axis(const pf_pool *pool)
{
    for (size_t i = 0; i < pool->intent.rank; i++)
        if (pool->operand.sizes[i] == PF_DYNAMIC)
            return true;
    return false;
}

/* Without its line of source a literal kernel would be taken for a baked one, so it gets a record.
 */
static void record_literal_kernels(pf_run *run)
{
    for (size_t i = 0; i < run->sites.count; i++) {
        const pf_site *site = run->sites.items[i];
        if (site->origin == PF_ORIGIN_PLAIN && !site->pool.node->removed && !site->held &&
            !site->guess && pools_a_dynamic_axis(&site->pool) &&
            pf_source_clears_kernel(&site->pool, run->arena))
            pf_pass_pin_site(run, site);
    }
}

bool pf_pass_ir_version(pf_run *run, pf_error *error)
{
    (void)error;
    for (size_t i = 0; i < run->report->findings.count; i++) {
        if (run->report->findings.items[i]->code != PF_CODE_OPSET_LOWERED)
            continue;
        if (!pf_ir_holds_metadata(run->model->proto->ir_version))
            record_literal_kernels(run);
        pf_ir_drop_annotations(run->graph);
    }
    return true;
}
