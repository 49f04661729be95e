/* PyTorch up to 2.0, and every release at opset 9, writes count_include_pad as a Pad in front of an
 * AveragePool. That Pad is the pool's own padding, so a window that starts in it is dropped. A
 * user's F.pad is data, and such a window stays. */
#include "recognise/recognisers.h"

static size_t scope_length(const pf_node *node)
{
    const char *name = pf_or_empty(node->proto->name), *slash = strrchr(name, '/');
    return slash ? (size_t)(slash - name) + 1 : 0;
}

static bool share_a_scope(const pf_node *left, const pf_node *right)
{
    size_t length = scope_length(left);
    return length == scope_length(right) &&
           (length == 0 || strncmp(left->proto->name, right->proto->name, length) == 0);
}

/* A user's Pad has a third input, even an empty one, and its amounts come through other nodes. As
 * attributes, the exporter's always has a value. */
static bool is_written_like_the_exporters(const pf_search *search, const pf_node *pad)
{
    pf_constant amounts;
    if (pad->proto->n_input == 1)
        return pf_attribute_find(pad->proto, "value") != NULL;
    const pf_value *value = pf_node_input(pad, 2);
    /* Raising the opset turns the attributes into inputs, named after the node. */
    bool was_raised =
        value && pad->proto->name && *pad->proto->name &&
        pf_starts_with(value->name, pf_format(search->scratch, "%s/", pad->proto->name));
    return (pad->proto->n_input == 2 || was_raised) &&
           pf_constant_of(pf_node_input(pad, 1), 2 * (size_t)(PF_MAX_AXES + 2), search->scratch,
                          &amounts);
}

static bool exporter_splits_pads(const pf_search *search, const pf_node *pool)
{
    const char *producer = search->graph->model->proto->producer_name;
    if (pf_attribute_find(pool->proto, "count_include_pad"))
        return false;
    if (pf_equal(producer, "pytorch") && pool->scope->opset < 10)
        return true;
    /* A tool may have replaced the producer. Names like "/pool/AveragePool" are PyTorch's. */
    return pf_exported_by_torch_up_to(search->graph, 2, 0) ||
           (pf_starts_with(pool->proto->name, "/") && !pf_equal(producer, "pytorch") &&
            *pf_or_empty(producer));
}

static bool could_be_the_pools(const pf_intent *intent, const pf_front_pad *front)
{
    for (size_t i = 0; i < intent->rank; i++) {
        const pf_axis *axis = &intent->axes[i];
        if (front->margins.begin[i] != front->margins.end[i] ||
            2 * front->margins.begin[i] > axis->kernel || axis->pad_begin != 0 ||
            axis->dilation != 1 || (intent->ceil_mode && axis->pad_end != 0))
            return false;
    }
    return front->fill == PF_FILL_ZERO && intent->auto_pad == PF_PAD_EXPLICIT;
}

static void absorb_pad(const pf_search *search, pf_site *site, const pf_front_pad *front)
{
    pf_pool *pool = &site->pool;
    pf_node *pad = pool->input->producer;
    PF_PUSH(search->arena, &site->nodes, pad);
    site->origin = PF_ORIGIN_EXPORTER_PAD;
    pool->input = pf_node_input(pad, 0);
    pool->intent.count_include_pad = true;
    for (size_t i = 0; i < pool->intent.rank; i++) {
        pool->intent.axes[i].pad_begin = front->margins.begin[i];
        pool->intent.axes[i].pad_end += front->margins.end[i];
    }
}

void pf_recognise_exporter_pad(const pf_search *search, pf_site *site)
{
    pf_pool *pool = &site->pool;
    const pf_node *pad = pool->input->producer;
    if (pool->op != PF_OP_AVERAGE_POOL || !pf_node_is(pad, "Pad"))
        return;
    pf_front_pad front = pf_as_front_pad(pad, pool->intent.rank, false, search->scratch);
    if (!could_be_the_pools(&pool->intent, &front) || !share_a_scope(pad, pool->node) ||
        !is_written_like_the_exporters(search, pad) || !exporter_splits_pads(search, pool->node))
        return;
    pf_site whole = *site;
    absorb_pad(search, &whole, &front);
    /* End pads on the node itself are uncounted, which only baked ceil_mode explains. */
    if (!pf_intent_has_pads(&pool->intent) || pf_recognise_baked_pads(search, &whole))
        *site = whole;
    else if (whole.guess)
        site->guess = whole.guess;
}
