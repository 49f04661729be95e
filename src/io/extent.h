/* A run of bytes, in memory or in an open file, and the system calls that move bytes. */
#ifndef POOLFIX_IO_EXTENT_H
#define POOLFIX_IO_EXTENT_H

#include "base/arena.h"

typedef struct pf_extent {
    const uint8_t *memory; /* NULL for a file */
    int fd;
    uint64_t offset, size;
} pf_extent;

static inline pf_extent pf_extent_slice(pf_extent whole, uint64_t start, uint64_t size)
{
    return (pf_extent){whole.memory, whole.fd, whole.offset + start, size};
}

/* Reads `size` bytes from `start` on. A file that has become too short is an error. */
bool pf_extent_read(pf_extent extent, uint64_t start, void *bytes, size_t size, pf_error *error);
bool pf_extent_compare(pf_extent left, pf_extent right, bool *same, pf_error *error);

/* Reads what is there, waiting if nothing is. A `count` of 0 means the end. */
bool pf_read_some(int fd, void *bytes, size_t size, size_t *count, pf_error *error);
bool pf_write_all(int fd, const void *bytes, size_t size, pf_error *error);

/* A place for a descriptor, at first -1, that is closed with the arena. */
int *pf_descriptor_slot(pf_arena *arena);
void pf_descriptor_close(int *slot);

/* Sets "<action>: <what errno says>". */
void pf_error_from_errno(pf_error *error, const char *action);
#define PF_FAIL_ERRNO(error, action) (pf_error_from_errno(error, action), false)

#endif
