/* A node on tensors of at most four axes, between Reshapes. Axes that move together are merged,
 * and the batch stays first where it can. The Reshapes of neighbours then cancel. */
#include "mend/moves.h"

/* ---- Broadcasts ---- */

typedef struct operands {
    size_t count, rank, free_rank; /* the last axes of a MatMul do not broadcast */
    pf_cells *cells;
    pf_shape *shapes; /* all at `rank` */
    pf_shape result;
    bool stays[PF_MAX_PIECES]; /* a scalar, or a MatMul's one matrix */
} operands;

/* A bit for each operand that has the whole axis. -1 if only a run can tell which do. */
static int64_t owners_of(const operands *all, size_t axis)
{
    int64_t owners = 0;
    const pf_dim *whole = NULL;
    for (size_t i = 0; i < all->count; i++) {
        const pf_dim *size = &all->shapes[i].dims[axis];
        if (pf_dim_is(*size, 1))
            continue;
        if (whole && !pf_dim_equal(*whole, *size))
            return -1;
        whole = size;
        owners |= (int64_t)1 << i;
    }
    return owners;
}

/* Marks the first axis of each run that can be merged, and counts them. */
static size_t find_runs(const operands *all, bool *starts)
{
    size_t count = 0;
    int64_t last = 0;
    for (size_t axis = 0; axis < all->rank; axis++) {
        int64_t owners = axis < all->free_rank ? owners_of(all, axis) : -1;
        starts[axis] = axis == 0 || axis >= all->free_rank ||
                       (owners != 0 && last != 0 && (owners != last || owners < 0));
        count += starts[axis];
        last = owners != 0 ? owners : last;
    }
    if (count < PF_LOW_RANK && !starts[1])
        starts[1] = true;
    return count;
}

/* Spells out the innermost broadcast, so that fewer runs are left. */
static bool spread_one(pf_mending *mending, operands *all)
{
    for (size_t axis = all->free_rank; axis-- > 0;) {
        for (size_t i = 0; owners_of(all, axis) > 0 && i < all->count; i++) {
            pf_shape *shape = &all->shapes[i];
            if (all->stays[i] || !pf_dim_is(shape->dims[axis], 1))
                continue;
            all->cells[i] =
                pf_mend_repeat(mending, &all->cells[i], shape, axis, all->result.dims[axis]);
            shape->dims[axis] = all->result.dims[axis];
            return true;
        }
    }
    return pf_mend_refuse(mending, "only a run can tell which of its axes are broadcast");
}

static pf_shape merged_at(pf_mending *mending, const pf_shape *shape, const bool *starts)
{
    pf_shape merged = {0};
    for (size_t first = 0, end = 1; first < shape->rank; first = end++) {
        while (end < shape->rank && !starts[end])
            end++;
        merged.dims[merged.rank++] = pf_mend_span(mending, shape, first, end);
    }
    return merged;
}

static bool lower_broadcast(pf_mending *mending, const pf_shape *result, size_t fixed_axes,
                            size_t least_rank)
{
    const pf_node *node = mending->node;
    size_t count = node->proto->n_input;
    if (count >= PF_MAX_PIECES || result->rank <= PF_LOW_RANK)
        return false;
    operands all = {count,
                    result->rank,
                    result->rank - fixed_axes,
                    PF_NEW_ARRAY(mending->patch->scratch, pf_cells, count),
                    PF_NEW_ARRAY(mending->patch->scratch, pf_shape, count),
                    .result = *result};
    bool starts[PF_MAX_RANK] = {0};
    for (size_t i = 0; i < count; i++) {
        if (node->inputs[i] &&
            (!pf_cells_of(node->inputs[i], &all.cells[i]) || all.cells[i].shape.rank < fixed_axes))
            return false;
        all.shapes[i] = pf_shape_at_rank(&all.cells[i].shape, all.rank);
        all.stays[i] = !node->inputs[i] || all.cells[i].shape.rank == fixed_axes;
    }
    while (find_runs(&all, starts) > PF_LOW_RANK)
        if (!spread_one(mending, &all))
            return false;
    size_t rank = 0;
    for (size_t axis = 0; axis < all.rank; axis++)
        rank += starts[axis];
    for (size_t axis = all.rank - 1; rank < least_rank; axis--) {
        rank += !starts[axis];
        starts[axis] = true;
    }
    const char *inputs[PF_MAX_PIECES];
    for (size_t i = 0; i < count; i++) {
        const pf_shape merged = merged_at(mending, &all.shapes[i], starts);
        inputs[i] =
            all.stays[i] ? all.cells[i].name : pf_mend_shaped(mending, &all.cells[i], &merged);
    }
    const pf_cells y = {pf_mend_copy(mending, inputs, count)->output[0],
                        merged_at(mending, result, starts), NULL};
    return pf_mend_shaped_output(mending, 0, &y);
}

