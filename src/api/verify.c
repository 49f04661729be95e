/* verify. */
#include "api/commands.h"
#include "api/error.h"

typedef struct verification {
    pf_model *fixed;
    pf_arena *report_arena;
    pf_run run;
} verification;

static bool verify_guarded(void *context, pf_error *error)
{
    verification *job = context;
    job->run.options = pf_options_or_defaults(job->run.options, job->run.arena);
    job->run.report = pf_report_new(job->report_arena, "verify", job->fixed->name);
    job->run.report->fail_on = job->run.options->fail_on;
    return pf_run_verify(&job->run, job->fixed, error);
}

static bool verify(verification *job, pf_error *error)
{
    const pf_model *original = job->run.model;
    if (!original || !job->fixed || original->abandoned || job->fixed->abandoned)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                       "verify needs two models, on which no command has stopped halfway");
    pf_arena *arenas[] = {original->arena, job->fixed->arena, job->report_arena, job->run.arena};
    bool done = job->report_arena && job->run.arena
                    ? pf_guard(arenas, PF_COUNT(arenas), verify_guarded, job, error)
                    : PF_FAIL(error, POOLFIX_ERROR_MEMORY, "out of memory");
    if (!done && error->status == POOLFIX_ERROR_MEMORY)
        pf_error_prefix(error, "%s", job->fixed->name);
    return done;
}

poolfix_status poolfix_verify(poolfix_model *original, poolfix_model *fixed,
                              const poolfix_options *options, poolfix_report **report,
                              poolfix_error **error)
{
    verification job = {fixed, pf_arena_new(), {.model = original, .arena = pf_arena_new()}};
    job.run.options = options;
    pf_error failure;
    bool done = verify(&job, &failure);
    pf_arena_free(job.run.arena);
    if (report)
        *report = done ? job.run.report : NULL;
    if (!done || !report)
        pf_arena_free(job.report_arena);
    return pf_conclude(done, &failure, error);
}
