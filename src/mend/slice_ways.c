/* Slice as a Gather or a Split, or with one axis, plain bounds or no steps. */
#include "mend/moves.h"

/* The places that a cut takes from an axis of a static size. */
typedef struct run {
    int64_t first, count, step;
} run;

static int64_t clamp(int64_t bound, int64_t size, int64_t low, int64_t high)
{
    return pf_min(pf_max(bound < 0 ? bound + size : bound, low), high);
}

static bool read_run(const pf_mending *mending, const pf_axis_cut *cut, run *taken)
{
    int64_t size = pf_value_size(mending->node->inputs[0], (size_t)cut->axis);
    if (size < 1 || size > INT32_MAX || !cut->has_start || !cut->has_end)
        return false;
    int64_t back = cut->step < 0, first = clamp(cut->start, size, 0, size - back);
    int64_t length = clamp(cut->end, size, -back, size - back) - first;
    *taken =
        (run){first, pf_max(pf_ceil_div(back ? -length : length, back ? -cut->step : cut->step), 0),
              cut->step};
    return true;
}

static pf_ints list_places(pf_mending *mending, const run *taken)
{
    int64_t *places = PF_NEW_ARRAY(mending->patch->scratch, int64_t, (size_t)taken->count);
    for (int64_t i = 0; i < taken->count; i++)
        places[i] = taken->first + i * taken->step;
    return (pf_ints){places, (size_t)taken->count};
}

/* Max or Min. Some runtimes get those wrong for the huge numbers that a computed bound may be. */
static const char *limited(pf_mending *mending, const char *op_type, bool is_small,
                           const char *bound, const char *limit)
{
    pf_patch *patch = mending->patch;
    if (is_small && pf_can_build(patch, op_type, PF_INT64))
        return PF_BUILD(patch, op_type, "bound", bound, limit);
    const char *beyond = pf_equal(op_type, "Max") ? "Less" : "Greater";
    return PF_BUILD(patch, "Where", "bound", PF_BUILD(patch, beyond, "beyond", bound, limit), limit,
                    bound);
}

/* The start or the end as a scalar within the axis, as the standard clamps it. */
static const char *computed_bound(pf_mending *mending, const pf_axis_cut *cut, size_t slot,
                                  const char *size)
{
    pf_patch *patch = mending->patch;
    bool is_known = slot == 1 ? cut->has_start : cut->has_end, back = cut->step < 0;
    int64_t stated = slot == 1 ? cut->start : cut->end, low = back && slot == 2 ? -1 : 0;
    if (is_known && (stated == 0 || stated <= -INT32_MAX) && !back)
        return pf_mend_scalar_size(mending, pf_number(0));
    const char *high = back ? pf_mend_by_int(mending, "Sub", "last", size, 1) : size, *bound;
    if (is_known && stated >= INT32_MAX)
        return high;
    if (is_known && stated >= 0)
        return limited(mending, "Min", true, pf_mend_scalar_size(mending, pf_number(stated)), high);
    if (is_known) {
        bound = pf_mend_by_int(mending, "Add", "from_front", size, pf_max(stated, -INT32_MAX));
    } else {
        bound = pf_mend_bound(mending, cut, slot);
        bound = pf_build_axes(patch, "Squeeze", "bound", bound, PF_INTS(0))->output[0];
        bound = pf_mend_from_front(mending, bound, size);
    }
    bound = limited(mending, "Max", is_known, bound, pf_mend_scalar_size(mending, pf_number(low)));
    return is_known && !back ? bound : limited(mending, "Min", is_known, bound, high);
}

static const char *size_of_axis(pf_mending *mending, const pf_axis_cut *cut)
{
    int64_t size = pf_value_size(mending->node->inputs[0], (size_t)cut->axis);
    return size == PF_UNKNOWN ? pf_mend_size(mending, pf_mend_input(mending, 0), cut->axis)
                              : pf_mend_scalar_size(mending, pf_number(size));
}

/* Each writes one cut of `y`, and sets `*changes` unless that is the Slice as it was. */
typedef const char *cutter(pf_mending *mending, const pf_cells *y, const pf_axis_cut *cut,
                           bool *changes);

static const char *by_slice(pf_mending *mending, const pf_cells *y, const pf_axis_cut *cut,
                            bool *changes)
{
    *changes |= cut->place > 0;
    return pf_mend_cut(mending, y->name, cut, cut->axis);
}

/* An optimiser may turn a Gather of a Range into a Slice, in which an end of -1 means another. */
static const char *computed_places(pf_mending *mending, const char *start, const char *end,
                                   int64_t step)
{
    pf_patch *patch = mending->patch;
    const char *stride = pf_mend_scalar_size(mending, pf_number(step < 0 ? -step : step));
    if (step > 0)
        return PF_BUILD(patch, "Range", "places", start, end, stride);
    const char *zero = pf_mend_scalar_size(mending, pf_number(0));
    const char *length = PF_BUILD(patch, "Sub", "length", start, end);
    return PF_BUILD(patch, "Sub", "places", start,
                    PF_BUILD(patch, "Range", "steps", zero, length, stride));
}

