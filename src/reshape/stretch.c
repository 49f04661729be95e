/* Constants that an exporter expanded to the traced size, such as zeros or a class token. One that
 * is the same all along an axis can be expanded to any size there. */
#include "reshape/solver.h"

enum {
    MAX_CELLS = 1 << 22,
    MAX_CELLS_IN_ALL = 1 << 27,
};

/* Where a cell lies once the axes on which `seed` has size 1 are cut to their first place. */
static size_t first_copy(const pf_constant *constant, const int64_t *seed, size_t cell,
                         size_t *in_seed)
{
    size_t place = 0, stride = 1, seed_stride = 1;
    *in_seed = 0;
    for (size_t axis = constant->rank; axis-- > 0;) {
        size_t size = (size_t)constant->dims[axis], index = cell % size % (size_t)seed[axis];
        place += index * stride;
        *in_seed += index * seed_stride;
        cell /= size;
        stride *= size;
        seed_stride *= (size_t)seed[axis];
    }
    return place;
}

/* The constant cut to the sizes `seed`, or NULL unless it is copies of that. */
static Onnx__TensorProto *cut_to_seed(pf_solver *solver, const pf_value *value, const int64_t *seed)
{
    pf_arena *scratch = pf_arena_child(solver->arena);
    pf_constant constant;
    bool repeats = solver->cells_read < MAX_CELLS_IN_ALL &&
                   pf_constant_of(value, MAX_CELLS, scratch, &constant) && constant.count > 0;
    solver->cells_read += repeats ? constant.count : 0;
    size_t width = repeats ? pf_element_size(constant.element) : 0, in_seed = 0;
    uint8_t *bytes = pf_alloc(scratch, repeats ? constant.count : 0, width);
    for (size_t cell = 0; repeats && cell < constant.count; cell++) {
        const uint8_t *first = constant.bytes + first_copy(&constant, seed, cell, &in_seed) * width;
        repeats = memcmp(first, constant.bytes + cell * width, width) == 0;
        memcpy(bytes + in_seed * width, first, width);
    }
    Onnx__TensorProto *tensor = NULL;
    if (repeats) {
        pf_arena *arena = value->scope->graph->model->arena;
        tensor = pf_tensor_of_ints(arena, constant.element, (pf_ints){0}, &(int64_t){0});
        tensor->n_dims = constant.rank;
        tensor->dims = pf_copy(arena, seed, constant.rank, sizeof *seed);
        tensor->raw_data.len = (in_seed + 1) * width;
        tensor->raw_data.data = pf_copy(arena, bytes, in_seed + 1, width);
    }
    pf_arena_free(scratch);
    return tensor;
}

/* Stretches a constant input to `wanted`, counted from the last axis. A 1 is stretched only to a
 * batch, and only where the node does not broadcast. */
static bool stretch(pf_solver *solver, pf_step *step, size_t slot, const pf_type *wanted,
                    bool broadcasts)
{
    const pf_type *constant = pf_in(step, slot);
    if (!solver->final || !pf_is_constant_input(solver, slot) || !constant->ranked)
        return false;
    pf_list was = {.count = constant->rank}, now = was;
    int64_t seed[PF_MAX_RANK];
    bool stretched = false, cut = false;
    for (size_t axis = 0; axis < constant->rank; axis++) {
        size_t back = constant->rank - axis;
        pf_dim size = back <= wanted->rank ? wanted->dims[wanted->rank - back] : pf_number(0);
        was.items[axis] = now.items[axis] = constant->dims[axis];
        seed[axis] = constant->dims[axis].offset;
        if (constant->dims[axis].term || pf_traced(size) != seed[axis] ||
            !pf_places_move(solver, size) ||
            (seed[axis] == 1 && (broadcasts || !pf_is_batch(solver, size))))
            continue;
        cut = cut || seed[axis] > 1;
        stretched = true;
        seed[axis] = 1;
        now.items[axis] = size;
    }
    /* Where nodes make it and follow some sizes already, only the batch is left to stretch. */
    for (size_t axis = 0; axis < constant->rank; axis++)
        if (constant->dims[axis].term &&
            (cut || pf_dim_is_opaque(constant->dims[axis]) || !pf_node_is(step->node, "Concat")))
            return false;
    Onnx__TensorProto *tensor = cut ? cut_to_seed(solver, step->node->inputs[slot], seed) : NULL;
    if (!stretched || (cut && !tensor))
        return false;
    step->inputs[slot] = pf_type_new(solver->algebra, constant->element, now.count, now.items);
    pf_edit *edit = pf_edit_list(solver, "operand", SIZE_MAX, &was, &now);
    edit->kind = PF_EDIT_EXPAND;
    edit->slot = slot;
    edit->seed = tensor;
    return true;
}

/* The operand that the others must fit: the first whose sizes vary, and data before a table. */
static size_t leading_slot(const pf_solver *solver, const pf_step *step)
{
    size_t found = SIZE_MAX;
    for (size_t slot = step->proto->n_input; slot-- > 0;) {
        bool outranked = found != SIZE_MAX &&
                         pf_is_free_of_data(solver, step->node->inputs[slot]) &&
                         !pf_is_free_of_data(solver, step->node->inputs[found]);
        if (pf_in(step, slot)->ranked && !pf_type_is_static(pf_in(step, slot)) && !outranked)
            found = slot;
    }
    return found;
}

