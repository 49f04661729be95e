#include "pool/intent.h"

#include <string.h>

#include "base/checked.h"

bool pf_intent_equal(const pf_intent *left, const pf_intent *right)
{
    return left->kind == right->kind && left->auto_pad == right->auto_pad &&
           left->indices == right->indices && left->ceil_mode == right->ceil_mode &&
           left->count_include_pad == right->count_include_pad && left->divisor == right->divisor &&
           left->p == right->p && left->rank == right->rank &&
           memcmp(left->axes, right->axes, left->rank * sizeof(pf_axis)) == 0;
}

bool pf_intent_is_adaptive(const pf_intent *intent)
{
    for (size_t i = 0; i < intent->rank; i++)
        if (intent->axes[i].adaptive > 0)
            return true;
    return false;
}

bool pf_intent_is_dilated(const pf_intent *intent)
{
    for (size_t i = 0; i < intent->rank; i++)
        if (pf_axis_span(&intent->axes[i]) != intent->axes[i].kernel)
            return true;
    return false;
}

bool pf_intent_has_pads(const pf_intent *intent)
{
    for (size_t i = 0; i < intent->rank; i++)
        if (intent->axes[i].pad_begin != 0 || intent->axes[i].pad_end != 0)
            return true;
    return pf_intent_pads_same(intent);
}

bool pf_intent_has_uneven_pads(const pf_intent *intent)
{
    for (size_t i = 0; i < intent->rank; i++)
        if (intent->axes[i].pad_begin != intent->axes[i].pad_end)
            return true;
    return false;
}

int64_t pf_same_total_pad(const pf_axis *axis, int64_t size)
{
    return (pf_ceil_div(size, axis->stride) - 1) * axis->stride + pf_axis_span(axis) - size;
}

pf_axis pf_axis_at(const pf_intent *intent, size_t axis, int64_t size)
{
    pf_axis padded = intent->axes[axis];
    if (pf_intent_pads_same(intent)) {
        int64_t total = pf_max(pf_same_total_pad(&padded, size), 0);
        padded.pad_begin = intent->auto_pad == PF_PAD_SAME_UPPER ? total / 2 : total - total / 2;
        padded.pad_end = total - padded.pad_begin;
    }
    return padded;
}

int64_t pf_window_count(const pf_intent *intent, size_t axis, int64_t size)
{
    const pf_axis *a = &intent->axes[axis];
    if (a->adaptive > 0)
        return a->adaptive;
    if (pf_intent_pads_same(intent))
        return pf_ceil_div(size, a->stride);
    int64_t slack = size + a->pad_begin + a->pad_end - pf_axis_span(a);
    if (!intent->ceil_mode)
        return pf_floor_div(slack, a->stride) + 1;
    int64_t last = pf_ceil_div(slack, a->stride);
    bool last_starts_past_input = last * a->stride - a->pad_begin >= size;
    return last_starts_past_input ? last : last + 1;
}

/* floor(index * size / count), without forming a product that could overflow. */
static int64_t adaptive_start(int64_t index, int64_t size, int64_t count)
{
    return index * (size / count) + index * (size % count) / count;
}

static pf_window adaptive_window(int64_t index, int64_t size, int64_t count)
{
    int64_t first = adaptive_start(index, size, count);
    bool ends_inside_a_cell = (index + 1) * (size % count) % count != 0;
    int64_t cells = adaptive_start(index + 1, size, count) + ends_inside_a_cell - first;
    return (pf_window){first, 1, cells, cells};
}

/* How many of the window's taps lie before `limit`. */
static int64_t taps_before(const pf_axis *axis, int64_t start, int64_t limit)
{
    return pf_max(0, pf_min(axis->kernel, pf_ceil_div(limit - start, axis->dilation)));
}

pf_window pf_window_at(const pf_intent *intent, size_t axis, int64_t size, int64_t index)
{
    const pf_axis a = pf_axis_at(intent, axis, size);
    if (a.adaptive > 0)
        return adaptive_window(index, size, a.adaptive);
    int64_t start = index * a.stride - a.pad_begin;
    int64_t skipped = taps_before(&a, start, 0);
    int64_t cells = taps_before(&a, start, size) - skipped;
    int64_t divisor = intent->count_include_pad ? taps_before(&a, start, size + a.pad_end) : cells;
    return (pf_window){start + skipped * a.dilation, a.dilation, cells, divisor};
}

int64_t pf_floor_end_pad(const pf_intent *intent, size_t axis)
{
    const pf_axis *a = &intent->axes[axis];
    return intent->ceil_mode ? pf_min(a->pad_end + a->stride - 1, pf_axis_span(a) - 1) : a->pad_end;
}

int64_t pf_overhang(const pf_intent *intent, size_t axis, int64_t size)
{
    const pf_axis a = pf_axis_at(intent, axis, size);
    int64_t last_start = (pf_window_count(intent, axis, size) - 1) * a.stride - a.pad_begin;
    return last_start + pf_axis_span(&a) - size;
}

const char *pf_axis_name(size_t rank, size_t axis)
{
    static const char *const names[PF_MAX_AXES] = {"D", "H", "W"};
    return rank == 1 ? "L" : names[PF_MAX_AXES - rank + axis];
}
