#include "shape/fold.h"

#include <float.h>
#include <math.h>

static pf_dim anything(pf_step *step)
{
    return pf_unknown(step->algebra, PF_UNBOUNDED);
}

/* Half precision is not followed, since runtimes differ in where they round it. */
static pf_dim rounded(pf_step *step, int32_t element, double value)
{
    if (element == PF_FLOAT && fabs(value) <= FLT_MAX)
        return pf_real((float)value);
    return element == PF_DOUBLE ? pf_real(value) : anything(step);
}

static pf_dim narrowed(pf_step *step, int32_t element, pf_dim item)
{
    bool fits = element == PF_INT64 ||
                (element == PF_INT32 && item.offset >= INT32_MIN && item.offset <= INT32_MAX) ||
                (pf_element_size(element) && !item.term && item.offset >= 0 && item.offset <= 127);
    return fits ? item : anything(step);
}

pf_dim pf_fold_unary(pf_step *step, int32_t element, pf_dim item)
{
    static const struct {
        const char *name;
        double (*function)(double);
    } functions[] = {
        {"Abs", fabs}, {"Ceil", ceil}, {"Floor", floor}, {"Round", rint}, {"Sqrt", sqrt}};
    const char *op = step->proto->op_type;
    if (!pf_element_is_real(element)) {
        if (pf_equal(op, "Not") && !item.term)
            return pf_number(!item.offset);
        pf_dim negated = pf_dim_sub(step->algebra, pf_number(0), item);
        if (pf_equal(op, "Abs"))
            return narrowed(step, element, pf_dim_max(step->algebra, item, negated));
        return pf_equal(op, "Neg") ? narrowed(step, element, negated) : anything(step);
    }
    if (item.term)
        return anything(step);
    double value = pf_item_real(element, item);
    for (size_t i = 0; i < PF_COUNT(functions); i++)
        if (pf_equal(op, functions[i].name))
            return rounded(step, element, functions[i].function(value));
    if (pf_equal(op, "Reciprocal") && value != 0)
        return rounded(step, element, 1 / value);
    return pf_equal(op, "Neg") ? pf_real(-value) : anything(step);
}

static pf_dim fold_reals(pf_step *step, const char *op, int32_t element, double left, double right)
{
    if (isnan(left) || isnan(right))
        return anything(step);
    if (pf_equal(op, "Add") || pf_equal(op, "Sum"))
        return rounded(step, element, left + right);
    if (pf_equal(op, "Sub"))
        return rounded(step, element, left - right);
    if (pf_equal(op, "Mul"))
        return rounded(step, element, left * right);
    if (pf_equal(op, "Div") && right != 0)
        return rounded(step, element, left / right);
    if (pf_equal(op, "Min") || pf_equal(op, "Max"))
        return pf_real((left < right) == pf_equal(op, "Min") ? left : right);
    return anything(step);
}

/* Div and Mod with fmod round towards zero; a plain Mod rounds down. */
static pf_dim divide(pf_step *step, bool remainder, pf_dim left, pf_dim right)
{
    pf_algebra *algebra = step->algebra;
    bool truncates = !remainder || pf_attribute_int(step->proto, "fmod", 0);
    pf_dim quotient;
    if (!pf_dim_at_most(algebra, pf_number(right.term ? 0 : 1), right))
        return anything(step);
    if (!truncates || pf_dim_at_most(algebra, pf_number(0), left))
        quotient = pf_dim_div(algebra, left, right);
    else if (!left.term && !right.term)
        quotient = pf_number(left.offset / right.offset);
    else
        return anything(step);
    return remainder ? pf_dim_sub(algebra, left, pf_dim_mul(algebra, quotient, right)) : quotient;
}

