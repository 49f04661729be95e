/* The numbers in a grid that do not count places, and may still follow the size of the image. */
#ifndef POOLFIX_TABLE_ANCHORS_H
#define POOLFIX_TABLE_ANCHORS_H

#include "table/ruler.h"

/* Whether all cells are positive, and not all the same. */
bool pf_may_be_sizes(const pf_array *array);

/* Sets `*doubt` for a grid that has such numbers. True if it takes them for fractions of the image,
 * and has set the `extents` of the indices. */
bool pf_read_anchors(pf_table *table, const char **doubt, pf_arena *arena);

/* A level's cells, with the extents of its indices brought to the new size. */
pf_made *pf_scale_anchors(pf_maker *maker, const pf_level *level, pf_made *cells);

#endif
