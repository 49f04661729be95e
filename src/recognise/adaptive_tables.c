/* Reads the index, masks and divisor of one of dynamo's chains. Constants are compared with
 * PyTorch's windows, cell by cell. What the model computes must have the exporter's formula. */
#include "base/checked.h"
#include "recognise/adaptive.h"
#include "shape/infer.h"

enum {
    MAX_CELLS = 1 << 25,
    MAX_WRAPPERS = 12,
    AXES = 2,
    DIMS = 2 * AXES, /* of the windows: rows, row taps, columns, column taps */
};

/* A constant, as it broadcasts against the windows. */
typedef struct table {
    pf_constant constant;
    int64_t dims[DIMS];
    size_t stride, offset; /* of its items among the constant's */
} table;

typedef struct reader {
    const pf_search *search;
    const pf_chain *chain;
    pf_pool *pool;
    table cells[AXES];
    int64_t counts[AXES], taps[AXES]; /* of an axis that has a table */
    const pf_value *starts[AXES];     /* of an axis that has a formula instead */
} reader;

static const pf_value *operand_of(const pf_value *value, const char *op_type, size_t slot)
{
    const pf_node *node = pf_value_producer(value);
    return pf_node_is(node, op_type) ? pf_node_input(node, slot) : NULL;
}

/* Looks through the nodes that only shape or convert a value, and the rounding of a quotient. */
static const pf_value *unwrap(const pf_value *value)
{
    static const char *const wrappers[] = {"Unsqueeze", "Expand", "Identity", "Cast",
                                           "CastLike",  "Floor",  "Abs"};
    for (int depth = 0; depth < MAX_WRAPPERS; depth++) {
        const pf_value *inner = NULL;
        for (size_t i = 0; !inner && i < PF_COUNT(wrappers); i++)
            inner = operand_of(value, wrappers[i], 0);
        if (!inner && operand_of(operand_of(value, "Mul", 1), "Sign", 0))
            inner = operand_of(value, "Mul", 0);
        if (!inner)
            break;
        value = inner;
    }
    return value;
}

/* The exporter leaves Unsqueeze and Expand unfolded where the result is large. Each Unsqueeze
 * must append a dimension; `extra` of them lie beyond those of the windows. */
static bool read_table(const reader *state, const pf_value *value, size_t extra, table *found)
{
    pf_arena *scratch = state->search->scratch;
    size_t appended = 0;
    for (int depth = 0; !pf_constant_of(value, MAX_CELLS, scratch, &found->constant); depth++) {
        pf_ints axes;
        bool appends = pf_value_ints(operand_of(value, "Unsqueeze", 1), scratch, &axes) &&
                       axes.count == 1 && axes.items[0] == -1;
        if (depth == MAX_WRAPPERS || (!appends && !operand_of(value, "Expand", 0)))
            return false;
        appended += appends;
        value = pf_node_input(value->producer, 0);
    }
    const pf_constant *constant = &found->constant;
    size_t rank = constant->rank + appended;
    if (constant->count == 0 || rank > DIMS + extra || rank < extra)
        return false;
    size_t absent = DIMS + extra - rank;
    for (size_t i = 0; i < DIMS; i++)
        found->dims[i] =
            i >= absent && i - absent < constant->rank ? constant->dims[i - absent] : 1;
    found->stride = extra > 0 && appended == 0 ? (size_t)constant->dims[rank - 1] : 1;
    found->offset = 0;
    return true;
}

static double item_at(const table *from, const int64_t *at)
{
    int64_t item = 0;
    for (size_t i = 0; i < DIMS; i++)
        item = item * from->dims[i] + (from->dims[i] > 1 ? at[i] : 0);
    return pf_constant_real(&from->constant, (size_t)item * from->stride + from->offset);
}

/* Steps through a table's cells. False after the last. */
static bool advance(const table *over, int64_t *at)
{
    for (size_t i = DIMS; i-- > 0; at[i] = 0)
        if (++at[i] < over->dims[i])
            return true;
    return false;
}

static pf_window window_at(const reader *state, size_t axis, int64_t index)
{
    return pf_window_at(&state->pool->intent, axis, pf_adaptive_size(state->pool, axis), index);
}

/* An output size of None gives the same table as one that equals the traced size. */
static bool is_left_whole(const reader *state, size_t axis)
{
    int64_t said[PF_MAX_AXES];
    return state->counts[axis] == pf_adaptive_size(state->pool, axis) &&
           pf_source_output_size(state->pool->node, PF_AVERAGE, AXES, state->search->scratch,
                                 said) &&
           said[axis] == 0;
}

