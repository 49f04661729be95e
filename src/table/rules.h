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

#endif
