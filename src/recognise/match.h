/* Finds a draft's nodes in the graph. */
#ifndef POOLFIX_RECOGNISE_MATCH_H
#define POOLFIX_RECOGNISE_MATCH_H

#include "form/form.h"

typedef struct pf_match {
    pf_value *input, *output, *indices;
    pf_nodes nodes;
} pf_match;

/* Whether the graph around `marked` has the draft's operators, attributes and constants, wired
 * alike. Names play no part: those of the draft's input and outputs stand for any value. */
bool pf_match_draft(const pf_draft *draft, pf_node *marked, pf_arena *arena, pf_match *match);

#endif
