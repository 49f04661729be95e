/* Positions on an axis whose size changes: Slice's bounds, Split's sizes, indices and counts. */
#include "recognise/source.h"
#include "reshape/solver.h"

enum {
    NEAR_THE_END = 2,
    WIDEST_MARGIN = 4,
    SMALLEST_TELLING_SIZE = 16, /* smaller numbers match some size by chance */
    FEW_INDICES = 4,
};

typedef struct sliced_axis {
    pf_dim size;
    int64_t traced;
    size_t axis, rank;
} sliced_axis;

static sliced_axis axis_of(const pf_type *type, size_t axis)
{
    return (sliced_axis){type->dims[axis], pf_traced(type->dims[axis]), axis, type->rank};
}

/* Such as the number of boxes that are kept. `size` is one of the first input's. */
static bool is_counted_at_run_time(const pf_solver *solver, pf_dim size)
{
    return pf_dim_is_opaque(size) && pf_is_loose_input(solver, 0);
}

static bool find_seam(pf_solver *solver, const sliced_axis *along, int64_t position, pf_dim *seam)
{
    const pf_list *parts = pf_parts_of(&solver->summands, along->size);
    *seam = pf_number(0);
    for (size_t i = 0; parts && i < parts->count && pf_traced(*seam) != position; i++)
        *seam = pf_dim_add(solver->algebra, *seam, parts->items[i]);
    return pf_traced(*seam) == position;
}

/* As in x[:, :, : y.size(2)]. Without such a line, half an axis is likelier to be just that than
 * the size of a pooled tensor. */
static bool source_names_a_size(const pf_solver *solver)
{
    return pf_source_reads_size(solver->step->node, solver->arena) &&
           !pf_source_divides(solver->step->node, solver->arena);
}

/* What a position counted from the start was probably computed from. */
static pf_dim explain(pf_solver *solver, const sliced_axis *along, int64_t position)
{
    pf_algebra *algebra = solver->algebra;
    int64_t left = along->traced - position;
    pf_dim found;
    if (solver->final && pf_source_spells(solver->step->node, position, solver->arena))
        return pf_number(position);
    if (position > 0 && left == 0)
        return pf_guess(solver, along->size, "the end of the axis");
    if (position <= 1 || !solver->final)
        return pf_number(position);
    if (find_seam(solver, along, position, &found))
        return pf_guess(solver, found, "the place where two tensors were joined");
    const pf_value *like = pf_find_size(solver, position, along->axis, along->rank, &found);
    bool is_half = position == along->traced / 2;
    bool is_margin = left > 0 && pf_source_subtracts(solver->step->node, left, solver->arena);
    if (like && !is_margin && (!is_half || source_names_a_size(solver)))
        return pf_guess(solver, found, "the size of '%s'", like->name);
    if (is_half && !is_margin)
        return pf_guess(solver, pf_dim_div(algebra, along->size, pf_number(2)), "half of the axis");
    if (is_margin || (left > 0 && left <= NEAR_THE_END && left < position))
        return pf_guess(solver, pf_dim_sub(algebra, along->size, pf_number(left)),
                        "a place counted from the end");
    if (position >= SMALLEST_TELLING_SIZE && (like = pf_find_size(solver, position, 0, 0, &found)))
        return pf_guess(solver, found, "a size of '%s'", like->name);
    pf_guess_literal(solver, along->size, "the position %" PRId64 " on axis %zu", position,
                     along->axis);
    return pf_number(position);
}

/* On a short side, 1 is the middle as well, and neither reading is the likelier. */
static void doubt_one(pf_solver *solver, const sliced_axis *along, int64_t position)
{
    if (position != 1 || along->traced / 2 != 1 || along->axis < 2 || !solver->final ||
        pf_source_spells(solver->step->node, position, solver->arena))
        return;
    if (!solver->leaks &&
        pf_changes(solver, pf_dim_div(solver->algebra, along->size, pf_number(2))))
        pf_refuse(solver, "the position 1 on axis %zu may be a literal or half of the axis",
                  along->axis);
    else
        pf_guess_literal(solver, along->size, "the position 1 on axis %zu", along->axis);
}

/* Where a stretch of a forced length starts. */
static pf_dim place(pf_solver *solver, const sliced_axis *along, int64_t start, int64_t end,
                    pf_dim length)
{
    pf_algebra *algebra = solver->algebra;
    pf_dim spare = pf_dim_sub(algebra, along->size, length);
    int64_t after = along->traced - end;
    if (start == 0 || !along->size.term || !solver->final)
        return pf_number(start);
    if (after == 0)
        return pf_guess(solver, spare, "the last part of the axis");
    if (after != start && after != start + 1)
        return explain(solver, along, start);
    return pf_guess(solver, pf_dim_div(algebra, spare, pf_number(2)), "a crop of the centre");
}

