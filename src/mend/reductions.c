/* Reductions without their less common attributes, and by way of other operators. */
#include "mend/arithmetic.h"
#include "shape/type.h"

enum {
    MAX_MATRIX_ROWS = 1 << 14
};

static bool read_axes(pf_mending *mending, pf_ints *axes)
{
    return pf_read_reduced_axes(mending->node, mending->patch->scratch, axes);
}

static bool keeps_axes(const pf_mending *mending)
{
    return pf_read_int(mending->node, "keepdims") != 0;
}

/* ---- Attributes ---- */

static const char *copy_with_keepdims(pf_mending *mending, bool keeps)
{
    return pf_with_int(mending->patch, pf_mend_copy(mending, NULL, 0), "keepdims", keeps);
}

static bool write_kept_axes(pf_mending *mending)
{
    pf_ints axes;
    return mending->written && !keeps_axes(mending) && read_axes(mending, &axes) &&
           pf_mend_finish_reduction(mending, copy_with_keepdims(mending, true), axes);
}

const pf_mend pf_kept_axes_mend = {
    .op_types = "ArgMax ArgMin ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
                "ReduceMin ReduceProd ReduceSum ReduceSumSquare",
    .name = "kept-axes",
    .writes = "the same with keepdims, and Squeeze",
    .write = write_kept_axes,
    .examples = "11 (float[N,3,4] x) => (float[N] y) "
                "{ y = ReduceMean <axes = [-1, 1], keepdims = 0> (x) }\n"
                "13 (int32[2,5] x) => (int64[2] y) { y = ArgMax <axis = 1, keepdims = 0> (x) }\n",
};

static bool write_dropped_axes(pf_mending *mending)
{
    pf_ints axes;
    if (!mending->written || !keeps_axes(mending) || !read_axes(mending, &axes))
        return false;
    const char *y = copy_with_keepdims(mending, false);
    return pf_mend_finish(
        mending, pf_build_axes(mending->patch, "Unsqueeze", "Unsqueeze", y, axes)->output[0]);
}

const pf_mend pf_dropped_axes_mend = {
    .op_types = "ArgMax ArgMin ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
                "ReduceMin ReduceProd ReduceSum ReduceSumSquare",
    .name = "dropped-axes",
    .writes = "the same without keepdims, and Unsqueeze",
    .write = write_dropped_axes,
    .examples = "18 (float[N,3,4] x) => (float[N,1,4] y) <int64[1] a = {-2}> "
                "{ y = ReduceSum (x, a) }\n",
};

static bool write_listed_axes(pf_mending *mending)
{
    const pf_node *node = mending->node;
    const char *op_type = node->proto->op_type, *x = pf_mend_input(mending, 0);
    pf_ints axes;
    if (!pf_read_ints(node, "axes", mending->patch->scratch, &axes) || axes.count > 0)
        return false;
    if (read_axes(mending, &axes))
        return pf_mend_finish(
            mending, pf_mend_reduce(mending, op_type, op_type, x, axes, keeps_axes(mending)));
    return pf_read_int(node, "noop_with_empty_axes") &&
           pf_node_is_among(node, "ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum") &&
           pf_mend_finish(mending, x);
}

const pf_mend pf_listed_axes_mend = {
    .op_types = "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin "
                "ReduceProd ReduceSum ReduceSumSquare",
    .name = "listed-axes",
    .writes = "the same with its axes listed",
    .write = write_listed_axes,
    .examples = "13 (float[N,3] x) => (float y) { y = ReduceMax <keepdims = 0> (x) }\n"
                "13 (float[2,3] x) => (float[2,3] y) "
                "{ y = ReduceSum <noop_with_empty_axes = 1> (x) }\n",
};

static bool write_axis_by_axis(pf_mending *mending)
{
    const pf_node *node = mending->node;
    const char *op_type = node->proto->op_type, *y = pf_mend_input(mending, 0);
    pf_ints axes;
    bool would_round = !pf_element_is_real(mending->element) &&
                       pf_node_is_among(node, "ReduceL2 ReduceLogSumExp ReduceMean");
    if (would_round || !read_axes(mending, &axes) || axes.count < 2)
        return false;
    for (size_t i = axes.count; i-- > 0;) {
        bool only_adds = (pf_node_is(node, "ReduceSumSquare") && i < axes.count - 1) ||
                         (pf_node_is(node, "ReduceLogSum") && i > 0);
        y = pf_mend_reduce(mending, only_adds ? "ReduceSum" : op_type, op_type, y,
                           PF_INTS(axes.items[i]), keeps_axes(mending));
    }
    return pf_mend_finish(mending, y);
}

