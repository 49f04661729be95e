/* Judges the nodes that belong to no pool. Equal nodes share one forecast, and one finding. */
#include "graph/fingerprint.h"
#include "io/source.h"
#include "legalise/faults.h"
#include "legalise/legaliser.h"
#include "legalise/policy.h"
#include "rule/index.h"
#include "shape/infer.h"
#include "shape/type.h"
#include "target/batch.h"
#include "target/idiom.h"

typedef struct verdict {
    pf_forecast forecast;
    bool is_right, is_told;
    PF_VECTOR(pf_series *) findings;
} verdict;

typedef struct pf_survey {
    const pf_target_set *targets;
    pf_arena *arena, *scratch;
    pf_map verdicts, series_by_text, questions;
    pf_suspects suspects;
    PF_VECTOR(verdict *) found; /* by suspect */
    PF_VECTOR(size_t) shapes;   /* the suspects that take the Shape of a dynamic tensor */
    bool *refuses;              /* by target */
} survey;

/* What the targets want to know about the nodes of one operator and one outline. */
typedef struct question {
    bool is_open;             /* many are right on every target, and need no query */
    pf_rule_files *quirks;    /* those that may hold in this graph */
    const pf_fact_set *facts; /* NULL for all */
} question;

/* Returns the runtime's clauses that may match. */
static pf_clauses add_interests(question *posed, pf_fact_set *facts, const pf_runtime *runtime,
                                const pf_query *query, pf_arena *arena)
{
    const pf_operator_clauses *all = pf_clauses_at(runtime, query->operator_name, query->node);
    const pf_clauses left = pf_clauses_left(&all->clauses, query, arena);
    pf_add_named_quirks(&left, query->operator_name, posed->quirks, arena);
    pf_add_asked_facts(&left, facts, arena);
    return left;
}

static question pose(const pf_target_set *targets, const pf_node *node, pf_arena *arena)
{
    pf_fact_set *facts = PF_NEW(arena, pf_fact_set);
    const pf_query query = pf_query_of(node, false, arena);
    /* The graph indexes a list of quirks by its address, so the survey must not free that. */
    question posed = {.quirks = PF_NEW(node->scope->root->graph->arena, pf_rule_files),
                      .facts = facts};
    const pf_runtime *runtime = NULL;
    pf_clauses left = {0};
    for (size_t i = 0; i < targets->members.count; i++) {
        const pf_target *target = targets->members.items[i].target;
        if (targets->members.items[i].selection == PF_SPARED) /* it has a say only in a change */
            continue;
        if (target->runtime != runtime) {
            runtime = target->runtime;
            left = add_interests(&posed, facts, runtime, &query, arena);
            if (target->host)
                add_interests(&posed, facts, target->host->runtime, &query, arena);
        }
        posed.is_open = posed.is_open || !pf_is_always_right(target, &left);
    }
    return posed;
}

static const question *question_about(survey *state, const pf_node *node)
{
    static const question all = {.is_open = true};
    /* What is predicted of a pool or a Resize goes by its sizes too. */
    if (!pf_is_standard_domain(node->proto->domain) || pf_operator_of(node->proto) != PF_OP_NONE ||
        pf_node_is(node, "Resize"))
        return &all;
    pf_map **by_outline =
        (pf_map **)pf_map_slot(state->arena, &state->questions, pf_or_empty(node->proto->op_type));
    *by_outline = *by_outline ? *by_outline : PF_NEW(state->arena, pf_map);
    const pf_outline outline = pf_outline_of(node);
    const pf_text key = {.bytes = (char *)&outline, .length = sizeof outline};
    question **known = (question **)pf_result_slot(state->arena, *by_outline, &key);
    if (!*known) {
        *known = PF_NEW(state->arena, question);
        **known = pose(state->targets, node, state->arena);
    }
    return *known;
}

static verdict *judge(survey *state, const pf_node *node, const question *asked)
{
    pf_arena_reset(state->scratch);
    pf_query query;
    pf_query_in_part(&query, node, asked->facts, state->scratch);
    if (!asked->facts)
        pf_note_quirks_for(state->targets, &query, state->scratch);
    else if (asked->quirks->count > 0)
        pf_find_quirks(asked->quirks, node, &query.quirks, state->scratch);
    pf_text key = pf_new_key(state->scratch);
    PF_FINGERPRINT_NUMBERS(&key, (intptr_t)asked);
    pf_query_add_to_key(&query, &key);
    verdict **known = (verdict **)pf_result_slot(state->arena, &state->verdicts, &key);
    if (!*known) {
        const pf_nodes alone = {(pf_node *[]){(pf_node *)node}, 1, 1};
        *known = PF_NEW(state->arena, verdict);
        (*known)->forecast =
            pf_forecast_of(state->targets, pf_queries_of(&alone, state->targets, state->arena),
                           NULL, state->arena);
        (*known)->is_right =
            pf_targets_where(&(*known)->forecast, pf_is_imperfect, state->scratch).count == 0;
    }
    return *known;
}

