/* Cuts off what the named targets cannot run. Trials on a copy tell which nodes no mend saves. The
 * cut is then made in the model as it came, so the tail has no mend or opset of the device's. */
#include "graph/clone.h"
#include "io/bounds.h"
#include "io/encode.h"
#include "io/source.h"
#include "pass/placement.h"
#include "pass/specialise.h"

enum {
    MOST_TRIALS = 16
};

typedef struct cutter {
    pf_run *run;
    pf_placement whole;   /* its outcomes are PF_REFUSED for the nodes that must leave */
    const pf_node *first; /* of those */
    bool has_grown;
} cutter;

static pf_model *model_of(const pf_run *run, Onnx__ModelProto *proto)
{
    pf_model *part = pf_copy(run->model->arena, run->model, 1, sizeof *part);
    part->proto = proto;
    return part;
}

/* ---- Trials ---- */

static void evict(cutter *state, const pf_node *node)
{
    if (!node || state->whole.outcomes[node->id] == PF_REFUSED)
        return;
    state->whole.outcomes[node->id] = PF_REFUSED;
    state->first = state->first ? state->first : node;
    state->has_grown = true;
}

/* A mend keeps the names of the values that it replaces. */
static void evict_namesakes(cutter *state, const pf_cut *cut)
{
    PF_EACH_NODE(node, cut->graph->main)
        for (size_t i = 0; cut->leaves[node->id] && i < node->proto->n_output; i++)
            evict(state, pf_value_producer(pf_map_get(&state->whole.graph->main->values,
                                                      node->proto->output[i])));
}

static void evict_unlowered(cutter *state, const pf_report *report)
{
    pf_map refused = {0};
    for (size_t i = 0; i < report->findings.count; i++) {
        const pf_finding *finding = report->findings.items[i];
        if (finding->code == PF_CODE_OPSET_REFUSED && finding->node)
            *pf_map_slot(state->run->arena, &refused, finding->node) = (void *)finding->op_type;
    }
    const pf_scopes *scopes = &state->whole.graph->scopes;
    for (size_t i = 0; i < scopes->count; i++) {
        PF_EACH_NODE(node, scopes->items[i]) {
            const char *op_type = pf_map_get(&refused, pf_node_label(node));
            if (op_type && pf_equal(op_type, node->proto->op_type))
                evict(state, node);
        }
    }
}

static bool try_front(cutter *state, Onnx__ModelProto *front, pf_error *error)
{
    const pf_run *run = state->run;
    pf_report report = {.arena = run->arena};
    for (size_t i = 0; i < run->report->findings.count; i++)
        pf_report_copy(&report, run->report->findings.items[i], NULL);
    pf_run trial = *run;
    trial.model = model_of(run, front);
    trial.report = &report;
    trial.targets = pf_copy_targets(&run->targets, run->arena);
    trial.loaders = (pf_target_set){0};
    state->has_grown = false;
    if (!pf_run_part(&trial, error))
        return false;
    if (report.refused) {
        evict_unlowered(state, &report);
        return true;
    }
    pf_placement placed;
    if (!pf_place_nodes(&trial, &placed, error))
        return false;
    const pf_cut cut = pf_placement_cut(&trial, &placed);
    evict_namesakes(state, &cut);
    return true;
}

/* A node at the edge of a front has lost its readers, which may change what a target makes of it.
 */
static bool settle_cut(cutter *state, pf_cut *cut, pf_error *error)
{
    pf_run *run = state->run;
    if (!try_front(state, pf_clone(run->arena, &run->model->proto->base), error))
        return false;
    *cut = pf_placement_cut(run, &state->whole);
    for (int trials = 1; state->has_grown && cut->front.nodes > 0 && trials < MOST_TRIALS;
         trials++) {
        if (!try_front(state, pf_cut_front(cut, run->arena), error))
            return false;
        if (state->has_grown)
            *cut = pf_placement_cut(run, &state->whole);
    }
    return true;
}

/* ---- The tail ---- */

/* The newest release must run it, and no other may get it wrong. */
static pf_target_set cpu_targets(const pf_runtimes *known, pf_arena *arena)
{
    pf_target_set targets = {0};
    pf_target_set_add_group(&targets, known, "tail", arena);
    targets.members.items[targets.members.count - 1].selection = PF_PINNED;
    return targets;
}

/* A tail has few weights, and with them inside it needs no copy of the front's data file. */
static void take_data_in(pf_model *tail, pf_arena *arena)
{
    tail->inlines_data = tail->missing_data_files.count == 0;
    if (tail->inlines_data)
        tail->inlines_data = pf_encode(tail, false, arena).size <= PF_LIMIT_FILE_BYTES;
}

