/* A Pad by a value is a Pad by zeros, times a mask of the input's cells, plus the value elsewhere.
 * The mask also clears what a runtime fills in when it moves the Pad among quantized numbers. */
#include "mend/parts.h"

enum {
    MAX_CELLS = 1 << 20 /* of each constant */
};

/* The padded sizes, with 1 on each axis that has no padding. 0 unless they are static and few. */
static size_t find_frame(const pf_node *node, const pf_pad *pad, size_t rank, int64_t *dims)
{
    size_t cells = 1;
    for (size_t axis = 0; axis < rank; axis++) {
        int64_t begin = pad->amounts[axis], end = pad->amounts[rank + axis];
        dims[axis] = begin || end ? pf_value_size(node->outputs[0], axis) : 1;
        if (begin < 0 || end < 0 || dims[axis] < 1 || (uint64_t)dims[axis] > MAX_CELLS / cells)
            return 0;
        cells *= (size_t)dims[axis];
    }
    return cells;
}

static bool is_padding(const pf_pad *pad, pf_ints dims, size_t cell)
{
    for (size_t axis = dims.count; axis-- > 0; cell /= (size_t)dims.items[axis]) {
        int64_t at = (int64_t)cell % dims.items[axis];
        if (at < pad->amounts[axis] || at >= dims.items[axis] - pad->amounts[dims.count + axis])
            return true;
    }
    return false;
}

static bool write_masked(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    size_t rank = (size_t)pf_value_rank(node->inputs[0]);
    pf_pad pad;
    if (pf_value_rank(node->inputs[0]) < 1 || !pf_element_is_real(mending->element) ||
        !pf_read_pad(node, rank, patch->arena, &pad) || !pf_equal(pad.mode, "constant") ||
        !pad.has_value || pad.value == 0)
        return false;
    int64_t *sizes = PF_NEW_ARRAY(patch->arena, int64_t, rank);
    size_t cells = find_frame(node, &pad, rank, sizes);
    if (cells == 0)
        return pf_mend_refuse(mending, "an axis that it pads is dynamic, cropped or very long");
    const pf_ints dims = {sizes, rank};
    pf_arena *scratch = pf_arena_child(node->scope->graph->arena);
    double *mask = PF_NEW_ARRAY(scratch, double, 2 * cells), *offset = mask + cells;
    for (size_t cell = 0; cell < cells; cell++) {
        mask[cell] = !is_padding(&pad, dims, cell);
        offset[cell] = mask[cell] ? 0 : pad.value;
    }
    const char *inside = pf_patch_tensor(
        patch, "mask", pf_tensor_of_reals(patch->arena, mending->element, dims, mask));
    const char *frame = pf_patch_tensor(
        patch, "frame", pf_tensor_of_reals(patch->arena, mending->element, dims, offset));
    pf_arena_free(scratch);

    const pf_ints amounts = {pad.amounts, 2 * rank};
    const char *y =
        pf_build_pad(patch, "Pad", pf_mend_input(mending, 0), amounts, pad.mode)->output[0];
    y = PF_BUILD(patch, "Mul", "masked", y, inside);
    return pf_mend_finish(mending, PF_BUILD(patch, "Add", "framed", y, frame));
}

const pf_mend pf_pad_value_mend = {
    .op_types = "Pad",
    .name = "pad-value",
    .writes = "Pad by zeros, Mul and Add",
    .write = write_masked,
    .examples = "13 (float[N,2,4,5] x) => (float[N,2,5,8] y) "
                "<int64[8] p = {0, 0, 1, 1, 0, 0, 0, 2}, float v = {-7}> { y = Pad (x, p, v) }\n",
};
