/* Tables that rise evenly: anchors, coordinate channels and sampling grids. One that is constant on
 * each level, as a table of strides is, has rates of zero. */
#include <math.h>

#include "table/anchors.h"

enum {
    COORDINATES = 2, /* of a point; a grid with more rising channels holds boxes */
};

static const pf_ruler rulers[] = {
    {.unit = PF_UNIT_CELL, .origin = PF_FROM_MIDDLE},
    {.unit = PF_UNIT_CELL, .origin = PF_FROM_MIDDLE_CELL},
    {.unit = PF_UNIT_CELL, .origin = PF_FROM_HALF_WAY},
    {.unit = PF_UNIT_CELL, .origin = PF_FROM_LAST},
    {.unit = PF_UNIT_CELL},
    {.unit = PF_UNIT_STRIDE},
    {.unit = PF_UNIT_RATIO},
    {.unit = PF_UNIT_SPAN, .origin = PF_FROM_HALF},
    {.unit = PF_UNIT_INTERVAL},
    {.unit = PF_UNIT_FRACTION, .origin = PF_FROM_HALF},
    {.unit = PF_UNIT_FRACTION},
    {.unit = PF_UNIT_FRACTION, .origin = PF_FROM_ONE},
    {.unit = PF_UNIT_SHARE, .origin = PF_FROM_HALF},
    {.unit = PF_UNIT_SHARE},
    {.unit = PF_UNIT_CELL, .any_rate = true},
};

/* Fractions run from 0 to 1, or from -1 to 1. */
static bool is_plain(pf_ruler ruler, double rate)
{
    return rate == 1 || (rate == 2 && pf_unit_is_fraction(ruler.unit));
}

/* An offset is free only where nothing else depends on the size. */
static double plain_base(pf_ruler ruler, double base)
{
    if (pf_unit_is_fraction(ruler.unit))
        return fmax(-1, fmin(rint(2 * base) / 2, 1));
    return ruler.origin < PF_FROM_MIDDLE ? base : 0;
}

static bool fit_line(const pf_profile *profile, pf_ruler ruler, double origin, double unit,
                     pf_channel *channel)
{
    const double *values = profile->values;
    channel->base = values[0];
    if (profile->count == 1)
        return true;
    /* Any two values lie on a line. */
    if (unit == 0 || (profile->count == 2 && (ruler.any_rate || ruler.origin >= PF_FROM_MIDDLE)))
        return false;
    double rate = (values[profile->count - 1] - values[0]) / (double)(profile->count - 1) / unit;
    channel->rate = ruler.any_rate ? rate : rint(rate);
    channel->base = plain_base(ruler, values[0] - channel->rate * origin * unit);
    for (size_t i = 0; i < profile->count; i++)
        if (fabs(channel->base + channel->rate * ((double)i + origin) * unit - values[i]) >
            profile->tolerance)
            return false;
    return true;
}

typedef struct census {
    size_t rising, constant; /* the most channels of each kind on a level */
    bool in_halves;          /* every base is a multiple of a half */
    bool centred;            /* every rising channel starts in the middle of its first place */
} census;

static census count_channels(const pf_table *table, const pf_formula *formulas)
{
    census found = {.in_halves = true, .centred = true};
    for (size_t level = 0; level < table->level_count; level++) {
        size_t rising = 0, count = formulas[level].count;
        for (size_t i = 0; i < count; i++) {
            const pf_channel *channel = &formulas[level].channels[i];
            rising += channel->index != SIZE_MAX;
            found.in_halves = found.in_halves && fmod(channel->base, 0.5) == 0;
            if (channel->index != SIZE_MAX)
                found.centred =
                    found.centred &&
                    fabs(channel->base -
                         channel->rate / 2 *
                             pf_traced_unit(formulas->ruler,
                                            &table->levels[level].indices[channel->index])) <=
                        channel->profile->tolerance;
        }
        found.rising = rising > found.rising ? rising : found.rising;
        found.constant = count - rising > found.constant ? count - rising : found.constant;
    }
    return found;
}

/* The reading in this unit where the first is in strides, or else the first. */
static size_t instead_of_strides(const pf_readings *readings, pf_unit unit)
{
    for (size_t i = 0; readings->items[0]->ruler.unit == PF_UNIT_STRIDE && i < readings->count; i++)
        if (readings->items[i]->ruler.unit == unit)
            return i;
    return 0;
}

bool pf_fit_grid(pf_table *table, pf_algebra *algebra, pf_arena *arena)
{
    static const pf_contour line = {rulers, PF_COUNT(rulers), fit_line, is_plain};
    pf_readings readings = pf_read_formulas(table, &line, arena);
    if (readings.count == 0)
        return false;
    census channels = count_channels(table, readings.items[0]);
    size_t chosen = 0;
    /* torchvision takes the step from the two sizes. It rounds that and the anchors, but for SSD.
     */
    if (channels.rising > COORDINATES && (channels.centred || channels.in_halves))
        chosen = instead_of_strides(&readings, channels.centred ? PF_UNIT_SPAN : PF_UNIT_RATIO);
    pf_adopt_reading(table, &readings, chosen, "a grid", algebra, arena);
    const char *doubt = NULL;
    if (pf_read_anchors(table, &doubt, arena))
        pf_adopt_reading(table, &readings, instead_of_strides(&readings, PF_UNIT_SPAN), "a grid",
                         algebra, arena);
    if (doubt)
        pf_table_doubt(table, arena, doubt);
    table->make_level = pf_make_formula;
    if (channels.rising == 0)
        table->kind = "a table that is the same all over each level";
    return true;
}
