/* Gives the inputs new shapes: repairs what was baked, checks the result, and declares it. */
#include "pass/repairs.h"
#include "recognise/source.h"
#include "reshape/fit.h"
#include "reshape/mark.h"
#include "shape/declare.h"
#include "shape/downstream.h"

bool pf_read_requests(pf_run *run, const pf_words *shapes, pf_requests *requests, pf_error *error)
{
    for (size_t i = 0; i < shapes->count; i++)
        if (!pf_requests_parse(shapes->items[i], run->arena, requests, error))
            return false;
    if (pf_requests_resolve(requests, run->graph, error))
        return true;
    pf_error_prefix(error, "%s", run->model->name);
    return false;
}

void pf_restore_inputs(const pf_traced_inputs *traced)
{
    for (size_t i = 0; i < traced->count; i++)
        traced->items[i].info->type->tensor_type->shape = traced->items[i].declared;
}

static bool is_requested(const pf_requests *requests, const Onnx__ValueInfoProto *info)
{
    for (size_t i = 0; i < requests->count; i++)
        if (requests->items[i].input->as_input == info)
            return true;
    return false;
}

/* A traced input for which nothing else is asked goes to the shape that it declares. */
static void request_declared(pf_run *run, const pf_traced_inputs *traced, pf_requests *requests)
{
    for (size_t i = 0; i < traced->count; i++) {
        const pf_traced_input *input = &traced->items[i];
        if (!is_requested(requests, input->info))
            PF_PUSH(
                run->arena, requests,
                pf_request_of(pf_scope_find(run->graph->main, input->info->name), input->declared));
    }
}

static bool is_pinned(const pf_site *site, bool traced_size_changes)
{
    /* An ATen node says what it means at any size. */
    bool fragile = site->origin == PF_ORIGIN_BAKED_PADS ||
                   (site->origin == PF_ORIGIN_ADAPTIVE && site->flaw != PF_FLAW_NOT_STANDARD);
    return site->guess || (fragile && (traced_size_changes || site->flaw == PF_FLAW_BAKED_SIZE));
}

static bool pin_pool(pf_run *run, const pf_site *site)
{
    const char *problem = site->guess ? site->guess
                          : site->origin == PF_ORIGIN_ADAPTIVE
                              ? "this adaptive pool was written for the traced size"
                              : "ceil_mode was baked into end pads for the traced size";
    pf_finding *finding = pf_report_add(run->report, PF_CODE_BAKED_POOL,
                                        site->guess ? POOLFIX_LEVEL_WARNING : POOLFIX_LEVEL_ERROR,
                                        site->pool.node, "%s", problem);
    finding->guess = site->guess ? finding->message : NULL;
    if (site->guess && !site->guessed) {
        finding->level = POOLFIX_LEVEL_ERROR;
        finding->hint = site->advice ? pf_copy_string(run->report->arena, site->advice)
                                     : "the file does not settle this; --guess acts on it";
        return false;
    }
    finding->fixed = pf_pass_pin_site(run, site);
    if (finding->fixed)
        finding->fix = "write it anew for the new size";
    else
        finding->hint = "no form can express it";
    return finding->fixed;
}

bool pf_pin_dynamic_pools(pf_run *run, pf_error *error)
{
    size_t rewritten = run->report->pools_rewritten;
    for (size_t i = 0; i < run->sites.count; i++) {
        const pf_site *site = run->sites.items[i];
        site = site->stand_in ? site->stand_in : site;
        if (site->origin == PF_ORIGIN_ADAPTIVE && site->flaw == PF_FLAW_BAKED_SIZE &&
            !site->guess && !site->pool.node->removed)
            pin_pool(run, site);
    }
    run->report->pools_rewritten = rewritten;
    return !pf_has_edits(run) || pf_pass_analyse(run, error);
}

static bool *mark_affected(pf_run *run, const pf_requests *requests)
{
    pf_values inputs = {0};
    for (size_t i = 0; i < requests->count; i++)
        PF_PUSH(run->arena, &inputs, requests->items[i].input);
    return pf_mark_downstream(run->graph, &inputs, NULL, run->arena);
}

