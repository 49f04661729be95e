#include "mend/moves.h"

#include "shape/step.h"

/* ---- The node itself ---- */

bool pf_mend_can_copy(const pf_mending *mending)
{
    const pf_node *node = mending->node;
    return mending->written && mending->patch->opset == node->scope->opset &&
           node->subscopes.count == 0;
}

Onnx__NodeProto *pf_mend_like(pf_mending *mending, const char *role)
{
    pf_patch *patch = mending->patch;
    Onnx__NodeProto *copy = pf_patch_copy(patch, mending->written);
    copy->name = pf_patch_name(patch, role);
    for (size_t i = 0; i < copy->n_output; i++)
        if (mending->node->outputs[i])
            copy->output[i] = pf_patch_name(patch, pf_format(patch->scratch, "%s_%zu", role, i));
    return copy;
}

/* ---- Axes ---- */

static bool has_parameter(const pf_schema *schema, const char *name)
{
    return pf_schema_attribute(schema, name) || pf_schema_slot(schema, name) != SIZE_MAX;
}

static bool list_implied_axes(const pf_node *node, int64_t rank, pf_axes *axes)
{
    bool squeezes = pf_node_is(node, "Squeeze");
    if (pf_node_is(node, "Slice"))
        rank = pf_min(rank, pf_value_size(pf_node_input(node, 1), 0));
    else if (squeezes ? !pf_type_is_static(node->inputs[0]->type)
                      : !pf_starts_with(node->proto->op_type, "Reduce") ||
                            pf_read_int(node, "noop_with_empty_axes"))
        return false;
    for (int64_t axis = 0; axis < rank; axis++)
        if (!squeezes || pf_value_size(node->inputs[0], (size_t)axis) == 1)
            axes->items[axes->count++] = axis;
    return axes->count > 0;
}

bool pf_mend_read_axes(const pf_mending *mending, pf_axes *axes)
{
    const pf_node *node = mending->node;
    const pf_schema *schema = pf_node_schema(node);
    const char *name = has_parameter(schema, "axes") ? "axes" : "axis";
    int64_t rank = pf_value_rank(node->inputs[0]), only = pf_read_int(node, "axis");
    pf_ints listed = {&only, 1};
    *axes =
        (pf_axes){.is_stated = pf_read_input(node, name) || pf_attribute_find(node->proto, name)};
    if (rank == PF_UNKNOWN || !has_parameter(schema, name) ||
        (!pf_schema_attribute(schema, "axis") &&
         !pf_read_ints(node, name, mending->patch->scratch, &listed)))
        return false;
    if (listed.count == 0)
        return !(axes->is_stated && pf_node_is(node, "Squeeze")) &&
               list_implied_axes(node, rank, axes);
    if (pf_node_is(node, "Unsqueeze") || pf_node_is(node, "OneHot"))
        rank += (int64_t)listed.count;
    if (rank > PF_MAX_RANK || listed.count > PF_MAX_RANK)
        return false;
    for (size_t i = 0, axis; i < listed.count; i++) {
        if (!pf_resolve_axis(listed.items[i], (size_t)rank, &axis) ||
            pf_lists_axis((pf_ints){axes->items, i}, axis, (size_t)rank))
            return false;
        axes->has_negative |= listed.items[i] < 0;
        axes->items[axes->count++] = (int64_t)axis;
    }
    return true;
}

void pf_mend_set_axes(pf_mending *mending, Onnx__NodeProto *copy, pf_ints axes)
{
    pf_patch *patch = mending->patch;
    const pf_schema *schema = pf_node_schema(mending->node);
    if (has_parameter(schema, "axes"))
        pf_set_ints(patch, copy, NULL, "axes", axes);
    else if (pf_schema_attribute(schema, "axis"))
        pf_attribute_set_int(patch->arena, copy, "axis", axes.items[0]);
    else
        pf_set_number(patch, copy, NULL, "axis", PF_INT64, (double)axes.items[0]);
}

