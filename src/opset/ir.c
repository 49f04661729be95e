#include "opset/ir.h"

#include <inttypes.h>

#include "op/schema.h"

enum {
    IR_FUNCTIONS = 8, /* and optional and sparse types */
    IR_FUNCTION_DEFAULTS = 9,
    IR_METADATA = 10, /* and a function's overload and value_info */
    IR_DEVICES = 11,
};

bool pf_ir_holds_functions(const Onnx__ModelProto *model, int64_t ir_version)
{
    for (size_t i = 0; i < model->n_functions; i++) {
        const Onnx__FunctionProto *function = model->functions[i];
        int64_t needed = *pf_or_empty(function->overload) ? IR_METADATA
                         : function->n_attribute_proto    ? IR_FUNCTION_DEFAULTS
                                                          : IR_FUNCTIONS;
        if (ir_version < needed)
            return false;
    }
    return true;
}

bool pf_ir_holds_metadata(int64_t ir_version)
{
    return ir_version >= IR_METADATA;
}

static int64_t ir_of_element(int32_t element)
{
    /* For each element type after bfloat16, in ONNX's order. */
    static const int64_t versions[] = {9, 9, 9, 9, 10, 10, 11, 12, 13, 13};
    if (element <= PF_BFLOAT16)
        return 0;
    size_t index = (size_t)element - PF_BFLOAT16 - 1;
    return index < PF_COUNT(versions) ? versions[index] : PF_NEWEST_IR_VERSION;
}

static int64_t ir_of_type(const Onnx__TypeProto *type)
{
    switch (type ? type->value_case : ONNX__TYPE_PROTO__VALUE__NOT_SET) {
    case ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE:
        return ir_of_element(type->tensor_type->elem_type);
    case ONNX__TYPE_PROTO__VALUE_SEQUENCE_TYPE:
        return ir_of_type(type->sequence_type->elem_type);
    case ONNX__TYPE_PROTO__VALUE_OPTIONAL_TYPE:
    case ONNX__TYPE_PROTO__VALUE_SPARSE_TENSOR_TYPE:
        return IR_FUNCTIONS;
    default:
        return 0;
    }
}

static void require(pf_conversion *job, const pf_node *node, const char *name, int64_t ir_version)
{
    if (ir_version > job->ir_version)
        pf_conversion_refuse(job, node,
                             pf_format(job->arena, "the type of '%s' needs IR version %" PRId64,
                                       pf_or_empty(name), ir_version));
}

static void check_declared(pf_conversion *job, Onnx__ValueInfoProto **infos, size_t count)
{
    for (size_t i = 0; i < count; i++)
        require(job, NULL, infos[i]->name, ir_of_type(infos[i]->type));
}

static void check_node(pf_conversion *job, const pf_node *node)
{
    const pf_value *output = pf_node_output(node, 0);
    if (output && pf_node_is(node, "Cast"))
        require(job, node, output->name,
                ir_of_element((int32_t)pf_attribute_int(node->proto, "to", 0)));
    for (size_t i = 0; i < node->proto->n_attribute; i++) {
        const Onnx__AttributeProto *attribute = node->proto->attribute[i];
        if (attribute->t)
            require(job, node, attribute->name, ir_of_element(attribute->t->data_type));
    }
}

void pf_ir_check_types(pf_conversion *job)
{
    for (size_t i = 0; i < job->graph->scopes.count; i++) {
        const pf_scope *scope = job->graph->scopes.items[i];
        PF_EACH_NODE(node, scope)
            check_node(job, node);
        const Onnx__GraphProto *graph = scope->proto;
        if (!graph)
            continue;
        check_declared(job, graph->input, graph->n_input);
        check_declared(job, graph->output, graph->n_output);
        for (size_t j = 0; j < graph->n_initializer; j++)
            require(job, NULL, graph->initializer[j]->name,
                    ir_of_element(graph->initializer[j]->data_type));
    }
}

static void strip_declared(Onnx__ValueInfoProto **infos, size_t count)
{
    for (size_t i = 0; i < count; i++)
        infos[i]->n_metadata_props = 0;
}

static void drop_metadata(const pf_scope *scope)
{
    PF_EACH_NODE(node, scope) {
        node->proto->overload = NULL;
        for (size_t i = 0; i < node->proto->n_attribute; i++)
            if (node->proto->attribute[i]->t)
                node->proto->attribute[i]->t->n_metadata_props = 0;
    }
    Onnx__GraphProto *graph = scope->proto;
    if (!graph) {
        scope->function->n_metadata_props = scope->function->n_value_info = 0;
        scope->function->overload = NULL;
        return;
    }
    graph->n_metadata_props = 0;
    strip_declared(graph->input, graph->n_input);
    strip_declared(graph->output, graph->n_output);
    strip_declared(graph->value_info, graph->n_value_info);
    for (size_t i = 0; i < graph->n_initializer; i++)
        graph->initializer[i]->n_metadata_props = 0;
}

/* The loader leaves a node's metadata and devices undecoded, in a list that copies may share. */
static void drop_fields_from(pf_arena *arena, ProtobufCMessage *node, uint32_t first)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < node->n_unknown_fields; i++)
        kept += node->unknown_fields[i].tag < first;
    ProtobufCMessageUnknownField *fields =
        kept ? PF_NEW_ARRAY(arena, ProtobufCMessageUnknownField, kept) : NULL;
    for (unsigned i = 0, next = 0; next < kept; i++)
        if (node->unknown_fields[i].tag < first)
            fields[next++] = node->unknown_fields[i];
    node->unknown_fields = fields;
    node->n_unknown_fields = kept;
}

void pf_ir_drop_annotations(const pf_graph *graph)
{
    Onnx__ModelProto *model = graph->model->proto;
    if (model->ir_version >= IR_DEVICES)
        return;
    model->n_configuration = 0;
    uint32_t first_dropped = PF_NODE_METADATA_FIELD + (model->ir_version >= IR_METADATA);
    for (size_t i = 0; i < graph->scopes.count; i++) {
        PF_EACH_NODE(node, graph->scopes.items[i])
            drop_fields_from(graph->model->arena, &node->proto->base, first_dropped);
        if (model->ir_version < IR_METADATA)
            drop_metadata(graph->scopes.items[i]);
    }
}
