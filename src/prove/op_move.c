/* Operators that pick cells, or add some. */
#include <inttypes.h>
#include <math.h>

#include "prove/evaluator.h"

static bool check_type(pf_evaluator *evaluator, const pf_operation *step, const pf_operation *other)
{
    return !other || !other->element || !step->element || other->element == step->element ||
           pf_refute(evaluator, step->node, "has inputs of different types");
}

static void slice_dim(pf_evaluator *evaluator, pf_operation *step, size_t axis, int64_t start,
                      int64_t end, int64_t factor)
{
    pf_tracked_dim *dim = &step->dims[axis];
    bool first_cell = start == 0 && end == 1;
    bool keeps_to_the_ends = start >= 0 && (end < 0 || end >= PF_MAX_EXTENT);
    int64_t backward = factor < 0;
    start = pf_max(0, pf_min(start < 0 ? start + dim->size : start, dim->size - backward));
    end = pf_max(-backward, pf_min(end < 0 ? end + dim->size : end, dim->size - backward));
    int64_t size = backward ? pf_ceil_div(start - end, -factor) : pf_ceil_div(end - start, factor);
    size = dim->size > 0 ? pf_max(size, 0) : 0;
    step->as.slice.origin[axis] = start;
    step->as.slice.factor[axis] = factor;

    bool repeats = !backward && (keeps_to_the_ends || !(dim->follows & evaluator->dynamic));
    if (first_cell && size == 1) {
        /* One cell at every size: the shape repeats, though the values do not. */
        step->lost |= dim->follows;
        *dim = pf_dim_plain(1);
    } else if (repeats && pf_mul(dim->stride, factor, &dim->stride)) {
        dim->size = size;
        dim->before = pf_ceil_div(dim->before, factor);
        dim->after = pf_ceil_div(dim->after, factor);
    } else {
        pf_dim_scramble(step, dim, size);
    }
}

/* Appending a channel of ones and slicing it off again is one way to write a tensor of ones. */
static bool takes_only_padding(const pf_operation *step)
{
    const pf_operation *pad = step->inputs[0];
    if (!pf_equal(pad->rule->op_type, "Pad") || pad->as.pad.edge)
        return false;
    for (size_t i = 0; i < step->rank; i++)
        if (!pad->dims[i].follows && step->as.slice.factor[i] > 0 &&
            step->as.slice.origin[i] >= pad->as.pad.begin[i] + pad->inputs[0]->dims[i].size)
            return true;
    return false;
}

static void find_reach(pf_operation *step, int64_t start, int64_t end)
{
    int64_t size = step->inputs[0]->dims[step->shifted].size;
    if (step->as.slice.factor[step->shifted] != 1 || start >= end)
        return;
    if (start >= 0 && end <= size)
        step->as.slice.head = end;
    else if (end < 0 && start >= -size)
        step->as.slice.tail = -start;
}

static bool shape_slice(pf_evaluator *evaluator, pf_operation *step)
{
    pf_numbers starts, ends, axes, factors;
    if (!pf_read_list(evaluator, step, 1, "starts", &starts) ||
        !pf_read_list(evaluator, step, 2, "ends", &ends) ||
        !pf_read_axes(evaluator, step, 3, step->rank, &axes) ||
        !pf_read_list(evaluator, step, 4, NULL, &factors))
        return false;
    if (starts.count > step->rank || ends.count != starts.count ||
        (axes.count > 0 && axes.count != starts.count) ||
        (factors.count > 0 && factors.count != starts.count))
        return pf_refute(evaluator, step->node, "has lists of different lengths");
    for (size_t i = 0; i < step->rank; i++) {
        step->as.slice.origin[i] = 0;
        step->as.slice.factor[i] = 1;
    }
    for (size_t i = 0; i < starts.count; i++) {
        int64_t factor = factors.count > 0 ? factors.items[i] : 1;
        if (factor == 0)
            return pf_refute(evaluator, step->node, "has a step of 0");
        step->shifted = axes.count > 0 ? (size_t)axes.items[i] : i;
        slice_dim(evaluator, step, step->shifted, starts.items[i], ends.items[i], factor);
    }
    step->as.slice.head = step->as.slice.tail = 0;
    if (starts.count == 1) {
        find_reach(step, starts.items[0], ends.items[0]);
        step->base = step->inputs[0];
        step->shifts = pf_range_one(step->as.slice.origin[step->shifted]);
        step->shifts.count = step->as.slice.factor[step->shifted] == 1;
    }
    return !takes_only_padding(step) || pf_make_uniform(step, step->inputs[0]->as.pad.fill);
}

