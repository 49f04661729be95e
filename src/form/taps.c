/* A pool without a pooling node, for a device whose own is at fault: along each axis, the sum or
 * the maximum of one strided Slice for each cell of the kernel. Sizes must be static, or a compiler
 * could not tell that the Slices have one shape. */
#include "form/forms.h"

static const char *take_tap(pf_draft *draft, const char *input, const pf_intent *pool, size_t axis,
                            int64_t tap)
{
    pf_patch *patch = &draft->patch;
    const pf_axis *own = &pool->axes[axis];
    int64_t first = tap * own->dilation, rest = pf_axis_span(own) - 1 - first;
    const char *role =
        pf_format(patch->arena, "Slice_%s%d", pf_axis_name(pool->rank, axis), (int)tap);
    int64_t dimension = (int64_t)pf_tensor_axis(&draft->pool->operand, axis);
    const char *cells =
        pf_build_slice(patch, role, input, dimension, first, rest > 0 ? -rest : INT32_MAX);
    if (own->stride > 1)
        pf_set_ints(patch, patch->nodes.items[patch->nodes.count - 1], role, "steps",
                    PF_INTS(own->stride));
    return cells;
}

static const char *join_taps(pf_draft *draft, const char *input, const pf_intent *pool, size_t axis)
{
    pf_patch *patch = &draft->patch;
    const char *op_type = pool->kind == PF_MAX ? "Max" : "Add";
    const char *joined = take_tap(draft, input, pool, axis, 0);
    for (int64_t tap = 1; tap < pool->axes[axis].kernel; tap++) {
        const char *cells = take_tap(draft, input, pool, axis, tap);
        const char *role =
            pf_format(patch->arena, "%s_%s%d", op_type, pf_axis_name(pool->rank, axis), (int)tap);
        joined = PF_BUILD(patch, op_type, role, joined, cells);
    }
    return joined;
}

/* Dividing first keeps a sum within the range of a device that computes in 16 bits. */
static const char *divide_by_kernel(pf_draft *draft, pf_stream input, const pf_intent *pool)
{
    double cells = 1;
    for (size_t i = 0; i < pool->rank; i++)
        cells *= (double)pool->axes[i].kernel;
    const char *share = pf_patch_scalar(&draft->patch, "share", input.element, 1 / cells);
    return PF_BUILD(&draft->patch, "Mul", "shares", input.name, share);
}

bool pf_draft_can_tap(const pf_draft *draft)
{
    const pf_intent *intent = &draft->pool->intent;
    for (size_t i = 0; i < intent->rank; i++)
        if (intent->axes[i].kernel > PF_MAX_KERNEL_TAPS)
            return false;
    return intent->kind != PF_LP && intent->indices == PF_INDICES_NONE &&
           pf_element_is_real(draft->pool->operand.element) && !pf_draft_is_quantized(draft) &&
           pf_takes_as_input(&draft->patch, "Slice", "steps");
}

pf_stream pf_draft_taps(pf_draft *draft, pf_stream input, const pf_intent *attributes)
{
    pf_stream stream = {input.name, .element = input.element};
    if (attributes->kind == PF_AVERAGE)
        stream.name = divide_by_kernel(draft, stream, attributes);
    for (size_t i = 0; i < attributes->rank; i++)
        if (attributes->axes[i].kernel > 1 || attributes->axes[i].stride > 1)
            stream.name = join_taps(draft, stream.name, attributes, i);
    return stream;
}

static bool write_taps(pf_draft *draft)
{
    pf_intent meant;
    if (!pf_draft_strided(draft, &meant) || !pf_draft_can_tap(draft))
        return false;
    pf_intent floor = pf_floor_pool(&meant);
    for (size_t i = 0; i < floor.rank; i++) {
        if (pf_draft_rely_on(draft, i) == PF_DYNAMIC)
            return false;
        pf_draft_fit_end_pad(draft, &meant, i, &floor);
    }
    bool is_average = meant.kind == PF_AVERAGE;
    const pf_margins margins = pf_take_pads(&floor);
    draft->pads_evenly = draft->fills_finitely = true;
    pf_stream stream = pf_draft_pad(draft, pf_draft_input(draft), "Pad",
                                    is_average ? PF_FILL_NEGATIVE_ZERO : PF_FILL_LOWEST, &margins);
    stream = pf_draft_taps(draft, stream, &floor);
    if (draft->patch.nodes.count == 0)
        return false;
    return is_average ? pf_draft_rescale(draft, &meant, stream, PF_BY_KERNEL)
                      : pf_draft_finish(draft, stream);
}

const pf_form pf_taps_form = {"taps", PF_FAMILY_PAD, write_taps};
