/* Some targets drop an input that no node reads, and then fail on a caller that feeds it. Exporters
 * keep such an input, as for zeros_like. A node whose result goes nowhere holds it in place. */
#include "pass/pass.h"

static bool give_a_reader(const pf_run *run, const pf_value *input)
{
    pf_node *first = run->graph->main->first;
    if (!first || run->targets.pools_only)
        return false;
    pf_patch patch = pf_patch_start(first, run->model->arena);
    PF_PATCH_ADD(&patch, "Shape", "kept_input", input->name);
    return pf_submit(&run->targets, &patch, PF_CHECK_HARM) == PF_APPLIED;
}

bool pf_pass_unread_inputs(pf_run *run, pf_error *error)
{
    pf_targets dropping = {0};
    for (size_t i = 0; i < run->targets.members.count; i++) {
        const pf_set_member *member = &run->targets.members.items[i];
        if (member->target->drops_unread_inputs && member->selection >= PF_NAMED)
            PF_PUSH(run->arena, &dropping, member->target);
    }
    pf_report *report = run->report;
    const pf_values *inputs = &run->graph->main->inputs;
    bool has_changed = false;
    for (size_t i = 0; dropping.count > 0 && i < inputs->count; i++) {
        const pf_value *input = inputs->items[i];
        if (input->initializer || pf_value_is_used(input))
            continue;
        const pf_target_names names = pf_name_targets(&dropping, report->arena);
        pf_finding *finding =
            pf_report_add(report, PF_CODE_REFUSED, POOLFIX_LEVEL_ERROR, NULL,
                          "%s cannot be fed '%s', which nothing reads", names.label, input->name);
        PF_PUSH(report->arena, &finding->deviations,
                (pf_deviation){.targets = names, .outcome = PF_REFUSED});
        finding->fixed = give_a_reader(run, input);
        finding->fix = finding->fixed ? "a Shape of it, whose result is not used" : NULL;
        finding->hint = finding->fixed ? NULL : "export the model without that input";
        has_changed |= finding->fixed;
    }
    return !has_changed || pf_pass_analyse(run, error);
}