static pf_series **series_of(survey *state, const pf_finding *finding)
{
    pf_text key = {.arena = state->scratch};
    PF_FINGERPRINT_NUMBERS(&key, finding->level);
    pf_fingerprint_text(&key, finding->message);
    for (size_t i = 0; i < finding->deviations.count; i++) {
        pf_fingerprint_text(&key, finding->deviations.items[i].targets.label);
        pf_fingerprint_text(&key, finding->deviations.items[i].detail);
    }
    return (pf_series **)pf_result_slot(state->arena, &state->series_by_text, &key);
}

/* What a target would compute is of no interest while it refuses the model. */
static void report_verdict(survey *state, pf_report *report, const pf_node *node, verdict *found)
{
    for (size_t i = 0; i < found->findings.count; i++)
        pf_series_extend(found->findings.items[i], report);
    if (found->is_told)
        return;
    found->is_told = true;
    bool *told = PF_NEW_ARRAY(state->arena, bool, state->targets->members.count);
    for (size_t i = 0; i < state->targets->members.count; i++) {
        const pf_set_member *member = &state->targets->members.items[i];
        told[i] = !member->refuses_model || member->selection >= PF_NAMED ||
                  found->forecast.on[i].outcome == PF_REFUSED;
    }
    pf_diagnosis findings = {0};
    pf_add_faults(&(pf_faults){.forecast = &found->forecast, .told = told}, &findings,
                  report->arena);
    for (size_t i = 0; i < findings.count; i++) {
        pf_series **alike = series_of(state, &findings.items[i]);
        if (*alike) {
            pf_series_extend(*alike, report);
        } else {
            pf_finding *finding = pf_report_copy(report, &findings.items[i], node);
            if (finding->level > POOLFIX_LEVEL_NOTE && finding->code != PF_CODE_UNKNOWN_SUPPORT)
                pf_explain_unmended(&state->suspects, &found->forecast, finding, report->arena);
            *alike = pf_series_start(finding, state->arena);
        }
        PF_PUSH(state->arena, &found->findings, *alike);
    }
}

static bool is_dynamic_shape(const pf_node *node)
{
    const pf_value *input = pf_node_is(node, "Shape") ? pf_node_input(node, 0) : NULL;
    return input && !(input->type && pf_type_is_static(input->type));
}

static void add_suspect(survey *state, pf_node *node, verdict *found)
{
    if (is_dynamic_shape(node))
        PF_PUSH(state->arena, &state->shapes, state->found.count);
    PF_PUSH(state->arena, &state->suspects.nodes, node);
    PF_PUSH(state->arena, &state->suspects.forecasts, &found->forecast);
    PF_PUSH(state->arena, &state->found, found);
    for (size_t i = 0; i < state->targets->members.count; i++)
        state->refuses[i] |= found->forecast.on[i].outcome == PF_REFUSED;
}

bool pf_wants_inline_data(const pf_target_set *targets)
{
    for (size_t i = 0; !targets->pools_only && i < targets->members.count; i++)
        if (targets->members.items[i].selection >= PF_NAMED &&
            targets->members.items[i].target->needs_inline_data)
            return true;
    return false;
}

/* A target that is yet to be made to load the model keeps its say in the mends. */
static void note_refusals(const survey *state, pf_target_set *targets, const pf_model *model)
{
    bool keeps_data_apart =
        model->source->external && !model->inlines_data && !pf_wants_inline_data(targets);
    for (size_t i = 0; i < targets->members.count; i++) {
        pf_set_member *member = &targets->members.items[i];
        state->refuses[i] |=
            (keeps_data_apart && member->target->needs_inline_data) ||
            (member->target->tries_sizes && targets->trial && targets->trial->faulty);
        member->refuses_model = state->refuses[i] && !pf_must_load(member);
        /* A change may take away the node at which a retired target stopped, and let it run on. */
        member->minds_shapes |= model->changed && member->is_retired && !member->refuses_model;
    }
}

