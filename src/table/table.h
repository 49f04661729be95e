/* Tables: constants with an entry for each place, such as anchors, positions and masks. This finds
 * the rule that a table follows, from its values, and builds it for other places. */
#ifndef POOLFIX_TABLE_TABLE_H
#define POOLFIX_TABLE_TABLE_H

#include "poolfix.h"
#include "table/maker.h"

/* An axis of a table is one index, or several that were flattened. */
typedef struct pf_index {
    size_t axis;
    int64_t traced;
    pf_dim size; /* as it will be */
    bool counts_places, is_batch; /* neither for channels or anchors */
    bool varies; /* set by pf_table_recognise: it is either, and the cells do not repeat along it */
    /* The side of the input that it samples, and how many cells of that go to a place. */
    int64_t traced_side, stride;
    pf_dim side;
    const void *side_identity;
} pf_index;

/* One axis may be joined from levels: those of a pyramid, or a class token and the patches. */
typedef struct pf_level {
    size_t rank;
    pf_index indices[PF_MAX_RANK];
    /* Set by pf_table_recognise. The cells have an axis for each index. One along which they repeat
     * is cut to its first place. */
    const pf_array *cells;
    const void *fit; /* the rule's own */
} pf_level;

typedef struct pf_table {
    pf_level *levels;
    size_t level_count, joined_axis;
    poolfix_resampling resampling;

    /* Set by pf_table_recognise. */
    int32_t element;
    pf_list shape;        /* as it will be */
    const char *kind;     /* such as "a grid that counts cells" */
    const char *doubt;    /* why that is a guess, or NULL */
    const char *obstacle; /* why it cannot be built at the new size, or NULL */
    pf_piece *(*make_level)(pf_maker *maker, const struct pf_table *table, const pf_level *level);
} pf_table;

/* `table` comes with the indices of its levels, whose traced sizes are those of `array`. False
 * unless a rule gives back the array or, with `as_learned`, unless it can be learned positions. */
bool pf_table_recognise(pf_table *table, const pf_array *array, bool as_learned,
                        pf_algebra *algebra, pf_arena *arena);

/* The name of the new table in the maker's patch. */
const char *pf_table_make(const pf_table *table, pf_maker *maker);

#endif
