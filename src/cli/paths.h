/* Paths as the user spells them. The caller frees every string that these return. */
#ifndef POOLFIX_CLI_PATHS_H
#define POOLFIX_CLI_PATHS_H

#include <stdbool.h>
#include <stddef.h>

char *path_join(const char *folder, const char *name);
/* `name` in the folder that holds `path`. */
char *path_beside(const char *path, const char *name);

/* The path with its folders resolved, which tells whether two paths are one entry. */
char *entry_path(const char *path);
/* The same, but a link stands for its target, since reads and writes both go through it. */
char *final_path(const char *path);

/* Whether two final paths that differ only in letter case are one place, be it taken or not. */
bool are_one_place(const char *left, const char *right);

typedef struct name_list {
    char **names;
    size_t count;
} name_list;

/* Sorted by their bytes. Sets errno on failure. Free the list either way. */
bool list_folder(const char *folder, name_list *list);
void name_list_free(name_list *list);

#endif
