#include "target/view.h"

#include "base/checked.h"

/* ---- Reading the node ---- */

static bool looks_like_zero(pf_behaviours behaviours, const pf_query *query)
{
    /* Below opset 11 the value is an attribute, which is compared as a number. */
    bool by_number = pf_has(behaviours, PF_FUSES_NEGATIVE_ZERO) || query->node->scope->opset < 11;
    pf_fill fill = query->front.fill;
    return fill == PF_FILL_ZERO || (fill == PF_FILL_NEGATIVE_ZERO && by_number);
}

static bool fuses_pad(pf_behaviours behaviours, const pf_query *query)
{
    const pf_intent *pool = &query->attributes;
    if (!pf_has(behaviours, PF_FUSES_ZERO_PAD) || !looks_like_zero(behaviours, query) ||
        query->front.shared)
        return false;
    /* At a static size SAME pads are worked out first, and then the fusion does no harm. */
    if (pf_intent_pads_same(pool) && !query->facts[PF_FACT_DYNAMIC].number)
        return false;
    if (pool->auto_pad != PF_PAD_EXPLICIT && !pf_has(behaviours, PF_FUSES_DESPITE_AUTO_PAD))
        return false;
    if (pool->kind != PF_AVERAGE)
        return pool->indices == PF_INDICES_NONE;
    return pf_has(behaviours, PF_FUSED_PAD_IS_NOT_COUNTED) || pool->count_include_pad ||
           pf_intent_pads_same(pool) || !pf_intent_has_pads(pool);
}

static void fuse_pad(pf_view *view)
{
    for (size_t i = 0; i < view->pool.rank; i++) {
        view->pool.axes[i].pad_begin += view->front.margins.begin[i];
        view->pool.axes[i].pad_end += view->front.margins.end[i];
    }
    if (view->pool.kind == PF_AVERAGE && !pf_has(view->behaviours, PF_FUSED_PAD_IS_NOT_COUNTED))
        view->pool.count_include_pad = true;
    view->front = (pf_front_pad){.fill = PF_FILL_NONE};
    view->fused = true;
}

static void mirror_pads(pf_view *view)
{
    for (size_t i = 0; i < view->pool.rank; i++)
        view->pool.axes[i].pad_end = view->pool.axes[i].pad_begin;
}

static void repeat_begin_pads(pf_view *view)
{
    for (size_t i = 0; i < view->pool.rank; i++) {
        view->pool.axes[i].pad_end += view->pool.axes[i].pad_begin;
        view->pool.axes[i].pad_begin *= 2;
    }
    view->pool.ceil_mode = true;
}

static void misread_uneven_pads(pf_view *view)
{
    if (pf_has(view->behaviours, PF_MIRRORS_BEGIN_PAD))
        mirror_pads(view);
    else if (pf_has(view->behaviours, PF_REPEATS_UNEVEN_PADS))
        repeat_begin_pads(view);
    else
        return;
    view->misread = PF_CAUSE_MISREAD_PADS;
}

static void misread_attributes(pf_view *view)
{
    pf_intent *pool = &view->pool;
    pool->ceil_mode |= pf_has(view->behaviours, PF_ASSUMES_CEIL_MODE);
    if (pf_has(view->behaviours, PF_IGNORES_CEIL_MODE))
        pool->ceil_mode = false;
    if (pool->auto_pad == PF_PAD_SAME_LOWER && pf_has(view->behaviours, PF_SAME_LOWER_AS_UPPER))
        pool->auto_pad = PF_PAD_SAME_UPPER;
    if (pf_intent_has_uneven_pads(pool))
        misread_uneven_pads(view);
    if (pf_has(view->behaviours, PF_IGNORES_DILATIONS) && pf_intent_is_dilated(pool)) {
        for (size_t i = 0; i < pool->rank; i++)
            pool->axes[i].dilation = 1;
        view->misread = PF_CAUSE_DILATION;
    }
}

static pf_counting counting_of(const pf_view *view)
{
    pf_behaviours behaviours = view->behaviours;
    bool counts_pads = view->pool.kind == PF_LP || pf_has(behaviours, PF_ALWAYS_COUNTS_PADS) ||
                       (view->pool.count_include_pad && !pf_has(behaviours, PF_NEVER_COUNTS_PADS));
    if (!view->divides || !counts_pads)
        return PF_COUNT_DATA;
    if (pf_has(behaviours, PF_DIVIDES_BY_KERNEL) ||
        (pf_has(behaviours, PF_DIVIDES_BY_KERNEL_IF_PADDED) && pf_intent_has_pads(&view->pool)))
        return PF_COUNT_KERNEL;
    return pf_has(behaviours, PF_CLIPS_WITH_WRONG_PAD) ? PF_COUNT_WRONG_PAD : PF_COUNT_PADS;
}

