#include "io/extent.h"

#include <errno.h>
#include <string.h>

#include "system/file.h"

void pf_error_from_errno(pf_error *error, const char *action)
{
    pf_error_set(error, POOLFIX_ERROR_IO, "%s: %s", action, pf_reason_for(errno).text);
}

bool pf_extent_read(pf_extent extent, uint64_t start, void *bytes, size_t size, pf_error *error)
{
    uint64_t offset = extent.offset + start;
    if (extent.memory) {
        memcpy(bytes, extent.memory + offset, size);
        return true;
    }
    for (size_t done = 0; done < size;) {
        int64_t count =
            pf_file_read_at(extent.fd, (char *)bytes + done, size - done, offset + done);
        if (count > 0)
            done += (size_t)count;
        else if (count == 0)
            return PF_FAIL(error, POOLFIX_ERROR_IO, "the input shrank while it was being read");
        else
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

bool pf_read_some(int fd, void *bytes, size_t size, size_t *count, pf_error *error)
{
    int64_t result = pf_file_read(fd, bytes, size);
    if (result < 0)
        return PF_FAIL_ERRNO(error, "cannot read");
    *count = (size_t)result;
    return true;
}

bool pf_write_all(int fd, const void *bytes, size_t size, pf_error *error)
{
    for (size_t done = 0; done < size;) {
        int64_t count = pf_file_write(fd, (const char *)bytes + done, size - done);
        if (count < 0)
            return PF_FAIL_ERRNO(error, "cannot write");
        done += (size_t)count;
    }
    return true;
}

void pf_descriptor_close(int *slot)
{
    if (*slot >= 0)
        pf_file_close(*slot);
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
