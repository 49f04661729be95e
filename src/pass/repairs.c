#include "pass/repairs.h"

const bool *pf_kept_nodes(const pf_run *run, pf_error *error)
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

static bool submit(pf_run *run, pf_patch *patch)
{
    bool asked = run->options->input_shapes.count > 0;
    return pf_submit(&run->jury, patch, asked ? PF_ASKED : PF_UNASKED) == PF_APPLIED;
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
static bool change_intent(pf_run *run, const pf_repair *repair)
{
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
    return submit(run, &patch);
}

static bool change_constants(pf_run *run, pf_plan *plan, const pf_repair *repair, pf_map *written)
{
    pf_patch patch;
    if (repair->node->removed || repair->edits.count == 0 ||
        (pf_repair_write(plan, repair, written, &patch) && submit(run, &patch)))
        return true;
    *written = (pf_map){0};
    return false;
}

static const char *message_of(const pf_plan *plan, const pf_repair *repair, pf_arena *arena)
{
    if (repair->verdict == PF_BEYOND_REPAIR)
        return pf_format(arena, "%s; that comes from %s", repair->problem, plan->origin);
    if (repair->verdict == PF_FORCED)
        return pf_format(arena, "%s comes from %s", repair->problem, plan->origin);
    if (repair->edits.count == 0 && !repair->site)
        return pf_format(arena, "%s may come from %s, but is taken for a literal", repair->problem,
                         plan->origin);
    return pf_format(arena, "%s probably comes from %s, and is taken for %s", repair->problem,
                     plan->origin, repair->reason ? repair->reason : "a size");
}

pf_finding *pf_carry_out(pf_run *run, pf_plan *plan, const pf_repair *repair, pf_code code,
                         bool apply, pf_map *written)
{
    pf_arena *arena = run->report->arena;
    bool guessed = repair->verdict == PF_GUESSED;
    pf_finding *finding =
        pf_report_add(run->report, code, guessed ? POOLFIX_LEVEL_WARNING : POOLFIX_LEVEL_ERROR,
                      repair->node, "%s", message_of(plan, repair, run->arena));
    if (repair->verdict == PF_BEYOND_REPAIR) {
        finding->hint = "it cannot be repaired; export the model again, or if this node is right "
                        "as it is, name it with --keep";
        return finding;
    }
    finding->fix = pf_copy_string(arena, pf_repair_text(plan, repair));
    if (guessed && !run->options->guess)
        finding->hint = "the file does not settle this; --guess acts on it, and --keep with the "
                        "node's name says that it is meant literally";
    if (!apply)
        return finding;
    if (repair->site ? change_intent(run, repair) : change_constants(run, plan, repair, written)) {
        finding->fixed = !finding->hint;
        return finding;
    }
    finding->level = POOLFIX_LEVEL_ERROR;
    finding->hint = "that cannot be written here; other sizes, or --opset 19, may allow it";
    return finding;
}