bool pf_takes_trailing_axes(const pf_node *node)
{
    const char *op_type = node->proto->op_type;
    return pf_is_listed("LayerNormalization RMSNormalization", op_type) ||
           (pf_is_listed("Hardmax LogSoftmax Softmax", op_type) && node->scope->opset < 13);
}

size_t pf_count_data_inputs(const pf_node *node)
{
    bool all = pf_is_listed("Concat GatherElements ScatterElements", node->proto->op_type);
    return all ? node->proto->n_input : 1;
}

bool pf_read_order(const pf_node *node, size_t rank, int64_t *order)
{
    const pf_ints stated = pf_attribute_ints(node->proto, "perm");
    bool is_order = stated.count == rank || stated.count == 0;
    for (size_t i = 0; is_order && i < rank; i++) {
        order[i] = stated.count > 0 ? stated.items[i] : (int64_t)(rank - 1 - i);
        is_order = order[i] >= 0 && order[i] < (int64_t)rank &&
                   !pf_lists_axis((pf_ints){order, i}, (size_t)order[i], rank);
    }
    return is_order;
}

/* ---- Moves ---- */

const char *pf_mend_join(pf_mending *mending, const char *const *parts, size_t count, int64_t axis)
{
    pf_patch *patch = mending->patch;
    if (count == 1)
        return parts[0];
    return pf_with_int(patch, pf_patch_add(patch, "Concat", "Concat", parts, count), "axis", axis);
}

void pf_mend_cut_out(pf_mending *mending, const char *input, int64_t axis, pf_ints places,
                     const char **parts, size_t *count)
{
    const int64_t *at = places.items;
    for (size_t first = 0, end = 1; first < places.count; first = end++) {
        while (end < places.count && at[end] != 0 && at[end - 1] < at[end] &&
               at[end - 1] + 1 == at[end])
            end++;
        if (*count >= PF_MAX_PIECES || at[end - 1] >= INT32_MAX) {
            pf_mend_refuse(mending, "it would take too many Slices");
            return;
        }
        bool repeats = first > 1 && end == first + 1 && at[first] == at[first - 1] &&
                       at[first] == at[first - 2];
        parts[*count] = repeats ? parts[*count - 1]
                                : pf_build_slice(mending->patch, "Slice", input, axis, at[first],
                                                 at[end - 1] == -1 ? INT32_MAX : at[end - 1] + 1);
        ++*count;
    }
}

pf_cells pf_mend_repeat(pf_mending *mending, const pf_cells *cells, const pf_shape *shape,
                        size_t axis, pf_dim times)
{
    size_t place;
    pf_cells result = {.shape = pf_mend_around(mending, shape, axis, axis, &place)};
    const char *single = pf_mend_shaped(mending, cells, &result.shape);
    pf_shape wanted = pf_shape_at_rank(&(pf_shape){0}, result.shape.rank);
    wanted.dims[place] = result.shape.dims[place] = times;
    const char *sizes = pf_mend_sizes(mending, wanted.dims, wanted.rank);
    result.name = PF_BUILD(mending->patch, "Expand", "Expand", single, sizes);
    return result;
}

bool pf_mend_grow(pf_mending *mending, pf_cells y)
{
    const pf_node *node = mending->node;
    const pf_type *repeats = node->inputs[1]->type;
    bool tiles = pf_node_is(node, "Tile");
    pf_shape result;
    if (!pf_shape_of(node->outputs[0], &result))
        return false;
    pf_shape shape = pf_shape_at_rank(&y.shape, result.rank);
    if (tiles && (!repeats || !repeats->items || repeats->count != shape.rank))
        return false;
    for (size_t axis = shape.rank; axis-- > 0;) {
        if (pf_dim_equal(shape.dims[axis], result.dims[axis]))
            continue;
        if (!tiles && !pf_dim_is(shape.dims[axis], 1))
            return pf_mend_refuse(mending, "only a run can tell which of its axes grow");
        y = pf_mend_repeat(mending, &y, &shape, axis,
                           tiles ? repeats->items[axis] : result.dims[axis]);
        shape.dims[axis] = result.dims[axis];
    }
    return pf_mend_shaped_output(mending, 0, &y);
}

