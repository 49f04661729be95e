/* Sinusoidal positions. Each channel is a sine or a cosine with a frequency of its own, so their
 * order and the temperature do not matter, and the tables of rotary embeddings fit too. */
#include <math.h>

#include "table/frequencies.h"

enum {
    REFINEMENTS = 5,
    DYNAMIC_GROWTH = 4, /* what a dynamic side must bear at least */
};

static const double PI = 3.14159265358979323846;
/* In radians to a cell. A faster wave cannot be told from a slower one. */
static const double FASTEST = 3;
/* Of an angle that was computed in single precision. */
static const double ANGLE_ERROR = 5e-7;
static const double PLAIN_RATE_ERROR = 2e-3;
static const double MOST_DRIFT = 1e-2;

static const pf_ruler rulers[] = {
    {.unit = PF_UNIT_CELL},
    {.unit = PF_UNIT_CELL, .origin = PF_FROM_ONE},
    {.unit = PF_UNIT_CELL, .origin = PF_FROM_HALF},
    {.unit = PF_UNIT_FRACTION, .origin = PF_FROM_ONE},
    {.unit = PF_UNIT_FRACTION, .origin = PF_FROM_HALF},
    {.unit = PF_UNIT_FRACTION},
    {.unit = PF_UNIT_FRACTION, .origin = PF_FROM_MIDDLE},
    {.unit = PF_UNIT_INTERVAL},
    {.unit = PF_UNIT_INTERVAL, .origin = PF_FROM_MIDDLE},
    {.unit = PF_UNIT_CELL, .any_rate = true},
    {.unit = PF_UNIT_CELL, .origin = PF_FROM_ONE, .any_rate = true},
    {.unit = PF_UNIT_CELL, .origin = PF_FROM_HALF, .any_rate = true},
};

/* The fastest wave turns by a radian in a cell, or by a round angle over the side. */
double pf_plain_frequency(pf_ruler ruler, double rate)
{
    const double angles[] = {1, PI, 2 * PI, 4 * PI};
    for (size_t i = 0; i < (pf_unit_is_fraction(ruler.unit) ? PF_COUNT(angles) : 1); i++)
        if (fabs(rate / angles[i] - 1) < PLAIN_RATE_ERROR)
            return angles[i];
    return 0;
}

static bool is_plain(pf_ruler ruler, double rate)
{
    return pf_plain_frequency(ruler, rate) > 0;
}

/* sin(phase + frequency * (place + origin)) */
typedef struct wave {
    double phase, frequency, origin;
} wave;

/* One step of Gauss and Newton's method. */
static void refine(wave *fitted, const pf_profile *profile)
{
    double along = 0, squares = 0;
    for (size_t i = 0; i < profile->count; i++) {
        double position = (double)i + fitted->origin;
        double angle = fitted->phase + fitted->frequency * position, slope = position * cos(angle);
        along += slope * (profile->values[i] - sin(angle));
        squares += slope * slope;
    }
    fitted->frequency += squares > 0 ? along / squares : 0;
}

/* A constant profile has its one value at all places. */
static bool gives_back(const wave *fitted, const pf_profile *profile, size_t places)
{
    for (size_t i = 0; i < places; i++) {
        double angle = fitted->frequency * ((double)i + fitted->origin);
        if (!(fabs(sin(fitted->phase + angle) - profile->values[i % profile->count]) <=
              profile->tolerance + ANGLE_ERROR * fabs(angle)))
            return false;
    }
    return fabs(fitted->frequency) < FASTEST;
}

bool pf_wave_fits(const pf_channel *channel, pf_ruler ruler, const pf_level *level)
{
    const pf_index *index = &level->indices[channel->index];
    const wave given = {channel->base, channel->rate * pf_traced_unit(ruler, index),
                        pf_traced_origin(ruler, index)};
    return gives_back(&given, channel->profile, (size_t)index->traced);
}

/* The first place past the origin at which the wave has moved far enough to be measured. */
static size_t telling_place(const pf_profile *profile, double origin, double at_origin)
{
    size_t place = 0;
    while (place + 1 < profile->count &&
           ((double)place + origin <= 0 || fabs(profile->values[place] - at_origin) < 0.5))
        place++;
    return place;
}

static bool fit_wave(const pf_profile *profile, pf_ruler ruler, double origin, double unit,
                     pf_channel *channel)
{
    (void)ruler;
    if (profile->count == 1) {
        double rounded = rint(profile->values[0]);
        channel->base = rounded * PI / 2;
        return fabs(rounded) <= 1 && fabs(profile->values[0] - rounded) <= profile->tolerance;
    }
    for (int attempt = 0; attempt < 4; attempt++) {
        bool cosine = attempt % 2, past_the_turn = attempt / 2;
        size_t place = telling_place(profile, origin, cosine);
        double value = fmax(-1, fmin(profile->values[place], 1));
        double angle = cosine ? acos(value) : asin(value);
        if (past_the_turn)
            angle = (cosine ? 2 * PI : copysign(PI, angle)) - angle;
        wave fitted = {cosine ? PI / 2 : 0, angle / ((double)place + origin), origin};
        for (int i = 0; i < REFINEMENTS; i++)
            refine(&fitted, profile);
        channel->base = fitted.phase;
        channel->rate = fitted.frequency / unit;
        if (gives_back(&fitted, profile, profile->count))
            return true;
    }
    return false;
}

