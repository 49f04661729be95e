/* Finds tables where they meet the data, or leave the model. A table is any value that depends on
 * no data, however the exporter written it: its contents at the traced size say what it is. */
#include "reshape/solver.h"
#include "table/anchors.h"

enum {
    SMALLEST_TELLING_SIDE = 8, /* smaller numbers match some size by chance */
    SMALLEST_TELLING_LENGTH = 16,
};

/* A table, and the sizes that its use asks of it. */
typedef struct demand {
    const pf_value *value;
    pf_list shape;
    pf_table_use use;
    bool broadcasts;
    bool has_own_size; /* one that the use leaves open, and its nodes make vary */
    bool hides_a_side; /* one that had a single place, on which the table may broadcast */
} demand;

static pf_table *try_layout(pf_solver *solver, const pf_array *array, const demand *asked,
                            pf_layout layout, bool resamples)
{
    pf_arena *arena = pf_arena_child(solver->arena);
    pf_table *table = PF_NEW(arena, pf_table);
    table->use = asked->use;
    table->resampling = solver->task->resampling;
    if (pf_lay_out_table(solver, &asked->shape, layout, table, arena) &&
        pf_table_recognise(table, array, resamples, solver->algebra, arena))
        return table;
    pf_arena_free(arena);
    return NULL;
}

static pf_table *find_rule(pf_solver *solver, const pf_array *array, const demand *asked)
{
    pf_table *table = NULL;
    for (pf_layout layout = 0; !table && layout < PF_LAYOUT_COUNT; layout++)
        table = try_layout(solver, array, asked, layout, false);
    if (!table && asked->hides_a_side) {
        demand seen = *asked;
        for (size_t axis = 0; axis < seen.shape.count; axis++)
            if (array->dims[axis] == 1)
                seen.shape.items[axis] = pf_number(1);
        table = try_layout(solver, array, &seen, PF_LAYOUT_AS_DATA, false);
        if (table)
            table->obstacle = "one of its sides had a single place, which shows no rule";
    }
    if (!table && asked->use == PF_ADDED)
        table = try_layout(solver, array, asked, PF_LAYOUT_AS_DATA, true);
    return table;
}

/* Where its use broadcasts, a table needs only one place of an axis along which it repeats. Sizes
 * keep their places, since they may follow a side. */
static const pf_array *cut_repeats(const pf_solver *solver, const pf_array *array, demand *asked,
                                   pf_arena *arena)
{
    bool has_sizes = pf_may_be_sizes(array);
    for (size_t axis = 0; asked->broadcasts && axis < array->rank; axis++) {
        if (!asked->shape.items[axis].term || array->dims[axis] == 1 ||
            (has_sizes && !pf_is_batch(solver, asked->shape.items[axis])) ||
            !pf_array_repeats_along(array, axis))
            continue;
        array = pf_array_cut(arena, array, axis, 0, 1);
        asked->shape.items[axis] = pf_number(1);
    }
    return array;
}

/* NULL if it follows no rule. Each table is read once, for all its uses. */
static const pf_table *recognise(pf_solver *solver, const demand *asked)
{
    struct {
        size_t id, use, broadcasts;
        pf_dim shape[PF_MAX_RANK];
    } key = {.id = asked->value->id, .use = asked->use, .broadcasts = asked->broadcasts};
    memcpy(key.shape, asked->shape.items, asked->shape.count * sizeof(pf_dim));
    const pf_table **known = pf_map_get_bytes(&solver->tables, &key, sizeof key);
    if (known)
        return *known;
    known = PF_NEW(solver->arena, const pf_table *);
    *pf_map_slot_bytes(solver->arena, &solver->tables, pf_copy(solver->arena, &key, 1, sizeof key),
                       sizeof key) = (void *)known;
    pf_arena *scratch = pf_arena_child(solver->arena);
    const pf_array *array =
        pf_evaluate(asked->value, solver->old_types, &solver->cells_computed, scratch);
    demand least = *asked;
    if (array && array->count > 0)
        *known = find_rule(solver, cut_repeats(solver, array, &least, scratch), &least);
    pf_arena_free(scratch);
    return *known;
}

