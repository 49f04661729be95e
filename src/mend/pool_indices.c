/* A MaxPool's indices as the ArgMax of its gathered windows. */
#include "mend/moves.h"

enum {
    MAX_PLACES = 1 << 20, /* in all the windows of a plane */
    OUTSIDE = -1,
};

/* Where each tap of each window lies in a plane, over the axes so far. */
typedef struct windows {
    int64_t count, taps;
    int64_t *places;
} windows;

static bool add_axis(const pf_node *pool, size_t axis, windows *all, pf_arena *arena)
{
    int64_t size = pf_value_size(pool->inputs[0], 2 + axis);
    int64_t count = pf_value_size(pool->outputs[1], 2 + axis);
    int64_t kernel = pf_attribute_item(pool->proto, "kernel_shape", axis, 0),
            pad = pf_attribute_item(pool->proto, "pads", axis, 0);
    int64_t stride = pf_attribute_item(pool->proto, "strides", axis, 1),
            gap = pf_attribute_item(pool->proto, "dilations", axis, 1);
    const int64_t numbers[] = {size, count, kernel, stride, gap, pf_min(pad, MAX_PLACES) + 1};
    for (size_t i = 0; i < PF_COUNT(numbers); i++)
        if (numbers[i] < 1 || numbers[i] > MAX_PLACES)
            return false;
    if (all->count * all->taps * count * kernel > MAX_PLACES)
        return false;
    const windows outer = *all;
    *all = (windows){outer.count * count, outer.taps * kernel, NULL};
    all->places = PF_NEW_ARRAY(arena, int64_t, (size_t)(all->count * all->taps));
    for (int64_t i = 0; i < all->count * all->taps; i++) {
        int64_t window = i / all->taps, tap = i % all->taps;
        int64_t row = outer.places[window / count * outer.taps + tap / kernel];
        int64_t cell = window % count * stride + tap % kernel * gap - pad;
        all->places[i] = row == OUTSIDE || cell < 0 || cell >= size ? OUTSIDE : row * size + cell;
    }
    return true;
}

/* A tap in the padding repeats the window's first cell, which wins any tie as it is. */
static bool leave_out_padding(const windows *all)
{
    for (int64_t *window = all->places; window < all->places + all->count * all->taps;
         window += all->taps) {
        int64_t first = OUTSIDE;
        for (int64_t tap = 0; first == OUTSIDE && tap < all->taps; tap++)
            first = window[tap];
        if (first == OUTSIDE)
            return false;
        for (int64_t tap = 0; tap < all->taps; tap++)
            window[tap] = window[tap] == OUTSIDE ? first : window[tap];
    }
    return true;
}

static bool write_indices(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *pool = mending->node;
    pf_cells x;
    if (!pf_mend_can_copy(mending) || !pf_value_is_used(pf_node_output(pool, 1)) ||
        !pf_cells_of(pool->inputs[0], &x) || x.shape.rank < 3 || x.shape.rank > 5 ||
        pf_read_int(pool, "storage_order") ||
        pf_starts_with(pf_read_string(pool, "auto_pad", patch->scratch), "SAME"))
        return false;
    windows all = {1, 1, (int64_t[]){0}};
    for (size_t axis = 0; axis + 2 < x.shape.rank; axis++)
        if (!add_axis(pool, axis, &all, patch->scratch))
            return pf_mend_refuse(mending, "its windows are dynamic, or hold over 1M cells");
    if (!leave_out_padding(&all))
        return pf_mend_refuse(mending, "a window lies in the padding");

    const pf_dim plane = pf_mend_span(mending, &x.shape, 2, x.shape.rank),
                 taps = {.offset = all.taps};
    const pf_shape planes = {2, {pf_mend_span(mending, &x.shape, 0, 2), plane}};
    const pf_shape result = {2, {planes.dims[0], {.offset = all.count}}};
    const char *table = pf_patch_tensor(
        patch, "windows",
        pf_tensor_of_ints(patch->arena, PF_INT64, PF_INTS(all.count, all.taps), all.places));
    const char *y = pf_mend_shaped(mending, &x, &planes);
    Onnx__NodeProto *best = PF_PATCH_ADD(patch, "ArgMax", "tap",
                                         PF_BUILD_ON_AXIS(patch, "Gather", "cells", 1, y, table));
    pf_with_int(patch, best, "axis", 2);
    y = PF_BUILD(patch, "Add", "entry", pf_with_int(patch, best, "keepdims", 0),
                 pf_mend_offsets(mending, &(pf_shape){1, {result.dims[1]}}, &taps));
    y = PF_BUILD(patch, "Gather", "place", pf_build_reshape(patch, "places", table, PF_INTS(-1)),
                 y);
    const char *starts = pf_mend_offsets(mending, &(pf_shape){1, {planes.dims[0]}}, &plane);
    y = PF_BUILD(patch, "Add", "index", y,
                 pf_build_reshape(patch, "starts", starts, PF_INTS(-1, 1)));

    Onnx__NodeProto *maxima = pf_mend_like(mending, "MaxPool");
    maxima->n_output = 1;
    if (pf_value_is_used(pool->outputs[0]))
        pf_mend_output(mending, 0, maxima->output[0]);
    return pf_mend_shaped_output(mending, 1, &(pf_cells){y, result, NULL});
}

const pf_mend pf_indices_apart_mend = {
    .op_types = "MaxPool",
    .name = "indices-apart",
    .writes = "a MaxPool without indices, and the ArgMax of its gathered windows",
    .write = write_indices,
    .only_as_cure = true,
    .examples = "13 (float[N,2,6,7] x) => (float[N,2,4,3] y, int64[N,2,4,3] i) { r = Relu (x) "
                "y, i = MaxPool <kernel_shape = [3, 2], pads = [1, 0, 1, 0], strides = [2, 2], "
                "dilations = [1, 2], ceil_mode = 1> (r) }\n"
                "13 (float[2,2,3,4,2] x) => (int64[2,2,2,3,1] i) "
                "{ y, i = MaxPool <kernel_shape = [2, 2, 2]> (x) }\n",
};
