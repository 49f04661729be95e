#include "target/predict.h"

#include "base/checked.h"
#include "graph/attribute.h"
#include "target/obstacle.h"
#include "target/runtimes.h"
#include "target/wording.h"

void pf_pool_use_note_node(pf_pool_use *use, const Onnx__NodeProto *node)
{
    use->op = pf_operator_of(node);
    use->states_ceil_mode = pf_attribute_find(node, "ceil_mode") != NULL;
    use->states_counting = pf_attribute_find(node, "count_include_pad") != NULL;
}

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

static pf_prediction from_obstacle(pf_obstacle obstacle, pf_arena *arena)
{
    const char *first = obstacle.cause == PF_CAUSE_FUSED_PAD ? "fuses the Pad, and then " : "";
    return fault_at_any_size(
        obstacle.outcome, obstacle.cause,
        pf_format(arena, "it %s%s", first, pf_quirk_description(obstacle.quirk)));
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
static bool fusion_is_to_blame(const pf_view *got, const pf_view *wanted,
                               const pf_model_facts *facts, const pf_pool_use *use,
                               pf_outcome outcome)
{
    if (!got->fused)
        return false;
    pf_pool_use kept = *use;
    kept.front.shared = true;
    pf_view unfused = pf_view_of(got->quirks, facts, &kept);
    pf_axis_fault faults[PF_MAX_AXES] = {0};
    return compare(&unfused, wanted, &use->operand, faults)->outcome < outcome;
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
                                     const pf_model_facts *facts, const pf_pool_use *use,
                                     pf_arena *arena)
{
    size_t rank = got->pool.rank;
    pf_axis_fault faults[PF_MAX_AXES] = {0};
    const pf_axis_fault *worst = compare(got, wanted, &use->operand, faults);
    if (worst->outcome <= PF_WRONG_VALUES && loses_divisor(&wanted->pool))
        return fault_at_any_size(PF_WRONG_VALUES, PF_CAUSE_DIVISOR, "throughout");

    pf_prediction prediction = fault_at_any_size(worst->outcome, worst->cause, worst->refusal);
    for (size_t i = 0; i < rank; i++) {
        if (use->operand.sizes[i] != PF_DYNAMIC)
            prediction.sizes[i] = faults[i].windows;
        prediction.when_small = worse(prediction.when_small, faults[i].when_small);
    }
    if (worst->outcome == PF_RIGHT)
        return prediction;
    if (got->misread != PF_CAUSE_NONE && worst->outcome != PF_REFUSED)
        prediction.cause = got->misread;
    else if (fusion_is_to_blame(got, wanted, facts, use, worst->outcome))
        prediction.cause = PF_CAUSE_FUSED_PAD;
    if (worst->outcome == PF_WRONG_VALUES)
        prediction.detail = pf_wrong_cells(faults, rank, arena);
    prediction.when = pf_faulty_sizes(faults, rank, worst->outcome, arena);
    return prediction;
}

static pf_prediction predict_pool(pf_quirks quirks, const pf_model_facts *facts,
                                  const pf_pool_use *use, const pf_intent *meant, pf_arena *arena)
{
    pf_view got = pf_view_of(quirks, facts, use);
    pf_obstacle obstacle = pf_pool_obstacle(&got, facts, use);
    if (obstacle.outcome == PF_REFUSED)
        return from_obstacle(obstacle, arena);
    pf_view wanted = meant ? pf_view_exact(meant, &(pf_front_pad){.fill = PF_FILL_NONE})
                           : pf_view_exact(&use->attributes, &use->front);
    pf_prediction prediction = predict_windows(&got, &wanted, facts, use, arena);
    return obstacle.outcome > prediction.outcome ? from_obstacle(obstacle, arena) : prediction;
}

pf_prediction pf_predict(size_t target, const pf_model_facts *facts, const pf_usage *usage,
                         pf_arena *arena)
{
    if (!pf_target_loads(target, facts))
        return fault_at_any_size(PF_REFUSED, PF_CAUSE_UNSUPPORTED,
                                 "the model's opset or IR version is too new for it");
    pf_quirks quirks = pf_target_quirks(target);
    pf_obstacle obstacle = pf_operator_obstacle(quirks, facts, usage);
    pf_prediction worst = obstacle.outcome == PF_RIGHT
                              ? fault_at_any_size(PF_RIGHT, PF_CAUSE_NONE, NULL)
                              : from_obstacle(obstacle, arena);
    pf_outcome when_small = PF_RIGHT;
    for (size_t i = 0; i < usage->pools.count; i++) {
        pf_prediction one =
            predict_pool(quirks, facts, &usage->pools.items[i], usage->meant, arena);
        when_small = worse(when_small, one.when_small);
        if (one.outcome > worst.outcome)
            worst = one;
    }
    worst.when_small = when_small;
    return worst;
}

int64_t pf_target_window_count(size_t target, const pf_model_facts *facts, const pf_pool_use *use,
                               size_t axis, int64_t size)
{
    pf_view view = pf_view_of(pf_target_quirks(target), facts, use);
    pf_line line = pf_view_line(&view, axis, size);
    bool refused = !pf_target_loads(target, facts) || line.refusal ||
                   pf_pool_obstacle(&view, facts, use).outcome == PF_REFUSED;
    return refused ? -1 : line.windows;
}

pf_window pf_target_window_at(size_t target, const pf_model_facts *facts, const pf_pool_use *use,
                              size_t axis, int64_t size, int64_t index)
{
    pf_view view = pf_view_of(pf_target_quirks(target), facts, use);
    pf_line line = pf_view_line(&view, axis, size);
    return pf_line_window_at(&line, index).data;
}
