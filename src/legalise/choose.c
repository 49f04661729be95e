#include "legalise/choose.h"

#include "legalise/policy.h"
#include "prove/prove.h"

typedef struct candidate {
    const pf_form *form;
    pf_draft *draft;
    pf_proposal proposal;
    size_t size_risk;
    bool disproved;
} candidate;

/* What a rewrite must achieve to be worth making. */
typedef enum motive {
    NO_MOTIVE,
    DROP_CEIL_MODE, /* the pool is right: only if it costs nothing */
    MEND,           /* it must put some target right */
    REPLACE,        /* the present nodes must go, even if no target gains */
} motive;

/* Each form is tried as it is, and then with these bits set. */
enum {
    TRY_APART = 1,
    TRY_COMPUTED = 2,
    TRY_UNGUARDED = 4,
    TRIES_PER_FORM = 8,
};

/* For another size of the input, cheap nodes that hold at any are best. Nodes that fail aloud come
 * next, then many nodes that hold, and last those that go wrong in silence. */
enum {
    CHEAP_NODES_PER_AXIS = 10,
    RISK_IF_GUARDED = 1,
    RISK_IF_DEAR = 2,
    RISK_PER_TARGET = 3,
};

typedef struct chooser {
    poolfix_strategy strategy;
    const pf_site *site;
    pf_arena *arena;
    pf_forecast before;
    bool has_device;  /* a target that is no default one */
    size_t size_risk; /* of the present nodes */
    bool has_guarded; /* among the candidates so far */
    motive motive;
    size_t next_try;
    const pf_draft *plain; /* the present form as it is, or NULL if it cannot be written */
    bool plain_has_pad;
    PF_VECTOR(candidate) candidates;
} chooser;

const pf_intent *pf_site_meant(const pf_site *site)
{
    bool has_own_pad = site->origin != PF_ORIGIN_RECORD && site->nodes.count == 2 &&
                       pf_node_is(site->nodes.items[1], "Pad") &&
                       pf_intent_has_pads(&site->pool.intent);
    return has_own_pad ? &site->pool.intent : NULL;
}

bool pf_site_has_ceil_mode(const pf_site *site)
{
    return pf_attribute_int(site->pool.node->proto, "ceil_mode", 0) != 0;
}

/* ONNX's checker then rejects the right shape, however well the targets cope. On a dynamic axis
 * that shows only once a size is set, and only the opset19 strategy promises to agree there too. */
static bool onnx_infers_another_shape(const chooser *state)
{
    const pf_pool *pool = &state->site->pool;
    if (!pf_site_has_ceil_mode(state->site) ||
        pool->node->scope->opset >= PF_OPSET_WITH_PYTORCHS_RULE ||
        pf_intent_pads_same(&pool->intent))
        return false;
    bool at_any_size = state->strategy == POOLFIX_STRATEGY_OPSET19;
    for (size_t i = 0; i < pool->intent.rank; i++) {
        const pf_axis *axis = &pool->intent.axes[i];
        int64_t size = pool->operand.sizes[i];
        if (size == PF_DYNAMIC ? at_any_size && pf_axis_can_drop_window(axis)
                               : pf_overhang(&pool->intent, i, size) < axis->pad_end)
            return true;
    }
    return false;
}

static bool wants_pad_family(const chooser *state)
{
    return state->strategy == POOLFIX_STRATEGY_PAD && state->site->pool.intent.ceil_mode;
}

/* A runtime gains no weight by having its releases told apart. */
static bool votes(const pf_set_member *member)
{
    return member->selection == PF_PINNED ||
           (member->selection != PF_SPARED && !member->target->abstains);
}

/* The voting targets of at least this selection whose prediction passes the test. */
static size_t count_targets(const pf_forecast *forecast, pf_selection least,
                            bool (*test)(const pf_prediction *made))
{
    size_t count = 0;
    for (size_t i = 0; i < forecast->targets->members.count; i++) {
        const pf_set_member *member = &forecast->targets->members.items[i];
        count += votes(member) && member->selection >= least && test(&forecast->on[i]);
    }
    return count;
}

static bool is_fragile(const pf_prediction *made)
{
    return made->when_small != PF_RIGHT;
}

/* A device compiles the file as it is, and the other strategies have promised certain nodes. */
static bool minds_later_tools(const chooser *state)
{
    return !state->has_device && state->strategy == POOLFIX_STRATEGY_AUTO;
}

