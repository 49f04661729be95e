/* Operators that keep their input's shape, or broadcast several. */
#include "shape/fold.h"
#include "shape/inference.h"

void pf_rule_identity(pf_step *step)
{
    pf_out(step, 0, pf_in(step, 0));
}

void pf_rule_same_shape(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_out(step, 0, input->items ? pf_type_like(step->algebra, input, input->element) : input);
}

/* Their weights tie some of the input's sizes down. */
void pf_rule_normalize(pf_step *step)
{
    const pf_type *input = pf_in(step, 0), *weights = pf_in(step, 1);
    const char *op = step->proto->op_type;
    if (!pf_equal(op, "BatchNormalization") && !pf_equal(op, "InstanceNormalization"))
        pf_broadcast_types(step, input, weights, input->element);
    else if (input->rank >= 2 && weights->rank == 1)
        pf_same(step, input->dims[1], weights->dims[0]);
    pf_rule_same_shape(step);
}

void pf_rule_unary(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_type *output = pf_out_like(step, input, input->element);
    if (input->items && pf_type_reserve_items(step->algebra, output))
        for (size_t i = 0; i < output->count; i++)
            output->items[i] = pf_fold_unary(step, input->element, input->items[i]);
    pf_out(step, 0, pf_type_share(step->algebra, output));
}

void pf_rule_clip(pf_step *step)
{
    static const char *const names[] = {"min", "max"}, *const folds[] = {"Max", "Min"};
    const pf_type *input = pf_in(step, 0);
    pf_type *output = pf_out_like(step, input, input->element);
    if (!input->items || !pf_type_reserve_items(step->algebra, output))
        return;
    memcpy(output->items, input->items, output->count * sizeof(pf_dim));
    for (size_t side = 0; side < 2; side++) {
        const pf_type *given = pf_in(step, side + 1);
        if (!pf_has_input(step, side + 1) && !pf_attribute_find(step->proto, names[side]))
            continue;
        pf_dim bound = given->count == 1 && given->element == input->element
                           ? given->items[0]
                           : pf_unknown(step->algebra, PF_UNBOUNDED);
        if (!pf_has_input(step, side + 1) && pf_element_is_real(input->element))
            bound = pf_real(pf_attribute_float(step->proto, names[side], 0));
        for (size_t i = 0; i < output->count; i++)
            output->items[i] =
                pf_fold_arithmetic(step, folds[side], input->element, output->items[i], bound);
    }
}

void pf_rule_predicate(pf_step *step)
{
    pf_out_like(step, pf_in(step, 0), PF_BOOL);
}

/* Below opset 7 the second operand is stretched to the first, from an axis of the node's choice. */
static pf_type *broadcast_pair(pf_step *step, const pf_type *left, const pf_type *right,
                               int32_t element)
{
    return step->opset < 7 ? pf_type_like(step->algebra, left, element)
                           : pf_broadcast_types(step, left, right, element);
}

static bool reserve_for(pf_step *step, const pf_type *left, const pf_type *right, pf_type *result)
{
    return step->opset >= 7 && left->items && right->items && left->element == right->element &&
           pf_type_reserve_items(step->algebra, result);
}

void pf_rule_arithmetic(pf_step *step)
{
    const char *op = step->proto->op_type;
    const pf_type *left = pf_in(step, 0);
    for (size_t slot = 1; slot < step->proto->n_input; slot++) {
        const pf_type *right = pf_in(step, slot);
        int32_t element = left->element || pf_equal(op, "Pow") ? left->element : right->element;
        pf_type *result = broadcast_pair(step, left, right, element);
        if (reserve_for(step, left, right, result))
            for (size_t i = 0; i < result->count; i++)
                result->items[i] =
                    pf_fold_arithmetic(step, op, element, pf_broadcast_item(left, result, i),
                                       pf_broadcast_item(right, result, i));
        left = pf_type_share(step->algebra, result);
    }
    pf_out(step, 0, left);
}

void pf_rule_comparison(pf_step *step)
{
    const pf_type *left = pf_in(step, 0), *right = pf_in(step, 1);
    pf_type *result = broadcast_pair(step, left, right, PF_BOOL);
    if (reserve_for(step, left, right, result))
        for (size_t i = 0; i < result->count; i++)
            result->items[i] =
                pf_fold_comparison(step, left->element, pf_broadcast_item(left, result, i),
                                   pf_broadcast_item(right, result, i));
    pf_out(step, 0, result);
}

void pf_rule_where(pf_step *step)
{
    const pf_type *condition = pf_in(step, 0), *yes = pf_in(step, 1), *no = pf_in(step, 2);
    int32_t element = yes->element ? yes->element : no->element;
    pf_type *result =
        pf_broadcast_types(step, condition, pf_broadcast_types(step, yes, no, element), element);
    pf_out(step, 0, result);
    if (!condition->items || !reserve_for(step, yes, no, result))
        return;
    for (size_t i = 0; i < result->count; i++) {
        pf_dim choice = pf_broadcast_item(condition, result, i);
        result->items[i] = choice.term ? pf_unknown(step->algebra, PF_UNBOUNDED)
                                       : pf_broadcast_item(choice.offset ? yes : no, result, i);
    }
}

void pf_rule_cast(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    int32_t to = (int32_t)pf_attribute_int(step->proto, "to", pf_in(step, 1)->element);
    pf_type *output = pf_out_like(step, input, to);
    if (input->items && pf_element_size(to) && pf_type_reserve_items(step->algebra, output))
        for (size_t i = 0; i < output->count; i++)
            output->items[i] = pf_fold_cast(step, input->element, to, input->items[i]);
}

void pf_rule_dropout(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_rule_same_shape(step);
    pf_out(step, 1,
           pf_type_like(step->algebra, input, step->opset < 10 ? input->element : PF_BOOL));
}

static int32_t output_element(const pf_step *step, int32_t fallback)
{
    int32_t element = (int32_t)pf_attribute_int(step->proto, "output_dtype", PF_UNDEFINED);
    return element ? element : fallback;
}

void pf_rule_quantize(pf_step *step)
{
    pf_out_like(step, pf_in(step, 0),
                pf_has_input(step, 2) ? pf_in(step, 2)->element : output_element(step, PF_UINT8));
}

void pf_rule_dequantize(pf_step *step)
{
    pf_out_like(step, pf_in(step, 0), output_element(step, pf_in(step, 1)->element));
}

void pf_rule_dynamic_quantize(pf_step *step)
{
    pf_out_like(step, pf_in(step, 0), PF_UINT8);
    pf_out(step, 1, pf_type_new(step->algebra, PF_FLOAT, 0, NULL));
    pf_out(step, 2, pf_type_new(step->algebra, PF_UINT8, 0, NULL));
}

void pf_rule_qlinear_binary(pf_step *step)
{
    const pf_type *left = pf_in(step, 0);
    pf_out(step, 0, pf_broadcast_types(step, left, pf_in(step, 3), left->element));
}
