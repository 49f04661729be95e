#include "target/operand.h"

#include <math.h>

#include "op/read.h"
#include "rule/optimised.h"
#include "shape/type.h"

enum {
    MAX_STEPS = 8,    /* how far the search for a type follows the graph */
    MAX_REMOVED = 64, /* nodes and calls in a row that are seen past */
    MAX_BESIDE = 512, /* other readers and calls that are weighed for one pool */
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

static bool undoes_transpose(const pf_node *second, const pf_node *first)
{
    pf_ints there = pf_attribute_ints(first->proto, "perm");
    pf_ints back = pf_attribute_ints(second->proto, "perm");
    bool undoes = there.count == back.count;
    for (size_t i = 0; undoes && i < back.count; i++)
        undoes = (uint64_t)back.items[i] < there.count && there.items[back.items[i]] == (int64_t)i;
    return undoes;
}

/* The input of the node in front, where this node undoes that one. Else NULL. */
static const pf_value *restored_by(const pf_node *node)
{
    static const char *const regroups[] = {"Reshape", "Squeeze", "Unsqueeze", "Flatten", NULL};
    const pf_node *first = pf_value_producer(pf_node_input(node, 0));
    const pf_value *input = first ? pf_node_input(first, 0) : NULL;
    if (!input)
        return NULL;
    if (pf_node_is(node, "Transpose"))
        return pf_node_is(first, "Transpose") && undoes_transpose(node, first) ? input : NULL;
    bool regroups_twice = pf_node_is_one_of(node, regroups) && pf_node_is_one_of(first, regroups);
    return regroups_twice && pf_same_sizes(input, pf_node_output(node, 0)) ? input : NULL;
}

/* The input that the node merely hands on, or NULL. A Cast counts, since a Pad is fused past it. */
static const pf_value *handed_on(const pf_node *node, pf_arena *scratch)
{
    static const char *const always[] = {"Dropout", "Cast", "CastLike", NULL};
    if (pf_node_is_one_of(node, always))
        return pf_node_input(node, 0);
    const pf_value *kept = pf_operand_beside_neutral(node, scratch);
    return kept ? kept : pf_handed_on(node, scratch);
}

/* By name, since a staged patch has copies of the values that it reads. */
static const pf_value *argument_for(const pf_node *call, const pf_value *parameter)
{
    for (size_t i = 0; i < parameter->scope->inputs.count; i++)
        if (pf_equal(parameter->scope->inputs.items[i]->name, parameter->name))
            return pf_node_input(call, i);
    return NULL;
}

static bool is_lone_part(const pf_node *node)
{
    static const char *const of_parts[] = {"Concat", "Split", "Sum", "Max", "Min", "Mean", NULL};
    return pf_node_is_one_of(node, of_parts) && node->proto->n_output == 1 &&
           (node->proto->n_input == 1 || pf_node_is(node, "Split"));
}

/* The branch of an If whose condition is constant, which gets inlined. NULL for other nodes. */
static const pf_scope *branch_taken(const pf_node *node, pf_arena *scratch)
{
    double condition;
    if (!pf_node_is(node, "If") || !pf_value_scalar(pf_node_input(node, 0), scratch, &condition))
        return NULL;
    return pf_node_subscope(node, condition != 0 ? "then_branch" : "else_branch");
}

typedef enum sharing {
    ALONE,
    LOOSE, /* with nodes that an optimiser may drop, or that may come to equal the pool */
    FIRM,
} sharing;

typedef struct trail {
    pf_arena *scratch;
    int *fuel; /* for the readers and calls beside the way */
    int steps;
    bool shared;         /* by any other node, as the file stands */
    bool weighs_readers; /* the next two are worked out */
    sharing sharing;
    const pf_node *pool; /* the first that reads a value on the way */
} trail;

static void share(trail *state, sharing level)
{
    state->sharing = level > state->sharing ? level : state->sharing;
}

/* Optimisers make one node of equal ones that read the same value. A rewrite keeps a pool's kernel
 * and strides, and may change all else. */
static sharing sharing_between(const pf_node *left, const pf_node *right, pf_arena *scratch)
{
    pf_intent one, other;
    pf_error unused;
    if (pf_intent_read(left->proto, &one, &unused) != PF_READ ||
        pf_intent_read(right->proto, &other, &unused) != PF_READ || one.kind != other.kind ||
        one.rank != other.rank)
        return FIRM;
    for (size_t i = 0; i < one.rank; i++)
        if (one.axes[i].kernel != other.axes[i].kernel ||
            one.axes[i].stride != other.axes[i].stride)
            return FIRM;
    pf_text key = {.arena = scratch}, other_key = {.arena = scratch};
    pf_intent_add_to_key(&one, &key);
    pf_intent_add_to_key(&other, &other_key);
    return memcmp(key.bytes, other_key.bytes, key.length) == 0 ? ALONE : LOOSE;
}

static void weigh_readers(const pf_value *value, const pf_node *passed, trail *state);

static void weigh_reader(const pf_node *reader, const pf_value *value, trail *state)
{
    const pf_value *output = pf_node_output(reader, 0);
    if (reader->callee) {
        for (size_t i = 0; i < reader->callee->inputs.count; i++)
            if (pf_node_input(reader, i) && pf_equal(reader->inputs[i]->name, value->name))
                weigh_readers(reader->callee->inputs.items[i], NULL, state);
    } else if (pf_operator_of(reader->proto) != PF_OP_NONE) {
        state->pool = state->pool ? state->pool : reader;
        if (reader != state->pool)
            share(state, sharing_between(reader, state->pool, state->scratch));
    } else if (pf_node_is(reader, "Shape") || pf_node_is(reader, "Size")) {
        share(state, value->type && pf_type_is_static(value->type) ? ALONE : LOOSE);
    } else if (output && handed_on(reader, state->scratch)) {
        weigh_readers(output, NULL, state);
    } else {
        share(state, reader->proto->n_output > 1 || pf_value_is_used(output) ? FIRM : LOOSE);
    }
}

/* All but `passed`, which leads to the pool. Readers that are not reached may be anything. */
static void weigh_readers(const pf_value *value, const pf_node *passed, trail *state)
{
    if (value->is_output && value->scope == value->scope->graph->main)
        share(state, FIRM);
    for (size_t i = 0; i < value->users.count && state->sharing != FIRM; i++) {
        if (--*state->fuel < 0) {
            share(state, LOOSE);
            return;
        }
        if (value->users.items[i] != passed)
            weigh_reader(value->users.items[i], value, state);
    }
}

/* How much a pool has to fear from what a call hands it. */
static int danger_of(const pf_value *source, const trail *state)
{
    const pf_node *pad = source->producer;
    if (!pad || !pf_node_is(pad, "Pad") || !pf_node_input(pad, 0) ||
        (state->weighs_readers ? state->sharing == FIRM : state->shared))
        return 0;
    if (!pf_front_pad_is_fusable(
            &(pf_front_pad){.fill = pf_fill_of(pad, state->scratch, &(double){0})}))
        return 1;
    return 2 + !pf_operand_of(pad->inputs[0], 0, false).non_negative +
           2 * (state->sharing == ALONE);
}

static const pf_value *trace(const pf_value *value, const pf_node *passed, const pf_node *call,
                             trail *state);

/* The call with the most dangerous Pad stands for all. */
static const pf_value *trace_callers(const pf_value *parameter, trail *state)
{
    const pf_nodes *callers = &parameter->scope->callers;
    const pf_value *worst = parameter;
    const trail start = *state;
    int most = 0;
    for (size_t i = 0; i<callers->count && * state->fuel> 0; i++) {
        trail further = start;
        --*state->fuel;
        const pf_value *argument = argument_for(callers->items[i], parameter);
        const pf_value *source =
            argument ? trace(argument, callers->items[i], NULL, &further) : parameter;
        int danger = danger_of(source, &further);
        if (danger > most) {
            most = danger;
            worst = source;
            *state = further;
        }
    }
    return worst;
}

/* Goes back past one node or a pair, and leaves the farther in `*passed`. NULL if they stay. */
static const pf_value *step_back(const pf_value *value, const pf_node **passed, trail *state)
{
    const pf_node *node = *passed = value->producer;
    const pf_value *next = node && value->slot == 0 ? handed_on(node, state->scratch) : NULL;
    if (next || !node || !state->weighs_readers)
        return next;
    const pf_scope *branch = branch_taken(node, state->scratch);
    if (branch)
        return value->slot < branch->outputs.count ? branch->outputs.items[value->slot] : NULL;
    next = restored_by(node);
    if (next)
        *passed = node->inputs[0]->producer;
    else if (is_lone_part(node))
        next = pf_node_input(node, 0);
    /* Simplifiers remove all of these, but runtimes only a pair of Transposes. */
    if (next && !pf_node_is(node, "Transpose"))
        share(state, LOOSE);
    return next;
}

/* `passed` reads the value on the way to the pool, and `call` has been entered from its output. */
static const pf_value *trace(const pf_value *value, const pf_node *passed, const pf_node *call,
                             trail *state)
{
    for (const pf_value *next; state->steps++ < MAX_REMOVED; value = next) {
        state->shared |= value->users.count + value->is_output > 1;
        if (state->weighs_readers)
            weigh_readers(value, passed, state);
        const pf_node *node = value->producer;
        const pf_scope *callee = node ? node->callee : NULL;
        if (callee && value->slot < callee->outputs.count) {
            const pf_value *inner = trace(callee->outputs.items[value->slot], NULL, node, state);
            if (inner->scope != callee || !(next = argument_for(node, inner)))
                return inner;
            passed = node;
        } else if (!(next = step_back(value, &passed, state))) {
            break;
        }
    }
    return !call && value->is_input ? trace_callers(value, state) : value;
}

const pf_value *pf_source_of(const pf_value *value, bool *shared, pf_arena *scratch)
{
    trail state = {scratch, &(int){MAX_REMOVED}, .weighs_readers = false};
    value = trace(value, NULL, NULL, &state);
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
    const pf_node *pad = NULL;
    *unpadded = pf_operand_of(value, rank, channels_last);
    const pf_scope *scope = value->scope; /* which may be a patch's stage */
    if (!pf_graph_may_have(scope->graph, "Pad") && !pf_graph_may_have(scope->root->graph, "Pad"))
        return front;
    for (int i = 0; i < MAX_REMOVED && (i == 0 || pf_front_pad_is_fusable(&front)); i++) {
        trail way = {scratch, &(int){MAX_BESIDE}, .weighs_readers = true};
        pad = trace(value, pad, NULL, &way)->producer;
        pf_front_pad next = pf_as_front_pad(pad, rank, channels_last, scratch);
        next.shared = way.sharing != ALONE;
        /* Whatever fuses one Pad goes on to fuse the one before it. */
        if (next.fill == PF_FILL_NONE || (i > 0 && !pf_front_pad_is_fusable(&next)))
            break;
        if (i == 0)
            front = (pf_front_pad){next.fill, next.shared, .loosely_shared = way.sharing == LOOSE};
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
