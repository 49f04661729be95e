/* Operands in the other order, at one rank, or at one shape, so that nothing is broadcast. */
#include "mend/moves.h"

static bool write_swapped(pf_mending *mending)
{
    static const char *const mirrors[] = {"Greater", "Less", "GreaterOrEqual", "LessOrEqual"};
    const pf_node *node = mending->node;
    if (!pf_mend_can_copy(mending) || node->scope->opset < 7 || node->proto->n_input != 2 ||
        node->inputs[0] == node->inputs[1])
        return false;
    Onnx__NodeProto *copy = pf_patch_copy(mending->patch, mending->written);
    copy->input[0] = node->proto->input[1];
    copy->input[1] = node->proto->input[0];
    for (size_t i = 0; i < PF_COUNT(mirrors); i++)
        if (pf_node_is(node, mirrors[i]))
            copy->op_type = (char *)mirrors[i ^ 1];
    return true;
}

/* An operand, which may be returned as it is, for a result that has `whole` for its shape. */
typedef const char *spelling(pf_mending *mending, const pf_cells *operand, const pf_shape *whole);

static const char *at_equal_rank(pf_mending *mending, const pf_cells *operand,
                                 const pf_shape *whole)
{
    return pf_mend_at_rank(mending, operand, whole->rank);
}

/* Where the sizes are not settled, an Expand to each other operand's shape settles them. */
static const char *expanded_by_others(pf_mending *mending, const pf_cells *operand)
{
    const pf_node *node = mending->node;
    const char *y = operand->name;
    for (size_t i = 0; i < node->proto->n_input; i++) {
        if (!node->inputs[i] || node->inputs[i] == operand->value ||
            pf_value_rank(node->inputs[i]) == 0)
            continue;
        const char *shape = PF_BUILD(mending->patch, "Shape", "shape", node->inputs[i]->name);
        y = PF_BUILD(mending->patch, "Expand", "spread", y, shape);
    }
    return y;
}

static const char *expanded(pf_mending *mending, const pf_cells *operand, const pf_shape *whole)
{
    if (pf_shapes_are_equal(&operand->shape, whole))
        return operand->name;
    if (pf_count_dynamic(whole) > 0 && !pf_node_is(mending->node, "MatMul"))
        return expanded_by_others(mending, operand);
    const char *sizes = pf_mend_sizes(mending, whole->dims, whole->rank);
    return PF_BUILD(mending->patch, "Expand", "spread", operand->name, sizes);
}

/* Some optimisers take an Expand in front of arithmetic out again. */
static const char *tiled(pf_mending *mending, const pf_cells *operand, const pf_shape *whole)
{
    pf_shape repeats = pf_shape_at_rank(&operand->shape, whole->rank);
    bool grows = false;
    for (size_t axis = 0; axis < whole->rank; axis++) {
        repeats.dims[axis] = pf_dim_is(repeats.dims[axis], 1) ? whole->dims[axis] : pf_number(1);
        grows |= !pf_dim_is(repeats.dims[axis], 1);
    }
    const char *y = at_equal_rank(mending, operand, whole);
    if (!grows)
        return y;
    const char *times = pf_mend_sizes(mending, repeats.dims, repeats.rank);
    return PF_BUILD(mending->patch, "Tile", "spread", y, times);
}

static bool write_operands(pf_mending *mending, spelling *spell)
{
    const pf_node *node = mending->node;
    size_t count = node->proto->n_input, own_axes = pf_node_is(node, "MatMul") ? 2 : 0;
    pf_shape whole;
    if (!pf_mend_can_copy(mending) || node->scope->opset < 7 ||
        !pf_shape_of(node->outputs[0], &whole) || node->outputs[0]->type->items)
        return false;
    const char **inputs = PF_NEW_ARRAY(mending->patch->scratch, const char *, count);
    bool changes = false;
    for (size_t i = 0; i < count; i++) {
        pf_cells operand;
        if (!pf_cells_of(node->inputs[i], &operand) || operand.shape.rank < own_axes ||
            operand.shape.rank > whole.rank)
            return false;
        for (size_t back = 1; back <= own_axes; back++)
            whole.dims[whole.rank - back] = operand.shape.dims[operand.shape.rank - back];
        inputs[i] = spell(mending, &operand, &whole);
        changes |= inputs[i] != operand.name;
    }
    return changes && pf_mend_finish(mending, pf_mend_copy(mending, inputs, count)->output[0]);
}

static bool write_equal_ranks(pf_mending *mending)
{
    return pf_value_rank(mending->node->outputs[0]) > 1 && write_operands(mending, at_equal_rank);
}

static bool write_expanded(pf_mending *mending)
{
    return write_operands(mending, expanded);
}

static bool write_tiled(pf_mending *mending)
{
    return write_operands(mending, tiled);
}

const pf_mend pf_swapped_operands_mend = {
    .op_types = "Add And BitwiseAnd BitwiseOr BitwiseXor Equal Greater GreaterOrEqual Less "
                "LessOrEqual Max Mean Min Mul Or Sum Xor",
    .name = "swapped-operands",
    .writes = "the same with its operands in the other order",
    .write = write_swapped,
    .only_as_cure = true,
    .examples = "13 (float[3] a, float[N,3] b) => (bool[N,3] y) "
                "{ m = Mul (a, b) y = Greater (m, a) }\n",
};

const pf_mend pf_equal_ranks_mend = {
    .op_types = "Add And Div Equal Greater GreaterOrEqual Less LessOrEqual MatMul Max Mean Min Mod "
                "Mul Or Pow PRelu Sub Sum Where Xor",
    .name = "equal-ranks",
    .writes = "the same with operands of one rank",
    .write = write_equal_ranks,
    .examples = "13 (float[2,3,3] x) => (float[2,3,3] y) "
                "{ m = ReduceMean <axes = [0, 1], keepdims = 0> (x) y = Sub (m, x) }\n"
                "13 (float[2,N,H] x, float[N,H] b) => (float[2,N,H] y) <float c = {2}> "
                "{ m = Mul (x, c) y = Sub (m, b) }\n",
};

const pf_mend pf_expanded_operands_mend = {
    .op_types = "Add And Div Equal Greater GreaterOrEqual Less LessOrEqual MatMul Max Mean Min Mod "
                "Mul Or Pow PRelu Sub Sum Where Xor",
    .name = "expanded-operands",
    .writes = "the same with its operands expanded to one shape",
    .write = write_expanded,
    .only_as_cure = true,
    .examples = "13 (float[N,1,4] x, float[3,1] b, float[4,2] w) => (float[N,3,2] y) "
                "{ d = Sub (x, b) y = MatMul (d, w) }\n",
};

const pf_mend pf_tiled_operands_mend = {
    .op_types = "Add And Div Equal Greater GreaterOrEqual Less LessOrEqual MatMul Max Mean Min Mod "
                "Mul Or Pow PRelu Sub Sum Where Xor",
    .name = "tiled-operands",
    .writes = "the same with its operands tiled to one shape",
    .write = write_tiled,
    .only_as_cure = true,
    .odds = -1,
    .examples = "13 (float[N,1,4] x, float[3,1] b, float[4,2] w) => (float[N,3,2] y) "
                "{ d = Sub (x, b) y = MatMul (d, w) }\n",
};
