/* Disguises that change no value, and that optimisers neither remove nor see through: a node that
 * picks between a tensor and itself keeps its neighbours from being fused. */
#include "mend/moves.h"

typedef const char *barrier(pf_patch *patch, const char *input, int32_t element);

static const char *by_maximum(pf_patch *patch, const char *input, int32_t element)
{
    return PF_BUILD(patch, element == PF_BOOL ? "Or" : "Max", "barrier", input, input);
}

static const char *by_choice(pf_patch *patch, const char *input, int32_t element)
{
    if (element == PF_BOOL)
        return PF_BUILD(patch, "And", "barrier", input, input);
    const char *never = PF_BUILD(patch, "Less", "barrier_test", input, input);
    return PF_BUILD(patch, "Where", "barrier", never, input, input);
}

/* A runtime that keeps channels in blocks must unpack them for one more axis. */
static const char *by_axis(pf_patch *patch, const char *input, int32_t element)
{
    const char *wide =
        pf_build_axes(patch, "Unsqueeze", "barrier_axis", input, PF_INTS(0))->output[0];
    return pf_build_axes(patch, "Squeeze", "barrier", by_maximum(patch, wide, element), PF_INTS(0))
        ->output[0];
}

/* Not sizes, which must stay open to inference, nor constants. */
static bool is_data(const pf_value *value)
{
    int32_t element = pf_value_element(value);
    return (pf_element_is_real(element) || element == PF_BOOL || element == PF_INT32 ||
            element == PF_INT64) &&
           !pf_value_is_constant(value) && !value->type->items;
}

/* The node may be NULL. */
static bool is_barrier(const pf_node *node)
{
    const char *slash = node ? strrchr(pf_or_empty(node->proto->name), '/') : NULL;
    return slash && pf_starts_with(slash, "/barrier");
}

static bool takes_barriers(const pf_mending *mending)
{
    return pf_mend_can_copy(mending) && !is_barrier(mending->node);
}

static bool write_before(pf_mending *mending, barrier *kind)
{
    const pf_node *node = mending->node;
    const char **inputs = PF_NEW_ARRAY(mending->patch->scratch, const char *, node->proto->n_input);
    if (!takes_barriers(mending))
        return false;
    for (size_t i = 0; i < node->proto->n_input; i++) {
        const pf_value *input = node->inputs[i];
        bool is_open = is_data(input) && input->producer && !is_barrier(input->producer);
        inputs[i] = is_open ? kind(mending->patch, input->name, pf_value_element(input))
                            : node->proto->input[i];
    }
    if (mending->patch->nodes.count == 0)
        return false;
    pf_patch_copy(mending->patch, mending->written)->input =
        pf_copy(mending->patch->arena, inputs, node->proto->n_input, sizeof *inputs);
    return true;
}

static bool has_open_reader(const pf_value *value)
{
    for (size_t i = 0; is_data(value) && i < value->users.count; i++)
        if (!is_barrier(value->users.items[i]))
            return true;
    return is_data(value) && value->is_output;
}

static bool write_after(pf_mending *mending, barrier *kind)
{
    const pf_node *node = mending->node;
    if (!takes_barriers(mending))
        return false;
    Onnx__NodeProto *copy = pf_patch_copy(mending->patch, mending->written);
    for (size_t i = 0; i < copy->n_output; i++) {
        if (!has_open_reader(node->outputs[i]))
            continue;
        copy->output[i] = pf_patch_name(mending->patch, "result");
        pf_mend_output(mending, i,
                       kind(mending->patch, copy->output[i], pf_value_element(node->outputs[i])));
    }
    return mending->patch->nodes.count > 1;
}

static bool write_maximum_before(pf_mending *mending)
{
    return write_before(mending, by_maximum);
}

static bool write_maximum_after(pf_mending *mending)
{
    return write_after(mending, by_maximum);
}

static bool write_choice_before(pf_mending *mending)
{
    return write_before(mending, by_choice);
}

static bool write_choice_after(pf_mending *mending)
{
    return write_after(mending, by_choice);
}

