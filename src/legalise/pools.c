/* Judges and rewrites every pool. Networks repeat their layers, so equal pools share one verdict,
 * and with it one prediction and one proof. */
#include "graph/fingerprint.h"
#include "graph/stage.h"
#include "legalise/diagnose.h"
#include "legalise/rank.h"
#include "shape/infer.h"

typedef struct verdict {
    const pf_form *form;
    pf_variant variant;
    pf_harm_check harm_check;
    pf_proposal proposal; /* equal pools share only its harm */
    pf_diagnosis findings;
} verdict;

typedef struct pool_pass {
    const pf_legaliser *legaliser;
    pf_map verdicts;
    pf_arena *scratch;
} pool_pass;

/* A form reads the pool's fields, and the nodes that quantize around it. Targets read the queries.
 */
static pf_text key_of(const pf_site *site, const pf_queries *queries, pf_arena *arena)
{
    const pf_pool *pool = &site->pool;
    pf_text key = pf_new_key(arena);
    PF_FINGERPRINT_NUMBERS(&key, pool->op, pool->dequantized_element, pool->variant.computed,
                           pool->unbatched, site->origin, site->flaw, site->guessed,
                           (intptr_t)site->form);
    for (size_t i = 0; i < pool->intent.rank; i++)
        pf_fingerprint_text(&key, pool->counts[i].tensor);
    pf_fingerprint_text(&key, site->reason);
    pf_fingerprint_text(&key, site->held);
    pf_intent_add_to_key(&pool->intent, &key);
    pf_operand_add_to_key(&pool->operand, &pool->front, &key);
    for (size_t i = 0; i < queries->count; i++)
        pf_query_add_to_key(&queries->items[i], &key);
    const pf_node *around[] = {pool->dequantize, pool->quantize};
    for (size_t i = 0; i < PF_COUNT(around) && around[i]; i++) {
        const pf_query query = pf_query_of(around[i], false, arena);
        pf_query_add_to_key(&query, &key);
    }
    return key;
}

static verdict decide(const pf_legaliser *legaliser, const pf_site *site, pf_queries queries,
                      pf_arena *scratch)
{
    const pf_choice choice = pf_choose(legaliser, site, queries, scratch);
    return (verdict){choice.form, choice.form ? choice.draft->pool->variant : (pf_variant){0},
                     choice.harm_check, choice.proposal,
                     pf_diagnose(legaliser, site, &choice, scratch)};
}

static bool write_form(const pf_site *site, const verdict *found, pf_arena *arena,
                       pf_arena *scratch, pf_draft *draft)
{
    pf_pool pool = site->pool;
    pool.variant = found->variant;
    return found->form && pf_form_write(found->form, &pool, arena, scratch, draft);
}

/* A trial depends on all the graph, so it is no part of what equal pools share. Where it goes
 * against the shared form, this pool gets a choice of its own. */
static verdict after_trial(const pool_pass *state, const pf_site *site, pf_queries queries,
                           verdict shared)
{
    const pf_legaliser *legaliser = state->legaliser;
    pf_draft draft;
    if (!legaliser->targets->trial)
        return shared;
    /* A baked pool is not kept for the sake of a target that fails the trial anyway. */
    bool is_kept_in_vain = site->flaw == PF_FLAW_BAKED_SIZE && !shared.form &&
                           pf_trial_has_faults(legaliser->targets->trial);
    if (is_kept_in_vain ||
        pf_trial_of_nodes(legaliser->targets->trial, &site->nodes, state->scratch).faulty)
        return decide(legaliser, site, queries, state->scratch);
    if (!write_form(site, &shared, state->scratch, state->scratch, &draft))
        return shared;
    shared.proposal.after.targets = legaliser->targets;
    pf_scope *stage = pf_stage_patch(&draft.patch, &site->nodes, state->scratch);
    pf_infer_stage(stage, state->scratch);
    shared.proposal.trial =
        pf_trial_with(legaliser->targets->trial, stage, draft.patch.position, state->scratch);
    return pf_trial_has_faults(&shared.proposal.trial)
               ? decide(legaliser, site, queries, state->scratch)
               : shared;
}

static verdict judge(pool_pass *state, const pf_site *site)
{
    pf_legaliser alone = *state->legaliser;
    pf_queries queries = pf_queries_of(&site->nodes, alone.targets, state->scratch);
    const pf_text key = key_of(site, &queries, state->scratch);
    verdict **known = (verdict **)pf_result_slot(alone.arena, &state->verdicts, &key);
    if (!*known) {
        pf_target_set without_trial = {alone.targets->members, .any_size = alone.targets->any_size};
        alone.targets = &without_trial;
        *known = PF_NEW(alone.arena, verdict);
        **known = decide(&alone, site, queries, state->scratch);
        (*known)->proposal = (pf_proposal){.harmed.count = (*known)->proposal.harmed.count};
    }
    return after_trial(state, site, queries, **known);
}

