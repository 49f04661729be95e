/* Asks a target's clauses about a node, and its limits about a model. */
#include <inttypes.h>

#include "op/nearest.h"
#include "rule/index.h"
#include "rule/match.h"
#include "target/runtime.h"
#include "target/sentence.h"

static bool admits(const pf_condition *condition, pf_datum datum)
{
    for (size_t i = 0; i < condition->choices.count; i++) {
        const pf_datum *choice = &condition->choices.items[i];
        if (!choice->word == !datum.word &&
            (datum.word ? pf_equal(choice->word, datum.word) : choice->number == datum.number))
            return true;
    }
    if (condition->choices.count > 0)
        return false;
    /* A size that is not known may be any multiple. */
    if (datum.word)
        return condition->multiple_of > 1 && pf_equal(datum.word, "dynamic");
    return datum.number >= condition->least && datum.number <= condition->most &&
           datum.number % condition->multiple_of == 0;
}

bool pf_condition_admits(const pf_condition *condition, pf_datum datum)
{
    return admits(condition, datum) != condition->negated;
}

bool pf_condition_holds(const pf_condition *condition, const pf_query *query, pf_arena *arena)
{
    if (condition->quirk)
        return pf_condition_admits(
            condition, (pf_datum){.number = pf_quirk_holds(condition->quirk, query->node, arena)});
    pf_datum datum = condition->attribute ? pf_query_attribute(query, condition->attribute, arena)
                                          : query->facts[condition->fact];
    return pf_condition_admits(condition, datum);
}

void pf_note_quirks(const pf_runtime *runtime, pf_query *query, pf_arena *arena)
{
    const pf_rule_files *named = &pf_clauses_at(runtime, query->operator_name, query->node)->quirks;
    if (named->count > 0)
        pf_find_quirks(named, query->node, &query->quirks, arena);
    if (runtime->host)
        pf_note_quirks(runtime->targets.items[0].host->runtime, query, arena);
}

static const pf_rule_file *quirk_of(const pf_clause *clause)
{
    for (size_t i = 0; i < clause->conditions.count; i++) {
        const pf_condition *condition = &clause->conditions.items[i];
        if (condition->quirk && !pf_condition_admits(condition, (pf_datum){0}))
            return condition->quirk;
    }
    return NULL;
}

bool pf_clause_is_about(const pf_clause *clause, const pf_target *target)
{
    pf_version version = target->versions.first;
    return clause->versions.first <= version && version <= clause->versions.last;
}

bool pf_clause_matches(const pf_clause *clause, const pf_target *target, const pf_query *query,
                       pf_arena *arena)
{
    bool holds = pf_clause_is_about(clause, target);
    for (size_t i = 0; holds && i < clause->conditions.count; i++)
        holds = pf_condition_holds(&clause->conditions.items[i], query, arena);
    return holds;
}

bool pf_clause_may_match(const pf_clause *clause, const pf_node *node)
{
    const pf_rule_file *quirk = quirk_of(clause);
    return !quirk || pf_quirk_may_hold(quirk, node);
}

bool pf_clause_may_end_at(const pf_clause *clause, const pf_node *node, pf_arena *scratch)
{
    const pf_rule_file *quirk = quirk_of(clause);
    return !quirk || pf_quirk_may_end_at(quirk, node, scratch);
}

static bool is_settled(const pf_condition *condition, const pf_node *node)
{
    return condition->quirk ? !pf_quirk_may_hold(condition->quirk, node)
                            : !condition->attribute && pf_is_in_outline(condition->fact);
}

pf_clauses pf_clauses_left(const pf_clauses *clauses, const pf_query *query, pf_arena *arena)
{
    pf_clauses left = {0};
    for (size_t i = 0; i < clauses->count; i++) {
        const pf_clause *clause = clauses->items[i];
        pf_clause rest = *clause;
        rest.conditions.count = rest.conditions.capacity = 0;
        bool may_match = true;
        for (size_t j = 0; may_match && j < clause->conditions.count; j++) {
            const pf_condition *condition = &clause->conditions.items[j];
            if (!is_settled(condition, query->node))
                PF_PUSH(arena, &rest.conditions, *condition);
            else
                may_match = pf_condition_admits(
                    condition, condition->quirk ? (pf_datum){0} : query->facts[condition->fact]);
        }
        if (may_match)
            PF_PUSH(arena, &left, pf_copy(arena, &rest, 1, sizeof rest));
    }
    return left;
}

bool pf_is_always_right(const pf_target *target, const pf_clauses *clauses)
{
    for (size_t i = 0; i < clauses->count; i++) {
        const pf_clause *clause = clauses->items[i];
        if (pf_clause_is_about(clause, target) &&
            (clause->outcome != PF_RIGHT || (clause->decides && clause->conditions.count == 0)))
            return clause->outcome == PF_RIGHT;
    }
    return target->runtime->unlisted == PF_RIGHT;
}

