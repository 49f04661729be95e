#include "rule/example.h"

#include "graph/clone.h"
#include "op/fit.h"
#include "shape/infer.h"
#include "shape/type.h"

enum {
    DYNAMIC_SIZE = 3
};

static pf_model *model_of(Onnx__GraphProto *graph, int64_t opset, pf_arena *arena)
{
    Onnx__OperatorSetIdProto *import = PF_NEW(arena, Onnx__OperatorSetIdProto);
    onnx__operator_set_id_proto__init(import);
    import->version = opset;
    Onnx__ModelProto *proto = PF_NEW(arena, Onnx__ModelProto);
    onnx__model_proto__init(proto);
    proto->ir_version = pf_max(pf_opset_ir_version(opset), PF_FIRST_IR_WITH_PLAIN_INITIALIZERS);
    proto->n_opset_import = 1;
    proto->opset_import = pf_copy(arena, &import, 1, sizeof import);
    proto->graph = graph;
    return pf_copy(arena, &(pf_model){.arena = arena, .proto = proto, .name = "the example"}, 1,
                   sizeof(pf_model));
}

static bool check_defined(const pf_value *value, pf_error *error)
{
    return !value || value->producer || value->is_input || value->initializer ||
           PF_FAIL(error, POOLFIX_ERROR_USAGE, "nothing in the example defines '%s'", value->name);
}

static bool check_node(const pf_node *node, pf_arena *arena, pf_error *error)
{
    for (size_t i = 0; i < node->proto->n_input; i++)
        if (!check_defined(node->inputs[i], error))
            return false;
    const char *misfit = pf_is_standard_domain(node->proto->domain)
                             ? pf_node_misfit(node, node->scope->opset, arena)
                             : NULL;
    return !misfit || PF_FAIL(error, POOLFIX_ERROR_USAGE, "the example is not valid: %s", misfit);
}

static pf_graph *checked_index(pf_model *model, pf_error *error)
{
    pf_arena *arena = model->arena;
    pf_graph *graph = pf_graph_index(model, arena, error);
    if (!graph || !pf_infer_shapes(graph, error))
        return NULL;
    PF_EACH_NODE(node, graph->main)
        if (!check_node(node, arena, error))
            return NULL;
    for (size_t i = 0; i < graph->main->outputs.count; i++)
        if (!check_defined(graph->main->outputs.items[i], error))
            return NULL;
    return graph;
}

pf_graph *pf_example_graph(const pf_rule_example *example, pf_arena *arena, pf_error *error)
{
    Onnx__GraphProto *graph = pf_clone(arena, &example->graph->base);
    return checked_index(model_of(graph, example->opset, arena), error);
}

pf_graph *pf_example_instance(const pf_rule_example *example, pf_arena *arena, pf_error *error)
{
    Onnx__GraphProto *graph = pf_clone(arena, &example->graph->base);
    for (size_t i = 0; i < graph->n_input; i++) {
        Onnx__TensorShapeProto *shape = pf_declared_shape(graph->input[i]);
        for (size_t axis = 0; shape && axis < shape->n_dim; axis++) {
            if (pf_declared_size(shape->dim[axis], &(int64_t){0}))
                continue;
            shape->dim[axis]->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
            shape->dim[axis]->dim_value = DYNAMIC_SIZE;
        }
    }
    for (size_t i = 0; i < graph->n_output; i++)
        graph->output[i]->type = NULL;
    graph->n_value_info = 0;
    return checked_index(model_of(graph, example->opset, arena), error);
}
