#include "cli/job.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include "cli/signals.h"
#include "system/file.h"
#include "system/folder.h"

static poolfix_error *failure_at(const char *path, const char *action, const char *reason)
{
    char message[PF_PATH_SIZE];
    snprintf(message, sizeof message, "%s: %s: %s", path, action, reason);
    return poolfix_error_new(POOLFIX_ERROR_IO, message);
}

poolfix_error *system_failure(const char *path, const char *action)
{
    return failure_at(path, action, pf_reason_for(errno).text);
}

const char *model_name(const char *path)
{
    return is_dash(path) ? "<stdin>" : path;
}

poolfix_status load_model(const char *path, poolfix_model **model, poolfix_error **error)
{
    if (is_dash(path))
        return poolfix_model_load_fd(PF_STDIN, model_name(path), model, error);
    return poolfix_model_load(path, model, error);
}

static bool make_parent_folders(char *path, poolfix_error **failure)
{
    size_t length = (size_t)(pf_path_name(path) - path);
    if (length <= pf_path_root_length(path))
        return true;
    char separator = path[length - 1];
    path[length - 1] = '\0';
    bool made = pf_file_exists(path);
    if (!made && make_parent_folders(path, failure)) {
        made = pf_folder_make(path) || errno == EEXIST;
        if (!made)
            *failure = system_failure(path, "cannot make the folder");
    }
    path[length - 1] = separator;
    return made;
}

static bool make_folders(job *work)
{
    return make_parent_folders(work->output, &work->failure) &&
           (!work->tail || make_parent_folders(work->tail, &work->failure));
}

static bool save(job *work, poolfix_model *model)
{
    if (is_stdout(work->output))
        return poolfix_model_save_fd(model, PF_STDOUT, &work->failure) == POOLFIX_OK;

    pf_file_status status;
    bool is_stream = pf_file_stat(work->output, &status) && status.kind != PF_FILE_REGULAR;
    if (is_stream && status.kind == PF_FILE_DEVICE && pf_device_is_terminal(work->output)) {
        work->failure = failure_at(work->output, "cannot write a binary model", "it is a terminal");
        return false;
    }
    /* A stream may block for ever, and has nothing to clean up. */
    if (!is_stream)
        signals_defer();
    poolfix_model_set_cancel(model, signal_is_pending, NULL);
    poolfix_status saved =
        work->tail ? poolfix_model_save_with_tail(model, work->output, work->tail, &work->failure)
                   : poolfix_model_save(model, work->output, &work->failure);
    if (!is_stream)
        signals_resume();
    return saved == POOLFIX_OK;
}

/* One at a time: a data file looks stale while the model that brought it is not yet in place. */
static bool save_replacing_data(job *work, poolfix_model *model)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    poolfix_model_set_replace_data(model, true);
    pthread_mutex_lock(&turn);
    bool saved = save(work, model);
    pthread_mutex_unlock(&turn);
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
        work->written = (!asked->out_dir || make_folders(work)) &&
                        (asked->given[FLAG_REPLACE_DATA] ? save_replacing_data : save)(work, model);
    poolfix_model_free(model);
}

void job_free(job *work)
{
    free(work->input);
    free(work->output);
    free(work->tail);
    poolfix_error_free(work->failure);
    poolfix_report_free(work->report);
}
