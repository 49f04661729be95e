/* Findings of one kind are told once, with the other places that have it. */
#ifndef POOLFIX_REPORT_DIGEST_H
#define POOLFIX_REPORT_DIGEST_H

#include "finding/finding.h"

typedef struct pf_digest {
    pf_arena *arena, *scratch;
    bool is_batch; /* the places are files, and not nodes */
    pf_map by_key;
    PF_VECTOR(struct pf_kind_of_finding *) kinds;
} pf_digest;

/* Where to write the finding if it is the first of its kind, or else NULL. */
pf_text *pf_digest_add(pf_digest *digest, const char *file, const pf_finding *finding);

/* A batch has the gravest kinds first, and only as many as fit on a screen. */
void pf_digest_write(const pf_digest *digest, pf_text *text);

#endif
