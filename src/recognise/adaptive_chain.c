/* The nodes that dynamo writes for an adaptive average whose size does not divide:
 *
 *     Transpose, GatherND, Transpose     every window, as rows x taps x columns x taps
 *     ReduceMean                         if all windows have one size; or else
 *     Where, Gather, Gather, Add, Div    surplus taps zeroed, then a sum, one tap at a time */
#include "recognise/adaptive.h"
#include "shape/infer.h"

/* The windows' own dimensions, counted from the last. */
enum {
    ROW_TAPS = -3,
    COLUMN_TAPS = -1,
    MAX_TERMS = 1 << 22,
};

/* One term of the sum. */
typedef struct tap {
    pf_node *row, *column; /* the Gathers that pick it */
    int64_t at[2];
} tap;

typedef struct walk {
    const pf_search *search;
    pf_nodes nodes;
    pf_chain chain;
    PF_VECTOR(tap) taps; /* last first */
} walk;

/* The producer of `value`, if it is such a node in the chain's scope. */
static pf_node *step_to(walk *state, const pf_value *value, const char *op_type)
{
    pf_node *node = pf_value_producer(value);
    if (!pf_node_is(node, op_type) || node->scope != state->nodes.items[0]->scope ||
        pf_has_references(node->proto))
        return NULL;
    PF_PUSH(state->search->scratch, &state->nodes, node);
    return node;
}

static bool read_tap(walk *state, const pf_value *term)
{
    tap found = {.column = step_to(state, term, "Gather")};
    found.row = found.column ? step_to(state, pf_node_input(found.column, 0), "Gather") : NULL;
    if (!found.row)
        return false;
    const pf_node *gathers[] = {found.row, found.column};
    for (size_t i = 0; i < PF_COUNT(gathers); i++) {
        const pf_value *index = pf_node_input(gathers[i], 1);
        pf_ints number;
        if (pf_value_rank(index) != 0 || !pf_value_ints(index, state->search->scratch, &number) ||
            number.count != 1 || number.items[0] < 0 || number.items[0] >= MAX_TERMS)
            return false;
        found.at[i] = number.items[0];
    }
    PF_PUSH(state->search->scratch, &state->taps, found);
    return true;
}

/* The tensor whose taps are summed, each once and in order. */
static const pf_value *read_sum(walk *state, const pf_value *sum)
{
    for (pf_node *add; (add = step_to(state, sum, "Add")); sum = pf_node_input(add, 0))
        if (!pf_value_only_user(sum) || !read_tap(state, pf_node_input(add, 1)))
            return NULL;
    if (!read_tap(state, sum))
        return NULL;
    const tap *last = &state->taps.items[0];
    const pf_value *windows = pf_node_input(last->row, 0);
    int64_t *taps = state->chain.taps, left = (int64_t)state->taps.count;
    taps[0] = last->at[0] + 1;
    taps[1] = last->at[1] + 1;
    if (taps[0] * taps[1] != left)
        return NULL;
    for (const tap *each = last; left-- > 0; each++)
        if (each->at[0] != left / taps[1] || each->at[1] != left % taps[1] ||
            pf_node_input(each->row, 0) != windows)
            return NULL;
    return windows;
}

static const pf_value *read_masks(walk *state, const pf_value *windows)
{
    for (size_t i = 0; i < PF_COUNT(state->chain.masks); i++) {
        const pf_node *where = step_to(state, windows, "Where");
        double fill;
        if (!where)
            break;
        state->chain.masks[i] = pf_node_input(where, 0);
        if (!state->chain.masks[i] ||
            !pf_value_scalar(pf_node_input(where, 1), state->search->scratch, &fill) || fill != 0)
            return NULL;
        windows = pf_node_input(where, 2);
    }
    return windows;
}

/* Whether the Transpose moves its first `moved` dimensions to the end, of `rank` in all. */
static bool rotates(const pf_node *transpose, size_t moved, size_t rank)
{
    pf_ints order = pf_attribute_ints(transpose->proto, "perm");
    for (size_t i = 0; i < order.count; i++)
        if (order.items[i] != (int64_t)((i + moved) % rank))
            return false;
    return order.count == rank;
}

