/* The sizes that dynamo declares, such as "2*((height - 1)//4) + 4". */
#ifndef POOLFIX_RESHAPE_FORMULA_H
#define POOLFIX_RESHAPE_FORMULA_H

#include "shape/dim.h"

/* `symbols` maps each name to a pf_dim. False for another name, or for what is no such formula. */
bool pf_read_formula(const char *text, const pf_map *symbols, pf_algebra *algebra, pf_dim *size);

#endif