static pf_made *make_level(pf_maker *maker, const pf_table *table, const pf_level *level)
{
    return pf_make_unary(maker, "Sin", pf_make_formula(maker, table, level));
}

static bool shows_every_index(const pf_table *table)
{
    for (size_t level = 0; level < table->level_count; level++)
        for (size_t i = 0; i < table->levels[level].rank; i++)
            if (table->levels[level].indices[i].varies &&
                table->levels[level].indices[i].traced < 2)
                return false;
    return true;
}

/* A cosine that hides within the rounding of 1 leaves it with the square of the length. */
static bool would_drift(const pf_level *level)
{
    const pf_formula *formula = level->fit;
    double growth = 1, rounding = 0;
    for (size_t i = 0; i < level->rank; i++) {
        const pf_index *index = &level->indices[i];
        if (index->varies)
            growth =
                fmax(growth, index->size.term ? DYNAMIC_GROWTH
                                              : (double)index->size.offset / (double)index->traced);
    }
    for (size_t i = 0; i < formula->count; i++)
        rounding = fmax(rounding, formula->channels[i].profile->tolerance);
    return !pf_unit_is_fraction(formula->ruler.unit) && rounding * growth * growth > MOST_DRIFT;
}

/* Has the new places cover the traced range of angles. */
static void stretch(const pf_level *level, pf_formula *formula)
{
    for (size_t i = 0; i < formula->count; i++)
        if (formula->channels[i].index != SIZE_MAX)
            formula->channels[i].rate *= (double)level->indices[formula->channels[i].index].traced;
    formula->ruler.unit = PF_UNIT_FRACTION;
}

/* Whether a square becomes something else. */
static bool loses_its_square(const pf_level *level)
{
    const pf_index *first = NULL;
    for (const pf_index *index = level->indices; index < level->indices + level->rank; index++) {
        if (index->varies && first && index->traced == first->traced)
            return !pf_dim_equal(index->size, first->size);
        first = index->varies ? index : first;
    }
    return false;
}

/* Waves with a fixed step are continued by RT-DETR and by language models. A ViT stores them and
 * interpolates the table, and its class token tells it. EVA stretches those of a rotary table. */
static void continue_or_resample(pf_table *table, pf_formula *formulas, pf_arena *arena)
{
    pf_level *patches = pf_patches_of(table);
    bool is_rotary =
        table->use == PF_MULTIPLIED && table->level_count == 1 && pf_is_image(table->levels);
    bool is_auto = table->resampling == POOLFIX_RESAMPLE_AUTO,
         is_asked = pf_asks_to_resample(table);
    if (patches && (is_asked || (is_auto && table->level_count > 1))) {
        table->kind = pf_format(arena, "sinusoidal positions, resampled by %s interpolation",
                                pf_resample(table, patches));
        table->doubt = table->obstacle = NULL;
    } else if (is_rotary && (is_asked || (is_auto && formulas->ruler.any_rate))) {
        stretch(table->levels, formulas);
        table->kind = "sinusoidal positions, stretched over the new size";
        table->doubt = table->obstacle = NULL;
    } else {
        pf_table_doubt(table, arena,
                       patches ? "they are continued, but a ViT would interpolate the table, as "
                                 "--resample bicubic does"
                       : is_rotary
                           ? "they are continued, but a rotary table with a reference grid is "
                             "stretched, as with --resample bicubic"
                           : "they are continued, but could also be stretched over the new size");
        return;
    }
    table->doubt = "they could also be continued by their rule, as with --resample continue";
}

bool pf_fit_sinusoids(pf_table *table, pf_algebra *algebra, pf_arena *arena)
{
    static const pf_contour sine = {rulers, PF_COUNT(rulers), fit_wave, is_plain};
    if (!pf_element_is_real(table->element) || !shows_every_index(table))
        return false;
    pf_readings readings = pf_read_formulas(table, &sine, arena);
    if (readings.count == 0)
        return false;
    pf_adopt_reading(table, &readings, 0, "sinusoidal positions", algebra, arena);
    table->make_level = make_level;
    bool moves = false, is_skewed = false;
    for (const pf_level *level = table->levels; level < table->levels + table->level_count;
         level++) {
        if (!level->fit)
            continue;
        moves = moves || pf_level_moves(level);
        is_skewed = is_skewed || loses_its_square(level);
        if (!pf_settle_frequencies(level, arena) && would_drift(level))
            table->obstacle = "it is too short and too coarse to tell its frequencies for so many "
                              "places; export it at a larger size, or in float";
    }
    if (moves && !pf_unit_is_fraction(readings.items[0]->ruler.unit))
        continue_or_resample(table, readings.items[0], arena);
    else if (is_skewed)
        pf_table_doubt(
            table, arena,
            "each side is taken for a whole, but both could also be fractions of the longer one");
    return true;
}
