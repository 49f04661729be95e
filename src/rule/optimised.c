#include "rule/optimised.h"

#include "shape/infer.h"
#include "shape/type.h"

enum {
    MAX_STEPS = 64,    /* nodes and calls in a row that are seen past */
    MAX_READERS = 256, /* a constant may have thousands */
};

bool pf_same_sizes(const pf_value *left, const pf_value *right)
{
    bool same = pf_value_rank(left) != PF_UNKNOWN && pf_value_rank(left) == pf_value_rank(right) &&
                left->type && right->type;
    for (size_t i = 0; same && i < left->type->rank; i++)
        same = pf_dim_equal(left->type->dims[i], right->type->dims[i]);
    return same;
}

static bool is_number(const pf_value *value, double number, pf_arena *scratch)
{
    double scalar;
    return pf_value_scalar(value, scratch, &scalar) && scalar == number;
}

static bool keeps_order(const pf_node *transpose)
{
    pf_ints order = pf_attribute_ints(transpose->proto, "perm");
    for (size_t i = 0; i < order.count; i++)
        if (order.items[i] != (int64_t)i)
            return false;
    return order.count > 0;
}

static bool steps_forwards(const pf_node *slice, pf_arena *scratch)
{
    pf_ints steps = {0};
    bool forwards = !pf_node_input(slice, 4) || pf_value_ints(slice->inputs[4], scratch, &steps);
    for (size_t i = 0; forwards && i < steps.count; i++)
        forwards = steps.items[i] > 0;
    return forwards;
}

static bool keeps_first_input(const pf_node *node, pf_arena *scratch)
{
    const pf_value *input = pf_node_input(node, 0), *output = pf_node_output(node, 0);
    if (pf_node_is(node, "Dropout"))
        return !pf_node_input(node, 2) || is_number(node->inputs[2], 0, scratch);
    if (pf_node_is(node, "Cast") || pf_node_is(node, "CastLike"))
        return pf_value_element(input) && pf_value_element(input) == pf_value_element(output);
    if (pf_node_is(node, "Expand") || pf_node_is(node, "Reshape"))
        return pf_same_sizes(input, output);
    if (pf_node_is(node, "Slice"))
        return pf_same_sizes(input, output) && steps_forwards(node, scratch);
    return pf_node_is(node, "Identity") || (pf_node_is(node, "Transpose") && keeps_order(node));
}

const pf_value *pf_operand_beside_neutral(const pf_node *node, pf_arena *scratch)
{
    const pf_value *first = pf_node_input(node, 0), *second = pf_node_input(node, 1);
    bool adds = pf_node_is(node, "Add"), multiplies = pf_node_is(node, "Mul");
    bool divides = pf_node_is(node, "Div");
    if ((adds || multiplies) && is_number(first, multiplies, scratch))
        return second;
    bool computes = adds || multiplies || divides || pf_node_is(node, "Sub");
    return computes && is_number(second, multiplies || divides, scratch) ? first : NULL;
}

const pf_value *pf_handed_on(const pf_node *node, pf_arena *scratch)
{
    const pf_value *kept = pf_operand_beside_neutral(node, scratch);
    if (!kept)
        return keeps_first_input(node, scratch) ? pf_node_input(node, 0) : NULL;
    /* Even a single number can add axes to what it is broadcast with. */
    const pf_value *neutral = pf_node_input(node, kept == pf_node_input(node, 0));
    return pf_value_rank(neutral) <= pf_max(pf_value_rank(kept), 0) ? kept : NULL;
}

static size_t position_in(const pf_values *values, const pf_value *value)
{
    size_t position = 0;
    while (position < values->count && values->items[position] != value)
        position++;
    return position;
}

static const pf_call_chain *enter(const pf_sight *sight, const pf_node *call,
                                  const pf_call_chain *outer)
{
    return pf_copy(sight->arena, &(pf_call_chain){call, outer}, 1, sizeof *outer);
}

static const pf_value *argument_for(const pf_node *call, const pf_value *parameter)
{
    return call->callee == parameter->scope && parameter->is_input
               ? pf_node_input(call, position_in(&parameter->scope->inputs, parameter))
               : NULL;
}