static const char *by_gather(pf_mending *mending, const pf_cells *y, const pf_axis_cut *cut,
                             bool *changes)
{
    pf_patch *patch = mending->patch;
    const char *places;
    run taken;
    if (read_run(mending, cut, &taken) && taken.count <= PF_MAX_STORED_PLACES / 16) {
        if (taken.count == 0 && !mending->node->inputs[0]->type->items)
            pf_mend_refuse(mending, "it takes no cell");
        places = pf_build_ints(patch, "places", list_places(mending, &taken));
    } else {
        const char *size = size_of_axis(mending, cut);
        const char *start = computed_bound(mending, cut, 1, size);
        const char *end = computed_bound(mending, cut, 2, size);
        places = computed_places(mending, start, end, cut->step);
    }
    *changes = true;
    return PF_BUILD_ON_AXIS(patch, "Gather", "Gather", cut->axis, y->name, places);
}

static const char *by_split(pf_mending *mending, const pf_cells *y, const pf_axis_cut *cut,
                            bool *changes)
{
    pf_patch *patch = mending->patch;
    run taken;
    if (!read_run(mending, cut, &taken) || taken.step != 1 || taken.count == 0) {
        pf_mend_refuse(mending, "it has steps, or a size that is dynamic");
        return y->name;
    }
    int64_t rest = y->shape.dims[cut->axis].offset - taken.first - taken.count;
    const int64_t sizes[] = {taken.first, taken.count, rest};
    size_t own = taken.first > 0, count = own + 1 + (rest > 0);
    *changes = true;
    if (count == 1)
        return y->name;
    Onnx__NodeProto *split = PF_PATCH_ADD(patch, "Split", "Split", y->name);
    pf_attribute_set_int(patch->arena, split, "axis", cut->axis);
    pf_set_ints(patch, split, NULL, "split", (pf_ints){sizes + 1 - own, count});
    for (size_t i = 1; i < count; i++)
        pf_patch_set_output(patch, split, i, pf_patch_name(patch, "part"));
    return split->output[own];
}

/* A Slice that runs backwards through the first cell has no plain end. */
static const char *by_plain_bounds(pf_mending *mending, const pf_cells *y, const pf_axis_cut *cut,
                                   bool *changes)
{
    pf_patch *patch = mending->patch;
    pf_axis_cut plain = *cut;
    run taken;
    if (read_run(mending, cut, &taken) && taken.count > 0) {
        int64_t size = y->shape.dims[cut->axis].offset;
        plain.start = taken.first;
        plain.end = clamp(cut->end, size, -1, size);
        plain.end = plain.end < 0 ? -size - 1 : plain.end;
        *changes |= plain.start != cut->start || plain.end != cut->end;
    } else if (cut->step > 0 && (cut->start < 0 || cut->end < 0 || cut->end >= INT32_MAX)) {
        const char *size = size_of_axis(mending, cut), *bounds[2];
        for (size_t i = 0; i < 2; i++)
            bounds[i] = pf_build_reshape(patch, "bound", computed_bound(mending, cut, i + 1, size),
                                         PF_INTS(1));
        Onnx__NodeProto *slice =
            PF_PATCH_ADD(patch, "Slice", "Slice", y->name, bounds[0], bounds[1]);
        pf_set_ints(patch, slice, NULL, "axes", PF_INTS(cut->axis));
        pf_set_ints(patch, slice, NULL, "steps", PF_INTS(cut->step));
        *changes = true;
        return slice->output[0];
    }
    return pf_mend_cut(mending, y->name, &plain, cut->axis);
}

/* Every `step` cells become a row, of which one column is taken. */
static const char *take_column(pf_mending *mending, const pf_cells *y, size_t axis,
                               const run *taken)
{
    int64_t size = y->shape.dims[axis].offset, length = taken->count * taken->step;
    int64_t start = pf_min(taken->first, size - length), column = taken->first - start;
    pf_cells window = {y->name, y->shape, NULL};
    window.shape.dims[axis] = pf_number(length);
    if (length < size)
        window.name =
            pf_build_slice(mending->patch, "window", y->name, (int64_t)axis, start, start + length);
    pf_cells rows = {.shape = {4,
                               {pf_mend_span(mending, &y->shape, 0, axis), pf_number(taken->count),
                                pf_number(taken->step),
                                pf_mend_span(mending, &y->shape, axis + 1, y->shape.rank)}}};
    rows.name = pf_mend_reshape(mending, &window, &rows.shape);
    rows.name = pf_build_slice(mending->patch, "Slice", rows.name, 2, column, column + 1);
    rows.shape.dims[2] = pf_number(1);
    window.shape.dims[axis] = pf_number(taken->count);
    return pf_mend_reshape(mending, &rows, &window.shape);
}

