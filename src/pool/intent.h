/* What PyTorch computes, apart from how a file writes it, and the windows that follow from it. */
#ifndef POOLFIX_POOL_INTENT_H
#define POOLFIX_POOL_INTENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PF_MAX_AXES = 3,
    PF_DYNAMIC = -1,                  /* in the place of a size */
    PF_OPSET_WITH_PYTORCHS_RULE = 22, /* before it, ONNX drops no window */
};

/* Within these bounds no window arithmetic overflows. Readers refuse what lies beyond them. */
#define PF_MAX_EXTENT ((int64_t)INT32_MAX) /* a kernel, span, stride, pad or adaptive size */
#define PF_MAX_SIZE ((int64_t)1 << 48)     /* an input's size on a pooled axis */

typedef enum pf_kind {
    PF_MAX,
    PF_AVERAGE,
    PF_LP,
} pf_kind;

typedef enum pf_auto_pad {
    PF_PAD_EXPLICIT,
    PF_PAD_VALID,
    PF_PAD_SAME_UPPER,
    PF_PAD_SAME_LOWER,
} pf_auto_pad;

typedef enum pf_indices {
    PF_INDICES_NONE,
    PF_INDICES_ROW_MAJOR,    /* ONNX's: into the whole flattened tensor */
    PF_INDICES_COLUMN_MAJOR, /* the same with storage_order=1 */
    PF_INDICES_PER_PLANE,    /* PyTorch's: row-major, from 0 again in each channel */
} pf_indices;

/* An axis is strided or adaptive. An adaptive one has kernel, stride and dilation 1, and no pads.
 */
typedef struct pf_axis {
    int64_t kernel, stride, dilation, pad_begin, pad_end;
    int64_t adaptive; /* the number of windows, or 0 for a strided axis */
} pf_axis;

typedef struct pf_intent {
    pf_kind kind;
    pf_auto_pad auto_pad; /* the axes' pads are 0 unless this is PF_PAD_EXPLICIT */
    pf_indices indices;
    bool ceil_mode;
    bool count_include_pad; /* only an average has it */
    int64_t divisor;        /* an average's divisor_override, or 0 */
    double p;               /* the norm of PF_LP, else 0 */
    size_t rank;            /* the number of pooled axes */
    pf_axis axes[PF_MAX_AXES];
} pf_intent;

/* The cells of one window that lie inside the input: `cells` of them, `step` apart. */
typedef struct pf_window {
    int64_t first, step, cells;
    int64_t divisor; /* this axis's factor in an average's divisor, without divisor_override */
} pf_window;

static inline int64_t pf_axis_span(const pf_axis *axis)
{
    return axis->dilation * (axis->kernel - 1) + 1;
}

/* Whether, with ceil_mode, there is a size at which the last window starts past the input. */
static inline bool pf_axis_can_drop_window(const pf_axis *axis)
{
    return axis->pad_end + axis->stride > pf_axis_span(axis);
}

static inline bool pf_intent_pads_same(const pf_intent *intent)
{
    return intent->auto_pad == PF_PAD_SAME_UPPER || intent->auto_pad == PF_PAD_SAME_LOWER;
}

bool pf_intent_equal(const pf_intent *left, const pf_intent *right);
bool pf_intent_is_adaptive(const pf_intent *intent);
bool pf_intent_is_dilated(const pf_intent *intent);
bool pf_intent_has_pads(const pf_intent *intent);
bool pf_intent_has_uneven_pads(const pf_intent *intent);

/* What SAME padding adds to an axis in all. Where this is negative, runtimes disagree. */
int64_t pf_same_total_pad(const pf_axis *axis, int64_t size);

/* The axis with the pads that auto_pad gives it at this size. */
pf_axis pf_axis_at(const pf_intent *intent, size_t axis, int64_t size);

/* Below 1 where the input is too small to pool. */
int64_t pf_window_count(const pf_intent *intent, size_t axis, int64_t size);
pf_window pf_window_at(const pf_intent *intent, size_t axis, int64_t size, int64_t index);

/* The end pad with which floor mode has the intent's windows at every size. An end pad as large as
 * the span has no such equal, and SAME padding has none either. */
int64_t pf_floor_end_pad(const pf_intent *intent, size_t axis);

/* How far the last window reaches past the input. Negative if it ends short. */
int64_t pf_overhang(const pf_intent *intent, size_t axis, int64_t size);

/* "L"; "H" and "W"; or "D", "H" and "W". */
const char *pf_axis_name(size_t rank, size_t axis);

#endif
