/* Where values come from: the input, constants and sizes. */
#include <math.h>

#include "prove/evaluator.h"

static bool shape_input(pf_evaluator *evaluator, pf_operation *step)
{
    (void)evaluator;
    (void)step;
    return true;
}

static bool collect_example(pf_evaluator *evaluator, const pf_operation *step,
                            const pf_demand *request, pf_tally *tally)
{
    const pf_example *example = &evaluator->example;
    double cells = pf_box_cells(&request->box, step->rank);
    if (cells > 1 && (tally->kind != PF_MAX || request->weight < 0))
        return pf_give_up(evaluator, NULL, "the indices come from more than maxima of the input");
    double highest = example->cold;
    for (size_t i = 0; i < example->hot_count; i++)
        if (pf_box_within(&example->hot_cells[i], &request->box, step->rank))
            highest = example->hot;
    if (!pf_box_within(&request->box, &example->window, step->rank))
        highest = example->high;
    return pf_collect_number(request, 1, highest, tally);
}

static bool collect_input(pf_evaluator *evaluator, const pf_operation *step,
                          const pf_demand *request, pf_tally *tally)
{
    if (tally->numeric)
        return collect_example(evaluator, step, request, tally);
    double cells = pf_box_cells(&request->box, step->rank);
    if (request->weight == 0 || request->offset == -INFINITY)
        return pf_collect_number(request, cells, 0, tally);
    if (tally->kind == PF_LP && !request->normed)
        return pf_give_up(evaluator, NULL, "no LpPool takes the norm");

    pf_summand term = {request->box, request->weight, request->offset};
    if (tally->kind == PF_LP) {
        term.weight = request->repeat * pow(fabs(request->weight), tally->p);
    } else if (tally->kind == PF_AVERAGE) {
        term = (pf_summand){request->box, request->repeat * request->weight, 0};
        evaluator->met_constant |= request->offset != 0;
        pf_collect_number(request, cells, 0, tally);
    }
    tally->slack = fmax(tally->slack, request->slack);
    PF_PUSH(evaluator->arena, &tally->terms, term);
    return pf_spend(evaluator, tally->terms.count > (1 << 16) ? 1000 : 1); /* bounds the memory */
}

const pf_semantics pf_input_rule = {.shape = shape_input, .collect = collect_input};

/* Finds how far from its ends a dimension's slices differ from the middle one. */
static void measure_borders(const pf_constant *constant, size_t inner, pf_tracked_dim *dim)
{
    size_t size = (size_t)dim->size, middle = size / 2;
    size_t slice = inner * pf_element_size(constant->element);
    for (size_t outer = 0; outer < constant->count / inner; outer += size) {
        const uint8_t *row = constant->bytes + outer * slice;
        for (size_t i = 0; i < size; i++) {
            if (memcmp(row + i * slice, row + middle * slice, slice) == 0)
                continue;
            if (i < middle)
                dim->before = pf_max(dim->before, (int64_t)i + 1);
            else
                dim->after = pf_max(dim->after, (int64_t)(size - i));
        }
    }
}

static bool shape_constant(pf_evaluator *evaluator, pf_operation *step)
{
    (void)evaluator;
    const pf_constant *constant = &step->as.constant;
    step->element = constant->element;
    step->rank = constant->rank;
    size_t inner = 1, varying = 0;
    for (size_t i = step->rank; i-- > 0;) {
        pf_tracked_dim *dim = &step->dims[i];
        *dim = pf_dim_plain(constant->dims[i]);
        if (constant->count > 0)
            measure_borders(constant, inner, dim);
        varying += dim->before > 0 || dim->after > 0;
        inner *= (size_t)dim->size;
    }
    step->tangled = varying > 1;
    step->uniform = varying == 0 && constant->count > 0;
    step->value = step->uniform ? pf_constant_real(constant, 0) : 0;
    return true;
}

static bool collect_constant(pf_evaluator *evaluator, const pf_operation *step,
                             const pf_demand *request, pf_tally *tally)
{
    size_t dim = pf_first_long_dim(&request->box, step->rank);
    if (dim < step->rank)
        return pf_collect_each(evaluator, step, request, dim, tally);
    int64_t index = 0;
    for (size_t i = 0; i < step->rank; i++)
        index = index * step->dims[i].size + request->box.along[i].first;
    return pf_collect_number(request, 1, pf_constant_real(&step->as.constant, (size_t)index),
                             tally);
}

const pf_semantics pf_constant_rule = {.shape = shape_constant, .collect = collect_constant};

