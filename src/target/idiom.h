/* Up to opset 12, TorchScript writes interpolate(y, size=x.shape[2:]) in a way that some runtimes
 * fuse into one node, so that they never take its Shapes. */
#ifndef POOLFIX_TARGET_IDIOM_H
#define POOLFIX_TARGET_IDIOM_H

#include "graph/graph.h"

/* The x of such a Resize, or NULL for any other node. */
const pf_value *pf_resized_like(const pf_node *resize);

bool pf_serves_resize_like(const pf_node *shape);

/* Whether a dynamic size is read for more than to carry the batch through a Reshape or the like.
 * Any other wrong size may pass in silence; batch.h tells whether a wrong batch does. */
bool pf_computes_with_sizes(const pf_graph *graph);

#endif