static bool read_cells(reader *state, size_t axis)
{
    const table *cells = &state->cells[axis];
    state->counts[axis] = cells->dims[2 * axis];
    state->taps[axis] = cells->dims[2 * axis + 1];
    state->pool->intent.axes[axis] =
        pf_adaptive_axis(is_left_whole(state, axis) ? 0 : state->counts[axis]);
    int64_t size = pf_adaptive_size(state->pool, axis), at[DIMS] = {0};
    if (size == PF_DYNAMIC ||
        (state->chain->divisor && state->chain->taps[axis] != state->taps[axis]))
        return false;
    do {
        pf_window window = window_at(state, axis, at[2 * axis]);
        int64_t cell = pf_min(window.first + at[2 * axis + 1], size - 1);
        if (window.cells > state->taps[axis] || item_at(cells, at) != (double)cell)
            return false;
    } while (advance(cells, at));
    return true;
}

/* The exporter may derive a size from the model's input, in a way that inference does not see to be
 * the same. That one line of source gave both the size and the pool then vouches for it. Equal
 * pools share their indices, which keep the line of the first. */
static bool is_size_of(const reader *state, size_t axis, const pf_value *size,
                       const pf_value *cells)
{
    const pf_pool *pool = state->pool;
    pf_arena *scratch = state->search->scratch;
    return pf_is_adaptive_size(pool, axis, size, 0) ||
           pf_same_source(cells->producer, pool->node) ||
           (pf_source_is_adaptive(cells->producer, PF_AVERAGE, scratch) &&
            pf_source_is_adaptive(pool->node, PF_AVERAGE, scratch));
}

/* Whether it is arange(size / count + a number). A division by 1 may be left out. */
static bool grows_with(const pf_value *offsets, const pf_value *size)
{
    const pf_value *limit = unwrap(operand_of(offsets, "Range", 1));
    for (int depth = 0; limit && depth < MAX_WRAPPERS; depth++) {
        if (limit == size || operand_of(limit, "Div", 0))
            return true;
        const pf_value *left = operand_of(limit, "Add", 0);
        limit = left ? left : operand_of(limit, "Sub", 0);
    }
    return false;
}

/* Min(trunc(arange(count) * size / count) + arange(taps), size - 1), perhaps without the Min. */
static bool read_formula(reader *state, size_t axis, const pf_value *cells)
{
    pf_pool *pool = state->pool;
    cells = unwrap(cells);
    if (operand_of(cells, "Min", 0))
        cells = operand_of(cells, "Min", 0);
    const pf_value *starts = unwrap(operand_of(cells, "Add", 0));
    const pf_value *scaled = unwrap(operand_of(starts, "Div", 0));
    const pf_value *numbers = unwrap(operand_of(scaled ? scaled : starts, "Mul", 0));
    const pf_value *size = unwrap(operand_of(scaled ? scaled : starts, "Mul", 1));
    if (!numbers || pf_value_rank(numbers) != 1 || !is_size_of(state, axis, size, cells))
        return false;
    state->starts[axis] = starts;

    const pf_value *limit = operand_of(numbers, "Range", 1);
    int64_t count = pf_value_size(numbers, 0);
    if (count == PF_UNKNOWN && limit &&
        (unwrap(limit) == size || pf_is_adaptive_size(pool, axis, limit, 0))) {
        pool->intent.axes[axis] = pf_adaptive_axis(0);
        return pf_value_size(operand_of(cells, "Add", 1), 0) == 1;
    }
    if (pf_adaptive_size(pool, axis) == PF_DYNAMIC &&
        !grows_with(operand_of(cells, "Add", 1), size))
        return false;
    if (count == PF_UNKNOWN) {
        if (pf_value_element(limit) != PF_INT64)
            return false;
        pf_adaptive_count_from(pool, axis, limit, false);
        return true;
    }
    /* The exporter leaves out a division by 1. */
    double divisor = 1;
    if (scaled &&
        !pf_value_scalar(unwrap(operand_of(starts, "Div", 1)), state->search->scratch, &divisor))
        return false;
    pool->intent.axes[axis] = pf_adaptive_axis(count);
    return count > 0 && count <= PF_MAX_EXTENT && divisor == (double)count;
}

static bool read_axis(reader *state, size_t axis)
{
    const pf_value *index = state->chain->index;
    table *cells = &state->cells[axis];
    if (read_table(state, index, 1, cells)) {
        cells->offset = axis;
        return cells->constant.rank == DIMS + 1 && cells->stride == AXES && read_cells(state, axis);
    }
    const pf_value *part = operand_of(index, "Concat", axis);
    if (!part || index->producer->proto->n_input != AXES ||
        pf_attribute_int(index->producer->proto, "axis", 0) != -1)
        return false;
    if (read_table(state, part, 1, cells))
        return cells->stride == 1 && read_cells(state, axis);
    return read_formula(state, axis, part);
}

static bool is_uneven(const reader *state, size_t axis)
{
    for (int64_t i = 0; i < state->counts[axis]; i++)
        if (window_at(state, axis, i).cells != state->taps[axis])
            return true;
    return false;
}

