/* Scalars by way of lists of one, for runtimes that fail on a tensor without axes. */
#include "mend/arithmetic.h"
#include "mend/moves.h"

static const char *on_first_axis(pf_mending *mending, const char *op_type, const char *input)
{
    return pf_build_axes(mending->patch, op_type, op_type, input, PF_INTS(0))->output[0];
}

/* The one result of a copy of the node. NULL unless that is a scalar. */
static const char *copy_of_scalar(pf_mending *mending)
{
    const pf_node *node = mending->node;
    if (!pf_mend_can_copy(mending) || node->proto->n_output != 1 ||
        pf_value_rank(node->outputs[0]) != 0)
        return NULL;
    return pf_mend_like(mending, node->proto->op_type)->output[0];
}

static bool write_squeezed_scalar(pf_mending *mending)
{
    const pf_node *node = mending->node;
    if (pf_node_is(node, "Squeeze") && pf_value_rank(node->inputs[0]) != 0)
        return false;
    const char *scalar = copy_of_scalar(mending);
    if (!scalar)
        return false;
    const char *list = on_first_axis(mending, "Unsqueeze", scalar);
    return pf_mend_finish(mending, on_first_axis(mending, "Squeeze", list));
}

static bool write_summed_scalar(pf_mending *mending)
{
    int32_t element = pf_value_element(pf_node_output(mending->node, 0));
    if (!pf_element_is_real(element) && element != PF_INT32 && element != PF_INT64)
        return false;
    const char *scalar = copy_of_scalar(mending);
    if (!scalar)
        return false;
    /* Unlike an Unsqueeze, this gives one axis also where the runtime has added that already. */
    const char *list = pf_build_reshape(mending->patch, "list", scalar, PF_INTS(1));
    return pf_mend_finish(
        mending, pf_mend_reduce(mending, "ReduceSum", "ReduceSum", list, PF_INTS(0), false));
}

/* The list that this scalar was made of, or NULL. What a mend has just written has no type yet, but
 * a Squeeze of one axis tells. */
static const pf_value *list_behind(const pf_value *scalar, pf_arena *scratch)
{
    const pf_node *node = pf_value_rank(scalar) == 0 ? scalar->producer : NULL;
    if (!pf_node_is(node, "Reshape") && !pf_node_is(node, "Squeeze"))
        return NULL;
    pf_ints axes = {0};
    bool is_list = pf_value_rank(node->inputs[0]) == 1 ||
                   (pf_read_ints(node, "axes", scratch, &axes) && axes.count == 1);
    return is_list ? node->inputs[0] : NULL;
}

static bool write_on_lists(pf_mending *mending)
{
    const pf_node *node = mending->node;
    int64_t rank = pf_value_rank(pf_node_output(node, 0));
    if (!pf_mend_can_copy(mending) || !pf_schema_has(pf_node_schema(node), PF_CELLWISE) ||
        node->scope->opset < 7 || node->proto->n_output != 1 || rank == PF_UNKNOWN)
        return false;
    Onnx__NodeProto *copy = pf_mend_like(mending, node->proto->op_type);
    /* The other inputs of these do not broadcast with the first. */
    size_t count = pf_is_listed("Clip PRelu", node->proto->op_type) ? 1 : copy->n_input;
    bool has_list = false;
    for (size_t i = 0; i < count; i++) {
        const pf_value *list = list_behind(pf_node_input(node, i), mending->patch->scratch);
        copy->input[i] = list ? list->name : copy->input[i];
        has_list |= list != NULL;
    }
    const char *result = copy->output[0];
    return has_list &&
           pf_mend_finish(mending, rank > 0 ? result : on_first_axis(mending, "Squeeze", result));
}

const pf_mend pf_squeezed_scalar_mend = {
    .op_types = "*",
    .name = "squeezed-scalar",
    .writes = "the same, with Unsqueeze and Squeeze behind it",
    .write = write_squeezed_scalar,
    .only_as_cure = true,
    .examples = "13 (float[N,3] x) => (float y) { y = ReduceSum <keepdims = 0> (x) }\n",
};

const pf_mend pf_summed_scalar_mend = {
    .op_types = "*",
    .name = "summed-scalar",
    .writes = "the same, with Reshape and ReduceSum behind it",
    .write = write_summed_scalar,
    .only_as_cure = true,
    .examples = "13 (float[N] x) => (float y) <int64 i = {0}> { y = Gather (x, i) }\n",
};

const pf_mend pf_on_lists_mend = {
    .op_types = "*",
    .name = "on-lists",
    .writes = "the same on the lists of one that its scalars were made of",
    .write = write_on_lists,
    .only_as_cure = true,
    .examples = "13 (float[1] x, float[N,3] z) => (float[N,3] y) <float c = {2}> "
                "{ s = Squeeze (x) t = Tanh (s) d = Sub (c, t) y = Mul (z, d) }\n",
};