/* The same tensor one step earlier. Its value is NULL if there is no such step. */
static pf_place step_back(const pf_sight *sight, pf_place place)
{
    const pf_value *value = place.value;
    const pf_node *node = value->producer;
    if (!node)
        return place.calls ? (pf_place){argument_for(place.calls->call, value), place.calls->outer}
                           : (pf_place){0};
    if (node->callee && sight->through_calls && value->slot < node->callee->outputs.count)
        return (pf_place){node->callee->outputs.items[value->slot],
                          enter(sight, node, place.calls)};
    return (pf_place){value->slot == 0 ? pf_handed_on(node, sight->arena) : NULL, place.calls};
}

pf_place pf_origin_of(const pf_sight *sight, pf_place place)
{
    for (int i = 0; i < MAX_STEPS; i++) {
        const pf_place earlier = step_back(sight, place);
        if (!earlier.value)
            break;
        place = earlier;
    }
    return place;
}

typedef struct walk {
    const pf_sight *sight;
    int budget;
    pf_neighbours found;
    size_t uses;
} walk;

static void walk_back(walk *state, pf_place place)
{
    if (!place.value || state->budget-- <= 0)
        return;
    const pf_value *value = place.value;
    if (value->producer && !value->producer->callee)
        PF_PUSH(state->sight->arena, &state->found, (pf_neighbour){value->producer, place.calls});
    walk_back(state, step_back(state->sight, place));
    const pf_nodes *callers = &value->scope->callers;
    bool asks_callers = state->sight->through_calls && value->is_input && !place.calls;
    for (size_t i = 0; asks_callers && i < callers->count && state->budget > 0; i++)
        walk_back(state, (pf_place){argument_for(callers->items[i], value), NULL});
}

pf_neighbours pf_producers_of(const pf_sight *sight, pf_place place)
{
    walk state = {.sight = sight, .budget = MAX_STEPS};
    walk_back(&state, place);
    return state.found;
}

static void walk_on(walk *state, pf_place place);

static void walk_into(walk *state, const pf_node *call, pf_place argument)
{
    const pf_values *parameters = &call->callee->inputs;
    for (size_t slot = 0; slot < parameters->count; slot++)
        if (pf_node_input(call, slot) == argument.value)
            walk_on(state,
                    (pf_place){parameters->items[slot], enter(state->sight, call, argument.calls)});
}

/* Of the uses behind several calls, each call has only its own. */
static void walk_out(walk *state, pf_place result)
{
    const pf_scope *scope = result.value->scope;
    size_t slot = position_in(&scope->outputs, result.value), before = state->uses, most = 0;
    if (!scope->function || !state->sight->through_calls) {
        state->uses++;
        return;
    }
    if (result.calls) {
        walk_on(state, (pf_place){pf_node_output(result.calls->call, slot), result.calls->outer});
        return;
    }
    for (size_t i = 0; i < scope->callers.count && state->budget > 0; i++) {
        state->uses = 0;
        walk_on(state, (pf_place){pf_node_output(scope->callers.items[i], slot), NULL});
        most = state->uses > most ? state->uses : most;
    }
    state->uses = before + most;
}

/* A stage has copies of the values at its edge, which the graph's own nodes know only by name. */
static bool hands_on(const pf_node *node, const pf_value *value, pf_arena *scratch)
{
    const pf_value *handed = pf_handed_on(node, scratch);
    return handed && pf_equal(handed->name, value->name);
}

static void walk_on(walk *state, pf_place place)
{
    const pf_value *value = place.value;
    if (!value || state->budget-- <= 0)
        return;
    for (size_t i = 0; i < value->users.count && state->budget-- > 0; i++) {
        const pf_node *user = value->users.items[i];
        if (user->callee && state->sight->through_calls) {
            walk_into(state, user, place);
            continue;
        }
        PF_PUSH(state->sight->arena, &state->found, (pf_neighbour){user, place.calls});
        if (hands_on(user, value, state->sight->arena))
            walk_on(state, (pf_place){pf_node_output(user, 0), place.calls});
        else
            state->uses++;
    }
    if (value->is_output)
        walk_out(state, place);
}

pf_neighbours pf_readers_of(const pf_sight *sight, pf_place place, size_t *count)
{
    walk state = {.sight = sight, .budget = MAX_READERS};
    walk_on(&state, place);
    *count = state.uses;
    return state.found;
}
