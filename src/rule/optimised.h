/* The graph as a runtime has it: without the nodes that change nothing, and with calls inlined. */
#ifndef POOLFIX_RULE_OPTIMISED_H
#define POOLFIX_RULE_OPTIMISED_H

#include "graph/graph.h"

/* Whether their sizes are equal on every run. */
bool pf_same_sizes(const pf_value *left, const pf_value *right);

/* The x of x + 0, x - 0, x * 1 or x / 1, whatever the number's rank. Else NULL. */
const pf_value *pf_operand_beside_neutral(const pf_node *node, pf_arena *scratch);

/* The input that a node hands on as its first output without any change, or NULL. */
const pf_value *pf_handed_on(const pf_node *node, pf_arena *scratch);

/* The calls through which a walk has entered functions, innermost first. */
typedef struct pf_call_chain {
    const pf_node *call;
    const struct pf_call_chain *outer;
} pf_call_chain;

typedef struct pf_place {
    const pf_value *value;
    const pf_call_chain *calls;
} pf_place;

typedef struct pf_neighbour {
    const pf_node *node;
    const pf_call_chain *calls;
} pf_neighbour;
typedef PF_VECTOR(pf_neighbour) pf_neighbours;

typedef struct pf_sight {
    bool through_calls;
    pf_arena *arena;
} pf_sight;

/* The value that is left of this one. */
pf_place pf_origin_of(const pf_sight *sight, pf_place place);

/* The node that produces a value, and if that changes nothing, those behind it in turn. At the
 * input of a function that was not entered, every call counts. */
pf_neighbours pf_producers_of(const pf_sight *sight, pf_place place);

/* The nodes that read a value, and for each that changes nothing, its readers too. `*count` gets
 * the number of uses that remain, of which being an output of the model is one. A value with
 * hundreds of readers has only the first of them listed. */
pf_neighbours pf_readers_of(const pf_sight *sight, pf_place place, size_t *count);

#endif
