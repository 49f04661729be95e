/* A node on tensors of more axes: four for devices that know only images, and two for runtimes that
 * take a vector for a column. The new axes have size 1. */
#include "mend/moves.h"

/* `dropped` has the axes that the node would not have kept. */
static bool give_output(pf_mending *mending, size_t slot, const char *result, size_t raised,
                        const pf_axes *dropped)
{
    pf_shape shape;
    if (!pf_shape_of(mending->node->outputs[slot], &shape) || shape.rank + dropped->count > raised)
        return false;
    pf_axes all = *dropped;
    for (size_t axis = 0; axis + shape.rank + dropped->count < raised; axis++)
        all.items[all.count++] = (int64_t)axis;
    if (all.count > 0 && pf_count_dynamic(&shape) <= 1)
        result = pf_mend_reshape(mending, &(pf_cells){.name = result}, &shape);
    else if (all.count > 0)
        result = pf_build_axes(mending->patch, "Squeeze", "Squeeze", result,
                               (pf_ints){all.items, all.count})
                     ->output[0];
    pf_mend_output(mending, slot, result);
    return true;
}

static bool raise_pad(pf_mending *mending, const char *input, size_t rank, size_t raised)
{
    pf_pad pad;
    int64_t amounts[2 * PF_LOW_RANK] = {0};
    if (!pf_read_pad(mending->node, rank, mending->patch->scratch, &pad))
        return false;
    for (size_t i = 0; i < 2 * rank; i++)
        amounts[i + (i / rank + 1) * (raised - rank)] = pad.amounts[i];
    const char *y = pf_mend_pad_like(mending, input, (pf_ints){amounts, 2 * raised});
    return give_output(mending, 0, y, raised, &(pf_axes){0});
}

static bool shift_order(pf_mending *mending, Onnx__NodeProto *copy, size_t rank, size_t raised)
{
    int64_t order[PF_LOW_RANK] = {0, 1, 2, 3};
    size_t added = raised - rank;
    if (!pf_read_order(mending->node, rank, order + added))
        return false;
    for (size_t i = added; i < raised; i++)
        order[i] += (int64_t)added;
    pf_attribute_set_ints(mending->patch->arena, copy, "perm", order, raised);
    return true;
}

static bool shift_axes(pf_mending *mending, Onnx__NodeProto *copy, size_t added, pf_axes *dropped)
{
    const pf_node *node = mending->node;
    pf_axes axes;
    if (!pf_mend_read_axes(mending, &axes))
        return false;
    for (size_t i = 0; i < axes.count; i++)
        axes.items[i] += (int64_t)added;
    pf_mend_set_axes(mending, copy, (pf_ints){axes.items, axes.count});
    if (pf_schema_attribute(pf_node_schema(node), "keepdims") && !pf_read_int(node, "keepdims")) {
        pf_attribute_set_int(mending->patch->arena, copy, "keepdims", 1);
        *dropped = axes;
    }
    return true;
}

static bool has_axes(const pf_node *node)
{
    return pf_starts_with(node->proto->op_type, "Reduce") ||
           pf_is_listed("ArgMax ArgMin Concat CumSum GatherElements Hardmax LayerNormalization "
                        "LogSoftmax LpNormalization RMSNormalization ScatterElements Slice Softmax "
                        "Split TopK",
                        node->proto->op_type) ||
           (pf_node_is(node, "Gather") && pf_value_rank(node->inputs[1]) == 1);
}

/* Arithmetic on sizes is not. */
static bool is_device_work(const pf_mending *mending)
{
    const pf_value *result = mending->node->outputs[0];
    return pf_mend_can_copy(mending) && mending->node->scope->opset >= 7 &&
           !pf_value_is_constant(result) && !(result->type && result->type->items);
}

static bool is_cellwise(const pf_node *node)
{
    return pf_schema_has(pf_node_schema(node), PF_CELLWISE);
}

static bool raise_to(pf_mending *mending, size_t raised)
{
    const pf_node *node = mending->node;
    bool multiplies = pf_node_is(node, "MatMul"), broadcasts = multiplies || is_cellwise(node);
    int64_t rank = pf_value_rank(broadcasts ? node->outputs[0] : node->inputs[0]);
    if (!is_device_work(mending) || rank < 1 || rank >= (int64_t)raised ||
        !(broadcasts || has_axes(node) ||
          pf_is_listed("Pad Transpose Trilu", node->proto->op_type)))
        return false;
    size_t count = broadcasts ? node->proto->n_input : pf_count_data_inputs(node);
    const char **inputs = PF_NEW_ARRAY(mending->patch->scratch, const char *, count);
    for (size_t i = 0; i < count; i++) {
        pf_cells x;
        if (!pf_cells_of(node->inputs[i], &x)
                ? x.value != NULL
                : x.shape.rank > (size_t)rank || (multiplies && x.shape.rank < 2))
            return false;
        bool stays = x.shape.rank == 0 || (multiplies && i == 1 && x.shape.rank == 2);
        inputs[i] = stays ? pf_or_empty(x.name) : pf_mend_at_rank(mending, &x, raised);
    }
    if (pf_node_is(node, "Pad"))
        return raise_pad(mending, inputs[0], (size_t)rank, raised);
    Onnx__NodeProto *copy = pf_mend_like(mending, node->proto->op_type);
    for (size_t i = 0; i < count; i++)
        copy->input[i] = (char *)inputs[i];
    pf_axes dropped = {0};
    if (pf_node_is(node, "Transpose")
            ? !shift_order(mending, copy, (size_t)rank, raised)
            : has_axes(node) && !shift_axes(mending, copy, raised - (size_t)rank, &dropped))
        return false;
    for (size_t i = 0; i < copy->n_output; i++)
        if (node->outputs[i] && !give_output(mending, i, copy->output[i], raised, &dropped))
            return false;
    return true;
}

