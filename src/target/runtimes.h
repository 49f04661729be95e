/* The table of runtimes. Only this folder reads it. */
#ifndef POOLFIX_TARGET_RUNTIMES_H
#define POOLFIX_TARGET_RUNTIMES_H

#include "target/quirk.h"
#include "target/target.h"

/* A major and a minor number. Patch releases are not told apart. */
typedef int32_t pf_version;

enum {
    PF_MINORS = 1000,
    PF_NEWEST = INT32_MAX, /* the open end of a range */
    PF_ANY = INT32_MAX,    /* in the place of a limit */
};

#define PF_VERSION(major, minor) ((major)*PF_MINORS + (minor))

typedef struct pf_quirk_range {
    pf_quirk quirk;
    pf_version first, last;
} pf_quirk_range;

/* Versions that behave alike: one target. */
typedef struct pf_era {
    pf_version first, last;
    int32_t opset, ir_version; /* the newest that it loads */
} pf_era;

typedef struct pf_runtime {
    const char *name, *title;
    const char *alias; /* another name that people use, or NULL */
    bool by_default;
    const pf_era *eras;
    size_t era_count;
    const pf_quirk_range *quirks;
    size_t quirk_count;
    const pf_version *measured; /* in rising order; any other version is inferred */
    size_t measured_count;
} pf_runtime;

/* Targets are numbered through the runtimes' eras, in order. */
size_t pf_runtime_count(void);
const pf_runtime *pf_runtime_at(size_t index);
size_t pf_runtime_first_target(const pf_runtime *runtime);

const pf_runtime *pf_target_runtime(size_t target);
const pf_era *pf_target_era(size_t target);
pf_quirks pf_target_quirks(size_t target);

/* The targets of a runtime that hold any version from `first` to `last`. */
pf_target_set pf_runtime_targets(const pf_runtime *runtime, pf_version first, pf_version last);

/* What --strategy opset19 aims at unless it is told otherwise. */
pf_target_set pf_opset19_targets(void);

/* Adds "1.20", "1.19-1.20" or "1.32+". */
void pf_text_add_versions(pf_text *text, pf_version first, pf_version last);

#endif
