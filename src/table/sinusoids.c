/* Sinusoidal positions. Each channel is a sine or a cosine with a frequency of its own, so their
 * order and the temperature do not matter, and the tables of rotary embeddings fit too. */
#include <math.h>

#include "table/ruler.h"

enum {
    REFINEMENTS = 5
};

static const double PI = 3.14159265358979323846;
/* In radians to a cell. A faster wave cannot be told from a slower one. */
static const double FASTEST = 3;
/* Of an angle that was computed in single precision. */
static const double ANGLE_ERROR = 5e-7;
static const double PLAIN_RATE_ERROR = 2e-3;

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
static bool is_plain(pf_ruler ruler, double rate)
{
    const double angles[] = {1, PI, 2 * PI, 4 * PI};
    for (size_t i = 0; i < (pf_unit_is_fraction(ruler.unit) ? PF_COUNT(angles) : 1); i++)
        if (fabs(rate / angles[i] - 1) < PLAIN_RATE_ERROR)
            return true;
    return false;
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

static bool gives_back(const wave *fitted, const pf_profile *profile)
{
    for (size_t i = 0; i < profile->count; i++) {
        double angle = fitted->frequency * ((double)i + fitted->origin);
        if (!(fabs(sin(fitted->phase + angle) - profile->values[i]) <=
              profile->tolerance + ANGLE_ERROR * fabs(angle)))
            return false;
    }
    return fabs(fitted->frequency) < FASTEST;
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
        if (gives_back(&fitted, profile))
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

bool pf_fit_sinusoids(pf_table *table, pf_algebra *algebra, pf_arena *arena)
{
    static const pf_contour sine = {rulers, PF_COUNT(rulers), fit_wave, is_plain};
    if (!pf_element_is_real(table->element) || !shows_every_index(table))
        return false;
    pf_readings readings = pf_read_formulas(table, &sine, algebra, arena);
    if (readings.count == 0)
        return false;
    pf_adopt_reading(table, &readings, 0, "sinusoidal positions", algebra, arena);
    table->make_level = make_level;
    return true;
}
