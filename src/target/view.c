#include "target/view.h"

#include "base/checked.h"

/* ---- Reading the node ---- */

bool pf_has_uneven_pads(const pf_intent *pool)
{
    for (size_t i = 0; i < pool->rank; i++)
        if (pool->axes[i].pad_begin != pool->axes[i].pad_end)
            return true;
    return false;
}

bool pf_operand_is_dynamic(const pf_operand *operand, size_t rank)
{
    for (size_t i = 0; i < rank; i++)
        if (operand->sizes[i] == PF_DYNAMIC)
            return true;
    return false;
}

static bool is_quantized(const pf_pool_use *use)
{
    return use->dequantized || use->op == PF_OP_QLINEAR_AVERAGE_POOL;
}

static bool looks_like_zero(pf_quirks quirks, const pf_model_facts *facts, pf_fill fill)
{
    /* Below opset 11 the value is an attribute, which is compared as a number. */
    bool by_number = pf_has(quirks, PF_FUSES_NEGATIVE_ZERO) || facts->opset < 11;
    return fill == PF_FILL_ZERO || (fill == PF_FILL_NEGATIVE_ZERO && by_number);
}

static bool fuses_pad(pf_quirks quirks, const pf_model_facts *facts, const pf_pool_use *use)
{
    const pf_intent *pool = &use->attributes;
    if (!looks_like_zero(quirks, facts, use->front.fill) || use->front.shared || use->dequantized)
        return false;
    /* At a static size SAME pads are worked out first, and then the fusion does no harm. */
    if (pf_intent_pads_same(pool) && !pf_operand_is_dynamic(&use->operand, use->attributes.rank))
        return false;
    if (pool->auto_pad != PF_PAD_EXPLICIT && !pf_has(quirks, PF_FUSES_DESPITE_AUTO_PAD))
        return false;
    if (pf_has(quirks, PF_FUSES_ONLY_BEFORE_21) && facts->opset >= 21)
        return false;
    if (use->op == PF_OP_MAX_POOL)
        return pf_has(quirks, PF_FUSES_PAD_INTO_MAX) && pool->indices == PF_INDICES_NONE;
    return use->op == PF_OP_AVERAGE_POOL && pf_has(quirks, PF_FUSES_PAD_INTO_AVERAGE) &&
           (pf_has(quirks, PF_FUSED_PAD_IS_NOT_COUNTED) || pool->count_include_pad ||
            pf_intent_pads_same(pool) || !pf_intent_has_pads(pool));
}

static void fuse_pad(pf_view *view)
{
    for (size_t i = 0; i < view->pool.rank; i++) {
        view->pool.axes[i].pad_begin += view->front.begin[i];
        view->pool.axes[i].pad_end += view->front.end[i];
    }
    if (view->pool.kind == PF_AVERAGE && !pf_has(view->quirks, PF_FUSED_PAD_IS_NOT_COUNTED))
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
    size_t rank = view->pool.rank;
    if ((rank == 1 && pf_has(view->quirks, PF_MIRRORS_PAD_IN_1D)) ||
        (rank == 3 && pf_has(view->quirks, PF_MIRRORS_PAD_IN_3D)))
        mirror_pads(view);
    else if (view->pool.kind == PF_MAX && pf_has(view->quirks, PF_REPEATS_UNEVEN_PADS))
        repeat_begin_pads(view);
    else
        return;
    view->misread = PF_CAUSE_MISREAD_PADS;
}

static void misread_attributes(pf_view *view)
{
    pf_intent *pool = &view->pool;
    if ((pool->auto_pad == PF_PAD_VALID && pf_has(view->quirks, PF_VALID_IGNORES_CEIL)) ||
        (pool->rank == 3 && pf_has(view->quirks, PF_IGNORES_CEIL_IN_3D)))
        pool->ceil_mode = false;
    if (pool->auto_pad == PF_PAD_SAME_LOWER && pf_has(view->quirks, PF_SAME_LOWER_AS_UPPER))
        pool->auto_pad = PF_PAD_SAME_UPPER;
    if (pf_has_uneven_pads(pool))
        misread_uneven_pads(view);
    bool ignores = pf_has(view->quirks, PF_IGNORES_DILATIONS) ||
                   (pool->kind == PF_AVERAGE && pf_has(view->quirks, PF_AVERAGE_IGNORES_DILATIONS));
    if (ignores && pf_intent_is_dilated(pool)) {
        for (size_t i = 0; i < pool->rank; i++)
            pool->axes[i].dilation = 1;
        view->misread = PF_CAUSE_DILATION;
    }
}

static bool counts_pads(const pf_view *view, const pf_model_facts *facts, const pf_pool_use *use)
{
    if (use->op == PF_OP_LP_POOL)
        return true;
    if (use->op == PF_OP_QLINEAR_AVERAGE_POOL && pf_has(view->quirks, PF_QLINEAR_COUNTS_PADS))
        return true;
    bool asks_producer =
        pf_has(view->quirks, PF_PYTORCH_COUNTS_PADS) ||
        (pf_has(view->quirks, PF_PYTORCH_COUNTS_PADS_BY_DEFAULT) && !use->states_counting);
    if (asks_producer && pf_equal(facts->producer, "pytorch"))
        return true;
    return view->pool.count_include_pad && !pf_has(view->quirks, PF_IGNORES_COUNT_INCLUDE_PAD);
}

/* Whether channels fill whole vector registers. Unknown ones may, and so may those of another CPU:
 * a block is 8 or 16 wide. */
static bool may_be_blocked(const pf_pool_use *use)
{
    int64_t channels = use->operand.channels;
    return use->attributes.rank == 2 && (channels == PF_DYNAMIC || channels % 8 == 0);
}

