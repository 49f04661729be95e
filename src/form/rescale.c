/* Averages that divide by the whole kernel, and the correction that gives PyTorch's divisors. */
#include "form/draft.h"

enum {
    MAX_PLANE_FACTORS = 1 << 14, /* beyond this, one constant per axis */
    MAX_AXIS_FACTORS = 1 << 16,  /* beyond this, the divisors are computed when the model runs */
};

/* Per axis, the pool's divisor over PyTorch's for each window. One factor of 1 stands for all of an
 * axis. */
typedef struct factors {
    int64_t counts[PF_MAX_AXES];
    const double *values[PF_MAX_AXES];
} factors;

static bool needs_factors(const pf_intent *meant, size_t axis, pf_division division)
{
    if (division == PF_BY_DATA)
        return meant->axes[axis].pad_begin > 0 || meant->axes[axis].pad_end > 0;
    return meant->divisor == 0 && !pf_divides_by_kernel(meant, axis);
}

static bool factors_are_known(const pf_draft *draft, const pf_intent *meant, pf_division division)
{
    for (size_t i = 0; i < meant->rank; i++) {
        int64_t size = draft->pool->operand.sizes[i];
        if (needs_factors(meant, i, division) &&
            (size == PF_DYNAMIC || draft->pool->variant.computed ||
             pf_window_count(meant, i, size) > MAX_AXIS_FACTORS))
            return false;
    }
    return true;
}

/* False if some window has nothing to divide by. */
static bool find_factors(pf_draft *draft, const pf_intent *meant, size_t axis, pf_division division,
                         factors *found)
{
    static const double one = 1;
    found->counts[axis] = 1;
    found->values[axis] = &one;
    if (!needs_factors(meant, axis, division))
        return true;
    int64_t size = pf_draft_rely_on(draft, axis), count = pf_window_count(meant, axis, size);
    double *values = PF_NEW_ARRAY(draft->patch.arena, double, (size_t)count);
    draft->stores_divisors = true; /* even if they all turn out to be 1 at this size */
    for (int64_t i = 0; i < count; i++) {
        const pf_window window = pf_window_at(meant, axis, size, i);
        int64_t used = division == PF_BY_DATA ? window.cells : meant->axes[axis].kernel;
        if (window.divisor < 1 || used < 1)
            return false;
        values[i] = (double)used / (double)window.divisor;
        if (window.divisor != used) {
            found->counts[axis] = count;
            found->values[axis] = values;
        }
    }
    return true;
}

static int32_t real_element(const pf_draft *draft)
{
    const pf_pool *pool = draft->pool;
    if (pool->dequantize)
        return pool->dequantized_element;
    return pf_draft_is_quantized(draft) ? PF_FLOAT : pool->operand.element;
}

/* A node with the scale and zero point of a quantized pool's output. */
static const char *requantize(pf_draft *draft, const char *op_type, const char *input)
{
    const pf_pool *pool = draft->pool;
    const pf_node *owner = pool->quantize ? pool->quantize : pool->node;
    size_t first = pool->quantize ? 1 : 3;
    const pf_value *scale = pf_node_input(owner, first), *zero = pf_node_input(owner, first + 1);
    const char *role = pf_format(draft->patch.arena, "%s_pooled", op_type);
    return PF_PATCH_ADD(&draft->patch, op_type, role, input, scale ? scale->name : NULL,
                        zero ? zero->name : NULL)
        ->output[0];
}

/* The pool of a quantized model still gives integers, so that the runtime can fuse it. */
static const char *to_real(pf_draft *draft, const char *pooled)
{
    if (draft->pool->quantize)
        pooled = requantize(draft, "QuantizeLinear", pooled);
    return pf_draft_is_quantized(draft) ? requantize(draft, "DequantizeLinear", pooled) : pooled;
}

static bool finish_real(pf_draft *draft, const char *result)
{
    if (draft->pool->op == PF_OP_QLINEAR_AVERAGE_POOL)
        result = requantize(draft, "QuantizeLinear", result);
    return pf_draft_finish(draft, (pf_stream){.name = result});
}

