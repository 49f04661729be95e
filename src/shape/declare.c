#include "shape/declare.h"

#include <inttypes.h>

#include "graph/clone.h"
#include "shape/downstream.h"
#include "shape/step.h"

enum {
    FIRST_OPSET_THAT_DROPS_THE_WINDOW = 22
};

static void add_declarations(const pf_scope *scope, Onnx__ValueInfoProto **infos, size_t count,
                             pf_arena *arena, pf_declarations *all)
{
    pf_value *value = NULL;
    for (size_t i = 0; i < count; i++) {
        value = pf_scope_find_next(scope, value, infos[i]->name);
        value = value ? value : pf_scope_find(scope, pf_or_empty(infos[i]->name));
        if (value && !value->removed && pf_declared_shape(infos[i]))
            PF_PUSH(arena, all, (pf_declaration){value, infos[i]});
    }
}

pf_declarations pf_shared_declarations(const pf_graph *graph, pf_arena *arena)
{
    const Onnx__GraphProto *main = graph->main->proto;
    size_t room = main->n_output + main->n_value_info;
    pf_declarations all = {PF_NEW_ARRAY(arena, pf_declaration, room), 0, room};
    for (size_t i = 0; i < graph->scopes.count; i++) {
        const pf_scope *scope = graph->scopes.items[i];
        const Onnx__GraphProto *proto = scope->proto;
        if (!proto) {
            add_declarations(scope, scope->function->value_info, scope->function->n_value_info,
                             arena, &all);
            continue;
        }
        add_declarations(scope, proto->output, proto->n_output, arena, &all);
        add_declarations(scope, proto->value_info, proto->n_value_info, arena, &all);
        if (scope != graph->main)
            add_declarations(scope, proto->input, proto->n_input, arena, &all);
    }
    return all;
}

void pf_declare_apart(Onnx__ValueInfoProto *info, pf_arena *arena)
{
    info->type = pf_clone(arena, &info->type->base);
}

pf_declarations pf_all_declarations(const pf_graph *graph, pf_arena *arena)
{
    pf_declarations all = pf_shared_declarations(graph, arena);
    for (size_t i = 0; i < all.count; i++)
        pf_declare_apart(all.items[i].info, graph->model->arena);
    return all;
}

void pf_declare_size(Onnx__TensorShapeProto__Dimension *dim, int64_t size)
{
    dim->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
    dim->dim_value = size;
}

void pf_declare_dynamic(Onnx__TensorShapeProto__Dimension *dim, const char *name)
{
    dim->value_case = name ? ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM
                           : ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE__NOT_SET;
    dim->dim_param = (char *)name;
}

void pf_declare_rank(Onnx__ValueInfoProto *info, size_t rank, pf_arena *arena)
{
    Onnx__TensorShapeProto *shape = PF_NEW(arena, Onnx__TensorShapeProto);
    onnx__tensor_shape_proto__init(shape);
    shape->n_dim = rank;
    shape->dim = PF_NEW_ARRAY(arena, Onnx__TensorShapeProto__Dimension *, rank);
    for (size_t i = 0; i < rank; i++) {
        shape->dim[i] = PF_NEW(arena, Onnx__TensorShapeProto__Dimension);
        onnx__tensor_shape_proto__dimension__init(shape->dim[i]);
    }
    info->type->tensor_type->shape = shape;
}

/* What an input of the model calls this size, or NULL. */
static const char *name_of_size(const pf_scope *main, pf_dim size)
{
    for (size_t i = 0; i < main->inputs.count; i++) {
        const pf_value *input = main->inputs.items[i];
        const Onnx__TensorShapeProto *shape = pf_declared_shape(input->as_input);
        for (size_t j = 0; shape && j < shape->n_dim && j < input->type->rank; j++)
            if (shape->dim[j]->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM &&
                pf_dim_equal(input->type->dims[j], size))
                return shape->dim[j]->dim_param;
    }
    return NULL;
}

