#include "cli/batch.h"

#include <pthread.h>
#include <stdlib.h>

#include "system/file.h"
#include "system/process.h"

enum {
    MOST_WORKERS = 256,
    WORKER_STACK_SIZE = 8 << 20, /* macOS and musl give a thread far less than a process */
};

typedef struct batch {
    plan *planned;
    const request *asked;
    pthread_mutex_t lock; /* guards all below, and the terminal */
    pthread_cond_t progress;
    size_t started, finished, reported;
    poolfix_renderer *renderer;
    bool rendering; /* false once the report has failed */
    bool has_bar;
    exit_code worst;
} batch;

/* A failed write shows when the stream is closed. It must not stop the models being fixed. */
static bool write_to_stream(void *stream, const char *text, size_t size)
{
    fwrite(text, 1, size, stream);
    return true;
}

static bool wants_color(const request *asked, int fd)
{
    if (asked->color != COLOR_AUTO)
        return asked->color == COLOR_ALWAYS;
    const char *no_color = getenv("NO_COLOR");
    return pf_terminal_takes_escapes(fd) && !(no_color && *no_color);
}

static poolfix_renderer *new_renderer(const request *asked, size_t files)
{
    FILE *stream = is_stdout(asked->output) ? stderr : stdout;
    unsigned style =
        (wants_color(asked, stream == stderr ? PF_STDERR : PF_STDOUT) ? POOLFIX_RENDER_COLOR : 0) |
        (asked->given[FLAG_QUIET] ? POOLFIX_RENDER_QUIET : 0) |
        (asked->given[FLAG_VERBOSE] ? POOLFIX_RENDER_VERBOSE : 0) |
        (files > 1 ? POOLFIX_RENDER_BATCH : 0) |
        (asked->given[FLAG_DRY_RUN] ? POOLFIX_RENDER_DRY_RUN : 0);
    return must_have(poolfix_renderer_new(asked->format, style, write_to_stream, stream));
}

static exit_code outcome(const job *work)
{
    if (work->failure)
        return EXIT_TROUBLE;
    return poolfix_report_ok(work->report) ? EXIT_CLEAN : EXIT_FINDINGS;
}

static void report(batch *run, job *work)
{
    exit_code code = outcome(work);
    run->worst = code > run->worst ? code : run->worst;

    /* A JSON document on stderr holds the failure itself, and a stray line would break it. */
    bool shares_stderr = is_stdout(run->asked->output) && run->asked->format != POOLFIX_FORMAT_TEXT;
    if (work->failure && !shares_stderr)
        complain("%s", poolfix_error_message(work->failure));

    poolfix_error *error = NULL;
    if (run->rendering) {
        const char *file = model_name(work->culprit ? work->culprit : work->input);
        poolfix_status status =
            work->failure ? poolfix_renderer_add_failure(run->renderer, file, work->failure, &error)
                          : poolfix_renderer_add(run->renderer, work->report,
                                                 work->written ? work->output : NULL, &error);
        run->rendering = succeeded(status, &error);
    }
    poolfix_report_free(work->report);
    work->report = NULL;
}

/* Whoever finishes the oldest open job reports it, and those that were waiting behind it. */
static void finish(batch *run, job *work)
{
    plan *planned = run->planned;
    work->finished = true;
    run->finished++;
    if (run->has_bar)
        hide_progress();
    while (run->reported < planned->count && planned->jobs[run->reported].finished)
        report(run, &planned->jobs[run->reported++]);
    if (run->has_bar && run->finished < planned->count)
        show_progress(run->finished, planned->count);
}

static void *work_until_done(void *context)
{
    batch *run = context;
    pthread_mutex_lock(&run->lock);
    while (run->started < run->planned->count) {
        job *work = &run->planned->jobs[run->started++];
        while (work->waits && work > &run->planned->jobs[run->reported])
            pthread_cond_wait(&run->progress, &run->lock);
        pthread_mutex_unlock(&run->lock);
        job_run(work, run->asked);
        pthread_mutex_lock(&run->lock);
        finish(run, work);
        pthread_cond_broadcast(&run->progress);
    }
    pthread_mutex_unlock(&run->lock);
    return NULL;
}

static size_t worker_count(const batch *run)
{
    int wanted = run->asked->jobs > 0 ? run->asked->jobs : pf_core_count();
    size_t count = wanted < 1 ? 1 : wanted > MOST_WORKERS ? MOST_WORKERS : (size_t)wanted;
    return count < run->planned->count ? count : run->planned->count;
}

/* This thread is one of the workers, so the batch ends even if no other can start. */
static void run_workers(batch *run)
{
    pthread_t others[MOST_WORKERS];
    size_t wanted = worker_count(run);
    size_t count = 0;
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) == 0) {
        pthread_attr_setstacksize(&attributes, WORKER_STACK_SIZE);
        while (count + 1 < wanted &&
               pthread_create(&others[count], &attributes, work_until_done, run) == 0)
            count++;
        pthread_attr_destroy(&attributes);
    }
    work_until_done(run);
    while (count > 0)
        pthread_join(others[--count], NULL);
}

exit_code batch_run(plan *planned, const request *asked)
{
    batch run = {
        .planned = planned,
        .asked = asked,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .progress = PTHREAD_COND_INITIALIZER,
        .renderer = new_renderer(asked, planned->count),
        .rendering = true,
        /* JSON is not made of whole lines, so on one terminal the bar would cut into it. */
        .has_bar = planned->count > 1 && !asked->given[FLAG_QUIET] &&
                   pf_terminal_takes_escapes(PF_STDERR) &&
                   (asked->format == POOLFIX_FORMAT_TEXT || !pf_file_is_terminal(PF_STDOUT)),
    };
    if (run.has_bar)
        show_progress(0, planned->count);
    run_workers(&run);

    poolfix_error *error = NULL;
    bool rendered =
        run.rendering && succeeded(poolfix_renderer_finish(run.renderer, &error), &error);
    poolfix_renderer_free(run.renderer);
    pthread_cond_destroy(&run.progress);
    pthread_mutex_destroy(&run.lock);
    return rendered ? run.worst : EXIT_TROUBLE;
}
