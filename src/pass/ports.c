/* What a model's own inputs and outputs may be, on a target that passes them as matrices. */
#include "pass/pass.h"
#include "shape/infer.h"
#include "target/work.h"

typedef struct limit {
    bool of_outputs;
    bool (*is_broken_by)(const pf_value *port);
    poolfix_level level;
    pf_outcome outcome;
    const char *fault; /* between the target and the name */
    const char *hint;
} limit;

static bool has_foreign_type(const pf_value *input)
{
    return pf_value_element(input) == PF_BOOL || pf_value_element(input) == PF_UINT32;
}

/* It folds a Shape while it loads. */
static bool is_unread(const pf_value *input)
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

static const limit limits[] = {
    {false, has_foreign_type, POOLFIX_LEVEL_WARNING, PF_REFUSED, "cannot be fed the type of",
     "feed it as float"},
    {false, pf_is_empty_data, POOLFIX_LEVEL_ERROR, PF_REFUSED, "cannot be fed the empty input",
     "export the model without that input"},
    {false, is_unread, POOLFIX_LEVEL_ERROR, PF_REFUSED, "cannot run with the unread input",
     "export the model without that input"},
    {true, pf_value_is_constant, POOLFIX_LEVEL_ERROR, PF_REFUSED, "cannot return the constant",
     "export the model without that output"},
    {true, is_below_matrix, POOLFIX_LEVEL_WARNING, PF_WRONG_SHAPE, "returns a matrix for",
     "reshape that result, or export it with two axes"},
};

static void check_limit(pf_run *run, const limit *at, const pf_targets *targets)
{
    pf_report *report = run->report;
    const pf_values *ports =
        at->of_outputs ? &run->graph->main->outputs : &run->graph->main->inputs;
    for (size_t i = 0; i < ports->count; i++) {
        const pf_value *port = ports->items[i];
        if ((!at->of_outputs && port->initializer) || !at->is_broken_by(port))
            continue;
        const pf_target_names names = pf_name_targets(targets, report->arena);
        pf_finding *finding =
            pf_report_add(report, at->outcome == PF_REFUSED ? PF_CODE_REFUSED : PF_CODE_MISCOMPUTED,
                          at->level, NULL, "%s %s '%s'", names.label, at->fault, port->name);
        PF_PUSH(report->arena, &finding->deviations,
                (pf_deviation){.targets = names, .outcome = at->outcome});
        finding->hint = at->hint;
        return;
    }
}

bool pf_pass_ports(pf_run *run, pf_error *error)
{
    (void)error;
    pf_targets targets = {0};
    for (size_t i = 0; i < run->targets.members.count; i++) {
        const pf_set_member *member = &run->targets.members.items[i];
        if (member->target->passes_matrices && member->selection >= PF_NAMED)
            PF_PUSH(run->arena, &targets, member->target);
    }
    for (size_t i = 0; targets.count > 0 && !run->targets.pools_only && i < PF_COUNT(limits); i++)
        check_limit(run, &limits[i], &targets);
    return true;
}
