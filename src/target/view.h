/* One pooling node as a runtime takes it, and the windows that the runtime then computes. */
#ifndef POOLFIX_TARGET_VIEW_H
#define POOLFIX_TARGET_VIEW_H

#include "target/runtime.h"

/* Which cells count towards an average's divisor. */
typedef enum pf_counting {
    PF_COUNT_DATA,
    PF_COUNT_PADS,      /* PyTorch's count_include_pad */
    PF_COUNT_KERNEL,    /* the cells that ceil_mode adds, too */
    PF_COUNT_WRONG_PAD, /* as if `pads` were listed axis by axis */
} pf_counting;

typedef struct pf_view {
    pf_behaviours behaviours;
    pf_intent pool;
    pf_front_pad front; /* what the runtime leaves of the Pad in front */
    pf_counting counting;
    bool divides;     /* the divisor shows in the result */
    bool fused;       /* the Pad in front has been added to the pool's pads */
    pf_cause misread; /* an attribute that the runtime takes for something else */
} pf_view;

/* One axis at one size. */
typedef struct pf_line {
    pf_intent rule;        /* of rank 1, with explicit pads; it places and counts each window */
    int64_t before, after; /* cells that a Pad adds to the `size` of the operand */
    int64_t size, windows;
    const char *refusal; /* NULL unless the runtime refuses this size */
} pf_line;

/* A window in terms of the operand, wherever its padding came from. */
typedef struct pf_line_window {
    pf_window data;
    int64_t filled; /* cells of the Pad in front */
} pf_line_window;

pf_view pf_view_of(pf_behaviours behaviours, const pf_query *query);

/* The intent under PyTorch's rule, with `front` as data. */
pf_view pf_view_exact(const pf_intent *intent, const pf_front_pad *front);

pf_line pf_view_line(const pf_view *view, size_t axis, int64_t size);
pf_line_window pf_line_window_at(const pf_line *line, int64_t index);

#endif
