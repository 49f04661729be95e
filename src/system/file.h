/* Files, by path and by descriptor. A call that fails gives false or -1, and sets errno.
 * On Windows a path is UTF-8 of any length, and a descriptor is always read and written as bytes.
 */
#ifndef POOLFIX_SYSTEM_FILE_H
#define POOLFIX_SYSTEM_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PF_STDIN,
    PF_STDOUT,
    PF_STDERR,
};

typedef enum pf_file_kind {
    PF_FILE_REGULAR,
    PF_FILE_FOLDER,
    PF_FILE_LINK,
    PF_FILE_DEVICE, /* such as a terminal or /dev/null */
    PF_FILE_OTHER,
} pf_file_kind;

typedef struct pf_file_status {
    pf_file_kind kind;
    uint64_t volume, number; /* together they identify the file */
    int64_t size;
    uint64_t written; /* a time, only to be tested for equality */
    unsigned mode;    /* Windows knows only whether a file can be written */
    unsigned owner, group;
} pf_file_status;

bool pf_file_stat(const char *path, pf_file_status *status);
/* Describes a link itself, not what it leads to. */
bool pf_file_stat_entry(const char *path, pf_file_status *status);
bool pf_file_stat_open(int fd, pf_file_status *status);

static inline bool pf_file_exists(const char *path)
{
    pf_file_status status;
    return pf_file_stat(path, &status);
}

static inline bool pf_same_file(const pf_file_status *left, const pf_file_status *right)
{
    return left->volume == right->volume && left->number == right->number;
}

/* Whether `now` is the same file as `before`, with the same size and time of writing. */
static inline bool pf_file_unchanged(const pf_file_status *before, const pf_file_status *now)
{
    return pf_same_file(before, now) && before->size == now->size &&
           before->written == now->written;
}

/* ---- Descriptors. No other program inherits them. ---- */

typedef enum pf_file_access {
    PF_FILE_READ,
    PF_FILE_READ_AT_ONCE, /* does not wait for a pipe's writer */
    PF_FILE_WRITE,
    PF_FILE_APPEND,
} pf_file_access;

int pf_file_open(const char *path, pf_file_access access);
/* For writing. EEXIST if the path is taken. */
int pf_file_create(const char *path, unsigned mode);
/* For writing and reading. It vanishes when it is closed. */
int pf_file_create_scratch(const char *folder);
int pf_file_duplicate(int fd);
bool pf_file_close(int fd);

/* Each waits until it has moved some bytes, and returns how many. A read gives 0 at the end. */
int64_t pf_file_read(int fd, void *bytes, size_t size);
int64_t pf_file_read_at(int fd, void *bytes, size_t size, uint64_t offset);
int64_t pf_file_write(int fd, const void *bytes, size_t size);
int64_t pf_file_position(int fd);

/* Returns once the contents would survive a power cut. */
bool pf_file_sync(int fd);
/* Gives the file the mode of `like`, and its owner where that is permitted. */
bool pf_file_inherit(int fd, const pf_file_status *like);

bool pf_file_is_terminal(int fd);
bool pf_device_is_terminal(const char *path);

/* What an errno value means. Unlike strerror, it is safe on any thread. */
typedef struct pf_reason {
    char text[128];
} pf_reason;
pf_reason pf_reason_for(int code);

#endif
