/* Builds the index. All names are defined before any is looked up, so node order is free. */
#include "graph/graph.h"

pf_value *pf_scope_define(pf_scope *scope, char *name)
{
    pf_graph *graph = scope->graph;
    pf_value **slot = (pf_value **)pf_map_slot(graph->arena, &scope->values, pf_or_empty(name));
    if (!*slot) {
        *slot = PF_NEW(graph->arena, pf_value);
        (*slot)->name = name ? name : "";
        (*slot)->id = graph->value_count++;
        (*slot)->scope = scope;
    }
    return *slot;
}

static const char *function_key(pf_arena *arena, const char *domain, const char *name,
                                const char *overload)
{
    return pf_format(arena, "%s\n%s\n%s", pf_is_standard_domain(domain) ? "" : domain,
                     pf_or_empty(name), pf_or_empty(overload));
}

pf_scope *pf_graph_callee(const pf_graph *graph, const Onnx__NodeProto *node)
{
    if (graph->model->proto->n_functions == 0)
        return NULL;
    return pf_map_get(&graph->functions,
                      function_key(graph->arena, node->domain, node->op_type, node->overload));
}

/* `before` is NULL for the end of the scope. */
pf_node *pf_scope_insert(pf_scope *scope, Onnx__NodeProto *proto, pf_node *before)
{
    pf_graph *graph = scope->graph;
    pf_node *node = PF_NEW(graph->node_arena, pf_node);
    node->proto = proto;
    node->id = graph->node_count++;
    node->scope = scope;
    node->next = before;
    node->inputs = PF_NEW_ARRAY(graph->arena, pf_value *, proto->n_input + proto->n_output);
    node->outputs = node->inputs + proto->n_input;
    *pf_map_slot(graph->arena, &graph->operators, pf_or_empty(proto->op_type)) = graph;
    graph->has_other_domains |= !pf_is_standard_domain(proto->domain);
    scope->may_be_unsorted |= before != NULL;
    node->previous = before ? before->previous : scope->last;
    *(node->previous ? &node->previous->next : &scope->first) = node;
    *(before ? &before->previous : &scope->last) = node;

    for (size_t i = 0; i < proto->n_output; i++) {
        if (*proto->output[i] == '\0')
            continue;
        node->outputs[i] = pf_scope_define(scope, proto->output[i]);
        if (!node->outputs[i]->producer) {
            node->outputs[i]->producer = node;
            node->outputs[i]->slot = i;
        }
    }
    return node;
}

static void note_order(const pf_value *value, const pf_node *reader)
{
    if (value->producer && value->producer->id >= reader->id)
        reader->scope->may_be_unsorted = true;
}

/* A name that nothing defines becomes a value of unknown origin: it is no fault of a pool's. */
static pf_value *resolve(pf_scope *scope, char *name)
{
    pf_value *value = pf_scope_find(scope, pf_or_empty(name));
    if (!value)
        return pf_scope_define(scope, name);
    pf_node *capturer = NULL;
    for (pf_scope *inner = scope; inner != value->scope && inner->owner;
         inner = inner->owner->scope)
        capturer = inner->owner;
    if (capturer) {
        PF_PUSH(scope->graph->arena, &capturer->captures, value);
        note_order(value, capturer);
    }
    return value;
}

/* Most nodes read the one before them, which is quicker to ask than a large table. */
static pf_value *resolve_input(const pf_node *node, char *name)
{
    pf_value *latest = node->previous ? pf_node_output(node->previous, 0) : NULL;
    return latest && strcmp(latest->name, name) == 0 ? latest : resolve(node->scope, name);
}

void pf_node_link_inputs(pf_node *node)
{
    pf_graph *graph = node->scope->graph;
    const Onnx__NodeProto *proto = node->proto;
    for (size_t i = 0; i < proto->n_input; i++) {
        if (*proto->input[i] == '\0')
            continue;
        node->inputs[i] = resolve_input(node, proto->input[i]);
        PF_PUSH(graph->arena, &node->inputs[i]->users, node);
        note_order(node->inputs[i], node);
    }
    node->callee = pf_graph_callee(graph, proto);
    if (node->callee)
        PF_PUSH(graph->arena, &node->callee->callers, node);
}

static pf_scope *new_scope(pf_graph *graph, Onnx__GraphProto *proto, Onnx__FunctionProto *function,
                           pf_node *owner)
{
    pf_scope *scope = PF_NEW(graph->arena, pf_scope);
    *scope = (pf_scope){.graph = graph, .proto = proto, .function = function, .owner = owner};
    scope->root = owner ? owner->scope->root : scope;
    scope->opset = owner ? owner->scope->opset : pf_scope_opset(scope, "");
    PF_PUSH(graph->arena, &graph->scopes, scope);
    return scope;
}

static void add_subscopes(pf_node *node)
{
    pf_graph *graph = node->scope->graph;
    for (size_t i = 0; i < node->proto->n_attribute; i++) {
        Onnx__AttributeProto *attribute = node->proto->attribute[i];
        size_t count = attribute->g ? 1 : attribute->n_graphs;
        Onnx__GraphProto **bodies = attribute->g ? &attribute->g : attribute->graphs;
        for (size_t j = 0; j < count; j++) {
            pf_scope *subscope = new_scope(graph, bodies[j], NULL, node);
            subscope->attribute = pf_or_empty(attribute->name);
            PF_PUSH(graph->arena, &node->subscopes, subscope);
        }
    }
}

