#include "legalise/cure.h"

#include "rule/match.h"

/* docs/rules.md states the first two. They also stop mends that undo each other. */
enum {
    MAX_DEPTH = 4,    /* mends, each of what the one before wrote */
    MAX_WRITES = 256, /* that are tried on what other mends wrote, for one node */
    MAX_LINKS = 64,   /* nodes in a row that change nothing */
};

/* How far a mend got. */
typedef enum nearness {
    NOT_MEANT,
    GUARD_FAILS,
    REFUSES,
    GAINS_NOTHING,
    HARMS,
} nearness;

typedef struct search {
    pf_target_set inner; /* for nodes that are only staged, which no trial follows */
    pf_arena *arena, *scratch;
    int writes, max_depth;
    nearness nearest;
    const char *obstacle;
    pf_targets blockers;
} search;

/* A node to mend, in the graph or in the stage of a patch. */
typedef struct spot {
    pf_node *node;
    pf_forecast before; /* of that node, or in order of all from it to the root of a quirk */
    const bool *wanted;
    const pf_patch *outer; /* NULL in the graph */
    int depth;
} spot;

static pf_cure best_cure(search *state, const spot *at);

static void note_obstacle(search *state, const spot *at, const pf_mend *mend, nearness how,
                          const char *format, const char *detail)
{
    if (at->depth > 0 || how <= state->nearest)
        return;
    state->nearest = how;
    state->obstacle =
        pf_format(state->scratch, "the mend '%s' %s %s", mend->name, format, pf_or_empty(detail));
}

static void note_harm(search *state, const spot *at, const pf_mend *mend, const pf_targets *harmed)
{
    if (at->depth == 0 && state->nearest < HARMS)
        state->blockers = *harmed;
    note_obstacle(state, at, mend, HARMS, "would do harm on",
                  pf_name_targets(harmed, state->scratch).label);
}

/* ---- Patches ---- */

static bool has_name(char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (pf_equal(names[i], name))
            return true;
    return false;
}

static bool gives_all_outputs(const pf_patch *patch, const pf_node *node)
{
    for (size_t slot = 0; slot < node->proto->n_output; slot++) {
        bool is_given = !pf_value_is_used(node->outputs[slot]);
        for (size_t i = patch->nodes.count; !is_given && i-- > 0;)
            is_given = has_name(patch->nodes.items[i]->output, patch->nodes.items[i]->n_output,
                                node->proto->output[slot]);
        if (!is_given)
            return false;
    }
    return true;
}

static void splice(pf_patch *patch, size_t position, const pf_patch *inner)
{
    const pf_patch old = *patch;
    patch->nodes = (__typeof__(patch->nodes)){0};
    for (size_t i = 0; i < old.nodes.count; i++)
        for (size_t j = 0; j < (i == position ? inner->nodes.count : 1); j++)
            PF_PUSH(patch->scratch, &patch->nodes,
                    i == position ? inner->nodes.items[j] : old.nodes.items[i]);
    for (size_t i = 0; i < inner->constants.count; i++)
        PF_PUSH(patch->scratch, &patch->constants, inner->constants.items[i]);
    patch->names = inner->names;
}

/* The other nodes of a quirk are staged along, so that it shows whether the quirk is gone. */
static pf_proposal propose(const search *state, const spot *at, const pf_patch *patch)
{
    pf_patch staged = *patch;
    staged.nodes = (__typeof__(staged.nodes)){0};
    for (size_t i = 0; i < at->before.queries.count; i++) {
        const pf_node *node = at->before.queries.items[i].node;
        for (size_t j = 0; j < (node == at->node ? patch->nodes.count : 1); j++)
            PF_PUSH(state->scratch, &staged.nodes,
                    node == at->node ? patch->nodes.items[j] : node->proto);
    }
    return pf_propose(&at->before, &staged, state->scratch);
}

/* ---- Chains ---- */

