/* Describes a pool node as it stands in the file, for the prediction. */
#include "recognise/recognisers.h"

static bool pads_nothing(const pf_front_pad *front)
{
    for (size_t i = 0; i < PF_MAX_AXES; i++)
        if (front->begin[i] > 0 || front->end[i] > 0)
            return false;
    return true;
}

/* Moves the use's operand back across the Pad in front. */
static const pf_value *step_over_pad(const pf_search *search, const pf_value *input,
                                     pf_pool_use *use)
{
    size_t rank = use->attributes.rank;
    bool channels_last = use->operand.channels_last;
    pf_front_pad front = pf_front_pad_of(input, rank, channels_last, search->scratch);
    if (front.fill == PF_FILL_NONE)
        return NULL;
    const pf_value *unpadded = pf_node_input(input->producer, 0);
    use->front = front;
    use->operand = pf_operand_of(unpadded, rank, channels_last);
    return unpadded;
}

void pf_describe_pool_node(const pf_search *search, pf_site *site)
{
    const pf_pool *pool = &site->pool;
    const pf_value *input = pf_node_input(pool->node, 0);
    pf_pool_use use = {.dequantized = pool->dequantize};
    pf_pool_use_note_node(&use, pool->node->proto);
    pf_error unused;
    if (!input || use.op == PF_OP_NONE ||
        pf_intent_read(pool->node->proto, &use.attributes, &unused) != PF_READ)
        return;
    use.operand = pf_operand_of(input, use.attributes.rank, pool->operand.channels_last);
    const pf_value *unpadded = step_over_pad(search, input, &use);
    bool pad_is_the_pools = unpadded == pool->input && !pads_nothing(&use.front);

    /* A runtime that fuses an exporter's empty Pad goes on to the user's Pad before it. */
    if (use.front.fill == PF_FILL_ZERO && !use.front.shared && pads_nothing(&use.front)) {
        pf_pool_use further = use;
        if (step_over_pad(search, unpadded, &further) && further.front.fill == PF_FILL_ZERO &&
            !further.front.shared)
            use = further;
    }
    use.operand.shifted = pool->operand.shifted;
    use.operand.below_zero = pool->operand.below_zero;
    site->usage.meant = pad_is_the_pools ? &pool->intent : NULL;
    PF_PUSH(search->arena, &site->usage.pools, use);
}
