#include "system/file.h"

#ifdef _WIN32
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <stdlib.h>

#include "system/folder.h"
#include "system/win32.h"

enum {
    LARGEST_TRANSFER = 1 << 25, /* network drives fail on 64 MiB */
    NAME_ATTEMPTS = 100,
    WRITABLE = 0222,
};

static HANDLE handle_of(int fd)
{
    return (HANDLE)_get_osfhandle(fd);
}

static uint64_t from_halves(DWORD high, DWORD low)
{
    return (uint64_t)high << 32 | low;
}

static uint64_t ticks(FILETIME time)
{
    return from_halves(time.dwHighDateTime, time.dwLowDateTime);
}

/* A reparse point may also be a plain file, such as one that OneDrive keeps. */
static bool is_link(HANDLE file)
{
    FILE_ATTRIBUTE_TAG_INFO info;
    return GetFileInformationByHandleEx(file, FileAttributeTagInfo, &info, sizeof info) &&
           IsReparseTagNameSurrogate(info.ReparseTag);
}

static bool describe(HANDLE file, pf_file_status *status)
{
    DWORD type = GetFileType(file);
    if (type == FILE_TYPE_CHAR || type == FILE_TYPE_PIPE) {
        *status = (pf_file_status){.kind = type == FILE_TYPE_CHAR ? PF_FILE_DEVICE : PF_FILE_OTHER};
        return true;
    }
    BY_HANDLE_FILE_INFORMATION info;
    if (!GetFileInformationByHandle(file, &info))
        return pf_win32_fail();
    DWORD attributes = info.dwFileAttributes;
    uint64_t index = from_halves(info.nFileIndexHigh, info.nFileIndexLow);
    *status = (pf_file_status){
        .kind = attributes & FILE_ATTRIBUTE_DIRECTORY ? PF_FILE_FOLDER : PF_FILE_REGULAR,
        .volume = info.dwVolumeSerialNumber,
        /* Some network drives give every file the index 0. */
        .number = index ? index : ticks(info.ftCreationTime),
        .size = (int64_t)from_halves(info.nFileSizeHigh, info.nFileSizeLow),
        .written = ticks(info.ftLastWriteTime),
        .mode = attributes & FILE_ATTRIBUTE_READONLY ? 0444 : 0666,
    };
    if (attributes & FILE_ATTRIBUTE_REPARSE_POINT && is_link(file))
        status->kind = PF_FILE_LINK;
    return true;
}

static bool names_device(const char *path, const wchar_t *prefix)
{
    wchar_t *wide = pf_win32_path(path);
    bool named = wide && pf_win32_starts_with(wide, prefix);
    free(wide);
    return named;
}

static bool stat_path(const char *path, DWORD flags, pf_file_status *status)
{
    /* Opening a pipe would use up its one connection. */
    if (names_device(path, PF_DEVICE_PREFIX)) {
        bool is_pipe = names_device(path, PF_DEVICE_PREFIX L"pipe\\");
        *status = (pf_file_status){.kind = is_pipe ? PF_FILE_OTHER : PF_FILE_DEVICE};
        return true;
    }
    HANDLE file = pf_win32_open(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING,
                                flags | FILE_FLAG_BACKUP_SEMANTICS);
    if (!file)
        return false;
    bool described = describe(file, status);
    CloseHandle(file);
    return described;
}

bool pf_file_stat(const char *path, pf_file_status *status)
{
    return stat_path(path, 0, status);
}

bool pf_file_stat_entry(const char *path, pf_file_status *status)
{
    return stat_path(path, FILE_FLAG_OPEN_REPARSE_POINT, status);
}

bool pf_file_stat_open(int fd, pf_file_status *status)
{
    HANDLE file = handle_of(fd);
    /* A redirected stream may be a file that cannot be described. It can still be read. */
    *status = (pf_file_status){.kind = PF_FILE_OTHER};
    return describe(file, status) || GetFileType(file) == FILE_TYPE_DISK;
}

static int descriptor_for(HANDLE file)
{
    int fd = file ? _open_osfhandle((intptr_t)file, _O_BINARY | _O_NOINHERIT) : -1;
    if (file && fd < 0)
        CloseHandle(file);
    return fd;
}

