/* Strings built in an arena. */
#ifndef POOLFIX_BASE_TEXT_H
#define POOLFIX_BASE_TEXT_H

#include <stdarg.h>
#include <stdint.h>
#include <string.h>

#include "base/arena.h"

/* Start one with `pf_text text = {.arena = arena};`. */
typedef struct pf_text {
    pf_arena *arena;
    char *bytes;
    size_t length, capacity;
} pf_text;

void pf_text_add(pf_text *text, const char *string);
void pf_text_add_bytes(pf_text *text, const char *bytes, size_t length);
void pf_text_format(pf_text *text, const char *format, ...) PF_PRINTF(2, 3);
void pf_text_vformat(pf_text *text, const char *format, va_list arguments) PF_PRINTF(2, 0);
void pf_text_add_ints(pf_text *text, const int64_t *values, size_t count, const char *separator);
const char *pf_text_string(const pf_text *text);

char *pf_format(pf_arena *arena, const char *format, ...) PF_PRINTF(2, 3);

/* An absent protobuf string is NULL, and means the empty one. */
static inline const char *pf_or_empty(const char *string)
{
    return string ? string : "";
}

static inline bool pf_equal(const char *left, const char *right)
{
    left = pf_or_empty(left);
    right = pf_or_empty(right);
    /* Most differ within two letters, and need no call. */
    return *left == *right && (!*left || (left[1] == right[1] && strcmp(left, right) == 0));
}

static inline bool pf_starts_with(const char *string, const char *prefix)
{
    return strncmp(pf_or_empty(string), prefix, strlen(prefix)) == 0;
}

#endif
