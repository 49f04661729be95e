#include "op/schema.h"

#include "base/checked.h"

#include "op/schemas.inc"

_Static_assert(PF_COUNT(ir_versions) == PF_NEWEST_OPSET + 1, "PF_NEWEST_OPSET is out of date");

/* Rows are in the order of their names, and then of their versions. */
static const pf_schema *search(const pf_schema *rows, size_t count, const char *name, int64_t opset)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = (unsigned char)*rows[middle].name - (unsigned char)*name;
        order = order != 0 ? order : strcmp(rows[middle].name, name);
        if (order < 0 || (order == 0 && rows[middle].since <= opset))
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && pf_equal(rows[low - 1].name, name) ? &rows[low - 1] : NULL;
}

const pf_schema *pf_schema_of(const char *domain, const char *op_type, int64_t opset)
{
    if (pf_is_standard_domain(domain))
        return search(standard, PF_COUNT(standard), pf_or_empty(op_type), opset);
    if (pf_equal(domain, "ai.onnx.ml"))
        return search(machine_learning, PF_COUNT(machine_learning), pf_or_empty(op_type), opset);
    return NULL;
}

const pf_schema *pf_standard_schema_at(size_t index)
{
    return index < PF_COUNT(standard) ? &standard[index] : NULL;
}

const pf_schema *pf_node_schema(const pf_node *node)
{
    if (!node || node->callee)
        return NULL;
    const char *domain = node->proto->domain;
    int64_t opset =
        pf_is_standard_domain(domain) ? node->scope->opset : pf_scope_opset(node->scope, domain);
    return pf_schema_of(domain, node->proto->op_type, opset);
}

static const pf_port *port_at(const pf_port *ports, size_t count, size_t slot)
{
    if (slot < count)
        return &ports[slot];
    return count > 0 && ports[count - 1].arity == PF_VARIADIC ? &ports[count - 1] : NULL;
}

const pf_port *pf_schema_input(const pf_schema *schema, size_t slot)
{
    return schema ? port_at(schema->inputs, schema->input_count, slot) : NULL;
}

const pf_port *pf_schema_output(const pf_schema *schema, size_t slot)
{
    return schema ? port_at(schema->outputs, schema->output_count, slot) : NULL;
}

const pf_setting *pf_schema_attribute(const pf_schema *schema, const char *name)
{
    for (size_t i = 0; schema && i < schema->attribute_count; i++)
        if (pf_equal(schema->attributes[i].name, name))
            return &schema->attributes[i];
    return NULL;
}

size_t pf_schema_slot(const pf_schema *schema, const char *name)
{
    /* Two attributes changed their names as they became inputs. */
    name = pf_equal(name, "value") ? "constant_value" : name;
    for (size_t i = 0; schema && i < schema->input_count; i++) {
        const char *port = schema->inputs[i].name;
        if (pf_equal(port, name) || (pf_equal(port, "K") && pf_equal(name, "k")))
            return i;
    }
    return SIZE_MAX;
}

bool pf_port_takes(const pf_port *port, int32_t element)
{
    return port && element > 0 && element < 61 && (port->types >> element & 1);
}

const char *pf_element_name(int32_t element)
{
    return (size_t)element < PF_COUNT(element_names) ? element_names[element] : "unknown type";
}

int64_t pf_opset_ir_version(int64_t opset)
{
    return ir_versions[pf_min(pf_max(opset, 0), PF_NEWEST_OPSET)];
}

bool pf_scope_is_known(const pf_scope *scope)
{
    return scope->opset <= PF_NEWEST_OPSET &&
           scope->graph->model->proto->ir_version <= PF_NEWEST_IR_VERSION;
}
