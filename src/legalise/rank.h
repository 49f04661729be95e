/* Whether a pool is worth a rewrite, and which of two rewrites is the better. */
#ifndef POOLFIX_LEGALISE_RANK_H
#define POOLFIX_LEGALISE_RANK_H

#include "legalise/legaliser.h"

typedef struct pf_rewrite {
    const pf_form *form;
    pf_draft *draft;
    pf_proposal proposal;
    size_t size_risk;
    bool disproved;
} pf_rewrite;

/* What a rewrite must achieve to be worth making. */
typedef enum pf_motive {
    PF_NO_MOTIVE,
    PF_DROP_CEIL_MODE, /* the pool is right: only if it costs nothing */
    PF_PUT_RIGHT,      /* it must put some target right */
    PF_REPLACE,        /* the present nodes must go, even if no target gains */
} pf_motive;

typedef struct pf_chooser {
    poolfix_strategy strategy;
    const pf_site *site;
    pf_arena *arena;
    pf_forecast before;
    bool has_device;  /* a target that is no default one */
    size_t size_risk; /* of the present nodes */
    bool has_guarded; /* among the candidates so far */
    pf_motive motive;
    size_t next_try;
    const pf_draft *plain; /* the present form as it is, or NULL if it cannot be written */
    bool plain_has_pad;
    PF_VECTOR(pf_rewrite) candidates;
} pf_chooser;

/* Lower is better, and each count matters more than all that follow. */
typedef struct pf_penalty {
    size_t counts[11];
} pf_penalty;

/* Whether one of the site's nodes has ceil_mode set. */
bool pf_site_has_ceil_mode(const pf_site *site);

bool pf_wants_pad_family(const pf_chooser *state);
/* A device compiles the file as it is, and the other strategies have promised certain nodes. */
bool pf_minds_later_tools(const pf_chooser *state);
/* The targets that are right now, and would go silently wrong if the input had another size. */
size_t pf_size_risk(const pf_chooser *state, const pf_forecast *now, const pf_intent *meant);
size_t pf_size_risk_of_rewrite(const pf_chooser *state, const pf_rewrite *option);
pf_motive pf_motive_for(const pf_chooser *state);
/* Harm aside, a gain must outweigh any loss, or two forms could take turns on every run. */
bool pf_is_a_gain(const pf_forecast *before, const pf_forecast *after);
/* The pad strategy may cost targets that the user did not name, if they say so by refusing. */
pf_harm_check pf_harm_check_for(const pf_chooser *state, const pf_rewrite *option);
bool pf_is_acceptable(const pf_chooser *state, const pf_rewrite *option);
pf_penalty pf_penalty_of(const pf_chooser *state, const pf_rewrite *option);
bool pf_penalty_is_less(const pf_penalty *left, const pf_penalty *right);

#endif