/* ---- Operators with axes ---- */

static bool has_keepdims(const pf_node *node)
{
    return pf_schema_attribute(pf_node_schema(node), "keepdims");
}

/* A copy of the node that works on one axis of these inputs. */
static Onnx__NodeProto *copy_on_axis(pf_mending *mending, const char *const *inputs, size_t count,
                                     size_t axis)
{
    Onnx__NodeProto *copy = pf_mend_like(mending, mending->node->proto->op_type);
    for (size_t i = 0; i < count; i++)
        copy->input[i] = (char *)inputs[i];
    pf_mend_set_axes(mending, copy, PF_INTS((int64_t)axis));
    if (has_keepdims(mending->node))
        pf_attribute_set_int(mending->patch->arena, copy, "keepdims", 1);
    return copy;
}

static bool lower_along_axis(pf_mending *mending, const pf_cells *x, size_t first)
{
    const pf_node *node = mending->node;
    size_t end = pf_takes_trailing_axes(node) ? x->shape.rank : first + 1, axis = 0;
    size_t count = pf_count_data_inputs(node);
    if (pf_is_listed("LayerNormalization RMSNormalization", node->proto->op_type) &&
        (end > first + 1 || node->proto->n_output > 1 || pf_value_rank(node->inputs[1]) != 1 ||
         pf_value_rank(pf_node_input(node, 2)) > 1))
        return false;
    const char **inputs = PF_NEW_ARRAY(mending->patch->scratch, const char *, count);
    for (size_t i = 0; i < count; i++) {
        pf_cells part;
        if (!pf_cells_of(node->inputs[i], &part) || part.shape.rank != x->shape.rank)
            return false;
        pf_shape others = part.shape;
        others.dims[first] = x->shape.dims[first];
        if (!pf_node_is(node, "Concat") && !pf_shapes_are_equal(&others, &x->shape))
            return false;
        const pf_shape merged = pf_mend_around(mending, &part.shape, first, end, &axis);
        inputs[i] = pf_mend_shaped(mending, &part, &merged);
    }
    const Onnx__NodeProto *copy = copy_on_axis(mending, inputs, count, axis);
    for (size_t i = 0; i < copy->n_output; i++) {
        pf_shape shape = x->shape;
        if (has_keepdims(node))
            shape.dims[first] = pf_number(1);
        else if (!pf_shape_of(node->outputs[i], &shape) || shape.rank != x->shape.rank)
            return false;
        const pf_cells y = {copy->output[i], pf_mend_around(mending, &shape, first, end, &axis),
                            NULL};
        pf_mend_shaped_output(mending, i, &y);
    }
    return true;
}

/* A run of axes at a time. The mean of equally many means is the mean. */
static bool lower_reduction(pf_mending *mending, pf_cells y, const pf_axes *axes)
{
    const char *op_type = mending->node->proto->op_type;
    bool repeats = pf_is_listed("ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMin ReduceProd "
                                "ReduceMean ReduceSum",
                                op_type);
    const pf_ints listed = {axes->items, axes->count};
    pf_shape shape = y.shape;
    for (size_t first = 0, end = 1, axis; first < shape.rank; first = end++) {
        if (!pf_lists_axis(listed, first, shape.rank))
            continue;
        while (end < shape.rank && pf_lists_axis(listed, end, shape.rank))
            end++;
        if (!y.value && (!repeats || !pf_element_is_real(mending->element)))
            return false;
        pf_shape merged = pf_mend_around(mending, &shape, first, end, &axis);
        const char *input = pf_mend_shaped(mending, &y, &merged);
        merged.dims[axis] = pf_number(1);
        y = (pf_cells){copy_on_axis(mending, &input, 1, axis)->output[0], merged, NULL};
        for (size_t i = first; i < end; i++)
            shape.dims[i] = pf_number(1);
    }
    return pf_mend_shaped_output(mending, 0, &y);
}

