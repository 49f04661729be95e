/* The nodes that forms write, spelt for the model's opset. */
#include "form/draft.h"

#include <math.h>

enum {
    MAX_RANK = PF_MAX_AXES + 2
};

pf_stream pf_draft_input(const pf_draft *draft)
{
    const pf_pool *pool = draft->pool;
    return (pf_stream){.name = pool->input->name, .operand = pool->operand, .front = pool->front};
}

bool pf_draft_is_quantized(const pf_draft *draft)
{
    return draft->pool->dequantize || draft->pool->op == PF_OP_QLINEAR_AVERAGE_POOL;
}

bool pf_draft_can_pad(const pf_draft *draft)
{
    int32_t element = draft->pool->operand.element;
    if (element == PF_INT8 || element == PF_UINT8)
        return draft->opset >= PF_OPSET_PAD_INPUTS;
    return pf_element_is_real(element) && draft->opset >= 2;
}

static Onnx__NodeProto *add_pad(pf_draft *draft, const char *input, const char *role,
                                const int64_t *pads, size_t rank, const char *mode)
{
    pf_patch *patch = &draft->patch;
    Onnx__NodeProto *pad = PF_PATCH_ADD(patch, "Pad", role, input);
    pf_attribute_set_string(patch->arena, pad, "mode", mode);
    if (draft->opset < PF_OPSET_PAD_INPUTS) {
        pf_attribute_set_ints(patch->arena, pad, "pads", pads, 2 * rank);
    } else {
        const char *pads_role = pf_format(patch->arena, "%s_pads", role);
        pf_patch_set_input(patch, pad, 1, pf_patch_ints(patch, pads_role, pads, 2 * rank));
    }
    return pad;
}

const char *pf_draft_pad_constant(pf_draft *draft, const char *input, const char *role,
                                  const int64_t *pads, size_t rank, int32_t element, double value)
{
    pf_patch *patch = &draft->patch;
    Onnx__NodeProto *pad = add_pad(draft, input, role, pads, rank, "constant");
    if (draft->opset < PF_OPSET_PAD_INPUTS) {
        pf_attribute_set_float(patch->arena, pad, "value", (float)value);
    } else {
        const char *value_role = pf_format(patch->arena, "%s_value", role);
        pf_patch_set_input(patch, pad, 2, pf_patch_scalar(patch, value_role, element, value));
    }
    return pad->output[0];
}

static double fill_value(const pf_draft *draft, pf_fill fill, int32_t element)
{
    if (fill != PF_FILL_LOWEST)
        return fill == PF_FILL_OTHER ? 1 : fill == PF_FILL_NEGATIVE_ZERO ? -0.0 : 0.0;
    if (!pf_element_is_real(element))
        return pf_element_lowest(element);
    /* Not every runtime takes an infinity in the attribute, which is a float whatever the type. */
    if (draft->opset < PF_OPSET_PAD_INPUTS)
        return pf_element_lowest(element == PF_DOUBLE ? PF_FLOAT : element);
    return -INFINITY;
}

static const char *pad_with_zero_point(pf_draft *draft, const char *input, const char *role,
                                       const int64_t *pads, size_t rank)
{
    const pf_pool *pool = draft->pool;
    const pf_value *zero_point = pf_node_input(pool->dequantize ? pool->dequantize : pool->node, 2);
    Onnx__NodeProto *pad = add_pad(draft, input, role, pads, rank, "constant");
    if (zero_point)
        pf_patch_set_input(&draft->patch, pad, 2, zero_point->name);
    return pad->output[0];
}

/* Keeps a DequantizeLinear directly in front of the pool, which is the pattern runtimes fuse. */
static pf_stream dequantized(pf_draft *draft, pf_stream input)
{
    const pf_node *original = draft->pool->dequantize;
    pf_stream result = {.name = original->proto->output[0], .operand = input.operand};
    result.operand.element = draft->pool->dequantized_element;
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
    pf_stream padded = {.operand = input.operand, .front = {.fill = fill}};
    int64_t pads[2 * MAX_RANK] = {0};
    for (size_t i = 0; i < axes; i++) {
        size_t dimension = pf_tensor_axis(&input.operand, i);
        pads[dimension] = padded.front.begin[i] = margins->begin[i];
        pads[rank + dimension] = padded.front.end[i] = margins->end[i];
        if (padded.operand.sizes[i] != PF_DYNAMIC)
            padded.operand.sizes[i] += margins->begin[i] + margins->end[i];
    }
    int32_t element = input.operand.element;
    if (!pf_margins_any(margins))
        return input;
    /* Whatever fuses this Pad goes on to fuse the one before it. */
    bool chained = pf_front_pad_is_fusable(&padded.front) && pf_front_pad_is_fusable(&input.front);
    for (size_t i = 0; chained && i < axes; i++) {
        padded.front.begin[i] += input.front.begin[i];
        padded.front.end[i] += input.front.end[i];
    }
    if (fill == PF_FILL_EDGE) {
        padded.name = add_pad(draft, input.name, role, pads, rank, "edge")->output[0];
    } else if (fill == PF_FILL_LOWEST || pf_element_is_real(element)) {
        padded.name = pf_draft_pad_constant(draft, input.name, role, pads, rank, element,
                                            fill_value(draft, fill, element));
    } else {
        padded.name = pad_with_zero_point(draft, input.name, role, pads, rank);
        padded.front.fill = PF_FILL_OTHER;
    }
    return padded;
}

/* Runtimes that fuse only uint8 first convert each QuantizeLinear that feeds a DequantizeLinear. A
 * Pad of int8 between the two would stop that, so it pads the reals and quantizes them again. */
