/* An operator that lacks an element type, computed in another between Casts. Quantizers, bit
 * shifts, random numbers and subgraphs are left alone. `small-as-int32` needs constants, sizes or
 * indices to bound the values, and takes a size to fit int32.
 * `floored-quotient` needs both operands to lie between 0 and 2^20. */
#include "io/bounds.h"
#include "mend/arithmetic.h"
#include "mend/range.h"

/* The type decides what these compute, or they compute nothing. */
static const char bound_to_type[] =
    "Bernoulli BitCast BitShift BitwiseNot Cast CastLike ConvInteger DequantizeLinear "
    "DynamicQuantizeLinear EyeLike Identity MatMulInteger Multinomial Optional QLinearConv "
    "QLinearMatMul QuantizeLinear RandomNormalLike RandomUniformLike SequenceConstruct "
    "SequenceInsert Shape Size SplitToSequence";

static bool is_converted(const pf_node *node, size_t slot, int32_t from, int32_t to)
{
    const pf_port *port = pf_schema_input(pf_node_schema(node), slot);
    return node->inputs[slot] && pf_value_element(node->inputs[slot]) == from && port->group > 0 &&
           pf_port_takes(port, to);
}

/* Bit n stands for the ports of group n. */
static uint32_t converted_groups(const pf_node *node, int32_t from, int32_t to)
{
    const pf_schema *schema = pf_node_schema(node);
    uint32_t groups = 0;
    for (size_t i = 0; i < node->proto->n_input; i++)
        groups |= is_converted(node, i, from, to) ? 1U << pf_schema_input(schema, i)->group : 0;
    return groups;
}

static bool is_in(uint32_t groups, const pf_port *port)
{
    return port && (groups >> port->group & 1);
}

static const char *convert_input(pf_mending *mending, const char *name, int32_t to)
{
    const pf_value *input = pf_scope_find(mending->node->scope, name);
    if (!input)
        return pf_build_cast(mending->patch, "widened", name, to);
    const pf_value *earlier = pf_before_exact_cast(input, mending->patch->scratch);
    return pf_mend_converted(mending, pf_value_element(earlier) == to ? earlier : input, to);
}

static const char *convert_back(pf_mending *mending, const char *y, int32_t from, int32_t to)
{
    /* The maximum of no cells is the lowest number, which stands for false. */
    mending->element = to;
    if (from == PF_BOOL && pf_node_is(mending->node, "ReduceMax"))
        return pf_mend_by(mending, "Greater", "any", y, 0);
    return pf_build_cast(mending->patch, "restored", y, from);
}

/* Converts the inputs of one type, as far as the operator takes the other in their place. */
static bool write_in(pf_mending *mending, int32_t from, int32_t to)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    const Onnx__NodeProto *written = mending->written;
    if (!written || node->subscopes.count > 0 || pf_node_is_among(node, bound_to_type))
        return false;
    const pf_schema *schema = pf_schema_of("", written->op_type, patch->opset);
    uint32_t groups = schema == pf_node_schema(node) ? converted_groups(node, from, to)
                                                     : 1U << schema->inputs[0].group;
    if (!groups)
        return false;
    const char **inputs = PF_NEW_ARRAY(patch->scratch, const char *, written->n_input);
    for (size_t i = 0; i < written->n_input; i++) {
        inputs[i] = written->input[i];
        if (*inputs[i] && is_in(groups, pf_schema_input(schema, i)))
            inputs[i] = convert_input(mending, inputs[i], to);
    }
    Onnx__NodeProto *copy = pf_patch_copy(patch, written);
    for (size_t i = 0; i < written->n_input; i++)
        pf_patch_set_input(patch, copy, i, inputs[i]);
    for (size_t i = 0; i < written->n_output; i++) {
        if (!*written->output[i] || !is_in(groups, pf_schema_output(schema, i)))
            continue;
        copy->output[i] = pf_patch_name(patch, "result");
        pf_mend_output(mending, i, convert_back(mending, copy->output[i], from, to));
    }
    return true;
}

/* ---- Exact ---- */

static bool is_narrow(int32_t element)
{
    size_t size = pf_element_size(element);
    return size == 1 || size == 2;
}

