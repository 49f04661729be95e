/* CumSum without its attributes, and without CumSum. */
#include <math.h>

#include "mend/arithmetic.h"
#include "mend/range.h"
#include "shape/type.h"

enum {
    MAX_STORED_SIDE = 64,
    MAX_MATRIX_SIDE = 4096,
};

static bool read_axis(pf_mending *mending, int64_t *axis)
{
    pf_ints stated;
    return pf_read_ints(mending->node, "axis", mending->patch->scratch, &stated) &&
           stated.count == 1 && pf_mend_axis(mending, stated.items[0], axis) &&
           pf_value_rank(mending->node->inputs[0]) <= PF_MAX_RANK;
}

/* Moves the cells along the axis in the direction of the sum, and fills up with zeros. */
static const char *delay(pf_mending *mending, const char *input, int64_t axis, int64_t steps)
{
    pf_patch *patch = mending->patch;
    int64_t rank = pf_value_rank(mending->node->inputs[0]), pads[2 * PF_MAX_RANK] = {0};
    bool reverse = pf_read_int(mending->node, "reverse");
    pads[reverse ? rank + axis : axis] = steps;
    const char *y =
        pf_build_pad(patch, "padded", input, (pf_ints){pads, 2 * (size_t)rank}, "constant")
            ->output[0];
    return pf_build_slice(patch, "delayed", y, axis, reverse ? steps : 0,
                          reverse ? INT32_MAX : -steps);
}

static const char *copy_without(pf_mending *mending, const char *input, const char *attribute)
{
    Onnx__NodeProto *copy = pf_mend_copy(mending, &input, 1);
    pf_attribute_remove(mending->patch->arena, copy, attribute);
    return copy->output[0];
}

static bool write_inclusive(pf_mending *mending)
{
    int64_t axis;
    if (!mending->written || !pf_read_int(mending->node, "exclusive") || !read_axis(mending, &axis))
        return false;
    const char *delayed = delay(mending, pf_mend_input(mending, 0), axis, 1);
    return pf_mend_finish(mending, copy_without(mending, delayed, "exclusive"));
}

const pf_mend pf_inclusive_sum_mend = {
    .op_types = "CumSum",
    .name = "inclusive-sum",
    .writes = "an inclusive CumSum of cells that are moved by one",
    .write = write_inclusive,
    .examples = "11 (float[2,5] x) => (float[2,5] y) <int64 a = {1}> "
                "{ y = CumSum <exclusive = 1> (x, a) }\n"
                "14 (float[L,3] x) => (float[L,3] y) <int64 a = {0}> "
                "{ y = CumSum <exclusive = 1, reverse = 1> (x, a) }\n",
};

static bool write_forward(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    int64_t axis;
    if (!mending->written || !pf_read_int(mending->node, "reverse") || !read_axis(mending, &axis))
        return false;
    const char *x = pf_mend_input(mending, 0), *size = pf_mend_size(mending, x, axis);
    const char *last = pf_mend_by_int(mending, "Sub", "last", size, 1);
    const char *backwards = PF_BUILD(patch, "Sub", "backwards", last, pf_mend_range(mending, size));
    const char *y = PF_BUILD_ON_AXIS(patch, "Gather", "reversed", axis, x, backwards);
    y = copy_without(mending, y, "reverse");
    return pf_mend_finish(mending, PF_BUILD_ON_AXIS(patch, "Gather", "Gather", axis, y, backwards));
}

const pf_mend pf_forward_sum_mend = {
    .op_types = "CumSum",
    .name = "forward-sum",
    .writes = "a forward CumSum of the reversed axis",
    .write = write_forward,
    .examples = "11 (float[2,L] x) => (float[2,L] y) <int64 a = {-1}> "
                "{ y = CumSum <reverse = 1, exclusive = 1> (x, a) }\n",
};

