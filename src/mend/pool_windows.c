/* A pool in floor mode, or a global one, with other operators or in two dimensions. Indices, and a
 * ceil_mode that matters, are left to the forms. */
#include <math.h>

#include "mend/sliding.h"

enum {
    MAX_WEIGHTS = 1 << 16
};

static const char *add_height(pf_patch *patch, const char *op_type, const char *x)
{
    return pf_build_axes(patch, op_type, op_type, x, PF_INTS(2))->output[0];
}

static bool write_as_image(pf_mending *mending)
{
    pf_sliding layer;
    if (!pf_read_sliding(mending, &layer) || layer.rank != 1)
        return false;
    layer.rank = 2;
    layer.axes[1] = layer.axes[0];
    layer.axes[0] = (pf_slide){.kernel = 1, .stride = 1, .dilation = 1};
    layer.x = add_height(layer.patch, "Unsqueeze", layer.x);
    if (layer.weights)
        layer.weights = add_height(layer.patch, "Unsqueeze", layer.weights);
    return pf_mend_finish(mending, add_height(layer.patch, "Squeeze", pf_add_sliding(&layer)));
}

const pf_mend pf_as_image_mend = {
    .op_types = "AveragePool Conv ConvTranspose LpPool MaxPool",
    .name = "as-image",
    .writes = "the same in two dimensions, with a height of 1",
    .write = write_as_image,
    .examples =
        "13 (float[1,4,N] x, float[6,2,3] w, float[6] b) => (float[1,6,?] y) "
        "{ y = Conv <group = 2, pads = [2, 2], strides = [2], dilations = [2]> (x, w, b) }\n"
        "11 (float[1,2,7] x) => (float[1,2,4] y) { y = AveragePool "
        "<kernel_shape = [3], pads = [1, 1], strides = [2], count_include_pad = 1> (x) }\n",
};

static bool is_idle(const pf_slide *axis)
{
    return axis->kernel == 1 && axis->stride == 1 && axis->begin == 0 && axis->end == 0;
}

/* Height and width with the depth among the channels, and then the depth over flat planes. */
static bool write_by_planes(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    pf_sliding layer;
    if (!pf_read_sliding(mending, &layer) || layer.rank != 3)
        return false;
    pf_lengths all = pf_sliding_lengths(&layer, layer.x, layer.inputs, 0);
    const pf_length planes = pf_cells_between(patch, &all, 1, 3);
    pf_sliding part = layer;
    part.rank = 2;
    memcpy(part.axes, layer.axes + 1, 2 * sizeof *part.axes);
    part.x = pf_build_sized(patch, "planes", layer.x,
                            PF_LENGTHS(all.of[0], planes, all.of[3], all.of[4]));
    bool is_only_deep = is_idle(&layer.axes[1]) && is_idle(&layer.axes[2]) && !is_idle(layer.axes);
    const char *y = is_only_deep ? part.x : pf_add_sliding(&part);
    for (size_t i = 1; i < 3; i++)
        all.of[2 + i] = pf_measure(patch, y, 1 + i, layer.axes[i].to);
    if (!is_idle(&layer.axes[0])) {
        const pf_length cells = pf_cells_between(patch, &all, 3, 5);
        part.axes[0] = layer.axes[0];
        part.axes[1] = (pf_slide){.kernel = 1, .stride = 1, .dilation = 1};
        part.x =
            pf_build_sized(patch, "depths", y, PF_LENGTHS(all.of[0], all.of[1], all.of[2], cells));
        y = pf_add_sliding(&part);
        all.of[2] = pf_measure(patch, y, 2, layer.axes[0].to);
    }
    return pf_mend_finish(mending, pf_build_sized(patch, "volumes", y, &all));
}

const pf_mend pf_pool_by_planes_mend = {
    .op_types = "AveragePool LpPool MaxPool",
    .name = "pool-by-planes",
    .writes = "pools in two dimensions",
    .write = write_by_planes,
    .examples = "13 (float[2,3,N,5,6] x) => (float[2,3,?,2,3] y) { y = AveragePool <kernel_shape = "
                "[3, 2, 3], pads = [1, 0, 1, 1, 0, 0], strides = [2, 2, 2]> (x) }\n"
                "13 (float[1,2,3,4,6] x) => (float[1,2,3,2,3] y) "
                "{ y = MaxPool <kernel_shape = [1, 2, 2], strides = [1, 2, 2]> (x) }\n"
                "13 (float[1,1,4,N,6] x) => (float[1,1,2,N,6] y) "
                "{ y = AveragePool <kernel_shape = [3, 1, 1]> (x) }\n",
};

