/* check, fix and reshape. */
#include "api/commands.h"

#include <stdlib.h>

#include "api/error.h"

typedef struct command {
    const char *name;
    bool (*run)(pf_run *run, pf_error *error);
    bool edits;
} command;

typedef struct job {
    const command *command;
    pf_arena *report_arena;
    pf_run run;
} job;

const pf_options *pf_options_or_defaults(const poolfix_options *options, pf_arena *arena)
{
    return options ? options : pf_options_new(arena);
}

pf_report *pf_report_new(pf_arena *arena, const char *command_name, const char *file)
{
    pf_report *report = PF_NEW(arena, pf_report);
    *report =
        (pf_report){.arena = arena, .command = command_name, .file = pf_copy_string(arena, file)};
    return report;
}

char *pf_text_for_caller(const char *text, pf_arena *arena)
{
    size_t size = strlen(text) + 1;
    char *copy = malloc(size);
    if (!copy)
        pf_arena_exhausted(arena);
    return memcpy(copy, text, size);
}

static bool work(void *context, pf_error *error)
{
    job *task = context;
    pf_model *model = task->run.model;
    task->run.options = pf_options_or_defaults(task->run.options, task->run.arena);
    task->run.report = pf_report_new(task->report_arena, task->command->name, model->name);
    task->run.report->fail_on = task->run.options->fail_on;
    return task->command->run(&task->run, error) && pf_model_check_input(model, error);
}

static bool run_job(job *task, pf_error *error)
{
    pf_model *model = task->run.model;
    if (model->abandoned)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                       "%s: an earlier command stopped halfway, so load the model again",
                       model->name);
    pf_arena *arenas[] = {model->arena, task->report_arena, task->run.arena};
    bool done = task->report_arena && task->run.arena
                    ? pf_guard(arenas, PF_COUNT(arenas), work, task, error)
                    : PF_FAIL(error, POOLFIX_ERROR_MEMORY, "out of memory");
    bool exhausted = !done && error->status == POOLFIX_ERROR_MEMORY;
    if (exhausted)
        pf_error_prefix(error, "%s", model->name);
    bool stopped =
        done ? task->run.report->refused : error->status != POOLFIX_ERROR_USAGE || model->changed;
    model->abandoned = exhausted || (task->command->edits && stopped);
    return done;
}

static poolfix_status run_command(const command *chosen, poolfix_model *model,
                                  const poolfix_options *options, poolfix_report **report,
                                  poolfix_error **error)
{
    job task = {chosen, pf_arena_new(), {.model = model, .arena = pf_arena_new()}};
    task.run.options = options;
    pf_error failure;
    bool done = model ? run_job(&task, &failure)
                      : PF_FAIL(&failure, POOLFIX_ERROR_USAGE, "%s needs a model", chosen->name);
    pf_arena_free(task.run.arena);
    if (report)
        *report = done ? task.run.report : NULL;
    if (!done || !report)
        pf_arena_free(task.report_arena);
    return pf_conclude(done, &failure, error);
}

poolfix_status poolfix_check(poolfix_model *model, const poolfix_options *options,
                             poolfix_report **report, poolfix_error **error)
{
    return run_command(&(command){"check", pf_run_check, false}, model, options, report, error);
}

poolfix_status poolfix_fix(poolfix_model *model, const poolfix_options *options,
                           poolfix_report **report, poolfix_error **error)
{
    return run_command(&(command){"fix", pf_run_fix, true}, model, options, report, error);
}

poolfix_status poolfix_reshape(poolfix_model *model, const poolfix_options *options,
                               poolfix_report **report, poolfix_error **error)
{
    return run_command(&(command){"reshape", pf_run_reshape, true}, model, options, report, error);
}
