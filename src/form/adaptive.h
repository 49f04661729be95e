/* What the forms of adaptive pools share.
 *
 * An adaptive pool is pooled one axis at a time. Its windows differ in length, so each is brought
 * to the same number of taps by repeating its last cell. A maximum does not notice that, and an
 * average splits the cell's weight among its copies. No window reads a cell of another, and no
 * weight is zero, so a NaN or an infinity stays where it is. */
#ifndef POOLFIX_FORM_ADAPTIVE_H
#define POOLFIX_FORM_ADAPTIVE_H

#include "form/draft.h"

enum {
    PF_MAX_TAPS = 1 << 16 /* of one axis, in a constant; beyond this, nodes compute them */
};

/* ---- Nodes (adaptive_nodes.c) ---- */

/* Writes the nodes of one tensor dimension, and names them after it. */
typedef struct pf_lane {
    pf_draft *draft;
    size_t dimension;
    const char *shape; /* the input's, once a node gives it; handed on from lane to lane */
} pf_lane;

/* How many tensor dimensions follow the lane's. */
size_t pf_lane_trailing(const pf_lane *lane);

const char *pf_lane_role(const pf_lane *lane, const char *what);
#define PF_LANE_NODE(lane, op_type, what, ...) \
    PF_PATCH_ADD(&(lane)->draft->patch, op_type, pf_lane_role(lane, what), __VA_ARGS__)
#define PF_LANE_OP(lane, op_type, what, ...) \
    (PF_LANE_NODE(lane, op_type, what, __VA_ARGS__)->output[0])

/* An int64 scalar. */
const char *pf_lane_number(const pf_lane *lane, const char *what, int64_t number);

/* The input's size in this dimension when the model runs, as a scalar. */
const char *pf_lane_size(pf_lane *lane);

/* 0, 1, ... below a scalar, along the last dimension. */
const char *pf_lane_range(const pf_lane *lane, const char *what, const char *limit);

/* The same along the first of `rank` dimensions. */
const char *pf_lane_column(const pf_lane *lane, const char *what, const char *limit, size_t rank);

/* Shapes a table of windows by taps so that it broadcasts against gathered cells. */
const char *pf_lane_align(const pf_lane *lane, const char *what, const char *table);

const char *pf_lane_gather(const pf_lane *lane, const char *what, const char *input,
                           const char *cells);

/* A Squeeze, Unsqueeze or Reduce node over `count` dimensions from `first` on. */
Onnx__NodeProto *pf_add_axes_node(pf_draft *draft, const char *op_type, const char *role,
                                  const char *input, size_t first, size_t count);

/* ---- Windows (adaptive_windows.c) ---- */

/* The windows of one axis at a static size, as `count` rows of `taps`. */
typedef struct pf_taps_table {
    int64_t count, taps;
    int64_t *cells;
    double *weights; /* each row adds up to 1, unless pads count */
    bool even;       /* all weights are equal */
} pf_taps_table;

/* False if the size is dynamic, the table too large, or a window empty. */
bool pf_tabulate_taps(pf_draft *draft, size_t axis, pf_taps_table *table);

/* The same as tensors, from the size that the input has when the model runs. */
typedef struct pf_computed_taps {
    const char *cells;
    const char *divisors; /* one over the weights, as int64; only for an average */
} pf_computed_taps;

pf_computed_taps pf_compute_taps(pf_lane *lane, size_t axis, const char *size);

/* ---- Whole pools (adaptive.c) ---- */

/* Whether the intent is adaptive, and of a kind that these forms know. */
bool pf_draft_is_adaptive(const pf_draft *draft);

bool pf_axis_is_untouched(const pf_axis *axis);

/* Whether a kernel and a stride give the windows of every adaptive axis, at its present size. */
bool pf_pool_is_regular(const pf_pool *pool);

/* Pools the strided axes alone. Adds nothing if they are all untouched. */
pf_stream pf_draft_strided_axes(pf_draft *draft, pf_stream input);

/* To float from a 16-bit type, in which weights and sums would be too coarse, and back. */
pf_stream pf_draft_widen(pf_draft *draft, pf_stream input);
pf_stream pf_draft_narrow(pf_draft *draft, pf_stream result);

#endif
