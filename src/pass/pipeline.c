/* The pass manager: every command runs the same passes, in this order. */
#include "graph/clone.h"
#include "pass/opset.h"
#include "pass/specialise.h"
#include "recognise/recognise.h"
#include "shape/infer.h"

enum {
    MEND_ROUNDS = 4,
    CURE_ROUNDS = 8,
};

typedef bool (*pass)(pf_run *run, pf_error *error);

pf_model *pf_working_copy(const pf_model *model, pf_arena *arena)
{
    pf_model *copy = pf_copy(arena, model, 1, sizeof *model);
    copy->proto = pf_clone(arena, &model->proto->base);
    return copy;
}

static void commit(pf_run *run)
{
    pf_specialisation_note_edits(run->specialisation, run->graph);
    pf_graph_commit(run->graph);
}

/* A pool that must stay as it is must do so after any later analysis too. */
static void keep_held(const pf_sites *earlier, const pf_sites *sites, pf_arena *arena)
{
    pf_map held = {0};
    for (size_t i = 0; i < earlier->count; i++)
        if (earlier->items[i]->held)
            *pf_map_slot(arena, &held, pf_node_label(earlier->items[i]->pool.node)) =
                (void *)earlier->items[i]->held;
    for (size_t i = 0; held.entries && i < sites->count; i++)
        sites->items[i]->held = pf_map_get(&held, pf_node_label(sites->items[i]->pool.node));
}

bool pf_pass_analyse(pf_run *run, pf_error *error)
{
    if (run->graph)
        commit(run);
    else if (!pf_specialise(run->model, run->arena, &run->specialisation, error))
        return false;
    run->graph = pf_graph_index(run->model, run->arena, error);
    const pf_sites earlier = run->sites;
    if (!run->graph || !pf_recognise(run->graph, run->options->guess, &run->sites, error))
        return false;
    keep_held(&earlier, &run->sites, run->arena);
    return true;
}

static bool report_missing_data(pf_run *run, pf_error *error)
{
    (void)error;
    for (size_t i = 0; i < run->model->missing_data_files.count; i++)
        pf_report_add(run->report, PF_CODE_MISSING_DATA, POOLFIX_LEVEL_NOTE, NULL,
                      "the external data file '%s' is missing",
                      run->model->missing_data_files.items[i]);
    return true;
}

pf_legaliser pf_run_legaliser(pf_run *run)
{
    poolfix_strategy strategy = run->options->strategy;
    return (pf_legaliser){.targets = &run->targets,
                          .outsiders =
                              strategy == POOLFIX_STRATEGY_OPSET19 ? &run->outsiders : NULL,
                          .strategy = strategy,
                          .rehearsal = run->rehearsal,
                          .report = run->report,
                          .of_trial = &run->of_trial,
                          .arena = run->arena};
}

bool pf_pass_pin_site(pf_run *run, const pf_site *site)
{
    const pf_legaliser legaliser = pf_run_legaliser(run);
    return pf_legalise_pin(&legaliser, site);
}

static bool settle_sizes(pf_run *run, pf_error *error)
{
    return (run->options->input_shapes.count > 0 ? pf_pass_reshape : pf_pass_sizes)(run, error);
}

static bool apply_cures(pf_run *run, bool spares_pools, pf_error *error)
{
    for (int round = 0; run->curing && round < CURE_ROUNDS; round++) {
        if (!pf_curing_round(run->curing, run->graph, spares_pools ? &run->sites : NULL))
            break;
        if (!pf_pass_analyse(run, error))
            return false;
    }
    return true;
}

/* A mend's own nodes may need mending in turn. */
bool pf_pass_operators(pf_run *run, pf_error *error)
{
    const pf_legaliser legaliser = pf_run_legaliser(run);
    run->curing = pf_curing_start(&legaliser);
    for (int round = 0;; round++) {
        if (!apply_cures(run, true, error))
            return false;
        pf_survey *survey = pf_survey_operators(&legaliser, run->graph, &run->sites);
        if (round == MEND_ROUNDS || !pf_survey_mend(&legaliser, survey)) {
            pf_survey_report(&legaliser, survey);
            return true;
        }
        if (!pf_pass_analyse(run, error))
            return false;
    }
}

static bool legalise_pools(pf_run *run, pf_error *error)
{
    (void)error;
    const pf_legaliser legaliser = pf_run_legaliser(run);
    run->report->pools = run->sites.count;
    size_t first_new = run->graph->node_count;
    pf_legalise_pools(&legaliser, &run->sites);
    if (run->curing && !pf_curing_is_due(run->curing, run->graph, first_new))
        run->curing = NULL;
    return true;
}

