/* A ConvTranspose without its pads, or as a Conv. */
#include "mend/sliding.h"

/* Drops the cells that the axes' pads count. */
static const char *crop(const pf_sliding *layer, const char *y)
{
    for (size_t i = 0; i < layer->rank; i++) {
        const pf_slide *axis = &layer->axes[i];
        if (axis->begin > 0 || axis->end > 0)
            y = pf_add_steps(layer->patch, y, 2 + i, axis->begin,
                             axis->to > 0 ? axis->begin + axis->to : -axis->end, 1);
    }
    return y;
}

/* output_padding takes back cells that the pads would drop. Beyond those there is only the bias. */
static bool write_cropped(pf_mending *mending)
{
    pf_sliding layer;
    if (!pf_read_sliding(mending, &layer))
        return false;
    pf_sliding whole = layer, grown = layer;
    bool is_changed = pf_sliding_pads(&layer);
    for (size_t i = 0; i < layer.rank; i++) {
        pf_slide *axis = &layer.axes[i];
        is_changed |= axis->extra > 0;
        whole.axes[i].begin = whole.axes[i].end = whole.axes[i].extra = 0;
        grown.axes[i] = (pf_slide){.end = pf_max(axis->extra - axis->end, 0)};
        axis->end = pf_max(axis->end - axis->extra, 0);
    }
    *(pf_sliding_pads(&grown) ? &whole.bias : &layer.bias) = NULL;
    grown.x = pf_add_sliding(&whole);
    const char *y = crop(&layer, pf_add_margins(&grown, layer.rank, 0));
    return is_changed && pf_mend_finish(mending, pf_add_bias(&layer, y));
}

const pf_mend pf_crop_behind_mend = {
    .op_types = "ConvTranspose",
    .name = "crop-behind",
    .writes = "ConvTranspose without pads and output_padding, and Slice or Pad",
    .write = write_cropped,
    .examples = "13 (float[1,2,N,5] x, float[2,3,3,3] w, float[3] b) => (float[1,3,?,10] y) { y = "
                "ConvTranspose <pads = [1, 1, 1, 1], output_padding = [1, 1], strides = [2, 2]> "
                "(x, w, b) }\n"
                "11 (float[1,2,4] x, float[2,3,2] w, float[3] b) => (float[1,3,12] y) { y = "
                "ConvTranspose <pads = [1, 0], output_padding = [2], strides = [3]> (x, w, b) }\n",
};

/* The input with stride - 1 zeros after each cell, on each axis. */
static const char *spread_input(const pf_sliding *layer)
{
    pf_patch *patch = layer->patch;
    const char *x = layer->x;
    pf_lengths lengths = pf_sliding_lengths(layer, x, layer->inputs, 0);
    for (size_t i = layer->rank; i-- > 0;) {
        int64_t stride = layer->axes[i].stride;
        if (stride == 1)
            continue;
        const pf_length rows = pf_cells_between(patch, &lengths, 0, 3 + i);
        const pf_length rest = pf_cells_between(patch, &lengths, 3 + i, lengths.rank);
        x = pf_build_sized(patch, "rows", x, PF_LENGTHS(rows, pf_fixed(1), rest));
        x = pf_build_pad(patch, "spread", x, PF_INTS(0, 0, 0, 0, stride - 1, 0), "constant")
                ->output[0];
        lengths.of[2 + i] = pf_length_times(patch, lengths.of[2 + i], pf_fixed(stride));
    }
    return x == layer->x ? x : pf_build_sized(patch, "sparse", x, &lengths);
}

/* The weights by output, then input of its group, then tap from the last to the first. */
static const char *turn_weights(const pf_sliding *layer)
{
    pf_patch *patch = layer->patch;
    int64_t taps = pf_sliding_taps(layer), inputs = layer->inputs / layer->groups;
    int64_t *reversed = PF_NEW_ARRAY(patch->scratch, int64_t, (size_t)taps);
    for (int64_t i = 0; i < taps; i++)
        reversed[i] = taps - 1 - i;
    const char *weights =
        pf_build_reshape(patch, "by_group", layer->weights,
                         PF_INTS(layer->groups, inputs, layer->outputs / layer->groups, taps));
    weights = PF_BUILD_ON_AXIS(patch, "Gather", "flipped", 3, weights,
                               pf_patch_ints(patch, "reversed", reversed, (size_t)taps));
    weights = pf_build_transpose(patch, "turned", weights, PF_INTS(0, 2, 1, 3));
    const int64_t shape[] = {layer->outputs, inputs, layer->axes[0].kernel, layer->axes[1].kernel,
                             layer->axes[2].kernel};
    return pf_build_reshape(patch, "weights", weights, (pf_ints){shape, layer->rank + 2});
}

