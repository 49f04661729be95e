/* The cells under a Conv's window, side by side as channels. What is left to do has no window, or
 * one of fewer axes. It takes up to three dimensions, weights of a static shape, and 1,024 cells
 * along the kernel's sides. */
#include "mend/moves.h"
#include "mend/sliding.h"

enum {
    MAX_PRODUCTS = 128
};

static int64_t taps_of(const pf_sliding *layer, size_t count)
{
    pf_sliding leading = *layer;
    leading.rank = count;
    return pf_sliding_taps(&leading);
}

/* Gives a tensor other channels, at the cost of its batch. */
static const char *with_channels(const pf_sliding *layer, const char *x, int64_t channels)
{
    const int64_t shape[PF_SLIDING_AXES + 2] = {-1, channels};
    return pf_build_reshape(layer->patch, "regrouped", x, (pf_ints){shape, layer->rank + 2});
}

/* For the first `count` axes. A channel counts by group, tap of the last axis, and so on to tap of
 * the first, and channel of the group. */
static const char *add_columns(const pf_sliding *layer, size_t count)
{
    int64_t taps = taps_of(layer, count);
    bool is_regrouped = layer->groups > 1 && taps > 1;
    const char *x = pf_add_margins(layer, count, 0);
    if (is_regrouped)
        x = with_channels(layer, x, layer->inputs / layer->groups);
    for (size_t i = 0; i < count; i++) {
        size_t kernel = (size_t)layer->axes[i].kernel;
        const char **parts = PF_NEW_ARRAY(layer->patch->scratch, const char *, kernel);
        for (size_t tap = 0; tap < kernel; tap++)
            parts[tap] = pf_add_tap(layer, x, i, (int64_t)tap);
        x = pf_mend_join(layer->mending, parts, kernel, 1);
    }
    return is_regrouped ? with_channels(layer, x, layer->inputs * taps) : x;
}

/* The weights with their cells in that order, and this shape. */
static const char *arrange_weights(const pf_sliding *layer, size_t count, pf_ints shape)
{
    const char *weights = layer->weights;
    int64_t order[PF_SLIDING_AXES + 2] = {0};
    for (size_t i = 1; i < layer->rank + 2; i++)
        order[i] = (int64_t)(i <= count + 1 ? count + 2 - i : i);
    if (taps_of(layer, count) > 1)
        weights =
            pf_build_transpose(layer->patch, "by_tap", weights, (pf_ints){order, layer->rank + 2});
    return pf_build_reshape(layer->patch, "weights", weights, shape);
}

static bool has_few_taps(const pf_sliding *layer)
{
    int64_t slices = 0;
    for (size_t i = 0; i < layer->rank; i++)
        slices += layer->axes[i].kernel;
    return slices <= PF_MAX_TAPS || pf_mend_refuse(layer->mending, "its kernel is too large");
}

static int64_t column_length(const pf_sliding *layer, size_t count)
{
    return layer->inputs / layer->groups * taps_of(layer, count);
}

static bool write_pointwise(pf_mending *mending)
{
    pf_sliding layer;
    if (!pf_read_sliding(mending, &layer) || pf_sliding_taps(&layer) == 1 || !has_few_taps(&layer))
        return false;
    pf_sliding point = layer;
    const int64_t shape[] = {layer.outputs, column_length(&layer, layer.rank), 1, 1, 1};
    point.x = add_columns(&layer, layer.rank);
    point.weights = arrange_weights(&layer, layer.rank, (pf_ints){shape, layer.rank + 2});
    for (size_t i = 0; i < layer.rank; i++)
        point.axes[i] = (pf_slide){.kernel = 1, .stride = 1, .dilation = 1};
    return pf_mend_finish(mending, pf_add_sliding(&point));
}

const pf_mend pf_pointwise_conv_mend = {
    .op_types = "Conv",
    .name = "pointwise-conv",
    .writes = "slices, and a Conv with a kernel of one cell",
    .write = write_pointwise,
    .examples = "13 (float[2,4,8,9] x, float[6,2,3,2] w, float[6] b) => (float[2,6,6,3] y) { y = "
                "Conv <group = 2, dilations = [2, 3], pads = [1, 0, 1, 0], strides = [1, 2]> "
                "(x, w, b) }\n"
                "11 (float[1,2,N] x, float[3,2,3] w) => (float[1,3,?] y) "
                "{ y = Conv <pads = [2, 1], strides = [2]> (x, w) }\n",
};

/* With the channels last the weights stand on the right, as devices like them. */
static const char *multiply_columns(const pf_sliding *layer, const char *columns)
{
    pf_patch *patch = layer->patch;
    size_t rank = layer->rank + 2;
    int64_t there[PF_SLIDING_AXES + 2] = {0}, back[PF_SLIDING_AXES + 2] = {0};
    for (size_t i = 1; i < rank; i++) {
        there[i] = i + 1 < rank ? (int64_t)i + 1 : 1;
        back[there[i]] = (int64_t)i;
    }
    const char *weights = arrange_weights(
        layer, layer->rank, PF_INTS(layer->outputs, column_length(layer, layer->rank)));
    weights = pf_build_transpose(patch, "turned", weights, PF_INTS(1, 0));
    const char *y = pf_build_transpose(patch, "channels_last", columns, (pf_ints){there, rank});
    y = PF_BUILD(patch, "MatMul", "MatMul", y, weights);
    return pf_build_transpose(patch, "channels_first", y, (pf_ints){back, rank});
}

