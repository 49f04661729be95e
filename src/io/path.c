#include "io/path.h"

#include <limits.h>
#include <stdlib.h>

#include "base/text.h"

const char *pf_path_folder(pf_arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ".";
    return slash == path ? "/" : pf_format(arena, "%.*s", (int)(slash - path), path);
}

const char *pf_path_resolve(pf_arena *arena, const char *path)
{
    char resolved[PATH_MAX];
    return realpath(path, resolved) ? pf_copy_string(arena, resolved) : NULL;
}

const char *pf_path_confine(pf_arena *arena, const char *path)
{
    if (path[0] == '/')
        return NULL;
    char *plain = pf_alloc(arena, strlen(path) + 1, 1);
    size_t end = 0;
    while (*path) {
        size_t length = strcspn(path, "/");
        if (length == 2 && pf_starts_with(path, "..")) {
            if (end == 0)
                return NULL;
            while (end > 0 && plain[--end] != '/')
                continue;
        } else if (length > 1 || (length == 1 && path[0] != '.')) {
            if (end > 0)
                plain[end++] = '/';
            memcpy(plain + end, path, length);
            end += length;
        }
        path += length + (path[length] == '/');
    }
    plain[end] = '\0';
    return plain;
}

bool pf_path_is_inside(const char *path, const char *folder)
{
    return pf_equal(folder, "/") || (pf_starts_with(path, folder) && path[strlen(folder)] == '/');
}
