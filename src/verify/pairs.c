/* Pairs the values of the two models, and reports what has changed outside the pools. */
#include "verify/verifier.h"

enum {
    MAX_REPORTED_CHANGES = 20,
    PAIRS_PER_VALUE = 16, /* bounds the work on graphs that are wired differently */
};

void pf_verify_changed(pf_verifier *verifier, const pf_node *node, const char *format, ...)
{
    if (++verifier->changes > MAX_REPORTED_CHANGES)
        return;
    pf_text message = {.arena = verifier->arena};
    va_list arguments;
    va_start(arguments, format);
    pf_text_vformat(&message, format, arguments);
    va_end(arguments);
    pf_finding *finding = pf_report_add(verifier->report, PF_CODE_OTHER_CHANGE, POOLFIX_LEVEL_ERROR,
                                        node, "%s", pf_text_string(&message));
    if (verifier->changes == 1)
        finding->hint = "this lies outside the pools, where verify cannot judge a change";
    if (verifier->changes == MAX_REPORTED_CHANGES)
        finding->hint = "further changes are not listed";
}

static const pf_node *first_user(const pf_value *value)
{
    return value->users.count > 0 ? value->users.items[0] : NULL;
}

/* Whether these two pointers are in the set for the first time. */
static bool is_new(pf_verifier *verifier, pf_map *set, const void *original, const void *fixed)
{
    const void *key[] = {original, fixed};
    if (pf_map_get_bytes(set, key, sizeof key))
        return false;
    void *kept = pf_copy(verifier->arena, key, 1, sizeof key);
    *pf_map_slot_bytes(verifier->arena, set, kept, sizeof key) = kept;
    return true;
}

void pf_verify_pair(pf_verifier *verifier, const pf_value *original, const pf_value *fixed)
{
    const pf_value **partner = &verifier->partner[original->id];
    if (*partner == fixed)
        return;
    if (!*partner) {
        *partner = fixed;
    } else {
        size_t limit =
            PAIRS_PER_VALUE * (verifier->original->value_count + verifier->fixed->value_count);
        if (verifier->further_count > limit ||
            !is_new(verifier, &verifier->further_pairs, original, fixed))
            return;
        if (++verifier->further_count > limit)
            pf_verify_changed(verifier, NULL, "the nodes are connected in another way");
    }
    PF_PUSH(verifier->arena, &verifier->pending, (pf_pair){original, fixed});
}

static void pair_by_name(pf_verifier *verifier, const pf_value *original, const pf_scope *scope)
{
    const pf_value *fixed = original ? pf_scope_find(scope, original->name) : NULL;
    if (fixed)
        pf_verify_pair(verifier, original, fixed);
}

static bool is_unused(const pf_node *node)
{
    for (size_t i = 0; i < node->proto->n_output; i++)
        if (pf_value_is_used(node->outputs[i]))
            return false;
    return pf_node_output(node, 0) && !pf_node_is(node, "Constant");
}

/* No output depends on these, but they too should be as they were. */
static void pair_unused(pf_verifier *verifier, const pf_scope *original, const pf_scope *fixed)
{
    PF_EACH_NODE(node, original) {
        if (is_unused(node) && !pf_scope_find(fixed, node->outputs[0]->name))
            pf_report_add(verifier->report, PF_CODE_OTHER_CHANGE, POOLFIX_LEVEL_WARNING, node,
                          "this unused node is gone");
        if (is_unused(node))
            pair_by_name(verifier, node->outputs[0], fixed);
    }
    PF_EACH_NODE(node, fixed) {
        if (is_unused(node) && !pf_scope_find(original, node->outputs[0]->name))
            pf_report_add(verifier->report, PF_CODE_OTHER_CHANGE, POOLFIX_LEVEL_WARNING, node,
                          "this unused node is new");
    }
    const Onnx__GraphProto *graph = original->proto;
    for (size_t i = 0; graph && i < graph->n_initializer; i++) {
        const pf_value *value = pf_scope_find(original, pf_or_empty(graph->initializer[i]->name));
        if (value && !value->removed && !pf_value_is_used(value))
            pair_by_name(verifier, value, fixed);
    }
}

