/* The order in which the sizes of a model are looked at. */
#include "pass/repairs.h"
#include "reshape/fit.h"
#include "reshape/mark.h"
#include "shape/declare.h"

static const char ask_for_traced_shape[] = "add --guess and --traced-shape with the input's shape "
                                           "at the export to repair what was baked in";

/* Dynamo lists the range of each axis that it was told is dynamic, as in "s53: VR[2, int_oo]". */
static size_t count_dynamos_axes(const Onnx__GraphProto *graph)
{
    size_t count = 0;
    for (size_t i = 0; i < graph->n_metadata_props; i++) {
        const Onnx__StringStringEntryProto *entry = graph->metadata_props[i];
        if (!pf_equal(entry->key, "pkg.torch.export.ExportedProgram.range_constraints"))
            continue;
        for (const char *at = pf_or_empty(entry->value); (at = strstr(at, ": VR[")); at++)
            count++;
    }
    return count;
}

/* Whether the inputs differ from their traced shapes only on such axes. */
static bool are_dynamos_axes(const pf_graph *graph, const pf_requests *traced)
{
    pf_map axes = {0};
    size_t count = 0;
    for (size_t i = 0; i < traced->count; i++) {
        const pf_request *request = &traced->items[i];
        const pf_type *type = request->input->type;
        if (type->rank != request->rank)
            return false;
        for (size_t axis = 0; axis < type->rank; axis++) {
            const pf_dim *size = &type->dims[axis];
            if (!size->term && size->offset != request->sizes[axis].size)
                return false;
            void **seen = pf_map_slot_bytes(graph->arena, &axes, size, sizeof *size);
            count += size->term && !*seen;
            *seen = (void *)size;
        }
    }
    return count > 0 && count == count_dynamos_axes(graph->main->proto);
}

/* Lets the inputs declare their traced shapes, so that every pass sees the model as exported. */
static bool assume_traced_shapes(pf_run *run, pf_traced_inputs *traced, pf_error *error)
{
    pf_requests requests = {0};
    if (run->options->traced_shapes.count == 0)
        return true;
    if (!pf_pin_dynamic_pools(run, error) ||
        !pf_read_requests(run, &run->options->traced_shapes, &requests, error))
        return false;
    run->axes_are_dynamos = are_dynamos_axes(run->graph, &requests);
    for (size_t i = 0; i < requests.count; i++) {
        const pf_request *request = &requests.items[i];
        Onnx__ValueInfoProto *info = request->input->as_input;
        if (pf_input_is_fitted(info, run->arena)) {
            pf_report_add(run->report, PF_CODE_BAKED_SIZE, POOLFIX_LEVEL_NOTE, NULL,
                          "'%s' has been fitted to its present shape, so its traced one no longer "
                          "matters",
                          info->name);
            continue;
        }
        Onnx__TensorShapeProto *declared = pf_declared_shape(info);
        pf_declare_rank(info, request->rank, run->model->arena);
        pf_request_declare(request, run->model->arena);
        PF_PUSH(run->arena, traced, (pf_traced_input){info, declared, pf_declared_shape(info)});
    }
    return traced->count == 0 || pf_pass_analyse(run, error);
}

/* Whether a pool's kernel is certainly baked, and stays so. */
static bool has_baked_pool(const pf_run *run)
{
    for (size_t i = 0; i < run->sites.count; i++) {
        const pf_site *site = run->sites.items[i];
        if (site->certain && !site->guessed && site->flaw != PF_FLAW_EMPTY_STRIDES)
            return true;
    }
    return false;
}

/* A target that gives some node a wrong shape may have been stopped by a wrong size. It will now
 * run on, so that node is mended with the rest. */
static void mind_shapes(pf_target_set *targets)
{
    for (size_t i = 0; i < targets->members.count; i++)
        targets->members.items[i].minds_shapes = targets->members.items[i].selection != PF_SPARED;
}

static bool adopt_arithmetic(pf_run *run, pf_error *error)
{
    mind_shapes(&run->targets);
    return pf_pass_analyse(run, error);
}

/* The pools are read at the traced shapes, and the arithmetic at the declared ones. */
static bool repair_arithmetic(pf_run *run, const pf_traced_inputs *traced, pf_progress *progress,
                              pf_error *error)
{
    if ((traced->count == 0 && !pf_has_dynamic_axis(run->graph, 1)) || has_baked_pool(run))
        return true;
    const pf_task task = {
        .graph = run->graph, .sites = &run->sites, .kept = pf_kept_nodes(run, error)};
    pf_restore_inputs(traced);
    pf_plan *plan = task.kept ? pf_plan_arithmetic(&task, error) : NULL;
    for (size_t i = 0; i < traced->count; i++)
        traced->items[i].info->type->tensor_type->shape = traced->items[i].assumed;
    if (!plan)
        return false;
    pf_checkpoint start = pf_checkpoint_of(run);
    *progress = pf_carry_out(run, plan, PF_CODE_BAKED_SIZE,
                             traced->count > 0 ? PF_ALLOW_HARM : PF_CHECK_HARM);
    if (*progress == PF_REPAIRED)
        return !pf_has_edits(run) || adopt_arithmetic(run, error);
    if (!pf_take_back(run, start, *progress, error))
        return false;
    pf_hold_unsteady_pools(run, plan->repairs.items[0]->node);
    return true;
}

