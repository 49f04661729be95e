/* Writes the edited scopes of the index back to the model. */
#include "graph/constant.h"

/* A node may have taken over its name. */
static bool is_still_stored(const pf_scope *scope, const char *name)
{
    const pf_value *value = pf_map_get(&scope->values, pf_or_empty(name));
    return !value || !(value->removed || value->producer);
}

static void commit_nodes(const pf_scope *scope, Onnx__NodeProto ***nodes, size_t *count)
{
    *count = 0;
    PF_EACH_NODE(node, scope)
        ++*count;
    *nodes = PF_NEW_ARRAY(scope->graph->model->arena, Onnx__NodeProto *, *count);
    size_t i = 0;
    PF_EACH_NODE(node, scope)
        (*nodes)[i++] = node->proto;
}

static void drop_removed_declarations(const pf_scope *scope, Onnx__ValueInfoProto **infos,
                                      size_t *count)
{
    size_t kept = 0;
    const pf_value *value = NULL;
    for (size_t i = 0; i < *count; i++) {
        value = pf_scope_find_next(scope, value, infos[i]->name);
        if (!value || !value->removed)
            infos[kept++] = infos[i];
    }
    *count = kept;
}

static Onnx__ValueInfoProto *declare(pf_arena *arena, const Onnx__TensorProto *tensor)
{
    Onnx__TensorShapeProto *shape = PF_NEW(arena, Onnx__TensorShapeProto);
    onnx__tensor_shape_proto__init(shape);
    shape->n_dim = tensor->n_dims;
    shape->dim = PF_NEW_ARRAY(arena, Onnx__TensorShapeProto__Dimension *, tensor->n_dims);
    for (size_t i = 0; i < tensor->n_dims; i++) {
        shape->dim[i] = PF_NEW(arena, Onnx__TensorShapeProto__Dimension);
        onnx__tensor_shape_proto__dimension__init(shape->dim[i]);
        shape->dim[i]->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        shape->dim[i]->dim_value = tensor->dims[i];
    }
    Onnx__TypeProto *type = PF_NEW(arena, Onnx__TypeProto);
    onnx__type_proto__init(type);
    type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    type->tensor_type = PF_NEW(arena, Onnx__TypeProto__Tensor);
    onnx__type_proto__tensor__init(type->tensor_type);
    type->tensor_type->has_elem_type = true;
    type->tensor_type->elem_type = tensor->data_type;
    type->tensor_type->shape = shape;

    Onnx__ValueInfoProto *info = PF_NEW(arena, Onnx__ValueInfoProto);
    onnx__value_info_proto__init(info);
    info->name = tensor->name;
    info->type = type;
    return info;
}

static void commit_initializers(pf_scope *scope)
{
    pf_model *model = scope->graph->model;
    Onnx__GraphProto *proto = scope->proto;
    size_t most = proto->n_initializer + scope->added_initializers.count;
    PF_VECTOR(Onnx__TensorProto *)
    tensors = {PF_NEW_ARRAY(model->arena, Onnx__TensorProto *, most), 0, most};
    PF_VECTOR(Onnx__ValueInfoProto *) inputs = {proto->input, proto->n_input, proto->n_input};
    for (size_t i = 0; i < proto->n_initializer; i++)
        if (is_still_stored(scope, proto->initializer[i]->name))
            PF_PUSH(model->arena, &tensors, proto->initializer[i]);
    for (size_t i = 0; i < scope->added_initializers.count; i++) {
        const pf_value *added = scope->added_initializers.items[i];
        if (added->removed)
            continue;
        PF_PUSH(model->arena, &tensors, added->initializer);
        if (model->proto->ir_version < PF_FIRST_IR_WITH_PLAIN_INITIALIZERS)
            PF_PUSH(model->arena, &inputs, declare(model->arena, added->initializer));
    }
    scope->added_initializers.count = 0;
    proto->initializer = tensors.items;
    proto->n_initializer = tensors.count;
    proto->input = inputs.items;
    proto->n_input = inputs.count;
}

void pf_graph_commit(pf_graph *graph)
{
    for (size_t i = 0; i < graph->scopes.count; i++) {
        pf_scope *scope = graph->scopes.items[i];
        Onnx__FunctionProto *function = scope->function;
        Onnx__GraphProto *proto = scope->proto;
        if (!scope->edited)
            continue;
        scope->edited = false;
        if (function) {
            commit_nodes(scope, &function->node, &function->n_node);
            drop_removed_declarations(scope, function->value_info, &function->n_value_info);
            continue;
        }
        commit_nodes(scope, &proto->node, &proto->n_node);
        drop_removed_declarations(scope, proto->value_info, &proto->n_value_info);
        drop_removed_declarations(scope, proto->input, &proto->n_input);
        commit_initializers(scope);
    }
}
