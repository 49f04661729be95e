/* Pools and reductions, by ONNX's rules. A reduction is a pool whose window is a whole axis. */
#include <math.h>

#include "prove/evaluator.h"

typedef enum fold {
    MAXIMUM,
    MINIMUM,
    MEAN,
    TOTAL,
    NORM,
} fold;

enum {
    FIRST_OPSET_THAT_DROPS_A_WINDOW = 22
};

static void start_windows(pf_operation *step)
{
    for (size_t i = 0; i < step->rank; i++) {
        step->as.window.taps[i] = (pf_taps){1, 1, 1, 0, 0};
        step->as.window.dropped[i] = false;
    }
}

static bool read_taps(pf_evaluator *evaluator, pf_operation *step, size_t first_dim)
{
    const Onnx__NodeProto *node = step->node;
    pf_ints kernel = pf_attribute_ints(node, "kernel_shape"),
            pads = pf_attribute_ints(node, "pads");
    pf_ints strides = pf_attribute_ints(node, "strides");
    pf_ints dilations = pf_attribute_ints(node, "dilations");
    size_t count = kernel.count;
    if (count == 0 || count + 2 != step->rank || (pads.count > 0 && pads.count != 2 * count) ||
        (strides.count > 0 && strides.count != count) ||
        (dilations.count > 0 && dilations.count != count))
        return pf_refute(evaluator, node, "has lists that do not fit its input");
    for (size_t i = 0; i < count; i++) {
        pf_taps taps = {kernel.items[i], strides.count > 0 ? strides.items[i] : 1,
                        dilations.count > 0 ? dilations.items[i] : 1,
                        pads.count > 0 ? pads.items[i] : 0,
                        pads.count > 0 ? pads.items[count + i] : 0};
        int64_t most = pf_max(pf_max(taps.kernel, taps.stride), pf_max(taps.begin, taps.end));
        if (taps.kernel < 1 || taps.stride < 1 || taps.dilation < 1 || taps.begin < 0 ||
            taps.end < 0 || pf_max(most, taps.dilation) > PF_MAX_EXTENT)
            return pf_refute(evaluator, node, "has an attribute out of range");
        step->as.window.taps[first_dim + i] = taps;
    }
    return true;
}

typedef struct counting {
    bool same_upper, same_lower, round_up, drop_last;
} counting;

static void slide(pf_operation *step, pf_tracked_dim *dim, pf_taps *taps, counting rule)
{
    int64_t span = (taps->kernel - 1) * taps->dilation + 1;
    int64_t reach_before = taps->begin, reach_after = taps->end, count;
    if (rule.same_upper || rule.same_lower) {
        count = pf_ceil_div(dim->size, taps->stride);
        int64_t total = pf_max((count - 1) * taps->stride + span - dim->size, 0);
        taps->begin = (total + rule.same_lower) / 2;
        taps->end = total - taps->begin;
        reach_before = reach_after = span / 2;
    } else {
        int64_t room = dim->size + taps->begin + taps->end - span;
        count = 1 + (rule.round_up ? pf_ceil_div(room, taps->stride)
                                   : pf_floor_div(room, taps->stride));
        if (rule.round_up && rule.drop_last &&
            (count - 1) * taps->stride >= dim->size + taps->begin)
            count--;
        reach_after += rule.round_up ? taps->stride - 1 : 0;
    }
    dim->size = count;
    dim->before = pf_ceil_div(dim->before + reach_before, taps->stride);
    dim->after = pf_ceil_div(dim->after + reach_after, taps->stride);
    if (!pf_mul(dim->stride, taps->stride, &dim->stride))
        pf_dim_scramble(step, dim, dim->size);
}

static void give_positions(pf_operation *step)
{
    step->element = PF_INT64;
    step->by_example = step->node;
}