static bool lower_slice(pf_mending *mending, pf_cells y, const pf_shape *result)
{
    pf_axis_cut cuts[PF_MAX_RANK];
    pf_shape shape = y.shape;
    size_t count = pf_mend_read_cuts(mending, cuts), axis;
    for (size_t i = 0; i < count; i++) {
        size_t own = (size_t)cuts[i].axis;
        pf_shape merged = pf_mend_around(mending, &shape, own, own + 1, &axis);
        const char *input = pf_mend_shaped(mending, &y, &merged);
        merged.dims[axis] = shape.dims[own] = result->dims[own];
        y = (pf_cells){pf_mend_cut(mending, input, &cuts[i], (int64_t)axis), merged, NULL};
    }
    return count > 0 && pf_mend_shaped_output(mending, 0, &y);
}

static bool lower_pad(pf_mending *mending, pf_cells y, const pf_shape *result)
{
    pf_pad pad;
    pf_shape shape = y.shape;
    if (!pf_read_pad(mending->node, shape.rank, mending->patch->scratch, &pad))
        return false;
    for (size_t own = 0, axis; own < shape.rank; own++) {
        if (pad.amounts[own] == 0 && pad.amounts[shape.rank + own] == 0)
            continue;
        pf_shape merged = pf_mend_around(mending, &shape, own, own + 1, &axis);
        int64_t amounts[2 * PF_LOW_RANK] = {0};
        amounts[axis] = pad.amounts[own];
        amounts[merged.rank + axis] = pad.amounts[shape.rank + own];
        const char *input = pf_mend_shaped(mending, &y, &merged);
        merged.dims[axis] = shape.dims[own] = result->dims[own];
        y = (pf_cells){pf_mend_pad_like(mending, input, (pf_ints){amounts, 2 * merged.rank}),
                       merged, NULL};
    }
    return pf_mend_shaped_output(mending, 0, &y);
}

static bool lower_gather(pf_mending *mending, const pf_cells *x, size_t own)
{
    pf_cells indices;
    size_t axis;
    if (!pf_cells_of(mending->node->inputs[1], &indices))
        return false;
    pf_cells y = {.shape = pf_mend_around(mending, &x->shape, own, own + 1, &axis)};
    const char *data = pf_mend_shaped(mending, x, &y.shape);
    y.shape.dims[axis] = pf_mend_span(mending, &indices.shape, 0, indices.shape.rank);
    const char *list = pf_mend_shaped(mending, &indices, &(pf_shape){1, {y.shape.dims[axis]}});
    y.name = PF_BUILD_ON_AXIS(mending->patch, "Gather", "Gather", (int64_t)axis, data, list);
    return pf_mend_shaped_output(mending, 0, &y);
}

/* GatherND and ScatterND, with their tuples in one list. */
static bool lower_tuples(pf_mending *mending, const pf_cells *x)
{
    const pf_node *node = mending->node;
    pf_cells indices, updates;
    if (!pf_cells_of(node->inputs[1], &indices) || indices.shape.rank <= PF_LOW_RANK ||
        x->shape.rank > PF_LOW_RANK || pf_read_int(node, "batch_dims") != 0)
        return false;
    size_t last = indices.shape.rank - 1, depth = (size_t)pf_value_size(indices.value, last);
    if (depth < 1 || depth > x->shape.rank)
        return false;
    pf_shape rows = pf_shape_at_rank(&x->shape, x->shape.rank - depth + 1);
    rows.dims[0] = pf_mend_span(mending, &indices.shape, 0, last);
    const pf_shape tuples = {2, {rows.dims[0], indices.shape.dims[last]}};
    const char *inputs[3] = {x->name, pf_mend_shaped(mending, &indices, &tuples)};
    if (pf_node_is(node, "GatherND"))
        return pf_mend_shaped_output(
            mending, 0, &(pf_cells){pf_mend_copy(mending, inputs, 2)->output[0], rows, NULL});
    if (!pf_cells_of(node->inputs[2], &updates))
        return false;
    inputs[2] = pf_mend_shaped(mending, &updates, &rows);
    return pf_mend_finish(mending, pf_mend_copy(mending, inputs, 3)->output[0]);
}

/* ---- The others ---- */

