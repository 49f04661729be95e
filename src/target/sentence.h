/* What a learnt clause says, since nobody has written that down. */
#ifndef POOLFIX_TARGET_SENTENCE_H
#define POOLFIX_TARGET_SENTENCE_H

#include "target/runtime.h"

/* Such as "failed the kit's cases with type double and opset from 22". */
const char *pf_learnt_sentence(const pf_clause *clause, pf_arena *arena);

#endif
