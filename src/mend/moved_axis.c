/* A node that works along the last axis or the first, between Transposes. */
#include "mend/moves.h"

/* Moves `count` axes that begin at `from`, so that they begin at `to`. */
static const char *move_axes(pf_mending *mending, const char *input, int64_t rank, int64_t from,
                             int64_t to, int64_t count)
{
    int64_t order[PF_MAX_RANK];
    if (count == 0)
        return input;
    for (int64_t i = 0; i < rank; i++) {
        int64_t among_others = i < to ? i : i - count;
        order[i] = i >= to && i < to + count ? from + i - to
                                             : among_others + (among_others < from ? 0 : count);
    }
    return pf_build_transpose(mending->patch, "Transpose", input, (pf_ints){order, (size_t)rank});
}

static bool write_along(pf_mending *mending, bool last)
{
    const pf_node *node = mending->node;
    int64_t rank = pf_value_rank(node->inputs[0]);
    pf_axes axes;
    if (!pf_mend_can_copy(mending) || pf_takes_trailing_axes(node) ||
        !pf_mend_read_axes(mending, &axes))
        return false;
    int64_t from = axes.items[0], count = (int64_t)axes.count;
    for (int64_t i = 0; i < count; i++)
        if (axes.items[i] != from + i)
            return false;
    int64_t to = last ? rank - count : 0;
    if (from == to)
        return false;
    size_t data = pf_count_data_inputs(node);
    const char **inputs = PF_NEW_ARRAY(mending->patch->scratch, const char *, data);
    for (size_t i = 0; i < data; i++)
        inputs[i] = move_axes(mending, pf_mend_input(mending, i), rank, from, to, count);
    Onnx__NodeProto *copy = pf_mend_like(mending, node->proto->op_type);
    for (size_t i = 0; i < data; i++)
        copy->input[i] = (char *)inputs[i];
    for (int64_t i = 0; i < count; i++)
        axes.items[i] = to + i;
    pf_mend_set_axes(mending, copy, (pf_ints){axes.items, axes.count});
    /* A Gather puts the axes of its indices in their place, and a reduction may put none. */
    for (size_t i = 0; i < copy->n_output; i++) {
        int64_t after = pf_value_rank(node->outputs[i]);
        if (after == PF_UNKNOWN || count + after < rank)
            return false;
        pf_mend_output(mending, i,
                       move_axes(mending, copy->output[i], after, to, from, count + after - rank));
    }
    return true;
}

static bool write_along_last(pf_mending *mending)
{
    return write_along(mending, true);
}

static bool write_along_first(pf_mending *mending)
{
    return write_along(mending, false);
}

const pf_mend pf_last_axis_mend = {
    .op_types = "ArgMax ArgMin Concat CumSum Gather GatherElements Hardmax LogSoftmax "
                "LpNormalization ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax "
                "ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare ScatterElements Slice "
                "Softmax Split TopK",
    .name = "last-axis",
    .writes = "the same along the last axis, between two Transposes",
    .write = write_along_last,
    .examples = "13 (float[2,3,4] x) => (float[2,3,4] y) <int64 a = {-3}> "
                "{ y = CumSum <reverse = 1> (x, a) }\n"
                "13 (float[N,3,4,2] x) => (float[N,2] y) { s = Softmax <axis = 1> (x) "
                "c = Concat <axis = 2> (s, x) y = ReduceMean <axes = [1, 2], keepdims = 0> (c) }\n",
};

const pf_mend pf_first_axis_mend = {
    .op_types = "ArgMax ArgMin Concat CumSum Gather GatherElements ScatterElements Slice Split",
    .name = "first-axis",
    .writes = "the same along the first axis, between two Transposes",
    .write = write_along_first,
    .examples = "13 (float[N,4,3,2] x) => (float[N,2,2,2,2] y) <int64[2,2] i = {2, 0, -1, 1}> "
                "{ a, b = Split <axis = 1> (x) y = Gather <axis = 2> (b, i) }\n",
};
