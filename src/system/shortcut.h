/* Shortcuts that some systems have. Each may decline, and the caller then takes the usual way. */
#ifndef POOLFIX_SYSTEM_SHORTCUT_H
#define POOLFIX_SYSTEM_SHORTCUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Copies inside the kernel, and returns how many bytes it did. */
size_t pf_system_copy(int from, uint64_t offset, int to, size_t size);

/* Sets disk space aside, which makes a large write faster. */
void pf_system_reserve(int fd, uint64_t size);

/* A file with no name, of which even a kill leaves no trace; or -1. */
int pf_system_open_unnamed(const char *folder, unsigned mode);
/* Gives such a file a name that is not taken. Sets errno on failure. */
bool pf_system_name(int fd, const char *path);

enum {
    PF_HUGE_PAGE_SIZE = 1 << 21
};

/* A large graph otherwise spends a third of its time on page faults and on missing the TLB. */
void pf_system_prefer_huge_pages(char *start, size_t size);

#endif
