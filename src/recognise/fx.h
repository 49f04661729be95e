/* The PyTorch call behind a node, which the dynamo exporter keeps in the node's metadata:
 *     %y : [num_users=1] = call_function[target=torch.ops.aten.op.default](args = (%x, [2, 2]),
 *                                                                          kwargs = {a: 1}) */
#ifndef POOLFIX_RECOGNISE_FX_H
#define POOLFIX_RECOGNISE_FX_H

#include "graph/attribute.h"
#include "graph/graph.h"

/* The call's text, or NULL. Nodes that came from one call have the same. */
const char *pf_fx_call(const pf_node *node);

/* The ATen operator, such as "avg_pool2d". Empty if there is none. */
const char *pf_fx_operator(const char *call, pf_arena *arena);

/* An argument, given by position or keyword, that is an integer or a list of them. */
bool pf_fx_ints(const char *call, size_t position, const char *keyword, pf_arena *arena,
                pf_ints *ints);

#endif
