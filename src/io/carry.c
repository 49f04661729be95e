#include "io/carry.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "io/path.h"
#include "io/system.h"
#include "io/writer.h"

enum {
    MOST_OPEN_DRAFTS = 4
};

typedef struct new_folder {
    const char *path;
    bool made;
} new_folder;

/* Does nothing to a folder that has files in it. */
static void remove_if_unused(void *resource)
{
    const new_folder *folder = resource;
    if (folder->made)
        rmdir(folder->path);
}

static bool make_subfolders(pf_arena *arena, const char *root, const char *location,
                            pf_error *error)
{
    for (const char *slash = strchr(location, '/'); slash; slash = strchr(slash + 1, '/')) {
        new_folder *folder = PF_NEW(arena, new_folder);
        folder->path = pf_format(arena, "%s/%.*s", root, (int)(slash - location), location);
        pf_arena_on_free(arena, remove_if_unused, folder);
        folder->made = mkdir(folder->path, 0777) == 0;
        if (!folder->made && errno != EEXIST)
            return PF_FAIL_ERRNO(error, "cannot make a folder");
    }
    return true;
}

/* A file that is in the way may belong to another model, so it must already be what we need. */
static bool accept_existing(pf_model *model, const pf_data_file *file, const char *path,
                            pf_error *error)
{
    struct stat status;
    bool same = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    if (same && !pf_same_file(&status, &file->status)) {
        pf_extent ours;
        if (!pf_external_open_file(model, file, &ours, error))
            return false;
        pf_extent theirs = {.fd = open(path, O_RDONLY | O_CLOEXEC),
                            .size = (uint64_t)status.st_size};
        if (theirs.fd < 0)
            return PF_FAIL_ERRNO(error, "cannot read the data file beside the output");
        bool compared = pf_extent_compare(ours, theirs, &same, error);
        close(theirs.fd);
        if (!compared)
            return false;
    }
    return same || PF_FAIL(error, POOLFIX_ERROR_IO,
                           "%s exists with other contents, and may be another model's data file; "
                           "remove it or choose another folder",
                           path);
}

static bool fill(pf_model *model, const pf_data_file *file, pf_draft *draft, pf_error *error)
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

static bool draft_copy(pf_cargo *cargo, const pf_data_file *file, const char *path,
                       bool replaces_link, pf_error *error)
{
    pf_draft *draft = pf_draft_open(cargo->arena, path, NULL, error);
    if (!draft || !fill(cargo->model, file, draft, error))
        return false;
    PF_PUSH(cargo->arena, &cargo->copies, (pf_copied_file){file, draft, replaces_link});
    return cargo->copies.count <= MOST_OPEN_DRAFTS || pf_draft_close(draft, error);
}

static bool bring_along(pf_cargo *cargo, const pf_data_file *file, const char *folder,
                        pf_error *error)
{
    const char *path = pf_format(cargo->arena, "%s/%s", folder, file->location);
    struct stat status;
    if (!file->path)
        return PF_FAIL(error, POOLFIX_ERROR_IO,
                       "the data file %s is missing, so it cannot be copied along", file->location);
    if (lstat(path, &status) == 0)
        return accept_existing(cargo->model, file, path, error);
    return make_subfolders(cargo->arena, folder, file->location, error) &&
           draft_copy(cargo, file, path, false, error);
}

/* Runtimes follow a data link out of the folder only while the model is such a link too. So beside
 * a model that is a real file, the link becomes a copy. */
static bool keep_reachable(pf_cargo *cargo, const pf_data_file *file, const char *target,
                           pf_error *error)
{
    const char *folder = cargo->model->source->external->folder;
    const char *real_folder = pf_path_resolve(cargo->arena, pf_path_folder(cargo->arena, target));
    if (!file->path || !real_folder || pf_path_is_inside(file->path, folder) ||
        pf_path_is_inside(file->path, real_folder))
        return true;
    const char *path = pf_format(cargo->arena, "%s/%s", folder, file->location);
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISLNK(status.st_mode))
        return true;
    return draft_copy(cargo, file, path, true, error);
}

static bool check_output_is_no_data(const pf_external *external, const char *output,
                                    pf_error *error)
{
    const char *slash = strrchr(output, '/');
    struct stat status;
    bool exists = stat(output, &status) == 0;
    for (size_t i = 0; i < external->files.count; i++) {
        const pf_data_file *file = external->files.items[i];
        if (pf_equal(file->location, slash ? slash + 1 : output) ||
            (exists && file->path && pf_same_file(&status, &file->status)))
            return PF_FAIL(error, POOLFIX_ERROR_IO, "it would replace the model's data file %s",
                           file->location);
    }
    return true;
}

bool pf_cargo_prepare(pf_cargo *cargo, const char *output, const char *target, pf_error *error)
{
    const pf_external *external = cargo->model->source->external;
    if (!external)
        return true;
    if (!check_output_is_no_data(external, output, error))
        return false;
    if (!external->folder)
        return true;
    const char *folder = pf_path_folder(cargo->arena, output);
    bool stays = pf_equal(pf_path_resolve(cargo->arena, folder), external->folder);
    for (size_t i = 0; i < external->files.count; i++) {
        const pf_data_file *file = external->files.items[i];
        if (!(stays ? keep_reachable(cargo, file, target, error)
                    : bring_along(cargo, file, folder, error)))
            return false;
    }
    return true;
}

static bool publish(pf_model *model, const pf_copied_file *copy, pf_error *error)
{
    if (copy->replaces_link)
        return pf_draft_replace(copy->draft, false, error);
    /* Another model of a batch may have brought the same file meanwhile. */
    bool taken;
    return pf_draft_create(copy->draft, &taken, error) &&
           (!taken || accept_existing(model, copy->file, copy->draft->path, error));
}

bool pf_cargo_publish(pf_cargo *cargo, pf_error *error)
{
    for (size_t i = 0; i < cargo->copies.count; i++) {
        if (!publish(cargo->model, &cargo->copies.items[i], error))
            return false;
    }
    return true;
}
