/* The facts of a query that are about a pool or a Pad. */
#ifndef POOLFIX_TARGET_WINDOWS_H
#define POOLFIX_TARGET_WINDOWS_H

#include "graph/graph.h"
#include "pool/pool.h"
#include "target/fact.h"

/* A pool that has been read, and where to put what is learnt of it. */
typedef struct pf_pool_view {
    const pf_node *node;
    pf_operator op;
    const pf_intent *attributes;
    pf_operand *operand;
    pf_front_pad *front;
    pf_datum *facts;
} pf_pool_view;

/* The node may be NULL, or no Pad. */
void pf_describe_fill(const pf_node *pad, pf_datum *facts, pf_arena *arena);
void pf_describe_pad(const pf_node *node, pf_datum *facts, pf_arena *arena);
/* The neighbours may be NULL. */
void pf_describe_pool(const pf_pool_view *view, bool any_size, const pf_node *source,
                      const pf_node *reader, pf_arena *arena);

#endif
