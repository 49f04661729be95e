#include "mend/sliding.h"

enum {
    LARGEST = 1 << 20, /* of a kernel, a stride, a dilation or a pad, so that nothing overflows */
    MAX_CHANNELS = 1 << 24,
};

static bool is_within(int64_t number, int64_t least, int64_t most)
{
    return number >= least && number <= most;
}

static bool read_axis(const pf_sliding *layer, size_t i, pf_slide *axis)
{
    const pf_node *node = layer->mending->node;
    *axis = (pf_slide){
        .kernel = pf_attribute_item(node->proto, "kernel_shape", i,
                                    pf_value_size(pf_node_input(node, 1), 2 + i)),
        .stride = pf_attribute_item(node->proto, "strides", i, 1),
        .dilation = pf_attribute_item(node->proto, "dilations", i, 1),
        .begin = pf_attribute_item(node->proto, "pads", i, 0),
        .end = pf_attribute_item(node->proto, "pads", layer->rank + i, 0),
        .extra = pf_attribute_item(node->proto, "output_padding", i, 0),
        .from = pf_value_size(node->inputs[0], 2 + i),
        .to = pf_value_size(node->outputs[0], 2 + i),
    };
    return is_within(axis->kernel, 1, LARGEST) && is_within(axis->stride, 1, LARGEST) &&
           is_within(axis->dilation, 1, LARGEST) && is_within(axis->begin, 0, LARGEST) &&
           is_within(axis->end, 0, LARGEST) && is_within(axis->extra, 0, LARGEST) &&
           pf_slide_span(axis) <= LARGEST && axis->from != 0 && axis->from <= INT32_MAX &&
           axis->to <= INT32_MAX;
}

/* The pads of both ends that SAME or output_shape stands for. PF_UNKNOWN where a dynamic size
 * decides, and where a ConvTranspose would have to grow, on which runtimes differ. */
static int64_t implied_pads(const pf_sliding *layer, const pf_slide *axis)
{
    const pf_node *node = layer->mending->node;
    int64_t span = pf_slide_span(axis);
    if (pf_attribute_find(node->proto, "output_shape"))
        return axis->from < 1 || axis->to < 1
                   ? PF_UNKNOWN
                   : (axis->from - 1) * axis->stride + span + axis->extra - axis->to;
    if (pf_node_is(node, "ConvTranspose"))
        return axis->extra == 0 ? span - axis->stride : PF_UNKNOWN;
    if (axis->stride > 1 && axis->from < 1)
        return PF_UNKNOWN;
    return pf_max(span - 1 - (axis->stride > 1 ? (axis->from - 1) % axis->stride : 0), 0);
}

static bool resolve_pads(const pf_sliding *layer, pf_slide *axis)
{
    const pf_node *node = layer->mending->node;
    const char *mode = pf_read_string(node, "auto_pad", layer->patch->scratch);
    if (!pf_starts_with(mode, "SAME") && !pf_attribute_find(node->proto, "output_shape")) {
        if (pf_equal(mode, "VALID"))
            axis->begin = axis->end = 0;
        return true;
    }
    int64_t total = implied_pads(layer, axis);
    axis->begin = pf_equal(mode, "SAME_UPPER") ? total / 2 : total - total / 2;
    axis->end = total - axis->begin;
    return is_within(total, 0, LARGEST);
}

static bool rounds_down(const pf_sliding *layer, const pf_slide *axis)
{
    int64_t slack = axis->from + axis->begin + axis->end - pf_slide_span(axis);
    return !pf_read_int(layer->mending->node, "ceil_mode") ||
           (axis->from > 0 && axis->to == pf_floor_div(slack, axis->stride) + 1);
}

