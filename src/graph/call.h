/* The attributes that a call hands to a local function. */
#ifndef POOLFIX_GRAPH_CALL_H
#define POOLFIX_GRAPH_CALL_H

#include "base/text.h"
#include "graph/attribute.h"

/* The call's attribute, else the function's default, else NULL. */
Onnx__AttributeProto *pf_call_argument(const Onnx__NodeProto *call,
                                       const Onnx__FunctionProto *function, const char *name);

/* Extends a key so that calls with equal keys have equal arguments. `argument` may be NULL. */
void pf_call_add_to_key(pf_text *key, const Onnx__AttributeProto *argument);

#endif
