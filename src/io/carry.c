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
    const pf_cargo *cargo;
    const char *path;
    bool made;
} new_folder;

static void remove_if_unused(void *resource)
{
    const new_folder *folder = resource;
    if (folder->made && !folder->cargo->published)
        pf_folder_remove(folder->path);
}

static bool make_subfolders(pf_cargo *cargo, const char *root, const char *location,
                            pf_error *error)
{
    for (const char *slash = strchr(location, '/'); slash; slash = strchr(slash + 1, '/')) {
        new_folder *folder = PF_NEW(cargo->arena, new_folder);
        folder->cargo = cargo;
        folder->path = pf_format(cargo->arena, "%s/%.*s", root, (int)(slash - location), location);
        pf_arena_on_free(cargo->arena, remove_if_unused, folder);
        folder->made = pf_folder_make(folder->path);
        if (!folder->made && errno != EEXIST)
            return PF_FAIL_ERRNO(error, "cannot make a folder");
    }
    return true;
}

/* Locations stay as they are spelled, and a runtime walks through every folder in them. */
static bool make_detour(pf_cargo *cargo, const char *root, const char *detour, pf_error *error)
{
    if (!make_subfolders(cargo, root, pf_format(cargo->arena, "%s/", detour), error))
        return false;
    const char *path = pf_format(cargo->arena, "%s/%s", root, detour);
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

static bool draft_copy(pf_cargo *cargo, const pf_data_file *file, const char *path, bool replaces,
                       pf_error *error)
{
    /* Private weights stay private. The copy belongs to whoever makes it. */
    pf_file_status like = {.mode = file->status.mode & 0777, .owner = UINT_MAX, .group = UINT_MAX};
    pf_output *draft = pf_output_open(cargo->arena, path, &like, error);
    if (!draft || !fill(cargo->model, file, draft, error))
        return false;
    PF_PUSH(cargo->arena, &cargo->copies, (pf_copied_file){file, draft, replaces});
    return cargo->copies.count <= MOST_OPEN_DRAFTS || pf_output_close(draft, error);
}

/* A file that is in the way may belong to another model, so it must already be what we need. */
static bool meet_existing(pf_cargo *cargo, const pf_data_file *file, const char *path,
                          pf_error *error)
{
    bool same;
    if (!compare_with(cargo->model, file, path, &same, error))
        return false;
    if (same)
        return true;
    if (!cargo->model->source->external->replaces_stale)
        return refuse_existing(path, error);
    cargo->outdates_target = true;
    return pf_check_stale(cargo->model, cargo->arena, path, cargo->output, error) &&
           draft_copy(cargo, file, path, true, error);
}

static bool bring_along(pf_cargo *cargo, const pf_data_file *file, const char *folder,
                        pf_error *error)
{
    const char *path = pf_format(cargo->arena, "%s/%s", folder, file->location);
    pf_file_status status;
    if (!file->path)
        return PF_FAIL(error, POOLFIX_ERROR_IO,
                       "the data file %s is missing, so it cannot be copied along", file->location);
    if (pf_file_stat_entry(path, &status))
        return meet_existing(cargo, file, path, error);
    return make_subfolders(cargo, folder, file->location, error) &&
           draft_copy(cargo, file, path, false, error);
}

/* Runtimes follow a data link out of the folder only while the model is such a link too. So beside
 * a model that is a real file, the link becomes a copy. */
static bool keep_reachable(pf_cargo *cargo, const pf_data_file *file, pf_error *error)
{
    const char *folder = cargo->model->source->external->folder;
    const char *real_folder =
        pf_path_resolve(cargo->arena, pf_path_folder(cargo->arena, cargo->target));
    if (!file->path || !real_folder || pf_path_is_inside(file->path, folder) ||
        pf_path_is_inside(file->path, real_folder))
        return true;
    const char *path = pf_format(cargo->arena, "%s/%s", folder, file->location);
    pf_file_status status;
    if (!pf_file_stat_entry(path, &status) || status.kind != PF_FILE_LINK)
        return true;
    return draft_copy(cargo, file, path, true, error);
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

bool pf_cargo_prepare(pf_cargo *cargo, pf_error *error)
{
    const pf_external *external = cargo->model->source->external;
    if (!external)
        return true;
    if (!check_output_is_no_data(external, cargo->output, error))
        return false;
    if (!external->folder || cargo->model->inlines_data)
        return true;
    const char *folder = pf_path_folder(cargo->arena, cargo->output);
    bool stays = pf_equal(pf_path_resolve(cargo->arena, folder), external->folder);
    for (size_t i = 0; i < external->detours.count; i++) {
        if (!make_detour(cargo, folder, external->detours.items[i], error))
            return false;
    }
    for (size_t i = 0; i < external->files.count; i++) {
        const pf_data_file *file = external->files.items[i];
        if (!(stays ? keep_reachable(cargo, file, error) : bring_along(cargo, file, folder, error)))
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

bool pf_cargo_publish(pf_cargo *cargo, pf_error *error)
{
    /* A full disk may show only on closing or naming a file, so that comes before any loss. */
    for (size_t i = 0; cargo->outdates_target && i < cargo->copies.count; i++) {
        if (!pf_output_close(cargo->copies.items[i].draft, error))
            return false;
    }
    /* With the new weights the old model would be wrong, and nothing would show it. */
    if (cargo->outdates_target && !pf_entry_remove(cargo->target) && errno != ENOENT)
        return PF_FAIL_ERRNO(error, "cannot remove the old file");
    for (size_t i = 0; i < cargo->copies.count; i++) {
        if (!publish(cargo->model, &cargo->copies.items[i], error))
            return false;
    }
    cargo->published = true;
    return true;
}
