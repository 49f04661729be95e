/* A Conv's auto_pad as explicit pads. They depend on the input's size only where it strides. */
#include "base/checked.h"
#include "mend/parts.h"

static int64_t item_or_one(pf_ints list, size_t index)
{
    return index < list.count ? list.items[index] : 1;
}

static bool total_pad(pf_mending *mending, size_t axis, int64_t *total)
{
    const pf_node *node = mending->node;
    int64_t kernel = pf_value_size(node->inputs[1], 2 + axis);
    int64_t size = pf_value_size(node->inputs[0], 2 + axis);
    int64_t stride = item_or_one(pf_attribute_ints(node->proto, "strides"), axis);
    int64_t dilation = item_or_one(pf_attribute_ints(node->proto, "dilations"), axis);
    if (kernel < 1 || kernel > INT32_MAX || stride < 1 || dilation < 1 || dilation > INT32_MAX)
        return pf_mend_refuse(mending, "its kernel is unknown or invalid");
    if (stride > 1 && size < 1)
        return pf_mend_refuse(mending, "its padding depends on a size that is dynamic");
    int64_t left_over = stride > 1 ? (size - 1) % stride : 0;
    *total = pf_max((kernel - 1) * dilation - left_over, 0);
    return true;
}

static bool write_explicit_pads(pf_mending *mending)
{
    pf_arena *arena = mending->patch->arena;
    const char *mode = pf_read_string(mending->node, "auto_pad", arena);
    int64_t rank = pf_value_rank(mending->node->inputs[1]);
    if (!mending->written || pf_equal(mode, "NOTSET"))
        return false;
    if (rank < 3)
        return pf_mend_refuse(mending, "its kernel is unknown or invalid");
    size_t axes = (size_t)rank - 2;
    int64_t *pads = PF_NEW_ARRAY(arena, int64_t, 2 * axes), total = 0;
    for (size_t i = 0; !pf_equal(mode, "VALID") && i < axes; i++) {
        if (!total_pad(mending, i, &total))
            return false;
        pads[i] = pf_equal(mode, "SAME_UPPER") ? total / 2 : total - total / 2;
        pads[axes + i] = total - pads[i];
    }
    Onnx__NodeProto *copy = pf_patch_copy(mending->patch, mending->written);
    pf_attribute_remove(arena, copy, "auto_pad");
    pf_attribute_set_ints(arena, copy, "pads", pads, 2 * axes);
    return true;
}

const pf_mend pf_conv_pads_mend = {
    .op_types = "Conv",
    .name = "explicit-pads",
    .writes = "Conv with explicit pads",
    .write = write_explicit_pads,
    .examples = "13 (float[1,2,N,7] x, float[3,2,3,2] w) => (float[1,3,N,7] y) "
                "{ y = Conv <auto_pad = \"SAME_UPPER\", dilations = [2, 3]> (x, w) }\n"
                "13 (float[1,2,8,7] x, float[3,2,3,4] w) => (float[1,3,4,4] y) "
                "{ y = Conv <auto_pad = \"SAME_LOWER\", strides = [2, 2]> (x, w) }\n",
};
