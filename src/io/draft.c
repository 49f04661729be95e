#include "io/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "io/path.h"
#include "io/system.h"

enum {
    NAME_ATTEMPTS = 100
};

static void discard(void *resource)
{
    pf_draft *draft = resource;
    pf_descriptor_close(&draft->fd);
    if (draft->temporary)
        unlink(draft->temporary);
}

/* Names the open file, or creates one if there is none. The address tells threads apart. */
static bool take_temporary_name(pf_draft *draft, mode_t mode, pf_error *error)
{
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        char *name = pf_format(draft->arena, "%s/.poolfix-%ld-%" PRIx32 "-%d.tmp", draft->folder,
                               (long)getpid(), (uint32_t)(uintptr_t)draft, attempt);
        bool named;
        if (draft->fd >= 0) {
            named = pf_system_name(draft->fd, name);
        } else {
            draft->fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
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

static bool inherit(int fd, const struct stat *replaced, pf_error *error)
{
    /* Only root may give a file away, but its owner may often keep the group. */
    bool same_group = fchown(fd, replaced->st_uid, replaced->st_gid) == 0 ||
                      fchown(fd, (uid_t)-1, replaced->st_gid) == 0;
    mode_t mode = replaced->st_mode & (same_group ? 07777 : 0777);
    /* File systems without modes refuse the call. */
    return fchmod(fd, mode) == 0 || errno == EPERM || errno == ENOTSUP ||
           PF_FAIL_ERRNO(error, "cannot keep the file's mode");
}

pf_draft *pf_draft_open(pf_arena *arena, const char *path, const struct stat *replaced,
                        pf_error *error)
{
    pf_draft *draft = PF_NEW(arena, pf_draft);
    *draft = (pf_draft){arena, path, pf_path_folder(arena, path), -1, NULL};
    pf_arena_on_free(arena, discard, draft);

    mode_t mode = replaced ? 0600 : 0666;
    draft->fd = pf_system_open_unnamed(draft->folder, mode);
    if (draft->fd < 0 && !take_temporary_name(draft, mode, error))
        return NULL;
    return !replaced || inherit(draft->fd, replaced, error) ? draft : NULL;
}

bool pf_draft_close(pf_draft *draft, pf_error *error)
{
    if (!draft->temporary && !take_temporary_name(draft, 0, error))
        return false;
    int fd = draft->fd;
    draft->fd = -1;
    return fd < 0 || close(fd) == 0 || PF_FAIL_ERRNO(error, "cannot write");
}

static bool move_into_place(pf_draft *draft, pf_error *error)
{
    if (rename(draft->temporary, draft->path) != 0)
        return PF_FAIL_ERRNO(error, "cannot put the file in place");
    draft->temporary = NULL;
    return true;
}

/* Either name is a whole file, so a folder that cannot be synced is no failure. */
static void sync_folder(const char *folder)
{
    int fd = open(folder, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        fsync(fd);
        close(fd);
    }
}

bool pf_draft_replace(pf_draft *draft, bool durable, pf_error *error)
{
    if (durable && fsync(draft->fd) != 0)
        return PF_FAIL_ERRNO(error, "cannot write");
    bool linked = !draft->temporary && pf_system_name(draft->fd, draft->path);
    if (!linked && !(pf_draft_close(draft, error) && move_into_place(draft, error)))
        return false;
    if (durable)
        sync_folder(draft->folder);
    return true;
}

bool pf_draft_create(pf_draft *draft, bool *taken, pf_error *error)
{
    *taken = false;
    if (!draft->temporary && pf_system_name(draft->fd, draft->path))
        return true;
    if (!pf_draft_close(draft, error))
        return false;
    /* Unlike a rename, a link cannot replace a file that appears at the last moment. */
    if (link(draft->temporary, draft->path) == 0) {
        if (unlink(draft->temporary) == 0)
            draft->temporary = NULL;
        return true;
    }
    struct stat status;
    *taken = lstat(draft->path, &status) == 0;
    return *taken || move_into_place(draft, error);
}
