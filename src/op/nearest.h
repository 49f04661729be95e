/* Which cell a nearest Resize picks. Where an output cell begins exactly at the edge of an input
 * cell, the answer hangs on how the scale was rounded. */
#ifndef POOLFIX_OP_NEAREST_H
#define POOLFIX_OP_NEAREST_H

#include "graph/graph.h"

typedef enum pf_nearest_rule {
    PF_NEAREST_AS_PYTORCH, /* times input over output, in float */
    PF_NEAREST_IN_FLOAT,   /* divided by output over input */
    PF_NEAREST_IN_DOUBLE,  /* times the reciprocal of output over input */
    PF_NEAREST_EXACT,
} pf_nearest_rule;

/* Whether it is interpolate(x, size=..., mode="nearest"), with static sizes on the axes that
 * change. */
bool pf_is_static_nearest(const pf_node *resize);

/* The input cell for output `cell` on an axis of such a node that changes. */
int64_t pf_nearest_cell(const pf_node *resize, size_t axis, pf_nearest_rule rule, int64_t cell);

/* Whether the rule picks another cell than PyTorch anywhere in such a node. */
bool pf_nearest_differs(const pf_node *resize, pf_nearest_rule rule);

/* Whether the node changes this axis. */
bool pf_resizes_axis(const pf_node *resize, size_t axis);

#endif
