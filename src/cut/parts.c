/* Makes a model of each side of a cut. */
#include "cut/cut.h"
#include "graph/clone.h"
#include "shape/declare.h"
#include "shape/infer.h"

typedef PF_VECTOR(Onnx__ValueInfoProto *) declarations;

typedef struct builder {
    const pf_scope *main;
    const pf_part *part;
    pf_arena *arena;
    Onnx__ModelProto model; /* shares all with the whole model, until it is cloned */
    Onnx__GraphProto graph;
    declarations inputs, outputs;
} builder;

/* Puts a new list in the place of a repeated field, with the items for which `keeps` holds. */
#define FILTER(state, message, field, keeps)                            \
    do {                                                                \
        PF_VECTOR(*(message)->field) kept = {0};                        \
        for (size_t index = 0; index < (message)->n_##field; index++) { \
            __typeof__(*kept.items) item = (message)->field[index];     \
            if (keeps)                                                  \
                PF_PUSH((state)->arena, &kept, item);                   \
        }                                                               \
        (message)->field = kept.items;                                  \
        (message)->n_##field = kept.count;                              \
    } while (0)

/* ---- The tensors at the cut ---- */

static declarations declare_cut(const pf_cut *cut, pf_arena *arena)
{
    declarations all = {0};
    for (size_t i = 0; i < cut->tensors.count; i++) {
        const pf_value *tensor = cut->tensors.items[i];
        PF_PUSH(arena, &all, tensor->as_output ? tensor->as_output : pf_declare(tensor, arena));
    }
    return all;
}

/* ---- The graph ---- */

static Onnx__NodeProto *constant_for(const pf_node *shape, pf_arena *arena)
{
    Onnx__NodeProto *node = PF_NEW(arena, Onnx__NodeProto);
    onnx__node_proto__init(node);
    node->name = shape->proto->name;
    node->op_type = "Constant";
    node->output = shape->proto->output;
    node->n_output = 1;
    pf_ints sizes = {0};
    pf_value_ints(shape->outputs[0], arena, &sizes);
    const pf_ints dims = {&(int64_t){(int64_t)sizes.count}, shape->outputs[0]->type->rank};
    pf_attribute_set_tensor(arena, node, "value",
                            pf_tensor_of_ints(arena, PF_INT64, dims, sizes.items));
    return node;
}

static void keep_nodes(builder *state, bool folds_shapes)
{
    PF_VECTOR(Onnx__NodeProto *) nodes = {0};
    PF_EACH_NODE(node, state->main)
        if (state->part->has_node[node->id])
            PF_PUSH(state->arena, &nodes,
                    folds_shapes && pf_is_known_shape(node) ? constant_for(node, state->arena)
                                                            : node->proto);
    state->graph.node = nodes.items;
    state->graph.n_node = nodes.count;
}

static bool has(const builder *state, const char *name)
{
    const pf_value *value = pf_map_get(&state->main->values, pf_or_empty(name));
    return value && state->part->has_value[value->id];
}

static void keep_values(builder *state)
{
    Onnx__GraphProto *graph = &state->graph;
    for (size_t i = 0; i < graph->n_input; i++)
        if (has(state, graph->input[i]->name))
            PF_PUSH(state->arena, &state->inputs, graph->input[i]);
    graph->input = state->inputs.items;
    graph->n_input = state->inputs.count;
    graph->output = state->outputs.items;
    graph->n_output = state->outputs.count;
    pf_map ends = {0};
    for (size_t i = 0; i < graph->n_input + graph->n_output; i++) {
        Onnx__ValueInfoProto *end =
            i < graph->n_input ? graph->input[i] : graph->output[i - graph->n_input];
        *pf_map_slot(state->arena, &ends, pf_or_empty(end->name)) = end;
    }
    FILTER(state, graph, value_info,
           has(state, item->name) && !pf_map_get(&ends, pf_or_empty(item->name)));
    FILTER(state, graph, initializer, has(state, item->name));
    FILTER(state, graph, sparse_initializer, item->values && has(state, item->values->name));
    FILTER(state, graph, quantization_annotation, has(state, item->tensor_name));
}

/* ---- Functions and domains ---- */

typedef struct usage {
    pf_map domains, functions;
    pf_scopes pending;
} usage;

static void note_use(usage *used, pf_node *node, pf_arena *arena)
{
    *pf_map_slot(arena, &used->domains, pf_or_empty(node->proto->domain)) = node;
    for (size_t i = 0; i < node->subscopes.count; i++)
        PF_PUSH(arena, &used->pending, node->subscopes.items[i]);
    if (!node->callee)
        return;
    void **seen = pf_map_slot_bytes(arena, &used->functions, &node->callee->function,
                                    sizeof node->callee->function);
    if (!*seen)
        PF_PUSH(arena, &used->pending, node->callee);
    *seen = node;
}

/* A converter may refuse a model for a domain or a function that no node uses. */
static void keep_what_is_called(builder *state)
{
    usage used = {0};
    PF_EACH_NODE(node, state->main)
        if (state->part->has_node[node->id])
            note_use(&used, node, state->arena);
    while (used.pending.count > 0) {
        const pf_scope *scope = used.pending.items[--used.pending.count];
        PF_EACH_NODE(node, scope)
            note_use(&used, node, state->arena);
    }
    FILTER(state, &state->model, functions, pf_map_get_bytes(&used.functions, &item, sizeof item));
    if (state->main->opset > 0)
        FILTER(state, &state->model, opset_import,
               pf_is_standard_domain(item->domain) || pf_map_get(&used.domains, item->domain));
}

static Onnx__ModelProto *build(builder *state, bool folds_shapes)
{
    state->model = *state->main->graph->model->proto;
    state->graph = *state->main->proto;
    state->model.graph = &state->graph;
    state->model.n_training_info = 0;
    keep_nodes(state, folds_shapes);
    keep_values(state);
    keep_what_is_called(state);
    return pf_clone(state->arena, &state->model.base);
}

Onnx__ModelProto *pf_cut_front(const pf_cut *cut, pf_arena *arena)
{
    builder state = {cut->graph->main, &cut->front, arena, .outputs = declare_cut(cut, arena)};
    return build(&state, false);
}

Onnx__ModelProto *pf_cut_tail(const pf_cut *cut, pf_arena *arena)
{
    const Onnx__GraphProto *whole = cut->graph->main->proto;
    builder state = {cut->graph->main, &cut->tail, arena, .inputs = declare_cut(cut, arena),
                     .outputs = {whole->output, whole->n_output, whole->n_output}};
    return build(&state, true);
}

Onnx__ModelProto *pf_idle_tail(const pf_graph *graph, pf_arena *arena)
{
    pf_cut cut = {.graph = graph, .tail = pf_empty_part(graph, arena)};
    bool *is_listed = PF_NEW_ARRAY(arena, bool, graph->value_count);
    for (size_t i = 0; i < graph->main->outputs.count; i++) {
        pf_value *output = graph->main->outputs.items[i];
        if (!is_listed[output->id])
            PF_PUSH(arena, &cut.tensors, output);
        is_listed[output->id] = true;
    }
    return pf_cut_tail(&cut, arena);
}
