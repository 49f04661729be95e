/* How the dynamic sizes of a node's operands meet. Compilers that work sizes out as formulas need
 * to see for themselves that they are equal. */
#ifndef POOLFIX_TARGET_MEETING_H
#define POOLFIX_TARGET_MEETING_H

#include "graph/graph.h"

/* As the condition `dynamic_sizes` names it. */
const char *pf_meeting_word(const pf_node *node);

#endif
