/* One node's turn in the inference: what a rule may read, and how it gives its results. */
#ifndef POOLFIX_SHAPE_STEP_H
#define POOLFIX_SHAPE_STEP_H

#include "shape/type.h"

enum {
    PF_MAX_LIST = 2 * PF_MAX_RANK,
    PF_LIST_SLOTS = 4, /* the inputs that an observer can replace */
};

typedef struct pf_list {
    bool given;   /* the node has it */
    bool counted; /* its length is known; items that are not known are unknowns */
    size_t count;
    pf_dim items[PF_MAX_LIST];
} pf_list;

typedef struct pf_step {
    struct pf_inference *inference;
    const struct pf_observer *observer; /* the inference's */
    pf_algebra *algebra;
    pf_node *node;
    const Onnx__NodeProto *proto; /* with attribute references bound */
    int64_t opset;
    const pf_type **inputs;                 /* NULL where the node leaves one out */
    const pf_type **outputs;                /* NULL where nothing is known */
    const pf_list *replaced[PF_LIST_SLOTS]; /* by an observer, for pf_step_list */
    bool understood;                        /* there is a rule for the operator */
    bool conditional;                       /* it lies in a branch that may not be taken */
    const char *conflict;                   /* why the node cannot run on these inputs, or NULL */
} pf_step;

/* Lets a caller watch the inference, and steer it. Any of the functions may be NULL. */
typedef struct pf_observer {
    void *context;
    /* The type of an input of the main graph, or NULL for the declared one. */
    const pf_type *(*input)(void *context, const pf_value *input);
    /* True to pass over a node, whose outputs it has then given their types. */
    bool (*settle)(void *context, pf_node *node);
    /* These may replace the step's inputs, and its outputs. */
    void (*before)(void *context, pf_step *step);
    void (*after)(void *context, pf_step *step);
    /* Two sizes differ in form, yet the node needs them equal, or with `broadcast` one of them 1.
     * They are not both numbers. Returns the size that results. */
    pf_dim (*equate)(void *context, pf_step *step, pf_dim left, pf_dim right, bool broadcast);
} pf_observer;

/* As pf_infer_shapes, but it takes no size from a declaration other than an input's. */
bool pf_infer_observed(pf_graph *graph, pf_algebra *algebra, const pf_observer *observer,
                       pf_error *error);

static inline bool pf_has_input(const pf_step *step, size_t slot)
{
    return slot < step->proto->n_input && step->inputs[slot];
}

/* Never NULL. */
static inline const pf_type *pf_in(const pf_step *step, size_t slot)
{
    return pf_has_input(step, slot) ? step->inputs[slot] : &pf_any_type;
}

static inline void pf_out(pf_step *step, size_t slot, const pf_type *type)
{
    if (slot < step->proto->n_output)
        step->outputs[slot] = type;
}

/* These set the first output and return it. With NULL for `dims` the sizes are unknown. */
pf_type *pf_out_shaped(pf_step *step, int32_t element, size_t rank, const pf_dim *dims);
pf_type *pf_out_like(pf_step *step, const pf_type *type, int32_t element);
void pf_out_unranked(pf_step *step, int32_t element);

/* The size that results where the node needs two sizes to be equal, or to broadcast. */
pf_dim pf_same(pf_step *step, pf_dim left, pf_dim right);
pf_dim pf_broadcast(pf_step *step, pf_dim left, pf_dim right);
pf_type *pf_broadcast_types(pf_step *step, const pf_type *left, const pf_type *right,
                            int32_t element);

/* A list of integers that is an attribute in old opsets and an input in new ones. `attribute` may
 * be NULL. */
pf_list pf_step_list(const pf_step *step, const char *attribute, size_t slot);

/* Counts a negative axis from the end. False if it is out of range. */
bool pf_resolve_axis(int64_t axis, size_t rank, size_t *resolved);
bool pf_step_axis(const pf_step *step, int64_t fallback, size_t rank, size_t *axis);
/* False unless all are known, in range and distinct. A list that is not given stands for the first
 * `count` axes; one that is must have that many. `axes` has room for PF_MAX_RANK. */
bool pf_resolve_axes(const pf_list *list, size_t count, size_t rank, size_t *axes);

/* The bounds of a Slice. False unless its axes are known. A stride that is not known is 0. */
typedef struct pf_slicing {
    pf_list starts, ends;
    size_t count, axes[PF_MAX_RANK];
    int64_t strides[PF_MAX_RANK];
} pf_slicing;
bool pf_read_slicing(const pf_step *step, pf_slicing *slicing);

/* The amounts of a Pad: `count` at the beginning, then as many at the end. */
typedef struct pf_padding {
    pf_list pads;
    size_t count, axes[PF_MAX_RANK];
} pf_padding;
bool pf_read_padding(const pf_step *step, pf_padding *padding);

/* An item that a node takes for a size. */
pf_dim pf_as_size(pf_step *step, pf_dim item);

#endif
