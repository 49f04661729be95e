/* What a runtime's clauses say of one operator, summed up over all the nodes that it can have. */
#ifndef POOLFIX_REPORT_SUPPORT_H
#define POOLFIX_REPORT_SUPPORT_H

#include "target/runtime.h"

/* From best to worst, each with its word and its meaning. */
#define PF_SUPPORT_LEVELS(X)               \
    X(RIGHT, "right", "right")             \
    X(ASSUMED, "assumed", "assumed right") \
    X(PARTLY, "partly", "has quirks")      \
    X(FALLBACK, "fallback", "on the CPU")  \
    X(UNKNOWN, "unknown", "not known")     \
    X(WRONG, "wrong", "wrong")             \
    X(REFUSED, "refused", "refused")

typedef enum pf_support_level {
#define PF_ENUMERATE(id, word, meaning) PF_SUPPORT_##id,
    PF_SUPPORT_LEVELS(PF_ENUMERATE)
#undef PF_ENUMERATE
    PF_SUPPORT_LEVEL_COUNT
} pf_support_level;

const char *pf_support_word(pf_support_level level);
const char *pf_support_meaning(pf_support_level level);

enum {
    PF_SUPPORT_TYPES = 17, /* the element types up to bfloat16; 0 stands for no input at all */
};

typedef struct pf_release_support {
    pf_support_level level;
    uint32_t types[PF_SUPPORT_LEVEL_COUNT]; /* bit n: element type n has this level at best */
} pf_release_support;

/* A clause that departs from the standard for some nodes; one for each of its behaviours. */
typedef struct pf_known_fault {
    const pf_clause *clause; /* NULL if a release loads no opset that has the operator */
    pf_behaviours behaviours;
    const char *says;
    const char *when;              /* such as "rank is 5; opset is at most 18"; may be NULL */
    const pf_target *first, *last; /* the releases that have it */
} pf_known_fault;

typedef struct pf_support {
    pf_release_support *releases; /* from `first` on */
    PF_VECTOR(pf_known_fault) faults;
} pf_support;

/* Bit n: a node of this standard operator can have the element type at opset n. */
typedef struct pf_operator_nodes {
    const char *name;
    uint64_t opsets[PF_SUPPORT_TYPES];
} pf_operator_nodes;

pf_operator_nodes pf_nodes_of_operator(const char *op_type);

/* Those of the nodes that meet the clause's conditions on the type and the opset. */
pf_operator_nodes pf_nodes_of_clause(const pf_operator_nodes *nodes, const pf_clause *clause);

/* For the releases of one runtime from `first` to `last`. */
pf_support pf_support_of(const pf_operator_nodes *nodes, const pf_target *first,
                         const pf_target *last, pf_arena *arena);

#endif
