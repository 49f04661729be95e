/* Applies the mends that the targets' cures ask for. A run has shown that they help, where no
 * prediction may: a node with swapped operands still meets every clause that it met before. */
#include "legalise/faults.h"
#include "legalise/legaliser.h"
#include "legalise/policy.h"
#include "mend/mend.h"

struct pf_curing {
    pf_legaliser legaliser;
    pf_fact_set facts; /* that any cure reads */
    pf_map reported;   /* by cure, operator and obstacle: its pf_series */
    pf_map declined;   /* by node and mend: that is in the report */
    pf_map offered;    /* by operator: its offers */
    bool has_waiting;  /* a round left out a node of a pool that a cure is about */
};

typedef struct offer {
    size_t member;
    const pf_clause *cure;
} offer;

typedef PF_VECTOR(offer) offers;

/* One cure of one target, at one node. */
typedef struct asking {
    pf_curing *state;
    size_t member;
    const pf_clause *cure;
    const pf_mend *mend;
    pf_query *query;
    pf_arena *scratch;
    const char *obstacle; /* why the mend was not applied, if it could be written */
} asking;

static bool wants_a_cure(const pf_target_set *targets, const pf_set_member *member)
{
    const pf_clauses *cures = &member->target->runtime->cures;
    for (size_t i = 0; i < cures->count; i++)
        if (pf_mends_for(targets, member, cures->items[i]->outcome))
            return true;
    return false;
}

pf_curing *pf_curing_start(const pf_legaliser *legaliser)
{
    const pf_target_set *targets = legaliser->targets;
    for (size_t i = 0; i < targets->members.count; i++)
        if (wants_a_cure(targets, &targets->members.items[i]))
            return pf_copy(legaliser->arena, &(pf_curing){.legaliser = *legaliser}, 1,
                           sizeof(pf_curing));
    return NULL;
}

static pf_finding *add_finding(const asking *at)
{
    const pf_legaliser *legaliser = &at->state->legaliser;
    pf_arena *arena = legaliser->report->arena;
    const pf_forecast forecast = {
        legaliser->targets,
        {at->query, 1, 1},
        PF_NEW_ARRAY(at->scratch, pf_prediction, legaliser->targets->members.count)};
    forecast.on[at->member] = (pf_prediction){
        at->cure->outcome,
        .detail = at->cure->says ? pf_format(at->scratch, "it %s", at->cure->says) : NULL};
    pf_diagnosis findings = {0};
    pf_add_faults(&(pf_faults){.forecast = &forecast, .serious = true}, &findings, arena);
    return pf_report_copy(legaliser->report, findings.items, at->query->node);
}

/* `obstacle` is NULL if the node was mended. */
static void report(const asking *at, const char *obstacle)
{
    const pf_legaliser *legaliser = &at->state->legaliser;
    pf_arena *arena = legaliser->report->arena;
    const char *key = pf_format(legaliser->arena, "%s %s %s", at->query->operator_name,
                                at->mend->name, pf_or_empty(obstacle));
    pf_series **series = (pf_series **)pf_map_slot(legaliser->arena, &at->state->reported, key);
    if (*series) {
        pf_series_extend(*series, legaliser->report);
        return;
    }
    pf_finding *finding = add_finding(at);
    finding->fixed = !obstacle;
    if (obstacle) {
        finding->hint = pf_format(arena, "the mend '%s' %s", at->mend->name, obstacle);
    } else {
        finding->fix = pf_copy_string(arena, at->mend->writes);
        finding->proof = pf_mend_evidence(at->mend, arena);
    }
    *series = pf_series_start(finding, legaliser->arena);
}

/* Every round meets the node again. */
static void report_once(const asking *at)
{
    pf_arena *arena = at->state->legaliser.arena;
    const char *key = pf_format(arena, "%s %s", at->query->node->proto->output[0], at->mend->name);
    void **is_told = pf_map_slot(arena, &at->state->declined, key);
    if (!*is_told)
        report(at, at->obstacle);
    *is_told = at->state;
}

