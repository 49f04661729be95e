/* Symbolic integers, for sizes and for the contents of small tensors.
 *
 * Expressions are kept in a normal form and interned, so equal ones are equal in memory. What
 * overflows or grows too large becomes a new unknown. */
#ifndef POOLFIX_SHAPE_DIM_H
#define POOLFIX_SHAPE_DIM_H

#include "base/checked.h"
#include "base/map.h"

enum {
    PF_MAX_OPERANDS = 12
};

#define PF_UNBOUNDED INT64_MIN

typedef struct pf_term pf_term;

/* scale * term + offset. A number has no term, and scale 0. */
typedef struct pf_dim {
    const pf_term *term;
    int64_t scale, offset;
} pf_dim;

typedef enum pf_term_kind {
    PF_TERM_SYMBOL,
    PF_TERM_SUM,
    PF_TERM_PRODUCT,
    PF_TERM_QUOTIENT, /* rounded down */
    PF_TERM_MIN,
    PF_TERM_MAX,
} pf_term_kind;

struct pf_term {
    pf_term_kind kind;
    size_t count;
    const pf_dim *operands;
    size_t id, weight; /* its place in the order of creation; the size of its tree */
    int64_t least;     /* a lower bound, or PF_UNBOUNDED */
    int64_t example;   /* its value when each variable has its example; not for an opaque term */
    bool opaque;       /* it holds an unknown, which is a symbol that is not a variable */
    size_t variable;   /* the highest number among its variables, or 0 */
};

typedef struct pf_algebra {
    pf_arena *arena;
    pf_map terms;
    size_t term_count;
    const struct pf_type *recent_types[31]; /* for pf_type_share */
    struct pf_type *spare_type;
} pf_algebra;

/* A number as a coefficient times factors that have no common divisor of their own. */
typedef struct pf_factors {
    int64_t coefficient;
    size_t count;
    pf_dim items[PF_MAX_OPERANDS];
} pf_factors;

static inline pf_dim pf_number(int64_t value)
{
    return (pf_dim){.offset = value};
}

static inline bool pf_dim_equal(pf_dim left, pf_dim right)
{
    return left.term == right.term && left.scale == right.scale && left.offset == right.offset;
}

static inline bool pf_dim_is(pf_dim dim, int64_t value)
{
    return !dim.term && dim.offset == value;
}

static inline bool pf_dim_is_opaque(pf_dim dim)
{
    return dim.term && dim.term->opaque;
}

static inline size_t pf_dim_variable(pf_dim dim)
{
    return dim.term ? dim.term->variable : 0;
}

/* A new unknown, equal to nothing else. */
pf_dim pf_unknown(pf_algebra *algebra, int64_t least);

/* A size that the caller numbers from 1, and a value that it can have. Comparisons that bounds do
 * not settle are settled by the examples, so results hold only for values that are like them. */
pf_dim pf_variable(pf_algebra *algebra, size_t number, int64_t example);
bool pf_dim_example(pf_dim dim, int64_t *example);
/* The value where `symbol` is `size` and every other symbol is `others`. False if it has none. */
bool pf_dim_value(pf_dim dim, const pf_term *symbol, int64_t size, int64_t others, int64_t *value);

int64_t pf_dim_least(pf_dim dim);
/* False if left <= right is untrue or cannot be told. */
bool pf_dim_at_most(pf_algebra *algebra, pf_dim left, pf_dim right);

pf_dim pf_dim_add(pf_algebra *algebra, pf_dim left, pf_dim right);
pf_dim pf_dim_sub(pf_algebra *algebra, pf_dim left, pf_dim right);
pf_dim pf_dim_mul(pf_algebra *algebra, pf_dim left, pf_dim right);
/* Rounds down. The divisor must be positive. */
pf_dim pf_dim_div(pf_algebra *algebra, pf_dim left, pf_dim right);
pf_dim pf_dim_ceil_div(pf_algebra *algebra, pf_dim left, int64_t right);
pf_dim pf_dim_min(pf_algebra *algebra, pf_dim left, pf_dim right);
pf_dim pf_dim_max(pf_algebra *algebra, pf_dim left, pf_dim right);
pf_dim pf_dim_product(pf_algebra *algebra, const pf_dim *dims, size_t count);
pf_factors pf_dim_factors(pf_dim dim);

/* Replaces each variable by what `lookup` gives for it. */
typedef pf_dim pf_lookup(void *context, pf_dim variable);
pf_dim pf_dim_substitute(pf_algebra *algebra, pf_dim dim, pf_lookup *lookup, void *context);

/* For term.c and dim.c: the one term with these operands, as a dim. */
pf_dim pf_term_intern(pf_algebra *algebra, pf_term_kind kind, const pf_dim *operands, size_t count);

#endif
