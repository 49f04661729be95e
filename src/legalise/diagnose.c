#include "legalise/diagnose.h"
#include "legalise/rank.h"

#include "op/schema.h"

typedef struct diagnoser {
    const pf_legaliser *legaliser;
    const pf_site *site;
    const pf_choice *choice;
    pf_arena *arena;
    pf_diagnosis findings;
} diagnoser;

static const struct {
    pf_code code;
    poolfix_level level;
} flaws[] = {
    [PF_FLAW_LOST_DIVISOR] = {PF_CODE_LOST_DIVISOR, POOLFIX_LEVEL_ERROR},
    [PF_FLAW_BAKED_SIZE] = {PF_CODE_BAKED_POOL, POOLFIX_LEVEL_ERROR},
    [PF_FLAW_STALE_SIZE] = {PF_CODE_STALE_SIZE, POOLFIX_LEVEL_WARNING},
    [PF_FLAW_NOT_STANDARD] = {PF_CODE_ATEN_POOL, POOLFIX_LEVEL_ERROR},
    [PF_FLAW_EMPTY_STRIDES] = {PF_CODE_REFUSED, POOLFIX_LEVEL_ERROR},
    [PF_FLAW_ONE_SIZE] = {PF_CODE_STALE_SIZE, POOLFIX_LEVEL_WARNING},
    [PF_FLAW_BULKY] = {PF_CODE_BULKY_POOL, POOLFIX_LEVEL_NOTE},
};

static const char *keep(const diagnoser *state, const char *text)
{
    return text ? pf_copy_string(state->arena, text) : NULL;
}

static void describe_attributes(const Onnx__NodeProto *old, const Onnx__NodeProto *new,
                                pf_text *text)
{
    static const char *const flags[] = {"ceil_mode", "count_include_pad"};
    for (size_t i = 0; i < PF_COUNT(flags); i++) {
        int value = (int)pf_attribute_int(new, flags[i], 0);
        if (value != pf_attribute_int(old, flags[i], 0))
            pf_text_format(text, "%s%s=%d", text->length > 0 ? ", " : "", flags[i], value);
    }
    pf_ints pads = pf_attribute_ints(new, "pads");
    if (pads.count == 0)
        return;
    pf_text_add(text, text->length > 0 ? ", pads=[" : "pads=[");
    pf_text_add_ints(text, pads.items, pads.count, ",");
    pf_text_add(text, "]");
}

/* Each operator once, in order of appearance. */
static void describe_nodes(const pf_patch *patch, pf_text *text)
{
    pf_map seen = {0};
    size_t distinct = 0;
    for (size_t i = 0; i < patch->nodes.count; i++) {
        char *op_type = patch->nodes.items[i]->op_type;
        void **slot = pf_map_slot(patch->arena, &seen, op_type);
        if (!*slot)
            pf_text_format(text, "%s%s", distinct++ > 0 ? " + " : "", op_type);
        *slot = op_type;
    }
    if (distinct < patch->nodes.count)
        pf_text_format(text, " (%zu nodes)", patch->nodes.count);
}

static const char *fix_text(const diagnoser *state)
{
    const pf_draft *draft = state->choice->draft;
    const Onnx__NodeProto *old = state->site->pool.node->proto;
    pf_text text = {.arena = state->arena};
    if (draft->patch.nodes.count == 1 && pf_equal(old->op_type, draft->marked->op_type))
        describe_attributes(old, draft->marked, &text);
    if (text.length == 0)
        describe_nodes(&draft->patch, &text);
    return text.bytes;
}

static void mark_fixed(const diagnoser *state, pf_finding *finding)
{
    const pf_choice *choice = state->choice;
    finding->fixed = true;
    finding->fix = fix_text(state);
    finding->form = choice->form->name;
    finding->proof = pf_scope_is_known(state->site->pool.node->scope)
                         ? keep(state, choice->proof)
                         : "checked only by the rules of an older opset";
}

static pf_finding *add(diagnoser *state, pf_code code, poolfix_level level, const char *message,
                       bool fixed)
{
    pf_finding finding = {.code = code, .level = level, .message = message};
    if (fixed)
        mark_fixed(state, &finding);
    PF_PUSH(state->arena, &state->findings, finding);
    return &state->findings.items[state->findings.count - 1];
}

static const char *why_it_stays(const diagnoser *state)
{
    if (state->choice->obstacle)
        return pf_format(state->arena, "left as it is: %s", state->choice->obstacle);
    if (state->site->pool.operand.element == PF_UNDEFINED)
        return "the input's element type is unknown, and a Pad or a rescale needs it";
    if (state->choice->blockers.count > 0)
        return pf_format(state->arena, "the cure would break %s",
                         pf_name_targets(&state->choice->blockers, state->arena).label);
    return "poolfix has no form that mends this";
}

