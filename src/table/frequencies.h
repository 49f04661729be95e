/* The frequencies of sinusoidal positions. */
#ifndef POOLFIX_TABLE_FREQUENCIES_H
#define POOLFIX_TABLE_FREQUENCIES_H

#include "table/ruler.h"

/* sinusoids.c */

/* The round highest frequency that `rate` is near to, or 0. */
double pf_plain_frequency(pf_ruler ruler, double rate);
/* Whether the channel's wave gives back its profile. */
bool pf_wave_fits(const pf_channel *channel, pf_ruler ruler, const pf_level *level);

/* frequencies.c */

/* Replaces the measured frequencies in a level's formula by exact ones. False, with nothing
 * changed, unless a geometric series gives back the level. */
bool pf_settle_frequencies(const pf_level *level, pf_arena *arena);

#endif
