#include "target/compare.h"

#include "base/checked.h"
#include "io/tensor.h"

/* Windows differ only near the borders, or else everywhere. So this many at each end settle it. */
enum {
    BORDER_WINDOWS = 6
};

typedef struct comparison {
    const pf_view *got, *wanted;
    size_t axis;
    bool fill_shows; /* a window's result depends on how many of the Pad's cells it holds */
} comparison;

static pf_cause compare_window(const comparison *c, pf_line_window got, pf_line_window wanted)
{
    if (got.data.first != wanted.data.first || got.data.step != wanted.data.step ||
        got.data.cells != wanted.data.cells)
        return PF_CAUSE_MISREAD_PADS;
    bool is_max = c->wanted->pool.kind == PF_MAX;
    bool same_fill = is_max ? (got.filled > 0) == (wanted.filled > 0) : got.filled == wanted.filled;
    if (!same_fill && (c->fill_shows || (is_max && got.data.cells == 0)))
        return PF_CAUSE_FUSED_PAD;
    bool sum_is_zero = got.data.cells == 0 && !c->fill_shows && got.data.divisor > 0;
    if (c->got->divides && got.data.divisor != wanted.data.divisor && !sum_is_zero)
        return PF_CAUSE_DIVISOR;
    return PF_CAUSE_NONE;
}

static bool same_windows(const pf_line *got, const pf_line *wanted)
{
    return got->before == wanted->before && got->after == wanted->after &&
           got->rule.count_include_pad == wanted->rule.count_include_pad &&
           memcmp(got->rule.axes, wanted->rule.axes, sizeof(pf_axis)) == 0;
}

static void compare_windows(const comparison *c, const pf_line *got, const pf_line *wanted,
                            pf_axis_fault *fault)
{
    int64_t count = got->windows, tried = 0, wrong = 0;
    for (int64_t i = 0; i < count; i++, tried++) {
        if (i == BORDER_WINDOWS)
            i = pf_max(i, count - BORDER_WINDOWS);
        pf_cause cause = compare_window(c, pf_line_window_at(got, i), pf_line_window_at(wanted, i));
        if (cause == PF_CAUSE_NONE)
            continue;
        wrong++;
        fault->outcome = PF_WRONG_VALUES;
        fault->cause = cause;
        if (i < count / 2)
            fault->leading = i + 1;
        else
            fault->trailing = pf_max(fault->trailing, count - i);
    }
    fault->throughout = wrong == tried || pf_max(fault->leading, fault->trailing) == BORDER_WINDOWS;
}

static pf_axis_fault compare_at(const comparison *c, int64_t size)
{
    pf_line wanted = pf_view_line(c->wanted, c->axis, size);
    pf_line got = pf_view_line(c->got, c->axis, size);
    pf_axis_fault fault = {.windows = got.windows, .at_every_size = true};
    if (wanted.windows < 1)
        return fault; /* PyTorch has no answer to differ from */
    if (got.refusal) {
        fault.outcome = PF_REFUSED;
        fault.refusal = got.refusal;
    } else if (got.windows != wanted.windows) {
        fault.outcome = PF_WRONG_SHAPE;
        fault.cause =
            got.windows > wanted.windows ? PF_CAUSE_EXTRA_WINDOW : PF_CAUSE_MISSING_WINDOW;
    } else if (!same_windows(&got, &wanted)) {
        compare_windows(c, &got, &wanted, &fault);
    }
    return fault;
}

static pf_outcome worst_when_small(const comparison *c, int64_t span)
{
    pf_outcome worst = PF_RIGHT;
    for (int64_t size = pf_max(1, span - PF_MAX_PERIOD); size < span; size++) {
        pf_outcome outcome = compare_at(c, size).outcome;
        worst = outcome > worst ? outcome : worst;
    }
    return worst;
}

/* Once the two borders are apart, what happens at them repeats with the stride. */
static pf_axis_fault compare_at_any_size(const comparison *c)
{
    const pf_axis *axis = &c->wanted->pool.axes[c->axis];
    int64_t span = pf_max(pf_axis_span(axis), axis->adaptive);
    int64_t period = axis->adaptive > 0 ? axis->adaptive : axis->stride;
    int64_t padding = axis->pad_begin + axis->pad_end + c->wanted->front.margins.begin[c->axis] +
                      c->wanted->front.margins.end[c->axis];
    /* From one short of an exact fit, so that a long stride still meets both extremes. */
    int64_t start = span - padding - 1 + (pf_ceil_div(span + padding, period) + 2) * period;

    pf_axis_fault worst = {0};
    int64_t tried = pf_min(period, PF_MAX_PERIOD), faulty = 0;
    for (int64_t size = start; size < start + tried; size++) {
        pf_axis_fault fault = compare_at(c, size);
        if (fault.outcome > worst.outcome) {
            worst = fault;
            faulty = 0;
        }
        if (fault.outcome == worst.outcome) {
            worst.remainders |= (uint64_t)1 << size % period % PF_MAX_PERIOD;
            worst.leading = pf_max(worst.leading, fault.leading);
            worst.trailing = pf_max(worst.trailing, fault.trailing);
            faulty++;
        }
    }
    worst.at_every_size = faulty == tried;
    worst.period = period <= PF_MAX_PERIOD ? period : 0;
    worst.when_small = worst_when_small(c, span);
    return worst;
}

static bool fill_shows(pf_kind kind, pf_fill fill, const pf_operand *operand)
{
    bool zero = fill == PF_FILL_ZERO || fill == PF_FILL_NEGATIVE_ZERO;
    if (kind != PF_MAX)
        return !zero;
    bool non_negative = operand->non_negative || operand->element == PF_UINT8;
    return zero ? !non_negative : fill == PF_FILL_OTHER;
}

pf_axis_fault pf_compare_axis(const pf_view *got, const pf_view *wanted, const pf_operand *operand,
                              size_t axis)
{
    pf_fill fill = wanted->front.fill != PF_FILL_NONE ? wanted->front.fill : got->front.fill;
    comparison c = {got, wanted, axis, fill_shows(wanted->pool.kind, fill, operand)};
    int64_t size = operand->sizes[axis];
    return size == PF_DYNAMIC ? compare_at_any_size(&c) : compare_at(&c, size);
}
