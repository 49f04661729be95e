/* Moves of the data that exporters spell with places: torch.roll, by which windows are shifted, and
 * as_strided. */
#include "reshape/solver.h"

typedef struct stretch {
    size_t axis;
    int64_t start, end;
} stretch;

static bool read_one(const pf_solver *solver, const pf_node *node, size_t slot, int64_t *number)
{
    const pf_type *type = pf_old_type(solver, pf_node_input(node, slot));
    *number = type->count == 1 ? type->items[0].offset : *number;
    return !pf_node_input(node, slot) || (type->count == 1 && pf_type_is_constant(type) &&
                                          !solver->from_input[node->inputs[slot]->id]);
}

/* Which cells of the data a Slice took at the traced size. */
static bool read_stretch(const pf_solver *solver, const pf_node *node, const pf_value *data,
                         stretch *found)
{
    int64_t axis = 0, step = 1;
    if (!pf_node_is(node, "Slice") || pf_node_input(node, 0) != data || node->proto->n_input < 3 ||
        !read_one(solver, node, 1, &found->start) || !read_one(solver, node, 2, &found->end) ||
        !read_one(solver, node, 3, &axis) || !read_one(solver, node, 4, &step) || step != 1 ||
        !pf_resolve_axis(axis, data->type->rank, &found->axis))
        return false;
    int64_t size = pf_traced(data->type->dims[found->axis]);
    found->start += found->start < 0 ? pf_max(size, 0) : 0;
    found->end = found->end < 0 ? found->end + pf_max(size, 0) : pf_min(found->end, size);
    return size > 0;
}

/* A roll is two Slices, joined the other way round. The cut counts from the nearer end. One in the
 * middle is rather half of the axis. */
static bool examine_roll(pf_solver *solver, pf_step *step)
{
    const pf_value *data = pf_node_input(step->node, 0), *part = pf_node_output(step->node, 0);
    const pf_node *join = pf_value_only_user(part);
    stretch tail = {0}, head = {0};
    pf_slicing was;
    if (!data || !data->type || !pf_node_is(join, "Concat") || join->proto->n_input != 2 ||
        !read_stretch(solver, pf_value_producer(join->inputs[0]), data, &tail) ||
        !read_stretch(solver, pf_value_producer(join->inputs[1]), data, &head) ||
        !pf_read_slicing(step, &was) || tail.axis != head.axis)
        return false;
    pf_dim size = data->type->dims[tail.axis];
    int64_t cut = tail.start, rest = pf_traced(size) - cut;
    if (!size.term || head.start != 0 || head.end != cut || tail.end != cut + rest || cut < 1 ||
        rest < 1 || (cut - rest <= 1 && rest - cut <= 1))
        return false;
    bool is_tail = part == join->inputs[0];
    pf_slicing now = was;
    pf_dim *bound = is_tail ? now.starts.items : now.ends.items;
    if (bound->offset > 0) {
        pf_guess_literal(solver, size, "the shift by %" PRId64, pf_min(cut, rest));
        pf_guess(solver, size, "a shift by %" PRId64, pf_min(cut, rest));
        *bound = pf_number(cut < rest ? cut : -rest);
    }
    if (is_tail && pf_changes(solver, size) && now.ends.items[0].offset < INT32_MAX)
        now.ends.items[0] = pf_number(pf_in(step, 2)->element == PF_INT32 ? INT32_MAX : INT64_MAX);
    if (pf_changes(solver, size)) {
        pf_edit_list(solver, "starts", 1, &was.starts, &now.starts);
        pf_edit_list(solver, "ends", 2, &was.ends, &now.ends);
    }
    bool is_short = is_tail == (rest < cut);
    pf_dim shift = pf_number(pf_min(cut, rest));
    pf_set_size(solver, tail.axis, is_short ? shift : pf_dim_sub(solver->algebra, size, shift));
    return true;
}

void pf_examine_shift(pf_solver *solver, pf_step *step)
{
    if (solver->leaks || !examine_roll(solver, step))
        pf_examine_slice(solver, step);
}

static bool counts_from_zero(pf_solver *solver, const pf_value *value)
{
    pf_arena *scratch = pf_arena_child(solver->arena);
    const pf_array *array = pf_evaluate(value, solver->old_types, &solver->cells_computed, scratch);
    bool counts = array != NULL;
    for (size_t i = 0; counts && i < array->count; i++)
        counts = array->cells[i] == (double)i;
    pf_arena_free(scratch);
    return counts;
}

/* dynamo writes as_strided as a Gather from the flattened tensor. Where that takes every cell in
 * order, it only restores the shape, and becomes a Reshape. */
bool pf_restores_shape(pf_solver *solver, pf_step *step)
{
    const pf_node *flatten = pf_value_producer(pf_node_input(step->node, 0));
    const pf_type *flat = pf_in(step, 0), *indices = pf_in(step, 1);
    if (solver->leaks || !pf_node_is(flatten, "Reshape") || !pf_node_input(flatten, 0) ||
        flat->rank != 1 || !flat->dims[0].term || !pf_is_constant_input(solver, 1) ||
        !pf_type_is_static(indices))
        return false;
    const pf_type *whole = flatten->inputs[0]->type;
    pf_list was = {.count = indices->rank}, now = was;
    for (size_t axis = 0; axis < was.count; axis++) {
        if (whole->rank != was.count || pf_traced(whole->dims[axis]) != indices->dims[axis].offset)
            return false;
        was.items[axis] = indices->dims[axis];
        now.items[axis] = whole->dims[axis];
    }
    if (was.count < 2 || !counts_from_zero(solver, step->node->inputs[1]))
        return false;
    pf_edit *edit = pf_edit_list(solver, "shape", SIZE_MAX, &was, &now);
    edit->slot = 1;
    for (size_t axis = 0; axis < now.count; axis++)
        pf_set_size(solver, axis, now.items[axis]);
    return true;
}