/* Some patterns can be recognised at the present size only. A record keeps their intent. */
static bool find_fragile_pools(pf_run *run, const pf_requests *requests, const pf_plan *plan,
                               pf_sites *fragile, pf_error *error)
{
    const bool *kept = pf_kept_nodes(run, error), *affected = mark_affected(run, requests);
    *fragile = (pf_sites){0};
    for (size_t i = 0; kept && i < run->sites.count; i++) {
        pf_site *site = run->sites.items[i];
        if (site->origin != PF_ORIGIN_UNREADABLE && !kept[site->pool.node->id] &&
            affected[site->pool.input->id] && is_pinned(site, plan->origin != NULL))
            PF_PUSH(run->arena, fragile, site);
    }
    return kept != NULL;
}

static bool pin_pools(pf_run *run, const pf_sites *fragile)
{
    bool possible = true;
    for (size_t i = 0; i < fragile->count; i++)
        if (!fragile->items[i]->pool.node->removed)
            possible = pin_pool(run, fragile->items[i]) && possible;
    run->report->pools_rewritten = 0; /* those are counted when they are fitted to the new size */
    return possible;
}

/* Every size that a repair may have changed too, such as that of an expanded constant. */
static void forget_declared_sizes(pf_run *run)
{
    pf_declarations all = pf_all_declarations(run->graph, run->arena);
    for (size_t i = 0; i < all.count; i++) {
        Onnx__TensorShapeProto *shape = pf_declared_shape(all.items[i].info);
        if (all.items[i].value->initializer)
            continue;
        for (size_t axis = 0; axis < shape->n_dim; axis++)
            pf_declare_dynamic(shape->dim[axis], NULL);
        all.items[i].value->scope->edited = true;
    }
}

/* From each dynamic size of an input to its name. */
static pf_map input_axis_names(pf_run *run)
{
    pf_map names = {0};
    for (size_t i = 0; i < run->graph->main->inputs.count; i++) {
        const pf_value *input = run->graph->main->inputs.items[i];
        const Onnx__TensorShapeProto *shape = pf_declared_shape(input->as_input);
        for (size_t axis = 0; shape && axis < shape->n_dim && axis < input->type->rank; axis++)
            if (shape->dim[axis]->value_case ==
                ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM)
                *pf_map_slot_bytes(run->arena, &names, &input->type->dims[axis], sizeof(pf_dim)) =
                    shape->dim[axis]->dim_param;
    }
    return names;
}

static void declare_sizes(pf_run *run)
{
    const pf_map names = input_axis_names(run);
    pf_declarations all = pf_all_declarations(run->graph, run->arena);
    for (size_t i = 0; i < all.count; i++) {
        const pf_type *type = all.items[i].value->type;
        if (!type || !type->ranked || all.items[i].value->initializer)
            continue;
        if (pf_declared_shape(all.items[i].info)->n_dim != type->rank)
            pf_declare_rank(all.items[i].info, type->rank, run->model->arena);
        Onnx__TensorShapeProto *shape = pf_declared_shape(all.items[i].info);
        for (size_t axis = 0; axis < type->rank; axis++) {
            const pf_dim *size = &type->dims[axis];
            if (size->term)
                pf_declare_dynamic(shape->dim[axis], pf_map_get_bytes(&names, size, sizeof *size));
            else
                pf_declare_size(shape->dim[axis], size->offset);
        }
    }
}

