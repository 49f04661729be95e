#include "target/predict.h"

#include "base/checked.h"
#include "target/wording.h"

static pf_outcome worse(pf_outcome left, pf_outcome right)
{
    return left > right ? left : right;
}

static pf_prediction fault_at_any_size(pf_outcome outcome, pf_cause cause, const char *detail)
{
    return (pf_prediction){
        .outcome = outcome,
        .cause = cause,
        .sizes = {PF_DYNAMIC, PF_DYNAMIC, PF_DYNAMIC},
        .detail = detail,
    };
}

/* Fills in one fault for each axis, and returns the worst. */
static const pf_axis_fault *compare(const pf_view *got, const pf_view *wanted,
                                    const pf_operand *operand, pf_axis_fault *faults)
{
    const pf_axis_fault *worst = &faults[0];
    for (size_t i = 0; i < got->pool.rank; i++) {
        faults[i] = pf_compare_axis(got, wanted, operand, i);
        if (faults[i].outcome > worst->outcome)
            worst = &faults[i];
    }
    return worst;
}

/* Fusion is to blame if the runtime would do better with the Pad left in place. */
static bool fusion_is_to_blame(const pf_view *got, const pf_view *wanted, const pf_query *query,
                               pf_outcome outcome)
{
    if (!got->fused)
        return false;
    pf_view unfused = pf_view_of(got->behaviours & ~((pf_behaviours)1 << PF_FUSES_ZERO_PAD), query);
    pf_axis_fault faults[PF_MAX_AXES] = {0};
    return compare(&unfused, wanted, &query->operand, faults)->outcome < outcome;
}

/* No node states a divisor, so one that overrides the kernel's own size is lost. */
static bool loses_divisor(const pf_intent *wanted)
{
    int64_t cells = 1;
    for (size_t i = 0; i < wanted->rank; i++)
        if (!pf_mul(cells, wanted->axes[i].kernel, &cells))
            return wanted->divisor != 0;
    return wanted->divisor != 0 && wanted->divisor != cells;
}

static pf_prediction predict_windows(const pf_view *got, const pf_view *wanted,
                                     const pf_query *query, pf_arena *arena)
{
    size_t rank = got->pool.rank;
    pf_axis_fault faults[PF_MAX_AXES] = {0};
    const pf_axis_fault *worst = compare(got, wanted, &query->operand, faults);
    if (worst->outcome <= PF_WRONG_VALUES && loses_divisor(&wanted->pool))
        return fault_at_any_size(PF_WRONG_VALUES, PF_CAUSE_DIVISOR, "throughout");

    pf_prediction prediction = fault_at_any_size(worst->outcome, worst->cause, worst->refusal);
    for (size_t i = 0; i < rank; i++) {
        if (query->operand.sizes[i] != PF_DYNAMIC)
            prediction.sizes[i] = faults[i].windows;
        prediction.when_small = worse(prediction.when_small, faults[i].when_small);
    }
    if (worst->outcome == PF_RIGHT)
        return prediction;
    if (got->misread != PF_CAUSE_NONE && worst->outcome != PF_REFUSED)
        prediction.cause = got->misread;
    else if (fusion_is_to_blame(got, wanted, query, worst->outcome))
        prediction.cause = PF_CAUSE_FUSED_PAD;
    if (worst->outcome == PF_WRONG_VALUES)
        prediction.detail = pf_wrong_cells(faults, rank, arena);
    prediction.when = pf_faulty_sizes(faults, rank, worst->outcome, arena);
    return prediction;
}

static bool has_large_pad(const pf_intent *pool, bool against_span)
{
    for (size_t i = 0; i < pool->rank; i++) {
        const pf_axis *axis = &pool->axes[i];
        int64_t limit = against_span ? pf_axis_span(axis) : axis->kernel;
        if (axis->pad_begin >= limit || axis->pad_end >= limit)
            return true;
    }
    return false;
}

static pf_prediction judge_pads(const pf_view *got, const pf_query *query, pf_arena *arena)
{
    const pf_intent *pool = &got->pool;
    bool uncounted = pool->kind == PF_AVERAGE && !pool->count_include_pad;
    pf_behaviour behaviour = PF_REFUSES_LARGE_PAD;
    if (!pf_has(got->behaviours, behaviour) || !has_large_pad(pool, false)) {
        behaviour = PF_REFUSES_LARGE_UNCOUNTED_PAD;
        if (!pf_has(got->behaviours, behaviour) || !uncounted || !has_large_pad(pool, true))
            return fault_at_any_size(PF_RIGHT, PF_CAUSE_NONE, NULL);
    }
    bool by_fusion = !has_large_pad(&query->attributes, false);
    return fault_at_any_size(PF_REFUSED, by_fusion ? PF_CAUSE_FUSED_PAD : PF_CAUSE_LARGE_PAD,
                             pf_format(arena, "it %s%s",
                                       by_fusion ? "fuses the Pad, and then " : "",
                                       pf_behaviour_description(behaviour)));
}

/* The pads that `meant` has beyond the node's own are the nearest part of the Pad in front. */
static pf_view wanted_view(const pf_query *query, const pf_intent *meant)
{
    pf_front_pad data = query->front;
    for (size_t i = 0; meant && i < meant->rank; i++) {
        int64_t own = meant->axes[i].pad_begin - query->attributes.axes[i].pad_begin;
        data.margins.begin[i] -= own;
        data.margins.end[i] -= own;
    }
    return pf_view_exact(meant ? meant : &query->attributes, &data);
}

pf_prediction pf_predict_from(pf_answer answer, const pf_query *query, const pf_intent *meant,
                              pf_arena *arena)
{
    pf_prediction listed = fault_at_any_size(answer.outcome, answer.cause, answer.detail);
    listed.when = answer.when;
    listed.is_mostly_right = answer.when != NULL;
    if (query->op == PF_OP_NONE || answer.outcome == PF_REFUSED)
        return listed;
    const pf_view got = pf_view_of(answer.behaviours, query), wanted = wanted_view(query, meant);
    pf_prediction made = judge_pads(&got, query, arena);
    if (made.outcome == PF_RIGHT)
        made = predict_windows(&got, &wanted, query, arena);
    return pf_worse_prediction(made, listed);
}

pf_prediction pf_predict(const pf_target *target, const pf_query *query, const pf_intent *meant,
                         pf_arena *arena)
{
    return pf_predict_from(pf_ask(target, query, arena), query, meant, arena);
}

pf_prediction pf_worse_prediction(pf_prediction first, pf_prediction second)
{
    pf_prediction worst = second.outcome > first.outcome ? second : first;
    worst.when_small = worse(first.when_small, second.when_small);
    return worst;
}

int64_t pf_target_window_count(const pf_target *target, const pf_query *query, size_t axis,
                               int64_t size, pf_arena *arena)
{
    const pf_answer answer = pf_ask(target, query, arena);
    pf_view view = pf_view_of(answer.behaviours, query);
    pf_line line = pf_view_line(&view, axis, size);
    bool refused = answer.outcome == PF_REFUSED || line.refusal ||
                   judge_pads(&view, query, arena).outcome == PF_REFUSED;
    return refused ? -1 : line.windows;
}

pf_window pf_target_window_at(const pf_target *target, const pf_query *query, size_t axis,
                              int64_t size, int64_t index, pf_arena *arena)
{
    pf_view view = pf_view_of(pf_ask(target, query, arena).behaviours, query);
    pf_line line = pf_view_line(&view, axis, size);
    return pf_line_window_at(&line, index).data;
}
