/* Finds which of many quirks hold at a node, without trying each. */
#ifndef POOLFIX_RULE_INDEX_H
#define POOLFIX_RULE_INDEX_H

#include "graph/graph.h"
#include "rule/file.h"

/* Adds to `held` those that have the node as their root. `quirks` must outlive the node's graph,
 * with which an index of them is kept. */
void pf_find_quirks(const pf_rule_files *quirks, const pf_node *root, pf_rule_files *held,
                    pf_arena *scratch);

/* False if the node's graph lacks an operator that the quirk needs. */
bool pf_quirk_may_hold(const pf_rule_file *quirk, const pf_node *root);
/* False if the quirk needs another operator in front of the node, which need not have a type. */
bool pf_quirk_may_end_at(const pf_rule_file *quirk, const pf_node *root, pf_arena *scratch);

#endif
