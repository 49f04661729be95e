/* The rule may not outlive the model, so all that goes into the patch is copied. */
#include "mend/equation.h"

#include "mend/parts.h"
#include "rule/match.h"

/* What a name of the rule has become. */
typedef struct tensor {
    const char *name;
    int32_t element;              /* PF_UNDEFINED if that cannot be told */
    const pf_rule_node *constant; /* its Constant, which each reader gets in its own type */
} tensor;

typedef struct writer {
    pf_mending *mending;
    pf_patch *patch;
    const pf_bindings *bound;
    tensor *tensors;
    pf_arena *scratch;
} writer;

/* NULL for a reference to an attribute that is absent. */
static const Onnx__AttributeProto *value_of(const writer *state, const pf_rule_node *node,
                                            size_t index)
{
    int name = node->references[index];
    return name == PF_NO_NAME ? node->written.proto->attribute[index]
                              : state->bound->names[name].attribute;
}

/* Some writers leave out a value of 0, and others the type. */
static bool is_of_type(const Onnx__AttributeProto *value, int type)
{
    return (int)value->type == type || (type == PF_ATTRIBUTE_TYPE(FLOAT) && value->has_f) ||
           (type == PF_ATTRIBUTE_TYPE(INT) && value->has_i) ||
           (type == PF_ATTRIBUTE_TYPE(STRING) && value->has_s);
}

/* ---- Constants ---- */

static bool read_constant(const writer *state, const Onnx__AttributeProto *given,
                          pf_constant *constant)
{
    pf_arena *arena = state->scratch;
    const Onnx__TensorProto *stored = given ? given->t : NULL;
    if (given && !stored && !is_of_type(given, PF_ATTRIBUTE_TYPE(STRING))) {
        bool is_real = is_of_type(given, PF_ATTRIBUTE_TYPE(FLOAT)) || given->n_floats > 0;
        bool is_list = !is_of_type(given, PF_ATTRIBUTE_TYPE(FLOAT)) &&
                       !is_of_type(given, PF_ATTRIBUTE_TYPE(INT));
        int64_t count = is_list ? (int64_t)(given->n_floats + given->n_ints) : 1;
        double *reals = PF_NEW_ARRAY(arena, double, (size_t)count);
        for (int64_t i = 0; is_real && i < (is_list ? (int64_t)given->n_floats : 1); i++)
            reals[i] = is_list ? given->floats[i] : given->f;
        const pf_ints dims = {&count, is_list};
        stored = is_real
                     ? pf_tensor_of_reals(arena, PF_FLOAT, dims, reals)
                     : pf_tensor_of_ints(arena, PF_INT64, dims, is_list ? given->ints : &given->i);
    }
    return pf_constant_of_tensor(state->mending->node->scope->graph->model, stored,
                                 PF_MAX_RULE_CELLS, arena, constant);
}

/* In this element type, or in its own for PF_UNDEFINED. NULL after a refusal. */
static Onnx__TensorProto *tensor_of(const writer *state, const Onnx__AttributeProto *value,
                                    int32_t element)
{
    pf_constant given;
    if (!read_constant(state, value, &given)) {
        pf_mend_refuse(state->mending, "an attribute that it needs is absent, or no number");
        return NULL;
    }
    element = element == PF_UNDEFINED ? given.element : element;
    double *reals = PF_NEW_ARRAY(state->scratch, double, given.count);
    int64_t *ints = PF_NEW_ARRAY(state->scratch, int64_t, given.count);
    bool fits = pf_element_size(element) > 0;
    for (size_t i = 0; i < given.count; i++) {
        reals[i] = pf_constant_real(&given, i);
        ints[i] = pf_constant_int(&given, i);
    }
    const pf_ints dims = {given.dims, given.rank};
    if (fits && pf_element_is_real(element))
        return pf_tensor_of_reals(state->patch->arena, element, dims, reals);
    Onnx__TensorProto *made = pf_tensor_of_ints(state->patch->arena, element, dims, ints);
    const pf_constant kept = {element, .bytes = made->raw_data.data};
    for (size_t i = 0; fits && i < given.count; i++)
        fits = pf_constant_real(&kept, i) == reals[i];
    if (!fits)
        pf_mend_refuse(state->mending, "its element type cannot hold a constant of the mend");
    return fits ? made : NULL;
}

/* ---- Element types ---- */

/* That of the inputs, other than constants, which the schema gives one type with this port.
 * `*is_tied` says whether there are any. */
static int32_t tied_element(const writer *state, const pf_rule_node *node, const pf_schema *schema,
                            const pf_port *port, bool *is_tied)
{
    int32_t element = PF_UNDEFINED;
    *is_tied = false;
    for (size_t i = 0; port && port->group > 0 && i < node->written.proto->n_input; i++) {
        const pf_port *other = pf_schema_input(schema, i);
        if (node->inputs[i] == PF_NO_NAME || state->tensors[node->inputs[i]].constant || !other ||
            other->group != port->group)
            continue;
        *is_tied = true;
        element = element ? element : state->tensors[node->inputs[i]].element;
    }
    return element;
}

