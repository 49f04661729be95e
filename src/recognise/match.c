#include "recognise/match.h"

#include <math.h>

enum {
    MAX_TRIES = 256 /* candidates for an output; only a hostile file has more */
};

typedef struct matcher {
    const pf_draft *draft;
    pf_node *marked;
    pf_arena *arena;
    pf_map constants; /* the draft's, by name */
    pf_map bound;     /* from a name in the draft to the value in the graph */
    pf_nodes nodes;
    size_t tries;
} matcher;

static bool same_constant(const pf_constant *drafted, const pf_constant *found)
{
    if (drafted->element != found->element || drafted->rank != found->rank ||
        (drafted->rank > 0 &&
         memcmp(drafted->dims, found->dims, drafted->rank * sizeof(int64_t)) != 0))
        return false;
    /* Minus infinity is the lowest finite number in a model whose opset was raised later. */
    if (drafted->count == 1 && pf_constant_real(drafted, 0) == -INFINITY)
        return pf_constant_real(found, 0) <= pf_element_lowest(PF_FLOAT16);
    return memcmp(drafted->bytes, found->bytes, drafted->count * pf_element_size(found->element)) ==
           0;
}

static bool same_tensor(const matcher *state, const Onnx__TensorProto *drafted,
                        const Onnx__TensorProto *tensor, const pf_value *value)
{
    pf_model *model = state->marked->scope->graph->model;
    pf_constant wanted, found;
    return pf_constant_of_tensor(model, drafted, SIZE_MAX, state->arena, &wanted) &&
           (value ? pf_constant_of(value, wanted.count, state->arena, &found)
                  : pf_constant_of_tensor(model, tensor, wanted.count, state->arena, &found)) &&
           same_constant(&wanted, &found);
}

static bool same_attribute(const matcher *state, const Onnx__AttributeProto *drafted,
                           const Onnx__AttributeProto *found)
{
    if (drafted == found)
        return true;
    return found && !pf_attribute_is_reference(found) && drafted->i == found->i &&
           drafted->f == found->f && signbit(drafted->f) == signbit(found->f) &&
           drafted->n_ints == found->n_ints && drafted->s.len == found->s.len &&
           (found->n_ints == 0 ||
            memcmp(drafted->ints, found->ints, found->n_ints * sizeof(int64_t)) == 0) &&
           (found->s.len == 0 || memcmp(drafted->s.data, found->s.data, found->s.len) == 0) &&
           (!drafted->t || same_tensor(state, drafted->t, found->t, NULL));
}

static bool same_operator(const matcher *state, const Onnx__NodeProto *drafted, const pf_node *node)
{
    const Onnx__NodeProto *found = node->proto;
    if (node->callee || node->scope != state->marked->scope ||
        !pf_equal(drafted->op_type, found->op_type) || !pf_equal(drafted->domain, found->domain) ||
        drafted->n_input != found->n_input || drafted->n_output != found->n_output ||
        drafted->n_attribute != found->n_attribute)
        return false;
    for (size_t i = 0; i < drafted->n_attribute; i++)
        if (!same_attribute(state, drafted->attribute[i],
                            pf_attribute_find(found, drafted->attribute[i]->name)))
            return false;
    return true;
}

static bool bind_name(matcher *state, const char *name, pf_value *value)
{
    void **slot = pf_map_slot(state->arena, &state->bound, name);
    if (!*slot)
        *slot = value;
    return value && *slot == value;
}

static bool match_input(matcher *state, const char *name, pf_value *value)
{
    if (!*name || !value)
        return !*name && !value;
    const Onnx__TensorProto *constant = pf_map_get(&state->constants, name);
    if (constant)
        return same_tensor(state, constant, NULL, value);
    /* What the draft reads from the graph, such as a zero point, must be that very value. */
    bool is_from_graph = pf_scope_find(state->marked->scope, name) != NULL;
    return is_from_graph ? pf_equal(name, value->name) : bind_name(state, name, value);
}

/* The graph's node for a drafted one, known from a value that one of its outputs is bound to. */
static pf_node *counterpart(const matcher *state, const Onnx__NodeProto *drafted)
{
    for (size_t i = 0; i < drafted->n_output; i++) {
        const pf_value *value = pf_map_get(&state->bound, drafted->output[i]);
        if (value)
            return value->producer;
    }
    return NULL;
}

static bool match_node(matcher *state, const Onnx__NodeProto *drafted, pf_node *node)
{
    if (!same_operator(state, drafted, node) ||
        (drafted == state->draft->marked) != (node == state->marked))
        return false;
    for (size_t i = 0; i < drafted->n_output; i++)
        if (!bind_name(state, drafted->output[i], node->outputs[i]))
            return false;
    for (size_t i = 0; i < drafted->n_input; i++)
        if (!match_input(state, drafted->input[i], node->inputs[i]))
            return false;
    PF_PUSH(state->arena, &state->nodes, node);
    return true;
}

