/* What a model's own inputs and outputs may be, on a target that is named. */
#include "pass/pass.h"
#include "shape/infer.h"
#include "target/work.h"

typedef struct limit {
    bool (*binds)(const pf_target *target);
    bool (*is_broken_by)(const pf_value *port);
    poolfix_level level;
    pf_outcome outcome;
    const char *fault; /* between the target and the name */
    const char *hint;
    bool of_outputs;
    bool needs_reader; /* which mends it */
} limit;

static bool passes_matrices(const pf_target *target)
{
    return target->passes_matrices;
}

static bool drops_unread_inputs(const pf_target *target)
{
    return target->drops_unread_inputs;
}

static bool drops_constant_outputs(const pf_target *target)
{
    return target->drops_constant_outputs || target->passes_matrices;
}

static bool drops_stored_outputs(const pf_target *target)
{
    return target->drops_stored_outputs;
}

static bool needs_a_node(const pf_target *target)
{
    return target->needs_a_node;
}

static bool refuses_scalar_inputs(const pf_target *target)
{
    return target->refuses_scalar_inputs || target->needs_input_axes;
}

static bool is_scalar(const pf_value *input)
{
    return pf_value_rank(input) == 0;
}

static bool is_without_nodes(const pf_value *input)
{
    return !input->scope->first;
}

static bool is_initializer(const pf_value *output)
{
    return output->initializer;
}

static bool has_foreign_type(const pf_value *input)
{
    return pf_value_element(input) == PF_BOOL || pf_value_element(input) == PF_UINT32;
}

/* Exporters keep such an input, as for zeros_like. */
static bool is_unread(const pf_value *input)
{
    return !pf_value_is_used(input);
}

/* A Shape is folded while the model loads. */
static bool is_only_measured(const pf_value *input)
{
    for (size_t i = 0; i < input->users.count; i++)
        if (!pf_node_is(input->users.items[i], "Shape"))
            return false;
    return !input->is_output;
}

static bool is_below_matrix(const pf_value *output)
{
    return pf_value_rank(output) == 0 || pf_value_rank(output) == 1;
}

#define WITHOUT_INPUT "export the model without that input"

static const limit limits[] = {
    {drops_unread_inputs, is_unread, POOLFIX_LEVEL_ERROR, PF_REFUSED,
     "cannot be fed the unread input", WITHOUT_INPUT, false, true},
    {needs_a_node, is_without_nodes, POOLFIX_LEVEL_ERROR, PF_REFUSED,
     "cannot load a model that has no node for", "export a model that computes", false, true},
    {refuses_scalar_inputs, is_scalar, POOLFIX_LEVEL_ERROR, PF_REFUSED, "cannot be fed the scalar",
     "export that input with the shape [1]", false, false},
    {passes_matrices, has_foreign_type, POOLFIX_LEVEL_WARNING, PF_REFUSED,
     "cannot be fed the type of", "feed it as float", false, false},
    {passes_matrices, pf_is_empty_data, POOLFIX_LEVEL_ERROR, PF_REFUSED,
     "cannot be fed the empty input", WITHOUT_INPUT, false, false},
    {passes_matrices, is_only_measured, POOLFIX_LEVEL_ERROR, PF_REFUSED,
     "cannot run with the unread input", WITHOUT_INPUT, false, false},
    {drops_constant_outputs, pf_value_is_constant, POOLFIX_LEVEL_ERROR, PF_REFUSED,
     "cannot return the constant", "export the model without that output", true, false},
    {drops_stored_outputs, is_initializer, POOLFIX_LEVEL_ERROR, PF_REFUSED,
     "cannot return the initializer", "export the model without that output", true, false},
    {passes_matrices, is_below_matrix, POOLFIX_LEVEL_WARNING, PF_WRONG_SHAPE,
     "returns a matrix for", "reshape that result, or export it with two axes", true, false},
};

/* A node whose result goes nowhere holds the input in place. */
static bool give_a_reader(const pf_run *run, const pf_value *input)
{
    pf_patch patch = pf_patch_at_end(run->graph->main, input->name, run->model->arena);
    PF_PATCH_ADD(&patch, "Shape", "kept_input", input->name);
    return pf_submit(&run->targets, &patch, PF_CHECK_HARM) == PF_APPLIED;
}

pf_finding *pf_report_port(pf_report *report, const pf_targets *targets, pf_outcome outcome,
                           const char *fault, const pf_value *port)
{
    const pf_target_names names = pf_name_targets(targets, report->arena);
    pf_finding *finding =
        pf_report_add(report, outcome == PF_REFUSED ? PF_CODE_REFUSED : PF_CODE_MISCOMPUTED,
                      POOLFIX_LEVEL_ERROR, NULL, "%s %s '%s'", names.label, fault, port->name);
    PF_PUSH(report->arena, &finding->deviations,
            (pf_deviation){.targets = names, .outcome = outcome});
    return finding;
}

/* Stops at the first port that stays at fault. Returns whether it has changed the model. */
static bool check_limit(pf_run *run, const limit *at)
{
    const pf_targets targets = pf_named_targets_that(&run->targets, at->binds, run->arena);
    const pf_values *ports =
        at->of_outputs ? &run->graph->main->outputs : &run->graph->main->inputs;
    bool has_changed = false;
    for (size_t i = 0; targets.count > 0 && i < ports->count; i++) {
        const pf_value *port = ports->items[i];
        if ((!at->of_outputs && port->initializer) || !at->is_broken_by(port))
            continue;
        pf_finding *finding = pf_report_port(run->report, &targets, at->outcome, at->fault, port);
        finding->level = at->level;
        finding->fixed = at->needs_reader && give_a_reader(run, port);
        if (!finding->fixed) {
            finding->hint = at->hint;
            break;
        }
        finding->fix = "a Shape of it, whose result is not used";
        has_changed = true;
    }
    return has_changed;
}

bool pf_is_refused_scalar(const pf_run *run, const pf_value *input)
{
    return is_scalar(input) && !input->initializer &&
           pf_named_targets_that(&run->targets, refuses_scalar_inputs, run->arena).count > 0;
}

bool pf_pass_ports(pf_run *run, pf_error *error)
{
    bool has_changed = false;
    for (size_t i = 0; !run->targets.pools_only && i < PF_COUNT(limits); i++)
        has_changed |= check_limit(run, &limits[i]);
    return !has_changed || pf_pass_analyse(run, error);
}