static int32_t output_element(const writer *state, const pf_rule_node *node,
                              const Onnx__NodeProto *proto, const pf_schema *schema, size_t slot)
{
    const pf_port *port = pf_schema_output(schema, slot);
    if (pf_equal(proto->op_type, "Cast"))
        return (int32_t)pf_attribute_int(proto, "to", PF_UNDEFINED);
    if (port && port->types && !(port->types & (port->types - 1)))
        return __builtin_ctzll(port->types);
    return tied_element(state, node, schema, port, &(bool){0});
}

/* ---- Nodes ---- */

static const char *input_name(const writer *state, const pf_rule_node *node,
                              const pf_schema *schema, size_t slot)
{
    int name = node->inputs[slot];
    if (name == PF_NO_NAME || !state->tensors[name].constant)
        return name == PF_NO_NAME ? NULL : state->tensors[name].name;
    bool is_tied;
    int32_t element = tied_element(state, node, schema, pf_schema_input(schema, slot), &is_tied);
    if (is_tied && element == PF_UNDEFINED)
        pf_mend_refuse(state->mending, "its element type is unknown, or has no arithmetic");
    Onnx__TensorProto *made =
        tensor_of(state, value_of(state, state->tensors[name].constant, 0), element);
    return made ? pf_patch_tensor(state->patch, state->bound->matched->names.items[name], made)
                : "";
}

/* One that holds a list of reals, or a tensor of the model. */
static Onnx__AttributeProto *copy_attribute(const Onnx__AttributeProto *value, const char *name,
                                            pf_arena *arena)
{
    Onnx__AttributeProto *copy = pf_copy(arena, value, 1, sizeof *value);
    copy->name = pf_copy_string(arena, name);
    copy->floats = pf_copy(arena, value->floats, value->n_floats, sizeof *value->floats);
    return copy;
}

/* An attribute may have become an input at the patch's opset. */
static void set_attribute(const writer *state, Onnx__NodeProto *proto, const char *name,
                          const Onnx__AttributeProto *value, int32_t element)
{
    pf_patch *patch = state->patch;
    const pf_schema *schema = pf_schema_of("", proto->op_type, patch->opset);
    bool is_input = !pf_schema_attribute(schema, name) && pf_schema_slot(schema, name) != SIZE_MAX;
    if (is_of_type(value, PF_ATTRIBUTE_TYPE(FLOAT)) && is_input && !pf_element_is_real(element))
        pf_mend_refuse(state->mending, "its element type is unknown, or not real");
    else if (is_of_type(value, PF_ATTRIBUTE_TYPE(FLOAT)))
        pf_set_number(patch, proto, proto->op_type, name, element, value->f);
    else if (is_of_type(value, PF_ATTRIBUTE_TYPE(INT)))
        pf_attribute_set_int(patch->arena, proto, name, value->i);
    else if (is_of_type(value, PF_ATTRIBUTE_TYPE(STRING)))
        pf_attribute_set_string(
            patch->arena, proto, name,
            pf_format(state->scratch, "%.*s", (int)value->s.len, value->s.data));
    else if (!value->t && value->n_floats == 0)
        pf_set_ints(patch, proto, proto->op_type, name, (pf_ints){value->ints, value->n_ints});
    else
        pf_attribute_put(patch->arena, proto, copy_attribute(value, name, patch->arena));
}

/* What the matched node left to its default, a node of the same operator does too. */
static bool stays_unstated(const writer *state, const pf_rule_node *node, size_t index)
{
    int name = node->references[index];
    if (name == PF_NO_NAME || state->bound->names[name].is_stated || node->like == SIZE_MAX)
        return false;
    const Onnx__AttributeProto *own = node->written.proto->attribute[index];
    const Onnx__AttributeProto *like = pf_attribute_find(
        state->bound->matched->pattern.items[node->like].written.proto, own->name);
    return like && pf_equal(like->ref_attr_name, own->ref_attr_name);
}

/* "..." stands for all of the matched node's attributes, even one that has become an input, and
 * for the inputs after those that are listed. */
static void take_over_the_rest(const writer *state, const pf_rule_node *node,
                               Onnx__NodeProto *proto)
{
    const Onnx__NodeProto *pattern = state->bound->matched->pattern.items[node->like].written.proto;
    const pf_node *like = state->bound->nodes[node->like];
    for (size_t i = 0; node->written.more_attributes && i < like->proto->n_attribute; i++)
        pf_attribute_put(state->patch->arena, proto, like->proto->attribute[i]);
    for (size_t i = pattern->n_input; i < like->proto->n_input; i++) {
        bool is_attribute = false;
        for (size_t j = 0; j < pattern->n_attribute; j++)
            is_attribute |= pf_schema_slot(pf_node_schema(like), pattern->attribute[j]->name) == i;
        if (is_attribute ? node->written.more_attributes : node->written.more_inputs)
            pf_patch_set_input(state->patch, proto, i, like->proto->input[i]);
    }
}

