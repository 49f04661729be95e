/* The sizes of anchors. YOLO and RetinaNet state them in pixels, and SSD as fractions of the image,
 * which a trace turns into pixels too. They are the constant channels of a grid, or the offsets of
 * its rising ones. */
#include "table/anchors.h"

#include <math.h>

enum {
    SIDES = 2,
    SSD_BOXES = 4, /* the fewest on a place */
};

bool pf_may_be_sizes(const pf_array *array)
{
    bool differ = false;
    for (size_t i = 0; i < array->count; i++) {
        if (!(array->cells[i] > 0))
            return false;
        differ = differ || array->cells[i] != array->cells[0];
    }
    return differ;
}

static bool is_stride(const pf_level *level, double value)
{
    for (size_t i = 0; i < level->rank; i++)
        if (level->indices[i].counts_places && value == (double)level->indices[i].stride)
            return true;
    return false;
}

/* A cell for each channel. */
static pf_array *first_place(const pf_level *level, pf_arena *arena)
{
    const pf_array *cells = level->cells;
    for (size_t i = 0; i < level->rank; i++)
        if (level->indices[i].varies)
            cells = pf_array_cut(arena, cells, i, 0, 1);
    pf_array *own = pf_array_regroup(arena, cells, cells->rank, cells->dims);
    own->cells = pf_copy(arena, cells->cells, cells->count, sizeof(double));
    return own;
}

/* How far a channel rises from one place to the next. */
static double step_of(const pf_level *level, size_t channel)
{
    const pf_formula *formula = level->fit;
    if (!formula || formula->channels[channel].index == SIZE_MAX)
        return 0;
    const pf_index *index = &level->indices[formula->channels[channel].index];
    return formula->channels[channel].rate * pf_traced_unit(formula->ruler, index);
}

/* Whether a channel starts a step or more before the first place, or beyond it. */
static bool has_offsets(const pf_level *level, const pf_array *first)
{
    const pf_formula *formula = level->fit;
    for (size_t i = 0; formula && i < first->count; i++) {
        double step = step_of(level, i), steps = step == 0 ? 0 : first->cells[i] / step;
        if (!pf_unit_is_fraction(formula->ruler.unit) && formula->ruler.origin < PF_FROM_MIDDLE &&
            (steps < -0.99 || steps > 1.01))
            return true;
    }
    return false;
}

/* Strides and masks say what they are, and learned numbers have both signs. */
static bool has_sizes(const pf_level *level, const pf_array *first)
{
    bool found = false;
    for (size_t i = 0; i < first->count; i++) {
        double value = first->cells[i];
        if (step_of(level, i) != 0)
            continue;
        if (value < 0)
            return false;
        found = found || (value != 0 && value != 1 && !is_stride(level, value));
    }
    return found;
}

/* What is left of the first place without the centre of its cell. */
static pf_array *extents_of(const pf_level *level, pf_arena *arena)
{
    pf_array *extents = first_place(level, arena);
    for (size_t i = 0; i < extents->count; i++)
        extents->cells[i] -= step_of(level, i) / 2;
    return extents;
}

typedef enum column_kind {
    OF_HEIGHTS,
    OF_WIDTHS,
    OF_CENTRES,
    OF_OTHERS,
} column_kind;

/* SSD's boxes are a square, a larger one, and pairs with the first one's area, the wide one first.
 */
static column_kind read_column(const double *cells, size_t step, double precision)
{
    double square = fabs(cells[0]), larger = fabs(cells[step]);
    double wide = fabs(cells[2 * step]), tall = fabs(cells[3 * step]);
    if (fmax(fmax(square, larger), fmax(wide, tall)) < 1e-2)
        return OF_CENTRES;
    if (square <= 1 || larger <= square || wide == tall ||
        fabs(wide * tall / (square * square) - 1) > 1e-3 + 8 * precision)
        return OF_OTHERS;
    return wide > tall ? OF_WIDTHS : OF_HEIGHTS;
}