/* What treats all cells of a channel alike. */
static bool lower_channels(pf_mending *mending, const pf_cells *x, const pf_shape *result)
{
    size_t axis;
    if (mending->node->proto->n_output > 1)
        return false;
    const pf_shape merged = pf_mend_around(mending, &x->shape, 2, x->shape.rank - 1, &axis);
    const char *input = pf_mend_shaped(mending, x, &merged);
    const pf_cells y = {pf_mend_copy(mending, &input, 1)->output[0],
                        pf_mend_around(mending, result, 2, result->rank - 1, &axis), NULL};
    return pf_mend_shaped_output(mending, 0, &y);
}

/* The sizes are read elsewhere, so that the tensor need not be made for their sake. */
static bool lower_shape(pf_mending *mending)
{
    const pf_type *sizes = mending->node->outputs[0]->type;
    if (!sizes->items)
        return false;
    const char *list = pf_mend_sizes(mending, sizes->items, sizes->count);
    for (size_t i = 0; i < mending->patch->nodes.count; i++) {
        const Onnx__NodeProto *reader = mending->patch->nodes.items[i];
        if (pf_value_rank(pf_scope_find(mending->node->scope, reader->input[0])) > PF_LOW_RANK)
            return false;
    }
    return pf_mend_finish(mending, list);
}

static bool write_joined(pf_mending *mending)
{
    pf_cells x;
    pf_shape result;
    if (!pf_mend_can_copy(mending) || !pf_cells_of(mending->node->inputs[0], &x) ||
        !pf_shape_of(mending->node->outputs[0], &result))
        return false;
    const pf_cells earlier = pf_cells_before_reshapes(x);
    /* A runtime that cannot squeeze a tensor down to one axis or none cannot reshape it so. */
    bool gains_nothing =
        pf_node_is(mending->node, "Squeeze") && result.rank < 2 && x.shape.rank <= PF_LOW_RANK;
    if (earlier.value == x.value || gains_nothing)
        return false;
    if (pf_count_dynamic(&result) > 1 && pf_reshape_needs_no_input_size(mending->node))
        return pf_mend_finish(mending, pf_mend_copy(mending, &earlier.name, 1)->output[0]);
    return pf_mend_finish(mending, pf_mend_reshape(mending, &earlier, &result));
}

static bool lower_by_axes(pf_mending *mending, const pf_cells *x)
{
    const pf_node *node = mending->node;
    pf_axes axes;
    if (!pf_mend_read_axes(mending, &axes))
        return false;
    if (pf_starts_with(node->proto->op_type, "Reduce"))
        return lower_reduction(mending, *x, &axes);
    if (pf_node_is(node, "Gather"))
        return lower_gather(mending, x, (size_t)axes.items[0]);
    return lower_along_axis(mending, x, (size_t)axes.items[0]);
}

static bool write_lower_rank(pf_mending *mending)
{
    const pf_node *node = mending->node;
    const char *op_type = node->proto->op_type;
    pf_cells x;
    pf_shape result;
    int64_t order[PF_MAX_RANK];
    if (!pf_mend_can_copy(mending) || node->scope->opset < 7 || !pf_cells_of(node->inputs[0], &x) ||
        !pf_shape_of(node->outputs[0], &result))
        return false;
    if (pf_is_listed("GatherND ScatterND", op_type))
        return lower_tuples(mending, &x);
    if (x.shape.rank <= PF_LOW_RANK && result.rank <= PF_LOW_RANK)
        return false;
    if (pf_node_reshapes(node))
        return x.shape.rank > PF_LOW_RANK && write_joined(mending);
    if (pf_schema_has(pf_node_schema(node), PF_CELLWISE) || pf_node_is(node, "MatMul"))
        return lower_broadcast(mending, &result, pf_node_is(node, "MatMul") ? 2 : 0, 0);
    if (pf_node_is(node, "Shape"))
        return lower_shape(mending);
    if (pf_is_listed("ArgMax ArgMin Concat CumSum Gather GatherElements Hardmax LayerNormalization "
                     "LogSoftmax LpNormalization RMSNormalization ScatterElements Softmax Split "
                     "TopK",
                     op_type) ||
        pf_starts_with(op_type, "Reduce"))
        return lower_by_axes(mending, &x);
    if (pf_is_listed("Expand Tile", op_type))
        return pf_mend_grow(mending, x);
    if (x.shape.rank != result.rank)
        return false;
    if (pf_node_is(node, "Transpose") && pf_read_order(node, x.shape.rank, order)) {
        const pf_cells y = pf_mend_permute(mending, x, &x.shape, order, false);
        return pf_mend_shaped_output(mending, 0, &y);
    }
    if (pf_is_listed("BatchNormalization GlobalAveragePool GlobalMaxPool GroupNormalization "
                     "InstanceNormalization",
                     op_type))
        return lower_channels(mending, &x, &result);
    return (pf_node_is(node, "Slice") && lower_slice(mending, x, &result)) ||
           (pf_node_is(node, "Pad") && lower_pad(mending, x, &result));
}

