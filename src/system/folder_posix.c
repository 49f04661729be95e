#include "system/folder.h"

#ifndef _WIN32
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "system/file.h"

_Static_assert(PF_PATH_SIZE >= PATH_MAX, "realpath takes no size");

bool pf_path_real(const char *path, pf_path_buffer *real)
{
    return realpath(path, real->text) != NULL;
}

bool pf_path_link_target(const char *path, pf_path_buffer *target)
{
    ssize_t length = readlink(path, target->text, sizeof target->text - 1);
    if (length >= 0)
        target->text[length] = '\0';
    return length >= 0;
}

const char *pf_scratch_folder(pf_path_buffer *room)
{
    (void)room;
    const char *folder = getenv(PF_SCRATCH_VARIABLE);
    return folder && *folder ? folder : "/tmp";
}

bool pf_entry_rename(const char *from, const char *to)
{
    return rename(from, to) == 0;
}

bool pf_entry_rename_new(const char *from, const char *to)
{
    /* Unlike a rename, a link cannot replace a file that appears at the last moment. */
    if (link(from, to) == 0)
        return unlink(from) == 0;
    pf_file_status status;
    if (!pf_file_stat_entry(to, &status))
        return pf_entry_rename(from, to); /* some file systems have no hard links */
    errno = EEXIST;
    return false;
}

bool pf_entry_remove(const char *path)
{
    return unlink(path) == 0;
}

bool pf_folder_make(const char *path)
{
    return mkdir(path, 0777) == 0;
}

bool pf_folder_remove(const char *path)
{
    return rmdir(path) == 0;
}

void pf_folder_sync(const char *path)
{
    int fd = pf_file_open(path, PF_FILE_READ);
    if (fd >= 0) {
        pf_file_sync(fd);
        close(fd);
    }
}

pf_listing *pf_listing_open(const char *folder)
{
    return (pf_listing *)opendir(folder);
}

const char *pf_listing_next(pf_listing *listing)
{
    errno = 0;
    for (const struct dirent *entry; (entry = readdir((DIR *)listing));) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return entry->d_name;
    }
    return NULL;
}

void pf_listing_close(pf_listing *listing)
{
    closedir((DIR *)listing);
}

#endif