static bool write_axis_before(pf_mending *mending)
{
    return write_before(mending, by_axis);
}

/* A constant is picked by a condition on the data, which no optimiser can fold. */
static bool write_computed_operands(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    const pf_value *data = NULL;
    for (size_t i = node->proto->n_input; i-- > 0;)
        if (is_data(node->inputs[i]) && pf_element_is_real(pf_value_element(node->inputs[i])))
            data = node->inputs[i];
    if (!data || !takes_barriers(mending))
        return false;
    const char *any = pf_with_int(
        patch, PF_PATCH_ADD(patch, "ReduceMax", "barrier_any", data->name), "keepdims", 0);
    const char *never = PF_BUILD(patch, "Less", "barrier_test", any, any);
    const char **inputs = PF_NEW_ARRAY(patch->scratch, const char *, node->proto->n_input);
    for (size_t i = 0; i < node->proto->n_input; i++) {
        const char *name = inputs[i] = node->proto->input[i];
        if (pf_value_is_constant(node->inputs[i]) &&
            pf_element_is_real(pf_value_element(node->inputs[i])))
            inputs[i] = PF_BUILD(patch, "Where", "barrier", never, name, name);
    }
    return patch->nodes.count > 2 &&
           pf_mend_finish(mending, pf_mend_copy(mending, inputs, node->proto->n_input)->output[0]);
}

const pf_mend pf_barrier_before_mend = {
    .op_types = "*",
    .name = "barrier-before",
    .writes = "the same with Max(x, x) in front",
    .write = write_maximum_before,
    .only_as_cure = true,
    .against = "fusion",
    .examples = "13 (float[N,3] x) => (float[N,3] y) { n = Neg (x) c = Less (n, x) "
                "y = Where (c, n, x) }\n",
};

const pf_mend pf_barrier_after_mend = {
    .op_types = "*",
    .name = "barrier-after",
    .writes = "the same with Max(y, y) behind it",
    .write = write_maximum_after,
    .only_as_cure = true,
    .against = "fusion",
    .examples = "13 (float[N,4] x) => (float[N,2] y) { a, b = Split <axis = 1> (x) "
                "y = Sub (a, b) }\n",
};

const pf_mend pf_barrier_axis_before_mend = {
    .op_types = "Conv ConvTranspose",
    .name = "barrier-axis-before",
    .writes = "the same with Max(x, x) over one more axis in front",
    .write = write_axis_before,
    .only_as_cure = true,
    .against = "fusion",
    .examples = "13 (float[1,1,N] x) => (float[1,1,N] y) <float[1,1,1] w = {2}> "
                "{ a = Abs (x) y = Conv (a, w) }\n",
};

const pf_mend pf_barrier_where_before_mend = {
    .op_types = "*",
    .name = "barrier-where-before",
    .writes = "the same with a Where in front that changes nothing",
    .write = write_choice_before,
    .only_as_cure = true,
    .against = "fusion",
    .odds = -1,
    .examples = "13 (float[N,3] x) => (float[N,3] y) { n = Neg (x) c = Less (n, x) "
                "y = Where (c, n, x) }\n",
};

const pf_mend pf_barrier_where_after_mend = {
    .op_types = "*",
    .name = "barrier-where-after",
    .writes = "the same with a Where behind it that changes nothing",
    .write = write_choice_after,
    .only_as_cure = true,
    .against = "fusion",
    .odds = -1,
    .examples = "13 (float[N,3] x) => (float[N,3] y) { n = Neg (x) y = Abs (n) }\n",
};

const pf_mend pf_computed_operand_mend = {
    .op_types = "Add Clip Concat Div Equal Gemm Greater GreaterOrEqual Less LessOrEqual MatMul Max "
                "Min Mul Pow PRelu Sub Where",
    .name = "computed-operand",
    .writes = "the same with constants that seem to depend on the data",
    .write = write_computed_operands,
    .only_as_cure = true,
    .odds = -1,
    .examples = "13 (float[N,3] x) => (float[N,3] y) <float[3] c = {1, 2, 3}> { y = Sub (c, x) }\n",
};
