/* Gives the inputs new shapes: repairs what was baked, checks the result, and declares it. */
#include "pass/repairs.h"
#include "shape/declare.h"
#include "shape/downstream.h"

enum {
    MAX_CONFLICTS = 10
};

static bool read_requests(pf_run *run, pf_requests *requests, pf_error *error)
{
    for (size_t i = 0; i < run->options->input_shapes.count; i++)
        if (!pf_requests_parse(run->options->input_shapes.items[i], run->arena, requests, error))
            return false;
    if (pf_requests_resolve(requests, run->graph, error))
        return true;
    pf_error_prefix(error, "%s", run->model->name);
    return false;
}

/* Guesses are made even without --guess, so that the report shows whether they would be enough. */
static bool repair_constants(pf_run *run, pf_plan *plan)
{
    pf_map written = {0};
    bool possible = true;
    for (size_t i = 0; i < plan->repairs.count; i++) {
        const pf_finding *finding =
            pf_carry_out(run, plan, plan->repairs.items[i], PF_CODE_BAKED_SIZE, true, &written);
        possible = possible && (finding->fixed || finding->level != POOLFIX_LEVEL_ERROR);
        run->report->refused = run->report->refused || !finding->fixed;
    }
    return possible;
}

static bool is_pinned(const pf_site *site, bool traced_size_changes)
{
    bool fragile = site->origin == PF_ORIGIN_BAKED_PADS || site->origin == PF_ORIGIN_ADAPTIVE;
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
    if (site->guess && !site->guessed) {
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

/* Some patterns can be recognised at the present size only. A record keeps their intent. */
static bool pin_pools(pf_run *run, const bool *kept, const bool *affected, bool traced_size_changes)
{
    bool possible = true;
    for (size_t i = 0; i < run->sites.count; i++) {
        const pf_site *site = run->sites.items[i];
        if (!site->pool.node->removed && site->origin != PF_ORIGIN_UNREADABLE &&
            !kept[site->pool.node->id] && affected[site->pool.input->id] &&
            is_pinned(site, traced_size_changes))
            possible = pin_pool(run, site) && possible;
    }
    run->report->refused = run->report->refused || !possible;
    return possible;
}

static bool *mark_affected(pf_run *run, const pf_requests *requests)
{
    pf_values inputs = {0};
    for (size_t i = 0; i < requests->count; i++)
        PF_PUSH(run->arena, &inputs, requests->items[i].input);
    return pf_mark_downstream(run->graph, &inputs, NULL, run->arena);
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

typedef struct verification {
    pf_run *run;
    bool *exempt; /* by node id: inside a pool that is still to be refitted, or reported already */
    size_t conflicts;
} verification;

static void report_conflict(void *context, pf_step *step)
{
    verification *state = context;
    if (!step->conflict || step->conditional || state->exempt[step->node->id])
        return;
    state->exempt[step->node->id] = state->run->report->refused = true;
    if (state->conflicts++ >= MAX_CONFLICTS)
        return;
    pf_text inputs = {.arena = state->run->arena};
    for (size_t i = 0; i < step->proto->n_input && i < 3; i++)
        if (pf_has_input(step, i))
            pf_text_format(&inputs, "%s'%s' is %s", inputs.length > 0 ? ", " : "",
                           step->node->inputs[i]->name,
                           pf_type_text(step->inputs[i], inputs.arena));
    pf_report_add(state->run->report, PF_CODE_UNFIT_SIZE, POOLFIX_LEVEL_ERROR, step->node,
                  "at the new size %s: %s", step->conflict, pf_text_string(&inputs))
        ->hint = "the network may need another size, such as a multiple of its stride";
    for (size_t i = 0; i < step->proto->n_output; i++)
        step->outputs[i] = NULL;
}

static bool verify(pf_run *run, pf_error *error)
{
    verification state = {run, PF_NEW_ARRAY(run->arena, bool, run->graph->node_count), 0};
    for (size_t i = 0; i < run->sites.count; i++) {
        const pf_site *site = run->sites.items[i];
        for (size_t j = 0; site->origin != PF_ORIGIN_UNREADABLE && j < site->nodes.count; j++)
            state.exempt[site->nodes.items[j]->id] =
                site->nodes.items[j] != site->pool.output->producer;
    }
    pf_algebra algebra = {.arena = run->graph->arena};
    const pf_observer observer = {.context = &state, .after = report_conflict};
    return pf_infer_observed(run->graph, &algebra, &observer, error);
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

static bool change_inputs(pf_run *run, const pf_requests *requests, pf_error *error)
{
    bool changed = false;
    for (size_t i = 0; i < requests->count; i++)
        changed = pf_request_declare(&requests->items[i], run->model->arena) || changed;
    if (!changed)
        return pf_pass_analyse(run, error);
    run->model->changed = true;
    forget_declared_sizes(run);
    if (!pf_pass_analyse(run, error) || !verify(run, error))
        return false;
    declare_sizes(run);
    return true;
}

bool pf_pass_reshape(pf_run *run, pf_error *error)
{
    pf_requests requests = {0};
    const pf_task task = {run->graph, &run->sites, pf_kept_nodes(run, error), &requests,
                          run->options->resampling};
    pf_plan *plan =
        task.kept && read_requests(run, &requests, error) ? pf_plan_repairs(&task, error) : NULL;
    if (!plan)
        return false;
    const bool *affected = mark_affected(run, &requests);
    bool possible = repair_constants(run, plan);
    possible = pin_pools(run, task.kept, affected, plan->origin != NULL) && possible;
    run->report->pools_rewritten = 0; /* those are counted when they are fitted to the new size */
    if (possible && !change_inputs(run, &requests, error))
        return false;
    pf_report *report = run->report;
    if (plan->constrained && !report->refused)
        pf_report_add(report, PF_CODE_UNFIT_SIZE, POOLFIX_LEVEL_NOTE, plan->constrained,
                      "the model runs only at sizes where %s", plan->constraint);
    for (size_t i = 0; report->refused && i < report->findings.count; i++)
        report->findings.items[i]->fixed = false;
    return true;
}
