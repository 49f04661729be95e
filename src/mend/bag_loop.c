#include "mend/bag_loop.h"

#include <stdlib.h>

#include "graph/constant.h"
#include "mend/parts.h"
#include "shape/type.h"

/* The body's results as formulas. A lower-case letter stands for one value wherever it occurs:
 *   i  the bag's number     s  the sequence     r  the rows     o  the offsets
 *   b  how many bags        l  the last bag     n  how many rows     z  a row of zeros
 * If has its condition and the results of its branches. A reduction runs along the first axis. */
#define PLACE "Reshape(i,-1)"
#define START "Slice(o," PLACE ",Add(" PLACE ",1))"
#define END "Slice(o,Add(" PLACE ",1),Add(" PLACE ",2))"
#define BAG "Slice(r," START "," END ")"
#define REST "Sub(n," START ")"
#define SUM "ReduceSum(" BAG ")"
#define COLLECTED(pooled) "SequenceInsert(s,If(Equal(" START "," END "),z," pooled "))"

static const struct {
    const char *pooling, *formula;
} modes[] = {
    {"ReduceSum", COLLECTED(SUM)},
    {"ReduceMean", COLLECTED("If(Equal(i,l),If(Greater(" REST ",0),Div(" SUM ",Cast(" REST "))," SUM
                             "),ReduceMean(" BAG "))")},
    {"ReduceMax", COLLECTED("ReduceMax(If(Equal(i,l),Slice(r," START ",n)," BAG "))")},
};

enum {
    MAX_ROW = 1 << 16 /* cells */
};

typedef struct reading {
    const char *at; /* in the formula */
    const pf_value *letters['z' - 'a' + 1];
    pf_arena *scratch;
} reading;

#define LETTER(state, letter) (state)->letters[(letter) - 'a']

/* Past what only hands a value on, or gives a stored integer the type of another. */
static const pf_value *origin(const pf_value *value)
{
    const pf_node *node = pf_value_producer(value);
    bool hands_on = pf_node_is(node, "Identity") ||
                    ((pf_node_is(node, "CastLike") || pf_node_is(node, "Cast")) &&
                     pf_value_is_stored(node->inputs[0]));
    return hands_on ? origin(node->inputs[0]) : value;
}

static const pf_value *branch_result(const pf_node *node, const char *attribute)
{
    const pf_scope *branch = pf_node_subscope(node, attribute);
    return branch && branch->outputs.count == 1 ? branch->outputs.items[0] : NULL;
}

static const pf_value *argument(const pf_node *node, size_t slot)
{
    if (pf_node_is(node, "If") && slot > 0)
        return slot > 2 ? NULL : branch_result(node, slot == 1 ? "then_branch" : "else_branch");
    return slot > 0 && pf_starts_with(node->proto->op_type, "Reduce") ? NULL
                                                                      : pf_node_input(node, slot);
}

static bool reduces_rows(const pf_node *node, pf_arena *scratch)
{
    pf_ints axes;
    return pf_read_int(node, "keepdims") && pf_read_ints(node, "axes", scratch, &axes) &&
           axes.count == 1 && axes.items[0] == 0;
}

static bool read_term(reading *state, const pf_value *value);

static bool read_call(reading *state, const pf_node *node)
{
    const char *op_type = node ? pf_or_empty(node->proto->op_type) : "";
    if (!pf_node_is(node, op_type) || strcspn(state->at, "(") != strlen(op_type) ||
        !pf_starts_with(state->at, op_type) ||
        (pf_starts_with(op_type, "Reduce") && !reduces_rows(node, state->scratch)))
        return false;
    state->at += strlen(op_type);
    size_t slot = 0;
    while (*state->at++ != ')')
        if (!read_term(state, argument(node, slot++)))
            return false;
    return !argument(node, slot);
}