static void settle_stretch(pf_solver *solver, const sliced_axis *along, size_t index, pf_dim *start,
                           pf_dim *end)
{
    pf_algebra *algebra = solver->algebra;
    int64_t first = start->offset, last = end->offset, after = along->traced - last;
    pf_dim length;
    if (pf_settled(solver, index, last - first, &length)) {
        *start = place(solver, along, first, last, length);
        *end = pf_dim_add(algebra, *start, length);
    } else if (along->size.term && first > 0 && after == first) {
        *end = pf_guess(solver, pf_dim_sub(algebra, along->size, *start), "a margin on both sides");
    } else if (along->size.term) {
        *start = explain(solver, along, first);
        *end = explain(solver, along, last);
        doubt_one(solver, along, last);
    }
    solver->opened[index]->only_whole = !along->size.term;
    if (solver->final)
        pf_fill_hole(solver, index, pf_dim_sub(algebra, *end, *start));
}

/* As in x[..., -h:]. Other bounds that count from the end are margins, and need no size. */
static pf_dim explain_from_end(pf_solver *solver, const sliced_axis *along, pf_dim bound)
{
    pf_dim found;
    bool telling = solver->final && !bound.term && bound.offset < -WIDEST_MARGIN &&
                   bound.offset >= -along->traced;
    const pf_value *like =
        telling ? pf_find_size(solver, -bound.offset, along->axis, along->rank, &found) : NULL;
    return like ? pf_guess(solver, pf_dim_sub(solver->algebra, pf_number(0), found),
                           "the size of '%s'", like->name)
                : bound;
}

void pf_examine_slice(pf_solver *solver, pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_slicing was;
    if (!pf_read_slicing(step, &was) || (input->items && !pf_element_is_real(input->element)))
        return;
    pf_slicing now = was;
    for (size_t i = 0; i < was.count; i++) {
        sliced_axis along = axis_of(input, was.axes[i]);
        pf_dim *start = &now.starts.items[i], *end = &now.ends.items[i];
        /* A table such as that of positions is cut to the length of the input. */
        bool is_table = !along.size.term && pf_is_constant_input(solver, 0) && end->offset > 1;
        if (is_counted_at_run_time(solver, along.size) && !end->term && end->offset > 1 &&
            end->offset < INT32_MAX)
            pf_guess_literal(solver, along.size, "the end %" PRId64 " on axis %zu", end->offset,
                             along.axis);
        if (was.strides[i] < 1 || along.traced < 0 || !(along.size.term || is_table))
            continue;
        bool ends_inside = !end->term && end->offset > 0 && end->offset <= along.traced;
        if (ends_inside && !start->term && start->offset >= 0 && start->offset < end->offset) {
            settle_stretch(solver, &along, i, start, end);
            pf_set_size(solver, along.axis,
                        pf_dim_ceil_div(solver->algebra, pf_dim_sub(solver->algebra, *end, *start),
                                        was.strides[i]));
        } else if (ends_inside && !is_table) {
            *end = explain(solver, &along, end->offset);
        } else if (!is_table && !start->term && start->offset >= was.strides[i]) {
            *start = explain(solver, &along, start->offset);
        } else if (!is_table) {
            *start = explain_from_end(solver, &along, *start);
        }
    }
    pf_edit_list(solver, "starts", 1, &was.starts, &now.starts);
    pf_edit_list(solver, "ends", 2, &was.ends, &now.ends);
}

static bool parts_match(const pf_list *parts, const pf_list *sizes)
{
    for (size_t i = 0; parts && i < sizes->count; i++)
        if (parts->count != sizes->count || pf_traced(parts->items[i]) != sizes->items[i].offset)
            return false;
    return parts != NULL;
}

/* The largest part takes up what the others leave. */
static void guess_parts(pf_solver *solver, const sliced_axis *along, const pf_list *was,
                        pf_list *now)
{
    const pf_list *joined = pf_parts_of(&solver->summands, along->size);
    if (parts_match(joined, was)) {
        memcpy(now->items, joined->items, was->count * sizeof(pf_dim));
        return;
    }
    size_t largest = 0;
    bool equal = true;
    for (size_t i = 0; i < was->count; i++) {
        largest = was->items[i].offset >= was->items[largest].offset ? i : largest;
        equal = equal && was->items[i].offset == was->items[0].offset;
    }
    pf_dim rest = along->size;
    for (size_t i = 0; i < was->count; i++) {
        if (i == largest)
            continue;
        if (equal)
            now->items[i] = pf_dim_ceil_div(solver->algebra, along->size, (int64_t)was->count);
        else if (was->items[i].offset >= SMALLEST_TELLING_SIZE)
            pf_find_size(solver, was->items[i].offset, 0, 0, &now->items[i]);
        rest = pf_dim_sub(solver->algebra, rest, now->items[i]);
    }
    now->items[largest] = rest;
}

