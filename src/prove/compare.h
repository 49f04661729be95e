/* Compares what the nodes give with the definition, at the sizes that the input has now. */
#ifndef POOLFIX_PROVE_COMPARE_H
#define POOLFIX_PROVE_COMPARE_H

#include "prove/definition.h"

typedef struct pf_comparison {
    pf_evaluator *evaluator;
    pf_definition definition;
    const pf_operation *values;
    const pf_operation *indices; /* may be NULL */
    double nothing;              /* the most that a maximum over no cells may be */
    pf_tally tally;              /* kept for its memory */
    pf_arena *scratch;
} pf_comparison;

/* Shapes the steps first. */
bool pf_compare_shapes(pf_comparison *comparison);
bool pf_compare_cell(pf_comparison *comparison, const pf_box *cell);

#endif
