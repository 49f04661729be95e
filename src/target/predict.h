/* What a target makes of the nodes that write one pool. */
#ifndef POOLFIX_TARGET_PREDICT_H
#define POOLFIX_TARGET_PREDICT_H

#include "pool/pool.h"
#include "target/target.h"

/* One pooling node, and as much of its surroundings as runtimes care about. */
typedef struct pf_pool_use {
    pf_operator op;
    pf_intent attributes; /* as the node states them */
    pf_operand operand;   /* what goes into the Pad in front, or else into the node */
    pf_front_pad front;
    bool dequantized; /* it stands between DequantizeLinear and QuantizeLinear */
    /* Whether the node has these attributes at all. Some runtimes have defaults of their own. */
    bool states_ceil_mode, states_counting;
} pf_pool_use;

/* The nodes of one pool, as they are in the file or as a form would write them. */
typedef struct pf_usage {
    const char *form; /* NULL for nodes that poolfix did not write */
    size_t rank;
    pf_operand operand; /* the whole pool's input */
    PF_VECTOR(pf_pool_use) pools;
    PF_VECTOR(const char *) operators; /* the op_type of every other node */

    /* Usually NULL: each pooling node should then compute what its attributes say under PyTorch's
     * rule, with a Pad in front as data. Otherwise there is one pooling node, and it and its Pad
     * together should compute this intent on `operand`. */
    const pf_intent *meant;
} pf_usage;

/* From best to worst. */
typedef enum pf_outcome {
    PF_RIGHT,
    PF_WRONG_VALUES,
    PF_WRONG_SHAPE,
    PF_REFUSED,
} pf_outcome;

typedef enum pf_cause {
    PF_CAUSE_NONE,
    PF_CAUSE_EXTRA_WINDOW,
    PF_CAUSE_MISSING_WINDOW,
    PF_CAUSE_DIVISOR,
    PF_CAUSE_FUSED_PAD,
    PF_CAUSE_DILATION,
    PF_CAUSE_MISREAD_PADS,
    PF_CAUSE_INDICES,
    PF_CAUSE_LARGE_PAD,   /* refused: a pad is as large as the kernel */
    PF_CAUSE_UNSUPPORTED, /* refused for another reason */
} pf_cause;

typedef struct pf_prediction {
    pf_outcome outcome; /* the worst at any size that the input can have, but see below */
    pf_cause cause;
    int64_t sizes[PF_MAX_AXES]; /* for a wrong shape: the output's sizes, or PF_DYNAMIC */
    const char *detail;         /* such as "in the last row", or why it is refused; may be NULL */
    const char *when;           /* such as "when H is odd"; NULL if at every size */

    /* The fields above leave out dynamic sizes below the window's span. Some runtimes refuse those
     * for nearly every ceil_mode pool, yet few models meet them. This is the worst outcome there.
     */
    pf_outcome when_small;
} pf_prediction;

/* Sets `op`, and which attributes the node states. */
void pf_pool_use_note_node(pf_pool_use *use, const Onnx__NodeProto *node);

/* The cost does not grow with the tensor's size. Text is allocated only for a fault. */
pf_prediction pf_predict(size_t target, const pf_model_facts *facts, const pf_usage *usage,
                         pf_arena *arena);

/* How many windows a target computes on one axis, where the operand has this size. Negative if it
 * refuses the node. */
int64_t pf_target_window_count(size_t target, const pf_model_facts *facts, const pf_pool_use *use,
                               size_t axis, int64_t size);

/* One of those windows: its cells in the operand, without those of a Pad, and its divisor. */
pf_window pf_target_window_at(size_t target, const pf_model_facts *facts, const pf_pool_use *use,
                              size_t axis, int64_t size, int64_t index);

#endif