static bool write_by_shifts(pf_mending *mending)
{
    int64_t axis;
    if (!read_axis(mending, &axis))
        return false;
    int64_t size = pf_value_size(mending->node->inputs[0], (size_t)axis);
    if (size == PF_UNKNOWN || size > INT32_MAX / 2)
        return pf_mend_refuse(mending, "the size of its axis is dynamic");
    const char *y = pf_mend_input(mending, 0);
    if (pf_read_int(mending->node, "exclusive"))
        y = delay(mending, y, axis, 1);
    for (int64_t steps = 1; steps < size; steps *= 2)
        y = PF_BUILD(mending->patch, "Add", "sums", y, delay(mending, y, axis, steps));
    return pf_mend_finish(mending, y);
}

const pf_mend pf_cumsum_by_shifts_mend = {
    .op_types = "CumSum",
    .name = "cumsum-by-shifts",
    .writes = "sums of cells that are moved by 1, 2, 4 and so on",
    .write = write_by_shifts,
    .examples = "11 (float[N,7] x) => (float[N,7] y) <int64 a = {1}> { y = CumSum (x, a) }\n"
                "14 (int64[5,2] x) => (int64[5,2] y) <int64 a = {0}> "
                "{ y = CumSum <exclusive = 1, reverse = 1> (x, a) }\n",
};

/* 1 where the cell of the row counts towards the sum of the column. */
static const char *triangle(pf_mending *mending, int64_t axis)
{
    pf_patch *patch = mending->patch;
    int64_t size = pf_value_size(mending->node->inputs[0], (size_t)axis);
    int64_t direction = pf_read_int(mending->node, "reverse") ? -1 : 1;
    int64_t least = pf_read_int(mending->node, "exclusive") != 0;
    if (size == PF_UNKNOWN || size > MAX_STORED_SIDE) {
        const char *side = pf_mend_size(mending, pf_mend_input(mending, 0), axis);
        const char *counts =
            pf_mend_by_int(mending, direction > 0 ? "Greater" : "Less", "counts",
                           pf_mend_diagonals(mending, side, side), direction * (least - 1));
        return pf_build_cast(patch, "triangle", counts, mending->element);
    }
    int64_t *cells = PF_NEW_ARRAY(patch->scratch, int64_t, (size_t)(size * size));
    for (int64_t i = 0; i < size * size; i++)
        cells[i] = direction * (i % size - i / size) >= least;
    return pf_patch_tensor(
        patch, "triangle",
        pf_tensor_of_ints(patch->arena, mending->element, PF_INTS(size, size), cells));
}

static bool write_by_matmul(pf_mending *mending)
{
    const pf_value *x = mending->node->inputs[0];
    int64_t axis;
    if (!read_axis(mending, &axis) || pf_element_size(mending->element) == 0 ||
        pf_value_size(x, (size_t)axis) > MAX_MATRIX_SIDE)
        return false;
    const char *y = pf_mend_swap_with_last(mending, x->name, axis);
    y = PF_BUILD(mending->patch, "MatMul", "sums", y, triangle(mending, axis));
    return pf_mend_finish(mending, pf_mend_swap_with_last(mending, y, axis));
}

const pf_mend pf_cumsum_by_matmul_mend = {
    .op_types = "CumSum",
    .name = "cumsum-by-matmul",
    .writes = "MatMul with a triangle of ones",
    .write = write_by_matmul,
    .loses = "the sums in front of an infinity or a NaN",
    .examples = "11 (int32[5,3] x) => (float[5,3] y) <int64 a = {0}> "
                "{ f = Cast <to = 1> (x) y = CumSum <reverse = 1> (f, a) }\n"
                "14 (int64[2,L] x) => (int64[2,L] y) <int64 a = {1}> "
                "{ y = CumSum <exclusive = 1> (x, a) }\n",
};

static bool write_by_matmul_if_finite(pf_mending *mending)
{
    const pf_cell_range cells = pf_cell_range_of(mending->node->inputs[0], mending->patch->scratch);
    return isfinite(cells.low) && isfinite(cells.high) && write_by_matmul(mending);
}

const pf_mend pf_count_by_matmul_mend = {
    .op_types = "CumSum",
    .name = "count-by-matmul",
    .writes = "MatMul of its finite cells with a triangle of ones",
    .write = write_by_matmul_if_finite,
    .examples = "13 (bool[2,L] x) => (int64[2,L] y) <int64 a = {1}> "
                "{ m = Cast <to = 7> (x) y = CumSum (m, a) }\n",
};
