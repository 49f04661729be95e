#include "legalise/policy.h"

typedef struct response {
    poolfix_level level;
    bool mends;
} response;

/* A wrong result is silent, so it matters on any target. A refusal speaks for itself, and matters
 * only where the user has named the target. */
static const struct {
    response by_default, named;
} policy[] = {
    [PF_RIGHT] = {{POOLFIX_LEVEL_NOTE, false}, {POOLFIX_LEVEL_NOTE, false}},
    [PF_FALLBACK] = {{POOLFIX_LEVEL_NOTE, false}, {POOLFIX_LEVEL_WARNING, true}},
    [PF_UNTRIED] = {{POOLFIX_LEVEL_NOTE, false}, {POOLFIX_LEVEL_WARNING, false}},
    [PF_WRONG_VALUES] = {{POOLFIX_LEVEL_ERROR, true}, {POOLFIX_LEVEL_ERROR, true}},
    [PF_WRONG_SHAPE] = {{POOLFIX_LEVEL_ERROR, true}, {POOLFIX_LEVEL_ERROR, true}},
    [PF_REFUSED] = {{POOLFIX_LEVEL_NOTE, false}, {POOLFIX_LEVEL_ERROR, true}},
};

/* A target that refuses the model gives no result, and so no wrong one. The faults of a retired
 * one count as little. */
static response by_default(const pf_set_member *member, pf_outcome outcome)
{
    return policy[member->refuses_model || member->is_retired ? PF_REFUSED : outcome].by_default;
}

poolfix_level pf_level_if_named(pf_outcome outcome)
{
    return policy[outcome].named.level;
}

poolfix_level pf_level_for(const pf_set_member *member, pf_outcome outcome)
{
    /* Its compiler puts the CPU's nodes into the one program that it makes, so nothing fails. */
    if (outcome == PF_FALLBACK && pf_target_is_in(member->target, "hybrid"))
        return POOLFIX_LEVEL_NOTE;
    return (member->selection >= PF_NAMED ? policy[outcome].named : by_default(member, outcome))
        .level;
}

/* A mend costs the newest release time, which is too much for an older one that is only slow. */
static bool is_old_and_slow(const pf_set_member *member, pf_outcome outcome)
{
    return outcome == PF_FALLBACK && member->selection == PF_NAMED &&
           member->target->versions.last < PF_NEWEST;
}

bool pf_mends_for(const pf_target_set *targets, const pf_set_member *member, pf_outcome outcome)
{
    if (targets->pools_only || is_old_and_slow(member, outcome))
        return false;
    if (member->minds_shapes && outcome == PF_WRONG_SHAPE)
        return true;
    return member->selection != PF_SPARED &&
           (pf_must_load(member) ? policy[outcome].named : by_default(member, outcome)).mends;
}