/* The same without losing the names of axes, for inputs that keep their shapes. */
static void correct_sizes(pf_run *run, bool repaired)
{
    pf_declarations all = pf_all_declarations(run->graph, run->arena);
    for (size_t i = 0; i < all.count; i++) {
        const pf_type *type = all.items[i].value->type;
        Onnx__TensorShapeProto *shape = pf_declared_shape(all.items[i].info);
        for (size_t axis = 0; type && type->rank == shape->n_dim && axis < type->rank; axis++) {
            int64_t declared;
            pf_dim size = type->dims[axis];
            if (!pf_declared_size(shape->dim[axis], &declared) || pf_dim_is(size, declared) ||
                (size.term && !repaired) || all.items[i].value->initializer)
                continue;
            if (size.term)
                pf_declare_dynamic(shape->dim[axis], NULL);
            else
                pf_declare_size(shape->dim[axis], size.offset);
            all.items[i].value->scope->edited = run->model->changed = true;
        }
    }
}

bool pf_refit(pf_run *run, const pf_traced_inputs *traced, pf_error *error)
{
    pf_requests requests = {0};
    pf_sites fragile;
    request_declared(run, traced, &requests);
    pf_plan *plan = pf_plan_for(run, &requests, error);
    if (!plan || !find_fragile_pools(run, &requests, plan, &fragile, error))
        return false;
    pf_checkpoint start = pf_checkpoint_of(run);
    pf_progress progress = pf_carry_out(run, plan, PF_CODE_BAKED_SIZE, PF_ALLOW_HARM);
    if (progress != PF_REPAIRED) {
        /* The pools need no guess, and are right whatever becomes of the constants. */
        requests.count = 0;
        if (!pf_take_back(run, start, progress, error))
            return false;
        request_declared(run, traced, &requests);
        if (!find_fragile_pools(run, &requests, plan, &fragile, error))
            return false;
    }
    pin_pools(run, &fragile);
    bool repaired = pf_has_edits(run);
    pf_restore_inputs(traced);
    if (!pf_pass_analyse(run, error))
        return false;
    if (progress != PF_REPAIRED)
        return true;
    /* Numbers that have turned out to be literals are not doubted again. */
    if (repaired || pf_find_suspects(run->graph, &run->sites).count > 0) {
        for (size_t i = 0; i < traced->count; i++)
            pf_mark_input(traced->items[i].info, true, run->model->arena);
        run->model->changed = true;
    }
    correct_sizes(run, repaired);
    return true;
}

static bool is_traced(const pf_traced_inputs *traced, const Onnx__ValueInfoProto *info)
{
    for (size_t i = 0; i < traced->count; i++)
        if (traced->items[i].info == info)
            return true;
    return false;
}

/* Returns whether the model is no longer the one that it was. */
static bool declare_inputs(pf_run *run, const pf_requests *requests, const pf_traced_inputs *traced)
{
    bool changed = pf_has_edits(run);
    pf_restore_inputs(traced);
    for (size_t i = 0; i < requests->count; i++)
        changed = pf_request_declare(&requests->items[i], run->model->arena) || changed;
    return changed;
}

/* Only where a later run would otherwise doubt the new constants, or repair them again. The
 * requests are of the earlier analysis, and so have the types from before the change. */
static void mark_inputs(pf_run *run, const pf_requests *requests, const pf_traced_inputs *traced)
{
    bool doubted = pf_find_suspects(run->graph, &run->sites).count > 0 ||
                   pf_find_misrounded_pads(run->graph).count > 0;
    if (traced->count == 0 && !doubted && !pf_may_leak(run))
        return;
    for (size_t i = 0; i < requests->count; i++) {
        const pf_value *input = requests->items[i].input;
        bool fitted =
            doubted || pf_type_is_static(input->type) || is_traced(traced, input->as_input);
        pf_mark_input(input->as_input, fitted, run->model->arena);
    }
}

static bool check_result(pf_run *run, bool may_be_stale, pf_error *error)
{
    const char *hint = may_be_stale
                           ? "if the model was exported with another shape, name that with "
                             "--traced-shape; else the network may need another size"
                           : "the network may need another size, such as a multiple of its "
                             "stride";
    bool faulty;
    if (!pf_report_conflicts(run, "new", hint, &faulty, error))
        return false;
    hint = may_be_stale ? hint : "give that axis a number, or export the model again";
    if (!faulty && !pf_report_limit(run, hint, &faulty, error))
        return false;
    run->report->refused |= faulty;
    return true;
}

