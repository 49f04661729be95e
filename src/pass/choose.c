#include "pass/choose.h"

#include "prove/prove.h"

typedef struct candidate {
    const pf_form *form;
    pf_draft *draft;
    pf_forecast forecast;
    bool disproved;
} candidate;

/* What a rewrite must achieve to be worth making. */
typedef enum motive {
    NO_MOTIVE,
    DROP_CEIL_MODE, /* the pool is right: only if it costs nothing */
    MEND,           /* it must put some target right */
    REPLACE,        /* the present nodes must go, even if no target gains */
} motive;

typedef struct chooser {
    const pf_run *run;
    const pf_site *site;
    pf_arena *arena;
    pf_forecast before;
    motive motive;
    size_t next_try; /* twice the form's index, plus 1 to set it apart */
    PF_VECTOR(candidate) candidates;
} chooser;

static int count_of(pf_target_set targets)
{
    return __builtin_popcountll(targets);
}

pf_forecast pf_forecast_usage(const pf_run *run, pf_target_set targets, const pf_usage *usage,
                              pf_arena *arena)
{
    pf_forecast forecast = {.on = PF_NEW_ARRAY(arena, pf_prediction, pf_target_count())};
    for (size_t target = 0; target < pf_target_count(); target++) {
        pf_target_set bit = targets & pf_target_bit(target);
        if (!bit)
            continue;
        const pf_prediction *made = &forecast.on[target];
        forecast.on[target] = pf_predict(target, &run->facts, usage, arena);
        forecast.faulty |= made->outcome != PF_RIGHT ? bit : 0;
        forecast.refused |= made->outcome == PF_REFUSED ? bit : 0;
        forecast.misnumbered |= made->cause == PF_CAUSE_INDICES ? bit : 0;
        forecast.fragile |= made->when_small != PF_RIGHT ? bit : 0;
    }
    return forecast;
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
    bool at_any_size = state->run->options->strategy == POOLFIX_STRATEGY_OPSET19;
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
    return state->run->options->strategy == POOLFIX_STRATEGY_PAD &&
           state->site->pool.intent.ceil_mode;
}

static motive motive_for(const chooser *state)
{
    const pf_site *site = state->site;
    if (site->flaw != PF_FLAW_NONE || onnx_infers_another_shape(state))
        return REPLACE;
    if (wants_pad_family(state) && (!site->form || site->form->family != PF_FAMILY_PAD))
        return REPLACE;
    if (state->before.faulty)
        return MEND;
    return pf_site_has_ceil_mode(site) ? DROP_CEIL_MODE : NO_MOTIVE;
}

/* A target is worse off if it was right, or if it refused and would now be silently wrong. One
 * that misnumbers Indices does so for every pool, and its refusal was no safeguard. */
static pf_target_set harmed_targets(const pf_forecast *before, const pf_forecast *after)
{
    pf_target_set silent = after->faulty & ~after->refused & ~after->misnumbered;
    return (after->faulty & ~before->faulty) | (silent & before->refused);
}

static bool leaves_pad_family(const chooser *state, const candidate *option)
{
    return state->motive == MEND && wants_pad_family(state) &&
           option->form->family != PF_FAMILY_PAD;
}

static bool is_acceptable(const chooser *state, const candidate *option)
{
    const pf_forecast *before = &state->before, *after = &option->forecast;
    if (option->disproved || harmed_targets(before, after) || leaves_pad_family(state, option))
        return false;
    if (state->motive == DROP_CEIL_MODE)
        return option->draft->patch.nodes.count == 1 &&
               !pf_attribute_int(option->draft->marked, "ceil_mode", 0) &&
               !(after->fragile & ~before->fragile);
    return state->motive == REPLACE || after->faulty != before->faulty;
}

static bool has_fusable_pad(const pf_usage *usage)
{
    for (size_t i = 0; i < usage->pools.count; i++) {
        const pf_pool_use *use = &usage->pools.items[i];
        bool is_harmless = use->attributes.kind == PF_MAX && use->operand.non_negative;
        /* Fusing minus infinity is sound, but brings back the pads that the form avoided. */
        bool is_neutral = use->front.fill == PF_FILL_LOWEST && !use->front.shared;
        if (is_neutral || (pf_front_pad_is_fusable(&use->front) && !is_harmless))
            return true;
    }
    return false;
}

/* Graph optimisers fuse even -0.0, and what they make of it may not be right on the targets. The
 * other strategies have promised a shape for their own nodes, and keep it. */
static bool is_at_optimisers_mercy(const chooser *state, const candidate *option)
{
    poolfix_strategy strategy = state->run->options->strategy;
    if (strategy == POOLFIX_STRATEGY_PAD && (!pf_front_pad_is_fusable(&state->site->pool.front) ||
                                             state->site->pool.intent.kind == PF_MAX))
        return false;
    if (strategy == POOLFIX_STRATEGY_OPSET19 && option->form->family == PF_FAMILY_ATTRIBUTES)
        return false;
    return state->motive != DROP_CEIL_MODE && has_fusable_pad(&option->draft->usage);
}

