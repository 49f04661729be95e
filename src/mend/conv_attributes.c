/* A convolution or a pool without one of its attributes or inputs. */
#include "mend/moves.h"
#include "mend/sliding.h"

enum {
    MAX_GROUPS = 8, /* beyond which a MatMul is faster than a Conv for each */
    MAX_DENSE_WEIGHTS = 1 << 24,
};

static bool write_explicit_pads(pf_mending *mending)
{
    const Onnx__NodeProto *node = mending->node->proto;
    pf_sliding layer;
    return (!pf_attribute_is(node, "auto_pad", "NOTSET", "NOTSET") ||
            pf_attribute_find(node, "output_shape")) &&
           pf_read_sliding(mending, &layer) && pf_mend_finish(mending, pf_add_sliding(&layer));
}

const pf_mend pf_explicit_pads_mend = {
    .op_types = "Conv ConvTranspose",
    .name = "explicit-pads",
    .writes = "Conv with explicit pads",
    .write = write_explicit_pads,
    .examples = "13 (float[1,2,N,7] x, float[3,2,3,2] w) => (float[1,3,N,7] y) "
                "{ y = Conv <auto_pad = \"SAME_UPPER\", dilations = [2, 3]> (x, w) }\n"
                "13 (float[1,2,8,7] x, float[3,2,3,4] w) => (float[1,3,4,4] y) "
                "{ y = Conv <auto_pad = \"SAME_LOWER\", strides = [2, 2]> (x, w) }\n"
                "13 (float[1,2,4,5] x, float[2,3,3,3] w) => (float[1,3,8,10] y) "
                "{ y = ConvTranspose <output_shape = [8, 10], strides = [2, 2]> (x, w) }\n",
};

static bool write_pad_in_front(pf_mending *mending)
{
    pf_sliding layer;
    if (!pf_read_sliding(mending, &layer) || !pf_sliding_pads(&layer))
        return false;
    layer.x = pf_add_margins(&layer, layer.rank, 0);
    for (size_t i = 0; i < layer.rank; i++)
        layer.axes[i].begin = layer.axes[i].end = 0;
    return pf_mend_finish(mending, pf_add_sliding(&layer));
}

