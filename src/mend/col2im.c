/* Col2Im adds up the cells of the blocks that fall on each place, one axis at a time. It multiplies
 * nothing, so a NaN or an infinity stays at its place. Its sizes must be static. */
#include "base/checked.h"
#include "mend/parts.h"

enum {
    MAX_AXES = 3,
    MAX_SIDE = 1 << 16,
    MAX_SOURCES = 1 << 22, /* of all places on an axis */
};

typedef struct side {
    int64_t size, block, count; /* of the image, of a block, and the number of blocks */
    int64_t stride, dilation, begin;
} side;

static int64_t item_or(const pf_node *node, const char *name, size_t index, int64_t fallback)
{
    pf_ints list = pf_attribute_ints(node->proto, name);
    int64_t item = index < list.count ? list.items[index] : fallback;
    return item >= 0 && item <= INT32_MAX ? item : -1;
}

/* Returns the number of axes, or 0. */
static size_t read_sides(const pf_node *node, pf_arena *arena, side *sides)
{
    pf_ints image, block;
    if (!pf_read_ints(node, "image_shape", arena, &image) ||
        !pf_read_ints(node, "block_shape", arena, &block) || image.count > MAX_AXES ||
        block.count != image.count)
        return 0;
    int64_t cells = 1;
    for (size_t i = 0; i < image.count; i++) {
        side *axis = &sides[i];
        *axis = (side){.size = image.items[i],
                       .block = block.items[i],
                       .stride = item_or(node, "strides", i, 1),
                       .dilation = item_or(node, "dilations", i, 1),
                       .begin = item_or(node, "pads", i, 0)};
        if (pf_min(axis->size, axis->block) < 1 || pf_max(axis->size, axis->block) > MAX_SIDE ||
            pf_min(axis->stride, axis->dilation) < 1)
            return 0;
        int64_t room = axis->size + axis->begin + item_or(node, "pads", image.count + i, 0) -
                       (axis->block - 1) * axis->dilation - 1;
        axis->count = room / axis->stride + 1;
        if (room < 0 || axis->block * pf_max(axis->count, axis->size) > MAX_SOURCES ||
            !pf_mul(cells, axis->block * pf_max(axis->count, axis->size), &cells))
            return 0;
    }
    return image.count;
}

/* Layers that each name a cell of some block for every place, or else the zero behind them all. */
static pf_ints find_sources(const side *axis, pf_arena *arena)
{
    size_t size = (size_t)axis->size, layers = 1;
    int64_t *sources = PF_NEW_ARRAY(arena, int64_t, (size_t)axis->block * size);
    size_t *filled = PF_NEW_ARRAY(arena, size_t, size);
    int64_t cells = axis->block * axis->count;
    for (size_t i = 0; i < (size_t)axis->block * size; i++)
        sources[i] = cells;
    for (int64_t cell = 0; cell < cells; cell++) {
        int64_t place =
            cell / axis->count * axis->dilation + cell % axis->count * axis->stride - axis->begin;
        if (place < 0 || place >= axis->size)
            continue;
        sources[filled[place]++ * size + (size_t)place] = cell;
        layers = filled[place] > layers ? filled[place] : layers;
    }
    return (pf_ints){sources, layers * size};
}

/* `done` counts the places on the axes before it. */
static const char *fold_axis(pf_patch *patch, const char *x, const side *axis, int64_t done)
{
    pf_arena *scratch = pf_arena_child(patch->arena);
    const pf_ints sources = find_sources(axis, scratch);
    const char *indices = pf_build_ints(patch, "sources", sources);
    int64_t layers = (int64_t)sources.count / axis->size;
    pf_arena_free(scratch);
    x = pf_build_reshape(patch, "cells", x, PF_INTS(done, 1, axis->block * axis->count, -1));
    x = pf_build_pad(patch, "zero", x, PF_INTS(0, 0, 0, 0, 0, 0, 1, 0), "constant")->output[0];
    x = PF_BUILD_ON_AXIS(patch, "Gather", "placed", 2, x, indices);
    if (layers == 1)
        return x;
    x = pf_build_reshape(patch, "layers", x, PF_INTS(done, layers, axis->size, -1));
    return pf_build_axes(patch, "ReduceSum", "sum", x, PF_INTS(1))->output[0];
}

static bool write_col2im(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    side sides[MAX_AXES];
    size_t axes = read_sides(mending->node, patch->arena, sides);
    int64_t channels = pf_value_size(mending->node->inputs[0], 1), cells = 1, done = 1;
    if (axes == 0 || channels < 1)
        return pf_mend_refuse(mending, "its sizes are not static, or too large");
    int64_t apart[2 * MAX_AXES + 1], paired[2 * MAX_AXES + 1], image[2 + MAX_AXES] = {-1};
    for (size_t i = 0; i < axes; i++) {
        apart[i] = sides[i].block;
        apart[axes + i] = sides[i].count;
        paired[2 * i] = (int64_t)i;
        paired[2 * i + 1] = (int64_t)(axes + i);
        image[2 + i] = sides[i].size;
        channels /= sides[i].block;
        cells *= sides[i].block * sides[i].count;
    }
    apart[2 * axes] = -1;
    paired[2 * axes] = (int64_t)(2 * axes);
    image[1] = channels;
    /* With the batch and the channels last, whole rows are moved. */
    const char *y =
        pf_build_reshape(patch, "planes", pf_mend_input(mending, 0), PF_INTS(-1, cells));
    y = pf_build_transpose(patch, "planes_last", y, PF_INTS(1, 0));
    y = pf_build_reshape(patch, "blocks", y, (pf_ints){apart, 2 * axes + 1});
    y = pf_build_transpose(patch, "by_axis", y, (pf_ints){paired, 2 * axes + 1});
    for (size_t i = 0; i < axes; done *= sides[i++].size)
        y = fold_axis(patch, y, &sides[i], done);
    y = pf_build_reshape(patch, "places", y, PF_INTS(done, -1));
    y = pf_build_transpose(patch, "planes_first", y, PF_INTS(1, 0));
    return pf_mend_finish(mending,
                          pf_build_reshape(patch, "images", y, (pf_ints){image, 2 + axes}));
}

const pf_mend pf_col2im_mend = {
    .op_types = "Col2Im",
    .name = "col2im",
    .writes = "Gather and ReduceSum",
    .write = write_col2im,
    .examples =
        "18 (float[N,12,12] x) => (float[N,2,7,6] y) <int64[2] i = {7, 6}, int64[2] b = {3, 2}> "
        "{ y = Col2Im <strides = [2, 2], pads = [1, 1, 1, 1], dilations = [1, 2]> (x, i, b) }\n",
};
