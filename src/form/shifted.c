/* A dilated MaxPool without `dilations`, for runtimes that ignore them: a Pad, the maximum of
 * shifted slices along each dilated axis, and an undilated MaxPool for the strides. */
#include "form/forms.h"

enum {
    MAX_TAPS = 32 /* each costs two nodes */
};

static const char *maximum_of_taps(pf_draft *draft, const pf_stream *input, const pf_intent *floor,
                                   size_t axis)
{
    pf_patch *patch = &draft->patch;
    const pf_axis *a = &floor->axes[axis];
    const char *axis_name = pf_axis_name(floor->rank, axis), *maximum = NULL;
    for (int64_t tap = 0; tap < a->kernel; tap++) {
        int64_t cut_at_end = (a->kernel - 1 - tap) * a->dilation;
        const char *role = pf_format(patch->arena, "Slice_%s%d", axis_name, (int)tap);
        const char *slice =
            pf_draft_slice(draft, input->name, role, pf_tensor_axis(&input->operand, axis),
                           tap * a->dilation, cut_at_end > 0 ? -cut_at_end : INT32_MAX);
        role = pf_format(patch->arena, "Max_%s%d", axis_name, (int)tap);
        maximum = maximum ? PF_PATCH_ADD(patch, "Max", role, maximum, slice)->output[0] : slice;
    }
    return maximum;
}

static bool write_shifted(pf_draft *draft)
{
    pf_intent meant;
    /* Runtimes lack Max for 8-bit integers. */
    if (!pf_draft_strided(draft, &meant) || meant.kind != PF_MAX || !pf_intent_is_dilated(&meant) ||
        meant.indices != PF_INDICES_NONE || !pf_element_is_real(draft->pool->operand.element))
        return false;
    pf_intent floor = pf_floor_pool(&meant);
    const pf_margins margins = pf_take_pads(&floor);
    pf_stream stream = pf_draft_pad(draft, pf_draft_input(draft), "Pad", PF_FILL_LOWEST, &margins);
    for (size_t i = 0; i < floor.rank; i++) {
        pf_axis *axis = &floor.axes[i];
        if (pf_axis_span(axis) == axis->kernel)
            continue;
        if (axis->kernel > MAX_TAPS)
            return false;
        stream = (pf_stream){.name = maximum_of_taps(draft, &stream, &floor, i),
                             .operand = stream.operand};
        if (stream.operand.sizes[i] != PF_DYNAMIC)
            stream.operand.sizes[i] -= pf_axis_span(axis) - 1;
        axis->kernel = axis->dilation = 1;
    }
    return pf_draft_finish(draft, pf_draft_pool(draft, stream, &floor));
}

const pf_form pf_shifted_form = {"shifted", PF_FAMILY_PAD, write_shifted};
