/* Integer arithmetic on numbers from a file. Those with a result argument fail on overflow. */
#ifndef POOLFIX_BASE_CHECKED_H
#define POOLFIX_BASE_CHECKED_H

#include <stdbool.h>
#include <stdint.h>

static inline bool pf_add(int64_t left, int64_t right, int64_t *sum)
{
    return !__builtin_add_overflow(left, right, sum);
}

static inline bool pf_sub(int64_t left, int64_t right, int64_t *difference)
{
    return !__builtin_sub_overflow(left, right, difference);
}

static inline bool pf_mul(int64_t left, int64_t right, int64_t *product)
{
    return !__builtin_mul_overflow(left, right, product);
}

/* Both need a positive divisor. */
static inline int64_t pf_floor_div(int64_t dividend, int64_t divisor)
{
    return dividend / divisor - (dividend % divisor < 0);
}

static inline int64_t pf_ceil_div(int64_t dividend, int64_t divisor)
{
    return dividend / divisor + (dividend % divisor > 0);
}

static inline int64_t pf_min(int64_t left, int64_t right)
{
    return left < right ? left : right;
}

static inline int64_t pf_max(int64_t left, int64_t right)
{
    return left > right ? left : right;
}

#endif
