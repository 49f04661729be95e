/* Shapes whose sizes may be dynamic, and the nodes that give a tensor such a shape. */
#ifndef POOLFIX_MEND_SIZES_H
#define POOLFIX_MEND_SIZES_H

#include "mend/parts.h"
#include "shape/type.h"

enum {
    PF_LOW_RANK = 4,              /* the highest that every device takes */
    PF_MAX_COPIED_CELLS = 1 << 22 /* of a constant that a mend stores anew */
};

typedef struct pf_shape {
    size_t rank;
    pf_dim dims[PF_MAX_RANK];
} pf_shape;

/* A tensor and the shape that it has. `value` is NULL for one of the patch. */
typedef struct pf_cells {
    const char *name;
    pf_shape shape;
    const pf_value *value;
} pf_cells;

/* False if the value is NULL, or its rank is unknown. */
bool pf_shape_of(const pf_value *value, pf_shape *shape);
bool pf_cells_of(const pf_value *value, pf_cells *cells);
bool pf_shapes_are_equal(const pf_shape *left, const pf_shape *right);
/* How many sizes only a run can tell. */
size_t pf_count_dynamic(const pf_shape *shape);
/* With axes of size 1 in front, as a broadcast adds them. */
pf_shape pf_shape_at_rank(const pf_shape *shape, size_t rank);

/* The cells in the axes from `first` up to `end`. */
pf_dim pf_mend_span(pf_mending *mending, const pf_shape *shape, size_t first, size_t end);
/* Those axes as one, at `*axis`, between the batch and the merged others: four axes at most. */
pf_shape pf_mend_around(pf_mending *mending, const pf_shape *shape, size_t first, size_t end,
                        size_t *axis);

/* Sizes as a list of int64, and one as a scalar. Dynamic ones come from tensors in front of the
 * node, if possible from those of a low rank. These refuse if none of them tells a size. */
const char *pf_mend_sizes(pf_mending *mending, const pf_dim *sizes, size_t count);
const char *pf_mend_scalar_size(pf_mending *mending, pf_dim size);

/* Whether the node only gives its first input another shape. It may be NULL. */
bool pf_node_reshapes(const pf_node *node);
/* Whether it is a Reshape whose list has no 0 that is meant to copy a size. It may be NULL. */
bool pf_reshape_needs_no_input_size(const pf_node *node);
/* The same cells before the nodes that only reshaped them. */
pf_cells pf_cells_before_reshapes(pf_cells cells);

/* A Reshape, whose shape is stored if that can be. `pf_mend_reshape_in_full` states every size. */
const char *pf_mend_reshape(pf_mending *mending, const pf_cells *cells, const pf_shape *shape);
const char *pf_mend_reshape_in_full(pf_mending *mending, const pf_cells *cells,
                                    const pf_shape *shape);
/* The cells in this shape by the least work: as they are, from before a Reshape, or stored anew. */
const char *pf_mend_shaped(pf_mending *mending, const pf_cells *cells, const pf_shape *shape);
/* With axes of size 1 in front. */
const char *pf_mend_at_rank(pf_mending *mending, const pf_cells *cells, size_t rank);
/* Makes the cells the node's output in this slot, in that output's shape. */
bool pf_mend_shaped_output(pf_mending *mending, size_t slot, const pf_cells *cells);

/* A copy of a stored constant, with `dims` for its sizes unless that is NULL. NULL for any other
 * value, and for a very large one. */
const char *pf_mend_stored_anew(pf_mending *mending, const pf_value *value, const pf_ints *dims);

#endif
