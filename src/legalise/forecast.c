#include "legalise/forecast.h"

void pf_note_quirks_for(const pf_jury *jury, pf_query *query, pf_arena *arena)
{
    const pf_juror *jurors = jury->jurors.items;
    for (size_t i = 0; i < jury->jurors.count; i++)
        if (i == 0 || jurors[i].target->runtime != jurors[i - 1].target->runtime)
            pf_note_quirks(jurors[i].target->runtime, query, arena);
}

pf_queries pf_queries_of(const pf_nodes *nodes, const pf_jury *jury, pf_arena *arena)
{
    pf_queries queries = {PF_NEW_ARRAY(arena, pf_query, nodes->count), nodes->count, nodes->count};
    for (size_t i = 0; i < nodes->count; i++) {
        queries.items[i] = pf_query_of(nodes->items[i], jury->any_size, arena);
        pf_note_quirks_for(jury, &queries.items[i], arena);
    }
    return queries;
}

pf_forecast pf_forecast_of(const pf_jury *jury, pf_queries queries, const pf_intent *meant,
                           pf_arena *arena)
{
    pf_forecast forecast = {jury, queries, PF_NEW_ARRAY(arena, pf_prediction, jury->jurors.count)};
    for (size_t i = 0; i < jury->jurors.count; i++)
        for (size_t j = 0; j < queries.count; j++)
            forecast.on[i] =
                pf_worse_prediction(forecast.on[i], pf_predict(jury->jurors.items[i].target,
                                                               &queries.items[j], meant, arena));
    return forecast;
}

void pf_forecast_trial(pf_forecast *forecast, const pf_trial *trial)
{
    for (size_t i = 0; i < forecast->jury->jurors.count; i++)
        forecast->on[i] = pf_worse_prediction(
            forecast->on[i], pf_trial_prediction(trial, forecast->jury->jurors.items[i].target));
}

/* A refusal is a safeguard, so silence in its place is harm. A target that misnumbers Indices does
 * so for every pool, and had no such safeguard. */
static bool is_worse(const pf_juror *juror, const pf_prediction *before, const pf_prediction *after)
{
    /* A dynamic size may cost a default target the one size that it ran, but not a named one. */
    if (before->is_mostly_right || (before->is_right_as_traced && juror->standing >= PF_NAMED))
        return pf_is_broken(after);
    bool is_silent =
        pf_is_broken(after) && after->outcome != PF_REFUSED && after->cause != PF_CAUSE_INDICES;
    return pf_grade(after) > pf_grade(before) || (is_silent && before->outcome == PF_REFUSED);
}

pf_targets pf_harmed(const pf_forecast *before, const pf_forecast *after, pf_arena *arena)
{
    pf_targets harmed = {0};
    for (size_t i = 0; i < after->jury->jurors.count; i++) {
        const pf_juror *juror = &after->jury->jurors.items[i];
        bool is_owed_nothing = juror->standing == PF_SPARED &&
                               (pf_is_broken(&before->on[i]) || !pf_is_broken(&after->on[i]));
        if (!is_owed_nothing && !juror->refuses_model &&
            is_worse(juror, &before->on[i], &after->on[i]))
            PF_PUSH(arena, &harmed, juror->target);
    }
    return harmed;
}

pf_targets pf_jurors_where(const pf_forecast *forecast, bool (*test)(const pf_prediction *made),
                           pf_arena *arena)
{
    pf_targets found = {0};
    for (size_t i = 0; i < forecast->jury->jurors.count; i++)
        if (forecast->jury->jurors.items[i].standing != PF_SPARED && test(&forecast->on[i]))
            PF_PUSH(arena, &found, forecast->jury->jurors.items[i].target);
    return found;
}
