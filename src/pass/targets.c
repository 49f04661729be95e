/* Settles which runtimes the model is judged on. */
#include <inttypes.h>

#include "pass/pass.h"

static pf_finding *report_unloadable(pf_run *run, pf_target_set targets, pf_code code,
                                     poolfix_level level)
{
    pf_report *report = run->report;
    return pf_report_add(
        report, code, level, NULL, "%s cannot load opset %" PRId64 " with IR version %" PRId64,
        pf_targets_label(targets, report->arena), run->facts.opset, run->facts.ir_version);
}

bool pf_pass_select_targets(pf_run *run, pf_error *error)
{
    (void)error;
    const pf_options *options = run->options;
    const Onnx__ModelProto *model = run->model->proto;
    run->facts = (pf_model_facts){model->ir_version, run->graph->main->opset,
                                  pf_or_empty(model->producer_name)};
    pf_selection *targets = &run->targets;
    *targets = options->targets.chosen ? options->targets : pf_targets_default(options->strategy);

    pf_target_set loading = pf_targets_loading(&run->facts);
    pf_target_set pinned = targets->pinned & ~loading, loose = targets->chosen & ~loading & ~pinned;
    pf_target_set others = (pf_target_bit(pf_target_count()) - 1) & ~loading & ~targets->chosen;
    if (pinned) {
        pf_finding *finding = report_unloadable(run, pinned, PF_CODE_REFUSED, POOLFIX_LEVEL_ERROR);
        PF_PUSH(run->report->arena, &finding->deviations,
                (pf_deviation){.targets = pinned, .outcome = PF_REFUSED});
    }
    if (loose && run->sites.count > 0)
        report_unloadable(run, loose, PF_CODE_TARGET_LEFT_OUT, POOLFIX_LEVEL_NOTE);
    if (others && options->strategy == POOLFIX_STRATEGY_OPSET19)
        report_unloadable(run, others, PF_CODE_OTHER_RUNTIMES, POOLFIX_LEVEL_NOTE);
    targets->chosen &= loading;
    run->report->targets = targets->chosen;
    return true;
}
