/* Runs a pool on numbers, with PyTorch's windows or with those of a runtime. */
#ifndef POOLFIX_PROBE_WINDOWS_H
#define POOLFIX_PROBE_WINDOWS_H

#include "table/array.h"
#include "target/view.h"

typedef struct pf_pooled {
    const pf_array *values; /* NaN for a window with nothing in it, which may give anything */
    const pf_array *indices;
} pf_pooled;

/* `input` goes into the Pad in front, if the view has one. The view must not refuse its size. */
pf_pooled pf_run_windows(const pf_view *view, const pf_array *input, pf_arena *arena);

#endif