/* The targets that are right now, and would go silently wrong if the input had another size. */
static size_t size_risk_of(const chooser *state, const pf_forecast *now, const pf_intent *meant)
{
    pf_queries general = {0};
    for (size_t i = 0; minds_later_tools(state) && i < now->queries.count; i++) {
        const pf_query *query = &now->queries.items[i];
        if (query->op != PF_OP_NONE)
            PF_PUSH(state->arena, &general, pf_query_of(query->node, true, state->arena));
    }
    pf_forecast later = pf_forecast_of(now->targets, general, meant, state->arena);
    for (size_t i = 0; i < now->targets->members.count; i++)
        if (pf_is_broken(&now->on[i]))
            later.on[i].outcome = PF_RIGHT;
    return RISK_PER_TARGET * count_targets(&later, PF_GROUPED, pf_is_silently_wrong);
}

static size_t size_risk_of_candidate(const chooser *state, const candidate *option)
{
    const pf_draft *draft = option->draft;
    if (!minds_later_tools(state))
        return 0;
    if (draft->is_guarded)
        return RISK_IF_GUARDED;
    for (size_t i = 0; i < PF_MAX_AXES; i++)
        if (draft->relies_on[i])
            return RISK_PER_TARGET * (state->before.targets->members.count + 1);
    bool is_dear = state->has_guarded &&
                   draft->patch.nodes.count > CHEAP_NODES_PER_AXIS * draft->pool->intent.rank;
    return size_risk_of(state, &option->proposal.after, NULL) + (is_dear ? RISK_IF_DEAR : 0);
}

/* Whoever asked for a Pad form has been told which of the default targets refuse it. */
static bool is_accepted_pad_form(const chooser *state)
{
    return state->site->form && state->site->form->family == PF_FAMILY_PAD &&
           count_targets(&state->before, PF_GROUPED, pf_is_silently_wrong) == 0 &&
           count_targets(&state->before, PF_NAMED, pf_is_imperfect) == 0;
}

static motive motive_for(const chooser *state)
{
    const pf_site *site = state->site;
    if (site->flaw != PF_FLAW_NONE || onnx_infers_another_shape(state))
        return REPLACE;
    if (wants_pad_family(state) && (!site->form || site->form->family != PF_FAMILY_PAD))
        return REPLACE;
    if (count_targets(&state->before, PF_GROUPED, pf_is_imperfect) > 0 &&
        !is_accepted_pad_form(state))
        return MEND;
    if (!site->form && state->size_risk > 0)
        return MEND;
    /* A form that keeps ceil_mode has been chosen over those without. */
    return pf_site_has_ceil_mode(site) && !site->form ? DROP_CEIL_MODE : NO_MOTIVE;
}

/* Harm aside, a gain must outweigh any loss, or two forms could take turns on every run. */
static bool is_a_gain(const pf_forecast *before, const pf_forecast *after)
{
    int gain = 0;
    for (size_t i = 0; i < after->targets->members.count; i++)
        if (votes(&after->targets->members.items[i]))
            gain += pf_grade(&before->on[i]) - pf_grade(&after->on[i]);
    return gain > 0;
}

static bool makes_fragile(const pf_proposal *proposal)
{
    for (size_t i = 0; i < proposal->after.targets->members.count; i++)
        if (is_fragile(&proposal->after.on[i]) && !is_fragile(&proposal->before.on[i]) &&
            proposal->after.targets->members.items[i].selection != PF_SPARED)
            return true;
    return false;
}

/* The pad strategy may cost targets that the user did not name, if they say so by refusing. */
static pf_harm_check harm_check_for(const chooser *state, const candidate *option)
{
    const pf_proposal *proposal = &option->proposal;
    const pf_target_set *targets = proposal->after.targets;
    for (size_t i = 0; i < proposal->harmed.count; i++) {
        const pf_set_member *member = pf_target_set_find(targets, proposal->harmed.items[i]);
        if (member->selection != PF_GROUPED ||
            proposal->after.on[member - targets->members.items].outcome != PF_REFUSED)
            return PF_CHECK_HARM;
    }
    return wants_pad_family(state) && option->form->family == PF_FAMILY_PAD ? PF_ALLOW_HARM
                                                                            : PF_CHECK_HARM;
}

static bool leaves_pad_family(const chooser *state, const candidate *option)
{
    return state->motive == MEND && wants_pad_family(state) &&
           option->form->family != PF_FAMILY_PAD;
}

