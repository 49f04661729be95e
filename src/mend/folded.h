#ifndef POOLFIX_MEND_FOLDED_H
#define POOLFIX_MEND_FOLDED_H

#include "graph/graph.h"

/* The contents of a value that is the same on every run, as a runtime would compute them. NULL if
 * that cannot be done, or they are more than `max_cells`. */
Onnx__TensorProto *pf_fold(const pf_value *value, size_t max_cells, pf_arena *arena);

#endif
