/* Follows one round of inference, node by node. */
#include "reshape/solver.h"
#include "shape/declare.h"

/* The inner constants of a pool are its form's business. */
static bool is_exempt(const pf_solver *solver, const pf_step *step)
{
    return pf_is_kept(solver, step->node) || solver->site_of[step->node->id];
}

static void before(void *context, pf_step *step)
{
    pf_solver *solver = context;
    const pf_site *site = solver->site_of[step->node->id];
    solver->step = step;
    solver->clock++;
    solver->visits[step->node->id]++;
    if (site && site->pool.node == step->node && !pf_is_kept(solver, step->node))
        pf_examine_pool(solver, step);
    if (is_exempt(solver, step) || !step->understood || step->node->callee ||
        !pf_is_standard_domain(step->proto->domain))
        return;
    pf_examiner *examine = pf_examiner_of(&solver->examiners, step->proto->op_type);
    if (examine)
        examine(solver, step);
}

static bool has_unknown_size(const pf_type *type)
{
    for (size_t i = 0; i < type->rank; i++)
        if (pf_dim_is_opaque(type->dims[i]))
            return true;
    return !type->ranked && !type->parts;
}

static bool has_unknown_item(const pf_type *type)
{
    for (size_t i = 0; i < type->count; i++)
        if (pf_dim_is_opaque(type->items[i]))
            return true;
    return false;
}

/* The first input with a size that changes, or may. */
static const pf_value *changing_input(pf_solver *solver, const pf_step *step)
{
    for (size_t i = 0; i < step->proto->n_input; i++)
        if (pf_is_loose_input(solver, i) || pf_type_changes(solver, pf_in(step, i)))
            return step->node->inputs[i];
    for (size_t i = 0; i < step->node->captures.count; i++) {
        const pf_value *captured = step->node->captures.items[i];
        if (solver->notes[captured->id].loose ||
            (captured->type && pf_type_changes(solver, captured->type)))
            return captured;
    }
    return NULL;
}

static pf_type *own_output(pf_step *step, size_t slot)
{
    const pf_type *type = step->outputs[slot] ? step->outputs[slot] : &pf_any_type;
    pf_type *own = pf_type_like(step->algebra, type, type->element);
    step->outputs[slot] = own;
    return own;
}

static void override_sizes(const pf_turn *turn, pf_step *step)
{
    for (size_t axis = 0; step->proto->n_output > 0 && axis < PF_MAX_RANK; axis++)
        if (turn->resized[axis] && step->outputs[0] && axis < step->outputs[0]->rank)
            own_output(step, 0)->dims[axis] = turn->sizes[axis];
}

/* A size that was known, but has no expression, becomes a variable that is read at run time. */
static void measure(pf_solver *solver, pf_step *step, size_t slot, bool varies)
{
    const pf_value *value = step->node->outputs[slot];
    const pf_type *old = pf_old_type(solver, value);
    if (!old->ranked)
        return;
    if (!step->outputs[slot] || !step->outputs[slot]->ranked)
        step->outputs[slot] = pf_type_new(step->algebra, old->element, old->rank, NULL);
    pf_type *type = own_output(step, slot);
    for (size_t axis = 0; type->rank == old->rank && axis < type->rank; axis++) {
        if (!pf_dim_is_opaque(type->dims[axis]) || old->dims[axis].term)
            continue;
        type->dims[axis] = old->dims[axis];
        if (!varies || solver->leaks)
            continue;
        pf_quantity *size =
            pf_quantity_at(solver, (slot + 1) * PF_MAX_LIST + axis, old->dims[axis].offset);
        pf_quantity_aim(solver, size, value, axis, 0);
        size->traced = true;
        type->dims[axis] = size->variable;
    }
}

static void follow_unknown_sizes(pf_solver *solver, pf_step *step)
{
    bool looked = false;
    const pf_value *cause = NULL;
    for (size_t slot = 0; slot < step->proto->n_output; slot++) {
        const pf_value *value = step->node->outputs[slot];
        const pf_type *type = step->outputs[slot] ? step->outputs[slot] : &pf_any_type;
        if (!value || !(has_unknown_size(type) || has_unknown_item(type)))
            continue;
        cause = looked ? cause : changing_input(solver, step);
        looked = true;
        if (has_unknown_size(type))
            measure(solver, step, slot, cause != NULL);
        /* One refusal is enough for all that follows from it. */
        bool refused = cause && !step->understood && !is_exempt(solver, step) && !solver->leaks;
        type = step->outputs[slot] ? step->outputs[slot] : &pf_any_type;
        solver->notes[value->id].loose = cause && !refused && !solver->leaks &&
                                         (has_unknown_size(type) || has_unknown_item(type));
        if (refused)
            pf_refuse(solver,
                      "the size of '%s' changes, and poolfix does not know what %s makes of it",
                      cause->name, pf_or_empty(step->proto->op_type));
    }
}

