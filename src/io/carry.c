#include "io/carry.h"

#include <errno.h>
#include <limits.h>
#include <strings.h>

#include "base/text.h"
#include "io/stale.h"
#include "io/writer.h"
#include "system/shortcut.h"

enum {
    MOST_OPEN_DRAFTS = 4
};

typedef struct new_folder {
    const pf_weight_files *weights;
    const char *path;
    bool made;
} new_folder;

static void remove_if_unused(void *resource)
{
    const new_folder *folder = resource;
    if (folder->made && !folder->weights->published)
        pf_folder_remove(folder->path);
}

static bool make_subfolders(pf_weight_files *weights, const char *root, const char *location,
                            pf_error *error)
{
    for (const char *slash = strchr(location, '/'); slash; slash = strchr(slash + 1, '/')) {
        new_folder *folder = PF_NEW(weights->arena, new_folder);
        folder->weights = weights;
        folder->path =
            pf_format(weights->arena, "%s/%.*s", root, (int)(slash - location), location);
        pf_arena_on_free(weights->arena, remove_if_unused, folder);
        folder->made = pf_folder_make(folder->path);
        if (!folder->made && errno != EEXIST)
            return PF_FAIL_ERRNO(error, "cannot make a folder");
    }
    return true;
}

/* Locations stay as they are spelled, and a runtime walks through every folder in them. */
static bool make_detour(pf_weight_files *weights, const char *root, const char *detour,
                        pf_error *error)
{
    if (!make_subfolders(weights, root, pf_format(weights->arena, "%s/", detour), error))
        return false;
    const char *path = pf_format(weights->arena, "%s/%s", root, detour);
    pf_file_status status;
    return (pf_file_stat_entry(path, &status) && status.kind == PF_FILE_FOLDER) ||
           PF_FAIL(error, POOLFIX_ERROR_IO,
                   "%s must be a real folder, since a data file's location leads through it", path);
}

static bool compare_with(pf_model *model, const pf_data_file *file, const char *path, bool *same,
                         pf_error *error)
{
    pf_file_status status;
    *same = pf_file_stat(path, &status) && status.kind == PF_FILE_REGULAR;
    if (!*same || pf_same_file(&status, &file->status))
        return true;
    pf_extent ours;
    if (!pf_external_open_file(model, file, &ours, error))
        return false;
    pf_extent theirs = {.fd = pf_file_open(path, PF_FILE_READ), .size = (uint64_t)status.size};
    if (theirs.fd < 0)
        return PF_FAIL_ERRNO(error, "cannot read the data file beside the output");
    bool compared = pf_extent_compare(ours, theirs, same, error);
    pf_file_close(theirs.fd);
    return compared;
}

static bool refuse_existing(const char *path, pf_error *error)
{
    return PF_FAIL(error, POOLFIX_ERROR_IO,
                   "%s exists with other contents, and may be another model's data file; "
                   "if it is stale, add --replace-data",
                   path);
}

static bool fill(pf_model *model, const pf_data_file *file, pf_output *draft, pf_error *error)
{
    pf_extent contents;
    if (!pf_external_open_file(model, file, &contents, error))
        return false;
    pf_system_reserve(draft->fd, contents.size);
    pf_arena *scratch = pf_arena_child(draft->arena);
    pf_writer writer = pf_writer_start(scratch, model, draft->fd, contents.size, false, error);
    bool written = pf_writer_add(&writer, contents, true) && pf_writer_finish(&writer);
    pf_arena_free(scratch);
    if (!written)
        pf_error_prefix(error, "the data file %s", file->location);
    /* Opening it again shows whether it changed meanwhile. */
    return written && pf_external_open_file(model, file, &contents, error);
}

static bool draft_copy(pf_weight_files *weights, const pf_data_file *file, const char *path,
                       bool replaces, pf_error *error)
{
    /* Private weights stay private. The copy belongs to whoever makes it. */
    pf_file_status like = {.mode = file->status.mode & 0777, .owner = UINT_MAX, .group = UINT_MAX};
    pf_output *draft = pf_output_open(weights->arena, path, &like, error);
    if (!draft || !fill(weights->model, file, draft, error))
        return false;
    PF_PUSH(weights->arena, &weights->copies, (pf_copied_file){file, draft, replaces});
    return weights->copies.count <= MOST_OPEN_DRAFTS || pf_output_close(draft, error);
}