static bool rewrite(const pool_pass *state, const pf_site *site, const verdict *found)
{
    pf_arena *lasting = site->pool.node->scope->graph->model->arena;
    pf_draft draft;
    bool is_done =
        write_form(site, found, lasting, state->scratch, &draft) &&
        pf_apply_proposal(&found->proposal, &draft.patch, found->harm_check) == PF_APPLIED;
    state->legaliser->report->pools_rewritten += is_done;
    return is_done;
}

/* With its sizes hidden, a pool gets a form that holds at all of them. */
static const pf_site *at_any_size(const pf_site *site, pf_arena *arena)
{
    pf_site *general = pf_copy(arena, site, 1, sizeof *site);
    bool was_traced = site->origin == PF_ORIGIN_BAKED_PADS || site->origin == PF_ORIGIN_ADAPTIVE;
    for (size_t i = 0; i < site->pool.intent.rank; i++) {
        int64_t relied_on = site->form   ? site->form_sizes[i]
                            : was_traced ? site->pool.operand.sizes[i]
                                         : PF_DYNAMIC;
        general->pool.operand.sizes[i] = PF_DYNAMIC;
        if (relied_on == PF_DYNAMIC || general->flaw != PF_FLAW_NONE)
            continue;
        general->flaw = PF_FLAW_ONE_SIZE;
        general->reason = "its nodes hold at the present size only";
    }
    return general;
}

static void legalise(pool_pass *state, const pf_site *site)
{
    const pf_legaliser *legaliser = state->legaliser;
    if (legaliser->targets->any_size)
        site = at_any_size(site, state->scratch);
    const verdict found = judge(state, site);
    bool rewritten = rewrite(state, site, &found);
    for (size_t i = 0; i < found.findings.count; i++) {
        pf_finding *finding =
            pf_report_copy(legaliser->report, &found.findings.items[i], site->pool.node);
        if (finding->fixed && !rewritten)
            finding->hint = "left as it is: other nodes read from the middle of this pool";
        finding->fixed = finding->fixed && rewritten;
    }
}

static void report_unreadable(pf_report *report, const pf_site *site)
{
    poolfix_level level = pf_site_has_ceil_mode(site) ? POOLFIX_LEVEL_WARNING : POOLFIX_LEVEL_NOTE;
    pf_report_add(report, PF_CODE_UNREADABLE_POOL, level, site->pool.node,
                  "this pool was not checked: %s", site->reason);
}

static void report_guess(pf_report *report, const pf_site *site)
{
    pf_finding *finding = pf_report_add(report, PF_CODE_BAKED_POOL, POOLFIX_LEVEL_ERROR,
                                        site->pool.node, "%s", site->guess);
    finding->guess = finding->message;
    finding->hint = site->advice ? pf_copy_string(report->arena, site->advice)
                                 : "the file does not settle this; --guess acts on it";
}

void pf_legalise_pools(const pf_legaliser *legaliser, const pf_sites *sites)
{
    pool_pass state = {.legaliser = legaliser, .scratch = pf_arena_child(legaliser->arena)};
    for (size_t i = 0; i < sites->count; i++) {
        const pf_site *site = sites->items[i];
        if (site->pool.node->removed) /* it fed only a pattern that has been replaced */
            continue;
        if (site->stand_in)
            legalise(&state, site->stand_in);
        else if (site->origin == PF_ORIGIN_UNREADABLE)
            report_unreadable(legaliser->report, site);
        else if (site->guess && !site->guessed)
            report_guess(legaliser->report, site);
        else
            legalise(&state, site);
        pf_arena_reset(state.scratch);
    }
    pf_arena_free(state.scratch);
}

bool pf_legalise_pin(const pf_legaliser *legaliser, const pf_site *site)
{
    pool_pass state = {.legaliser = legaliser, .scratch = pf_arena_child(legaliser->arena)};
    pf_site stale = *site;
    stale.flaw = PF_FLAW_STALE_SIZE;
    stale.held = NULL;
    const verdict found = judge(&state, &stale);
    bool pinned = rewrite(&state, &stale, &found);
    pf_arena_free(state.scratch);
    return pinned;
}