static bool collect_slice(pf_evaluator *evaluator, const pf_operation *step,
                          const pf_demand *request, pf_tally *tally)
{
    pf_demand inner = *request;
    for (size_t i = 0; i < step->rank; i++)
        inner.box.along[i] =
            pf_range_map(request->box.along[i], step->as.slice.origin[i], step->as.slice.factor[i]);
    return pf_collect(evaluator, step->inputs[0], &inner, tally);
}

static bool shape_pad(pf_evaluator *evaluator, pf_operation *step)
{
    const Onnx__NodeProto *node = step->node;
    step->as.pad.edge = pf_attribute_is(node, "mode", "constant", "edge");
    if (!step->as.pad.edge && !pf_attribute_is(node, "mode", "constant", "constant"))
        return pf_give_up(evaluator, node, "has a mode that the proof cannot follow");
    step->as.pad.fill = pf_attribute_float(node, "value", 0);
    pf_numbers pads, axes;
    if (!pf_read_list(evaluator, step, 1, "pads", &pads) ||
        !pf_read_scalar(evaluator, step, 2, &step->as.pad.fill) ||
        !check_type(evaluator, step, pf_operation_input(step, 2)) ||
        !pf_read_axes(evaluator, step, 3, step->rank, &axes))
        return false;
    size_t count = axes.count > 0 ? axes.count : step->rank;
    if (pads.count != 2 * count)
        return pf_refute(evaluator, node, "has %zu pads for %zu axes", pads.count, count);
    memset(step->as.pad.begin, 0, sizeof step->as.pad.begin);
    size_t padded_axes = 0;
    for (size_t i = 0; i < count; i++) {
        size_t axis = axes.count > 0 ? (size_t)axes.items[i] : i;
        pf_tracked_dim *dim = &step->dims[axis];
        if (dim->size == 0 && step->as.pad.edge)
            return pf_refute(evaluator, node, "has no edge to repeat");
        step->as.pad.begin[axis] = pads.items[i];
        dim->size += pads.items[i] + pads.items[count + i];
        dim->before += pf_max(pads.items[i], 0);
        dim->after += pf_max(pads.items[count + i], 0);
        if (pads.items[i] != 0 || pads.items[count + i] != 0) {
            step->shifted = axis;
            padded_axes++;
        }
    }
    /* Along one axis it shifts its operand, as a Slice does. */
    step->base = padded_axes == 1 && !step->as.pad.edge ? step->inputs[0] : NULL;
    step->shifts = pf_range_one(-step->as.pad.begin[step->shifted]);
    step->beyond = step->as.pad.fill;
    const pf_operation *operand = step->inputs[0];
    step->uniform = operand->uniform && (step->as.pad.edge || step->as.pad.fill == operand->value);
    step->value = operand->value;
    return true;
}

/* Along each dimension from `dim` on, the box has a part before the operand, one in it and one
 * after it. The outer parts repeat one cell. */
static bool collect_edges(pf_evaluator *evaluator, const pf_operation *operand, pf_demand *request,
                          size_t dim, pf_tally *tally)
{
    if (dim == operand->rank)
        return pf_collect(evaluator, operand, request, tally);
    const pf_range whole = request->box.along[dim];
    const double repeat = request->repeat;
    int64_t size = operand->dims[dim].size;
    const int64_t cuts[] = {pf_min(whole.first, 0), 0, size,
                            pf_max(pf_range_last(whole) + 1, size)};
    for (size_t i = 0; i < 3; i++) {
        pf_range part = pf_range_clip(whole, cuts[i], cuts[i + 1]);
        request->box.along[dim] = i == 1 ? part : pf_range_one(i == 0 ? 0 : size - 1);
        request->repeat = i == 1 ? repeat : repeat * (double)part.count;
        if (part.count > 0 && !collect_edges(evaluator, operand, request, dim + 1, tally))
            return false;
    }
    request->box.along[dim] = whole;
    request->repeat = repeat;
    return true;
}

bool pf_collect_padded(pf_evaluator *evaluator, const pf_operation *operand,
                       const pf_demand *request, double fill, pf_tally *tally)
{
    pf_demand inner = *request;
    bool clipped = false;
    for (size_t i = 0; i < operand->rank; i++) {
        inner.box.along[i] = pf_range_clip(inner.box.along[i], 0, operand->dims[i].size);
        clipped |= inner.box.along[i].count != request->box.along[i].count;
    }
    double inside = pf_box_cells(&inner.box, operand->rank);
    if (clipped) {
        double filled = request->weight * fill + request->offset;
        bool loses = tally->kind == PF_MAX && !tally->numeric;
        evaluator->met_constant |= loses ? !(filled <= evaluator->lowest) : filled != 0;
        pf_collect_number(request, fmax(pf_box_cells(&request->box, operand->rank) - inside, 1),
                          fill, tally);
    }
    return inside == 0 || pf_collect(evaluator, operand, &inner, tally);
}

