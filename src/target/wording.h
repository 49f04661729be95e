/* Faults in words. Each function takes one fault for every axis, and speaks of the worst. */
#ifndef POOLFIX_TARGET_WORDING_H
#define POOLFIX_TARGET_WORDING_H

#include "target/compare.h"

/* Such as "in the first row and the last 2 columns". */
const char *pf_wrong_cells(const pf_axis_fault *faults, size_t rank, pf_arena *arena);

/* Such as "when H is odd or W mod 3 is 0 or 2". NULL if `outcome` shows at every size. */
const char *pf_faulty_sizes(const pf_axis_fault *faults, size_t rank, pf_outcome outcome,
                            pf_arena *arena);

#endif
