/* The facts of a query that are about a pool or a Pad. */
#ifndef POOLFIX_TARGET_WINDOWS_H
#define POOLFIX_TARGET_WINDOWS_H

#include "target/query.h"

/* The node may be NULL, or no Pad. */
void pf_describe_fill(const pf_node *pad, pf_datum *facts, pf_arena *arena);
void pf_describe_pad(const pf_node *node, pf_datum *facts, pf_arena *arena);
/* Also sets the query's operand and front, from its attributes. The neighbours may be NULL. */
void pf_describe_pool(pf_query *query, bool any_size, const pf_node *source, const pf_node *reader,
                      pf_arena *arena);

#endif
