/* Convolutions, pools and resampling: operators that work on the axes after batch and channels. */
#include <math.h>

#include "shape/inference.h"

/* The attributes of a convolution or an unpooling. */
typedef struct window {
    pf_ints kernel, strides, dilations, pads;
    bool pads_same;
    size_t axes;
} window;

static window window_of(const pf_step *step, size_t axes)
{
    const Onnx__NodeProto *node = step->proto;
    bool pads_same = pf_attribute_find(node, "auto_pad") &&
                     (pf_attribute_is(node, "auto_pad", "", "SAME_UPPER") ||
                      pf_attribute_is(node, "auto_pad", "", "SAME_LOWER"));
    return (window){pf_attribute_ints(node, "kernel_shape"),
                    pf_attribute_ints(node, "strides"),
                    pf_attribute_ints(node, "dilations"),
                    pf_attribute_ints(node, "pads"),
                    pads_same,
                    axes};
}

/* The span of the window on one axis, less the padding on both sides. */
static pf_dim reach(pf_step *step, const window *given, pf_dim kernel, size_t axis)
{
    pf_algebra *algebra = step->algebra;
    int64_t dilation = pf_ints_item(given->dilations, axis, 1);
    pf_dim span = kernel;
    if (dilation != 1) {
        span = pf_dim_mul(algebra, pf_dim_sub(algebra, span, pf_number(1)), pf_number(dilation));
        span = pf_dim_add(algebra, span, pf_number(1));
    }
    for (size_t end = 0; end < 2 && given->pads.count > 0; end++)
        span = pf_dim_sub(algebra, span,
                          pf_number(pf_ints_item(given->pads, end * given->axes + axis, 0)));
    return span;
}

static pf_dim floor_windows(pf_step *step, pf_dim size, pf_dim span, int64_t stride)
{
    pf_algebra *algebra = step->algebra;
    pf_dim slack = pf_dim_sub(algebra, size, span);
    if (!slack.term && slack.offset < 0) {
        step->conflict = "its input is smaller than its window";
        return pf_unknown(algebra, 0);
    }
    return pf_dim_add(algebra, pf_dim_div(algebra, slack, pf_number(stride)), pf_number(1));
}

/* An output of the rank that the input or the weights have, with the input's batch. NULL if that
 * rank is unknown. Weights of an unknown shape become a type with unknown sizes. */
static pf_type *start_convolution(pf_step *step, const pf_type **input, const pf_type **weights,
                                  int32_t element)
{
    size_t rank = (*input)->ranked ? (*input)->rank : (*weights)->rank;
    if (rank < 3) {
        pf_out_unranked(step, element);
        return NULL;
    }
    if ((*input)->rank != rank)
        *input = pf_type_new(step->algebra, element, rank, NULL);
    if ((*weights)->rank != rank)
        *weights = pf_type_new(step->algebra, element, rank, NULL);
    return pf_out_like(step, *input, element);
}

static pf_dim kernel_of(const window *given, const pf_type *weights, size_t axis)
{
    int64_t listed = pf_ints_item(given->kernel, axis, 0);
    return listed > 0 ? pf_number(listed) : weights->dims[axis + 2];
}

static void convolve(pf_step *step, const pf_type *weights, int32_t element)
{
    const pf_type *input = pf_in(step, 0);
    pf_type *output = start_convolution(step, &input, &weights, element);
    if (!output)
        return;
    bool channels_last = pf_attribute_int(step->proto, "channels_last", 0);
    size_t axes = output->rank - 2, channel = channels_last ? output->rank - 1 : 1;
    pf_dim groups = pf_number(pf_attribute_int(step->proto, "group", 1));
    pf_same(step, input->dims[channel], pf_dim_mul(step->algebra, weights->dims[1], groups));
    output->dims[channel] = weights->dims[0];
    const window given = window_of(step, axes);
    for (size_t i = 0; i < axes; i++) {
        pf_dim *size = &output->dims[i + (channels_last ? 1 : 2)];
        int64_t stride = pf_ints_item(given.strides, i, 1);
        *size = given.pads_same
                    ? pf_dim_ceil_div(step->algebra, *size, stride)
                    : floor_windows(step, *size,
                                    reach(step, &given, kernel_of(&given, weights, i), i), stride);
    }
    pf_out(step, 0, pf_type_share(step->algebra, output));
}

