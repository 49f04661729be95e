/* Tries a user's rule on its own examples. */
#ifndef POOLFIX_LEGALISE_EXAMINE_H
#define POOLFIX_LEGALISE_EXAMINE_H

#include "rule/rule.h"

/* False, with the example's place and the cause, unless each example is as the rule says. Sets
 * `file->was_run` if the values of all of a mend's could be computed, and not only their types. */
bool pf_examine_rule(pf_rule_file *file, const pf_rule_body *rule, pf_arena *scratch,
                     pf_error *error);

#endif
