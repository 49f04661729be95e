/* Where a runtime's windows differ from the wanted ones. */
#ifndef POOLFIX_TARGET_COMPARE_H
#define POOLFIX_TARGET_COMPARE_H

#include "target/view.h"

/* The longest stride whose every remainder is tried, and named. */
enum {
    PF_MAX_PERIOD = 32
};

/* What goes wrong on one axis: at its one size, or at the worst of the sizes that it can have. */
typedef struct pf_axis_fault {
    pf_outcome outcome;
    pf_cause cause;
    const char *refusal;
    int64_t windows; /* how many the runtime computes */

    /* For wrong values: how many windows at each end reach the innermost wrong one. */
    int64_t leading, trailing;
    bool throughout;

    /* For a dynamic axis, bit r is set if the fault shows where size % period is r. A period of 0
     * stands for one that is too long to list. */
    int64_t period;
    uint64_t remainders;
    bool at_every_size;
    pf_outcome
        when_small; /* the worst at sizes below the window's span, which are left out above */
} pf_axis_fault;

pf_axis_fault pf_compare_axis(const pf_view *got, const pf_view *wanted, const pf_operand *operand,
                              size_t axis);

#endif
