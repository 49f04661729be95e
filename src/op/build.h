/* Writes nodes into a patch, written for the patch's opset. A `role` names the new node, and the
 * constant that holds its parameter is "<role>_<parameter>". */
#ifndef POOLFIX_OP_BUILD_H
#define POOLFIX_OP_BUILD_H

#include "graph/patch.h"
#include "op/schema.h"

#define PF_INTS(...) \
    ((pf_ints){(const int64_t[]){__VA_ARGS__}, PF_COUNT(((const int64_t[]){__VA_ARGS__}))})

/* Whether the opset has the operator, with this element type for its first input. PF_UNDEFINED
 * asks only for the operator. */
bool pf_can_build(const pf_patch *patch, const char *op_type, int32_t element);
/* Whether the opset has a parameter of the operator as an input, so that it may be computed. */
bool pf_takes_as_input(const pf_patch *patch, const char *op_type, const char *name);

/* These set a parameter as an attribute or as an input. With a NULL `role` a constant is named
 * after the parameter alone. */
void pf_set_ints(pf_patch *patch, Onnx__NodeProto *node, const char *role, const char *name,
                 pf_ints values);
void pf_set_number(pf_patch *patch, Onnx__NodeProto *node, const char *role, const char *name,
                   int32_t element, double value);

/* A node of an operator with `axes`: Squeeze, Unsqueeze or a reduction. */
Onnx__NodeProto *pf_build_axes(pf_patch *patch, const char *op_type, const char *role,
                               const char *input, pf_ints axes);
/* `pads` has the begins, then the ends. pf_set_number gives the node its "value". */
Onnx__NodeProto *pf_build_pad(pf_patch *patch, const char *role, const char *input, pf_ints pads,
                              const char *mode);

/* All that follow return the name of the result. */
#define PF_BUILD(patch, op_type, role, ...) \
    (PF_PATCH_ADD(patch, op_type, role, __VA_ARGS__)->output[0])
/* An operator with an `axis`, such as Concat, Gather, Flatten or Softmax. */
#define PF_BUILD_ON_AXIS(patch, op_type, role, axis, ...) \
    pf_with_int(patch, PF_PATCH_ADD(patch, op_type, role, __VA_ARGS__), "axis", axis)
const char *pf_with_int(pf_patch *patch, Onnx__NodeProto *node, const char *name, int64_t value);

const char *pf_build_ints(pf_patch *patch, const char *role, pf_ints values);
const char *pf_build_cast(pf_patch *patch, const char *role, const char *input, int32_t element);
const char *pf_build_reshape(pf_patch *patch, const char *role, const char *input, pf_ints shape);
const char *pf_build_transpose(pf_patch *patch, const char *role, const char *input, pf_ints order);
/* Cells `start` to `end` of one dimension. */
const char *pf_build_slice(pf_patch *patch, const char *role, const char *input, int64_t axis,
                           int64_t start, int64_t end);

/* Gives a tensor of the patch another name, as a rule that of the value which it replaces. Returns
 * the node that produces it, or NULL if none in the patch does. */
Onnx__NodeProto *pf_build_rename(pf_patch *patch, const char *from, const char *to);

#endif
