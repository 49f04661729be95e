/* Which cell a nearest Resize picks. Where an output cell begins exactly at the edge of an input
 * cell, the answer hangs on how the scale was rounded. */
#ifndef POOLFIX_OP_NEAREST_H
#define POOLFIX_OP_NEAREST_H

#include "graph/graph.h"
#include "shape/type.h"

typedef enum pf_nearest_rule {
    PF_NEAREST_IN_FLOAT,  /* divided by the scale, or else by output over input */
    PF_NEAREST_IN_DOUBLE, /* times the reciprocal of output over input */
    PF_NEAREST_EXACT,     /* times input over output */
    PF_NEAREST_RULES,
} pf_nearest_rule;

/* An axis whose size changes, or may. */
typedef struct pf_resized_axis {
    size_t axis;
    pf_dim from, to;
    int64_t times, over; /* the fraction that the scale_factor was; 0 where sizes are given */
} pf_resized_axis;

typedef struct pf_nearest {
    size_t count;
    pf_resized_axis axes[PF_MAX_RANK];
} pf_nearest;

/* False unless the node is interpolate(x, mode="nearest"), with sizes or with plain scales. */
bool pf_read_nearest(const pf_node *resize, pf_nearest *nearest);

static inline bool pf_is_static_axis(const pf_resized_axis *axis)
{
    return !axis->from.term && !axis->to.term;
}

/* The input cell that PyTorch copies to output `cell` on a static axis. */
int64_t pf_nearest_cell(const pf_resized_axis *axis, int64_t cell);

/* Whether PyTorch's output has the size that the fraction gives, whatever the input's size. */
bool pf_fraction_gives_size(const pf_resized_axis *axis);

/* Sizes at which a rule picks another cell than PyTorch. `from` is 0 if there are none. */
typedef struct pf_nearest_miss {
    int64_t from, to;
    bool is_dynamic;
} pf_nearest_miss;

/* The first miss of each rule. None for a node that pf_read_nearest turns down. */
void pf_find_nearest_misses(const pf_node *resize, pf_nearest_miss misses[PF_NEAREST_RULES]);

#endif
