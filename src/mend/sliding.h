/* A layer that slides a window over its input: a convolution or a pool. Mends read one, change
 * it, and write it again. */
#ifndef POOLFIX_MEND_SLIDING_H
#define POOLFIX_MEND_SLIDING_H

#include "mend/lengths.h"

enum {
    PF_SLIDING_AXES = 3,
    PF_MAX_TAPS = 1024, /* that are written out as nodes */
};

typedef struct pf_slide {
    int64_t kernel, stride, dilation;
    int64_t begin, end; /* pads, also where auto_pad or output_shape implies them */
    int64_t extra;      /* output_padding */
    int64_t from, to;   /* the sizes of the input and the output, or PF_UNKNOWN */
} pf_slide;

typedef struct pf_sliding {
    pf_mending *mending;
    pf_patch *patch;
    const char *op_type;
    const char *x, *weights, *bias;  /* NULL where it has none */
    int64_t groups, inputs, outputs; /* of all groups together; a pool's may be PF_UNKNOWN */
    size_t rank;
    pf_slide axes[PF_SLIDING_AXES];
} pf_sliding;

static inline int64_t pf_slide_span(const pf_slide *axis)
{
    return (axis->kernel - 1) * axis->dilation + 1;
}

/* False also for a pool with indices, or whose ceil_mode may matter: those have forms. */
bool pf_read_sliding(pf_mending *mending, pf_sliding *layer);

/* Whether it pads, strides or dilates on any axis, and the cells in its window. */
bool pf_sliding_pads(const pf_sliding *layer);
bool pf_sliding_strides(const pf_sliding *layer);
bool pf_sliding_dilates(const pf_sliding *layer);
int64_t pf_sliding_taps(const pf_sliding *layer);

/* All that follow return the name of the result. */

/* The layer as one node, with no attribute that is at its default. */
const char *pf_add_sliding(const pf_sliding *layer);
/* The input with the pads of its first `count` axes. */
const char *pf_add_margins(const pf_sliding *layer, size_t count, double fill);
/* The cells of a padded input that one tap of the kernel meets, on one axis. */
const char *pf_add_tap(const pf_sliding *layer, const char *padded, size_t axis, int64_t tap);
/* Every `step`th cell on one axis of the tensor. An `end` below 1 counts from the back. */
const char *pf_add_steps(pf_patch *patch, const char *x, size_t axis, int64_t start, int64_t end,
                         int64_t step);
/* Adds the layer's bias, if it has one. */
const char *pf_add_bias(const pf_sliding *layer, const char *y);

/* The lengths of a tensor that has the layer's batch, these channels, and its output's sizes on the
 * first `done` axes and its input's on the others. */
pf_lengths pf_sliding_lengths(const pf_sliding *layer, const char *tensor, int64_t channels,
                              size_t done);

/* A Conv with no Conv, and one of a channel to a group with no MatMul either. NULL if its window
 * is too large for that. */
const char *pf_add_conv_as_matmul(const pf_sliding *layer);
const char *pf_add_conv_as_products(const pf_sliding *layer);

#endif
