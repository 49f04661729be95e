#include "legalise/choose.h"

#include "legalise/rank.h"
#include "prove/prove.h"

/* Each form is tried as it is, and then with these bits set. */
enum {
    TRY_APART = 1,
    TRY_COMPUTED = 2,
    TRY_UNGUARDED = 4,
    TRIES_PER_FORM = 8,
};

const pf_intent *pf_site_meant(const pf_site *site)
{
    bool has_own_pad = site->origin != PF_ORIGIN_RECORD && site->nodes.count == 2 &&
                       pf_node_is(site->nodes.items[1], "Pad") &&
                       pf_intent_has_pads(&site->pool.intent);
    return has_own_pad ? &site->pool.intent : NULL;
}

static bool pools_after_pad(const pf_queries *queries)
{
    for (size_t i = 0; i < queries->count; i++)
        if (queries->items[i].front.fill != PF_FILL_NONE)
            return true;
    return false;
}

/* A variant is worth a try only if the plain form has what the variant would change. */
static bool is_worth_a_try(const pf_chooser *state, const pf_form *form, size_t variant)
{
    if (variant == 0)
        return state->motive != PF_DROP_CEIL_MODE || form->family == PF_FAMILY_ATTRIBUTES;
    bool can_set_apart =
        state->plain_has_pad && pf_element_is_real(state->site->pool.operand.element);
    return state->plain && (!(variant & TRY_APART) || can_set_apart) &&
           (!(variant & TRY_COMPUTED) || state->plain->stores_divisors) &&
           (!(variant & TRY_UNGUARDED) || state->plain->is_guarded);
}

/* Only those fold a rescale into the Conv that follows. Devices take a Div worse than a Mul. */
static bool has_default_target(const pf_target_set *targets)
{
    for (size_t i = 0; i < targets->members.count; i++)
        if (pf_target_is_in(targets->members.items[i].target, "default"))
            return true;
    return false;
}

static bool write_candidate(pf_chooser *state, pf_rewrite *option, size_t variant)
{
    pf_pool *pool = pf_copy(state->arena, &state->site->pool, 1, sizeof *pool);
    pool->variant.apart = variant & TRY_APART;
    pool->variant.computed &= has_default_target(state->before.targets);
    pool->variant.computed |= (variant & TRY_COMPUTED) != 0;
    pool->variant.convertible = pf_minds_later_tools(state);
    pool->variant.guarded = pf_minds_later_tools(state) && !(variant & TRY_UNGUARDED);
    option->draft = PF_NEW(state->arena, pf_draft);
    bool is_written = is_worth_a_try(state, option->form, variant) &&
                      pf_form_write(option->form, pool, state->arena, state->arena, option->draft);
    if (is_written) {
        option->proposal = pf_propose(&state->before, &option->draft->patch, state->arena);
        option->size_risk = pf_size_risk_of_rewrite(state, option);
        state->has_guarded |= option->draft->is_guarded;
    }
    if (variant == 0) {
        state->plain = is_written ? option->draft : NULL;
        state->plain_has_pad = pools_after_pad(&option->proposal.after.queries);
    }
    return is_written;
}

static bool has_device(const pf_target_set *targets)
{
    for (size_t i = 0; i < targets->members.count; i++) {
        const pf_set_member *member = &targets->members.items[i];
        if (member->selection != PF_SPARED && !pf_target_is_in(member->target, "default"))
            return true;
    }
    return false;
}

/* The forms for devices are on offer only where one is a target, and the last resorts only where
 * all targets are the user's own. */
static const pf_form *form_at(const pf_chooser *state, size_t index)
{
    const pf_target_set *targets = state->before.targets;
    if (!state->has_device)
        return pf_form_at(index);
    for (size_t i = 0; i < targets->members.count; i++) {
        const pf_set_member *member = &targets->members.items[i];
        if (member->selection != PF_SPARED && !member->target->runtime->path)
            return pf_device_form_at(index);
    }
    return pf_any_form_at(index);
}

/* False when there is no further form to try. */
static bool add_candidate(pf_chooser *state)
{
    for (const pf_form *form; (form = form_at(state, state->next_try / TRIES_PER_FORM));) {
        pf_rewrite option = {.form = form};
        if (write_candidate(state, &option, state->next_try++ % TRIES_PER_FORM)) {
            PF_PUSH(state->arena, &state->candidates, option);
            return true;
        }
    }
    return false;
}

