/* One pooling step of a graph: an intent, and the values that it runs between. */
#ifndef POOLFIX_POOL_POOL_H
#define POOLFIX_POOL_POOL_H

#include "pool/operator.h"

typedef enum pf_fill {
    PF_FILL_NONE, /* there is no Pad */
    PF_FILL_ZERO,
    PF_FILL_NEGATIVE_ZERO,
    PF_FILL_LOWEST, /* or minus infinity */
    PF_FILL_OTHER,  /* another constant */
    PF_FILL_EDGE,
} pf_fill;

/* Amounts for both ends of each pooled axis. */
typedef struct pf_margins {
    int64_t begin[PF_MAX_AXES], end[PF_MAX_AXES];
} pf_margins;

static inline bool pf_margins_any(const pf_margins *margins)
{
    return memcmp(margins, &(pf_margins){0}, sizeof *margins) != 0;
}

/* A Pad of the pooled axes by known amounts, which feeds a pool and so may be fused. */
typedef struct pf_front_pad {
    pf_fill fill;
    bool shared; /* something else reads its output too */
    pf_margins margins;
    bool loosely_shared; /* but only nodes that an optimiser may drop, or merge with the pool */
} pf_front_pad;

/* Whether some runtime or optimiser may take the Pad for the pool's own padding. */
static inline bool pf_front_pad_is_fusable(const pf_front_pad *front)
{
    return (front->fill == PF_FILL_ZERO || front->fill == PF_FILL_NEGATIVE_ZERO) && !front->shared;
}

/* What is known of the tensor that is pooled. Sizes are PF_DYNAMIC where they are not fixed. */
typedef struct pf_operand {
    int32_t element; /* PF_UNDEFINED if unknown */
    bool channels_last;
    bool non_negative; /* as after a Relu */
    int64_t batch, channels, sizes[PF_MAX_AXES];
} pf_operand;

/* Choices that any form can be written with. */
typedef struct pf_variant {
    /* A node that changes nothing stands in front of the pool node, so that nothing fuses a Pad of
     * zeros into it. */
    bool apart;
    /* An average's divisors are worked out when the model runs, even at a static size. */
    bool computed;
    /* Nodes that rely on a size get one in front that fails at any other. */
    bool guarded;
    /* Only nodes that outlast a quantizer and a converter to float16, where there is a choice. */
    bool convertible;
} pf_variant;

/* Where an adaptive axis gets its number of windows, if the model computes that as it runs. */
typedef struct pf_count_source {
    bool computed;
    const char *tensor;
    bool is_list; /* with one item per axis; else a scalar */
} pf_count_source;

typedef struct pf_pool {
    pf_intent intent;
    pf_operator op; /* the operator that rewrites use */
    pf_operand operand;
    pf_variant variant;
    pf_count_source counts[PF_MAX_AXES]; /* only in a stand-in, as is `unbatched` */
    bool unbatched; /* the values lack the batch dimension that `operand` has */

    pf_node *node; /* gives the pool its name, and is the model for a rewritten pool node */
    pf_value *input, *output;
    pf_value *indices; /* NULL exactly if the intent has none */

    /* The user's own Pad that produces `input`, if any. It is data, and no part of the intent. */
    pf_front_pad front;

    /* For a pool between DequantizeLinear and QuantizeLinear with one scale each. `input` is then
     * the quantized tensor, and `operand` describes it. `output` is what `quantize` reads. */
    pf_node *dequantize, *quantize;
    int32_t dequantized_element;
} pf_pool;

/* Where pooled axis `axis` lies among the tensor's dimensions. */
static inline size_t pf_tensor_axis(const pf_operand *operand, size_t axis)
{
    return axis + (operand->channels_last ? 1 : 2);
}

static inline bool pf_has_computed_count(const pf_pool *pool)
{
    return pool->counts[0].tensor || pool->counts[1].tensor || pool->counts[2].tensor;
}

/* These extend a fingerprint. */
void pf_intent_add_to_key(const pf_intent *intent, pf_text *key);
void pf_operand_add_to_key(const pf_operand *operand, const pf_front_pad *front, pf_text *key);

/* Such as "1x64x?x4". */
const char *pf_sizes_text(const int64_t *sizes, size_t count, pf_arena *arena);

#endif
