/* Questions about the index. */
#include "graph/graph.h"

pf_value *pf_scope_find(const pf_scope *scope, const char *name)
{
    for (; scope; scope = scope->owner ? scope->owner->scope : NULL) {
        pf_value *value = pf_map_get(&scope->values, name);
        if (value)
            return value;
    }
    return NULL;
}

int64_t pf_scope_opset(const pf_scope *scope, const char *domain)
{
    const Onnx__FunctionProto *function = scope->root->function;
    const Onnx__ModelProto *model = scope->graph->model->proto;
    size_t count = function ? function->n_opset_import : model->n_opset_import;
    Onnx__OperatorSetIdProto **imports = function ? function->opset_import : model->opset_import;
    int64_t highest = 0; /* binds, where a domain is imported twice */
    for (size_t i = 0; i < count; i++) {
        bool same = pf_is_standard_domain(domain) ? pf_is_standard_domain(imports[i]->domain)
                                                  : pf_equal(domain, imports[i]->domain);
        if (same && imports[i]->version > highest)
            highest = imports[i]->version;
    }
    return highest;
}

const char *pf_node_label(const pf_node *node)
{
    const Onnx__NodeProto *proto = node->proto;
    if (proto->name && *proto->name)
        return proto->name;
    return pf_node_output(node, 0) ? proto->output[0] : pf_or_empty(proto->op_type);
}

const char *pf_scope_path(const pf_scope *scope, pf_arena *arena)
{
    if (scope->function)
        return pf_format(arena, "function %s", pf_or_empty(scope->function->name));
    if (!scope->owner)
        return "";
    const char *outer = pf_scope_path(scope->owner->scope, arena);
    return pf_format(arena, "%s%s%s.%s", outer, *outer ? " > " : "", pf_node_label(scope->owner),
                     scope->attribute);
}

void pf_error_at_node(pf_error *error, const pf_node *node)
{
    pf_graph *graph = node->scope->graph;
    const char *path = pf_scope_path(node->scope, graph->arena);
    pf_error_prefix(error, "%s: %s%s%s (%s)", graph->model->name, path, *path ? " > " : "",
                    pf_node_label(node), pf_or_empty(node->proto->op_type));
}

const char *pf_node_metadata(const pf_node *node, const char *key)
{
    for (size_t i = 0; i < node->proto->n_metadata_props; i++)
        if (pf_equal(node->proto->metadata_props[i]->key, key))
            return pf_or_empty(node->proto->metadata_props[i]->value);
    return NULL;
}
