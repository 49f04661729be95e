#include "opset/step.h"

pf_carry pf_carry_start(pf_node *node, int64_t opset, const pf_target_set *targets, pf_patch *patch)
{
    *patch = pf_patch_start(node, node->scope->graph->model->arena);
    patch->opset = opset;
    pf_carry carry = {.original = node, .patch = patch, .arena = patch->arena, .targets = targets};
    carry.node = pf_patch_copy(patch, node->proto);
    patch->nodes.count = 0; /* the steps decide where the copy goes */
    return carry;
}

bool pf_carry_is_idle(const pf_carry *carry)
{
    const Onnx__NodeProto *old = carry->original->proto, *now = carry->node;
    return carry->patch->nodes.count == 0 && now->op_type == old->op_type &&
           now->attribute == old->attribute && now->n_attribute == old->n_attribute &&
           now->n_output == old->n_output && now->n_input == old->n_input &&
           (now->n_input == 0 ||
            memcmp(now->input, old->input, now->n_input * sizeof *now->input) == 0);
}

void pf_carry_close(pf_carry *carry)
{
    if (!carry->placed)
        PF_PUSH(carry->arena, &carry->patch->nodes, carry->node);
    carry->placed = true;
}

bool pf_carry_refuse(pf_carry *carry, const char *format, ...)
{
    pf_text reason = {.arena = carry->arena};
    va_list arguments;
    va_start(arguments, format);
    pf_text_vformat(&reason, format, arguments);
    va_end(arguments);
    carry->refusal = pf_text_string(&reason);
    return false;
}

const char *pf_carry_place(pf_carry *carry, const char *role)
{
    pf_carry_close(carry);
    return carry->node->output[0] = pf_patch_name(carry->patch, role);
}

void pf_carry_finish(pf_carry *carry, Onnx__NodeProto *last)
{
    last->output[0] = carry->original->proto->output[0];
}

const char *pf_carry_scalar(pf_carry *carry, const char *role, float value)
{
    int32_t element = pf_value_element(carry->original->inputs[0]);
    if (pf_element_is_real(element))
        return pf_patch_scalar(carry->patch, role, element, value);
    const char *as_float = pf_patch_scalar(carry->patch, role, PF_FLOAT, value);
    return PF_BUILD(carry->patch, "CastLike", pf_format(carry->arena, "cast_%s", role), as_float,
                    carry->node->input[0]);
}

void pf_carry_flattened(pf_carry *carry, int64_t axis)
{
    const char *input = carry->node->input[0];
    const char *shape = PF_BUILD(carry->patch, "Shape", "shape", input);
    carry->node->input[0] =
        (char *)PF_BUILD_ON_AXIS(carry->patch, "Flatten", "flatten", axis, input);

    const char *flat = pf_carry_place(carry, "flat_output");
    Onnx__NodeProto *restore = PF_PATCH_ADD(carry->patch, "Reshape", "unflatten", flat, shape);
    /* Otherwise a size of 0 would stand for the flat tensor's size on that axis. */
    pf_attribute_set_int(carry->arena, restore, "allowzero", 1);
    pf_carry_finish(carry, restore);
}

Onnx__NodeProto *pf_carry_swap(pf_carry *carry, const char *input, int64_t one, int64_t other,
                               int64_t rank)
{
    int64_t *order = PF_NEW_ARRAY(carry->arena, int64_t, (size_t)rank);
    for (int64_t i = 0; i < rank; i++)
        order[i] = i == one ? other : i == other ? one : i;
    Onnx__NodeProto *swap = PF_PATCH_ADD(carry->patch, "Transpose", "swap", input);
    pf_attribute_set_ints(carry->arena, swap, "perm", order, (size_t)rank);
    return swap;
}