static bool is_acceptable(const chooser *state, const candidate *option)
{
    const pf_proposal *proposal = &option->proposal;
    if (option->disproved || leaves_pad_family(state, option) ||
        (proposal->harmed.count > 0 && harm_check_for(state, option) == PF_CHECK_HARM))
        return false;
    if (state->motive == REPLACE ||
        (state->motive == MEND && is_a_gain(&proposal->before, &proposal->after)))
        return true;
    if (makes_fragile(proposal) || is_a_gain(&proposal->after, &proposal->before))
        return false;
    if (state->motive == MEND)
        return !state->site->form && option->size_risk < state->size_risk;
    /* Without ceil_mode the pool may equal another reader of its Pad. */
    return option->draft->patch.nodes.count == 1 && option->size_risk == 0 &&
           !pf_attribute_int(option->draft->marked, "ceil_mode", 0) &&
           !state->site->pool.front.loosely_shared;
}

/* `own` is set where no node that shares the Pad is sure to outlast an optimiser. */
static bool has_fusable_pad(const pf_queries *queries, bool own)
{
    for (size_t i = 0; i < queries->count; i++) {
        const pf_query *query = &queries->items[i];
        bool is_harmless = query->attributes.kind == PF_MAX && query->operand.non_negative;
        const pf_front_pad front = {query->front.fill, .shared = query->front.shared && !own};
        /* Fusing minus infinity is sound, but brings back the pads that the form avoided. */
        bool is_neutral = front.fill == PF_FILL_LOWEST && !front.shared;
        if (is_neutral || (pf_front_pad_is_fusable(&front) && !is_harmless))
            return true;
    }
    return false;
}

/* Graph optimisers fuse even -0.0, and what they make of it may not be right on the targets. The
 * other strategies have promised a shape for their own nodes, and keep it. */
static bool is_at_optimisers_mercy(const chooser *state, const candidate *option)
{
    poolfix_strategy strategy = state->strategy;
    pf_front_pad front = state->site->pool.front;
    front.shared &= !front.loosely_shared;
    if (strategy == POOLFIX_STRATEGY_PAD &&
        (!pf_front_pad_is_fusable(&front) || state->site->pool.intent.kind == PF_MAX))
        return false;
    if (strategy == POOLFIX_STRATEGY_OPSET19 && option->form->family == PF_FAMILY_ATTRIBUTES)
        return false;
    return state->motive != DROP_CEIL_MODE &&
           has_fusable_pad(&option->proposal.after.queries, !front.shared);
}

/* Here a release that abstains counts too. */
static bool leaves_an_error(const pf_forecast *after)
{
    for (size_t i = 0; i < after->targets->members.count; i++) {
        const pf_set_member *member = &after->targets->members.items[i];
        if (member->selection != PF_SPARED &&
            pf_level_for(member, after->on[i].outcome) == POOLFIX_LEVEL_ERROR)
            return true;
    }
    return false;
}

/* Lower is better, and each count matters more than all that follow. */
typedef struct penalty {
    size_t counts[11];
} penalty;

static penalty penalty_of(const chooser *state, const candidate *option)
{
    const pf_forecast *after = &option->proposal.after;
    pf_family family = option->form->family;
    bool keeps_ceil_mode = pf_attribute_int(option->draft->marked, "ceil_mode", 0) != 0;
    bool is_adaptive = pf_intent_is_adaptive(&state->site->pool.intent);
    bool is_opset19 = state->strategy == POOLFIX_STRATEGY_OPSET19 && !is_adaptive;
    return (penalty){{
        wants_pad_family(state) ? (size_t)(family != PF_FAMILY_PAD) + keeps_ceil_mode : 0,
        leaves_an_error(after),
        count_targets(after, PF_GROUPED, pf_is_broken),
        /* Adaptive forms may fail on different targets. */
        is_adaptive ? count_targets(after, PF_GROUPED, pf_is_silently_wrong) : 0,
        count_targets(after, PF_GROUPED, pf_is_imperfect),
        count_targets(after, PF_GROUPED, is_fragile),
        is_at_optimisers_mercy(state, option),
        is_opset19 && family == PF_FAMILY_MIXED, /* it promises attributes, or else a Pad form */
        option->proposal.harmed.count,
        minds_later_tools(state) && option->draft->spoils_scales,
        option->size_risk,
    }};
}

