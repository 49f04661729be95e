/* A size as a function of the inputs' dynamic axes, known by its values at a run of sizes. That
 * tells two spellings of one function from two functions that agree only at some sizes. */
#ifndef POOLFIX_RESHAPE_CURVE_H
#define POOLFIX_RESHAPE_CURVE_H

#include "shape/dim.h"

enum {
    PF_CURVE_POINTS = 96 /* more than the strides before a size usually multiply to */
};

typedef struct pf_curve {
    int64_t values[PF_CURVE_POINTS];
} pf_curve;

/* Starts out zeroed but for the algebra. */
typedef struct pf_curves {
    pf_algebra *algebra;
    pf_map by_size, by_values;
} pf_curves;

/* The first value that variable `number` takes, to be used as its example. */
int64_t pf_curve_start(size_t number);

/* Equal curves are equal in memory. NULL for a size with an unknown in it. */
const pf_curve *pf_curve_of(pf_curves *curves, pf_dim size);

#endif