static bool shape_pool(pf_evaluator *evaluator, pf_operation *step)
{
    const Onnx__NodeProto *node = step->node;
    bool channels_last =
        pf_equal(node->op_type, "NhwcMaxPool") || pf_attribute_int(node, "channels_last", 0);
    size_t first_dim = channels_last ? 1 : 2;
    start_windows(step);
    if (!read_taps(evaluator, step, first_dim))
        return false;
    const counting rule = {
        pf_attribute_is(node, "auto_pad", "", "SAME_UPPER"),
        pf_attribute_is(node, "auto_pad", "", "SAME_LOWER"),
        pf_attribute_int(node, "ceil_mode", 0) != 0,
        evaluator->scope->opset >= FIRST_OPSET_THAT_DROPS_A_WINDOW,
    };
    /* The maximum of equal cells is that cell, so long as no window is empty. */
    step->uniform = step->inputs[0]->uniform && step->rule->variant == MAXIMUM && step->slot == 0 &&
                    !rule.round_up;
    step->value = step->inputs[0]->value;
    bool valid = pf_attribute_is(node, "auto_pad", "", "VALID");
    for (size_t i = first_dim; i < first_dim + step->rank - 2; i++) {
        pf_taps *taps = &step->as.window.taps[i];
        if ((valid || rule.same_upper || rule.same_lower) && taps->begin + taps->end > 0)
            return pf_give_up(evaluator, node, "has both pads and auto_pad");
        if (pf_max(taps->begin, taps->end) > (taps->kernel - 1) * taps->dilation)
            evaluator->overpadded = node;
        slide(step, &step->dims[i], taps, rule);
        if (step->dims[i].size < 1)
            return pf_refute(evaluator, node, "has an input smaller than its window");
        step->uniform &= taps->dilation == 1 && pf_max(taps->begin, taps->end) < taps->kernel;
    }
    step->as.window.count_pads = pf_attribute_int(node, "count_include_pad", 0) != 0;
    const Onnx__AttributeProto *p = pf_attribute_find(node, "p");
    step->as.window.p = !p ? 2 : p->has_f ? p->f : (double)p->i;
    if (step->slot > 0)
        give_positions(step);
    return true;
}

static void reduce(pf_operation *step, const pf_numbers *axes, bool keep_dims)
{
    const pf_operation *operand = step->inputs[0];
    start_windows(step);
    for (size_t i = 0; i < axes->count; i++) {
        size_t axis = (size_t)axes->items[i];
        step->as.window.taps[axis].kernel = operand->dims[axis].size;
        step->as.window.dropped[axis] = !keep_dims;
        pf_dim_scramble(step, &step->dims[axis], 1);
    }
    step->rank = 0;
    for (size_t i = 0; i < operand->rank; i++)
        if (!step->as.window.dropped[i])
            step->dims[step->rank++] = step->dims[i];
}

static pf_numbers axes_from(size_t first, size_t rank)
{
    pf_numbers axes = {0};
    for (size_t i = first; i < rank; i++)
        axes.items[axes.count++] = (int64_t)i;
    return axes;
}

static bool shape_reduce(pf_evaluator *evaluator, pf_operation *step)
{
    pf_numbers axes;
    if (!pf_read_axes(evaluator, step, 1, step->rank, &axes))
        return false;
    if (axes.count == 0 && !pf_attribute_int(step->node, "noop_with_empty_axes", 0))
        axes = axes_from(0, step->rank);
    reduce(step, &axes, pf_attribute_int(step->node, "keepdims", 1));
    return true;
}

static bool shape_global_pool(pf_evaluator *evaluator, pf_operation *step)
{
    (void)evaluator;
    pf_numbers axes = axes_from(2, step->rank);
    reduce(step, &axes, true);
    return true;
}

