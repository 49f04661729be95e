/* Whether a model fits the shapes that its inputs declare. The graph has its types inferred, and
 * they are the same afterwards. What is found lives in the graph's arena. */
#ifndef POOLFIX_RESHAPE_FIT_H
#define POOLFIX_RESHAPE_FIT_H

#include "recognise/site.h"
#include "shape/step.h"

typedef struct pf_misfit {
    const pf_node *node;
    const char *text;
    bool certain;
    const char *advice; /* NULL unless this one has a next step of its own */
} pf_misfit;

typedef PF_VECTOR(pf_misfit) pf_misfits;

/* ---- conflicts.c ---- */

/* The first few nodes that cannot run. */
bool pf_find_conflicts(pf_graph *graph, const pf_sites *sites, pf_misfits *found, pf_error *error);

/* By node id: whether it lies inside a pool, whose form answers for its sizes. */
bool *pf_inner_nodes(const pf_graph *graph, const pf_sites *sites);

/* By node id: whether it is part of a pool, or makes only what pools read beside their inputs. */
bool *pf_serving_nodes(const pf_graph *graph, const pf_sites *sites);

/* An ATen pool may compute its output size, of which an intent has only the present value. So
 * inference at other sizes must go by the node. */
void pf_follow_aten_intents(const pf_sites *sites, bool follow);

/* Infers for the observer's sake alone. */
bool pf_infer_aside(pf_graph *graph, pf_algebra *algebra, const pf_observer *observer,
                    pf_error *error);

/* ---- limits.c ---- */

/* Whether some input has a dynamic axis, from axis `first` on. */
bool pf_has_dynamic_axis(const pf_graph *graph, size_t first);

/* The node that confines dynamic axes most, to one size or a few. Its `node` is NULL if none does.
 * `kept` is by node id. */
bool pf_find_limit(pf_graph *graph, const pf_sites *sites, const bool *kept, pf_misfit *limit,
                   pf_error *error);

/* ---- suspects.c ---- */

/* The nodes with a number that may be a traced size, where the size is no longer that one and the
 * node would run all the same. */
pf_misfits pf_find_suspects(const pf_graph *graph, const pf_sites *sites);

/* The Pads whose amounts TorchScript may have folded from a negative w // 2, rounding it up. */
pf_misfits pf_find_misrounded_pads(const pf_graph *graph);

#endif
