#include "api/error.h"
#include "io/external.h"
#include "io/load.h"
#include "io/save.h"

/* Where a model comes from or goes to. */
typedef struct endpoint {
    enum {
        AT_PATH,
        AT_DESCRIPTOR,
        IN_MEMORY
    } kind;
    const char *name;      /* the path, or what stands for it in messages */
    const char *tail_path; /* to save the tail as well */
    int fd;
    const void *bytes; /* to load */
    size_t size;
    void **saved_bytes;
    size_t *saved_size;
} endpoint;

typedef struct transfer {
    endpoint other;
    pf_arena *arena, *scratch;
    pf_model *model;
} transfer;

static bool open_source(pf_model *model, const endpoint *input, pf_error *error)
{
    if (input->kind == AT_PATH)
        return pf_source_open_path(model, input->name, error);
    if (input->kind == AT_DESCRIPTOR)
        return pf_source_open_fd(model, input->fd, error);
    return pf_source_open_bytes(model, input->bytes, input->size, error);
}

static bool load_guarded(void *context, pf_error *error)
{
    transfer *job = context;
    job->model = PF_NEW(job->arena, pf_model);
    job->model->arena = job->arena;
    job->model->name = pf_copy_string(job->arena, job->other.name);
    return open_source(job->model, &job->other, error) && pf_model_load(job->model, error);
}

static poolfix_status load(endpoint input, poolfix_model **model, poolfix_error **error)
{
    transfer job = {.other = input, .arena = pf_arena_new()};
    job.other.name = input.name ? input.name : "<model>";
    pf_error failure;
    bool done = job.arena ? pf_guard(&job.arena, 1, load_guarded, &job, &failure)
                          : PF_FAIL(&failure, POOLFIX_ERROR_MEMORY, "out of memory");
    *model = done ? job.model : NULL;
    if (!done) {
        pf_error_prefix(&failure, "%s", job.other.name);
        pf_arena_free(job.arena);
    }
    return pf_conclude(done, &failure, error);
}

poolfix_status poolfix_model_load(const char *path, poolfix_model **model, poolfix_error **error)
{
    return load((endpoint){.kind = AT_PATH, .name = path}, model, error);
}

poolfix_status poolfix_model_load_fd(int fd, const char *name, poolfix_model **model,
                                     poolfix_error **error)
{
    return load((endpoint){.kind = AT_DESCRIPTOR, .name = name, .fd = fd}, model, error);
}

poolfix_status poolfix_model_load_bytes(const void *bytes, size_t size, const char *name,
                                        poolfix_model **model, poolfix_error **error)
{
    return load((endpoint){.kind = IN_MEMORY, .name = name, .bytes = bytes, .size = size}, model,
                error);
}

static bool save_guarded(void *context, pf_error *error)
{
    transfer *job = context;
    job->scratch = pf_arena_child(job->model->arena);
    if (job->other.tail_path)
        return pf_model_save_with_tail(job->model, job->scratch, job->other.name,
                                       job->other.tail_path, error);
    if (job->other.kind == AT_PATH)
        return pf_model_save(job->model, job->scratch, job->other.name, error);
    if (job->other.kind == AT_DESCRIPTOR)
        return pf_model_save_fd(job->model, job->scratch, job->other.fd, error);
    return pf_model_save_bytes(job->model, job->scratch, job->other.saved_bytes,
                               job->other.saved_size, error);
}

static poolfix_status save(poolfix_model *model, endpoint output, poolfix_error **error)
{
    transfer job = {.other = output, .model = model};
    pf_error failure;
    bool done = pf_guard(&model->arena, 1, save_guarded, &job, &failure);
    pf_arena_free(job.scratch);
    if (!done)
        pf_error_prefix(&failure, "%s: saving to %s%s%s", model->name, output.name,
                        output.tail_path ? " and " : "", output.tail_path ? output.tail_path : "");
    return pf_conclude(done, &failure, error);
}

poolfix_status poolfix_model_save(poolfix_model *model, const char *path, poolfix_error **error)
{
    return save(model, (endpoint){.kind = AT_PATH, .name = path}, error);
}

poolfix_status poolfix_model_save_with_tail(poolfix_model *model, const char *path,
                                            const char *tail_path, poolfix_error **error)
{
    return save(model, (endpoint){.kind = AT_PATH, .name = path, .tail_path = tail_path}, error);
}

poolfix_model *poolfix_model_tail(poolfix_model *model)
{
    return model->abandoned ? NULL : model->tail;
}

poolfix_status poolfix_model_save_fd(poolfix_model *model, int fd, poolfix_error **error)
{
    return save(model, (endpoint){.kind = AT_DESCRIPTOR, .name = "a stream", .fd = fd}, error);
}

poolfix_status poolfix_model_save_bytes(poolfix_model *model, void **bytes, size_t *size,
                                        poolfix_error **error)
{
    endpoint output = {
        .kind = IN_MEMORY, .name = "memory", .saved_bytes = bytes, .saved_size = size};
    return save(model, output, error);
}

void poolfix_model_set_replace_data(poolfix_model *model, bool replace)
{
    if (model->source->external)
        model->source->external->replaces_stale = replace;
}

void poolfix_model_set_cancel(poolfix_model *model, bool (*cancelled)(void *context), void *context)
{
    model->cancelled = cancelled;
    model->cancel_context = context;
}

bool poolfix_model_changed(const poolfix_model *model)
{
    return model->changed;
}

void poolfix_model_free(poolfix_model *model)
{
    if (model && !model->is_tail)
        pf_arena_free(model->arena);
}
