/* Operators that keep every cell, and number them anew. */
#include "prove/evaluator.h"

#define NO_GROUP SIZE_MAX

static bool count_cells(const pf_tracked_dim *dims, size_t rank, int64_t *cells)
{
    *cells = 1;
    for (size_t i = 0; i < rank; i++)
        if (!pf_mul(*cells, dims[i].size, cells))
            return false;
    return true;
}

static size_t skip_ones(const pf_tracked_dim *dims, size_t rank, size_t from, size_t *groups)
{
    for (; from < rank && dims[from].size == 1; from++)
        groups[from] = NO_GROUP;
    return from;
}

/* Pairs off the shortest runs of old and new dimensions that hold the same cells. Both shapes must
 * have the same, positive number of cells. */
static void group_dims(pf_operation *step)
{
    const pf_operation *operand = step->inputs[0];
    size_t *old_group = step->as.reshape.input_group, *new_group = step->as.reshape.group;
    size_t old = 0, fresh = 0;
    for (size_t group = 0;; group++) {
        old = skip_ones(operand->dims, operand->rank, old, old_group);
        fresh = skip_ones(step->dims, step->rank, fresh, new_group);
        if (old == operand->rank || fresh == step->rank)
            return;
        if (operand->dims[old].size == step->dims[fresh].size) {
            step->dims[fresh] = operand->dims[old];
            old_group[old++] = new_group[fresh++] = group;
            continue;
        }
        int64_t old_cells = 1, new_cells = 1;
        do {
            if (old_cells <= new_cells) {
                old_cells *= operand->dims[old].size;
                step->shape_lost |= operand->dims[old].follows;
                old_group[old++] = group;
            } else {
                new_cells *= step->dims[fresh].size;
                pf_dim_scramble(step, &step->dims[fresh], step->dims[fresh].size);
                new_group[fresh++] = group;
            }
        } while (old_cells != new_cells);
    }
}

/* The step has its new sizes. */
static bool regroup(pf_evaluator *evaluator, pf_operation *step)
{
    const pf_operation *operand = step->inputs[0];
    int64_t old_cells, new_cells;
    if (!count_cells(operand->dims, operand->rank, &old_cells) || old_cells == 0 ||
        !count_cells(step->dims, step->rank, &new_cells))
        return pf_give_up(evaluator, step->node, "has too many cells, or none");
    if (old_cells != new_cells)
        return pf_refute(evaluator, step->node, "would change the number of cells");
    group_dims(step);
    return true;
}

static bool shape_reshape(pf_evaluator *evaluator, pf_operation *step)
{
    const pf_operation *operand = step->inputs[0];
    if (!pf_read_dims(evaluator, step, 1, step->dims, &step->rank))
        return false;
    pf_tracked_dim *inferred = NULL;
    for (size_t i = 0; i < step->rank; i++) {
        pf_tracked_dim *dim = &step->dims[i];
        if (dim->size == 0 && i < operand->rank && !pf_attribute_int(step->node, "allowzero", 0)) {
            *dim = operand->dims[i];
        } else if (dim->size == -1 && !inferred) {
            inferred = dim;
            dim->size = 1;
        } else if (dim->size <= 0) {
            return pf_refute(evaluator, step->node, "has an invalid shape");
        }
    }
    int64_t old_cells, known_cells;
    if (inferred && count_cells(operand->dims, operand->rank, &old_cells) &&
        count_cells(step->dims, step->rank, &known_cells) && known_cells > 0)
        inferred->size = old_cells / known_cells;
    return regroup(evaluator, step);
}

static bool is_listed(const pf_numbers *axes, size_t axis)
{
    for (size_t i = 0; i < axes->count; i++)
        if (axes->items[i] == (int64_t)axis)
            return true;
    return false;
}

static bool shape_unsqueeze(pf_evaluator *evaluator, pf_operation *step)
{
    pf_numbers axes;
    if (!pf_read_list(evaluator, step, 1, "axes", &axes))
        return false;
    if (step->rank + axes.count > PF_BOX_DIMS)
        return pf_give_up(evaluator, step->node, "gives too many dimensions");
    step->rank += axes.count;
    if (!pf_read_axes(evaluator, step, 1, step->rank, &axes))
        return false;
    for (size_t i = 0, old = 0; i < step->rank; i++)
        step->dims[i] = is_listed(&axes, i) ? pf_dim_plain(1) : step->inputs[0]->dims[old++];
    group_dims(step);
    return true;
}

