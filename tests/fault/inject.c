// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses): the linker picks the names
#define _GNU_SOURCE
#include "inject.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <sys/types.h>

#include "base/arena.h"
#include "target/item.h"

fault_plan faults;

static bool strikes(fault_kind kind)
{
    if (faults.kind != kind || (faults.struck && !faults.lasting) || faults.calls_to_spare-- > 0)
        return false;
    faults.struck = true;
    errno = kind == FAULT_ALLOCATION ? ENOMEM : ENOSPC;
    return true;
}

#define WRAPPER(type, name, parameters) \
    type __real_##name parameters;      \
    type __wrap_##name parameters

static void *counted(void *block)
{
    faults.live_blocks += block != NULL;
    return block;
}

WRAPPER(void *, malloc, (size_t size))
{
    return strikes(FAULT_ALLOCATION) ? NULL : counted(__real_malloc(size));
}

WRAPPER(void *, calloc, (size_t count, size_t size))
{
    return strikes(FAULT_ALLOCATION) ? NULL : counted(__real_calloc(count, size));
}

WRAPPER(void *, realloc, (void *block, size_t size))
{
    if (!block)
        return __wrap_malloc(size);
    return strikes(FAULT_ALLOCATION) ? NULL : __real_realloc(block, size);
}

WRAPPER(void, free, (void *block))
{
    faults.live_blocks -= block != NULL;
    __real_free(block);
}

/* jansson's parser overruns a buffer if one allocation fails and a later one succeeds. So it fails
 * as a whole here, and as it does for want of memory: without a word. */
WRAPPER(json_t *, json_loadb, (const char *text, size_t size, size_t flags, json_error_t *error))
{
    if (strikes(FAULT_ALLOCATION)) {
        *error = (json_error_t){0};
        return NULL;
    }
    fault_kind kind = faults.kind;
    faults.kind = FAULT_NONE;
    json_t *document = __real_json_loadb(text, size, flags, error);
    faults.kind = kind;
    return document;
}

#define TARGET_CALL(type, name, parameters, arguments)       \
    WRAPPER(type, name, parameters)                          \
    {                                                        \
        fault_kind kind = faults.kind;                       \
        faults.kind = faults.in_targets ? kind : FAULT_NONE; \
        type result = __real_##name arguments;               \
        faults.kind = kind;                                  \
        return result;                                       \
    }

TARGET_CALL(pf_runtime *, pf_runtime_of,
            (const pf_tree *file, const pf_rule_files *users, pf_arena *arena, pf_error *error),
            (file, users, arena, error))
TARGET_CALL(bool, pf_load_clause_list,
            (const pf_item *list, const pf_runtime *runtime, const pf_rule_files *users,
             pf_clauses *clauses),
            (list, runtime, users, clauses))

/* An arena seldom calls malloc, so without these most places would never see a failure. */
#define ARENA_CALL(type, name, parameters, arguments) \
    WRAPPER(type, name, parameters)                   \
    {                                                 \
        if (strikes(FAULT_ALLOCATION))                \
            pf_arena_exhausted(arena);                \
        return __real_##name arguments;               \
    }

ARENA_CALL(void *, pf_alloc, (pf_arena * arena, size_t count, size_t size), (arena, count, size))
ARENA_CALL(void *, pf_copy, (pf_arena * arena, const void *items, size_t count, size_t size),
           (arena, items, count, size))
ARENA_CALL(char *, pf_copy_string, (pf_arena * arena, const char *string), (arena, string))

#define SYSTEM_CALL(type, name, parameters, arguments)                    \
    WRAPPER(type, name, parameters)                                       \
    {                                                                     \
        return strikes(FAULT_SYSTEM_CALL) ? -1 : __real_##name arguments; \
    }

SYSTEM_CALL(int, mkstemp64, (char *pattern), (pattern))
SYSTEM_CALL(ssize_t, pread64, (int fd, void *bytes, size_t size, off_t at), (fd, bytes, size, at))
SYSTEM_CALL(int, fchmod, (int fd, mode_t mode), (fd, mode))
SYSTEM_CALL(int, link, (const char *from, const char *to), (from, to))
SYSTEM_CALL(int, linkat, (int from_fd, const char *from, int to_fd, const char *to, int flags),
            (from_fd, from, to_fd, to, flags))

/* Writes come up short as well, which is legal. */
SYSTEM_CALL(ssize_t, write, (int fd, const void *bytes, size_t size),
            (fd, bytes, size > 4096 ? size / 2 : size))

WRAPPER(long, syscall, (long number, ...))
{
    assert(number == SYS_copy_file_range);
    va_list rest;
    va_start(rest, number);
    int from = va_arg(rest, int);
    uint64_t *at = va_arg(rest, uint64_t *);
    int to = va_arg(rest, int);
    void *to_at = va_arg(rest, void *);
    size_t size = va_arg(rest, size_t);
    va_end(rest);
    if (faults.posix_only || strikes(FAULT_SYSTEM_CALL))
        return -1;
    return __real_syscall(number, from, at, to, to_at, size > 4096 ? size / 2 : size, 0U);
}

WRAPPER(int, open64, (const char *path, int flags, ...))
{
    bool unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    va_list rest;
    va_start(rest, flags);
    unsigned mode = unnamed || (flags & O_CREAT) ? va_arg(rest, unsigned) : 0;
    va_end(rest);
    if ((unnamed && faults.posix_only) || strikes(FAULT_SYSTEM_CALL))
        return -1;
    return __real_open64(path, flags, mode);
}

WRAPPER(int, fsync, (int fd))
{
    faults.synced = !strikes(FAULT_SYSTEM_CALL) && __real_fsync(fd) == 0;
    return faults.synced ? 0 : -1;
}

WRAPPER(int, rename, (const char *from, const char *to))
{
    faults.renamed_unsynced |= !faults.synced;
    return strikes(FAULT_SYSTEM_CALL) ? -1 : __real_rename(from, to);
}

/* A close that fails has still closed the descriptor. */
WRAPPER(int, close, (int fd))
{
    int result = __real_close(fd);
    return strikes(FAULT_SYSTEM_CALL) ? -1 : result;
}
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
