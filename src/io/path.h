/* File names. */
#ifndef POOLFIX_IO_PATH_H
#define POOLFIX_IO_PATH_H

#include "base/vector.h"
#include "system/folder.h"

/* All but the last component; "." if there is only one. */
const char *pf_path_folder(pf_arena *arena, const char *path);

/* The absolute path without links, or NULL with errno set. */
const char *pf_path_resolve(pf_arena *arena, const char *path);

/* Whether the path starts at a root or a drive, or climbs above its start, on any system. */
bool pf_path_is_rooted(const char *path);
bool pf_path_climbs_out(const char *path);

typedef PF_VECTOR(const char *) pf_paths;

/* A path that does neither, without ".", ".." or doubled slashes. The folders that it enters only
 * to leave them again are added to `detours`. */
const char *pf_path_simplify(pf_arena *arena, const char *path, pf_paths *detours);

/* Whether `path` lies below `folder`. Both are resolved paths. */
bool pf_path_is_inside(const char *path, const char *folder);

/* In any letter case. */
bool pf_path_ends_with(const char *path, const char *suffix);

#endif