void pf_rule_conv(pf_step *step)
{
    int32_t element = pf_in(step, 0)->element;
    convolve(step, pf_in(step, 1), element ? element : pf_in(step, 1)->element);
}

void pf_rule_qlinear_conv(pf_step *step)
{
    convolve(step, pf_in(step, 3), pf_in(step, 7)->element);
}

void pf_rule_conv_integer(pf_step *step)
{
    convolve(step, pf_in(step, 1), PF_INT32);
}

static pf_dim unwindowed(pf_step *step, const window *given, pf_dim size, pf_dim kernel,
                         size_t axis)
{
    pf_algebra *algebra = step->algebra;
    pf_dim stride = pf_number(pf_ints_item(given->strides, axis, 1));
    pf_dim extra = pf_number(pf_attribute_item(step->proto, "output_padding", axis, 0));
    pf_dim tail = pf_dim_add(algebra, reach(step, given, kernel, axis), extra);
    /* With SAME padding, runtimes agree only where something is left to trim. */
    if (given->pads_same)
        return pf_dim_is(extra, 0) && pf_dim_at_most(algebra, stride, tail)
                   ? pf_dim_mul(algebra, size, stride)
                   : pf_unknown(algebra, 0);
    return pf_dim_add(algebra, pf_dim_mul(algebra, pf_dim_sub(algebra, size, pf_number(1)), stride),
                      tail);
}

void pf_rule_conv_transpose(pf_step *step)
{
    const pf_type *input = pf_in(step, 0), *weights = pf_in(step, 1);
    pf_type *output = start_convolution(step, &input, &weights,
                                        input->element ? input->element : weights->element);
    if (!output)
        return;
    size_t axes = output->rank - 2;
    const window given = window_of(step, axes);
    pf_ints fixed = pf_attribute_ints(step->proto, "output_shape");
    pf_same(step, input->dims[1], weights->dims[0]);
    output->dims[1] = pf_dim_mul(step->algebra, weights->dims[1],
                                 pf_number(pf_attribute_int(step->proto, "group", 1)));
    for (size_t i = 0; i < axes; i++)
        output->dims[i + 2] = fixed.count >= axes ? pf_number(fixed.items[fixed.count - axes + i])
                                                  : unwindowed(step, &given, input->dims[i + 2],
                                                               kernel_of(&given, weights, i), i);
}

static pf_dim pooled_size(pf_step *step, const pf_intent *intent, size_t index, pf_dim size)
{
    const pf_axis *axis = &intent->axes[index];
    if (axis->adaptive > 0)
        return pf_number(axis->adaptive);
    if (!size.term) {
        int64_t count =
            size.offset <= PF_MAX_SIZE ? pf_window_count(intent, index, size.offset) : 0;
        if (count < 1)
            step->conflict = "its input is smaller than its window";
        return count < 1 ? pf_unknown(step->algebra, 0) : pf_number(count);
    }
    if (pf_intent_pads_same(intent))
        return pf_dim_ceil_div(step->algebra, size, axis->stride);
    if (intent->ceil_mode && axis->pad_end >= pf_axis_span(axis))
        return pf_unknown(step->algebra, 0);
    int64_t pad_end = intent->ceil_mode ? pf_floor_end_pad(intent, index) : axis->pad_end;
    return floor_windows(step, size, pf_number(pf_axis_span(axis) - axis->pad_begin - pad_end),
                         axis->stride);
}