pf_survey *pf_survey_operators(const pf_legaliser *legaliser, const pf_graph *graph,
                               const pf_sites *sites)
{
    pf_target_set *targets = legaliser->targets;
    pf_arena *arena = pf_arena_child(legaliser->arena);
    survey *state = PF_NEW(arena, survey);
    *state = (survey){.targets = targets,
                      .arena = arena,
                      .scratch = pf_arena_child(arena),
                      .refuses = PF_NEW_ARRAY(arena, bool, targets->members.count)};
    const bool *in_pool = state->suspects.in_pool = pf_mark_pools(graph, sites, arena);
    state->suspects.node_count = graph->node_count;
    for (size_t i = 0; i < graph->scopes.count; i++) {
        PF_EACH_NODE(node, graph->scopes.items[i]) {
            if (in_pool[node->id] || !pf_node_is_run(node))
                continue;
            const question *asked = question_about(state, node);
            verdict *found = asked->is_open ? judge(state, node, asked) : NULL;
            if (found && !found->is_right)
                add_suspect(state, node, found);
        }
    }
    targets->trial = pf_trial_for(targets, graph, in_pool, legaliser->arena);
    note_refusals(state, targets, graph->model);
    return state;
}

const pf_suspects *pf_survey_suspects(const pf_survey *state)
{
    return &state->suspects;
}

static bool makes_size_up(const pf_forecast *forecast, size_t member)
{
    return forecast->targets->members.items[member].target->tries_sizes &&
           forecast->on[member].outcome == PF_WRONG_SHAPE;
}

static const pf_node *first_made_up_size(const survey *state)
{
    for (size_t i = 0; i < state->shapes.count; i++)
        for (size_t j = 0; j < state->targets->members.count; j++)
            if (makes_size_up(&state->found.items[state->shapes.items[i]]->forecast, j))
                return state->suspects.nodes.items[state->shapes.items[i]];
    return NULL;
}

/* A node fails on the made-up batch, and the target may well run a batch of one. */
static void expect_refusals(const survey *state)
{
    for (size_t i = 0; i < state->shapes.count; i++) {
        const pf_forecast *forecast = &state->found.items[state->shapes.items[i]]->forecast;
        for (size_t j = 0; j < state->targets->members.count; j++)
            if (makes_size_up(forecast, j))
                forecast->on[j] = (pf_prediction){PF_REFUSED, .detail = forecast->on[j].detail,
                                                  .when = "at most sizes"};
    }
}

bool pf_survey_mend(const pf_legaliser *legaliser, pf_survey *state)
{
    const pf_node *shape = first_made_up_size(state);
    bool computes = shape && pf_computes_with_sizes(shape->scope->graph);
    bool changed = (computes && pf_guard_made_up_sizes(legaliser, shape)) ||
                   pf_legalise_mends(legaliser, &state->suspects) || pf_mend_products(legaliser) ||
                   (shape && !computes && pf_mend_made_up_batch(legaliser, shape));
    if (changed)
        pf_arena_free(state->arena);
    return changed;
}

void pf_survey_report(const pf_legaliser *legaliser, pf_survey *state)
{
    for (size_t i = 0; i < state->targets->members.count; i++)
        state->targets->members.items[i].refuses_model = state->refuses[i];
    const pf_node *shape = first_made_up_size(state);
    if (shape && !pf_computes_with_sizes(shape->scope->graph) &&
        !pf_hides_made_up_batch(shape->scope->graph))
        expect_refusals(state);
    pf_hold_trial(legaliser);
    for (size_t i = 0; i < state->suspects.nodes.count; i++)
        report_verdict(state, legaliser->report, state->suspects.nodes.items[i],
                       state->found.items[i]);
    pf_arena_free(state->arena);
}

const pf_node **pf_find_faults(const pf_target_set *targets, const pf_graph *graph,
                               bool (*test)(const pf_prediction *made), pf_arena *arena)
{
    const pf_node **found = PF_NEW_ARRAY(arena, const pf_node *, targets->members.count);
    survey state = {.targets = targets, .arena = pf_arena_child(arena)};
    state.scratch = pf_arena_child(state.arena);
    for (size_t i = 0; i < graph->scopes.count; i++) {
        PF_EACH_NODE(node, graph->scopes.items[i]) {
            const pf_prediction *on =
                pf_node_is_run(node)
                    ? judge(&state, node, question_about(&state, node))->forecast.on
                    : NULL;
            for (size_t j = 0; on && j < targets->members.count; j++)
                if (!found[j] && test(&on[j]))
                    found[j] = node;
        }
    }
    const pf_trial *trial = pf_trial_for(targets, graph, NULL, state.arena);
    for (size_t i = 0; i < targets->members.count; i++)
        if (!found[i])
            found[i] = pf_trial_refusal(trial, targets->members.items[i].target);
    pf_arena_free(state.arena);
    return found;
}
