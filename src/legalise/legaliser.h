/* Asks the targets about every node, and writes anew those that a target gets wrong. */
#ifndef POOLFIX_LEGALISE_LEGALISER_H
#define POOLFIX_LEGALISE_LEGALISER_H

#include "finding/finding.h"
#include "legalise/proposal.h"
#include "recognise/site.h"

typedef PF_VECTOR(pf_finding *) pf_findings;

typedef struct pf_legaliser {
    pf_target_set *targets;
    const pf_target_set *outsiders; /* others whose faults are worth a note, or NULL */
    poolfix_strategy strategy;
    bool rehearsal; /* a fault that remains is told as the input has it */
    pf_report *report;
    pf_findings *of_trial; /* those of the report that a trial gave */
    pf_arena *arena;
} pf_legaliser;

/* ---- pools.c ---- */

/* Rewrites each pool in the cheapest form that is right. The values that stay keep their types. */
void pf_legalise_pools(const pf_legaliser *legaliser, const pf_sites *sites);

/* Rewrites the site whatever its nodes say now, so that its record keeps the intent through a
 * change of size. False if no form can express it. */
bool pf_legalise_pin(const pf_legaliser *legaliser, const pf_site *site);

/* ---- mends.c ---- */

/* The nodes outside pools that some target may not run right. */
typedef struct pf_suspects {
    pf_nodes nodes;
    PF_VECTOR(const pf_forecast *) forecasts; /* of each, or of a node like it */
    const bool *in_pool;                      /* by node id */
    size_t node_count;                        /* of the graph as it was surveyed */
} pf_suspects;

/* Mends those of the nodes that the policy wants mended. True if the graph has changed. */
bool pf_legalise_mends(const pf_legaliser *legaliser, const pf_suspects *suspects);

/* Gives a finding about the forecast's node the reason why the nearest mend is no cure, unless the
 * policy wants none. */
void pf_explain_unmended(const pf_suspects *suspects, const pf_forecast *forecast,
                         pf_finding *finding, pf_arena *arena);

/* ---- asked.c ---- */

/* Applies the targets' cures, round after round. `sites` are left alone, and may be NULL. */
typedef struct pf_curing pf_curing;
/* NULL if no target has a cure. */
pf_curing *pf_curing_start(const pf_legaliser *legaliser);
/* True if the graph has changed. */
bool pf_curing_round(pf_curing *state, const pf_graph *graph, const pf_sites *sites);
/* Whether a cure is about a node that a round left to the pools, or one from this id on. */
bool pf_curing_is_due(pf_curing *state, const pf_graph *graph, size_t first_new);

/* ---- in_pool.c ---- */

/* By node id: whether it is judged as part of a pool. */
bool *pf_mark_pools(const pf_graph *graph, const pf_sites *sites, pf_arena *arena);

/* ---- operators.c ---- */

typedef struct pf_survey pf_survey;

/* Judges the nodes that belong to no pool, marks the targets that refuse the model, and gives the
 * target set the trial that any change must pass. */
pf_survey *pf_survey_operators(const pf_legaliser *legaliser, const pf_graph *graph,
                               const pf_sites *sites);
const pf_suspects *pf_survey_suspects(const pf_survey *state);
/* Mends what the policy wants mended. True if the graph has changed, which ends the survey. */
bool pf_survey_mend(const pf_legaliser *legaliser, pf_survey *state);
/* Reports the faults as ones that stay, and ends the survey. */
void pf_survey_report(const pf_legaliser *legaliser, pf_survey *state);

/* Whether external data is to be moved into the model. */
bool pf_wants_inline_data(const pf_target_set *targets);

/* By target: the first node whose prediction passes the test, else one that it refuses in a trial,
 * or NULL. The graph must have its types. */
const pf_node **pf_find_faults(const pf_target_set *targets, const pf_graph *graph,
                               bool (*test)(const pf_prediction *made), pf_arena *arena);

/* ---- trials.c ---- */

/* As pf_trial_of, but NULL too if no target tries sizes. */
pf_trial *pf_trial_for(const pf_target_set *targets, const pf_graph *graph, const bool *exempt,
                       pf_arena *arena);

/* Mends what keeps a named target from fitting a product. True if the graph has changed. */
bool pf_mend_products(const pf_legaliser *legaliser);

/* Makes the default targets that would compute with a made-up size refuse the model, since nothing
 * makes them right. True if the graph has changed. */
bool pf_guard_made_up_sizes(const pf_legaliser *legaliser, const pf_node *shape);

/* Spares the Reshapes their Shapes, where a made-up batch would pass in silence. The same result.
 */
bool pf_mend_made_up_batch(const pf_legaliser *legaliser, const pf_node *shape);

/* Reports the fault of the set's trial. */
void pf_hold_trial(const pf_legaliser *legaliser);

/* Whether new pools could have changed a refusal that was found before them. */
bool pf_needs_retrial(const pf_legaliser *legaliser);
/* Judges that refusal again, on a graph that has the new pools and their types. */
void pf_hold_retrial(const pf_legaliser *legaliser, const pf_graph *graph);

#endif
