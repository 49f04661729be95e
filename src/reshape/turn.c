/* Gathers what is found at one node into a repair. */
#include "reshape/solver.h"

bool pf_is_kept(const pf_solver *solver, const pf_node *node)
{
    return solver->task->kept && solver->task->kept[node->id];
}

bool pf_is_constant_input(const pf_solver *solver, size_t slot)
{
    const pf_value *input = pf_node_input(solver->step->node, slot);
    return input && !solver->from_input[input->id];
}

bool pf_is_loose_input(const pf_solver *solver, size_t slot)
{
    const pf_value *input = pf_node_input(solver->step->node, slot);
    return input && solver->notes[input->id].loose;
}

const pf_type *pf_old_type(const pf_solver *solver, const pf_value *value)
{
    if (!value)
        return &pf_any_type;
    const pf_type *type = value->producer ? solver->old_types[value->id] : value->type;
    return type ? type : &pf_any_type;
}

pf_edit *pf_edit_list(pf_solver *solver, const char *role, size_t slot, const pf_list *was,
                      const pf_list *now)
{
    pf_edit *edit = PF_NEW(solver->arena, pf_edit);
    *edit = (pf_edit){.role = role, .slot = slot, .element = PF_INT64, .was = *was, .now = *now};
    if (pf_in(solver->step, slot)->element == PF_INT32)
        edit->element = PF_INT32;
    if (slot < PF_LIST_SLOTS)
        solver->step->replaced[slot] = &edit->now;
    PF_PUSH(solver->arena, &solver->turn.repair.edits, edit);
    return edit;
}

pf_edit *pf_edit_number(pf_solver *solver, const char *role, size_t slot, int64_t was, pf_dim now)
{
    pf_edit *edit = pf_edit_list(solver, role, slot, &(pf_list){true, true, 1, {pf_number(was)}},
                                 &(pf_list){true, true, 1, {now}});
    edit->kind = PF_EDIT_NUMBER;
    edit->element = pf_in(solver->step, slot)->element;
    edit->rank = pf_in(solver->step, slot)->rank;
    return edit;
}

void pf_set_size(pf_solver *solver, size_t axis, pf_dim size)
{
    if (axis >= PF_MAX_RANK)
        return;
    solver->turn.resized[axis] = true;
    solver->turn.sizes[axis] = size;
}

/* The first word on the gravest verdict stands. */
static void PF_PRINTF(4, 0) rule(pf_solver *solver, pf_verdict verdict, const char **text,
                                 const char *format, va_list arguments)
{
    pf_repair *repair = &solver->turn.repair;
    if (!solver->final || verdict < repair->verdict || (verdict == repair->verdict && *text))
        return;
    pf_text words = {.arena = solver->arena};
    pf_text_vformat(&words, format, arguments);
    repair->verdict = verdict;
    *text = pf_text_string(&words);
}

pf_dim pf_guess(pf_solver *solver, pf_dim size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (solver->final && pf_changes(solver, size))
        rule(solver, PF_GUESSED, &solver->turn.repair.reason, format, arguments);
    va_end(arguments);
    return size;
}

void pf_guess_literal(pf_solver *solver, pf_dim beside, const char *format, ...)
{
    bool may_change = pf_dim_is_opaque(beside) && !solver->leaks;
    if (!solver->final || !(may_change || pf_changes(solver, beside)))
        return;
    va_list arguments;
    va_start(arguments, format);
    rule(solver, PF_GUESSED, &solver->turn.repair.problem, format, arguments);
    va_end(arguments);
    solver->turn.reported = true;
}

void pf_refuse(pf_solver *solver, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    rule(solver, PF_BEYOND_REPAIR, &solver->turn.repair.problem, format, arguments);
    va_end(arguments);
    solver->turn.reported = true;
}

static bool lists_equal(const pf_list *left, const pf_list *right)
{
    for (size_t i = 0; i < left->count; i++)
        if (!pf_dim_equal(left->items[i], right->items[i]))
            return false;
    return left->count == right->count;
}

static const char *traced_text(pf_solver *solver, const pf_edit *edit)
{
    pf_list traced = edit->was;
    for (size_t i = 0; i < traced.count; i++) {
        const pf_quantity *input = pf_quantity_of(solver->plan, traced.items[i].term);
        int64_t example;
        if ((!input || input->traced) && pf_dim_example(traced.items[i], &example))
            traced.items[i] = pf_number(example);
    }
    if (!pf_edit_is_one_number(edit))
        return pf_list_text(solver->plan, &traced);
    return pf_format(solver->arena, "%s%s", edit->kind == PF_EDIT_RECIPROCAL ? "1/" : "",
                     pf_dim_text(solver->plan, traced.items[0]));
}

/* Reads the edits at the new size, and drops those that change nothing there. */
static void finish_edits(pf_solver *solver, pf_repair *repair, bool all)
{
    pf_text problem = {.arena = solver->arena};
    size_t kept = 0;
    for (size_t i = 0; i < repair->edits.count; i++) {
        pf_edit *edit = repair->edits.items[i];
        if (edit->kind == PF_EDIT_TABLE) {
            repair->edits.items[kept++] = edit;
            continue;
        }
        const char *traced = traced_text(solver, edit);
        for (size_t j = 0; j < edit->now.count; j++) {
            edit->was.items[j] = pf_at_new_size(solver, edit->was.items[j]);
            edit->now.items[j] = pf_at_new_size(solver, edit->now.items[j]);
        }
        if (!all && lists_equal(&edit->was, &edit->now))
            continue;
        pf_text_format(&problem, "%s%s=%s", problem.length > 0 ? ", " : "", edit->role, traced);
        repair->edits.items[kept++] = edit;
    }
    repair->edits.count = kept;
    if (problem.length > 0 && repair->verdict != PF_BEYOND_REPAIR)
        repair->problem = problem.bytes;
}

static bool repairs_agree(const pf_repair *first, const pf_repair *second)
{
    size_t count = first ? first->edits.count : 0;
    if (count != (second ? second->edits.count : 0) ||
        (first ? first->site : NULL) != (second ? second->site : NULL))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!lists_equal(&first->edits.items[i]->now, &second->edits.items[i]->now) ||
            first->edits.items[i]->table != second->edits.items[i]->table)
            return false;
    return !first || !first->site || pf_intent_equal(&first->intent, &second->intent);
}

/* A node in a function or a loop has one set of constants for all its visits. */
static void record(pf_solver *solver, pf_node *node, const pf_repair *found)
{
    pf_repair **known = &solver->repair_of[node->id];
    bool clash = solver->visits[node->id] > 1 && !repairs_agree(*known, found);
    if (!*known && (found || clash)) {
        *known = PF_NEW(solver->arena, pf_repair);
        PF_PUSH(solver->arena, &solver->plan->repairs, *known);
    }
    if (found && (!(*known)->node || found->verdict > (*known)->verdict))
        **known = *found;
    if (clash && (*known)->verdict != PF_BEYOND_REPAIR)
        **known = (pf_repair){.node = node,
                              .verdict = PF_BEYOND_REPAIR,
                              .problem = "it runs at several sizes, which need other constants"};
}

void pf_finish_turn(pf_solver *solver)
{
    pf_turn *turn = &solver->turn;
    pf_repair *repair = &turn->repair;
    if (solver->final) {
        repair->node = solver->step->node;
        finish_edits(solver, repair, turn->rewritten);
        bool found = turn->reported || repair->edits.count > 0;
        record(solver, repair->node, found ? repair : NULL);
    }
    memset(turn, 0, offsetof(pf_turn, sizes));
}
