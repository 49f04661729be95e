#include "legalise/forecast.h"

void pf_note_quirks_for(const pf_target_set *targets, pf_query *query, pf_arena *arena)
{
    const pf_set_member *members = targets->members.items;
    for (size_t i = 0; i < targets->members.count; i++)
        if (i == 0 || members[i].target->runtime != members[i - 1].target->runtime)
            pf_note_quirks(members[i].target->runtime, query, arena);
}

pf_queries pf_queries_of(const pf_nodes *nodes, const pf_target_set *targets, pf_arena *arena)
{
    pf_queries queries = {PF_NEW_ARRAY(arena, pf_query, nodes->count), nodes->count, nodes->count};
    for (size_t i = 0; i < nodes->count; i++) {
        queries.items[i] = pf_query_of(nodes->items[i], targets->any_size, arena);
        pf_note_quirks_for(targets, &queries.items[i], arena);
    }
    return queries;
}

static bool answers_agree(const pf_answer *left, const pf_answer *right)
{
    return left->behaviours == right->behaviours && left->outcome == right->outcome &&
           left->cause == right->cause && left->detail == right->detail &&
           left->when == right->when;
}

static pf_answer answer_for(const pf_set_member *member, const pf_query *query, pf_arena *arena)
{
    if (member->selection == PF_SPARED && query->op == PF_OP_NONE) /* only its pools are spared */
        return (pf_answer){.outcome = PF_RIGHT};
    return pf_ask(member->target, query, arena);
}

/* What is only often so is worth a mend, but no error about a target that nobody has named. */
static pf_prediction as_doubt(const pf_answer *answer)
{
    return (pf_prediction){PF_UNTRIED, .detail = answer->detail, .feared = answer->outcome};
}

/* Releases in a row mostly answer alike, and then share one prediction. */
static void add_node(pf_forecast *forecast, const pf_query *query, const pf_intent *meant,
                     pf_arena *arena)
{
    pf_answer last = {0};
    pf_prediction made = {0};
    for (size_t i = 0; i < forecast->targets->members.count; i++) {
        const pf_set_member *member = &forecast->targets->members.items[i];
        const pf_answer answer = answer_for(member, query, arena);
        if (i == 0 || !answers_agree(&answer, &last))
            made = pf_predict_from(answer, query, meant, arena);
        last = answer;
        bool is_doubt = answer.clause && answer.clause->only_often && member->selection < PF_NAMED;
        forecast->on[i] = pf_worse_prediction(forecast->on[i], is_doubt ? as_doubt(&answer) : made);
    }
}

pf_forecast pf_forecast_of(const pf_target_set *targets, pf_queries queries, const pf_intent *meant,
                           pf_arena *arena)
{
    pf_forecast forecast = {targets, queries,
                            PF_NEW_ARRAY(arena, pf_prediction, targets->members.count)};
    for (size_t i = 0; i < queries.count; i++)
        add_node(&forecast, &queries.items[i], meant, arena);
    return forecast;
}

void pf_forecast_trial(pf_forecast *forecast, const pf_trial *trial)
{
    for (size_t i = 0; i < forecast->targets->members.count; i++)
        forecast->on[i] = pf_worse_prediction(
            forecast->on[i],
            pf_trial_prediction(trial, forecast->targets->members.items[i].target));
}

/* A refusal is a safeguard, so silence in its place is harm. A target that misnumbers Indices does
 * so for every pool, and had no such safeguard. */
static bool is_worse(const pf_set_member *member, const pf_prediction *before,
                     const pf_prediction *after)
{
    /* A dynamic size may cost a default target the one size that it ran, but not a named one. */
    if (before->is_mostly_right || (before->is_right_as_traced && member->selection >= PF_NAMED))
        return pf_is_broken(after);
    bool is_silent =
        pf_is_broken(after) && after->outcome != PF_REFUSED && after->cause != PF_CAUSE_INDICES;
    return pf_grade(after) > pf_grade(before) || (is_silent && before->outcome == PF_REFUSED);
}

pf_targets pf_harmed(const pf_forecast *before, const pf_forecast *after, pf_arena *arena)
{
    pf_targets harmed = {0};
    for (size_t i = 0; i < after->targets->members.count; i++) {
        const pf_set_member *member = &after->targets->members.items[i];
        bool is_owed_nothing = member->selection == PF_SPARED &&
                               (pf_is_broken(&before->on[i]) || !pf_is_broken(&after->on[i]));
        if (!is_owed_nothing && !member->refuses_model &&
            is_worse(member, &before->on[i], &after->on[i]))
            PF_PUSH(arena, &harmed, member->target);
    }
    return harmed;
}

pf_targets pf_targets_where(const pf_forecast *forecast, bool (*test)(const pf_prediction *made),
                            pf_arena *arena)
{
    pf_targets found = {0};
    for (size_t i = 0; i < forecast->targets->members.count; i++)
        if (forecast->targets->members.items[i].selection != PF_SPARED && test(&forecast->on[i]))
            PF_PUSH(arena, &found, forecast->targets->members.items[i].target);
    return found;
}
