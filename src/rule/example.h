/* A rule's example as a model. */
#ifndef POOLFIX_RULE_EXAMPLE_H
#define POOLFIX_RULE_EXAMPLE_H

#include "rule/rule.h"

/* The index of a copy of the example, with its types. NULL, with the cause, if it is not valid. */
pf_graph *pf_example_graph(const pf_rule_example *example, pf_arena *arena, pf_error *error);

/* The same with a size for each dynamic axis, and with no types but those that inference finds. */
pf_graph *pf_example_instance(const pf_rule_example *example, pf_arena *arena, pf_error *error);

#endif
