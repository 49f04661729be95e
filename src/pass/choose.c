#include "pass/choose.h"

#include "prove/prove.h"

enum {
    OPSET_WITH_PYTORCHS_RULE = 22
};

typedef struct candidate {
    const pf_form *form;
    bool guard;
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
    size_t next_try; /* twice the form's index, plus 1 for the guard */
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
        forecast.fragile |= made->when_small != PF_RIGHT ? bit : 0;
    }
    return forecast;
}

bool pf_site_has_ceil_mode(const pf_site *site)
{
    return pf_attribute_int(site->pool.node->proto, "ceil_mode", 0) != 0;
}

/* ONNX's checker then rejects the right shape, however well the targets cope. */
static bool onnx_infers_another_shape(const pf_site *site)
{
    const pf_pool *pool = &site->pool;
    if (!pf_site_has_ceil_mode(site) || pool->node->scope->opset >= OPSET_WITH_PYTORCHS_RULE ||
        pf_intent_pads_same(&pool->intent))
        return false;
    for (size_t i = 0; i < pool->intent.rank; i++) {
        int64_t size = pool->operand.sizes[i];
        if (size != PF_DYNAMIC &&
            pf_overhang(&pool->intent, i, size) < pool->intent.axes[i].pad_end)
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
    if (site->flaw != PF_FLAW_NONE || onnx_infers_another_shape(site))
        return REPLACE;
    if (wants_pad_family(state) && (!site->form || site->form->family != PF_FAMILY_PAD))
        return REPLACE;
    if (state->before.faulty)
        return MEND;
    return pf_site_has_ceil_mode(site) ? DROP_CEIL_MODE : NO_MOTIVE;
}

/* A target is worse off if it was right, or if it refused and would now be silently wrong. */
static bool harms_a_target(const pf_forecast *before, const pf_forecast *after)
{
    return (after->faulty & ~before->faulty) || (after->faulty & ~after->refused & before->refused);
}

static bool is_acceptable(const chooser *state, const candidate *option)
{
    const pf_forecast *before = &state->before, *after = &option->forecast;
    if (option->disproved || harms_a_target(before, after))
        return false;
    if (state->motive == DROP_CEIL_MODE)
        return option->draft->patch.nodes.count == 1 && !option->guard &&
               !pf_attribute_int(option->draft->marked, "ceil_mode", 0) &&
               !(after->fragile & ~before->fragile);
    return state->motive == REPLACE || after->faulty != before->faulty;
}

/* Lower is better. Between equals the earlier form, which is the cheaper, wins. */
static int penalty(const chooser *state, const candidate *option)
{
    pf_family family = option->form->family;
    bool keeps_ceil_mode = pf_attribute_int(option->draft->marked, "ceil_mode", 0) != 0;
    int against_strategy =
        wants_pad_family(state) ? (family != PF_FAMILY_PAD) + keeps_ceil_mode : 0;
    /* That strategy promises attributes alone or else a Pad form. */
    bool is_mixed = state->run->options->strategy == POOLFIX_STRATEGY_OPSET19 &&
                    family == PF_FAMILY_MIXED && !pf_intent_is_adaptive(&state->site->pool.intent);
    const int weight = PF_MAX_TARGETS + 1;
    return ((against_strategy * weight + count_of(option->forecast.faulty)) * weight +
            count_of(option->forecast.fragile)) *
               2 +
           is_mixed;
}

static bool write_candidate(const chooser *state, candidate *option)
{
    const pf_pool *pool = &state->site->pool;
    if (state->motive == DROP_CEIL_MODE && option->form->family != PF_FAMILY_ATTRIBUTES)
        return false;
    if (option->guard) {
        pf_patch unused;
        if (!pf_form_guard_front_pad(pool, state->arena, &unused))
            return false;
        pf_pool *guarded = pf_copy(state->arena, pool, 1, sizeof *pool);
        guarded->front.fill = PF_FILL_NEGATIVE_ZERO;
        pool = guarded;
    }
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
        candidate option = {.form = form, .guard = state->next_try++ % 2 == 1};
        if (write_candidate(state, &option)) {
            PF_PUSH(state->arena, &state->candidates, option);
            return true;
        }
    }
    return false;
}

static candidate *best_candidate(chooser *state)
{
    size_t best = SIZE_MAX;
    int least = INT32_MAX;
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
    return option->form == site->form && !option->guard && site->flaw == PF_FLAW_NONE;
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
    choice.obstacle = pf_form_obstacle(&site->pool);
    state.motive = choice.obstacle ? NO_MOTIVE : motive_for(&state);

    for (candidate *best; state.motive != NO_MOTIVE && (best = best_candidate(&state));) {
        const pf_draft *draft = best->draft;
        if (is_present_form(&state, best))
            break;
        pf_proof proof = {.holds = true};
        if (run->apply)
            proof = pf_prove_patch(&draft->patch, draft->pool, draft->relies_on, arena);
        if (proof.holds) {
            choice.after = best->forecast;
            choice.form = best->form;
            choice.guard = best->guard;
            choice.draft = best->draft;
            choice.proof = proof.text;
            break;
        }
        best->disproved = true;
        choice.proof_failure =
            pf_format(arena, "the form '%s' failed its proof: %s", best->form->name, proof.text);
    }
    return choice;
}
