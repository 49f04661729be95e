/* What surrounds a pool node: its operand, the Pad in front of it, and the model's exporter. */
#include <math.h>
#include <stdlib.h>

#include "recognise/recognisers.h"
#include "shape/infer.h"

enum {
    MAX_STEPS = 8, /* how far a search follows the graph */
    OPSET_PAD_INPUTS = 11,
};

static bool is_one_of(const pf_node *node, const char *const *op_types)
{
    for (; *op_types; op_types++)
        if (pf_node_is(node, *op_types))
            return true;
    return false;
}

/* After an unknown operator, the type can still be read off what uses the tensor. */
static int32_t element_by_use(const pf_value *value)
{
    static const char *const keep_type[] = {
        "MaxPool", "AveragePool", "LpPool",   "GlobalAveragePool",
        "Pad",     "Relu",        "Sigmoid",  "Flatten",
        "Reshape", "Conv",        "Identity", "Gemm",
        "Add",     "Mul",         "Concat",   "Transpose",
        "Neg",     NULL};
    static const char *const share_type[] = {"Conv", "Gemm", "Add", "Mul", "Concat", NULL};
    for (int step = 0; value && step < MAX_STEPS; step++) {
        if (pf_value_element(value) != PF_UNDEFINED)
            return pf_value_element(value);
        const pf_node *user = value->users.count > 0 ? value->users.items[0] : NULL;
        if (!user || !is_one_of(user, keep_type) || pf_node_input(user, 0) != value)
            break;
        if (is_one_of(user, share_type) && pf_value_element(pf_node_input(user, 1)) != PF_UNDEFINED)
            return pf_value_element(pf_node_input(user, 1));
        value = pf_node_output(user, 0);
    }
    return PF_UNDEFINED;
}

static int64_t known_size(const pf_value *value, size_t dimension)
{
    int64_t size = pf_value_size(value, dimension);
    return size > 0 && size <= PF_MAX_SIZE ? size : PF_DYNAMIC;
}

pf_operand pf_operand_of(const pf_value *value, size_t rank, bool channels_last)
{
    static const char *const non_negative[] = {"Relu", "Abs", "Sigmoid", "Exp", NULL};
    pf_operand operand = {.element = element_by_use(value), .channels_last = channels_last};
    operand.non_negative = is_one_of(value->producer, non_negative) || operand.element == PF_UINT8;
    operand.is_input = !value->producer || (pf_node_is(value->producer, "Pad") &&
                                            !pf_value_producer(pf_node_input(value->producer, 0)));
    operand.batch = known_size(value, 0);
    operand.channels = known_size(value, channels_last ? rank + 1 : 1);
    for (size_t i = 0; i < rank; i++)
        operand.sizes[i] = known_size(value, pf_tensor_axis(&operand, i));
    return operand;
}

static pf_fill fill_of(const pf_node *pad, pf_arena *scratch)
{
    if (!pf_attribute_is(pad->proto, "mode", "constant", "constant"))
        return pf_attribute_is(pad->proto, "mode", "", "edge") ? PF_FILL_EDGE : PF_FILL_NONE;
    double value = pf_attribute_float(pad->proto, "value", 0);
    if (pf_node_input(pad, 2) && !pf_value_scalar(pf_node_input(pad, 2), scratch, &value))
        return PF_FILL_NONE;
    if (value == 0)
        return signbit(value) ? PF_FILL_NEGATIVE_ZERO : PF_FILL_ZERO;
    int32_t element = pf_value_element(pf_node_output(pad, 0));
    return value <= pf_element_lowest(element) ? PF_FILL_LOWEST : PF_FILL_OTHER;
}

/* The amounts for all `rank` dimensions, begins then ends. */
static bool read_amounts(const pf_node *pad, size_t rank, pf_arena *scratch, int64_t *amounts)
{
    pf_ints pads = pf_attribute_ints(pad->proto, "pads"), axes = {NULL, rank};
    if (pad->scope->opset >= OPSET_PAD_INPUTS &&
        !pf_value_ints(pf_node_input(pad, 1), scratch, &pads))
        return false;
    if (pf_node_input(pad, 3) && !pf_value_ints(pf_node_input(pad, 3), scratch, &axes))
        return false;
    if (pads.count != 2 * axes.count)
        return false;
    for (size_t i = 0; i < axes.count; i++) {
        int64_t axis = axes.items ? axes.items[i] : (int64_t)i;
        axis += axis < 0 ? (int64_t)rank : 0;
        if (axis < 0 || axis >= (int64_t)rank)
            return false;
        amounts[axis] = pads.items[i];
        amounts[rank + (size_t)axis] = pads.items[axes.count + i];
    }
    return true;
}

