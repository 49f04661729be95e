/* The attributes that a call hands to a local function. */
#ifndef POOLFIX_GRAPH_CALL_H
#define POOLFIX_GRAPH_CALL_H

#include "graph/attribute.h"

/* Gives a node of the function a new list of attributes, in which references have the call's
 * values, or else the function's defaults. A graph stays a reference, since it may read names of
 * the scope that it was written in. */
void pf_call_bind(pf_arena *arena, Onnx__NodeProto *node, const Onnx__NodeProto *call,
                  const Onnx__FunctionProto *function);

#endif
