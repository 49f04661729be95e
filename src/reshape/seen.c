/* The sizes of earlier tensors, among which a guess looks for the source of a number. */
#include "reshape/solver.h"

enum {
    MAX_LOOK_BACK = 2048
};

static bool same_sizes(const pf_type *left, const pf_type *right)
{
    return left->rank == right->rank &&
           memcmp(left->dims, right->dims, left->rank * sizeof(pf_dim)) == 0;
}

void pf_see(pf_solver *solver, pf_value *value, const pf_type *type)
{
    const pf_values *seen = &solver->seen;
    if (type->ranked && !pf_type_is_static(type) &&
        (seen->count == 0 || !same_sizes(seen->items[seen->count - 1]->type, type)))
        PF_PUSH(solver->arena, &solver->seen, value);
}

/* The candidates in the order of preference, then NULL. */
static const pf_value *candidate(const pf_solver *solver, size_t index)
{
    if (index >= MAX_LOOK_BACK)
        return NULL;
    if (index < solver->inputs.count)
        return solver->inputs.items[index];
    index -= solver->inputs.count;
    return index < solver->seen.count ? solver->seen.items[solver->seen.count - 1 - index] : NULL;
}

static bool had_shape(const pf_type *type, const pf_list *sizes, const bool *open)
{
    bool varies = false;
    for (size_t i = 0; i < sizes->count; i++) {
        size_t back = sizes->count - i;
        if (!open[i])
            continue;
        if (back > type->rank || pf_traced(type->dims[type->rank - back]) != sizes->items[i].offset)
            return false;
        varies = varies || type->dims[type->rank - back].term;
    }
    return varies;
}

const pf_value *pf_find_shape(const pf_solver *solver, const pf_list *sizes, const bool *open,
                              pf_list *found)
{
    const pf_value *value;
    for (size_t i = 0; (value = candidate(solver, i)); i++) {
        const pf_type *type = value->type;
        if (!had_shape(type, sizes, open))
            continue;
        for (size_t axis = 0; axis < sizes->count; axis++)
            if (open[axis])
                found->items[axis] = type->dims[type->rank - (sizes->count - axis)];
        return value;
    }
    return NULL;
}

const pf_value *pf_find_size(const pf_solver *solver, int64_t size, size_t axis, size_t rank,
                             pf_dim *found)
{
    const pf_value *value;
    for (size_t i = 0; (value = candidate(solver, i)); i++) {
        const pf_type *type = value->type;
        for (size_t own = 0; own < type->rank; own++) {
            bool alike = rank == 0 || type->rank - own == rank - axis || (own == 0 && axis == 0);
            if (alike && type->dims[own].term && pf_traced(type->dims[own]) == size) {
                *found = type->dims[own];
                return value;
            }
        }
    }
    return NULL;
}

pf_dim pf_find_area(pf_solver *solver, int64_t area)
{
    const pf_value *value;
    for (size_t i = 0; (value = candidate(solver, i)); i++) {
        const pf_type *type = value->type;
        pf_dim found = type->rank < 2
                           ? pf_number(0)
                           : pf_dim_product(solver->algebra, type->dims + type->rank - 2, 2);
        if (found.term && pf_traced(found) == area)
            return found;
    }
    return pf_number(0);
}

void pf_remember_parts(pf_solver *solver, pf_map *map, pf_dim whole, const pf_list *parts)
{
    if (whole.term && parts->count > 1)
        *pf_map_slot_bytes(solver->arena, map, pf_copy(solver->arena, &whole, 1, sizeof whole),
                           sizeof whole) = pf_copy(solver->arena, parts, 1, sizeof *parts);
}

const pf_list *pf_parts_of(const pf_map *map, pf_dim whole)
{
    return pf_map_get_bytes(map, &whole, sizeof whole);
}
