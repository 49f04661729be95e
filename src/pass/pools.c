/* Judges and rewrites every pool. Networks repeat their layers, so equal pools share one verdict,
 * and with it one prediction and one proof. */
#include "pass/diagnose.h"
#include "prove/prove.h"

typedef struct verdict {
    const pf_form *form;
    pf_variant variant;
    pf_diagnosis findings;
} verdict;

static void add_numbers(pf_text *key, const int64_t *numbers, size_t count)
{
    pf_text_add_bytes(key, (const char *)numbers, count * sizeof *numbers);
}

#define ADD_NUMBERS(key, ...) \
    add_numbers(key, (int64_t[]){__VA_ARGS__}, PF_COUNT(((int64_t[]){__VA_ARGS__})))

/* Field by field, since the padding inside a struct may hold anything. */
static void add_to_key(pf_text *key, const pf_intent *intent, const pf_operand *operand,
                       const pf_front_pad *front)
{
    ADD_NUMBERS(key, intent->kind, intent->auto_pad, intent->indices, intent->ceil_mode,
                intent->count_include_pad, intent->divisor, (int64_t)(intent->p * 1024),
                (int64_t)intent->rank, operand->element, operand->channels_last,
                operand->non_negative, operand->shifted, operand->below_zero, operand->is_input,
                operand->batch, operand->channels, front->fill, front->shared);
    for (size_t i = 0; i < intent->rank; i++) {
        const pf_axis *a = &intent->axes[i];
        ADD_NUMBERS(key, a->kernel, a->stride, a->dilation, a->pad_begin, a->pad_end, a->adaptive,
                    operand->sizes[i], front->begin[i], front->end[i]);
    }
}

/* All that the verdict on a site depends on. */
static pf_text key_of(const pf_site *site, pf_arena *arena)
{
    const pf_pool *pool = &site->pool;
    pf_text key = {.arena = arena};
    ADD_NUMBERS(&key, pool->op, pool->dequantized_element, pool->node->scope->opset, site->origin,
                site->flaw, site->guessed, pool->variant.computed, (int64_t)(intptr_t)site->form,
                (int64_t)site->usage.operators.count, site->usage.meant != NULL);
    add_to_key(&key, &pool->intent, &pool->operand, &pool->front);
    for (size_t i = 0; i < site->usage.pools.count; i++) {
        const pf_pool_use *use = &site->usage.pools.items[i];
        ADD_NUMBERS(&key, use->states_ceil_mode, use->states_counting);
        add_to_key(&key, &use->attributes, &use->operand, &use->front);
    }
    pf_text_add(&key, pf_or_empty(site->reason));
    pf_text_add(&key, pf_or_empty(site->held));
    return key;
}

static const verdict *judge(const pf_run *run, const pf_site *site, pf_map *verdicts,
                            pf_arena *scratch)
{
    pf_text key = key_of(site, scratch);
    verdict *known = pf_map_get_bytes(verdicts, key.bytes, key.length);
    if (known)
        return known;
    pf_choice choice = pf_choose(run, site, scratch);
    known = PF_NEW(run->arena, verdict);
    *known = (verdict){.form = choice.form, .findings = pf_diagnose(run, site, &choice)};
    if (choice.form)
        known->variant = choice.draft->pool->variant;
    const char *lasting_key = pf_copy(run->arena, key.bytes, key.length, 1);
    *pf_map_slot_bytes(run->arena, verdicts, lasting_key, key.length) = known;
    return known;
}

static bool rewrite(pf_run *run, const pf_site *site, const pf_form *form, pf_variant variant)
{
    pf_pool pool = site->pool;
    pool.variant = variant;
    pf_draft draft;
    if (!pf_form_write(form, &pool, run->model->arena, &draft) || !pf_patch_apply(&draft.patch))
        return false;
    run->report->pools_rewritten++;
    return true;
}

static void report_verdict(pf_run *run, const pf_site *site, const verdict *found, bool rewritten)
{
    for (size_t i = 0; i < found->findings.count; i++) {
        pf_finding *finding =
            pf_report_copy(run->report, &found->findings.items[i], site->pool.node);
        if (finding->fixed && !rewritten)
            finding->hint = "left as it is: other nodes read from the middle of this pool";
        finding->fixed = finding->fixed && rewritten;
    }
}

static void report_unreadable(pf_run *run, const pf_site *site)
{
    poolfix_level level = pf_site_has_ceil_mode(site) ? POOLFIX_LEVEL_WARNING : POOLFIX_LEVEL_NOTE;
    pf_report_add(run->report, PF_CODE_UNREADABLE_POOL, level, site->pool.node,
                  "this pool was not checked: %s", site->reason);
}

static void report_guess(pf_run *run, const pf_site *site)
{
    pf_report_add(run->report, PF_CODE_BAKED_POOL,
                  site->certain ? POOLFIX_LEVEL_ERROR : POOLFIX_LEVEL_WARNING, site->pool.node,
                  "%s", site->guess)
        ->hint = site->advice ? site->advice : "the file does not settle this; --guess acts on it";
}

bool pf_pass_pools(pf_run *run, pf_error *error)
{
    (void)error;
    pf_map verdicts = {0};
    pf_arena *scratch = pf_arena_child(run->arena);
    run->report->pools = run->sites.count;
    for (size_t i = 0; i < run->sites.count; i++) {
        const pf_site *site = run->sites.items[i];
        if (site->pool.node->removed) /* it fed only a pattern that has been replaced */
            continue;
        if (site->stand_in) {
            const verdict *found = judge(run, site->stand_in, &verdicts, scratch);
            size_t first = run->report->findings.count;
            report_verdict(run, site, found,
                           found->form && pf_pass_rewrite_stand_in(run, site, found->form));
            for (size_t j = first; j < run->report->findings.count; j++)
                run->report->findings.items[j]->expected = NULL; /* that is the twin's shape */
            pf_arena_reset(scratch);
        } else if (site->origin == PF_ORIGIN_UNREADABLE) {
            report_unreadable(run, site);
        } else if (site->guess && !site->guessed) {
            report_guess(run, site);
        } else {
            const verdict *found = judge(run, site, &verdicts, scratch);
            report_verdict(run, site, found,
                           found->form && rewrite(run, site, found->form, found->variant));
            pf_arena_reset(scratch);
        }
    }
    pf_arena_free(scratch);
    return true;
}

bool pf_pass_pin_site(pf_run *run, const pf_site *site)
{
    pf_arena *scratch = pf_arena_child(run->arena);
    bool pinned = false;
    const pf_form *form;
    for (size_t i = 0; !pinned && !pf_form_obstacle(&site->pool) && (form = pf_form_at(i)); i++) {
        pf_draft draft;
        pinned = pf_form_write(form, &site->pool, scratch, &draft) &&
                 pf_prove_patch(&draft.patch, draft.pool, draft.relies_on, scratch).holds &&
                 rewrite(run, site, form, site->pool.variant);
    }
    pf_arena_free(scratch);
    return pinned;
}
