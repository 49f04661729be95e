/* DeformConv samples its input where each tap has moved to. The rest is a Conv without a window. It
 * takes float or double, in two dimensions. */
#include "mend/moves.h"
#include "mend/sliding.h"

enum {
    OFFSET = 2,
    MASK = 4,
    MAX_OFFSETS = 1 << 16,
};

/* Where each tap of each offset group lies in the first window. */
static const char *add_origins(const pf_sliding *layer, size_t axis, int64_t count)
{
    pf_patch *patch = layer->patch;
    const pf_slide *slide = &layer->axes[axis];
    double *origins = PF_NEW_ARRAY(patch->scratch, double, (size_t)count);
    for (int64_t i = 0; i < count; i++) {
        int64_t tap = (axis == 0 ? i / layer->axes[1].kernel : i) % slide->kernel;
        origins[i] = (double)(tap * slide->dilation - slide->begin);
    }
    return pf_patch_tensor(patch, "origins",
                           pf_tensor_of_reals(patch->arena, layer->mending->element,
                                              PF_INTS(1, count, 1, 1), origins));
}

/* One coordinate of the grid, by sample, tap of each offset group, row and column. */
static const char *add_coordinate(const pf_sliding *layer, size_t axis, int64_t taps,
                                  pf_length windows)
{
    pf_mending *mending = layer->mending;
    pf_patch *patch = layer->patch;
    const char *starts = pf_mend_range(mending, pf_build_length(patch, windows, PF_INT64));
    starts = pf_build_cast(patch, "windows", starts, mending->element);
    starts = pf_mend_by(mending, "Mul", "starts", starts, (double)layer->axes[axis].stride);
    starts = pf_build_reshape(patch, "along", starts,
                              PF_INTS(1, 1, axis == 0 ? -1 : 1, axis == 0 ? 1 : -1));
    starts = PF_BUILD(patch, "Add", "taps", starts, add_origins(layer, axis, taps));
    const char *at = pf_add_steps(patch, pf_mend_input(mending, OFFSET), 1, (int64_t)axis, 0, 2);
    at = PF_BUILD(patch, "Add", "moved", at, starts);
    at = pf_mend_by(mending, "Add", "centres", at, 0.5);
    const char *size = pf_build_length(
        patch, pf_measure(patch, layer->x, 2 + axis, layer->axes[axis].from), mending->element);
    at = PF_BUILD(patch, "Div", "in_halves", at, pf_mend_by(mending, "Div", "half", size, 2));
    return pf_mend_by(mending, "Sub", "coordinate", at, 1);
}

/* By sample, each tap of each channel, row and column. */
static const char *add_samples(const pf_sliding *layer, int64_t groups)
{
    pf_patch *patch = layer->patch;
    int64_t taps = pf_sliding_taps(layer);
    const pf_lengths in = pf_sliding_lengths(layer, layer->x, layer->inputs, 0);
    const pf_lengths out =
        pf_sliding_lengths(layer, pf_mend_input(layer->mending, OFFSET), layer->inputs * taps, 2);
    const pf_length samples = pf_length_times(patch, in.of[0], pf_fixed(groups));
    const pf_length rows = pf_length_times(patch, out.of[2], pf_fixed(taps));
    const char *pair[2];
    for (size_t axis = 0; axis < 2; axis++)
        pair[1 - axis] = pf_build_sized(
            patch, "points", add_coordinate(layer, axis, groups * taps, out.of[2 + axis]),
            PF_LENGTHS(samples, rows, out.of[3], pf_fixed(1)));
    const char *grid = pf_mend_join(layer->mending, pair, 2, 3);
    const char *y =
        pf_build_sized(patch, "groups", layer->x,
                       PF_LENGTHS(samples, pf_fixed(layer->inputs / groups), in.of[2], in.of[3]));
    y = PF_BUILD(patch, "GridSample", "GridSample", y, grid);
    const char *mask = pf_mend_input(layer->mending, MASK);
    if (mask) {
        mask =
            pf_build_sized(patch, "mask", mask, PF_LENGTHS(samples, pf_fixed(1), rows, out.of[3]));
        y = PF_BUILD(patch, "Mul", "masked", y, mask);
    }
    return pf_build_sized(patch, "columns", y, &out);
}

static bool write_sampled(pf_mending *mending)
{
    pf_sliding layer;
    int64_t groups = pf_read_int(mending->node, "offset_group");
    if (!pf_read_sliding(mending, &layer) || layer.rank != 2 || groups < 1 ||
        layer.inputs % groups != 0 || groups * pf_sliding_taps(&layer) > MAX_OFFSETS ||
        (mending->element != PF_FLOAT && mending->element != PF_DOUBLE))
        return pf_mend_refuse(mending, "only one of float or double images can be sampled");
    pf_sliding conv = layer;
    conv.op_type = "Conv";
    conv.x = add_samples(&layer, groups);
    conv.weights = pf_build_reshape(
        layer.patch, "weights", layer.weights,
        PF_INTS(layer.outputs, layer.inputs / layer.groups * pf_sliding_taps(&layer), 1, 1));
    conv.axes[0] = conv.axes[1] = (pf_slide){.kernel = 1, .stride = 1, .dilation = 1};
    return pf_mend_finish(mending, pf_add_sliding(&conv));
}

const pf_mend pf_deform_conv_mend = {
    .op_types = "DeformConv",
    .name = "deform-conv",
    .writes = "GridSample and Conv",
    .write = write_sampled,
    .examples = "19 (float[2,4,N,8] x, float[6,2,3,2] w, float[2,24,N,4] o, float[6] b, "
                "float[2,12,N,4] m) => (float[2,6,N,4] y) { y = DeformConv <group = 2, "
                "offset_group = 2, pads = [1, 1, 1, 1], strides = [1, 2], dilations = [1, 2]> "
                "(x, w, o, b, m) }\n",
};
