/* Puts the body of each local function in the place of its calls. */
#ifndef POOLFIX_OPSET_INLINE_H
#define POOLFIX_OPSET_INLINE_H

#include "graph/graph.h"

/* Afterwards the model has no functions, and the index no longer describes it. A name from a body
 * becomes "<call>/<name>". */
bool pf_inline_functions(pf_graph *graph, pf_error *error);

#endif
