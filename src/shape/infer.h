/* Shape and type inference over a whole model. */
#ifndef POOLFIX_SHAPE_INFER_H
#define POOLFIX_SHAPE_INFER_H

#include "graph/constant.h"

enum {
    PF_UNKNOWN = -1
};

/* Sets `type` on every value, again if it had one. Pools follow PyTorch's rule, and a value whose
 * `pool` is set takes the shape that this pool's intent gives its input. A value in a function
 * gets what holds for all calls. What cannot be inferred is unknown; only a cycle is an error. */
bool pf_infer_shapes(pf_graph *graph, pf_error *error);

/* Types the values of a staged patch, from those of the graph that it reads. */
void pf_infer_stage(pf_scope *stage, pf_arena *arena);

/* These accept NULL, and values that were added since the inference. */

/* PF_UNDEFINED if unknown. */
int32_t pf_value_element(const pf_value *value);
/* PF_UNKNOWN if unknown. */
int64_t pf_value_rank(const pf_value *value);
/* PF_UNKNOWN unless the size is the same on every run. */
int64_t pf_value_size(const pf_value *value, size_t axis);
/* The product of its sizes. PF_UNKNOWN unless all are known, and it fits. */
int64_t pf_value_cells(const pf_value *value);
/* Whether it is the same on every run: stored, or left by an optimiser that folds constants. */
bool pf_value_is_constant(const pf_value *value);
/* The contents of a small integer tensor, if they are the same on every run. */
bool pf_value_ints(const pf_value *value, pf_arena *arena, pf_ints *ints);
/* The one number in a tensor, if it is the same on every run. */
bool pf_value_scalar(const pf_value *value, pf_arena *arena, double *scalar);

#endif
