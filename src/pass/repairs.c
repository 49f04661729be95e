/* Reports the repairs of a plan, and makes them or takes them back. */
#include "pass/repairs.h"

#include "recognise/source.h"

bool *pf_kept_nodes(const pf_run *run, pf_error *error)
{
    const pf_options *options = run->options;
    bool *kept = PF_NEW_ARRAY(run->arena, bool, run->graph->node_count);
    for (size_t i = 0; i < options->keep.count; i++) {
        bool found = false;
        for (size_t j = 0; j < run->graph->scopes.count; j++) {
            PF_EACH_NODE(node, run->graph->scopes.items[j]) {
                if (pf_equal(pf_node_label(node), options->keep.items[i]))
                    found = kept[node->id] = true;
            }
        }
        if (!found) {
            pf_error_set(error, POOLFIX_ERROR_USAGE, "%s: it has no node '%s' to keep",
                         run->model->name, options->keep.items[i]);
            return NULL;
        }
    }
    return kept;
}

/* Dynamo bakes a size of its dynamic axes into nothing but pools. */
static void keep_dynamos_numbers(const pf_graph *graph, bool *kept)
{
    for (size_t i = 0; i < graph->scopes.count; i++)
        PF_EACH_NODE(node, graph->scopes.items[i])
            kept[node->id] |= pf_operator_of(node->proto) == PF_OP_NONE && pf_is_from_dynamo(node);
}

pf_plan *pf_plan_for(pf_run *run, const pf_requests *requests, pf_error *error)
{
    bool *kept = pf_kept_nodes(run, error);
    if (!kept)
        return NULL;
    if (run->axes_are_dynamos)
        keep_dynamos_numbers(run->graph, kept);
    const pf_task task = {.graph = run->graph,
                          .sites = &run->sites,
                          .kept = kept,
                          .requests = requests,
                          .resampling = run->options->resampling,
                          .ends_in_reshape = run->options->input_shapes.count > 0};
    return pf_plan_repairs(&task, error);
}

typedef struct repairer {
    pf_run *run;
    pf_plan *plan;
    pf_code code;
    pf_harm_check harm_check;
    pf_map written; /* for pf_repair_write */
    bool harmful;   /* the last patch was turned down for a target's sake */
} repairer;

static pf_node *find_dynamic_shape(const pf_graph *graph)
{
    PF_EACH_NODE(node, graph->main) {
        const pf_value *data = pf_node_is(node, "Shape") ? pf_node_input(node, 0) : NULL;
        if (data && data->type && data->type->ranked && !pf_type_is_static(data->type))
            return node;
    }
    return NULL;
}

/* A target that fails on a Shape which the model already has is none the worse for a patch. */
static bool harms_only_the_lost(const repairer *state, const pf_proposal *proposal)
{
    const pf_target_set *targets = &state->run->targets;
    pf_arena *arena = state->run->arena;
    pf_node *shape = find_dynamic_shape(state->run->graph);
    if (!shape)
        return false;
    pf_nodes present = {0};
    PF_PUSH(arena, &present, shape);
    const pf_forecast now =
        pf_forecast_of(targets, pf_queries_of(&present, targets, arena), NULL, arena);
    for (size_t i = 0; i < targets->members.count; i++)
        for (size_t j = 0; !pf_is_broken(&now.on[i]) && j < proposal->harmed.count; j++)
            if (proposal->harmed.items[j] == targets->members.items[i].target)
                return false;
    return true;
}

static bool submit(repairer *state, pf_patch *patch)
{
    pf_arena *scratch = pf_arena_child(state->run->arena);
    const pf_proposal proposal = pf_propose_patch(&state->run->targets, patch, scratch);
    bool excused = state->harm_check == PF_CHECK_HARM && proposal.harmed.count > 0 &&
                   harms_only_the_lost(state, &proposal);
    pf_apply_status status =
        pf_apply_proposal(&proposal, patch, excused ? PF_ALLOW_HARM : state->harm_check);
    pf_arena_free(scratch);
    state->harmful = status == PF_HARMFUL;
    return status == PF_APPLIED;
}

