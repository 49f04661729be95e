#include "pass/diagnose.h"

typedef struct doctor {
    const pf_run *run;
    const pf_site *site;
    const pf_choice *choice;
    pf_arena *arena;
    pf_diagnosis findings;
} doctor;

static const struct {
    pf_code code;
    const char *message;
} causes[] = {
    [PF_CAUSE_NONE] = {PF_CODE_REFUSED, "a runtime fails on this pool"},
    [PF_CAUSE_EXTRA_WINDOW] = {PF_CODE_EXTRA_WINDOW, "the last window starts in the padding"},
    [PF_CAUSE_MISSING_WINDOW] = {PF_CODE_MISSING_WINDOW, "the last window is lost"},
    [PF_CAUSE_DIVISOR] = {PF_CODE_WRONG_DIVISOR, "border windows get another divisor"},
    [PF_CAUSE_FUSED_PAD] = {PF_CODE_FUSED_PAD, "the Pad in front is fused into the pool"},
    [PF_CAUSE_DILATION] = {PF_CODE_IGNORED_DILATION, "the dilations are ignored"},
    [PF_CAUSE_MISREAD_PADS] = {PF_CODE_MISREAD_PADS, "the pads are misread"},
    [PF_CAUSE_INDICES] = {PF_CODE_WRONG_INDICES, "the indices are numbered in another way"},
    [PF_CAUSE_LARGE_PAD] = {PF_CODE_LARGE_PAD, "a pad is as large as the kernel"},
    [PF_CAUSE_UNSUPPORTED] = {PF_CODE_REFUSED, "a runtime cannot run this pool"},
};

static const struct {
    pf_code code;
    poolfix_level level;
} flaws[] = {
    [PF_FLAW_LOST_DIVISOR] = {PF_CODE_LOST_DIVISOR, POOLFIX_LEVEL_ERROR},
    [PF_FLAW_BAKED_SIZE] = {PF_CODE_BAKED_POOL, POOLFIX_LEVEL_ERROR},
    [PF_FLAW_STALE_SIZE] = {PF_CODE_STALE_SIZE, POOLFIX_LEVEL_WARNING},
    [PF_FLAW_NOT_STANDARD] = {PF_CODE_ATEN_POOL, POOLFIX_LEVEL_ERROR},
    [PF_FLAW_EMPTY_STRIDES] = {PF_CODE_REFUSED, POOLFIX_LEVEL_ERROR},
    [PF_FLAW_BULKY] = {PF_CODE_BULKY_POOL, POOLFIX_LEVEL_NOTE},
};

static const char *keep(const doctor *state, const char *text)
{
    return text ? pf_copy_string(state->arena, text) : NULL;
}

/* The output's shape, given its sizes on the pooled axes. */
static const char *shape_text(const doctor *state, const int64_t *sizes)
{
    const pf_operand *operand = &state->site->pool.operand;
    size_t rank = state->site->pool.intent.rank;
    int64_t dims[PF_MAX_AXES + 2] = {operand->batch};
    dims[operand->channels_last ? rank + 1 : 1] = operand->channels;
    for (size_t i = 0; i < rank; i++)
        dims[pf_tensor_axis(operand, i)] = sizes[i];
    return pf_sizes_text(dims, rank + 2, state->arena);
}

