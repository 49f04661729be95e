/* Tables: constants with an entry for each place, such as anchors, positions and masks. This finds
 * the rule that a table follows, from its values, and builds it for other places. */
#ifndef POOLFIX_TABLE_TABLE_H
#define POOLFIX_TABLE_TABLE_H

#include "table/layout.h"

/* `table` comes with the indices of its levels, whose traced sizes are those of `array`. False
 * unless a rule gives back the array or, with `as_learned`, unless it can be learned positions. */
bool pf_table_recognise(pf_table *table, const pf_array *array, bool as_learned,
                        pf_algebra *algebra, pf_arena *arena);

/* False if each level of a recognised table is the same all over. */
bool pf_table_varies(const pf_table *table);

/* The name of the new table in the maker's patch. */
const char *pf_table_make(const pf_table *table, pf_maker *maker);

#endif
