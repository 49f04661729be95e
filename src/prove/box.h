/* Sets of a tensor's cells: an arithmetic progression along each dimension. */
#ifndef POOLFIX_PROVE_BOX_H
#define POOLFIX_PROVE_BOX_H

#include "base/checked.h"
#include "base/text.h"

enum {
    PF_BOX_DIMS = 8
};

/* The step is positive. */
typedef struct pf_range {
    int64_t first, step, count;
} pf_range;

typedef struct pf_box {
    pf_range along[PF_BOX_DIMS];
} pf_box;

static inline pf_range pf_range_one(int64_t index)
{
    return (pf_range){index, 1, 1};
}

static inline int64_t pf_range_at(pf_range range, int64_t position)
{
    return range.first + position * range.step;
}

static inline int64_t pf_range_last(pf_range range)
{
    return pf_range_at(range, range.count - 1);
}

static inline bool pf_range_has(pf_range range, int64_t index)
{
    return index >= range.first && index <= pf_range_last(range) &&
           (index - range.first) % range.step == 0;
}

static inline bool pf_range_within(pf_range inner, pf_range outer)
{
    return pf_range_has(outer, inner.first) && pf_range_has(outer, pf_range_last(inner)) &&
           (inner.count == 1 || inner.step % outer.step == 0);
}

/* The part of the range in [low, high). Its count may be 0. */
static inline pf_range pf_range_clip(pf_range range, int64_t low, int64_t high)
{
    int64_t from = range.first >= low ? 0 : pf_ceil_div(low - range.first, range.step);
    int64_t to =
        pf_range_last(range) < high ? range.count : pf_ceil_div(high - range.first, range.step);
    return (pf_range){pf_range_at(range, from), range.step, pf_max(to - from, 0)};
}

/* The cells `origin + factor * index`. The factor may be negative. */
static inline pf_range pf_range_map(pf_range range, int64_t origin, int64_t factor)
{
    if (range.count == 1)
        return pf_range_one(origin + factor * range.first);
    if (factor < 0)
        return (pf_range){origin + factor * pf_range_last(range), -factor * range.step,
                          range.count};
    return (pf_range){origin + factor * range.first, factor * range.step, range.count};
}

static inline double pf_box_cells(const pf_box *box, size_t rank)
{
    double cells = 1;
    for (size_t i = 0; i < rank; i++)
        cells *= (double)box->along[i].count;
    return cells;
}

static inline bool pf_box_within(const pf_box *inner, const pf_box *outer, size_t rank)
{
    for (size_t i = 0; i < rank; i++)
        if (!pf_range_within(inner->along[i], outer->along[i]))
            return false;
    return true;
}

/* The box's first cell, such as "[0,2,5,7]". */
const char *pf_box_name(const pf_box *box, size_t rank, pf_arena *arena);

#endif
