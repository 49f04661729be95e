#include "base/text.h"

#include <stdio.h>

static __attribute__((noinline)) void grow(pf_text *text, size_t needed)
{
    size_t capacity = needed > text->capacity * 2 ? needed : text->capacity * 2;
    char *moved = pf_alloc(text->arena, capacity, 1);
    if (text->bytes)
        memcpy(moved, text->bytes, text->length);
    text->bytes = moved;
    text->capacity = capacity;
}

/* Leaves room for `extra` bytes and a NUL. */
static inline void reserve(pf_text *text, size_t extra)
{
    if (text->length + extra + 1 > text->capacity)
        grow(text, text->length + extra + 1);
}

void pf_text_add_bytes(pf_text *text, const char *bytes, size_t length)
{
    reserve(text, length);
    char *end = text->bytes + text->length;
    text->length += length;
    end[length] = '\0';
    if (length > 0)
        memcpy(end, bytes, length);
}

void pf_text_add(pf_text *text, const char *string)
{
    pf_text_add_bytes(text, string, strlen(string));
}

void pf_text_vformat(pf_text *text, const char *format, va_list arguments)
{
    /* Most strings fit the buffer, and are then formatted only once. */
    char buffer[256];
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(buffer, sizeof buffer, format, again);
    va_end(again);
    if (length < 0)
        pf_arena_exhausted(text->arena);
    if ((size_t)length < sizeof buffer) {
        pf_text_add_bytes(text, buffer, (size_t)length);
        return;
    }
    reserve(text, (size_t)length);
    vsnprintf(text->bytes + text->length, (size_t)length + 1, format, arguments);
    text->length += (size_t)length;
}

void pf_text_format(pf_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    pf_text_vformat(text, format, arguments);
    va_end(arguments);
}

/* Without printf, which took a tenth of the time on a graph of many pools. */
static void add_int(pf_text *text, int64_t value)
{
    char digits[sizeof "-9223372036854775808"];
    size_t start = sizeof digits;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        digits[--start] = (char)('0' + rest % 10);
    while ((rest /= 10) > 0);
    if (value < 0)
        digits[--start] = '-';
    pf_text_add_bytes(text, digits + start, sizeof digits - start);
}

void pf_text_add_ints(pf_text *text, const int64_t *values, size_t count, const char *separator)
{
    for (size_t i = 0; i < count; i++) {
        pf_text_add(text, i > 0 ? separator : "");
        add_int(text, values[i]);
    }
}

const char *pf_text_string(const pf_text *text)
{
    return pf_or_empty(text->bytes);
}

char *pf_format(pf_arena *arena, const char *format, ...)
{
    pf_text text = {.arena = arena};
    va_list arguments;
    va_start(arguments, format);
    pf_text_vformat(&text, format, arguments);
    va_end(arguments);
    return text.bytes;
}
