/* Arithmetic on symbolic integers, which keeps them in normal form. */
#include "shape/dim.h"

typedef struct dim_list {
    size_t count;
    pf_dim items[2 * PF_MAX_OPERANDS];
} dim_list;

static pf_dim overflowed(pf_algebra *algebra)
{
    return pf_unknown(algebra, PF_UNBOUNDED);
}

/* Positive, whatever the arguments are. */
static int64_t common_divisor(int64_t left, int64_t right)
{
    if (left == INT64_MIN || right == INT64_MIN)
        return 1;
    while (right != 0) {
        int64_t rest = left % right;
        left = right;
        right = rest;
    }
    return left == 0 ? 1 : left < 0 ? -left : left;
}

/* dim * scale + offset */
static pf_dim line(pf_algebra *algebra, pf_dim dim, int64_t scale, int64_t offset)
{
    if (scale == 0)
        return pf_number(offset);
    bool fits = pf_mul(dim.scale, scale, &dim.scale) && pf_mul(dim.offset, scale, &dim.offset) &&
                pf_add(dim.offset, offset, &dim.offset);
    return fits ? dim : overflowed(algebra);
}

static bool comes_before(pf_dim left, pf_dim right)
{
    if (left.term != right.term)
        return !left.term || (right.term && left.term->id < right.term->id);
    return left.scale != right.scale ? left.scale < right.scale : left.offset < right.offset;
}

static void insert_in_order(dim_list *list, pf_dim dim)
{
    size_t i = list->count++;
    for (; i > 0 && comes_before(dim, list->items[i - 1]); i--)
        list->items[i] = list->items[i - 1];
    list->items[i] = dim;
}

static bool add_summand(dim_list *sum, const pf_term *term, int64_t scale)
{
    for (size_t i = 0; i < sum->count; i++)
        if (sum->items[i].term == term)
            return pf_add(sum->items[i].scale, scale, &sum->items[i].scale);
    insert_in_order(sum, (pf_dim){term, scale, 0});
    return true;
}

static bool add_summands(dim_list *sum, pf_dim dim)
{
    if (dim.term->kind != PF_TERM_SUM)
        return add_summand(sum, dim.term, dim.scale);
    for (size_t i = 0; i < dim.term->count; i++) {
        pf_dim part = dim.term->operands[i];
        if (!pf_mul(part.scale, dim.scale, &part.scale) || !add_summand(sum, part.term, part.scale))
            return false;
    }
    return true;
}

pf_dim pf_dim_add(pf_algebra *algebra, pf_dim left, pf_dim right)
{
    if (!left.term || !right.term)
        return left.term ? line(algebra, left, 1, right.offset)
                         : line(algebra, right, 1, left.offset);
    dim_list sum = {0};
    int64_t offset, common = 0;
    if (!pf_add(left.offset, right.offset, &offset) || !add_summands(&sum, left) ||
        !add_summands(&sum, right))
        return overflowed(algebra);
    size_t kept = 0;
    for (size_t i = 0; i < sum.count; i++) {
        if (sum.items[i].scale == 0)
            continue;
        common = common_divisor(common, sum.items[i].scale);
        sum.items[kept++] = sum.items[i];
    }
    if (kept <= 1)
        return line(algebra, kept ? sum.items[0] : pf_number(0), 1, offset);
    for (size_t i = 0; i < kept; i++)
        sum.items[i].scale /= common;
    return line(algebra, pf_term_intern(algebra, PF_TERM_SUM, sum.items, kept), common, offset);
}

pf_dim pf_dim_sub(pf_algebra *algebra, pf_dim left, pf_dim right)
{
    return pf_dim_add(algebra, left, line(algebra, right, -1, 0));
}

pf_factors pf_dim_factors(pf_dim dim)
{
    if (!dim.term)
        return (pf_factors){.coefficient = dim.offset};
    if (dim.term->kind == PF_TERM_PRODUCT && dim.offset == 0) {
        pf_factors factors = {.coefficient = dim.scale, .count = dim.term->count};
        for (size_t i = 0; i < factors.count; i++)
            factors.items[i] = dim.term->operands[i];
        return factors;
    }
    int64_t common = common_divisor(dim.scale, dim.offset);
    return (pf_factors){common, 1, {{dim.term, dim.scale / common, dim.offset / common}}};
}

static pf_dim multiply_out(pf_algebra *algebra, int64_t coefficient, const pf_dim *factors,
                           size_t count)
{
    pf_dim product = count == 0   ? pf_number(1)
                     : count == 1 ? factors[0]
                                  : pf_term_intern(algebra, PF_TERM_PRODUCT, factors, count);
    return line(algebra, product, coefficient, 0);
}

pf_dim pf_dim_mul(pf_algebra *algebra, pf_dim left, pf_dim right)
{
    if (!left.term || !right.term)
        return left.term ? line(algebra, left, right.offset, 0)
                         : line(algebra, right, left.offset, 0);
    pf_factors sides[] = {pf_dim_factors(left), pf_dim_factors(right)};
    dim_list all = {0};
    int64_t coefficient;
    if (!pf_mul(sides[0].coefficient, sides[1].coefficient, &coefficient))
        return overflowed(algebra);
    for (size_t side = 0; side < 2; side++)
        for (size_t i = 0; i < sides[side].count; i++)
            insert_in_order(&all, sides[side].items[i]);
    return multiply_out(algebra, coefficient, all.items, all.count);
}

pf_dim pf_dim_product(pf_algebra *algebra, const pf_dim *dims, size_t count)
{
    pf_dim product = pf_number(1);
    for (size_t i = 0; i < count; i++)
        product = pf_dim_mul(algebra, product, dims[i]);
    return product;
}

