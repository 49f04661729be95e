/* The version numbers of runtimes. */
#ifndef POOLFIX_TARGET_VERSION_H
#define POOLFIX_TARGET_VERSION_H

#include "base/text.h"

/* A major and a minor number. Patch releases are not told apart. */
typedef int32_t pf_version;

enum {
    PF_MINORS = 1000,
    PF_NEWEST = INT32_MAX, /* the open end of a range */
};

typedef struct pf_versions {
    pf_version first, last;
} pf_versions;

#define PF_ALL_VERSIONS ((pf_versions){0, PF_NEWEST})

/* Reads "1.20", "4", "1.19-1.22" or "1.26+". */
bool pf_versions_parse(const char *text, pf_versions *versions);

/* "1.20", "1.19-1.20" or "1.32+". */
const char *pf_versions_text(pf_versions versions, pf_arena *arena);
const char *pf_version_text(pf_version version, pf_arena *arena);

/* Such as "opencv@4.7-4.8". */
const char *pf_release_id(const char *name, pf_versions versions, pf_arena *arena);

#endif
