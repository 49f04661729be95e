/* The list of paths behind --files-from. */
#ifndef POOLFIX_CLI_LIST_H
#define POOLFIX_CLI_LIST_H

#include <stdbool.h>

/* Calls `add` on each path in `file`, which may be "-". Complains and returns false on failure. */
bool read_path_list(const char *file, bool null_separated,
                    void (*add)(void *context, const char *path), void *context);

#endif
