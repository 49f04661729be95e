/* A pool between DequantizeLinear and QuantizeLinear, which runtimes fuse into an integer pool. Its
 * input is taken to be the quantized tensor, so that a Pad goes there and leaves the pattern whole.
 */
#include "recognise/recognisers.h"
#include "shape/infer.h"

enum {
    OPSET_WITH_INTEGER_PAD = 11
};

/* One positive scale keeps the order of the cells, and gives one zero point to pad with. */
static bool has_one_scale(const pf_search *search, const pf_node *node)
{
    double scale;
    const pf_value *zero_point = pf_node_input(node, 2);
    return pf_value_scalar(pf_node_input(node, 1), search->scratch, &scale) && scale > 0 &&
           (!zero_point || pf_value_rank(zero_point) == 0) &&
           !pf_attribute_find(node->proto, "output_dtype");
}

void pf_recognise_quantized(const pf_search *search, pf_site *site)
{
    pf_pool *pool = &site->pool;
    pf_node *dequantize = pool->input->producer, *quantize = pf_value_only_user(pool->output);
    if (!pf_node_is(dequantize, "DequantizeLinear") || !pf_node_is(quantize, "QuantizeLinear") ||
        pool->indices || pool->intent.kind == PF_LP || quantize->scope != pool->node->scope ||
        pf_node_input(quantize, 0) != pool->output ||
        pool->node->scope->opset < OPSET_WITH_INTEGER_PAD)
        return;
    pf_value *quantized = pf_node_input(dequantize, 0);
    int32_t element = pf_value_element(quantized), real = pf_value_element(pool->input);
    if ((element != PF_INT8 && element != PF_UINT8) || !pf_element_is_real(real) ||
        !has_one_scale(search, dequantize) || !has_one_scale(search, quantize))
        return;
    pool->input = quantized;
    pool->dequantize = dequantize;
    pool->quantize = quantize;
    pool->dequantized_element = real;
}