pf_front_pad pf_front_pad_of(const pf_value *value, size_t rank, bool channels_last,
                             pf_arena *scratch)
{
    const pf_front_pad none = {0};
    const pf_node *pad = value->producer;
    size_t dimensions = rank + 2, first = channels_last ? 1 : 2;
    int64_t amounts[2 * (PF_MAX_AXES + 2)] = {0};
    if (!pf_node_is(pad, "Pad") || !pf_node_input(pad, 0) || pf_has_references(pad->proto) ||
        !read_amounts(pad, dimensions, scratch, amounts))
        return none;
    pf_front_pad front = {.fill = fill_of(pad, scratch), .shared = !pf_value_only_user(value)};
    for (size_t i = 0; i < 2 * dimensions; i++) {
        size_t dimension = i % dimensions;
        bool is_pooled = dimension >= first && dimension < first + rank;
        if (amounts[i] < 0 || amounts[i] > (is_pooled ? PF_MAX_EXTENT : 0))
            return none;
        if (is_pooled)
            (i < dimensions ? front.begin : front.end)[dimension - first] = amounts[i];
    }
    for (size_t i = 0; i < rank; i++)
        if (pf_value_size(pf_node_input(pad, 0), first + i) == 0)
            return none;
    return front.fill == PF_FILL_NONE ? none : front;
}

static bool is_zero_or_absent(const pf_value *value, pf_arena *scratch)
{
    double scalar;
    return !value || (pf_value_scalar(value, scratch, &scalar) && scalar == 0);
}

bool pf_has_zero_point(const pf_pool *pool, pf_arena *scratch)
{
    if (pool->dequantize)
        return !is_zero_or_absent(pf_node_input(pool->dequantize, 2), scratch);
    return pool->op == PF_OP_QLINEAR_AVERAGE_POOL &&
           !(is_zero_or_absent(pf_node_input(pool->node, 2), scratch) &&
             is_zero_or_absent(pf_node_input(pool->node, 4), scratch));
}

bool pf_has_negative_zero_point(const pf_pool *pool, pf_arena *scratch)
{
    if (!pool->dequantize && pool->op != PF_OP_QLINEAR_AVERAGE_POOL)
        return false;
    const pf_value *zero_point = pf_node_input(pool->dequantize ? pool->dequantize : pool->node, 2);
    double scalar;
    return zero_point && pf_value_scalar(zero_point, scratch, &scalar) && scalar < 0;
}

static bool has_kernel_of_one(const pf_node *convolution)
{
    const pf_value *weights = pf_node_input(convolution, 1);
    for (int64_t i = 2; i < pf_value_rank(weights); i++)
        if (pf_value_size(weights, (size_t)i) != 1)
            return false;
    return pf_value_rank(weights) != PF_UNKNOWN;
}

static bool reaches_convolution(const pf_value *value, int *budget)
{
    /* An optimiser removes these, or merges them into their neighbours. */
    static const char *const transparent[] = {"Identity", "Dropout", "Cast",    "Pad",
                                              "Mul",      "Div",     "Reshape", NULL};
    /* Functions are inlined, so what lies beyond one counts as a convolution. */
    if (!value || (value->is_output && value->scope->function))
        return value != NULL;
    for (size_t i = 0; i < value->users.count; i++) {
        const pf_node *user = value->users.items[i];
        if (--*budget < 0 || user->callee || (pf_node_is(user, "Conv") && !has_kernel_of_one(user)))
            return true;
        if (is_one_of(user, transparent) && reaches_convolution(pf_node_output(user, 0), budget))
            return true;
    }
    return false;
}

bool pf_feeds_spatial_convolution(const pf_value *value)
{
    int budget = MAX_STEPS * MAX_STEPS;
    return reaches_convolution(value, &budget);
}

bool pf_exported_by_torch_up_to(const pf_graph *graph, long major, long minor)
{
    const Onnx__ModelProto *model = graph->model->proto;
    const char *version = pf_or_empty(model->producer_version);
    char *end;
    long found_major = strtol(version, &end, 10);
    if (!pf_equal(model->producer_name, "pytorch") || end == version || *end != '.')
        return false;
    return found_major < major || (found_major == major && strtol(end + 1, NULL, 10) <= minor);
}
