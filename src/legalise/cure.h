/* Looks for the mends that make a node right on some targets. What a mend writes is judged and
 * mended in turn, so a first step that gains nothing by itself is no dead end. */
#ifndef POOLFIX_LEGALISE_CURE_H
#define POOLFIX_LEGALISE_CURE_H

#include "legalise/proposal.h"
#include "mend/mend.h"

typedef struct pf_cure_step {
    const pf_mend *mend;
    const char *op_type; /* of the node that it was applied to */
} pf_cure_step;

typedef struct pf_cure {
    pf_patch patch;
    pf_proposal proposal;
    PF_VECTOR(pf_cure_step) steps; /* none if there is no cure */
    const char *obstacle;          /* then: why the nearest mend is none */
    pf_targets blockers;           /* and those that it would harm */
} pf_cure;

typedef struct pf_cure_request {
    const pf_forecast *before; /* of the one faulty node */
    const bool *wanted;        /* by target: the cure is for its sake */
    /* By node id, below `node_count`: it may not be mended for the sake of a quirk that it is in.
     */
    const bool *is_held;
    size_t node_count;
    pf_arena *arena; /* for the patch */
} pf_cure_request;

/* The cure that leaves least wrong and harms no target, and of those the one with the fewest nodes.
 * Nothing changes. All but the patch's contents is in `scratch`. */
pf_cure pf_find_cure(const pf_cure_request *request, pf_arena *scratch);

#endif