/* The maximum or the mean of each window, an axis at a time. The pads count. */
static const char *fold_taps(const pf_sliding *layer)
{
    bool is_max = pf_equal(layer->op_type, "MaxPool");
    int32_t element = layer->mending->element;
    double lowest = pf_element_is_real(element) ? -INFINITY : pf_element_lowest(element);
    const char *x = pf_add_margins(layer, layer->rank, is_max ? lowest : 0);
    /* Divided first, no sum overflows. */
    if (!is_max)
        x = pf_mend_by(layer->mending, "Div", "share", x, (double)pf_sliding_taps(layer));
    for (size_t i = 0; i < layer->rank; i++) {
        const char *folded = pf_add_tap(layer, x, i, 0);
        for (int64_t tap = 1; tap < layer->axes[i].kernel; tap++)
            folded = PF_BUILD(layer->patch, is_max ? "Max" : "Add", "folded", folded,
                              pf_add_tap(layer, x, i, tap));
        x = folded;
    }
    return x;
}

static const char *convolve_evenly(const pf_sliding *layer)
{
    pf_sliding conv = *layer;
    conv.op_type = "Conv";
    conv.groups = layer->inputs;
    const int64_t shape[] = {layer->inputs, 1, layer->axes[0].kernel, layer->axes[1].kernel,
                             layer->axes[2].kernel};
    conv.weights = pf_mend_filled(layer->mending, "weights", (pf_ints){shape, layer->rank + 2},
                                  1 / (double)pf_sliding_taps(layer));
    return pf_add_sliding(&conv);
}

/* An average that leaves its pads out is divided by the same of a channel of ones. */
static bool finish_pool(const pf_sliding *layer, const char *(*add)(const pf_sliding *))
{
    pf_mending *mending = layer->mending;
    const char *y = add(layer);
    if (pf_node_is(mending->node, "MaxPool") || !pf_sliding_pads(layer) ||
        pf_read_int(mending->node, "count_include_pad"))
        return pf_mend_finish(mending, y);
    pf_sliding ones = *layer;
    pf_lengths lengths = pf_sliding_lengths(layer, layer->x, 1, 0);
    lengths.of[0] = pf_fixed(1);
    const char *one = pf_mend_number(mending, "one", 1);
    ones.x = PF_BUILD(layer->patch, "Expand", "ones", one, pf_build_shape(layer->patch, &lengths));
    ones.inputs = 1;
    return pf_mend_finish(mending, PF_BUILD(layer->patch, "Div", "Div", y, add(&ones)));
}

static bool write_by_slices(pf_mending *mending)
{
    pf_sliding layer;
    if (!pf_read_sliding(mending, &layer) || pf_element_size(mending->element) == 0)
        return false;
    for (size_t i = 0; i < layer.rank; i++)
        if (layer.axes[i].kernel > PF_MAX_TAPS / 4)
            return pf_mend_refuse(mending, "its kernel is too large");
    return finish_pool(&layer, fold_taps);
}

const pf_mend pf_pool_by_slices_mend = {
    .op_types = "AveragePool MaxPool",
    .name = "pool-by-slices",
    .writes = "the sum or the maximum of slices",
    .write = write_by_slices,
    .only_as_cure = true,
    .examples = "13 (float[1,2,N,7] x) => (float[1,2,?,4] y) { y = AveragePool "
                "<kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]> (x) }\n"
                "11 (float[2,3,8,7] x) => (float[2,3,4,5] y) { y = MaxPool <kernel_shape = [3, 2], "
                "pads = [1, 0, 1, 0], strides = [2, 1], dilations = [1, 2]> (x) }\n",
};

static bool write_as_conv(pf_mending *mending)
{
    pf_sliding layer;
    return pf_read_sliding(mending, &layer) && pf_element_is_real(mending->element) &&
           layer.inputs > 0 && layer.inputs * pf_sliding_taps(&layer) <= MAX_WEIGHTS &&
           finish_pool(&layer, convolve_evenly);
}

const pf_mend pf_pool_as_conv_mend = {
    .op_types = "AveragePool",
    .name = "pool-as-conv",
    .writes = "a depthwise Conv",
    .write = write_as_conv,
    .only_as_cure = true,
    .examples = "13 (float[1,2,N,7] x) => (float[1,2,?,4] y) { y = AveragePool "
                "<kernel_shape = [3, 3], pads = [1, 1, 1, 1], strides = [2, 2]> (x) }\n",
};

