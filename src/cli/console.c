#include "cli/console.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MESSAGE_SIZE = 4096,
    BAR_WIDTH = 30,
};

/* The length of the printable character at `text`, or 0. */
static size_t printable_length(const unsigned char *text)
{
    if (text[0] < 0x80)
        return text[0] >= ' ' && text[0] != 0x7f;
    size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    uint32_t code = text[0] & (0xffU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    /* Below these lie overlong spellings, and the second range of control characters. */
    static const uint32_t least[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    return text[0] >= 0xc0 && code >= least[length] && code <= 0x10ffff && !is_surrogate ? length
                                                                                         : 0;
}

void complain(const char *format, ...)
{
    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    char line[MESSAGE_SIZE * sizeof "\\xff"];
    size_t end = 0;
    for (const unsigned char *next = (const unsigned char *)message; *next;) {
        size_t length = printable_length(next);
        memcpy(line + end, next, length);
        end += length ? length : (size_t)snprintf(line + end, sizeof "\\xff", "\\x%02x", *next);
        next += length ? length : 1;
    }
    fflush(stdout);
    fprintf(stderr, "poolfix: %.*s\n", (int)end, line);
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

void *must_have(void *memory)
{
    if (!memory) {
        complain("out of memory");
        _Exit(EXIT_TROUBLE);
    }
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
