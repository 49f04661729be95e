/* Text, by the system's own converters. Each gives UTF-8 that the caller frees, or NULL. */
#ifndef POOLFIX_SYSTEM_UNICODE_H
#define POOLFIX_SYSTEM_UNICODE_H

#include <stddef.h>

/* Decodes `*size` bytes of UTF-16 that start with a byte-order mark, and may overwrite them.
 * `*size` becomes the length of the result, which a NUL follows. */
char *pf_utf8_from_utf16(char *bytes, size_t *size);

/* The same for all names that differ only in letter case. For one thread at a time. */
char *pf_utf8_fold_case(const char *name);

#endif
