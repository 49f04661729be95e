/* A line in an input's doc_string, which keeps poolfix from repairing the same constants twice:
 *     poolfix-sizes/1                      no constant holds a leaked size
 *     poolfix-sizes/1 fitted=1x3xHxW       and they all suit this shape of the input */
#ifndef POOLFIX_RESHAPE_MARK_H
#define POOLFIX_RESHAPE_MARK_H

#include "graph/graph.h"

/* Replaces an earlier mark. The shape is the one that the input declares. */
void pf_mark_input(Onnx__ValueInfoProto *input, bool fitted, pf_arena *arena);

bool pf_has_marked_input(const pf_graph *graph);

/* False again once another tool has changed the shape. */
bool pf_input_is_fitted(const Onnx__ValueInfoProto *input, pf_arena *arena);

#endif