static const char *multiply_groups(const pf_sliding *layer, const char *columns)
{
    pf_patch *patch = layer->patch;
    int64_t length = column_length(layer, layer->rank);
    const pf_lengths result = pf_sliding_lengths(layer, columns, layer->outputs, layer->rank);
    const pf_length cells = pf_cells_between(patch, &result, 2, result.rank);
    const char *y =
        pf_build_sized(patch, "stacks", columns,
                       PF_LENGTHS(result.of[0], pf_fixed(layer->groups), pf_fixed(length), cells));
    const char *weights = arrange_weights(
        layer, layer->rank, PF_INTS(1, layer->groups, layer->outputs / layer->groups, length));
    y = PF_BUILD(patch, "MatMul", "MatMul", weights, y);
    return pf_build_sized(patch, "Reshape", y, &result);
}

const char *pf_add_conv_as_matmul(const pf_sliding *layer)
{
    if (!has_few_taps(layer))
        return NULL;
    const char *columns = add_columns(layer, layer->rank);
    return pf_add_bias(layer,
                       (layer->groups > 1 ? multiply_groups : multiply_columns)(layer, columns));
}

static bool write_as_matmul(pf_mending *mending)
{
    pf_sliding layer;
    const char *y = pf_read_sliding(mending, &layer) ? pf_add_conv_as_matmul(&layer) : NULL;
    return y && pf_mend_finish(mending, y);
}

const pf_mend pf_conv_as_matmul_mend = {
    .op_types = "Conv",
    .name = "conv-as-matmul",
    .writes = "slices and MatMul",
    .write = write_as_matmul,
    .examples = "13 (float[N,4,H,9] x, float[6,2,3,2] w, float[6] b) => (float[N,6,?,3] y) { y = "
                "Conv <group = 2, dilations = [2, 3], pads = [2, 0, 2, 0], strides = [1, 2]> "
                "(x, w, b) }\n"
                "11 (double[1,2,4,5,6] x, double[3,2,2,3,4] w) => (double[1,3,2,3,3] y) "
                "{ y = Conv <strides = [2, 1, 1]> (x, w) }\n",
};

/* The sum over the taps from `axis` on. `first` counts the taps that come before them. */
static const char *sum_products(const pf_sliding *layer, const char *x, size_t axis, int64_t first)
{
    pf_patch *patch = layer->patch;
    if (axis == layer->rank || axis == PF_SLIDING_AXES)
        return PF_BUILD(patch, "Mul", "Mul", x,
                        pf_build_slice(patch, "weight", layer->weights, 2, first, first + 1));
    const char *sum = NULL;
    for (int64_t tap = 0; tap < layer->axes[axis].kernel; tap++) {
        const char *term = sum_products(layer, pf_add_tap(layer, x, axis, tap), axis + 1,
                                        first * layer->axes[axis].kernel + tap);
        sum = sum ? PF_BUILD(patch, "Add", "sum", sum, term) : term;
    }
    return sum;
}

const char *pf_add_conv_as_products(const pf_sliding *layer)
{
    int64_t taps = pf_sliding_taps(layer);
    if (layer->groups != layer->inputs || layer->groups != layer->outputs || taps > MAX_PRODUCTS)
        return NULL;
    pf_sliding flat = *layer;
    const int64_t shape[] = {1, layer->outputs, taps, 1, 1};
    flat.weights =
        pf_build_reshape(layer->patch, "taps", layer->weights, (pf_ints){shape, layer->rank + 2});
    return pf_add_bias(layer, sum_products(&flat, pf_add_margins(layer, layer->rank, 0), 0, 0));
}

/* Each slice of the output's depth is a sample of the batch. */
static bool write_by_planes(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    pf_sliding layer;
    if (!pf_read_sliding(mending, &layer) || layer.rank != 3 || !has_few_taps(&layer))
        return false;
    const char *x = add_columns(&layer, 1);
    const pf_lengths in = pf_sliding_lengths(&layer, x, layer.inputs * layer.axes[0].kernel, 1);
    const pf_length samples = pf_length_times(patch, in.of[0], in.of[2]);
    pf_sliding plane = layer;
    plane.rank = 2;
    memcpy(plane.axes, layer.axes + 1, 2 * sizeof *plane.axes);
    x = pf_build_transpose(patch, "depth_first", x, PF_INTS(0, 2, 1, 3, 4));
    plane.x = pf_build_sized(patch, "planes", x, PF_LENGTHS(samples, in.of[1], in.of[3], in.of[4]));
    plane.weights = arrange_weights(&layer, 1,
                                    PF_INTS(layer.outputs, column_length(&layer, 1),
                                            layer.axes[1].kernel, layer.axes[2].kernel));
    const char *y = pf_add_sliding(&plane);
    const pf_lengths out = pf_sliding_lengths(&plane, y, layer.outputs, 2);
    y = pf_build_sized(patch, "volumes", y,
                       PF_LENGTHS(in.of[0], in.of[2], out.of[1], out.of[2], out.of[3]));
    return pf_mend_finish(mending,
                          pf_build_transpose(patch, "Transpose", y, PF_INTS(0, 2, 1, 3, 4)));
}

const pf_mend pf_conv_by_planes_mend = {
    .op_types = "Conv",
    .name = "conv-by-planes",
    .writes = "a Conv in two dimensions, with the depth in the batch",
    .write = write_by_planes,
    .examples = "13 (float[2,4,N,5,6] x, float[6,2,3,2,3] w, float[6] b) => (float[2,6,?,4,3] y) "
                "{ y = Conv <group = 2, pads = [1, 0, 1, 1, 0, 0], strides = [2, 1, 2]> "
                "(x, w, b) }\n",
};
