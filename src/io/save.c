#include "io/save.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/text.h"
#include "io/bounds.h"
#include "io/carry.h"
#include "io/encode.h"
#include "io/path.h"
#include "io/system.h"
#include "io/writer.h"

enum {
    MOST_LINKS_FOLLOWED = 40
};

/* ---- Encoding ---- */

/* What is to be written, and how. */
typedef struct contents {
    pf_encoding encoding;
    bool compress;
} contents;

static bool prepare(const pf_model *model, pf_arena *scratch, bool gzip, contents *file,
                    pf_error *error)
{
    if (model->abandoned)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                       "the model cannot be saved, since a command on it did not finish");
    const pf_source *source = model->source;
    if (gzip && source->compressed && !model->changed) {
        pf_piece *stored = PF_NEW(scratch, pf_piece);
        stored->bytes = source->stored;
        *file = (contents){{stored, source->stored.size}, false};
        return true;
    }
    *file = (contents){pf_encode(model, gzip, scratch), gzip};
    return file->encoding.size <= PF_LIMIT_FILE_BYTES ||
           PF_FAIL(error, POOLFIX_ERROR_LIMIT,
                   "the output would pass protobuf's limit of 2 GiB; export the model with its "
                   "weights as external data");
}

static bool write_to(const pf_model *model, pf_arena *scratch, int fd, contents file,
                     pf_error *error)
{
    pf_writer writer =
        pf_writer_start(scratch, model, fd, file.encoding.size, file.compress, error);
    for (const pf_piece *piece = file.encoding.first; piece; piece = piece->next) {
        if (!pf_writer_add(&writer, piece->bytes, piece->weights))
            return false;
    }
    return pf_writer_finish(&writer) && pf_model_check_input(model, error);
}

/* ---- Destinations ---- */

static bool is_input(const pf_model *model, const struct stat *status)
{
    return model->source->is_file && pf_same_file(&model->source->status, status);
}

static bool save_to_stream(pf_model *model, pf_arena *scratch, int fd, bool gzip, pf_error *error)
{
    const pf_external *external = model->source->external;
    struct stat status;
    if (fstat(fd, &status) != 0)
        return PF_FAIL_ERRNO(error, "cannot write");
    /* Nobody expects a whole model back from /dev/null. */
    if (external && external->folder && !S_ISCHR(status.st_mode))
        return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                       "the model has external data, which cannot go into a stream; "
                       "write it to a file");
    if (is_input(model, &status))
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "the stream is the input file itself");
    contents file;
    return prepare(model, scratch, gzip, &file, error) && write_to(model, scratch, fd, file, error);
}

static bool ends_with(const char *string, const char *suffix)
{
    size_t length = strlen(string);
    return length >= strlen(suffix) && strcasecmp(string + length - strlen(suffix), suffix) == 0;
}

/* A link keeps leading to the model, except into a Hugging Face cache. A blob there is named by
 * its contents and shared between revisions, so the link itself is replaced. */
static const char *follow_links(pf_arena *arena, const char *path)
{
    for (int hop = 0; hop < MOST_LINKS_FOLLOWED; hop++) {
        char target[PATH_MAX];
        ssize_t length = readlink(path, target, sizeof target - 1);
        if (length < 0)
            break;
        target[length] = '\0';
        const char *next = target[0] == '/'
                               ? pf_copy_string(arena, target)
                               : pf_format(arena, "%s/%s", pf_path_folder(arena, path), target);
        if (ends_with(pf_path_folder(arena, next), "/blobs"))
            break;
        path = next;
    }
    return path;
}

static bool save_to_file(pf_model *model, pf_arena *scratch, const char *path,
                         const struct stat *replaced, pf_error *error)
{
    bool in_place = replaced && is_input(model, replaced);
    bool gzip = ends_with(path, ".gz") || (in_place && model->source->compressed);
    pf_cargo cargo = {.model = model, .arena = scratch};
    contents file;
    if (!prepare(model, scratch, gzip, &file, error))
        return false;
    if (in_place && !model->changed && pf_equal(path, model->source->path))
        return true;
    const char *target = follow_links(scratch, path);
    if (!pf_cargo_prepare(&cargo, path, target, error))
        return false;
    pf_draft *draft = pf_draft_open(scratch, target, replaced, error);
    if (!draft)
        return false;
    if (!file.compress)
        pf_system_reserve(draft->fd, file.encoding.size);
    /* The data goes first, so that a model that is there is always complete. */
    return write_to(model, scratch, draft->fd, file, error) && pf_keep_going(model, error) &&
           pf_cargo_publish(&cargo, error) && pf_draft_replace(draft, in_place, error);
}

/* These stand for an open descriptor, even when a regular file is behind it. */
static bool names_descriptor(const char *path)
{
    return pf_starts_with(path, "/dev/std") || pf_starts_with(path, "/dev/fd/") ||
           pf_starts_with(path, "/proc/self/fd/");
}

bool pf_model_save(pf_model *model, pf_arena *scratch, const char *path, pf_error *error)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        if (errno != ENOENT)
            return PF_FAIL_ERRNO(error, "cannot create the file");
        return save_to_file(model, scratch, path, NULL, error);
    }
    if (S_ISREG(status.st_mode) && !names_descriptor(path))
        return save_to_file(model, scratch, path, &status, error);

    int *fd = pf_descriptor_slot(scratch);
    *fd = open(path, O_WRONLY | O_CLOEXEC | (S_ISREG(status.st_mode) ? O_APPEND : 0));
    if (*fd < 0)
        return PF_FAIL_ERRNO(error, "cannot open");
    return save_to_stream(model, scratch, *fd, ends_with(path, ".gz"), error);
}

bool pf_model_save_fd(pf_model *model, pf_arena *scratch, int fd, pf_error *error)
{
    return save_to_stream(model, scratch, fd, false, error);
}

bool pf_model_save_bytes(pf_model *model, pf_arena *scratch, void **bytes, size_t *size,
                         pf_error *error)
{
    contents file;
    if (!prepare(model, scratch, false, &file, error))
        return false;
    uint8_t *memory = malloc((size_t)file.encoding.size);
    if (!memory)
        pf_arena_exhausted(scratch);
    size_t filled = 0;
    bool done = true;
    for (const pf_piece *piece = file.encoding.first; done && piece; piece = piece->next) {
        done = pf_extent_read(piece->bytes, 0, memory + filled, (size_t)piece->bytes.size, error);
        filled += (size_t)piece->bytes.size;
    }
    if (!done || !pf_model_check_input(model, error)) {
        free(memory);
        return false;
    }
    *bytes = memory;
    *size = filled;
    return true;
}
