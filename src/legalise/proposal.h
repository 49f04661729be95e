/* The one route by which nodes change: a patch is predicted on the targets, and then applied. */
#ifndef POOLFIX_LEGALISE_PROPOSAL_H
#define POOLFIX_LEGALISE_PROPOSAL_H

#include "graph/patch.h"
#include "legalise/forecast.h"

typedef enum pf_harm_check {
    PF_CHECK_HARM, /* it is made only if no target is the worse for it */
    PF_ALLOW_HARM, /* the user wants it; pf_pass_left_behind names the targets that it costs */
} pf_harm_check;

typedef enum pf_apply_status {
    PF_APPLIED,
    PF_HARMFUL,
    PF_ENTANGLED, /* a node that would go has another output that is still needed */
} pf_apply_status;

/* A patch with its two forecasts, which are always computed from the nodes. */
typedef struct pf_proposal {
    pf_forecast before, after;
    pf_targets harmed;
    pf_trial trial; /* if the target set has one */
} pf_proposal;

/* `before` is the forecast of the nodes that the patch replaces. Nothing changes. */
pf_proposal pf_propose(const pf_forecast *before, const pf_patch *patch, pf_arena *arena);
/* The same for a patch that replaces just the producers of the values that it takes over. */
pf_proposal pf_propose_patch(const pf_target_set *targets, const pf_patch *patch, pf_arena *arena);

/* Applies the patch that was proposed, or an equal one for an equal place. */
pf_apply_status pf_apply_proposal(const pf_proposal *proposal, pf_patch *patch,
                                  pf_harm_check harm_check);

/* Proposes and applies. Unless the patch is applied, nothing changes. */
pf_apply_status pf_submit(const pf_target_set *targets, pf_patch *patch, pf_harm_check harm_check);

#endif
