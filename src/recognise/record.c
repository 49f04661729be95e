/* Nodes that poolfix wrote. The record is trusted only if writing its form again gives them. */
#include "form/record.h"

#include "recognise/match.h"
#include "recognise/recognisers.h"

static pf_operator operator_for(const pf_node *marked, pf_kind kind)
{
    static const pf_operator usual[] = {
        [PF_MAX] = PF_OP_MAX_POOL, [PF_AVERAGE] = PF_OP_AVERAGE_POOL, [PF_LP] = PF_OP_LP_POOL};
    pf_operator op = pf_operator_of(marked->proto);
    bool is_special = (op == PF_OP_NHWC_MAX_POOL && kind == PF_MAX) ||
                      (op == PF_OP_QLINEAR_AVERAGE_POOL && kind == PF_AVERAGE);
    return is_special ? op : usual[kind];
}

/* A pool with the record's intent and sizes, but no input or outputs yet. */
static bool pool_of_record(const pf_pool_record *record, pf_node *marked, pf_pool *pool)
{
    *pool = (pf_pool){.intent = record->intent,
                      .op = operator_for(marked, record->intent.kind),
                      .variant = record->variant,
                      .node = marked,
                      .dequantized_element = record->dequantized_element};
    pool->operand = (pf_operand){.element = record->element,
                                 .channels_last = pf_operator_channels_last(marked->proto),
                                 .batch = PF_DYNAMIC,
                                 .channels = PF_DYNAMIC};
    memcpy(pool->operand.sizes, record->sizes, sizeof record->sizes);
    if (!pf_node_input(marked, 0) || !pf_node_output(marked, 0) || pf_form_obstacle(pool))
        return false;
    if (record->dequantized_element == PF_UNDEFINED)
        return true;
    pool->dequantize = pf_value_producer(pf_node_input(marked, 0));
    pool->quantize = pf_value_only_user(pf_node_output(marked, 0));
    return pf_node_is(pool->dequantize, "DequantizeLinear") && pf_node_input(pool->dequantize, 0) &&
           pf_node_output(pool->dequantize, 0) && pf_element_is_real(record->dequantized_element) &&
           pf_node_is(pool->quantize, "QuantizeLinear") && pool->quantize->scope == marked->scope;
}

bool pf_recognise_record(const pf_search *search, pf_node *node, pf_site *site)
{
    pf_pool_record record;
    pf_pool pool;
    if (!pf_record_parse(node->proto->doc_string, search->scratch, &record) ||
        !pool_of_record(&record, node, &pool))
        return false;
    pf_value input = {.name = "\x01input"}, output = {.name = "\x01output"},
             indices = {.name = "\x01indices"};
    pool.input = &input;
    pool.output = &output;
    pool.indices = record.intent.indices != PF_INDICES_NONE ? &indices : NULL;
    pf_draft draft;
    pf_match match;
    if (!pf_form_write(record.form, &pool, search->scratch, &draft) ||
        !pf_match_draft(&draft, node, search->scratch, &match))
        return false;

    pool.input = match.input;
    pool.output = match.output;
    pool.indices = match.indices;
    if (pool.quantize) {
        /* After a rescale, the QuantizeLinear next to the pool is the form's own. */
        pool.quantize = pf_value_only_user(pool.output);
        if (!pf_node_is(pool.quantize, "QuantizeLinear") || pool.quantize->scope != node->scope)
            return false;
    }
    *site = (pf_site){.pool = pool, .origin = PF_ORIGIN_RECORD, .form = record.form};
    site->form_variant = record.variant;
    memcpy(site->form_sizes, record.sizes, sizeof record.sizes);
    for (size_t i = 0; i < match.nodes.count; i++)
        PF_PUSH(search->arena, &site->nodes, match.nodes.items[i]);
    return true;
}

/* The nodes were written for the record's sizes, but are predicted at the input's. */
static void describe_nodes(const pf_search *search, pf_site *site)
{
    pf_pool recorded = site->pool;
    recorded.variant = site->form_variant;
    size_t rank = recorded.intent.rank;
    pf_draft draft;
    bool same = pf_form_write(site->form, &recorded, search->scratch, &draft);
    for (size_t i = 0; same && i < rank; i++)
        same = draft.relies_on[i] == (site->form_sizes[i] != PF_DYNAMIC);
    memcpy(recorded.operand.sizes, site->form_sizes, sizeof site->form_sizes);
    if (!same && !pf_form_write(site->form, &recorded, search->scratch, &draft))
        return;
    site->usage.form = site->form->name;
    for (size_t i = 0; i < draft.usage.pools.count; i++)
        PF_PUSH(search->arena, &site->usage.pools, draft.usage.pools.items[i]);
    for (size_t i = 0; i < draft.usage.operators.count; i++)
        PF_PUSH(search->arena, &site->usage.operators, draft.usage.operators.items[i]);
}

void pf_describe_record(const pf_search *search, pf_site *site)
{
    const int64_t *sizes = site->pool.operand.sizes;
    size_t rank = site->pool.intent.rank;
    for (size_t i = 0; i < rank; i++) {
        if (site->form_sizes[i] == PF_DYNAMIC || site->form_sizes[i] == sizes[i])
            continue;
        site->flaw = PF_FLAW_STALE_SIZE;
        site->reason = pf_format(search->arena, "it was fixed for an input of %s, and now gets %s",
                                 pf_sizes_text(site->form_sizes, rank, search->scratch),
                                 pf_sizes_text(sizes, rank, search->scratch));
        return;
    }
    if (!pf_form_obstacle(&site->pool))
        describe_nodes(search, site);
}
