/* Reshape. Its input's axes are a row of factors, which the target cuts anew. The traced sizes tell
 * where the cuts fall, and so which factors each new axis is made of. */
#include "reshape/solver.h"

enum {
    /* Stands in for an unknown size. It has many divisors, so that any literal can be cut off. */
    UNKNOWN_EXAMPLE = 5040,
};

typedef struct factor {
    pf_dim size;
    int64_t traced;
    size_t axis; /* of the input */
} factor;

typedef struct new_axis {
    int64_t traced;
    bool flexible;  /* the target has no number for it */
    bool computed;  /* nor a -1 or a 0 */
    bool uncertain; /* it has a part of an input's axis, or could have had other factors */
    pf_list factors;
} new_axis;

typedef struct regrouping {
    pf_solver *solver;
    factor factors[PF_MAX_LIST];
    size_t count, next; /* of the factors; the first that no new axis has yet */
    new_axis axes[PF_MAX_RANK];
    size_t rank;
} regrouping;

static int64_t example_of(pf_dim size)
{
    return pf_dim_is_opaque(size) ? UNKNOWN_EXAMPLE : pf_traced(size);
}

static bool add_factor(regrouping *state, pf_dim size, size_t axis)
{
    /* A batch that stays 1 still takes its place, ahead of other sizes that were 1. */
    if (pf_dim_is(size, 1) && (axis > 0 || state->count > 0))
        return true;
    if (state->count == PF_MAX_LIST || example_of(size) < 1)
        return false;
    state->factors[state->count++] = (factor){size, example_of(size), axis};
    return true;
}

pf_list pf_factors_of(const pf_solver *solver, pf_dim size)
{
    const pf_list *known = pf_parts_of(&solver->factors, size);
    pf_factors found = pf_dim_factors(size);
    /* One window that fills the axis. */
    if (!known && found.count == 1 && found.coefficient > 1 && pf_traced(found.items[0]) == 1)
        return (pf_list){.count = 2, .items = {found.items[0], pf_number(found.coefficient)}};
    if (known || found.count < 2)
        return known ? *known : (pf_list){.count = 1, .items = {size}};
    pf_list parts = {.count = found.count + 1, .items = {pf_number(found.coefficient)}};
    memcpy(parts.items + 1, found.items, found.count * sizeof(pf_dim));
    return parts;
}

static bool read_factors(regrouping *state, const pf_type *input, int64_t *cells)
{
    *cells = 1;
    for (size_t axis = 0; axis < input->rank; axis++) {
        pf_list parts = pf_factors_of(state->solver, input->dims[axis]);
        for (size_t i = 0; i < parts.count; i++)
            if (!add_factor(state, parts.items[i], axis) ||
                !pf_mul(*cells, example_of(parts.items[i]), cells))
                return false;
    }
    return true;
}

/* False unless the target fitted the input as traced. */
static bool read_axes(regrouping *state, const pf_step *step, const pf_list *target, int64_t cells)
{
    const pf_type *input = pf_in(step, 0);
    new_axis *rest = NULL;
    for (size_t i = 0; i < target->count; i++) {
        pf_dim item = target->items[i];
        bool copies = pf_dim_is(item, 0) && i < input->rank;
        new_axis *axis = &state->axes[state->rank++];
        *axis = (new_axis){.traced = example_of(copies ? input->dims[i] : item),
                           .flexible = item.term || item.offset < 1,
                           .computed = item.term};
        if (pf_dim_is(item, -1) && !rest)
            rest = axis;
        else if (axis->traced < 1 || cells % axis->traced != 0)
            return false;
        else
            cells /= axis->traced;
    }
    if (rest)
        rest->traced = cells;
    return rest || cells == 1;
}

static void give(new_axis *axis, pf_dim size)
{
    if (axis->factors.count < PF_MAX_LIST)
        axis->factors.items[axis->factors.count++] = size;
}

static bool shares_input_axis(const regrouping *state)
{
    return state->next > 0 && state->next < state->count &&
           state->factors[state->next - 1].axis == state->factors[state->next].axis;
}

