/* A node as exporters used to spell it, for importers that do not know what ONNX leaves implied. */
#include "mend/parts.h"

static bool state_kernel(pf_mending *mending, Onnx__NodeProto *copy)
{
    const pf_value *weights = pf_node_input(mending->node, 1);
    int64_t rank = pf_value_rank(weights);
    if (rank < 3 || pf_attribute_find(copy, "kernel_shape"))
        return false;
    size_t axes = (size_t)rank - 2;
    int64_t *kernel = PF_NEW_ARRAY(mending->patch->arena, int64_t, axes);
    for (size_t i = 0; i < axes; i++) {
        kernel[i] = pf_value_size(weights, 2 + i);
        if (kernel[i] < 1)
            return false;
    }
    pf_attribute_set_ints(mending->patch->arena, copy, "kernel_shape", kernel, axes);
    return true;
}

static bool drop_blank_inputs(Onnx__NodeProto *copy)
{
    size_t listed = copy->n_input;
    while (copy->n_input > 0 && !*pf_or_empty(copy->input[copy->n_input - 1]))
        copy->n_input--;
    return copy->n_input < listed;
}

static bool state_mode(pf_mending *mending, Onnx__NodeProto *copy)
{
    if (pf_attribute_find(copy, "mode"))
        return false;
    pf_attribute_set_string(mending->patch->arena, copy, "mode", "nearest");
    return true;
}

static bool write_stated(pf_mending *mending)
{
    const pf_node *node = mending->node;
    if (!mending->written)
        return false;
    Onnx__NodeProto *copy = pf_patch_copy(mending->patch, mending->written);
    if (pf_starts_with(copy->op_type, "Conv"))
        return state_kernel(mending, copy);
    if (pf_node_is(node, "Pad"))
        return drop_blank_inputs(copy);
    if (pf_node_is(node, "Resize"))
        return state_mode(mending, copy);
    if (pf_attribute_find(copy, "axis"))
        return false;
    pf_attribute_set_int(mending->patch->arena, copy, "axis", pf_read_int(node, "axis"));
    return true;
}

const pf_mend pf_defaults_mend = {
    .op_types = "Conv ConvTranspose LogSoftmax Pad Resize Softmax Split",
    .name = "stated",
    .writes = "the same with its kernel, axis or mode stated, and no blank input",
    .write = write_stated,
    .examples =
        "13 (float[1,2,5,5] x, float[3,2,3,2] w) => (float[1,3,3,4] y) { y = Conv (x, w) }\n"
        "13 (float[2,3,4] x) => (float[2,3,4] y) { y = Softmax (x) }\n"
        "13 (float[1,1,2,2] x) => (float[1,1,4,4] y) <float[4] s = {1, 1, 2, 2}> { y = Resize "
        "<nearest_mode = \"floor\", coordinate_transformation_mode = \"asymmetric\"> (x, , s) }\n"
        "13 (float[1,1,2,2] x) => (float[1,1,3,3] y) <int64[8] p = {0, 0, 0, 0, 0, 0, 1, 1}> "
        "{ y = Pad (x, p, \"\") }\n",
};