void pf_examine_split(pf_solver *solver, pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_list was = pf_step_list(step, "split", 1);
    size_t axis;
    if (!pf_step_axis(step, 0, input->rank, &axis) || !input->dims[axis].term)
        return;
    sliced_axis along = axis_of(input, axis);
    pf_dim total = pf_number(0);
    for (size_t i = 0; i < was.count; i++)
        total = pf_dim_add(solver->algebra, total, was.items[i]);
    bool unbinds = along.traced == (int64_t)(was.given ? was.count : step->proto->n_output);
    if (unbinds && !solver->leaks && pf_changes(solver, along.size))
        pf_refuse(solver, "it has one output for each of the %" PRId64 " places on axis %zu",
                  along.traced, axis);
    if (unbinds || was.count == 0 || !pf_dim_is(total, along.traced))
        return;
    pf_list now = was, guessed = was;
    guess_parts(solver, &along, &was, &guessed);
    for (size_t i = 0; i < was.count; i++)
        if (!pf_settled(solver, i, was.items[i].offset, &now.items[i]))
            now.items[i] =
                pf_fill_hole(solver, i, pf_guess(solver, guessed.items[i], "parts of the axis"));
    pf_edit_list(solver, "split", 1, &was, &now);
}

static void refuse_indices(pf_solver *solver, const pf_step *step)
{
    pf_refuse(solver, "the constant '%s' (%s) lists places in '%s', whose size changes",
              step->node->inputs[1]->name, pf_type_text(pf_in(step, 1), solver->arena),
              step->node->inputs[0]->name);
}

void pf_examine_gather(pf_solver *solver, pf_step *step)
{
    const pf_type *data = pf_in(step, 0), *indices = pf_in(step, 1);
    size_t axis;
    if (!solver->final || !pf_is_constant_input(solver, 1) ||
        !pf_step_axis(step, 0, data->rank, &axis))
        return;
    if (!pf_places_move(solver, data->dims[axis]) &&
        !is_counted_at_run_time(solver, data->dims[axis]))
        return;
    sliced_axis along = axis_of(data, axis);
    if (!pf_type_is_constant(indices) || indices->count > FEW_INDICES ||
        (indices->count > 1 && (int64_t)indices->count >= along.traced / 2)) {
        if (solver->leaks)
            pf_guess_literal(solver, along.size, "the constant '%s'", step->node->inputs[1]->name);
        else
            refuse_indices(solver, step);
        return;
    }
    for (size_t i = 0; i < indices->count; i++) {
        int64_t index = indices->items[i].offset;
        if (pf_source_spells(step->node, index, solver->arena))
            continue;
        doubt_one(solver, &along, index);
        if (index > 1 && index == along.traced - 1 && indices->count == 1) {
            pf_guess(solver, along.size, "the last place on the axis");
            pf_edit_number(solver, "indices", 1, index, pf_number(-1));
        } else if (index > 1 && index == along.traced / 2 && indices->count == 1) {
            pf_edit_number(solver, "indices", 1, index, explain(solver, &along, index));
        } else if (index > 1 || (index >= 0 && index == along.traced - 1)) {
            pf_guess_literal(solver, along.size, "the index %" PRId64 " on axis %zu", index, axis);
        }
    }
}

void pf_examine_index_table(pf_solver *solver, pf_step *step)
{
    const pf_type *data = pf_in(step, 0), *indices = pf_in(step, 1);
    if (!solver->final || solver->leaks || !pf_is_constant_input(solver, 1))
        return;
    /* An index of GatherND or ScatterND stands for all of the axes that it does not reach. */
    size_t indexed = data->rank;
    if (strstr(step->proto->op_type, "ND") && indices->rank > 0)
        indexed = (size_t)pf_traced(indices->dims[indices->rank - 1]) +
                  (size_t)pf_attribute_int(step->proto, "batch_dims", 0);
    for (size_t axis = 0; axis < data->rank && axis < indexed; axis++)
        if (pf_places_move(solver, data->dims[axis]) ||
            is_counted_at_run_time(solver, data->dims[axis]))
            refuse_indices(solver, step);
}

/* Detectors ask for min(limit, boxes). Where that was all the boxes, the limit is lost. */
void pf_examine_top_k(pf_solver *solver, pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_list given = pf_step_list(step, NULL, 1);
    pf_dim k = given.count == 1 ? given.items[0] : pf_number(pf_attribute_int(step->proto, "k", 1));
    size_t axis;
    if (!solver->final || k.term || k.offset <= 1 || !pf_step_axis(step, -1, input->rank, &axis))
        return;
    pf_dim size = input->dims[axis];
    if (pf_traced(size) == k.offset && pf_changes(solver, size))
        pf_refuse(solver, "k=%" PRId64 " is the number of items that there were", k.offset);
    else if (is_counted_at_run_time(solver, size))
        pf_refuse(solver, "k=%" PRId64 " is a count that depends on the data", k.offset);
    else
        pf_guess_literal(solver, size.term && !size.term->opaque ? size : k, "k=%" PRId64,
                         k.offset);
}

void pf_examine_suppression(pf_solver *solver, pf_step *step)
{
    const pf_type *boxes = pf_in(step, 0);
    pf_list limit = pf_step_list(step, NULL, 2);
    if (boxes->rank == 3 && limit.count == 1 &&
        pf_dim_is(limit.items[0], pf_traced(boxes->dims[1])))
        pf_edit_number(solver, "max_output_boxes_per_class", 2, limit.items[0].offset,
                       pf_guess(solver, boxes->dims[1], "the number of boxes"));
}