static bool write_as_conv(pf_mending *mending)
{
    pf_sliding layer;
    if (!pf_read_sliding(mending, &layer))
        return false;
    pf_sliding conv = layer;
    conv.op_type = "Conv";
    conv.x = spread_input(&layer);
    conv.weights = turn_weights(&layer);
    for (size_t i = 0; i < layer.rank; i++) {
        pf_slide *axis = &layer.axes[i];
        int64_t begin = pf_slide_span(axis) - 1 - axis->begin;
        int64_t end = pf_slide_span(axis) - axis->stride - axis->end + axis->extra;
        conv.axes[i] = (pf_slide){.kernel = axis->kernel,
                                  .stride = 1,
                                  .dilation = axis->dilation,
                                  .begin = pf_max(begin, 0),
                                  .end = pf_max(end, 0)};
        axis->begin = pf_max(-begin, 0);
        axis->end = pf_max(-end, 0);
    }
    return pf_mend_finish(mending, crop(&layer, pf_add_sliding(&conv)));
}

const pf_mend pf_transposed_as_conv_mend = {
    .op_types = "ConvTranspose",
    .name = "transposed-as-conv",
    .writes = "a Conv of its input with zeros between the cells",
    .write = write_as_conv,
    .examples = "13 (float[N,4,H,5] x, float[4,3,3,2] w, float[6] b) => (float[N,6,?,14] y) { y = "
                "ConvTranspose <group = 2, pads = [1, 0, 1, 1], output_padding = [1, 0], "
                "strides = [2, 3], dilations = [1, 2]> (x, w, b) }\n"
                "11 (float[1,2,6] x, float[2,3,2] w) => (float[1,3,8] y) "
                "{ y = ConvTranspose <pads = [2, 2], strides = [2]> (x, w) }\n",
};

/* Where windows lie edge to edge, each tap fills cells of its own. */
static bool write_as_blocks(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    pf_sliding layer;
    if (!pf_read_sliding(mending, &layer) || layer.rank != 2 || layer.groups > 1 ||
        pf_sliding_pads(&layer) || pf_sliding_dilates(&layer))
        return false;
    pf_sliding point = layer;
    int64_t block = layer.axes[0].kernel;
    for (size_t i = 0; i < 2; i++) {
        const pf_slide *axis = &layer.axes[i];
        if (block == 1 || axis->kernel != block || axis->stride != block || axis->extra > 0)
            return false;
        point.axes[i] = (pf_slide){.kernel = 1, .stride = 1, .dilation = 1};
    }
    point.op_type = "Conv";
    point.bias = NULL;
    point.weights = pf_build_transpose(patch, "by_tap", layer.weights, PF_INTS(2, 3, 1, 0));
    point.weights = pf_build_reshape(patch, "weights", point.weights,
                                     PF_INTS(block * block * layer.outputs, layer.inputs, 1, 1));
    const char *y = pf_add_sliding(&point);
    y = pf_with_int(patch, PF_PATCH_ADD(patch, "DepthToSpace", "blocks", y), "blocksize", block);
    return pf_mend_finish(mending, pf_add_bias(&layer, y));
}

const pf_mend pf_transposed_as_blocks_mend = {
    .op_types = "ConvTranspose",
    .name = "transposed-as-blocks",
    .writes = "a Conv with a kernel of one cell, and DepthToSpace",
    .write = write_as_blocks,
    .examples = "13 (float[2,4,N,5] x, float[4,3,2,2] w, float[3] b) => (float[2,3,?,10] y) "
                "{ y = ConvTranspose <strides = [2, 2]> (x, w, b) }\n",
};