/* Whether the nodes that make it give the new sizes already. */
static bool is_followed(const demand *asked, const pf_type *type)
{
    for (size_t axis = 0; axis < asked->shape.count; axis++)
        if (pf_traced(asked->shape.items[axis]) > asked->broadcasts &&
            (axis >= type->rank || !pf_dim_equal(type->dims[axis], asked->shape.items[axis])))
            return false;
    return true;
}

/* `type` is what its nodes would make of it. */
static bool needs_rebuilding(pf_solver *solver, const demand *asked, const pf_type *type)
{
    bool lists_places = false, moves = pf_type_changes(solver, type);
    for (size_t axis = 0; axis < asked->shape.count; axis++) {
        pf_dim size = asked->shape.items[axis];
        lists_places = lists_places || (size.term && pf_traced(size) > 1);
        moves = moves || pf_places_move(solver, size);
    }
    return lists_places && moves &&
           (!is_followed(asked, type) || solver->notes[asked->value->id].doubtful);
}

/* False unless the value is a table of a known shape, with which the demand starts. */
static bool start_demand(const pf_solver *solver, const pf_value *value, demand *asked)
{
    const pf_type *old = pf_old_type(solver, value);
    if (!solver->final || solver->leaks || !pf_is_free_of_data(solver, value) ||
        !pf_type_is_static(old))
        return false;
    *asked = (demand){.value = value, .shape.count = old->rank};
    for (size_t axis = 0; axis < old->rank; axis++)
        asked->shape.items[axis] = old->dims[axis];
    return true;
}

/* An axis that the use leaves open keeps the size that the table's own nodes give it. */
static void keep_own_sizes(demand *asked, const pf_type *type)
{
    for (size_t axis = 0; axis < type->rank && axis < asked->shape.count; axis++) {
        pf_dim *size = &asked->shape.items[axis];
        if (!size->term && pf_traced(type->dims[axis]) == size->offset) {
            asked->has_own_size = asked->has_own_size || type->dims[axis].term;
            *size = type->dims[axis];
        }
    }
}

/* The nodes that only made a replaced table go with it, and so do their repairs. */
static void drop_use(pf_solver *solver, const pf_value *first)
{
    PF_VECTOR(const pf_value *) values = {0};
    PF_PUSH(solver->arena, &values, first);
    while (values.count > 0) {
        const pf_value *value = values.items[--values.count];
        const pf_node *node = value->producer;
        bool dead = node != NULL;
        solver->notes[value->id].dropped_uses++;
        for (size_t slot = 0; dead && slot < node->proto->n_output; slot++) {
            const pf_value *output = node->outputs[slot];
            dead = !output || solver->notes[output->id].dropped_uses ==
                                  output->users.count + output->is_output;
        }
        if (dead && solver->repair_of[node->id])
            solver->repair_of[node->id]->node = NULL;
        for (size_t slot = 0; dead && slot < node->proto->n_input; slot++)
            if (node->inputs[slot])
                PF_PUSH(solver->arena, &values, node->inputs[slot]);
    }
}

static pf_repair repair_for(pf_solver *solver, const pf_value *value, const pf_table *table,
                            const char *doubt)
{
    const char *problem = pf_format(solver->arena, "the table '%s' (%s)", value->name,
                                    pf_type_text(pf_old_type(solver, value), solver->arena));
    doubt = table->doubt ? table->doubt : doubt;
    if (table->obstacle)
        return (pf_repair){.verdict = PF_BEYOND_REPAIR,
                           .problem = pf_format(solver->arena, "%s is %s, but %s", problem,
                                                table->kind, table->obstacle)};
    return (pf_repair){.verdict = doubt ? PF_GUESSED : PF_FORCED,
                       .problem = problem,
                       .reason =
                           doubt ? pf_format(solver->arena, "%s; %s", table->kind, doubt) : NULL};
}

static pf_edit *edit_for(pf_solver *solver, const pf_table *table, const char *role, size_t slot)
{
    pf_edit *edit = PF_NEW(solver->arena, pf_edit);
    *edit = (pf_edit){.kind = PF_EDIT_TABLE, .role = role, .slot = slot, .table = table};
    edit->was = edit->now = table->shape;
    return edit;
}

