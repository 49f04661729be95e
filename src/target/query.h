/* All that a target may see of a node, in the graph and in a staged patch alike. */
#ifndef POOLFIX_TARGET_QUERY_H
#define POOLFIX_TARGET_QUERY_H

#include "pool/pool.h"
#include "rule/file.h"
#include "target/fact.h"

typedef struct pf_fact_set {
    bool has[PF_FACT_COUNT];
    PF_VECTOR(pf_fact) listed;
} pf_fact_set;

typedef struct pf_query {
    const pf_node *node;
    const pf_fact_set *asked;  /* only these facts are sure to be set; NULL for all */
    const char *operator_name; /* with its domain, unless that is the standard one */
    pf_datum facts[PF_FACT_COUNT];
    pf_rule_files quirks; /* for the key; pf_note_quirks adds them */

    /* The rest is set unless `op` is PF_OP_NONE, as it is for a pool that cannot be read. */
    pf_operator op;
    pf_intent attributes; /* as the node states them */
    pf_operand operand;   /* what goes into the Pad in front, or else into the node */
    pf_front_pad front;
} pf_query;

typedef PF_VECTOR(pf_query) pf_queries;

/* With `any_size`, a pool's windows are judged at every size, whichever the input has. */
pf_query pf_query_of(const pf_node *node, bool any_size, pf_arena *arena);

/* Works out little more than what is `asked`, which must be NULL for a pool. */
void pf_query_in_part(pf_query *query, const pf_node *node, const pf_fact_set *asked,
                      pf_arena *arena);

/* What is quick to learn of a node. It settles the facts that pf_is_in_outline names. */
typedef struct pf_outline {
    int64_t opset, element, rank;
    const char *first_input;
} pf_outline;

pf_outline pf_outline_of(const pf_node *node);
bool pf_is_in_outline(pf_fact fact);

/* An attribute as conditions see it: a number, the largest of a list, a word, or "absent". */
pf_datum pf_query_attribute(const pf_query *query, const char *name, pf_arena *arena);

/* Extends a key, so that no target can tell two nodes with equal keys apart. */
void pf_query_add_to_key(const pf_query *query, pf_text *key);

#endif
