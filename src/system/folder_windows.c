#include "system/folder.h"

#ifdef _WIN32
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <wchar.h>

#include "system/file.h"
#include "system/win32.h"

/* From Windows 10 on. MinGW declares them only for a program that rules out older ones. */
enum {
    RENAME_INFO_EX = 22,
    RENAME_REPLACE = 0x1,
    RENAME_AS_POSIX = 0x2,
    RENAME_IGNORE_READ_ONLY = 0x40,
};

/* ---- Where a path leads ---- */

static bool spell_plainly(const wchar_t *wide, pf_path_buffer *path)
{
    char *text = path->text;
    if (pf_win32_starts_with(wide, PF_LONG_NETWORK_PREFIX)) {
        wide += wcslen(PF_LONG_NETWORK_PREFIX) - 1;
        *text++ = '/';
    } else if (pf_win32_starts_with(wide, PF_LONG_PREFIX) && wcschr(wide, L':')) {
        wide += wcslen(PF_LONG_PREFIX);
    }
    if (!pf_win32_narrow(wide, text, sizeof path->text - 1))
        return false;
    for (char *backslash = text; (backslash = strchr(backslash, '\\'));)
        *backslash = '/';
    return true;
}

bool pf_path_real(const char *path, pf_path_buffer *real)
{
    HANDLE file = pf_win32_open(path, 0, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
    if (!file)
        return false;
    wchar_t final[PF_WIDE_PATH_SIZE];
    DWORD length = GetFinalPathNameByHandleW(file, final, PF_WIDE_PATH_SIZE, VOLUME_NAME_DOS);
    CloseHandle(file);
    if (length > 0 && length < PF_WIDE_PATH_SIZE)
        return spell_plainly(final, real);

    /* The drivers of some RAM disks and virtual drives cannot say. */
    wchar_t *full = pf_win32_path(path);
    bool spelled = full && spell_plainly(full, real);
    free(full);
    return spelled;
}

bool pf_path_link_target(const char *path, pf_path_buffer *target)
{
    pf_file_status status;
    return pf_file_stat_entry(path, &status) && status.kind == PF_FILE_LINK &&
           pf_path_real(path, target);
}

const char *pf_scratch_folder(pf_path_buffer *room)
{
    wchar_t folder[MAX_PATH + 1];
    DWORD length = GetTempPathW(MAX_PATH + 1, folder);
    return length > 0 && length <= MAX_PATH && spell_plainly(folder, room) ? room->text : ".";
}

/* ---- Entries ---- */

static bool act_on(const char *path, BOOL (*action)(const wchar_t *))
{
    wchar_t *wide = pf_win32_path(path);
    bool done = wide && (action(wide) || pf_win32_fail());
    free(wide);
    return done;
}

static bool move(const char *from, const char *to, DWORD flags)
{
    wchar_t *source = pf_win32_path(from);
    wchar_t *target = source ? pf_win32_path(to) : NULL;
    bool moved =
        target && (MoveFileExW(source, target, flags | MOVEFILE_WRITE_THROUGH) || pf_win32_fail());
    free(source);
    free(target);
    return moved;
}

static bool rename_as_posix(const char *from, const char *to)
{
    wchar_t *target = pf_win32_path(to);
    size_t name_size = target ? wcslen(target) * sizeof *target : 0;
    FILE_RENAME_INFO *info = target ? calloc(1, sizeof *info + name_size) : NULL;
    HANDLE file = info ? pf_win32_open(from, DELETE, OPEN_EXISTING, 0) : NULL;
    bool renamed = false;
    if (file) {
        DWORD flags = RENAME_REPLACE | RENAME_AS_POSIX | RENAME_IGNORE_READ_ONLY;
        memcpy(info, &flags, sizeof flags);
        memcpy((char *)info + offsetof(FILE_RENAME_INFO, FileName), target, name_size);
        info->FileNameLength = (DWORD)name_size;
        renamed = SetFileInformationByHandle(file, (FILE_INFO_BY_HANDLE_CLASS)RENAME_INFO_EX, info,
                                             (DWORD)(sizeof *info + name_size));
        CloseHandle(file);
    }
    free(info);
    free(target);
    return renamed;
}

/* A file that is open or read-only can still be moved aside. Nothing is lost between the steps. */
static bool rename_in_two_steps(const char *from, const char *to)
{
    char aside[PF_PATH_SIZE];
    snprintf(aside, sizeof aside, "%s.old", from);
    if (!move(to, aside, 0))
        return false;
    if (move(from, to, 0)) {
        pf_entry_remove(aside);
        return true;
    }
    int cause = errno;
    move(aside, to, 0);
    errno = cause;
    return false;
}

/* FAT and many network drives lack the first way, and the second refuses a file that is open. */
bool pf_entry_rename(const char *from, const char *to)
{
    if (rename_as_posix(from, to) || move(from, to, MOVEFILE_REPLACE_EXISTING))
        return true;
    pf_file_status status;
    return errno == EACCES && pf_file_stat_entry(to, &status) && status.kind != PF_FILE_FOLDER &&
           rename_in_two_steps(from, to);
}

bool pf_entry_rename_new(const char *from, const char *to)
{
    return move(from, to, 0);
}

static BOOL remove_file(const wchar_t *path)
{
    if (DeleteFileW(path))
        return TRUE;
    /* Windows keeps a read-only file from being removed. */
    return GetLastError() == ERROR_ACCESS_DENIED &&
           SetFileAttributesW(path, FILE_ATTRIBUTE_NORMAL) && DeleteFileW(path);
}

bool pf_entry_remove(const char *path)
{
    return act_on(path, remove_file);
}

static BOOL make_folder(const wchar_t *path)
{
    return CreateDirectoryW(path, NULL);
}

bool pf_folder_make(const char *path)
{
    return act_on(path, make_folder);
}

bool pf_folder_remove(const char *path)
{
    return act_on(path, RemoveDirectoryW);
}

void pf_folder_sync(const char *path)
{
    HANDLE folder = pf_win32_open(path, GENERIC_WRITE, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
    if (folder) {
        FlushFileBuffers(folder);
        CloseHandle(folder);
    }
}

/* ---- Listings ---- */

struct pf_listing {
    HANDLE search; /* not valid for a drive with nothing on it, which lacks even "." */
    WIN32_FIND_DATAW entry;
    bool entry_is_new;
    char name[3 * MAX_PATH];
};

pf_listing *pf_listing_open(const char *folder)
{
    char pattern[PF_PATH_SIZE];
    snprintf(pattern, sizeof pattern, "%s%s*", folder, *pf_path_name(folder) ? "/" : "");
    wchar_t *wide = pf_win32_path(pattern);
    pf_listing *listing = wide ? calloc(1, sizeof *listing) : NULL;
    if (listing) {
        listing->search = FindFirstFileW(wide, &listing->entry);
        listing->entry_is_new = listing->search != INVALID_HANDLE_VALUE;
        if (!listing->entry_is_new && GetLastError() != ERROR_FILE_NOT_FOUND) {
            pf_win32_fail();
            free(listing);
            listing = NULL;
        }
    }
    free(wide);
    return listing;
}

const char *pf_listing_next(pf_listing *listing)
{
    errno = 0;
    if (listing->search == INVALID_HANDLE_VALUE)
        return NULL;
    while (listing->entry_is_new || FindNextFileW(listing->search, &listing->entry)) {
        listing->entry_is_new = false;
        const wchar_t *name = listing->entry.cFileName;
        if (wcscmp(name, L".") != 0 && wcscmp(name, L"..") != 0)
            return pf_win32_narrow(name, listing->name, sizeof listing->name) ? listing->name
                                                                              : NULL;
    }
    if (GetLastError() != ERROR_NO_MORE_FILES)
        pf_win32_fail();
    return NULL;
}

void pf_listing_close(pf_listing *listing)
{
    if (listing->search != INVALID_HANDLE_VALUE)
        FindClose(listing->search);
    free(listing);
}

#endif