void pf_add_asked_facts(const pf_clauses *clauses, pf_fact_set *asked, pf_arena *arena)
{
    for (size_t i = 0; i < clauses->count; i++) {
        for (size_t j = 0; j < clauses->items[i]->conditions.count; j++) {
            const pf_condition *condition = &clauses->items[i]->conditions.items[j];
            if (condition->attribute || condition->quirk || asked->has[condition->fact])
                continue;
            asked->has[condition->fact] = true;
            PF_PUSH(arena, &asked->listed, condition->fact);
        }
    }
}

/* For a clause about a nearest Resize's cells on a dynamic axis: sizes that show the fault. */
static const char *sizes_at_fault(const pf_clause *clause, const pf_query *query, pf_arena *arena)
{
    static const pf_fact facts[] = {[PF_NEAREST_IN_FLOAT] = PF_FACT_OFF_IN_FLOAT,
                                    [PF_NEAREST_IN_DOUBLE] = PF_FACT_OFF_IN_DOUBLE,
                                    [PF_NEAREST_EXACT] = PF_FACT_OFF_IF_EXACT};
    for (size_t i = 0; i < clause->conditions.count; i++) {
        const pf_condition *condition = &clause->conditions.items[i];
        for (size_t rule = 0; !condition->attribute && rule < PF_NEAREST_RULES; rule++) {
            if (condition->fact != facts[rule] || !query->facts[facts[rule]].number)
                continue;
            pf_nearest_miss misses[PF_NEAREST_RULES];
            pf_find_nearest_misses(query->node, misses);
            if (misses[rule].is_dynamic)
                return pf_format(arena, "when %" PRId64 " cells become %" PRId64 ", for one",
                                 misses[rule].from, misses[rule].to);
        }
    }
    return NULL;
}

static pf_answer own_answer(const pf_target *target, const pf_query *query, pf_arena *arena)
{
    const pf_runtime *runtime = target->runtime;
    const pf_clauses *clauses = &pf_clauses_at(runtime, query->operator_name, query->node)->clauses;
    pf_answer answer = {.outcome = runtime->unlisted};
    bool decided = false;
    for (size_t i = 0; i < clauses->count; i++) {
        const pf_clause *clause = clauses->items[i];
        if ((decided && !clause->behaviours) || !pf_clause_matches(clause, target, query, arena))
            continue;
        answer.behaviours |= clause->behaviours;
        if (decided)
            continue;
        decided = clause->decides;
        answer.outcome = clause->outcome;
        answer.cause = clause->cause;
        answer.quirk = quirk_of(clause);
        const char *says = clause->says || !answer.quirk ? clause->says : answer.quirk->says;
        answer.clause = clause;
        if (clause->is_learnt && !clause->says && clause->outcome != PF_RIGHT)
            says = pf_learnt_sentence(clause, arena);
        if (clause->outcome != PF_RIGHT && says)
            answer.detail = pf_format(arena, "it %s", says);
        answer.when = sizes_at_fault(clause, query, arena);
    }
    return answer;
}

/* What a provider leaves to the CPU is no better than its host makes it. */
pf_answer pf_ask(const pf_target *target, const pf_query *query, pf_arena *arena)
{
    const pf_answer own = own_answer(target, query, arena);
    if (own.outcome != PF_FALLBACK || !target->host || query->op != PF_OP_NONE)
        return own;
    const pf_answer hosts = own_answer(target->host, query, arena);
    return hosts.outcome >= PF_WRONG_VALUES ? hosts : own;
}

static bool is_within(const pf_limit *limit, int64_t version)
{
    return !limit || (version >= limit->least && version <= limit->most);
}

const char *pf_target_objection(const pf_target *target, const Onnx__ModelProto *model,
                                pf_arena *arena)
{
    int64_t opset = 0;
    const char *other = NULL;
    for (size_t i = 0; i < model->n_opset_import; i++) {
        const Onnx__OperatorSetIdProto *import = model->opset_import[i];
        if (pf_is_standard_domain(import->domain))
            opset = import->version > opset ? import->version : opset;
        else if (!is_within(pf_map_get(&target->domains, import->domain), import->version))
            other = pf_format(arena, "opset %" PRId64 " of %s", import->version, import->domain);
    }
    if ((opset == 0 || is_within(&target->opset, opset)) &&
        (model->ir_version == 0 || is_within(&target->ir_version, model->ir_version)))
        return other;
    return pf_format(arena, "opset %" PRId64 " with IR version %" PRId64, opset, model->ir_version);
}