/* The axis for a size that was 1 and has no axis of 1 left: the one before `index`, or that. */
static size_t neighbour(const regrouping *state, size_t index, bool after_ones)
{
    size_t last = state->rank - 1;
    if (index == 0 || index > last)
        return index == 0 ? 0 : last;
    if (state->axes[index].flexible || state->axes[index - 1].flexible)
        return state->axes[index].flexible ? index : index - 1;
    /* A side of 1 goes with the other side, rather than with the channels. */
    const factor *one = &state->factors[state->next];
    if (state->next > 0 && state->next + 1 < state->count && one->axis > 1 && !one[-1].size.term &&
        one[1].size.term && one[1].traced > 1)
        return index;
    /* The last axis is mostly the features, and the first the batch; little else joins those. */
    return index == last || (after_ones && index > 1) ? index - 1 : index;
}

/* Sizes that were 1 show in no product, so one that lies on a cut could belong to either side. */
static void place_ones(regrouping *state, size_t index)
{
    size_t end = index, home = index, ones = 0;
    while (end < state->rank && state->axes[end].traced == 1)
        end++;
    while (state->next + ones < state->count && state->factors[state->next + ones].traced == 1)
        ones++;
    /* A batch stays in front: in [1,-1,...] the -1 is rather a count of heads or channels. */
    for (size_t i = end; ones == 1 && i-- > index;)
        home = (index == 0 ? state->axes[i].computed : state->axes[i].flexible) ? i : home;
    new_axis *axis = NULL;
    for (size_t i = 0; i < ones; i++, home++) {
        bool has_own = home < end;
        if (has_own || !axis || !shares_input_axis(state))
            axis = &state->axes[has_own ? home : neighbour(state, end, end > index)];
        bool at_an_end = has_own ? home == 0 : end == 0 || end == state->rank;
        axis->uncertain = axis->uncertain || !(at_an_end || ones == end - index);
        give(axis, state->factors[state->next++].size);
    }
}

/* Whether a later axis that takes a part of the next factor has no number in the target. */
static bool later_part_is_flexible(const regrouping *state, size_t index, int64_t rest)
{
    for (size_t i = index + 1; i < state->rank && rest > 1; i++) {
        if (state->axes[i].flexible)
            return true;
        rest /= state->axes[i].traced;
    }
    return false;
}

/* One of the two parts varies and the other is a literal: mostly a count and then a window. */
static void cut_factor(regrouping *state, size_t index, int64_t wanted)
{
    pf_algebra *algebra = state->solver->algebra;
    factor *whole = &state->factors[state->next];
    new_axis *axis = &state->axes[index];
    int64_t rest = whole->traced / wanted, coefficient = pf_dim_factors(whole->size).coefficient;
    bool first_is_literal =
        !axis->flexible && (later_part_is_flexible(state, index, rest) ||
                            (coefficient % wanted == 0 && coefficient % rest != 0));
    give(axis,
         first_is_literal ? pf_number(wanted) : pf_dim_div(algebra, whole->size, pf_number(rest)));
    axis->uncertain = axis->uncertain || whole->size.term;
    whole->size =
        first_is_literal ? pf_dim_div(algebra, whole->size, pf_number(wanted)) : pf_number(rest);
    whole->traced = rest;
}

static bool merge_numbers(regrouping *state)
{
    factor *first = &state->factors[state->next], *second = first + 1;
    if (state->next + 1 == state->count || first->size.term || second->size.term)
        return false;
    second->traced *= first->traced;
    second->size = pf_number(second->traced);
    state->next++;
    return true;
}

static bool take_factors(regrouping *state, size_t index)
{
    new_axis *axis = &state->axes[index];
    for (int64_t wanted = axis->traced; wanted > 1;) {
        if (state->next == state->count)
            return false;
        const factor *next = &state->factors[state->next];
        if (wanted % next->traced == 0) {
            give(axis, next->size);
            wanted /= next->traced;
            state->next++;
        } else if (next->traced % wanted == 0) {
            cut_factor(state, index, wanted);
            wanted = 1;
        } else if (!merge_numbers(state)) {
            return false;
        }
    }
    return true;
}

