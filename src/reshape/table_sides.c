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
        pf_list sides = {.count = 2, .items = {was[height], was[1 - height]}}, found = sides;
        const pf_value *like = pf_find_shape(solver, &sides, (const bool[]){true, true}, &found);
        now[height] = found.items[0];
        now[1 - height] = found.items[1];
        if (like)
            return !like->is_input;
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
