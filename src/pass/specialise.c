#include "pass/specialise.h"

#include "graph/call.h"
#include "graph/clone.h"
#include "graph/fingerprint.h"
#include "pool/operator.h"
#include "recognise/adaptive.h"
#include "shape/infer.h"

enum {
    MAX_ROUNDS = 32, /* each settles one level of nested calls */
    MAX_COPIED_NODES = 1000000,
};

typedef struct redirected_call {
    Onnx__NodeProto *node;
    Onnx__NodeProto original;
} redirected_call;

struct pf_specialisation {
    Onnx__FunctionProto **functions; /* the model's, as they were */
    size_t function_count;
    PF_VECTOR(redirected_call) calls;
    pf_map copy_names;
    size_t copies, copied_nodes;
    bool needed;
    pf_node_test *matters;
    const void *context;
};

typedef PF_VECTOR(Onnx__FunctionProto *) function_list;

/* One round. */
typedef struct specialiser {
    pf_specialisation *done;
    pf_arena *arena; /* lasts as long as `done` */
    pf_graph *graph;
    pf_map matter, has_references; /* sets of function bodies, keyed by their protos' addresses */
    pf_map names;
} specialiser;

static bool contains(const pf_map *set, const pf_scope *body)
{
    return pf_map_get_bytes(set, &body->function, sizeof body->function) != NULL;
}

static void insert(const specialiser *state, pf_map *set, pf_scope *body)
{
    *pf_map_slot_bytes(state->graph->arena, set, &body->function, sizeof body->function) = body;
}

static void survey(specialiser *state)
{
    pf_graph *graph = state->graph;
    pf_scopes mattering = {0};
    for (size_t i = 0; i < graph->scopes.count; i++) {
        pf_scope *scope = graph->scopes.items[i];
        if (scope->function)
            *pf_map_slot(graph->arena, &state->names, pf_or_empty(scope->function->name)) = scope;
        for (pf_node *node = scope->root->function ? scope->first : NULL; node; node = node->next) {
            if (pf_has_references(node->proto))
                insert(state, &state->has_references, scope->root);
            if (state->done->matters(node, state->done->context))
                PF_PUSH(graph->arena, &mattering, scope->root);
        }
    }
    while (mattering.count > 0) {
        pf_scope *body = mattering.items[--mattering.count];
        if (!body->function || contains(&state->matter, body))
            continue;
        insert(state, &state->matter, body);
        for (size_t i = 0; i < body->callers.count; i++)
            PF_PUSH(graph->arena, &mattering, body->callers.items[i]->scope->root);
    }
}

static void bind_nodes(pf_arena *arena, Onnx__NodeProto **nodes, size_t count,
                       const Onnx__NodeProto *call, const Onnx__FunctionProto *function)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < nodes[i]->n_attribute; j++) {
            const Onnx__GraphProto *body = nodes[i]->attribute[j]->g;
            if (body)
                bind_nodes(arena, body->node, body->n_node, call, function);
        }
        pf_call_bind(arena, nodes[i], call, function);
    }
}

static Onnx__FunctionProto *copy_for(specialiser *state, const pf_node *call)
{
    pf_arena *arena = state->graph->model->arena;
    const Onnx__FunctionProto *original = call->callee->function;
    Onnx__FunctionProto *copy = pf_clone(arena, &original->base);
    bind_nodes(arena, copy->node, copy->n_node, call->proto, original);
    copy->n_attribute = copy->n_attribute_proto = 0;
    copy->attribute = PF_NEW_ARRAY(arena, char *, call->proto->n_attribute);
    for (size_t i = 0; i < call->proto->n_attribute; i++)
        if (pf_attribute_has_graphs(call->proto->attribute[i]))
            copy->attribute[copy->n_attribute++] = call->proto->attribute[i]->name;
    do
        copy->name = pf_format(arena, "%s_%zu", pf_or_empty(original->name), ++state->done->copies);
    while (pf_map_get(&state->names, copy->name));
    *pf_map_slot(state->arena, &state->done->copy_names, copy->name) = copy;
    state->done->copied_nodes += copy->n_node;
    return copy;
}

/* A call that hands over only graphs has nothing left to bind. */
static bool can_bind(const specialiser *state, const pf_node *call)
{
    const char *name = pf_or_empty(call->callee->function->name);
    return !pf_has_references(call->proto) && call->scope->root != call->callee &&
           !(call->subscopes.count > 0 && pf_map_get(&state->done->copy_names, name));
}

static void redirect(specialiser *state, Onnx__NodeProto *call, const Onnx__FunctionProto *copy)
{
    redirected_call undo = {call, *call};
    PF_PUSH(state->arena, &state->done->calls, undo);
    call->op_type = copy->name;
    call->n_attribute = 0;
    for (size_t i = 0; i < copy->n_attribute; i++)
        pf_attribute_put(state->graph->model->arena, call,
                         pf_attribute_find(&undo.original, copy->attribute[i]));
}

/* Calls with the same signature share a copy. */
static pf_text signature_of(const pf_node *call, pf_arena *arena)
{
    pf_text signature = {.arena = arena};
    pf_text_add(&signature, "(");
    for (size_t i = 0; i < call->proto->n_input; i++)
        pf_text_format(&signature, "%d,", (int)pf_value_element(call->inputs[i]));
    for (size_t i = 0; i < call->proto->n_attribute; i++)
        pf_fingerprint_attribute(&signature, call->proto->attribute[i]);
    return signature;
}