static bool collect_pad(pf_evaluator *evaluator, const pf_operation *step, const pf_demand *request,
                        pf_tally *tally)
{
    pf_demand inner = *request;
    for (size_t i = 0; i < step->rank; i++)
        inner.box.along[i].first -= step->as.pad.begin[i];
    return step->as.pad.edge
               ? collect_edges(evaluator, step->inputs[0], &inner, 0, tally)
               : pf_collect_padded(evaluator, step->inputs[0], &inner, step->as.pad.fill, tally);
}

/* How far into `whole`, or into a Pad of it, a part reaches from the nearer end. 0 for a part that
 * is no fixed run of cells there. */
static int64_t reach_of(const pf_operation *part, const pf_operation *whole, size_t axis,
                        bool is_head)
{
    if (!pf_equal(part->rule->op_type, "Slice") || !part->base || part->shifted != axis)
        return 0;
    const pf_operation *source = part->base;
    bool is_padded =
        pf_equal(source->rule->op_type, "Pad") && source->base == whole && source->shifted == axis;
    return source != whole && !is_padded ? 0 : is_head ? part->as.slice.head : part->as.slice.tail;
}

/* A tensor between runs from its own ends repeats as a padded one does. */
static bool extends_part(pf_operation *step, size_t middle)
{
    const pf_operation *whole = step->inputs[middle];
    size_t axis = step->as.axis;
    int64_t cells[2] = {0}, reaches[2] = {0};
    for (size_t i = 0; i < step->input_count; i++) {
        if (i == middle)
            continue;
        int64_t reach = reach_of(step->inputs[i], whole, axis, i < middle);
        if (reach == 0)
            return false;
        cells[i > middle] += step->inputs[i]->dims[axis].size;
        reaches[i > middle] = pf_max(reaches[i > middle], reach);
    }
    memcpy(step->dims, whole->dims, sizeof step->dims);
    step->dims[axis].size += cells[0] + cells[1];
    step->dims[axis].before += cells[0] + reaches[0];
    step->dims[axis].after += cells[1] + reaches[1];
    step->tangled = whole->tangled;
    step->lost = whole->lost;
    step->shape_lost = whole->shape_lost;
    return true;
}

static bool shape_concat(pf_evaluator *evaluator, pf_operation *step)
{
    size_t axis;
    if (!pf_read_axis(evaluator, step, 0, &axis))
        return false;
    step->as.axis = axis;
    int64_t total = 0;
    for (size_t i = 0; i < step->input_count; i++) {
        const pf_operation *part = step->inputs[i];
        bool fits = part->rank == step->rank;
        for (size_t j = 0; fits && j < step->rank; j++)
            fits = j == axis || part->dims[j].size == step->dims[j].size;
        if (!fits)
            return pf_refute(evaluator, step->node, "has inputs of different shapes");
        pf_tracked_dim dims[PF_BOX_DIMS];
        memcpy(dims, part->dims, sizeof dims);
        total = pf_min(total + dims[axis].size, PF_MAX_SIZE + 1);
        pf_dim_scramble(step, &dims[axis], step->dims[axis].size);
        if (!check_type(evaluator, step, part) ||
            !pf_operation_broadcast(evaluator, step, dims, step->rank))
            return false;
    }
    for (size_t i = 0; i < step->input_count; i++)
        if (step->inputs[i]->dims[axis].follows && extends_part(step, i))
            return true;
    pf_dim_scramble(step, &step->dims[axis], total);
    return true;
}

static bool collect_concat(pf_evaluator *evaluator, const pf_operation *step,
                           const pf_demand *request, pf_tally *tally)
{
    size_t axis = step->as.axis;
    pf_range wanted = request->box.along[axis];
    pf_demand inner = *request;
    for (size_t i = 0; i < step->input_count && pf_range_last(wanted) >= 0; i++) {
        int64_t size = step->inputs[i]->dims[axis].size;
        inner.box.along[axis] = pf_range_clip(wanted, 0, size);
        if (inner.box.along[axis].count > 0 &&
            !pf_collect(evaluator, step->inputs[i], &inner, tally))
            return false;
        wanted.first -= size;
    }
    return pf_spend(evaluator, (int64_t)step->input_count / 16);
}

static bool shape_gather(pf_evaluator *evaluator, pf_operation *step)
{
    const pf_operation *data = step->inputs[0], *indices = step->inputs[1];
    if (!pf_read_axis(evaluator, step, 0, &step->as.axis))
        return false;
    size_t axis = step->as.axis;
    if (indices->symbolic || data->rank - 1 + indices->rank > PF_BOX_DIMS)
        return pf_give_up(evaluator, step->node, "has indices that the proof cannot follow");
    pf_dim_scramble(step, &step->dims[axis], 1);
    step->rank = data->rank - 1 + indices->rank;
    for (size_t i = axis; i < step->rank; i++) {
        bool of_indices = i - axis < indices->rank;
        step->dims[i] = of_indices ? indices->dims[i - axis] : data->dims[i + 1 - indices->rank];
        if (of_indices)
            pf_dim_scramble(step, &step->dims[i], step->dims[i].size);
    }
    return true;
}

