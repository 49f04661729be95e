/* What the caller asked for. */
#ifndef POOLFIX_PASS_OPTIONS_H
#define POOLFIX_PASS_OPTIONS_H

#include "base/checked.h"
#include "target/set.h"

/* A model can be raised to these opsets, and lowered down to the last. */
enum {
    PF_LOWEST_RAISED_OPSET = 19,
    PF_HIGHEST_RAISED_OPSET = 22,
    PF_LOWEST_LOWERED_OPSET = 11,
};

struct poolfix_options {
    pf_arena *arena;
    poolfix_strategy strategy;
    pf_runtimes runtimes;  /* those built in, and then the user's */
    pf_target_set targets; /* nothing chosen: the strategy's default */
    pf_rule_files rules;   /* the user's */
    int64_t opset;         /* 0: as it is */
    int64_t max_opset;     /* 0: as it is */
    bool guess, any_size, tail;
    poolfix_trust trust;
    poolfix_resampling resampling;
    poolfix_level fail_on;
    pf_words input_shapes, traced_shapes; /* as the user written them */
    pf_words keep;
};
typedef struct poolfix_options pf_options;

/* The opset below which the model must not end, or 0. */
static inline int64_t pf_opset_floor(const pf_options *options)
{
    int64_t by_strategy = options->strategy == POOLFIX_STRATEGY_OPSET19 ? 19 : 0;
    int64_t lowest = pf_max(options->opset, by_strategy);
    for (size_t i = 0; i < options->targets.members.count; i++) {
        const pf_set_member *member = &options->targets.members.items[i];
        int64_t least = member->target->opset.least;
        if (member->selection == PF_PINNED && least >= PF_LOWEST_RAISED_OPSET &&
            least <= PF_HIGHEST_RAISED_OPSET)
            lowest = pf_max(lowest, least);
    }
    return lowest;
}

/* Whether the user wants a change that may leave targets behind. */
static inline bool pf_options_ask_for_change(const pf_options *options)
{
    return options->strategy != POOLFIX_STRATEGY_AUTO || options->opset != 0 ||
           options->max_opset != 0 || options->input_shapes.count > 0;
}

#endif