pf_stream pf_draft_pad(pf_draft *draft, pf_stream input, const char *role, pf_fill fill,
                       const pf_margins *margins)
{
    const pf_node *dequantize = draft->pool->dequantize;
    if (!dequantize || input.operand.element != PF_INT8 || !pf_node_input(dequantize, 2) ||
        !pf_margins_any(margins))
        return pad_as_it_is(draft, input, role, fill, margins);
    pf_stream padded = pad_as_it_is(draft, dequantized(draft, input), role, fill, margins);
    char **parameters = dequantize->proto->input;
    padded.name = PF_PATCH_ADD(&draft->patch, "QuantizeLinear", "QuantizeLinear", padded.name,
                               parameters[1], parameters[2])
                      ->output[0];
    padded.operand.element = PF_INT8;
    return padded;
}

/* Max(x, x) is x in every type, NaN included, and no optimiser knows it. */
static pf_stream set_apart(pf_draft *draft, pf_stream input, const char *role)
{
    const Onnx__NodeProto *same = PF_PATCH_ADD(&draft->patch, "Max", role, input.name, input.name);
    return (pf_stream){.name = same->output[0], .operand = input.operand};
}

static pf_stream configure_pool(pf_draft *draft, Onnx__NodeProto *node, pf_stream input,
                                const pf_intent *attributes)
{
    pf_patch *patch = &draft->patch;
    pf_intent_write(attributes, draft->opset, node, patch->arena);
    pf_stream output = {.name = node->output[0], .operand = input.operand};
    if (attributes->indices != PF_INDICES_NONE) {
        output.indices = pf_patch_name(patch, "indices");
        pf_patch_set_output(patch, node, 1, output.indices);
    }
    pf_pool_use use = {.attributes = *attributes,
                       .operand = input.operand,
                       .front = input.front,
                       .dequantized = node == draft->marked && draft->pool->dequantize};
    pf_pool_use_note_node(&use, node);
    for (size_t i = 0; i < attributes->rank; i++) {
        if (input.operand.sizes[i] == PF_DYNAMIC)
            continue;
        use.operand.sizes[i] -= input.front.begin[i] + input.front.end[i];
        output.operand.sizes[i] = pf_window_count(attributes, i, input.operand.sizes[i]);
    }
    PF_PUSH(patch->arena, &draft->usage.pools, use);
    return output;
}

pf_stream pf_draft_pool(pf_draft *draft, pf_stream input, const pf_intent *attributes)
{
    const pf_pool *pool = draft->pool;
    pf_patch *patch = &draft->patch;
    if (pool->dequantize)
        input = dequantized(draft, input);
    if (pool->variant.apart)
        input = set_apart(draft, input, "apart");
    Onnx__NodeProto *node;
    if (pf_operator_of(pool->node->proto) == pool->op) {
        node = pf_patch_copy(patch, pool->node->proto);
        node->n_output = 1;
        node->output[0] = pf_patch_name(patch, "pooled");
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
    const char *op_type = attributes->kind == PF_MAX ? "MaxPool" : "AveragePool";
    if (draft->pool->variant.apart && pf_front_pad_is_fusable(&input.front))
        input = set_apart(draft, input, pf_format(draft->patch.arena, "%s_apart", role));
    return configure_pool(draft, PF_PATCH_ADD(&draft->patch, op_type, role, input.name), input,
                          attributes);
}

const char *pf_draft_slice(pf_draft *draft, const char *input, const char *role, size_t dimension,
                           int64_t start, int64_t end)
{
    pf_patch *patch = &draft->patch;
    static const char *const names[] = {"starts", "ends", "axes"};
    const int64_t values[] = {start, end, (int64_t)dimension};
    Onnx__NodeProto *slice = PF_PATCH_ADD(patch, "Slice", role, input);
    for (size_t i = 0; i < PF_COUNT(names); i++) {
        if (draft->opset < PF_OPSET_SLICE_INPUTS) {
            pf_attribute_set_ints(patch->arena, slice, names[i], &values[i], 1);
        } else {
            const char *part = pf_format(patch->arena, "%s_%s", role, names[i]);
            pf_patch_set_input(patch, slice, 1 + i, pf_patch_ints(patch, part, &values[i], 1));
        }
    }
    return slice->output[0];
}

const char *pf_draft_cast(pf_draft *draft, const char *input, const char *role, int32_t element)
{
    Onnx__NodeProto *cast = PF_PATCH_ADD(&draft->patch, "Cast", role, input);
    pf_attribute_set_int(draft->patch.arena, cast, "to", element);
    return cast->output[0];
}

/* Returns the node that produces the tensor. */
static Onnx__NodeProto *rename_tensor(pf_patch *patch, const char *from, char *to)
{
    Onnx__NodeProto *producer = NULL;
    for (size_t i = 0; i < patch->nodes.count; i++) {
        Onnx__NodeProto *node = patch->nodes.items[i];
        for (size_t j = 0; j < node->n_input; j++)
            if (pf_equal(node->input[j], from))
                node->input[j] = to;
        for (size_t j = 0; j < node->n_output; j++) {
            if (pf_equal(node->output[j], from)) {
                node->output[j] = to;
                producer = node;
            }
        }
    }
    return producer;
}

bool pf_draft_finish(pf_draft *draft, pf_stream result)
{
    Onnx__NodeProto *last = rename_tensor(&draft->patch, result.name, draft->pool->output->name);
    if (draft->pool->indices)
        rename_tensor(&draft->patch, result.indices, draft->pool->indices->name);
    if (!draft->marked)
        draft->marked = last;
    return true;
}
