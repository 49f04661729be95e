/* Turns the answers to a kit into a target file. */
#ifndef POOLFIX_PROBE_LEARN_H
#define POOLFIX_PROBE_LEARN_H

#include "base/arena.h"

typedef struct pf_learnt {
    const char *target;  /* the text of the file */
    const char *summary; /* what was found, for people */
} pf_learnt;

bool pf_learn(const char *kit, const char *name, double tolerance, pf_arena *arena,
              pf_learnt *result, pf_error *error);

#endif
