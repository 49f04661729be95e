/* Nodes that poolfix wrote. A record is trusted if the prover finds that the nodes around it
 * compute its intent, so it does not matter which release wrote them, or at which opset. */
#include "form/record.h"

#include "graph/fingerprint.h"
#include "prove/prove.h"
#include "recognise/recognisers.h"
#include "shape/infer.h"

enum {
    MAX_NODES = 1024, /* of one form */
    MAX_TRIES = 512,  /* of ends for one record; only a damaged file needs them all */
    MAX_CONSTANT = 1 << 20,
};

typedef struct trial {
    const pf_search *search;
    pf_site *site;
    size_t tries;
    /* Of the ends that are being tried. */
    pf_text key;
    pf_map visited;
    pf_nodes nodes;
    size_t visits;
} trial;

typedef struct visit {
    int64_t number;
    bool follows_input;
} visit;

static pf_operator operator_for(const pf_node *marked, pf_kind kind)
{
    static const pf_operator usual[] = {
        [PF_MAX] = PF_OP_MAX_POOL, [PF_AVERAGE] = PF_OP_AVERAGE_POOL, [PF_LP] = PF_OP_LP_POOL};
    pf_operator op = pf_operator_of(marked->proto);
    bool is_special = (op == PF_OP_NHWC_MAX_POOL && kind == PF_MAX) ||
                      (op == PF_OP_QLINEAR_AVERAGE_POOL && kind == PF_AVERAGE);
    return is_special ? op : usual[kind];
}

static bool may_be_in_form(const pf_node *node, const pf_node *marked)
{
    return pf_prover_reads(node) && node->scope == marked->scope &&
           (node == marked || !pf_record_present(node->proto->doc_string));
}

/* Adds all that the proof would read for a value to the key, and lists the nodes after the input.
 */
static bool walk(trial *state, const pf_value *value)
{
    pf_arena *scratch = state->search->scratch;
    const pf_pool *pool = &state->site->pool;
    pf_node *node = value == pool->input ? NULL : pf_value_producer(value);
    visit **slot = (visit **)pf_map_slot(scratch, &state->visited,
                                         !value ? ""
                                         : node ? node->proto->output[0]
                                                : value->name);
    visit *seen = *slot;
    PF_FINGERPRINT_NUMBERS(&state->key, seen ? seen->number : -1, value == pool->input,
                           node ? (int64_t)value->slot : -1);
    if (seen)
        return seen->follows_input;
    seen = *slot = PF_NEW(scratch, visit);
    *seen = (visit){(int64_t)state->visits++, value == pool->input};
    pf_constant constant;
    if (!value || value == pool->input)
        return seen->follows_input;
    if (pf_constant_of(value, MAX_CONSTANT, scratch, &constant)) {
        pf_fingerprint_constant(&state->key, &constant);
    } else if (node && may_be_in_form(node, pool->node) && state->visits < MAX_NODES) {
        pf_fingerprint_operator(&state->key, node->proto);
        for (size_t i = 0; i < node->proto->n_input; i++)
            seen->follows_input |= walk(state, node->inputs[i]);
        if (seen->follows_input)
            PF_PUSH(scratch, &state->nodes, node);
    } else {
        PF_FINGERPRINT_NUMBERS(&state->key, (int64_t)value->id);
    }
    return seen->follows_input;
}

static bool ends_are_proved(trial *state)
{
    static const bool answers[] = {false, true};
    const pf_search *search = state->search;
    const pf_pool *pool = &state->site->pool;
    if (state->tries++ >= MAX_TRIES)
        return false;
    *state = (trial){search, state->site, state->tries, .key.arena = search->scratch};
    PF_FINGERPRINT_NUMBERS(&state->key, pool->node->scope->opset, pool->op,
                           pool->dequantized_element);
    pf_intent_add_to_key(&pool->intent, &state->key);
    pf_operand_add_to_key(&pool->operand, &pool->front, &state->key);
    if (!walk(state, pool->output) || (pool->indices && !walk(state, pool->indices)))
        return false;
    const bool **known = (const bool **)pf_result_slot(search->arena, search->proofs, &state->key);
    if (!*known) {
        const pf_ends ends = {pool->input->name, pool->output->name,
                              pool->indices ? pool->indices->name : NULL};
        const bool relies_on[PF_MAX_AXES] = {true, true, true}; /* on each size that is recorded */
        *known = &answers[pf_prove_nodes(pool->node->scope, NULL, &ends, pool, relies_on,
                                         search->scratch)
                              .holds];
    }
    return **known;
}

