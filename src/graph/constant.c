#include "graph/constant.h"

#include <float.h>
#include <math.h>

enum {
    MAX_IDENTITY_CHAIN = 16,
};

bool pf_element_is_real(int32_t element)
{
    return element == PF_FLOAT || element == PF_DOUBLE || element == PF_FLOAT16 ||
           element == PF_BFLOAT16;
}

double pf_element_lowest(int32_t element)
{
    switch (element) {
    case PF_UINT8:
        return 0;
    case PF_INT8:
        return INT8_MIN;
    case PF_FLOAT16:
        return -65504;
    case PF_BFLOAT16:
        return -0x1.FEp127;
    case PF_DOUBLE:
        return -DBL_MAX;
    default:
        return -FLT_MAX;
    }
}

/* A binary floating-point format of 16 bits. */
typedef struct half_format {
    int fraction_bits, bias;
} half_format;

static half_format half_format_of(int32_t element)
{
    return element == PF_FLOAT16 ? (half_format){10, 15} : (half_format){7, 127};
}

static double decode_half(half_format format, uint64_t bits)
{
    int one = 1 << format.fraction_bits;
    int fraction = (int)bits & (one - 1);
    int exponent = (int)(bits & 0x7FFF) >> format.fraction_bits;
    double magnitude;
    if (exponent == 2 * format.bias + 1)
        magnitude = fraction ? NAN : INFINITY;
    else if (exponent == 0)
        magnitude = ldexp(fraction, 1 - format.bias - format.fraction_bits);
    else
        magnitude = ldexp(one + fraction, exponent - format.bias - format.fraction_bits);
    return bits & 0x8000 ? -magnitude : magnitude;
}

static uint64_t encode_half(half_format format, double value)
{
    uint64_t sign = signbit(value) ? 0x8000 : 0;
    uint64_t infinity = (uint64_t)(2 * format.bias + 1) << format.fraction_bits;
    if (!isfinite(value))
        return sign | (isnan(value) ? 0x7FFF : infinity);
    int exponent = value == 0 ? 1 - format.bias : ilogb(value);
    exponent = exponent < 1 - format.bias ? 1 - format.bias : exponent;
    /* The leading one, and a carry out of the rounding, add themselves to the exponent field. */
    uint64_t significand = (uint64_t)rint(ldexp(fabs(value), format.fraction_bits - exponent));
    uint64_t bits = ((uint64_t)(exponent + format.bias - 1) << format.fraction_bits) + significand;
    return sign | (bits < infinity ? bits : infinity);
}

static uint64_t load_bits(const pf_constant *constant, size_t index)
{
    size_t size = pf_element_size(constant->element);
    uint64_t bits = 0;
    for (size_t i = size; i-- > 0;)
        bits = bits << 8 | constant->bytes[index * size + i];
    return bits;
}

static void store_bits(uint8_t *bytes, int32_t element, size_t index, uint64_t bits)
{
    size_t size = pf_element_size(element);
    for (size_t i = 0; i < size; i++)
        bytes[index * size + i] = (uint8_t)(bits >> (8 * i));
}

typedef union real_bits {
    float as_float;
    uint32_t float_bits;
    double as_double;
    uint64_t double_bits;
} real_bits;

static uint64_t encode_real(int32_t element, double value)
{
    if (element == PF_FLOAT)
        return (real_bits){.as_float = (float)value}.float_bits;
    if (element == PF_DOUBLE)
        return (real_bits){.as_double = value}.double_bits;
    return encode_half(half_format_of(element), value);
}

static double decode_real(int32_t element, uint64_t bits)
{
    if (element == PF_FLOAT)
        return (real_bits){.float_bits = (uint32_t)bits}.as_float;
    if (element == PF_DOUBLE)
        return (real_bits){.double_bits = bits}.as_double;
    return decode_half(half_format_of(element), bits);
}

static int64_t decode_int(int32_t element, uint64_t bits)
{
    switch (element) {
    case PF_INT8:
        return (int64_t)(bits ^ 0x80) - 0x80;
    case PF_INT16:
        return (int16_t)bits;
    case PF_INT32:
        return (int32_t)bits;
    default:
        return (int64_t)bits;
    }
}

static int64_t saturate(double value)
{
    if (isnan(value))
        return 0;
    return value >= 0x1p63 ? INT64_MAX : value <= -0x1p63 ? INT64_MIN : (int64_t)value;
}

double pf_constant_real(const pf_constant *constant, size_t index)
{
    uint64_t bits = load_bits(constant, index);
    return pf_element_is_real(constant->element) ? decode_real(constant->element, bits)
                                                 : (double)decode_int(constant->element, bits);
}

int64_t pf_constant_int(const pf_constant *constant, size_t index)
{
    uint64_t bits = load_bits(constant, index);
    return pf_element_is_real(constant->element) ? saturate(decode_real(constant->element, bits))
                                                 : decode_int(constant->element, bits);
}