/* The pool's input. `*rank` becomes that of the windows. */
static pf_value *read_gather(walk *state, const pf_value *windows, int64_t *rank)
{
    const pf_node *back = step_to(state, windows, "Transpose");
    const pf_node *gather = back ? step_to(state, pf_node_input(back, 0), "GatherND") : NULL;
    const pf_node *forth = gather ? step_to(state, pf_node_input(gather, 0), "Transpose") : NULL;
    if (!forth || pf_attribute_int(gather->proto, "batch_dims", 0) != 0)
        return NULL;
    pf_value *input = pf_node_input(forth, 0);
    int64_t input_rank = pf_value_rank(input);
    if (input_rank == PF_UNKNOWN)
        input_rank = 4;
    *rank = input_rank + 2;
    state->chain.index = pf_node_input(gather, 1);
    bool fits = (input_rank == 3 || input_rank == 4) && state->chain.index &&
                rotates(forth, (size_t)input_rank - 2, (size_t)input_rank) &&
                rotates(back, 4, (size_t)*rank);
    return fits ? input : NULL;
}

static bool is_axis(int64_t axis, int64_t from_end, int64_t rank)
{
    return axis == from_end || axis == from_end + rank;
}

static bool reduces_taps(const walk *state, const pf_node *last, int64_t rank)
{
    for (size_t i = 0; i < state->taps.count; i++) {
        const tap *each = &state->taps.items[i];
        if (!is_axis(pf_attribute_int(each->row->proto, "axis", 0), ROW_TAPS, rank) ||
            !is_axis(pf_attribute_int(each->column->proto, "axis", 0), COLUMN_TAPS, rank - 1))
            return false;
    }
    if (state->chain.divisor)
        return true;
    pf_ints axes = pf_attribute_ints(last->proto, "axes");
    if (pf_node_input(last, 1) &&
        !pf_value_ints(pf_node_input(last, 1), state->search->scratch, &axes))
        return false;
    return pf_attribute_int(last->proto, "keepdims", 1) == 0 && axes.count == 2 &&
           is_axis(axes.items[0], ROW_TAPS, rank) && is_axis(axes.items[1], COLUMN_TAPS, rank);
}

static void list_nodes(const walk *state, pf_site *site)
{
    const pf_search *search = state->search;
    pf_map listed = {0};
    for (size_t i = 0; i < state->nodes.count; i++) {
        pf_node *node = state->nodes.items[i];
        void **slot = pf_map_slot_bytes(search->scratch, &listed, &node->id, sizeof node->id);
        if (!*slot)
            PF_PUSH(search->arena, &site->nodes, node);
        *slot = node;
    }
}

static bool has_dynamic_windows(const pf_pool *pool)
{
    for (size_t i = 0; i < pool->intent.rank; i++)
        if (pool->counts[i].computed ||
            (pool->intent.axes[i].adaptive > 0 && pf_adaptive_size(pool, i) == PF_DYNAMIC))
            return true;
    return false;
}

bool pf_recognise_adaptive_chain(const pf_search *search, pf_node *node, pf_site *site)
{
    bool is_sum = pf_node_is(node, "Div");
    if ((!is_sum && !pf_node_is(node, "ReduceMean")) || !pf_node_output(node, 0))
        return false;
    walk state = {.search = search};
    PF_PUSH(search->scratch, &state.nodes, node);
    const pf_value *windows = pf_node_input(node, 0);
    if (is_sum) {
        state.chain.divisor = pf_node_input(node, 1);
        windows = state.chain.divisor ? read_masks(&state, read_sum(&state, windows)) : NULL;
    }
    int64_t rank = 0;
    pf_pool pool = {.intent = {.kind = PF_AVERAGE, .rank = 2},
                    .node = node,
                    .input = read_gather(&state, windows, &rank),
                    .output = pf_node_output(node, 0)};
    if (!pool.input || !reduces_taps(&state, node, rank) ||
        !pf_read_chain(search, &state.chain, &pool))
        return false;

    pf_adaptive_find_nones(&pool);
    *site = (pf_site){.pool = pool};
    list_nodes(&state, site);
    if (has_dynamic_windows(&pool))
        pf_adaptive_finish(search, site, PF_FLAW_BAKED_SIZE,
                           "this adaptive pool has the window lengths of the traced size baked in");
    else
        pf_adaptive_finish(search, site, PF_FLAW_BULKY,
                           pf_format(search->arena,
                                     "this adaptive pool is %zu nodes around a GatherND",
                                     site->nodes.count));
    return true;
}
