/* The pooling operators that poolfix reads, and what their attributes say. */
#ifndef POOLFIX_POOL_OPERATOR_H
#define POOLFIX_POOL_OPERATOR_H

#include "graph/graph.h"
#include "pool/intent.h"

typedef enum pf_operator {
    PF_OP_NONE,
    PF_OP_MAX_POOL,
    PF_OP_AVERAGE_POOL,
    PF_OP_LP_POOL,
    PF_OP_QLINEAR_AVERAGE_POOL,
    PF_OP_NHWC_MAX_POOL,
} pf_operator;

typedef enum pf_reading {
    PF_READ,
    PF_READ_UNSUPPORTED, /* valid ONNX, such as four pooled axes or an attribute reference */
    PF_READ_INVALID,
} pf_reading;

/* PF_OP_NONE for any other node. */
pf_operator pf_operator_of(const Onnx__NodeProto *node);
const char *pf_operator_name(pf_operator op);
/* NULL for the standard domain. */
const char *pf_operator_domain(pf_operator op);
bool pf_operator_channels_last(const Onnx__NodeProto *node);
/* Old exporters wrote that for PyTorch's default, the kernel. ONNX does not allow it. */
bool pf_has_empty_strides(const Onnx__NodeProto *node);

/* What a node of one of these operators means under PyTorch's rule. Unless the result is PF_READ,
 * `error` has the cause, without the place. Indices count if the node lists that output. */
pf_reading pf_intent_read(const Onnx__NodeProto *node, pf_intent *intent, pf_error *error);

/* Sets the attributes that state `intent`, and removes those that do not. */
void pf_intent_write(const pf_intent *intent, int64_t opset, Onnx__NodeProto *node,
                     pf_arena *arena);

#endif
