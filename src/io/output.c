#include "io/output.h"

#include <errno.h>
#include <inttypes.h>
#include <time.h>

#include "base/text.h"
#include "io/path.h"
#include "system/shortcut.h"

enum {
    NAME_ATTEMPTS = 100
};

static void discard(void *resource)
{
    pf_output *draft = resource;
    pf_descriptor_close(&draft->fd);
    if (draft->temporary)
        pf_entry_remove(draft->temporary);
}

/* Names the open file, or creates one if there is none. The time and the address make a
 * clash with another writer rare. */
static bool take_temporary_name(pf_output *draft, unsigned mode, pf_error *error)
{
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        char *name = pf_format(draft->arena, "%s/.poolfix-%" PRIx32 "-%" PRIxPTR "-%d.tmp",
                               draft->folder, (uint32_t)time(NULL), (uintptr_t)draft, attempt);
        bool named;
        if (draft->fd >= 0) {
            named = pf_system_name(draft->fd, name);
        } else {
            draft->fd = pf_file_create(name, mode);
            named = draft->fd >= 0;
        }
        if (named) {
            draft->temporary = name;
            return true;
        }
        if (errno != EEXIST)
            break;
    }
    return PF_FAIL_ERRNO(error, "cannot create the file");
}

pf_output *pf_output_open(pf_arena *arena, const char *path, const pf_file_status *like,
                          pf_error *error)
{
    pf_output *draft = PF_NEW(arena, pf_output);
    *draft = (pf_output){arena, path, pf_path_folder(arena, path), -1, NULL};
    pf_arena_on_free(arena, discard, draft);

    unsigned mode = like ? 0600 : 0666;
    draft->fd = pf_system_open_unnamed(draft->folder, mode);
    if (draft->fd < 0 && !take_temporary_name(draft, mode, error))
        return NULL;
    if (!like || pf_file_inherit(draft->fd, like))
        return draft;
    pf_error_from_errno(error, "cannot keep the file's mode");
    return NULL;
}

bool pf_output_close(pf_output *draft, pf_error *error)
{
    if (!draft->temporary && !take_temporary_name(draft, 0, error))
        return false;
    int fd = draft->fd;
    draft->fd = -1;
    return fd < 0 || pf_file_close(fd) || PF_FAIL_ERRNO(error, "cannot write");
}

static bool move_into_place(pf_output *draft, pf_error *error)
{
    if (!pf_entry_rename(draft->temporary, draft->path))
        return PF_FAIL_ERRNO(error, "cannot put the file in place");
    draft->temporary = NULL;
    return true;
}

static bool link_if_free(const pf_output *draft)
{
    return !draft->temporary && pf_system_name(draft->fd, draft->path);
}

bool pf_output_replace(pf_output *draft, pf_error *error)
{
    return link_if_free(draft) || (pf_output_close(draft, error) && move_into_place(draft, error));
}

bool pf_check_not_superseded(const char *path, const pf_file_status *expected, pf_error *error)
{
    pf_file_status now;
    return !pf_file_stat(path, &now) || pf_file_unchanged(expected, &now) ||
           PF_FAIL(error, POOLFIX_ERROR_IO,
                   "the input changed since it was read, so the newer file is kept");
}

bool pf_output_update(pf_output *draft, const pf_file_status *expected, pf_error *error)
{
    if (!pf_file_sync(draft->fd))
        return PF_FAIL_ERRNO(error, "cannot write");
    if (!pf_output_close(draft, error) || !pf_check_not_superseded(draft->path, expected, error) ||
        !move_into_place(draft, error))
        return false;
    /* Either name is a whole file, so a folder that cannot be synced is no failure. */
    pf_folder_sync(draft->folder);
    return true;
}

bool pf_output_create(pf_output *draft, bool *taken, pf_error *error)
{
    *taken = false;
    if (link_if_free(draft))
        return true;
    if (!pf_output_close(draft, error))
        return false;
    if (pf_entry_rename_new(draft->temporary, draft->path)) {
        draft->temporary = NULL;
        return true;
    }
    *taken = errno == EEXIST;
    return *taken || PF_FAIL_ERRNO(error, "cannot put the file in place");
}
