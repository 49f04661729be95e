/* Topological order, by a search with its own stack, since a chain of nodes can be any length. */
#include "graph/graph.h"

typedef enum mark {
    UNSEEN,
    OPEN,
    PLACED,
} mark;

typedef struct visit {
    pf_node *node;
    size_t next_read; /* counts its inputs, then its captures */
} visit;

typedef struct sorter {
    pf_arena *arena;
    size_t lowest_id;
    unsigned char *marks;
    PF_VECTOR(visit) stack;
} sorter;

static unsigned char *mark_of(const sorter *state, const pf_node *node)
{
    return &state->marks[node->id - state->lowest_id];
}

/* The next node of the same scope that the visited one reads from and that is not yet placed. */
static pf_node *next_unplaced_source(const sorter *state, visit *current)
{
    const pf_node *node = current->node;
    size_t inputs = node->proto->n_input;
    while (current->next_read < inputs + node->captures.count) {
        size_t i = current->next_read++;
        pf_node *source =
            pf_value_producer(i < inputs ? node->inputs[i] : node->captures.items[i - inputs]);
        if (source && source->scope == node->scope && *mark_of(state, source) != PLACED)
            return source;
    }
    return NULL;
}

static void open_node(sorter *state, pf_node *node)
{
    *mark_of(state, node) = OPEN;
    PF_PUSH(state->arena, &state->stack, (visit){node, 0});
}

static bool place(sorter *state, pf_node *node, pf_nodes *sorted, pf_error *error)
{
    open_node(state, node);
    while (state->stack.count > 0) {
        visit *current = &state->stack.items[state->stack.count - 1];
        pf_node *source = next_unplaced_source(state, current);
        if (!source) {
            *mark_of(state, current->node) = PLACED;
            PF_PUSH(state->arena, sorted, current->node);
            state->stack.count--;
        } else if (*mark_of(state, source) == OPEN) {
            pf_error_set(error, POOLFIX_ERROR_MODEL, "it depends on its own output");
            pf_error_at_node(error, source);
            return false;
        } else {
            open_node(state, source);
        }
    }
    return true;
}

bool pf_scope_sorted(const pf_scope *scope, pf_arena *arena, pf_nodes *sorted, pf_error *error)
{
    *sorted = (pf_nodes){0};
    if (!scope->first)
        return true;
    sorter state = {.arena = arena, .lowest_id = scope->first->id};
    size_t highest_id = 0;
    PF_EACH_NODE(node, scope) {
        state.lowest_id = node->id < state.lowest_id ? node->id : state.lowest_id;
        highest_id = node->id > highest_id ? node->id : highest_id;
        sorted->capacity++;
    }
    sorted->items = PF_NEW_ARRAY(arena, pf_node *, sorted->capacity);
    state.marks = PF_NEW_ARRAY(arena, unsigned char, highest_id - state.lowest_id + 1);
    PF_EACH_NODE(node, scope)
        if (*mark_of(&state, node) == UNSEEN && !place(&state, node, sorted, error))
            return false;
    return true;
}