static void add_target_faults(diagnoser *state)
{
    const pf_choice *choice = state->choice;
    const pf_forecast *before = &choice->proposal.before, *after = &choice->proposal.after;
    size_t count = after->targets->members.count, first = state->findings.count;
    bool *told = PF_NEW_ARRAY(state->arena, bool, count);
    for (size_t i = 0; choice->is_predicted && i < count; i++)
        told[i] = pf_grade(&after->on[i]) < pf_grade(&before->on[i]);
    pf_add_faults(&(pf_faults){before, &state->site->pool, told, .serious = true}, &state->findings,
                  state->arena);
    for (; first < state->findings.count; first++)
        mark_fixed(state, &state->findings.items[first]);
    if (!choice->is_predicted && !choice->form)
        return;

    pf_forecast remaining = *after;
    remaining.on = pf_copy(state->arena, after->on, count, sizeof *after->on);
    for (size_t i = 0; state->legaliser->rehearsal && choice->is_predicted && i < count; i++)
        if (pf_grade(&after->on[i]) == pf_grade(&before->on[i]))
            remaining.on[i] = before->on[i];
    pf_add_faults(
        &(pf_faults){&remaining, &state->site->pool, .serious = choice->proof_failure != NULL},
        &state->findings, state->arena);
    bool was_asked_for = choice->harm_check == PF_ALLOW_HARM && choice->proposal.harmed.count > 0;
    for (; !was_asked_for && first < state->findings.count; first++) {
        state->findings.items[first].hint = why_it_stays(state);
        if (!choice->obstacle)
            state->findings.items[first].blockers =
                pf_name_targets(&choice->blockers, state->arena);
    }
}

static void add_flaw(diagnoser *state)
{
    const pf_site *site = state->site;
    pf_finding *finding = add(state, flaws[site->flaw].code, flaws[site->flaw].level,
                              keep(state, site->reason), state->choice->form != NULL);
    finding->expected = pf_expected_shape(&site->pool, state->arena);
    finding->guess = site->guessed ? keep(state, site->guess) : NULL;
    if (!finding->fixed)
        finding->hint =
            pf_format(state->arena, "%s; %s", why_it_stays(state),
                      state->choice->blockers.count > 0
                          ? "leave that out of --target, or pin the size with `poolfix reshape`"
                          : "settle any other finding, or export with `poolfix.export`");
}

static bool fails_only_when_small(const pf_prediction *made)
{
    return made->when_small != PF_RIGHT && !pf_is_broken(made);
}

static const char *ceil_mode_hint(const diagnoser *state)
{
    const pf_choice *choice = state->choice;
    if (choice->obstacle || state->legaliser->strategy == POOLFIX_STRATEGY_PAD)
        return why_it_stays(state);
    pf_targets fragile =
        pf_targets_where(&choice->proposal.after, fails_only_when_small, state->arena);
    if (fragile.count == 0)
        return "--strategy pad removes it, at the cost of more nodes";
    return pf_format(state->arena,
                     "an input smaller than the window fails on %s; --strategy pad mends that, at "
                     "the cost of more nodes",
                     pf_name_targets(&fragile, state->arena).label);
}

static void add_ceil_mode_note(diagnoser *state)
{
    static const char message[] = "some back ends refuse ceil_mode and uneven pads";
    const pf_choice *choice = state->choice;
    bool any_fixed = false;
    for (size_t i = 0; i < state->findings.count; i++)
        any_fixed = any_fixed || state->findings.items[i].fixed;
    if (choice->form && !any_fixed)
        add(state, PF_CODE_CEIL_MODE, POOLFIX_LEVEL_NOTE, message, true);

    bool stays = choice->form ? pf_attribute_int(choice->draft->marked, "ceil_mode", 0) != 0
                              : pf_site_has_ceil_mode(state->site);
    const pf_form *form = choice->form ? choice->form : state->site->form;
    bool misses_strategy = state->legaliser->strategy == POOLFIX_STRATEGY_PAD &&
                           state->site->pool.intent.ceil_mode &&
                           (!form || form->family != PF_FAMILY_PAD);
    if (stays || misses_strategy)
        add(state, PF_CODE_CEIL_MODE, POOLFIX_LEVEL_NOTE, message, false)->hint =
            ceil_mode_hint(state);
}

/* The opset19 strategy aims at few runtimes, so it says what becomes of the others. */
static void add_opset19_notes(diagnoser *state, pf_arena *scratch)
{
    const pf_choice *choice = state->choice;
    for (size_t i = 0; i < state->findings.count; i++) {
        pf_finding *finding = &state->findings.items[i];
        if (finding->fixed && !finding->hint && choice->form->family != PF_FAMILY_ATTRIBUTES)
            finding->hint = "attributes alone cannot be right here, so a Pad form adds nodes";
    }
    const pf_forecast others =
        pf_forecast_of(state->legaliser->outsiders, choice->proposal.after.queries,
                       choice->form ? NULL : pf_site_meant(state->site), scratch);
    size_t first = state->findings.count;
    pf_add_faults(
        &(pf_faults){
            .forecast = &others, .pool = &state->site->pool, .serious = true, .merged = true},
        &state->findings, state->arena);
    for (; first < state->findings.count; first++) {
        pf_finding *note = &state->findings.items[first];
        note->code = PF_CODE_OTHER_RUNTIMES;
        note->level = POOLFIX_LEVEL_NOTE;
        note->message = "runtimes outside the targets will get this pool wrong";
    }
}

pf_diagnosis pf_diagnose(const pf_legaliser *legaliser, const pf_site *site,
                         const pf_choice *choice, pf_arena *scratch)
{
    diagnoser state = {legaliser, site, choice, legaliser->report->arena, {0}};
    if (site->flaw != PF_FLAW_NONE)
        add_flaw(&state);
    add_target_faults(&state);
    add_ceil_mode_note(&state);
    if (choice->proof_failure)
        add(&state, PF_CODE_PROOF_FAILED, POOLFIX_LEVEL_NOTE, keep(&state, choice->proof_failure),
            false);
    if (legaliser->outsiders)
        add_opset19_notes(&state, scratch);
    return state.findings;
}
