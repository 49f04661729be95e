#include "legalise/faults.h"

#include "legalise/policy.h"

static const struct {
    pf_code code;
    const char *message;
} causes[] = {
    [PF_CAUSE_EXTRA_WINDOW] = {PF_CODE_EXTRA_WINDOW, "the last window starts in the padding"},
    [PF_CAUSE_MISSING_WINDOW] = {PF_CODE_MISSING_WINDOW, "the last window is lost"},
    [PF_CAUSE_DIVISOR] = {PF_CODE_WRONG_DIVISOR, "border windows get another divisor"},
    [PF_CAUSE_FUSED_PAD] = {PF_CODE_FUSED_PAD, "the Pad in front is fused into the pool"},
    [PF_CAUSE_DILATION] = {PF_CODE_IGNORED_DILATION, "the dilations are ignored"},
    [PF_CAUSE_MISREAD_PADS] = {PF_CODE_MISREAD_PADS, "the pads are misread"},
    [PF_CAUSE_INDICES] = {PF_CODE_WRONG_INDICES, "the indices are numbered in another way"},
    [PF_CAUSE_LARGE_PAD] = {PF_CODE_LARGE_PAD, "a pad is as large as the kernel"},
};

/* The output's shape, given its sizes on the pooled axes. */
static const char *shape_text(const pf_pool *pool, const int64_t *sizes, pf_arena *arena)
{
    const pf_operand *operand = &pool->operand;
    size_t rank = pool->intent.rank;
    int64_t dims[PF_MAX_AXES + 2] = {operand->batch};
    dims[operand->channels_last ? rank + 1 : 1] = operand->channels;
    for (size_t i = 0; i < rank; i++)
        dims[pf_tensor_axis(operand, i)] = sizes[i];
    return pf_sizes_text(dims, rank + 2, arena);
}

const char *pf_expected_shape(const pf_pool *pool, pf_arena *arena)
{
    if (pool->unbatched || pf_has_computed_count(pool))
        return NULL;
    int64_t counts[PF_MAX_AXES];
    for (size_t i = 0; i < pool->intent.rank; i++) {
        int64_t size = pool->operand.sizes[i];
        bool is_known = size != PF_DYNAMIC || pool->intent.axes[i].adaptive > 0;
        counts[i] = is_known ? pf_window_count(&pool->intent, i, size) : PF_DYNAMIC;
        if (is_known && counts[i] < 1)
            return NULL;
    }
    return shape_text(pool, counts, arena);
}

static pf_code code_of(const pf_prediction *made)
{
    static const pf_code by_outcome[] = {[PF_FALLBACK] = PF_CODE_CPU_FALLBACK,
                                         [PF_UNTRIED] = PF_CODE_UNKNOWN_SUPPORT,
                                         [PF_WRONG_VALUES] = PF_CODE_MISCOMPUTED,
                                         [PF_WRONG_SHAPE] = PF_CODE_MISCOMPUTED,
                                         [PF_REFUSED] = PF_CODE_REFUSED};
    return made->cause != PF_CAUSE_NONE && pf_is_broken(made) ? causes[made->cause].code
                                                              : by_outcome[made->outcome];
}

static const char *message_of(const pf_faults *faults, const pf_prediction *made, pf_arena *arena)
{
    if (made->cause != PF_CAUSE_NONE)
        return causes[made->cause].message;
    const char *subject =
        faults->pool ? "pool"
                     : pf_or_empty(faults->forecast->queries.items[0].node->proto->op_type);
    return pf_format(arena,
                     made->outcome == PF_REFUSED ? "a runtime cannot run this %s"
                                                 : "a runtime runs this %s, and gets it wrong",
                     subject);
}

static bool are_alike(const pf_prediction *left, const pf_prediction *right)
{
    return left->outcome == right->outcome && pf_equal(left->detail, right->detail) &&
           pf_equal(left->when, right->when) &&
           (left->outcome != PF_WRONG_SHAPE ||
            memcmp(left->sizes, right->sizes, sizeof left->sizes) == 0);
}

static bool is_told(const pf_faults *faults, size_t index)
{
    return (!faults->told || faults->told[index]) &&
           faults->forecast->on[index].outcome >=
               (faults->merged ? PF_WRONG_VALUES : PF_FALLBACK) &&
           faults->forecast->targets->members.items[index].selection != PF_SPARED;
}

static poolfix_level own_level(const pf_faults *faults, size_t index)
{
    pf_outcome outcome = faults->forecast->on[index].outcome;
    return faults->serious
               ? pf_level_if_named(outcome)
               : pf_level_for(&faults->forecast->targets->members.items[index], outcome);
}