/* The runs of axes that a Transpose keeps together, and their order. Axes of size 1 do not count.
 * With `keeps_batch` the first axis, which must stay first, is a run of its own. */
static pf_shape merge_runs(pf_mending *mending, const pf_shape *shape, const int64_t *order,
                           bool keeps_batch, int64_t *merged_order)
{
    size_t heads[PF_MAX_RANK], count = 0, last = 0;
    bool is_head[PF_MAX_RANK] = {0};
    for (size_t i = 0; i < shape->rank; i++) {
        size_t axis = (size_t)order[i];
        if (pf_dim_is(shape->dims[axis], 1) && !(keeps_batch && axis == 0))
            continue;
        bool follows = count > keeps_batch && axis > last &&
                       pf_dim_is(pf_mend_span(mending, shape, last + 1, axis), 1);
        if (!follows)
            is_head[heads[count++] = axis] = true;
        last = axis;
    }
    pf_shape merged = {0};
    for (size_t axis = 0, end = 1; axis < shape->rank; axis = end++) {
        if (!is_head[axis])
            continue;
        while (end < shape->rank && !is_head[end])
            end++;
        for (size_t i = 0; i < count; i++)
            if (heads[i] == axis)
                merged_order[i] = (int64_t)merged.rank;
        merged.dims[merged.rank++] = pf_mend_span(mending, shape, axis, end);
    }
    return merged;
}

static pf_cells transposed(pf_mending *mending, const pf_cells *cells, const pf_shape *shape,
                           const int64_t *order)
{
    pf_cells result = {.shape.rank = shape->rank};
    bool moves = false;
    for (size_t i = 0; i < shape->rank; i++) {
        result.shape.dims[i] = shape->dims[order[i]];
        moves |= order[i] != (int64_t)i;
    }
    if (!moves)
        return *cells;
    result.name =
        pf_build_transpose(mending->patch, "Transpose", pf_mend_shaped(mending, cells, shape),
                           (pf_ints){order, shape->rank});
    return result;
}

/* Swaps the axes from `first` up to `middle` with those from there up to `end`. */
static pf_cells swap_runs(pf_mending *mending, const pf_cells *cells, const pf_shape *shape,
                          size_t first, size_t middle, size_t end)
{
    pf_shape merged = {0};
    int64_t order[PF_LOW_RANK] = {0, 1, 2, 3};
    size_t apart = first > 1 && end == shape->rank;
    if (apart)
        merged.dims[merged.rank++] = shape->dims[0];
    if (first > 0)
        merged.dims[merged.rank++] = pf_mend_span(mending, shape, apart, first);
    order[merged.rank]++;
    merged.dims[merged.rank++] = pf_mend_span(mending, shape, first, middle);
    order[merged.rank]--;
    merged.dims[merged.rank++] = pf_mend_span(mending, shape, middle, end);
    if (end < shape->rank)
        merged.dims[merged.rank++] = pf_mend_span(mending, shape, end, shape->rank);
    return transposed(mending, cells, &merged, order);
}

