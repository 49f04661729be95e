/* Squeeze and Unsqueeze in their plainest spelling: one axis each, counted from the front. */
#include "mend/parts.h"
#include "shape/step.h"

/* What a Squeeze without axes removes. False unless every size is static. */
static bool list_single_cells(const pf_value *input, bool *is_listed)
{
    for (size_t axis = 0; (int64_t)axis < pf_value_rank(input); axis++) {
        if (pf_value_size(input, axis) == PF_UNKNOWN)
            return false;
        is_listed[axis] = pf_value_size(input, axis) == 1;
    }
    return true;
}

static bool write_one_by_one(pf_mending *mending)
{
    const pf_node *node = mending->node;
    bool adds = pf_node_is(node, "Unsqueeze"), is_listed[PF_MAX_RANK] = {0};
    int64_t rank = pf_value_rank(adds ? node->outputs[0] : node->inputs[0]);
    pf_ints axes;
    if (rank < 1 || !pf_read_ints(node, "axes", mending->patch->arena, &axes) ||
        (axes.count == 0 && (adds || !list_single_cells(node->inputs[0], is_listed))))
        return false;
    for (size_t i = 0, axis; i < axes.count; i++) {
        if (!pf_resolve_axis(axes.items[i], (size_t)rank, &axis))
            return false;
        is_listed[axis] = true;
    }
    const char *y = pf_mend_input(mending, 0), *op_type = node->proto->op_type;
    /* In this order no step moves an axis of a later one. */
    for (int64_t i = 0; i < rank; i++) {
        int64_t axis = adds ? i : rank - 1 - i;
        if (is_listed[axis])
            y = pf_build_axes(mending->patch, op_type, op_type, y, PF_INTS(axis))->output[0];
    }
    return pf_mend_finish(mending, y);
}

const pf_mend pf_axes_mend = {
    .op_types = "Squeeze Unsqueeze",
    .name = "single-axes",
    .writes = "a node for each axis, counted from the front",
    .write = write_one_by_one,
    .examples = "13 (float[2,3] x) => (float[2,1,3,1] y) <int64[2] a = {-1, 1}> "
                "{ y = Unsqueeze (x, a) }\n"
                "13 (float[1,3,1,4] x) => (float[3,4] y) <int64[2] a = {-4, -2}> "
                "{ y = Squeeze (x, a) }\n"
                "13 (float[2,3,1,1] x) => (float[2,3] y) { y = Squeeze (x) }\n",
};