static bool may_be(const pf_value *value, const pf_pool *pool, int32_t element)
{
    int64_t rank = pf_value_rank(value);
    int32_t own = pf_value_element(value);
    return (rank == PF_UNKNOWN || rank == (int64_t)pool->intent.rank + 2) &&
           (own == element || own == PF_UNDEFINED || element == PF_UNDEFINED);
}

/* Such a node changes nothing, so the proof would hold without it. */
static bool is_set_apart(const pf_value *value)
{
    const pf_node *node = value->producer;
    if (pf_node_is(node, "LeakyRelu"))
        return pf_attribute_float(node->proto, "alpha", 0) == 1;
    return pf_node_is(node, "Max") && node->proto->n_input == 2 && node->inputs[0] &&
           node->inputs[0] == node->inputs[1];
}

/* An Expand or a Mul by ones, as guards a form's sizes. The proof would hold without that too. */
static bool is_broadcast(const pf_value *value, pf_arena *scratch)
{
    const pf_node *node = value->producer;
    pf_constant ones;
    if (!pf_node_is(node, "Mul") ||
        !pf_constant_of(pf_node_input(node, 1), PF_MAX_GUARD_CELLS, scratch, &ones))
        return pf_node_is(node, "Expand");
    for (size_t i = 0; i < ones.count; i++)
        if (pf_constant_real(&ones, i) != 1)
            return false;
    return true;
}

/* Tries the values that lead to the marked node, the nearest first. */
static bool find_input(trial *state, const pf_pool_record *record)
{
    pf_pool *pool = &state->site->pool;
    int32_t element = pool->dequantize ? record->element : pf_value_element(pool->output);
    const pf_node *node = pool->node;
    bool awaits_guard = record->variant.guarded;
    for (int i = 0; i < MAX_NODES && may_be_in_form(node, pool->node);
         i++, node = pool->input->producer) {
        if (!(pool->input = pf_node_input(node, 0)))
            return false;
        bool is_guard = awaits_guard && is_broadcast(pool->input, state->search->scratch);
        awaits_guard = awaits_guard && !is_guard;
        if (is_guard || !may_be(pool->input, pool, element) ||
            (record->variant.apart && is_set_apart(pool->input)))
            continue;
        pool->operand = pf_operand_of(pool->input, pool->intent.rank, pool->operand.channels_last);
        pool->operand.non_negative = false;
        if (pool->operand.element == PF_UNDEFINED)
            pool->operand.element = record->element;
        memcpy(pool->operand.sizes, record->sizes, sizeof record->sizes);
        if (ends_are_proved(state))
            return true;
    }
    return false;
}

/* The marked node's outputs, and then those that follow, the nearest first. */
static pf_values values_after(const pf_node *marked, pf_arena *scratch)
{
    pf_values values = {0};
    pf_map listed = {0};
    for (size_t i = 0; i < marked->proto->n_output; i++)
        if (marked->outputs[i])
            PF_PUSH(scratch, &values, marked->outputs[i]);
    for (size_t i = 0; i < values.count && values.count < MAX_TRIES; i++) {
        const pf_nodes *users = &values.items[i]->users;
        for (size_t j = 0; j < users->count; j++) {
            pf_value *output = pf_node_output(users->items[j], 0);
            if (!output || !may_be_in_form(users->items[j], marked) ||
                pf_map_get(&listed, output->name))
                continue;
            *pf_map_slot(scratch, &listed, output->name) = output;
            PF_PUSH(scratch, &values, output);
        }
    }
    return values;
}

