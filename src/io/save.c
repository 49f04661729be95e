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
#include "io/path.h"
#include "io/system.h"
#include "io/writer.h"

enum {
    MOST_LINKS_FOLLOWED = 40
};

/* ---- Encoding ---- */

typedef struct span_expander {
    ProtobufCBuffer base;
    pf_writer *writer;
} span_expander;

/* protobuf-c hands over a payload's pointer and length, and never looks behind the pointer. */
static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *data)
{
    pf_writer *writer = ((span_expander *)buffer)->writer;
    if (size < PF_SPAN_MIN_SIZE && size <= writer->capacity - writer->used) {
        if (size > 0)
            memcpy(writer->buffer + writer->used, data, size);
        writer->used += size;
        return;
    }
    pf_extent bytes = pf_source_payload(writer->model->source, data, size);
    pf_writer_add(writer, bytes, bytes.memory != data);
}

/* Only a compressor cares which parts are weights. */
static void copy_input(const pf_source *source, pf_writer *writer)
{
    uint64_t done = 0;
    const pf_span_block *block = writer->compressor ? source->spans : NULL;
    for (; block; block = block->next) {
        for (const pf_span *span = block->spans; span < block->spans + block->count; span++) {
            pf_writer_add(writer, pf_extent_slice(source->encoded, done, span->offset - done),
                          false);
            pf_writer_add(writer, pf_extent_slice(source->encoded, span->offset, span->size), true);
            done = span->offset + span->size;
        }
    }
    pf_writer_add(writer, pf_extent_slice(source->encoded, done, source->encoded.size - done),
                  false);
}

static bool encode(const pf_model *model, pf_writer *writer)
{
    if (model->changed) {
        span_expander buffer = {{append}, writer};
        protobuf_c_message_pack_to_buffer(&model->proto->base, &buffer.base);
    } else {
        copy_input(model->source, writer);
    }
    return pf_writer_finish(writer) && pf_model_check_input(model, writer->error);
}

static bool measure(const pf_model *model, uint64_t *size, pf_error *error)
{
    if (model->abandoned)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                       "the model cannot be saved, since a command on it did not finish");
    *size = model->changed ? protobuf_c_message_get_packed_size(&model->proto->base)
                           : model->source->encoded.size;
    if (*size > PF_LIMIT_FILE_BYTES)
        return PF_FAIL(error, POOLFIX_ERROR_LIMIT,
                       "the output would pass protobuf's limit of 2 GiB; export the model with "
                       "its weights as external data");
    return true;
}

static bool write_to(const pf_model *model, pf_arena *scratch, int fd, uint64_t size, bool gzip,
                     pf_error *error)
{
    bool as_stored = gzip && model->source->compressed && !model->changed;
    pf_writer writer = pf_writer_to_fd(scratch, model, fd, size, gzip && !as_stored, error);
    if (!as_stored)
        return encode(model, &writer);
    pf_writer_add(&writer, model->source->stored, false);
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
    if (external && external->folder)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                       "the model has external data, which cannot go into a stream; "
                       "write it to a file");
    struct stat status;
    if (fstat(fd, &status) == 0 && is_input(model, &status))
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "the stream is the input file itself");
    uint64_t size;
    return measure(model, &size, error) && write_to(model, scratch, fd, size, gzip, error);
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
    uint64_t size;
    if (!measure(model, &size, error))
        return false;
    if (in_place && !model->changed && pf_equal(path, model->source->path))
        return true;
    const char *target = follow_links(scratch, path);
    if (!pf_cargo_prepare(&cargo, path, target, error))
        return false;
    pf_draft *draft = pf_draft_open(scratch, target, replaced, error);
    if (!draft)
        return false;
    if (!gzip)
        pf_system_reserve(draft->fd, size);
    /* The data goes first, so that a model that is there is always complete. */
    return write_to(model, scratch, draft->fd, size, gzip, error) && pf_keep_going(model, error) &&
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

bool pf_model_save_bytes(pf_model *model, void **bytes, size_t *size, pf_error *error)
{
    uint64_t needed;
    if (!measure(model, &needed, error))
        return false;
    uint8_t *memory = malloc((size_t)needed);
    if (!memory)
        return PF_FAIL(error, POOLFIX_ERROR_MEMORY, "out of memory");
    pf_writer writer = pf_writer_to_memory(model, memory, (size_t)needed, error);
    if (!encode(model, &writer)) {
        free(memory);
        return false;
    }
    *bytes = memory;
    *size = (size_t)needed;
    return true;
}
