/* A step carries one node over one change of its operator. This is what steps work with. */
#ifndef POOLFIX_OPSET_STEP_H
#define POOLFIX_OPSET_STEP_H

#include "graph/patch.h"
#include "shape/infer.h"

/* A node on its way to the new opset. Nodes that a step adds must be valid from opset 19 to 22. */
typedef struct pf_carry {
    const pf_node *original; /* what inference knows hangs on its values */
    Onnx__NodeProto *node;   /* a copy, which the steps edit in turn */
    pf_patch *patch;         /* nodes added to it run before `node`, until that is placed */
    pf_arena *arena;         /* the model's */
    bool placed;
    bool in_place; /* for a node with subgraphs, which no patch can replace: the patch is dropped */
    const char *refusal; /* why the node cannot be carried over */
} pf_carry;

/* Returns false to refuse the node, by way of pf_carry_refuse. */
typedef bool pf_step_function(pf_carry *carry);

typedef struct pf_step {
    const char *op_type;
    int64_t opset; /* the first with the new signature or meaning */
    pf_step_function *apply;
} pf_step;

/* The next step after `previous`, which may be NULL, that a node needs to reach `opset`. */
const pf_step *pf_step_next(const pf_node *node, int64_t opset, const pf_step *previous);

bool pf_carry_refuse(pf_carry *carry, const char *format, ...) PF_PRINTF(2, 3);

/* Puts the node into the patch, and returns a new name for its first output. The nodes that are
 * added next lead from there to the old name, which pf_carry_finish gives to the last of them. */
const char *pf_carry_place(pf_carry *carry, const char *role);
void pf_carry_finish(pf_carry *carry, Onnx__NodeProto *last);

/* These add nodes to the patch and return the name of the result. */
#define PF_CARRY_ADD(carry, op_type, role, ...) \
    (PF_PATCH_ADD((carry)->patch, op_type, role, __VA_ARGS__)->output[0])
#define PF_CARRY_INTS(carry, role, ...)                                 \
    pf_patch_ints((carry)->patch, role, (const int64_t[]){__VA_ARGS__}, \
                  PF_COUNT(((const int64_t[]){__VA_ARGS__})))
/* A scalar with the element type of the node's first input, known or not. */
const char *pf_carry_scalar(pf_carry *carry, const char *role, float value);
/* Runs the node on its first input flattened to two dimensions at `axis`. */
void pf_carry_flattened(pf_carry *carry, int64_t axis);

/* inputs.c: an attribute becomes an input. */
pf_step_function pf_step_axes, pf_step_clip, pf_step_dft, pf_step_pad, pf_step_slice, pf_step_split,
    pf_step_top_k, pf_step_unsqueeze;
/* meaning.c */
pf_step_function pf_step_dropout_mask_type, pf_step_dropout_ratio, pf_step_erf, pf_step_grid_sample,
    pf_step_roi_align, pf_step_scatter, pf_step_softmax, pf_step_split_evenly;
/* normalise.c */
pf_step_function pf_step_batch_norm_spatial, pf_step_batch_norm_training, pf_step_group_norm;
/* resize.c */
pf_step_function pf_step_resize_coordinates, pf_step_resize_optional, pf_step_upsample,
    pf_step_upsample_scales;
/* scan.c */
pf_step_function pf_step_scan;

#endif
