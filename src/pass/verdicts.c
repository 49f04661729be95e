/* Sums the findings up: what becomes of the model on each target, and what the user does next. */
#include "pass/pass.h"

/* What the findings say of one target. */
typedef struct summary {
    const pf_set_member *member;
    bool is_mended, is_doubted, fails;
    bool refuses; /* at every size */
    bool hinders; /* without it, and the others like it, no error would remain */
} summary;

typedef struct tally {
    const pf_run *run;
    summary *targets; /* by target of run->chosen */
    size_t count;
    pf_map by_id;
    summary whole; /* by the findings that name no target */
} tally;

static summary *summary_of(const tally *state, const pf_target_names *names, size_t index)
{
    return pf_map_get(&state->by_id, names->ids.items[index]);
}

static void count_deviation(const tally *state, const pf_finding *finding,
                            const pf_deviation *deviation)
{
    for (size_t i = 0; i < deviation->targets.ids.count; i++) {
        summary *target = summary_of(state, &deviation->targets, i);
        if (!target)
            continue;
        bool remains = !finding->fixed;
        target->is_mended |= !remains;
        target->fails |= remains || (state->run->rehearsal && finding->fix);
        target->refuses |= remains && deviation->outcome == PF_REFUSED && !deviation->when;
        target->hinders |= remains && finding->blockers.ids.count == 0;
    }
}

static bool leaves_doubt(const pf_finding *finding)
{
    return finding->level == POOLFIX_LEVEL_WARNING || finding->guess ||
           finding->code == PF_CODE_DEAD_CLAUSE || finding->code == PF_CODE_UNREADABLE_POOL ||
           finding->code == PF_CODE_MISSING_DATA;
}

static void count_general(summary *target, const pf_finding *finding, bool remains)
{
    if (!remains)
        target->is_mended |= finding->level > POOLFIX_LEVEL_NOTE;
    else if (leaves_doubt(finding) || finding->code == PF_CODE_UNKNOWN_SUPPORT)
        target->is_doubted |= finding->code != PF_CODE_CPU_FALLBACK;
    else
        target->fails |= finding->level == POOLFIX_LEVEL_ERROR;
}

static void count_finding(tally *state, const pf_finding *finding)
{
    bool remains = !finding->fixed || state->run->rehearsal;
    for (size_t i = 0; i < finding->deviations.count; i++)
        count_deviation(state, finding, &finding->deviations.items[i]);
    for (size_t i = 0; i < finding->about.ids.count; i++)
        if (summary_of(state, &finding->about, i))
            count_general(summary_of(state, &finding->about, i), finding, remains);
    for (size_t i = 0; finding->level == POOLFIX_LEVEL_ERROR && i < finding->blockers.ids.count;
         i++)
        if (summary_of(state, &finding->blockers, i))
            summary_of(state, &finding->blockers, i)->hinders = true;
    if (finding->deviations.count == 0 && finding->about.ids.count == 0)
        count_general(&state->whole, finding, remains);
}

static tally count_findings(const pf_run *run)
{
    const pf_target_set *chosen = &run->chosen;
    tally state = {.run = run, .targets = PF_NEW_ARRAY(run->arena, summary, chosen->members.count)};
    for (size_t i = 0; i < chosen->members.count; i++) {
        const pf_set_member *member = &chosen->members.items[i];
        if (member->selection == PF_SPARED)
            continue;
        bool is_left_out = !pf_target_set_find(&run->targets, member->target);
        bool refused_input = run->refuses_input[i];
        state.targets[state.count] = (summary){
            member, .is_mended = refused_input,
            .is_doubted = member->target->inferred || member->unmeasured,
            .fails = is_left_out || (refused_input && run->rehearsal), .refuses = is_left_out};
        *pf_map_slot(run->arena, &state.by_id, member->target->id) = &state.targets[state.count++];
    }
    const pf_finding *previous = NULL;
    for (size_t i = 0; i < run->report->findings.count; i++) {
        const pf_finding *finding = run->report->findings.items[i];
        /* Equal pools share their deviations, and a graph may have thousands. */
        if (!previous || !finding->deviations.items || finding->fixed != previous->fixed ||
            finding->deviations.items != previous->deviations.items)
            count_finding(&state, finding);
        previous = finding;
    }
    return state;
}

/* ---- Verdicts ---- */

static pf_model_verdict verdict_on(const tally *state, const summary *target)
{
    const summary *whole = &state->whole;
    if (target->fails || whole->fails)
        return PF_VERDICT_FAILS;
    if (target->is_doubted || whole->is_doubted || state->run->report->refused)
        return PF_VERDICT_UNKNOWN;
    return target->is_mended || whole->is_mended ? PF_VERDICT_FIXED : PF_VERDICT_RIGHT;
}

/* The end of the run of one runtime's neighbouring releases that starts at `first`. */
static size_t end_of_run(const tally *state, size_t first)
{
    size_t end = first + 1;
    while (end < state->count &&
           state->targets[end].member->target == state->targets[end - 1].member->target + 1 &&
           state->targets[end].member->target->runtime ==
               state->targets[first].member->target->runtime)
        end++;
    return end;
}

static void add_verdicts(const tally *state, pf_report *report)
{
    for (size_t first = 0, end; first < state->count; first = end) {
        pf_targets releases = {0};
        pf_runtime_verdicts column = {0};
        end = end_of_run(state, first);
        for (size_t i = first; i < end; i++) {
            const pf_target *target = state->targets[i].member->target;
            const pf_target_verdict verdict = {pf_copy_string(report->arena, target->id),
                                               target->versions,
                                               verdict_on(state, &state->targets[i])};
            PF_PUSH(state->run->arena, &releases, target);
            PF_PUSH(report->arena, &column.releases, verdict);
        }
        column.label = pf_name_targets(&releases, report->arena).label;
        PF_PUSH(report->arena, &report->verdicts, column);
    }
}

