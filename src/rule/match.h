/* The one matcher, for mends and quirks. It sees the graph as optimised.h describes it, but a mend
 * stays inside its function. */
#ifndef POOLFIX_RULE_MATCH_H
#define POOLFIX_RULE_MATCH_H

#include "rule/binding.h"

typedef struct pf_match {
    pf_bindings bound;
    const char *unmet; /* after a failure: the guard that kept a pattern from matching, or NULL */
} pf_match;

/* Whether the node is the root of one of the rule's patterns. `opset` is what a mend writes for. */
bool pf_match_rule(const pf_rule_body *rule, const pf_node *root, int64_t opset, pf_match *match,
                   pf_arena *scratch);

bool pf_quirk_holds(const pf_rule_file *quirk, const pf_node *root, pf_arena *scratch);

#endif