/* Multiplies by `scale` and by the factors of axes `first` to `end`, as one constant. */
static const char *multiply(pf_draft *draft, const char *input, const factors *all, size_t first,
                            size_t end, double scale)
{
    pf_patch *patch = &draft->patch;
    int64_t dims[PF_MAX_AXES + 2] = {1, 1, 1, 1, 1}, count = 1;
    for (size_t i = first; i < end; i++)
        count *= dims[pf_tensor_axis(&draft->pool->operand, i)] = all->counts[i];
    double *values = PF_NEW_ARRAY(patch->arena, double, (size_t)count);
    for (int64_t cell = 0; cell < count; cell++) {
        values[cell] = scale;
        for (int64_t i = (int64_t)end - 1, rest = cell; i >= (int64_t)first; i--) {
            values[cell] *= all->values[i][rest % all->counts[i]];
            rest /= all->counts[i];
        }
    }
    const pf_ints shape = {dims, count > 1 ? draft->pool->intent.rank + 2 : 0};
    const char *constant = pf_patch_tensor(
        patch, "factors", pf_tensor_of_reals(patch->arena, real_element(draft), shape, values));
    return PF_PATCH_ADD(patch, "Mul", "rescale", input, constant)->output[0];
}

static bool is_one(const factors *all, size_t axis)
{
    return all->counts[axis] == 1 && all->values[axis][0] == 1;
}

static bool rescale_by_constants(pf_draft *draft, const pf_intent *meant, pf_stream pooled,
                                 pf_division division)
{
    factors all;
    double kernel_cells = 1;
    int64_t plane = 1;
    bool all_one = true;
    for (size_t i = 0; i < meant->rank; i++) {
        if (!find_factors(draft, meant, i, division, &all))
            return false;
        kernel_cells *= (double)meant->axes[i].kernel;
        plane *= all.counts[i];
        all_one = all_one && is_one(&all, i);
    }
    double scale = meant->divisor != 0 ? kernel_cells / (double)meant->divisor : 1;
    if (all_one && scale == 1)
        return pf_draft_finish(draft, pooled);

    const char *result = to_real(draft, pooled.name);
    if (plane <= MAX_PLANE_FACTORS)
        return finish_real(draft, multiply(draft, result, &all, 0, meant->rank, scale));
    for (size_t i = 0; i < meant->rank; i++)
        if (!is_one(&all, i))
            result = multiply(draft, result, &all, i, i + 1, 1);
    return finish_real(draft, result);
}

bool pf_draft_rescale(pf_draft *draft, const pf_intent *meant, pf_stream averages,
                      pf_division division)
{
    return pf_element_is_real(real_element(draft)) && draft->patch.opset >= PF_OPSET_BROADCAST &&
           factors_are_known(draft, meant, division) &&
           rescale_by_constants(draft, meant, averages, division);
}

/* A quantizer gives a Pad its input's scale, and its constant may then be read as anything. */
static pf_stream turn_into_ones(pf_draft *draft, pf_stream input)
{
    pf_stream ones = {input.name, .element = input.element};
    const char *zero = pf_patch_scalar(&draft->patch, "zero", ones.element, 0);
    ones.name = PF_BUILD(&draft->patch, "Mul", "exact_zeros", ones.name, zero);
    const char *one = pf_patch_scalar(&draft->patch, "one", ones.element, 1);
    ones.name = PF_BUILD(&draft->patch, "Add", "ones", ones.name, one);
    return ones;
}

/* One channel of `value`, as large as the input with `margins` at its ends. Appending a channel and
 * taking it off again needs no Shape, which some runtimes refuse, and unlike Clip(x, 1, 1) it lets
 * no NaN through. */
static pf_stream channel_of(pf_draft *draft, double value, const pf_margins *margins)
{
    const pf_pool *pool = draft->pool;
    size_t rank = pool->intent.rank + 2;
    int64_t pads[2 * (PF_MAX_AXES + 2)] = {0};
    pads[rank + 1] = 1;
    for (size_t i = 0; i < pool->intent.rank; i++)
        pads[rank + 2 + i] = margins->end[i];
    pf_stream channel = {.element = real_element(draft)};
    channel.name = pf_build_slice(&draft->patch, "channel", pool->input->name, 1, 0, 1);
    if (pf_draft_is_quantized(draft))
        channel.name = pf_build_cast(&draft->patch, "real_channel", channel.name, channel.element);
    channel.name =
        pf_draft_pad_constant(draft, channel.name, value != 0 ? "with_ones" : "with_zeros", pads,
                              rank, channel.element, value);
    channel.name =
        pf_build_slice(&draft->patch, value != 0 ? "ones" : "zeros", channel.name, 1, 1, 2);
    return channel;
}

/* For a Pad to read. Some runtimes refuse a Mul or an Add in front of one of dynamic size. */
static pf_stream ones_for_pad(pf_draft *draft, const pf_margins *counted)
{
    const pf_pool *pool = draft->pool;
    if (!pool->variant.convertible || pool->operand.element != PF_FLOAT)
        return pf_draft_pad(draft, channel_of(draft, 1, &(pf_margins){0}), "counted_pads",
                            PF_FILL_OTHER, counted);
    /* A quantizer would lose a fill of 1 among large activations. */
    const pf_stream zeros = pf_draft_pad(draft, channel_of(draft, 0, &(pf_margins){0}),
                                         "counted_pads", PF_FILL_ZERO, counted);
    return (pf_stream){PF_BUILD(&draft->patch, "Exp", "ones", zeros.name), .element = PF_FLOAT};
}

