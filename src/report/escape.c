#include "report/escape.h"

#include "system/folder.h"

/* The length of the UTF-8 sequence at `bytes`, or 0 if it is invalid or the string's end. */
static size_t decode(const unsigned char *bytes, uint32_t *point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    *point = bytes[0];
    if (*point < 0x80)
        return *point != 0;
    if (*point < 0xC0 || *point > 0xF4)
        return 0;
    size_t length = *point < 0xE0 ? 2 : *point < 0xF0 ? 3 : 4;
    *point &= 0x7FU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        *point = *point << 6 | (bytes[i] & 0x3F);
    }
    bool surrogate = *point >= 0xD800 && *point <= 0xDFFF;
    return *point < smallest[length] || *point > 0x10FFFF || surrogate ? 0 : length;
}

/* Also the characters that break a line or reverse the direction of the text. */
static bool is_control(uint32_t point)
{
    return point < 0x20 || (point >= 0x7F && point < 0xA0) ||
           (point >= 0x2028 && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
}

/* How many bytes at the start of the string can stay as they are. */
static size_t clean_prefix(const char *string, bool allow_controls)
{
    const unsigned char *bytes = (const unsigned char *)string;
    for (size_t clean = 0;;) {
        while (bytes[clean] >= ' ' && bytes[clean] <= '~')
            clean++;
        uint32_t point;
        size_t length = decode(bytes + clean, &point);
        if (length == 0 || (!allow_controls && is_control(point)))
            return clean;
        clean += length;
    }
}

void pf_text_add_escaped(pf_text *text, const char *string)
{
    for (;; string++) {
        size_t clean = clean_prefix(string, false);
        pf_text_add_bytes(text, string, clean);
        string += clean;
        if (!*string)
            return;
        pf_text_format(text, "\\x%02x", (unsigned char)*string);
    }
}

const char *pf_valid_utf8(pf_arena *arena, const char *string)
{
    if (!string[clean_prefix(string, true)])
        return string;
    pf_text text = {.arena = arena};
    for (;; string++) {
        size_t clean = clean_prefix(string, true);
        pf_text_add_bytes(&text, string, clean);
        string += clean;
        if (!*string)
            return pf_text_string(&text);
        pf_text_add(&text, "\xEF\xBF\xBD");
    }
}

const char *pf_path_uri(pf_arena *arena, const char *path)
{
    static const char unreserved[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~";
    pf_text uri = {.arena = arena};
    size_t root = pf_path_root_length(path);
    if (root > 1) {
        pf_text_format(&uri, "file:///%c:", path[0]);
        path += 2;
    } else if (root > 0) {
        /* On Windows two separators start the name of a server. */
        pf_text_add(&uri, PF_HAS_DRIVES && pf_is_separator(path[1]) ? "file:" : "file://");
    }
    while (path[0] == '.' && pf_is_separator(path[1]))
        path += 1 + strspn(path + 1, PF_SEPARATORS);
    for (; *path; path++) {
        if (pf_is_separator(*path))
            pf_text_add(&uri, "/");
        else if (strchr(unreserved, *path))
            pf_text_add_bytes(&uri, path, 1);
        else
            pf_text_format(&uri, "%%%02X", (unsigned char)*path);
    }
    return pf_text_string(&uri);
}
