#include "io/save.h"

#include <errno.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "io/bounds.h"
#include "io/carry.h"
#include "io/encode.h"
#include "io/path.h"
#include "io/writer.h"
#include "system/shortcut.h"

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

/* The bytes last until the next piece is opened. */
static bool open_piece(pf_model *model, const pf_piece *piece, pf_extent *bytes, pf_error *error)
{
    *bytes = piece->bytes;
    return !piece->external || pf_external_open_tensor(model, piece->external, bytes, error);
}

static bool write_to(pf_model *model, pf_arena *scratch, int fd, contents file, pf_error *error)
{
    pf_writer writer =
        pf_writer_start(scratch, model, fd, file.encoding.size, file.compress, error);
    for (const pf_piece *piece = file.encoding.first; piece; piece = piece->next) {
        pf_extent bytes;
        if (!open_piece(model, piece, &bytes, error) ||
            !pf_writer_add(&writer, bytes, piece->weights))
            return false;
    }
    return pf_writer_finish(&writer) && pf_model_check_input(model, error);
}

/* ---- Destinations ---- */

static bool is_input(const pf_model *model, const pf_file_status *status)
{
    return model->source->is_file && pf_same_file(&model->source->status, status);
}

static bool save_to_stream(pf_model *model, pf_arena *scratch, int fd, bool gzip, pf_error *error)
{
    const pf_external *external = model->source->external;
    pf_file_status status;
    if (!pf_file_stat_open(fd, &status))
        return PF_FAIL_ERRNO(error, "cannot write");
    /* Nobody expects a whole model back from /dev/null. */
    if (external && external->folder && !model->inlines_data && status.kind != PF_FILE_DEVICE)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                       "the model has external data, which cannot go into a stream; "
                       "write it to a file");
    if (is_input(model, &status))
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "the stream is the input file itself");
    contents file;
    return prepare(model, scratch, gzip, &file, error) && write_to(model, scratch, fd, file, error);
}

/* A link keeps leading to the model, except into a Hugging Face cache. A blob there is named by
 * its contents and shared between revisions, so the link itself is replaced. */
static const char *follow_links(pf_arena *arena, const char *path)
{
    for (int hop = 0; hop < MOST_LINKS_FOLLOWED; hop++) {
        pf_path_buffer target;
        if (!pf_path_link_target(path, &target))
            break;
        const char *next =
            pf_path_root_length(target.text) > 0
                ? pf_copy_string(arena, target.text)
                : pf_format(arena, "%s/%s", pf_path_folder(arena, path), target.text);
        if (pf_path_ends_with(pf_path_folder(arena, next), "/blobs"))
            break;
        path = next;
    }
    return path;
}

/* What must be at `path` if that is the input's own place, and otherwise NULL. The place is known
 * by its name too, since someone may have put a newer file there. */
static const pf_file_status *input_expected_at(const pf_model *model, pf_arena *scratch,
                                               const char *path, const pf_file_status *replaced)
{
    const pf_source *source = model->source;
    if (!replaced)
        return NULL;
    if (is_input(model, replaced))
        return &source->status;
    bool by_name =
        source->real_path && (pf_equal(path, source->path) ||
                              pf_equal(pf_path_resolve(scratch, path), source->real_path));
    return by_name ? &source->saved : NULL;
}

static bool publish(pf_model *model, pf_output *draft, const pf_file_status *input, pf_error *error)
{
    if (!input)
        return pf_output_replace(draft, error);
    if (!pf_output_update(draft, input, error))
        return false;
    (void)pf_file_stat(draft->path, &model->source->saved);
    return true;
}

/* A model and its data files, written but not yet in place. */
typedef struct drafts {
    pf_weight_files *weights;
    pf_output *model; /* NULL if the file is already what it should be */
    const pf_file_status *input;
} drafts;

static bool write_drafts(pf_model *model, pf_arena *scratch, const char *path,
                         const pf_file_status *replaced, drafts *written, pf_error *error)
{
    const pf_file_status *input = input_expected_at(model, scratch, path, replaced);
    bool gzip = pf_path_ends_with(path, ".gz") || (input && model->source->compressed);
    contents file;
    *written = (drafts){0};
    if (!prepare(model, scratch, gzip, &file, error) ||
        (input && !pf_check_not_superseded(path, input, error)))
        return false;
    if (input && !model->changed && pf_equal(path, model->source->path))
        return true;
    pf_weight_files *weights = PF_NEW(scratch, pf_weight_files);
    *weights = (pf_weight_files){
        .model = model, .arena = scratch, .output = path, .target = follow_links(scratch, path)};
    if (!pf_weight_files_prepare(weights, error))
        return false;
    pf_output *draft = pf_output_open(scratch, weights->target, replaced, error);
    if (!draft)
        return false;
    if (!file.compress)
        pf_system_reserve(draft->fd, file.encoding.size);
    *written = (drafts){weights, draft, input};
    return write_to(model, scratch, draft->fd, file, error) && pf_keep_going(model, error) &&
           (!weights->outdates_target || input || pf_output_close(draft, error));
}