static bool read_channels(pf_sliding *layer)
{
    const pf_node *node = layer->mending->node;
    if (!layer->weights) {
        layer->groups = 1;
        layer->inputs = layer->outputs = pf_value_size(node->inputs[0], 1);
        return layer->inputs != 0 && layer->inputs <= MAX_CHANNELS;
    }
    int64_t all = pf_value_size(node->inputs[1], 0), each = pf_value_size(node->inputs[1], 1);
    layer->groups = pf_read_int(node, "group");
    if (!is_within(all, 1, MAX_CHANNELS) || !is_within(layer->groups, 1, all) ||
        !is_within(each, 1, MAX_CHANNELS / layer->groups) || all % layer->groups != 0)
        return false;
    bool is_transposed = pf_node_is(node, "ConvTranspose");
    layer->inputs = is_transposed ? all : each * layer->groups;
    layer->outputs = is_transposed ? each * layer->groups : all;
    return true;
}

bool pf_read_sliding(pf_mending *mending, pf_sliding *layer)
{
    const pf_node *node = mending->node;
    const pf_value *weights = pf_node_input(node, 1), *bias = pf_read_input(node, "B");
    int64_t rank = weights ? pf_value_rank(weights) - 2
                           : (int64_t)pf_attribute_ints(node->proto, "kernel_shape").count;
    *layer = (pf_sliding){.mending = mending,
                          .patch = mending->patch,
                          .op_type = node->proto->op_type,
                          .x = pf_mend_input(mending, 0),
                          .weights = pf_mend_input(mending, 1),
                          .bias = bias ? bias->name : NULL,
                          .rank = (size_t)rank};
    if (!is_within(rank, 1, PF_SLIDING_AXES) || !read_channels(layer) ||
        pf_value_size(node->inputs[0], 0) == 0 || pf_value_is_used(pf_node_output(node, 1)))
        return false;
    for (size_t i = 0; i < layer->rank; i++) {
        if (!read_axis(layer, i, &layer->axes[i]))
            return pf_mend_refuse(mending, "its kernel is unknown or invalid");
        if (!resolve_pads(layer, &layer->axes[i]))
            return pf_mend_refuse(mending, "its padding depends on a size that is dynamic");
        if (!rounds_down(layer, &layer->axes[i]))
            return false;
    }
    return pf_sliding_taps(layer) <= LARGEST;
}

bool pf_sliding_pads(const pf_sliding *layer)
{
    bool any = false;
    for (size_t i = 0; i < layer->rank; i++)
        any |= layer->axes[i].begin > 0 || layer->axes[i].end > 0;
    return any;
}

bool pf_sliding_strides(const pf_sliding *layer)
{
    bool any = false;
    for (size_t i = 0; i < layer->rank; i++)
        any |= layer->axes[i].stride > 1;
    return any;
}

bool pf_sliding_dilates(const pf_sliding *layer)
{
    bool any = false;
    for (size_t i = 0; i < layer->rank; i++)
        any |= layer->axes[i].dilation > 1;
    return any;
}

int64_t pf_sliding_taps(const pf_sliding *layer)
{
    int64_t taps = 1;
    for (size_t i = 0; i < layer->rank; i++)
        taps *= layer->axes[i].kernel;
    return taps;
}

static void set_unless_all(pf_patch *patch, Onnx__NodeProto *node, const char *name, pf_ints values,
                           int64_t usual)
{
    bool differs = false;
    for (size_t i = 0; i < values.count; i++)
        differs |= values.items[i] != usual;
    if (differs)
        pf_attribute_set_ints(patch->arena, node, name, values.items, values.count);
}

