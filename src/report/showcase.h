/* Finds a small model that has a known fault, and tries `fix` on it. */
#ifndef POOLFIX_REPORT_SHOWCASE_H
#define POOLFIX_REPORT_SHOWCASE_H

#include "pass/options.h"
#include "report/support.h"

/* The examples of target files, quirks and mends that have one operator. */
typedef struct pf_showcase pf_showcase;

pf_showcase *pf_showcase_of(const pf_operator_nodes *nodes, const pf_options *options,
                            pf_arena *arena);

typedef struct pf_exhibit {
    const char
        *example;    /* an opset and a graph in ONNX's text syntax; NULL if none has the fault */
    bool is_mended;  /* on the last release that has the fault */
    const char *fix; /* what is written, or why nothing is; may be NULL */
} pf_exhibit;

/* The fault must be from pf_support_of, with the arena of the showcase. */
pf_exhibit pf_exhibit_for(pf_showcase *showcase, const pf_known_fault *fault);

#endif
