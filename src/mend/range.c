#include "mend/range.h"

#include <math.h>

#include "mend/arithmetic.h"
#include "shape/step.h"

enum {
    MAX_VISITS = 128,
    MAX_READ_CELLS = 1 << 20,
};

typedef struct walk {
    pf_arena *arena;
    int visits;
} walk;

static const pf_cell_range anything = {-INFINITY, INFINITY, false};

/* The whole numbers that a type holds without a gap. */
static pf_cell_range whole_numbers_of(int32_t element)
{
    if (element == PF_BOOL)
        return (pf_cell_range){0, 1, true};
    if (pf_element_is_real(element)) {
        double limit = element == PF_DOUBLE    ? 0x1p53
                       : element == PF_FLOAT   ? 0x1p24
                       : element == PF_FLOAT16 ? 0x1p11
                                               : 0x1p8;
        return (pf_cell_range){-limit, limit, true};
    }
    double count = ldexp(1, 8 * (int)pf_element_size(element));
    return pf_starts_with(pf_element_name(element), "uint")
               ? (pf_cell_range){0, count - 1, true}
               : (pf_cell_range){-count / 2, count / 2 - 1, true};
}

static bool lies_within(pf_cell_range inner, pf_cell_range outer)
{
    return inner.low >= outer.low && inner.high <= outer.high;
}

static pf_cell_range join(pf_cell_range one, pf_cell_range other)
{
    return (pf_cell_range){fmin(one.low, other.low), fmax(one.high, other.high),
                           one.is_whole && other.is_whole};
}

static pf_cell_range of_cells(const pf_constant *stored)
{
    pf_cell_range found = {0, 0, true};
    for (size_t i = 0; i < stored->count; i++) {
        double cell = pf_constant_real(stored, i);
        if (!isfinite(cell))
            return anything;
        const pf_cell_range one = {cell, cell, cell == floor(cell)};
        found = i == 0 ? one : join(found, one);
    }
    return found;
}

static pf_cell_range visit(walk *state, const pf_value *value);

static pf_cell_range of_unary(const pf_node *node, pf_cell_range x)
{
    if (!isfinite(x.high - x.low))
        return anything;
    if (pf_node_is(node, "Neg"))
        return (pf_cell_range){-x.high, -x.low, x.is_whole};
    if (pf_node_is(node, "Abs"))
        return (pf_cell_range){0, fmax(-x.low, x.high), x.is_whole};
    if (pf_node_is(node, "Relu"))
        return (pf_cell_range){0, fmax(0, x.high), x.is_whole};
    if (pf_node_is(node, "Sign"))
        return (pf_cell_range){x.low < 0 ? -1 : 0, 1, true};
    if (pf_node_is(node, "Cast"))
        return x.is_whole ? x : anything;
    return (pf_cell_range){floor(x.low), ceil(x.high), true};
}

static pf_cell_range of_binary(const pf_node *node, pf_cell_range a, pf_cell_range b)
{
    bool is_whole = a.is_whole && b.is_whole;
    if (!isfinite(a.high - a.low) || !isfinite(b.high - b.low))
        return anything;
    if (pf_node_is(node, "Add"))
        return (pf_cell_range){a.low + b.low, a.high + b.high, is_whole};
    if (pf_node_is(node, "Sub"))
        return (pf_cell_range){a.low - b.high, a.high - b.low, is_whole};
    if (pf_node_is(node, "Max"))
        return (pf_cell_range){fmax(a.low, b.low), fmax(a.high, b.high), is_whole};
    if (pf_node_is(node, "Min"))
        return (pf_cell_range){fmin(a.low, b.low), fmin(a.high, b.high), is_whole};
    if (pf_node_is(node, "Mul")) {
        const double corners[] = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
        return (pf_cell_range){fmin(fmin(corners[0], corners[1]), fmin(corners[2], corners[3])),
                               fmax(fmax(corners[0], corners[1]), fmax(corners[2], corners[3])),
                               is_whole};
    }
    if (!pf_element_is_integer(pf_value_element(node->outputs[0])) || b.low < 0)
        return anything;
    return pf_node_is(node, "Div") ? join(a, (pf_cell_range){0, 0, true})
                                   : (pf_cell_range){a.low < 0 ? -b.high : 0, b.high, true};
}