static bool cut_in_order(regrouping *state)
{
    for (size_t i = 0; i < state->rank; i++) {
        bool starts_within = shares_input_axis(state);
        if (i == 0 || state->axes[i - 1].traced > 1)
            place_ones(state, i);
        if (!take_factors(state, i))
            return false;
        state->axes[i].uncertain |= starts_within || shares_input_axis(state);
    }
    place_ones(state, state->rank);
    return true;
}

/* For a target that ignores the order of the axes: each size that varies must be one of its own. */
static bool match_in_any_order(regrouping *state)
{
    for (size_t i = 0; i < state->count; i++) {
        const factor *next = &state->factors[i];
        new_axis *axis = state->axes, *end = axis + state->rank;
        if (!next->size.term)
            continue;
        while (axis < end && (axis->traced != next->traced || axis->factors.count > 0))
            axis++;
        if (axis == end)
            return false;
        give(axis, next->size);
        axis->uncertain = true;
    }
    for (size_t i = 0; i < state->rank; i++)
        if (state->axes[i].factors.count == 0)
            give(&state->axes[i], pf_number(state->axes[i].traced));
    return true;
}

static bool has_item(const pf_list *list, int64_t value)
{
    for (size_t i = 0; i < list->count; i++)
        if (pf_dim_is(list->items[i], value))
            return true;
    return false;
}

static void report_unexplained(pf_solver *solver, const pf_step *step, const pf_list *target)
{
    const pf_type *input = pf_in(step, 0);
    bool adapts = has_item(target, -1), has_literal = false;
    for (size_t i = 0; i < target->count; i++) {
        adapts = adapts || target->items[i].term;
        has_literal = has_literal || (!target->items[i].term && target->items[i].offset > 1);
    }
    bool loose = pf_is_loose_input(solver, 0);
    if (solver->leaks || !(loose || pf_type_changes(solver, input)))
        return;
    const char *text = pf_list_text(solver->plan, target);
    if (!adapts)
        pf_refuse(solver,
                  loose ? "shape=%s holds a count that depends on the data"
                        : "shape=%s cannot be told from the sizes of its input",
                  text);
    else if (has_literal)
        pf_guess_literal(solver, pf_unknown(solver->algebra, 0), "shape=%s", text);
}

static bool reads_changing_batch(pf_solver *solver, const pf_list *target)
{
    for (size_t i = 0; !solver->leaks && i < target->count; i++)
        if (pf_is_batch(solver, target->items[i]) && pf_changes(solver, target->items[i]))
            return true;
    return false;
}

static bool stays(pf_solver *solver, const pf_list *was, const pf_list *now)
{
    for (size_t i = 0; i < was->count; i++)
        if (!pf_dim_equal(pf_at_new_size(solver, was->items[i]),
                          pf_at_new_size(solver, now->items[i])))
            return false;
    return true;
}

/* More runtimes take a constant target than a computed one. A 0 copies a size of the input, and one
 * other size can be left to -1 if the cells always fit. `sizes` are those of the output. */
static void spell_plainly(pf_solver *solver, const pf_list *sizes, pf_edit *edit)
{
    const pf_type *input = pf_in(solver->step, 0);
    pf_dim cells = pf_dim_product(solver->algebra, input->dims, input->rank);
    pf_dim taken = pf_dim_product(solver->algebra, sizes->items, sizes->count);
    pf_list plain = *sizes;
    size_t free = pf_dim_equal(pf_at_new_size(solver, cells), pf_at_new_size(solver, taken));
    bool computed = false;
    for (size_t i = 0; i < sizes->count; i++) {
        pf_dim size = plain.items[i] = pf_at_new_size(solver, sizes->items[i]);
        computed = computed || pf_at_new_size(solver, edit->now.items[i]).term;
        if (!size.term)
            continue;
        if (i < input->rank && pf_dim_equal(size, pf_at_new_size(solver, input->dims[i])))
            plain.items[i] = pf_number(0);
        else if (free-- > 0)
            plain.items[i] = pf_number(-1);
        else
            return;
    }
    /* A target that is right is written anew only for the runtimes that fold its batch to 1. */
    bool is_right = stays(solver, &edit->was, &edit->now);
    if (!computed || (is_right && !reads_changing_batch(solver, &edit->was)))
        return;
    solver->turn.repair.is_spelling = is_right;
    solver->step->replaced[1] = pf_copy(solver->arena, &edit->now, 1, sizeof edit->now);
    edit->now = plain;
}

