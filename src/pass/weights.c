/* Some targets read no external data, which PyTorch's default exporter writes for any model. */
#include "io/bounds.h"
#include "io/external.h"
#include "pass/pass.h"

/* NULL if the data can be moved into the model. */
static const char *obstacle_to_inlining(const pf_model *model)
{
    if (model->missing_data_files.count > 0)
        return "poolfix would move the weights into the model, but their file is missing";
    const pf_external *external = model->source->external;
    uint64_t size = model->source->encoded.size;
    for (size_t i = 0; i < external->files.count; i++)
        size += (uint64_t)external->files.items[i]->status.size;
    return size > PF_LIMIT_FILE_BYTES ? "with its weights the model would pass 2 GiB" : NULL;
}

bool pf_pass_external_data(pf_run *run, pf_error *error)
{
    (void)error;
    pf_model *model = run->model;
    if (!model->source->external || model->inlines_data)
        return true;
    pf_targets refusing = {0};
    bool is_named = false;
    for (size_t i = 0; i < run->targets.members.count; i++) {
        const pf_set_member *member = &run->targets.members.items[i];
        if (!member->target->needs_inline_data || member->selection == PF_SPARED)
            continue;
        PF_PUSH(run->arena, &refusing, member->target);
        is_named = is_named || member->selection >= PF_NAMED;
    }
    if (refusing.count == 0)
        return true;

    pf_report *report = run->report;
    const pf_target_names names = pf_name_targets(&refusing, report->arena);
    pf_finding *finding =
        pf_report_add(report, PF_CODE_REFUSED, is_named ? POOLFIX_LEVEL_ERROR : POOLFIX_LEVEL_NOTE,
                      NULL, "%s cannot read external data", names.label);
    PF_PUSH(report->arena, &finding->deviations,
            (pf_deviation){.targets = names, .outcome = PF_REFUSED});
    finding->hint = pf_wants_inline_data(&run->targets) ? obstacle_to_inlining(model)
                    : is_named
                        ? "settle the findings about sizes, and poolfix moves the weights in"
                        : "name it with --target, and poolfix moves the weights into the model";
    if (finding->hint)
        return true;
    finding->fix = "move the weights into the model";
    finding->fixed = model->inlines_data = model->changed = true;
    return true;
}