/* Leaves the model sound at its traced shapes, or else clears `*sound`. */
static bool start_from_export(pf_run *run, pf_traced_inputs *traced, bool *sound, pf_error *error)
{
    pf_progress progress;
    bool conflicts = false;
    if (!assume_traced_shapes(run, traced, error) || !pf_repair_leaks(run, &progress, error) ||
        (progress == PF_REPAIRED && !repair_arithmetic(run, traced, &progress, error)))
        return false;
    if (progress == PF_REPAIRED && traced->count > 0 &&
        !pf_report_conflicts(run, "traced", "--traced-shape is not the shape of the export",
                             &conflicts, error))
        return false;
    *sound = progress == PF_REPAIRED && !conflicts;
    return true;
}

/* A size that stays baked is wrong in silence, and a pool that a target refuses or miscounts may at
 * least stop the model there. */
static void hold_pools(pf_run *run, const char *why)
{
    for (size_t i = 0; i < run->sites.count; i++)
        run->sites.items[i]->held = why;
}

static bool has_repaired(const pf_report *report)
{
    for (size_t i = 0; i < report->findings.count; i++)
        if (report->findings.items[i]->fixed &&
            (report->findings.items[i]->code == PF_CODE_LEAKED_SIZE ||
             report->findings.items[i]->code == PF_CODE_BAKED_SIZE))
            return true;
    return false;
}

static bool frees_a_pool(const pf_run *run)
{
    for (size_t i = 0; i < run->sites.count; i++)
        if (run->sites.items[i]->flaw == PF_FLAW_BAKED_SIZE && !run->sites.items[i]->held)
            return true;
    return false;
}

static bool review(pf_run *run, bool sound, pf_error *error)
{
    bool traced = run->options->traced_shapes.count > 0, faulty;
    const char *hint = !sound   ? "it follows from the findings above"
                       : traced ? "the network may not take this shape"
                                : ask_for_traced_shape;
    if (!pf_report_conflicts(run, "declared", hint, &faulty, error))
        return false;
    if (faulty)
        pf_hold_miscounted_pools(run);
    bool is_baked = has_baked_pool(run);
    if (is_baked)
        hold_pools(run, "another pool's output size is unknown; --traced-shape settles both");
    if (!faulty && !is_baked && !pf_report_limit(run, hint, &faulty, error))
        return false;
    size_t errors = pf_report_remaining(run->report, POOLFIX_LEVEL_ERROR);
    if (!faulty && !is_baked && !traced && !pf_report_suspects(run, error))
        return false;
    /* Repaired constants fit only the right pools. */
    if (pf_report_remaining(run->report, POOLFIX_LEVEL_ERROR) > errors &&
        !has_repaired(run->report))
        hold_pools(run, "a size may be baked in, and the pool is mended once that is settled");
    if (frees_a_pool(run))
        mind_shapes(&run->targets);
    return is_baked || !sound || pf_report_misrounded_pads(run, error);
}

static bool fix_sizes(pf_run *run, pf_traced_inputs *traced, pf_error *error)
{
    bool sound;
    if (!start_from_export(run, traced, &sound, error))
        return false;
    size_t open = pf_report_remaining(run->report, POOLFIX_LEVEL_ERROR);
    if (traced->count > 0 && !sound)
        pf_restore_inputs(traced);
    if (traced->count > 0 && !(sound ? pf_refit(run, traced, error) : pf_pass_analyse(run, error)))
        return false;
    return review(run, sound && open == pf_report_remaining(run->report, POOLFIX_LEVEL_ERROR),
                  error);
}

bool pf_pass_sizes(pf_run *run, pf_error *error)
{
    pf_traced_inputs traced = {0};
    /* Whoever declares an axis dynamic asks for it, though a true one costs some targets. */
    if ((frees_a_pool(run) || run->options->traced_shapes.count > 0) &&
        !pf_note_loaders(run, error))
        return false;
    bool done = fix_sizes(run, &traced, error);
    pf_restore_inputs(&traced);
    return done;
}

/* Nothing is fixed in a model that is not written. What could have been is not what stops it. */
static void explain_refusal(pf_report *report)
{
    size_t guesses = 0;
    for (size_t i = 0; i < report->findings.count; i++) {
        pf_finding *finding = report->findings.items[i];
        guesses += finding->guess && !finding->fixed;
        if (finding->fixed && finding->level == POOLFIX_LEVEL_ERROR)
            finding->level = POOLFIX_LEVEL_NOTE;
        finding->fixed = false;
    }
    if (pf_report_remaining(report, POOLFIX_LEVEL_ERROR) == 0)
        pf_report_add(report, PF_CODE_BAKED_SIZE, POOLFIX_LEVEL_ERROR, NULL,
                      "the model cannot take a new shape until %zu %s settled", guesses,
                      guesses == 1 ? "guess is" : "guesses are")
            ->hint = "read the warnings above, then add --guess or --keep";
}

static bool reshape(pf_run *run, pf_traced_inputs *traced, pf_error *error)
{
    bool sound;
    /* At another size nothing would be left to recognise a baked number or a misrounded pad by, and
     * neither reading of them is likely enough for a guess. */
    if (!start_from_export(run, traced, &sound, error) ||
        (traced->count == 0 && !pf_report_suspects(run, error)) ||
        (sound && !pf_report_misrounded_pads(run, error)))
        return false;
    run->report->refused = !sound || pf_report_remaining(run->report, POOLFIX_LEVEL_ERROR) > 0;
    return run->report->refused || pf_reshape(run, traced, error);
}

bool pf_pass_reshape(pf_run *run, pf_error *error)
{
    pf_traced_inputs traced = {0};
    bool done = reshape(run, &traced, error);
    if (!done)
        pf_restore_inputs(&traced);
    run->report->pools = run->sites.count;
    if (done && run->report->refused)
        explain_refusal(run->report);
    return done;
}