/* One wrong result is one finding, also where it matters less on some of the targets. */
static poolfix_level level_of(const pf_faults *faults, size_t index)
{
    const pf_prediction *on = faults->forecast->on;
    poolfix_level level = own_level(faults, index);
    for (size_t i = 0; pf_is_silently_wrong(&on[index]) && level < POOLFIX_LEVEL_ERROR &&
                       i < faults->forecast->targets->members.count;
         i++)
        if (is_told(faults, i) && code_of(&on[i]) == code_of(&on[index]) &&
            pf_is_silently_wrong(&on[i]))
            level = own_level(faults, i);
    return level;
}

/* The targets from `first` on that are still to be told, and deviate as it does. */
static pf_target_names take_alike(const pf_faults *faults, size_t first, bool *pending,
                                  pf_arena *arena)
{
    const pf_forecast *forecast = faults->forecast;
    pf_targets alike = {0};
    for (size_t i = first; i < forecast->targets->members.count; i++) {
        if (!pending[i] || code_of(&forecast->on[i]) != code_of(&forecast->on[first]) ||
            level_of(faults, i) != level_of(faults, first) ||
            !are_alike(&forecast->on[i], &forecast->on[first]))
            continue;
        pending[i] = false;
        PF_PUSH(arena, &alike, forecast->targets->members.items[i].target);
    }
    return pf_name_targets(&alike, arena);
}

/* These two are no outcomes of the JSON report, so their targets stand in the message. */
static const char *doubt_text(const pf_faults *faults, const pf_prediction *made, const char *label,
                              pf_arena *arena)
{
    const char *subject = faults->pool ? "pool" : faults->forecast->queries.items[0].operator_name;
    return pf_format(arena,
                     made->outcome == PF_FALLBACK
                         ? "this %s falls back to the CPU on %s%s%s"
                         : "it is not known whether this %s runs on %s%s%s",
                     subject, label, made->detail ? ": " : "", pf_or_empty(made->detail));
}

static const char *keep(const char *text, pf_arena *arena)
{
    return text ? pf_copy_string(arena, text) : NULL;
}

void pf_add_faults(const pf_faults *faults, pf_diagnosis *findings, pf_arena *arena)
{
    const pf_target_set *targets = faults->forecast->targets;
    size_t start = findings->count;
    bool *pending = PF_NEW_ARRAY(arena, bool, targets->members.count);
    for (size_t i = 0; i < targets->members.count; i++)
        pending[i] = is_told(faults, i);
    for (size_t i = 0; i < targets->members.count; i++) {
        if (!pending[i])
            continue;
        const pf_prediction *made = &faults->forecast->on[i];
        const pf_target_names names = take_alike(faults, i, pending, arena);
        pf_finding finding = {.code = code_of(made), .level = level_of(faults, i)};
        if (!pf_is_broken(made)) {
            finding.message = doubt_text(faults, made, names.label, arena);
            finding.about = names;
            finding.hint =
                made->outcome == PF_UNTRIED ? "`poolfix fix --run` tries it there" : NULL;
            PF_PUSH(arena, findings, finding);
            continue;
        }
        size_t at = start;
        while (!faults->merged && at < findings->count &&
               (findings->items[at].code != finding.code ||
                findings->items[at].level != finding.level))
            at++;
        if (at == findings->count) {
            finding.message = message_of(faults, made, arena);
            finding.expected = faults->pool ? pf_expected_shape(faults->pool, arena) : NULL;
            PF_PUSH(arena, findings, finding);
        }
        bool has_shape =
            faults->pool && made->outcome == PF_WRONG_SHAPE && made->cause != PF_CAUSE_NONE;
        PF_PUSH(arena, &findings->items[at].deviations,
                (pf_deviation){names, made->outcome,
                               has_shape ? shape_text(faults->pool, made->sizes, arena) : NULL,
                               keep(made->detail, arena), keep(made->when, arena)});
    }
}

struct pf_series {
    pf_finding *first;
    size_t others, length;
    pf_text message;
};

pf_series *pf_series_start(pf_finding *first, pf_arena *arena)
{
    return pf_copy(arena, &(pf_series){.first = first, .length = strlen(first->message)}, 1,
                   sizeof(pf_series));
}

void pf_series_extend(pf_series *series, pf_report *report)
{
    series->message.arena = report->arena;
    if (series->others++ == 0)
        pf_text_add(&series->message, series->first->message);
    series->message.length = series->length;
    pf_text_format(&series->message, PF_MORE_LIKE_IT "%zu more like it)", series->others);
    series->first->message = pf_text_string(&series->message);
}