static const char *expected_shape(const doctor *state)
{
    const pf_pool *pool = &state->site->pool;
    int64_t counts[PF_MAX_AXES];
    for (size_t i = 0; i < pool->intent.rank; i++) {
        int64_t size = pool->operand.sizes[i];
        bool is_known = size != PF_DYNAMIC || pool->intent.axes[i].adaptive > 0;
        counts[i] = is_known ? pf_window_count(&pool->intent, i, size) : PF_DYNAMIC;
        if (is_known && counts[i] < 1)
            return NULL;
    }
    return shape_text(state, counts);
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

static const char *fix_text(const doctor *state)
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

static pf_finding *add(doctor *state, pf_code code, poolfix_level level, const char *message,
                       bool fixed)
{
    pf_finding finding = {.code = code, .level = level, .message = message, .fixed = fixed};
    if (fixed) {
        finding.fix = fix_text(state);
        finding.form = state->choice->form->name;
        finding.proof = keep(state, state->choice->proof);
    }
    PF_PUSH(state->arena, &state->findings, finding);
    return &state->findings.items[state->findings.count - 1];
}

/* Targets that deviate alike are named together. */
static void add_deviation(const doctor *state, pf_finding *finding, size_t target,
                          const pf_prediction *made)
{
    const char *shape = made->outcome == PF_WRONG_SHAPE ? shape_text(state, made->sizes) : NULL;
    for (size_t i = 0; i < finding->deviations.count; i++) {
        pf_deviation *known = &finding->deviations.items[i];
        if (known->outcome == made->outcome && pf_equal(known->shape, shape) &&
            pf_equal(known->detail, made->detail) && pf_equal(known->when, made->when)) {
            known->targets |= pf_target_bit(target);
            return;
        }
    }
    PF_PUSH(state->arena, &finding->deviations,
            (pf_deviation){pf_target_bit(target), made->outcome, shape, keep(state, made->detail),
                           keep(state, made->when)});
}

static const char *why_it_stays(const doctor *state)
{
    if (state->choice->obstacle)
        return pf_format(state->arena, "left as it is: %s", state->choice->obstacle);
    if (state->site->pool.operand.element == PF_UNDEFINED)
        return "the input's element type is unknown, and a Pad or a rescale needs it";
    if (state->choice->objectors)
        return pf_format(state->arena, "the cure would break %s, which --target can leave out",
                         pf_targets_label(state->choice->objectors, state->arena));
    return "poolfix has no form that mends this";
}

/* One finding for each cause among these targets. */
static void add_faults(doctor *state, const pf_forecast *forecast, pf_target_set targets,
                       poolfix_level level, bool fixed)
{
    size_t found[PF_COUNT(causes)] = {0}; /* 1 + the finding's place */
    for (size_t target = 0; target < pf_target_count(); target++) {
        if (!(targets & pf_target_bit(target)))
            continue;
        const pf_prediction *made = &forecast->on[target];
        if (found[made->cause] == 0) {
            pf_finding *finding =
                add(state, causes[made->cause].code, level, causes[made->cause].message, fixed);
            finding->expected = expected_shape(state);
            finding->hint = fixed ? NULL : why_it_stays(state);
            found[made->cause] = state->findings.count;
        }
        add_deviation(state, &state->findings.items[found[made->cause] - 1], target, made);
    }
}

static void add_target_faults(doctor *state)
{
    const pf_choice *choice = state->choice;
    if (choice->before.on)
        add_faults(state, &choice->before, choice->before.faulty & ~choice->after.faulty,
                   POOLFIX_LEVEL_ERROR, true);
    const pf_forecast *now =
        !state->run->rehearsal || !choice->before.on ? &choice->after : &choice->before;
    if (!now->on)
        return;
    /* What no form can mend is an error only for a user who named the target. */
    pf_target_set serious = choice->proof_failure ? ~(pf_target_set)0 : state->run->targets.named;
    add_faults(state, now, choice->after.faulty & serious, POOLFIX_LEVEL_ERROR, false);
    add_faults(state, now, choice->after.faulty & ~serious, POOLFIX_LEVEL_NOTE, false);
}

static void add_flaw(doctor *state)
{
    const pf_site *site = state->site;
    pf_finding *finding = add(state, flaws[site->flaw].code, flaws[site->flaw].level,
                              keep(state, site->reason), state->choice->form != NULL);
    finding->expected = expected_shape(state);
    if (!finding->fixed)
        finding->hint = why_it_stays(state);
    else if (site->guessed)
        finding->hint = pf_format(state->arena, "a guess: %s", site->guess);
}

static const char *ceil_mode_hint(const doctor *state)
{
    const pf_choice *choice = state->choice;
    if (choice->obstacle || state->run->options->strategy == POOLFIX_STRATEGY_PAD)
        return why_it_stays(state);
    pf_target_set fragile = choice->after.fragile & ~choice->after.faulty;
    if (!fragile)
        return "--strategy pad removes it, at the cost of more nodes";
    return pf_format(state->arena,
                     "an input smaller than the window fails on %s; --strategy pad mends that, at "
                     "the cost of more nodes",
                     pf_targets_label(fragile, state->arena));
}

static void add_ceil_mode_note(doctor *state)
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
    bool misses_strategy = state->run->options->strategy == POOLFIX_STRATEGY_PAD &&
                           state->site->pool.intent.ceil_mode &&
                           (!form || form->family != PF_FAMILY_PAD);
    if (stays || misses_strategy)
        add(state, PF_CODE_CEIL_MODE, POOLFIX_LEVEL_NOTE, message, false)->hint =
            ceil_mode_hint(state);
}

/* The opset19 strategy aims at few runtimes, so it says what becomes of the others. */
static void add_opset19_notes(doctor *state, pf_arena *scratch)
{
    const pf_choice *choice = state->choice;
    for (size_t i = 0; i < state->findings.count; i++) {
        pf_finding *finding = &state->findings.items[i];
        if (finding->fixed && !finding->hint && choice->form->family != PF_FAMILY_ATTRIBUTES)
            finding->hint = "attributes alone cannot be right here, so a Pad form adds nodes";
    }
    const pf_run *run = state->run;
    const pf_usage *usage = choice->form ? &choice->draft->usage : &state->site->usage;
    pf_forecast others = pf_forecast_usage(
        run, pf_targets_loading(&run->facts) & ~run->targets.chosen, usage, scratch);
    if (!others.faulty)
        return;
    pf_finding *finding = add(state, PF_CODE_OTHER_RUNTIMES, POOLFIX_LEVEL_NOTE,
                              "runtimes outside the targets will get this pool wrong", false);
    finding->expected = expected_shape(state);
    for (size_t target = 0; target < pf_target_count(); target++)
        if (others.faulty & pf_target_bit(target))
            add_deviation(state, finding, target, &others.on[target]);
}

pf_diagnosis pf_diagnose(const pf_run *run, const pf_site *site, const pf_choice *choice)
{
    doctor state = {.run = run, .site = site, .choice = choice, .arena = run->report->arena};
    if (site->flaw != PF_FLAW_NONE)
        add_flaw(&state);
    add_target_faults(&state);
    add_ceil_mode_note(&state);
    if (choice->proof_failure)
        add(&state, PF_CODE_PROOF_FAILED, POOLFIX_LEVEL_NOTE, keep(&state, choice->proof_failure),
            false);
    if (run->options->strategy == POOLFIX_STRATEGY_OPSET19) {
        pf_arena *scratch = pf_arena_child(run->arena);
        add_opset19_notes(&state, scratch);
        pf_arena_free(scratch);
    }
    return state.findings;
}