/* The name of the root's output that this name of the rule stands for, or NULL. */
static const char *taken_over(const writer *state, int name)
{
    bool is_matched = (size_t)name < state->bound->matched->pattern_names;
    return is_matched ? state->bound->names[name].place.value->name : NULL;
}

static void name_outputs(writer *state, const pf_rule_node *node, Onnx__NodeProto *proto,
                         const pf_schema *schema)
{
    const Onnx__NodeProto *written = node->written.proto;
    for (size_t i = 0; i < written->n_output; i++) {
        int name = node->outputs[i];
        if (name == PF_NO_NAME)
            continue;
        const char *given = taken_over(state, name);
        if (given || i > 0)
            pf_patch_set_output(state->patch, proto, i,
                                given ? given : pf_patch_name(state->patch, written->output[i]));
        state->tensors[name] =
            (tensor){proto->output[i], output_element(state, node, proto, schema, i), NULL};
    }
}

static void write_node(writer *state, const pf_rule_node *node)
{
    const Onnx__NodeProto *written = node->written.proto;
    const pf_node *like = node->like == SIZE_MAX ? NULL : state->bound->nodes[node->like];
    const char *op_type = like ? like->proto->op_type : written->op_type;
    const pf_schema *schema = pf_schema_of("", op_type, state->patch->opset);
    /* Its meaning may be another there. */
    if (like && schema != pf_node_schema(like))
        pf_mend_refuse(state->mending, "the mend keeps an operator that differs at that opset");
    const char *inputs[PF_MAX_RULE_PORTS];
    for (size_t i = 0; i < written->n_input; i++)
        inputs[i] = input_name(state, node, schema, i);
    const char *role = taken_over(state, node->outputs[0]) ? op_type : written->output[0];
    Onnx__NodeProto *proto = pf_patch_add(
        state->patch, pf_copy_string(state->patch->arena, op_type), role, inputs, written->n_input);
    if (like)
        take_over_the_rest(state, node, proto);
    int32_t element = tied_element(state, node, schema, pf_schema_input(schema, 0), &(bool){0});
    for (size_t i = 0; i < written->n_attribute; i++) {
        const Onnx__AttributeProto *value = value_of(state, node, i);
        if (value && value->t && node->references[i] == PF_NO_NAME)
            pf_attribute_set_tensor(state->patch->arena, proto, written->attribute[i]->name,
                                    tensor_of(state, value, PF_UNDEFINED));
        else if (value && !stays_unstated(state, node, i))
            set_attribute(state, proto, written->attribute[i]->name, value, element);
    }
    name_outputs(state, node, proto, schema);
}

static void write_constant(writer *state, const pf_rule_node *node)
{
    tensor *result = &state->tensors[node->outputs[0]];
    result->constant = node;
    if (!taken_over(state, node->outputs[0]))
        return;
    Onnx__NodeProto *proto = pf_patch_add(state->patch, "Constant", "Constant", NULL, 0);
    pf_attribute_set_tensor(state->patch->arena, proto, "value",
                            tensor_of(state, value_of(state, node, 0), result->element));
    pf_patch_set_output(state->patch, proto, 0, result->name);
}

static void write_replacement(pf_mending *mending, const pf_bindings *bound, pf_arena *scratch)
{
    const pf_rule_case *one = bound->matched;
    writer state = {mending, mending->patch, bound, PF_NEW_ARRAY(scratch, tensor, one->names.count),
                    scratch};
    for (size_t i = 0; i < one->pattern_names; i++) {
        const pf_value *value = *one->names.items[i] == '@' ? NULL : bound->names[i].place.value;
        if (value)
            state.tensors[i] = (tensor){value->name,
                                        value == mending->node->inputs[0] ? mending->element
                                                                          : pf_value_element(value),
                                        NULL};
    }
    for (size_t i = 0; i < one->replacement.count && !mending->refusal; i++) {
        const pf_rule_node *node = &one->replacement.items[i];
        (pf_equal(node->written.proto->op_type, "Constant") ? write_constant : write_node)(&state,
                                                                                           node);
    }
}

bool pf_write_equation(const pf_rule_file *file, pf_mending *mending)
{
    const pf_node *node = mending->node;
    pf_arena *scratch = pf_arena_child(node->scope->graph->arena);
    pf_match match;
    bool matches =
        pf_match_rule(pf_rule_body_of(file, node), node, mending->patch->opset, &match, scratch);
    if (matches)
        write_replacement(mending, &match.bound, scratch);
    else
        mending->unmet = match.unmet;
    pf_arena_free(scratch);
    return matches;
}
