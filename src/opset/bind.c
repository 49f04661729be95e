#include "opset/bind.h"

#include "graph/call.h"
#include "graph/clone.h"
#include "opset/step.h"

enum {
    MAX_COPIED_NODES = 200000, /* nested functions can multiply their copies */
};

/* A function of which some attributes must be bound. */
typedef struct generic {
    pf_scope *scope;
    PF_VECTOR(const char *) names;
    pf_map is_named;
    size_t copies;
} generic;

typedef struct instance {
    const generic *source;
    char *name;
    pf_map values; /* the attribute for each of the source's names that has a value */
} instance;

typedef struct need {
    pf_scope *function;
    const char *name;
} need;

typedef struct binder {
    pf_graph *graph;
    pf_arena *arena;
    pf_map generics;  /* by the address of the function's scope */
    pf_map by_values; /* instances */
    pf_map function_names;
    PF_VECTOR(need) needs;
    PF_VECTOR(instance *) instances;
    size_t copied_nodes;
} binder;

static generic *generic_of(const binder *state, const pf_scope *function)
{
    return pf_map_get_bytes(&state->generics, &function, sizeof function);
}

static void note_reference(binder *state, const pf_node *node,
                           const Onnx__AttributeProto *attribute)
{
    if (pf_attribute_is_reference(attribute) && node->scope->root->function)
        PF_PUSH(state->arena, &state->needs, (need){node->scope->root, attribute->ref_attr_name});
}

/* A caller that only hands an attribute on must have it bound in turn. */
static void add_need(binder *state, need wanted)
{
    generic *source = generic_of(state, wanted.function);
    if (!source) {
        source = PF_NEW(state->arena, generic);
        source->scope = wanted.function;
        *pf_map_slot_bytes(state->arena, &state->generics, &source->scope, sizeof source->scope) =
            source;
    }
    void **named = pf_map_slot(state->arena, &source->is_named, wanted.name);
    if (*named)
        return;
    *named = source;
    PF_PUSH(state->arena, &source->names, wanted.name);
    for (size_t i = 0; i < wanted.function->callers.count; i++) {
        const pf_node *caller = wanted.function->callers.items[i];
        note_reference(state, caller, pf_attribute_find(caller->proto, wanted.name));
    }
}

static void find_generics(binder *state, int64_t opset)
{
    for (size_t i = 0; i < state->graph->scopes.count; i++) {
        PF_EACH_NODE(node, state->graph->scopes.items[i]) {
            if (!pf_has_references(node->proto) || !pf_upgrade_next(node, opset, NULL))
                continue;
            for (size_t j = 0; j < node->proto->n_attribute; j++)
                note_reference(state, node, node->proto->attribute[j]);
        }
    }
    for (size_t i = 0; i < state->needs.count; i++)
        add_need(state, state->needs.items[i]);
}

static char *name_copy(binder *state, generic *source)
{
    char *name = source->scope->function->name;
    if (source->copies++ == 0)
        return name;
    pf_arena *arena = state->graph->model->arena;
    char *numbered = pf_format(arena, "%s_%zu", pf_or_empty(name), source->copies);
    while (pf_map_get(&state->function_names, numbered))
        numbered = pf_format(arena, "%s_%zu", pf_or_empty(name), ++source->copies);
    *pf_map_slot(state->arena, &state->function_names, numbered) = source;
    return numbered;
}

/* The name of the instance that this call needs. A new one is only queued here. */
static char *instantiate(binder *state, generic *source, const Onnx__NodeProto *call)
{
    const Onnx__FunctionProto *original = source->scope->function;
    instance *made = PF_NEW(state->arena, instance);
    pf_text key = {.arena = state->arena};
    pf_text_format(&key, "%p", (void *)source);
    for (size_t i = 0; i < source->names.count; i++) {
        Onnx__AttributeProto *value = pf_call_argument(call, original, source->names.items[i]);
        *pf_map_slot(state->arena, &made->values, source->names.items[i]) = value;
        pf_call_add_to_key(&key, value);
    }
    instance **known =
        (instance **)pf_map_slot_bytes(state->arena, &state->by_values, key.bytes, key.length);
    if (!*known) {
        made->source = source;
        made->name = name_copy(state, source);
        PF_PUSH(state->arena, &state->instances, made);
        *known = made;
    }
    return (*known)->name;
}