static bool replace_operand(pf_solver *solver, size_t slot, const demand *asked, const char *doubt)
{
    pf_step *step = solver->step;
    const pf_table *table =
        needs_rebuilding(solver, asked, pf_in(step, slot)) ? recognise(solver, asked) : NULL;
    /* Zeros, or counts that happen to be equal at this size, are as good as their nodes make them.
     */
    if (!table || (is_followed(asked, pf_in(step, slot)) && !pf_table_varies(table) &&
                   !solver->notes[asked->value->id].may_overrun))
        return false;
    if (!doubt && asked->has_own_size)
        doubt = "nothing that it meets settles all of its sizes";
    const pf_repair found = repair_for(solver, asked->value, table, doubt);
    pf_repair *repair = &solver->turn.repair;
    if (found.verdict >= repair->verdict) {
        repair->verdict = found.verdict;
        repair->problem = found.problem;
        repair->reason = found.reason;
    }
    solver->turn.reported = true;
    PF_PUSH(solver->arena, &repair->edits, edit_for(solver, table, asked->value->name, slot));
    step->inputs[slot] =
        pf_type_new(solver->algebra, table->element, asked->shape.count, asked->shape.items);
    if (solver->visits[step->node->id] == 1)
        drop_use(solver, asked->value);
    return true;
}

bool pf_rebuild_operand(pf_solver *solver, size_t slot, const pf_type *wanted, bool broadcasts,
                        const char *doubt)
{
    const pf_node *node = solver->step->node;
    demand asked;
    if (!start_demand(solver, pf_node_input(node, slot), &asked))
        return false;
    for (size_t back = 1; back <= asked.shape.count && back <= wanted->rank; back++) {
        pf_dim size = wanted->dims[wanted->rank - back];
        pf_dim *own = &asked.shape.items[asked.shape.count - back];
        bool single = broadcasts && own->offset == 1;
        if (!size.term || pf_traced(size) != own->offset ||
            (single && (pf_is_batch(solver, size) || !pf_changes(solver, size))))
            continue;
        asked.hides_a_side = asked.hides_a_side || single;
        *own = size;
    }
    keep_own_sizes(&asked, pf_in(solver->step, slot));
    asked.broadcasts = broadcasts;
    if (pf_node_is(node, "Mul"))
        asked.use = PF_MULTIPLIED;
    else if (pf_node_is(node, "Add") && !is_followed(&asked, pf_in(solver->step, slot)))
        asked.use = PF_ADDED;
    return replace_operand(solver, slot, &asked, doubt);
}

bool pf_may_list_anchors(pf_solver *solver, size_t slot, const pf_type *wanted)
{
    demand asked;
    if (!start_demand(solver, pf_node_input(solver->step->node, slot), &asked))
        return false;
    bool moves = false;
    for (size_t back = 1; back <= asked.shape.count && back <= wanted->rank; back++) {
        pf_dim size = wanted->dims[wanted->rank - back];
        moves |= asked.shape.items[asked.shape.count - back].offset > 1 &&
                 !pf_is_batch(solver, size) && pf_places_move(solver, size);
    }
    pf_arena *scratch = pf_arena_child(solver->arena);
    const pf_array *array =
        moves ? pf_evaluate(asked.value, solver->old_types, &solver->cells_computed, scratch)
              : NULL;
    bool may = array && pf_may_be_sizes(array);
    pf_arena_free(scratch);
    return may;
}

void pf_examine_sampling(pf_solver *solver, pf_step *step)
{
    const pf_type *image = pf_in(step, 0);
    if (image->rank > 2 && !pf_is_free_of_data(solver, pf_node_input(step->node, 0))) {
        pf_type *grid = pf_type_like(solver->algebra, image, image->element);
        memmove(grid->dims + 1, grid->dims + 2, (grid->rank - 2) * sizeof(pf_dim));
        grid->dims[grid->rank - 1] = pf_number(0);
        if (pf_rebuild_operand(solver, 1, grid, false, "its size may be meant literally"))
            return;
    }
    pf_examine_grid(solver, step);
}

/* Where no node ties a table to the data, its sizes are taken for those of earlier tensors. */
static void demand_like(pf_solver *solver, demand *asked, size_t axis)
{
    pf_dim *size = &asked->shape.items[axis];
    if (size->offset >= SMALLEST_TELLING_SIDE)
        pf_find_size(solver, size->offset, 0, 0, size);
}

static const char UNTIED[] = "only its length says that it has an entry for each place";

