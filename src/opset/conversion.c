#include "opset/conversion.h"

/* A function that does not import the standard domain goes by the model's opset. */
bool pf_conversion_index(pf_conversion *job, pf_error *error)
{
    job->graph = pf_graph_index(job->model, job->arena, error);
    for (size_t i = 0; job->graph && i < job->graph->scopes.count; i++) {
        pf_scope *scope = job->graph->scopes.items[i];
        if (scope->opset == 0)
            scope->opset = job->graph->main->opset;
    }
    return job->graph != NULL;
}

void pf_conversion_refuse(pf_conversion *job, const pf_node *node, const char *reason)
{
    PF_PUSH(job->arena, &job->refusals, (pf_refusal){node, reason});
}

static bool has_default_graph(const Onnx__FunctionProto *function)
{
    for (size_t i = 0; i < function->n_attribute_proto; i++)
        if (pf_attribute_has_graphs(function->attribute_proto[i]))
            return true;
    return false;
}

void pf_conversion_check_reach(pf_conversion *job)
{
    const Onnx__ModelProto *proto = job->model->proto;
    if (proto->n_training_info > 0)
        pf_conversion_refuse(job, NULL, "it holds training graphs");
    for (size_t i = 0; i < proto->n_functions; i++)
        if (has_default_graph(proto->functions[i]))
            pf_conversion_refuse(job, NULL,
                                 pf_format(job->arena,
                                           "the function %s has a graph as an attribute's default",
                                           pf_or_empty(proto->functions[i]->name)));
}

static void set_imports(const pf_conversion *job, Onnx__OperatorSetIdProto **imports, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (pf_is_standard_domain(imports[i]->domain) &&
            (imports[i]->version < job->opset) == (job->from < job->opset))
            imports[i]->version = job->opset;
}

void pf_conversion_set_imports(const pf_conversion *job)
{
    const Onnx__ModelProto *proto = job->model->proto;
    set_imports(job, proto->opset_import, proto->n_opset_import);
    for (size_t i = 0; i < proto->n_functions; i++)
        set_imports(job, proto->functions[i]->opset_import, proto->functions[i]->n_opset_import);
}

bool pf_is_unversioned(const pf_node *node)
{
    return pf_node_is(node, "ATen") || pf_node_is(node, "LayerNormalization") ||
           pf_node_is(node, "SimplifiedLayerNormalization") || pf_node_is(node, "ThresholdedRelu");
}
