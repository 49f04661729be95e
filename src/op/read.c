#include "op/read.h"

pf_value *pf_read_input(const pf_node *node, const char *name)
{
    return pf_node_input(node, pf_schema_slot(pf_node_schema(node), name));
}

bool pf_read_ints(const pf_node *node, const char *name, pf_arena *arena, pf_ints *ints)
{
    const pf_value *input = pf_read_input(node, name);
    if (input)
        return pf_value_ints(input, arena, ints);
    *ints = pf_attribute_ints(node->proto, name);
    return !pf_attribute_is_reference(pf_attribute_find(node->proto, name));
}

bool pf_read_number(const pf_node *node, const char *name, pf_arena *arena, double *number)
{
    const pf_value *input = pf_read_input(node, name);
    if (input)
        return pf_value_scalar(input, arena, number);
    const Onnx__AttributeProto *given = pf_attribute_find(node->proto, name);
    const pf_setting *setting = pf_schema_attribute(pf_node_schema(node), name);
    if (given)
        *number = given->has_i ? (double)given->i : given->f;
    else if (setting && setting->has_number)
        *number = setting->number;
    return !pf_attribute_is_reference(given);
}

static double default_number(const pf_node *node, const char *name)
{
    const pf_setting *setting = pf_schema_attribute(pf_node_schema(node), name);
    return setting ? setting->number : 0;
}

int64_t pf_read_int(const pf_node *node, const char *name)
{
    return pf_attribute_int(node->proto, name, (int64_t)default_number(node, name));
}

float pf_read_float(const pf_node *node, const char *name)
{
    return pf_attribute_float(node->proto, name, (float)default_number(node, name));
}

const char *pf_read_string(const pf_node *node, const char *name, pf_arena *arena)
{
    const pf_setting *setting = pf_schema_attribute(pf_node_schema(node), name);
    return pf_or_empty(
        pf_attribute_string(node->proto, name, setting ? setting->text : NULL, arena));
}

bool pf_lists_axis(pf_ints axes, size_t axis, size_t rank)
{
    for (size_t i = 0; i < axes.count; i++)
        if (axes.items[i] == (int64_t)axis || axes.items[i] == (int64_t)axis - (int64_t)rank)
            return true;
    return false;
}

bool pf_read_pad(const pf_node *node, size_t rank, pf_arena *arena, pf_pad *pad)
{
    pf_ints pads, axes;
    if (!pf_node_is(node, "Pad") || !pf_node_input(node, 0) || pf_has_references(node->proto) ||
        !pf_read_ints(node, "pads", arena, &pads) || !pf_read_ints(node, "axes", arena, &axes))
        return false;
    bool has_axes = pf_read_input(node, "axes");
    size_t count = has_axes ? axes.count : rank;
    if (pads.count != 2 * count)
        return false;
    int64_t *amounts = PF_NEW_ARRAY(arena, int64_t, 2 * rank);
    for (size_t i = 0; i < count; i++) {
        int64_t axis = has_axes ? axes.items[i] : (int64_t)i;
        axis += axis < 0 ? (int64_t)rank : 0;
        if (axis < 0 || axis >= (int64_t)rank)
            return false;
        amounts[axis] = pads.items[i];
        amounts[rank + (size_t)axis] = pads.items[count + i];
    }
    *pad = (pf_pad){.amounts = amounts, .mode = pf_read_string(node, "mode", arena)};
    pad->has_value = pf_read_number(node, "value", arena, &pad->value);
    return true;
}