/* A cure is about the nodes that a target is given, so it comes after the pools' forms. */
static bool cure_pools(pf_run *run, pf_error *error)
{
    return !run->curing || run->sites.count == 0 ||
           (pf_pass_analyse(run, error) && apply_cures(run, false, error));
}

static bool commit_all(pf_run *run, pf_error *error)
{
    (void)error;
    commit(run);
    return true;
}

static bool retry_sizes(pf_run *run, pf_error *error)
{
    const pf_legaliser legaliser = pf_run_legaliser(run);
    if (!pf_needs_retrial(&legaliser))
        return true;
    pf_graph *graph = pf_graph_index(run->model, run->arena, error);
    if (!graph || !pf_infer_shapes(graph, error))
        return false;
    pf_hold_retrial(&legaliser, graph);
    pf_graph_commit(graph);
    return true;
}

static const pass settling[] = {
    report_missing_data,    //
    pf_pass_select_targets, //
    pf_pass_raise_opset,    //
    pf_pass_analyse,        //
    pf_pass_sort_nodes,     //
    settle_sizes,           //
    NULL,
};

static const pass fitting[] = {
    pf_pass_accommodate,     //
    pf_pass_scales,          //
    pf_pass_training,        //
    pf_pass_admit_targets,   //
    pf_pass_scalar_inputs,   //
    pf_pass_operators,       //
    pf_pass_computed_tables, //
    pf_pass_ports,           //
    NULL,
};

static const pass completion[] = {
    legalise_pools,            //
    pf_pass_imports,           //
    pf_pass_declared_shapes,   //
    cure_pools,                //
    pf_pass_ir_version,        //
    commit_all,                //
    retry_sizes,               //
    pf_pass_undeclared_shapes, //
    pf_pass_external_data,     //
    pf_pass_left_behind,       //
    NULL,
};

static const pass summary[] = {pf_pass_dead_clauses, pf_pass_placement, pf_pass_tail_findings,
                               NULL};

static bool run_passes(pf_run *run, const pass *passes, pf_error *error)
{
    bool done = true;
    for (; done && *passes && !run->report->refused; passes++)
        done = (*passes)(run, error);
    return done;
}

bool pf_run_preparation(pf_run *run, pf_error *error)
{
    return run_passes(run, settling, error) && run_passes(run, fitting, error);
}

bool pf_run_part(pf_run *run, pf_error *error)
{
    bool done = pf_pass_analyse(run, error) && run_passes(run, fitting, error) &&
                run_passes(run, completion, error);
    pf_specialisation_end(run->specialisation, run->model);
    return done;
}

static bool run_all(pf_run *run, pf_error *error)
{
    bool done = run_passes(run, settling, error) &&
                (run->report->refused || pf_pass_tail(run, error)) &&
                run_passes(run, fitting, error) && run_passes(run, completion, error) &&
                run_passes(run, summary, error);
    pf_specialisation_end(run->specialisation, run->model);
    for (size_t i = 0; run->report->refused && i < run->report->findings.count; i++)
        run->report->findings.items[i]->fixed = false;
    if (done)
        pf_pass_verdicts(run);
    run->report->changed = run->model->changed && !run->report->refused;
    return done;
}

/* Each pass goes by what the earlier ones have changed, so `check` runs them all on a copy. */
bool pf_run_check(pf_run *run, pf_error *error)
{
    pf_model *model = run->model;
    Onnx__ModelProto *original = model->proto;
    bool was_changed = model->changed, inlined_data = model->inlines_data;
    model->proto = pf_clone(model->arena, &original->base);
    model->abandoned = run->rehearsal = true; /* in case memory runs out on the way */
    bool done = run_all(run, error);
    model->proto = original;
    model->changed = was_changed;
    model->inlines_data = inlined_data;
    model->abandoned = false;

    pf_report *report = run->report;
    report->changed = false;
    report->pools_rewritten = 0;
    for (size_t i = 0; i < report->findings.count; i++) {
        report->findings.items[i]->fixed = false;
        /* The plain check is about the file, and any other is the dry run of a change. */
        if (!pf_options_ask_for_change(run->options))
            report->findings.items[i]->proof = NULL;
    }
    return done;
}

bool pf_run_fix(pf_run *run, pf_error *error)
{
    return run_all(run, error);
}

bool pf_run_reshape(pf_run *run, pf_error *error)
{
    if (run->options->input_shapes.count == 0)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "reshape needs an input shape");
    return run_all(run, error);
}