/* A graph stays a reference, since it may read names of the scope that it was written in. */
static void substitute(binder *state, const instance *values, Onnx__NodeProto *node)
{
    size_t kept = 0;
    for (size_t i = 0; i < node->n_attribute; i++) {
        Onnx__AttributeProto *attribute = node->attribute[i];
        if (pf_attribute_is_reference(attribute) &&
            pf_map_get(&values->source->is_named, attribute->ref_attr_name)) {
            const Onnx__AttributeProto *value =
                pf_map_get(&values->values, attribute->ref_attr_name);
            if (!value)
                continue;
            if (!value->g && value->n_graphs == 0) {
                attribute = pf_clone(state->graph->model->arena, &value->base);
                attribute->name = node->attribute[i]->name;
            }
        }
        node->attribute[kept++] = attribute;
    }
    node->n_attribute = kept;
}

/* `nodes` are those of `scope`, or copies of them for the instance `values`. */
static void bind_nodes(binder *state, const pf_scope *scope, Onnx__NodeProto **nodes,
                       const instance *values)
{
    PF_EACH_NODE(original, scope) {
        Onnx__NodeProto *node = *nodes++;
        pf_scope **subscope = original->subscopes.items;
        for (size_t i = 0; i < node->n_attribute; i++) {
            const Onnx__AttributeProto *attribute = node->attribute[i];
            if (attribute->g)
                bind_nodes(state, *subscope++, attribute->g->node, values);
            for (size_t j = 0; !attribute->g && j < attribute->n_graphs; j++)
                bind_nodes(state, *subscope++, attribute->graphs[j]->node, values);
        }
        if (values) {
            substitute(state, values, node);
            state->copied_nodes++;
        }
        generic *callee = generic_of(state, original->callee);
        if (callee)
            node->op_type = instantiate(state, callee, node);
    }
}

bool pf_upgrade_bind(pf_graph *graph, int64_t opset, bool *bound, pf_error *error)
{
    pf_model *model = graph->model;
    binder state = {.graph = graph, .arena = graph->arena};
    find_generics(&state, opset);
    *bound = state.needs.count > 0;
    if (!*bound)
        return true;
    for (size_t i = 0; i < model->proto->n_functions; i++)
        *pf_map_slot(state.arena, &state.function_names,
                     pf_or_empty(model->proto->functions[i]->name)) = model;

    PF_VECTOR(Onnx__FunctionProto *) functions = {0};
    bind_nodes(&state, graph->main, graph->main->proto->node, NULL);
    for (size_t i = 0; i < graph->scopes.count; i++) {
        const pf_scope *scope = graph->scopes.items[i];
        if (!scope->function || generic_of(&state, scope))
            continue;
        bind_nodes(&state, scope, scope->function->node, NULL);
        PF_PUSH(model->arena, &functions, scope->function);
    }
    for (size_t i = 0; i < state.instances.count; i++) {
        const instance *made = state.instances.items[i];
        if (state.copied_nodes > MAX_COPIED_NODES)
            return PF_FAIL(error, POOLFIX_ERROR_LIMIT,
                           "%s: raising the opset would copy more than %d nodes of local functions",
                           model->name, MAX_COPIED_NODES);
        Onnx__FunctionProto *copy = pf_clone(model->arena, &made->source->scope->function->base);
        copy->name = made->name;
        bind_nodes(&state, made->source->scope, copy->node, made);
        PF_PUSH(model->arena, &functions, copy);
    }
    model->proto->functions = functions.items;
    model->proto->n_functions = functions.count;
    return true;
}
