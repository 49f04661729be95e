#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "system/shortcut.h"

#include <errno.h>

#ifdef __linux__
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

size_t pf_system_copy(int from, uint64_t offset, int to, size_t size)
{
    /* glibc has a function for this only from 2.27 on. */
    long copied = syscall(SYS_copy_file_range, from, &offset, to, NULL, size, 0U);
    return copied > 0 ? (size_t)copied : 0;
}

void pf_system_reserve(int fd, uint64_t size)
{
    /* A fifth faster on ext4, but slower on tmpfs, and no use to a file system that clones. */
    struct statfs system;
    if (size >= 1 << 20 && fstatfs(fd, &system) == 0 && system.f_type == EXT4_SUPER_MAGIC)
        (void)fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)size);
}

int pf_system_open_unnamed(const char *folder, unsigned mode)
{
    /* Without /proc the file could never be named. */
    if (access("/proc/self/fd", X_OK) != 0)
        return -1;
    return open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
}

bool pf_system_name(int fd, const char *path)
{
    char handle[32];
    snprintf(handle, sizeof handle, "/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, handle, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

void pf_system_prefer_huge_pages(char *start, size_t size)
{
    madvise(start, size, MADV_HUGEPAGE);
}

#else

size_t pf_system_copy(int from, uint64_t offset, int to, size_t size)
{
    (void)from, (void)offset, (void)to, (void)size;
    return 0;
}

void pf_system_reserve(int fd, uint64_t size)
{
    (void)fd, (void)size;
}

int pf_system_open_unnamed(const char *folder, unsigned mode)
{
    (void)folder, (void)mode;
    return -1;
}

bool pf_system_name(int fd, const char *path)
{
    (void)fd, (void)path;
    errno = ENOSYS;
    return false;
}

void pf_system_prefer_huge_pages(char *start, size_t size)
{
    (void)start, (void)size;
}

#endif