static bool decline(asking *at, const char *reason, const char *detail)
{
    at->obstacle = pf_format(at->scratch, "%s %s", reason, detail);
    return false;
}

/* The names of the new nodes hold the mend's, so that a later round or run knows its own work. Of
 * that, only what gets simpler is mended again, which cannot go on for ever. */
static bool write_once(const asking *at, pf_patch *patch)
{
    const pf_node *node = at->query->node;
    const char *mark = pf_format(at->scratch, "/by-%s/", at->mend->name);
    bool is_own_work = strstr(pf_node_label(node), mark);
    if (!is_own_work)
        patch->stem = pf_format(at->scratch, "%s/by-%s", patch->stem, at->mend->name);
    if (!pf_mend_write(at->mend,
                       &(pf_mending){.node = node, .written = node->proto, .patch = patch}))
        return false;
    for (size_t i = 0; i < patch->nodes.count; i++) {
        Onnx__NodeProto *written = patch->nodes.items[i];
        if (!strstr(pf_or_empty(written->name), mark))
            written->name = pf_patch_name(patch, written->op_type);
    }
    return !is_own_work || (patch->nodes.count <= 1 && !at->mend->only_as_cure);
}

static bool speaks_for(const pf_runtime *runtime, const pf_runtime *other)
{
    for (size_t i = 0; i < runtime->extends.count; i++) {
        const char *name = runtime->extends.items[i];
        if (pf_starts_with(name, other->name) && strcspn(name, "@") == strlen(other->name))
            return true;
    }
    return runtime == other;
}

static bool try_cure(asking *at)
{
    const pf_target_set *targets = at->state->legaliser.targets;
    pf_node *node = (pf_node *)at->query->node;
    pf_patch patch = pf_patch_start(node, node->scope->graph->model->arena);
    patch.scratch = at->scratch;
    if (!write_once(at, &patch))
        return false;
    if (at->mend->loses && !targets->may_lose)
        return decline(at, "needs --guess or --run, since it can lose", at->mend->loses);
    const pf_proposal proposal = pf_propose_patch(targets, &patch, at->scratch);
    const pf_runtime *runtime = targets->members.items[at->member].target->runtime;
    pf_targets others = {0};
    for (size_t i = 0; i < proposal.harmed.count; i++)
        if (!speaks_for(runtime, proposal.harmed.items[i]->runtime))
            PF_PUSH(at->scratch, &others, proposal.harmed.items[i]);
    if (others.count > 0)
        return decline(at, "would do harm on", pf_name_targets(&others, at->scratch).label);
    if (pf_apply_proposal(&proposal, &patch, PF_ALLOW_HARM) != PF_APPLIED)
        return false;
    report(at, NULL);
    return true;
}

static bool is_offered(const offers *offered, const pf_clause *cure)
{
    for (size_t i = 0; i < offered->count; i++)
        if (offered->items[i].cure == cure)
            return true;
    return false;
}

/* The wanted cures that may be about this node, each once, in the order of the targets. */
static const offers *offers_for(pf_curing *state, const pf_node *node)
{
    const pf_target_set *targets = state->legaliser.targets;
    pf_arena *arena = state->legaliser.arena;
    const char *op_type = pf_or_empty(node->proto->op_type);
    offers **found = (offers **)pf_map_slot(arena, &state->offered, op_type);
    if (*found)
        return *found;
    *found = PF_NEW(arena, offers);
    for (size_t i = 0; i < targets->members.count; i++) {
        const pf_set_member *member = &targets->members.items[i];
        const pf_clauses *cures = &member->target->runtime->cures;
        for (size_t j = 0; j < cures->count; j++) {
            const pf_clause *cure = cures->items[j];
            if ((pf_equal(cure->operators, "*") || pf_is_listed(cure->operators, op_type)) &&
                pf_clause_is_about(cure, member->target) &&
                pf_mends_for(targets, member, cure->outcome) && !is_offered(*found, cure) &&
                pf_clause_may_match(cure, node))
                PF_PUSH(arena, *found, (offer){i, cure});
        }
    }
    return *found;
}

