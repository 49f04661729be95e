#include "table/ruler.h"

#include <math.h>

/* What a few steps of arithmetic in single precision can add up to. */
static const double ROUNDING = 4e-6;

/* A ruler at one size: the origin is half of the first, and the unit the quotient of the others. */
typedef struct marks {
    pf_dim twice_origin, above, below;
} marks;

static marks marks_at(pf_ruler ruler, pf_dim count, pf_dim side, int64_t stride,
                      pf_algebra *algebra)
{
    const pf_dim one = pf_number(1);
    if (ruler.unit == PF_UNIT_SPAN && pf_dim_equal(side, count))
        ruler.unit = PF_UNIT_CELL;
    pf_dim last = pf_dim_sub(algebra, count, one), back = count;
    marks found = {pf_number(ruler.origin), one, one};
    if (ruler.origin == PF_FROM_MIDDLE)
        back = last;
    else if (ruler.origin == PF_FROM_MIDDLE_CELL)
        back = pf_dim_mul(algebra, pf_dim_div(algebra, count, pf_number(2)), pf_number(2));
    else if (ruler.origin == PF_FROM_LAST)
        back = pf_dim_mul(algebra, last, pf_number(2));
    if (ruler.origin >= PF_FROM_MIDDLE)
        found.twice_origin = pf_dim_sub(algebra, pf_number(0), back);

    if (ruler.unit == PF_UNIT_STRIDE || ruler.unit == PF_UNIT_SHARE)
        found.above = pf_number(stride);
    else if (ruler.unit == PF_UNIT_RATIO)
        found.above = pf_dim_div(algebra, side, count);
    else if (ruler.unit == PF_UNIT_SPAN)
        found.above = side;
    if (ruler.unit == PF_UNIT_INTERVAL)
        found.below = pf_dim_max(algebra, last, one);
    else if (pf_unit_is_fraction(ruler.unit) || ruler.unit == PF_UNIT_SPAN)
        found.below = ruler.unit == PF_UNIT_SHARE ? side : count;
    return found;
}

static marks new_marks(pf_ruler ruler, const pf_index *index, pf_algebra *algebra)
{
    return marks_at(ruler, index->size, index->side, index->stride, algebra);
}

/* Numbers make no terms, so the algebra stays empty. */
static marks traced_marks(pf_ruler ruler, const pf_index *index)
{
    return marks_at(ruler, pf_number(index->traced), pf_number(index->traced_side), index->stride,
                    &(pf_algebra){0});
}

static double origin_of(marks at)
{
    return (double)at.twice_origin.offset / 2;
}

static double unit_of(marks at)
{
    return (double)at.above.offset / (double)at.below.offset;
}

double pf_traced_origin(pf_ruler ruler, const pf_index *index)
{
    return origin_of(traced_marks(ruler, index));
}

double pf_traced_unit(pf_ruler ruler, const pf_index *index)
{
    return unit_of(traced_marks(ruler, index));
}

typedef struct profiles {
    size_t count;
    pf_profile *items;
} profiles;

/* `cells` are those of one channel. */
static bool read_profile(const pf_level *level, const double *cells, size_t places,
                         pf_profile *profile, pf_arena *arena)
{
    double largest = 0;
    for (size_t i = 0; i < places; i++)
        largest = fmax(largest, fabs(cells[i]));
    *profile = (pf_profile){SIZE_MAX, 1, cells, (level->cells->precision + ROUNDING) * largest};
    size_t step = 1, own_step = 1;
    for (size_t index = level->rank; index-- > 0;) {
        size_t count = level->indices[index].varies ? (size_t)level->indices[index].traced : 1;
        for (size_t i = 1; i < count; i++) {
            if (fabs(cells[i * step] - cells[0]) <= profile->tolerance)
                continue;
            profile->index = index;
            profile->count = count;
            own_step = step;
        }
        step *= count;
    }
    double *values = PF_NEW_ARRAY(arena, double, profile->count);
    for (size_t i = 0; i < profile->count; i++)
        values[i] = cells[i * own_step];
    profile->values = values;
    profile->tolerance *= 2;
    for (size_t i = 0; i < places; i++)
        if (!(fabs(cells[i] - values[i / own_step % profile->count]) <= profile->tolerance))
            return false;
    return isfinite(largest);
}

static bool read_profiles(const pf_level *level, profiles *found, pf_arena *arena)
{
    size_t order[PF_MAX_RANK], rank = 0, places = 1;
    for (int varying = 0; varying < 2; varying++)
        for (size_t i = 0; i < level->rank; i++)
            if (level->indices[i].varies == varying)
                order[rank++] = i;
    for (size_t i = 0; i < level->rank; i++)
        places *= level->indices[i].varies ? (size_t)level->indices[i].traced : 1;
    const pf_array *by_channel = pf_array_transpose(arena, level->cells, order);
    found->count = by_channel->count / places;
    found->items = PF_NEW_ARRAY(arena, pf_profile, found->count);
    for (size_t i = 0; i < found->count; i++)
        if (!read_profile(level, by_channel->cells + i * places, places, &found->items[i], arena))
            return false;
    return true;
}

