/* A pool at a static size without a pooling node, a Pad or a Slice: along each axis, the weighted
 * sum or the maximum of one Gather for each tap. A window at the border repeats its last cell. */
#include "form/adaptive.h"
#include "form/forms.h"

static const char *gather_tap(const pf_lane *lane, pf_stream input, const pf_taps_table *table,
                              int64_t tap)
{
    pf_patch *patch = &lane->draft->patch;
    const pf_intent *intent = &lane->draft->pool->intent;
    size_t count = (size_t)table->count;
    int64_t *cells = PF_NEW_ARRAY(patch->scratch, int64_t, count);
    double *weights = PF_NEW_ARRAY(patch->scratch, double, count);
    bool is_weighted = false;
    for (size_t i = 0; i < count; i++) {
        cells[i] = table->cells[(int64_t)i * table->taps + tap];
        weights[i] = table->weights[(int64_t)i * table->taps + tap];
        is_weighted |= intent->kind == PF_AVERAGE && weights[i] != 1;
    }
    const char *list = pf_patch_ints(patch, pf_lane_role(lane, "cells"), cells, count);
    const char *gathered = pf_lane_gather(lane, "Gather", input.name, list);
    if (!is_weighted)
        return gathered;
    int64_t dims[PF_MAX_AXES + 2] = {1, 1, 1, 1, 1};
    dims[lane->dimension] = table->count;
    Onnx__TensorProto *tensor =
        pf_tensor_of_reals(patch->arena, input.element, (pf_ints){dims, intent->rank + 2}, weights);
    return PF_LANE_OP(lane, "Mul", "weighted", gathered,
                      pf_patch_tensor(patch, pf_lane_role(lane, "weights"), tensor));
}

static bool write_gathered(pf_draft *draft)
{
    const pf_pool *pool = draft->pool;
    if (!pf_draft_can_tap(draft) || pool->intent.divisor != 0 || pool->operand.channels_last ||
        pf_has_computed_count(pool))
        return false;
    const char *op_type = pool->intent.kind == PF_MAX ? "Max" : "Add";
    pf_stream stream = pf_draft_input(draft);
    for (size_t i = 0; i < pool->intent.rank; i++) {
        const pf_lane lane = {draft, i + 2, NULL};
        pf_taps_table table;
        if (!pf_tabulate_taps(draft, i, &table) || table.taps > PF_MAX_KERNEL_TAPS)
            return false;
        const char *joined = gather_tap(&lane, stream, &table, 0);
        for (int64_t tap = 1; tap < table.taps; tap++) {
            const char *cells = gather_tap(&lane, stream, &table, tap);
            joined = PF_LANE_OP(&lane, op_type, op_type, joined, cells);
        }
        stream.name = joined;
    }
    return pf_draft_finish(draft, stream);
}

const pf_form pf_gathered_form = {"gathered", PF_FAMILY_PAD, write_gathered};
