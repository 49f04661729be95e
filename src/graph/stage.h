/* A patch indexed beside the graph, so that its nodes can be read as if it had been applied. */
#ifndef POOLFIX_GRAPH_STAGE_H
#define POOLFIX_GRAPH_STAGE_H

#include "graph/patch.h"

/* A scope of the patch's nodes. It has copies of the values at their edge, which know the users
 * that they would have once `replaced` had gone. The graph stays as it is. */
pf_scope *pf_stage_patch(const pf_patch *patch, const pf_nodes *replaced, pf_arena *arena);

#endif
