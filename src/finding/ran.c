/* Puts what a runtime has done with a model in the place of what was predicted. */
#include "finding/finding.h"

/* `id` may have versions after its name. */
static bool stands_for(const poolfix_run *run, const char *id)
{
    size_t length = strcspn(id, "@");
    for (const char *name = pf_or_empty(run->targets); *name; name += *name == ',') {
        if (strcspn(name, ",@") == length && strncmp(name, id, length) == 0)
            return true;
        name += strcspn(name, ",");
    }
    return false;
}

static bool stands_for_all(const poolfix_run *run, const pf_target_names *names)
{
    for (size_t i = 0; i < names->ids.count; i++)
        if (!stands_for(run, names->ids.items[i]))
            return false;
    return names->ids.count > 0;
}

/* A run says nothing of other sizes, nor of where a node ran. */
static bool is_overruled(const poolfix_run *run, const pf_finding *finding)
{
    if (finding->code == PF_CODE_UNKNOWN_SUPPORT)
        return stands_for_all(run, &finding->about);
    for (size_t i = 0; i < finding->deviations.count; i++) {
        const pf_deviation *deviation = &finding->deviations.items[i];
        if (deviation->when || !stands_for_all(run, &deviation->targets))
            return false;
    }
    return finding->deviations.count > 0;
}

/* After a failure, that nothing is known of some operator is still of no help. */
static void drop_overruled(pf_report *report, const poolfix_run *run, bool agrees)
{
    size_t kept = 0;
    for (size_t i = 0; i < report->findings.count; i++) {
        pf_finding *finding = report->findings.items[i];
        bool is_moot = finding->code == PF_CODE_NO_TARGET || is_overruled(run, finding);
        if (finding->fixed || !is_moot || !(agrees || finding->code == PF_CODE_UNKNOWN_SUPPORT))
            report->findings.items[kept++] = finding;
    }
    report->findings.count = kept;
}

static bool has_error_for(const pf_report *report, const poolfix_run *run)
{
    for (size_t i = 0; i < report->findings.count; i++) {
        const pf_finding *finding = report->findings.items[i];
        bool concerns_it = finding->deviations.count == 0;
        for (size_t j = 0; j < finding->deviations.count; j++)
            concerns_it |= stands_for_all(run, &finding->deviations.items[j].targets);
        if (concerns_it && !finding->fixed && finding->level == POOLFIX_LEVEL_ERROR)
            return true;
    }
    return false;
}

static void replace_verdicts(pf_report *report, const poolfix_run *run, pf_model_verdict verdict)
{
    size_t kept = 0;
    for (size_t i = 0; i < report->verdicts.count; i++)
        if (!stands_for(run, report->verdicts.items[i].releases.items[0].id))
            report->verdicts.items[kept++] = report->verdicts.items[i];
    report->verdicts.count = kept;
    pf_runtime_verdicts column = {.label = pf_copy_string(report->arena, run->runtime)};
    PF_PUSH(report->arena, &column.releases,
            (pf_target_verdict){column.label, PF_ALL_VERSIONS, verdict});
    PF_PUSH(report->arena, &report->verdicts, column);
}

static const char *keep(const char *text, pf_arena *arena)
{
    return text ? pf_copy_string(arena, text) : NULL;
}

bool pf_report_add_run(pf_report *report, const poolfix_run *run, pf_error *error)
{
    pf_code code = PF_CODE_RAN_RIGHT;
    while (code <= PF_CODE_NO_REFERENCE && !pf_equal(pf_code_name(code), run->code))
        code++;
    if (code > PF_CODE_NO_REFERENCE || !run->runtime || !run->message)
        return PF_FAIL(error, POOLFIX_ERROR_USAGE,
                       "a run needs a runtime, a message, and a code such as \"ran-right\"");
    bool agrees = code == PF_CODE_RAN_RIGHT;
    drop_overruled(report, run, agrees);
    pf_finding *finding = pf_report_add(
        report, code, agrees ? POOLFIX_LEVEL_NOTE : POOLFIX_LEVEL_ERROR, NULL, "%s", run->message);
    finding->node = keep(run->node, report->arena);
    finding->op_type = run->node ? keep(pf_or_empty(run->op_type), report->arena) : NULL;
    finding->hint = keep(run->hint, report->arena);
    replace_verdicts(report, run,
                     code == PF_CODE_NO_REFERENCE ? PF_VERDICT_UNKNOWN
                     : has_error_for(report, run) ? PF_VERDICT_FAILS
                                                  : PF_VERDICT_RAN_RIGHT);
    return true;
}