static void edit_target(regrouping *state, const pf_list *was)
{
    pf_solver *solver = state->solver;
    pf_list now = *was, sizes = *was;
    for (size_t i = 0; i < state->rank; i++) {
        const new_axis *axis = &state->axes[i];
        pf_dim size = pf_dim_product(solver->algebra, axis->factors.items, axis->factors.count);
        pf_note_places(solver, &solver->factors, size, &axis->factors);
        pf_dim settled;
        /* With a -1 the target fits any size, so nothing forces its numbers to change. */
        bool open = !axis->flexible && (axis->uncertain || has_item(was, -1));
        if (open && size.term && pf_settled(solver, i, axis->traced, &settled))
            size = settled;
        else if (open && size.term)
            pf_fill_hole(solver, i, pf_guess(solver, size, "sizes of its input"));
        else if (solver->final)
            pf_quantity_at(solver, i, axis->traced)->filling = size;
        const pf_quantity *hole = pf_quantity_of(solver->plan, size.term);
        if (hole && hole->is_hole && !pf_parts_of(&solver->factors, size))
            pf_note_places(solver, &solver->factors, size, &axis->factors);
        /* As in batch * windows, where the windows are counted but the batch was folded away. */
        bool lacks_batch = axis->computed && !pf_dim_is_opaque(size) &&
                           pf_is_batch(solver, pf_dim_div(solver->algebra, size, was->items[i]));
        bool is_own = !axis->computed || lacks_batch;
        if (lacks_batch && has_item(was, -1))
            pf_guess(solver, size, "sizes of its input");
        if (is_own && !pf_dim_is(was->items[i], 0))
            pf_set_size(solver, i, size);
        now.items[i] = axis->flexible && !lacks_batch ? was->items[i] : size;
        sizes.items[i] = is_own ? size : was->items[i];
    }
    pf_edit *edit = pf_edit_list(solver, "shape", 1, was, &now);
    if (solver->final)
        spell_plainly(solver, &sizes, edit);
}

void pf_examine_reshape(pf_solver *solver, pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_list target = pf_step_list(step, "shape", 1);
    if (pf_type_is_static(input) || target.count > PF_MAX_RANK || !target.counted)
        return;
    regrouping state = {.solver = solver};
    int64_t cells;
    if (input->ranked && target.count > 0 && read_factors(&state, input, &cells) &&
        read_axes(&state, step, &target, cells)) {
        regrouping unordered = state;
        bool ordered = cut_in_order(&state);
        if (ordered || match_in_any_order(&unordered)) {
            edit_target(ordered ? &state : &unordered, &target);
            return;
        }
    }
    if (solver->final)
        report_unexplained(solver, step, &target);
}

void pf_examine_flatten(pf_solver *solver, pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    size_t cut;
    if (!pf_step_axis(step, 1, input->rank, &cut))
        return;
    const size_t bounds[] = {0, cut, input->rank};
    for (size_t side = 0; side < 2; side++) {
        pf_list parts = {0};
        for (size_t axis = bounds[side]; axis < bounds[side + 1]; axis++) {
            pf_list own = pf_factors_of(solver, input->dims[axis]);
            if (parts.count + own.count + input->rank - axis > PF_MAX_LIST)
                own = (pf_list){.count = 1, .items = {input->dims[axis]}};
            memcpy(parts.items + parts.count, own.items, own.count * sizeof(pf_dim));
            parts.count += own.count;
        }
        pf_note_places(solver, &solver->factors,
                       pf_dim_product(solver->algebra, parts.items, parts.count), &parts);
    }
}

/* Without axes it drops those that were 1, and so needs them to stay 1. */
void pf_examine_squeeze(pf_solver *solver, pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    if (pf_step_list(step, "axes", 1).given)
        return;
    pf_list *axes = PF_NEW(solver->arena, pf_list);
    axes->given = axes->counted = true;
    for (size_t i = 0; i < input->rank; i++)
        if (pf_traced(input->dims[i]) == 1)
            axes->items[axes->count++] = pf_number((int64_t)i);
    step->replaced[1] = axes;
}
