#include "cli/paths.h"

#include <errno.h>
#include <stdlib.h>

#include "cli/console.h"
#include "cli/signals.h"
#include "system/file.h"
#include "system/folder.h"

char *path_join(const char *folder, const char *name)
{
    return format_text("%s%s%s", folder, *pf_path_name(folder) ? "/" : "", name);
}

char *path_beside(const char *path, const char *name)
{
    return format_text("%.*s%s", (int)(pf_path_name(path) - path), path, name);
}

static char *real_path(const char *path)
{
    pf_path_buffer real;
    return pf_path_real(path, &real) ? format_text("%s", real.text) : NULL;
}

char *entry_path(const char *path)
{
    char *folder = path_beside(path, ".");
    char *resolved = real_path(folder);
    char *entry = resolved ? path_join(resolved, pf_path_name(path)) : format_text("%s", path);
    free(resolved);
    free(folder);
    return entry;
}

char *final_path(const char *path)
{
    char *resolved = real_path(path);
    return resolved ? resolved : entry_path(path);
}

/* No system says so for every kind of volume, so a file is made and looked for. */
static bool ignores_case(const char *folder)
{
    char *lower = path_join(folder, ".poolfix-case.tmp");
    char *upper = path_join(folder, ".POOLFIX-CASE.TMP");
    signals_defer();
    int fd = pf_file_create(lower, 0600);
    bool ignores = pf_file_exists(upper);
    if (fd >= 0) {
        pf_file_close(fd);
        pf_entry_remove(lower);
    }
    signals_resume();
    free(lower);
    free(upper);
    return ignores;
}

bool are_one_place(const char *left, const char *right)
{
    pf_file_status ours, theirs;
    bool taken = pf_file_stat(left, &ours);
    if (taken != pf_file_stat(right, &theirs))
        return false;
    if (taken)
        return pf_same_file(&ours, &theirs);

    /* The nearest folder that both share, and that exists already. */
    size_t length = 0;
    while (left[length] && left[length] == right[length])
        length++;
    char *folder = format_text("%.*s", (int)length, left);
    while (length > pf_path_root_length(folder) &&
           !(pf_is_separator(folder[length - 1]) && pf_file_exists(folder)))
        folder[--length] = '\0';
    bool same = ignores_case(folder);
    free(folder);
    return same;
}

static int by_bytes(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

bool list_folder(const char *folder, name_list *list)
{
    *list = (name_list){0};
    pf_listing *listing = pf_listing_open(folder);
    if (!listing)
        return false;
    size_t capacity = 0;
    for (const char *name; (name = pf_listing_next(listing));) {
        if (list->count == capacity) {
            capacity = capacity * 2 + 1;
            list->names = must_have(realloc(list->names, capacity * sizeof *list->names));
        }
        list->names[list->count++] = format_text("%s", name);
    }
    int cause = errno;
    pf_listing_close(listing);
    if (list->count > 0)
        qsort(list->names, list->count, sizeof *list->names, by_bytes);
    errno = cause;
    return cause == 0;
}

void name_list_free(name_list *list)
{
    while (list->count > 0)
        free(list->names[--list->count]);
    free(list->names);
}
