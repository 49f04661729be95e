#include "cli/list.h"

#include <errno.h>
#include <stdlib.h>

#include "cli/request.h"
#include "system/file.h"
#include "system/unicode.h"

/* A NUL follows the last byte. */
typedef struct contents {
    char *bytes;
    size_t size;
} contents;

static bool read_whole(int fd, contents *list)
{
    for (size_t capacity = 0;;) {
        if (list->size == capacity) {
            capacity = capacity * 2 + 4096;
            list->bytes = must_have(realloc(list->bytes, capacity + 1));
        }
        int64_t count = pf_file_read(fd, list->bytes + list->size, capacity - list->size);
        if (count <= 0) {
            list->bytes[list->size] = '\0';
            return count == 0;
        }
        list->size += (size_t)count;
    }
}

/* Windows PowerShell redirects output as UTF-16, with a byte-order mark. */
static bool is_utf16(const contents *list)
{
    return strncmp(list->bytes, "\xff\xfe", 2) == 0 || strncmp(list->bytes, "\xfe\xff", 2) == 0;
}

static bool convert_from_utf16(contents *list)
{
    char *text = pf_utf8_from_utf16(list->bytes, &list->size);
    free(list->bytes);
    list->bytes = text;
    return text != NULL;
}

static bool is_blank(char character)
{
    return character == ' ' || character == '\t' || character == '\x1a'; /* DOS's end of file */
}

/* A line that names no file loses what people and Windows add: blanks, quotes and backslashes. */
static char *tidy(char *line)
{
    if (pf_file_exists(line))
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
    int fd = is_dash(file) ? PF_STDIN : pf_file_open(file, PF_FILE_READ);
    contents list = {0};
    bool usable = (fd >= 0 && read_whole(fd, &list)) ||
                  REFUSE("%s: cannot read the list: %s", file, pf_reason_for(errno).text);
    if (usable && is_utf16(&list) && !convert_from_utf16(&list))
        usable = REFUSE("%s: the list starts as UTF-16 but is not; save it as UTF-8", file);
    if (usable && !null_separated && strlen(list.bytes) != list.size)
        usable = REFUSE("%s: the list holds NUL bytes; add -0 if they end its paths", file);
    if (usable)
        split(list, null_separated, add, context);
    if (fd >= 0 && !is_dash(file))
        pf_file_close(fd);
    free(list.bytes);
    return usable;
}
