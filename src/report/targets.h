/* What `poolfix targets` prints: each runtime with its quirks, and the versions that were measured.
 */
#ifndef POOLFIX_REPORT_TARGETS_H
#define POOLFIX_REPORT_TARGETS_H

#include "report/render.h"

const char *pf_targets_as_text(const pf_runtimes *runtimes, pf_arena *arena);
/* The renderer holds the document while it is made. */
const char *pf_targets_as_json(const pf_runtimes *runtimes, pf_renderer *renderer);

/* How its file is known: "measured", "simulated" or "inferred". */
const char *pf_evidence_name(const pf_runtime *runtime);

#endif