pf_view pf_view_exact(const pf_intent *intent, const pf_front_pad *front)
{
    pf_view view = {.pool = *intent, .divides = intent->kind == PF_AVERAGE};
    if (front->fill != PF_FILL_NONE)
        view.front = *front;
    /* A sum is an average times the whole kernel. */
    if (intent->kind == PF_LP || intent->divisor != 0)
        view.counting = PF_COUNT_KERNEL;
    else
        view.counting = intent->count_include_pad ? PF_COUNT_PADS : PF_COUNT_DATA;
    return view;
}

pf_view pf_view_of(pf_behaviours behaviours, const pf_query *query)
{
    pf_view view = pf_view_exact(&query->attributes, &query->front);
    view.behaviours = behaviours;
    view.divides |= view.pool.kind == PF_LP && pf_has(behaviours, PF_NORM_FROM_AVERAGE);
    if (fuses_pad(behaviours, query))
        fuse_pad(&view);
    misread_attributes(&view);
    view.counting = counting_of(&view);
    return view;
}

/* ---- One axis at one size ---- */

static void split_pad(pf_axis *axis, int64_t total, pf_auto_pad side)
{
    total = pf_max(total, 0);
    axis->pad_begin = side == PF_PAD_SAME_UPPER ? total / 2 : total - total / 2;
    axis->pad_end = total - axis->pad_begin;
}

/* Returns the number of windows. */
static int64_t place_same_windows(const pf_view *view, pf_axis *axis, int64_t size)
{
    pf_auto_pad side = view->pool.auto_pad;
    int64_t windows = pf_ceil_div(size, axis->stride);
    bool own_max_rule =
        view->pool.kind == PF_MAX && pf_has(view->behaviours, PF_SAME_LOWER_ROUNDS_DOWN);
    if (own_max_rule && side == PF_PAD_SAME_LOWER)
        windows = size / axis->stride;
    int64_t reach = (windows - 1) * axis->stride - size;

    if (pf_has(view->behaviours, PF_SAME_IGNORES_STRIDE)) {
        split_pad(axis, axis->kernel - 1, PF_PAD_SAME_UPPER);
    } else if (pf_has(view->behaviours, PF_SAME_PADS_EVENLY)) {
        split_pad(axis, (reach + axis->kernel) / 2 * 2, side);
    } else if (pf_has(view->behaviours, PF_SAME_IGNORES_DILATIONS) && !own_max_rule) {
        split_pad(axis, reach + axis->kernel, side);
        int64_t slack = size + axis->pad_begin + axis->pad_end - pf_axis_span(axis);
        int64_t last = view->pool.ceil_mode ? pf_ceil_div(slack, axis->stride)
                                            : pf_floor_div(slack, axis->stride);
        windows = pf_min(windows, last + 1);
    } else {
        split_pad(axis, reach + pf_axis_span(axis), side);
    }
    return windows;
}

static int64_t count_windows(const pf_view *view, const pf_intent *rule, int64_t size)
{
    const pf_axis *axis = &rule->axes[0];
    if (!rule->ceil_mode || !pf_has(view->behaviours, PF_KEEPS_LAST_WINDOW))
        return pf_window_count(rule, 0, size);
    int64_t slack = size + axis->pad_begin + axis->pad_end - pf_axis_span(axis);
    bool adds = slack < 0 && slack % axis->stride != 0 &&
                pf_has(view->behaviours, PF_SMALL_INPUT_ADDS_WINDOW);
    return pf_ceil_div(slack, axis->stride) + 1 + adds;
}

/* The test takes the end pad where PyTorch's takes the begin pad, and is then asserted again. */
static void drop_by_end_pad(pf_line *line, int64_t size)
{
    const pf_axis *axis = &line->rule.axes[0];
    int64_t limit = size + axis->pad_end;
    if (axis->pad_end == 0 || (line->windows - 1) * axis->stride < limit)
        return;
    line->windows--;
    if ((line->windows - 1) * axis->stride >= limit)
        line->refusal = "its last windows start too far past the input";
}

/* The end pad is worked out with a division that rounds towards zero, and then fails a check. */
static bool trips_on_short_input(const pf_line *line, int64_t size)
{
    const pf_axis *axis = &line->rule.axes[0];
    int64_t slack = size + axis->pad_begin - pf_axis_span(axis);
    return slack < 0 && slack % axis->stride != 0 && line->windows > 1;
}

