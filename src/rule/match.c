#include "rule/match.h"

#include "op/read.h"
#include "rule/guard.h"

enum {
    MAX_TRIES = 4096, /* of a node against a pattern's, in one match */
    MAX_RUN = 16,     /* nodes that one with '*' stands for */
};

typedef struct search {
    pf_match *match;
    const pf_rule_case *one;
    bool is_exact;  /* a mend must account for all that a node does */
    uint64_t bound; /* bit n: name n has its binding */
    int tries;
    pf_arena *arena;
} search;

static bool bind_tensor(search *state, int name, pf_place place)
{
    if (name == PF_NO_NAME || !place.value)
        return name == PF_NO_NAME && !place.value;
    pf_bindings *bound = &state->match->bound;
    if (!(state->bound >> name & 1)) {
        state->bound |= (uint64_t)1 << name;
        bound->names[name].place = place;
        return true;
    }
    const pf_place known = bound->names[name].place;
    if (known.value == place.value)
        return true;
    /* By name, since a stage has copies of the values at its edge. */
    const pf_value *left = pf_origin_of(&bound->sight, known).value;
    const pf_value *right = pf_origin_of(&bound->sight, place).value;
    return left->scope->root == right->scope->root && pf_equal(left->name, right->name);
}

/* ---- Attributes ---- */

static const Onnx__AttributeProto *default_of(const pf_setting *setting, pf_arena *arena)
{
    Onnx__NodeProto holder = ONNX__NODE_PROTO__INIT;
    if (setting && setting->text)
        pf_attribute_set_string(arena, &holder, setting->name, setting->text);
    else if (setting && setting->has_number && setting->type == PF_ATTRIBUTE_TYPE(FLOAT))
        pf_attribute_set_float(arena, &holder, setting->name, (float)setting->number);
    else if (setting && setting->has_number)
        pf_attribute_set_int(arena, &holder, setting->name, (int64_t)setting->number);
    return holder.n_attribute ? holder.attribute[0] : NULL;
}

/* NULL unless the input is constant, and the attribute can hold it exactly. */
static const Onnx__AttributeProto *
input_as_attribute(const pf_value *input, const Onnx__AttributeProto *like, pf_arena *arena)
{
    Onnx__NodeProto holder = ONNX__NODE_PROTO__INIT;
    pf_ints ints;
    double real;
    if (like->type == PF_ATTRIBUTE_TYPE(INTS) && pf_value_ints(input, arena, &ints))
        pf_attribute_set_ints(arena, &holder, like->name, ints.items, ints.count);
    else if (like->type == PF_ATTRIBUTE_TYPE(INT) && pf_value_ints(input, arena, &ints) &&
             ints.count == 1)
        pf_attribute_set_int(arena, &holder, like->name, ints.items[0]);
    else if (like->type == PF_ATTRIBUTE_TYPE(FLOAT) && pf_value_scalar(input, arena, &real) &&
             (float)real == real)
        pf_attribute_set_float(arena, &holder, like->name, (float)real);
    return holder.n_attribute ? holder.attribute[0] : NULL;
}

/* An attribute may have become an input at the node's opset. False if only a run can tell it. */
static bool read_attribute(const pf_node *node, const Onnx__AttributeProto *wanted,
                           pf_binding *found, pf_arena *arena)
{
    const pf_setting *setting = pf_schema_attribute(pf_node_schema(node), wanted->name);
    const pf_value *input = setting ? NULL : pf_read_input(node, wanted->name);
    found->attribute = input ? input_as_attribute(input, wanted, arena)
                             : pf_attribute_find(node->proto, wanted->name);
    found->is_stated = input || found->attribute;
    if (found->is_stated)
        return found->attribute && !pf_attribute_is_reference(found->attribute);
    found->attribute = default_of(setting, arena);
    return true;
}

