/* A Conv's pads as a Pad in front, for kernels that go wrong at the border of a small input. */
#include "mend/parts.h"

static bool write_pad_in_front(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_ints pads = pf_attribute_ints(mending->node->proto, "pads");
    size_t axes = pads.count / 2, rank = axes + 2;
    int64_t *amounts = PF_NEW_ARRAY(patch->arena, int64_t, 2 * rank);
    bool is_padded = false;
    for (size_t i = 0; i < 2 * axes; i++) {
        amounts[i / axes * rank + 2 + i % axes] = pads.items[i];
        is_padded |= pads.items[i] != 0;
    }
    if (!mending->written || !is_padded ||
        !pf_attribute_is(mending->written, "auto_pad", "NOTSET", "NOTSET"))
        return false;
    const char *x = pf_mend_input(mending, 0);
    x = pf_build_pad(patch, "Pad", x, (pf_ints){amounts, 2 * rank}, "constant")->output[0];
    Onnx__NodeProto *copy = pf_mend_copy(mending, &x, 1);
    pf_attribute_remove(patch->arena, copy, "pads");
    return pf_mend_finish(mending, copy->output[0]);
}

const pf_mend pf_conv_margins_mend = {
    .op_types = "Conv",
    .name = "pad-in-front",
    .writes = "a Pad, and Conv without pads",
    .write = write_pad_in_front,
    .examples =
        "13 (float[1,4,1,6] x, float[4,1,3,3] w) => (float[1,4,1,6] y) "
        "{ y = Conv <group = 4, kernel_shape = [3, 3], pads = [1, 1, 1, 1]> (x, w) }\n"
        "13 (float[1,4,6,6] x, float[4,1,3,3] w) => (float[1,4,3,3] y) { y = Conv "
        "<group = 4, kernel_shape = [3, 3], pads = [0, 0, 1, 1], strides = [2, 2]> (x, w) }\n",
};
