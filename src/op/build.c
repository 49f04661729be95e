#include "op/build.h"

static size_t slot_of(const pf_patch *patch, const char *op_type, const char *name)
{
    return pf_schema_slot(pf_schema_of("", op_type, patch->opset), name);
}

bool pf_can_build(const pf_patch *patch, const char *op_type, int32_t element)
{
    const pf_schema *schema = pf_schema_of("", op_type, patch->opset);
    return schema && !pf_schema_has(schema, PF_DEPRECATED) &&
           (element == PF_UNDEFINED || pf_port_takes(pf_schema_input(schema, 0), element));
}

bool pf_takes_as_input(const pf_patch *patch, const char *op_type, const char *name)
{
    return slot_of(patch, op_type, name) != SIZE_MAX;
}

static const char *role_of(const pf_patch *patch, const char *role, const char *name)
{
    if (!role)
        return name;
    pf_text text = {.arena = patch->scratch}; /* printf would take a third of a form's time */
    pf_text_add(&text, role);
    pf_text_add(&text, "_");
    pf_text_add(&text, name);
    return text.bytes;
}

void pf_set_ints(pf_patch *patch, Onnx__NodeProto *node, const char *role, const char *name,
                 pf_ints values)
{
    size_t slot = slot_of(patch, node->op_type, name);
    if (slot == SIZE_MAX) {
        pf_attribute_set_ints(patch->arena, node, name, values.items, values.count);
        return;
    }
    const char *list = pf_patch_ints(patch, role_of(patch, role, name), values.items, values.count);
    pf_patch_set_input(patch, node, slot, list);
}

void pf_set_number(pf_patch *patch, Onnx__NodeProto *node, const char *role, const char *name,
                   int32_t element, double value)
{
    size_t slot = slot_of(patch, node->op_type, name);
    if (slot == SIZE_MAX)
        pf_attribute_set_float(patch->arena, node, name, (float)value);
    else
        pf_patch_set_input(patch, node, slot,
                           pf_patch_scalar(patch, role_of(patch, role, name), element, value));
}

Onnx__NodeProto *pf_build_axes(pf_patch *patch, const char *op_type, const char *role,
                               const char *input, pf_ints axes)
{
    Onnx__NodeProto *node = PF_PATCH_ADD(patch, op_type, role, input);
    pf_set_ints(patch, node, role, "axes", axes);
    return node;
}

Onnx__NodeProto *pf_build_pad(pf_patch *patch, const char *role, const char *input, pf_ints pads,
                              const char *mode)
{
    Onnx__NodeProto *node = PF_PATCH_ADD(patch, "Pad", role, input);
    pf_attribute_set_string(patch->arena, node, "mode", mode);
    pf_set_ints(patch, node, role, "pads", pads);
    return node;
}

const char *pf_with_int(pf_patch *patch, Onnx__NodeProto *node, const char *name, int64_t value)
{
    pf_attribute_set_int(patch->arena, node, name, value);
    return node->output[0];
}

const char *pf_build_ints(pf_patch *patch, const char *role, pf_ints values)
{
    return pf_patch_ints(patch, role, values.items, values.count);
}

const char *pf_build_cast(pf_patch *patch, const char *role, const char *input, int32_t element)
{
    return pf_with_int(patch, PF_PATCH_ADD(patch, "Cast", role, input), "to", element);
}

const char *pf_build_reshape(pf_patch *patch, const char *role, const char *input, pf_ints shape)
{
    Onnx__NodeProto *node = PF_PATCH_ADD(patch, "Reshape", role, input);
    pf_set_ints(patch, node, role, "shape", shape);
    return node->output[0];
}

const char *pf_build_transpose(pf_patch *patch, const char *role, const char *input, pf_ints order)
{
    Onnx__NodeProto *node = PF_PATCH_ADD(patch, "Transpose", role, input);
    pf_set_ints(patch, node, role, "perm", order);
    return node->output[0];
}

const char *pf_build_slice(pf_patch *patch, const char *role, const char *input, int64_t axis,
                           int64_t start, int64_t end)
{
    Onnx__NodeProto *node = PF_PATCH_ADD(patch, "Slice", role, input);
    pf_set_ints(patch, node, role, "starts", PF_INTS(start));
    pf_set_ints(patch, node, role, "ends", PF_INTS(end));
    pf_set_ints(patch, node, role, "axes", PF_INTS(axis));
    return node->output[0];
}

Onnx__NodeProto *pf_build_rename(pf_patch *patch, const char *from, const char *to)
{
    Onnx__NodeProto *producer = NULL;
    for (size_t i = 0; i < patch->nodes.count; i++) {
        Onnx__NodeProto *node = patch->nodes.items[i];
        for (size_t j = 0; j < node->n_input; j++)
            if (pf_equal(node->input[j], from))
                node->input[j] = (char *)to;
        for (size_t j = 0; j < node->n_output; j++) {
            if (pf_equal(node->output[j], from)) {
                node->output[j] = (char *)to;
                producer = node;
            }
        }
    }
    return producer;
}