static bool is_global(const pf_intent *intent)
{
    for (size_t i = 0; i < intent->rank; i++)
        if (intent->axes[i].adaptive != 1)
            return false;
    return intent->indices == PF_INDICES_NONE && intent->divisor == 0 && intent->kind != PF_LP;
}

/* Between DequantizeLinear and QuantizeLinear, a pool of reals does where no form is quantized. */
static bool pin(pf_run *run, pf_site *site)
{
    pf_pool *pool = &site->pool;
    if (pf_pass_pin_site(run, site))
        return true;
    if (!pool->dequantize || site->origin != PF_ORIGIN_PLAIN)
        return false;
    pool->input = pf_node_input(pool->node, 0);
    pool->operand.element = pool->dequantized_element;
    pool->dequantize = pool->quantize = NULL;
    pool->dequantized_element = PF_UNDEFINED;
    return pf_pass_pin_site(run, site);
}

static void make_global(const pf_pool *pool, Onnx__NodeProto *node, pf_arena *arena)
{
    bool quantized = pool->op == PF_OP_QLINEAR_AVERAGE_POOL;
    node->op_type = quantized                     ? "QLinearGlobalAveragePool"
                    : pool->intent.kind == PF_MAX ? "GlobalMaxPool"
                                                  : "GlobalAveragePool";
    node->n_attribute = 0;
    node->n_output = 1;
    if (quantized)
        pf_attribute_set_int(arena, node, "channels_last", pool->operand.channels_last);
}

/* Where one plain node can say it, that is written. Any other intent needs a form and a record. */
static bool change_intent(repairer *state, const pf_repair *repair)
{
    pf_run *run = state->run;
    pf_site *site = repair->site;
    pf_node *node = site->pool.node;
    bool global = is_global(&repair->intent) && site->pool.op != PF_OP_NHWC_MAX_POOL;
    site->pool.intent = repair->intent;
    if (site->origin != PF_ORIGIN_PLAIN || (!global && pf_intent_is_adaptive(&repair->intent)))
        return pin(run, site);
    pf_patch patch = pf_patch_start(node, run->model->arena);
    Onnx__NodeProto *copy = pf_patch_copy(&patch, node->proto);
    if (global)
        make_global(&site->pool, copy, patch.arena);
    else
        pf_intent_write(&repair->intent, node->scope->opset, copy, patch.arena);
    return submit(state, &patch);
}

static bool change_constants(repairer *state, const pf_repair *repair)
{
    pf_patch patch;
    if (repair->node->removed || repair->edits.count == 0 ||
        (pf_repair_write(state->plan, repair, &state->written, &patch) && submit(state, &patch)))
        return true;
    state->written = (pf_map){0};
    return false;
}

static bool is_taken_literally(const pf_repair *repair)
{
    return repair->verdict == PF_GUESSED && repair->edits.count == 0 && !repair->site;
}

static const char *message_of(const pf_plan *plan, const pf_repair *repair, pf_arena *arena)
{
    if (repair->verdict == PF_BEYOND_REPAIR)
        return pf_format(arena, "%s; that comes from %s", repair->problem, plan->origin);
    if (repair->verdict == PF_FORCED && repair->is_spelling)
        return "its target is computed from the batch, which some runtimes take for 1";
    if (repair->verdict == PF_FORCED)
        return pf_format(arena, "%s comes from %s", repair->problem, plan->origin);
    if (is_taken_literally(repair))
        return pf_format(arena, "%s may come from %s, but is taken for a literal", repair->problem,
                         plan->origin);
    return pf_format(arena, "%s probably comes from %s, and is taken for %s", repair->problem,
                     plan->origin, repair->reason ? repair->reason : "a size");
}