const pf_mend pf_axis_by_axis_mend = {
    .op_types = "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin "
                "ReduceProd ReduceSum ReduceSumSquare",
    .name = "axis-by-axis",
    .writes = "a reduction for each axis",
    .write = write_axis_by_axis,
    .examples = "11 (float[N,3,4,5] x) => (float[N,3,1,1] y) "
                "{ y = ReduceMean <axes = [-1, -2]> (x) }\n"
                "13 (float[2,3,4] x) => (float[3] y) "
                "{ y = ReduceSumSquare <axes = [0, 2], keepdims = 0> (x) }\n",
};

/* ---- One reduction by another ---- */

static const char *count_cells(pf_mending *mending, pf_ints axes)
{
    pf_patch *patch = mending->patch;
    int64_t cells = pf_cells_along(mending->node->inputs[0], axes);
    if (cells != PF_UNKNOWN)
        return pf_mend_number(mending, "cells", (double)cells);
    const char *count = NULL;
    for (size_t i = 0; i < axes.count; i++) {
        const char *size = pf_mend_size(mending, pf_mend_input(mending, 0), axes.items[i]);
        count = count ? PF_BUILD(patch, "Mul", "cells", count, size) : size;
    }
    /* A sum of no cells stays 0. */
    count = pf_build_cast(patch, "cells", count, mending->element);
    return pf_mend_by(mending, "Max", "divisor", count, 1);
}

/* The largest cell is taken out first. Clipped, it is a number even if that cell is none. */
static const char *log_sum_exp(pf_mending *mending, const char *x, pf_ints axes)
{
    pf_patch *patch = mending->patch;
    double lowest = pf_element_lowest(mending->element);
    const char *peak = pf_mend_reduce(mending, "ReduceMax", "peak", x, axes, true);
    peak = pf_mend_by(mending, "Max", "floored", peak, lowest);
    peak = pf_mend_by(mending, "Min", "finite", peak, -lowest);
    const char *y = PF_BUILD(patch, "Exp", "Exp", PF_BUILD(patch, "Sub", "shifted", x, peak));
    y = PF_BUILD(patch, "Log", "Log", pf_mend_reduce(mending, "ReduceSum", "sum", y, axes, true));
    return PF_BUILD(patch, "Add", "Add", y, peak);
}

static bool write_by_sum(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    int32_t element = mending->element;
    pf_ints axes;
    if (!read_axes(mending, &axes) ||
        !(pf_element_is_real(element) || pf_node_is_among(node, "ReduceL1 ReduceSumSquare")) ||
        (pf_node_is(node, "ReduceMean") && pf_cells_along(node->inputs[0], axes) == 0))
        return false;
    const char *y = pf_mend_retype(mending, pf_mend_input(mending, 0), pf_mend_stash_type(mending));
    if (pf_node_is(node, "ReduceLogSumExp")) {
        y = log_sum_exp(mending, y, axes);
        return pf_mend_finish_reduction(mending, pf_mend_retype(mending, y, element), axes);
    }
    if (pf_node_is(node, "ReduceL1"))
        y = PF_BUILD(patch, "Abs", "sizes", y);
    if (pf_node_is_among(node, "ReduceL2 ReduceSumSquare"))
        y = PF_BUILD(patch, "Mul", "squares", y, y);
    y = pf_mend_reduce(mending, "ReduceSum", "sum", y, axes, keeps_axes(mending));
    if (pf_node_is(node, "ReduceMean"))
        y = PF_BUILD(patch, "Div", "mean", y, count_cells(mending, axes));
    if (pf_node_is_among(node, "ReduceL2 ReduceLogSum"))
        y = PF_BUILD(patch, pf_node_is(node, "ReduceL2") ? "Sqrt" : "Log", "result", y);
    return pf_mend_finish(mending, pf_mend_retype(mending, y, element));
}

const pf_mend pf_reduce_by_sum_mend = {
    .op_types = "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMean ReduceSumSquare",
    .name = "reduce-by-sum",
    .writes = "ReduceSum and arithmetic",
    .write = write_by_sum,
    .examples = "11 (float[2,3,H,W] x) => (float[2,3] y) "
                "{ y = ReduceMean <axes = [2, 3], keepdims = 0> (x) }\n"
                "13 (float[2,5] x) => (float[2,1] y) { y = ReduceL2 <axes = [-1]> (x) }\n"
                "13 (float[2,5] x) => (float[1,5] y) { y = ReduceL1 <axes = [0]> (x) }\n"
                "13 (float[2,5] x) => (float[2] y) "
                "{ y = ReduceLogSumExp <axes = [1], keepdims = 0> (x) }\n",
};