typedef struct reader {
    const pf_table *table;
    const pf_contour *curve;
    const profiles *levels;
    pf_arena *arena;
} reader;

static bool has_plain_rates(const reader *from, const pf_level *level, const pf_formula *formula)
{
    for (size_t index = 0; !formula->ruler.any_rate && index < level->rank; index++) {
        double highest = 0;
        for (size_t i = 0; i < formula->count; i++)
            if (formula->channels[i].index == index)
                highest = fmax(highest, fabs(formula->channels[i].rate));
        if (highest > 0 && !from->curve->is_plain(formula->ruler, highest))
            return false;
    }
    return true;
}

static bool has_unseen_index(const pf_level *level)
{
    for (size_t i = 0; i < level->rank; i++)
        if (level->indices[i].varies && level->indices[i].traced == 1)
            return true;
    return false;
}

/* An index of one place shows no rate, so a level that has one follows the level before it. */
static bool borrow_rate(const reader *from, size_t number, const pf_formula *formula, size_t place)
{
    const pf_level *level = &from->table->levels[number];
    if (number == 0 || level[-1].rank != level->rank || formula->ruler.any_rate)
        return false;
    const pf_formula *before = formula - 1;
    if (before->count != formula->count)
        return before->count == 0;
    const pf_channel *model = &before->channels[place];
    if (model->index == SIZE_MAX || level->indices[model->index].traced > 1)
        return true;
    marks at = traced_marks(formula->ruler, &level->indices[model->index]);
    pf_channel *channel = &formula->channels[place];
    *channel = (pf_channel){model->index, channel->base - model->rate * origin_of(at) * unit_of(at),
                            model->rate, channel->profile};
    return true;
}

static bool read_formula(const reader *from, size_t number, pf_formula *formula)
{
    const pf_level *level = &from->table->levels[number];
    formula->count = from->levels[number].count;
    formula->channels = PF_NEW_ARRAY(from->arena, pf_channel, formula->count);
    for (size_t i = 0; i < formula->count; i++) {
        const pf_profile *profile = &from->levels[number].items[i];
        bool constant = profile->index == SIZE_MAX;
        marks at = traced_marks(formula->ruler, &level->indices[constant ? 0 : profile->index]);
        formula->channels[i] = (pf_channel){.index = profile->index, .profile = profile};
        if (!from->curve->fit(profile, formula->ruler, origin_of(at), unit_of(at),
                              &formula->channels[i]) ||
            (constant && has_unseen_index(level) && !borrow_rate(from, number, formula, i)))
            return false;
    }
    return has_plain_rates(from, level, formula);
}

pf_readings pf_read_formulas(const pf_table *table, const pf_contour *curve, pf_arena *arena)
{
    pf_readings readings = {0};
    profiles *levels = PF_NEW_ARRAY(arena, profiles, table->level_count);
    for (size_t i = 0; i < table->level_count; i++)
        if (pf_level_varies(&table->levels[i]) &&
            !read_profiles(&table->levels[i], &levels[i], arena))
            return readings;
    const reader from = {table, curve, levels, arena};
    for (size_t i = 0; i < curve->ruler_count; i++) {
        pf_formula *formulas = PF_NEW_ARRAY(arena, pf_formula, table->level_count);
        bool fits = !curve->rulers[i].any_rate || readings.count == 0;
        for (size_t level = 0; fits && level < table->level_count; level++) {
            formulas[level].ruler = curve->rulers[i];
            fits = read_formula(&from, level, &formulas[level]);
        }
        if (fits)
            PF_PUSH(arena, &readings, formulas);
    }
    return readings;
}

static bool is_close(double left, double right)
{
    return fabs(left - right) <= ROUNDING * fmax(1, fabs(left));
}

static bool channels_agree(const pf_channel *left, marks at_left, const pf_channel *right,
                           marks at_right)
{
    if (memcmp(&at_left, &at_right, sizeof at_left) == 0)
        return is_close(left->rate, right->rate) && is_close(left->base, right->base);
    const marks both[] = {at_left, at_right};
    for (size_t i = 0; i < 2; i++)
        if (both[i].twice_origin.term || both[i].above.term || both[i].below.term)
            return false;
    double left_step = left->rate * unit_of(at_left), right_step = right->rate * unit_of(at_right);
    return is_close(left_step / right_step, 1) &&
           is_close(left->base + left_step * origin_of(at_left),
                    right->base + right_step * origin_of(at_right));
}

static bool readings_agree(const pf_table *table, const pf_formula *left, const pf_formula *right,
                           pf_algebra *algebra)
{
    for (size_t level = 0; level < table->level_count; level++, left++, right++) {
        for (size_t i = 0; i < left->count; i++) {
            if (left->channels[i].index == SIZE_MAX)
                continue;
            const pf_index *index = &table->levels[level].indices[left->channels[i].index];
            marks at_left = new_marks(left->ruler, index, algebra);
            if (!channels_agree(&left->channels[i], at_left, &right->channels[i],
                                new_marks(right->ruler, index, algebra)))
                return false;
        }
    }
    return true;
}

