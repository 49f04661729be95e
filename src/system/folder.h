/* Paths, and the entries of folders. A call that fails gives false, and sets errno. */
#ifndef POOLFIX_SYSTEM_FOLDER_H
#define POOLFIX_SYSTEM_FOLDER_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#ifdef _WIN32
#define PF_SEPARATORS "/\\"
#define PF_HAS_DRIVES true
#define PF_PATH_SIZE (3 << 15) /* 32767 units of UTF-16, as UTF-8 */
#define PF_SCRATCH_VARIABLE "TMP"
#else
#define PF_SEPARATORS "/"
#define PF_HAS_DRIVES false
#define PF_PATH_SIZE 4096
#define PF_SCRATCH_VARIABLE "TMPDIR"
#endif

/* ---- How a path is spelled ---- */

static inline bool pf_is_separator(char character)
{
    return character != '\0' && strchr(PF_SEPARATORS, character);
}

/* Whether Windows would read the start as a drive, such as "C:". */
static inline bool pf_path_has_drive(const char *path)
{
    int letter = path[0] | ('a' - 'A');
    return letter >= 'a' && letter <= 'z' && path[1] == ':';
}

/* The length of a leading "/", "C:" or "C:\". It is 0 for a relative path. */
static inline size_t pf_path_root_length(const char *path)
{
    size_t drive = PF_HAS_DRIVES && pf_path_has_drive(path) ? 2 : 0;
    return drive + pf_is_separator(path[drive]);
}

/* The last component. It is empty if the path ends in a separator. */
static inline const char *pf_path_name(const char *path)
{
    const char *root_end = path + pf_path_root_length(path);
    const char *name = path + strlen(path);
    while (name > root_end && !pf_is_separator(name[-1]))
        name--;
    return name;
}

/* ---- Where a path leads ---- */

typedef struct pf_path_buffer {
    char text[PF_PATH_SIZE];
} pf_path_buffer;

/* The absolute path without links. Its separator is the slash on every system. */
bool pf_path_real(const char *path, pf_path_buffer *real);
/* Where a link leads, absolute or relative to the link's folder. False for any other file. */
bool pf_path_link_target(const char *path, pf_path_buffer *target);
/* The folder for temporary files, which PF_SCRATCH_VARIABLE chooses. */
const char *pf_scratch_folder(pf_path_buffer *room);

/* ---- Entries ---- */

/* Replaces what is at `to` in one step, even if that file is open. */
bool pf_entry_rename(const char *from, const char *to);
/* EEXIST if `to` is taken. */
bool pf_entry_rename_new(const char *from, const char *to);
bool pf_entry_remove(const char *path);

bool pf_folder_make(const char *path);
/* Fails unless it is empty. */
bool pf_folder_remove(const char *path);
/* Tries to make the folder's entries survive a power cut. */
void pf_folder_sync(const char *path);

/* A listing is in no order, and lacks "." and "..". */
typedef struct pf_listing pf_listing;
pf_listing *pf_listing_open(const char *folder);
/* NULL at the end, and then errno is 0 unless the listing is cut short. */
const char *pf_listing_next(pf_listing *listing);
void pf_listing_close(pf_listing *listing);

#endif