static const char *refusal_at(const pf_view *view, const pf_line *line, int64_t size)
{
    const pf_axis *axis = &line->rule.axes[0];
    bool small = size + axis->pad_begin + axis->pad_end < pf_axis_span(axis);
    if (line->windows < 1 || (small && !pf_intent_pads_same(&view->pool) &&
                              pf_has(view->behaviours, PF_REFUSES_SMALL_INPUT)))
        return "the input is smaller than the window";
    if (pf_has(view->behaviours, PF_REFUSES_SHORT_INPUT) && trips_on_short_input(line, size))
        return "the input ends inside the first window";
    if (pf_has(view->behaviours, PF_REFUSES_LONE_WINDOW) && line->windows == 1 &&
        size + axis->pad_begin + axis->pad_end > pf_axis_span(axis))
        return "its one window ends short of the input";
    return line->refusal;
}

/* Entry `2 * axis + 1` of the list that has all begin pads and then all end pads. */
static int64_t wrong_pad(const pf_view *view, size_t axis, const pf_axis *own)
{
    size_t entry = 2 * axis + 1, rank = view->pool.rank;
    const pf_axis *source = entry % rank == axis ? own : &view->pool.axes[entry % rank];
    return entry < rank ? source->pad_begin : source->pad_end;
}

/* Once the windows are counted, the end pad serves only to bound the cells of a divisor. */
static void bound_divisor(const pf_view *view, size_t axis, pf_line *line, int64_t size)
{
    pf_axis *own = &line->rule.axes[0];
    int64_t last_start = (line->windows - 1) * own->stride - own->pad_begin;
    int64_t overhang = pf_max(last_start + pf_axis_span(own) - size, 0);
    pf_counting counting = view->counting;
    if (view->divides && view->pool.rank == 3 && pf_has(view->behaviours, PF_COUNTS_PADS_BUT_DEPTH))
        counting = axis == 0 ? PF_COUNT_DATA : PF_COUNT_PADS;
    line->rule.count_include_pad = counting != PF_COUNT_DATA;
    if (counting == PF_COUNT_DATA)
        own->pad_end = 0;
    else if (counting == PF_COUNT_KERNEL)
        own->pad_end = overhang;
    else if (counting == PF_COUNT_WRONG_PAD)
        own->pad_end = wrong_pad(view, axis, own);
    else if (pf_has(view->behaviours, PF_CLIPS_WITH_BEGIN_PAD))
        own->pad_end = own->pad_begin;
    own->pad_end = pf_min(own->pad_end, overhang);
}

pf_line pf_view_line(const pf_view *view, size_t axis, int64_t size)
{
    pf_line line = {
        .rule = {.kind = view->pool.kind, .ceil_mode = view->pool.ceil_mode, .rank = 1},
        .before = view->front.margins.begin[axis],
        .after = view->front.margins.end[axis],
        .size = size,
    };
    line.rule.axes[0] = view->pool.axes[axis];
    size += line.before + line.after;
    if (pf_intent_pads_same(&view->pool)) {
        line.windows = place_same_windows(view, &line.rule.axes[0], size);
    } else {
        line.windows = count_windows(view, &line.rule, size);
        if (pf_has(view->behaviours, PF_DROPS_BY_END_PAD))
            drop_by_end_pad(&line, size);
        if (pf_has(view->behaviours, PF_ALWAYS_ONE_WINDOW))
            line.windows = pf_max(line.windows, 1);
    }
    line.refusal = refusal_at(view, &line, size);
    bound_divisor(view, axis, &line, size);
    return line;
}

static int64_t cells_before(const pf_window *whole, int64_t limit)
{
    return pf_max(0, pf_min(whole->cells, pf_ceil_div(limit - whole->first, whole->step)));
}

pf_line_window pf_line_window_at(const pf_line *line, int64_t index)
{
    pf_window whole = pf_window_at(&line->rule, 0, line->before + line->size + line->after, index);
    int64_t skipped = cells_before(&whole, line->before);
    int64_t cells = cells_before(&whole, line->before + line->size) - skipped;
    pf_window data = {
        .first = cells > 0 ? whole.first + skipped * whole.step - line->before : 0,
        .step = cells > 1 ? whole.step : 1,
        .cells = cells,
        .divisor = whole.divisor,
    };
    return (pf_line_window){data, whole.cells - cells};
}
