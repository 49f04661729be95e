/* What a target makes of one node. */
#ifndef POOLFIX_TARGET_PREDICT_H
#define POOLFIX_TARGET_PREDICT_H

#include "target/runtime.h"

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
    pf_outcome feared;       /* what is often so, where the outcome is that nothing is known */
    bool is_mostly_right;    /* so that a refusal would be worse */
    bool is_right_as_traced; /* wrong values, but only at sizes other than the traced one */
} pf_prediction;

/* A pooling node should compute what its attributes say under PyTorch's rule, with a Pad in front
 * as data. Where that Pad is the pool's own, `meant` is what the two compute together; else it is
 * NULL. The cost does not grow with the tensor's size. */
pf_prediction pf_predict(const pf_target *target, const pf_query *query, const pf_intent *meant,
                         pf_arena *arena);
/* The same, for any target that gives this answer. */
pf_prediction pf_predict_from(pf_answer answer, const pf_query *query, const pf_intent *meant,
                              pf_arena *arena);

/* Of two equally bad ones, the first. */
pf_prediction pf_worse_prediction(pf_prediction first, pf_prediction second);

/* How many windows a target computes on one axis, where the operand has this size. Negative if it
 * refuses the node. */
int64_t pf_target_window_count(const pf_target *target, const pf_query *query, size_t axis,
                               int64_t size, pf_arena *arena);

/* One of those windows: its cells in the operand, without those of a Pad, and its divisor. */
pf_window pf_target_window_at(const pf_target *target, const pf_query *query, size_t axis,
                              int64_t size, int64_t index, pf_arena *arena);

#endif
