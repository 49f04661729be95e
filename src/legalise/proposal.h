/* The one route by which nodes change: a patch is predicted on the targets, and then applied. */
#ifndef POOLFIX_LEGALISE_PROPOSAL_H
#define POOLFIX_LEGALISE_PROPOSAL_H

#include "graph/patch.h"
#include "target/target.h"

/* Those who judge a change. */
typedef struct pf_jury {
    pf_selection targets;
} pf_jury;

typedef enum pf_warrant {
    PF_UNASKED, /* it is made only if no target is the worse for it */
    PF_ASKED,   /* the user wants it; the audit names the targets that it leaves behind */
} pf_warrant;

typedef enum pf_ruling {
    PF_APPLIED,
    PF_HARMFUL,
    PF_ENTANGLED, /* a node that would go has another output that is still needed */
} pf_ruling;

/* Predicts the patch and applies it. Unless it is applied, nothing changes. */
pf_ruling pf_submit(const pf_jury *jury, pf_patch *patch, pf_warrant warrant);

#endif