static Onnx__TensorProto *new_tensor(pf_arena *arena, int32_t element, pf_ints dims, size_t *count)
{
    Onnx__TensorProto *tensor = PF_NEW(arena, Onnx__TensorProto);
    onnx__tensor_proto__init(tensor);
    tensor->has_data_type = true;
    tensor->data_type = element;
    tensor->n_dims = dims.count;
    tensor->dims = pf_copy(arena, dims.items, dims.count, sizeof(int64_t));
    *count = 1;
    for (size_t i = 0; i < dims.count; i++)
        *count *= (size_t)dims.items[i];
    tensor->has_raw_data = true;
    tensor->raw_data.len = *count * pf_element_size(element);
    tensor->raw_data.data = pf_alloc(arena, *count, pf_element_size(element));
    return tensor;
}

Onnx__TensorProto *pf_tensor_of_reals(pf_arena *arena, int32_t element, pf_ints dims,
                                      const double *values)
{
    size_t count;
    Onnx__TensorProto *tensor = new_tensor(arena, element, dims, &count);
    for (size_t i = 0; i < count; i++)
        store_bits(tensor->raw_data.data, element, i,
                   pf_element_is_real(element) ? encode_real(element, values[i])
                                               : (uint64_t)saturate(values[i]));
    return tensor;
}

Onnx__TensorProto *pf_tensor_of_ints(pf_arena *arena, int32_t element, pf_ints dims,
                                     const int64_t *values)
{
    size_t count;
    Onnx__TensorProto *tensor = new_tensor(arena, element, dims, &count);
    for (size_t i = 0; i < count; i++)
        store_bits(tensor->raw_data.data, element, i,
                   pf_element_is_real(element) ? encode_real(element, (double)values[i])
                                               : (uint64_t)values[i]);
    return tensor;
}

bool pf_constant_of_tensor(pf_model *model, const Onnx__TensorProto *tensor, size_t max_count,
                           pf_arena *arena, pf_constant *constant)
{
    int64_t count;
    if (!tensor || pf_element_size(tensor->data_type) == 0 || !pf_tensor_count(tensor, &count))
        return false;
    *constant = (pf_constant){tensor->data_type, tensor->n_dims, tensor->dims, (size_t)count,
                              pf_tensor_read(model, tensor, max_count, arena)};
    return constant->bytes != NULL;
}

/* The tensor that a Constant node's one attribute stands for. */
static const Onnx__TensorProto *tensor_of_attribute(const Onnx__AttributeProto *attribute,
                                                    size_t max_count, pf_arena *arena)
{
    const pf_ints scalar = {0};
    if (pf_equal(attribute->name, "value"))
        return attribute->t;
    if (pf_equal(attribute->name, "value_int"))
        return pf_tensor_of_ints(arena, PF_INT64, scalar, &attribute->i);
    if (pf_equal(attribute->name, "value_float"))
        return pf_tensor_of_reals(arena, PF_FLOAT, scalar, &(double){attribute->f});
    if (pf_equal(attribute->name, "value_ints") && attribute->n_ints <= max_count)
        return pf_tensor_of_ints(
            arena, PF_INT64, (pf_ints){&(int64_t){(int64_t)attribute->n_ints}, 1}, attribute->ints);
    if (!pf_equal(attribute->name, "value_floats") || attribute->n_floats > max_count)
        return NULL;
    double *values = PF_NEW_ARRAY(arena, double, attribute->n_floats);
    for (size_t i = 0; i < attribute->n_floats; i++)
        values[i] = attribute->floats[i];
    return pf_tensor_of_reals(arena, PF_FLOAT,
                              (pf_ints){&(int64_t){(int64_t)attribute->n_floats}, 1}, values);
}

bool pf_value_is_overridable(const pf_value *value)
{
    const pf_graph *graph = value->scope->graph;
    return value->is_input &&
           (value->scope != graph->main ||
            graph->model->proto->ir_version >= PF_FIRST_IR_WITH_PLAIN_INITIALIZERS);
}

bool pf_constant_of(const pf_value *value, size_t max_count, pf_arena *arena, pf_constant *constant)
{
    for (int i = 0; i < MAX_IDENTITY_CHAIN && pf_node_is(pf_value_producer(value), "Identity"); i++)
        value = pf_node_input(value->producer, 0);
    if (!value || pf_value_is_overridable(value))
        return false;
    const Onnx__TensorProto *tensor = value->initializer;
    if (pf_node_is(value->producer, "Constant")) {
        const Onnx__NodeProto *node = value->producer->proto;
        if (node->n_attribute != 1 || pf_has_references(node))
            return false;
        tensor = tensor_of_attribute(node->attribute[0], max_count, arena);
    }
    return tensor &&
           pf_constant_of_tensor(value->scope->graph->model, tensor, max_count, arena, constant);
}
