/* Tells the nodes that only make a table from those that work on the data. */
#include "reshape/solver.h"

enum {
    SMALLEST_TELLING_SIDE = 8 /* smaller numbers match some size by chance */
};

bool pf_is_free_of_data(const pf_solver *solver, const pf_value *value)
{
    if (value && !value->producer)
        return value->initializer && !pf_value_is_overridable(value);
    return value && solver->notes[value->id].free_of_data;
}

/* As the 800 in 800 / rows, which would stay though the rest follows the size. */
static bool is_traced_side(pf_solver *solver, const pf_type *type)
{
    if (type->count != 1 || type->items[0].term)
        return false;
    double value = pf_item_real(type->element, type->items[0]);
    for (size_t i = 0; value >= SMALLEST_TELLING_SIDE && i < solver->inputs.count; i++) {
        const pf_type *input = solver->inputs.items[i]->type;
        for (size_t axis = 0; axis < input->rank; axis++)
            if (value == (double)pf_traced(input->dims[axis]) &&
                pf_changes(solver, input->dims[axis]))
                return true;
    }
    return false;
}

static bool measures(const pf_node *node)
{
    return pf_node_is(node, "Shape") || pf_node_is(node, "Size");
}

static bool reads_no_data(const pf_solver *solver, const pf_node *node)
{
    for (size_t slot = 0; !measures(node) && slot < node->proto->n_input; slot++)
        if (node->inputs[slot] && !pf_is_free_of_data(solver, node->inputs[slot]))
            return false;
    return node->subscopes.count == 0;
}

bool pf_table_would_settle(const pf_solver *solver, pf_dim size)
{
    size_t variable = pf_dim_variable(size);
    return pf_map_get_bytes(&solver->data_holes, &variable, sizeof variable) &&
           reads_no_data(solver, solver->step->node);
}

void pf_note_places(pf_solver *solver, pf_map *map, pf_dim whole, const pf_list *parts)
{
    if (!pf_parts_of(map, whole) || !reads_no_data(solver, solver->step->node))
        pf_remember_parts(solver, map, whole, parts);
}

void pf_note_tables(pf_solver *solver, pf_step *step)
{
    const pf_node *node = step->node;
    bool free = reads_no_data(solver, node);
    for (; solver->holes_noted < solver->holes.count; solver->holes_noted++) {
        pf_quantity *hole = solver->holes.items[solver->holes_noted];
        if (!free)
            *pf_map_slot_bytes(solver->arena, &solver->data_holes, &hole->variable.term->variable,
                               sizeof(size_t)) = hole;
    }
    bool scales = pf_node_is(node, "Div") || pf_node_is(node, "Mul");
    bool may_overrun = free && pf_starts_with(node->proto->op_type, "Gather") &&
                       !pf_in(step, 1)->items && pf_type_changes(solver, pf_in(step, 1));
    bool doubtful =
        solver->turn.repair.verdict != PF_FORCED || pf_node_is(node, "CumSum") || may_overrun;
    for (size_t slot = 0; free && !measures(node) && slot < step->proto->n_input; slot++) {
        const pf_notes *earlier =
            node->inputs[slot] ? &solver->notes[node->inputs[slot]->id] : &(pf_notes){0};
        doubtful =
            doubtful || earlier->doubtful || (scales && is_traced_side(solver, pf_in(step, slot)));
        may_overrun = may_overrun || earlier->may_overrun;
    }
    for (size_t slot = 0; slot < step->proto->n_output; slot++) {
        if (!node->outputs[slot])
            continue;
        solver->notes[node->outputs[slot]->id].free_of_data = free;
        solver->notes[node->outputs[slot]->id].doubtful = free && doubtful;
        solver->notes[node->outputs[slot]->id].may_overrun = may_overrun;
    }
}