static void compare_sparse_initializers(pf_verifier *verifier, const pf_scope *original,
                                        const pf_scope *fixed)
{
    const Onnx__GraphProto *left = original->proto, *right = fixed->proto;
    bool same = !left || left->n_sparse_initializer == right->n_sparse_initializer;
    for (size_t i = 0; left && same && i < left->n_sparse_initializer; i++) {
        const Onnx__SparseTensorProto *ours = left->sparse_initializer[i];
        const Onnx__SparseTensorProto *theirs = right->sparse_initializer[i];
        same = pf_compare_sparse(original->graph->model, ours, fixed->graph->model, theirs) ==
                   PF_TENSORS_SAME &&
               (!ours->values || pf_equal(ours->values->name, theirs->values->name));
    }
    if (!same)
        pf_verify_changed(verifier, original->owner, "the sparse initializers have changed");
}

static size_t count_fed_inputs(const pf_scope *scope)
{
    size_t count = 0;
    for (size_t i = 0; i < scope->inputs.count; i++)
        count += !scope->inputs.items[i]->initializer;
    return count;
}

static void pair_scopes(pf_verifier *verifier, const pf_node *owner, const pf_scope *original,
                        const pf_scope *fixed)
{
    if (!is_new(verifier, &verifier->paired_bodies, original, fixed))
        return;
    bool alike = original->outputs.count == fixed->outputs.count &&
                 count_fed_inputs(original) == count_fed_inputs(fixed);
    if (!alike && owner)
        pf_verify_changed(verifier, owner, "its body has other inputs or outputs");
    for (size_t i = 0; i < original->outputs.count; i++) {
        if (alike)
            pf_verify_pair(verifier, original->outputs.items[i], fixed->outputs.items[i]);
        else
            pair_by_name(verifier, original->outputs.items[i], fixed);
    }
    pair_unused(verifier, original, fixed);
    compare_sparse_initializers(verifier, original, fixed);
}

static void pair_subscopes(pf_verifier *verifier, const pf_node *original, const pf_node *fixed)
{
    if (original->callee)
        pair_scopes(verifier, original, original->callee, fixed->callee);
    /* The attributes are equal but may stand in another order; a list of graphs keeps its own. */
    bool *taken = PF_NEW_ARRAY(verifier->arena, bool, fixed->subscopes.count);
    for (size_t i = 0; i < original->subscopes.count; i++) {
        const pf_scope *body = original->subscopes.items[i];
        for (size_t j = 0; j < fixed->subscopes.count; j++) {
            if (taken[j] || !pf_equal(body->attribute, fixed->subscopes.items[j]->attribute))
                continue;
            taken[j] = true;
            pair_scopes(verifier, original, body, fixed->subscopes.items[j]);
            break;
        }
    }
}

static void compare_nodes(pf_verifier *verifier, const pf_node *original, const pf_node *fixed)
{
    if (verifier->node_partner[original->id] == fixed)
        return;
    verifier->node_partner[original->id] = fixed;
    const char *difference = pf_node_difference(original, fixed, verifier->arena);
    size_t ours = original->proto->n_input, theirs = fixed->proto->n_input;
    size_t exempt = pf_both_pad_zeros(original, fixed, verifier->arena) ? 2 : SIZE_MAX;
    for (size_t i = 0; !difference && (i < ours || i < theirs); i++)
        if (i != exempt && !pf_node_input(original, i) != !pf_node_input(fixed, i))
            difference = "it has other inputs";
    /* The number of outputs is what tells a Split how to cut. */
    if (!difference && original->proto->n_output != fixed->proto->n_output)
        difference = "it has other outputs";
    if (difference)
        pf_verify_changed(verifier, original, "%s", difference);
    else
        pair_subscopes(verifier, original, fixed);
    for (size_t i = 0; i < ours; i++) {
        if (difference) /* so that the pools in front are still judged */
            pair_by_name(verifier, original->inputs[i], fixed->scope);
        else if (i != exempt && original->inputs[i])
            pf_verify_pair(verifier, original->inputs[i], fixed->inputs[i]);
    }
}