static bool write_widened(pf_mending *mending)
{
    int32_t element = mending->element;
    bool as_int = !pf_element_is_real(element) &&
                  pf_can_build(mending->patch, mending->node->proto->op_type, PF_INT32);
    return is_narrow(element) && write_in(mending, element, as_int ? PF_INT32 : PF_FLOAT);
}

const pf_mend pf_widen_mend = {
    .op_types = "Add Clip Div IsInf IsNaN Max MaxPool Min Mul Pad ReduceMax ReduceMin Relu Sub",
    .name = "widen",
    .writes = "the same in a wider type",
    .write = write_widened,
    .examples = "14 (int8[4,8] a, int8[8] b) => (int8[4,8] y) { y = Mul (a, b) }\n"
                "12 (int8[4,8] x) => (int8[4,8] y) <int8 top = {2}> { y = Clip (x, , top) }\n"
                "20 (bool[9,2] x) => (bool[9,1] y) <int64[1] a = {1}> { y = ReduceMax (x, a) }\n",
};

/* The type of what the node computes on. */
static int32_t data_type(const pf_mending *mending)
{
    return pf_node_is(mending->node, "Where") ? pf_value_element(mending->node->outputs[0])
                                              : mending->element;
}

static bool write_in_32_bits(pf_mending *mending)
{
    int32_t element = data_type(mending);
    if (!is_narrow(element) || pf_is_listed(pf_widen_mend.op_types, mending->node->proto->op_type))
        return false;
    return write_in(mending, element, pf_element_is_real(element) ? PF_FLOAT : PF_INT32);
}

const pf_mend pf_in_32_bits_mend = {
    .op_types = "*",
    .name = "in-32-bits",
    .writes = "the same in float or int32",
    .write = write_in_32_bits,
    .examples = "13 (float16[2,8] x, float16[8,3] w) => (float16[2,3] y) { y = MatMul (x, w) }\n"
                "13 (bool[4,8] x) => (bool[2,8] a, bool[2,8] b) { a, b = Split (x) }\n"
                "16 (bool[4,8] c, uint8[8] a) => (uint8[4,8] y) <uint8 b = {200}> "
                "{ y = Where (c, a, b) }\n",
};

static bool write_in_int64(pf_mending *mending)
{
    return write_in(mending, PF_INT32, PF_INT64);
}

const pf_mend pf_int32_as_int64_mend = {
    .op_types = "*",
    .name = "int32-as-int64",
    .writes = "the same in int64",
    .write = write_in_int64,
    .examples = "13 (int32[4,8] a, int32[8] b) => (int32[4,8] y) { y = Mul (a, b) }\n"
                "13 (float[4,8] x) => (float[2,8] y) <int32[2] i = {3, -2}> "
                "{ y = Gather (x, i) }\n",
};

/* Valid indices lie within an axis, and pf_mend_converted clips the stored bounds of a Slice. */
static bool is_index(const pf_node *node, size_t slot, pf_arena *scratch)
{
    pf_constant stored;
    return slot > 0 && (pf_equal(pf_schema_input(pf_node_schema(node), slot)->name, "indices") ||
                        (pf_node_is(node, "Slice") &&
                         pf_constant_of(node->inputs[slot], PF_LIMIT_RANK, scratch, &stored)));
}

static bool all_fit(const pf_mending *mending, int32_t from, int32_t to)
{
    const pf_node *node = mending->node;
    pf_arena *scratch = mending->patch->scratch;
    uint32_t groups = converted_groups(node, from, to);
    for (size_t i = 0; i < node->proto->n_input; i++)
        if (is_converted(node, i, from, to) && !is_index(node, i, scratch) &&
            !pf_value_fits(node->inputs[i], to, scratch))
            return false;
    for (size_t i = 0; i < node->proto->n_output; i++)
        if (node->outputs[i] && is_in(groups, pf_schema_output(pf_node_schema(node), i)) &&
            !pf_value_fits(node->outputs[i], to, scratch))
            return false;
    return true;
}

static bool write_in_int32(pf_mending *mending)
{
    return write_in(mending, PF_INT64, PF_INT32);
}

static bool write_in_int32_if_fit(pf_mending *mending)
{
    return all_fit(mending, PF_INT64, PF_INT32) && write_in_int32(mending);
}

