#include "cli/console.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MESSAGE_SIZE = 4096,
    BAR_WIDTH = 30,
};

void complain(const char *format, ...)
{
    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    poolfix_error *escaped = poolfix_error_new(POOLFIX_ERROR_USAGE, message);
    fflush(stdout);
    fprintf(stderr, "poolfix: %s\n", poolfix_error_message(escaped));
    poolfix_error_free(escaped);
}

bool succeeded(poolfix_status status, poolfix_error **error)
{
    if (status == POOLFIX_OK)
        return true;
    complain("%s", poolfix_error_message(*error));
    poolfix_error_free(*error);
    *error = NULL;
    return false;
}

void show_progress(size_t done, size_t total)
{
    char bar[BAR_WIDTH + 1] = {0};
    memset(bar, '-', BAR_WIDTH);
    memset(bar, '#', done * BAR_WIDTH / total);
    fflush(stdout);
    fprintf(stderr, "\r[%s] %zu/%zu", bar, done, total);
}

void hide_progress(void)
{
    fputs("\r\033[K", stderr);
}

void out_of_memory(void)
{
    complain("out of memory");
    _Exit(EXIT_TROUBLE);
}

void *must_have(void *memory)
{
    if (!memory)
        out_of_memory();
    return memory;
}

char *format_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = must_have(length < 0 ? NULL : malloc((size_t)length + 1));
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}
