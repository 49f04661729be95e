/* Slips in running the kit, which would otherwise be learnt as faults of the device. */
#ifndef POOLFIX_PROBE_SLIPS_H
#define POOLFIX_PROBE_SLIPS_H

#include "probe/case.h"

/* Fails, with the cause, if the answers were saved in another layout or only for part of the kit.
 */
bool pf_rule_out_slips(const pf_cases *cases, const char *kit, pf_arena *arena, pf_error *error);

#endif
