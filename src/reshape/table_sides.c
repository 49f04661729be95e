/* A short table of the levels' own sides, by which deformable attention scales its offsets. */
#include <math.h>

#include "reshape/solver.h"

enum {
    SMALLEST_TELLING_SIDE = 8
};

/* Sets the two items to the sides of a feature map that had them. Coordinates put the width first,
 * so that is tried first. */
static bool find_sides(pf_solver *solver, const pf_dim *was, pf_dim *now)
{
    for (size_t height = 2; height-- > 0;) {
        for (size_t i = 0; i < solver->seen.count; i++) {
            const pf_type *map = solver->seen.items[i]->type;
            if (map->rank != 4 || !map->dims[2].term || !map->dims[3].term ||
                pf_traced(map->dims[2]) != was[height].offset ||
                pf_traced(map->dims[3]) != was[1 - height].offset)
                continue;
            now[height] = map->dims[2];
            now[1 - height] = map->dims[3];
            /* The input's own sides may scale pixels, which is not settled here. */
            const pf_quantity *side = pf_quantity_of(solver->plan, map->dims[2].term);
            return !side || !pf_dim_equal(side->variable, map->dims[2]);
        }
    }
    return false;
}

bool pf_rebuild_sides(pf_solver *solver, size_t slot)
{
    const pf_node *node = solver->step->node;
    const pf_type *type = pf_in(solver->step, slot);
    if (!solver->final || solver->leaks || !(pf_node_is(node, "Div") || pf_node_is(node, "Mul")) ||
        !pf_is_constant_input(solver, slot) || !pf_type_is_constant(type) || type->rank == 0 ||
        !pf_dim_is(type->dims[type->rank - 1], 2) || type->count > PF_MAX_LIST)
        return false;
    pf_list was = {.count = type->count}, now = was;
    bool telling = false, even = true;
    for (size_t i = 0; i < was.count; i++) {
        double side = pf_item_real(type->element, type->items[i]);
        if (!(side >= 1 && side <= INT32_MAX && side == floor(side)))
            return false;
        was.items[i] = pf_number((int64_t)side);
        telling = telling || side >= SMALLEST_TELLING_SIDE;
        even = even && pf_dim_equal(was.items[i], was.items[0]);
    }
    for (size_t i = 0; i < was.count; i += 2)
        if (!telling || even || !find_sides(solver, was.items + i, now.items + i))
            return false;
    for (size_t i = 0; i < now.count; i++)
        pf_guess(solver, now.items[i], "the sides of feature maps");
    pf_edit *edit = pf_edit_list(solver, "operand", SIZE_MAX, &was, &now);
    edit->slot = slot;
    edit->element = type->element;
    edit->rank = type->rank;
    memcpy(edit->scaled, type->dims, type->rank * sizeof(pf_dim));
    solver->step->inputs[slot] = pf_type_like(solver->algebra, type, type->element);
    return true;
}
