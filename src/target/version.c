#include "target/version.h"

#include <ctype.h>

enum {
    MAX_MAJOR = 9999
};

static bool read_number(const char **cursor, int32_t limit, int32_t *number)
{
    const char *start = *cursor;
    for (*number = 0; isdigit((unsigned char)**cursor) && *number <= limit; ++*cursor)
        *number = *number * 10 + (**cursor - '0');
    return *cursor != start && *number <= limit;
}

/* "4" stands for every 4.x. A patch number is read and dropped. */
static bool read_version(const char **cursor, pf_version *first, pf_version *last)
{
    int32_t major, minor, patch;
    if (!read_number(cursor, MAX_MAJOR, &major))
        return false;
    *first = major * PF_MINORS;
    *last = *first + PF_MINORS - 1;
    if (**cursor != '.')
        return true;
    ++*cursor;
    if (!read_number(cursor, PF_MINORS - 1, &minor))
        return false;
    *first = *last = major * PF_MINORS + minor;
    while (**cursor == '.') {
        ++*cursor;
        if (!read_number(cursor, INT32_MAX / 10 - 1, &patch))
            return false;
    }
    return true;
}

bool pf_versions_parse(const char *text, pf_versions *versions)
{
    if (!read_version(&text, &versions->first, &versions->last))
        return false;
    if (*text == '+') {
        text++;
        versions->last = PF_NEWEST;
    } else if (*text == '-') {
        text++;
        if (!read_version(&text, &(pf_version){0}, &versions->last))
            return false;
    }
    return *text == '\0' && versions->first <= versions->last;
}

static void add_version(pf_text *text, pf_version version)
{
    const int64_t parts[] = {version / PF_MINORS, version % PF_MINORS};
    pf_text_add_ints(text, parts, parts[1] == PF_MINORS - 1 ? 1 : 2, ".");
}

static void add_versions(pf_text *text, pf_versions versions)
{
    add_version(text, versions.first);
    if (versions.last == PF_NEWEST) {
        pf_text_add(text, "+");
    } else if (versions.last != versions.first) {
        pf_text_add(text, "-");
        add_version(text, versions.last);
    }
}

const char *pf_version_text(pf_version version, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    add_version(&text, version);
    return text.bytes;
}

const char *pf_versions_text(pf_versions versions, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    add_versions(&text, versions);
    return text.bytes;
}

const char *pf_release_id(const char *name, pf_versions versions, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    pf_text_add(&text, name);
    pf_text_add(&text, "@");
    add_versions(&text, versions);
    return text.bytes;
}
