/* A step carries one node over one change of its operator. This is what steps work with. */
#ifndef POOLFIX_OPSET_STEP_H
#define POOLFIX_OPSET_STEP_H

#include "legalise/proposal.h"
#include "op/build.h"
#include "op/read.h"

/* A node on its way to the new opset. Steps write for the opset of the patch. */
typedef struct pf_carry {
    const pf_node *original; /* what inference knows hangs on its values */
    Onnx__NodeProto *node;   /* a copy, which the steps edit in turn */
    pf_patch *patch;         /* nodes added to it run before `node`, until that is placed */
    pf_arena *arena;         /* the model's */
    const pf_target_set *targets;
    bool placed;
    bool in_place; /* for a node with subgraphs, which no patch can replace: the patch is dropped */
    const char *refusal; /* why the node cannot be carried over */
} pf_carry;

/* Returns false to refuse the node, by way of pf_carry_refuse. */
typedef bool pf_carrier(pf_carry *carry);

/* An operator across one boundary between opsets. */
typedef struct pf_change {
    const char *op_type;
    int64_t opset;         /* the first with the new signature or meaning */
    pf_carrier *up, *down; /* NULL where a node needs no more than to fit the schema */
} pf_change;

/* The next step after `previous`, which may be NULL, that a node needs to reach `opset`. */
const pf_change *pf_change_next(const pf_node *node, int64_t opset, const pf_change *previous);

/* The same on the way down. */
const pf_change *pf_change_back(const pf_node *node, int64_t opset, const pf_change *previous);

/* Starts `*patch` too. */
pf_carry pf_carry_start(pf_node *node, int64_t opset, const pf_target_set *targets,
                        pf_patch *patch);
/* Whether the steps have changed nothing. */
bool pf_carry_is_idle(const pf_carry *carry);
/* Puts the node into the patch, unless a step has. */
void pf_carry_close(pf_carry *carry);

bool pf_carry_refuse(pf_carry *carry, const char *format, ...) PF_PRINTF(2, 3);

/* Puts the node into the patch, and returns a new name for its first output. The nodes that are
 * added next lead from there to the old name, which pf_carry_finish gives to the last of them. */
const char *pf_carry_place(pf_carry *carry, const char *role);
void pf_carry_finish(pf_carry *carry, Onnx__NodeProto *last);

/* Adds a constant to the patch and returns its name. */
#define PF_CARRY_INTS(carry, role, ...) pf_build_ints((carry)->patch, role, PF_INTS(__VA_ARGS__))
/* A scalar with the element type of the node's first input, known or not. */
const char *pf_carry_scalar(pf_carry *carry, const char *role, float value);
/* Runs the node on its first input flattened to two dimensions at `axis`. */
void pf_carry_flattened(pf_carry *carry, int64_t axis);
/* Adds a Transpose of two axes. */
Onnx__NodeProto *pf_carry_swap(pf_carry *carry, const char *input, int64_t one, int64_t other,
                               int64_t rank);

/* inputs.c: an attribute becomes an input. */
pf_carrier pf_upgrade_axes, pf_upgrade_clip, pf_upgrade_dft, pf_upgrade_pad, pf_upgrade_slice,
    pf_upgrade_split, pf_upgrade_top_k, pf_upgrade_unsqueeze;
/* meaning.c */
pf_carrier pf_upgrade_dropout_mask_type, pf_upgrade_dropout_ratio, pf_upgrade_erf,
    pf_upgrade_grid_sample, pf_upgrade_one_hot, pf_upgrade_roi_align, pf_upgrade_scatter,
    pf_upgrade_softmax, pf_upgrade_split_evenly;
/* normalise.c */
pf_carrier pf_upgrade_batch_norm_spatial, pf_upgrade_batch_norm_training, pf_upgrade_group_norm;
/* resize.c */
pf_carrier pf_upgrade_resize_coordinates, pf_upgrade_resize_optional, pf_upgrade_upsample,
    pf_upgrade_upsample_scales;
/* scan.c */
pf_carrier pf_upgrade_scan;
/* attributes.c */
pf_carrier pf_downgrade_constant, pf_downgrade_dft, pf_downgrade_dropout, pf_downgrade_reduce,
    pf_downgrade_split, pf_downgrade_split_evenly, pf_downgrade_squeeze;
/* features.c */
pf_carrier pf_downgrade_attention, pf_downgrade_bit_shift, pf_downgrade_gemm,
    pf_downgrade_grid_sample, pf_downgrade_hamming, pf_downgrade_mod, pf_downgrade_narrow_floats,
    pf_downgrade_output_type, pf_downgrade_pad_axes, pf_downgrade_per_axis,
    pf_downgrade_resize_axes, pf_downgrade_resize_optional, pf_downgrade_resize_symmetric,
    pf_downgrade_roi_align, pf_downgrade_scatter, pf_downgrade_scatter_mean, pf_downgrade_softmax,
    pf_downgrade_wrap;

#endif