const pf_mend pf_small_as_int32_mend = {
    .op_types = "*",
    .name = "small-as-int32",
    .writes = "the same in int32, which holds its values",
    .write = write_in_int32_if_fit,
    .examples = "13 (float[4,8] x) => (float[4,4] y) <int64[1] t = {2}, "
                "int64[1] e = {9223372036854775807}, int64[1] a = {1}, int64[1] u = {0}> "
                "{ y = Slice (x, u, e, a, t) }\n"
                "13 (int8[4,8] x) => (int64[4,8] y) <int64 k = {1000}> "
                "{ w = Cast <to = 7> (x) y = Mul (w, k) }\n",
};

/* The half keeps the quotient clear of whole numbers, also where a runtime multiplies by the
 * reciprocal. Below this limit, two roundings cannot cross that gap. */
static bool write_floored_quotient(pf_mending *mending)
{
    const double limit = 0x1p20;
    pf_value *const *inputs = mending->node->inputs;
    int32_t element = mending->element;
    if (!pf_element_is_integer(element) || mending->node->scope->opset < 7)
        return false;
    const pf_cell_range a = pf_cell_range_of(inputs[0], mending->patch->scratch);
    const pf_cell_range b = pf_cell_range_of(inputs[1], mending->patch->scratch);
    if (a.low < 0 || a.high > limit || b.low < 1 || b.high > limit)
        return pf_mend_refuse(mending, "its integers may be negative, or too large for a float");
    mending->element = PF_FLOAT;
    const char *y = pf_mend_converted(mending, inputs[0], PF_FLOAT);
    const char *divisor = pf_mend_converted(mending, inputs[1], PF_FLOAT);
    y = pf_mend_by(mending, "Add", "centred", y, 0.5);
    y = PF_PATCH_ADD(mending->patch, "Div", "quotient", y, divisor)->output[0];
    y = PF_PATCH_ADD(mending->patch, "Floor", "floored", y)->output[0];
    return pf_mend_finish(mending, pf_mend_retype(mending, y, element));
}

const pf_mend pf_floored_quotient_mend = {
    .op_types = "Div",
    .name = "floored-quotient",
    .writes = "a Div of floats, and Floor",
    .write = write_floored_quotient,
    .examples = "13 (float[9,50] x) => (int64[9,1] y) <int64 k = {7}> "
                "{ i = ArgMax <axis = 1> (x) y = Div (i, k) }\n",
};

/* ---- With a loss ---- */

const pf_mend pf_int64_as_int32_mend = {
    .op_types = "*",
    .name = "int64-as-int32",
    .writes = "the same in int32",
    .write = write_in_int32,
    .loses = "integers beyond 2,147,483,647",
    .examples = "13 (int64[4,8] a, int64[8] b) => (int64[4,8] y) { y = Add (a, b) }\n",
};

static bool write_integers_in_float(pf_mending *mending)
{
    int32_t element = data_type(mending);
    return pf_element_is_integer(element) &&
           !(pf_node_is(mending->node, "Mod") && !pf_read_int(mending->node, "fmod")) &&
           write_in(mending, element, PF_FLOAT);
}

const pf_mend pf_integers_as_float_mend = {
    .op_types = "*",
    .name = "integers-as-float",
    .writes = "the same in float",
    .write = write_integers_in_float,
    .loses = "integers beyond 16,777,216, and the wrap of those that overflow",
    .examples = "13 (int64[4,8] a) => (int64[4,8] y) <int64 b = {2}> { y = Div (a, b) }\n"
                "13 (int32[4,8] a, int32[8] b) => (bool[4,8] y) { y = Equal (a, b) }\n",
};

static bool write_double_in_float(pf_mending *mending)
{
    return write_in(mending, PF_DOUBLE, PF_FLOAT);
}

const pf_mend pf_double_as_float_mend = {
    .op_types = "*",
    .name = "double-as-float",
    .writes = "the same in float",
    .write = write_double_in_float,
    .loses = "the digits and the range that double has beyond float",
    .examples = "13 (double[4,8] x) => (double[4,8] y) <double a = {0.1}> { y = Clip (x, a) }\n",
};