static const char *reduction_for(const pf_node *pool)
{
    return strstr(pool->proto->op_type, "Max") ? "ReduceMax" : "ReduceMean";
}

/* Windows that lie edge to edge are an axis of their own. */
static bool write_as_reduction(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    pf_sliding layer;
    if (!pf_read_sliding(mending, &layer) || pf_sliding_pads(&layer) || pf_sliding_dilates(&layer))
        return false;
    const char *x = layer.x;
    pf_lengths all = pf_sliding_lengths(&layer, x, layer.inputs, 0);
    for (size_t i = 0; i < layer.rank; i++) {
        const pf_slide *axis = &layer.axes[i];
        if (axis->to < 1 || (axis->to > 1 && axis->stride != axis->kernel))
            return false;
        if (axis->from != axis->to * axis->kernel)
            x = pf_add_steps(patch, x, 2 + i, 0, axis->to * axis->kernel, 1);
        all.of[2 + i] = pf_fixed(axis->to * axis->kernel);
    }
    for (size_t i = 0; i < layer.rank; i++) {
        all.of[2 + i] = pf_fixed(layer.axes[i].to);
        const pf_length rows = pf_cells_between(patch, &all, 0, 3 + i);
        const pf_length rest = pf_cells_between(patch, &all, 3 + i, all.rank);
        x = pf_build_sized_or_empty(patch, "windows", x,
                                    PF_LENGTHS(rows, pf_fixed(layer.axes[i].kernel), rest));
        x = pf_build_axes(patch, reduction_for(mending->node), "pooled", x, PF_INTS(1))->output[0];
    }
    return pf_mend_finish(mending, pf_build_sized_or_empty(patch, "Reshape", x, &all));
}

const pf_mend pf_pool_as_reduction_mend = {
    .op_types = "AveragePool MaxPool",
    .name = "pool-as-reduction",
    .writes = "Reshape and a reduction",
    .write = write_as_reduction,
    .only_as_cure = true,
    .examples = "13 (float[N,2,7,6] x) => (float[N,2,3,2] y) "
                "{ y = MaxPool <kernel_shape = [2, 3], strides = [2, 3]> (x) }\n"
                "18 (float[1,2,5] x) => (float[1,2,1] y) "
                "{ y = AveragePool <kernel_shape = [5]> (x) }\n",
};

static bool write_global_as_reduction(pf_mending *mending)
{
    int64_t axes[PF_MAX_RANK], count = pf_value_rank(mending->node->inputs[0]) - 2;
    for (int64_t i = 0; i < count; i++)
        axes[i] = 2 + i;
    return count > 0 &&
           pf_mend_finish(mending,
                          pf_build_axes(mending->patch, reduction_for(mending->node), "pooled",
                                        pf_mend_input(mending, 0), (pf_ints){axes, (size_t)count})
                              ->output[0]);
}

const pf_mend pf_global_as_reduction_mend = {
    .op_types = "GlobalAveragePool GlobalMaxPool",
    .name = "global-as-reduction",
    .writes = "ReduceMean or ReduceMax",
    .write = write_global_as_reduction,
    .examples = "18 (float[2,3,N,5] x) => (float[2,3,1,1] y) { y = GlobalAveragePool (x) }\n"
                "11 (float[2,3,5] x) => (float[2,3,1] y) { y = GlobalMaxPool (x) }\n",
};

static bool write_global_as_window(pf_mending *mending)
{
    const pf_value *x = mending->node->inputs[0];
    pf_sliding layer = {.mending = mending, .patch = mending->patch, .x = x->name};
    layer.op_type = mending->node->proto->op_type + strlen("Global");
    if (pf_value_rank(x) < 3 || pf_value_rank(x) > PF_SLIDING_AXES + 2)
        return false;
    layer.rank = (size_t)pf_value_rank(x) - 2;
    for (size_t i = 0; i < layer.rank; i++) {
        layer.axes[i] = (pf_slide){.kernel = pf_value_size(x, 2 + i), .stride = 1, .dilation = 1};
        if (layer.axes[i].kernel < 1)
            return false;
    }
    return pf_mend_finish(mending, pf_add_sliding(&layer));
}

const pf_mend pf_global_as_window_mend = {
    .op_types = "GlobalAveragePool GlobalMaxPool",
    .name = "global-as-window",
    .writes = "a pool with one window",
    .write = write_global_as_window,
    .only_as_cure = true,
    .examples = "13 (float[N,3,4,5] x) => (float[N,3,1,1] y) { y = GlobalAveragePool (x) }\n",
};