/* The TorchScript exporter folds ONNX's count of windows into constants; dynamo has its own. */
static void suspect_leak(pf_solver *solver, pf_step *step, size_t slot)
{
    const pf_value *value = step->node->outputs[slot];
    const pf_pool *pool = value ? value->pool : NULL;
    if (!pool || !pool->input->type || !step->outputs[slot])
        return;
    const pf_type *input = pool->input->type, *real = pf_old_type(solver, value);
    pf_type *own = NULL;
    for (size_t i = 0; i < pool->intent.rank && input->rank == pool->intent.rank + 2; i++) {
        size_t axis = pf_tensor_axis(&pool->operand, i);
        int64_t size = pf_traced(input->dims[axis]);
        if (size < 1 || real->rank != input->rank || real->dims[axis].term)
            continue;
        int64_t believed = pf_onnx_window_count(&pool->intent, i, size);
        if (believed == pf_traced(step->outputs[slot]->dims[axis]))
            continue;
        pf_quantity *count = pf_quantity_at(solver, PF_MAX_LIST + PF_MAX_RANK + axis, believed);
        pf_quantity_aim(solver, count, value, axis, real->dims[axis].offset);
        count->traced = true;
        own = own ? own : own_output(step, slot);
        own->dims[axis] = count->variable;
        if (!solver->plan->origin)
            solver->plan->origin =
                pf_format(solver->arena, "the window too many that the exporter counted in '%s'",
                          pf_node_label(pool->node));
    }
}

static void after(void *context, pf_step *step)
{
    pf_solver *solver = context;
    solver->step = step;
    override_sizes(&solver->turn, step);
    follow_unknown_sizes(solver, step);
    for (size_t slot = 0; solver->leaks && slot < step->proto->n_output; slot++)
        suspect_leak(solver, step, slot);
    if (solver->final)
        pf_note_sums(solver, step);
    if (solver->final && !solver->leaks && !is_exempt(solver, step))
        pf_doubt_fixed_image(solver, step);
    if (!solver->leaks)
        pf_note_tables(solver, step);
    pf_finish_turn(solver);
    if (solver->final && pf_node_output(step->node, 0) && step->outputs[0] &&
        !pf_is_free_of_data(solver, step->node->outputs[0]))
        pf_see(solver, step->node->outputs[0], step->outputs[0]);
}

/* The operand with this size, for a message. Constants come first. */
static const char *holder_of(pf_solver *solver, const pf_step *step, int64_t size)
{
    for (int constants = 1; constants >= 0; constants--) {
        for (size_t slot = 0; slot < step->proto->n_input; slot++) {
            const pf_type *type = pf_in(step, slot);
            for (size_t i = 0; i < type->rank; i++)
                if (pf_dim_is(type->dims[i], size) &&
                    pf_is_constant_input(solver, slot) == constants)
                    return pf_format(
                        solver->arena, "%s '%s' (%s)", constants ? "the constant" : "its input",
                        step->node->inputs[slot]->name, pf_type_text(type, solver->arena));
        }
    }
    return "it";
}

static bool has_constant_of_size(const pf_solver *solver, const pf_step *step, int64_t size)
{
    for (size_t slot = 0; slot < step->proto->n_input; slot++)
        for (size_t i = 0; pf_is_constant_input(solver, slot) && i < pf_in(step, slot)->rank; i++)
            if (pf_dim_is(pf_in(step, slot)->dims[i], size))
                return true;
    return false;
}

static void check_fixed_size(pf_solver *solver, pf_step *step, int64_t fixed, pf_dim other)
{
    if (solver->turn.repair.verdict == PF_BEYOND_REPAIR)
        return;
    if (!pf_dim_is_opaque(other)) {
        if (pf_changes(solver, other))
            pf_refuse(solver, "%s needs a size of %" PRId64 ", which would become %s",
                      holder_of(solver, step, fixed), fixed,
                      pf_dim_text(solver->plan, pf_at_new_size(solver, other)));
        else if (pf_places_move(solver, other) && has_constant_of_size(solver, step, fixed))
            pf_refuse(solver,
                      "%s has an entry for each of %" PRId64 " places, which would be other places",
                      holder_of(solver, step, fixed), fixed);
        return;
    }
    for (size_t slot = 0; slot < step->proto->n_input && slot < PF_MAX_LIST; slot++)
        if (pf_is_loose_input(solver, slot))
            pf_refuse(solver,
                      "%s needs a size of %" PRId64 ", but that of '%s' depends on the data",
                      holder_of(solver, step, fixed), fixed, step->node->inputs[slot]->name);
}

