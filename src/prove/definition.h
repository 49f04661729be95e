/* PyTorch's definition of a pool, written apart from the geometry that the forms use. */
#ifndef POOLFIX_PROVE_DEFINITION_H
#define POOLFIX_PROVE_DEFINITION_H

#include "pool/pool.h"
#include "prove/evaluator.h"

/* One dimension of the pool's input. Batch and channel have windows of one cell. */
typedef struct pf_defined_dim {
    const pf_intent *intent;
    pf_axis axis;
    bool pooled;
    const char *name;
} pf_defined_dim;

typedef struct pf_definition {
    const pf_intent *intent;
    size_t rank;
    pf_defined_dim dims[PF_MAX_AXES + 2];
} pf_definition;

pf_definition pf_define(const pf_intent *intent, bool channels_last);

/* Below 1 where PyTorch refuses the size. */
int64_t pf_defined_count(const pf_defined_dim *dim, int64_t size);
/* No smaller size has a window. */
int64_t pf_defined_smallest_size(const pf_defined_dim *dim);
/* How the windows repeat. It follows no dimension where they do not. */
pf_tracked_dim pf_defined_pattern(const pf_defined_dim *dim, size_t position);

/* The input cells of one output cell, and what an average divides their sum by. */
typedef struct pf_defined_cell {
    pf_box window;
    double divisor;
} pf_defined_cell;

pf_defined_cell pf_defined_cell_at(const pf_definition *definition, const pf_operation *input,
                                   const pf_box *cell);

/* The number that the intent's indices give to an input cell. */
double pf_defined_index(const pf_definition *definition, const pf_operation *input,
                        const pf_box *cell);

#endif
