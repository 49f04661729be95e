#include "system/file.h"

#ifndef _WIN32
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "system/folder.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

enum {
    LARGEST_TRANSFER = 1 << 30 /* macOS refuses 2 GiB */
};

static pf_file_kind kind_of(mode_t mode)
{
    if (S_ISREG(mode))
        return PF_FILE_REGULAR;
    if (S_ISDIR(mode))
        return PF_FILE_FOLDER;
    if (S_ISLNK(mode))
        return PF_FILE_LINK;
    return S_ISCHR(mode) ? PF_FILE_DEVICE : PF_FILE_OTHER;
}

static bool describe(const struct stat *file, pf_file_status *status)
{
    *status = (pf_file_status){
        .kind = kind_of(file->st_mode),
        .volume = (uint64_t)file->st_dev,
        .number = file->st_ino,
        .size = file->st_size,
        .written = (uint64_t)file->st_mtim.tv_sec * 1000000000 + (uint64_t)file->st_mtim.tv_nsec,
        .mode = file->st_mode & 07777,
        .owner = file->st_uid,
        .group = file->st_gid,
    };
    return true;
}

bool pf_file_stat(const char *path, pf_file_status *status)
{
    struct stat file;
    return stat(path, &file) == 0 && describe(&file, status);
}

bool pf_file_stat_entry(const char *path, pf_file_status *status)
{
    struct stat file;
    return lstat(path, &file) == 0 && describe(&file, status);
}

bool pf_file_stat_open(int fd, pf_file_status *status)
{
    struct stat file;
    return fstat(fd, &file) == 0 && describe(&file, status);
}

int pf_file_open(const char *path, pf_file_access access)
{
    static const int flags[] = {
        [PF_FILE_READ] = O_RDONLY,
        [PF_FILE_READ_AT_ONCE] = O_RDONLY | O_NONBLOCK,
        [PF_FILE_WRITE] = O_WRONLY,
        [PF_FILE_APPEND] = O_WRONLY | O_APPEND,
    };
    return open(path, flags[access] | O_CLOEXEC);
}

int pf_file_create(const char *path, unsigned mode)
{
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
}

int pf_file_create_scratch(const char *folder)
{
    char path[PF_PATH_SIZE];
    if (snprintf(path, sizeof path, "%s/poolfix-XXXXXX", folder) >= (int)sizeof path) {
        errno = ENAMETOOLONG;
        return -1;
    }
#ifdef __wasi__ /* which has no mkstemp, and no other program to race with */
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL, 0600);
#else
    int fd = mkstemp(path);
#endif
    if (fd >= 0) {
        unlink(path);
        fcntl(fd, F_SETFD, FD_CLOEXEC);
    }
    return fd;
}

int pf_file_duplicate(int fd)
{
#ifdef __wasi__
    (void)fd;
    errno = ENOSYS;
    return -1;
#else
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
#endif
}

bool pf_file_close(int fd)
{
    return close(fd) == 0;
}

/* Whether a failed call is worth repeating. Some shells hand over pipes that do not block. */
static bool can_retry(int fd, short event)
{
    if (errno == EAGAIN)
        return poll(&(struct pollfd){.fd = fd, .events = event}, 1, -1) >= 0 || errno == EINTR;
    return errno == EINTR;
}

static size_t transfer_size(size_t size)
{
    return size < LARGEST_TRANSFER ? size : LARGEST_TRANSFER;
}

int64_t pf_file_read(int fd, void *bytes, size_t size)
{
    ssize_t count;
    do
        count = read(fd, bytes, transfer_size(size));
    while (count < 0 && can_retry(fd, POLLIN));
    return count;
}

int64_t pf_file_read_at(int fd, void *bytes, size_t size, uint64_t offset)
{
    ssize_t count;
    do
        count = pread(fd, bytes, transfer_size(size), (off_t)offset);
    while (count < 0 && errno == EINTR);
    return count;
}

int64_t pf_file_write(int fd, const void *bytes, size_t size)
{
    ssize_t count;
    do
        count = write(fd, bytes, transfer_size(size));
    while (count < 0 && can_retry(fd, POLLOUT));
    return count;
}

int64_t pf_file_position(int fd)
{
    return lseek(fd, 0, SEEK_CUR);
}

bool pf_file_sync(int fd)
{
#ifdef F_FULLFSYNC
    /* On macOS fsync stops at the drive's cache. It is all that some file systems have. */
    if (fcntl(fd, F_FULLFSYNC) == 0)
        return true;
#endif
    return fsync(fd) == 0;
}

bool pf_file_inherit(int fd, const pf_file_status *like)
{
#ifdef __wasi__ /* which has neither owners nor modes */
    (void)fd, (void)like;
    return true;
#else
    /* Only root may give a file away, but its owner may often keep the group. */
    bool same_group =
        fchown(fd, like->owner, like->group) == 0 || fchown(fd, (uid_t)-1, like->group) == 0;
    /* File systems without modes refuse the call. */
    return fchmod(fd, (mode_t)(like->mode & (same_group ? 07777 : 0777))) == 0 || errno == EPERM ||
           errno == ENOTSUP;
#endif
}

bool pf_file_is_terminal(int fd)
{
    return isatty(fd);
}

bool pf_device_is_terminal(const char *path)
{
    int fd = open(path, O_WRONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool terminal = isatty(fd);
    close(fd);
    return terminal;
}

pf_reason pf_reason_for(int code)
{
    pf_reason reason;
    if (strerror_r(code, reason.text, sizeof reason.text) != 0)
        snprintf(reason.text, sizeof reason.text, "error %d", code);
    return reason;
}

#endif
