/* Some runtimes refuse a model for importing a domain that they lack, even if no node uses it. */
#include "pass/pass.h"
#include "recognise/adaptive.h"

static bool uses_aten(const pf_graph *graph)
{
    for (size_t i = 0; graph->has_other_domains && i < graph->scopes.count; i++)
        PF_EACH_NODE(node, graph->scopes.items[i])
            if (pf_is_aten_domain(node->proto->domain))
                return true;
    return false;
}

/* Makes a new list, since a copy of a function may share the old one. */
static void drop_import(pf_arena *arena, Onnx__OperatorSetIdProto ***imports, size_t *count)
{
    Onnx__OperatorSetIdProto **kept = PF_NEW_ARRAY(arena, Onnx__OperatorSetIdProto *, *count);
    size_t length = 0;
    for (size_t i = 0; i < *count; i++)
        if (!pf_is_aten_domain((*imports)[i]->domain))
            kept[length++] = (*imports)[i];
    *imports = kept;
    *count = length;
}

bool pf_pass_imports(pf_run *run, pf_error *error)
{
    (void)error;
    /* A model that needs no other change keeps its bytes, and none may lose its last import. */
    if (!run->model->changed || run->graph->main->opset == 0 || uses_aten(run->graph))
        return true;
    Onnx__ModelProto *model = run->model->proto;
    drop_import(run->model->arena, &model->opset_import, &model->n_opset_import);
    for (size_t i = 0; i < model->n_functions; i++) {
        Onnx__FunctionProto *function = model->functions[i];
        drop_import(run->model->arena, &function->opset_import, &function->n_opset_import);
    }
    return true;
}
