/* What the cases of operator_recipes.c should give. It knows their operators only as they use them.
 */
#ifndef POOLFIX_PROBE_REFERENCE_H
#define POOLFIX_PROBE_REFERENCE_H

#include "table/array.h"

/* The result of the last node. The graph must have its types, and static sizes. */
const pf_array *pf_reference(const pf_graph *graph, const pf_array *const *inputs, pf_arena *arena);

#endif
