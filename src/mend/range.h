/* Bounds on the cells of a tensor, as its type and the nodes in front of it tell them. */
#ifndef POOLFIX_MEND_RANGE_H
#define POOLFIX_MEND_RANGE_H

#include "graph/graph.h"

/* Operators whose first output has only cells of the inputs of its type, or zeros. */
#define PF_MOVERS                                                                              \
    "Compress Concat DepthToSpace Expand Flatten Gather GatherElements GatherND Identity Pad " \
    "Reshape Slice SpaceToDepth Squeeze Tile Transpose Trilu Unsqueeze"

typedef struct pf_cell_range {
    double low, high; /* infinite where a cell may be NaN */
    bool is_whole;
} pf_cell_range;

/* The size of an axis is taken to fit int32. */
pf_cell_range pf_cell_range_of(const pf_value *value, pf_arena *scratch);

/* Whether a Cast to this type changes no cell. */
bool pf_value_fits(const pf_value *value, int32_t element, pf_arena *scratch);

/* The input of the Cast that gives this value, if that Cast changes no cell. Else NULL. */
const pf_value *pf_before_exact_cast(const pf_value *value, pf_arena *scratch);

#endif
