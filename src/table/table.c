/* Cuts a table into its levels for the rules, and joins what they make. */
#include "table/table.h"

#include "table/anchors.h"

bool pf_table_varies(const pf_table *table)
{
    for (size_t i = 0; i < table->level_count; i++)
        if (pf_level_varies(&table->levels[i]))
            return true;
    return false;
}

/* Returns its length on the joined axis. */
static int64_t cut_level(pf_level *level, const pf_array *array, size_t axis, int64_t start,
                         pf_arena *arena)
{
    int64_t dims[PF_MAX_RANK], length = 1;
    for (size_t i = 0; i < level->rank; i++) {
        dims[i] = level->indices[i].traced;
        length *= level->indices[i].axis == axis ? dims[i] : 1;
    }
    const pf_array *cells = pf_array_cut(arena, array, axis, start, length);
    cells = pf_array_regroup(arena, cells, level->rank, dims);
    for (size_t i = 0; i < level->rank; i++) {
        pf_index *index = &level->indices[i];
        index->varies = index->counts_places || index->is_batch;
        if (index->varies && (index->traced > 1 || index->is_batch) &&
            pf_array_repeats_along(cells, i)) {
            cells = pf_array_cut(arena, cells, i, 0, 1);
            index->varies = false;
        }
    }
    level->cells = cells;
    return length;
}

static pf_list shape_of(const pf_level *level, size_t rank, pf_algebra *algebra)
{
    pf_list shape = {.count = rank};
    for (size_t axis = 0; axis < rank; axis++)
        shape.items[axis] = pf_number(1);
    for (size_t i = 0; i < level->rank; i++) {
        pf_dim *size = &shape.items[level->indices[i].axis];
        *size = pf_dim_mul(algebra, *size, level->indices[i].size);
    }
    return shape;
}

/* Sizes that only a run tells count as 1. */
static bool is_too_large(const pf_table *table)
{
    double cells = 0;
    for (size_t i = 0; i < table->level_count; i++) {
        const pf_level *level = &table->levels[i];
        double own = 1;
        for (size_t j = 0; j < level->rank; j++)
            own *= level->indices[j].size.term ? 1 : (double)level->indices[j].size.offset;
        cells += own;
    }
    return cells > PF_MAX_TABLE_CELLS;
}

bool pf_table_recognise(pf_table *table, const pf_array *array, bool as_learned,
                        pf_algebra *algebra, pf_arena *arena)
{
    size_t axis = table->joined_axis;
    pf_array *own = pf_array_regroup(arena, array, array->rank, array->dims);
    own->cells = pf_copy(arena, array->cells, array->count, sizeof(double));
    int64_t start = 0;
    pf_dim length = pf_number(0);
    for (size_t i = 0; i < table->level_count; i++) {
        start += cut_level(&table->levels[i], own, axis, start, arena);
        table->shape = shape_of(&table->levels[i], array->rank, algebra);
        length = pf_dim_add(algebra, length, table->shape.items[axis]);
    }
    table->shape.items[axis] = length;
    table->element = array->element;
    bool fits = as_learned ? pf_fit_learned(table, algebra, arena)
                           : pf_fit_grid(table, algebra, arena) ||
                                 pf_fit_sinusoids(table, algebra, arena) ||
                                 pf_fit_mask(table, algebra, arena) ||
                                 pf_fit_proposals(table, algebra, arena);
    if (fits && is_too_large(table))
        table->obstacle =
            pf_format(arena, "it would have more than %d cells", (int)PF_MAX_TABLE_CELLS);
    return fits;
}

const char *pf_table_make(const pf_table *table, pf_maker *maker)
{
    pf_made **parts = PF_NEW_ARRAY(maker->scratch, pf_made *, table->level_count);
    for (size_t i = 0; i < table->level_count; i++) {
        const pf_level *level = &table->levels[i];
        pf_list sizes = {.count = level->rank};
        for (size_t j = 0; j < level->rank; j++)
            sizes.items[j] = level->indices[j].size;
        pf_made *part = level->fit ? table->make_level(maker, table, level)
                                   : pf_make_known(maker, level->cells);
        part = pf_scale_anchors(maker, level, part);
        part = pf_make_expand(maker, pf_make_cast(maker, part, table->element), &sizes);
        sizes = shape_of(level, table->shape.count, maker->algebra);
        parts[i] = pf_make_reshape(maker, part, &sizes);
    }
    return pf_made_name(maker,
                        pf_make_concat(maker, parts, table->level_count, table->joined_axis));
}
