/* Finds each pool of the original in the fixed model, and proves the nodes that stand there. */
#include "op/schema.h"
#include "verify/verifier.h"

enum {
    MAX_WALK = 256, /* nodes between a pool's output and its input */
};

static bool is_pooling(const pf_node *node)
{
    const char *op_type = pf_or_empty(node->proto->op_type);
    return strstr(op_type, "Pool") || pf_starts_with(op_type, "Reduce");
}

static const pf_value *first_variable_input(const pf_node *node)
{
    for (size_t i = pf_node_is(node, "Where"); i < node->proto->n_input; i++)
        if (node->inputs[i] && !pf_is_constant(node->inputs[i]))
            return node->inputs[i];
    return NULL;
}

static bool made_alike(const pf_value *original, const pf_value *fixed)
{
    if (!original->producer || !fixed->producer)
        return !original->producer && !fixed->producer;
    return pf_equal(original->producer->proto->op_type, fixed->producer->proto->op_type);
}

/* Most tools keep the input's name. Otherwise it is the first value behind the pooling node that
 * is made as the original's input is. A wrong choice only makes the comparison fail. */
static const pf_value *locate_input(const pf_verifier *verifier, const pf_value *input,
                                    const pf_value *output)
{
    const pf_value *named = pf_scope_find(output->scope, input->name), *value = output;
    if (named && (made_alike(input, named) || verifier->site_of[input->id] ||
                  (input->producer && input->producer->callee)))
        return named;
    bool pooled = false;
    for (int i = 0; i < MAX_WALK && value && value->producer; i++) {
        pooled = pooled || is_pooling(value->producer);
        value = first_variable_input(value->producer);
        if (pooled && value && made_alike(input, value))
            return value;
    }
    return named;
}

/* Tries whether a pool's nodes are all still there. */
typedef struct trial {
    pf_arena *arena;
    const pf_counterpart *pool;
    pf_map own;    /* the pool's nodes, by address; each holds its partner once that is known */
    pf_pairs work; /* still to compare */
    pf_pairs rest; /* what the nodes read, beside the input and constants */
} trial;

static bool step_is_same(trial *attempt, pf_pair pair)
{
    const pf_value *original = pair.original, *fixed = pair.fixed;
    if (!original || !fixed)
        return !original && !fixed;
    if (original == attempt->pool->site->pool.input)
        return fixed == attempt->pool->input;
    if (pf_is_constant(original))
        return pf_is_constant(fixed) &&
               pf_compare_constants(original, fixed, attempt->arena) == PF_TENSORS_SAME;
    const pf_node *node = original->producer, *other = fixed->producer;
    const void *partner = pf_map_get_bytes(&attempt->own, &node, sizeof node);
    if (!partner) {
        PF_PUSH(attempt->arena, &attempt->rest, pair);
        return made_alike(original, fixed);
    }
    if (!other || original->slot != fixed->slot)
        return false;
    if (partner != attempt)
        return partner == other;
    *pf_map_slot_bytes(attempt->arena, &attempt->own, &original->producer, sizeof node) =
        fixed->producer;
    for (size_t i = 0; i < node->proto->n_input || i < other->proto->n_input; i++)
        PF_PUSH(attempt->arena, &attempt->work,
                (pf_pair){pf_node_input(node, i), pf_node_input(other, i)});
    return !pf_node_difference(node, other, attempt->arena);
}

static bool is_unchanged(pf_verifier *verifier, const pf_counterpart *pool, pf_pair output)
{
    const pf_site *site = pool->site;
    pf_arena *scratch = pf_arena_child(verifier->arena);
    trial attempt = {.arena = scratch, .pool = pool};
    for (size_t i = 0; i < site->nodes.count; i++)
        *pf_map_slot_bytes(scratch, &attempt.own, &site->nodes.items[i], sizeof(pf_node *)) =
            &attempt;
    if (site->pool.dequantize)
        *pf_map_slot_bytes(scratch, &attempt.own, &site->pool.dequantize, sizeof(pf_node *)) =
            &attempt;
    PF_PUSH(scratch, &attempt.work, output);
    bool same = pf_map_get_bytes(&attempt.own, &output.original->producer, sizeof(pf_node *));
    while (same && attempt.work.count > 0)
        same = step_is_same(&attempt, attempt.work.items[--attempt.work.count]);
    for (size_t i = 0; same && i < attempt.rest.count; i++)
        pf_verify_pair(verifier, attempt.rest.items[i].original, attempt.rest.items[i].fixed);
    pf_arena_free(scratch);
    return same;
}

/* The proof takes a parameter that is no constant by its name, so it must be what it was. */
static void pair_parameter(pf_verifier *verifier, const pf_value *original, const pf_scope *scope)
{
    const pf_value *fixed = original ? pf_scope_find(scope, original->name) : NULL;
    if (fixed && !pf_is_constant(original))
        pf_verify_pair(verifier, original, fixed);
}

static void pair_parameters(pf_verifier *verifier, const pf_node *node, const pf_scope *scope)
{
    for (size_t i = 1; node && i < node->proto->n_input; i++)
        pair_parameter(verifier, node->inputs[i], scope);
}

