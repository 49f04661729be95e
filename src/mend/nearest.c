/* A nearest Resize as a Gather of PyTorch's cells on each axis, which leaves nothing to round. */
#include "op/nearest.h"
#include "mend/parts.h"

static const char *stored_cells(pf_patch *patch, const pf_resized_axis *axis)
{
    size_t count = (size_t)axis->to.offset;
    int64_t *cells = PF_NEW_ARRAY(patch->arena, int64_t, count);
    for (size_t cell = 0; cell < count; cell++)
        cells[cell] = pf_nearest_cell(axis, (int64_t)cell);
    return pf_patch_ints(patch, "cells", cells, count);
}

/* Scalars of int64: the output's size, and the step from cell to cell as a fraction. */
typedef struct stepping {
    const char *count, *above, *below;
} stepping;

static stepping step_by_sizes(pf_mending *mending, const char *from, const pf_resized_axis *axis)
{
    const char *to = pf_mend_by_int(mending, "Gather", "new_size", pf_mend_input(mending, 3),
                                    (int64_t)axis->axis);
    return (stepping){to, from, to};
}

static stepping step_by_scale(pf_mending *mending, const char *from, const pf_resized_axis *axis)
{
    pf_patch *patch = mending->patch;
    stepping step = {.above = pf_patch_scalar(patch, "over", PF_INT64, (double)axis->over)};
    step.below = pf_patch_scalar(patch, "times", PF_INT64, (double)axis->times);
    const char *stretched = PF_BUILD(patch, "Mul", "stretched", from, step.below);
    step.count = PF_BUILD(patch, "Div", "new_size", stretched, step.above);
    int64_t whole = axis->times / axis->over;
    if (whole != 1 && whole != 2)
        return step;
    /* On a small image PyTorch ignores a scale that keeps the size or doubles it. */
    const char *plain = pf_mend_by_int(mending, "Mul", "plain_size", from, whole);
    const char *is_plain = PF_BUILD(patch, "Equal", "is_plain", step.count, plain);
    step.above = PF_BUILD(patch, "Where", "above", is_plain, from, step.above);
    step.below = PF_BUILD(patch, "Where", "below", is_plain, step.count, step.below);
    return step;
}

/* Veltkamp's split of a float into two of 12 bits, whose products are exact. */
static void split(pf_patch *patch, const char *number, const char **halves)
{
    const char *splitter = pf_patch_scalar(patch, "splitter", PF_FLOAT, 0x1p12 + 1);
    const char *wide = PF_BUILD(patch, "Mul", "wide", number, splitter);
    const char *shifted = PF_BUILD(patch, "Sub", "shifted", wide, number);
    halves[0] = PF_BUILD(patch, "Sub", "high", wide, shifted);
    halves[1] = PF_BUILD(patch, "Sub", "low", number, halves[0]);
}

/* Optimisers turn a Div into a product with the reciprocal, which may be off in the last bit. The
 * exact remainder puts that right. */
static const char *rounded_quotient(pf_patch *patch, const char *above, const char *below)
{
    const char *rough = PF_BUILD(patch, "Div", "rough_step", above, below), *rest = above;
    const char *left[2], *right[2];
    split(patch, rough, left);
    split(patch, below, right);
    for (size_t i = 0; i < 4; i++) {
        const char *part = PF_BUILD(patch, "Mul", "part", left[i / 2], right[i % 2]);
        rest = PF_BUILD(patch, "Sub", "rest", rest, part);
    }
    return PF_BUILD(patch, "Add", "step", rough, PF_BUILD(patch, "Div", "error", rest, below));
}

/* onnxslim follows sizes as exact numbers, and would take the low halves for 0. Abs stops it. */
static const char *as_float(pf_patch *patch, const char *role, const char *size)
{
    return PF_BUILD(patch, "Abs", role, pf_build_cast(patch, "real_size", size, PF_FLOAT));
}

/* PyTorch's own arithmetic in float. A converter to 16 bits would spoil that at most sizes, so the
 * nodes test their precision, and without it take the exact quotient. */
static const char *computed_cells(pf_mending *mending, stepping step)
{
    pf_patch *patch = mending->patch;
    const char *above = as_float(patch, "real_above", step.above);
    const char *below = as_float(patch, "real_below", step.below);
    const char *ratio = rounded_quotient(patch, above, below);
    const char *places = pf_mend_range(mending, step.count);
    const char *rounded = pf_build_cast(patch, "real_places", places, PF_FLOAT);
    rounded = PF_BUILD(patch, "Mul", "stepped", rounded, ratio);
    rounded = pf_build_cast(patch, "rounded", rounded, PF_INT64);

    const char *exact = PF_BUILD(patch, "Mul", "product", places, step.above);
    exact = PF_BUILD(patch, "Div", "exact", exact, step.below);

    const char *nearly_one = pf_patch_scalar(patch, "nearly_one", PF_FLOAT, 1 - 0x1p-21);
    const char *less = PF_BUILD(patch, "Mul", "lesser_step", ratio, nearly_one);
    const char *is_precise = PF_BUILD(patch, "Less", "is_precise", less, ratio);
    return PF_BUILD(patch, "Where", "cells", is_precise, rounded, exact);
}

static const char *cells_of(pf_mending *mending, const pf_resized_axis *axis)
{
    if (pf_is_static_axis(axis))
        return stored_cells(mending->patch, axis);
    const char *from = pf_mend_size(mending, pf_mend_input(mending, 0), (int64_t)axis->axis);
    const stepping step = (axis->over > 0 ? step_by_scale : step_by_sizes)(mending, from, axis);
    return computed_cells(mending, step);
}

static bool can_compute(const pf_mending *mending, const pf_resized_axis *axis)
{
    return pf_can_build(mending->patch, "Range", PF_INT64) &&
           (axis->over > 0 ? pf_fraction_gives_size(axis)
                           : !pf_attribute_find(mending->node->proto, "axes"));
}

static bool write_gathers(pf_mending *mending)
{
    pf_nearest nearest;
    if (!pf_read_nearest(mending->node, &nearest) || nearest.count == 0)
        return false;
    const char *y = pf_mend_input(mending, 0);
    /* The last axis comes first, since single cells are the dearest to copy. */
    for (size_t i = nearest.count; i-- > 0;) {
        const pf_resized_axis *axis = &nearest.axes[i];
        if (!pf_is_static_axis(axis) && !can_compute(mending, axis))
            return pf_mend_refuse(mending, "its output's size cannot be computed as PyTorch does");
        const char *cells = cells_of(mending, axis);
        y = PF_BUILD_ON_AXIS(mending->patch, "Gather", "Gather", (int64_t)axis->axis, y, cells);
    }
    return pf_mend_finish(mending, y);
}

const pf_mend pf_nearest_mend = {
    .op_types = "Resize",
    .name = "nearest",
    .writes = "a Gather on each axis",
    .write = write_gathers,
    .examples = "13 (float[1,2,3,9] x) => (float[1,2,7,4] y) <int64[4] s = {1, 2, 7, 4}> "
                "{ y = Resize <mode = \"nearest\", nearest_mode = \"floor\", "
                "coordinate_transformation_mode = \"asymmetric\"> (x, , , s) }\n",
};
