/* What the caller asked for. */
#ifndef POOLFIX_PASS_OPTIONS_H
#define POOLFIX_PASS_OPTIONS_H

#include "base/vector.h"
#include "target/target.h"

/* A zeroed one holds the defaults. */
struct poolfix_options {
    pf_arena *arena;
    poolfix_strategy strategy;
    pf_selection targets; /* nothing chosen: the strategy's default */
    int64_t opset;        /* 0: as it is */
    bool guess;
    PF_VECTOR(const char *) input_shapes; /* as the user spelt them */
    PF_VECTOR(const char *) keep;
};
typedef struct poolfix_options pf_options;

#endif