const pf_mend pf_pad_in_front_mend = {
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

/* With a kernel of one cell, the cells that would be dropped need not be computed. */
static bool write_unit_stride(pf_mending *mending)
{
    pf_sliding layer;
    if (!pf_read_sliding(mending, &layer) || !pf_sliding_strides(&layer))
        return false;
    bool skips_first = pf_sliding_taps(&layer) == 1 && !pf_sliding_pads(&layer);
    pf_sliding dense = layer;
    for (size_t i = 0; i < layer.rank; i++) {
        dense.axes[i].stride = 1;
        dense.x = skips_first ? pf_add_tap(&layer, dense.x, i, 0) : dense.x;
    }
    const char *y = pf_add_sliding(&dense);
    for (size_t i = 0; !skips_first && i < layer.rank; i++)
        y = pf_add_steps(layer.patch, y, 2 + i, 0, 0, layer.axes[i].stride);
    return pf_mend_finish(mending, y);
}

const pf_mend pf_unit_stride_mend = {
    .op_types = "AveragePool Conv LpPool MaxPool",
    .name = "unit-stride",
    .writes = "the same with a stride of 1, and Slice",
    .write = write_unit_stride,
    .examples = "13 (float[1,2,8,7] x, float[3,2,3,4] w, float[3] b) => (float[1,3,4,2] y) "
                "{ y = Conv <pads = [1, 0, 1, 1], strides = [2, 3]> (x, w, b) }\n"
                "13 (float[1,2,7] x, float[3,2,1] w) => (float[1,3,4] y) "
                "{ y = Conv <strides = [2]> (x, w) }\n"
                "13 (float[1,2,8,7] x) => (float[1,2,4,4] y) { y = AveragePool "
                "<kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]> (x) }\n",
};

static const char *add_each_group(const pf_sliding *layer)
{
    pf_patch *patch = layer->patch;
    pf_sliding part = *layer;
    part.groups = 1;
    int64_t inputs = layer->inputs / layer->groups, outputs = layer->outputs / layer->groups;
    int64_t rows = pf_equal(layer->op_type, "Conv") ? outputs : inputs;
    const char **parts = PF_NEW_ARRAY(patch->scratch, const char *, (size_t)layer->groups);
    for (int64_t i = 0; i < layer->groups; i++) {
        part.x = pf_build_slice(patch, "group", layer->x, 1, i * inputs, (i + 1) * inputs);
        part.weights =
            pf_build_slice(patch, "weights", layer->weights, 0, i * rows, (i + 1) * rows);
        if (layer->bias)
            part.bias =
                pf_build_slice(patch, "bias", layer->bias, 0, i * outputs, (i + 1) * outputs);
        parts[i] = pf_add_sliding(&part);
    }
    return pf_mend_join(layer->mending, parts, (size_t)layer->groups, 1);
}

/* One mend for all groupings, so that what cured one network cures the next. */
static bool write_without_groups(pf_mending *mending)
{
    pf_sliding layer;
    if (!pf_read_sliding(mending, &layer) || layer.groups == 1)
        return false;
    bool is_conv = pf_node_is(mending->node, "Conv");
    const char *y = is_conv ? pf_add_conv_as_products(&layer) : NULL;
    if (!y && layer.groups <= (is_conv ? MAX_GROUPS : PF_MAX_TAPS))
        y = add_each_group(&layer);
    if (!y && is_conv)
        y = pf_add_conv_as_matmul(&layer);
    return y ? pf_mend_finish(mending, y) : pf_mend_refuse(mending, "it has too many groups");
}

const pf_mend pf_no_groups_mend = {
    .op_types = "Conv ConvTranspose",
    .name = "no-groups",
    .writes = "one for each group, or products where it is depthwise",
    .write = write_without_groups,
    .examples = "13 (float[2,4,5,5] x, float[6,2,3,2] w, float[6] b) => (float[2,6,3,4] y) "
                "{ y = Conv <group = 2> (x, w, b) }\n"
                "11 (float[2,4,N,7] x, float[4,1,3,2] w, float[4] b) => (float[2,4,N,3] y) { y = "
                "Conv <group = 4, pads = [1, 0, 1, 0], strides = [1, 2], dilations = [1, 2]> "
                "(x, w, b) }\n"
                "13 (float[1,4,5] x, float[4,3,2] w, float[6] b) => (float[1,6,10] y) "
                "{ y = ConvTranspose <group = 2, strides = [2]> (x, w, b) }\n",
};

/* The taps of the kernel on one axis, with zeros between them. */
static const char *spread_taps(const pf_sliding *layer, size_t axis)
{
    pf_patch *patch = layer->patch;
    const pf_slide *slide = &layer->axes[axis];
    size_t rank = layer->rank + 2, span = (size_t)pf_slide_span(slide);
    int64_t pads[2 * (PF_SLIDING_AXES + 2)] = {0};
    pads[rank + 2 + axis] = 1;
    const char *weights =
        pf_build_pad(patch, "with_zero", layer->weights, (pf_ints){pads, 2 * rank}, "constant")
            ->output[0];
    int64_t *taps = PF_NEW_ARRAY(patch->scratch, int64_t, span);
    for (int64_t i = 0; i < (int64_t)span; i++)
        taps[i] = i % slide->dilation == 0 ? i / slide->dilation : slide->kernel;
    const char *indices = pf_patch_ints(patch, "taps", taps, span);
    return PF_BUILD_ON_AXIS(patch, "Gather", "weights", 2 + (int64_t)axis, weights, indices);
}

static bool write_dense_kernel(pf_mending *mending)
{
    pf_sliding layer;
    if (!pf_read_sliding(mending, &layer) || !pf_sliding_dilates(&layer))
        return false;
    int64_t weights = layer.inputs / layer.groups * layer.outputs;
    for (size_t i = 0; i < layer.rank; i++) {
        pf_slide *axis = &layer.axes[i];
        if (!pf_mul(weights, pf_slide_span(axis), &weights) || weights > MAX_DENSE_WEIGHTS)
            return pf_mend_refuse(mending, "its weights would grow too large");
        if (pf_slide_span(axis) > axis->kernel)
            layer.weights = spread_taps(&layer, i);
        axis->kernel = pf_slide_span(axis);
        axis->dilation = 1;
    }
    return pf_mend_finish(mending, pf_add_sliding(&layer));
}

const pf_mend pf_dense_kernel_mend = {
    .op_types = "Conv ConvTranspose",
    .name = "dense-kernel",
    .writes = "the same with zeros in its kernel for the dilations",
    .write = write_dense_kernel,
    .loses = "the cells beside an infinity or a NaN",
    .examples = "13 (float[1,2,8,9] x, float[3,2,3,2] w) => (float[1,3,6,3] y) "
                "{ y = Conv <dilations = [2, 3], pads = [1, 0, 1, 0], strides = [1, 2]> (x, w) }\n"
                "13 (float[1,2,4] x, float[2,3,3] w) => (float[1,3,8] y) "
                "{ y = ConvTranspose <dilations = [2]> (x, w) }\n",
};

static bool write_bias_apart(pf_mending *mending)
{
    pf_sliding layer;
    if (!pf_read_sliding(mending, &layer) || !layer.bias)
        return false;
    pf_sliding plain = layer;
    plain.bias = NULL;
    return pf_mend_finish(mending, pf_add_bias(&layer, pf_add_sliding(&plain)));
}

const pf_mend pf_bias_apart_mend = {
    .op_types = "Conv ConvTranspose",
    .name = "bias-apart",
    .writes = "the same without a bias, and Add",
    .write = write_bias_apart,
    .examples = "13 (float[1,2,5,5] x, float[3,2,3,2] w, float[3] b) => (float[1,3,3,4] y) "
                "{ y = Conv (x, w, b) }\n",
};

static bool write_zero_bias(pf_mending *mending)
{
    pf_sliding layer;
    if (!pf_read_sliding(mending, &layer) || layer.bias || !pf_element_is_real(mending->element))
        return false;
    layer.bias = pf_mend_filled(mending, "bias", PF_INTS(layer.outputs), 0);
    return pf_mend_finish(mending, pf_add_sliding(&layer));
}

const pf_mend pf_zero_bias_mend = {
    .op_types = "Conv ConvTranspose",
    .name = "zero-bias",
    .writes = "the same with a bias of zeros",
    .write = write_zero_bias,
    .only_as_cure = true,
    .examples = "13 (float[1,2,5] x, float[2,3,2] w) => (float[1,3,6] y) "
                "{ y = ConvTranspose (x, w) }\n",
};