/* Goes backwards from the outputs, where each step has one candidate only. */
static bool match_backwards(matcher *state, pf_value *output, pf_value *indices)
{
    const pf_draft *draft = state->draft;
    state->bound = (pf_map){0};
    state->nodes.count = 0;
    bind_name(state, draft->pool->output->name, output);
    if (indices)
        bind_name(state, draft->pool->indices->name, indices);
    for (size_t i = draft->patch.nodes.count; i-- > 0;) {
        const Onnx__NodeProto *drafted = draft->patch.nodes.items[i];
        pf_node *node = counterpart(state, drafted);
        if (!node || !match_node(state, drafted, node))
            return false;
    }
    return true;
}

/* The values downstream of the marked node that stand where `name` does in the draft. */
static pf_values candidates_for(matcher *state, const char *name)
{
    const pf_draft *draft = state->draft;
    pf_map reached = {0}; /* from a name in the draft to its candidates */
    for (size_t i = 0; i < draft->patch.nodes.count; i++) {
        const Onnx__NodeProto *drafted = draft->patch.nodes.items[i];
        pf_nodes nodes = {0};
        if (drafted == draft->marked)
            PF_PUSH(state->arena, &nodes, state->marked);
        const pf_values *sources = NULL;
        for (size_t j = 0; !sources && nodes.count == 0 && j < drafted->n_input; j++)
            sources = pf_map_get(&reached, drafted->input[j]);
        for (size_t j = 0; sources && j < sources->count; j++) {
            const pf_nodes *users = &sources->items[j]->users;
            for (size_t k = 0; k < users->count && nodes.count < MAX_TRIES; k++)
                if (same_operator(state, drafted, users->items[k]))
                    PF_PUSH(state->arena, &nodes, users->items[k]);
        }
        for (size_t j = 0; nodes.count > 0 && j < drafted->n_output; j++) {
            pf_values *values = PF_NEW(state->arena, pf_values);
            for (size_t k = 0; k < nodes.count; k++)
                if (pf_node_output(nodes.items[k], j))
                    PF_PUSH(state->arena, values, nodes.items[k]->outputs[j]);
            *pf_map_slot(state->arena, &reached, drafted->output[j]) = values;
        }
    }
    const pf_values *found = pf_map_get(&reached, name);
    return found ? *found : (pf_values){0};
}

static bool was_matched(const matcher *state, const pf_node *node)
{
    for (size_t i = 0; i < state->nodes.count; i++)
        if (state->nodes.items[i] == node)
            return true;
    return false;
}

/* If something else read the marked node's own outputs, the form could not be replaced whole. */
static bool is_self_contained(const matcher *state, const pf_match *match)
{
    for (size_t i = 0; i < state->marked->proto->n_output; i++) {
        const pf_value *value = state->marked->outputs[i];
        if (value == match->output || value == match->indices)
            continue;
        for (size_t j = 0; j < value->users.count; j++)
            if (!was_matched(state, value->users.items[j]))
                return false;
        if (value->is_output)
            return false;
    }
    return true;
}

static bool try_outputs(matcher *state, pf_value *output, pf_value *indices, pf_match *match)
{
    if (state->tries++ >= MAX_TRIES || !match_backwards(state, output, indices))
        return false;
    *match = (pf_match){pf_map_get(&state->bound, state->draft->pool->input->name), output, indices,
                        state->nodes};
    return match->input && was_matched(state, state->marked) && is_self_contained(state, match);
}

bool pf_match_draft(const pf_draft *draft, pf_node *marked, pf_arena *arena, pf_match *match)
{
    matcher state = {.draft = draft, .marked = marked, .arena = arena};
    for (size_t i = 0; i < draft->patch.constants.count; i++) {
        Onnx__TensorProto *tensor = draft->patch.constants.items[i];
        *pf_map_slot(arena, &state.constants, tensor->name) = tensor;
    }
    const pf_pool *pool = draft->pool;
    pf_values outputs = candidates_for(&state, pool->output->name);
    pf_values indices = pool->indices ? candidates_for(&state, pool->indices->name)
                                      : (pf_values){(pf_value *[]){NULL}, 1, 1};
    for (size_t i = 0; i < outputs.count; i++)
        for (size_t j = 0; j < indices.count; j++)
            if (try_outputs(&state, outputs.items[i], indices.items[j], match))
                return true;
    return false;
}
