/* Col2Im is a ConvTranspose with a kernel for each cell of a block, which holds a 1 at that cell.
 */
#include "mend/parts.h"

enum {
    MAX_AXES = 3,
    MAX_BLOCK = 1024, /* cells; the kernels grow with its square */
};

typedef struct layout {
    pf_ints image, block;
    int64_t cells;               /* of a block */
    int64_t counts[MAX_AXES];    /* of blocks */
    int64_t uncovered[MAX_AXES]; /* cells after the last block */
} layout;

static int64_t item_or(const pf_node *node, const char *name, size_t index, int64_t fallback)
{
    pf_ints list = pf_attribute_ints(node->proto, name);
    int64_t item = index < list.count ? list.items[index] : fallback;
    return item >= 0 && item <= INT32_MAX ? item : -1;
}

static bool read_layout(const pf_node *node, pf_arena *arena, layout *found)
{
    if (!pf_read_ints(node, "image_shape", arena, &found->image) ||
        !pf_read_ints(node, "block_shape", arena, &found->block))
        return false;
    size_t axes = found->image.count;
    if (axes < 1 || axes > MAX_AXES || found->block.count != axes)
        return false;
    found->cells = 1;
    for (size_t i = 0; i < axes; i++) {
        int64_t block = found->block.items[i], size = found->image.items[i];
        int64_t stride = item_or(node, "strides", i, 1),
                dilation = item_or(node, "dilations", i, 1);
        if (block < 1 || block > MAX_BLOCK / found->cells || size < 1 || size > INT32_MAX ||
            stride < 1)
            return false;
        size += item_or(node, "pads", i, 0) + item_or(node, "pads", axes + i, 0);
        int64_t room = size - (block - 1) * dilation - 1;
        found->counts[i] = room / stride + 1;
        found->uncovered[i] = room % stride;
        found->cells *= block;
    }
    return true;
}

static pf_ints behind(pf_arena *arena, int64_t first, int64_t second, pf_ints rest)
{
    int64_t *items = PF_NEW_ARRAY(arena, int64_t, 2 + rest.count);
    items[0] = first;
    items[1] = second;
    memcpy(items + 2, rest.items, rest.count * sizeof *items);
    return (pf_ints){items, 2 + rest.count};
}

static bool write_col2im(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    pf_arena *arena = patch->arena;
    const pf_node *node = mending->node;
    layout blocks;
    int64_t rows = pf_value_size(node->inputs[0], 1);
    if (!read_layout(node, arena, &blocks) || rows < 1 || !pf_element_is_real(mending->element))
        return pf_mend_refuse(mending,
                              "it needs reals, static sizes and a block of at most 1024 cells");
    size_t axes = blocks.image.count, cells = (size_t)blocks.cells;
    double *ones = PF_NEW_ARRAY(arena, double, cells *cells);
    for (size_t i = 0; i < cells; i++)
        ones[i * cells + i] = 1;
    const char *kernels =
        pf_patch_tensor(patch, "kernels",
                        pf_tensor_of_reals(arena, mending->element,
                                           behind(arena, blocks.cells, 1, blocks.block), ones));
    const char *planes =
        pf_build_reshape(patch, "planes", pf_mend_input(mending, 0),
                         behind(arena, -1, blocks.cells, (pf_ints){blocks.counts, axes}));
    Onnx__NodeProto *spread =
        PF_PATCH_ADD(patch, "ConvTranspose", "ConvTranspose", planes, kernels);
    for (size_t i = 0; i < node->proto->n_attribute; i++)
        pf_attribute_put(arena, spread, node->proto->attribute[i]);
    pf_set_ints(patch, spread, NULL, "kernel_shape", blocks.block);
    pf_set_ints(patch, spread, NULL, "output_padding", (pf_ints){blocks.uncovered, axes});
    return pf_mend_finish(mending,
                          pf_build_reshape(patch, "images", spread->output[0],
                                           behind(arena, -1, rows / blocks.cells, blocks.image)));
}

const pf_mend pf_col2im_mend = {
    .op_types = "Col2Im",
    .name = "col2im",
    .writes = "ConvTranspose",
    .write = write_col2im,
    .examples =
        "18 (float[N,12,12] x) => (float[N,2,7,6] y) <int64[2] i = {7, 6}, int64[2] b = {3, 2}> "
        "{ y = Col2Im <strides = [2, 2], pads = [1, 1, 1, 1], dilations = [1, 2]> (x, i, b) }\n",
};
