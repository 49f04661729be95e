#include "graph/stage.h"

enum {
    ENOUGH_USERS = 64 /* of a value at the edge; a constant may have thousands */
};

static bool is_among(const pf_nodes *nodes, const pf_node *node)
{
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->items[i] == node)
            return true;
    return false;
}

static void borrow_users(pf_value *copy, const pf_value *real, const pf_nodes *replaced,
                         pf_arena *arena)
{
    copy->is_output = real->is_output;
    for (size_t i = 0; i < real->users.count && i < ENOUGH_USERS; i++)
        if (!is_among(replaced, real->users.items[i]))
            PF_PUSH(arena, &copy->users, real->users.items[i]);
}

pf_scope *pf_stage_patch(const pf_patch *patch, const pf_nodes *replaced, pf_arena *arena)
{
    const pf_scope *real = patch->scope;
    pf_graph *graph = pf_copy(arena, real->graph, 1, sizeof *graph);
    graph->arena = graph->node_arena = arena;
    graph->functions = graph->operators = (pf_map){0};
    pf_scope *stage = PF_NEW(arena, pf_scope);
    *stage = (pf_scope){.graph = graph, .root = real->root, .opset = patch->opset};

    for (size_t i = 0; i < patch->constants.count; i++) {
        pf_value *constant = pf_scope_define(stage, patch->constants.items[i]->name);
        constant->initializer = patch->constants.items[i];
        PF_PUSH(arena, &stage->added_initializers, constant);
    }
    for (size_t i = 0; i < patch->nodes.count; i++) {
        Onnx__NodeProto *proto = patch->nodes.items[i];
        for (size_t j = 0; j < proto->n_input; j++) {
            const pf_value *read =
                pf_scope_find(stage, proto->input[j]) ? NULL : pf_scope_find(real, proto->input[j]);
            if (!read)
                continue;
            pf_value *copy = pf_scope_define(stage, read->name);
            *copy = *read;
            copy->users = (pf_nodes){0};
            borrow_users(copy, read, replaced, arena);
        }
        pf_node *node = pf_scope_insert(stage, proto, NULL);
        pf_node_link_inputs(node);
        for (size_t j = 0; j < proto->n_output; j++) {
            const pf_value *taken_over =
                node->outputs[j] ? pf_scope_find(real, proto->output[j]) : NULL;
            if (taken_over)
                borrow_users(node->outputs[j], taken_over, replaced, arena);
        }
    }
    return stage;
}
