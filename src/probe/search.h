/* Goes through the rules that cover some failure, and prices each. */
#ifndef POOLFIX_PROBE_SEARCH_H
#define POOLFIX_PROBE_SEARCH_H

#include "probe/learnt.h"

/* What a case is to a search. */
typedef enum pf_role {
    PF_BYSTANDER,
    PF_TO_EXPLAIN,
    PF_TO_SPARE,
} pf_role;

typedef struct pf_candidate {
    pf_learnt_rule rule;
    size_t explained, spoilt; /* the cases of the two roles that it covers */
    double cost;              /* the bits that it takes to state the rule and its exceptions */
} pf_candidate;

typedef struct pf_search pf_search;
typedef void (*pf_candidate_visitor)(void *context, const pf_candidate *candidate);

pf_search *pf_search_new(const pf_learnt_target *learnt, pf_arena *arena);

/* `roles` is by case. Visits each rule of up to `depth` traits that explains `least` cases or more,
 * but no narrowing of one that spoils none. */
void pf_search_rules(pf_search *search, const pf_role *roles, size_t depth, size_t least,
                     pf_candidate_visitor visit, void *context);

#endif
