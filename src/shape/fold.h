/* What elementwise operators make of single items. Whatever is not certain gives an unknown. */
#ifndef POOLFIX_SHAPE_FOLD_H
#define POOLFIX_SHAPE_FOLD_H

#include "shape/step.h"

/* `element` is that of the operands. */
pf_dim pf_fold_unary(pf_step *step, int32_t element, pf_dim item);
pf_dim pf_fold_arithmetic(pf_step *step, const char *op_type, int32_t element, pf_dim left,
                          pf_dim right);
pf_dim pf_fold_comparison(pf_step *step, int32_t element, pf_dim left, pf_dim right);
pf_dim pf_fold_cast(pf_step *step, int32_t from, int32_t to, pf_dim item);

/* The item of `operand` that broadcasting takes to item `index` of `result`. */
pf_dim pf_broadcast_item(const pf_type *operand, const pf_type *result, size_t index);

#endif
