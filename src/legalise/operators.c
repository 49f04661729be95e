/* Judges the nodes that belong to no pool. Equal nodes share one forecast, and one finding. */
#include "graph/fingerprint.h"
#include "legalise/faults.h"
#include "legalise/legaliser.h"

typedef struct verdict {
    pf_forecast forecast;
    bool is_right, is_told;
    PF_VECTOR(pf_series *) findings;
} verdict;

typedef struct suspect {
    pf_node *node;
    verdict *found;
} suspect;

typedef struct survey {
    const pf_jury *jury;
    pf_arena *arena, *scratch;
    pf_map verdicts, series_by_text, in_question;
} survey;

static verdict *judge(survey *state, const pf_node *node)
{
    pf_arena_reset(state->scratch);
    pf_query query = pf_query_of(node, false, state->scratch);
    pf_text key = {.arena = state->scratch};
    pf_query_add_to_key(&query, &key);
    verdict **known = (verdict **)pf_result_slot(state->arena, &state->verdicts, &key);
    if (!*known) {
        const pf_nodes alone = {(pf_node *[]){(pf_node *)node}, 1, 1};
        *known = PF_NEW(state->arena, verdict);
        (*known)->forecast = pf_forecast_of(
            state->jury, pf_queries_of(&alone, state->jury, state->arena), NULL, state->arena);
        (*known)->is_right =
            pf_jurors_where(&(*known)->forecast, pf_is_imperfect, state->scratch).count == 0;
    }
    return *known;
}

/* Most nodes are of operators that no juror has a word about, and need no query. */
static bool is_in_question(survey *state, const pf_node *node)
{
    const char *op_type = pf_or_empty(node->proto->op_type);
    if (!pf_is_standard_domain(node->proto->domain))
        return true;
    bool **known = (bool **)pf_map_slot(state->arena, &state->in_question, op_type);
    if (!*known) {
        bool asked = pf_operator_of(node->proto) != PF_OP_NONE;
        for (size_t i = 0; !asked && i < state->jury->jurors.count; i++)
            asked = !pf_is_always_right(state->jury->jurors.items[i].target, op_type);
        *known = pf_copy(state->arena, &asked, 1, sizeof asked);
    }
    return **known;
}

static pf_series **series_of(survey *state, const pf_finding *finding)
{
    pf_text key = {.arena = state->scratch};
    PF_FINGERPRINT_NUMBERS(&key, finding->level);
    pf_fingerprint_text(&key, finding->message);
    for (size_t i = 0; i < finding->deviations.count; i++) {
        pf_fingerprint_text(&key, finding->deviations.items[i].targets.label);
        pf_fingerprint_text(&key, finding->deviations.items[i].detail);
    }
    return (pf_series **)pf_result_slot(state->arena, &state->series_by_text, &key);
}

static void note_refusals(const pf_jury *jury, const pf_forecast *forecast)
{
    for (size_t i = 0; i < jury->jurors.count; i++)
        jury->jurors.items[i].refuses_model |= forecast->on[i].outcome == PF_REFUSED;
}

/* What a target would compute is of no interest while it refuses the model. */
static void report_verdict(survey *state, pf_report *report, const pf_node *node, verdict *found)
{
    for (size_t i = 0; i < found->findings.count; i++)
        pf_series_extend(found->findings.items[i], report);
    if (found->is_told)
        return;
    found->is_told = true;
    bool *told = PF_NEW_ARRAY(state->arena, bool, state->jury->jurors.count);
    for (size_t i = 0; i < state->jury->jurors.count; i++) {
        const pf_juror *juror = &state->jury->jurors.items[i];
        told[i] = !juror->refuses_model || juror->standing >= PF_NAMED ||
                  found->forecast.on[i].outcome == PF_REFUSED;
    }
    pf_diagnosis findings = {0};
    pf_add_faults(&(pf_faults){.forecast = &found->forecast, .told = told}, &findings,
                  report->arena);
    for (size_t i = 0; i < findings.count; i++) {
        pf_series **alike = series_of(state, &findings.items[i]);
        if (*alike)
            pf_series_extend(*alike, report);
        else
            *alike =
                pf_series_start(pf_report_copy(report, &findings.items[i], node), state->arena);
        PF_PUSH(state->arena, &found->findings, *alike);
    }
}

bool *pf_mark_pools(const pf_graph *graph, const pf_sites *sites, pf_arena *arena)
{
    bool *in_pool = PF_NEW_ARRAY(arena, bool, graph->node_count);
    for (size_t i = 0; i < sites->count; i++) {
        const pf_site *site = sites->items[i];
        for (size_t j = 0;
             (site->origin != PF_ORIGIN_UNREADABLE || site->stand_in) && j < site->nodes.count; j++)
            in_pool[site->nodes.items[j]->id] = true;
    }
    return in_pool;
}

/* A runtime inlines calls, and never meets a function that nothing calls. */
static bool is_run(const pf_node *node)
{
    const pf_scope *root = node->scope->root;
    return !node->callee && (!root->function || root->callers.count > 0);
}

void pf_legalise_operators(const pf_legaliser *legaliser, pf_graph *graph, const pf_sites *sites)
{
    pf_arena *arena = pf_arena_child(legaliser->arena);
    survey state = {.jury = legaliser->jury, .arena = arena, .scratch = pf_arena_child(arena)};
    const bool *in_pool = pf_mark_pools(graph, sites, arena);
    PF_VECTOR(suspect) suspects = {0};
    for (size_t i = 0; i < graph->scopes.count; i++) {
        PF_EACH_NODE(node, graph->scopes.items[i]) {
            bool is_judged = !in_pool[node->id] && is_run(node) && is_in_question(&state, node);
            verdict *found = is_judged ? judge(&state, node) : NULL;
            if (!found || found->is_right)
                continue;
            note_refusals(state.jury, &found->forecast);
            PF_PUSH(arena, &suspects, (suspect){node, found});
        }
    }
    pf_hold_trial(legaliser, graph, in_pool);
    for (size_t i = 0; i < suspects.count; i++)
        report_verdict(&state, legaliser->report, suspects.items[i].node, suspects.items[i].found);
    pf_arena_free(arena);
}

const pf_node **pf_find_faults(const pf_jury *jury, const pf_graph *graph,
                               bool (*test)(const pf_prediction *made), pf_arena *arena)
{
    const pf_node **found = PF_NEW_ARRAY(arena, const pf_node *, jury->jurors.count);
    survey state = {.jury = jury, .arena = pf_arena_child(arena)};
    state.scratch = pf_arena_child(state.arena);
    for (size_t i = 0; i < graph->scopes.count; i++) {
        PF_EACH_NODE(node, graph->scopes.items[i]) {
            const pf_prediction *on = is_run(node) ? judge(&state, node)->forecast.on : NULL;
            for (size_t j = 0; on && j < jury->jurors.count; j++)
                if (!found[j] && test(&on[j]))
                    found[j] = node;
        }
    }
    const pf_trial *trial = pf_trial_for(jury, graph, NULL, state.arena);
    for (size_t i = 0; i < jury->jurors.count; i++)
        if (!found[i])
            found[i] = pf_trial_refusal(trial, jury->jurors.items[i].target);
    pf_arena_free(state.arena);
    return found;
}