static bool write_by_mean(pf_mending *mending)
{
    int32_t element = mending->element;
    pf_ints axes;
    if (!pf_element_is_real(element) || !read_axes(mending, &axes) ||
        pf_cells_along(mending->node->inputs[0], axes) == 0)
        return false;
    const char *y = pf_mend_retype(mending, pf_mend_input(mending, 0), pf_mend_stash_type(mending));
    int64_t cells = pf_cells_along(mending->node->inputs[0], axes);
    /* The mean of no cells is not defined, so an axis that may be empty gets a cell of 0. */
    if (cells == PF_UNKNOWN) {
        size_t rank = (size_t)pf_value_rank(mending->node->inputs[0]);
        int64_t pads[2 * PF_MAX_RANK] = {0};
        for (size_t i = 0; i < axes.count; i++)
            pads[rank + (size_t)axes.items[i]] = 1;
        y = pf_build_pad(mending->patch, "padded", y, (pf_ints){pads, 2 * rank}, "constant")
                ->output[0];
    }
    const char *mean = pf_mend_reduce(mending, "ReduceMean", "mean", y, axes, keeps_axes(mending));
    if (cells != PF_UNKNOWN)
        mean = pf_mend_by(mending, "Mul", "sum", mean, (double)cells);
    for (size_t i = 0; cells == PF_UNKNOWN && i < axes.count; i++) {
        const char *size = pf_mend_size(mending, y, axes.items[i]);
        size = pf_build_cast(mending->patch, "cells", size, mending->element);
        mean = PF_BUILD(mending->patch, "Mul", "sum", mean, size);
    }
    return pf_mend_finish(mending, pf_mend_retype(mending, mean, element));
}

const pf_mend pf_sum_by_mean_mend = {
    .op_types = "ReduceSum",
    .name = "sum-by-mean",
    .writes = "ReduceMean and Mul",
    .write = write_by_mean,
    .examples = "13 (float[2,3,4] x) => (float[2,1,4] y) <int64[1] a = {1}> "
                "{ y = ReduceSum (x, a) }\n"
                "11 (float[2,L,4] x) => (float[2] y) "
                "{ y = ReduceSum <axes = [1, 2], keepdims = 0> (x) }\n",
};

/* ---- Without any reduction ---- */

/* A column as long as the axis, whose product with a row is its sum or its mean. */
static const char *weights_along(pf_mending *mending, int64_t axis)
{
    pf_patch *patch = mending->patch;
    int64_t size = pf_value_size(mending->node->inputs[0], (size_t)axis);
    bool averages = pf_node_is(mending->node, "ReduceMean");
    if (size > 0 && size <= MAX_MATRIX_ROWS)
        return pf_mend_filled(mending, "weights", PF_INTS(size, 1),
                              averages ? 1 / (double)size : 1);
    const char *length = pf_mend_size(mending, pf_mend_input(mending, 0), axis);
    const char *shape =
        PF_BUILD(patch, "Mul", "rows", length, pf_build_ints(patch, "slot", PF_INTS(1, 0)));
    shape = PF_BUILD(patch, "Add", "shape", shape, pf_build_ints(patch, "column", PF_INTS(0, 1)));
    const char *cell = pf_mend_number(mending, "one", 1);
    if (averages)
        cell = PF_BUILD(patch, "Div", "weight", cell,
                        pf_build_cast(patch, "cells", length, mending->element));
    return PF_BUILD(patch, "Expand", "weights", cell, shape);
}

static bool write_by_matmul(pf_mending *mending)
{
    int32_t element = mending->element;
    pf_ints axes;
    if (!read_axes(mending, &axes) || pf_cells_along(mending->node->inputs[0], axes) == 0 ||
        !(pf_element_is_real(element) || pf_node_is(mending->node, "ReduceSum")))
        return false;
    const char *y = pf_mend_retype(mending, pf_mend_input(mending, 0), pf_mend_stash_type(mending));
    for (size_t i = axes.count; i-- > 0;) {
        y = pf_mend_swap_with_last(mending, y, axes.items[i]);
        y = PF_BUILD(mending->patch, "MatMul", "sum", y, weights_along(mending, axes.items[i]));
        y = pf_mend_swap_with_last(mending, y, axes.items[i]);
    }
    return pf_mend_finish_reduction(mending, pf_mend_retype(mending, y, element), axes);
}

