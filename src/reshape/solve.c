/* Sets up the variables, and runs the rounds. */
#include "reshape/fit.h"
#include "reshape/solver.h"
#include "shape/downstream.h"

enum {
    MAX_ROUNDS = 12,
    /* Axes that keep their size are followed too, lest one be taken for another that had the same.
     * Up to this size they are a batch or colours, which would only be taken for literals. */
    LARGEST_IGNORED_SIZE = 4,
    /* An axis that was dynamic gets a multiple of this as its example. It divides by the usual
     * strides and windows, and is no size that a constant would hold. */
    DYNAMIC_EXAMPLE = 6720,
};

static const pf_request *request_for(const pf_task *task, const pf_value *input)
{
    for (size_t i = 0; task->requests && i < task->requests->count; i++)
        if (task->requests->items[i].input == input)
            return &task->requests->items[i];
    return NULL;
}

static pf_dim input_size(pf_solver *solver, const pf_value *input, size_t axis, pf_dim old,
                         const pf_wanted_size *wanted)
{
    int64_t size = wanted ? wanted->size : old.term ? 0 : old.offset;
    if (pf_dim_is(old, size) && (solver->leaks || size <= LARGEST_IGNORED_SIZE))
        return old;
    pf_quantity *quantity =
        pf_quantity_new(solver, old.term ? DYNAMIC_EXAMPLE * (int64_t)(axis + 1) : old.offset);
    pf_quantity_aim(solver, quantity, input, axis, size);
    quantity->traced = !old.term;
    quantity->name = wanted ? wanted->name : NULL;
    return quantity->variable;
}

/* Returns whether a traced size changes. */
static bool set_inputs(pf_solver *solver)
{
    const pf_scope *main = solver->task->graph->main;
    pf_text origin = {.arena = solver->arena};
    pf_values fed = {0};
    for (size_t i = 0; i < main->inputs.count; i++) {
        pf_value *input = main->inputs.items[i];
        const pf_request *request = request_for(solver->task, input);
        if (input->initializer)
            continue;
        const pf_type *old = input->type;
        pf_type *type = pf_type_like(solver->algebra, old, old->element);
        for (size_t axis = 0; axis < type->rank; axis++)
            type->dims[axis] = input_size(solver, input, axis, old->dims[axis],
                                          request ? &request->sizes[axis] : NULL);
        solver->input_types[input->id] = type;
        PF_PUSH(solver->arena, &fed, input);
        if (!pf_type_changes(solver, type))
            continue;
        PF_PUSH(solver->arena, &solver->inputs, input);
        pf_text_format(&origin, "%s'%s' at %s", origin.length > 0 ? " and " : "tracing ",
                       input->name, pf_type_text(old, solver->arena));
    }
    solver->from_input = pf_mark_downstream(solver->task->graph, &fed, NULL, solver->arena);
    solver->plan->origin = origin.bytes;
    return origin.length > 0;
}

/* Also undoes the guesses at intents that a round has left on the values. */
static void index_sites(pf_solver *solver)
{
    for (size_t i = 0; i < solver->task->sites->count; i++) {
        pf_site *site = solver->task->sites->items[i];
        if (site->origin == PF_ORIGIN_UNREADABLE && !site->stand_in)
            continue;
        solver->site_of[site->pool.node->id] = site;
        for (size_t j = 0; j < site->nodes.count; j++)
            if (!solver->site_of[site->nodes.items[j]->id])
                solver->site_of[site->nodes.items[j]->id] = site;
        if (site->stand_in)
            continue;
        site->pool.output->pool = &site->pool;
        if (site->pool.indices)
            site->pool.indices->pool = &site->pool;
    }
}

static bool run_rounds(pf_solver *solver, pf_error *error)
{
    size_t first_tick = solver->clock + 1;
    for (int round = 0; !solver->final; round++) {
        solver->final = round == MAX_ROUNDS || (round > 0 && !solver->progressed);
        solver->clock = first_tick;
        /* A hole that the final round does not open again was a literal after all. */
        for (size_t i = 0; solver->final && i < solver->holes.count; i++)
            solver->holes.items[i]->filling =
                pf_number(solver->holes.items[i]->variable.term->example);
        index_sites(solver);
        pf_follow_aten_intents(solver->task->sites, false);
        if (!pf_run_round(solver, error))
            return false;
    }
    index_sites(solver);
    return true;
}

pf_plan *pf_plan_repairs(const pf_task *task, pf_error *error)
{
    const pf_graph *graph = task->graph;
    pf_arena *arena = graph->arena;
    pf_plan *plan = PF_NEW(arena, pf_plan);
    plan->algebra.arena = arena;
    pf_solver solver = {
        .task = task,
        .plan = plan,
        .algebra = &plan->algebra,
        .arena = arena,
        .leaks = !task->requests,
        .old_types = PF_NEW_ARRAY(arena, const pf_type *, graph->value_count),
        .input_types = PF_NEW_ARRAY(arena, const pf_type *, graph->value_count),
        .notes = PF_NEW_ARRAY(arena, pf_notes, graph->value_count),
        .site_of = PF_NEW_ARRAY(arena, pf_site *, graph->node_count),
        .visits = PF_NEW_ARRAY(arena, size_t, graph->node_count),
        .repair_of = PF_NEW_ARRAY(arena, pf_repair *, graph->node_count),
    };
    const pf_values all = pf_all_values(graph, arena);
    for (size_t i = 0; i < all.count; i++)
        solver.old_types[all.items[i]->id] = all.items[i]->type;
    if ((set_inputs(&solver) || solver.leaks) && !run_rounds(&solver, error))
        return NULL;
    for (size_t i = 0; i < all.count; i++)
        all.items[i]->type = solver.old_types[all.items[i]->id];
    return plan;
}