/* A table is rebuilt where it meets the data, and not while it is still being made. */
static void fit_operand(pf_solver *solver, pf_step *step, size_t slot, size_t leader,
                        const pf_type *wanted, bool broadcasts)
{
    bool meets_data = !pf_is_free_of_data(solver, step->node->inputs[leader]);
    bool stored = pf_type_is_static(pf_in(step, slot));
    if (stored && meets_data && pf_may_list_anchors(solver, slot, wanted) &&
        pf_rebuild_operand(solver, slot, wanted, broadcasts, NULL))
        return;
    if ((stored && stretch(solver, step, slot, wanted, broadcasts)) ||
        (meets_data && pf_rebuild_operand(solver, slot, wanted, broadcasts, NULL)))
        return;
    if (!stored)
        stretch(solver, step, slot, wanted, broadcasts);
}

void pf_examine_broadcast(pf_solver *solver, pf_step *step)
{
    size_t leader = leading_slot(solver, step);
    for (size_t slot = 0; slot < step->proto->n_input; slot++)
        if (!pf_rebuild_sides(solver, slot) && leader != SIZE_MAX)
            fit_operand(solver, step, slot, leader, pf_in(step, leader), true);
}

/* Nothing ties down a constant's size on the joined axis, but it may equal one that varies. */
static pf_dim joined_size(pf_solver *solver, const pf_step *step, size_t slot, size_t joined)
{
    const pf_type *constant = pf_in(step, slot);
    pf_dim size = pf_number(0);
    if (!pf_is_constant_input(solver, slot) || joined >= constant->rank ||
        constant->dims[joined].term || constant->dims[joined].offset <= 1)
        return size;
    int64_t own = constant->dims[joined].offset;
    for (size_t i = 0; i < step->proto->n_input; i++) {
        const pf_type *other = pf_in(step, i);
        if (joined < other->rank && other->dims[joined].term) {
            if (pf_traced(other->dims[joined]) == own)
                return other->dims[joined];
            pf_find_size(solver, own, joined, constant->rank, &size);
        }
    }
    return size;
}

/* Only the final round stretches, but the holes of later nodes are bound before it. */
static void foresee_stretch(pf_solver *solver, pf_step *step, size_t slot, size_t joined,
                            pf_dim like)
{
    const pf_type *constant = pf_in(step, slot);
    if (solver->final || !pf_type_is_static(constant) || !pf_places_move(solver, like))
        return;
    int64_t seed[PF_MAX_RANK];
    for (size_t axis = 0; axis < constant->rank; axis++)
        seed[axis] = axis == joined ? 1 : constant->dims[axis].offset;
    if (!cut_to_seed(solver, step->node->inputs[slot], seed))
        return;
    pf_type *stretched = pf_type_like(solver->algebra, constant, constant->element);
    stretched->dims[joined] = like;
    step->inputs[slot] = stretched;
}

void pf_examine_concat(pf_solver *solver, pf_step *step)
{
    size_t leader = leading_slot(solver, step), joined;
    const pf_type *varying = pf_in(step, leader);
    if (!pf_step_axis(step, 1, varying->rank, &joined))
        return;
    pf_type *wanted = pf_type_like(solver->algebra, varying, varying->element);
    pf_list parts = {0};
    for (size_t slot = 0; slot < step->proto->n_input; slot++) {
        pf_dim like = wanted->dims[joined] = joined_size(solver, step, slot, joined);
        foresee_stretch(solver, step, slot, joined, like);
        fit_operand(solver, step, slot, leader, wanted, false);
        if (like.term && pf_dim_equal(pf_in(step, slot)->dims[joined], like))
            pf_guess(solver, like, "the size of an earlier tensor");
        else if (like.term)
            pf_guess_literal(solver, like, "the size %" PRId64 " of '%s' on axis %zu",
                             pf_traced(like), step->node->inputs[slot]->name, joined);
        if (parts.count < PF_MAX_LIST && pf_in(step, slot)->rank == wanted->rank)
            parts.items[parts.count++] = pf_in(step, slot)->dims[joined];
    }
    pf_dim whole = pf_number(0);
    for (size_t i = 0; i < parts.count; i++)
        whole = pf_dim_add(solver->algebra, whole, parts.items[i]);
    pf_note_places(solver, &solver->summands, whole, &parts);
}

void pf_examine_recurrent(pf_solver *solver, pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    if (input->rank != 3)
        return;
    size_t batch = !pf_attribute_int(step->proto, "layout", 0);
    pf_dim wanted[3] = {0};
    wanted[batch] = input->dims[batch];
    for (size_t state = 5; state <= 6; state++)
        stretch(solver, step, state, &(pf_type){.ranked = true, .rank = 3, .dims = wanted}, false);
    if (pf_is_constant_input(solver, 4) && pf_type_changes(solver, input))
        pf_refuse(solver, "the constant '%s' holds the traced lengths",
                  step->node->inputs[4]->name);
}