/* ---- Next steps ---- */

static bool all_deviating(const tally *state, const pf_finding *finding,
                          bool (*test)(const summary *target))
{
    for (size_t i = 0; i < finding->deviations.count; i++) {
        const pf_target_names *names = &finding->deviations.items[i].targets;
        for (size_t j = 0; j < names->ids.count; j++)
            if (!summary_of(state, names, j) || !test(summary_of(state, names, j)))
                return false;
    }
    return finding->deviations.count > 0;
}

static bool is_unnamed(const summary *target)
{
    return target->member->selection < PF_NAMED;
}

static bool gives_no_result(const summary *target)
{
    return is_unnamed(target) && (target->refuses || target->member->is_retired);
}

/* The runs of releases that do not hinder, as --target spells them. */
static void add_willing(const tally *state, size_t first, size_t end, pf_text *list)
{
    const summary *targets = state->targets;
    bool any_hinders = false;
    for (size_t i = first; i < end; i++)
        any_hinders = any_hinders || targets[i].hinders;
    for (size_t from = first, to; from < end; from = to + 1) {
        for (to = from; to < end && !targets[to].hinders && !(any_hinders && targets[to].refuses);)
            to++;
        if (to == from)
            continue;
        const pf_versions versions = {targets[from].member->target->versions.first,
                                      targets[to - 1].member->target->versions.last};
        pf_text_format(list, "%s%s%s%s", list->length > 0 ? "," : "",
                       targets[from].member->target->runtime->name, any_hinders ? "@" : "",
                       any_hinders ? pf_versions_text(versions, list->arena) : "");
    }
}

static const char *settling_targets(const tally *state, pf_arena *arena)
{
    pf_text list = {.arena = arena};
    for (size_t first = 0; first < state->count; first = end_of_run(state, first))
        add_willing(state, first, end_of_run(state, first), &list);
    return list.length > 0 ? pf_format(arena, "`--target %s` settles it", list.bytes) : NULL;
}

static const char *step_for_targets(const tally *state, const pf_finding *finding,
                                    const char *settling)
{
    if (!finding->node)
        return finding->hint ? NULL : "lower it with --max-opset, or export it at an older opset";
    if (state->run->targets.pools_only && finding->blockers.ids.count == 0)
        return "settle the findings about sizes first";
    if (settling && all_deviating(state, finding, is_unnamed))
        return settling;
    return finding->blockers.ids.count > 0
               ? "leave that out of --target, or make a file for each"
               : "name another release with --target, or export the model without this node";
}

static const char *step_for_file(const pf_finding *finding)
{
    switch (finding->code) {
    case PF_CODE_NO_TARGET:
        return "lower it with --max-opset, or export it at an older opset";
    case PF_CODE_UNFIT_SIZE:
        return "choose a size that fits with `poolfix reshape`, or export the model at this one";
    case PF_CODE_BAKED_SIZE:
    case PF_CODE_BAKED_POOL:
    case PF_CODE_LEAKED_SIZE:
        return "give the exported size with --traced-shape, and add --guess";
    default:
        return "export the model again with `poolfix.export`";
    }
}

static void add_step(const tally *state, pf_finding *finding, const char *settling)
{
    const char *step = finding->deviations.count > 0 ? step_for_targets(state, finding, settling)
                       : finding->hint               ? NULL
                                                     : step_for_file(finding);
    if (step)
        finding->hint = finding->hint
                            ? pf_format(state->run->report->arena, "%s; %s", finding->hint, step)
                            : step;
}

static void report_unmeasured(const pf_run *run)
{
    for (size_t i = 0; i < run->chosen.members.count; i++) {
        const pf_set_member *member = &run->chosen.members.items[i];
        const pf_runtime *runtime = member->target->runtime;
        if (member->unmeasured)
            pf_report_add(
                run->report, PF_CODE_INFERRED_TARGET, POOLFIX_LEVEL_NOTE, NULL,
                "%s %s is newer than any release that was measured, and is taken to be like %s",
                runtime->name, pf_version_text(member->unmeasured, run->arena),
                pf_version_text(runtime->measured.items[runtime->measured.count - 1], run->arena))
                ->hint = "`poolfix fix --run` tries the model there";
    }
}

void pf_pass_verdicts(pf_run *run)
{
    pf_report *report = run->report;
    report_unmeasured(run);
    const tally state = count_findings(run);
    add_verdicts(&state, report);
    const char *settling = NULL;
    for (size_t i = 0; i < report->findings.count; i++) {
        pf_finding *finding = report->findings.items[i];
        if (finding->level != POOLFIX_LEVEL_ERROR)
            continue;
        if (finding->fixed && run->rehearsal && !finding->hint)
            finding->hint = run->options->input_shapes.count > 0 ? "run `poolfix reshape`"
                                                                 : "run `poolfix fix`";
        if (finding->fixed)
            continue;
        /* Only now is it known which targets refuse a pool that stays. */
        if (all_deviating(&state, finding, gives_no_result))
            finding->level = POOLFIX_LEVEL_NOTE;
        else
            add_step(&state, finding,
                     settling ? settling : (settling = settling_targets(&state, report->arena)));
    }
}
