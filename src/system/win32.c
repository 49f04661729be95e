#include "system/win32.h"

#ifdef _WIN32
#include <errno.h>
#include <stdlib.h>
#include <wchar.h>

static int errno_for(DWORD code)
{
    switch (code) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_INVALID_DRIVE:
    case ERROR_INVALID_NAME:
    case ERROR_BAD_PATHNAME:
    case ERROR_BAD_NETPATH:
    case ERROR_BAD_NET_NAME:
    case ERROR_NO_UNICODE_TRANSLATION:
        return ENOENT;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS:
        return EEXIST;
    case ERROR_ACCESS_DENIED:
    case ERROR_NETWORK_ACCESS_DENIED:
        return EACCES;
    case ERROR_SHARING_VIOLATION:
    case ERROR_LOCK_VIOLATION:
    case ERROR_USER_MAPPED_FILE:
        return EBUSY;
    case ERROR_DISK_FULL:
    case ERROR_HANDLE_DISK_FULL:
    case ERROR_DISK_QUOTA_EXCEEDED:
        return ENOSPC;
    case ERROR_BROKEN_PIPE:
    case ERROR_NO_DATA:
    case ERROR_PIPE_NOT_CONNECTED:
        return EPIPE;
    case ERROR_NOT_ENOUGH_MEMORY:
    case ERROR_OUTOFMEMORY:
        return ENOMEM;
    case ERROR_FILENAME_EXCED_RANGE:
    case ERROR_INSUFFICIENT_BUFFER:
        return ENAMETOOLONG;
    case ERROR_DIRECTORY:
        return ENOTDIR;
    case ERROR_WRITE_PROTECT:
        return EROFS;
    case ERROR_FILE_TOO_LARGE:
        return EFBIG;
    case ERROR_TOO_MANY_OPEN_FILES:
        return EMFILE;
    case ERROR_INVALID_HANDLE:
        return EBADF;
    default:
        return EIO;
    }
}

bool pf_win32_fail(void)
{
    errno = errno_for(GetLastError());
    return false;
}

wchar_t *pf_win32_widen(const char *text)
{
    int size = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
    if (size == 0) {
        pf_win32_fail();
        return NULL;
    }
    wchar_t *wide = calloc((size_t)size, sizeof *wide);
    if (wide)
        MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, size);
    return wide;
}

bool pf_win32_narrow(const wchar_t *wide, char *text, size_t size)
{
    return WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, (int)size, NULL, NULL) > 0 ||
           pf_win32_fail();
}

bool pf_win32_starts_with(const wchar_t *wide, const wchar_t *prefix)
{
    return _wcsnicmp(wide, prefix, wcslen(prefix)) == 0;
}

static wchar_t *concatenate(const wchar_t *prefix, const wchar_t *rest)
{
    wchar_t *joined = calloc(wcslen(prefix) + wcslen(rest) + 1, sizeof *joined);
    return joined ? wcscat(wcscpy(joined, prefix), rest) : NULL;
}

static wchar_t *lift_length_limit(const wchar_t *full)
{
    bool prefixed =
        pf_win32_starts_with(full, PF_LONG_PREFIX) || pf_win32_starts_with(full, PF_DEVICE_PREFIX);
    const wchar_t *rest = prefixed ? full + wcslen(PF_LONG_PREFIX) : full;
    if (rest[0] && rest[1] == L':')
        return concatenate(PF_LONG_PREFIX, rest);
    return prefixed ? concatenate(L"", full) : concatenate(PF_LONG_NETWORK_PREFIX, full + 2);
}

/* Behind the prefix Windows takes a path literally, so slashes and dots are resolved first. */
wchar_t *pf_win32_path(const char *path)
{
    wchar_t *given = pf_win32_widen(path);
    if (!given)
        return NULL;
    wchar_t full[PF_WIDE_PATH_SIZE];
    DWORD length = GetFullPathNameW(given, PF_WIDE_PATH_SIZE, full, NULL);
    free(given);
    if (length > 0 && length < PF_WIDE_PATH_SIZE)
        return lift_length_limit(full);
    errno = length == 0 ? ENOENT : ENAMETOOLONG;
    return NULL;
}

HANDLE pf_win32_open(const char *path, DWORD access, DWORD disposition, DWORD flags)
{
    wchar_t *wide = pf_win32_path(path);
    if (!wide)
        return NULL;
    DWORD sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    HANDLE file = CreateFileW(wide, access, sharing, NULL, disposition, flags, NULL);
    bool opened = file != INVALID_HANDLE_VALUE || pf_win32_fail();
    free(wide);
    return opened ? file : NULL;
}

#endif
