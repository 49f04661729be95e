/* The cells around positions that the model computes, and their weights. */
#ifndef POOLFIX_MEND_INTERPOLATION_H
#define POOLFIX_MEND_INTERPOLATION_H

#include "mend/parts.h"

/* Each is its number of cells. */
typedef enum pf_interpolation {
    PF_NEAREST_CELL = 1,
    PF_LINEAR = 2,
    PF_CUBIC = 4,
} pf_interpolation;

typedef struct pf_weighted_cell {
    const char *cell;   /* a whole number of the position's type, which may lie outside */
    const char *weight; /* NULL for the nearest cell */
} pf_weighted_cell;

/* By the `mode` of a Resize or a GridSample. */
pf_interpolation pf_read_interpolation(const pf_mending *mending);

/* For PF_LINEAR and PF_CUBIC, with positions of the mending's type. `sharpness` is cubic_coeff_a.
 */
void pf_find_neighbours(pf_mending *mending, const char *position, pf_interpolation mode,
                        double sharpness, pf_weighted_cell *found);

/* The cubic's weight of a cell at a distance of up to 1. */
const char *pf_add_near_weight(pf_mending *mending, const char *distance, double sharpness);
/* And of one at 1 + `beyond`, up to 2. `left` is 1 - `beyond`. */
const char *pf_add_far_weight(pf_mending *mending, const char *beyond, const char *left,
                              double sharpness);

#endif
