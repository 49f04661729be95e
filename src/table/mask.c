/* The mask of shifted windows. Only the last window of each row and column wraps around, so a
 * window's entries depend only on the sides at which it is the last. A bias may have been added. */
#include <math.h>

#include "table/rules.h"

/* A score that is this much lower is masked. */
static const double LEAST_PENALTY = 50;

static bool is_masked(const pf_array *cells, size_t cell, size_t in_first_window)
{
    double value = cells->cells[cell], open = cells->cells[in_first_window];
    return pf_element_is_real(cells->element) ? value <= open - LEAST_PENALTY : value != open;
}

/* Whether a cell is as in the first window, or masked because a side masks it. Counts the sides
 * that mask something in `masking`. */
static bool check_cell(const pf_level *level, size_t cell, bool *masking)
{
    const pf_array *cells = level->cells;
    size_t first = cell, offsets[PF_MAX_RANK] = {0}, step = 1;
    for (size_t i = level->rank; i-- > 0;) {
        size_t size = (size_t)cells->dims[i], place = cell / step % size;
        if (level->indices[i].varies) {
            first -= place * step;
            offsets[i] = place + 1 == size ? place * step : 0;
        }
        step *= size;
    }
    size_t alike = first;
    bool masked = false;
    for (size_t i = 0; i < level->rank; i++) {
        bool by_side = offsets[i] > 0 && is_masked(cells, first + offsets[i], first);
        masking[i] = masking[i] || by_side;
        masked = masked || by_side;
        alike += offsets[i];
    }
    return cells->cells[cell] == cells->cells[alike] &&
           (masked ? is_masked(cells, cell, first) : cells->cells[cell] == cells->cells[first]);
}

/* Keeps the first and the last window on each side, and picks from those. */
static pf_made *make_level(pf_maker *maker, const pf_table *table, const pf_level *level)
{
    (void)table;
    const pf_array *corners = level->cells;
    for (size_t i = 0; i < level->rank; i++)
        if (level->indices[i].varies)
            corners = pf_array_cut(maker->scratch, corners, i, corners->dims[i] - 2, 2);
    pf_made *mask = pf_make_known(maker, corners);
    for (size_t i = 0; i < level->rank; i++) {
        if (!level->indices[i].varies)
            continue;
        pf_dim count = level->indices[i].size;
        pf_made *places = pf_make_range(maker, count);
        places = pf_make_binary(maker, "Add", places, pf_make_size(maker, pf_number(1), PF_INT64));
        pf_made *is_last =
            pf_make_binary(maker, "Div", places, pf_make_size(maker, count, PF_INT64));
        mask = pf_make_gather(maker, mask, i, is_last);
    }
    return mask;
}

bool pf_fit_mask(pf_table *table, pf_algebra *algebra, pf_arena *arena)
{
    (void)algebra;
    (void)arena;
    pf_level *level = table->levels;
    bool masking[PF_MAX_RANK] = {0};
    for (size_t cell = 0; table->level_count == 1 && cell < level->cells->count; cell++)
        if (!check_cell(level, cell, masking))
            return false;
    for (size_t i = 0; i < level->rank; i++)
        if (table->level_count > 1 || (level->indices[i].varies && !masking[i]))
            return false;
    /* Implementations differ in what they do then, and most stop shifting. */
    for (size_t i = 0; i < level->rank; i++) {
        if (level->indices[i].varies && level->indices[i].size.term)
            table->doubt = "it holds only at sizes where this stage is larger than its window";
        else if (level->indices[i].varies && level->indices[i].size.offset < 2)
            table->obstacle = "this stage would be no larger than its window, and might not shift";
    }
    table->kind = "the mask of shifted windows";
    table->make_level = make_level;
    level->fit = level->cells;
    return true;
}
