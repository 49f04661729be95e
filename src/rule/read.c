#include "rule/read.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "rule/scanner.h"
#include "system/file.h"
#include "system/folder.h"

/* docs/rules.md states these. */
enum {
    MAX_KILOBYTES = 64,
    MAX_FILES = 4096,
    MAX_FOLDER_DEPTH = 8,
};

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The length of the name without this ending, in either case, or 0. */
static size_t stem_length(const char *name, const char *ending)
{
    size_t length = strlen(name), wanted = strlen(ending);
    for (size_t i = 0; length > wanted && i < wanted; i++)
        if (tolower((unsigned char)name[length - wanted + i]) != ending[i])
            return 0;
    return length > wanted ? length - wanted : 0;
}

/* Some editors add ".txt". Such a file is found, so that reading it says what is wrong. */
static bool is_meant_as_rule(const char *name)
{
    return stem_length(name, ".mend") || stem_length(name, ".quirk") ||
           stem_length(name, ".mend.txt") || stem_length(name, ".quirk.txt");
}

static void close_listing(void *listing)
{
    if (*(pf_listing **)listing)
        pf_listing_close(*(pf_listing **)listing);
}

static int by_path(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool search_folder(const char *folder, int depth, pf_rule_paths *found, pf_arena *arena,
                          pf_error *error)
{
    if (depth > MAX_FOLDER_DEPTH)
        return PF_FAIL(error, POOLFIX_ERROR_LIMIT, "%s: folders of rules nest at most %d deep",
                       folder, MAX_FOLDER_DEPTH);
    pf_arena *scratch = pf_arena_child(arena);
    pf_listing **listing = PF_NEW(scratch, pf_listing *);
    pf_arena_on_free(scratch, close_listing, listing);
    *listing = pf_listing_open(folder);
    const char *separator = pf_is_separator(folder[strlen(folder) - 1]) ? "" : "/";
    bool is_read = true;
    for (const char *name; is_read && *listing && (name = pf_listing_next(*listing));) {
        const char *path = pf_format(arena, "%s%s%s", folder, separator, name);
        pf_file_status status;
        if (*name == '.')
            continue;
        if (is_meant_as_rule(name))
            PF_PUSH(arena, found, path);
        else if (pf_file_stat(path, &status) && status.kind == PF_FILE_FOLDER)
            is_read = search_folder(path, depth + 1, found, arena, error);
        is_read = is_read && (found->count <= MAX_FILES ||
                              PF_FAIL(error, POOLFIX_ERROR_LIMIT,
                                      "%s: a folder has at most %d rules", folder, MAX_FILES));
    }
    if (is_read && (!*listing || errno != 0))
        is_read = PF_FAIL(error, POOLFIX_ERROR_IO, "%s: cannot list the folder: %s", folder,
                          pf_reason_for(errno).text);
    pf_arena_free(scratch);
    return is_read;
}

bool pf_find_rule_files(const char *path, pf_rule_paths *found, pf_arena *arena, pf_error *error)
{
    pf_file_status status;
    if (!pf_file_stat(path, &status))
        return PF_FAIL(error, POOLFIX_ERROR_IO, "%s: cannot read the rules: %s", path,
                       pf_reason_for(errno).text);
    if (status.kind != PF_FILE_FOLDER) {
        PF_PUSH(arena, found, path);
        return true;
    }
    if (!search_folder(path, 0, found, arena, error))
        return false;
    if (found->count == 0)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "%s: the folder has no *.mend or *.quirk file",
                       path);
    qsort(found->items, found->count, sizeof *found->items, by_path);
    return true;
}

const char *pf_rule_text(const char *bytes, size_t size, pf_arena *arena, pf_error *error)
{
    char *text = memcpy(pf_alloc(arena, size + 1, 1), bytes, size);
    size_t length = strlen(text);
    if (pf_starts_with(text, "\xff\xfe") || pf_starts_with(text, "\xfe\xff") ||
        (length < 2 && length < size)) {
        pf_error_set(error, POOLFIX_ERROR_USAGE, "the file is in UTF-16; save it as UTF-8");
        pf_error_at_text(error, text, text);
        return NULL;
    }
    const char *start =
        text + (pf_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    if (length == size)
        return start;
    pf_error_set(error, POOLFIX_ERROR_USAGE, "a NUL byte; this is no text file");
    pf_error_at_text(error, start, text + length);
    return NULL;
}

static const char *read_text(const char *path, pf_arena *arena, pf_error *error)
{
    pf_file_status status = {0};
    bool is_there = pf_file_stat(path, &status);
    if (is_there && status.kind != PF_FILE_REGULAR) {
        pf_error_set(error, POOLFIX_ERROR_IO, "a rule must be a regular file");
        return NULL;
    }
    if (status.size > (int64_t)MAX_KILOBYTES << 10) {
        pf_error_set(error, POOLFIX_ERROR_LIMIT, "a rule file has at most %d kB", MAX_KILOBYTES);
        return NULL;
    }
    size_t size = 0, room = (size_t)status.size;
    char *bytes = pf_alloc(arena, room + 1, 1);
    int fd = pf_file_open(path, PF_FILE_READ);
    int64_t got = fd < 0 ? -1 : 1;
    while (got > 0 && size < room && (got = pf_file_read(fd, bytes + size, room - size)) > 0)
        size += (size_t)got;
    if (got < 0)
        pf_error_set(error, POOLFIX_ERROR_IO, "cannot read the rule: %s",
                     pf_reason_for(errno).text);
    if (fd >= 0)
        pf_file_close(fd);
    return got < 0 ? NULL : pf_rule_text(bytes, size, arena, error);
}

pf_rule_file *pf_rule_file_read(const char *path, pf_arena *arena, pf_error *error)
{
    const char *name = pf_path_name(path);
    size_t as_mend = stem_length(name, ".mend"), length = as_mend + stem_length(name, ".quirk");
    if (length == 0) {
        pf_error_set(error, POOLFIX_ERROR_USAGE, "a rule file's name ends in .mend or .quirk");
        return NULL;
    }
    const pf_rule_file file = {.kind = as_mend ? PF_MEND_FILE : PF_QUIRK_FILE,
                               .name = pf_format(arena, "%.*s", (int)length, name),
                               .text = read_text(path, arena, error),
                               .path = pf_copy_string(arena, path)};
    return file.text ? pf_copy(arena, &file, 1, sizeof file) : NULL;
}
