/* The cause and cure of each finding, for `explain`, for SARIF's rules and for docs/findings.md. */
#ifndef POOLFIX_REPORT_GUIDE_H
#define POOLFIX_REPORT_GUIDE_H

#include "base/text.h"
#include "finding/codes.h"

enum {
    PF_MAX_GUIDE_LINKS = 5
};

typedef struct pf_guide {
    const char *title, *cause, *cure;
    const char *links[PF_MAX_GUIDE_LINKS + 1]; /* public reports; NULL after the last */
} pf_guide;

const pf_guide *pf_guide_for(pf_code code);

/* All but the title. */
const char *pf_guide_as_markdown(pf_code code, pf_arena *arena);

/* One entry, or all for NULL, wrapped for a terminal. An unknown code is a usage error. */
bool pf_guide_describe(const char *name, pf_text *text, pf_error *error);

#endif