static bool is_harmed(const pf_proposal *proposal, size_t member)
{
    for (size_t i = 0; i < proposal->harmed.count; i++)
        if (proposal->harmed.items[i] == proposal->before.targets->members.items[member].target)
            return true;
    return false;
}

static pf_query *query_of(const pf_proposal *proposal, const Onnx__NodeProto *proto)
{
    pf_query *query = proposal->after.queries.items;
    while (query->node->proto != proto)
        query++;
    return query;
}

/* False unless a node of the patch is at fault on a target that the cure is for, or harms. */
static bool spot_in_patch(search *state, const spot *at, const pf_cure *cure, size_t position,
                          spot *inner)
{
    pf_query *query = query_of(&cure->proposal, cure->patch.nodes.items[position]);
    if (pf_list_mends(query->node, state->inner.rules)->count == 0)
        return false;
    const pf_forecast own =
        pf_forecast_of(&state->inner, (pf_queries){query, 1, 1}, NULL, state->scratch);
    bool *wanted = PF_NEW_ARRAY(state->scratch, bool, state->inner.members.count), any = false;
    for (size_t i = 0; i < state->inner.members.count; i++) {
        wanted[i] =
            pf_is_imperfect(&own.on[i]) &&
            (is_harmed(&cure->proposal, i) || (at->wanted[i] && own.on[i].outcome != PF_UNTRIED));
        any = any || wanted[i];
    }
    *inner = (spot){(pf_node *)query->node, own, wanted, &cure->patch, at->depth + 1};
    return any;
}

static int faults_left(const spot *at, const pf_forecast *after)
{
    int left = 0;
    for (size_t i = 0; i < after->targets->members.count; i++)
        left += at->wanted[i] ? pf_grade(&after->on[i]) : 0;
    return left;
}

static bool is_perfect(const spot *at, const pf_cure *cure)
{
    return cure->proposal.harmed.count == 0 && faults_left(at, &cure->proposal.after) == 0;
}

static void mend_in_turn(search *state, const spot *at, pf_cure *cure)
{
    size_t position = 0;
    while (position < cure->patch.nodes.count && state->writes < MAX_WRITES &&
           !is_perfect(at, cure)) {
        spot inner;
        const pf_cure further = spot_in_patch(state, at, cure, position, &inner)
                                    ? best_cure(state, &inner)
                                    : (pf_cure){0};
        if (further.steps.count == 0) {
            position++;
            continue;
        }
        splice(&cure->patch, position, &further.patch);
        position += further.patch.nodes.count;
        for (size_t i = 0; i < further.steps.count; i++)
            PF_PUSH(state->scratch, &cure->steps, further.steps.items[i]);
        cure->proposal = propose(state, at, &cure->patch);
    }
    if (cure->steps.count > 1) {
        pf_mend_prune(&cure->patch); /* a later mend may have made an earlier one idle */
        cure->proposal = propose(state, at, &cure->patch);
    }
}

/* ---- The choice among the mends of one node ---- */

static bool write_candidate(search *state, const spot *at, const pf_mend *mend, pf_cure *cure)
{
    *cure = (pf_cure){.patch = pf_patch_start(at->node, state->arena)};
    cure->patch.scratch = state->scratch;
    if (at->outer) { /* pushing onto a full list copies it */
        cure->patch.names = at->outer->names;
        cure->patch.names.capacity = cure->patch.names.count;
    }
    pf_mending mending = {.node = at->node, .written = at->node->proto, .patch = &cure->patch};
    if (mend->only_as_cure)
        return false;
    if (!pf_mend_write(mend, &mending)) {
        if (mending.refusal)
            note_obstacle(state, at, mend, REFUSES, "does not apply:", mending.refusal);
        else if (mending.unmet)
            note_obstacle(state, at, mend, GUARD_FAILS, "needs", mending.unmet);
        return false;
    }
    if (mend->loses && !state->inner.may_lose) {
        note_obstacle(state, at, mend, REFUSES, "needs --guess or --run, since it can lose",
                      mend->loses);
        return false;
    }
    state->writes += at->depth > 0;
    PF_PUSH(state->scratch, &cure->steps, (pf_cure_step){mend, at->node->proto->op_type});
    if (gives_all_outputs(&cure->patch, at->node))
        return true;
    note_obstacle(state, at, mend, REFUSES, "does not apply:", "another output is needed too");
    return false;
}

