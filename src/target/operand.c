#include "target/operand.h"

#include <math.h>

#include "op/read.h"
#include "shape/type.h"

enum {
    MAX_STEPS = 8,    /* how far the search for a type follows the graph */
    MAX_REMOVED = 64, /* nodes and calls in a row that are seen past */
};

bool pf_node_is_one_of(const pf_node *node, const char *const *op_types)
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
        if (!user || !pf_node_is_one_of(user, keep_type) || pf_node_input(user, 0) != value)
            break;
        if (pf_node_is_one_of(user, share_type) &&
            pf_value_element(pf_node_input(user, 1)) != PF_UNDEFINED)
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
    operand.non_negative =
        pf_node_is_one_of(value->producer, non_negative) || operand.element == PF_UINT8;
    operand.batch = known_size(value, 0);
    operand.channels = known_size(value, channels_last ? rank + 1 : 1);
    for (size_t i = 0; i < rank; i++)
        operand.sizes[i] = known_size(value, pf_tensor_axis(&operand, i));
    return operand;
}

static bool is_number(const pf_value *value, double number, pf_arena *scratch)
{
    double scalar;
    return pf_value_scalar(value, scratch, &scalar) && scalar == number;
}

bool pf_have_one_shape(const pf_value *left, const pf_value *right)
{
    bool same = pf_value_rank(left) != PF_UNKNOWN && pf_value_rank(left) == pf_value_rank(right) &&
                left->type && right->type;
    for (size_t i = 0; same && i < left->type->rank; i++)
        same = pf_dim_equal(left->type->dims[i], right->type->dims[i]);
    return same;
}

static bool keeps_order(const pf_node *transpose)
{
    pf_ints order = pf_attribute_ints(transpose->proto, "perm");
    for (size_t i = 0; i < order.count; i++)
        if (order.items[i] != (int64_t)i)
            return false;
    return order.count > 0;
}

/* The input that the node merely hands on, or NULL. A Cast counts, since a Pad is fused past it. */
static const pf_value *handed_on(const pf_node *node, pf_arena *scratch)
{
    static const char *const always[] = {"Identity", "Dropout", "Cast", "CastLike", NULL};
    static const char *const if_same_shape[] = {"Expand", "Reshape", "Slice", NULL};
    const pf_value *first = pf_node_input(node, 0), *second = pf_node_input(node, 1);
    bool adds = pf_node_is(node, "Add"), multiplies = pf_node_is(node, "Mul");
    if ((adds || multiplies) && is_number(first, multiplies, scratch))
        return second;
    if (adds || multiplies || pf_node_is(node, "Sub") || pf_node_is(node, "Div"))
        return is_number(second, multiplies || pf_node_is(node, "Div"), scratch) ? first : NULL;
    bool is_idle = pf_node_is_one_of(node, always) ||
                   (pf_node_is(node, "Transpose") && keeps_order(node)) ||
                   (pf_node_is_one_of(node, if_same_shape) &&
                    pf_have_one_shape(first, pf_node_output(node, 0)));
    return is_idle ? first : NULL;
}

static const pf_value *argument_for(const pf_node *call, const pf_value *parameter)
{
    for (size_t i = 0; i < parameter->scope->inputs.count; i++)
        if (parameter->scope->inputs.items[i] == parameter)
            return pf_node_input(call, i);
    return NULL;
}

typedef struct trail {
    pf_arena *scratch;
    int budget;
    bool shared;
} trail;

/* `call` has been entered from its output. Without one, any call that has a Pad stands for all. */
static const pf_value *trace(const pf_value *value, const pf_node *call, trail *state)
{
    for (const pf_value *next; state->budget-- > 0; value = next) {
        state->shared |= value->users.count + value->is_output > 1;
        const pf_node *node = value->producer;
        const pf_scope *callee = node ? node->callee : NULL;
        if (callee && value->slot < callee->outputs.count) {
            const pf_value *inner = trace(callee->outputs.items[value->slot], node, state);
            if (!(next = argument_for(node, inner)) || inner->scope != callee)
                return inner;
        } else if (!node || value->slot > 0 || !(next = handed_on(node, state->scratch))) {
            break;
        }
    }
    const pf_nodes *callers = &value->scope->callers;
    for (size_t i = 0; !call && value->is_input && i < callers->count && state->budget > 0; i++) {
        trail further = *state;
        const pf_value *argument = argument_for(callers->items[i], value);
        const pf_value *source = argument ? trace(argument, NULL, &further) : value;
        if (pf_node_is(source->producer, "Pad") && !further.shared)
            return source;
        state->budget = further.budget;
    }
    return value;
}