int pf_file_open(const char *path, pf_file_access access)
{
    static const DWORD rights[] = {
        [PF_FILE_READ] = GENERIC_READ,
        [PF_FILE_READ_AT_ONCE] = GENERIC_READ,
        [PF_FILE_WRITE] = GENERIC_WRITE,
        [PF_FILE_APPEND] = FILE_APPEND_DATA,
    };
    /* With this flag a folder opens too, and can then be named as one. */
    return descriptor_for(
        pf_win32_open(path, rights[access], OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS));
}

int pf_file_create(const char *path, unsigned mode)
{
    DWORD attributes = mode & WRITABLE ? FILE_ATTRIBUTE_NORMAL : FILE_ATTRIBUTE_READONLY;
    return descriptor_for(
        pf_win32_open(path, GENERIC_WRITE | FILE_READ_ATTRIBUTES, CREATE_NEW, attributes));
}

int pf_file_create_scratch(const char *folder)
{
    char path[PF_PATH_SIZE];
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        LARGE_INTEGER now;
        QueryPerformanceCounter(&now);
        snprintf(path, sizeof path, "%s/poolfix-%lx-%llx-%d", folder, GetCurrentThreadId(),
                 now.QuadPart, attempt);
        HANDLE file = pf_win32_open(path, GENERIC_READ | GENERIC_WRITE, CREATE_NEW,
                                    FILE_ATTRIBUTE_TEMPORARY | FILE_FLAG_DELETE_ON_CLOSE);
        if (file || errno != EEXIST)
            return descriptor_for(file);
    }
    return -1;
}

int pf_file_duplicate(int fd)
{
    HANDLE process = GetCurrentProcess();
    HANDLE copy;
    if (DuplicateHandle(process, handle_of(fd), process, &copy, 0, FALSE, DUPLICATE_SAME_ACCESS))
        return descriptor_for(copy);
    pf_win32_fail();
    return -1;
}

bool pf_file_close(int fd)
{
    return _close(fd) == 0;
}

static DWORD transfer_size(size_t size)
{
    return size < LARGEST_TRANSFER ? (DWORD)size : LARGEST_TRANSFER;
}

static int64_t read_from(int fd, void *bytes, size_t size, OVERLAPPED *place)
{
    DWORD count;
    if (ReadFile(handle_of(fd), bytes, transfer_size(size), &count, place))
        return count;
    if (GetLastError() == ERROR_HANDLE_EOF || GetLastError() == ERROR_BROKEN_PIPE)
        return 0;
    pf_win32_fail();
    return -1;
}

int64_t pf_file_read(int fd, void *bytes, size_t size)
{
    return read_from(fd, bytes, size, NULL);
}

int64_t pf_file_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    OVERLAPPED place = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
    return read_from(fd, bytes, size, &place);
}

int64_t pf_file_write(int fd, const void *bytes, size_t size)
{
    DWORD count;
    if (WriteFile(handle_of(fd), bytes, transfer_size(size), &count, NULL))
        return count;
    pf_win32_fail();
    return -1;
}

int64_t pf_file_position(int fd)
{
    return _telli64(fd);
}

bool pf_file_sync(int fd)
{
    return FlushFileBuffers(handle_of(fd)) || pf_win32_fail();
}

bool pf_file_inherit(int fd, const pf_file_status *like)
{
    FILE_BASIC_INFO info = {.FileAttributes = FILE_ATTRIBUTE_READONLY | FILE_ATTRIBUTE_ARCHIVE};
    return like->mode & WRITABLE ||
           SetFileInformationByHandle(handle_of(fd), FileBasicInfo, &info, sizeof info) ||
           pf_win32_fail();
}

/* _isatty would say yes to NUL as well. */
bool pf_file_is_terminal(int fd)
{
    DWORD mode;
    return GetConsoleMode(handle_of(fd), &mode);
}

bool pf_device_is_terminal(const char *path)
{
    return names_device(path, PF_DEVICE_PREFIX L"CON");
}

pf_reason pf_reason_for(int code)
{
    /* The C library's words for this are "Resource device". */
    pf_reason reason = {"Another program is using the file"};
    if (code != EBUSY)
        strerror_s(reason.text, sizeof reason.text, code);
    return reason;
}

#endif