const char *pf_add_sliding(const pf_sliding *layer)
{
    pf_patch *patch = layer->patch;
    size_t rank = layer->rank;
    int64_t kernel[PF_SLIDING_AXES], strides[PF_SLIDING_AXES], dilations[PF_SLIDING_AXES];
    int64_t extra[PF_SLIDING_AXES], pads[2 * PF_SLIDING_AXES];
    for (size_t i = 0; i < rank; i++) {
        const pf_slide *axis = &layer->axes[i];
        kernel[i] = axis->kernel;
        strides[i] = axis->stride;
        dilations[i] = axis->dilation;
        extra[i] = axis->extra;
        pads[i] = axis->begin;
        pads[rank + i] = axis->end;
    }
    Onnx__NodeProto *node =
        PF_PATCH_ADD(patch, layer->op_type, layer->op_type, layer->x, layer->weights, layer->bias);
    pf_attribute_set_ints(patch->arena, node, "kernel_shape", kernel, rank);
    set_unless_all(patch, node, "strides", (pf_ints){strides, rank}, 1);
    set_unless_all(patch, node, "dilations", (pf_ints){dilations, rank}, 1);
    set_unless_all(patch, node, "pads", (pf_ints){pads, 2 * rank}, 0);
    set_unless_all(patch, node, "output_padding", (pf_ints){extra, rank}, 0);
    if (layer->groups > 1)
        pf_with_int(patch, node, "group", layer->groups);
    const pf_node *original = layer->mending->node;
    if (!layer->weights && pf_sliding_pads(layer) && pf_read_int(original, "count_include_pad"))
        pf_with_int(patch, node, "count_include_pad", 1);
    if (pf_equal(layer->op_type, "LpPool"))
        pf_with_int(patch, node, "p", pf_read_int(original, "p"));
    return node->output[0];
}

const char *pf_add_margins(const pf_sliding *layer, size_t count, double fill)
{
    size_t rank = layer->rank + 2;
    int64_t pads[2 * (PF_SLIDING_AXES + 2)] = {0};
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        pads[2 + i] = layer->axes[i].begin;
        pads[rank + 2 + i] = layer->axes[i].end;
        any |= layer->axes[i].begin > 0 || layer->axes[i].end > 0;
    }
    if (!any)
        return layer->x;
    Onnx__NodeProto *pad =
        pf_build_pad(layer->patch, "Pad", layer->x, (pf_ints){pads, 2 * rank}, "constant");
    if (fill != 0)
        pf_set_number(layer->patch, pad, "Pad", "value", layer->mending->element, fill);
    return pad->output[0];
}

const char *pf_add_steps(pf_patch *patch, const char *x, size_t axis, int64_t start, int64_t end,
                         int64_t step)
{
    if (start == 0 && end == 0 && step == 1)
        return x;
    x = pf_build_slice(patch, "Slice", x, (int64_t)axis, start, end == 0 ? INT32_MAX : end);
    if (step > 1)
        pf_set_ints(patch, patch->nodes.items[patch->nodes.count - 1], "Slice", "steps",
                    PF_INTS(step));
    return x;
}

const char *pf_add_tap(const pf_sliding *layer, const char *padded, size_t axis, int64_t tap)
{
    const pf_slide *slide = &layer->axes[axis];
    if (slide->kernel == 1 && slide->stride == 1)
        return padded;
    int64_t start = tap * slide->dilation;
    int64_t end = slide->to > 0 ? start + (slide->to - 1) * slide->stride + 1
                                : start + 1 - pf_slide_span(slide);
    return pf_add_steps(layer->patch, padded, 2 + axis, start, end, slide->stride);
}

const char *pf_add_bias(const pf_sliding *layer, const char *y)
{
    if (!layer->bias)
        return y;
    const int64_t shape[] = {1, layer->outputs, 1, 1, 1};
    const char *bias =
        pf_build_reshape(layer->patch, "bias", layer->bias, (pf_ints){shape, layer->rank + 2});
    return PF_BUILD(layer->patch, "Add", "Add", y, bias);
}

pf_lengths pf_sliding_lengths(const pf_sliding *layer, const char *tensor, int64_t channels,
                              size_t done)
{
    pf_patch *patch = layer->patch;
    const pf_value *x = layer->mending->node->inputs[0];
    pf_lengths lengths = {.rank = layer->rank + 2};
    lengths.of[0] = pf_measure(patch, x->name, 0, pf_value_size(x, 0));
    lengths.of[1] = pf_measure(patch, tensor, 1, channels);
    for (size_t i = 0; i < layer->rank; i++)
        lengths.of[2 + i] =
            pf_measure(patch, tensor, 2 + i, i < done ? layer->axes[i].to : layer->axes[i].from);
    return lengths;
}
