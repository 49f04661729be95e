/* What the Windows half of this layer shares. Nothing outside the layer includes it. */
#ifndef POOLFIX_SYSTEM_WIN32_H
#define POOLFIX_SYSTEM_WIN32_H

#include <stdbool.h>
#include <stddef.h>

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#define PF_DEVICE_PREFIX L"\\\\.\\"
#define PF_LONG_PREFIX L"\\\\?\\"
#define PF_LONG_NETWORK_PREFIX L"\\\\?\\UNC\\"

enum {
    PF_WIDE_PATH_SIZE = 1 << 15
};

/* Sets errno from GetLastError, and returns false. */
bool pf_win32_fail(void);

/* The caller frees these. NULL, with errno set, on failure. */
wchar_t *pf_win32_widen(const char *text);
/* An absolute path in the form that has no limit of 260 characters, or a device's path. */
wchar_t *pf_win32_path(const char *path);

bool pf_win32_narrow(const wchar_t *wide, char *text, size_t size);
bool pf_win32_starts_with(const wchar_t *wide, const wchar_t *prefix);

/* As on POSIX, others may still write, rename and remove the file. NULL on failure. */
HANDLE pf_win32_open(const char *path, DWORD access, DWORD disposition, DWORD flags);

#endif

#endif
