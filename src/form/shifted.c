/* A dilated MaxPool without `dilations`, for runtimes that ignore them: the maximum of shifted
 * copies along each dilated axis, and an undilated MaxPool for the strides. */
#include "form/forms.h"

enum {
    MAX_TAPS = 32 /* each costs two nodes */
};

/* Cell i becomes the maximum of the window that ends at cell i, and the axis grows to hold every
 * window that touches it. Pads shift the copies, because a compiler can tell that their dynamic
 * sizes are equal, which it cannot for Slices. Of an extended input no cell with a fill is kept. */
static pf_stream maximum_of_taps(pf_draft *draft, pf_stream input, const pf_intent *floor,
                                 size_t axis)
{
    pf_patch *patch = &draft->patch;
    const pf_axis *a = &floor->axes[axis];
    const char *axis_name = pf_axis_name(floor->rank, axis);
    pf_stream maximum = {0};
    for (int64_t tap = 0; tap < a->kernel; tap++) {
        pf_margins shift = {0};
        shift.end[axis] = tap * a->dilation;
        shift.begin[axis] = pf_axis_span(a) - 1 - shift.end[axis];
        const char *role = pf_format(patch->arena, "Pad_%s%d", axis_name, (int)tap);
        pf_stream copy = pf_draft_pad(draft, input, role,
                                      draft->extends_input ? PF_FILL_ZERO : PF_FILL_LOWEST, &shift);
        role = pf_format(patch->arena, "Max_%s%d", axis_name, (int)tap);
        if (maximum.name)
            copy.name = PF_PATCH_ADD(patch, "Max", role, maximum.name, copy.name)->output[0];
        maximum = (pf_stream){.name = copy.name, .element = copy.element};
    }
    return maximum;
}

static bool is_dilated(const pf_axis *axis)
{
    return pf_axis_span(axis) != axis->kernel;
}

static bool write_shifted(pf_draft *draft)
{
    pf_intent meant;
    /* Runtimes lack Max for 8-bit integers. */
    if (!pf_draft_strided(draft, &meant) || meant.kind != PF_MAX || !pf_intent_is_dilated(&meant) ||
        meant.indices != PF_INDICES_NONE || !pf_element_is_real(draft->pool->operand.element))
        return false;
    const pf_intent floor = pf_floor_pool(&meant);
    pf_intent strides = floor;
    pf_margins margins = pf_take_pads(&strides), beyond_pads = {0};
    for (size_t i = 0; i < floor.rank; i++) {
        const pf_axis *axis = &floor.axes[i];
        if (!is_dilated(axis))
            continue;
        if (axis->kernel > MAX_TAPS || axis->pad_end >= pf_axis_span(axis))
            return false;
        if (!draft->extends_input)
            margins.begin[i] = margins.end[i] = 0;
        beyond_pads.begin[i] = pf_axis_span(axis) - 1 - axis->pad_begin + margins.begin[i];
        beyond_pads.end[i] = pf_axis_span(axis) - 1 - axis->pad_end + margins.end[i];
        strides.axes[i].kernel = strides.axes[i].dilation = 1;
    }

    /* Growing the last axis first, and cropping last, spares Max a tensor that is one cell wide. */
    pf_stream stream = pf_draft_pad(draft, pf_draft_input(draft), "Pad", PF_FILL_LOWEST, &margins);
    for (size_t i = floor.rank; i-- > 0;)
        if (is_dilated(&floor.axes[i]))
            stream = maximum_of_taps(draft, stream, &floor, i);
    stream = pf_draft_crop(draft, stream, "Slice", &beyond_pads);
    return pf_draft_finish(draft, pf_draft_pool(draft, stream, &strides));
}

const pf_form pf_shifted_form = {"shifted", PF_FAMILY_PAD, write_shifted};
