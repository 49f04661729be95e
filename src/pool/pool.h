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

/* A Pad of the pooled axes by known amounts, which feeds a pool directly and so may be fused. */
typedef struct pf_front_pad {
    pf_fill fill;
    bool shared; /* something else reads its output too */
    int64_t begin[PF_MAX_AXES], end[PF_MAX_AXES];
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
    bool shifted;      /* quantized, with a zero point that may not be 0 */
    bool below_zero;   /* quantized, with a zero point that is known to be negative */
    bool is_input;     /* no node but a Pad produces it */
    int64_t batch, channels, sizes[PF_MAX_AXES];
} pf_operand;

/* Choices that any form can be written with. */
typedef struct pf_variant {
    /* Max(x, x) in front of the pool node, so that nothing fuses a Pad of zeros into it. */
    bool apart;
    /* An average's divisors are worked out when the model runs, even at a static size. */
    bool computed;
} pf_variant;

/* Where an adaptive axis gets its number of windows, if the model computes that as it runs. */
typedef struct pf_count_source {
    bool computed;
    const char *tensor; /* NULL to use the intent's number in its place */
    bool is_list;       /* with one item per axis; else a scalar */
} pf_count_source;

typedef struct pf_pool {
    pf_intent intent;
    pf_operator op; /* the operator that rewrites use */
    pf_operand operand;
    pf_variant variant;
    pf_count_source counts[PF_MAX_AXES]; /* only in a site that has a stand-in, and in that */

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

/* Such as "1x64x?x4". */
const char *pf_sizes_text(const int64_t *sizes, size_t count, pf_arena *arena);

#endif
