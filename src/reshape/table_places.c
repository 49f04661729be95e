/* What the places along an axis are: rows and columns, flattened and joined over several levels. */
#include "reshape/solver.h"

enum {
    MAX_NESTING = 8,
    MAX_LEVELS = 64,
    /* A side this long hides what padding and kernels add to a stride. */
    LONG_SIDE = 1 << 24,
};

typedef PF_VECTOR(pf_level) levels;

bool pf_places_move(pf_solver *solver, pf_dim size)
{
    const pf_term *term = size.term;
    bool compound = term && (term->kind == PF_TERM_SUM || term->kind == PF_TERM_PRODUCT);
    for (size_t i = 0; compound && i < term->count; i++)
        if (pf_places_move(solver, term->operands[i]))
            return true;
    return pf_changes(solver, size);
}

bool pf_is_batch(const pf_solver *solver, pf_dim size)
{
    const pf_quantity *quantity = pf_quantity_of(solver->plan, size.term);
    return quantity && quantity->value && quantity->value->is_input && quantity->axis == 0 &&
           pf_dim_equal(size, quantity->variable);
}

/* Notes in `context` the variable that it meets. */
static pf_dim lengthen(void *context, pf_dim variable)
{
    *(pf_dim *)context = variable;
    return pf_number(LONG_SIDE);
}

static pf_index index_of(pf_solver *solver, pf_dim size, size_t axis)
{
    pf_dim side = size;
    pf_dim places = pf_dim_substitute(solver->algebra, size, lengthen, &side);
    bool samples = size.term && !places.term && places.offset > 0 && places.offset <= LONG_SIDE;
    side = samples ? side : size;
    return (pf_index){
        .axis = axis,
        .traced = pf_traced(size),
        .size = pf_at_new_size(solver, size),
        .counts_places = size.term && !pf_is_batch(solver, size),
        .is_batch = pf_is_batch(solver, size),
        .traced_side = pf_traced(side),
        .stride = samples ? (LONG_SIDE + places.offset / 2) / places.offset : 1,
        .side_identity = side.term,
        .side = pf_at_new_size(solver, side),
    };
}

/* Whether they say more than the whole does. */
static bool are_proper(const pf_list *parts, pf_dim whole)
{
    for (size_t i = 0; parts && i < parts->count; i++)
        if (pf_dim_equal(parts->items[i], whole))
            return false;
    return parts != NULL;
}

typedef struct reading {
    pf_solver *solver;
    pf_arena *arena;
    pf_layout layout;
    pf_table *table;
    levels found;
    size_t axis, depth;
} reading;

static bool add_index(reading *state, pf_dim size)
{
    const pf_index index = index_of(state->solver, size, state->axis);
    for (size_t i = 0; i < state->found.count; i++) {
        pf_level *level = &state->found.items[i];
        if (level->rank == PF_MAX_RANK || index.traced < 1)
            return false;
        level->indices[level->rank++] = index;
    }
    return true;
}

static bool add_size(reading *state, pf_dim size);

static bool starts_its_axis(const reading *state, const pf_level *level)
{
    for (size_t i = 0; i < level->rank; i++)
        if (level->indices[i].axis == state->axis && !pf_dim_is(level->indices[i].size, 1))
            return false;
    return true;
}

/* Each part goes on from the indices so far, which all levels share. */
static bool add_levels(reading *state, const pf_list *parts)
{
    if (state->found.count > 1 || !starts_its_axis(state, state->found.items))
        return false;
    const pf_level shared = state->found.items[0];
    levels all = {0};
    state->table->joined_axis = state->axis;
    for (size_t i = 0; i < parts->count; i++) {
        state->found = (levels){0};
        PF_PUSH(state->arena, &state->found, shared);
        if (!add_size(state, parts->items[i]) || all.count > MAX_LEVELS)
            return false;
        for (size_t j = 0; j < state->found.count; j++)
            PF_PUSH(state->arena, &all, state->found.items[j]);
    }
    state->found = all;
    return true;
}

static void swap_last_sides(pf_list *factors)
{
    pf_dim *last = NULL;
    for (size_t i = factors->count; i-- > 0;) {
        if (!factors->items[i].term)
            continue;
        if (last) {
            pf_dim other = *last;
            *last = factors->items[i];
            factors->items[i] = other;
            return;
        }
        last = &factors->items[i];
    }
}

/* The height and width of a feature map with this area, or NULL. */
static const pf_dim *sides_of_map(pf_solver *solver, pf_dim area)
{
    for (size_t i = 0; i < solver->seen.count; i++) {
        const pf_type *type = solver->seen.items[i]->type;
        const pf_dim *sides = type->rank == 4 ? type->dims + 2 : NULL;
        if (sides && sides[0].term && sides[1].term &&
            pf_dim_equal(pf_dim_product(solver->algebra, sides, 2), area))
            return sides;
    }
    return NULL;
}

static bool add_factors(reading *state, pf_dim size)
{
    const pf_dim *sides =
        state->layout == PF_LAYOUT_AS_MAP ? sides_of_map(state->solver, size) : NULL;
    if (sides)
        return add_index(state, sides[0]) && add_index(state, sides[1]);
    pf_list factors = pf_factors_of(state->solver, size);
    if (!are_proper(&factors, size))
        return add_index(state, size);
    if (state->layout == PF_LAYOUT_TRANSPOSED)
        swap_last_sides(&factors);
    for (size_t i = 0; i < factors.count; i++)
        if (!pf_dim_is(factors.items[i], 1) && !add_size(state, factors.items[i]))
            return false;
    return true;
}

static bool add_size(reading *state, pf_dim size)
{
    if (state->layout == PF_LAYOUT_FLAT || !size.term || state->depth == MAX_NESTING)
        return add_index(state, size);
    const pf_list *parts = pf_parts_of(&state->solver->summands, size);
    state->depth++;
    bool added = are_proper(parts, size) ? add_levels(state, parts) : add_factors(state, size);
    state->depth--;
    return added;
}

/* What is remembered of a size need not add up to it at the traced size. */
static bool fills_axis(const reading *state, int64_t traced)
{
    int64_t total = 0;
    for (size_t i = 0; i < (state->table->joined_axis == state->axis ? state->found.count : 1);
         i++) {
        const pf_level *level = &state->found.items[i];
        int64_t length = 1;
        for (size_t j = 0; j < level->rank; j++)
            if (level->indices[j].axis == state->axis &&
                !pf_mul(length, level->indices[j].traced, &length))
                return false;
        if (!pf_add(total, length, &total))
            return false;
    }
    return total == traced;
}

bool pf_lay_out_table(pf_solver *solver, const pf_list *shape, pf_layout layout, pf_table *table,
                      pf_arena *arena)
{
    reading state = {.solver = solver, .arena = arena, .layout = layout, .table = table};
    PF_PUSH(arena, &state.found, (pf_level){0});
    for (; state.axis < shape->count; state.axis++) {
        pf_dim size = shape->items[state.axis];
        if (!add_size(&state, size) || !fills_axis(&state, pf_traced(size)))
            return false;
    }
    table->levels = state.found.items;
    table->level_count = state.found.count;
    return true;
}