static bool write_raised(pf_mending *mending)
{
    return raise_to(mending, PF_LOW_RANK);
}

const pf_mend pf_raise_rank_mend = {
    .op_types = "*",
    .name = "raise-rank",
    .writes = "the same on four axes, between Reshapes",
    .write = write_raised,
    .only_as_cure = true,
    .examples = "13 (float[N,3,4] x, float[4,4] w) => (float[N,4] y) <float[4] b = {1, 2, 3, 4}> "
                "{ m = MatMul (x, w) a = Add (m, b) t = Transpose <perm = [0, 2, 1]> (a) "
                "s = Softmax (t) y = ReduceMean <axes = [2], keepdims = 0> (s) }\n"
                "11 (float[N,H] x) => (float[?,?] y) <int64[4] p = {0, 1, 2, 0}> "
                "{ c = Concat <axis = 1> (x, x) a, b = Split <axis = -1> (c) y = Pad (b, p) }\n",
};

/* ---- Rows ---- */

static bool is_computed_row(const pf_value *value)
{
    int64_t rank = pf_value_rank(value);
    return (rank == 0 || rank == 1) && !pf_value_is_constant(value) && !value->type->items;
}

static bool raise_input(pf_mending *mending, const char **inputs, size_t slot, size_t rank)
{
    pf_cells x;
    if (!pf_cells_of(mending->node->inputs[slot], &x))
        return false;
    inputs[slot] = pf_mend_at_rank(mending, &x, rank);
    return true;
}

/* For a tensor that is indexed, so that the indices stay as they are. */
static bool add_last_axis(pf_mending *mending, const char **inputs, size_t slot)
{
    pf_cells x;
    if (!pf_cells_of(mending->node->inputs[slot], &x) || x.shape.rank == PF_MAX_RANK)
        return false;
    pf_shape longer = x.shape;
    longer.dims[longer.rank++] = pf_number(1);
    inputs[slot] = pf_mend_shaped(mending, &x, &longer);
    return true;
}

/* Each of these replaces some of the inputs, and is false if there is nothing to do. */

static bool raise_operands(pf_mending *mending, const char **inputs)
{
    const pf_node *node = mending->node;
    int64_t rank = pf_value_rank(node->outputs[0]);
    bool is_raised = false;
    for (size_t i = 0;
         rank != PF_UNKNOWN && i < (pf_node_is(node, "Clip") ? 1 : node->proto->n_input); i++)
        if (is_computed_row(node->inputs[i]))
            is_raised = raise_input(mending, inputs, i, (size_t)pf_max(rank, 2));
    return is_raised;
}

static bool raise_gather(pf_mending *mending, const char **inputs)
{
    const pf_value *x = mending->node->inputs[0], *indices = mending->node->inputs[1];
    bool of_vector = pf_value_rank(x) == 1 && add_last_axis(mending, inputs, 0);
    return (is_computed_row(indices) && raise_input(mending, inputs, 1, 2)) || of_vector;
}

static bool raise_scatter(pf_mending *mending, const char **inputs)
{
    pf_value *const *given = mending->node->inputs;
    return (pf_value_rank(given[0]) == 1 || pf_value_rank(given[2]) == 1) &&
           add_last_axis(mending, inputs, 0) && add_last_axis(mending, inputs, 2);
}

static bool write_row(pf_mending *mending)
{
    const pf_node *node = mending->node;
    bool (*raise)(pf_mending *, const char **) = is_cellwise(node)               ? raise_operands
                                                 : pf_node_is(node, "Gather")    ? raise_gather
                                                 : pf_node_is(node, "ScatterND") ? raise_scatter
                                                                                 : NULL;
    if (!raise)
        return raise_to(mending, 2);
    pf_shape shape;
    if (!is_device_work(mending) || node->proto->n_output > 1 ||
        !pf_shape_of(node->outputs[0], &shape))
        return false;
    size_t count = node->proto->n_input;
    const char **inputs =
        pf_copy(mending->patch->scratch, node->proto->input, count, sizeof *inputs);
    if (!raise(mending, inputs))
        return false;
    Onnx__NodeProto *copy = pf_mend_copy(mending, inputs, count);
    if (raise == raise_gather && pf_value_rank(node->inputs[0]) == 1)
        pf_attribute_set_int(mending->patch->arena, copy, "axis", 0);
    const pf_cells y = {.name = copy->output[0]};
    bool has_shape = raise == raise_operands && shape.rank >= 2;
    return pf_mend_finish(mending, has_shape ? y.name : pf_mend_reshape(mending, &y, &shape));
}

const pf_mend pf_row_mend = {
    .op_types = "*",
    .name = "row",
    .writes = "the same with its vector reshaped to a row",
    .write = write_row,
    .examples =
        "13 (float[3,4] x) => (float[1,3] y) <float c = {2}, int64[2] s = {1, 3}> "
        "{ m = ReduceMean <axes = [1], keepdims = 0> (x) d = Sub (c, m) "
        "e = Softmax (d) y = Reshape (e, s) }\n"
        "13 (float[4,3] x, float[3] t) => (float[4,1] y) { i = ArgMax <axis = 1> (x) y = Gather "
        "(t, i) }\n"
        "13 (float[2,3] x) => (float[2,3] y) <int64[2,2] i = {0, 2, 1, 1}, float[2] u = {7, 8}> "
        "{ y = ScatterND (x, i, u) }\n",
};