static pf_value *add_input(pf_scope *scope, char *name)
{
    pf_value *value = pf_scope_define(scope, name);
    value->is_input = true;
    PF_PUSH(scope->graph->arena, &scope->inputs, value);
    return value;
}

static pf_value *add_output(pf_scope *scope, char *name)
{
    pf_value *value = resolve(scope, name);
    value->is_output = true;
    PF_PUSH(scope->graph->arena, &scope->outputs, value);
    return value;
}

static void define_inputs(pf_scope *scope)
{
    const Onnx__GraphProto *proto = scope->proto;
    if (scope->function) {
        for (size_t i = 0; i < scope->function->n_input; i++)
            add_input(scope, scope->function->input[i]);
        return;
    }
    pf_map_reserve(scope->graph->arena, &scope->values, proto->n_node + proto->n_initializer);
    for (size_t i = 0; i < proto->n_input; i++)
        add_input(scope, proto->input[i]->name)->as_input = proto->input[i];
    for (size_t i = 0; i < proto->n_initializer; i++)
        pf_scope_define(scope, proto->initializer[i]->name)->initializer = proto->initializer[i];
    for (size_t i = 0; i < proto->n_sparse_initializer; i++)
        if (proto->sparse_initializer[i]->values)
            pf_scope_define(scope, proto->sparse_initializer[i]->values->name);
}

static bool check_outputs_are_new(const pf_node *node, pf_error *error)
{
    for (size_t i = 0; i < node->proto->n_output; i++) {
        const pf_value *value = node->outputs[i];
        if (!value || (value->producer == node && !value->is_input && !value->initializer))
            continue;
        pf_error_set(error, POOLFIX_ERROR_MODEL, "its output '%s' is defined twice", value->name);
        pf_error_at_node(error, node);
        return false;
    }
    return true;
}

static bool define_nodes(pf_scope *scope, pf_error *error)
{
    size_t count = scope->proto ? scope->proto->n_node : scope->function->n_node;
    Onnx__NodeProto **protos = scope->proto ? scope->proto->node : scope->function->node;
    for (size_t i = 0; i < count; i++) {
        pf_node *node = pf_scope_insert(scope, protos[i], NULL);
        if (!check_outputs_are_new(node, error))
            return false;
        add_subscopes(node);
    }
    return true;
}

static void link_outputs(pf_scope *scope)
{
    if (!scope->proto) {
        for (size_t i = 0; i < scope->function->n_output; i++)
            add_output(scope, scope->function->output[i]);
        return;
    }
    for (size_t i = 0; i < scope->proto->n_output; i++) {
        pf_value *value = add_output(scope, scope->proto->output[i]->name);
        if (value->scope == scope)
            value->as_output = scope->proto->output[i];
    }
}

static void link_value_info(pf_scope *scope)
{
    size_t count = scope->proto ? scope->proto->n_value_info : scope->function->n_value_info;
    Onnx__ValueInfoProto **infos =
        scope->proto ? scope->proto->value_info : scope->function->value_info;
    pf_value *value = NULL;
    for (size_t i = 0; i < count; i++) {
        value = pf_scope_find_next(scope, value, infos[i]->name);
        if (value)
            value->as_info = infos[i];
    }
}

/* The list grows as subgraphs are found, so the scopes around each one are complete. */
static bool index_scopes(pf_graph *graph, size_t first, pf_error *error)
{
    for (size_t i = first; i < graph->scopes.count; i++) {
        pf_scope *scope = graph->scopes.items[i];
        define_inputs(scope);
        if (!define_nodes(scope, error))
            return false;
        PF_EACH_NODE(node, scope)
            pf_node_link_inputs(node);
        link_outputs(scope);
        link_value_info(scope);
    }
    return true;
}

void pf_node_index_subgraphs(pf_node *node)
{
    pf_graph *graph = node->scope->graph;
    size_t first = graph->scopes.count;
    add_subscopes(node);
    if (graph->scopes.count == first)
        return;
    index_scopes(graph, first, &(pf_error){0}); /* a patch defines no name twice */
    graph->names_collected = false;
}

pf_graph *pf_graph_index(pf_model *model, pf_arena *arena, pf_error *error)
{
    pf_graph *graph = PF_NEW(arena, pf_graph);
    *graph = (pf_graph){.model = model, .arena = arena, .node_arena = pf_arena_child(arena)};
    graph->main = new_scope(graph, model->proto->graph, NULL, NULL);
    for (size_t i = 0; i < model->proto->n_functions; i++) {
        Onnx__FunctionProto *function = model->proto->functions[i];
        const char *key = function_key(arena, function->domain, function->name, function->overload);
        pf_scope *body = new_scope(graph, NULL, function, NULL);
        *pf_map_slot(arena, &graph->functions, key) = body;
    }
    return index_scopes(graph, 0, error) ? graph : NULL;
}