/* Whether the value is the lengths of a formula's windows: their ends less their starts. */
static bool is_length(const reader *state, size_t axis, const pf_value *value)
{
    return state->starts[axis] &&
           unwrap(operand_of(unwrap(value), "Sub", 1)) == state->starts[axis];
}

static bool masks_axis(const reader *state, size_t axis, const pf_value *value)
{
    if (state->starts[axis])
        return is_length(state, axis, operand_of(unwrap(value), "GreaterOrEqual", 1));
    table mask;
    size_t other = 1 - axis;
    if (!read_table(state, value, 0, &mask) ||
        mask.dims[2 * other] * mask.dims[2 * other + 1] > 1 ||
        mask.dims[2 * axis] != state->counts[axis] || mask.dims[2 * axis + 1] != state->taps[axis])
        return false;
    int64_t at[DIMS] = {0};
    do {
        bool is_surplus = at[2 * axis + 1] >= window_at(state, axis, at[2 * axis]).cells;
        if ((item_at(&mask, at) != 0) != is_surplus)
            return false;
    } while (advance(&mask, at));
    return true;
}

/* Each mask must be that of an axis, and an axis with surplus taps must have one. */
static bool read_masks(const reader *state)
{
    bool masked[AXES] = {false, false};
    for (size_t i = 0; i < AXES && state->chain->masks[i]; i++) {
        bool fits = false;
        for (size_t axis = 0; axis < AXES; axis++)
            if (masks_axis(state, axis, state->chain->masks[i]))
                fits = masked[axis] = true;
        if (!fits)
            return false;
    }
    for (size_t axis = 0; axis < AXES; axis++)
        if (!masked[axis] && !state->starts[axis] && is_uneven(state, axis))
            return false;
    return true;
}

/* Whether a computed area has the lengths of the axis in it, where those are computed too. */
static bool is_factor(const reader *state, size_t axis, const pf_value *area)
{
    bool is_masked = false;
    for (size_t i = 0; state->starts[axis] && i < AXES; i++)
        is_masked = is_masked || masks_axis(state, axis, state->chain->masks[i]);
    return !is_masked || is_length(state, axis, area) ||
           is_length(state, axis, operand_of(area, "Mul", 0)) ||
           is_length(state, axis, operand_of(area, "Mul", 1));
}

static bool divides_by_lengths(const reader *state)
{
    pf_constant divisor;
    if (!pf_constant_of(state->chain->divisor, MAX_CELLS, state->search->scratch, &divisor)) {
        const pf_value *area = unwrap(state->chain->divisor);
        return is_factor(state, 0, area) && is_factor(state, 1, area) &&
               (state->starts[0] || state->starts[1]);
    }
    if (state->starts[0] || state->starts[1] || divisor.rank > AXES ||
        state->counts[0] * state->counts[1] > MAX_CELLS)
        return false;
    const table areas = {divisor,
                         {1, 1, divisor.rank == AXES ? divisor.dims[0] : 1,
                          divisor.rank > 0 ? divisor.dims[divisor.rank - 1] : 1},
                         .stride = 1};
    for (size_t axis = 0; axis < AXES; axis++)
        if (areas.dims[AXES + axis] != 1 && areas.dims[AXES + axis] != state->counts[axis])
            return false;
    for (int64_t row = 0; row < state->counts[0]; row++) {
        for (int64_t column = 0; column < state->counts[1]; column++) {
            int64_t area = window_at(state, 0, row).cells * window_at(state, 1, column).cells;
            if (item_at(&areas, (const int64_t[]){0, 0, row, column}) != (double)area)
                return false;
        }
    }
    return true;
}

/* A table must not broadcast the other axis to more windows or taps than that has itself. */
static bool tables_agree(const reader *state)
{
    for (size_t i = 0; !state->starts[0] && !state->starts[1] && i < DIMS; i++) {
        int64_t own = state->cells[i / 2].dims[i], other = state->cells[1 - i / 2].dims[i];
        if (other != 1 && other != own)
            return false;
    }
    return true;
}

/* An Expand was passed over on the way to the tables, and may have made more windows of one. */
static bool output_agrees(const reader *state)
{
    const pf_value *output = state->pool->output;
    int64_t rank = pf_value_rank(output);
    for (size_t axis = 0; rank >= AXES && axis < AXES; axis++) {
        int64_t size = pf_value_size(output, (size_t)rank - AXES + axis);
        if (!state->starts[axis] && size != PF_UNKNOWN && size != state->counts[axis])
            return false;
    }
    return true;
}

bool pf_read_chain(const pf_search *search, const pf_chain *chain, pf_pool *pool)
{
    reader state = {.search = search, .chain = chain, .pool = pool};
    return read_axis(&state, 0) && read_axis(&state, 1) && tables_agree(&state) &&
           output_agrees(&state) && read_masks(&state) &&
           (!chain->divisor || divides_by_lengths(&state));
}
