/* Puts a forecast into findings. */
#ifndef POOLFIX_LEGALISE_FAULTS_H
#define POOLFIX_LEGALISE_FAULTS_H

#include "finding/finding.h"
#include "legalise/forecast.h"

/* Findings that name no node yet, so that equal nodes can share them. */
typedef PF_VECTOR(pf_finding) pf_diagnosis;

typedef struct pf_faults {
    const pf_forecast *forecast;
    const pf_pool *pool; /* NULL for a node that is no pool */
    const bool *told;    /* by target: whether its fault is one of these; NULL for all */
    bool serious;        /* a fault is an error even on a target that the user did not name */
    bool merged;         /* only what is broken is told, in one finding */
} pf_faults;

/* Adds one finding for each cause and level. All text goes into `arena`. */
void pf_add_faults(const pf_faults *faults, pf_diagnosis *findings, pf_arena *arena);

/* A finding that stands for many nodes. */
typedef struct pf_series pf_series;
pf_series *pf_series_start(pf_finding *first, pf_arena *arena);
/* Counts one more node in the finding's message. */
void pf_series_extend(pf_series *series, pf_report *report);

/* PyTorch's output shape, or NULL. */
const char *pf_expected_shape(const pf_pool *pool, pf_arena *arena);

#endif
