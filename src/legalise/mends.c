/* Writes in another way each node that a target gets wrong, as far as the policy says. */
#include "graph/fingerprint.h"
#include "legalise/faults.h"
#include "legalise/legaliser.h"
#include "legalise/policy.h"
#include "mend/mend.h"

typedef struct mender {
    const pf_legaliser *legaliser;
    pf_arena *scratch;
    pf_map passed_over; /* the keys of nodes that need no mend */
    pf_map reported;    /* by mend: the report has its faults */
} mender;

/* A pool's divisors as the first release wrote them. A quantizer may since have spoilt them, and
 * they are poolfix's to mend on any target. */
static bool is_own_node(const pf_node *node)
{
    const char *role = strrchr(pf_or_empty(node->proto->name), '/');
    return pf_starts_with(role, "/with_ones");
}

/* By juror: whether the change helps one that it is for. NULL if it helps none. `after` may be
 * NULL, for the best that could be. */
static bool *find_helped(const pf_forecast *before, const pf_forecast *after, bool for_all,
                         pf_arena *arena)
{
    const pf_jury *jury = before->jury;
    bool *helped = PF_NEW_ARRAY(arena, bool, jury->jurors.count), any = false;
    for (size_t i = 0; i < jury->jurors.count; i++) {
        const pf_prediction *was = &before->on[i];
        bool is_for = pf_mends_for(jury, &jury->jurors.items[i], was->outcome) ||
                      (for_all && jury->jurors.items[i].standing != PF_SPARED);
        helped[i] = is_for && was->outcome != PF_UNTRIED &&
                    pf_grade(was) > (after ? pf_grade(&after->on[i]) : 0);
        any = any || helped[i];
    }
    return any ? helped : NULL;
}

static void report_mend(mender *state, const pf_mend *mend, const pf_forecast *before,
                        const bool *helped)
{
    pf_report *report = state->legaliser->report;
    const pf_node *node = before->queries.items[0].node;
    const char *key = pf_format(state->legaliser->arena, "%s %s", mend->name, node->proto->op_type);
    pf_series **series = (pf_series **)pf_map_slot(state->legaliser->arena, &state->reported, key);
    if (*series) {
        pf_series_extend(*series, report);
        return;
    }
    pf_diagnosis findings = {0};
    pf_add_faults(&(pf_faults){.forecast = before, .told = helped, .serious = true}, &findings,
                  report->arena);
    for (size_t i = findings.count; i-- > 0;) {
        pf_finding *finding = pf_report_copy(report, &findings.items[i], node);
        finding->fix = mend->writes;
        finding->proof = PF_MEND_EVIDENCE;
        finding->fixed = true;
        *series = pf_series_start(finding, state->legaliser->arena);
    }
}

static bool try_mend(mender *state, pf_node *node, const pf_mend *mend, const pf_forecast *before)
{
    pf_patch patch = pf_patch_start(node, node->scope->graph->model->arena);
    if (!pf_mend_write(mend, &(pf_mending){.node = node, .spelt = node->proto, .patch = &patch}))
        return false;
    const pf_proposal proposal = pf_propose(before, &patch, state->scratch);
    if (!find_helped(before, &proposal.after, is_own_node(node), state->scratch) ||
        pf_enact(&proposal, &patch, PF_UNASKED) != PF_APPLIED)
        return false;
    report_mend(state, mend, before, find_helped(before, &proposal.after, true, state->scratch));
    return true;
}

static bool mend_node(mender *state, pf_node *node)
{
    const pf_jury *jury = state->legaliser->jury;
    pf_arena_reset(state->scratch);
    pf_queries queries = pf_queries_of(&(pf_nodes){&node, 1, 1}, jury, state->scratch);
    pf_text key = {.arena = state->scratch};
    pf_query_add_to_key(queries.items, &key);
    void **is_fine = pf_result_slot(state->legaliser->arena, &state->passed_over, &key);
    if (*is_fine && !is_own_node(node))
        return false;
    const pf_forecast before = pf_forecast_of(jury, queries, NULL, state->scratch);
    if (!find_helped(&before, NULL, is_own_node(node), state->scratch)) {
        *is_fine = state;
        return false;
    }
    for (const pf_mend *mend = NULL; (mend = pf_mend_next(node, mend));)
        if (try_mend(state, node, mend, &before))
            return true;
    return false;
}

bool pf_legalise_mends(const pf_legaliser *legaliser, const pf_nodes *suspects)
{
    bool changed = false;
    mender state = {.legaliser = legaliser, .scratch = pf_arena_child(legaliser->arena)};
    for (size_t i = 0; i < suspects->count; i++) {
        pf_node *node = suspects->items[i];
        if (!node->removed && pf_mend_next(node, NULL))
            changed = mend_node(&state, node) || changed;
    }
    pf_arena_free(state.scratch);
    return changed;
}
