#include "prove/definition.h"

pf_definition pf_define(const pf_intent *intent, bool channels_last)
{
    pf_definition definition = {.intent = intent, .rank = intent->rank + 2};
    size_t first = channels_last ? 1 : 2;
    for (size_t i = 0; i < definition.rank; i++) {
        pf_defined_dim *dim = &definition.dims[i];
        dim->intent = intent;
        dim->pooled = i >= first && i - first < intent->rank;
        dim->axis = dim->pooled ? intent->axes[i - first] : (pf_axis){1, 1, 1, 0, 0, 0};
        dim->name = dim->pooled ? pf_axis_name(intent->rank, i - first) : i == 0 ? "N" : "C";
    }
    return definition;
}

static int64_t extent(const pf_axis *axis)
{
    return (axis->kernel - 1) * axis->dilation + 1;
}

static bool pads_same(const pf_defined_dim *dim)
{
    return dim->intent->auto_pad == PF_PAD_SAME_UPPER || dim->intent->auto_pad == PF_PAD_SAME_LOWER;
}

/* How far ceil_mode lets a window pass the end of the padding. */
static int64_t allowance(const pf_defined_dim *dim)
{
    return dim->intent->ceil_mode ? dim->axis.stride - 1 : 0;
}

int64_t pf_defined_count(const pf_defined_dim *dim, int64_t size)
{
    const pf_axis *axis = &dim->axis;
    if (axis->adaptive > 0)
        return axis->adaptive;
    if (pads_same(dim))
        return (size - 1) / axis->stride + 1;
    int64_t room = axis->pad_begin + size + axis->pad_end + allowance(dim) - extent(axis);
    if (room < 0)
        return 0;
    int64_t count = room / axis->stride + 1;
    return count - (dim->intent->ceil_mode && (count - 1) * axis->stride >= axis->pad_begin + size);
}

int64_t pf_defined_smallest_size(const pf_defined_dim *dim)
{
    const pf_axis *axis = &dim->axis;
    int64_t needed = extent(axis) - axis->pad_begin - axis->pad_end - allowance(dim);
    return pads_same(dim) ? 1 : pf_max(needed, 1);
}

pf_tracked_dim pf_defined_pattern(const pf_defined_dim *dim, size_t position)
{
    const pf_axis *axis = &dim->axis;
    int64_t before = pads_same(dim) ? extent(axis) / 2 : axis->pad_begin;
    int64_t after = pads_same(dim) ? extent(axis) / 2 : axis->pad_end + allowance(dim);
    return (pf_tracked_dim){.follows = axis->adaptive > 0 ? 0 : 1U << position,
                            .stride = axis->stride,
                            .before = pf_ceil_div(before, axis->stride),
                            .after = pf_ceil_div(after, axis->stride)};
}

static pf_range adaptive_window(int64_t count, int64_t size, int64_t index)
{
    /* size = whole * count + rest, so that no product overflows. */
    int64_t whole = size / count, rest = size % count;
    int64_t first = index * whole + pf_floor_div(index * rest, count);
    int64_t end = (index + 1) * whole + pf_ceil_div((index + 1) * rest, count);
    return (pf_range){first, 1, end - first};
}

/* Returns how many cells an average counts along this dimension. */
static int64_t find_window(const pf_defined_dim *dim, int64_t size, int64_t index, pf_range *window)
{
    pf_axis axis = dim->axis;
    if (axis.adaptive > 0) {
        *window = adaptive_window(axis.adaptive, size, index);
        return window->count;
    }
    if (pads_same(dim)) {
        int64_t total = pf_max(extent(&axis) - 1 - (size - 1) % axis.stride, 0);
        axis.pad_end = dim->intent->auto_pad == PF_PAD_SAME_LOWER ? total / 2 : (total + 1) / 2;
        axis.pad_begin = total - axis.pad_end;
    }
    pf_range taps = {index * axis.stride - axis.pad_begin, axis.dilation, axis.kernel};
    *window = pf_range_clip(taps, 0, size);
    return dim->intent->count_include_pad
               ? pf_range_clip(taps, -axis.pad_begin, size + axis.pad_end).count
               : window->count;
}

pf_defined_cell pf_defined_cell_at(const pf_definition *definition, const pf_operation *input,
                                   const pf_box *cell)
{
    pf_defined_cell defined = {.divisor = 1};
    for (size_t i = 0; i < definition->rank; i++)
        defined.divisor *= (double)find_window(&definition->dims[i], input->dims[i].size,
                                               cell->along[i].first, &defined.window.along[i]);
    if (definition->intent->divisor != 0)
        defined.divisor = (double)definition->intent->divisor;
    if (definition->intent->kind != PF_AVERAGE)
        defined.divisor = 1;
    return defined;
}

double pf_defined_index(const pf_definition *definition, const pf_operation *input,
                        const pf_box *cell)
{
    pf_indices numbering = definition->intent->indices;
    double index = 0, spacing = 1;
    for (size_t i = 0; i < definition->intent->rank; i++) {
        size_t dim = numbering == PF_INDICES_COLUMN_MAJOR ? 2 + i : definition->rank - 1 - i;
        index += spacing * (double)cell->along[dim].first;
        spacing *= (double)input->dims[dim].size;
    }
    double plane =
        (double)cell->along[0].first * (double)input->dims[1].size + (double)cell->along[1].first;
    return numbering == PF_INDICES_PER_PLANE ? index : plane * spacing + index;
}