/* The kind of each column along the index of the boxes. NULL unless they are SSD's, in pixels. */
static const column_kind *read_columns(const pf_array *extents, size_t boxes, pf_arena *arena)
{
    size_t step = pf_array_span(extents, boxes + 1, extents->rank);
    size_t length = (size_t)extents->dims[boxes], count = extents->count / length;
    column_kind *kinds = PF_NEW_ARRAY(arena, column_kind, count);
    bool has_sides = false;
    for (size_t i = 0; i < count; i++) {
        const double *cells = extents->cells + i / step * step * length + i % step;
        kinds[i] = length < SSD_BOXES ? OF_OTHERS : read_column(cells, step, extents->precision);
        if (kinds[i] == OF_OTHERS)
            return NULL;
        has_sides = has_sides || kinds[i] != OF_CENTRES;
    }
    return has_sides ? kinds : NULL;
}

/* Whether each level lies over two sides, and has the first one's indices but for its boxes. */
static bool are_alike(const pf_table *table, size_t boxes)
{
    const pf_level *first = table->levels;
    for (const pf_level *level = first; level < first + table->level_count; level++) {
        size_t sides = 0;
        for (size_t i = 0; i < level->rank; i++) {
            const pf_index *own = &level->indices[i], *model = &first->indices[i];
            sides += own->counts_places;
            if (level->rank != first->rank || own->counts_places != model->counts_places ||
                (!own->counts_places && i != boxes && own->traced != model->traced))
                return false;
        }
        if (sides != SIDES)
            return false;
    }
    return true;
}

static void tie_to_sides(pf_level *level, size_t boxes, const column_kind *kinds, pf_arena *arena)
{
    column_kind side = OF_HEIGHTS;
    for (size_t i = 0; i < level->rank; i++) {
        if (!level->indices[i].counts_places)
            continue;
        pf_array *extents = extents_of(level, arena);
        size_t step = pf_array_span(extents, boxes + 1, extents->rank);
        size_t block = step * (size_t)extents->dims[boxes];
        for (size_t cell = 0; cell < extents->count; cell++)
            if (kinds[cell / block * step + cell % step] != side)
                extents->cells[cell] = 0;
        extents->element = PF_FLOAT;
        level->indices[i].extents = extents;
        side = OF_WIDTHS;
    }
}

static bool read_as_fractions(pf_table *table, pf_arena *arena)
{
    const pf_array *extents = extents_of(table->levels, arena);
    for (size_t boxes = 0; boxes < extents->rank; boxes++) {
        const column_kind *kinds = read_columns(extents, boxes, arena);
        if (!kinds || !are_alike(table, boxes))
            continue;
        for (size_t i = 0; i < table->level_count; i++)
            tie_to_sides(&table->levels[i], boxes, kinds, arena);
        return true;
    }
    return false;
}

bool pf_read_anchors(pf_table *table, const char **doubt, pf_arena *arena)
{
    bool offsets = false, sizes = false;
    for (size_t i = 0; i < table->level_count; i++) {
        const pf_level *level = &table->levels[i];
        if (!pf_level_moves(level))
            continue;
        const pf_array *first = first_place(level, arena);
        offsets = offsets || has_offsets(level, first);
        sizes = sizes || has_sizes(level, first);
    }
    if (!offsets && !sizes)
        return false;
    if (read_as_fractions(table, arena)) {
        *doubt = "its anchors are taken for fractions of the image, as in SSD, but they could also "
                 "be fixed in pixels";
        return true;
    }
    *doubt = pf_format(arena,
                       "its %s are taken to be fixed, but they could also follow the size of the "
                       "image, as SSD's anchors do",
                       sizes ? "constant numbers" : "offsets");
    return false;
}

pf_made *pf_scale_anchors(pf_maker *maker, const pf_level *level, pf_made *cells)
{
    for (size_t i = 0; i < level->rank; i++) {
        const pf_index *index = &level->indices[i];
        if (!index->extents)
            continue;
        pf_made *growth = pf_make_binary(maker, "Div", pf_make_size(maker, index->side, PF_FLOAT),
                                         pf_make_real(maker, (double)index->traced_side));
        growth = pf_make_binary(maker, "Sub", growth, pf_make_real(maker, 1));
        growth = pf_make_binary(maker, "Mul", pf_make_known(maker, index->extents), growth);
        cells = pf_make_binary(maker, "Add", pf_make_cast(maker, cells, PF_FLOAT), growth);
    }
    return cells;
}
