/* The nodes that forms write. */
#include "form/draft.h"

#include <math.h>

#include "base/checked.h"

enum {
    MAX_RANK = PF_MAX_AXES + 2
};

pf_stream pf_draft_input(const pf_draft *draft)
{
    const pf_pool *pool = draft->pool;
    return (pf_stream){.name = pool->input->name,
                       .element = pool->operand.element,
                       .after_zeros = pf_front_pad_is_fusable(&pool->front)};
}

bool pf_draft_is_quantized(const pf_draft *draft)
{
    return draft->pool->dequantize || draft->pool->op == PF_OP_QLINEAR_AVERAGE_POOL;
}

bool pf_draft_can_pad(const pf_draft *draft)
{
    int32_t element = draft->pool->operand.element;
    if (element == PF_INT8 || element == PF_UINT8)
        return pf_takes_as_input(&draft->patch, "Pad", "value");
    return pf_element_is_real(element) && draft->patch.opset >= 2;
}

const char *pf_draft_pad_constant(pf_draft *draft, const char *input, const char *role,
                                  const int64_t *pads, size_t rank, int32_t element, double value)
{
    Onnx__NodeProto *pad =
        pf_build_pad(&draft->patch, role, input, (pf_ints){pads, 2 * rank}, "constant");
    pf_set_number(&draft->patch, pad, role, "value", element, value);
    draft->spoils_scales |= value != 0 && element == PF_FLOAT && !pf_draft_is_quantized(draft);
    return pad->output[0];
}

static double fill_value(const pf_draft *draft, pf_fill fill, int32_t element)
{
    if (fill != PF_FILL_LOWEST)
        return fill == PF_FILL_OTHER ? 1 : fill == PF_FILL_NEGATIVE_ZERO ? -0.0 : 0.0;
    if (!pf_element_is_real(element))
        return pf_element_lowest(element);
    /* Not every runtime takes an infinity in the attribute, which is a float whatever the type. */
    if (draft->fills_finitely || !pf_takes_as_input(&draft->patch, "Pad", "value"))
        return pf_element_lowest(element == PF_DOUBLE ? PF_FLOAT : element);
    return -INFINITY;
}

static const char *pad_with_zero_point(pf_draft *draft, const char *input, const char *role,
                                       const int64_t *pads, size_t rank)
{
    const pf_pool *pool = draft->pool;
    const pf_value *zero_point = pf_node_input(pool->dequantize ? pool->dequantize : pool->node, 2);
    Onnx__NodeProto *pad =
        pf_build_pad(&draft->patch, role, input, (pf_ints){pads, 2 * rank}, "constant");
    if (zero_point)
        pf_patch_set_input(&draft->patch, pad, 2, zero_point->name);
    return pad->output[0];
}

/* Keeps a DequantizeLinear directly in front of the pool, which is the pattern runtimes fuse. */
static pf_stream dequantized(pf_draft *draft, pf_stream input)
{
    const pf_node *original = draft->pool->dequantize;
    pf_stream result = {.name = original->proto->output[0],
                        .element = draft->pool->dequantized_element};
    if (pf_equal(input.name, original->proto->input[0]))
        return result;
    pf_patch *patch = &draft->patch;
    Onnx__NodeProto *copy = pf_patch_copy(patch, original->proto);
    copy->name = pf_patch_name(patch, "DequantizeLinear");
    copy->output[0] = pf_patch_name(patch, "DequantizeLinear_output");
    pf_patch_set_input(patch, copy, 0, input.name);
    result.name = copy->output[0];
    return result;
}

static pf_stream pad_as_it_is(pf_draft *draft, pf_stream input, const char *role, pf_fill fill,
                              const pf_margins *margins)
{
    size_t axes = draft->pool->intent.rank, rank = axes + 2;
    int64_t pads[2 * MAX_RANK] = {0};
    for (size_t i = 0; i < axes; i++) {
        size_t dimension = pf_tensor_axis(&draft->pool->operand, i);
        pads[dimension] = margins->begin[i];
        pads[rank + dimension] = margins->end[i];
    }
    pf_stream padded = {.element = input.element};
    if (fill == PF_FILL_EDGE) {
        padded.name =
            pf_build_pad(&draft->patch, role, input.name, (pf_ints){pads, 2 * rank}, "edge")
                ->output[0];
    } else if (fill == PF_FILL_LOWEST || pf_element_is_real(input.element)) {
        padded.name = pf_draft_pad_constant(draft, input.name, role, pads, rank, input.element,
                                            fill_value(draft, fill, input.element));
        padded.after_zeros = pf_front_pad_is_fusable(&(pf_front_pad){.fill = fill});
    } else {
        padded.name = pad_with_zero_point(draft, input.name, role, pads, rank);
    }
    return padded;
}

pf_stream pf_draft_crop(pf_draft *draft, pf_stream input, const char *role,
                        const pf_margins *margins)
{
    const pf_pool *pool = draft->pool;
    for (size_t i = 0; i < pool->intent.rank; i++) {
        if (margins->begin[i] == 0 && margins->end[i] == 0)
            continue;
        const char *own_role =
            pf_format(draft->patch.arena, "%s_%s", role, pf_axis_name(pool->intent.rank, i));
        int64_t end = margins->end[i] > 0 ? -margins->end[i] : INT32_MAX;
        input.name =
            pf_build_slice(&draft->patch, own_role, input.name,
                           (int64_t)pf_tensor_axis(&pool->operand, i), margins->begin[i], end);
        input.after_zeros = false;
    }
    return input;
}

/* Both nodes give x, NaN included, and no optimiser knows it. Max(x, x) serves more types and
 * devices, but a converter to float16 casts each of its inputs under the same name. */
