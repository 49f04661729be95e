/* What the mends that move cells, and those for any operator, are written with. */
#ifndef POOLFIX_MEND_MOVES_H
#define POOLFIX_MEND_MOVES_H

#include "mend/sizes.h"

enum {
    PF_MAX_PIECES = 64,            /* that one axis is cut into */
    PF_MAX_STORED_PLACES = 1 << 18 /* in a list of indices */
};

/* ---- The node itself ---- */

/* Whether a copy of the node can be written: it has no subgraph, and the opset stays. */
bool pf_mend_can_copy(const pf_mending *mending);
/* Such a copy, with a new name and new outputs. */
Onnx__NodeProto *pf_mend_like(pf_mending *mending, const char *role);

/* ---- Axes ---- */

typedef struct pf_axes {
    size_t count;
    int64_t items[PF_MAX_RANK]; /* counted from the front */
    bool is_stated, has_negative;
} pf_axes;

/* The node's `axis` or `axes`, or what their absence means. False if only a run can tell. */
bool pf_mend_read_axes(const pf_mending *mending, pf_axes *axes);
void pf_mend_set_axes(pf_mending *mending, Onnx__NodeProto *copy, pf_ints axes);
/* Whether the operator takes the axes from its `axis` on as one, as Softmax did up to opset 12. */
bool pf_takes_trailing_axes(const pf_node *node);
/* How many inputs, from the first on, have the axes that `axis` speaks of. */
size_t pf_count_data_inputs(const pf_node *node);
/* A Transpose's order. False unless it is one of `rank` axes. */
bool pf_read_order(const pf_node *node, size_t rank, int64_t *order);

/* ---- Indices ---- */

/* The integers in a tensor, if they are the same on every run and not too many. */
bool pf_mend_known_ints(pf_mending *mending, const pf_value *value, pf_ints *ints);
bool pf_mend_may_be_negative(pf_mending *mending, const pf_value *indices);
const char *pf_mend_as_int64(pf_mending *mending, const pf_value *indices);
/* Indices of int64, with `size` added to the negative ones. */
const char *pf_mend_from_front(pf_mending *mending, const char *indices, const char *size);
/* The same for a tensor of the graph, which is returned if it is known to hold such ones. */
const char *pf_mend_positive_indices(pf_mending *mending, const pf_value *indices, pf_dim size);
/* 0, 1 and so on, below `size`. */
const char *pf_mend_places(pf_mending *mending, pf_dim size);
/* For each cell of `grid` in turn, the sum of its places times the strides. */
const char *pf_mend_offsets(pf_mending *mending, const pf_shape *grid, const pf_dim *strides);
/* Of a GatherElements or a ScatterElements, each index as a place among all cells of the data. */
const char *pf_mend_cell_places(pf_mending *mending, const pf_shape *data, const pf_cells *indices);
/* Of a GatherND or a ScatterND, each tuple of indices as a place among the cells of the first
 * `depth` axes of the data. The first `batch` of them go with those of the indices. */
const char *pf_mend_row_places(pf_mending *mending, const pf_shape *data, const pf_cells *indices,
                               size_t batch, size_t depth);
/* The same as numbers, without a batch. False unless they are the same on every run. */
bool pf_mend_known_rows(pf_mending *mending, const pf_shape *data, const pf_cells *indices,
                        size_t depth, pf_ints *rows);

/* ---- Moves ---- */

/* A Concat, unless there is one part. */
const char *pf_mend_join(pf_mending *mending, const char *const *parts, size_t count, int64_t axis);
/* Adds Slices that hold these places of an axis to `parts`, which has room for PF_MAX_PIECES.
 * Refuses if that is not enough. */
void pf_mend_cut_out(pf_mending *mending, const char *input, int64_t axis, pf_ints places,
                     const char **parts, size_t *count);
/* Repeats each run of the cells behind `axis` of `shape`, by an Expand of a low rank. */
pf_cells pf_mend_repeat(pf_mending *mending, const pf_cells *cells, const pf_shape *shape,
                        size_t axis, pf_dim times);
/* Writes the node, an Expand or a Tile of these cells, by that means. */
bool pf_mend_grow(pf_mending *mending, pf_cells y);
/* Transposes cells that stand for `shape`, with no tensor of a high rank. A batch that stays first
 * is * never merged. `only_last_two` takes more steps, each of which swaps the last two axes. */
pf_cells pf_mend_permute(pf_mending *mending, pf_cells cells, const pf_shape *shape,
                         const int64_t *order, bool only_last_two);

/* ---- Slices and Pads ---- */

/* What a Slice does to one axis. */
typedef struct pf_axis_cut {
    int64_t axis, step;
    size_t place;            /* in the node's lists */
    bool has_start, has_end; /* false if only a run can tell it */
    int64_t start, end;
} pf_axis_cut;

/* How many there are, or 0 unless the axes and steps are known. */
size_t pf_mend_read_cuts(const pf_mending *mending, pf_axis_cut cuts[PF_MAX_RANK]);
/* The start for slot 1 and the end for slot 2, as a list of one int64. */
const char *pf_mend_bound(pf_mending *mending, const pf_axis_cut *cut, size_t slot);
/* A Slice that makes this cut on `axis`. */
const char *pf_mend_cut(pf_mending *mending, const char *input, const pf_axis_cut *cut,
                        int64_t axis);

/* A copy of the Pad, of another input, by amounts for all its axes. */
const char *pf_mend_pad_like(pf_mending *mending, const char *input, pf_ints amounts);

#endif
