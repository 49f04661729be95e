/* Where each node of a fitted model runs: on the device, on its CPU, or nowhere. */
#ifndef POOLFIX_PASS_PLACEMENT_H
#define POOLFIX_PASS_PLACEMENT_H

#include "pass/pass.h"

typedef struct pf_placement {
    pf_graph *graph; /* an index of its own */
    pf_sites sites;
    pf_outcome *outcomes; /* by node id: the worst on a named target */
    size_t *on_cpu;       /* by target: how many nodes fall back */
} pf_placement;

/* Indexes the model as it was last committed. Every outcome is PF_RIGHT. */
bool pf_placement_start(const pf_run *run, pf_placement *placed, pf_error *error);
/* The same, with what the run's targets make of each node. */
bool pf_place_nodes(const pf_run *run, pf_placement *placed, pf_error *error);

pf_cut pf_placement_cut(const pf_run *run, const pf_placement *placed);

/* Such as "'boxes' (1x300x4) and 'scores' (1x300)". */
const char *pf_cut_text(const pf_cut *cut, pf_arena *arena);

/* A copy whose members may be changed. */
pf_target_set pf_copy_targets(const pf_target_set *targets, pf_arena *arena);

#endif
