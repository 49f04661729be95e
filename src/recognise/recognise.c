#include "recognise/recognise.h"

#include "recognise/recognisers.h"
#include "shape/infer.h"

typedef bool (*recogniser)(const pf_search *search, pf_node *node, pf_site *site);

/* `taken` has, for each node, the site that it belongs to. Those that have one are passed over. */
static void find_pattern(const pf_search *search, recogniser recognise, pf_site **taken)
{
    pf_site *site = PF_NEW(search->arena, pf_site);
    for (size_t i = 0; i < search->graph->scopes.count; i++) {
        PF_EACH_NODE(node, search->graph->scopes.items[i]) {
            bool found = !taken[node->id] && recognise(search, node, site);
            pf_arena_reset(search->scratch);
            if (!found)
                continue;
            for (size_t j = 0; j < site->nodes.count; j++)
                if (!taken[site->nodes.items[j]->id])
                    taken[site->nodes.items[j]->id] = site;
            taken[site->pool.node->id] = site;
            site = PF_NEW(search->arena, pf_site);
        }
    }
}

static bool find_sites(const pf_search *search, pf_sites *sites, pf_error *error)
{
    pf_site **taken = PF_NEW_ARRAY(search->arena, pf_site *, search->graph->node_count);
    find_pattern(search, pf_recognise_record, taken);
    if (search->graph->has_other_domains || pf_graph_may_have(search->graph, "ATen"))
        find_pattern(search, pf_recognise_adaptive_aten, taken);
    if (pf_graph_may_have(search->graph, "GatherND"))
        find_pattern(search, pf_recognise_adaptive_chain, taken);
    for (size_t i = 0; i < search->graph->scopes.count; i++) {
        PF_EACH_NODE(node, search->graph->scopes.items[i]) {
            pf_site *site = taken[node->id];
            if (!site && !pf_recognise_plain(search, node, &site, error))
                return false;
            pf_arena_reset(search->scratch);
            if (site && site->pool.node == node)
                PF_PUSH(search->arena, sites, site);
        }
    }
    return true;
}

/* Whether inference, which has so far gone by the nodes alone, may disagree with the intent. */
static bool changes_shapes(const pf_site *site)
{
    const pf_pool *pool = &site->pool;
    for (size_t i = 0; site->origin != PF_ORIGIN_PLAIN && i < pool->intent.rank; i++) {
        size_t dimension = pf_tensor_axis(&pool->operand, i);
        int64_t size = pf_value_size(pool->input, dimension);
        if (size < 1 || size > PF_MAX_SIZE ||
            pf_window_count(&pool->intent, i, size) != pf_value_size(pool->output, dimension))
            return true;
    }
    return false;
}

static void describe(const pf_search *search, pf_site *site)
{
    pf_pool *pool = &site->pool;
    size_t rank = pool->intent.rank;
    bool channels_last = pool->operand.channels_last;
    int32_t recorded_element = pool->operand.element;
    pool->operand = pf_operand_of(pool->input, rank, channels_last);
    if (pool->operand.element == PF_UNDEFINED)
        pool->operand.element = recorded_element;
    pf_operand unpadded = pool->operand;
    if (!pool->dequantize)
        pool->front = pf_front_pad_of(pool->input, rank, channels_last, search->scratch, &unpadded);
    if (pool->front.fill == PF_FILL_ZERO)
        pool->operand.non_negative = unpadded.non_negative;
    pool->variant = (pf_variant){.computed = pool->intent.kind == PF_AVERAGE &&
                                             pf_feeds_spatial_convolution(pool->output)};
    if (site->origin == PF_ORIGIN_RECORD)
        pf_check_recorded_sizes(search, site);
    pf_arena_reset(search->scratch);
}

bool pf_recognise(pf_graph *graph, bool guess, pf_sites *sites, pf_error *error)
{
    const pf_search search = {graph, graph->arena, pf_arena_child(graph->arena), guess,
                              &(pf_map){0}};
    *sites = (pf_sites){0};
    if (!pf_infer_shapes(graph, error) || !find_sites(&search, sites, error))
        return false;
    bool infer_again = false;
    for (size_t i = 0; i < sites->count; i++) {
        pf_site *site = sites->items[i];
        if (site->origin == PF_ORIGIN_UNREADABLE)
            continue;
        site->pool.output->pool = &site->pool;
        if (site->pool.indices)
            site->pool.indices->pool = &site->pool;
        infer_again = infer_again || changes_shapes(site);
    }
    if (infer_again && !pf_infer_shapes(graph, error))
        return false;
    for (size_t i = 0; i < sites->count; i++)
        if (sites->items[i]->origin != PF_ORIGIN_UNREADABLE)
            describe(&search, sites->items[i]);
    pf_arena_free(search.scratch);
    return true;
}
