/* NumPy's file of one array. */
#ifndef POOLFIX_PROBE_NPY_H
#define POOLFIX_PROBE_NPY_H

#include "table/array.h"

/* As float32. */
pf_text pf_npy_encode(const pf_array *array, pf_arena *arena);

/* Reads floats, integers and booleans in either byte order, by rows or by columns.
 * NULL, with the cause, for anything else. */
const pf_array *pf_npy_decode(const pf_text *file, pf_arena *arena, pf_error *error);

#endif
