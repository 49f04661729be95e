/* Which cell each tap of an adaptive window reads, and with what weight. */
#include "base/checked.h"
#include "form/adaptive.h"

enum {
    MAX_LISTED_WINDOWS = 1024 /* more are numbered by a Range */
};

bool pf_tabulate_taps(pf_draft *draft, size_t axis, pf_taps_table *table)
{
    const pf_intent *intent = &draft->pool->intent;
    int64_t size = draft->pool->operand.sizes[axis], count = pf_window_count(intent, axis, size);
    if (size == PF_DYNAMIC || size + 2 * count > PF_MAX_TAPS)
        return false;
    pf_draft_rely_on(draft, axis);
    int64_t taps = 0;
    for (int64_t i = 0; i < count; i++)
        taps = pf_max(taps, pf_window_at(intent, axis, size, i).cells);
    pf_arena *arena = draft->patch.arena;
    *table = (pf_taps_table){count, taps, PF_NEW_ARRAY(arena, int64_t, (size_t)(count * taps)),
                             PF_NEW_ARRAY(arena, double, (size_t)(count * taps)), true};
    for (int64_t i = 0; i < count; i++) {
        pf_window window = pf_window_at(intent, axis, size, i);
        int64_t last = window.cells - 1;
        if (last < 0)
            return false;
        table->even = table->even && window.cells == taps;
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t copies = tap < last ? 1 : taps - last;
            table->cells[i * taps + tap] = window.first + pf_min(tap, last) * window.step;
            table->weights[i * taps + tap] = 1 / (double)(window.divisor * copies);
        }
    }
    return true;
}

/* The number of windows as a scalar, and their numbers as a column. */
typedef struct numbering {
    const char *count, *windows;
} numbering;

static numbering number_windows(const pf_lane *lane, size_t axis)
{
    pf_patch *patch = &lane->draft->patch;
    const pf_count_source *source = &lane->draft->pool->counts[axis];
    int64_t count = lane->draft->pool->intent.axes[axis].adaptive;
    numbering result = {source->tensor, NULL};
    if (!source->tensor)
        result.count = pf_lane_number(lane, "count", count);
    else if (source->is_list)
        result.count = PF_LANE_OP(lane, "Gather", "count", source->tensor,
                                  pf_lane_number(lane, "axis", (int64_t)axis));
    if (source->tensor || count > MAX_LISTED_WINDOWS) {
        result.windows = pf_lane_column(lane, "windows", result.count, 2);
        return result;
    }
    int64_t *numbers = PF_NEW_ARRAY(patch->arena, int64_t, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        numbers[i] = i;
    const pf_ints dims = {(const int64_t[]){count, 1}, 2};
    result.windows = pf_patch_tensor(patch, pf_lane_role(lane, "windows"),
                                     pf_tensor_of_ints(patch->arena, PF_INT64, dims, numbers));
    return result;
}

/* Window i of n runs from cell i*L/n to cell (i*L + L-1)/n, so it has at most (L-1)/n + 2 cells.
 * Some runtimes work out integers in float, where i*L would soon be inexact. So L is split into
 * share*n + rest, and the window is found relative to cell i*share. */
pf_computed_taps pf_compute_taps(pf_lane *lane, size_t axis, const char *size)
{
    const numbering n = number_windows(lane, axis);
    const char *one = pf_lane_number(lane, "one", 1), *two = pf_lane_number(lane, "two", 2);
    const char *extent = PF_LANE_OP(lane, "Sub", "extent", size, one);
    const char *share = PF_LANE_OP(lane, "Div", "share", extent, n.count);
    const char *shared = PF_LANE_OP(lane, "Mul", "shared", share, n.count);
    const char *rest = PF_LANE_OP(lane, "Sub", "rest", size, shared);
    const char *scaled_first = PF_LANE_OP(lane, "Mul", "scaled_first", n.windows, rest);
    const char *scaled_last = PF_LANE_OP(lane, "Add", "scaled_last", scaled_first, extent);
    const char *first = PF_LANE_OP(lane, "Div", "first", scaled_first, n.count);
    const char *last = PF_LANE_OP(lane, "Div", "last", scaled_last, n.count);

    const char *taps = PF_LANE_OP(lane, "Add", "tap_count", share, two);
    const char *offsets = pf_lane_range(lane, "taps", taps);
    const char *reached = PF_LANE_OP(lane, "Add", "reached", first, offsets);
    /* Min has no integers before opset 12. */
    const char *before_last = PF_LANE_OP(lane, "Less", "before_last", reached, last);
    const char *clamped = PF_LANE_OP(lane, "Where", "clamped", before_last, reached, last);
    const char *base = PF_LANE_OP(lane, "Mul", "base", n.windows, share);
    pf_computed_taps result = {PF_LANE_OP(lane, "Add", "cells", base, clamped), NULL};
    if (lane->draft->pool->intent.kind != PF_AVERAGE)
        return result;

    const char *reach = PF_LANE_OP(lane, "Sub", "reach", last, first);
    const char *length = PF_LANE_OP(lane, "Add", "window_length", reach, one);
    const char *copies = PF_LANE_OP(lane, "Sub", "copies", taps, reach);
    const char *split = PF_LANE_OP(lane, "Mul", "last_divisor", length, copies);
    result.divisors = PF_LANE_OP(lane, "Where", "divisors", before_last, length, split);
    return result;
}
