/* Cuts a model in two: a front for a device, and a tail for a CPU. */
#ifndef POOLFIX_CUT_CUT_H
#define POOLFIX_CUT_CUT_H

#include "recognise/site.h"
#include "target/runtime.h"

/* The values that a main graph had at some time. A zeroed one stands for any value. */
typedef struct pf_snapshot {
    const pf_scope *scope;
    size_t value_count;
} pf_snapshot;

typedef struct pf_cut_request {
    const pf_graph *graph; /* with its types, and its nodes in order */
    const pf_sites *sites;
    const pf_outcome *outcomes; /* by node id: what the device makes of it */
    pf_snapshot original;       /* no later value is cut, since the user would not know it */
    bool needs_batch_axis;      /* the device gives only tensors that start with the batch */
} pf_cut_request;

/* Nodes of the main graph, by id, and the values that they read. */
typedef struct pf_part {
    bool *has_node, *has_value;
    size_t nodes, layers; /* without those that only make constants */
} pf_part;

typedef struct pf_cut {
    const pf_graph *graph;
    bool *leaves; /* by node id: the device fails on it, or on something before it */
    /* A node may be in both, where the tail needs a tensor that a device cannot give. */
    pf_part front, tail;
    pf_values tensors; /* the front's outputs */
} pf_cut;

/* ---- find.c ---- */

/* No node and no value. */
pf_part pf_empty_part(const pf_graph *graph, pf_arena *arena);

/* The largest front that the device runs. */
pf_cut pf_find_cut(const pf_cut_request *request, pf_arena *arena);

/* Whether it is a Shape or a Size with a known result, which spares the tail that tensor. */
bool pf_is_known_shape(const pf_node *node);

/* ---- parts.c ---- */

/* Each is a copy that may be edited. The tail reads the tensors at the cut, then any inputs of the
 * model that it needs, and gives all the model's outputs. */
Onnx__ModelProto *pf_cut_front(const pf_cut *cut, pf_arena *arena);
Onnx__ModelProto *pf_cut_tail(const pf_cut *cut, pf_arena *arena);
/* For a model that stays whole: a tail whose inputs are its outputs. */
Onnx__ModelProto *pf_idle_tail(const pf_graph *graph, pf_arena *arena);

#endif