const pf_value *pf_source_of(const pf_value *value, bool *shared, pf_arena *scratch)
{
    trail state = {scratch, MAX_REMOVED, false};
    value = trace(value, NULL, &state);
    *shared = state.shared;
    return value;
}

const pf_node *pf_reader_of(const pf_value *value, pf_arena *scratch)
{
    const pf_node *reader = pf_value_only_user(value);
    for (int i = 0; reader && i < MAX_REMOVED && handed_on(reader, scratch); i++)
        reader = pf_value_only_user(pf_node_output(reader, 0));
    return reader;
}

pf_fill pf_fill_of(const pf_node *pad, pf_arena *scratch, double *number)
{
    const char *mode = pf_read_string(pad, "mode", scratch);
    *number = 0;
    if (!pf_equal(mode, "constant") || !pf_read_number(pad, "value", scratch, number))
        return pf_equal(mode, "edge") ? PF_FILL_EDGE : PF_FILL_NONE;
    if (*number == 0)
        return signbit(*number) ? PF_FILL_NEGATIVE_ZERO : PF_FILL_ZERO;
    int32_t element = element_by_use(pf_node_output(pad, 0));
    return *number <= pf_element_lowest(element) ? PF_FILL_LOWEST : PF_FILL_OTHER;
}

pf_front_pad pf_as_front_pad(const pf_node *pad, size_t rank, bool channels_last, pf_arena *scratch)
{
    const pf_front_pad none = {0};
    size_t dimensions = rank + 2, first = channels_last ? 1 : 2;
    pf_pad read;
    if (!pf_node_is(pad, "Pad") || !pf_node_input(pad, 0) ||
        !pf_read_pad(pad, dimensions, scratch, &read))
        return none;
    pf_front_pad front = {.fill = pf_fill_of(pad, scratch, &(double){0})};
    for (size_t i = 0; i < 2 * dimensions; i++) {
        size_t dimension = i % dimensions;
        bool is_pooled = dimension >= first && dimension < first + rank;
        if (read.amounts[i] < 0 || read.amounts[i] > (is_pooled ? PF_MAX_EXTENT : 0))
            return none;
        if (is_pooled)
            (i < dimensions ? front.margins.begin : front.margins.end)[dimension - first] =
                read.amounts[i];
    }
    for (size_t i = 0; i < rank; i++)
        if (pf_value_size(pf_node_input(pad, 0), first + i) == 0)
            return none;
    return front.fill == PF_FILL_NONE ? none : front;
}

pf_front_pad pf_front_pad_of(const pf_value *value, size_t rank, bool channels_last,
                             pf_arena *scratch, pf_operand *unpadded)
{
    pf_front_pad front = {0};
    *unpadded = pf_operand_of(value, rank, channels_last);
    for (int i = 0; i < MAX_REMOVED && (i == 0 || pf_front_pad_is_fusable(&front)); i++) {
        bool shared;
        const pf_node *pad = pf_source_of(value, &shared, scratch)->producer;
        pf_front_pad next = pf_as_front_pad(pad, rank, channels_last, scratch);
        next.shared = shared;
        /* Whatever fuses one Pad goes on to fuse the one before it. */
        if (next.fill == PF_FILL_NONE || (i > 0 && !pf_front_pad_is_fusable(&next)))
            break;
        if (i == 0)
            front = (pf_front_pad){.fill = next.fill, .shared = shared};
        for (size_t axis = 0; axis < rank; axis++) {
            front.margins.begin[axis] += next.margins.begin[axis];
            front.margins.end[axis] += next.margins.end[axis];
            if (unpadded->sizes[axis] != PF_DYNAMIC)
                unpadded->sizes[axis] -= next.margins.begin[axis] + next.margins.end[axis];
        }
        value = pf_node_input(pad, 0);
        unpadded->non_negative = pf_operand_of(value, 0, false).non_negative;
    }
    return front;
}

const pf_value *pf_dynamic_input(const pf_graph *graph)
{
    for (size_t i = 0; i < graph->main->inputs.count; i++) {
        const pf_value *input = graph->main->inputs.items[i];
        bool has_batch = pf_value_rank(input) >= 3;
        for (int64_t axis = has_batch; axis < pf_value_rank(input); axis++)
            if (pf_value_size(input, (size_t)axis) == PF_UNKNOWN)
                return input;
    }
    return NULL;
}