void pf_verify_meet_pool(pf_verifier *verifier, const pf_site *site, pf_pair pair)
{
    const pf_pool *meant = &site->pool;
    bool is_indices = pair.original == meant->indices;
    pf_counterpart **list = &verifier->counterparts[meant->node->id], *pool = *list;
    if (!pool || (is_indices ? pool->indices : pool->output) ||
        (is_indices ? pool->output : pool->indices)->scope != pair.fixed->scope) {
        pool = PF_NEW(verifier->arena, pf_counterpart);
        *pool =
            (pf_counterpart){site, locate_input(verifier, meant->input, pair.fixed), .next = *list};
        *list = pool;
    }
    *(is_indices ? &pool->indices : &pool->output) = pair.fixed;
    pool->rewritten = pool->rewritten || !pool->input || !is_unchanged(verifier, pool, pair);
    if (pool->input)
        pf_verify_pair(verifier, meant->input, pool->input);
    for (size_t i = 0; i < meant->intent.rank; i++)
        if (meant->counts[i].tensor)
            pair_parameter(verifier, pf_scope_find(meant->node->scope, meant->counts[i].tensor),
                           pair.fixed->scope);
    pair_parameters(verifier, meant->dequantize, pair.fixed->scope);
    pair_parameters(verifier, meant->quantize, pair.fixed->scope);
    if (meant->op == PF_OP_QLINEAR_AVERAGE_POOL)
        pair_parameters(verifier, meant->node, pair.fixed->scope);
}

/* Where only the indices are used, the values are still needed to judge them. */
static const pf_value *values_of(const pf_counterpart *pool)
{
    if (pool->output)
        return pool->output;
    const pf_value *value = pool->indices;
    const pf_value *named = pf_scope_find(value->scope, pool->site->pool.output->name);
    for (int i = 0; !named && i < MAX_WALK && value && value->producer; i++) {
        if (pf_node_is(value->producer, "MaxPool"))
            return pf_node_output(value->producer, 0);
        value = first_variable_input(value->producer);
    }
    return named;
}

static pf_proof prove(const pf_verifier *verifier, const pf_counterpart *pool)
{
    const pf_pool *meant = &pool->site->pool;
    pf_arena *arena = verifier->report->arena;
    const pf_value *output = values_of(pool);
    if (!pool->input || !output)
        return (pf_proof){.undecided = true,
                          .text = pf_format(arena, "nothing in the fixed model stands for %s",
                                            (output ? meant->input : meant->output)->name)};
    const pf_ends ends = {pool->input->name, output->name,
                          pool->indices ? pool->indices->name : NULL};
    const bool relies_on[PF_MAX_AXES] = {true, true, true}; /* on each size that is static */
    pf_proof proof = pf_prove_nodes(output->scope, NULL, &ends, meant, relies_on, arena);
    if (!proof.undecided)
        return proof;
    /* Nodes that hold at any size are quicker to follow at small ones. */
    pf_proof general =
        pf_prove_nodes(output->scope, NULL, &ends, meant, (const bool[PF_MAX_AXES]){0}, arena);
    return general.holds ? general : proof;
}

static void judge_rewritten(pf_verifier *verifier, const pf_counterpart *pool)
{
    pf_report *report = verifier->report;
    const pf_node *node = pool->site->pool.node;
    pf_proof proof = prove(verifier, pool);
    if (proof.holds)
        pf_report_add(report, PF_CODE_VERIFIED, POOLFIX_LEVEL_NOTE, node,
                      "the new nodes compute what PyTorch did")
            ->proof = pf_scope_is_known(node->scope)
                          ? proof.text
                          : "checked only by the rules of an older opset";
    else if (proof.undecided)
        pf_report_add(report, PF_CODE_UNVERIFIABLE, POOLFIX_LEVEL_ERROR, node,
                      "cannot judge the new nodes: %s", proof.text);
    else
        pf_report_add(report, PF_CODE_POOL_DIFFERS, POOLFIX_LEVEL_ERROR, node, "%s", proof.text);
}

/* It is no worse than it was, but the user may think that it has been fixed. */
static void judge_unchanged(pf_verifier *verifier, const pf_counterpart *pool)
{
    const pf_site *site = pool->site;
    const char *fault = pf_flaw_spoils_result(site->flaw) ? site->reason : NULL;
    if (!fault && site->pool.intent.ceil_mode) {
        pf_proof proof = prove(verifier, pool);
        if (!proof.holds && !proof.undecided)
            fault = pf_format(verifier->arena, "by ONNX's rules, %s", proof.text);
    }
    if (fault)
        pf_report_add(verifier->report, PF_CODE_UNCHANGED_POOL, POOLFIX_LEVEL_WARNING,
                      site->pool.node, "this pool is as it was: %s", fault)
            ->hint = "`poolfix check` says which runtimes get it wrong";
}

void pf_verify_pools(pf_verifier *verifier)
{
    pf_report *report = verifier->report;
    for (size_t i = 0; i < verifier->sites->count; i++) {
        const pf_site *site = verifier->sites->items[i];
        bool rewritten = false;
        for (const pf_counterpart *pool = verifier->counterparts[site->pool.node->id]; pool;
             pool = pool->next) {
            rewritten = rewritten || pool->rewritten;
            if (pool->rewritten)
                judge_rewritten(verifier, pool);
            else
                judge_unchanged(verifier, pool);
        }
        report->pools_rewritten += rewritten;
    }
    size_t unchanged = report->pools - report->pools_rewritten;
    if (unchanged > 0 && pf_report_remaining(report, POOLFIX_LEVEL_WARNING) == 0)
        pf_report_add(report, PF_CODE_UNCHANGED_POOL, POOLFIX_LEVEL_NOTE, NULL, "%zu %s unchanged",
                      unchanged, unchanged == 1 ? "pool is" : "pools are");
}
