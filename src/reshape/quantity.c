/* Variables: what they stand for, their old and new values, and the binding of holes. */
#include "reshape/solver.h"

enum {
    SAMPLED_SIZES = 64 /* in a row, so that a map at any usual stride is odd at one of them */
};

void pf_register_quantity(pf_plan *plan, const pf_term *term, pf_quantity *quantity)
{
    while (plan->quantities.count <= term->id)
        PF_PUSH(plan->algebra.arena, &plan->quantities, NULL);
    plan->quantities.items[term->id] = quantity;
}

pf_quantity *pf_quantity_of(const pf_plan *plan, const pf_term *term)
{
    return term && term->id < plan->quantities.count ? plan->quantities.items[term->id] : NULL;
}

static pf_quantity *new_quantity(pf_solver *solver, size_t number, int64_t example)
{
    pf_quantity *quantity = PF_NEW(solver->arena, pf_quantity);
    quantity->variable = quantity->target = quantity->filling =
        pf_variable(solver->algebra, number, example);
    pf_register_quantity(solver->plan, quantity->variable.term, quantity);
    return quantity;
}

pf_quantity *pf_quantity_new(pf_solver *solver, int64_t example)
{
    return new_quantity(solver, ++solver->clock, example);
}

pf_quantity *pf_quantity_at(pf_solver *solver, size_t index, int64_t example)
{
    size_t id = solver->step->node->id;
    const size_t key[] = {id, solver->visits[id], index, (size_t)example};
    pf_quantity *quantity = pf_map_get_bytes(&solver->variables, key, sizeof key);
    if (!quantity) {
        quantity = new_quantity(solver, solver->clock * PF_MAX_LIST + index % PF_MAX_LIST, example);
        *pf_map_slot_bytes(solver->arena, &solver->variables,
                           pf_copy(solver->arena, key, 1, sizeof key), sizeof key) = quantity;
    }
    return quantity;
}

void pf_quantity_aim(pf_solver *solver, pf_quantity *quantity, const pf_value *value, size_t axis,
                     int64_t size)
{
    if (quantity->value)
        return;
    quantity->value = value;
    quantity->axis = axis;
    quantity->target = size > 0 ? pf_number(size) : pf_unknown(solver->algebra, 1);
    if (quantity->target.term)
        pf_register_quantity(solver->plan, quantity->target.term, quantity);
}

int64_t pf_traced(pf_dim dim)
{
    int64_t example;
    return pf_dim_example(dim, &example) && example >= 0 && example <= PF_MAX_SIZE ? example : -1;
}

static pf_dim look_up_target(void *context, pf_dim variable)
{
    return pf_quantity_of(context, variable.term)->target;
}

static pf_dim look_up_traced(void *context, pf_dim variable)
{
    const pf_quantity *quantity = pf_quantity_of(context, variable.term);
    return quantity->traced ? pf_number(variable.term->example) : quantity->target;
}

static pf_dim look_up_fixed(void *context, pf_dim variable)
{
    /* A hole that is still open stands for a number of the file. */
    const pf_quantity *quantity = pf_quantity_of(context, variable.term);
    return quantity->traced || quantity->is_hole ? pf_number(variable.term->example) : variable;
}

static pf_dim look_up_filling(void *context, pf_dim variable)
{
    return pf_quantity_of(context, variable.term)->filling;
}

pf_dim pf_at_new_size(pf_solver *solver, pf_dim dim)
{
    return pf_dim_substitute(solver->algebra, dim, look_up_target, solver->plan);
}

bool pf_changes(pf_solver *solver, pf_dim dim)
{
    return pf_dim_variable(dim) > 0 &&
           !pf_dim_equal(pf_at_new_size(solver, dim),
                         pf_dim_substitute(solver->algebra, dim, look_up_traced, solver->plan));
}

bool pf_was_fixed(pf_solver *solver, pf_dim dim)
{
    return !pf_dim_substitute(solver->algebra, dim, look_up_fixed, solver->plan).term;
}

typedef struct sample {
    const pf_plan *plan;
    int64_t beyond_traced;
} sample;

static pf_dim look_up_sample(void *context, pf_dim variable)
{
    const sample *at = context;
    pf_dim target = pf_quantity_of(at->plan, variable.term)->target;
    return target.term ? pf_number(pf_min(variable.term->example, PF_MAX_SIZE) + at->beyond_traced)
                       : target;
}

bool pf_turns_negative(pf_solver *solver, pf_dim dim)
{
    for (sample at = {solver->plan, 0}; at.beyond_traced < SAMPLED_SIZES; at.beyond_traced++) {
        pf_dim value = pf_dim_substitute(solver->algebra, dim, look_up_sample, &at);
        if (!value.term && value.offset < 0)
            return true;
    }
    return false;
}

bool pf_type_changes(pf_solver *solver, const pf_type *type)
{
    for (size_t i = 0; i < type->part_count; i++)
        if (pf_type_changes(solver, type->parts[i]))
            return true;
    for (size_t i = 0; i < type->rank + type->count; i++)
        if (pf_changes(solver, i < type->rank ? type->dims[i] : type->items[i - type->rank]))
            return true;
    return false;
}

bool pf_settled(pf_solver *solver, size_t index, int64_t example, pf_dim *size)
{
    pf_quantity *hole = pf_quantity_at(solver, index, example);
    if (!hole->is_hole)
        PF_PUSH(solver->arena, &solver->holes, hole);
    hole->is_hole = true;
    if (hole->is_bound)
        hole->filling =
            pf_dim_substitute(solver->algebra, hole->binding, look_up_filling, solver->plan);
    else if (solver->final)
        hole->filling = pf_number(example);
    *size = hole->filling;
    solver->opened[index] = hole;
    return hole->is_bound || !solver->final;
}

pf_dim pf_fill_hole(pf_solver *solver, size_t index, pf_dim size)
{
    return solver->opened[index]->filling = size;
}

/* A hole is bound only to what comes before it, so it can always be computed in its place. */
void pf_bind(pf_solver *solver, pf_dim left, pf_dim right, bool broadcast)
{
    bool left_is_later = pf_dim_variable(left) > pf_dim_variable(right);
    pf_dim later = left_is_later ? left : right, earlier = left_is_later ? right : left;
    pf_quantity *hole = pf_quantity_of(solver->plan, later.term);
    /* A constant with a batch of 1 can be stretched, and so forces nothing. */
    if (pf_dim_is(earlier, 1))
        return;
    if (!hole || !hole->is_hole || hole->is_bound || later.scale < 1 ||
        (hole->only_whole && !pf_dim_equal(later, hole->variable)) ||
        pf_dim_variable(earlier) == pf_dim_variable(later) ||
        (broadcast && pf_traced(later) == 1 && !hole->never_broadcast))
        return;
    pf_dim scaled = pf_dim_sub(solver->algebra, earlier, pf_number(later.offset));
    if (pf_dim_factors(scaled).coefficient % later.scale != 0)
        return;
    hole->binding = pf_dim_div(solver->algebra, scaled, pf_number(later.scale));
    hole->is_bound = solver->progressed = true;
}
