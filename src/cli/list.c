#include "cli/list.h"

#include <errno.h>
#include <iconv.h>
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

/* Windows PowerShell redirects output as UTF-16, with a byte-order mark. */
static bool is_utf16(const contents *list)
{
    return strncmp(list->bytes, "\xff\xfe", 2) == 0 || strncmp(list->bytes, "\xfe\xff", 2) == 0;
}

static bool convert_from_utf16(contents *list)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    size_t room = 2 * list->size;
    char *text = must_have(calloc(room + 1, 1));
    char *from = list->bytes;
    char *to = text;
    bool converted = iconv(converter, &from, &list->size, &to, &room) != (size_t)-1;
    iconv_close(converter);
    free(list->bytes);
    *list = (contents){text, (size_t)(to - text)};
    return converted;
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
    if (usable && is_utf16(&list) && !convert_from_utf16(&list))
        usable = REFUSE("%s: the list starts as UTF-16 but is not; save it as UTF-8", file);
    if (usable && !null_separated && strlen(list.bytes) != list.size)
        usable = REFUSE("%s: the list holds NUL bytes; add -0 if they end its paths", file);
    if (usable)
        split(list, null_separated, add, context);
    if (stream && stream != stdin)
        fclose(stream);
    free(list.bytes);
    return usable;
}