static bool rebuilds_a_table(const pf_plan *plan)
{
    for (size_t i = 0; i < plan->repairs.count; i++)
        for (size_t j = 0; j < plan->repairs.items[i]->edits.count; j++)
            if (plan->repairs.items[i]->edits.items[j]->kind == PF_EDIT_TABLE)
                return true;
    return false;
}

bool pf_pass_computed_tables(pf_run *run, pf_error *error)
{
    (void)error;
    for (size_t i = 0; run->computes_tables && i < run->report->findings.count; i++) {
        pf_finding *finding = run->report->findings.items[i];
        if (finding->fixed || finding->level != POOLFIX_LEVEL_ERROR || !finding->deviations.count)
            continue;
        finding->hint = "a fixed size gets its tables as constants, which need no Shape";
        run->report->refused = true;
    }
    return true;
}

/* Only a dynamic size may cost a target. A static one can make a Pad negative, or a Resize round
 * otherwise, which is mended. */
static void keep_loaders(pf_run *run)
{
    for (size_t i = 0; !pf_has_dynamic_axis(run->graph, 0) && i < run->targets.members.count; i++) {
        pf_set_member *member = &run->targets.members.items[i];
        member->minds_new_size = pf_target_set_find(&run->loaders, member->target) != NULL;
    }
}

/* A line of source that reads a size, as x + y[..., :x.size(3)] does, made the operands fit. */
static void report_constraint(pf_run *run, const pf_plan *plan)
{
    bool is_lost = pf_source_reads_size(plan->constrained, run->arena);
    pf_finding *finding = pf_report_add(
        run->report, PF_CODE_UNFIT_SIZE, is_lost ? POOLFIX_LEVEL_ERROR : POOLFIX_LEVEL_WARNING,
        plan->constrained, "the model runs only at sizes where %s", plan->constraint);
    finding->hint =
        is_lost
            ? "its line of source reads a size, so a pad or a crop that did nothing at the "
              "traced size is missing; export the model again at an odd size, or --keep this node"
            : "if PyTorch takes other sizes too, a pad or a crop that did nothing at the "
              "traced size is missing; export the model again at an odd size";
    run->report->refused = is_lost;
}

/* Guesses are made even without --guess, so that the report shows whether they would be enough. */
bool pf_reshape(pf_run *run, const pf_traced_inputs *traced, pf_error *error)
{
    pf_report *report = run->report;
    pf_requests requests = {0};
    pf_sites fragile;
    pf_misfits conflicts;
    if (!pf_read_requests(run, &run->options->input_shapes, &requests, error) ||
        !pf_find_conflicts(run->graph, &run->sites, &conflicts, error))
        return false;
    bool may_be_stale =
        traced->count == 0 && (conflicts.count > 0 || pf_has_dynamic_axis(run->graph, 0));
    request_declared(run, traced, &requests);
    pf_plan *plan = pf_plan_for(run, &requests, error);
    if (!plan || !find_fragile_pools(run, &requests, plan, &fragile, error))
        return false;
    pf_progress progress = pf_carry_out(run, plan, PF_CODE_BAKED_SIZE, PF_ALLOW_HARM);
    bool possible = pin_pools(run, &fragile) && progress != PF_BLOCKED;
    report->refused = !possible || progress != PF_REPAIRED;
    if (!possible)
        return true;
    bool changed = declare_inputs(run, &requests, traced);
    if (changed) {
        run->model->changed = true;
        forget_declared_sizes(run);
    }
    if (!pf_pass_analyse(run, error) || !check_result(run, may_be_stale, error))
        return false;
    run->computes_tables = rebuilds_a_table(plan) && pf_has_dynamic_axis(run->graph, 1);
    if (changed) {
        keep_loaders(run);
        declare_sizes(run);
        mark_inputs(run, &requests, traced);
    } else if (traced->count > 0) {
        correct_sizes(run, false);
    }
    if (plan->constrained && !report->refused)
        report_constraint(run, plan);
    return true;
}
