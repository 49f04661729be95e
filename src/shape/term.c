/* Making terms, and what is known about each: its bound and its example. */
#include <string.h>

#include "shape/dim.h"

enum {
    MAX_WEIGHT = 400 /* bounds every recursion over a term */
};

static pf_term *new_term(pf_algebra *algebra, pf_term_kind kind)
{
    pf_term *term = PF_NEW(algebra->arena, pf_term);
    *term = (pf_term){.kind = kind, .id = ++algebra->term_count, .weight = 1};
    return term;
}

pf_dim pf_unknown(pf_algebra *algebra, int64_t least)
{
    pf_term *term = new_term(algebra, PF_TERM_SYMBOL);
    term->least = least;
    term->opaque = true;
    return (pf_dim){term, 1, 0};
}

pf_dim pf_variable(pf_algebra *algebra, size_t number, int64_t example)
{
    pf_term *term = new_term(algebra, PF_TERM_SYMBOL);
    term->least = example > 0 ? 1 : PF_UNBOUNDED;
    term->example = example;
    term->variable = number;
    return (pf_dim){term, 1, 0};
}

static bool apply_line(pf_dim dim, int64_t term_value, int64_t *value)
{
    return pf_mul(dim.scale, term_value, value) && pf_add(*value, dim.offset, value);
}

bool pf_dim_example(pf_dim dim, int64_t *example)
{
    return !pf_dim_is_opaque(dim) && apply_line(dim, dim.term ? dim.term->example : 0, example);
}

int64_t pf_dim_least(pf_dim dim)
{
    int64_t least;
    if (!dim.term)
        return dim.offset;
    bool bounded = dim.scale > 0 && dim.term->least != PF_UNBOUNDED;
    return bounded && apply_line(dim, dim.term->least, &least) ? least : PF_UNBOUNDED;
}

static bool combine(pf_term_kind kind, int64_t left, int64_t right, int64_t *result)
{
    switch (kind) {
    case PF_TERM_SUM:
        return pf_add(left, right, result);
    case PF_TERM_PRODUCT:
        return pf_mul(left, right, result);
    case PF_TERM_QUOTIENT:
        *result = right > 0 ? pf_floor_div(left, right) : 0;
        return right > 0;
    default:
        *result = kind == PF_TERM_MIN ? pf_min(left, right) : pf_max(left, right);
        return true;
    }
}

bool pf_dim_value(pf_dim dim, const pf_term *symbol, int64_t size, int64_t others, int64_t *value)
{
    const pf_term *term = dim.term;
    int64_t result = term == symbol ? size : others, next;
    for (size_t i = 0; term && i < term->count; i++)
        if (!pf_dim_value(term->operands[i], symbol, size, others, i == 0 ? &result : &next) ||
            (i > 0 && !combine(term->kind, result, next, &result)))
            return false;
    return apply_line(dim, result, value);
}

static bool find_example(const pf_term *term, int64_t *example)
{
    int64_t next;
    bool known = pf_dim_example(term->operands[0], example);
    for (size_t i = 1; known && i < term->count; i++)
        known = pf_dim_example(term->operands[i], &next) &&
                combine(term->kind, *example, next, example);
    return known;
}

static int64_t find_least(const pf_term *term)
{
    int64_t least = pf_dim_least(term->operands[0]);
    if (term->kind == PF_TERM_QUOTIENT && term->operands[1].term)
        return least >= 0 ? 0 : PF_UNBOUNDED;
    for (size_t i = 1; i < term->count; i++) {
        int64_t next = pf_dim_least(term->operands[i]);
        int64_t lower = pf_min(least, next);
        if (term->kind == PF_TERM_PRODUCT ? lower < 0
                                          : term->kind != PF_TERM_MAX && lower == PF_UNBOUNDED)
            return PF_UNBOUNDED;
        if (!combine(term->kind, least, next, &least))
            return PF_UNBOUNDED;
    }
    return least;
}

pf_dim pf_term_intern(pf_algebra *algebra, pf_term_kind kind, const pf_dim *operands, size_t count)
{
    pf_dim key[PF_MAX_OPERANDS + 1] = {pf_number(kind)};
    size_t weight = 1, variable = 0;
    for (size_t i = 0; i < count; i++) {
        weight += operands[i].term ? operands[i].term->weight : 0;
        variable = (size_t)pf_max((int64_t)variable, (int64_t)pf_dim_variable(operands[i]));
    }
    if (count > PF_MAX_OPERANDS || weight > MAX_WEIGHT)
        return pf_unknown(algebra, PF_UNBOUNDED);
    memcpy(key + 1, operands, count * sizeof(pf_dim));
    size_t key_size = (count + 1) * sizeof(pf_dim);
    pf_term *term = pf_map_get_bytes(&algebra->terms, key, key_size);
    if (!term) {
        const pf_dim *kept = pf_copy(algebra->arena, key, count + 1, sizeof(pf_dim));
        term = new_term(algebra, kind);
        term->operands = kept + 1;
        term->count = count;
        term->weight = weight;
        term->variable = variable;
        term->least = find_least(term);
        term->opaque = !find_example(term, &term->example);
        *pf_map_slot_bytes(algebra->arena, &algebra->terms, kept, key_size) = term;
    }
    return (pf_dim){term, 1, 0};
}
