#include "shape/downstream.h"

pf_values pf_all_values(const pf_graph *graph, pf_arena *arena)
{
    pf_values all = {PF_NEW_ARRAY(arena, pf_value *, graph->value_count), 0, graph->value_count};
    for (size_t i = 0; i < graph->scopes.count; i++) {
        const pf_scope *scope = graph->scopes.items[i];
        for (size_t j = 0; j < scope->inputs.count; j++)
            PF_PUSH(arena, &all, scope->inputs.items[j]);
        PF_EACH_NODE(node, scope)
            for (size_t j = 0; j < node->proto->n_output; j++)
                if (node->outputs[j])
                    PF_PUSH(arena, &all, node->outputs[j]);
    }
    return all;
}

typedef struct search {
    pf_arena *arena;
    bool (*stops)(const pf_value *value);
    bool *values, *nodes;
    pf_map entered, left; /* sets of scopes */
    pf_map results;       /* from a value's id to the scopes that have it as an output */
    pf_values pending;
} search;

static void reach(search *state, pf_value *value)
{
    if (!value || state->values[value->id] || (state->stops && state->stops(value)))
        return;
    state->values[value->id] = true;
    PF_PUSH(state->arena, &state->pending, value);
}

static bool is_first_time(search *state, pf_map *set, const pf_scope *scope)
{
    if (pf_map_get_bytes(set, &scope, sizeof scope))
        return false;
    const pf_scope **key = pf_copy(state->arena, &scope, 1, sizeof scope);
    *pf_map_slot_bytes(state->arena, set, key, sizeof scope) = key;
    return true;
}

static void enter(search *state, const pf_scope *scope)
{
    if (scope && is_first_time(state, &state->entered, scope))
        for (size_t i = 0; i < scope->inputs.count; i++)
            reach(state, scope->inputs.items[i]);
}

static void reach_node(search *state, const pf_node *node)
{
    if (!node || state->nodes[node->id])
        return;
    state->nodes[node->id] = true;
    for (size_t i = 0; i < node->proto->n_output; i++)
        reach(state, node->outputs[i]);
    for (size_t i = 0; i < node->subscopes.count; i++)
        enter(state, node->subscopes.items[i]);
    enter(state, node->callee);
}

static void leave(search *state, const pf_scope *scope)
{
    if (!is_first_time(state, &state->left, scope))
        return;
    reach_node(state, scope->owner);
    for (size_t i = 0; i < scope->callers.count; i++)
        reach_node(state, scope->callers.items[i]);
}

static void index_results(search *state, const pf_graph *graph)
{
    for (size_t i = 0; i < graph->scopes.count; i++) {
        pf_scope *scope = graph->scopes.items[i];
        for (size_t j = 0; scope != graph->main && j < scope->outputs.count; j++) {
            const size_t *id = &scope->outputs.items[j]->id;
            pf_scopes **list =
                (pf_scopes **)pf_map_slot_bytes(state->arena, &state->results, id, sizeof *id);
            *list = *list ? *list : PF_NEW(state->arena, pf_scopes);
            PF_PUSH(state->arena, *list, scope);
        }
    }
}

/* One pass is enough for a single scope in order, and misses the cache less than a search. */
static void sweep(search *state, const pf_scope *scope)
{
    PF_EACH_NODE(node, scope) {
        bool is_reached = false;
        for (size_t i = 0; !is_reached && i < node->proto->n_input; i++)
            is_reached = node->inputs[i] && state->values[node->inputs[i]->id];
        for (size_t i = 0; is_reached && i < node->proto->n_output; i++)
            reach(state, node->outputs[i]);
        state->pending.count = 0;
    }
}

bool *pf_mark_downstream(const pf_graph *graph, const pf_values *sources,
                         bool (*stops)(const pf_value *value), pf_arena *arena)
{
    search state = {.arena = arena,
                    .values = PF_NEW_ARRAY(arena, bool, graph->value_count),
                    .nodes = PF_NEW_ARRAY(arena, bool, graph->node_count)};
    if (sources->count > 0)
        index_results(&state, graph);
    for (size_t i = 0; i < sources->count; i++)
        reach(&state, sources->items[i]);
    state.stops = stops;
    if (state.pending.count > 0 && graph->scopes.count == 1 && !graph->main->may_be_unsorted)
        sweep(&state, graph->main);
    while (state.pending.count > 0) {
        const pf_value *value = state.pending.items[--state.pending.count];
        for (size_t i = 0; i < value->users.count; i++)
            reach_node(&state, value->users.items[i]);
        const pf_scopes *scopes = pf_map_get_bytes(&state.results, &value->id, sizeof value->id);
        for (size_t i = 0; scopes && i < scopes->count; i++)
            leave(&state, scopes->items[i]);
    }
    return state.values;
}