static bool shape_squeeze(pf_evaluator *evaluator, pf_operation *step)
{
    const pf_operation *operand = step->inputs[0];
    pf_numbers axes;
    if (!pf_read_axes(evaluator, step, 1, step->rank, &axes))
        return false;
    /* Without axes, the rank depends on the sizes. */
    step->shape_lost |= axes.count == 0 ? evaluator->dynamic : 0;
    step->rank = 0;
    for (size_t i = 0; i < operand->rank; i++) {
        if (axes.count > 0 ? !is_listed(&axes, i) : operand->dims[i].size != 1)
            step->dims[step->rank++] = operand->dims[i];
        else if (operand->dims[i].size != 1)
            return pf_refute(evaluator, step->node, "removes an axis of more than one cell");
    }
    group_dims(step);
    return true;
}

static size_t members(const size_t *groups, size_t rank, size_t group)
{
    size_t count = 0;
    for (size_t i = 0; i < rank; i++)
        count += groups[i] == group;
    return count;
}

static bool collect_reshape(pf_evaluator *evaluator, const pf_operation *step,
                            const pf_demand *request, pf_tally *tally)
{
    const pf_operation *operand = step->inputs[0];
    const size_t *old_group = step->as.reshape.input_group;
    pf_range flat[PF_BOX_DIMS]; /* the cells of each group, numbered through */
    for (size_t i = 0; i < PF_BOX_DIMS; i++)
        flat[i] = pf_range_one(0);
    for (size_t i = 0; i < step->rank; i++) {
        size_t group = step->as.reshape.group[i];
        if (group == NO_GROUP)
            continue;
        pf_range wanted = request->box.along[i];
        if (wanted.count > 1 &&
            (flat[group].count > 1 || members(old_group, operand->rank, group) > 1))
            return pf_collect_each(evaluator, step, request, i, tally);
        flat[group] = wanted.count > 1
                          ? pf_range_map(wanted, flat[group].first * step->dims[i].size, 1)
                          : pf_range_map(flat[group], wanted.first, step->dims[i].size);
    }
    pf_demand inner = *request;
    for (size_t i = operand->rank; i-- > 0;) {
        inner.box.along[i] = old_group[i] == NO_GROUP ? pf_range_one(0) : flat[old_group[i]];
        inner.box.along[i].first %= operand->dims[i].size;
        if (old_group[i] != NO_GROUP)
            flat[old_group[i]].first /= operand->dims[i].size;
    }
    return pf_collect(evaluator, operand, &inner, tally);
}

static bool shape_transpose(pf_evaluator *evaluator, pf_operation *step)
{
    pf_ints order = pf_attribute_ints(step->node, "perm");
    unsigned taken = 0;
    for (size_t i = 0; i < step->rank; i++) {
        size_t source = i < order.count ? (size_t)order.items[i] : step->rank - 1 - i;
        if ((order.count > 0 && order.count != step->rank) || source >= step->rank ||
            taken & 1U << source)
            return pf_refute(evaluator, step->node, "has an invalid perm");
        taken |= 1U << source;
        step->as.source[i] = source;
        step->dims[i] = step->inputs[0]->dims[source];
    }
    return true;
}

static bool collect_transpose(pf_evaluator *evaluator, const pf_operation *step,
                              const pf_demand *request, pf_tally *tally)
{
    pf_demand inner = *request;
    for (size_t i = 0; i < step->rank; i++)
        inner.box.along[step->as.source[i]] = request->box.along[i];
    return pf_collect(evaluator, step->inputs[0], &inner, tally);
}

static bool shape_expand(pf_evaluator *evaluator, pf_operation *step)
{
    pf_tracked_dim dims[PF_BOX_DIMS];
    size_t rank;
    step->uniform = step->inputs[0]->uniform;
    step->value = step->inputs[0]->value;
    return pf_read_dims(evaluator, step, 1, dims, &rank) &&
           pf_operation_broadcast(evaluator, step, dims, rank);
}

static bool collect_expand(pf_evaluator *evaluator, const pf_operation *step,
                           const pf_demand *request, pf_tally *tally)
{
    pf_demand inner = pf_request_of_operand(step, step->inputs[0], request);
    return pf_collect(evaluator, step->inputs[0], &inner, tally);
}

const pf_semantics pf_reshape_rules[] = {
    {"Reshape", 2, 1, shape_reshape, collect_reshape, 0},
    {"Unsqueeze", 1, 1, shape_unsqueeze, collect_reshape, 0},
    {"Squeeze", 1, 1, shape_squeeze, collect_reshape, 0},
    {"Transpose", 1, 1, shape_transpose, collect_transpose, 0},
    {"Expand", 2, 1, shape_expand, collect_expand, 0},
    {0},
};
