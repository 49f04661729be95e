/* The one route by which nodes change: a patch is predicted on the jury, and then applied. */
#ifndef POOLFIX_LEGALISE_PROPOSAL_H
#define POOLFIX_LEGALISE_PROPOSAL_H

#include "graph/patch.h"
#include "legalise/forecast.h"

typedef enum pf_warrant {
    PF_UNASKED, /* it is made only if no target is the worse for it */
    PF_ASKED,   /* the user wants it; pf_pass_left_behind names the targets that it costs */
} pf_warrant;

typedef enum pf_ruling {
    PF_APPLIED,
    PF_HARMFUL,
    PF_ENTANGLED, /* a node that would go has another output that is still needed */
} pf_ruling;

/* A patch with its two forecasts, which are always computed from the nodes. */
typedef struct pf_proposal {
    pf_forecast before, after;
    pf_targets harmed;
    pf_trial trial; /* if the jury has one */
} pf_proposal;

/* `before` is the forecast of the nodes that the patch replaces. Nothing changes. */
pf_proposal pf_propose(const pf_forecast *before, const pf_patch *patch, pf_arena *arena);
/* The same for a patch that replaces just the producers of the values that it takes over. */
pf_proposal pf_propose_patch(const pf_jury *jury, const pf_patch *patch, pf_arena *arena);

/* Applies the patch that was proposed, or an equal one for an equal place. */
pf_ruling pf_enact(const pf_proposal *proposal, pf_patch *patch, pf_warrant warrant);

/* Proposes and enacts. Unless the patch is applied, nothing changes. */
pf_ruling pf_submit(const pf_jury *jury, pf_patch *patch, pf_warrant warrant);

#endif
