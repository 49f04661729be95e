#include "system/unicode.h"

#ifdef _WIN32
#include <limits.h>
#include <stdlib.h>
#include <wchar.h>

#include "system/win32.h"

char *pf_utf8_from_utf16(char *bytes, size_t *size)
{
    if (*size % 2 != 0 || *size > INT_MAX / 2)
        return NULL;
    if (bytes[0] == '\xfe')
        _swab(bytes, bytes, (int)*size);
    int room = (int)*size * 2;
    char *text = calloc((size_t)room + 1, 1);
    *size = text ? (size_t)WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, (wchar_t *)bytes,
                                               (int)*size / 2, text, room, NULL, NULL)
                 : 0;
    if (*size > 0)
        return text;
    free(text);
    return NULL;
}

char *pf_utf8_fold_case(const char *name)
{
    wchar_t *wide = pf_win32_widen(name);
    if (!wide)
        return _strdup(name);
    size_t size = 3 * wcslen(wide) + 1;
    char *folded = calloc(size, 1);
    if (folded)
        pf_win32_narrow(CharUpperW(wide), folded, size);
    free(wide);
    return folded;
}

#endif