static const char *first_fault(const search *state, const spot *at, const pf_forecast *after)
{
    for (size_t i = 0; i < after->queries.count; i++) {
        const pf_queries one = {&after->queries.items[i], 1, 1};
        const pf_forecast own = pf_forecast_of(after->targets, one, NULL, state->scratch);
        if (faults_left(at, &own) > 0)
            return one.items->operator_name;
    }
    return "sizes";
}

static bool is_a_gain(search *state, const spot *at, const pf_cure *cure)
{
    const pf_proposal *proposal = &cure->proposal;
    const pf_mend *mend = cure->steps.items[0].mend;
    bool helps = false;
    for (size_t i = 0; i < at->before.targets->members.count; i++)
        helps |= at->wanted[i] && pf_grade(&proposal->after.on[i]) < pf_grade(&at->before.on[i]);
    if (!helps && at->depth == 0)
        note_obstacle(state, at, mend, GAINS_NOTHING, "is no better there, because of its",
                      first_fault(state, at, &proposal->after));
    else if (proposal->harmed.count > 0)
        note_harm(state, at, mend, &proposal->harmed);
    return helps && proposal->harmed.count == 0;
}

static bool can_lose(const pf_cure *cure)
{
    for (size_t i = 0; i < cure->steps.count; i++)
        if (cure->steps.items[i].mend->loses)
            return true;
    return false;
}

static bool is_cheaper(const pf_cure *one, const pf_cure *other)
{
    if (can_lose(one) != can_lose(other))
        return can_lose(other);
    if (one->patch.nodes.count != other->patch.nodes.count)
        return one->patch.nodes.count < other->patch.nodes.count;
    if (one->steps.count != other->steps.count)
        return one->steps.count < other->steps.count;
    return pf_mend_is_users(one->steps.items[0].mend) >
           pf_mend_is_users(other->steps.items[0].mend);
}

static bool is_better(const spot *at, const pf_cure *one, const pf_cure *best)
{
    if (best->steps.count == 0)
        return true;
    int left = faults_left(at, &one->proposal.after),
        least = faults_left(at, &best->proposal.after);
    return left != least ? left < least : is_cheaper(one, best);
}

static pf_cure best_cure(search *state, const spot *at)
{
    const pf_mends *mends = pf_list_mends(at->node, state->inner.rules);
    PF_VECTOR(pf_cure) candidates = {0};
    for (size_t i = 0; i < mends->count && (at->depth == 0 || state->writes < MAX_WRITES); i++) {
        pf_cure written;
        if (!write_candidate(state, at, mends->items[i], &written))
            continue;
        PF_PUSH(state->scratch, &candidates, written);
        size_t place = candidates.count - 1;
        for (; place > 0 && is_cheaper(&written, &candidates.items[place - 1]); place--)
            candidates.items[place] = candidates.items[place - 1];
        candidates.items[place] = written;
    }
    pf_cure best = {0};
    for (size_t i = 0; i < candidates.count; i++) {
        pf_cure *cure = &candidates.items[i];
        if (best.steps.count > 0 && is_perfect(at, &best) && !is_cheaper(cure, &best))
            break;
        cure->proposal = propose(state, at, &cure->patch);
        if (at->depth + 1 < state->max_depth)
            mend_in_turn(state, at, cure);
        if (is_a_gain(state, at, cure) && is_better(at, cure, &best))
            best = *cure;
    }
    return best;
}

/* ---- The other nodes of a quirk ---- */

static bool is_among(const pf_nodes *nodes, const pf_node *node)
{
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->items[i] == node)
            return true;
    return false;
}

/* Adds the nodes that change nothing between a value and one of `nodes`. False if a call lies
 * between them, since a stage cannot hold one. */
