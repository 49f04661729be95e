/* Picks the form for one pool. */
#ifndef POOLFIX_LEGALISE_CHOOSE_H
#define POOLFIX_LEGALISE_CHOOSE_H

#include "legalise/legaliser.h"

typedef struct pf_choice {
    pf_proposal proposal; /* without a form, `after` is `before` */
    bool is_predicted;    /* else the file is at fault, and `before` counts as wrong everywhere */
    const pf_form *form;  /* NULL if the pool stays as it is */
    pf_draft *draft;
    pf_harm_check harm_check;
    const char *proof;
    pf_targets blockers;       /* would be harmed by a form that does more */
    const char *obstacle;      /* why no form was tried, or NULL */
    const char *proof_failure; /* why a better form was dropped, or NULL */
} pf_choice;

/* `queries` are those of the site's nodes. The result points into `arena`, and into the site. */
pf_choice pf_choose(const pf_legaliser *legaliser, const pf_site *site, pf_queries queries,
                    pf_arena *arena);

/* What the site's pooling node and its Pad compute together, if that Pad is the pool's own. */
const pf_intent *pf_site_meant(const pf_site *site);

#endif