/* Between equals the earlier form, which is the cheaper, wins. */
static pf_rewrite *best_candidate(pf_chooser *state)
{
    size_t best = SIZE_MAX;
    pf_penalty least = {{SIZE_MAX}};
    for (size_t i = 0; pf_penalty_is_less(&(pf_penalty){0}, &least) &&
                       (i < state->candidates.count || add_candidate(state));
         i++) {
        const pf_rewrite *option = &state->candidates.items[i];
        const pf_penalty own = pf_penalty_of(state, option);
        if (pf_is_acceptable(state, option) && pf_penalty_is_less(&own, &least)) {
            least = own;
            best = i;
        }
    }
    return best == SIZE_MAX ? NULL : &state->candidates.items[best];
}

/* Without a Pad form to go to, the strategy would write the present form again on every run. */
static bool is_present_form(const pf_chooser *state, const pf_rewrite *option)
{
    return option->form == state->site->form && state->site->flaw == PF_FLAW_NONE &&
           !pf_is_a_gain(&state->before, &option->proposal.after);
}

/* The targets that stand in the way of the first form that would do what was asked. */
static pf_targets find_blockers(const pf_chooser *state, const pf_forecast *result)
{
    for (size_t i = 0; state->candidates.items && i < state->candidates.count; i++) {
        const pf_rewrite *option = &state->candidates.items[i];
        if (pf_wants_pad_family(state) ? option->form->family == PF_FAMILY_PAD
                                       : state->site->flaw != PF_FLAW_NONE ||
                                             pf_is_a_gain(result, &option->proposal.after))
            return option->proposal.harmed;
    }
    return (pf_targets){0};
}

static bool prove(pf_choice *choice, const pf_rewrite *option, pf_arena *arena)
{
    const pf_draft *draft = option->draft;
    pf_proof proof = pf_prove_patch(&draft->patch, draft->pool, draft->relies_on, arena);
    if (!proof.holds)
        choice->proof_failure =
            pf_format(arena, "the form '%s' failed its proof: %s", option->form->name, proof.text);
    else
        choice->proof = proof.text;
    return proof.holds;
}

/* A flaw of the file is wrong on every target, however faithfully each runs the nodes. */
static void spoil(pf_forecast *forecast, pf_flaw flaw)
{
    const pf_target_set *targets = forecast->targets;
    for (size_t i = 0; i < targets->members.count; i++) {
        bool runs = !pf_is_broken(&forecast->on[i]) &&
                    !pf_trial_refusal(targets->trial, targets->members.items[i].target);
        forecast->on[i] = (pf_prediction){.outcome = PF_WRONG_VALUES,
                                          .is_right_as_traced = runs && flaw == PF_FLAW_BAKED_SIZE};
    }
}

pf_choice pf_choose(const pf_legaliser *legaliser, const pf_site *site, pf_queries queries,
                    pf_arena *arena)
{
    pf_chooser state = {.strategy = legaliser->strategy, .site = site, .arena = arena};
    pf_choice choice = {.is_predicted = !pf_flaw_spoils_result(site->flaw)};
    state.before = pf_forecast_of(legaliser->targets, queries, pf_site_meant(site), arena);
    if (legaliser->targets->trial) {
        const pf_trial trial = pf_trial_of_nodes(legaliser->targets->trial, &site->nodes, arena);
        pf_forecast_trial(&state.before, &trial);
    }
    if (!choice.is_predicted)
        spoil(&state.before, site->flaw);
    choice.proposal = (pf_proposal){.before = state.before, .after = state.before};
    choice.obstacle = site->held ? site->held : pf_form_obstacle(&site->pool);
    state.has_device = has_device(legaliser->targets);
    if (!choice.obstacle && !site->form)
        state.size_risk = pf_size_risk(&state, &state.before, pf_site_meant(site));
    state.motive = choice.obstacle ? PF_NO_MOTIVE : pf_motive_for(&state);

    for (pf_rewrite *best; !choice.form && state.motive != PF_NO_MOTIVE &&
                           (best = best_candidate(&state)) && !is_present_form(&state, best);) {
        best->disproved = !prove(&choice, best, arena);
        if (best->disproved)
            continue;
        choice.proposal = best->proposal;
        choice.form = best->form;
        choice.draft = best->draft;
        choice.harm_check = pf_harm_check_for(&state, best);
    }
    choice.blockers = find_blockers(&state, &choice.proposal.after);
    return choice;
}
