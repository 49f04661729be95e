/* Suggests the name that a mistyped one stands for. */
#ifndef POOLFIX_BASE_SPELLING_H
#define POOLFIX_BASE_SPELLING_H

#include <stdint.h>

/* Start one with pf_suggest_for, and offer it each valid name. */
typedef struct pf_suggestion {
    const char *typed;
    const char *nearest; /* NULL while no name is near */
    int64_t distance;
} pf_suggestion;

pf_suggestion pf_suggest_for(const char *typed);

/* Case is ignored, and a name is near to its beginnings. Of equally near ones the first stays. */
void pf_suggest(pf_suggestion *suggestion, const char *name);

#endif
