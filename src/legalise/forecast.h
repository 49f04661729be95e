/* What each target makes of some nodes. */
#ifndef POOLFIX_LEGALISE_FORECAST_H
#define POOLFIX_LEGALISE_FORECAST_H

#include "target/set.h"
#include "target/trial.h"

typedef struct pf_forecast {
    const pf_target_set *targets;
    pf_queries queries; /* one for each node */
    pf_prediction *on;  /* by target: the worst over those nodes */
} pf_forecast;

/* A runtime inlines calls, and never meets a function that nothing calls. */
static inline bool pf_node_is_run(const pf_node *node)
{
    const pf_scope *root = node->scope->root;
    return !node->callee && (!root->function || root->callers.count > 0);
}

/* A query's key needs this; pf_queries_of does it. */
void pf_note_quirks_for(const pf_target_set *targets, pf_query *query, pf_arena *arena);
pf_queries pf_queries_of(const pf_nodes *nodes, const pf_target_set *targets, pf_arena *arena);

/* `meant` is as for pf_predict. */
pf_forecast pf_forecast_of(const pf_target_set *targets, pf_queries queries, const pf_intent *meant,
                           pf_arena *arena);

/* Adds the fault of a trial for the targets that make one. */
void pf_forecast_trial(pf_forecast *forecast, const pf_trial *trial);

static inline bool pf_is_imperfect(const pf_prediction *made)
{
    return made->outcome != PF_RIGHT;
}

static inline bool pf_is_broken(const pf_prediction *made)
{
    return made->outcome >= PF_WRONG_VALUES;
}

static inline bool pf_is_refused(const pf_prediction *made)
{
    return made->outcome == PF_REFUSED;
}

static inline bool pf_is_silently_wrong(const pf_prediction *made)
{
    return pf_is_broken(made) && !pf_is_refused(made);
}

/* 0 where it is right, 1 where it may be or runs slowly, and 2 where it is broken. */
static inline int pf_grade(const pf_prediction *made)
{
    return pf_is_imperfect(made) + pf_is_broken(made);
}

/* The targets that are worse off after a change. */
pf_targets pf_harmed(const pf_forecast *before, const pf_forecast *after, pf_arena *arena);

/* The targets, but for the spared, whose prediction passes the test. */
pf_targets pf_targets_where(const pf_forecast *forecast, bool (*test)(const pf_prediction *made),
                            pf_arena *arena);

#endif