static bool add_links(pf_nodes *nodes, const pf_value *value, pf_arena *scratch)
{
    pf_nodes links = {0};
    pf_node *node = pf_value_producer(value);
    for (; node && !is_among(nodes, node) && links.count < MAX_LINKS;
         node = pf_value_producer(pf_handed_on(node, scratch))) {
        if (node->callee)
            return false;
        PF_PUSH(scratch, &links, node);
    }
    while (node && links.count > 0)
        PF_PUSH(scratch, nodes, links.items[--links.count]);
    return true;
}

/* The matched nodes from `first` to `last`, with what links them. None if they cannot be staged. */
static pf_nodes nodes_between(const pf_bindings *bound, size_t first, size_t last,
                              pf_arena *scratch)
{
    pf_nodes nodes = {0};
    for (size_t i = first; i <= last; i++) {
        pf_node *node = (pf_node *)bound->nodes[i];
        if (node->scope != bound->nodes[first]->scope)
            return (pf_nodes){0};
        for (size_t slot = 0; i > first && slot < node->proto->n_input; slot++)
            if (!add_links(&nodes, node->inputs[slot], scratch))
                return (pf_nodes){0};
        if (!is_among(&nodes, node))
            PF_PUSH(scratch, &nodes, node);
    }
    return nodes;
}

static void try_quirk(search *state, const pf_cure_request *request, const spot *root,
                      const pf_rule_file *quirk, pf_cure *best)
{
    pf_match match;
    if (!pf_match_rule(pf_rule_body_of(quirk, root->node), root->node, root->node->scope->opset,
                       &match, state->scratch))
        return;
    const pf_target_set *targets = root->before.targets;
    size_t own = match.bound.matched->steps[0].node;
    for (size_t i = 0; i < match.bound.matched->pattern.count; i++) {
        pf_node *node = (pf_node *)match.bound.nodes[i];
        if (i == own || node->id >= request->node_count || request->is_held[node->id])
            continue;
        const pf_nodes nodes =
            nodes_between(&match.bound, i < own ? i : own, i < own ? own : i, state->scratch);
        if (nodes.count == 0)
            continue;
        const pf_queries queries = pf_queries_of(&nodes, targets, state->scratch);
        const spot at = {node, pf_forecast_of(targets, queries, NULL, state->scratch), root->wanted,
                         .depth = 0};
        const pf_cure cure = best_cure(state, &at);
        if (cure.steps.count > 0 && is_better(root, &cure, best))
            *best = cure;
    }
}

/* A long chain is not worth its nodes, or its search, where a target is only thought to be slow. */
static int depth_for(const pf_cure_request *request)
{
    const pf_forecast *before = request->before;
    for (size_t i = 0; i < before->targets->members.count; i++)
        if (request->wanted[i] && (before->on[i].outcome != PF_FALLBACK ||
                                   !before->targets->members.items[i].target->inferred))
            return MAX_DEPTH;
    return 1;
}

pf_cure pf_find_cure(const pf_cure_request *request, pf_arena *scratch)
{
    const pf_forecast *before = request->before;
    const pf_query *query = before->queries.items;
    search state = {.inner = *before->targets, .arena = request->arena, .scratch = scratch};
    state.inner.trial = NULL;
    state.max_depth = depth_for(request);
    const spot root = {(pf_node *)query->node, *before, request->wanted, .depth = 0};
    pf_cure best = best_cure(&state, &root);
    const pf_rule_file *tried = NULL;
    for (size_t i = 0; query->quirks.count > 0 && i < before->targets->members.count; i++) {
        const pf_rule_file *quirk =
            request->wanted[i]
                ? pf_ask(before->targets->members.items[i].target, query, scratch).quirk
                : NULL;
        if (quirk && quirk != tried)
            try_quirk(&state, request, &root, tried = quirk, &best);
    }
    best.blockers = state.blockers;
    best.obstacle = state.obstacle
                        ? state.obstacle
                        : pf_format(scratch, "no mend is meant for this %s", query->operator_name);
    return best;
}
