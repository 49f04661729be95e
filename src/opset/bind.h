/* Gives attribute references their values, where a step has to read them. */
#ifndef POOLFIX_OPSET_BIND_H
#define POOLFIX_OPSET_BIND_H

#include "graph/graph.h"

/* A local function whose references are read on the way to `opset` becomes one function for each
 * set of values that it is called with. The first keeps the name. If anything was bound, the index
 * no longer describes the model. */
bool pf_upgrade_bind(pf_graph *graph, int64_t opset, bool *bound, pf_error *error);

#endif
