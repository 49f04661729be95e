/* All that the program says on stderr, and memory that it cannot do without. */
#ifndef POOLFIX_CLI_CONSOLE_H
#define POOLFIX_CLI_CONSOLE_H

#include <stdbool.h>
#include <stddef.h>

#include "poolfix.h"

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* In rising order, so that a batch exits with the worst. */
typedef enum exit_code {
    EXIT_CLEAN = 0,
    EXIT_FINDINGS = 1,
    EXIT_TROUBLE = 2,
} exit_code;

/* Prints one line, with control characters and invalid UTF-8 escaped. */
void complain(const char *format, ...) PRINTF_LIKE(1);
#define REFUSE(...) (complain(__VA_ARGS__), false)

/* Whether `status` is POOLFIX_OK. If not, prints and frees `*error`. */
bool succeeded(poolfix_status status, poolfix_error **error);

void show_progress(size_t done, size_t total);
void hide_progress(void);

/* These exit when memory runs out, so they are for use before any file is written. */
_Noreturn void out_of_memory(void);
void *must_have(void *memory) __attribute__((returns_nonnull));
char *format_text(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

#endif
