#include "probe/kit.h"

#include <errno.h>

#include "io/output.h"
#include "io/path.h"
#include "probe/npy.h"

enum {
    MAX_FILE_MEGABYTES = 16,
    CHUNK = 8192,
};

static bool fail_at(const char *path, pf_error *error)
{
    pf_error_prefix(error, "%s", path);
    return false;
}

static const char *answer_path(const char *folder, const pf_case *own, size_t index,
                               pf_arena *arena)
{
    return pf_format(arena, "%s/%s/output_%zu.npy", folder, own->name, index);
}

static const char *model_path(const char *folder, const pf_case *own, pf_arena *arena)
{
    return pf_format(arena, "%s/%s/model.onnx", folder, own->name);
}

static pf_text encode_model(const pf_case *own, pf_arena *arena)
{
    const ProtobufCMessage *model = &own->graph->model->proto->base;
    pf_text file = {.bytes = pf_alloc(arena, protobuf_c_message_get_packed_size(model), 1)};
    file.length = protobuf_c_message_pack(model, (uint8_t *)file.bytes);
    return file;
}

/* ---- Writing ---- */

bool pf_write_file(const char *path, const void *bytes, size_t size, pf_arena *arena,
                   pf_error *error)
{
    pf_arena *scratch = pf_arena_child(arena);
    pf_file_status status;
    bool exists = pf_file_stat(path, &status), done;
    if (exists && status.kind != PF_FILE_REGULAR) {
        int *fd = pf_descriptor_slot(scratch);
        *fd = pf_file_open(path, PF_FILE_WRITE);
        done =
            *fd >= 0 ? pf_write_all(*fd, bytes, size, error) : PF_FAIL_ERRNO(error, "cannot open");
    } else {
        const char *real = exists ? pf_path_resolve(scratch, path) : NULL;
        pf_output *draft = pf_output_open(scratch, real ? real : path, NULL, error);
        done =
            draft && pf_write_all(draft->fd, bytes, size, error) && pf_output_replace(draft, error);
    }
    pf_arena_free(scratch);
    return done || fail_at(path, error);
}

static bool make_folder(const char *path, pf_arena *arena, pf_error *error)
{
    pf_file_status status;
    if (pf_file_stat(path, &status))
        return status.kind == PF_FILE_FOLDER ||
               PF_FAIL(error, POOLFIX_ERROR_IO, "%s: this is not a folder", path);
    const char *parent = pf_path_folder(arena, path);
    if (strlen(parent) < strlen(path) && !make_folder(parent, arena, error))
        return false;
    if (pf_folder_make(path) || errno == EEXIST)
        return true;
    pf_error_from_errno(error, "cannot create the folder");
    return fail_at(path, error);
}

static bool write_case(const pf_case *own, const char *folder, pf_arena *arena, pf_error *error)
{
    pf_text file = encode_model(own, arena);
    bool done =
        make_folder(pf_format(arena, "%s/%s", folder, own->name), arena, error) &&
        pf_write_file(model_path(folder, own, arena), file.bytes, file.length, arena, error);
    for (size_t i = 0; done && i < own->inputs.count; i++) {
        file = pf_npy_encode(own->inputs.items[i], arena);
        done = pf_write_file(pf_format(arena, "%s/%s/input_%zu.npy", folder, own->name, i),
                             file.bytes, file.length, arena, error);
    }
    return done;
}

bool pf_kit_write(const pf_cases *cases, const char *folder, pf_arena *arena, pf_error *error)
{
    /* An old answer would hide that the next device refuses its case. */
    for (size_t i = 0; i < cases->count; i++)
        if (pf_file_exists(answer_path(folder, &cases->items[i], 0, arena)))
            return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                           "%s: this kit has answers already; name a new folder", folder);
    bool done = make_folder(folder, arena, error);
    for (size_t i = 0; done && i < cases->count; i++)
        done = write_case(&cases->items[i], folder, arena, error);
    /* One that is there may have been adapted. */
    const char *runner = pf_format(arena, "%s/run_kit.py", folder);
    return done && (pf_file_exists(runner) ||
                    pf_write_file(runner, pf_kit_runner, strlen(pf_kit_runner), arena, error));
}

