/* The work on one model: load it, run the command, save it. */
#ifndef POOLFIX_CLI_JOB_H
#define POOLFIX_CLI_JOB_H

#include "cli/request.h"

typedef struct job {
    char *input;
    char *output;           /* NULL if nothing is to be written */
    char *tail;             /* where that goes, or NULL */
    poolfix_error *failure; /* may be set before the job runs */
    const char *culprit;    /* the file that failed, if that is not `input` */
    poolfix_report *report;
    bool waits; /* it starts only when all jobs before it have finished */
    bool written;
    bool finished; /* belongs to the batch, under its lock */
} job;

/* Prints nothing, so that jobs can run side by side. */
void job_run(job *work, const request *asked);
void job_free(job *work);

/* What messages call the model at `path`. */
const char *model_name(const char *path);
poolfix_status load_model(const char *path, poolfix_model **model, poolfix_error **error);

/* "<path>: <action>: <what errno says>". */
poolfix_error *system_failure(const char *path, const char *action);

#endif