/* The data goes first, so that a model that is there is always complete. */
static bool publish_drafts(const drafts *written, pf_error *error)
{
    return !written->model ||
           (pf_weight_files_publish(written->weights, error) &&
            publish(written->weights->model, written->model, written->input, error));
}

static bool save_to_file(pf_model *model, pf_arena *scratch, const char *path,
                         const pf_file_status *replaced, pf_error *error)
{
    drafts written;
    return write_drafts(model, scratch, path, replaced, &written, error) &&
           publish_drafts(&written, error);
}

/* These stand for an open descriptor, even when a regular file is behind it. */
static bool names_descriptor(const char *path)
{
    return pf_starts_with(path, "/dev/std") || pf_starts_with(path, "/dev/fd/") ||
           pf_starts_with(path, "/proc/self/fd/");
}

bool pf_model_save(pf_model *model, pf_arena *scratch, const char *path, pf_error *error)
{
    pf_file_status status;
    if (!pf_file_stat(path, &status)) {
        if (errno != ENOENT)
            return PF_FAIL_ERRNO(error, "cannot create the file");
        return save_to_file(model, scratch, path, NULL, error);
    }
    if (status.kind == PF_FILE_REGULAR && !names_descriptor(path))
        return save_to_file(model, scratch, path, &status, error);

    if (status.kind == PF_FILE_FOLDER)
        return PF_FAIL(error, POOLFIX_ERROR_IO, "this is a folder; name a file in it");
    int *fd = pf_descriptor_slot(scratch);
    *fd = pf_file_open(path, status.kind == PF_FILE_REGULAR ? PF_FILE_APPEND : PF_FILE_WRITE);
    if (*fd < 0)
        return PF_FAIL_ERRNO(error, "cannot open");
    return save_to_stream(model, scratch, *fd, pf_path_ends_with(path, ".gz"), error);
}

/* `*replaced` stays NULL for a file that is not there yet. */
static bool look_at_file(pf_arena *scratch, const char *path, const pf_file_status **replaced,
                         pf_error *error)
{
    pf_file_status status;
    if (!pf_file_stat(path, &status))
        return errno == ENOENT || PF_FAIL_ERRNO(error, "cannot create the file");
    *replaced = pf_copy(scratch, &status, 1, sizeof status);
    return (status.kind == PF_FILE_REGULAR && !names_descriptor(path)) ||
           PF_FAIL(error, POOLFIX_ERROR_USAGE,
                   "a front and its tail need a file each, and %s is none", path);
}

/* Some volumes do not tell letter cases apart. */
static bool are_one_entry(pf_arena *scratch, const char *left, const char *right)
{
    left = follow_links(scratch, left);
    right = follow_links(scratch, right);
    const char *folder = pf_path_resolve(scratch, pf_path_folder(scratch, left));
    return folder && strcasecmp(pf_path_name(left), pf_path_name(right)) == 0 &&
           pf_equal(folder, pf_path_resolve(scratch, pf_path_folder(scratch, right)));
}

/* A write that fails must show before either file is in place, and the tail must be on the disk
 * before the front replaces the only whole model. */
static bool finish_both(const drafts *front, const drafts *tail, pf_error *error)
{
    if (front->input && tail->model->fd >= 0 && !pf_file_sync(tail->model->fd))
        return PF_FAIL_ERRNO(error, "cannot write");
    return pf_output_close(tail->model, error) &&
           (front->input || !front->model || pf_output_close(front->model, error));
}

bool pf_model_save_with_tail(pf_model *model, pf_arena *scratch, const char *path,
                             const char *tail_path, pf_error *error)
{
    const pf_file_status *old_front = NULL, *old_tail = NULL;
    if (!model->tail)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "no tail has been cut off");
    if (!look_at_file(scratch, path, &old_front, error) ||
        !look_at_file(scratch, tail_path, &old_tail, error))
        return false;
    if (input_expected_at(model, scratch, tail_path, old_tail))
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "the tail would replace the input");
    if (are_one_entry(scratch, path, tail_path))
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "the front and the tail would be one file");
    model->tail->cancelled = model->cancelled;
    model->tail->cancel_context = model->cancel_context;
    drafts front, tail;
    if (!write_drafts(model, scratch, path, old_front, &front, error) ||
        !write_drafts(model->tail, scratch, tail_path, old_tail, &tail, error) ||
        !finish_both(&front, &tail, error) || !publish_drafts(&tail, error))
        return false;
    if (publish_drafts(&front, error))
        return true;
    pf_entry_remove(tail.model->path);
    return false;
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
        pf_extent source;
        done = open_piece(model, piece, &source, error) &&
               pf_extent_read(source, 0, memory + filled, (size_t)piece->bytes.size, error);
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
