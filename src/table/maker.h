/* Builds a table from ONNX's operators. An operator whose operands are all known is computed at
 * once, so the same steps give a constant for a pinned size, and nodes for a dynamic one. */
#ifndef POOLFIX_TABLE_MAKER_H
#define POOLFIX_TABLE_MAKER_H

#include "graph/patch.h"
#include "shape/step.h"
#include "table/array.h"

typedef struct pf_maker {
    pf_patch *patch;
    pf_algebra *algebra;
    pf_arena *scratch;
    /* Adds what computes a list of sizes, not all numbers, and returns its name. */
    const char *(*write_sizes)(void *context, const pf_list *sizes);
    void *context;
    bool failed; /* the opset lacks an operator, or a step is too large */
} pf_maker;

typedef struct pf_made {
    int32_t element;
    pf_list shape;
    const pf_array *array; /* if it is known */
    const char *name;      /* once it is in the patch */
} pf_made;

#define PF_SHAPE(...) \
    (&(const pf_list){.count = PF_COUNT(((pf_dim[]){__VA_ARGS__})), .items = {__VA_ARGS__}})

/* These two add nothing to the patch, so they may be arguments of any call. */
pf_made *pf_make_known(pf_maker *maker, const pf_array *array);
pf_made *pf_make_real(pf_maker *maker, double value);

/* A list of one number. */
pf_made *pf_make_size(pf_maker *maker, pf_dim size, int32_t element);
/* The list 0, 1, ... of int64, below `count`. */
pf_made *pf_make_range(pf_maker *maker, pf_dim count);

pf_made *pf_make_unary(pf_maker *maker, const char *op_type, pf_made *operand);
pf_made *pf_make_binary(pf_maker *maker, const char *op_type, pf_made *left, pf_made *right);
pf_made *pf_make_choice(pf_maker *maker, pf_made *condition, pf_made *yes, pf_made *no);
pf_made *pf_make_cast(pf_maker *maker, pf_made *operand, int32_t element);
pf_made *pf_make_reshape(pf_maker *maker, pf_made *operand, const pf_list *shape);
pf_made *pf_make_expand(pf_maker *maker, pf_made *operand, const pf_list *shape);
/* `indices` is a list. */
pf_made *pf_make_gather(pf_maker *maker, pf_made *operand, size_t axis, pf_made *indices);
pf_made *pf_make_concat(pf_maker *maker, pf_made *const *parts, size_t count, size_t axis);
/* `left` is a matrix, and `right` one or a stack of them. */
pf_made *pf_make_product(pf_maker *maker, pf_made *left, pf_made *right);

/* Its name in the patch, to which a known piece is added as a constant. */
const char *pf_made_name(pf_maker *maker, pf_made *piece);

#endif
