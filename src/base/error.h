/* An error on its way to the caller. It needs no allocation, so it can report the lack of one. */
#ifndef POOLFIX_BASE_ERROR_H
#define POOLFIX_BASE_ERROR_H

#include "poolfix.h"

#define PF_PRINTF(format_index, first_argument) \
    __attribute__((format(printf, format_index, first_argument)))
#define PF_COUNT(array) (sizeof(array) / sizeof((array)[0]))

struct poolfix_error {
    poolfix_status status;
    char message[2048];
};
typedef struct poolfix_error pf_error;

void pf_error_set(pf_error *error, poolfix_status status, const char *format, ...) PF_PRINTF(3, 4);

/* Puts "<place>: " in front of the message. */
void pf_error_prefix(pf_error *error, const char *format, ...) PF_PRINTF(2, 3);

/* For `return PF_FAIL(error, status, ...)`. A macro, so that static analysis sees the false. */
#define PF_FAIL(...) (pf_error_set(__VA_ARGS__), false)

#endif
