#include "legalise/rank.h"

#include "legalise/policy.h"

/* For another size of the input, cheap nodes that hold at any are best. Nodes that fail aloud come
 * next, then many nodes that hold, and last those that go wrong in silence. */
enum {
    CHEAP_NODES_PER_AXIS = 10,
    RISK_IF_GUARDED = 1,
    RISK_IF_DEAR = 2,
    RISK_PER_TARGET = 3,
};

bool pf_site_has_ceil_mode(const pf_site *site)
{
    return pf_attribute_int(site->pool.node->proto, "ceil_mode", 0) != 0;
}

/* ONNX's checker then rejects the right shape, however well the targets cope. On a dynamic axis
 * that shows only once a size is set, and only the opset19 strategy promises to agree there too. */
static bool onnx_infers_another_shape(const pf_chooser *state)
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

bool pf_wants_pad_family(const pf_chooser *state)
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

bool pf_minds_later_tools(const pf_chooser *state)
{
    return !state->has_device && state->strategy == POOLFIX_STRATEGY_AUTO;
}

size_t pf_size_risk(const pf_chooser *state, const pf_forecast *now, const pf_intent *meant)
{
    pf_queries general = {0};
    for (size_t i = 0; pf_minds_later_tools(state) && i < now->queries.count; i++) {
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

size_t pf_size_risk_of_rewrite(const pf_chooser *state, const pf_rewrite *option)
{
    const pf_draft *draft = option->draft;
    if (!pf_minds_later_tools(state))
        return 0;
    if (draft->is_guarded)
        return RISK_IF_GUARDED;
    for (size_t i = 0; i < PF_MAX_AXES; i++)
        if (draft->relies_on[i])
            return RISK_PER_TARGET * (state->before.targets->members.count + 1);
    bool is_dear = state->has_guarded &&
                   draft->patch.nodes.count > CHEAP_NODES_PER_AXIS * draft->pool->intent.rank;
    return pf_size_risk(state, &option->proposal.after, NULL) + (is_dear ? RISK_IF_DEAR : 0);
}

/* Whoever asked for a Pad form has been told which of the default targets refuse it, or refuse a
 * later node because of it. */
static bool is_accepted_pad_form(const pf_chooser *state)
{
    const pf_forecast *before = &state->before;
    if (!state->site->form || state->site->form->family != PF_FAMILY_PAD)
        return false;
    for (size_t i = 0; i < before->targets->members.count; i++) {
        const pf_set_member *member = &before->targets->members.items[i];
        if (votes(member) && !member->refuses_model && pf_is_silently_wrong(&before->on[i]))
            return false;
    }
    return count_targets(before, PF_NAMED, pf_is_imperfect) == 0;
}

pf_motive pf_motive_for(const pf_chooser *state)
{
    const pf_site *site = state->site;
    if (site->flaw != PF_FLAW_NONE || onnx_infers_another_shape(state))
        return PF_REPLACE;
    if (pf_wants_pad_family(state) && (!site->form || site->form->family != PF_FAMILY_PAD))
        return PF_REPLACE;
    if (count_targets(&state->before, PF_GROUPED, pf_is_imperfect) > 0 &&
        !is_accepted_pad_form(state))
        return PF_PUT_RIGHT;
    if (!site->form && state->size_risk > 0)
        return PF_PUT_RIGHT;
    /* A form that keeps ceil_mode has been chosen over those without. */
    return pf_site_has_ceil_mode(site) && !site->form ? PF_DROP_CEIL_MODE : PF_NO_MOTIVE;
}

bool pf_is_a_gain(const pf_forecast *before, const pf_forecast *after)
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

pf_harm_check pf_harm_check_for(const pf_chooser *state, const pf_rewrite *option)
{
    const pf_proposal *proposal = &option->proposal;
    const pf_target_set *targets = proposal->after.targets;
    for (size_t i = 0; i < proposal->harmed.count; i++) {
        const pf_set_member *member = pf_target_set_find(targets, proposal->harmed.items[i]);
        if (member->selection != PF_GROUPED ||
            proposal->after.on[member - targets->members.items].outcome != PF_REFUSED)
            return PF_CHECK_HARM;
    }
    return pf_wants_pad_family(state) && option->form->family == PF_FAMILY_PAD ? PF_ALLOW_HARM
                                                                               : PF_CHECK_HARM;
}

static bool leaves_pad_family(const pf_chooser *state, const pf_rewrite *option)
{
    return state->motive == PF_PUT_RIGHT && pf_wants_pad_family(state) &&
           option->form->family != PF_FAMILY_PAD;
}

bool pf_is_acceptable(const pf_chooser *state, const pf_rewrite *option)
{
    const pf_proposal *proposal = &option->proposal;
    if (option->disproved || leaves_pad_family(state, option) ||
        (proposal->harmed.count > 0 && pf_harm_check_for(state, option) == PF_CHECK_HARM))
        return false;
    if (state->motive == PF_REPLACE ||
        (state->motive == PF_PUT_RIGHT && pf_is_a_gain(&proposal->before, &proposal->after)))
        return true;
    if (makes_fragile(proposal) || pf_is_a_gain(&proposal->after, &proposal->before))
        return false;
    if (state->motive == PF_PUT_RIGHT)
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
static bool is_at_optimisers_mercy(const pf_chooser *state, const pf_rewrite *option)
{
    poolfix_strategy strategy = state->strategy;
    pf_front_pad front = state->site->pool.front;
    front.shared &= !front.loosely_shared;
    if (strategy == POOLFIX_STRATEGY_PAD &&
        (!pf_front_pad_is_fusable(&front) || state->site->pool.intent.kind == PF_MAX))
        return false;
    if (strategy == POOLFIX_STRATEGY_OPSET19 && option->form->family == PF_FAMILY_ATTRIBUTES)
        return false;
    return state->motive != PF_DROP_CEIL_MODE &&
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

pf_penalty pf_penalty_of(const pf_chooser *state, const pf_rewrite *option)
{
    const pf_forecast *after = &option->proposal.after;
    pf_family family = option->form->family;
    bool keeps_ceil_mode = pf_attribute_int(option->draft->marked, "ceil_mode", 0) != 0;
    bool is_adaptive = pf_intent_is_adaptive(&state->site->pool.intent);
    bool is_opset19 = state->strategy == POOLFIX_STRATEGY_OPSET19 && !is_adaptive;
    return (pf_penalty){{
        pf_wants_pad_family(state) ? (size_t)(family != PF_FAMILY_PAD) + keeps_ceil_mode : 0,
        leaves_an_error(after),
        count_targets(after, PF_GROUPED, pf_is_broken),
        /* Adaptive forms may fail on different targets. */
        is_adaptive ? count_targets(after, PF_GROUPED, pf_is_silently_wrong) : 0,
        count_targets(after, PF_GROUPED, pf_is_imperfect),
        count_targets(after, PF_GROUPED, is_fragile),
        is_at_optimisers_mercy(state, option),
        is_opset19 && family == PF_FAMILY_MIXED, /* it promises attributes, or else a Pad form */
        option->proposal.harmed.count,
        pf_minds_later_tools(state) && option->draft->spoils_scales,
        option->size_risk,
    }};
}

bool pf_penalty_is_less(const pf_penalty *left, const pf_penalty *right)
{
    size_t i = 0;
    while (i + 1 < PF_COUNT(left->counts) && left->counts[i] == right->counts[i])
        i++;
    return left->counts[i] < right->counts[i];
}