static bool bind_attributes(search *state, const pf_rule_node *pattern, const pf_node *node)
{
    const Onnx__NodeProto *proto = pattern->written.proto;
    for (size_t i = 0; i < proto->n_attribute; i++) {
        int name = pattern->references[i];
        pf_binding found = {0}, *names = state->match->bound.names;
        if (!read_attribute(node, proto->attribute[i], &found, state->arena))
            return false;
        if (name != PF_NO_NAME && !(state->bound >> name & 1)) {
            state->bound |= (uint64_t)1 << name;
            names[name] = found;
            continue;
        }
        const Onnx__AttributeProto *wanted =
            name == PF_NO_NAME ? proto->attribute[i] : names[name].attribute;
        if (!pf_same_attribute_value(wanted, found.attribute, state->arena))
            return false;
    }
    return true;
}

static bool has_no_other_attributes(const pf_node *node, const Onnx__NodeProto *pattern,
                                    pf_arena *arena)
{
    for (size_t i = 0; i < node->proto->n_attribute; i++) {
        const Onnx__AttributeProto *given = node->proto->attribute[i];
        if (pf_attribute_find(pattern, given->name))
            continue;
        const pf_setting *setting = pf_schema_attribute(pf_node_schema(node), given->name);
        if (pf_attribute_is_reference(given) ||
            !pf_same_attribute_value(given, default_of(setting, arena), arena))
            return false;
    }
    return true;
}

/* ---- Nodes ---- */

static bool has_no_other_inputs(const pf_node *node, const Onnx__NodeProto *pattern)
{
    for (size_t slot = pattern->n_input; slot < node->proto->n_input; slot++) {
        bool is_named = !node->inputs[slot];
        for (size_t i = 0; !is_named && i < pattern->n_attribute; i++)
            is_named = pf_schema_slot(pf_node_schema(node), pattern->attribute[i]->name) == slot;
        if (!is_named)
            return false;
    }
    return true;
}

static bool is_of_kind(const search *state, const pf_written_node *pattern, const pf_node *node)
{
    const Onnx__NodeProto *proto = pattern->proto;
    if (node->callee || !pf_is_listed(proto->op_type, pf_or_empty(node->proto->op_type)) ||
        !(proto->domain ? pf_equal(proto->domain, node->proto->domain)
                        : pf_is_standard_domain(node->proto->domain)))
        return false;
    return (pattern->more_inputs || has_no_other_inputs(node, proto)) &&
           (pattern->more_attributes || !state->is_exact ||
            has_no_other_attributes(node, proto, state->arena));
}

/* Once its producer is known, a name stands for that node's own output. */
static bool bind_outputs(search *state, const pf_rule_node *pattern, pf_neighbour found)
{
    for (size_t i = 0; i < found.node->proto->n_output || i < pattern->written.proto->n_output;
         i++) {
        const pf_place output = {pf_node_output(found.node, i), found.calls};
        int name = i < pattern->written.proto->n_output ? pattern->outputs[i] : PF_NO_NAME;
        if (name == PF_NO_NAME ? state->is_exact && pf_value_is_used(output.value)
                               : !bind_tensor(state, name, output))
            return false;
        if (name != PF_NO_NAME)
            state->match->bound.names[name].place = output;
    }
    return true;
}

static bool bind_inputs(search *state, const pf_rule_node *pattern, pf_neighbour found,
                        bool swapped)
{
    for (size_t i = 0; i < pattern->written.proto->n_input; i++) {
        const pf_place input = {pf_node_input(found.node, swapped ? 1 - i : i), found.calls};
        if (!bind_tensor(state, pattern->inputs[i], input))
            return false;
    }
    return true;
}

static bool commutes(const pf_rule_node *pattern, const pf_node *node)
{
    return pattern->written.proto->n_input == 2 && node->proto->n_input == 2 &&
           node->proto->n_attribute == 0 &&
           pf_is_listed("Add And Equal Mul Or Sum Xor", node->proto->op_type);
}

static bool take_step(search *state, size_t step);

