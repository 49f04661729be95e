#include "io/extent.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void pf_error_from_errno(pf_error *error, const char *action)
{
    int code = errno;
    char reason[128];
    if (strerror_r(code, reason, sizeof reason) != 0)
        snprintf(reason, sizeof reason, "error %d", code);
    pf_error_set(error, POOLFIX_ERROR_IO, "%s: %s", action, reason);
}

bool pf_extent_read(pf_extent extent, uint64_t start, void *bytes, size_t size, pf_error *error)
{
    uint64_t offset = extent.offset + start;
    if (extent.memory) {
        memcpy(bytes, extent.memory + offset, size);
        return true;
    }
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(extent.fd, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (count > 0)
            done += (size_t)count;
        else if (count == 0)
            return PF_FAIL(error, POOLFIX_ERROR_IO, "the input shrank while it was being read");
        else if (errno != EINTR)
            return PF_FAIL_ERRNO(error, "cannot read");
    }
    return true;
}

bool pf_extent_compare(pf_extent left, pf_extent right, bool *same, pf_error *error)
{
    uint8_t ours[1 << 15];
    uint8_t theirs[sizeof ours];
    *same = left.size == right.size;
    for (uint64_t done = 0; *same && done < left.size; done += sizeof ours) {
        size_t size = left.size - done < sizeof ours ? (size_t)(left.size - done) : sizeof ours;
        if (!pf_extent_read(left, done, ours, size, error) ||
            !pf_extent_read(right, done, theirs, size, error))
            return false;
        *same = memcmp(ours, theirs, size) == 0;
    }
    return true;
}

/* Whether a failed call is worth repeating. Some shells hand over pipes that do not block. */
static bool can_retry(int fd, short event)
{
    if (errno == EAGAIN)
        return poll(&(struct pollfd){.fd = fd, .events = event}, 1, -1) >= 0 || errno == EINTR;
    return errno == EINTR;
}

bool pf_read_some(int fd, void *bytes, size_t size, size_t *count, pf_error *error)
{
    ssize_t result;
    while ((result = read(fd, bytes, size)) < 0) {
        if (!can_retry(fd, POLLIN))
            return PF_FAIL_ERRNO(error, "cannot read");
    }
    *count = (size_t)result;
    return true;
}

bool pf_write_all(int fd, const void *bytes, size_t size, pf_error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)bytes + done, size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (!can_retry(fd, POLLOUT))
            return PF_FAIL_ERRNO(error, "cannot write");
    }
    return true;
}

void pf_descriptor_close(int *slot)
{
    if (*slot >= 0)
        close(*slot);
    *slot = -1;
}

static void release_slot(void *slot)
{
    pf_descriptor_close(slot);
}

int *pf_descriptor_slot(pf_arena *arena)
{
    int *slot = PF_NEW(arena, int);
    *slot = -1;
    pf_arena_on_free(arena, release_slot, slot);
    return slot;
}