static void note_constraint(pf_solver *solver, const pf_step *step, pf_dim left, pf_dim right)
{
    pf_plan *plan = solver->plan;
    if (plan->constrained || pf_dim_is_opaque(left) || pf_dim_is_opaque(right) ||
        !(pf_changes(solver, left) || pf_changes(solver, right)))
        return;
    const char *first = pf_dim_text(plan, pf_at_new_size(solver, left));
    const char *second = pf_dim_text(plan, pf_at_new_size(solver, right));
    if (pf_equal(first, second))
        return;
    plan->constrained = step->node;
    plan->constraint = pf_format(solver->arena, "%s equals %s", first, second);
}

static pf_dim simpler(pf_dim left, pf_dim right)
{
    if (!left.term || !right.term)
        return left.term ? right : left;
    if (left.term->opaque != right.term->opaque)
        return left.term->opaque ? right : left;
    if (left.term->variable != right.term->variable)
        return left.term->variable < right.term->variable ? left : right;
    return left.term->weight <= right.term->weight ? left : right;
}

/* Whether an operand that may be a table has this size. A bias has one axis, and is none. */
static bool is_size_of_table(const pf_solver *solver, const pf_step *step, pf_dim size)
{
    bool found = false;
    for (size_t slot = 0; slot < step->proto->n_input; slot++) {
        const pf_type *type = pf_in(step, slot);
        bool baked = pf_is_constant_input(solver, slot) ||
                     (!size.term && pf_is_free_of_data(solver, step->node->inputs[slot]));
        for (size_t i = 0; baked && type->rank > 1 && i < type->rank; i++)
            found = found || pf_dim_equal(type->dims[i], size);
    }
    return found && !solver->leaks && !is_exempt(solver, step) &&
           pf_meets_tables(pf_examiner_of(&solver->examiners, step->proto->op_type));
}

static pf_dim equate(void *context, pf_step *step, pf_dim left, pf_dim right, bool broadcast)
{
    pf_solver *solver = context;
    int64_t first = pf_traced(left), second = pf_traced(right);
    if (first != second && broadcast && (first == 1 || second == 1))
        return first == 1 ? right : left;
    if (first != second && first >= 0 && second >= 0) {
        if (!solver->leaks && !step->conditional && !is_exempt(solver, step) &&
            pf_was_fixed(solver, left) && pf_was_fixed(solver, right))
            pf_refuse(solver,
                      "its sizes %" PRId64 " and %" PRId64
                      " do not match even now, so the model was traced at another size",
                      first, second);
        return simpler(left, right);
    }
    /* The data may settle a table's size, but not the other way round. */
    bool left_yields = right.term && is_size_of_table(solver, step, left);
    bool right_yields = left.term && is_size_of_table(solver, step, right);
    pf_dim result = left_yields == right_yields ? simpler(left, right) : left_yields ? right : left;
    bool left_is_later = pf_dim_variable(left) > pf_dim_variable(right);
    bool binds_data = (left_yields != right_yields && left_is_later == right_yields) ||
                      pf_table_would_settle(solver, left_is_later ? left : right);
    if (!solver->final && first >= 0 && first == second && !binds_data)
        pf_bind(solver, left, right, broadcast);
    if (!solver->final || is_exempt(solver, step))
        return result;
    if (left.term && right.term)
        note_constraint(solver, step, left, right);
    else
        check_fixed_size(solver, step, (left.term ? right : left).offset, left.term ? left : right);
    return result;
}

static const pf_type *input_type(void *context, const pf_value *input)
{
    const pf_solver *solver = context;
    return solver->input_types[input->id];
}

bool pf_run_round(pf_solver *solver, pf_error *error)
{
    pf_graph *graph = solver->task->graph;
    solver->examiners = pf_index_examiners(solver->arena);
    memset(solver->visits, 0, graph->node_count * sizeof *solver->visits);
    memset(solver->notes, 0, graph->value_count * sizeof *solver->notes);
    solver->factors = solver->summands = solver->literals = (pf_map){0};
    solver->progressed = false;
    const pf_observer observer = {solver, input_type, pf_keep_types, before, after, equate};
    if (!pf_infer_observed(graph, solver->algebra, &observer, error))
        return false;
    if (solver->final && !solver->leaks)
        pf_finish_tables(solver);
    return true;
}