/* All that lies between the inputs of the output's type. */
static pf_cell_range of_choice(walk *state, const pf_node *node)
{
    const pf_schema *schema = pf_node_schema(node);
    pf_cell_range found = {0, 0, true};
    for (size_t i = 0; i < node->proto->n_input; i++) {
        const pf_port *port = pf_schema_input(schema, i);
        if (node->inputs[i] && port && port->group == schema->outputs[0].group)
            found = join(found, visit(state, node->inputs[i]));
    }
    /* In older opsets, a Pad's fill and a Clip's bounds are attributes. */
    bool has_numbers = pf_attribute_find(node->proto, "value") ||
                       (pf_node_is(node, "Clip") && node->proto->n_attribute > 0);
    return has_numbers ? anything : found;
}

/* An index lies within the axis that its node searches. */
static pf_cell_range of_index(const pf_node *node)
{
    int64_t rank = pf_value_rank(node->inputs[0]), size = PF_UNKNOWN;
    size_t axis;
    if (rank > 0 && pf_resolve_axis(pf_read_int(node, "axis"), (size_t)rank, &axis))
        size = pf_value_size(node->inputs[0], axis);
    return (pf_cell_range){0, size > 0 ? (double)(size - 1) : INT32_MAX, true};
}

static pf_cell_range of_result(walk *state, const pf_value *value)
{
    const pf_node *node = value->producer;
    if (pf_node_is_among(node, "ArgMax ArgMin") ||
        (pf_node_is_among(node, "TopK") && value->slot == 1))
        return of_index(node);
    if (pf_node_is_among(node, "NonZero Shape"))
        return (pf_cell_range){0, INT32_MAX, true};
    if (pf_node_is_among(node, PF_MOVERS " Clip Range Split Where"))
        return of_choice(state, node);
    if (pf_node_is_among(node, "Abs Cast Ceil Floor Neg Relu Round Sign"))
        return of_unary(node, visit(state, node->inputs[0]));
    if (!pf_node_is_among(node, "Add Div Max Min Mod Mul Sub") || node->proto->n_input != 2)
        return anything;
    const pf_cell_range first = visit(state, node->inputs[0]);
    return of_binary(node, first, visit(state, node->inputs[1]));
}

static pf_cell_range visit(walk *state, const pf_value *value)
{
    int32_t element = pf_value_element(value);
    pf_constant stored;
    pf_ints known;
    if (pf_node_is_among(pf_value_producer(value), "Cast"))
        element = (int32_t)pf_read_int(value->producer, "to");
    if (pf_constant_of(value, MAX_READ_CELLS, state->arena, &stored))
        return of_cells(&stored);
    if (value && pf_value_ints(value, state->arena, &known)) {
        pf_cell_range found = {0, 0, true};
        for (size_t i = 0; i < known.count; i++) {
            const pf_cell_range one = {(double)known.items[i], (double)known.items[i], true};
            found = i == 0 ? one : join(found, one);
        }
        return found;
    }
    const pf_cell_range found =
        value && state->visits++ < MAX_VISITS ? of_result(state, value) : anything;
    if (element == PF_UNDEFINED) /* as for what a mend has just written */
        return found;
    if (pf_element_size(element) == 0)
        return anything;
    if (!pf_element_is_real(element))
        return found.is_whole && lies_within(found, whole_numbers_of(element))
                   ? found
                   : whole_numbers_of(element);
    double limit = -pf_element_lowest(element);
    return lies_within(found, (pf_cell_range){-limit, limit, false}) ? found : anything;
}

pf_cell_range pf_cell_range_of(const pf_value *value, pf_arena *scratch)
{
    return visit(&(walk){.arena = scratch}, value);
}

bool pf_value_fits(const pf_value *value, int32_t element, pf_arena *scratch)
{
    int32_t own = pf_value_element(value);
    if (pf_element_size(element) == 0)
        return false;
    if (own == element || (pf_element_is_real(own) && pf_element_is_real(element) &&
                           pf_element_size(element) > pf_element_size(own)))
        return true;
    const pf_cell_range cells = pf_cell_range_of(value, scratch);
    /* A real that is out of an integer's range has no defined Cast. */
    bool is_presumed = pf_element_is_real(own) && element == PF_INT64;
    return cells.is_whole && (is_presumed || lies_within(cells, whole_numbers_of(element)));
}

const pf_value *pf_before_exact_cast(const pf_value *value, pf_arena *scratch)
{
    const pf_node *cast = pf_maker_of(value, scratch);
    return pf_node_is_among(cast, "Cast") &&
                   pf_value_fits(cast->inputs[0], (int32_t)pf_read_int(cast, "to"), scratch)
               ? cast->inputs[0]
               : NULL;
}
