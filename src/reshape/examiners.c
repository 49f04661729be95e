/* Which nodes may hold a traced size, and what examines each. */
#include "reshape/fit.h"
#include "reshape/solver.h"
#include "shape/declare.h"

static const struct examination {
    const char *op_type;
    pf_examiner *examine;
} examinations[] = {
    {"Resize", pf_examine_resize},
    {"Upsample", pf_examine_resize},
    {"MaxUnpool", pf_examine_target},
    {"Col2Im", pf_examine_target},
    {"AffineGrid", pf_examine_target},
    {"Expand", pf_examine_expand},
    {"Tile", pf_examine_expand},
    {"ConstantOfShape", pf_examine_expand},
    {"Concat", pf_examine_concat},
    {"GRU", pf_examine_recurrent},
    {"LSTM", pf_examine_recurrent},
    {"RNN", pf_examine_recurrent},
    {"Reshape", pf_examine_reshape},
    {"Flatten", pf_examine_flatten},
    {"Squeeze", pf_examine_squeeze},
    {"Slice", pf_examine_shift},
    {"Split", pf_examine_split},
    {"SplitToSequence", pf_examine_split},
    {"Gather", pf_examine_lookup},
    {"GatherElements", pf_examine_lookup},
    {"GatherND", pf_examine_lookup},
    {"GridSample", pf_examine_sampling},
    {"Scatter", pf_examine_index_table},
    {"ScatterElements", pf_examine_index_table},
    {"ScatterND", pf_examine_index_table},
    {"TopK", pf_examine_top_k},
    {"NonMaxSuppression", pf_examine_suppression},
    {"Pad", pf_examine_pad},
    {"Conv", pf_examine_projection},
    {"MatMul", pf_examine_projection},
    {"ConvInteger", pf_examine_conv},
    {"QLinearConv", pf_examine_conv},
    {"ConvTranspose", pf_examine_conv_transpose},
    {"Add", pf_examine_arithmetic},
    {"Clip", pf_examine_arithmetic},
    {"Div", pf_examine_arithmetic},
    {"Min", pf_examine_arithmetic},
    {"Mod", pf_examine_arithmetic},
    {"Mul", pf_examine_arithmetic},
    {"Sub", pf_examine_arithmetic},
    {"Max", pf_examine_broadcast},
    {"Where", pf_examine_broadcast},
    {"Sum", pf_examine_broadcast},
    {"Pow", pf_examine_broadcast},
    {"Equal", pf_examine_broadcast},
    {"Less", pf_examine_broadcast},
    {"LessOrEqual", pf_examine_broadcast},
    {"Greater", pf_examine_broadcast},
    {"GreaterOrEqual", pf_examine_broadcast},
    {"And", pf_examine_broadcast},
    {"Or", pf_examine_broadcast},
};

pf_map pf_index_examiners(pf_arena *arena)
{
    pf_map examiners = {0};
    for (size_t i = 0; i < PF_COUNT(examinations); i++)
        *pf_map_slot(arena, &examiners, examinations[i].op_type) = (void *)&examinations[i];
    return examiners;
}

pf_examiner *pf_examiner_of(const pf_map *examiners, const char *op_type)
{
    const struct examination *found = pf_map_get(examiners, pf_or_empty(op_type));
    return found ? found->examine : NULL;
}

bool pf_meets_tables(pf_examiner *examine)
{
    return examine == pf_examine_arithmetic || examine == pf_examine_broadcast ||
           examine == pf_examine_concat;
}

/* A single number or a table; one number for each channel holds no size. */
static bool has_telling_constant(const pf_node *node)
{
    for (size_t i = 0; i < node->proto->n_input; i++) {
        const pf_value *input = node->inputs[i];
        if (!input || !input->type || (input->is_input && !input->initializer) ||
            (input->producer && !pf_node_is(input->producer, "Constant") && !input->type->items))
            continue;
        const pf_type *type = input->type;
        if (type->count == 1 || (type->rank > 0 && !pf_dim_is(type->dims[type->rank - 1], 1)))
            return true;
    }
    return false;
}

static bool may_hold_leak(const pf_map *examiners, const pf_node *node)
{
    pf_examiner *examine = pf_examiner_of(examiners, node->proto->op_type);
    if (!examine || examine == pf_examine_conv || examine == pf_examine_projection ||
        examine == pf_examine_flatten)
        return false;
    return !pf_meets_tables(examine) || has_telling_constant(node);
}

bool pf_may_hold_leaks(const pf_graph *graph, const pf_sites *sites)
{
    for (size_t i = 0; i < sites->count; i++)
        if (sites->items[i]->origin != PF_ORIGIN_UNREADABLE &&
            pf_kernel_may_be_computed(sites->items[i]))
            return true;
    const pf_map examiners = pf_index_examiners(graph->arena);
    /* From the end, where most networks flatten or resize. */
    for (size_t i = 0; i < graph->scopes.count; i++)
        for (const pf_node *node = graph->scopes.items[i]->last; node; node = node->previous)
            if (may_hold_leak(&examiners, node))
                return true;
    return false;
}

static bool is_plain(const pf_type *type)
{
    bool has_varying_items = type->items && !pf_type_is_constant(type);
    return pf_type_is_static(type) && !has_varying_items && !type->parts;
}

static bool is_as_before(const pf_solver *solver, const pf_value *value)
{
    const pf_type *type = value->type, *old = pf_old_type(solver, value);
    const pf_notes *notes = &solver->notes[value->id];
    return type && is_plain(type) && type->rank == old->rank &&
           (type == old || memcmp(type->dims, old->dims, type->rank * sizeof(pf_dim)) == 0) &&
           !notes->sum && !notes->loose && !notes->doubtful;
}

static bool is_counted_right(const pf_site *site)
{
    return site->origin == PF_ORIGIN_PLAIN && site->nodes.count == 1 &&
           !pf_has_extra_window(&site->pool);
}

bool pf_keep_types(void *context, pf_node *node)
{
    pf_solver *solver = context;
    if (!solver->leaks || node->scope != node->scope->graph->main || node->callee ||
        node->subscopes.count > 0 || node->proto->n_output != 1)
        return false;
    pf_value *output = node->outputs[0];
    if (!output || !solver->from_input[output->id] || !is_plain(pf_old_type(solver, output)))
        return false;
    for (size_t i = 0; i < node->proto->n_input; i++)
        if (node->inputs[i] && !is_as_before(solver, node->inputs[i]))
            return false;
    const pf_site *site = solver->site_of[node->id];
    if (site ? !is_counted_right(site) : may_hold_leak(&solver->examiners, node))
        return false;
    output->type = pf_old_type(solver, output);
    solver->clock++;
    return true;
}