const pf_type *pf_pooled_type(pf_step *step, const pf_intent *intent, bool channels_last,
                              const pf_type *input, int32_t element)
{
    bool known = input->rank > intent->rank;
    pf_type *output = pf_type_new(step->algebra, element, known ? input->rank : intent->rank + 2,
                                  known ? input->dims : NULL);
    pf_dim *sizes = output->dims + output->rank - intent->rank - channels_last;
    for (size_t i = 0; i < intent->rank; i++)
        sizes[i] = pooled_size(step, intent, i, sizes[i]);
    return pf_type_share(step->algebra, output);
}

static void out_with_indices(pf_step *step, const pf_type *output)
{
    pf_out(step, 0, output);
    if (step->proto->n_output > 1)
        pf_out(step, 1, pf_type_like(step->algebra, output, PF_INT64));
}

void pf_rule_pool(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_intent intent;
    pf_error ignored;
    out_with_indices(step,
                     pf_intent_read(step->proto, &intent, &ignored) == PF_READ
                         ? pf_pooled_type(step, &intent, pf_operator_channels_last(step->proto),
                                          input, input->element)
                         : pf_type_new(step->algebra, input->element,
                                       input->ranked ? input->rank : SIZE_MAX, NULL));
}

void pf_rule_global_pool(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    size_t last = pf_attribute_int(step->proto, "channels_last", 0) != 0;
    pf_type *output = pf_out_like(step, input, input->element);
    for (size_t i = 2; i < output->rank; i++)
        output->dims[i - last] = pf_number(1);
    pf_out(step, 0, pf_type_share(step->algebra, output));
}

/* Of PyTorch's own operators, only the adaptive pools are known. */
void pf_rule_aten(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    const char *name = pf_or_empty(
        pf_attribute_string(step->proto, "operator", step->proto->op_type, step->algebra->arena));
    name += *name == '_';
    step->understood =
        pf_starts_with(name, "adaptive_avg_pool") || pf_starts_with(name, "adaptive_max_pool");
    if (!step->understood)
        return;
    size_t axes = (size_t)(name[strlen("adaptive_avg_pool")] - '0');
    pf_list sizes = pf_step_list(step, "output_size", 1);
    bool known = axes <= PF_MAX_AXES && axes < input->rank;
    pf_type *output = pf_type_like(step->algebra, known ? input : &pf_any_type, input->element);
    for (size_t i = 0; known && i < axes; i++)
        output->dims[output->rank - axes + i] =
            sizes.count == axes ? pf_as_size(step, sizes.items[i]) : pf_unknown(step->algebra, 0);
    out_with_indices(step, output);
}

void pf_rule_max_unpool(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_list fixed = pf_step_list(step, NULL, 2);
    pf_type *output = pf_out_like(step, input, input->element);
    const window given = window_of(step, output->rank - 2);
    for (size_t i = 0; i < output->rank; i++) {
        if (fixed.given)
            output->dims[i] = fixed.count == output->rank ? pf_as_size(step, fixed.items[i])
                                                          : pf_unknown(step->algebra, 0);
        else if (i >= 2)
            output->dims[i] = unwindowed(step, &given, input->dims[i],
                                         pf_number(pf_ints_item(given.kernel, i - 2, 1)), i - 2);
    }
}

/* Runtimes multiply in single or in double precision. The size is known where both agree. */
static pf_dim scaled(pf_step *step, pf_dim size, double scale)
{
    const int64_t denominator = 1024;
    double numerator = scale * (double)denominator;
    if (!(scale > 0 && scale < 0x1p20))
        return pf_unknown(step->algebra, 0);
    if (numerator == floor(numerator))
        return pf_dim_div(step->algebra,
                          pf_dim_mul(step->algebra, size, pf_number((int64_t)numerator)),
                          pf_number(denominator));
    double product = floor((double)size.offset * scale);
    bool certain = !size.term && size.offset < INT32_MAX &&
                   product == floorf((float)size.offset * (float)scale);
    return certain ? pf_number((int64_t)product) : pf_unknown(step->algebra, 0);
}