static bool read_term(reading *state, const pf_value *value)
{
    value = origin(value);
    if (!value)
        return false;
    if (*state->at >= 'a') {
        const pf_value **known = &LETTER(state, *state->at++);
        *known = *known ? *known : value;
        return *known == value;
    }
    if (*state->at >= 'A')
        return read_call(state, value->producer);
    char *end;
    double wanted = (double)strtol(state->at, &end, 10), number;
    state->at = end;
    return pf_value_scalar(value, state->scratch, &number) && number == wanted;
}

static bool is_formula(reading *state, const pf_value *value, const char *formula)
{
    state->at = formula;
    return read_term(state, value);
}

/* Whether it is one integer, and less than the size by so much. */
static bool falls_short_of(const pf_value *value, pf_dim size, int64_t by)
{
    const pf_type *type = value->type;
    size.offset -= by;
    return type && type->items && type->count == 1 && pf_dim_equal(type->items[0], size);
}

static bool is_zero_row(const pf_value *value, pf_arena *scratch)
{
    pf_constant row;
    bool is_zero = pf_constant_of(value, MAX_ROW, scratch, &row);
    for (size_t i = 0; is_zero && i < row.count; i++)
        is_zero = pf_constant_real(&row, i) == 0;
    return is_zero;
}

static bool has_fitting_sizes(const reading *state)
{
    const pf_value *rows = LETTER(state, 'r'), *offsets = LETTER(state, 'o');
    const pf_value *last = LETTER(state, 'l'), *count = LETTER(state, 'n');
    return pf_value_rank(rows) == 2 && pf_value_rank(offsets) == 1 && rows->type && offsets->type &&
           falls_short_of(LETTER(state, 'b'), offsets->type->dims[0], 1) &&
           (!last || falls_short_of(last, offsets->type->dims[0], 2)) &&
           (!count || falls_short_of(count, rows->type->dims[0], 0));
}

/* It counts from 0 until it has had all bags, and starts with an empty sequence. The exporter
 * carries those two in either order. */
static bool read_counting(reading *state, const pf_node *loop, size_t sequence)
{
    size_t counter = 1 - sequence;
    const pf_scope *body = loop->subscopes.count == 1 ? loop->subscopes.items[0] : NULL;
    if (!body || body->inputs.count != 4 || body->outputs.count != 3 || pf_node_input(loop, 0))
        return false;
    LETTER(state, 'i') = body->inputs.items[2 + counter];
    LETTER(state, 's') = body->inputs.items[2 + sequence];
    const pf_value *starts = pf_node_input(loop, 1);
    return is_formula(state, body->outputs.items[0], "Less(Add(i,1),b)") &&
           is_formula(state, body->outputs.items[1 + counter], "Add(i,1)") &&
           is_formula(state, pf_node_input(loop, 2 + counter), "0") &&
           (is_formula(state, starts, "1") || is_formula(state, starts, "Less(0,b)")) &&
           pf_node_is(pf_value_producer(pf_node_input(loop, 2 + sequence)), "SequenceEmpty");
}

bool pf_read_bag_loop(const pf_node *join, pf_arena *scratch, pf_bag_loop *bags)
{
    const pf_value *sequence = pf_node_input(join, 0);
    const pf_node *loop = pf_value_producer(sequence);
    reading counting = {.scratch = scratch};
    if (!pf_node_is(loop, "Loop") || sequence->slot > 1 || pf_read_int(join, "axis") != 0 ||
        pf_read_int(join, "new_axis") || !read_counting(&counting, loop, sequence->slot))
        return false;
    const pf_scope *body = loop->subscopes.items[0];
    for (size_t i = 0; i < PF_COUNT(modes); i++) {
        reading state = counting;
        if (!is_formula(&state, body->outputs.items[1 + sequence->slot], modes[i].formula))
            continue;
        *bags = (pf_bag_loop){modes[i].pooling, LETTER(&state, 'r'), LETTER(&state, 'o')};
        return pf_scope_find(join->scope, bags->rows->name) == bags->rows &&
               pf_scope_find(join->scope, bags->offsets->name) == bags->offsets &&
               has_fitting_sizes(&state) && is_zero_row(LETTER(&state, 'z'), scratch);
    }
    return false;
}