static const char *ruler_text(pf_ruler ruler, pf_arena *arena)
{
    static const char *const units[] = {
        [PF_UNIT_CELL] = "in cells",
        [PF_UNIT_STRIDE] = "in steps of the stride",
        [PF_UNIT_RATIO] = "in steps of the input's side over the grid's, rounded down",
        [PF_UNIT_SPAN] = "in steps of the input's side over the grid's",
        [PF_UNIT_FRACTION] = "in fractions of the grid's side",
        [PF_UNIT_INTERVAL] = "evenly from corner to corner",
        [PF_UNIT_SHARE] = "in fractions of the input's side",
    };
    static const char *const origins[] = {
        [PF_FROM_ZERO] = "",
        [PF_FROM_HALF] = ", from half a cell",
        [PF_FROM_ONE] = ", from one cell",
        [PF_FROM_MIDDLE] = ", from the middle",
        [PF_FROM_HALF_WAY] = ", from half of the side",
        [PF_FROM_MIDDLE_CELL] = ", from the middle cell",
        [PF_FROM_LAST] = ", from the last cell",
    };
    return ruler.any_rate ? "in fixed steps"
                          : pf_format(arena, "%s%s", units[ruler.unit], origins[ruler.origin]);
}

void pf_adopt_reading(pf_table *table, const pf_readings *readings, size_t chosen, const char *noun,
                      pf_algebra *algebra, pf_arena *arena)
{
    const pf_formula *formulas = readings->items[chosen];
    for (size_t i = 0; i < table->level_count; i++)
        table->levels[i].fit = formulas[i].count > 0 ? &formulas[i] : NULL;
    table->kind = pf_format(arena, "%s, counted %s", noun, ruler_text(formulas->ruler, arena));
    table->doubt =
        formulas->ruler.any_rate ? "the steps could also have been computed from the size" : NULL;
    for (size_t i = readings->count; i-- > 0;)
        if (!readings_agree(table, formulas, readings->items[i], algebra))
            table->doubt = pf_format(arena, "it could also be counted %s",
                                     ruler_text(readings->items[i]->ruler, arena));
}

pf_made *pf_make_positions(pf_maker *maker, pf_ruler ruler, const pf_level *level, size_t index)
{
    const pf_dim size = level->indices[index].size;
    marks at = new_marks(ruler, &level->indices[index], maker->algebra);
    pf_made *places = pf_make_cast(maker, pf_make_range(maker, size), PF_FLOAT);
    pf_made *origin = pf_make_binary(maker, "Mul", pf_make_size(maker, at.twice_origin, PF_FLOAT),
                                     pf_make_real(maker, 0.5));
    places = pf_make_binary(maker, "Add", places, origin);
    places = pf_make_binary(maker, "Mul", places, pf_make_size(maker, at.above, PF_FLOAT));
    places = pf_make_binary(maker, "Div", places, pf_make_size(maker, at.below, PF_FLOAT));
    pf_list shape = {.count = level->rank};
    for (size_t i = 0; i < level->rank; i++)
        shape.items[i] = i == index ? size : pf_number(1);
    return pf_make_reshape(maker, places, &shape);
}

/* The rates along an index, or for SIZE_MAX the bases. NULL if no channel follows the index. */
static pf_made *make_coefficients(pf_maker *maker, const pf_level *level, size_t index)
{
    const pf_formula *formula = level->fit;
    int64_t dims[PF_MAX_RANK];
    for (size_t i = 0; i < level->rank; i++)
        dims[i] = level->indices[i].varies ? 1 : level->cells->dims[i];
    pf_array *array = pf_array_new(maker->scratch, PF_FLOAT, level->rank, dims);
    bool followed = index == SIZE_MAX;
    for (size_t i = 0; i < formula->count; i++) {
        const pf_channel *channel = &formula->channels[i];
        followed = followed || channel->index == index;
        if (index == SIZE_MAX || channel->index == index)
            array->cells[i] = index == SIZE_MAX ? channel->base : channel->rate;
    }
    return followed ? pf_make_known(maker, array) : NULL;
}

pf_made *pf_make_formula(pf_maker *maker, const pf_table *table, const pf_level *level)
{
    (void)table;
    const pf_formula *formula = level->fit;
    pf_made *sum = make_coefficients(maker, level, SIZE_MAX);
    for (size_t index = 0; index < level->rank; index++) {
        pf_made *rates = make_coefficients(maker, level, index);
        if (!rates)
            continue;
        pf_made *positions = pf_make_positions(maker, formula->ruler, level, index);
        sum = pf_make_binary(maker, "Add", pf_make_binary(maker, "Mul", positions, rates), sum);
    }
    return sum;
}
