#include "system/unicode.h"

#ifndef _WIN32
#include <ctype.h>
#include <iconv.h>
#include <locale.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <wctype.h>

#ifdef __APPLE__
#include <xlocale.h>
#define UNICODE_LOCALE "UTF-8"
#else
#define UNICODE_LOCALE "C.UTF-8"
#endif

char *pf_utf8_from_utf16(char *bytes, size_t *size)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return NULL;
    size_t room = 2 * *size;
    char *text = calloc(room + 1, 1);
    char *end = text;
    if (text && iconv(converter, &bytes, size, &end, &room) != (size_t)-1) {
        *size = (size_t)(end - text);
    } else {
        free(text);
        text = NULL;
    }
    iconv_close(converter);
    return text;
}

/* ASCII takes the quick way, as does a byte that is no character. */
static void fold_in_locale(const char *name, char *folded)
{
    while (*name) {
        wchar_t letter;
        int length = isascii(*name) ? 0 : mbtowc(&letter, name, MB_CUR_MAX);
        if (length > 0) {
            folded += wctomb(folded, (wchar_t)towupper((wint_t)letter));
            name += length;
        } else {
            *folded++ = (char)toupper((unsigned char)*name++);
        }
    }
}

char *pf_utf8_fold_case(const char *name)
{
    static locale_t unicode;
    if (!unicode)
        unicode = newlocale(LC_CTYPE_MASK, UNICODE_LOCALE, (locale_t)0);
    char *folded = calloc(strlen(name) + 1, 2);
    if (folded) {
        locale_t before = uselocale(unicode);
        fold_in_locale(name, folded);
        uselocale(before);
    }
    return folded;
}

#endif