static bool fit_tail(pf_run *run, pf_model *tail, pf_error *error)
{
    const pf_options *asked = run->options;
    const pf_options options = {.runtimes = asked->runtimes,
                                .targets = cpu_targets(&asked->runtimes, run->arena),
                                .guess = asked->guess,
                                .any_size = asked->any_size};
    pf_report *whole = run->report, report = {.arena = whole->arena};
    pf_run part = {tail, &options, &report, run->arena, .sites = run->sites};
    tail->changed = tail->is_tail = true;
    if (!pf_pass_select_targets(&part, error) || !pf_run_part(&part, error))
        return false;
    for (size_t i = 0; i < report.findings.count; i++) {
        pf_finding *finding = report.findings.items[i];
        finding->scope = pf_format(whole->arena, "tail%s%s", finding->scope ? " > " : "",
                                   pf_or_empty(finding->scope));
        if (finding->fixed || finding->level > POOLFIX_LEVEL_NOTE)
            PF_PUSH(run->arena, &run->of_tail, finding);
    }
    whole->refused = report.refused;
    if (tail->source->external)
        take_data_in(tail, run->arena);
    return !whole->refused || pf_pass_tail_findings(run, error);
}

/* ---- The report ---- */

static const char *inputs_text(const pf_cut *cut, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    const pf_values *inputs = &cut->graph->main->inputs;
    for (size_t i = 0; i < inputs->count; i++)
        if (cut->tail.has_value[inputs->items[i]->id] && !inputs->items[i]->initializer)
            pf_text_format(&text, "%s'%s'", text.length > 0 ? ", " : "; it also reads the model's ",
                           inputs->items[i]->name);
    return pf_text_string(&text);
}

static void report_cut(const cutter *state, const pf_cut *cut)
{
    pf_report *report = state->run->report;
    pf_arena *arena = report->arena;
    const pf_targets named = pf_named_targets(&state->run->targets, state->run->arena);
    const pf_target_names names = pf_name_targets(&named, arena);
    pf_finding *finding =
        state->first ? pf_report_add(report, PF_CODE_TAIL, POOLFIX_LEVEL_ERROR, state->first,
                                     "the part for %s ends before this %s", names.label,
                                     pf_or_empty(state->first->proto->op_type))
                     : pf_report_add(report, PF_CODE_TAIL, POOLFIX_LEVEL_NOTE, NULL,
                                     "nothing needs to be cut off for %s", names.label);
    finding->about = names;
    report->refused = state->first && cut->front.nodes == 0;
    finding->fixed = !report->refused;
    if (report->refused)
        finding->hint = "nothing would be left in the front, so run the whole model on a CPU";
    else if (!state->first)
        finding->fix = "a tail that passes the outputs on";
    else
        finding->fix = pf_format(arena, "cut at %s; the tail gets %zu %s, and %zu of %zu layers%s",
                                 pf_cut_text(cut, arena), cut->tail.nodes,
                                 cut->tail.nodes == 1 ? "node" : "nodes", cut->tail.layers,
                                 cut->tail.layers + cut->front.layers, inputs_text(cut, arena));
}

bool pf_pass_tail_findings(pf_run *run, pf_error *error)
{
    (void)error;
    for (size_t i = 0; i < run->of_tail.count; i++)
        PF_PUSH(run->report->arena, &run->report->findings, run->of_tail.items[i]);
    return true;
}

/* ---- The pass ---- */

static void end_analysis(pf_run *run)
{
    pf_specialisation_note_edits(run->specialisation, run->graph);
    pf_graph_commit(run->graph);
    pf_specialisation_end(run->specialisation, run->model);
    run->specialisation = NULL;
    run->graph = NULL;
}

static bool cut_off_tail(pf_run *run, pf_error *error)
{
    pf_model *model = run->model;
    cutter state = {.run = run};
    pf_cut cut;
    end_analysis(run);
    if (!pf_placement_start(run, &state.whole, error) || !settle_cut(&state, &cut, error))
        return false;
    report_cut(&state, &cut);
    if (run->report->refused)
        return true;
    pf_model *tail = model_of(run, state.first ? pf_cut_tail(&cut, model->arena)
                                               : pf_idle_tail(cut.graph, model->arena));
    if (state.first) {
        model->proto = pf_cut_front(&cut, model->arena);
        model->changed = true;
    }
    model->tail = tail;
    return fit_tail(run, tail, error) && pf_pass_analyse(run, error);
}

bool pf_pass_tail(pf_run *run, pf_error *error)
{
    run->unfitted = (pf_snapshot){run->graph->main, run->graph->value_count};
    if (!run->options->tail || run->rehearsal)
        return true;
    if (pf_named_targets(&run->targets, run->arena).count == 0)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                       "--tail needs a device to cut for; name it with --target");
    if (run->model->tail || run->model->is_tail)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE, "%s: the model has been cut already",
                       run->model->name);
    return cut_off_tail(run, error);
}
