/* Forms: the ways of writing an intent as nodes. docs/pools.md lists them. */
#ifndef POOLFIX_FORM_FORM_H
#define POOLFIX_FORM_FORM_H

#include "form/catalog.h"

enum {
    PF_MAX_GUARD_CELLS = 1 << 14 /* of the ones that keep a form to its size */
};

/* Why no form may touch this pool, or NULL. */
const char *pf_form_obstacle(const pf_pool *pool);

/* Writes the form into a new draft, with its record. `pool` and `scratch` must outlive the draft.
 */
bool pf_form_write(const pf_form *form, const pf_pool *pool, pf_arena *arena, pf_arena *scratch,
                   pf_draft *draft);

#endif