static int64_t shape_bound(const pf_operation *step, const char *attribute, int64_t fallback)
{
    int64_t rank = (int64_t)step->inputs[0]->rank;
    int64_t bound = pf_attribute_int(step->node, attribute, fallback);
    return pf_max(0, pf_min(bound < 0 ? bound + rank : bound, rank));
}

static bool shape_shape(pf_evaluator *evaluator, pf_operation *step)
{
    int64_t start = shape_bound(step, "start", 0), end = shape_bound(step, "end", PF_BOX_DIMS);
    step->as.axis = (size_t)start;
    step->element = PF_INT64;
    step->rank = 1;
    step->dims[0] = pf_dim_plain(0);
    pf_dim_scramble(step, &step->dims[0], pf_max(end - start, 0));
    step->symbolic = false;
    step->by_example = NULL;
    step->lost = evaluator->dynamic;
    return true;
}

static bool collect_shape(pf_evaluator *evaluator, const pf_operation *step,
                          const pf_demand *request, pf_tally *tally)
{
    if (request->box.along[0].count > 1)
        return pf_collect_each(evaluator, step, request, 0, tally);
    const pf_tracked_dim *dim =
        &step->inputs[0]->dims[step->as.axis + (size_t)request->box.along[0].first];
    evaluator->size_read = dim;
    evaluator->size_reads++;
    return pf_collect_number(request, 1, (double)dim->size, tally);
}

static bool shape_filled(pf_evaluator *evaluator, pf_operation *step)
{
    const Onnx__AttributeProto *given = pf_attribute_find(step->node, "value");
    pf_constant fill = {.element = PF_FLOAT};
    if (given && (!pf_constant_of_tensor(evaluator->scope->graph->model, given->t, 1,
                                         evaluator->arena, &fill) ||
                  fill.count != 1))
        return pf_give_up(evaluator, step->node, "has a value that cannot be read");
    step->element = fill.element;
    step->uniform = true;
    step->value = given ? pf_constant_real(&fill, 0) : 0;
    return pf_read_dims(evaluator, step, 0, step->dims, &step->rank);
}

static bool shape_range(pf_evaluator *evaluator, pf_operation *step)
{
    double start = 0, limit = 0, delta = 0;
    if (!pf_read_scalar(evaluator, step, 0, &start) ||
        !pf_read_scalar(evaluator, step, 1, &limit) || !pf_read_scalar(evaluator, step, 2, &delta))
        return false;
    double count = ceil((limit - start) / delta);
    if (!(fabs(count) <= (double)PF_MAX_SIZE))
        return pf_refute(evaluator, step->node, "has no end");
    step->as.affine.scale = delta;
    step->as.affine.offset = start;
    step->rank = 1;
    step->dims[0] = pf_dim_plain(0);
    pf_dim_scramble(step, &step->dims[0], pf_max((int64_t)count, 0));
    return true;
}

static bool collect_range(pf_evaluator *evaluator, const pf_operation *step,
                          const pf_demand *request, pf_tally *tally)
{
    if (request->box.along[0].count > 1)
        return pf_collect_each(evaluator, step, request, 0, tally);
    double index = (double)request->box.along[0].first;
    return pf_collect_number(request, 1, step->as.affine.offset + index * step->as.affine.scale,
                             tally);
}

/* Of a list without zeros, this is a range in one row. */
static bool shape_nonzero(pf_evaluator *evaluator, pf_operation *step)
{
    const pf_operation *list = step->inputs[0];
    if (list->rank != 1 || !list->uniform || list->value == 0)
        return pf_give_up(evaluator, step->node, "has an input that the proof cannot follow");
    step->element = PF_INT64;
    step->rank = 2;
    step->dims[1] = list->dims[0];
    step->dims[0] = pf_dim_plain(1);
    pf_dim_scramble(step, &step->dims[1], list->dims[0].size);
    return true;
}

static bool collect_nonzero(pf_evaluator *evaluator, const pf_operation *step,
                            const pf_demand *request, pf_tally *tally)
{
    if (request->box.along[1].count > 1)
        return pf_collect_each(evaluator, step, request, 1, tally);
    return pf_collect_number(request, 1, (double)request->box.along[1].first, tally);
}

const pf_semantics pf_source_rules[] = {
    {"Shape", 1, 1, shape_shape, collect_shape, 0},
    {"ConstantOfShape", 1, 0, shape_filled, NULL, 0},
    {"NonZero", 1, 1, shape_nonzero, collect_nonzero, 0},
    {"Range", 3, 0, shape_range, collect_range, 0},
    {0},
};
