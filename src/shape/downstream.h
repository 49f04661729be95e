/* Which values follow from which. */
#ifndef POOLFIX_SHAPE_DOWNSTREAM_H
#define POOLFIX_SHAPE_DOWNSTREAM_H

#include "graph/graph.h"

/* The inputs of every scope and the outputs of every node, scope by scope in the file's order. */
pf_values pf_all_values(const pf_graph *graph, pf_arena *arena);

/* By value id: whether it is one of `sources` or is computed from one, also by way of subgraphs
 * and calls. The search leaves out the values, other than sources, of which `stops` holds. That
 * may be NULL. */
bool *pf_mark_downstream(const pf_graph *graph, const pf_values *sources,
                         bool (*stops)(const pf_value *value), pf_arena *arena);

#endif
