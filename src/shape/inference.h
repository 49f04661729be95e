/* The state of one inference, shared by the files of this folder. */
#ifndef POOLFIX_SHAPE_INFERENCE_H
#define POOLFIX_SHAPE_INFERENCE_H

#include "pool/pool.h"
#include "shape/step.h"

typedef void pf_rule(pf_step *step);

/* A call of a local function that is under way. */
typedef struct pf_call {
    const Onnx__NodeProto *node; /* with its own references bound */
    const pf_scope *function;
    const struct pf_call *caller;
} pf_call;

typedef struct pf_inference {
    pf_graph *graph;
    pf_algebra *algebra;
    pf_arena *scratch;
    const pf_observer *observer;
    pf_map *standard_rules, *microsoft_rules;
    pf_map orders;          /* from each scope that may be unsorted to its nodes in order */
    const pf_type **joined; /* by value id: what has held in every call of its function so far */
    const pf_call *call;
    size_t depth;        /* of calls and subgraphs */
    size_t conditionals; /* the branches around the present node that may not be taken */
    int64_t budget;      /* how many more nodes may be visited before precision is given up */
    bool skipped_a_call;
    bool stale; /* some declaration has been found wrong */
} pf_inference;

/* Infers a scope whose inputs have their types. */
void pf_infer_scope(pf_inference *inference, pf_scope *scope);

static inline const pf_type *pf_type_or_any(const pf_value *value)
{
    return value && value->type ? value->type : &pf_any_type;
}

/* operators.c */
void pf_rules_index(pf_inference *inference);
/* NULL for an operator that is not known. */
pf_rule *pf_rule_for(const pf_inference *inference, const Onnx__NodeProto *node);

/* control.c */
pf_rule pf_rule_if, pf_rule_loop, pf_rule_scan, pf_rule_call;
/* For the subgraphs of an operator that is not known. */
void pf_infer_subscopes_blindly(pf_step *step);
/* The node with its references bound, or NULL outside a call. */
const Onnx__NodeProto *pf_bind_references(pf_inference *inference, const Onnx__NodeProto *node);

/* elementwise.c */
pf_rule pf_rule_identity, pf_rule_same_shape, pf_rule_unary, pf_rule_clip, pf_rule_predicate,
    pf_rule_arithmetic, pf_rule_comparison, pf_rule_where, pf_rule_cast, pf_rule_dropout,
    pf_rule_quantize, pf_rule_dequantize, pf_rule_dynamic_quantize, pf_rule_qlinear_binary,
    pf_rule_normalize;

/* layout.c */
pf_rule pf_rule_reshape, pf_rule_flatten, pf_rule_squeeze, pf_rule_unsqueeze, pf_rule_transpose,
    pf_rule_expand, pf_rule_tile, pf_rule_concat, pf_rule_qlinear_concat, pf_rule_split,
    pf_rule_depth_to_space, pf_rule_space_to_depth;

/* indexing.c */
pf_rule pf_rule_slice, pf_rule_pad, pf_rule_gather, pf_rule_gather_elements, pf_rule_gather_nd,
    pf_rule_scatter_elements, pf_rule_top_k, pf_rule_non_zero, pf_rule_non_max_suppression,
    pf_rule_compress, pf_rule_one_hot;

/* sequences.c */
pf_rule pf_rule_split_to_sequence, pf_rule_sequence_construct, pf_rule_sequence_at;

/* sources.c */
pf_rule pf_rule_constant, pf_rule_constant_of_shape, pf_rule_shape, pf_rule_size, pf_rule_range,
    pf_rule_random, pf_rule_random_like, pf_rule_window_function;

/* spatial.c */
pf_rule pf_rule_conv, pf_rule_qlinear_conv, pf_rule_conv_integer, pf_rule_conv_transpose,
    pf_rule_pool, pf_rule_global_pool, pf_rule_aten, pf_rule_max_unpool, pf_rule_resize,
    pf_rule_roi_pool, pf_rule_grid_sample, pf_rule_affine_grid, pf_rule_col2im;
const pf_type *pf_pooled_type(pf_step *step, const pf_intent *intent, bool channels_last,
                              const pf_type *input, int32_t element);

/* contraction.c */
pf_rule pf_rule_reduce, pf_rule_arg_reduce, pf_rule_mat_mul, pf_rule_qlinear_mat_mul,
    pf_rule_mat_mul_integer, pf_rule_gemm, pf_rule_qgemm, pf_rule_einsum, pf_rule_recurrent,
    pf_rule_attention, pf_rule_stft, pf_rule_dft;

#endif