static pf_counting counting_of(const pf_view *view, const pf_model_facts *facts,
                               const pf_pool_use *use)
{
    pf_quirks quirks = view->quirks;
    if (!view->divides || !counts_pads(view, facts, use))
        return PF_COUNT_DATA;
    if (pf_has(quirks, PF_DIVIDES_BY_KERNEL) ||
        (pf_has(quirks, PF_DIVIDES_BY_KERNEL_BEFORE_19) && facts->opset < 19) ||
        (pf_has(quirks, PF_DIVIDES_BY_KERNEL_IF_BLOCKED) && may_be_blocked(use)) ||
        (pf_has(quirks, PF_DIVIDES_BY_KERNEL_IF_QUANTIZED) && is_quantized(use)) ||
        (pf_has(quirks, PF_DIVIDES_BY_KERNEL_IF_PADDED) && pf_intent_has_pads(&view->pool)))
        return PF_COUNT_KERNEL;
    return pf_has(quirks, PF_CLIPS_WITH_WRONG_PAD) ? PF_COUNT_WRONG_PAD : PF_COUNT_PADS;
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

pf_view pf_view_of(pf_quirks quirks, const pf_model_facts *facts, const pf_pool_use *use)
{
    pf_view view = pf_view_exact(&use->attributes, &use->front);
    if (pf_has(quirks, PF_FOLLOWS_ONNX_SHAPE) && facts->opset < 22 &&
        !pf_operand_is_dynamic(&use->operand, use->attributes.rank)) {
        pf_quirks_add(&quirks, PF_MAX_KEEPS_LAST_WINDOW);
        pf_quirks_add(&quirks, PF_AVERAGE_KEEPS_LAST_WINDOW);
    }
    view.quirks = quirks;
    view.divides |= view.pool.kind == PF_LP && pf_has(quirks, PF_LP_FROM_AVERAGE);
    if (fuses_pad(quirks, facts, use))
        fuse_pad(&view);
    if (use->op == PF_OP_QLINEAR_AVERAGE_POOL && !use->states_ceil_mode &&
        pf_has(quirks, PF_QLINEAR_CEIL_BY_DEFAULT))
        view.pool.ceil_mode = true;
    misread_attributes(&view);
    view.counting = counting_of(&view, facts, use);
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
        view->pool.kind == PF_MAX && pf_has(view->quirks, PF_SAME_LOWER_ROUNDS_DOWN);
    if (own_max_rule && side == PF_PAD_SAME_LOWER)
        windows = size / axis->stride;
    int64_t reach = (windows - 1) * axis->stride - size;

    if (pf_has(view->quirks, PF_SAME_IGNORES_STRIDE)) {
        split_pad(axis, axis->kernel - 1, PF_PAD_SAME_UPPER);
    } else if (pf_has(view->quirks, PF_SAME_PADS_EVENLY)) {
        split_pad(axis, (reach + axis->kernel) / 2 * 2, side);
    } else if (pf_has(view->quirks, PF_SAME_IGNORES_DILATIONS) && !own_max_rule) {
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
    pf_quirk keeps = rule->kind == PF_MAX ? PF_MAX_KEEPS_LAST_WINDOW : PF_AVERAGE_KEEPS_LAST_WINDOW;
    if (!rule->ceil_mode || !pf_has(view->quirks, keeps))
        return pf_window_count(rule, 0, size);
    int64_t slack = size + axis->pad_begin + axis->pad_end - pf_axis_span(axis);
    bool adds =
        slack < 0 && slack % axis->stride != 0 && pf_has(view->quirks, PF_SMALL_INPUT_ADDS_WINDOW);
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
    if (line->windows < 1 ||
        (small && !pf_intent_pads_same(&view->pool) && pf_has(view->quirks, PF_NO_SMALL_INPUT)))
        return "the input is smaller than the window";
    if (pf_has(view->quirks, PF_NO_SHORT_INPUT) && trips_on_short_input(line, size))
        return "the input ends inside the first window";
    if (pf_has(view->quirks, PF_NO_LONE_WINDOW) && line->windows == 1 &&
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
    if (view->divides && view->pool.rank == 3 && pf_has(view->quirks, PF_FIXED_COUNTING_IN_3D))
        counting = axis == 0 ? PF_COUNT_DATA : PF_COUNT_PADS;
    line->rule.count_include_pad = counting != PF_COUNT_DATA;
    if (counting == PF_COUNT_DATA)
        own->pad_end = 0;
    else if (counting == PF_COUNT_KERNEL)
        own->pad_end = overhang;
    else if (counting == PF_COUNT_WRONG_PAD)
        own->pad_end = wrong_pad(view, axis, own);
    else if (pf_has(view->quirks, PF_CLIPS_WITH_BEGIN_PAD))
        own->pad_end = own->pad_begin;
    own->pad_end = pf_min(own->pad_end, overhang);
}

pf_line pf_view_line(const pf_view *view, size_t axis, int64_t size)
{
    pf_line line = {
        .rule = {.kind = view->pool.kind, .ceil_mode = view->pool.ceil_mode, .rank = 1},
        .before = view->front.begin[axis],
        .after = view->front.end[axis],
        .size = size,
    };
    line.rule.axes[0] = view->pool.axes[axis];
    size += line.before + line.after;
    if (pf_intent_pads_same(&view->pool)) {
        line.windows = place_same_windows(view, &line.rule.axes[0], size);
    } else {
        line.windows = count_windows(view, &line.rule, size);
        if (pf_has(view->quirks, PF_DROPS_BY_END_PAD))
            drop_by_end_pad(&line, size);
        if (pf_has(view->quirks, PF_ALWAYS_ONE_WINDOW))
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
