/* The cases of the kit: each is a model, its inputs, and what it should give. */
#ifndef POOLFIX_PROBE_CASE_H
#define POOLFIX_PROBE_CASE_H

#include "probe/recipe.h"
#include "table/array.h"
#include "target/runtime.h"

typedef PF_VECTOR(const pf_array *) pf_arrays;

typedef struct pf_case {
    const char *name; /* of its folder */
    pf_recipe recipe;
    pf_graph *graph;
    pf_queries queries;         /* one for each node */
    pf_arrays inputs, expected; /* in the graph's order */

    /* Set while learning. */
    pf_arrays answers;      /* none if the device refused */
    bool is_marked_refused; /* by a file in its folder */
    bool lacks_an_output;   /* and has another, so it counts as refused */
    pf_outcome outcome;
    bool explained; /* a failure that behaviours account for */
} pf_case;

typedef PF_VECTOR(pf_case) pf_cases;

/* Always the same ones. */
pf_cases pf_kit_cases(pf_arena *arena);

#endif