static bool shape_arg_max(pf_evaluator *evaluator, pf_operation *step)
{
    size_t axis;
    if (!pf_read_axis(evaluator, step, 0, &axis))
        return false;
    if (pf_attribute_int(step->node, "select_last_index", 0))
        return pf_give_up(evaluator, step->node, "takes the last of equal cells");
    reduce(step, &(pf_numbers){1, {(int64_t)axis}}, pf_attribute_int(step->node, "keepdims", 1));
    give_positions(step);
    return true;
}

static bool shape_top(pf_evaluator *evaluator, pf_operation *step)
{
    size_t axis;
    pf_numbers k;
    if (!pf_read_axis(evaluator, step, -1, &axis) || !pf_read_list(evaluator, step, 1, NULL, &k))
        return false;
    if (k.count != 1 || k.items[0] != 1 || step->slot > 0 ||
        !pf_attribute_int(step->node, "largest", 1))
        return pf_give_up(evaluator, step->node, "gives something other than the largest cell");
    reduce(step, &(pf_numbers){1, {(int64_t)axis}}, true);
    return true;
}

typedef struct window {
    pf_demand inner;
    double cells, divisor; /* of one window */
    size_t split;          /* a dimension along which windows must be taken one by one, if any */
} window;

static void find_window(const pf_operation *step, const pf_demand *request, window *found)
{
    const pf_operation *operand = step->inputs[0];
    *found = (window){*request, 1, 1, step->rank};
    for (size_t i = 0, own = 0; i < operand->rank; i++) {
        const pf_taps *taps = &step->as.window.taps[i];
        int64_t size = operand->dims[i].size;
        pf_range wanted = step->as.window.dropped[i] ? pf_range_one(0) : request->box.along[own++];
        pf_range starts = pf_range_map(wanted, -taps->begin, taps->stride);
        found->inner.box.along[i] = starts;
        if (taps->kernel == 1 && starts.first >= 0 && pf_range_last(starts) < size)
            continue;
        if (wanted.count > 1)
            found->split = own - 1;
        pf_range all = {starts.first, taps->dilation, taps->kernel};
        found->inner.box.along[i] = pf_range_clip(all, 0, size);
        int64_t inside = found->inner.box.along[i].count;
        int64_t padded = pf_range_clip(all, -taps->begin, size + taps->end).count;
        found->cells *= (double)inside;
        if (step->rule->variant == MEAN)
            found->divisor *= (double)(step->as.window.count_pads ? padded : inside);
    }
}

static pf_kind kind_of(fold how)
{
    return how == NORM ? PF_LP : how == MEAN || how == TOTAL ? PF_AVERAGE : PF_MAX;
}

static bool fold_numbers(pf_evaluator *evaluator, const pf_operation *step, const pf_box *box,
                         double *value)
{
    double sign = step->rule->variant == MINIMUM ? -1 : 1;
    pf_demand request = {.box = *box, .weight = sign, .repeat = 1};
    pf_tally tally = pf_tally_start(kind_of(step->rule->variant), step->as.window.p, true);
    bool done = pf_box_cells(box, step->inputs[0]->rank) == 0 ||
                pf_collect(evaluator, step->inputs[0], &request, &tally);
    *value = sign * pf_tally_number(&tally);
    evaluator->size_uses++;
    return done;
}

/* Narrows the box to its first largest cell in row-major order, by halving each dimension. */
static bool find_first_largest(pf_evaluator *evaluator, const pf_operation *step, pf_box *box)
{
    double largest, found;
    if (!fold_numbers(evaluator, step, box, &largest))
        return false;
    for (size_t i = 0; i < step->inputs[0]->rank; i++) {
        while (box->along[i].count > 1) {
            const pf_range whole = box->along[i];
            int64_t half = whole.count / 2;
            box->along[i].count = half;
            if (!fold_numbers(evaluator, step, box, &found))
                return false;
            if (found != largest)
                box->along[i] =
                    (pf_range){pf_range_at(whole, half), whole.step, whole.count - half};
        }
    }
    return true;
}

