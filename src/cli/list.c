#include "cli/list.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/request.h"

/* A NUL follows the last byte. */
typedef struct contents {
    char *bytes;
    size_t size;
} contents;

static bool read_whole(FILE *stream, contents *list)
{
    for (size_t capacity = 1 << 12;; capacity *= 2) {
        list->bytes = must_have(realloc(list->bytes, capacity + 1));
        list->size += fread(list->bytes + list->size, 1, capacity - list->size, stream);
        list->bytes[list->size] = '\0';
        if (list->size < capacity)
            return !ferror(stream);
    }
}

static void append_utf8(contents *text, uint32_t code)
{
    static const unsigned char lead[] = {0x00, 0xc0, 0xe0, 0xf0};
    int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    text->bytes[text->size++] = (char)(lead[following] | code >> 6 * following);
    while (following-- > 0)
        text->bytes[text->size++] = (char)(0x80 | (code >> 6 * following & 0x3f));
}

/* Windows PowerShell redirects output as UTF-16, with a byte-order mark. */
static void convert_if_utf16(contents *list)
{
    bool little = strncmp(list->bytes, "\xff\xfe", 2) == 0;
    if (!little && strncmp(list->bytes, "\xfe\xff", 2) != 0)
        return;
    const unsigned char *bytes = (const unsigned char *)list->bytes;
    contents text = {must_have(calloc(list->size, 2)), 0};
    uint32_t high_half = 0;
    for (size_t i = 2; i + 1 < list->size; i += 2) {
        uint32_t unit = (uint32_t)bytes[i + little] << 8 | bytes[i + !little];
        if ((unit & 0xfc00) == 0xd800)
            high_half = unit & 0x3ff;
        else if ((unit & 0xfc00) == 0xdc00)
            append_utf8(&text, 0x10000 + (high_half << 10 | (unit & 0x3ff)));
        else
            append_utf8(&text, unit);
    }
    free(list->bytes);
    *list = text;
}

static bool is_blank(char character)
{
    return character == ' ' || character == '\t' || character == '\x1a'; /* DOS's end of file */
}

/* A line that names no file loses what people and Windows add: blanks, quotes and backslashes. */
static char *tidy(char *line)
{
    if (access(line, F_OK) == 0)
        return line;
    char *end = line + strlen(line);
    while (is_blank(*line))
        line++;
    while (end > line && is_blank(end[-1]))
        end--;
    if (end - line >= 2 && *line == '"' && end[-1] == '"') {
        line++;
        end--;
    }
    *end = '\0';
    for (char *backslash = line; (backslash = strchr(backslash, '\\'));)
        *backslash = '/';
    return line;
}

static void split(contents list, bool null_separated, void (*add)(void *, const char *),
                  void *context)
{
    for (char *entry = list.bytes; entry < list.bytes + list.size;) {
        /* Lists that were joined have a byte-order mark in the middle too. */
        if (strncmp(entry, "\xef\xbb\xbf", 3) == 0)
            entry += 3;
        size_t length = strcspn(entry, null_separated ? "" : "\r\n");
        entry[length] = '\0';
        const char *path = null_separated ? entry : tidy(entry);
        if (*path)
            add(context, is_dash(path) ? "./-" : path);
        entry += length + 1;
    }
}

bool read_path_list(const char *file, bool null_separated,
                    void (*add)(void *context, const char *path), void *context)
{
    FILE *stream = is_dash(file) ? stdin : fopen(file, "rb");
    contents list = {0};
    bool usable = (stream && read_whole(stream, &list)) ||
                  REFUSE("%s: cannot read the list: %s", file, strerror(errno));
    if (usable)
        convert_if_utf16(&list);
    if (usable && !null_separated && strlen(list.bytes) != list.size)
        usable = REFUSE("%s: the list holds NUL bytes; add -0 if they end its paths", file);
    if (usable)
        split(list, null_separated, add, context);
    if (stream && stream != stdin)
        fclose(stream);
    free(list.bytes);
    return usable;
}
