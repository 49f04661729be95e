/* A runtime that tries made-up sizes keeps a batch of 1 as the result of each Shape. */
#ifndef POOLFIX_TARGET_BATCH_H
#define POOLFIX_TARGET_BATCH_H

#include "graph/graph.h"

/* Whether it is a Reshape whose target has a dynamic size. */
bool pf_reshapes_by_size(const pf_node *node);

/* Whether a larger batch then gives a wrong result, with no node that fails on it. The graph must
 * have its types, and keeps them. */
bool pf_hides_made_up_batch(pf_graph *graph);

#endif
