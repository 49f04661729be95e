/* Which nodes are judged as part of a pool, and so by no clause of their own. */
#include "legalise/legaliser.h"
#include "shape/infer.h"

static bool serves_only_pools(const pf_node *node, const bool *in_pool)
{
    for (size_t i = 0; i < node->proto->n_output; i++) {
        const pf_value *output = node->outputs[i];
        if (output && output->is_output)
            return false;
        for (size_t j = 0; output && j < output->users.count; j++)
            if (!in_pool[output->users.items[j]->id])
                return false;
    }
    return true;
}

/* An adaptive pool is known by the arithmetic of its indices too, which a mend would disguise. */
static void mark_index_arithmetic(const pf_site *site, bool *in_pool, pf_arena *arena)
{
    const pf_value *data = (site->stand_in ? site->stand_in : site)->pool.input;
    pf_nodes marked = {0};
    for (size_t i = 0; i < site->nodes.count; i++)
        PF_PUSH(arena, &marked, site->nodes.items[i]);
    for (size_t i = 0; i < marked.count; i++) {
        const pf_node *node = marked.items[i];
        bool measures_data =
            pf_node_is(node, "Shape") && pf_value_element(pf_node_input(node, 0)) != PF_INT64;
        for (size_t slot = 0; slot < node->proto->n_input && !measures_data; slot++) {
            pf_node *source = pf_value_producer(node->inputs[slot]);
            if (!source || node->inputs[slot] == data || in_pool[source->id] ||
                !serves_only_pools(source, in_pool))
                continue;
            in_pool[source->id] = true;
            PF_PUSH(arena, &marked, source);
        }
    }
}

bool *pf_mark_pools(const pf_graph *graph, const pf_sites *sites, pf_arena *arena)
{
    bool *in_pool = PF_NEW_ARRAY(arena, bool, graph->node_count);
    for (size_t i = 0; i < sites->count; i++) {
        const pf_site *site = sites->items[i];
        for (size_t j = 0;
             (site->origin != PF_ORIGIN_UNREADABLE || site->stand_in) && j < site->nodes.count; j++)
            in_pool[site->nodes.items[j]->id] = true;
        if (site->origin == PF_ORIGIN_ADAPTIVE || site->stand_in)
            mark_index_arithmetic(site, in_pool, arena);
    }
    return in_pool;
}