/* The first cure that applies is the only one in this round, and the next round judges its work. */
static bool cure_node(pf_curing *state, const pf_node *node, pf_arena *scratch)
{
    const pf_target_set *targets = state->legaliser.targets;
    const offers *offered = offers_for(state, node);
    pf_query query;
    bool is_pool = pf_operator_of(node->proto) != PF_OP_NONE;
    pf_query_in_part(&query, node, is_pool ? NULL : &state->facts, scratch);
    PF_VECTOR(asking) declined = {0};
    for (size_t i = 0; i < offered->count; i++) {
        const offer *next = &offered->items[i];
        const pf_target *target = targets->members.items[next->member].target;
        const pf_mend *mend = pf_clause_matches(next->cure, target, &query, scratch)
                                  ? pf_mend_for(node, next->cure->mend, targets->rules)
                                  : NULL;
        asking at = {state, next->member, next->cure, mend, &query, scratch, NULL};
        if (mend && try_cure(&at))
            return true;
        if (at.obstacle)
            PF_PUSH(scratch, &declined, at);
    }
    for (size_t i = 0; i < declined.count; i++)
        report_once(&declined.items[i]);
    return false;
}

/* No form replaces indices or an axis, so their cures come first, and leave plain pools to the
 * forms. */
static bool precedes_forms(const pf_node *node)
{
    return (pf_node_is(node, "MaxPool") && pf_value_is_used(pf_node_output(node, 1))) ||
           (pf_operator_of(node->proto) != PF_OP_NONE &&
            pf_attribute_ints(node->proto, "kernel_shape").count == 3);
}

bool pf_curing_round(pf_curing *state, const pf_graph *graph, const pf_sites *sites)
{
    pf_arena *arena = pf_arena_child(state->legaliser.arena), *scratch = pf_arena_child(arena);
    const bool *in_pool = pf_mark_pools(graph, sites ? sites : &(pf_sites){0}, arena);
    const pf_target_set *targets = state->legaliser.targets;
    /* The targets may have changed since the last round. */
    state->offered = (pf_map){0};
    for (size_t i = 0; i < targets->members.count; i++)
        pf_add_asked_facts(&targets->members.items[i].target->runtime->cures, &state->facts,
                           state->legaliser.arena);
    pf_nodes nodes = {0};
    for (size_t i = 0; i < graph->scopes.count; i++) {
        PF_EACH_NODE(node, graph->scopes.items[i]) {
            if (offers_for(state, node)->count == 0)
                continue;
            state->has_waiting |= in_pool[node->id];
            if ((!in_pool[node->id] || precedes_forms(node)) && pf_node_is_run(node))
                PF_PUSH(arena, &nodes, node);
        }
    }
    /* A trial of sizes is about the graph of the last survey. */
    struct pf_trial *trial = state->legaliser.targets->trial;
    state->legaliser.targets->trial = NULL;
    bool changed = false;
    for (size_t i = 0; i < nodes.count; i++) {
        pf_arena_reset(scratch);
        changed |= !nodes.items[i]->removed && cure_node(state, nodes.items[i], scratch);
    }
    state->legaliser.targets->trial = trial;
    pf_arena_free(arena);
    return changed;
}

/* New nodes have no types yet, and to infer them takes another copy of the index. */
static bool may_need_a_cure(pf_curing *state, const pf_node *node, pf_arena *scratch)
{
    const offers *offered = offers_for(state, node);
    pf_arena_reset(scratch);
    for (size_t i = 0; i < offered->count; i++)
        if (pf_clause_may_end_at(offered->items[i].cure, node, scratch))
            return true;
    return false;
}

bool pf_curing_is_due(pf_curing *state, const pf_graph *graph, size_t first_new)
{
    pf_arena *scratch = pf_arena_child(state->legaliser.arena);
    state->offered = (pf_map){0}; /* the graph may have new operators */
    bool is_due = state->has_waiting;
    for (size_t i = 0; i < graph->scopes.count; i++)
        PF_EACH_NODE(node, graph->scopes.items[i])
            is_due = is_due || (node->id >= first_new && may_need_a_cure(state, node, scratch));
    pf_arena_free(scratch);
    return is_due;
}
