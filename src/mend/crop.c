/* A Pad by a negative amount is a Slice, and a Pad by the rest. */
#include "base/checked.h"
#include "mend/parts.h"

static bool write_cropped(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    int64_t rank = pf_value_rank(node->inputs[0]);
    pf_pad pad;
    if (rank == PF_UNKNOWN || !pf_read_pad(node, (size_t)rank, patch->arena, &pad) ||
        !pf_equal(pad.mode, "constant"))
        return false;
    const char *x = pf_mend_input(mending, 0), *y = x;
    int64_t *rest = pf_copy(patch->arena, pad.amounts, 2 * (size_t)rank, sizeof *rest);
    bool grows = false;
    for (int64_t axis = 0; axis < rank; axis++) {
        int64_t front = pf_max(pf_min(rest[axis], 0), -INT32_MAX),
                back = pf_min(rest[rank + axis], 0);
        if (front < 0 || back < 0)
            y = pf_build_slice(patch, "cropped", y, axis, -front, back < 0 ? back : INT32_MAX);
        rest[axis] -= front;
        rest[rank + axis] -= back;
        grows |= rest[axis] > 0 || rest[rank + axis] > 0;
    }
    if (y == x || !grows)
        return y != x && pf_mend_finish(mending, y);
    Onnx__NodeProto *grown =
        pf_build_pad(patch, "Pad", y, (pf_ints){rest, 2 * (size_t)rank}, pad.mode);
    if (pf_mend_input(mending, 2))
        pf_patch_set_input(patch, grown, 2, pf_mend_input(mending, 2));
    else if (pad.value != 0)
        pf_set_number(patch, grown, "Pad", "value", mending->element, pad.value);
    return pf_mend_finish(mending, grown->output[0]);
}

const pf_mend pf_crop_mend = {
    .op_types = "Pad",
    .name = "crop",
    .writes = "Slice, and Pad by what is left",
    .write = write_cropped,
    .examples = "13 (float[1,2,N,5] x) => (float[1,2,?,4] y) "
                "<int64[8] p = {0, 0, -1, 1, 0, 0, 0, -2}, float v = {7}> { y = Pad (x, p, v) }\n",
};
