/* What the operators share: reading parameters, and broadcasting. */
#include <inttypes.h>
#include <math.h>

#include "prove/evaluator.h"

/* Beyond every size, yet far from overflow. Exporters write INT64_MAX for "to the end". */
#define FAR_AWAY ((int64_t)1 << 56)

static int64_t bounded(double value)
{
    return (int64_t)fmax(-(double)FAR_AWAY, fmin(value, (double)FAR_AWAY));
}

static bool count_items(pf_evaluator *evaluator, const pf_operation *step,
                        const pf_operation *parameter, size_t most, size_t *count)
{
    *count = 0;
    if (parameter->symbolic || parameter->by_example)
        return pf_give_up(evaluator, step->node, "has a parameter that depends on the input");
    size_t cells = 1;
    for (size_t i = 0; i < parameter->rank; i++) {
        int64_t size = parameter->dims[i].size;
        if (size > (int64_t)most || (i > 0 && size != 1))
            return pf_give_up(evaluator, step->node, "has a parameter with too many values");
        cells *= (size_t)size;
    }
    *count = cells;
    return true;
}

static bool read_item(pf_evaluator *evaluator, const pf_operation *parameter, size_t index,
                      double *value)
{
    pf_box cell;
    for (size_t i = 0; i < PF_BOX_DIMS; i++)
        cell.along[i] = pf_range_one(i == 0 ? (int64_t)index : 0);
    return pf_number(evaluator, parameter, &cell, value);
}

bool pf_read_list(pf_evaluator *evaluator, pf_operation *step, size_t slot, const char *attribute,
                  pf_numbers *list)
{
    const pf_operation *parameter = pf_operation_input(step, slot);
    if (!parameter) {
        pf_ints values = attribute ? pf_attribute_ints(step->node, attribute) : (pf_ints){0};
        list->count = values.count <= PF_COUNT(list->items) ? values.count : 0;
        for (size_t i = 0; i < list->count; i++)
            list->items[i] = pf_max(-FAR_AWAY, pf_min(values.items[i], FAR_AWAY));
        return list->count == values.count ||
               pf_give_up(evaluator, step->node, "has too many %s", attribute);
    }
    step->shape_lost |= parameter->lost;
    if (!count_items(evaluator, step, parameter, PF_COUNT(list->items), &list->count))
        return false;
    if (parameter->rank > 1)
        return pf_refute(evaluator, step->node, "has a parameter that is no list");
    for (size_t i = 0; i < list->count; i++) {
        double value;
        if (!read_item(evaluator, parameter, i, &value))
            return false;
        list->items[i] = bounded(value);
    }
    return true;
}

static bool normalise_axis(pf_evaluator *evaluator, const pf_operation *step, size_t rank,
                           int64_t *axis)
{
    if (*axis < -(int64_t)rank || *axis >= (int64_t)rank)
        return pf_refute(evaluator, step->node, "names axis %" PRId64 " of %zu", *axis, rank);
    *axis += *axis < 0 ? (int64_t)rank : 0;
    return true;
}

bool pf_read_axes(pf_evaluator *evaluator, pf_operation *step, size_t slot, size_t rank,
                  pf_numbers *axes)
{
    if (!pf_read_list(evaluator, step, slot, "axes", axes))
        return false;
    for (size_t i = 0; i < axes->count; i++) {
        if (!normalise_axis(evaluator, step, rank, &axes->items[i]))
            return false;
        for (size_t j = 0; j < i; j++)
            if (axes->items[j] == axes->items[i])
                return pf_refute(evaluator, step->node, "names an axis twice");
    }
    return true;
}

bool pf_read_axis(pf_evaluator *evaluator, const pf_operation *step, int64_t fallback, size_t *axis)
{
    int64_t given = pf_attribute_int(step->node, "axis", fallback);
    bool valid = normalise_axis(evaluator, step, step->rank, &given);
    *axis = valid ? (size_t)given : 0;
    return valid;
}

