/* Reports a plan's repairs and makes them, for the passes that look for baked sizes. */
#ifndef POOLFIX_PASS_REPAIRS_H
#define POOLFIX_PASS_REPAIRS_H

#include "pass/pass.h"
#include "reshape/plan.h"

/* By node id, whether --keep names it. NULL, with an error, for a name that no node has. */
const bool *pf_kept_nodes(const pf_run *run, pf_error *error);

/* Reports one repair, and makes it if `apply`. The finding is fixed if the repair was made, and is
 * forced or an allowed guess. `written` is as for pf_repair_apply. */
pf_finding *pf_carry_out(pf_run *run, pf_plan *plan, const pf_repair *repair, pf_code code,
                         bool apply, pf_map *written);

#endif
