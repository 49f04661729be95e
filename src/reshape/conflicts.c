/* Nodes that cannot run at the sizes that reach them. */
#include "reshape/fit.h"
#include "shape/downstream.h"

enum {
    MAX_CONFLICTS = 10,
    MAX_NAMED_INPUTS = 3,
};

bool *pf_inner_nodes(const pf_graph *graph, const pf_sites *sites)
{
    bool *inner = PF_NEW_ARRAY(graph->arena, bool, graph->node_count);
    for (size_t i = 0; i < sites->count; i++) {
        const pf_site *site = sites->items[i];
        for (size_t j = 0; j < site->nodes.count; j++)
            inner[site->nodes.items[j]->id] = true;
        if (site->pool.output && site->pool.output->producer)
            inner[site->pool.output->producer->id] = false;
    }
    return inner;
}

static bool feeds_only(const pf_node *node, const bool *serving, const bool *pooled)
{
    for (size_t i = 0; i < node->proto->n_output; i++) {
        const pf_value *value = node->outputs[i];
        if (value && (value->is_output || pooled[value->id]))
            return false;
        for (size_t j = 0; value && j < value->users.count; j++)
            if (!serving[value->users.items[j]->id])
                return false;
    }
    return true;
}

bool *pf_serving_nodes(const pf_graph *graph, const pf_sites *sites)
{
    bool *serving = PF_NEW_ARRAY(graph->arena, bool, graph->node_count);
    bool *pooled = PF_NEW_ARRAY(graph->arena, bool, graph->value_count);
    for (size_t i = 0; i < sites->count; i++) {
        const pf_site *site =
            sites->items[i]->stand_in ? sites->items[i]->stand_in : sites->items[i];
        for (size_t j = 0; j < site->nodes.count; j++)
            serving[site->nodes.items[j]->id] = true;
        const pf_value *input =
            site->pool.input ? site->pool.input : pf_node_input(site->pool.node, 0);
        if (input)
            pooled[input->id] = true;
    }
    for (const pf_node *node = graph->main->last; node; node = node->previous)
        serving[node->id] = serving[node->id] || feeds_only(node, serving, pooled);
    return serving;
}

void pf_follow_aten_intents(const pf_sites *sites, bool follow)
{
    for (size_t i = 0; i < sites->count; i++) {
        const pf_pool *pool = &sites->items[i]->pool;
        if (sites->items[i]->flaw != PF_FLAW_NOT_STANDARD)
            continue;
        pool->output->pool = follow ? pool : NULL;
        if (pool->indices)
            pool->indices->pool = pool->output->pool;
    }
}

bool pf_infer_aside(pf_graph *graph, pf_algebra *algebra, const pf_observer *observer,
                    pf_error *error)
{
    const pf_values all = pf_all_values(graph, graph->arena);
    const pf_type **own = PF_NEW_ARRAY(graph->arena, const pf_type *, all.count);
    for (size_t i = 0; i < all.count; i++)
        own[i] = all.items[i]->type;
    bool inferred = pf_infer_observed(graph, algebra, observer, error);
    for (size_t i = 0; i < all.count; i++)
        all.items[i]->type = own[i];
    return inferred;
}

typedef struct search {
    bool *exempt; /* by node id: inside a pool, or found already */
    pf_misfits *found;
} search;

static void note_conflict(void *context, pf_step *step)
{
    search *state = context;
    if (!step->conflict || step->conditional || state->exempt[step->node->id] ||
        state->found->count == MAX_CONFLICTS)
        return;
    state->exempt[step->node->id] = true;
    pf_text text = {.arena = step->algebra->arena};
    pf_text_add(&text, step->conflict);
    for (size_t i = 0, named = 0; i < step->proto->n_input && i < MAX_NAMED_INPUTS; i++)
        if (pf_has_input(step, i))
            pf_text_format(&text, "%s '%s' is %s", named++ > 0 ? "," : ":",
                           step->node->inputs[i]->name, pf_type_text(step->inputs[i], text.arena));
    PF_PUSH(text.arena, state->found, (pf_misfit){step->node, text.bytes, true, NULL});
    /* One conflict is enough for all that follows from it. */
    for (size_t i = 0; i < step->proto->n_output; i++)
        step->outputs[i] = NULL;
}

bool pf_find_conflicts(pf_graph *graph, const pf_sites *sites, pf_misfits *found, pf_error *error)
{
    *found = (pf_misfits){0};
    if (!graph->sizes_in_doubt)
        return true;
    search state = {pf_inner_nodes(graph, sites), found};
    pf_algebra algebra = {.arena = graph->arena};
    const pf_observer observer = {.context = &state, .after = note_conflict};
    return pf_infer_aside(graph, &algebra, &observer, error);
}
