/* Picks the form for one pool. */
#ifndef POOLFIX_PASS_CHOOSE_H
#define POOLFIX_PASS_CHOOSE_H

#include "pass/pass.h"

/* What the targets make of one way of writing a pool. */
typedef struct pf_forecast {
    pf_target_set faulty;      /* wrong or refused */
    pf_target_set refused;     /* part of `faulty` */
    pf_target_set misnumbered; /* part of `faulty`: only the Indices are wrong */
    pf_target_set fragile;     /* fail where a dynamic axis is smaller than the window */
    pf_prediction *on;         /* by target */
} pf_forecast;

typedef struct pf_choice {
    pf_forecast before, after;
    const pf_form *form; /* NULL if the pool stays as it is; `after` is then `before` */
    pf_draft *draft;
    const char *proof;
    pf_target_set objectors;   /* would be harmed by a form that does more */
    const char *obstacle;      /* why no form was tried, or NULL */
    const char *proof_failure; /* why a better form was dropped, or NULL */
} pf_choice;

pf_forecast pf_forecast_usage(const pf_run *run, pf_target_set targets, const pf_usage *usage,
                              pf_arena *arena);

/* The result points into `arena`, and into the site. */
pf_choice pf_choose(const pf_run *run, const pf_site *site, pf_arena *arena);

/* Whether one of the site's nodes has ceil_mode set. */
bool pf_site_has_ceil_mode(const pf_site *site);

#endif
