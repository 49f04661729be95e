/* Runs the jobs of a plan side by side, and reports them in the plan's order. */
#ifndef POOLFIX_CLI_BATCH_H
#define POOLFIX_CLI_BATCH_H

#include "cli/plan.h"

exit_code batch_run(plan *planned, const request *asked);

#endif