static double scale_of(const pf_step *step, size_t index, size_t count)
{
    const Onnx__AttributeProto *attribute = pf_attribute_find(step->proto, "scales");
    const pf_type *scales = pf_in(step, step->opset < 11 ? 1 : 2);
    if (attribute)
        return attribute->n_floats == count ? attribute->floats[index] : NAN;
    bool cropped =
        pf_attribute_is(step->proto, "coordinate_transformation_mode", "", "tf_crop_and_resize");
    return scales->count == count && !scales->items[index].term && !cropped
               ? pf_item_real(scales->element, scales->items[index])
               : NAN;
}

void pf_rule_resize(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_list sizes = pf_step_list(step, NULL, 3), listed = pf_step_list(step, "axes", SIZE_MAX);
    if (!input->ranked && !listed.given && sizes.count > 0)
        input = pf_type_new(step->algebra, input->element, sizes.count, NULL);
    size_t axes[PF_MAX_RANK], count = listed.given ? listed.count : input->rank;
    if (!input->ranked || !pf_resolve_axes(&listed, count, input->rank, axes)) {
        pf_out_unranked(step, input->element);
        return;
    }
    bool stretches = pf_attribute_is(step->proto, "keep_aspect_ratio_policy", "stretch", "stretch");
    pf_type *output = pf_out_like(step, input, input->element);
    for (size_t i = 0; i < count; i++)
        output->dims[axes[i]] = sizes.count == count && stretches
                                    ? pf_as_size(step, sizes.items[i])
                                    : scaled(step, input->dims[axes[i]], scale_of(step, i, count));
}

void pf_rule_roi_pool(pf_step *step)
{
    const pf_type *input = pf_in(step, 0), *regions = pf_in(step, 1);
    pf_type *output = pf_out_shaped(step, input->element, 4, NULL);
    if (regions->rank == 2)
        output->dims[0] = regions->dims[0];
    if (input->rank == 4)
        output->dims[1] = input->dims[1];
    for (size_t i = 0; i < 2; i++)
        output->dims[2 + i] = pf_number(pf_attribute_item(
            step->proto, "pooled_shape", i,
            pf_attribute_int(step->proto, i == 0 ? "output_height" : "output_width", 1)));
}

void pf_rule_grid_sample(pf_step *step)
{
    const pf_type *input = pf_in(step, 0), *grid = pf_in(step, 1);
    pf_type *output = start_convolution(step, &input, &grid, input->element);
    if (!output)
        return;
    output->dims[0] = pf_same(step, input->dims[0], grid->dims[0]);
    for (size_t i = 2; i < output->rank; i++)
        output->dims[i] = grid->dims[i - 1];
}

void pf_rule_affine_grid(pf_step *step)
{
    pf_list size = pf_step_list(step, NULL, 1);
    pf_type *output =
        pf_out_shaped(step, pf_in(step, 0)->element, size.count >= 4 ? size.count : SIZE_MAX, NULL);
    for (size_t i = 0; i < output->rank; i++)
        output->dims[i] = i + 1 < output->rank ? pf_as_size(step, size.items[i + (i > 0)])
                                               : pf_number((int64_t)output->rank - 2);
}

void pf_rule_col2im(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_list image = pf_step_list(step, NULL, 1), block = pf_step_list(step, NULL, 2);
    bool known = input->rank == 3 && image.count > 0 && block.count == image.count;
    pf_type *output = pf_out_shaped(step, input->element, known ? image.count + 2 : SIZE_MAX, NULL);
    if (!output->ranked)
        return;
    output->dims[0] = input->dims[0];
    output->dims[1] = pf_dim_div(step->algebra, input->dims[1],
                                 pf_dim_product(step->algebra, block.items, block.count));
    pf_dim blocks = pf_number(1);
    const window given = window_of(step, image.count);
    for (size_t i = 0; i < image.count; i++) {
        output->dims[i + 2] = pf_as_size(step, image.items[i]);
        blocks =
            pf_dim_mul(step->algebra, blocks,
                       floor_windows(step, image.items[i], reach(step, &given, block.items[i], i),
                                     pf_ints_item(given.strides, i, 1)));
    }
    pf_same(step, input->dims[2], blocks);
}