pf_cells pf_mend_permute(pf_mending *mending, pf_cells cells, const pf_shape *shape,
                         const int64_t *order, bool only_last_two)
{
    int64_t wanted[PF_MAX_RANK] = {0}, now[PF_MAX_RANK] = {0};
    pf_shape runs = merge_runs(mending, shape, order, order[0] == 0, wanted);
    only_last_two |= runs.rank > PF_LOW_RANK && order[0] == 0;
    if (runs.rank <= PF_LOW_RANK && !only_last_two)
        return transposed(mending, &cells, &runs, wanted);
    for (size_t i = 0; i < runs.rank; i++)
        now[i] = (int64_t)i;
    for (size_t first = 0; first < runs.rank; first++) {
        size_t middle = first, end;
        while (now[middle] != wanted[first])
            middle++;
        if (middle == first)
            continue;
        for (end = middle; end < runs.rank; end++)
            if (!only_last_two && now[end] != wanted[first + end - middle])
                break;
        cells = swap_runs(mending, &cells, &runs, first, middle, end);
        const pf_shape before = runs;
        int64_t then[PF_MAX_RANK];
        memcpy(then, now, sizeof now);
        for (size_t i = first; i < end; i++) {
            size_t from = first + (i - first + middle - first) % (end - first);
            now[i] = then[from];
            runs.dims[i] = before.dims[from];
        }
    }
    return cells;
}

/* ---- Slices and Pads ---- */

static bool read_item(const pf_value *list, size_t place, int64_t *item)
{
    const pf_type *type = list->type;
    bool is_known = type && type->items && place < type->count && !type->items[place].term;
    *item = is_known ? type->items[place].offset : 0;
    return is_known;
}

size_t pf_mend_read_cuts(const pf_mending *mending, pf_axis_cut cuts[PF_MAX_RANK])
{
    const pf_node *node = mending->node;
    pf_axes axes;
    pf_ints steps;
    if (!pf_node_input(node, 2) || !pf_takes_as_input(mending->patch, "Slice", "starts") ||
        !pf_mend_read_axes(mending, &axes) ||
        !pf_read_ints(node, "steps", mending->patch->scratch, &steps) ||
        (steps.count > 0 && steps.count != axes.count))
        return 0;
    for (size_t i = 0; i < axes.count; i++) {
        cuts[i] = (pf_axis_cut){axes.items[i], steps.count > 0 ? steps.items[i] : 1, .place = i};
        cuts[i].has_start = read_item(node->inputs[1], i, &cuts[i].start);
        cuts[i].has_end = read_item(node->inputs[2], i, &cuts[i].end);
        if (cuts[i].step == 0 || cuts[i].step > INT32_MAX || cuts[i].step < -INT32_MAX)
            return 0;
    }
    return axes.count;
}

const char *pf_mend_bound(pf_mending *mending, const pf_axis_cut *cut, size_t slot)
{
    pf_patch *patch = mending->patch;
    if (slot == 1 ? cut->has_start : cut->has_end)
        return pf_build_ints(patch, "bound", PF_INTS(slot == 1 ? cut->start : cut->end));
    const char *list = pf_mend_as_int64(mending, mending->node->inputs[slot]);
    if (pf_value_size(mending->node->inputs[slot], 0) == 1)
        return list;
    const char *place = pf_build_ints(patch, "place", PF_INTS((int64_t)cut->place));
    return PF_BUILD(patch, "Gather", "bound", list, place);
}

const char *pf_mend_cut(pf_mending *mending, const char *input, const pf_axis_cut *cut,
                        int64_t axis)
{
    pf_patch *patch = mending->patch;
    const char *start = pf_mend_bound(mending, cut, 1), *end = pf_mend_bound(mending, cut, 2);
    Onnx__NodeProto *slice = PF_PATCH_ADD(patch, "Slice", "Slice", input, start, end);
    pf_set_ints(patch, slice, NULL, "axes", PF_INTS(axis));
    if (cut->step != 1)
        pf_set_ints(patch, slice, NULL, "steps", PF_INTS(cut->step));
    return slice->output[0];
}

const char *pf_mend_pad_like(pf_mending *mending, const char *input, pf_ints amounts)
{
    Onnx__NodeProto *copy = pf_mend_like(mending, "Pad");
    copy->input[0] = (char *)input;
    if (copy->n_input > 2)
        copy->n_input = pf_node_input(mending->node, 2) ? 3 : 2;
    pf_set_ints(mending->patch, copy, NULL, "pads", amounts);
    return copy->output[0];
}