static bool element_types_differ(const pf_scope *body)
{
    for (size_t i = 1; i < body->callers.count; i++)
        for (size_t j = 0; j < body->inputs.count; j++)
            if (pf_value_element(pf_node_input(body->callers.items[i], j)) !=
                pf_value_element(pf_node_input(body->callers.items[0], j)))
                return true;
    return false;
}

/* Adds the copies to `functions`. Returns whether the original has lost all of its callers. */
static bool specialise_calls(specialiser *state, const pf_scope *body, function_list *functions)
{
    pf_graph *graph = state->graph;
    pf_map copies = {0};
    size_t redirected = 0;
    for (size_t i = 0; i < body->callers.count; i++) {
        pf_node *call = body->callers.items[i];
        if (!can_bind(state, call) || state->done->copied_nodes > MAX_COPIED_NODES)
            continue;
        pf_text key = signature_of(call, graph->arena);
        Onnx__FunctionProto **copy =
            (Onnx__FunctionProto **)pf_map_slot_bytes(graph->arena, &copies, key.bytes, key.length);
        if (!*copy) {
            *copy = copy_for(state, call);
            PF_PUSH(graph->model->arena, functions, *copy);
        }
        redirect(state, call->proto, *copy);
        redirected++;
    }
    return (redirected > 0 || state->done->needed) && redirected == body->callers.count;
}

static bool needs_copies(const specialiser *state, const pf_scope *body)
{
    return body->function && contains(&state->matter, body) &&
           (contains(&state->has_references, body) || element_types_differ(body));
}

/* A function waits for those that call it, since copying them makes new calls to it. */
static bool callers_are_settled(const specialiser *state, const pf_scope *body)
{
    for (size_t i = 0; i < body->callers.count; i++) {
        const pf_scope *caller = body->callers.items[i]->scope->root;
        if (caller->callers.count > 0 && needs_copies(state, caller))
            return false;
    }
    return true;
}

static bool run_round(pf_model *model, pf_specialisation *done, pf_arena *arena, pf_arena *scratch,
                      pf_error *error)
{
    specialiser state = {done, arena, pf_graph_index(model, scratch, error), {0}, {0}, {0}};
    if (!state.graph)
        return false;
    survey(&state);
    if (!state.matter.entries)
        return true;
    if (!pf_infer_shapes(state.graph, error))
        return false;
    function_list functions = {0};
    for (size_t i = 0; i < state.graph->scopes.count; i++) {
        const pf_scope *body = state.graph->scopes.items[i];
        bool is_replaced = needs_copies(&state, body) && callers_are_settled(&state, body) &&
                           specialise_calls(&state, body, &functions);
        if (body->function && !is_replaced)
            PF_PUSH(model->arena, &functions, body->function);
    }
    model->proto->functions = functions.items;
    model->proto->n_functions = functions.count;
    return true;
}

static bool run_rounds(pf_model *model, pf_specialisation *state, pf_arena *arena, pf_error *error)
{
    if (model->proto->n_functions == 0)
        return true;
    state->functions = model->proto->functions;
    state->function_count = model->proto->n_functions;
    pf_arena *scratch = pf_arena_child(arena);
    bool moving = true;
    for (size_t round = 0; moving && round < MAX_ROUNDS; round++) {
        size_t calls = state->calls.count, functions = model->proto->n_functions;
        if (!run_round(model, state, arena, scratch, error))
            return false;
        moving = calls != state->calls.count || functions != model->proto->n_functions;
        pf_arena_reset(scratch);
    }
    pf_arena_free(scratch);
    return true;
}

static bool is_pool(const pf_node *node, const void *context)
{
    (void)context;
    return pf_operator_of(node->proto) != PF_OP_NONE || pf_node_is(node, "ATen") ||
           pf_is_aten_domain(node->proto->domain);
}

bool pf_specialise(pf_model *model, pf_arena *arena, pf_specialisation **done, pf_error *error)
{
    if (model->proto->n_functions == 0)
        return true;
    *done = PF_NEW(arena, pf_specialisation);
    (*done)->matters = is_pool;
    return run_rounds(model, *done, arena, error);
}

bool pf_specialise_for_good(pf_model *model, pf_node_test *matters, const void *context,
                            pf_arena *arena, pf_error *error)
{
    pf_specialisation state = {.needed = true, .matters = matters, .context = context};
    return run_rounds(model, &state, arena, error);
}

void pf_specialisation_note_edits(pf_specialisation *done, const pf_graph *graph)
{
    for (size_t i = 0; done && i < graph->scopes.count; i++) {
        const pf_scope *scope = graph->scopes.items[i];
        done->needed = done->needed || (scope->edited && scope->root->function);
    }
}

void pf_specialisation_end(pf_specialisation *done, pf_model *model)
{
    if (!done || done->needed)
        return;
    for (size_t i = done->calls.count; i-- > 0;) {
        const redirected_call *call = &done->calls.items[i];
        call->node->op_type = call->original.op_type;
        call->node->attribute = call->original.attribute;
        call->node->n_attribute = call->original.n_attribute;
    }
    model->proto->functions = done->functions;
    model->proto->n_functions = done->function_count;
}
