/* Writes in another way each node that a target gets wrong, as far as the policy says. */
#include "legalise/cure.h"
#include "legalise/faults.h"
#include "legalise/legaliser.h"
#include "legalise/policy.h"

enum {
    MOST_VAIN_SEARCHES = 3
};

typedef struct mender {
    const pf_legaliser *legaliser;
    const pf_suspects *suspects;
    pf_arena *scratch;
    pf_map reported; /* by operator and cure: the report has its faults */
    pf_map vain;     /* by forecast: how many of its nodes no mend kept on the device */
} mender;

/* A pool's divisors as the first release wrote them. A quantizer may since have spoilt them, and
 * they are poolfix's to mend on any target. */
static bool is_own_node(const pf_node *node)
{
    const char *role = strrchr(pf_or_empty(node->proto->name), '/');
    return pf_starts_with(role, "/with_ones");
}

/* By target: whether the change helps one that it is for. NULL if it helps none. `after` may be
 * NULL, for the best that could be. */
static bool *find_helped(const pf_forecast *before, const pf_forecast *after, bool for_all,
                         pf_arena *arena)
{
    const pf_target_set *targets = before->targets;
    bool *helped = PF_NEW_ARRAY(arena, bool, targets->members.count), any = false;
    for (size_t i = 0; i < targets->members.count; i++) {
        const pf_prediction *was = &before->on[i];
        pf_outcome outcome = was->feared ? was->feared : was->outcome;
        helped[i] = outcome != PF_UNTRIED &&
                    pf_grade(was) > (after ? pf_grade(&after->on[i]) : 0) &&
                    (pf_mends_for(targets, &targets->members.items[i], outcome) ||
                     (for_all && targets->members.items[i].selection != PF_SPARED));
        any = any || helped[i];
    }
    return any ? helped : NULL;
}

/* Such as "Erf or Tanh, and arithmetic; its Erf as Tanh and arithmetic". */
static const char *describe(const pf_cure *cure, const pf_node *node, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    for (size_t i = 0; i < cure->steps.count; i++) {
        const pf_cure_step *step = &cure->steps.items[i];
        const char *words = i == 0 && cure->patch.position == node
                                ? step->mend->writes
                                : pf_format(arena, "%s %s as %s", i == 0 ? "the" : "its",
                                            step->op_type, step->mend->writes);
        if (i == 0 || !strstr(text.bytes, words))
            pf_text_format(&text, "%s%s", i == 0 ? "" : "; ", words);
    }
    return text.bytes;
}

/* A chain is as well tested as a user's mend in it, and as exact as any. */
static const char *evidence_of(const pf_cure *cure, pf_arena *arena)
{
    const pf_mend *weakest = cure->steps.items[0].mend;
    for (size_t i = 1; i < cure->steps.count; i++) {
        const pf_mend *mend = cure->steps.items[i].mend;
        if (weakest->loses)
            break;
        if (mend->loses ||
            (pf_mend_is_users(mend) && (!pf_mend_is_users(weakest) || !mend->file->was_run)))
            weakest = mend;
    }
    return pf_mend_evidence(weakest, arena);
}

/* Whether the mend is only a precaution. The other targets that it helps make no error of it. */
static bool is_precaution(const pf_forecast *before, pf_arena *scratch)
{
    const bool *wanted = find_helped(before, NULL, false, scratch);
    for (size_t i = 0; wanted && i < before->targets->members.count; i++)
        if (wanted[i] && !before->on[i].feared)
            return false;
    return wanted != NULL;
}

static void report_cure(mender *state, const pf_cure *cure, const pf_forecast *before)
{
    pf_report *report = state->legaliser->report;
    pf_arena *arena = state->legaliser->arena;
    const pf_node *node = before->queries.items[0].node;
    const char *fix = describe(cure, node, state->scratch);
    const char *key = pf_format(state->scratch, "%s %s %s", node->proto->op_type,
                                cure->steps.items[0].mend->name, fix);
    pf_series *series = pf_map_get(&state->reported, key);
    if (series) {
        pf_series_extend(series, report);
        return;
    }
    bool for_all = !is_precaution(before, state->scratch);
    const bool *helped = find_helped(before, &cure->proposal.after, for_all, state->scratch);
    pf_diagnosis findings = {0};
    pf_add_faults(&(pf_faults){.forecast = before, .told = helped, .serious = true}, &findings,
                  report->arena);
    for (size_t i = findings.count; i-- > 0;) {
        pf_finding *finding = pf_report_copy(report, &findings.items[i], node);
        finding->fix = pf_copy_string(report->arena, fix);
        finding->proof = evidence_of(cure, report->arena);
        finding->fixed = true;
        series = pf_series_start(finding, arena);
    }
    *pf_map_slot(arena, &state->reported, pf_copy_string(arena, key)) = series;
}

