/* The kinds of table. Each rule that fits fills in the table, and the `fit` of its levels. What it
 * makes of a level broadcasts to the level's new sizes. */
#ifndef POOLFIX_TABLE_RULES_H
#define POOLFIX_TABLE_RULES_H

#include "table/layout.h"

typedef bool pf_table_rule(pf_table *table, pf_algebra *algebra, pf_arena *arena);

pf_table_rule pf_fit_grid;      /* grid.c */
pf_table_rule pf_fit_sinusoids; /* sinusoids.c */
pf_table_rule pf_fit_mask;      /* mask.c */
pf_table_rule pf_fit_proposals; /* proposals.c */
pf_table_rule pf_fit_learned;   /* learned.c */

static inline bool pf_asks_to_resample(const pf_table *table)
{
    return table->resampling <= POOLFIX_RESAMPLE_BILINEAR;
}

/* learned.c: whether a level varies along two sides of the input, and nothing else. */
bool pf_is_image(const pf_level *level);
/* The level of a table that could be resampled, or NULL. */
pf_level *pf_patches_of(const pf_table *table);
/* Has them resampled, and returns the name of the method. */
const char *pf_resample(pf_table *table, pf_level *patches);

#endif