Onnx__ValueInfoProto *pf_declare(const pf_value *value, pf_arena *arena)
{
    Onnx__ValueInfoProto *info = PF_NEW(arena, Onnx__ValueInfoProto);
    onnx__value_info_proto__init(info);
    info->name = value->name;
    info->type = PF_NEW(arena, Onnx__TypeProto);
    onnx__type_proto__init(info->type);
    info->type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    Onnx__TypeProto__Tensor *tensor = info->type->tensor_type =
        PF_NEW(arena, Onnx__TypeProto__Tensor);
    onnx__type_proto__tensor__init(tensor);
    tensor->has_elem_type = true;
    tensor->elem_type = value->type->element;
    pf_declare_rank(info, value->type->rank, arena);
    for (size_t i = 0; i < value->type->rank; i++) {
        pf_dim size = value->type->dims[i];
        if (size.term)
            pf_declare_dynamic(tensor->shape->dim[i], name_of_size(value->scope, size));
        else
            pf_declare_size(tensor->shape->dim[i], size.offset);
    }
    return info;
}

const char *pf_declared_text(const Onnx__TensorShapeProto *shape, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    for (size_t i = 0; i < shape->n_dim; i++) {
        const Onnx__TensorShapeProto__Dimension *dim = shape->dim[i];
        bool named = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM;
        int64_t size;
        pf_text_add(&text, i > 0 ? "x" : "");
        if (pf_declared_size(dim, &size))
            pf_text_format(&text, "%" PRId64, size);
        else
            pf_text_add(&text, named ? pf_or_empty(dim->dim_param) : "?");
    }
    return shape->n_dim > 0 ? pf_text_string(&text) : "a scalar";
}

int64_t pf_onnx_window_count(const pf_intent *intent, size_t axis, int64_t size)
{
    const pf_axis *a = &intent->axes[axis];
    if (!intent->ceil_mode || a->adaptive > 0 || pf_intent_pads_same(intent))
        return pf_window_count(intent, axis, size);
    return pf_ceil_div(size + a->pad_begin + a->pad_end - pf_axis_span(a), a->stride) + 1;
}

bool pf_has_extra_window(const pf_pool *pool)
{
    for (size_t i = 0; i < pool->intent.rank; i++) {
        int64_t size = pool->operand.sizes[i];
        if (size != PF_DYNAMIC &&
            pf_onnx_window_count(&pool->intent, i, size) != pf_window_count(&pool->intent, i, size))
            return true;
    }
    return false;
}

static void keep_last_windows(void *context, pf_step *step)
{
    (void)context;
    const pf_type *input = pf_in(step, 0);
    pf_intent intent;
    pf_error ignored;
    if (step->opset >= FIRST_OPSET_THAT_DROPS_THE_WINDOW ||
        !pf_is_standard_domain(step->proto->domain) || pf_operator_of(step->proto) == PF_OP_NONE ||
        pf_intent_read(step->proto, &intent, &ignored) != PF_READ || !intent.ceil_mode ||
        input->rank != intent.rank + 2)
        return;
    for (size_t slot = 0; slot < step->proto->n_output; slot++) {
        if (!step->outputs[slot] || step->outputs[slot]->rank != input->rank)
            continue;
        pf_type *type =
            pf_type_like(step->algebra, step->outputs[slot], step->outputs[slot]->element);
        for (size_t i = 0; i < intent.rank; i++) {
            pf_dim size = input->dims[i + 2];
            if (!size.term && size.offset <= PF_MAX_SIZE)
                type->dims[i + 2] = pf_number(pf_onnx_window_count(&intent, i, size.offset));
        }
        step->outputs[slot] = type;
    }
}

const pf_type **pf_onnx_types(pf_graph *graph, pf_arena *arena, pf_error *error)
{
    const pf_values all = pf_all_values(graph, arena);
    const pf_type **own = PF_NEW_ARRAY(arena, const pf_type *, graph->value_count);
    const pf_type **onnx = PF_NEW_ARRAY(arena, const pf_type *, graph->value_count);
    for (size_t i = 0; i < all.count; i++)
        own[all.items[i]->id] = all.items[i]->type;
    pf_algebra algebra = {.arena = graph->arena};
    if (!pf_infer_observed(graph, &algebra, &(pf_observer){.after = keep_last_windows}, error))
        return NULL;
    for (size_t i = 0; i < all.count; i++) {
        onnx[all.items[i]->id] = all.items[i]->type;
        all.items[i]->type = own[all.items[i]->id];
    }
    return onnx;
}
