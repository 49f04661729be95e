/* Some runtimes, such as OpenCV 4, try a dynamic model at made-up sizes while they load it. Every
 * dynamic axis is then 0 and a pool changes no size, so branches that fit at any real size may not
 * fit there. This follows those sizes through the main graph. */
#ifndef POOLFIX_TARGET_TRIAL_H
#define POOLFIX_TARGET_TRIAL_H

#include "target/predict.h"

typedef struct pf_trial {
    pf_arena *arena;
    const struct pf_trial *base; /* has the sizes that this one lacks */
    pf_map sizes;                /* by the value's name */
    PF_VECTOR(const char *) names;
    const pf_node *faulty; /* the node that `fault` is about, or NULL */
    pf_prediction fault;
    /* The Gemms and MatMuls whose weights do not fit. Only some releases look at that. */
    PF_VECTOR(const pf_node *) products;
} pf_trial;

static inline bool pf_trial_has_faults(const pf_trial *trial)
{
    return trial->faulty || trial->products.count > 0;
}

/* The node at which the target refuses the model, or NULL. `trial` may be NULL. */
const pf_node *pf_trial_refusal(const pf_trial *trial, const pf_target *target);
pf_prediction pf_trial_prediction(const pf_trial *trial, const pf_target *target);

/* NULL for a model that needs no trial. The graph must have its types. `exempt` may be NULL; else
 * it has, by node id, those whose own faults do not count. */
pf_trial *pf_trial_of(const pf_graph *graph, const bool *exempt, pf_arena *arena);

/* The trial after a staged patch in front of `position`. */
pf_trial pf_trial_with(const pf_trial *base, const pf_scope *stage, const pf_node *position,
                       pf_arena *arena);

/* The fault of some nodes of the graph as they stand. */
pf_trial pf_trial_of_nodes(const pf_trial *base, const pf_nodes *nodes, pf_arena *arena);

/* Takes over the sizes of a patch that has been applied. */
void pf_trial_adopt(pf_trial *base, const pf_trial *changed);

#endif
