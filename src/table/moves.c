/* The operators that only move cells. */
#include "table/computation.h"

static bool read_axis(const pf_computation *self, size_t *axis)
{
    return pf_resolve_axis(pf_attribute_int(self->node, "axis", 0), pf_operand_at(self, 0)->rank,
                           axis);
}

bool pf_run_copy(const pf_computation *self)
{
    const pf_array *source = pf_operand_at(self, 0);
    if (source->count != self->result->count)
        return false;
    memcpy(self->result->cells, source->cells, source->count * sizeof(double));
    return true;
}

bool pf_run_repeat(const pf_computation *self)
{
    return pf_array_repeat(pf_operand_at(self, 0), self->result);
}

/* A mask of ones is resized to the size of the features. Nothing else is followed. */
bool pf_run_resize(const pf_computation *self)
{
    const pf_array *source = pf_operand_at(self, 0);
    for (size_t i = 1; i < source->count; i++)
        if (source->cells[i] != source->cells[0])
            return false;
    return pf_array_walk(source, 0, (pf_walk[PF_MAX_RANK]){0}, self->result);
}

bool pf_run_transpose(const pf_computation *self)
{
    const pf_array *source = pf_operand_at(self, 0);
    pf_ints listed = pf_attribute_ints(self->node, "perm");
    pf_walk walks[PF_MAX_RANK] = {0};
    for (size_t i = 0; i < source->rank; i++) {
        size_t axis = source->rank - 1 - i;
        if (i < listed.count && !pf_resolve_axis(listed.items[i], source->rank, &axis))
            return false;
        walks[i].step = (int64_t)pf_array_span(source, axis + 1, source->rank);
    }
    return pf_array_walk(source, 0, walks, self->result);
}

bool pf_run_slice(const pf_computation *self)
{
    const pf_array *source = pf_operand_at(self, 0);
    pf_walk walks[PF_MAX_RANK] = {0};
    for (size_t axis = 0; axis < source->rank; axis++)
        walks[axis].step = (int64_t)pf_array_span(source, axis + 1, source->rank);
    size_t count = pf_operand_at(self, 1) ? pf_operand_at(self, 1)->count
                                          : pf_attribute_ints(self->node, "starts").count;
    int64_t first = 0;
    for (size_t i = 0, axis; i < count; i++) {
        if (!pf_resolve_axis(pf_listed_item(self, "axes", 3, i, (int64_t)i), source->rank, &axis))
            return false;
        int64_t size = source->dims[axis], start = pf_listed_item(self, "starts", 1, i, 0);
        int64_t step = pf_max(-size, pf_min(pf_listed_item(self, "steps", 4, i, 1), size));
        int64_t stride = (int64_t)pf_array_span(source, axis + 1, source->rank);
        first += pf_max(0, pf_min(start < 0 ? start + size : start, size - 1)) * stride;
        walks[axis].step = step * stride;
    }
    return pf_array_walk(source, first, walks, self->result);
}

static bool read_index(double value, int64_t size, size_t *index)
{
    return pf_resolve_axis(pf_whole(value), (size_t)size, index);
}

bool pf_run_gather(const pf_computation *self)
{
    const pf_array *source = pf_operand_at(self, 0), *indices = pf_operand_at(self, 1);
    size_t axis, index;
    if (!read_axis(self, &axis))
        return false;
    size_t rows = pf_array_span(source, 0, axis);
    size_t width = pf_array_span(source, axis + 1, source->rank);
    if (rows * width * indices->count != self->result->count)
        return false;
    for (size_t i = 0; width > 0 && i < rows * indices->count; i++) {
        if (!read_index(indices->cells[i % indices->count], source->dims[axis], &index))
            return false;
        size_t row = i / indices->count * (size_t)source->dims[axis] + index;
        memcpy(self->result->cells + i * width, source->cells + row * width,
               width * sizeof(double));
    }
    return true;
}

/* Moves rows between `listed`, which has them in the order of the indices, and their places in
 * `all`, as GatherND and ScatterND do. */
static bool move_rows(const pf_computation *self, const pf_array *all, const pf_array *listed,
                      bool gathers)
{
    const pf_array *indices = pf_operand_at(self, 1);
    size_t depth = indices->rank > 0 ? (size_t)indices->dims[indices->rank - 1] : 0;
    if (depth == 0 || depth > all->rank)
        return false;
    size_t width = pf_array_span(all, depth, all->rank), count = indices->count / depth;
    for (size_t i = 0; listed->count == count * width && i < count; i++) {
        size_t row = 0, index;
        for (size_t axis = 0; axis < depth; axis++) {
            if (!read_index(indices->cells[i * depth + axis], all->dims[axis], &index))
                return false;
            row = row * (size_t)all->dims[axis] + index;
        }
        double *placed = all->cells + row * width, *in_list = listed->cells + i * width;
        memcpy(gathers ? in_list : placed, gathers ? placed : in_list, width * sizeof(double));
    }
    return listed->count == count * width;
}

bool pf_run_gather_rows(const pf_computation *self)
{
    return pf_attribute_int(self->node, "batch_dims", 0) == 0 &&
           move_rows(self, pf_operand_at(self, 0), self->result, true);
}

bool pf_run_scatter_rows(const pf_computation *self)
{
    return pf_attribute_is(self->node, "reduction", "none", "none") && pf_run_copy(self) &&
           move_rows(self, self->result, pf_operand_at(self, 2), false);
}

bool pf_run_concat(const pf_computation *self)
{
    size_t axis, done = 0;
    if (!read_axis(self, &axis) || self->result->rank != pf_operand_at(self, 0)->rank)
        return false;
    size_t rows = pf_array_span(self->result, 0, axis);
    size_t width = pf_array_span(self->result, axis, self->result->rank);
    for (size_t slot = 0; rows > 0 && slot < self->node->n_input; slot++) {
        const pf_array *part = pf_operand_at(self, slot);
        if (!part || done + part->count / rows > width)
            return false;
        size_t own = part->count / rows;
        for (size_t row = 0; row < rows; row++)
            memcpy(self->result->cells + row * width + done, part->cells + row * own,
                   own * sizeof(double));
        done += own;
    }
    return true;
}
