/* Applying a patch to the index. */
#include <assert.h>

#include "graph/patch.h"

typedef struct change {
    pf_patch *patch;
    pf_scope *scope;
    pf_arena *scratch;
    pf_nodes replaced;
    pf_values loose; /* values that lost a user or their producer */
} change;

static bool has_subgraphs(const pf_patch *patch)
{
    for (size_t i = 0; i < patch->nodes.count; i++)
        for (size_t j = 0; j < patch->nodes.items[i]->n_attribute; j++)
            if (pf_attribute_has_graphs(patch->nodes.items[i]->attribute[j]))
                return true;
    return false;
}

static bool find_replaced(change *edit)
{
    pf_map defined = {0};
    for (size_t i = 0; i < edit->patch->nodes.count; i++) {
        const Onnx__NodeProto *proto = edit->patch->nodes.items[i];
        for (size_t j = 0; j < proto->n_output; j++) {
            pf_node *old = pf_value_producer(pf_map_get(&edit->scope->values, proto->output[j]));
            if (!old)
                continue;
            *pf_map_slot(edit->scratch, &defined, proto->output[j]) = old;
            PF_PUSH(edit->scratch, &edit->replaced, old);
        }
    }
    for (size_t i = 0; i < edit->replaced.count; i++) {
        const pf_node *old = edit->replaced.items[i];
        /* A copy of its subgraphs would lack the edits that are not yet committed. */
        if (old->subscopes.count > 0 && has_subgraphs(edit->patch))
            return false;
        for (size_t j = 0; j < old->proto->n_output; j++)
            if (pf_value_is_used(old->outputs[j]) && !pf_map_get(&defined, old->outputs[j]->name))
                return false;
    }
    return true;
}

static void forget_use(pf_value *value, const pf_node *user)
{
    pf_nodes *users = &value->users;
    for (size_t i = users->count; i-- > 0;) {
        if (users->items[i] == user) {
            users->items[i] = users->items[--users->count];
            return;
        }
    }
}

static void remove_node(change *edit, pf_node *node);

/* A subgraph stands after the scopes around it, so a walk that is in one of those can go on. */
static void remove_subscope(change *edit, pf_scope *scope)
{
    while (scope->last)
        remove_node(edit, scope->last);
    pf_scopes *scopes = &scope->graph->scopes;
    size_t kept = 0;
    for (size_t i = 0; i < scopes->count; i++)
        if (scopes->items[i] != scope)
            scopes->items[kept++] = scopes->items[i];
    scopes->count = kept;
}

/* The node keeps its own links, so that a walk which stands on it can go on. */
static void remove_node(change *edit, pf_node *node)
{
    if (node->removed)
        return;
    pf_scope *scope = node->scope;
    *(node->previous ? &node->previous->next : &scope->first) = node->next;
    *(node->next ? &node->next->previous : &scope->last) = node->previous;
    node->removed = scope->edited = true;
    for (size_t i = 0; i < node->subscopes.count; i++)
        remove_subscope(edit, node->subscopes.items[i]);
    for (size_t i = 0; i < node->proto->n_input; i++) {
        if (!node->inputs[i])
            continue;
        forget_use(node->inputs[i], node);
        PF_PUSH(edit->scratch, &edit->loose, node->inputs[i]);
    }
    for (size_t i = 0; i < node->proto->n_output; i++) {
        if (!node->outputs[i] || node->outputs[i]->producer != node)
            continue;
        node->outputs[i]->producer = NULL;
        PF_PUSH(edit->scratch, &edit->loose, node->outputs[i]);
    }
}

static bool is_dead(const pf_node *node)
{
    for (size_t i = 0; i < node->proto->n_output; i++)
        if (pf_value_is_used(node->outputs[i]))
            return false;
    bool collects = pf_node_is(node, "Loop") || pf_node_is(node, "SequenceMap");
    return (node->subscopes.count == 0 || collects) && !node->callee;
}

static void sweep(change *edit)
{
    while (edit->loose.count > 0) {
        pf_value *value = edit->loose.items[--edit->loose.count];
        if (pf_value_is_used(value))
            continue;
        if (value->producer && is_dead(value->producer))
            remove_node(edit, value->producer);
        bool is_callers =
            value->is_input && (!value->initializer || pf_value_is_overridable(value));
        if (!value->producer && !is_callers)
            value->removed = value->scope->edited = true;
    }
}

static void add_node(change *edit, Onnx__NodeProto *proto)
{
    pf_graph *graph = edit->scope->graph;
    pf_node *node = pf_scope_insert(edit->scope, proto, edit->patch->position);
    if (graph->names_collected)
        *pf_map_slot(graph->arena, &graph->names, pf_or_empty(proto->name)) = graph;
    for (size_t i = 0; i < proto->n_output; i++) {
        if (!node->outputs[i])
            continue;
        node->outputs[i]->producer = node;
        node->outputs[i]->slot = i;
        node->outputs[i]->initializer = NULL;
        if (edit->scope != graph->main)
            *pf_map_slot(graph->arena, &graph->names, proto->output[i]) = graph;
    }
    pf_node_link_inputs(node);
    pf_node_index_subgraphs(node);
}

/* A function has no initializers, and a subgraph's shape inference may not see the main graph's.
 * Below opset 9 a Constant node cannot hold integers. */
static bool takes_constant_nodes(const pf_scope *scope)
{
    return scope->root->function || (scope->owner && scope->opset >= 9);
}

static void add_constant_node(change *edit, Onnx__TensorProto *tensor)
{
    pf_arena *arena = edit->patch->arena;
    Onnx__NodeProto *proto = PF_NEW(arena, Onnx__NodeProto);
    onnx__node_proto__init(proto);
    proto->op_type = "Constant";
    proto->name = tensor->name;
    pf_patch_set_output(edit->patch, proto, 0, tensor->name);
    pf_attribute_set_tensor(arena, proto, "value", tensor);
    add_node(edit, proto);
}

static void add_initializer(pf_graph *graph, Onnx__TensorProto *tensor)
{
    pf_value *value = pf_scope_define(graph->main, tensor->name);
    value->initializer = tensor;
    PF_PUSH(graph->arena, &graph->main->added_initializers, value);
    graph->main->edited = true;
}

static void make_change(change *edit)
{
    const pf_patch *patch = edit->patch;
    for (size_t i = 0; i < patch->constants.count; i++) {
        if (takes_constant_nodes(edit->scope))
            add_constant_node(edit, patch->constants.items[i]);
        else
            add_initializer(edit->scope->graph, patch->constants.items[i]);
    }
    for (size_t i = 0; i < patch->nodes.count; i++)
        add_node(edit, patch->nodes.items[i]);
    for (size_t i = 0; i < edit->replaced.count; i++)
        remove_node(edit, edit->replaced.items[i]);
    sweep(edit);
    edit->scope->edited = edit->scope->graph->model->changed = true;
}

bool pf_patch_apply(pf_patch *patch)
{
    pf_scope *scope = patch->scope;
    assert(patch->arena == scope->graph->model->arena &&
           !(patch->position && patch->position->removed));
    change edit = {.patch = patch, .scope = scope, .scratch = pf_arena_child(scope->graph->arena)};
    bool whole = find_replaced(&edit);
    if (whole)
        make_change(&edit);
    pf_arena_free(edit.scratch);
    return whole;
}