/* A file that is in the way may belong to another model, so it must already be what we need. */
static bool meet_existing(pf_weight_files *weights, const pf_data_file *file, const char *path,
                          pf_error *error)
{
    bool same;
    if (!compare_with(weights->model, file, path, &same, error))
        return false;
    if (same)
        return true;
    if (!weights->model->source->external->replaces_stale)
        return refuse_existing(path, error);
    weights->outdates_target = true;
    return pf_check_stale(weights->model, weights->arena, path, weights->output, error) &&
           draft_copy(weights, file, path, true, error);
}

static bool bring_along(pf_weight_files *weights, const pf_data_file *file, const char *folder,
                        pf_error *error)
{
    const char *path = pf_format(weights->arena, "%s/%s", folder, file->location);
    pf_file_status status;
    if (!file->path)
        return PF_FAIL(error, POOLFIX_ERROR_IO,
                       "the data file %s is missing, so it cannot be copied along", file->location);
    if (pf_file_stat_entry(path, &status))
        return meet_existing(weights, file, path, error);
    return make_subfolders(weights, folder, file->location, error) &&
           draft_copy(weights, file, path, false, error);
}

/* Runtimes follow a data link out of the folder only while the model is such a link too. So beside
 * a model that is a real file, the link becomes a copy. */
static bool keep_reachable(pf_weight_files *weights, const pf_data_file *file, pf_error *error)
{
    const char *folder = weights->model->source->external->folder;
    const char *real_folder =
        pf_path_resolve(weights->arena, pf_path_folder(weights->arena, weights->target));
    if (!file->path || !real_folder || pf_path_is_inside(file->path, folder) ||
        pf_path_is_inside(file->path, real_folder))
        return true;
    const char *path = pf_format(weights->arena, "%s/%s", folder, file->location);
    pf_file_status status;
    if (!pf_file_stat_entry(path, &status) || status.kind != PF_FILE_LINK)
        return true;
    return draft_copy(weights, file, path, true, error);
}

static bool check_output_is_no_data(const pf_external *external, const char *output,
                                    pf_error *error)
{
    pf_file_status status;
    bool exists = pf_file_stat(output, &status);
    for (size_t i = 0; i < external->files.count; i++) {
        const pf_data_file *file = external->files.items[i];
        if (strcasecmp(file->location, pf_path_name(output)) == 0 ||
            (exists && file->path && pf_same_file(&status, &file->status)))
            return PF_FAIL(error, POOLFIX_ERROR_IO, "it would replace the model's data file %s",
                           file->location);
    }
    return true;
}

bool pf_weight_files_prepare(pf_weight_files *weights, pf_error *error)
{
    const pf_external *external = weights->model->source->external;
    if (!external)
        return true;
    if (!check_output_is_no_data(external, weights->output, error))
        return false;
    if (!external->folder || weights->model->inlines_data)
        return true;
    const char *folder = pf_path_folder(weights->arena, weights->output);
    bool stays = pf_equal(pf_path_resolve(weights->arena, folder), external->folder);
    for (size_t i = 0; i < external->detours.count; i++) {
        if (!make_detour(weights, folder, external->detours.items[i], error))
            return false;
    }
    for (size_t i = 0; i < external->files.count; i++) {
        const pf_data_file *file = external->files.items[i];
        if (!(stays ? keep_reachable(weights, file, error)
                    : bring_along(weights, file, folder, error)))
            return false;
    }
    return true;
}

static bool publish(pf_model *model, const pf_copied_file *copy, pf_error *error)
{
    if (copy->replaces)
        return pf_output_replace(copy->draft, error);
    /* Another model of a batch may have brought the same file meanwhile. */
    const char *path = copy->draft->path;
    bool taken;
    bool same = true;
    return pf_output_create(copy->draft, &taken, error) &&
           (!taken || compare_with(model, copy->file, path, &same, error)) &&
           (same || refuse_existing(path, error));
}

bool pf_weight_files_publish(pf_weight_files *weights, pf_error *error)
{
    /* A full disk may show only on closing or naming a file, so that comes before any loss. */
    for (size_t i = 0; weights->outdates_target && i < weights->copies.count; i++) {
        if (!pf_output_close(weights->copies.items[i].draft, error))
            return false;
    }
    /* With the new weights the old model would be wrong, and nothing would show it. */
    if (weights->outdates_target && !pf_entry_remove(weights->target) && errno != ENOENT)
        return PF_FAIL_ERRNO(error, "cannot remove the old file");
    for (size_t i = 0; i < weights->copies.count; i++) {
        if (!publish(weights->model, &weights->copies.items[i], error))
            return false;
    }
    weights->published = true;
    return true;
}