/* Takes the pads that count out of `floor`, since the ones are to cover them. */
static pf_margins take_counted_pads(const pf_intent *meant, pf_intent *floor)
{
    pf_margins margins = {0};
    for (size_t i = 0; meant->count_include_pad && i < meant->rank; i++) {
        margins.end[i] = meant->axes[i].pad_begin + meant->axes[i].pad_end;
        floor->axes[i].pad_begin = 0;
        floor->axes[i].pad_end -= meant->axes[i].pad_end;
    }
    return margins;
}

static bool has_static_size(const pf_pool *pool)
{
    for (size_t i = 0; i < pool->intent.rank; i++)
        if (pool->operand.sizes[i] == PF_DYNAMIC)
            return false;
    return true;
}

/* A dynamic axis is widened by a maximum, because some runtimes cannot follow a Pad of it. */
static pf_stream counted_cells(pf_draft *draft, const pf_margins *counted, bool explicit_pad)
{
    if (draft->masks_input)
        return turn_into_ones(draft, pf_draft_pad(draft, pf_draft_input(draft), "counted_pads",
                                                  PF_FILL_NEGATIVE_ZERO, counted));
    if (explicit_pad)
        return ones_for_pad(draft, counted);
    if (!pf_margins_any(counted) || has_static_size(draft->pool))
        return turn_into_ones(draft, channel_of(draft, 0, counted));
    const pf_stream ones = turn_into_ones(draft, channel_of(draft, 0, &(pf_margins){0}));
    pf_intent widen = {.kind = PF_MAX, .rank = draft->pool->intent.rank};
    for (size_t i = 0; i < widen.rank; i++)
        widen.axes[i] = (pf_axis){counted->end[i] + 1, 1, 1, counted->end[i], counted->end[i], 0};
    return pf_draft_extra_pool(draft, ones, "counted_pads", &widen);
}

static bool rescale_by_ones(pf_draft *draft, const pf_intent *meant, pf_stream pooled,
                            bool explicit_pad)
{
    if (draft->pool->operand.channels_last)
        return false;
    pf_intent floor = pf_floor_pool(meant);
    floor.count_include_pad = true;
    draft->computes_divisors = true;
    const pf_margins counted = take_counted_pads(meant, &floor);
    pf_stream ones = counted_cells(draft, &counted, explicit_pad);
    if (explicit_pad) {
        const pf_margins margins = pf_take_pads(&floor);
        ones = pf_draft_pad(draft, ones, "uncounted_pads", PF_FILL_NEGATIVE_ZERO, &margins);
    }
    const char *share = pf_draft_extra_pool(draft, ones, "counted_share", &floor).name;
    /* This keeps every cell. It ends the blocked layout that some runtimes give a pool's output,
     * and in which they cannot broadcast one channel. */
    if (!draft->masks_input)
        share = pf_build_slice(&draft->patch, "plain_share", share, 1, 0, 1);
    const char *real = to_real(draft, pooled.name);
    return finish_real(draft,
                       PF_PATCH_ADD(&draft->patch, "Div", "rescale", real, share)->output[0]);
}

bool pf_draft_rescaled_average(pf_draft *draft, const pf_intent *meant, bool explicit_pad)
{
    if (!pf_element_is_real(real_element(draft)) || draft->patch.opset < PF_OPSET_BROADCAST)
        return false;
    bool by_constants = factors_are_known(draft, meant, PF_BY_KERNEL);
    pf_intent floor = pf_floor_pool(meant);
    floor.count_include_pad = true;
    for (size_t i = 0; by_constants && i < meant->rank; i++)
        if (needs_factors(meant, i, PF_BY_KERNEL))
            pf_draft_fit_end_pad(draft, meant, i, &floor);

    pf_stream stream = pf_draft_input(draft);
    if (explicit_pad) {
        /* A runtime that fuses a Pad of zeros compares bytes, so -0.0 keeps this one apart. */
        const pf_margins margins = pf_take_pads(&floor);
        stream = pf_draft_pad(draft, stream, "Pad", PF_FILL_NEGATIVE_ZERO, &margins);
    }
    stream = pf_draft_pool(draft, stream, &floor);
    return by_constants ? rescale_by_constants(draft, meant, stream, PF_BY_KERNEL)
                        : rescale_by_ones(draft, meant, stream, explicit_pad);
}