pf_dim pf_fold_arithmetic(pf_step *step, const char *op_type, int32_t element, pf_dim left,
                          pf_dim right)
{
    static const struct {
        const char *name;
        pf_dim (*function)(pf_algebra *, pf_dim, pf_dim);
    } functions[] = {{"Add", pf_dim_add}, {"Sum", pf_dim_add}, {"Sub", pf_dim_sub},
                     {"Mul", pf_dim_mul}, {"Min", pf_dim_min}, {"Max", pf_dim_max}};
    if (pf_element_is_real(element))
        return left.term || right.term
                   ? anything(step)
                   : fold_reals(step, op_type, element, pf_item_real(element, left),
                                pf_item_real(element, right));
    for (size_t i = 0; i < PF_COUNT(functions); i++)
        if (pf_equal(op_type, functions[i].name))
            return narrowed(step, element, functions[i].function(step->algebra, left, right));
    if (pf_equal(op_type, "Div") || pf_equal(op_type, "Mod"))
        return narrowed(step, element, divide(step, pf_equal(op_type, "Mod"), left, right));
    return anything(step);
}

/* The outcomes of a comparison that are still possible, as a set. */
enum {
    LESS = 1,
    EQUAL = 2,
    GREATER = 4,
};

/* Examples are left out of it: a test of a size is there to go either way. */
static int possible_orders(pf_step *step, int32_t element, pf_dim left, pf_dim right)
{
    if (!pf_element_is_real(element) && !left.term && !right.term)
        return left.offset < right.offset ? LESS : left.offset > right.offset ? GREATER : EQUAL;
    if (pf_element_is_real(element)) {
        double first = left.term ? NAN : pf_item_real(element, left);
        double second = right.term ? NAN : pf_item_real(element, right);
        return !(first >= second) * LESS | !(first < second || first > second) * EQUAL |
               !(first <= second) * GREATER;
    }
    int64_t above = pf_dim_least(pf_dim_sub(step->algebra, left, right));
    int64_t below = pf_dim_least(pf_dim_sub(step->algebra, right, left));
    return (above < 0) * LESS | (above <= 0 && below <= 0) * EQUAL | (below < 0) * GREATER;
}

pf_dim pf_fold_comparison(pf_step *step, int32_t element, pf_dim left, pf_dim right)
{
    static const struct {
        const char *name;
        int holds;
    } comparisons[] = {{"Equal", EQUAL},
                       {"Less", LESS},
                       {"LessOrEqual", LESS | EQUAL},
                       {"Greater", GREATER},
                       {"GreaterOrEqual", GREATER | EQUAL},
                       {"Xor", LESS | GREATER}};
    const char *op = step->proto->op_type;
    if (pf_equal(op, "And") || pf_equal(op, "Or"))
        return (pf_equal(op, "Or") ? pf_dim_max : pf_dim_min)(step->algebra, left, right);
    int possible = possible_orders(step, element, left, right);
    for (size_t i = 0; i < PF_COUNT(comparisons); i++) {
        int holding = possible & comparisons[i].holds;
        if (pf_equal(op, comparisons[i].name) && (holding == possible || holding == 0))
            return pf_number(holding != 0);
    }
    return pf_unknown(step->algebra, 0);
}

pf_dim pf_fold_cast(pf_step *step, int32_t from, int32_t to, pf_dim item)
{
    if (from == to)
        return item;
    if (item.term)
        return pf_element_is_real(from) ? anything(step) : narrowed(step, to, item);
    double value = pf_item_real(from, item);
    if (to == PF_BOOL)
        return pf_number(value != 0);
    if (pf_element_is_real(to))
        return rounded(step, to, value);
    if (!pf_element_is_real(from))
        return narrowed(step, to, item);
    return fabs(value) < 0x1p62 ? narrowed(step, to, pf_number((int64_t)value)) : anything(step);
}

pf_dim pf_broadcast_item(const pf_type *operand, const pf_type *result, size_t index)
{
    size_t source = 0, stride = 1;
    for (size_t back = 1; back <= operand->rank; back++) {
        size_t size = (size_t)result->dims[result->rank - back].offset;
        size_t own = (size_t)operand->dims[operand->rank - back].offset;
        source += index % size % own * stride;
        index /= size;
        stride *= own;
    }
    return operand->items[source];
}
