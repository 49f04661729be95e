/* What the caller asked for. */
#ifndef POOLFIX_PASS_OPTIONS_H
#define POOLFIX_PASS_OPTIONS_H

#include "base/vector.h"
#include "target/target.h"

typedef PF_VECTOR(const char *) pf_words;

struct poolfix_options {
    pf_arena *arena;
    poolfix_strategy strategy;
    pf_selection targets; /* nothing chosen: the strategy's default */
    int64_t opset;        /* 0: as it is */
    int64_t max_opset;    /* 0: as it is */
    bool guess, any_size;
    poolfix_resampling resampling;
    poolfix_level fail_on;
    pf_words input_shapes, traced_shapes; /* as the user spelt them */
    pf_words keep;
};
typedef struct poolfix_options pf_options;

#endif
