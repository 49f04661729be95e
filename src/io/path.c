#include "io/path.h"

#include <strings.h>

#include "base/text.h"

#define ANY_SEPARATOR "/\\"

const char *pf_path_folder(pf_arena *arena, const char *path)
{
    size_t length = (size_t)(pf_path_name(path) - path);
    if (length > pf_path_root_length(path))
        return pf_format(arena, "%.*s", (int)length - 1, path);
    return pf_format(arena, "%.*s%s", (int)length, path,
                     length > 0 && pf_is_separator(path[length - 1]) ? "" : ".");
}

const char *pf_path_resolve(pf_arena *arena, const char *path)
{
    pf_path_buffer real;
    return pf_path_real(path, &real) ? pf_copy_string(arena, real.text) : NULL;
}

bool pf_path_is_rooted(const char *path)
{
    return strspn(path, ANY_SEPARATOR) > 0 || pf_path_has_drive(path);
}

/* 1 for a name, 0 for "." or nothing, and -1 for "..". */
static int descent(const char *component, size_t length)
{
    if (length == 2 && pf_starts_with(component, ".."))
        return -1;
    return length > 1 || (length == 1 && component[0] != '.');
}

static bool climbs_out(const char *path, const char *separators)
{
    int depth = 0;
    while (*path && depth >= 0) {
        size_t length = strcspn(path, separators);
        depth += descent(path, length);
        path += length + (path[length] != '\0');
    }
    return depth < 0;
}

bool pf_path_climbs_out(const char *path)
{
    return climbs_out(path, "/") || climbs_out(path, ANY_SEPARATOR);
}

const char *pf_path_simplify(pf_arena *arena, const char *path, pf_paths *detours)
{
    char *plain = pf_alloc(arena, strlen(path) + 1, 1);
    size_t end = 0;
    while (*path) {
        size_t length = strcspn(path, PF_SEPARATORS);
        if (descent(path, length) < 0) {
            PF_PUSH(arena, detours, pf_format(arena, "%.*s", (int)end, plain));
            while (end > 0 && plain[--end] != '/')
                continue;
        } else if (descent(path, length) > 0) {
            if (end > 0)
                plain[end++] = '/';
            memcpy(plain + end, path, length);
            end += length;
        }
        path += length + (path[length] != '\0');
    }
    plain[end] = '\0';
    return plain;
}

bool pf_path_is_inside(const char *path, const char *folder)
{
    bool is_root = !*pf_path_name(folder);
    return pf_starts_with(path, folder) && (is_root || path[strlen(folder)] == '/');
}

bool pf_path_ends_with(const char *path, const char *suffix)
{
    size_t length = strlen(path);
    return length >= strlen(suffix) && strcasecmp(path + length - strlen(suffix), suffix) == 0;
}
