/* Whether nodes are valid at an opset, as far as its schemas tell. */
#ifndef POOLFIX_OP_FIT_H
#define POOLFIX_OP_FIT_H

#include "graph/patch.h"
#include "op/schema.h"

/* Whether it has every input that the schema requires, and no input or output beyond it. */
bool pf_node_has_ports(const pf_node *node, const pf_schema *schema);

/* Why a node of the standard domain is not valid at the opset, or NULL. A type that inference does
 * not know passes. */
const char *pf_node_misfit(const pf_node *node, int64_t opset, pf_arena *arena);
/* The same for the first such node of a patch, at the patch's opset. */
const char *pf_patch_misfit(const pf_patch *patch);

#endif