/* ---- Reading ---- */

/* A file that is absent is no failure, and leaves `file->bytes` NULL. */
static bool read_file(const char *path, pf_text *file, pf_error *error)
{
    int *fd = pf_descriptor_slot(file->arena);
    *fd = pf_file_open(path, PF_FILE_READ_AT_ONCE);
    bool done = *fd >= 0 || errno == ENOENT || PF_FAIL_ERRNO(error, "cannot open");
    char chunk[CHUNK];
    for (size_t count = 1; done && *fd >= 0 && count > 0;) {
        done = file->length < (size_t)MAX_FILE_MEGABYTES << 20
                   ? pf_read_some(*fd, chunk, sizeof chunk, &count, error)
                   : PF_FAIL(error, POOLFIX_ERROR_LIMIT, "no file of a kit has %d MB",
                             MAX_FILE_MEGABYTES);
        pf_text_add_bytes(file, chunk, done ? count : 0);
    }
    pf_descriptor_close(fd);
    return done || fail_at(path, error);
}

/* The answers alone may have been copied back, so the model need not be there. */
static bool check_model(const pf_case *own, const char *folder, pf_arena *arena, pf_error *error)
{
    const char *path = model_path(folder, own, arena);
    pf_text found = {.arena = arena}, wanted = encode_model(own, arena);
    return read_file(path, &found, error) &&
           (!found.bytes ||
            (found.length == wanted.length &&
             memcmp(found.bytes, wanted.bytes, found.length) == 0) ||
            PF_FAIL(error, POOLFIX_ERROR_USAGE,
                    "%s: this poolfix writes another model; the file was changed, or the kit "
                    "comes from another release",
                    path));
}

static bool read_answers(pf_case *own, const char *folder, pf_arena *arena, pf_error *error)
{
    for (size_t i = 0; i < own->expected.count; i++) {
        const char *path = answer_path(folder, own, i, arena);
        pf_text file = {.arena = arena};
        if (!read_file(path, &file, error))
            return false;
        const pf_array *answer = file.bytes ? pf_npy_decode(&file, arena, error) : NULL;
        if (answer)
            PF_PUSH(arena, &own->answers, answer);
        else if (file.bytes)
            return fail_at(path, error);
    }
    own->lacks_an_output = own->answers.count > 0 && own->answers.count < own->expected.count;
    if (own->lacks_an_output)
        own->answers.count = 0;
    own->is_marked_refused =
        pf_file_exists(pf_format(arena, "%s/%s/refused.txt", folder, own->name));
    return true;
}

bool pf_kit_read(pf_cases *cases, const char *folder, pf_arena *arena, pf_error *error)
{
    pf_file_status status;
    if (!pf_file_stat(folder, &status)) {
        pf_error_from_errno(error, "cannot read the kit");
        return fail_at(folder, error);
    }
    bool has_case = false, has_answer = false;
    for (size_t i = 0; status.kind == PF_FILE_FOLDER && i < cases->count; i++) {
        pf_case *own = &cases->items[i];
        if (!check_model(own, folder, arena, error) || !read_answers(own, folder, arena, error))
            return false;
        has_case |= pf_file_exists(pf_format(arena, "%s/%s", folder, own->name));
        has_answer |= own->answers.count > 0;
    }
    if (!has_case)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                       "%s: not a kit of this release; `poolfix probe` writes one", folder);
    return has_answer ||
           PF_FAIL(error, POOLFIX_ERROR_USAGE,
                   "%s: the kit has no answers; run each model.onnx on the device, and save "
                   "output_0.npy beside it, as run_kit.py does",
                   folder);
}