static pf_stream set_apart(pf_draft *draft, pf_stream input, const char *role)
{
    pf_patch *patch = &draft->patch;
    if (!draft->pool->variant.convertible || input.element != PF_FLOAT)
        return (pf_stream){PF_BUILD(patch, "Max", role, input.name, input.name),
                           .element = input.element};
    Onnx__NodeProto *node = PF_PATCH_ADD(patch, "LeakyRelu", role, input.name);
    pf_attribute_set_float(patch->arena, node, "alpha", 1);
    return (pf_stream){node->output[0], .element = input.element};
}

static pf_stream pad_evenly(pf_draft *draft, pf_stream input, const char *role, pf_fill fill,
                            const pf_margins *margins)
{
    pf_margins even = {0}, excess = {0};
    for (size_t i = 0; i < PF_MAX_AXES; i++) {
        even.begin[i] = even.end[i] = pf_max(margins->begin[i], margins->end[i]);
        excess.begin[i] = even.begin[i] - margins->begin[i];
        excess.end[i] = even.end[i] - margins->end[i];
    }
    pf_stream padded = pad_as_it_is(draft, input, role, fill, &even);
    if (!pf_margins_any(&excess))
        return padded;
    /* A compiler would merge the Slices into the Pad, making it uneven again, or into the pool. */
    pf_arena *arena = draft->patch.arena;
    padded = set_apart(draft, padded, pf_format(arena, "%s_apart", role));
    padded = pf_draft_crop(draft, padded, pf_format(arena, "%s_cropped", role), &excess);
    return set_apart(draft, padded, pf_format(arena, "%s_cropped_apart", role));
}

/* Runtimes that fuse only uint8 first convert each QuantizeLinear that feeds a DequantizeLinear. A
 * Pad of int8 between the two would stop that, so it pads the reals and quantizes them again. */
pf_stream pf_draft_pad(pf_draft *draft, pf_stream input, const char *role, pf_fill fill,
                       const pf_margins *margins)
{
    const pf_node *dequantize = draft->pool->dequantize;
    if (!pf_margins_any(margins))
        return input;
    if (draft->extends_input && fill == PF_FILL_LOWEST)
        return pf_draft_extend(draft, input, margins);
    if (draft->pads_evenly)
        return pad_evenly(draft, input, role, fill, margins);
    if (!dequantize || input.element != PF_INT8)
        return pad_as_it_is(draft, input, role, fill, margins);
    pf_stream padded = pad_as_it_is(draft, dequantized(draft, input), role, fill, margins);
    /* Without a zero point, QuantizeLinear would give uint8. */
    const char *zero_point = pf_node_input(dequantize, 2)
                                 ? dequantize->proto->input[2]
                                 : pf_patch_scalar(&draft->patch, "zero_point", PF_INT8, 0);
    return (pf_stream){.name = PF_BUILD(&draft->patch, "QuantizeLinear", "QuantizeLinear",
                                        padded.name, dequantize->proto->input[1], zero_point),
                       .element = PF_INT8};
}

static pf_stream configure_pool(pf_draft *draft, Onnx__NodeProto *node, pf_stream input,
                                const pf_intent *attributes)
{
    pf_patch *patch = &draft->patch;
    pf_intent_write(attributes, draft->patch.opset, node, patch->arena);
    pf_stream output = {.name = node->output[0], .element = input.element};
    if (attributes->indices != PF_INDICES_NONE) {
        output.indices = pf_patch_name(patch, "indices");
        pf_patch_set_output(patch, node, 1, output.indices);
    }
    return output;
}

pf_stream pf_draft_pool(pf_draft *draft, pf_stream input, const pf_intent *attributes)
{
    const pf_pool *pool = draft->pool;
    pf_patch *patch = &draft->patch;
    if (draft->pools_by)
        return draft->pools_by(draft, input, attributes);
    if (pool->dequantize)
        input = dequantized(draft, input);
    if (pool->variant.apart)
        input = set_apart(draft, input, "apart");
    Onnx__NodeProto *node;
    if (pf_operator_of(pool->node->proto) == pool->op) {
        node = pf_patch_copy(patch, pool->node->proto);
        node->n_output = 1;
        node->output[0] = pf_patch_value_name(patch, "pooled");
        pf_patch_set_input(patch, node, 0, input.name);
    } else {
        const char *op_type = pf_operator_name(pool->op);
        node = PF_PATCH_ADD(patch, op_type, op_type, input.name);
    }
    draft->marked = node;
    return configure_pool(draft, node, input, attributes);
}

pf_stream pf_draft_extra_pool(pf_draft *draft, pf_stream input, const char *role,
                              const pf_intent *attributes)
{
    return draft->pools_by ? draft->pools_by(draft, input, attributes)
                           : pf_draft_pool_node(draft, input, role, attributes);
}

pf_stream pf_draft_pool_node(pf_draft *draft, pf_stream input, const char *role,
                             const pf_intent *attributes)
{
    const char *op_type = attributes->kind == PF_MAX ? "MaxPool" : "AveragePool";
    if (draft->pool->variant.apart && input.after_zeros)
        input = set_apart(draft, input, pf_format(draft->patch.arena, "%s_apart", role));
    return configure_pool(draft, PF_PATCH_ADD(&draft->patch, op_type, role, input.name), input,
                          attributes);
}

bool pf_draft_finish(pf_draft *draft, pf_stream result)
{
    Onnx__NodeProto *last = pf_build_rename(&draft->patch, result.name, draft->pool->output->name);
    if (draft->pool->indices)
        pf_build_rename(&draft->patch, result.indices, draft->pool->indices->name);
    if (!draft->marked)
        draft->marked = last;
    return true;
}
