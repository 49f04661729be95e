/* Writing the probe kit, and learning a target from its answers. */
#include <stdlib.h>

#include "api/commands.h"
#include "api/error.h"
#include "io/path.h"
#include "probe/kit.h"
#include "probe/learn.h"
#include "system/file.h"

#define DEFAULT_TOLERANCE 1e-3

typedef struct probing {
    pf_arena *arena;
    const char *kit, *output;
    double tolerance;
    char *text;
} probing;

/* The last step of a job, so that nothing fails once there is memory to free. */
static bool hand_over(probing *job, const char *text)
{
    job->text = pf_text_for_caller(text, job->arena);
    return true;
}

static poolfix_status run(probing job, bool (*work)(void *context, pf_error *error), char **summary,
                          poolfix_error **error)
{
    pf_error failure;
    job.arena = pf_arena_new();
    bool done = job.arena ? pf_guard(&job.arena, 1, work, &job, &failure)
                          : PF_FAIL(&failure, POOLFIX_ERROR_MEMORY, "out of memory");
    pf_arena_free(job.arena);
    *summary = job.text;
    return pf_conclude(done, &failure, error);
}

static bool write_kit(void *context, pf_error *error)
{
    probing *job = context;
    const pf_cases cases = pf_kit_cases(job->arena);
    return pf_kit_write(&cases, job->kit, job->arena, error) &&
           hand_over(job, pf_format(job->arena,
                                    "Wrote %zu cases. Run each on the device, as the kit's "
                                    "run_kit.py does, and then `poolfix learn`.\n",
                                    cases.count));
}

poolfix_status poolfix_probe(const char *kit, char **summary, poolfix_error **error)
{
    return run((probing){.kit = kit}, write_kit, summary, error);
}

static const char *name_after(const char *path, pf_arena *arena)
{
    const char *file = pf_path_name(path), *dot = strrchr(file, '.');
    return dot && dot > file ? pf_format(arena, "%.*s", (int)(dot - file), file) : "device";
}

/* An empty file, a pipe or a device has nothing to lose. */
static bool check_replaceable(const char *path, pf_arena *arena, pf_error *error)
{
    pf_file_status status;
    if (!pf_file_stat(path, &status) || status.kind != PF_FILE_REGULAR || status.size == 0)
        return true;
    return pf_runtime_read(path, NULL, arena, error) ||
           PF_FAIL(error, POOLFIX_ERROR_USAGE,
                   "%s: it exists and cannot be read as a target file, so it is not replaced; "
                   "name another output",
                   path);
}

static bool learn(void *context, pf_error *error)
{
    probing *job = context;
    if (!(job->tolerance >= 0 && job->tolerance <= 0.5))
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "the tolerance must lie between 0 and 0.5");
    double tolerance = job->tolerance > 0 ? job->tolerance : DEFAULT_TOLERANCE;
    pf_learnt learnt;
    return check_replaceable(job->output, job->arena, error) &&
           pf_learn(job->kit, name_after(job->output, job->arena), tolerance, job->arena, &learnt,
                    error) &&
           pf_write_file(job->output, learnt.target, strlen(learnt.target), job->arena, error) &&
           hand_over(job, learnt.summary);
}

poolfix_status poolfix_learn(const char *kit, const char *output, double tolerance, char **summary,
                             poolfix_error **error)
{
    return run((probing){.kit = kit, .output = output, .tolerance = tolerance}, learn, summary,
               error);
}