static void compare_constants(pf_verifier *verifier, pf_pair pair)
{
    pf_likeness likeness = pf_compare_constants(pair.original, pair.fixed, verifier->arena);
    const pf_node *user = first_user(pair.original);
    if (likeness == PF_TENSORS_DIFFER)
        pf_verify_changed(verifier, user, "the tensor %s has changed", pair.original->name);
    if (likeness == PF_TENSORS_UNREADABLE && ++verifier->changes <= MAX_REPORTED_CHANGES)
        pf_report_add(verifier->report, PF_CODE_UNVERIFIABLE, POOLFIX_LEVEL_ERROR, user,
                      "the tensor %s cannot be read from both models", pair.original->name);
}

static size_t depth_of(const pf_scope *scope)
{
    size_t depth = 0;
    for (; scope->owner; scope = scope->owner->scope)
        depth++;
    return depth;
}

/* The main graph's inputs go by name, and all others by position. */
static bool same_source(pf_pair pair)
{
    const pf_scope *ours = pair.original->scope, *theirs = pair.fixed->scope;
    if (pair.original->is_input != pair.fixed->is_input)
        return false;
    if (!pair.original->is_input || ours == ours->graph->main)
        return pf_equal(pair.original->name, pair.fixed->name) &&
               (!pair.original->is_input || theirs == theirs->graph->main);
    for (size_t i = 0; i < ours->inputs.count && i < theirs->inputs.count; i++)
        if (ours->inputs.items[i] == pair.original)
            return theirs->inputs.items[i] == pair.fixed && depth_of(ours) == depth_of(theirs);
    return false;
}

/* Tools add and remove Identity nodes freely. */
static const pf_value *through_identity(const pf_value *value)
{
    const pf_value *source =
        pf_node_is(value->producer, "Identity") ? pf_node_input(value->producer, 0) : NULL;
    return source ? source : value;
}

static const char *describe(const pf_value *value, pf_arena *arena)
{
    if (pf_is_constant(value))
        return "a constant";
    if (!value->producer)
        return pf_format(arena, "the input %s", value->name);
    return pf_format(arena, "output %zu of %s %s", value->slot,
                     pf_or_empty(value->producer->proto->op_type), pf_node_label(value->producer));
}

static void compare_pair(pf_verifier *verifier, pf_pair pair)
{
    pf_verify_declaration(verifier, pair);
    const pf_value *original = pair.original, *fixed = pair.fixed;
    const pf_site *site = verifier->site_of[original->id];
    if (site) {
        pf_verify_meet_pool(verifier, site, pair);
    } else if (through_identity(original) != original || through_identity(fixed) != fixed) {
        pf_verify_pair(verifier, through_identity(original), through_identity(fixed));
    } else if ((pf_is_constant(original) && pf_is_constant(fixed)) ||
               (!original->producer && !fixed->producer && same_source(pair))) {
        compare_constants(verifier, pair);
    } else if (original->producer && fixed->producer && original->slot == fixed->slot) {
        compare_nodes(verifier, original->producer, fixed->producer);
    } else {
        pf_verify_changed(verifier, first_user(original), "%s was %s, and is now %s",
                          original->name, describe(original, verifier->arena),
                          describe(fixed, verifier->arena));
        pair_by_name(verifier, original, fixed->scope);
    }
}

static const pf_scope *function_like(const pf_graph *graph, const Onnx__FunctionProto *function)
{
    for (size_t i = 0; i < graph->scopes.count; i++) {
        const Onnx__FunctionProto *other = graph->scopes.items[i]->function;
        if (other && pf_equal(other->name, function->name) &&
            pf_equal(other->domain, function->domain) &&
            pf_equal(other->overload, function->overload))
            return graph->scopes.items[i];
    }
    return NULL;
}

void pf_verify_pairs(pf_verifier *verifier)
{
    pair_scopes(verifier, NULL, verifier->original->main, verifier->fixed->main);
    for (size_t i = 0; i < verifier->original->scopes.count; i++) {
        const pf_scope *body = verifier->original->scopes.items[i];
        const pf_scope *other = body->function && body->callers.count == 0
                                    ? function_like(verifier->fixed, body->function)
                                    : NULL;
        if (other)
            pair_scopes(verifier, NULL, body, other);
    }
    while (verifier->pending.count > 0)
        compare_pair(verifier, verifier->pending.items[--verifier->pending.count]);
}