/* The prover sees through quantization, so a proof would also hold between the reals around a pool
 * of integers. */
static bool may_be_output(const pf_value *value, const pf_pool *pool)
{
    int32_t element = pf_value_element(value);
    return may_be(value, pool, PF_UNDEFINED) && element != PF_INT64 &&
           !(pool->op == PF_OP_QLINEAR_AVERAGE_POOL && pf_element_is_real(element));
}

static bool find_ends(trial *state, const pf_pool_record *record)
{
    pf_pool *pool = &state->site->pool;
    const pf_values after = values_after(pool->node, state->search->scratch);
    bool found = false;
    for (size_t i = 0; !found && i < after.count; i++) {
        pool->output = after.items[i];
        pool->quantize = pool->dequantize ? pf_value_only_user(pool->output) : NULL;
        bool is_requantized = pf_node_is(pool->quantize, "QuantizeLinear") &&
                              pool->quantize->scope == pool->node->scope;
        found = (!pool->dequantize || is_requantized) && may_be_output(pool->output, pool) &&
                find_input(state, record);
    }
    for (size_t i = 0; found && pool->intent.indices != PF_INDICES_NONE && i < after.count; i++) {
        pool->indices = after.items[i];
        if (pool->indices != pool->output && may_be(pool->indices, pool, PF_INT64) &&
            ends_are_proved(state))
            return true;
    }
    return found && pool->intent.indices == PF_INDICES_NONE;
}

/* A pool with the record's intent and sizes, but no input or outputs yet. */
static bool pool_of_record(const pf_pool_record *record, pf_node *marked, pf_pool *pool)
{
    *pool = (pf_pool){.intent = record->intent,
                      .op = operator_for(marked, record->intent.kind),
                      .operand.channels_last = pf_operator_channels_last(marked->proto),
                      .node = marked,
                      .dequantized_element = record->dequantized_element};
    memcpy(pool->operand.sizes, record->sizes, sizeof record->sizes);
    if (!pf_node_input(marked, 0) || !pf_node_output(marked, 0) || pf_form_obstacle(pool))
        return false;
    if (record->dequantized_element == PF_UNDEFINED)
        return true;
    pool->dequantize = pf_value_producer(pf_node_input(marked, 0));
    return pf_node_is(pool->dequantize, "DequantizeLinear") && pf_node_input(pool->dequantize, 0) &&
           pf_node_output(pool->dequantize, 0) && pf_element_is_real(record->dequantized_element);
}

bool pf_recognise_record(const pf_search *search, pf_node *node, pf_site *site)
{
    pf_pool_record record;
    if (!pf_record_parse(node->proto->doc_string, search->scratch, &record))
        return false;
    if (record.has_computed_count) {
        *site = (pf_site){.pool.node = node,
                          .origin = PF_ORIGIN_UNREADABLE,
                          .reason = "poolfix wrote it, for an output size that the model computes"};
        return true;
    }
    pf_site found = {.origin = PF_ORIGIN_RECORD, .form = record.form};
    trial state = {.search = search, .site = &found};
    if (!pool_of_record(&record, node, &found.pool) || !find_ends(&state, &record))
        return false;
    memcpy(found.form_sizes, record.sizes, sizeof record.sizes);
    for (size_t i = 0; i < state.nodes.count; i++)
        PF_PUSH(search->arena, &found.nodes, state.nodes.items[i]);
    *site = found;
    return true;
}

void pf_check_recorded_sizes(const pf_search *search, pf_site *site)
{
    const int64_t *sizes = site->pool.operand.sizes;
    size_t rank = site->pool.intent.rank;
    for (size_t i = 0; i < rank; i++) {
        if (site->form_sizes[i] == PF_DYNAMIC || site->form_sizes[i] == sizes[i])
            continue;
        site->flaw = PF_FLAW_STALE_SIZE;
        site->reason = pf_format(search->arena,
                                 "its nodes were written for an input of %s, and it now gets %s",
                                 pf_sizes_text(site->form_sizes, rank, search->scratch),
                                 pf_sizes_text(sizes, rank, search->scratch));
        return;
    }
}