static bool is_less(const penalty *left, const penalty *right)
{
    size_t i = 0;
    while (i + 1 < PF_COUNT(left->counts) && left->counts[i] == right->counts[i])
        i++;
    return left->counts[i] < right->counts[i];
}

static bool pools_after_pad(const pf_queries *queries)
{
    for (size_t i = 0; i < queries->count; i++)
        if (queries->items[i].front.fill != PF_FILL_NONE)
            return true;
    return false;
}

/* A variant is worth a try only if the plain form has what the variant would change. */
static bool is_worth_a_try(const chooser *state, const pf_form *form, size_t variant)
{
    if (variant == 0)
        return state->motive != DROP_CEIL_MODE || form->family == PF_FAMILY_ATTRIBUTES;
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

static bool write_candidate(chooser *state, candidate *option, size_t variant)
{
    pf_pool *pool = pf_copy(state->arena, &state->site->pool, 1, sizeof *pool);
    pool->variant.apart = variant & TRY_APART;
    pool->variant.computed &= has_default_target(state->before.targets);
    pool->variant.computed |= (variant & TRY_COMPUTED) != 0;
    pool->variant.convertible = minds_later_tools(state);
    pool->variant.guarded = minds_later_tools(state) && !(variant & TRY_UNGUARDED);
    option->draft = PF_NEW(state->arena, pf_draft);
    bool is_written = is_worth_a_try(state, option->form, variant) &&
                      pf_form_write(option->form, pool, state->arena, state->arena, option->draft);
    if (is_written) {
        option->proposal = pf_propose(&state->before, &option->draft->patch, state->arena);
        option->size_risk = size_risk_of_candidate(state, option);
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
static const pf_form *form_at(const chooser *state, size_t index)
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
static bool add_candidate(chooser *state)
{
    for (const pf_form *form; (form = form_at(state, state->next_try / TRIES_PER_FORM));) {
        candidate option = {.form = form};
        if (write_candidate(state, &option, state->next_try++ % TRIES_PER_FORM)) {
            PF_PUSH(state->arena, &state->candidates, option);
            return true;
        }
    }
    return false;
}

/* Between equals the earlier form, which is the cheaper, wins. */
static candidate *best_candidate(chooser *state)
{
    size_t best = SIZE_MAX;
    penalty least = {{SIZE_MAX}};
    for (size_t i = 0;
         is_less(&(penalty){0}, &least) && (i < state->candidates.count || add_candidate(state));
         i++) {
        const candidate *option = &state->candidates.items[i];
        const penalty own = penalty_of(state, option);
        if (is_acceptable(state, option) && is_less(&own, &least)) {
            least = own;
            best = i;
        }
    }
    return best == SIZE_MAX ? NULL : &state->candidates.items[best];
}

/* Without a Pad form to go to, the strategy would write the present form again on every run. */
static bool is_present_form(const chooser *state, const candidate *option)
{
    return option->form == state->site->form && state->site->flaw == PF_FLAW_NONE &&
           !is_a_gain(&state->before, &option->proposal.after);
}

/* The targets that stand in the way of the first form that would do what was asked. */
static pf_targets find_blockers(const chooser *state, const pf_forecast *result)
{
    for (size_t i = 0; state->candidates.items && i < state->candidates.count; i++) {
        const candidate *option = &state->candidates.items[i];
        if (wants_pad_family(state)
                ? option->form->family == PF_FAMILY_PAD
                : state->site->flaw != PF_FLAW_NONE || is_a_gain(result, &option->proposal.after))
            return option->proposal.harmed;
    }
    return (pf_targets){0};
}

static bool prove(pf_choice *choice, const candidate *option, pf_arena *arena)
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
    chooser state = {.strategy = legaliser->strategy, .site = site, .arena = arena};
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
        state.size_risk = size_risk_of(&state, &state.before, pf_site_meant(site));
    state.motive = choice.obstacle ? NO_MOTIVE : motive_for(&state);

    for (candidate *best; !choice.form && state.motive != NO_MOTIVE &&
                          (best = best_candidate(&state)) && !is_present_form(&state, best);) {
        best->disproved = !prove(&choice, best, arena);
        if (best->disproved)
            continue;
        choice.proposal = best->proposal;
        choice.form = best->form;
        choice.draft = best->draft;
        choice.harm_check = harm_check_for(&state, best);
    }
    choice.blockers = find_blockers(&state, &choice.proposal.after);
    return choice;
}
