/* A single node: a pooling operator that poolfix reads, or one that it can only report. */
#include <inttypes.h>

#include "form/record.h"
#include "recognise/recognisers.h"
#include "shape/infer.h"

/* These have no windows for ceil_mode or padding to get wrong. */
static bool is_windowless(const char *op_type)
{
    return strstr(op_type, "Global") || strstr(op_type, "Roi") || strstr(op_type, "ROI") ||
           strstr(op_type, "npool");
}

/* This is asked of every node, and strstr is slow to start. */
static bool mentions_pool(const char *name)
{
    for (; *name; name++)
        if ((*name == 'P' || *name == 'p') && pf_starts_with(name + 1, "ool"))
            return true;
    return false;
}

/* The operator's name if it looks like a pool, else NULL. */
static const char *foreign_pool_name(const pf_search *search, const pf_node *node)
{
    const char *name = pf_or_empty(node->proto->op_type);
    if (pf_equal(name, "ATen"))
        name = pf_attribute_string(node->proto, "operator", "", search->scratch);
    return mentions_pool(name) && !is_windowless(name) ? name : NULL;
}

static pf_reading check_input(const pf_node *node, const pf_intent *intent, pf_error *error)
{
    const pf_value *input = pf_node_input(node, 0);
    int64_t rank = pf_value_rank(input);
    if (rank != PF_UNKNOWN && rank != (int64_t)intent->rank + 2) {
        pf_error_set(
            error, POOLFIX_ERROR_MODEL,
            "kernel_shape has length %zu, which needs an input of rank %zu, not %" PRId64 "%s",
            intent->rank, intent->rank + 2, rank,
            rank == (int64_t)intent->rank + 1 ? "; was it exported without a batch axis?" : "");
        /* A branch for another rank is no fault while it is not taken. */
        return node->scope == node->scope->graph->main ? PF_READ_INVALID : PF_READ_UNSUPPORTED;
    }
    size_t first = pf_operator_channels_last(node->proto) ? 1 : 2;
    for (size_t i = first; i < first + intent->rank; i++) {
        if (pf_value_size(input, i) <= PF_MAX_SIZE)
            continue;
        pf_error_set(error, POOLFIX_ERROR_MODEL,
                     "its input has size %" PRId64 ", at which window arithmetic would overflow",
                     pf_value_size(input, i));
        return PF_READ_INVALID;
    }
    return PF_READ;
}

/* Only PyTorch is known to mean the kernel by them. */
static void note_empty_strides(const pf_search *search, pf_site *site)
{
    site->flaw = PF_FLAW_EMPTY_STRIDES;
    site->reason = "strides is an empty list, which stands for the kernel in PyTorch, but which "
                   "ONNX does not allow";
    if (pf_equal(search->graph->model->proto->producer_name, "pytorch"))
        return;
    site->guess = site->reason;
    site->guessed = search->guess;
    site->certain = true;
}

static void read_node(const pf_search *search, pf_node *node, pf_site *site)
{
    pf_pool *pool = &site->pool;
    pool->op = pf_operator_of(node->proto);
    pool->input = pf_node_input(node, 0);
    pool->output = pf_node_output(node, 0);
    pool->operand.channels_last = pf_operator_channels_last(node->proto);
    if (pool->intent.indices != PF_INDICES_NONE && pf_value_is_used(pf_node_output(node, 1)))
        pool->indices = pf_node_output(node, 1);
    else
        pool->intent.indices = PF_INDICES_NONE;

    /* Whatever has become of nodes that poolfix wrote, they are no exporter's pattern. */
    if (!pf_record_present(node->proto->doc_string)) {
        if (pf_recognise_adaptive_kernel(search, site))
            return;
        pf_recognise_exporter_pad(search, site);
        if (site->origin == PF_ORIGIN_PLAIN && !site->guess)
            pf_recognise_baked_pads(search, site);
        pf_recognise_divisor(search, site);
    }
    if (pf_has_empty_strides(node->proto))
        note_empty_strides(search, site);
    if (site->nodes.count == 1)
        pf_recognise_quantized(search, site);
}

/* Baking ceil_mode can give a negative end pad. That is not valid ONNX, so if an exporter's
 * arithmetic explains it there is nothing else that it could mean. */
static bool read_with_negative_pads(const pf_search *search, pf_node *node, pf_site *site)
{
    pf_ints pads = pf_attribute_ints(node->proto, "pads");
    int64_t *valid = pf_copy(search->scratch, pads.items, pads.count, sizeof *valid);
    for (size_t i = pads.count / 2; i < pads.count; i++)
        valid[i] = valid[i] < 0 && valid[i] >= -PF_MAX_EXTENT ? 0 : valid[i];
    Onnx__NodeProto mended = *node->proto;
    pf_attribute_set_ints(search->scratch, &mended, "pads", valid, pads.count);

    pf_intent *intent = &site->pool.intent;
    pf_error unused;
    if (pads.count == 0 || pf_intent_read(&mended, intent, &unused) != PF_READ ||
        check_input(node, intent, &unused) != PF_READ)
        return false;
    for (size_t i = 0; i < intent->rank; i++)
        intent->axes[i].pad_end = pads.items[intent->rank + i];
    pf_search certain = *search;
    certain.guess = true;
    read_node(&certain, node, site);
    site->guess = NULL;
    site->guessed = false;
    site->flaw = PF_FLAW_BAKED_SIZE;
    site->reason = "ceil_mode was baked into a negative end pad, which ONNX does not allow";
    return site->origin == PF_ORIGIN_BAKED_PADS;
}

bool pf_recognise_plain(const pf_search *search, pf_node *node, pf_site **found, pf_error *error)
{
    bool is_known = pf_operator_of(node->proto) != PF_OP_NONE;
    const char *foreign = is_known ? NULL : foreign_pool_name(search, node);
    if (node->callee || (!is_known && !foreign))
        return true;
    pf_site *site = *found = PF_NEW(search->arena, pf_site);
    site->pool.node = node;
    PF_PUSH(search->arena, &site->nodes, node);
    if (foreign) {
        site->origin = PF_ORIGIN_UNREADABLE;
        site->reason = pf_format(search->arena, "poolfix does not know the operator %s", foreign);
        return true;
    }
    pf_reading reading = pf_intent_read(node->proto, &site->pool.intent, error);
    if (reading == PF_READ_INVALID && read_with_negative_pads(search, node, site))
        return true;
    if (reading == PF_READ)
        reading = check_input(node, &site->pool.intent, error);
    if (reading == PF_READ_INVALID) {
        pf_error_at_node(error, node);
        return false;
    }
    if (reading == PF_READ) {
        read_node(search, node, site);
    } else {
        site->origin = PF_ORIGIN_UNREADABLE;
        site->reason = pf_copy_string(search->arena, error->message);
    }
    return true;
}
