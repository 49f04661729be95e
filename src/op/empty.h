/* Reshapes that are right for a tensor without cells too. In a plain one a 0 stands for the input's
 * size on that axis, and a -1 has no solution beside it. All return the name of the result. */
#ifndef POOLFIX_OP_EMPTY_H
#define POOLFIX_OP_EMPTY_H

#include "op/build.h"

/* The size of each axis, PF_UNKNOWN where it is dynamic. None if the rank is unknown. */
pf_ints pf_sizes_of(const pf_value *value, pf_arena *arena);

/* Keeps the first `kept` axes of an input of these sizes, and deals the rest out to an axis of
 * `groups` and a last one. With 0 for `groups` there is only the last. */
const char *pf_build_regroup(pf_patch *patch, const char *role, const char *input, pf_ints sizes,
                             size_t kept, int64_t groups);

/* The input's cells in a tensor that a plain Reshape takes to `shape`, a list of `rank` sizes in
 * which a 0 means 0. It costs a copy. */
const char *pf_build_matching_zeros(pf_patch *patch, const char *input, const char *shape,
                                    size_t rank);

#endif
