/* The facts of a query that only some operators have, other than pools and Pad. */
#ifndef POOLFIX_TARGET_TRAITS_H
#define POOLFIX_TARGET_TRAITS_H

#include "graph/graph.h"
#include "target/fact.h"

/* Sets those of the node's operator, and leaves the others as they are. */
void pf_describe_traits(const pf_node *node, pf_datum *facts, pf_arena *arena);

#endif