/* Lower is better. Between equals the earlier form, which is the cheaper, wins. */
static int64_t penalty(const chooser *state, const candidate *option)
{
    pf_family family = option->form->family;
    bool keeps_ceil_mode = pf_attribute_int(option->draft->marked, "ceil_mode", 0) != 0;
    bool is_adaptive = pf_intent_is_adaptive(&state->site->pool.intent);
    bool is_opset19 = state->run->options->strategy == POOLFIX_STRATEGY_OPSET19 && !is_adaptive;
    pf_target_set silent = option->forecast.faulty & ~option->forecast.refused;
    const int by_importance[] = {
        wants_pad_family(state) ? (family != PF_FAMILY_PAD) + keeps_ceil_mode : 0,
        count_of(option->forecast.faulty),
        is_adaptive ? count_of(silent) : 0, /* its forms may fail on different targets */
        count_of(option->forecast.fragile),
        is_at_optimisers_mercy(state, option),
        is_opset19 && family == PF_FAMILY_MIXED, /* it promises attributes, or else a Pad form */
    };
    int64_t total = 0;
    for (size_t i = 0; i < PF_COUNT(by_importance); i++)
        total = total * (PF_MAX_TARGETS + 1) + by_importance[i];
    return total;
}

/* Setting a form apart is worth a try only if it has a Pad to fuse as it is. */
static bool can_set_apart(const chooser *state, const pf_form *form)
{
    if (state->candidates.count == 0 || !pf_element_is_real(state->site->pool.operand.element))
        return false;
    const candidate *plain = &state->candidates.items[state->candidates.count - 1];
    const pf_usage *usage = &plain->draft->usage;
    return plain->form == form && usage->pools.count > 0 &&
           (has_fusable_pad(usage) || pf_front_pad_is_fusable(&usage->pools.items[0].front));
}

static bool write_candidate(const chooser *state, candidate *option, bool apart)
{
    if ((state->motive == DROP_CEIL_MODE && option->form->family != PF_FAMILY_ATTRIBUTES) ||
        (apart && !can_set_apart(state, option->form)))
        return false;
    pf_pool *pool = pf_copy(state->arena, &state->site->pool, 1, sizeof *pool);
    pool->variant.apart = apart;
    option->draft = PF_NEW(state->arena, pf_draft);
    if (!pf_form_write(option->form, pool, state->arena, option->draft))
        return false;
    option->forecast = pf_forecast_usage(state->run, state->run->targets.chosen,
                                         &option->draft->usage, state->arena);
    return true;
}

/* False when there is no further form to try. */
static bool add_candidate(chooser *state)
{
    for (const pf_form *form; (form = pf_form_at(state->next_try / 2));) {
        candidate option = {.form = form};
        if (write_candidate(state, &option, state->next_try++ % 2 == 1)) {
            PF_PUSH(state->arena, &state->candidates, option);
            return true;
        }
    }
    return false;
}

static candidate *best_candidate(chooser *state)
{
    size_t best = SIZE_MAX;
    int64_t least = INT64_MAX;
    for (size_t i = 0; least > 0 && (i < state->candidates.count || add_candidate(state)); i++) {
        const candidate *option = &state->candidates.items[i];
        if (is_acceptable(state, option) && penalty(state, option) < least) {
            least = penalty(state, option);
            best = i;
        }
    }
    return best == SIZE_MAX ? NULL : &state->candidates.items[best];
}

/* Without a Pad form to go to, the strategy would write the present form again on every run. */
static bool is_present_form(const chooser *state, const candidate *option)
{
    const pf_site *site = state->site;
    return option->form == site->form && option->forecast.faulty == state->before.faulty &&
           site->flaw == PF_FLAW_NONE;
}

/* The targets that stand in the way of the first form that would do what was asked. */
static pf_target_set find_objectors(const chooser *state, const pf_forecast *result)
{
    for (size_t i = 0; state->candidates.items && i < state->candidates.count; i++) {
        const candidate *option = &state->candidates.items[i];
        bool would_do = wants_pad_family(state) ? option->form->family == PF_FAMILY_PAD
                                                : (result->faulty & ~option->forecast.faulty) != 0;
        if (would_do)
            return harmed_targets(&state->before, &option->forecast);
    }
    return 0;
}

static pf_forecast forecast_present(const pf_run *run, const pf_site *site, pf_arena *arena)
{
    if (site->flaw == PF_FLAW_NONE || site->flaw == PF_FLAW_BULKY)
        return pf_forecast_usage(run, run->targets.chosen, &site->usage, arena);
    return (pf_forecast){.faulty = run->targets.chosen};
}

pf_choice pf_choose(const pf_run *run, const pf_site *site, pf_arena *arena)
{
    chooser state = {.run = run, .site = site, .arena = arena};
    state.before = forecast_present(run, site, arena);
    pf_choice choice = {.before = state.before, .after = state.before};
    choice.obstacle = site->held ? site->held : pf_form_obstacle(&site->pool);
    state.motive = choice.obstacle ? NO_MOTIVE : motive_for(&state);

    for (candidate *best; state.motive != NO_MOTIVE && (best = best_candidate(&state));) {
        const pf_draft *draft = best->draft;
        if (is_present_form(&state, best))
            break;
        pf_proof proof = pf_prove_patch(&draft->patch, draft->pool, draft->relies_on, arena);
        if (proof.holds) {
            choice.after = best->forecast;
            choice.form = best->form;
            choice.draft = best->draft;
            choice.proof = proof.text;
            break;
        }
        best->disproved = true;
        choice.proof_failure =
            pf_format(arena, "the form '%s' failed its proof: %s", best->form->name, proof.text);
    }
    choice.objectors = find_objectors(&state, &choice.after);
    return choice;
}
