/* A file that is drafted beside its place, and appears there whole or not at all. */
#ifndef POOLFIX_IO_OUTPUT_H
#define POOLFIX_IO_OUTPUT_H

#include "io/extent.h"
#include "system/file.h"

/* Freeing the arena removes a draft that has not been published. */
typedef struct pf_output {
    pf_arena *arena;
    const char *path, *folder;
    int fd;
    char *temporary; /* its name meanwhile; NULL while it has none */
} pf_output;

/* The file gets the mode and owner of `like`, unless that is NULL. */
pf_output *pf_output_open(pf_arena *arena, const char *path, const pf_file_status *like,
                          pf_error *error);

/* Gives the descriptor back. Some file systems report a failed write only now. */
bool pf_output_close(pf_output *draft, pf_error *error);

bool pf_output_replace(pf_output *draft, pf_error *error);

/* For the only copy of something: the contents reach the disk before the name does, and the file
 * that is replaced must still be `expected`. */
bool pf_output_update(pf_output *draft, const pf_file_status *expected, pf_error *error);

/* False if `path` holds a file other than `expected`, which an update would destroy. */
bool pf_check_not_superseded(const char *path, const pf_file_status *expected, pf_error *error);

/* Publishes the draft unless its path is `*taken`. */
bool pf_output_create(pf_output *draft, bool *taken, pf_error *error);

#endif
