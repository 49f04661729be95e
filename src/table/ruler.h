/* What grids and sinusoids share. Each of their channels follows one index, or none:
 *
 *     cell = curve(base + rate * (index + origin) * unit)
 *
 * The origin and the unit may depend on the size. A ruler says how, for the whole table. */
#ifndef POOLFIX_TABLE_RULER_H
#define POOLFIX_TABLE_RULER_H

#include "table/rules.h"

/* For an index with n places, on a side S of the input. */
typedef enum pf_unit {
    PF_UNIT_CELL,     /* 1 */
    PF_UNIT_STRIDE,   /* the product of the strides that lead there */
    PF_UNIT_RATIO,    /* S / n, rounded down */
    PF_UNIT_SPAN,     /* S / n */
    PF_UNIT_FRACTION, /* 1 / n */
    PF_UNIT_INTERVAL, /* 1 / (n - 1) */
    PF_UNIT_SHARE,    /* the stride / S */
} pf_unit;

typedef enum pf_origin_of_count {
    PF_FROM_ZERO,
    PF_FROM_HALF,
    PF_FROM_ONE,
    PF_FROM_MIDDLE,      /* -(n - 1) / 2 */
    PF_FROM_HALF_WAY,    /* -n / 2 */
    PF_FROM_MIDDLE_CELL, /* the same, rounded up */
    PF_FROM_LAST,        /* -(n - 1) */
} pf_origin_of_count;

typedef struct pf_ruler {
    pf_unit unit;
    pf_origin_of_count origin;
    bool any_rate; /* a last resort: the rates are taken as they are, though they are not plain */
} pf_ruler;

/* The values of a channel along the index that it follows. */
typedef struct pf_profile {
    size_t index; /* SIZE_MAX for a constant, whose `count` is 1 */
    size_t count;
    const double *values;
    double tolerance;
} pf_profile;

typedef struct pf_channel {
    size_t index;
    double base, rate;
    const pf_profile *profile;
} pf_channel;

/* A level's fit. */
typedef struct pf_formula {
    pf_ruler ruler;
    size_t count;
    pf_channel *channels;
} pf_formula;

/* A curve, and the rulers with which it is found. */
typedef struct pf_contour {
    const pf_ruler *rulers; /* the likeliest first */
    size_t ruler_count;
    /* Sets the base and the rate with which `origin` and `unit` give back the profile. */
    bool (*fit)(const pf_profile *profile, pf_ruler ruler, double origin, double unit,
                pf_channel *channel);
    /* Whether a person would have chosen this as the highest rate along an index. */
    bool (*is_plain)(pf_ruler ruler, double rate);
} pf_contour;

/* The formulas of all levels under one ruler. A level that does not vary has no channels. */
typedef PF_VECTOR(pf_formula *) pf_readings;

/* Those that give back the table, in the order of the curve's rulers. */
pf_readings pf_read_formulas(const pf_table *table, const pf_contour *curve, pf_arena *arena);
/* Gives the table one of the readings, and a doubt if another differs from it at the new size. */
void pf_adopt_reading(pf_table *table, const pf_readings *readings, size_t chosen, const char *noun,
                      pf_algebra *algebra, pf_arena *arena);
double pf_traced_origin(pf_ruler ruler, const pf_index *index);
double pf_traced_unit(pf_ruler ruler, const pf_index *index);
/* (index + origin) * unit, along its axis of the level. */
pf_made *pf_make_positions(pf_maker *maker, pf_ruler ruler, const pf_level *level, size_t index);
/* The argument of the curve. */
pf_made *pf_make_formula(pf_maker *maker, const pf_table *table, const pf_level *level);

static inline bool pf_unit_is_fraction(pf_unit unit)
{
    return unit >= PF_UNIT_FRACTION;
}

#endif