static bool read_index(pf_evaluator *evaluator, const pf_operation *step, const pf_box *cell,
                       int64_t *index)
{
    double value;
    if (!pf_number(evaluator, step->inputs[1], cell, &value))
        return false;
    double size = (double)step->inputs[0]->dims[step->as.axis].size;
    if (!(value >= -size && value < size))
        return pf_refute(evaluator, step->node, "reads cell %.0f of %.0f", value, size);
    *index = (int64_t)(value < 0 ? value + size : value);
    return true;
}

/* Walks the indices along `dim`, and asks for each evenly spaced or repeated run at once. */
static bool collect_runs(pf_evaluator *evaluator, const pf_operation *step, pf_demand *inner,
                         pf_box *cell, size_t dim, pf_tally *tally)
{
    const pf_range positions = cell->along[dim];
    const double repeat = inner->repeat;
    pf_range run = {0};
    for (int64_t i = 0; i <= positions.count; i++) {
        int64_t index = -1;
        cell->along[dim] = pf_range_one(pf_range_at(positions, i));
        if (i < positions.count && !read_index(evaluator, step, cell, &index))
            return false;
        if (run.count == 1 && index >= run.first)
            run.step = index - run.first;
        if (run.count > 0 && index == pf_range_at(run, run.count)) {
            run.count++;
            continue;
        }
        inner->box.along[step->as.axis] = run.step == 0 ? pf_range_one(run.first) : run;
        inner->repeat = run.step == 0 ? repeat * (double)run.count : repeat;
        if (run.count > 0 && !pf_collect(evaluator, step->inputs[0], inner, tally))
            return false;
        run = pf_range_one(index);
    }
    return true;
}

static bool collect_gather(pf_evaluator *evaluator, const pf_operation *step,
                           const pf_demand *request, pf_tally *tally)
{
    size_t axis = step->as.axis, index_rank = step->inputs[1]->rank, walked = 0;
    pf_box cell = {{pf_range_one(0)}};
    for (size_t i = 0; i < index_rank; i++) {
        cell.along[i] = request->box.along[axis + i];
        if (i > walked && cell.along[i].count > 1 && cell.along[walked].count > 1)
            return pf_collect_each(evaluator, step, request, axis + walked, tally);
        walked = cell.along[i].count > 1 ? i : walked;
    }
    pf_demand inner = *request;
    for (size_t i = axis + 1; i < step->inputs[0]->rank; i++)
        inner.box.along[i] = request->box.along[i - 1 + index_rank];
    return collect_runs(evaluator, step, &inner, &cell, walked, tally);
}

static bool shape_gather_elements(pf_evaluator *evaluator, pf_operation *step)
{
    const pf_operation *indices = step->inputs[1];
    if (!pf_read_axis(evaluator, step, 0, &step->as.axis))
        return false;
    if (indices->symbolic || indices->rank != step->rank)
        return pf_give_up(evaluator, step->node, "has indices that the proof cannot follow");
    for (size_t i = 0; i < step->rank; i++) {
        if (i != step->as.axis && indices->dims[i].size > step->dims[i].size)
            return pf_refute(evaluator, step->node, "has more indices than cells");
        if (i == step->as.axis || indices->dims[i].size != step->dims[i].size)
            pf_dim_scramble(step, &step->dims[i], indices->dims[i].size);
    }
    return pf_operation_broadcast(evaluator, step, indices->dims, indices->rank);
}

static bool collect_gather_elements(pf_evaluator *evaluator, const pf_operation *step,
                                    const pf_demand *request, pf_tally *tally)
{
    size_t dim = pf_first_long_dim(&request->box, step->rank);
    if (dim < step->rank)
        return pf_collect_each(evaluator, step, request, dim, tally);
    pf_demand inner = *request;
    return read_index(evaluator, step, &request->box, &inner.box.along[step->as.axis].first) &&
           pf_collect(evaluator, step->inputs[0], &inner, tally);
}

const pf_semantics pf_move_rules[] = {
    {"Pad", 1, 1, shape_pad, collect_pad, 0},
    {"Slice", 1, 1, shape_slice, collect_slice, 0},
    {"Concat", 1, PF_ALL_OPERANDS, shape_concat, collect_concat, 0},
    {"Gather", 2, 2, shape_gather, collect_gather, 0},
    {"GatherElements", 2, 2, shape_gather_elements, collect_gather_elements, 0},
    {0},
};