const pf_mend pf_reduce_by_matmul_mend = {
    .op_types = "ReduceMean ReduceSum",
    .name = "reduce-by-matmul",
    .writes = "a MatMul with a column for each axis",
    .write = write_by_matmul,
    .examples = "11 (float[N,3,4,5] x) => (float[N,4] y) "
                "{ y = ReduceMean <axes = [1, -1], keepdims = 0> (x) }\n"
                "13 (float[2,L,4] x) => (float[2,1,4] y) <int64[1] a = {1}> "
                "{ y = ReduceSum (x, a) }\n",
};

static bool write_by_pool(pf_mending *mending)
{
    const pf_node *node = mending->node;
    int64_t rank = pf_value_rank(node->inputs[0]);
    pf_ints axes;
    if (!read_axes(mending, &axes) || axes.items[0] + (int64_t)axes.count != rank ||
        axes.items[0] < 1 || axes.items[0] > 2 || pf_cells_along(node->inputs[0], axes) == 0)
        return false;
    const char *y = pf_mend_input(mending, 0);
    bool lacks_channels = axes.items[0] == 1;
    if (lacks_channels)
        y = pf_build_axes(mending->patch, "Unsqueeze", "channel", y, PF_INTS(1))->output[0];
    const char *pool = pf_node_is(node, "ReduceMax") ? "GlobalMaxPool" : "GlobalAveragePool";
    y = PF_BUILD(mending->patch, pool, pool, y);
    if (lacks_channels)
        y = pf_build_axes(mending->patch, "Squeeze", "pooled", y, PF_INTS(1))->output[0];
    return pf_mend_finish_reduction(mending, y, axes);
}

const pf_mend pf_reduce_by_pool_mend = {
    .op_types = "ReduceMax ReduceMean",
    .name = "reduce-by-pool",
    .writes = "a global pool",
    .write = write_by_pool,
    .examples = "11 (float[N,3,4,5] x) => (float[N,3] y) "
                "{ y = ReduceMean <axes = [-1, -2], keepdims = 0> (x) }\n"
                "13 (float[2,5] x) => (float[2,1] y) { y = ReduceMean <axes = [1]> (x) }\n",
};

/* An odd cell is set aside, and joins at the end. */
static const char *fold_in_halves(pf_mending *mending, const char *op_type, const char *y,
                                  int64_t axis)
{
    pf_patch *patch = mending->patch;
    const char *odd = NULL;
    for (int64_t size = pf_value_size(mending->node->inputs[0], (size_t)axis); size > 1;
         size /= 2) {
        if (size % 2) {
            const char *last = pf_build_slice(patch, "odd", y, axis, size - 1, size);
            odd = odd ? PF_BUILD(patch, op_type, "odds", odd, last) : last;
        }
        const char *front = pf_build_slice(patch, "front", y, axis, 0, size / 2);
        const char *back = pf_build_slice(patch, "back", y, axis, size / 2, size / 2 * 2);
        y = PF_BUILD(patch, op_type, "folded", front, back);
    }
    return odd ? PF_BUILD(patch, op_type, "folded", y, odd) : y;
}

static bool write_by_halves(pf_mending *mending)
{
    const pf_node *node = mending->node;
    int32_t element = mending->element;
    pf_ints axes;
    if (!read_axes(mending, &axes) || pf_cells_along(node->inputs[0], axes) < 1)
        return false;
    const char *op_type = pf_node_is(node, "ReduceProd")  ? "Mul"
                          : pf_node_is(node, "ReduceSum") ? "Add"
                          : element == PF_BOOL ? (pf_node_is(node, "ReduceMax") ? "Or" : "And")
                                               : node->proto->op_type + strlen("Reduce");
    const char *y = pf_mend_input(mending, 0);
    for (size_t i = 0; i < axes.count; i++)
        y = fold_in_halves(mending, op_type, y, axes.items[i]);
    return pf_mend_finish_reduction(mending, y, axes);
}

const pf_mend pf_reduce_by_halves_mend = {
    .op_types = "ReduceMax ReduceMin ReduceProd ReduceSum",
    .name = "reduce-by-halves",
    .writes = "Slices of halves, joined cell by cell",
    .write = write_by_halves,
    .examples = "13 (int32[N,7,2] x) => (int32[N] y) "
                "{ y = ReduceMax <axes = [1, 2], keepdims = 0> (x) }\n"
                "11 (float[2,6] x) => (float[2,1] y) { y = ReduceProd <axes = [-1]> (x) }\n",
};
