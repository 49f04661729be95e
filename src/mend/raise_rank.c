/* A node on tensors of exactly four axes, for devices that know only images. The new axes have size
 * 1 and stand in front. */
#include "mend/moves.h"

/* `dropped` has the axes that the node would not have kept. */
static bool give_output(pf_mending *mending, size_t slot, const char *result,
                        const pf_axes *dropped)
{
    pf_shape shape;
    if (!pf_shape_of(mending->node->outputs[slot], &shape) ||
        shape.rank + dropped->count > PF_LOW_RANK)
        return false;
    pf_axes all = *dropped;
    for (size_t axis = 0; axis + shape.rank + dropped->count < PF_LOW_RANK; axis++)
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

static bool raise_pad(pf_mending *mending, const char *input, size_t rank)
{
    pf_pad pad;
    int64_t amounts[2 * PF_LOW_RANK] = {0};
    if (!pf_read_pad(mending->node, rank, mending->patch->scratch, &pad))
        return false;
    for (size_t i = 0; i < 2 * rank; i++)
        amounts[i + (i / rank + 1) * (PF_LOW_RANK - rank)] = pad.amounts[i];
    const char *y = pf_mend_pad_like(mending, input, (pf_ints){amounts, PF_COUNT(amounts)});
    return give_output(mending, 0, y, &(pf_axes){0});
}

static bool shift_order(pf_mending *mending, Onnx__NodeProto *copy, size_t rank)
{
    int64_t order[PF_LOW_RANK] = {0, 1, 2, 3};
    size_t added = PF_LOW_RANK - rank;
    if (!pf_read_order(mending->node, rank, order + added))
        return false;
    for (size_t i = added; i < PF_LOW_RANK; i++)
        order[i] += (int64_t)added;
    pf_attribute_set_ints(mending->patch->arena, copy, "perm", order, PF_LOW_RANK);
    return true;
}

static bool shift_axes(pf_mending *mending, Onnx__NodeProto *copy, size_t rank, pf_axes *dropped)
{
    const pf_node *node = mending->node;
    pf_axes axes;
    if (!pf_mend_read_axes(mending, &axes))
        return false;
    for (size_t i = 0; i < axes.count; i++)
        axes.items[i] += (int64_t)(PF_LOW_RANK - rank);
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

static bool write_raised(pf_mending *mending)
{
    const pf_node *node = mending->node;
    bool multiplies = pf_node_is(node, "MatMul");
    bool broadcasts = multiplies || pf_schema_has(pf_node_schema(node), PF_CELLWISE);
    int64_t rank = pf_value_rank(broadcasts ? node->outputs[0] : node->inputs[0]);
    /* Arithmetic on sizes is not the device's work. */
    if (!pf_mend_can_copy(mending) || node->scope->opset < 7 || rank < 1 || rank >= PF_LOW_RANK ||
        pf_value_is_constant(node->outputs[0]) ||
        (node->outputs[0]->type && node->outputs[0]->type->items) ||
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
        inputs[i] = stays ? pf_or_empty(x.name) : pf_mend_at_rank(mending, &x, PF_LOW_RANK);
    }
    if (pf_node_is(node, "Pad"))
        return raise_pad(mending, inputs[0], (size_t)rank);
    Onnx__NodeProto *copy = pf_mend_like(mending, node->proto->op_type);
    for (size_t i = 0; i < count; i++)
        copy->input[i] = (char *)inputs[i];
    pf_axes dropped = {0};
    if (pf_node_is(node, "Transpose")
            ? !shift_order(mending, copy, (size_t)rank)
            : has_axes(node) && !shift_axes(mending, copy, (size_t)rank, &dropped))
        return false;
    for (size_t i = 0; i < copy->n_output; i++)
        if (node->outputs[i] && !give_output(mending, i, copy->output[i], &dropped))
            return false;
    return true;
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