static pf_dim divide_by_number(pf_algebra *algebra, pf_dim dim, int64_t divisor)
{
    if (divisor <= 0)
        return overflowed(algebra);
    if (!dim.term)
        return pf_number(pf_floor_div(dim.offset, divisor));
    int64_t common = common_divisor(dim.scale, divisor);
    dim = (pf_dim){dim.term, dim.scale / common, pf_floor_div(dim.offset, common)};
    divisor /= common;
    if (divisor == 1)
        return dim;
    int64_t whole = pf_floor_div(dim.offset, divisor);
    dim.offset = dim.offset % divisor + (dim.offset % divisor < 0 ? divisor : 0);

    /* Two divisions in a row are one, so a chain of strides stays a single term. */
    const pf_dim *inner = dim.term->operands;
    int64_t both, shift;
    if (dim.scale == 1 && dim.term->kind == PF_TERM_QUOTIENT && !inner[1].term &&
        pf_mul(inner[1].offset, divisor, &both) && pf_mul(inner[1].offset, dim.offset, &shift))
        return line(algebra, divide_by_number(algebra, line(algebra, inner[0], 1, shift), both), 1,
                    whole);
    pf_dim operands[] = {dim, pf_number(divisor)};
    return line(algebra, pf_term_intern(algebra, PF_TERM_QUOTIENT, operands, 2), 1, whole);
}

static bool remove_factor(pf_factors *factors, pf_dim factor)
{
    size_t i = 0;
    while (i < factors->count && !pf_dim_equal(factors->items[i], factor))
        i++;
    if (i == factors->count)
        return false;
    for (factors->count--; i < factors->count; i++)
        factors->items[i] = factors->items[i + 1];
    return true;
}

pf_dim pf_dim_div(pf_algebra *algebra, pf_dim left, pf_dim right)
{
    if (!right.term)
        return divide_by_number(algebra, left, right.offset);
    pf_factors above = pf_dim_factors(left), below = pf_dim_factors(right);
    size_t kept = 0;
    for (size_t i = 0; i < below.count; i++)
        if (!remove_factor(&above, below.items[i]))
            below.items[kept++] = below.items[i];
    int64_t common = common_divisor(above.coefficient, below.coefficient);
    pf_dim operands[] = {
        multiply_out(algebra, above.coefficient / common, above.items, above.count),
        multiply_out(algebra, below.coefficient / common, below.items, kept),
    };
    return kept == 0 ? divide_by_number(algebra, operands[0], operands[1].offset)
                     : pf_term_intern(algebra, PF_TERM_QUOTIENT, operands, 2);
}

pf_dim pf_dim_ceil_div(pf_algebra *algebra, pf_dim left, int64_t right)
{
    if (right <= 0)
        return overflowed(algebra);
    if (!left.term)
        return pf_number(pf_ceil_div(left.offset, right));
    return divide_by_number(algebra, line(algebra, left, 1, right - 1), right);
}

bool pf_dim_at_most(pf_algebra *algebra, pf_dim left, pf_dim right)
{
    if (!left.term && !right.term)
        return left.offset <= right.offset;
    pf_dim difference = pf_dim_sub(algebra, right, left);
    int64_t example;
    return pf_dim_least(difference) >= 0 || (pf_dim_example(difference, &example) && example >= 0);
}

static pf_dim choose(pf_algebra *algebra, pf_term_kind kind, pf_dim left, pf_dim right)
{
    pf_dim operands[] = {comes_before(left, right) ? left : right,
                         comes_before(left, right) ? right : left};
    bool ascending = pf_dim_at_most(algebra, operands[0], operands[1]);
    bool descending = pf_dim_at_most(algebra, operands[1], operands[0]);
    if (ascending == descending && !pf_dim_equal(left, right)) {
        /* Examples that tie settle nothing, unless a bound does. */
        ascending = pf_dim_least(pf_dim_sub(algebra, operands[1], operands[0])) >= 0;
        if (!ascending)
            return pf_term_intern(algebra, kind, operands, 2);
    }
    return operands[ascending == (kind == PF_TERM_MAX)];
}

pf_dim pf_dim_min(pf_algebra *algebra, pf_dim left, pf_dim right)
{
    return choose(algebra, PF_TERM_MIN, left, right);
}

pf_dim pf_dim_max(pf_algebra *algebra, pf_dim left, pf_dim right)
{
    return choose(algebra, PF_TERM_MAX, left, right);
}

pf_dim pf_dim_substitute(pf_algebra *algebra, pf_dim dim, pf_lookup *lookup, void *context)
{
    static pf_dim (*const operations[])(pf_algebra *, pf_dim, pf_dim) = {
        [PF_TERM_SUM] = pf_dim_add, [PF_TERM_PRODUCT] = pf_dim_mul, [PF_TERM_QUOTIENT] = pf_dim_div,
        [PF_TERM_MIN] = pf_dim_min, [PF_TERM_MAX] = pf_dim_max,
    };
    const pf_term *term = dim.term;
    if (pf_dim_variable(dim) == 0)
        return dim;
    pf_dim value = term->kind == PF_TERM_SYMBOL
                       ? lookup(context, (pf_dim){term, 1, 0})
                       : pf_dim_substitute(algebra, term->operands[0], lookup, context);
    for (size_t i = 1; i < term->count; i++)
        value = operations[term->kind](
            algebra, value, pf_dim_substitute(algebra, term->operands[i], lookup, context));
    return line(algebra, value, dim.scale, dim.offset);
}