/* A number that is left alone on a guess may still be wrong, so its warning stays. */
static pf_progress report_guess(const pf_run *run, const pf_repair *repair, pf_finding *finding)
{
    bool literal = is_taken_literally(repair);
    /* A reshape that lacks --guess writes nothing, and says so in one error. */
    if (run->options->input_shapes.count > 0 ||
        (run->options->guess && (literal || !run->rehearsal)))
        finding->level = POOLFIX_LEVEL_WARNING;
    finding->guess = pf_copy_string(run->report->arena, literal          ? "a literal"
                                                        : repair->reason ? repair->reason
                                                                         : "a size");
    finding->fixed = run->options->guess && !literal;
    if (!run->options->guess)
        finding->hint = "the file does not settle this; --guess acts on it, and --keep with the "
                        "node's name says that it is meant literally";
    else if (literal)
        finding->hint = "--keep with the node's name says that it is meant literally";
    return run->options->guess ? PF_REPAIRED : PF_UNSETTLED;
}

static pf_progress carry_out_one(repairer *state, const pf_repair *repair)
{
    pf_report *report = state->run->report;
    pf_finding *finding = pf_report_add(report, state->code, POOLFIX_LEVEL_ERROR, repair->node,
                                        "%s", message_of(state->plan, repair, state->run->arena));
    if (repair->verdict == PF_BEYOND_REPAIR) {
        finding->hint = "it cannot be repaired; export the model again, or if this node is right "
                        "as it is, name it with --keep";
        return PF_BLOCKED;
    }
    finding->fix = pf_copy_string(report->arena, pf_repair_text(state->plan, repair));
    state->harmful = false;
    if (!(repair->site ? change_intent(state, repair) : change_constants(state, repair))) {
        finding->hint =
            state->harmful
                ? "that would harm a target; --target without it allows the repair"
                : "that cannot be written here; other sizes, or --opset 19, may allow it";
        return PF_BLOCKED;
    }
    finding->fixed = true;
    finding->level = repair->is_spelling ? POOLFIX_LEVEL_NOTE : finding->level;
    return repair->verdict == PF_GUESSED ? report_guess(state->run, repair, finding) : PF_REPAIRED;
}

pf_progress pf_carry_out(pf_run *run, pf_plan *plan, pf_code code, pf_harm_check harm_check)
{
    repairer state = {.run = run, .plan = plan, .code = code, .harm_check = harm_check};
    pf_progress worst = PF_REPAIRED;
    for (size_t i = 0; i < plan->repairs.count; i++) {
        pf_progress progress = carry_out_one(&state, plan->repairs.items[i]);
        worst = progress > worst ? progress : worst;
    }
    return worst;
}

const pf_node *pf_first_edited(const pf_plan *plan)
{
    for (size_t i = 0; i < plan->repairs.count; i++)
        if (plan->repairs.items[i]->edits.count > 0)
            return plan->repairs.items[i]->node;
    return NULL;
}

pf_checkpoint pf_checkpoint_of(const pf_run *run)
{
    return (pf_checkpoint){run->report->findings.count, run->report->pools_rewritten,
                           run->model->changed};
}

bool pf_has_edits(const pf_run *run)
{
    for (size_t i = 0; i < run->graph->scopes.count; i++)
        if (run->graph->scopes.items[i]->edited)
            return true;
    return false;
}

/* A patch changes only the index, so the model is as it was unless that is committed. */
bool pf_take_back(pf_run *run, pf_checkpoint start, pf_progress progress, pf_error *error)
{
    pf_report *report = run->report;
    for (size_t i = start.findings; i < report->findings.count; i++) {
        pf_finding *finding = report->findings.items[i];
        if (!finding->fixed)
            continue;
        finding->fixed = false;
        finding->hint =
            progress == PF_BLOCKED
                ? "it is repaired only together with the rest"
                : "it is repaired only together with the guesses; --guess acts on those";
        if (progress == PF_BLOCKED)
            finding->level = POOLFIX_LEVEL_NOTE;
    }
    if (!pf_has_edits(run))
        return true;
    for (size_t i = 0; i < run->graph->scopes.count; i++)
        run->graph->scopes.items[i]->edited = false;
    report->pools_rewritten = start.pools_rewritten;
    run->model->changed = start.changed;
    return pf_pass_analyse(run, error);
}
