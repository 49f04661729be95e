/* What poolfix says and does about an outcome on a target. */
#ifndef POOLFIX_LEGALISE_POLICY_H
#define POOLFIX_LEGALISE_POLICY_H

#include "target/set.h"

/* The level of a fault that stays. */
poolfix_level pf_level_for(const pf_set_member *member, pf_outcome outcome);
/* The level of one that is mended. */
poolfix_level pf_level_if_named(pf_outcome outcome);

/* Whether a node that is no pool is written anew for this target's sake. */
bool pf_mends_for(const pf_target_set *targets, const pf_set_member *member, pf_outcome outcome);

/* Whether the model is to be changed until this target loads it. */
static inline bool pf_must_load(const pf_set_member *member)
{
    return member->selection >= PF_NAMED || member->minds_new_size;
}

#endif