/* Weights make of positions what follows no rule, so those are rebuilt before them. */
void pf_examine_projection(pf_solver *solver, pf_step *step)
{
    bool convolves = pf_node_is(step->node, "Conv");
    demand asked;
    if (start_demand(solver, pf_node_input(step->node, 0), &asked) && asked.shape.count > 1 &&
        pf_is_free_of_data(solver, pf_node_input(step->node, 1))) {
        const pf_list traced = asked.shape;
        bool sides[PF_MAX_RANK] = {0};
        for (size_t axis = 0; axis < traced.count; axis++) {
            sides[axis] = axis >= 2;
            if (!convolves && axis + 1 < traced.count)
                demand_like(solver, &asked, axis);
        }
        if (convolves)
            pf_find_shape(solver, &traced, sides, &asked.shape);
        keep_own_sizes(&asked, pf_in(step, 0));
        /* Queries that start as zeros may be as many as the places by chance. */
        const pf_table *table =
            needs_rebuilding(solver, &asked, pf_in(step, 0)) ? recognise(solver, &asked) : NULL;
        if (table && pf_table_varies(table))
            replace_operand(solver, 0, &asked, UNTIED);
    }
    if (convolves)
        pf_examine_conv(solver, step);
}

void pf_examine_lookup(pf_solver *solver, pf_step *step)
{
    demand asked;
    size_t axis;
    if (pf_node_is(step->node, "Gather") && pf_restores_shape(solver, step))
        return;
    if (start_demand(solver, pf_node_input(step->node, 0), &asked) &&
        !pf_is_free_of_data(solver, pf_node_input(step->node, 1)) &&
        pf_step_axis(step, 0, asked.shape.count, &axis) &&
        asked.shape.items[axis].offset >= SMALLEST_TELLING_LENGTH) {
        demand_like(solver, &asked, axis);
        keep_own_sizes(&asked, pf_in(step, 0));
        replace_operand(solver, 0, &asked, UNTIED);
    }
    (pf_node_is(step->node, "Gather") ? pf_examine_gather : pf_examine_index_table)(solver, step);
}

/* An output that the file stores has no node, so its repair goes by the last one. */
static void examine_output(pf_solver *solver, const pf_value *output, pf_node *last)
{
    demand asked;
    if (!start_demand(solver, output, &asked))
        return;
    for (size_t axis = 0; axis < asked.shape.count; axis++)
        demand_like(solver, &asked, axis);
    keep_own_sizes(&asked, output->type);
    if (!needs_rebuilding(solver, &asked, output->type))
        return;
    const pf_table *table = recognise(solver, &asked);
    pf_repair *repair = PF_NEW(solver->arena, pf_repair);
    if (table) {
        *repair = repair_for(solver, output, table, UNTIED);
        PF_PUSH(solver->arena, &repair->edits, edit_for(solver, table, output->name, SIZE_MAX));
        drop_use(solver, output);
    } else if (pf_type_is_static(output->type)) {
        repair->verdict = PF_GUESSED;
        repair->problem = pf_format(solver->arena, "the size of the constant output '%s' (%s)",
                                    output->name, pf_type_text(output->type, solver->arena));
    } else {
        return;
    }
    repair->node = output->producer ? output->producer : last;
    PF_PUSH(solver->arena, &solver->plan->repairs, repair);
}

void pf_finish_tables(pf_solver *solver)
{
    const pf_scope *main = solver->task->graph->main;
    size_t others = solver->plan->repairs.count, kept = 0;
    for (size_t i = 0; main->last && i < main->outputs.count; i++) {
        const pf_value *output = main->outputs.items[i];
        if (!pf_is_kept(solver, output->producer ? output->producer : main->last))
            examine_output(solver, output, main->last);
    }
    /* Those of outputs come first, while the node that they go by is still there. */
    pf_repair **all = solver->plan->repairs.items;
    size_t count = solver->plan->repairs.count;
    pf_repair **ordered = PF_NEW_ARRAY(solver->arena, pf_repair *, count);
    for (size_t i = 0; i < count; i++)
        if (all[(others + i) % count]->node)
            ordered[kept++] = all[(others + i) % count];
    solver->plan->repairs.items = ordered;
    solver->plan->repairs.count = kept;
}
