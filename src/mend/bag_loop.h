/* The Loop that dynamo writes for an EmbeddingBag. It pools the rows from each offset to the next,
 * and collects the results in a sequence. */
#ifndef POOLFIX_MEND_BAG_LOOP_H
#define POOLFIX_MEND_BAG_LOOP_H

#include "graph/graph.h"

typedef struct pf_bag_loop {
    const char *pooling;     /* ReduceSum, ReduceMean or ReduceMax */
    const pf_value *rows;    /* a matrix */
    const pf_value *offsets; /* one more than there are bags */
} pf_bag_loop;

/* False unless this ConcatFromSequence joins what such a Loop has collected. The last bag of a mean
 * is divided by all rows that are left, and that of a maximum takes them all. */
bool pf_read_bag_loop(const pf_node *join, pf_arena *scratch, pf_bag_loop *bags);

#endif