static double position(const pf_operation *step, const pf_box *cell)
{
    const pf_operation *operand = step->inputs[0];
    bool whole_tensor = step->slot > 0; /* MaxPool's Indices; ArgMax counts along its axis */
    bool column_major = pf_attribute_int(step->node, "storage_order", 0) != 0;
    double index = 0;
    for (size_t i = 0; i < operand->rank; i++) {
        size_t dim = column_major && i >= 2 ? operand->rank + 1 - i : i;
        if (whole_tensor || step->as.window.taps[dim].kernel > 1)
            index = index * (double)operand->dims[dim].size + (double)cell->along[dim].first;
    }
    return index;
}

static bool collect_number(pf_evaluator *evaluator, const pf_operation *step,
                           const pf_demand *request, window *found, pf_tally *tally)
{
    double value = 0;
    if (step->by_example == step->node) {
        if (!find_first_largest(evaluator, step, &found->inner.box))
            return false;
        value = found->cells > 0 ? position(step, &found->inner.box) : -1;
    } else if (!fold_numbers(evaluator, step, &found->inner.box, &value)) {
        return false;
    }
    return pf_collect_number(request, 1, value / found->divisor, tally);
}

static bool collect_window(pf_evaluator *evaluator, const pf_operation *step,
                           const pf_demand *request, pf_tally *tally)
{
    window found;
    find_window(step, request, &found);
    if (found.split < step->rank)
        return pf_collect_each(evaluator, step, request, found.split, tally);

    fold how = step->rule->variant;
    bool joins = step->by_example != step->node && kind_of(how) == tally->kind && how != MINIMUM &&
                 (tally->kind == PF_AVERAGE || request->weight > 0) &&
                 (how != NORM || (step->as.window.p == tally->p && request->offset == 0));
    bool passes = found.cells == 1 && how != NORM && step->by_example != step->node;
    if (found.cells == 0 || !(joins || passes)) {
        if (found.cells > 0 && step->symbolic && !tally->numeric)
            return pf_give_up(evaluator, step->node,
                              "joins cells in another way than the pool does");
        size_t dim = pf_first_long_dim(&request->box, step->rank);
        return dim < step->rank ? pf_collect_each(evaluator, step, request, dim, tally)
                                : collect_number(evaluator, step, request, &found, tally);
    }
    if (!passes && tally->kind == PF_AVERAGE && request->offset != 0) {
        /* The offset is added once per window, and not once per cell. */
        pf_collect_number(request, pf_box_cells(&request->box, step->rank), 0, tally);
        evaluator->met_constant = true;
        found.inner.offset = 0;
    }
    found.inner.weight /= found.divisor;
    found.inner.normed |= how == NORM;
    return pf_collect(evaluator, step->inputs[0], &found.inner, tally);
}

const pf_semantics pf_window_rules[] = {
    {"MaxPool", 1, 1, shape_pool, collect_window, MAXIMUM},
    {"AveragePool", 1, 1, shape_pool, collect_window, MEAN},
    {"LpPool", 1, 1, shape_pool, collect_window, NORM},
    {"NhwcMaxPool", 1, 1, shape_pool, collect_window, MAXIMUM},
    {"QLinearAveragePool", 4, 1, shape_pool, collect_window, MEAN},
    {"GlobalMaxPool", 1, 1, shape_global_pool, collect_window, MAXIMUM},
    {"GlobalAveragePool", 1, 1, shape_global_pool, collect_window, MEAN},
    {"ReduceMax", 1, 1, shape_reduce, collect_window, MAXIMUM},
    {"ReduceMin", 1, 1, shape_reduce, collect_window, MINIMUM},
    {"ReduceMean", 1, 1, shape_reduce, collect_window, MEAN},
    {"ReduceSum", 1, 1, shape_reduce, collect_window, TOTAL},
    {"TopK", 2, 1, shape_top, collect_window, MAXIMUM},
    {"ArgMax", 1, 1, shape_arg_max, collect_window, MAXIMUM},
    {0},
};
