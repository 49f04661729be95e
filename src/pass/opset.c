/* Raises the opset, for --opset and for the opset19 strategy. */
#include <inttypes.h>

#include "base/checked.h"
#include "opset/raise.h"
#include "opset/step.h"
#include "pass/pass.h"
#include "pass/specialise.h"

enum {
    STRATEGY_OPSET = 19,
};

static int64_t wanted_opset(const pf_options *options)
{
    bool by_strategy = options->strategy == POOLFIX_STRATEGY_OPSET19;
    return pf_max(options->opset, by_strategy ? STRATEGY_OPSET : 0);
}

static void report_refusals(pf_report *report, const pf_raising *raising, int64_t opset)
{
    for (size_t i = 0; i < raising->refusals.count; i++) {
        const pf_refusal *refusal = &raising->refusals.items[i];
        const char *subject = refusal->node ? refusal->node->proto->op_type : "the model";
        pf_finding *finding =
            pf_report_add(report, PF_CODE_OPSET_REFUSED, POOLFIX_LEVEL_ERROR, refusal->node,
                          "%s cannot be raised to opset %" PRId64 ": %s", pf_or_empty(subject),
                          opset, refusal->reason);
        finding->hint = "export the model at a newer opset, or fix it without raising the opset";
    }
    report->refused = true;
}

static void report_raised(const pf_run *run, const pf_raising *raising, int64_t opset)
{
    pf_finding *finding =
        pf_report_add(run->report, PF_CODE_OPSET_RAISED, POOLFIX_LEVEL_NOTE, NULL,
                      "the model is at opset %" PRId64 ", below %" PRId64, raising->from, opset);
    finding->fix = pf_format(run->report->arena,
                             "opset %" PRId64 " and IR version %" PRId64 ", with %zu %s rewritten",
                             opset, run->model->proto->ir_version, raising->rewritten,
                             raising->rewritten == 1 ? "node" : "nodes");
    finding->fixed = true;
}

static bool has_a_step(const pf_node *node, const void *opset)
{
    return pf_has_references(node->proto) && pf_change_next(node, *(const int64_t *)opset, NULL);
}

bool pf_pass_raise_opset(pf_run *run, pf_error *error)
{
    int64_t opset = wanted_opset(run->options);
    if (opset == 0)
        return true;
    pf_arena *scratch = pf_arena_child(run->arena);
    pf_raising raising;
    bool done = pf_specialise_for_good(run->model, has_a_step, &opset, scratch, error) &&
                pf_raise_opset(run->model, opset, &run->jury, scratch, &raising, error);
    if (done && raising.refusals.count > 0)
        report_refusals(run->report, &raising, opset);
    else if (done && raising.from != 0)
        report_raised(run, &raising, opset);
    pf_arena_free(scratch);
    return done;
}
