/* A file that is written beside its place, and appears there whole or not at all. */
#ifndef POOLFIX_IO_DRAFT_H
#define POOLFIX_IO_DRAFT_H

#include <sys/stat.h>

#include "io/extent.h"

/* Freeing the arena removes a draft that has not been published. */
typedef struct pf_draft {
    pf_arena *arena;
    const char *path, *folder;
    int fd;
    char *temporary; /* its name meanwhile; NULL while it has none */
} pf_draft;

/* `replaced` is the file now at `path`, whose mode and owner are kept, or NULL. */
pf_draft *pf_draft_open(pf_arena *arena, const char *path, const struct stat *replaced,
                        pf_error *error);

/* Gives the descriptor back. Some file systems report a failed write only now. */
bool pf_draft_close(pf_draft *draft, pf_error *error);

/* With `durable`, the contents reach the disk before the name does. */
bool pf_draft_replace(pf_draft *draft, bool durable, pf_error *error);

/* Publishes the draft unless its path is `*taken`. */
bool pf_draft_create(pf_draft *draft, bool *taken, pf_error *error);

#endif
