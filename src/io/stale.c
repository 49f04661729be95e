#include "io/stale.h"

#include <errno.h>

#include "base/text.h"
#include "io/external.h"
#include "io/load.h"

static bool uses(const pf_model *model, const pf_file_status *wanted)
{
    const pf_external *external = model->source->external;
    for (size_t i = 0; external && i < external->files.count; i++) {
        const pf_data_file *file = external->files.items[i];
        if (file->path && pf_same_file(&file->status, wanted))
            return true;
    }
    return pf_same_file(&model->source->status, wanted);
}

/* A file that is no valid model needs nothing. One that cannot be read might. */
static bool check_unused_by(pf_arena *scratch, const char *path, const pf_file_status *data,
                            pf_error *error)
{
    pf_model other = {.arena = pf_arena_child(scratch), .name = path};
    bool loaded = pf_source_open_path(&other, path, error) && pf_model_load(&other, error);
    bool used = loaded && uses(&other, data);
    pf_arena_free(other.arena);
    if (used)
        return PF_FAIL(error, POOLFIX_ERROR_IO, "%s uses it; remove that or choose another folder",
                       path);
    if (loaded || error->status == POOLFIX_ERROR_MODEL)
        return true;
    pf_error_prefix(error, "%s may use it", path);
    return false;
}

static bool is_other_model(const char *path, const char *output)
{
    pf_file_status status, replaced;
    return (pf_path_ends_with(path, ".onnx") || pf_path_ends_with(path, ".onnx.gz")) &&
           pf_file_stat(path, &status) && status.kind == PF_FILE_REGULAR &&
           !(pf_file_stat(output, &replaced) && pf_same_file(&status, &replaced));
}

static void close_listing(void *slot)
{
    pf_listing **listing = slot;
    if (*listing)
        pf_listing_close(*listing);
}

static bool check_neighbours(pf_arena *scratch, const char *output, const pf_file_status *data,
                             pf_error *error)
{
    const char *folder = pf_path_folder(scratch, output);
    pf_listing **listing = PF_NEW(scratch, pf_listing *);
    pf_arena_on_free(scratch, close_listing, listing);
    *listing = pf_listing_open(folder);
    for (const char *name; *listing && (name = pf_listing_next(*listing));) {
        const char *path = pf_format(scratch, "%s/%s", folder, name);
        if (is_other_model(path, output) && !check_unused_by(scratch, path, data, error))
            return false;
    }
    return (*listing && errno == 0) || PF_FAIL_ERRNO(error, "cannot search its folder");
}

static bool check_unused(const pf_model *model, pf_arena *scratch, const pf_file_status *data,
                         const char *output, pf_error *error)
{
    pf_file_status replaced;
    if (data->kind != PF_FILE_REGULAR)
        return PF_FAIL(error, POOLFIX_ERROR_IO, "it is not a regular file");
    if (uses(model, data) || (pf_file_stat(output, &replaced) && uses(model, &replaced)))
        return PF_FAIL(error, POOLFIX_ERROR_IO, "the input needs it");
    pf_arena *search = pf_arena_child(scratch);
    bool unused = check_neighbours(search, output, data, error);
    pf_arena_free(search);
    return unused;
}

bool pf_check_stale(const pf_model *model, pf_arena *scratch, const char *path, const char *output,
                    pf_error *error)
{
    pf_file_status data;
    if (!pf_file_stat(path, &data) || check_unused(model, scratch, &data, output, error))
        return true;
    pf_error_prefix(error, "%s is not replaced", path);
    return false;
}