bool pf_read_scalar(pf_evaluator *evaluator, pf_operation *step, size_t slot, double *value)
{
    const pf_operation *parameter = pf_operation_input(step, slot);
    if (!parameter)
        return true;
    step->shape_lost |= parameter->lost;
    size_t count;
    return count_items(evaluator, step, parameter, 1, &count) &&
           (count == 0 || read_item(evaluator, parameter, 0, value));
}

bool pf_read_dims(pf_evaluator *evaluator, pf_operation *step, size_t slot, pf_tracked_dim *dims,
                  size_t *rank)
{
    const pf_operation *parameter = pf_operation_input(step, slot);
    *rank = 0;
    if (!parameter)
        return pf_refute(evaluator, step->node, "lacks a shape");
    step->shape_lost |= parameter->shape_lost;
    if (!count_items(evaluator, step, parameter, PF_BOX_DIMS, rank))
        return false;
    for (size_t i = 0; i < *rank; i++) {
        evaluator->size_reads = evaluator->size_uses = 0;
        double value;
        if (!read_item(evaluator, parameter, i, &value))
            return false;
        dims[i] = pf_dim_plain(bounded(value));
        if (evaluator->size_reads == 0)
            continue;
        const pf_tracked_dim *read = evaluator->size_read;
        if (evaluator->size_reads == 1 && evaluator->size_uses == 1 && read->size == dims[i].size)
            dims[i] = *read;
        else
            step->shape_lost |= parameter->lost;
    }
    return true;
}

bool pf_make_uniform(pf_operation *step, double value)
{
    step->uniform = true;
    step->value = value;
    step->symbolic = step->tangled = false;
    step->by_example = NULL;
    step->lost = 0;
    return true;
}

pf_tracked_dim pf_dim_plain(int64_t size)
{
    return (pf_tracked_dim){.size = size, .stride = 1};
}

void pf_dim_scramble(pf_operation *step, pf_tracked_dim *dim, int64_t size)
{
    step->shape_lost |= dim->follows;
    step->tangled = true;
    *dim = pf_dim_plain(size);
    dim->before = size > 1 ? size : 0;
}

static void merge(pf_operation *step, pf_tracked_dim *dim, pf_tracked_dim other)
{
    if (other.size != dim->size) {
        step->shape_lost |= other.size == 1 ? other.follows : dim->follows;
        *dim = other.size == 1 ? *dim : other;
        return;
    }
    if (dim->follows && other.follows &&
        (dim->follows != other.follows || dim->stride != other.stride))
        step->shape_lost |= dim->follows | other.follows;
    if (!dim->follows) {
        dim->follows = other.follows;
        dim->stride = other.stride;
    }
    dim->before = pf_max(dim->before, other.before);
    dim->after = pf_max(dim->after, other.after);
}

bool pf_operation_broadcast(pf_evaluator *evaluator, pf_operation *step, const pf_tracked_dim *dims,
                            size_t rank)
{
    if (rank > step->rank) {
        size_t added = rank - step->rank;
        memmove(step->dims + added, step->dims, step->rank * sizeof(pf_tracked_dim));
        for (size_t i = 0; i < added; i++)
            step->dims[i] = pf_dim_plain(1);
        step->rank = rank;
    }
    for (size_t i = 0; i < rank; i++) {
        pf_tracked_dim *dim = &step->dims[step->rank - rank + i];
        if (dim->size != dims[i].size && dim->size != 1 && dims[i].size != 1)
            return pf_refute(evaluator, step->node,
                             "cannot broadcast %" PRId64 " cells against %" PRId64, dim->size,
                             dims[i].size);
        merge(step, dim, dims[i]);
    }
    return true;
}

pf_demand pf_request_of_operand(const pf_operation *step, const pf_operation *operand,
                                const pf_demand *request)
{
    pf_demand inner = *request;
    size_t added = step->rank - operand->rank;
    for (size_t i = 0; i < step->rank; i++) {
        bool spread = i < added || operand->dims[i - added].size == 1;
        if (spread)
            inner.repeat *= (double)request->box.along[i].count;
        if (i >= added)
            inner.box.along[i - added] = spread ? pf_range_one(0) : request->box.along[i];
    }
    return inner;
}
