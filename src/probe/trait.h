/* Traits: the conditions from which the clauses of a learnt target are put together. */
#ifndef POOLFIX_PROBE_TRAIT_H
#define POOLFIX_PROBE_TRAIT_H

#include "target/runtime.h"

enum {
    PF_COMMON_TRAIT = 4, /* the cost of one at which many devices draw the line */
    PF_ODD_TRAIT = 8,    /* and of one that is seldom a cause alone, such as the input's height */
};

enum {
    PF_TRAIT_OF_ANY_NODE = 1, /* a device may fail on it whatever the operator */
    PF_TRAIT_CONTEXT = 2,     /* a runtime may choose another kernel by it */
    PF_TRAIT_OF_SIZE = 4,     /* it tells nodes apart that are of one kind */
};

typedef struct pf_trait {
    pf_condition condition;
    const char *phrase; /* follows an operator's name, as "with ceil_mode" does */
    int cost;           /* in bits: the higher, the less likely it is the cause of a fault */
    unsigned uses;
    size_t series; /* traits that differ only in a bound share it, and the widest comes first */
} pf_trait;

typedef PF_VECTOR(pf_trait) pf_traits;

/* `operators` are those that may be a node's neighbours. */
pf_traits pf_traits_of(const pf_words *operators, pf_arena *arena);

/* The first that tests this fact. */
const pf_trait *pf_trait_on(const pf_traits *traits, pf_fact fact);

/* Whether one clause can state both. */
bool pf_traits_combine(const pf_trait *one, const pf_trait *other);

#endif
