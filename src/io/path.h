/* File names. */
#ifndef POOLFIX_IO_PATH_H
#define POOLFIX_IO_PATH_H

#include <sys/stat.h>

#include "base/arena.h"

/* All but the last component; "." if there is only one. */
const char *pf_path_folder(pf_arena *arena, const char *path);

/* The absolute path without links, or NULL with errno set. */
const char *pf_path_resolve(pf_arena *arena, const char *path);

/* A relative path without ".", ".." or doubled slashes. NULL if it is absolute or climbs out. */
const char *pf_path_confine(pf_arena *arena, const char *path);

/* Whether `path` lies below `folder`. Both are resolved paths. */
bool pf_path_is_inside(const char *path, const char *folder);

static inline bool pf_same_file(const struct stat *left, const struct stat *right)
{
    return left->st_dev == right->st_dev && left->st_ino == right->st_ino;
}

#endif
