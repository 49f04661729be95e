/* What poolfix says and does about an outcome on a target. */
#ifndef POOLFIX_LEGALISE_POLICY_H
#define POOLFIX_LEGALISE_POLICY_H

#include "target/jury.h"

/* The level of a fault that stays. */
poolfix_level pf_level_for(const pf_juror *juror, pf_outcome outcome);

/* Whether a node that is no pool is written anew for this target's sake. */
bool pf_mends_for(const pf_jury *jury, const pf_juror *juror, pf_outcome outcome);

/* Whether the model is to be changed until this target loads it. */
static inline bool pf_must_load(const pf_juror *juror)
{
    return juror->standing >= PF_NAMED || juror->minds_new_size;
}

#endif
