/* What a Resize does on each axis, for its mends. */
#ifndef POOLFIX_MEND_RESIZING_H
#define POOLFIX_MEND_RESIZING_H

#include "mend/interpolation.h"
#include "mend/lengths.h"

typedef struct pf_stretch {
    size_t axis;
    size_t item;      /* its place among the scales or the sizes */
    int64_t from, to; /* or PF_UNKNOWN */
    double scale;     /* 0 where sizes are given */
} pf_stretch;

typedef struct pf_resizing {
    pf_mending *mending;
    pf_patch *patch;
    pf_interpolation mode;
    const char *coordinates, *rounding; /* coordinate_transformation_mode and nearest_mode */
    bool antialias, excludes_outside;
    size_t rank, count;
    pf_stretch axes[PF_MAX_RANK]; /* those whose size changes, or may; at least one */
} pf_resizing;

bool pf_read_resizing(pf_mending *mending, pf_resizing *job);
/* Whether it changes no size, and so no cell. */
bool pf_resize_is_idle(pf_mending *mending);

#endif