/* It has no obstacle either if the policy wants no cure. */
static pf_cure find_cure(const pf_suspects *suspects, const pf_forecast *before, pf_arena *arena,
                         pf_arena *scratch)
{
    bool for_all = is_own_node(before->queries.items[0].node);
    const pf_cure_request request = {before, find_helped(before, NULL, for_all, scratch),
                                     suspects->in_pool, suspects->node_count, arena};
    return request.wanted ? pf_find_cure(&request, scratch) : (pf_cure){0};
}

/* The node is judged anew, since its neighbours may have been mended. */
static bool mend_node(mender *state, pf_node *node)
{
    const pf_target_set *targets = state->legaliser->targets;
    const pf_queries queries = pf_queries_of(&(pf_nodes){&node, 1, 1}, targets, state->scratch);
    const pf_forecast before = pf_forecast_of(targets, queries, NULL, state->scratch);
    pf_cure cure =
        find_cure(state->suspects, &before, node->scope->graph->model->arena, state->scratch);
    if (cure.steps.count == 0 ||
        pf_apply_proposal(&cure.proposal, &cure.patch, PF_CHECK_HARM) != PF_APPLIED)
        return false;
    report_cure(state, &cure, &before);
    return true;
}

/* A device may lack most of a network's operators, and a search that fails is the longest. */
static bool mend_unless_hopeless(mender *state, size_t suspect)
{
    const pf_forecast *const *forecast = &state->suspects->forecasts.items[suspect];
    pf_node *node = state->suspects->nodes.items[suspect];
    if (pf_targets_where(*forecast, pf_is_broken, state->scratch).count > 0)
        return mend_node(state, node);
    pf_arena *arena = state->legaliser->arena;
    size_t **vain = (size_t **)pf_map_slot_bytes(arena, &state->vain, forecast, sizeof *forecast);
    size_t *count = *vain = *vain ? *vain : PF_NEW(arena, size_t);
    bool is_mended = *count < MOST_VAIN_SEARCHES && mend_node(state, node);
    *count = is_mended ? 0 : *count + 1;
    return is_mended;
}

bool pf_legalise_mends(const pf_legaliser *legaliser, const pf_suspects *suspects)
{
    bool changed = false, is_wanted = false;
    mender state = {legaliser, suspects, .scratch = pf_arena_child(legaliser->arena)};
    for (size_t i = 0; i < suspects->nodes.count; i++) {
        pf_node *node = suspects->nodes.items[i];
        const pf_forecast *forecast = suspects->forecasts.items[i];
        pf_arena_reset(state.scratch);
        if (i == 0 || forecast != suspects->forecasts.items[i - 1])
            is_wanted = find_helped(forecast, NULL, false, state.scratch) != NULL;
        if (!node->removed &&
            (is_wanted ||
             (is_own_node(node) && find_helped(forecast, NULL, true, state.scratch))) &&
            (forecast->queries.items[0].quirks.count > 0 ||
             pf_list_mends(node, legaliser->targets->rules)->count > 0))
            changed = mend_unless_hopeless(&state, i) || changed;
    }
    pf_arena_free(state.scratch);
    return changed;
}

void pf_explain_unmended(const pf_suspects *suspects, const pf_forecast *forecast,
                         pf_finding *finding, pf_arena *arena)
{
    pf_arena *scratch = pf_arena_child(arena);
    const pf_cure cure = find_cure(suspects, forecast, scratch, scratch);
    finding->hint = cure.steps.count > 0 ? "another run of `poolfix fix` mends it"
                    : cure.obstacle      ? pf_copy_string(arena, cure.obstacle)
                                         : NULL;
    if (cure.steps.count == 0 && cure.blockers.count > 0)
        finding->blockers = pf_name_targets(&cure.blockers, arena);
    pf_arena_free(scratch);
}
