/* What the mends of arithmetic, reductions and norms share. */
#ifndef POOLFIX_MEND_ARITHMETIC_H
#define POOLFIX_MEND_ARITHMETIC_H

#include "mend/parts.h"

static inline bool pf_element_is_integer(int32_t element)
{
    return pf_element_size(element) > 0 && element != PF_BOOL && !pf_element_is_real(element);
}

/* Whether the node is one of these standard operators, separated by spaces. It may be NULL. */
bool pf_node_is_among(const pf_node *node, const char *op_types);
/* The node that gives a value, past those that change nothing. NULL if none does. */
const pf_node *pf_maker_of(const pf_value *value, pf_arena *arena);

/* The axes that a reduction, a Softmax or a norm runs over, in order and counted from the front.
 * False if they cannot be told, or there are none. */
bool pf_read_reduced_axes(const pf_node *node, pf_arena *arena, pf_ints *axes);
/* The product of those sizes. PF_UNKNOWN unless all are static. */
int64_t pf_cells_along(const pf_value *value, pf_ints axes);

const char *pf_mend_reduce(pf_mending *mending, const char *op_type, const char *role,
                           const char *input, pf_ints axes, bool keeps_axes);
/* Ends the mend of a reduction whose result still has the axes, whether it should or not. */
bool pf_mend_finish_reduction(pf_mending *mending, const char *result, pf_ints axes);
/* For a tensor of the first input's rank, which must be known. It undoes itself. */
const char *pf_mend_swap_with_last(pf_mending *mending, const char *input, int64_t axis);

/* A constant's cells in another type, or else a Cast of the value. */
const char *pf_mend_converted(pf_mending *mending, const pf_value *value, int32_t element);

/* What a norm does after it has normalised: its scale and its bias, if it has them. */
const char *pf_mend_affine(pf_mending *mending, const char *normalised);

#endif
