#include "op/fit.h"

#include <inttypes.h>

#include "graph/stage.h"
#include "shape/infer.h"

enum {
    MAX_GROUPS = 16,
    MAX_STEPS = 16, /* back to where a value's kind is stated */
};

bool pf_node_has_ports(const pf_node *node, const pf_schema *schema)
{
    for (size_t i = 0; i < schema->input_count; i++)
        if (schema->inputs[i].arity == PF_SINGLE && !pf_node_input(node, i))
            return false;
    return (node->proto->n_input == 0 || pf_schema_input(schema, node->proto->n_input - 1)) &&
           (node->proto->n_output == 0 || pf_schema_output(schema, node->proto->n_output - 1));
}

static uint64_t declared_container(const Onnx__ValueInfoProto *info)
{
    if (!info || !info->type)
        return 0;
    return info->type->value_case == ONNX__TYPE_PROTO__VALUE_SEQUENCE_TYPE   ? PF_SEQUENCES
           : info->type->value_case == ONNX__TYPE_PROTO__VALUE_OPTIONAL_TYPE ? PF_OPTIONALS
                                                                             : 0;
}

/* The value that an Identity, an If or a Loop hands on as this one, or NULL. */
static const pf_value *handed_on(const pf_value *value)
{
    const pf_node *node = value->producer;
    if (pf_node_is(node, "Identity"))
        return pf_node_input(node, 0);
    if (!node || node->subscopes.count == 0)
        return NULL;
    const pf_values *results = &node->subscopes.items[0]->outputs;
    size_t slot = value->slot + pf_node_is(node, "Loop");
    return slot < results->count ? results->items[slot] : NULL;
}

/* PF_SEQUENCES or PF_OPTIONALS, or 0 for a tensor. Inference does not follow these. */
static uint64_t container_of(const pf_value *value)
{
    for (int step = 0; value && step < MAX_STEPS; step++, value = handed_on(value)) {
        const pf_port *port = pf_schema_output(pf_node_schema(value->producer), value->slot);
        if (port && (port->types == PF_SEQUENCES || port->types == PF_OPTIONALS))
            return port->types;
        uint64_t declared = declared_container(value->as_input) |
                            declared_container(value->as_output) |
                            declared_container(value->as_info);
        if (declared)
            return declared;
    }
    return 0;
}

/* `seen` has the element type that each group of ports has had so far. */
static const char *port_misfit(const pf_port *port, const pf_value *value, int32_t *seen,
                               pf_arena *arena)
{
    uint64_t container = container_of(value);
    int32_t element = pf_value_element(value);
    if (container && !(port->types & container))
        return pf_format(arena, "%s as '%s'", container == PF_SEQUENCES ? "sequence" : "optional",
                         port->name);
    if (container || element == PF_UNDEFINED)
        return NULL;
    if (!pf_port_takes(port, element))
        return pf_format(arena, "%s as '%s'", pf_element_name(element), port->name);
    if (port->group > 0 && seen[port->group] && seen[port->group] != element)
        return pf_format(arena, "%s as '%s' beside %s", pf_element_name(element), port->name,
                         pf_element_name(seen[port->group]));
    seen[port->group] = element;
    return NULL;
}

static const char *types_misfit(const pf_node *node, const pf_schema *schema, pf_arena *arena)
{
    int32_t seen[MAX_GROUPS] = {0};
    const char *misfit = NULL;
    for (size_t i = 0; !misfit && i < node->proto->n_input; i++)
        misfit = port_misfit(pf_schema_input(schema, i), node->inputs[i], seen, arena);
    for (size_t i = 0; !misfit && i < node->proto->n_output; i++)
        misfit = port_misfit(pf_schema_output(schema, i), node->outputs[i], seen, arena);
    return misfit;
}

const char *pf_node_misfit(const pf_node *node, int64_t opset, pf_arena *arena)
{
    const char *op_type = pf_or_empty(node->proto->op_type);
    const pf_schema *schema = pf_schema_of("", op_type, opset);
    if (!schema || pf_schema_has(schema, PF_DEPRECATED))
        return pf_format(arena, "opset %" PRId64 " has no %s", opset, op_type);
    const char *misfit = pf_node_has_ports(node, schema) ? types_misfit(node, schema, arena)
                                                         : "such inputs and outputs";
    for (size_t i = 0; !misfit && i < node->proto->n_attribute; i++) {
        const char *name = node->proto->attribute[i]->name;
        if (!pf_schema_attribute(schema, name))
            misfit = pf_format(arena, "attribute '%s'", pf_or_empty(name));
    }
    return misfit ? pf_format(arena, "at opset %" PRId64 ", %s takes no %s", opset, op_type, misfit)
                  : NULL;
}

const char *pf_patch_misfit(const pf_patch *patch)
{
    pf_arena *scratch = pf_arena_child(patch->scope->graph->arena);
    pf_scope *stage = pf_stage_patch(patch, &(pf_nodes){0}, scratch);
    pf_infer_stage(stage, scratch);
    const char *misfit = NULL;
    for (const pf_node *node = stage->first; node && !misfit; node = node->next)
        misfit = pf_node_misfit(node, patch->opset, patch->arena);
    pf_arena_free(scratch);
    return misfit;
}
