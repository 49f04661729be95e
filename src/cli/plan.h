/* Turns paths, folders and lists into jobs, each with its output. */
#ifndef POOLFIX_CLI_PLAN_H
#define POOLFIX_CLI_PLAN_H

#include "cli/job.h"

typedef struct plan {
    job *jobs;
    size_t count, capacity;
} plan;

/* Complains and returns false if no work should start. Free the plan either way. */
bool plan_make(plan *planned, const request *asked);
void plan_free(plan *planned);

/* Drops jobs that repeat another, and refuses two that would share an output. */
bool plan_resolve_overlaps(plan *planned);

#endif
