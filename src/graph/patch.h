/* A rewrite, built aside and then applied whole or not at all.
 *
 * A new node whose output has the name of an existing value takes over from that value's producer.
 * Whatever fed only the replaced nodes goes with them. Apply or drop a patch before building the
 * next, since new names are reserved only when it is applied. */
#ifndef POOLFIX_GRAPH_PATCH_H
#define POOLFIX_GRAPH_PATCH_H

#include "graph/constant.h"

typedef struct pf_patch {
    pf_arena *arena;                    /* the model's, if the patch is to be applied */
    pf_arena *scratch;                  /* for what does not go into the model; at first `arena` */
    pf_scope *scope;                    /* that gets the new nodes */
    pf_node *position;                  /* they go in front of this one; with NULL, at the end */
    int64_t opset;                      /* that the new nodes are written for */
    const char *stem;                   /* new names are "<stem>/<role>" */
    PF_VECTOR(Onnx__NodeProto *) nodes; /* each after those it reads from */
    PF_VECTOR(Onnx__TensorProto *) constants;
    PF_VECTOR(uint64_t) names; /* their hashes; a chance match only costs a suffix */
} pf_patch;

pf_patch pf_patch_start(pf_node *position, pf_arena *arena);
/* For nodes that replace none. */
pf_patch pf_patch_at_end(pf_scope *scope, const char *stem, pf_arena *arena);

/* A name that nothing in the model or the patch has. */
char *pf_patch_name(pf_patch *patch, const char *role);
/* One for a value alone. It may be a node's too, which spares a list of those. */
char *pf_patch_value_name(pf_patch *patch, const char *role);

/* Adds a node of the standard domain with one new output. A NULL input is left out. The operator's
 * and the inputs' names are not copied. */
Onnx__NodeProto *pf_patch_add(pf_patch *patch, const char *op_type, const char *role,
                              const char *const *inputs, size_t input_count);
#define PF_PATCH_ADD(patch, op_type, role, ...)                            \
    pf_patch_add(patch, op_type, role, (const char *const[]){__VA_ARGS__}, \
                 PF_COUNT(((const char *const[]){__VA_ARGS__})))

/* Adds a copy of a node, with lists of its own. As it has the same outputs, it replaces the node.
 */
Onnx__NodeProto *pf_patch_copy(pf_patch *patch, const Onnx__NodeProto *original);

/* These lengthen the list where it is too short. */
void pf_patch_set_input(pf_patch *patch, Onnx__NodeProto *node, size_t slot, const char *name);
void pf_patch_set_output(pf_patch *patch, Onnx__NodeProto *node, size_t slot, const char *name);

/* These add a constant and return its name: any tensor, a list of int64, a scalar. */
const char *pf_patch_tensor(pf_patch *patch, const char *role, Onnx__TensorProto *tensor);
const char *pf_patch_ints(pf_patch *patch, const char *role, const int64_t *values, size_t count);
const char *pf_patch_scalar(pf_patch *patch, const char *role, int32_t element, double value);

/* False, with nothing changed, if a replaced node has another output that is still needed. */
bool pf_patch_apply(pf_patch *patch);

#endif
