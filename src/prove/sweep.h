/* Chooses the sizes and cells to compare, and says what follows from them. */
#ifndef POOLFIX_PROVE_SWEEP_H
#define POOLFIX_PROVE_SWEEP_H

#include "prove/compare.h"

/* `sizes` has one entry per dimension of the input: its size, or PF_DYNAMIC. The claim is for all
 * sizes of the evaluator's dynamic dimensions. Returns how far the nodes were found right, or NULL
 * with the evaluator's failure set and the input left at the size that failed. */
const char *pf_sweep(pf_comparison *comparison, const int64_t *sizes);

#endif
