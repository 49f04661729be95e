/* Tensors in memory, whatever their element type, and ONNX's operators on them. */
#ifndef POOLFIX_TABLE_ARRAY_H
#define POOLFIX_TABLE_ARRAY_H

#include "shape/type.h"

enum {
    PF_MAX_TABLE_CELLS = 1 << 25
};

typedef struct pf_array {
    int32_t element;
    size_t rank, count;
    int64_t dims[PF_MAX_RANK];
    double *cells;    /* in row-major order */
    double precision; /* the relative error of the coarsest type that it went through */
    bool computed;    /* it comes from a formula, so it was not learned as it stands */
} pf_array;

/* array.c */

/* Zeros. NULL for more than PF_MAX_TABLE_CELLS, or a negative size. */
pf_array *pf_array_new(pf_arena *arena, int32_t element, size_t rank, const int64_t *dims);
/* The same cells, not copied, under other sizes. */
pf_array *pf_array_regroup(pf_arena *arena, const pf_array *array, size_t rank,
                           const int64_t *dims);
pf_array *pf_array_cut(pf_arena *arena, const pf_array *array, size_t axis, int64_t start,
                       int64_t length);
pf_array *pf_array_transpose(pf_arena *arena, const pf_array *array, const size_t *order);
/* The cells in axes `first` up to `end`. */
size_t pf_array_span(const pf_array *array, size_t first, size_t end);
bool pf_array_repeats_along(const pf_array *array, size_t axis);

/* How an axis of a result walks over the cells of its source. It starts over after `period`. */
typedef struct pf_walk {
    int64_t step, period;
} pf_walk;
/* Fills `result`, beginning at cell `start` of `source`. False if a walk leaves the source. */
bool pf_array_walk(const pf_array *source, int64_t start, const pf_walk *walks, pf_array *result);
/* Fills `result` with copies of `source`, as Expand and Tile do. */
bool pf_array_repeat(const pf_array *source, pf_array *result);

/* compute.c */

/* Fills `result`, which has the type and sizes of the node's output. False for an operator that
 * tables are not made with, and for operands that do not fit. Inputs that are left out are NULL. */
bool pf_compute(const Onnx__NodeProto *node, const pf_array *const *inputs, pf_array *result,
                pf_arena *arena);
bool pf_can_compute(const Onnx__NodeProto *node);

/* evaluate.c */

/* The contents of a value that depends on no data. `types` has, by value id, the types of the
 * nodes' outputs at the traced size, or is NULL for their own. `*spent` counts the cells of all
 * calls. NULL if it cannot be computed, or only with too much memory or time. */
const pf_array *pf_evaluate(const pf_value *value, const pf_type *const *types, size_t *spent,
                            pf_arena *arena);

#endif
