/* Writes the mend that a rule file states. */
#ifndef POOLFIX_MEND_EQUATION_H
#define POOLFIX_MEND_EQUATION_H

#include "mend/mend.h"

bool pf_write_equation(const pf_rule_file *file, pf_mending *mending);

#endif