static const char *by_unit_steps(pf_mending *mending, const pf_cells *y, const pf_axis_cut *cut,
                                 bool *changes)
{
    run taken;
    if (cut->step == 1)
        return pf_mend_cut(mending, y->name, cut, cut->axis);
    *changes = true;
    if (!read_run(mending, cut, &taken) || taken.count == 0 || taken.count > PF_MAX_STORED_PLACES) {
        pf_mend_refuse(mending, "it takes steps along an axis that is dynamic");
        return y->name;
    }
    if (taken.step > 0 && taken.count > 2 &&
        taken.count * taken.step <= y->shape.dims[cut->axis].offset)
        return take_column(mending, y, (size_t)cut->axis, &taken);
    const char *parts[PF_MAX_PIECES];
    size_t count = 0;
    pf_mend_cut_out(mending, y->name, cut->axis, list_places(mending, &taken), parts, &count);
    return pf_mend_join(mending, parts, count, cut->axis);
}

static bool write_cuts(pf_mending *mending, cutter *write_cut)
{
    pf_axis_cut cuts[PF_MAX_RANK];
    pf_cells y;
    pf_shape result;
    size_t count = pf_mend_read_cuts(mending, cuts);
    bool changes = false;
    if (!pf_cells_of(mending->node->inputs[0], &y) ||
        !pf_shape_of(mending->node->outputs[0], &result))
        return false;
    for (size_t i = 0; i < count; i++) {
        y.name = write_cut(mending, &y, &cuts[i], &changes);
        y.shape.dims[cuts[i].axis] = result.dims[cuts[i].axis];
        y.value = NULL;
    }
    return changes && pf_mend_finish(mending, y.name);
}

static bool write_each_axis(pf_mending *mending)
{
    return write_cuts(mending, by_slice);
}

static bool write_gather(pf_mending *mending)
{
    return write_cuts(mending, by_gather);
}

static bool write_split(pf_mending *mending)
{
    return write_cuts(mending, by_split);
}

static bool write_plain_bounds(pf_mending *mending)
{
    return write_cuts(mending, by_plain_bounds);
}

static bool write_unit_steps(pf_mending *mending)
{
    return write_cuts(mending, by_unit_steps);
}

const pf_mend pf_slice_each_axis_mend = {
    .op_types = "Slice",
    .name = "slice-each-axis",
    .writes = "a Slice for each axis",
    .write = write_each_axis,
    .examples = "13 (float[N,5] x) => (float[?,2] y) <int64[2] s = {1, -2}, int64[2] e = {9, 9}> "
                "{ y = Slice (x, s, e) }\n",
};

const pf_mend pf_slice_as_gather_mend = {
    .op_types = "Slice",
    .name = "slice-as-gather",
    .writes = "Gather",
    .write = write_gather,
    .examples = "13 (float[N,H,7] x) => (float[?,?,3] y) <int64[3] s = {-2, -1, 5}, "
                "int64[3] e = {9, -9223372036854775807, -9}, int64[3] a = {0, 1, -1}, "
                "int64[3] d = {1, -2, -2}> { y = Slice (x, s, e, a, d) }\n"
                "11 (float[6,N] x, int64[2] s, int64[2] e) => (float[?,?] y) "
                "<int64[2] a = {0, 1}, int64[2] d = {-1, 2}> { y = Slice (x, s, e, a, d) }\n",
};

const pf_mend pf_slice_as_split_mend = {
    .op_types = "Slice",
    .name = "slice-as-split",
    .writes = "one part of a Split",
    .write = write_split,
    .examples = "13 (float[N,4,7] x) => (float[N,2,3] y) <int64[2] s = {0, 2}, "
                "int64[2] e = {2, -2}, int64[2] a = {1, -1}> { y = Slice (x, s, e, a) }\n",
};

const pf_mend pf_plain_bounds_mend = {
    .op_types = "Slice",
    .name = "plain-bounds",
    .writes = "the same with bounds that lie within the axis, counted from the front",
    .write = write_plain_bounds,
    .examples = "13 (float[N,4,7] x) => (float[?,4,3] y) <int64[3] s = {-2, -1, -3}, "
                "int64[3] e = {9223372036854775807, -99, 99}, int64[3] a = {0, 1, 2}, "
                "int64[3] d = {1, -1, 1}> { y = Slice (x, s, e, a, d) }\n",
};

const pf_mend pf_unit_steps_mend = {
    .op_types = "Slice",
    .name = "unit-steps",
    .writes = "Slices without steps",
    .write = write_unit_steps,
    .examples = "13 (float[N,9,4] x) => (float[N,4,4] y) <int64[2] s = {1, -1}, "
                "int64[2] e = {99, -99}, int64[2] a = {1, 2}, int64[2] d = {2, -1}> "
                "{ y = Slice (x, s, e, a, d) }\n",
};