const pf_mend pf_lower_rank_mend = {
    .op_types = "*",
    .name = "lower-rank",
    .writes = "the same on at most four axes, between Reshapes",
    .write = write_lower_rank,
    .examples =
        "13 (float[N,2,3,2,4] x, float[2,1,2,1] b, float[3,4,3] w) => (float[N,2,3,2,3] y) "
        "{ a = Add (x, b) s = Softmax <axis = 2> (a) y = MatMul (s, w) }\n"
        "14 (float[N,2,H,3,2,4] x) => (float[2,N,4,H] y) <int64[2] a = {1, -1}> "
        "{ t = Transpose <perm = [4, 1, 0, 5, 2, 3]> (x) y = ReduceSum <keepdims = 0> (t, a) }\n"
        "13 (float[N,2,3,4,5] x) => (float[N,2,2,2,4,3] y) <int64[2] s = {1, -1}, "
        "int64[2] e = {9, 0}, int64[2] a = {3, 4}, int64[2] d = {1, -2}, "
        "int64[10] p = {0, 0, 1, 0, 0, 0, 0, 0, 1, 1}, int64[2,2] i = {3, 0, -1, 1}> "
        "{ c = Slice (x, s, e, a, d) q = Pad <mode = \"edge\"> (c, p) y = Gather <axis = 2> (q, i) "
        "}\n"
        "11 (float[N,4,3] x) => (float[N,2,6,2,3] y) <int64[5] s = {1, 1, 3, 1, 1}, "
        "int64[5] r = {1, 1, 1, 2, 1}> { u = Unsqueeze <axes = [2, 3]> (x) e = Expand (u, s) "
        "a, b = Split <axis = 1> (e) c = Concat <axis = 2> (b, a) y = Tile (c, r) }\n"
        "13 (float[3,N] x) => (float[3,N] y) <int64[1,1,2,1,1] i = {2, 0}, int64[1,1,2,1,1] j = "
        "{0, 1}> { g = GatherND (x, i) "
        "y = ScatterND (x, j, g) }\n",
};

static bool write_four_axes(pf_mending *mending)
{
    pf_shape result;
    return pf_mend_can_copy(mending) && mending->node->scope->opset >= 7 &&
           pf_shape_of(mending->node->outputs[0], &result) &&
           lower_broadcast(mending, &result, 0, PF_LOW_RANK);
}

/* For an optimiser that moves arithmetic on any other rank back past the Reshapes. */
const pf_mend pf_four_axes_mend = {
    .op_types = "Add Div Mul Neg Sub",
    .name = "four-axes",
    .writes = "the same on four axes, between Reshapes",
    .write = write_four_axes,
    .only_as_cure = true,
    .examples = "13 (float[N,2,3,2,4] x, float[2,1,1,1] b) => (float[N,2,3,2,4] y) "
                "{ n = Neg (x) y = Add (n, b) }\n",
};

const pf_mend pf_joined_reshapes_mend = {
    .op_types = "Flatten Reshape Squeeze Unsqueeze",
    .name = "joined-reshapes",
    .writes = "one Reshape of the earlier input",
    .write = write_joined,
    .examples = "13 (float[N,6,4] x) => (float[N,2,12] y) <int64[5] s = {0, 2, 3, 2, 2}, "
                "int64[3] t = {0, 0, 12}> { r = Reshape (x, s) y = Reshape (r, t) }\n"
                "14 (float[N,H,4] x) => (float[?,4] y) <int64[2] a = {0, 2}> "
                "{ u = Unsqueeze (x, a) y = Flatten <axis = 4> (u) }\n",
};
