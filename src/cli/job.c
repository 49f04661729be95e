#include "cli/job.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/signals.h"

static poolfix_error *failure_at(const char *path, const char *action, const char *reason)
{
    char message[PATH_MAX];
    snprintf(message, sizeof message, "%s: %s: %s", path, action, reason);
    return poolfix_error_new(POOLFIX_ERROR_IO, message);
}

poolfix_error *system_failure(const char *path, const char *action)
{
    char reason[128] = "unknown error";
    (void)strerror_r(errno, reason, sizeof reason);
    return failure_at(path, action, reason);
}

const char *model_name(const char *path)
{
    return is_dash(path) ? "<stdin>" : path;
}

poolfix_status load_model(const char *path, poolfix_model **model, poolfix_error **error)
{
    if (is_dash(path))
        return poolfix_model_load_fd(STDIN_FILENO, model_name(path), model, error);
    return poolfix_model_load(path, model, error);
}

static bool make_parent_folders(char *path, poolfix_error **failure)
{
    char *slash = strrchr(path, '/');
    if (!slash || slash == path)
        return true;
    *slash = '\0';
    bool made = access(path, F_OK) == 0;
    if (!made && make_parent_folders(path, failure)) {
        made = mkdir(path, 0777) == 0 || errno == EEXIST;
        if (!made)
            *failure = system_failure(path, "cannot make the folder");
    }
    *slash = '/';
    return made;
}

static bool is_terminal(const char *path)
{
    int fd = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool terminal = isatty(fd);
    close(fd);
    return terminal;
}

static bool save(job *work, poolfix_model *model)
{
    if (is_stdout(work->output))
        return poolfix_model_save_fd(model, STDOUT_FILENO, &work->failure) == POOLFIX_OK;

    struct stat status;
    bool is_stream = stat(work->output, &status) == 0 && !S_ISREG(status.st_mode);
    if (is_stream && S_ISCHR(status.st_mode) && is_terminal(work->output)) {
        work->failure = failure_at(work->output, "cannot write a binary model", "it is a terminal");
        return false;
    }
    /* A stream may block for ever, and has nothing to clean up. */
    if (!is_stream)
        signals_defer();
    poolfix_model_set_cancel(model, signal_is_pending, NULL);
    bool saved = poolfix_model_save(model, work->output, &work->failure) == POOLFIX_OK;
    if (!is_stream)
        signals_resume();
    return saved;
}

static poolfix_status run_command(job *work, const request *asked, poolfix_model *model)
{
    if (asked->command == COMMAND_CHECK)
        return poolfix_check(model, asked->options, &work->report, &work->failure);
    if (asked->command == COMMAND_FIX)
        return poolfix_fix(model, asked->options, &work->report, &work->failure);
    if (asked->command == COMMAND_RESHAPE)
        return poolfix_reshape(model, asked->options, &work->report, &work->failure);

    poolfix_model *original = NULL;
    poolfix_status status = load_model(asked->operands[0], &original, &work->failure);
    if (status == POOLFIX_OK)
        status = poolfix_verify(original, model, asked->options, &work->report, &work->failure);
    else
        work->culprit = asked->operands[0];
    poolfix_model_free(original);
    return status;
}

static bool has_output(const job *work, const request *asked, const poolfix_model *model)
{
    return work->output && !poolfix_report_refused(work->report) &&
           (poolfix_model_changed(model) || !asked->given[FLAG_IN_PLACE]);
}

void job_run(job *work, const request *asked)
{
    poolfix_model *model = NULL;
    if (work->failure || load_model(work->input, &model, &work->failure) != POOLFIX_OK)
        return;
    if (run_command(work, asked, model) == POOLFIX_OK && has_output(work, asked, model))
        work->written = (!asked->out_dir || make_parent_folders(work->output, &work->failure)) &&
                        save(work, model);
    poolfix_model_free(model);
}

void job_free(job *work)
{
    free(work->input);
    free(work->output);
    poolfix_error_free(work->failure);
    poolfix_report_free(work->report);
}
