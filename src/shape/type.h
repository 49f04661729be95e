/* What is known about a tensor: its element type, its sizes and, if it is small, its contents. */
#ifndef POOLFIX_SHAPE_TYPE_H
#define POOLFIX_SHAPE_TYPE_H

#include "graph/constant.h"
#include "shape/dim.h"

enum {
    PF_MAX_RANK = 16,  /* a higher rank counts as unknown */
    PF_MAX_ITEMS = 64, /* the contents of a larger tensor are not followed */
};

typedef struct pf_type {
    int32_t element; /* PF_UNDEFINED if unknown */
    bool ranked;
    size_t rank; /* 0 unless it is ranked */
    pf_dim *dims;
    /* The contents in row-major order, or NULL. A real number is held by its bits: see pf_real. */
    pf_dim *items;
    size_t count;
    /* The tensors of a sequence, or NULL. A sequence has no element type or rank of its own. */
    const struct pf_type **parts;
    size_t part_count;
} pf_type;

/* Nothing is known of it. */
extern const pf_type pf_any_type;

pf_type *pf_type_unranked(pf_algebra *algebra, int32_t element);
/* `dims` is copied; NULL stands for unknown sizes. */
pf_type *pf_type_new(pf_algebra *algebra, int32_t element, size_t rank, const pf_dim *dims);
/* The same sizes in a list of its own, without the contents. */
pf_type *pf_type_like(pf_algebra *algebra, const pf_type *type, int32_t element);
/* Networks repeat their sizes. Gives an equal type if one is at hand, and then uses the memory of
 * `fresh` again: nothing else may point to that. */
const pf_type *pf_type_share(pf_algebra *algebra, pf_type *fresh);
/* A list of int64 with these contents. */
pf_type *pf_type_of_list(pf_algebra *algebra, const pf_dim *items, size_t count);
pf_type *pf_type_of_tensor(pf_algebra *algebra, pf_model *model, const Onnx__TensorProto *tensor);
/* What a declaration says. It may be NULL. */
pf_type *pf_type_declared(pf_algebra *algebra, const Onnx__ValueInfoProto *info);
/* What holds for both. */
const pf_type *pf_type_join(pf_algebra *algebra, const pf_type *left, const pf_type *right);

/* Makes room for the contents. False unless the sizes are numbers and the tensor is small. */
bool pf_type_reserve_items(pf_algebra *algebra, pf_type *type);
bool pf_type_is_static(const pf_type *type);
/* Whether its contents are known, and all numbers. */
bool pf_type_is_constant(const pf_type *type);

/* The declared shape of a tensor, or NULL. `info` may be NULL. */
Onnx__TensorShapeProto *pf_declared_shape(const Onnx__ValueInfoProto *info);
/* Whether it is a number. Some tools write -1 for a dynamic axis. */
bool pf_declared_size(const Onnx__TensorShapeProto__Dimension *dim, int64_t *size);
/* Whether the declaration has another rank than the type, or another number on some axis. */
bool pf_type_contradicts(const pf_type *type, const Onnx__ValueInfoProto *info);

pf_dim pf_real(double value);
/* An item that is a number, whether `element` is real or not. */
double pf_item_real(int32_t element, pf_dim item);

/* Such as "1x3x?x?". */
const char *pf_type_text(const pf_type *type, pf_arena *arena);

#endif
