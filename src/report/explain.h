/* Describes a model's pools: their windows on each axis, and what `check` finds. */
#ifndef POOLFIX_REPORT_EXPLAIN_H
#define POOLFIX_REPORT_EXPLAIN_H

#include "pass/pass.h"

/* `node` is a pool's name or its output's, or NULL for all. The analysis edits the run's model. */
bool pf_explain_model(pf_run *run, const char *node, pf_text *text, pf_error *error);

#endif
