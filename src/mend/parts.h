/* What mends are written with. */
#ifndef POOLFIX_MEND_PARTS_H
#define POOLFIX_MEND_PARTS_H

#include "mend/mend.h"
#include "op/build.h"
#include "op/read.h"

/* Always false. A refusal stands even if the mend writes on. */
bool pf_mend_refuse(pf_mending *mending, const char *reason);

/* NULL for an input that is left out. */
const char *pf_mend_input(const pf_mending *mending, size_t slot);

/* An axis of the first input, counted from the front. Refuses if that cannot be told. */
bool pf_mend_axis(pf_mending *mending, int64_t axis, int64_t *from_front);

/* A scalar of the mending's element type. Refuses if that is unknown. */
const char *pf_mend_number(pf_mending *mending, const char *role, double value);
/* A tensor of that type, with one value in every cell. */
const char *pf_mend_filled(pf_mending *mending, const char *role, pf_ints dims, double value);
/* A binary operator with a scalar of that type on its right. */
const char *pf_mend_by(pf_mending *mending, const char *op_type, const char *role,
                       const char *input, double value);
/* The same with an int64. */
const char *pf_mend_by_int(pf_mending *mending, const char *op_type, const char *role,
                           const char *input, int64_t value);

/* Casts a tensor of the mending's element type, unless it has this one, which the mending takes. */
const char *pf_mend_retype(pf_mending *mending, const char *input, int32_t element);
/* float for a type of 16 bits, in which statistics would overflow; else the mending's. */
int32_t pf_mend_stash_type(const pf_mending *mending);

/* The size of an axis at run time, as a scalar. */
const char *pf_mend_size(pf_mending *mending, const char *input, int64_t axis);
/* 0, 1 and so on, below a scalar. */
const char *pf_mend_range(pf_mending *mending, const char *limit);
/* A matrix of int64 that holds each cell's column minus its row. The sizes are scalars. */
const char *pf_mend_diagonals(pf_mending *mending, const char *rows, const char *columns);
/* The mean over the axes from the node's `axis` on, which are kept. */
const char *pf_mend_trailing_mean(pf_mending *mending, const char *role, const char *input);

/* Adds a copy of `written`, which must not be NULL, with these inputs. */
Onnx__NodeProto *pf_mend_copy(pf_mending *mending, const char *const *inputs, size_t count);

/* Makes a tensor the node's output in this slot. */
void pf_mend_output(pf_mending *mending, size_t slot, const char *result);
/* The same for the first output. Always true, as a mend's last word. */
bool pf_mend_finish(pf_mending *mending, const char *result);

#endif
