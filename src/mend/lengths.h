/* Sizes that are numbers where they are static, and else computed as the model runs. Nodes that
 * measure what is never used do no harm: pf_mend_write drops them. */
#ifndef POOLFIX_MEND_LENGTHS_H
#define POOLFIX_MEND_LENGTHS_H

#include "mend/parts.h"
#include "shape/type.h"

typedef struct pf_length {
    int64_t number;
    const char *list; /* of one int64; NULL if it is the number */
} pf_length;

typedef struct pf_lengths {
    size_t rank;
    pf_length of[PF_MAX_RANK];
} pf_lengths;

#define PF_LENGTHS(...) \
    (&(const pf_lengths){PF_COUNT(((const pf_length[]){__VA_ARGS__})), {__VA_ARGS__}})

static inline pf_length pf_fixed(int64_t number)
{
    return (pf_length){number, NULL};
}

/* `known` is the size, or PF_UNKNOWN. */
pf_length pf_measure(pf_patch *patch, const char *tensor, size_t axis, int64_t known);
/* Of a value whose rank is known. */
pf_lengths pf_lengths_of(pf_patch *patch, const pf_value *value);
pf_length pf_length_times(pf_patch *patch, pf_length left, pf_length right);
pf_length pf_length_plus(pf_patch *patch, pf_length length, int64_t more);
/* Rounded up. */
pf_length pf_length_over(pf_patch *patch, pf_length length, int64_t divisor);
/* The product of those from `first` up to `end`. */
pf_length pf_cells_between(pf_patch *patch, const pf_lengths *lengths, size_t first, size_t end);

/* These return the name of a tensor: a list of int64, and a scalar of any type. */
const char *pf_build_shape(pf_patch *patch, const pf_lengths *lengths);
const char *pf_build_length(pf_patch *patch, pf_length length, int32_t element);

/* A Reshape, for where only the first axis can be empty, and only if the input's is. */
const char *pf_build_sized(pf_patch *patch, const char *role, const char *input,
                           const pf_lengths *lengths);
/* The same where any axis can be. Below opset 14 that may cost a copy. */
const char *pf_build_sized_or_empty(pf_patch *patch, const char *role, const char *input,
                                    const pf_lengths *lengths);

/* Whether its rank is known, and no static size is 0. */
bool pf_has_cells(const pf_value *value);

#endif
