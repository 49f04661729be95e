/* A slow wave hardly moves over a short table, and a slow cosine may read 1 throughout, so its
 * measured frequency is too rough for a longer one. But frequencies fall from the highest by powers
 * of a round temperature, which the fast waves tell. */
#include "table/frequencies.h"

#include <math.h>

static const double SAME_RATE = 2e-3;
static const double HIGHEST_TEMPERATURE = 1e8;

/* A channel's place in its series. */
typedef struct term {
    const pf_channel *leader; /* the fastest, whose index it follows; NULL for a channel of zeros */
    size_t power, length;
} term;

static bool is_cosine(const pf_channel *channel)
{
    return channel->base != 0;
}

static bool leads(const pf_formula *formula, const pf_channel *channel)
{
    for (size_t i = 0; i < formula->count; i++)
        if (formula->channels[i].index == channel->index &&
            fabs(formula->channels[i].rate) > fabs(channel->rate) * (1 + SAME_RATE))
            return false;
    return channel->index != SIZE_MAX;
}

/* The sines, or the cosines, stand in runs. A run starts with the leaders of one or more series,
 * whose further terms then take turns. */
static void find_terms(const pf_formula *formula, bool cosines, term *terms, pf_arena *arena)
{
    size_t *members = PF_NEW_ARRAY(arena, size_t, formula->count), count = 0;
    for (size_t i = 0; i < formula->count; i++) {
        const pf_channel *channel = &formula->channels[i];
        if (is_cosine(channel) == cosines && (cosines || channel->index != SIZE_MAX))
            members[count++] = i;
    }
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && leads(formula, &formula->channels[members[end]]))
            end++;
        size_t series = end - start;
        while (end < count && !leads(formula, &formula->channels[members[end]]))
            end++;
        for (size_t i = 0; series > 0 && start + i < end; i++)
            terms[members[start + i]] = (term){&formula->channels[members[start + i % series]],
                                               i / series, (end - start + series - 1) / series};
    }
}

typedef struct law {
    double temperature;
    bool reaches_it; /* the last term is the highest over the temperature, and not one before it */
} law;

static pf_channel predict(const pf_channel *channel, term place, law by, pf_ruler ruler)
{
    pf_channel exact = *channel;
    if (!place.leader)
        return exact;
    double highest = fabs(place.leader->rate), plain = pf_plain_frequency(ruler, highest);
    double steps = (double)pf_max((int64_t)place.length - by.reaches_it, 1);
    exact.index = place.leader->index;
    exact.rate = copysign(plain > 0 ? plain : highest, channel->rate) *
                 pow(by.temperature, -(double)place.power / steps);
    return exact;
}

static bool obeys(const pf_level *level, const term *terms, law by)
{
    const pf_formula *formula = level->fit;
    for (size_t i = 0; i < formula->count; i++) {
        const pf_channel *seen = &formula->channels[i];
        const pf_channel exact = predict(seen, terms[i], by, formula->ruler);
        if (terms[i].leader ? (seen->index != SIZE_MAX && seen->index != exact.index) ||
                                  !pf_wave_fits(&exact, formula->ruler, level)
                            : is_cosine(seen))
            return false;
    }
    return true;
}

bool pf_settle_frequencies(const pf_level *level, pf_arena *arena)
{
    static const double digits[] = {1, 5, 2};
    const pf_formula *formula = level->fit;
    term *terms = PF_NEW_ARRAY(arena, term, formula->count);
    find_terms(formula, false, terms, arena);
    find_terms(formula, true, terms, arena);
    for (size_t attempt = 0; attempt < 2 * PF_COUNT(digits); attempt++) {
        law by = {10 * digits[attempt / 2], attempt % 2};
        while (by.temperature <= HIGHEST_TEMPERATURE && !obeys(level, terms, by))
            by.temperature *= 10;
        if (by.temperature > HIGHEST_TEMPERATURE)
            continue;
        /* Backwards, as a leader stands before its series. */
        for (size_t i = formula->count; i-- > 0;)
            formula->channels[i] = predict(&formula->channels[i], terms[i], by, formula->ruler);
        return true;
    }
    return false;
}