static bool try_node(search *state, size_t step, pf_neighbour found)
{
    size_t index = state->one->steps[step].node;
    const pf_rule_node *pattern = &state->one->pattern.items[index];
    pf_bindings *bound = &state->match->bound;
    if (state->tries++ >= MAX_TRIES || !is_of_kind(state, &pattern->written, found.node))
        return false;
    for (size_t i = 0; i < step; i++)
        if (bound->nodes[state->one->steps[i].node] == found.node)
            return false;
    bound->nodes[index] = found.node;
    const uint64_t before = state->bound;
    for (int swapped = 0; swapped <= commutes(pattern, found.node); swapped++) {
        if (bind_inputs(state, pattern, found, swapped) && bind_outputs(state, pattern, found) &&
            bind_attributes(state, pattern, found.node) && take_step(state, step + 1))
            return true;
        state->bound = before;
    }
    return false;
}

/* Goes back over one more node of a run whenever the rest of the pattern does not fit. */
static bool try_run(search *state, size_t step, pf_place place, const pf_node *reader, int length)
{
    size_t index = state->one->steps[step].node;
    const pf_rule_node *pattern = &state->one->pattern.items[index];
    const uint64_t before = state->bound;
    state->match->bound.nodes[index] = reader;
    if (bind_tensor(state, pattern->inputs[0], place) && take_step(state, step + 1))
        return true;
    state->bound = before;
    const pf_neighbours found = pf_producers_of(&state->match->bound.sight, place);
    for (size_t i = 0; length < MAX_RUN && i < found.count && state->tries++ < MAX_TRIES; i++) {
        const pf_node *node = found.items[i].node;
        const pf_place input = {pf_node_input(node, 0), found.items[i].calls};
        if (is_of_kind(state, &pattern->written, node) &&
            try_run(state, step, input, node, length + 1))
            return true;
    }
    return false;
}

static bool guards_hold(search *state)
{
    for (size_t i = 0; i < state->one->guards.count; i++) {
        const pf_rule_guard *guard = &state->one->guards.items[i];
        if (pf_rule_guard_holds(guard, &state->match->bound))
            continue;
        state->match->unmet = state->match->unmet ? state->match->unmet : guard->text;
        return false;
    }
    return true;
}

static bool take_step(search *state, size_t step)
{
    if (step == state->one->pattern.count)
        return guards_hold(state);
    pf_bindings *bound = &state->match->bound;
    const pf_rule_step *way = &state->one->steps[step];
    const pf_place from = bound->names[way->name].place;
    if (state->one->pattern.items[way->node].repeats)
        return try_run(state, step, from, bound->nodes[state->one->steps[0].node], 0);
    const pf_neighbours found =
        way->is_reader
            ? pf_readers_of(&bound->sight, pf_bound_origin(bound, way->name), &(size_t){0})
            : pf_producers_of(&bound->sight, from);
    for (size_t i = 0; i < found.count; i++) {
        /* The walk has shown that this node gives the name, even by way of any call. */
        if (!way->is_reader && !bound->names[way->name].place.calls &&
            found.items[i].node->scope->root != from.value->scope->root)
            bound->names[way->name].place =
                (pf_place){pf_node_output(found.items[i].node, 0), found.items[i].calls};
        if (try_node(state, step, found.items[i]))
            return true;
        bound->names[way->name].place = from;
    }
    return false;
}

bool pf_match_rule(const pf_rule_body *rule, const pf_node *root, int64_t opset, pf_match *match,
                   pf_arena *scratch)
{
    bool is_mend = rule->kind == PF_MEND_FILE;
    match->unmet = NULL;
    match->bound.sight = (pf_sight){.through_calls = !is_mend, .arena = scratch};
    match->bound.opsets[0] = root->scope->opset;
    match->bound.opsets[1] = opset;
    for (size_t i = 0; i < rule->cases.count; i++) {
        match->bound.matched = &rule->cases.items[i];
        search state = {match, match->bound.matched, is_mend, .arena = scratch};
        if (try_node(&state, 0, (pf_neighbour){root, NULL}))
            return true;
    }
    return false;
}

bool pf_quirk_holds(const pf_rule_file *quirk, const pf_node *root, pf_arena *scratch)
{
    pf_match match;
    return pf_match_rule(pf_rule_body_of(quirk, root), root, root->scope->opset, &match, scratch);
}
