/* A table as the rules see it: levels, each with its indices. */
#ifndef POOLFIX_TABLE_LAYOUT_H
#define POOLFIX_TABLE_LAYOUT_H

#include "base/text.h"
#include "poolfix.h"
#include "table/maker.h"

/* An axis of a table is one index, or several that were flattened. */
typedef struct pf_index {
    size_t axis;
    int64_t traced;
    pf_dim size;                  /* as it will be */
    bool counts_places, is_batch; /* neither for channels or anchors */
    bool varies; /* set by pf_table_recognise: it is either, and the cells do not repeat along it */
    /* The side of the input that it samples, and how many cells of that go to a place. */
    int64_t traced_side, stride;
    pf_dim side;
    const void *side_identity;
    const pf_array *extents; /* the part of each channel that is a fraction of that side, or NULL */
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

typedef enum pf_table_use {
    PF_USED_OTHERWISE,
    PF_ADDED, /* to the data, and with sizes that its own nodes do not follow */
    PF_MULTIPLIED,
} pf_table_use;

typedef struct pf_table {
    pf_level *levels;
    size_t level_count, joined_axis;
    pf_table_use use;
    poolfix_resampling resampling;

    /* Set by pf_table_recognise. */
    int32_t element;
    pf_list shape;        /* as it will be */
    const char *kind;     /* such as "a grid that counts cells" */
    const char *doubt;    /* why that is a guess, or NULL */
    const char *obstacle; /* why it cannot be built at the new size, or NULL */
    pf_made *(*make_level)(pf_maker *maker, const struct pf_table *table, const pf_level *level);
} pf_table;

static inline bool pf_level_varies(const pf_level *level)
{
    for (size_t i = 0; i < level->rank; i++)
        if (level->indices[i].varies)
            return true;
    return false;
}

static inline bool pf_index_moves(const pf_index *index)
{
    return index->counts_places &&
           !(pf_dim_is(index->size, index->traced) && pf_dim_is(index->side, index->traced_side));
}

static inline bool pf_level_moves(const pf_level *level)
{
    for (size_t i = 0; i < level->rank; i++)
        if (pf_index_moves(&level->indices[i]))
            return true;
    return false;
}

static inline void pf_table_doubt(pf_table *table, pf_arena *arena, const char *doubt)
{
    table->doubt = table->doubt ? pf_format(arena, "%s; %s", table->doubt, doubt) : doubt;
}

#endif
