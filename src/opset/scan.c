/* Scan lost its batch axis in opset 9. The old node becomes a Loop over the batch, whose body scans
 * one sample with the old body. An outer Scan would be shorter, but not all runtimes nest them. */
#include "io/bounds.h"
#include "opset/step.h"

typedef PF_VECTOR(Onnx__ValueInfoProto *) declarations;

/* The Loop's body under construction. Its nodes and constants collect in the carry's patch. */
typedef struct sample_scan {
    pf_carry *carry;
    declarations inputs, outputs;
    const char *index;    /* of the sample */
    const char *length;   /* the sample's sequence length as a list of one, or NULL */
    const char *zero;     /* the list [0], if there is a length */
    const char *sequence; /* one of the sample's sequences, at its full length */
} sample_scan;

static Onnx__ValueInfoProto *declare(pf_carry *carry, declarations *list, const char *name)
{
    Onnx__ValueInfoProto *info = PF_NEW(carry->arena, Onnx__ValueInfoProto);
    onnx__value_info_proto__init(info);
    info->name = (char *)name;
    PF_PUSH(carry->arena, list, info);
    return info;
}

static const char *add_scalar_input(sample_scan *body, const char *role, int32_t element)
{
    pf_carry *carry = body->carry;
    Onnx__ValueInfoProto *info = declare(carry, &body->inputs, pf_patch_name(carry->patch, role));
    info->type = PF_NEW(carry->arena, Onnx__TypeProto);
    onnx__type_proto__init(info->type);
    info->type->value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    Onnx__TypeProto__Tensor *tensor = PF_NEW(carry->arena, Onnx__TypeProto__Tensor);
    onnx__type_proto__tensor__init(tensor);
    tensor->has_elem_type = true;
    tensor->elem_type = element;
    tensor->shape = PF_NEW(carry->arena, Onnx__TensorShapeProto);
    onnx__tensor_shape_proto__init(tensor->shape);
    info->type->tensor_type = tensor;
    return info->name;
}

/* The sample's part of one of the old node's inputs. */
static const char *take_sample(sample_scan *body, const char *role, size_t slot)
{
    pf_carry *carry = body->carry;
    return PF_BUILD(carry->patch, "Gather", role, carry->original->proto->input[slot], body->index);
}

/* Steps past a sample's length were not run, and their outputs were zeros. */
static const char *pad_to_full_length(sample_scan *body, const char *steps)
{
    pf_carry *carry = body->carry;
    const char *shape = PF_BUILD(carry->patch, "Shape", "shape", body->sequence);
    const char *full = PF_BUILD(carry->patch, "Gather", "full_length", shape, body->zero);
    const char *missing = PF_BUILD(carry->patch, "Sub", "missing", full, body->length);
    const char *pads = PF_BUILD_ON_AXIS(carry->patch, "Concat", "pads", 0, body->zero, missing);
    return PF_BUILD(carry->patch, "Pad", "pad", steps, pads, NULL, body->zero);
}

static void add_inner_scan(sample_scan *body, size_t operands, size_t states)
{
    pf_carry *carry = body->carry;
    const Onnx__NodeProto *old = carry->original->proto;
    const char **inputs = PF_NEW_ARRAY(carry->arena, const char *, operands);
    for (size_t i = 0; i < operands; i++) {
        inputs[i] = body->sequence = take_sample(body, i < states ? "state" : "sequence", i + 1);
        if (i >= states && body->length)
            inputs[i] = PF_BUILD(carry->patch, "Slice", "cut", inputs[i], body->zero, body->length);
    }
    Onnx__NodeProto *scan = pf_patch_add(carry->patch, "Scan", "sample", inputs, operands);
    pf_attribute_put(carry->arena, scan, pf_attribute_find(old, "body"));
    pf_attribute_set_int(carry->arena, scan, "num_scan_inputs", (int64_t)(operands - states));
    pf_ints directions = pf_attribute_ints(old, "directions");
    if (directions.count > 0)
        pf_attribute_set_ints(carry->arena, scan, "scan_input_directions", directions.items,
                              directions.count);
    for (size_t i = old->n_output; i-- > 0;)
        pf_patch_set_output(carry->patch, scan, i, pf_patch_name(carry->patch, "result"));
    for (size_t i = 0; i < old->n_output; i++) {
        bool was_cut = i >= states && body->length;
        declare(carry, &body->outputs,
                was_cut ? pad_to_full_length(body, scan->output[i]) : scan->output[i]);
    }
}

/* The patch is never applied, so nothing else would keep later names apart from these. */
static void reserve_names(pf_graph *graph, const Onnx__GraphProto *body)
{
    for (size_t i = 0; i < body->n_input; i++)
        *pf_map_slot(graph->arena, &graph->names, body->input[i]->name) = graph;
    for (size_t i = 0; i < body->n_initializer; i++)
        *pf_map_slot(graph->arena, &graph->names, body->initializer[i]->name) = graph;
    for (size_t i = 0; i < body->n_node; i++)
        for (size_t j = 0; j < body->node[i]->n_output; j++)
            *pf_map_slot(graph->arena, &graph->names, body->node[i]->output[j]) = graph;
}

/* Makes a graph of the patch, and returns that as a `body` attribute. */
static Onnx__AttributeProto *finish_body(const sample_scan *body)
{
    pf_patch *patch = body->carry->patch;
    Onnx__GraphProto *graph = PF_NEW(patch->arena, Onnx__GraphProto);
    onnx__graph_proto__init(graph);
    graph->name = pf_patch_name(patch, "batch");
    graph->input = body->inputs.items;
    graph->n_input = body->inputs.count;
    graph->output = body->outputs.items;
    graph->n_output = body->outputs.count;
    graph->node = patch->nodes.items;
    graph->n_node = patch->nodes.count;
    graph->initializer = patch->constants.items;
    graph->n_initializer = patch->constants.count;
    reserve_names(patch->scope->graph, graph);

    const Onnx__AttributeProto *old = pf_attribute_find(body->carry->node, "body");
    Onnx__AttributeProto *attribute = pf_copy(patch->arena, old, 1, sizeof *old);
    attribute->g = graph;
    return attribute;
}

static size_t depth_below(const pf_node *node)
{
    size_t deepest = 0;
    for (size_t i = 0; i < node->subscopes.count; i++) {
        PF_EACH_NODE(inner, node->subscopes.items[i]) {
            size_t depth = 1 + depth_below(inner);
            deepest = depth > deepest ? depth : deepest;
        }
    }
    return deepest;
}

/* Each level may be a Scan, which becomes two. */
static bool has_room_to_nest(const pf_node *node)
{
    size_t levels = 1 + depth_below(node);
    for (const pf_scope *scope = node->scope; scope->owner; scope = scope->owner->scope)
        levels++;
    return 2 * levels <= PF_LIMIT_SUBGRAPH_DEPTH;
}

/* Adds the nodes that count the samples in front of the old node. */
static const char *count_samples(pf_carry *carry)
{
    const Onnx__NodeProto *old = carry->original->proto;
    pf_patch patch = pf_patch_start(carry->patch->position, carry->arena);
    patch.opset = carry->patch->opset;
    const char *shape = PF_BUILD(&patch, "Shape", "batch_shape", old->input[old->n_input - 1]);
    const char *axis = pf_patch_scalar(&patch, "batch_axis", PF_INT64, 0);
    const char *count = PF_BUILD(&patch, "Gather", "batch_size", shape, axis);
    pf_submit(carry->targets, &patch, PF_ALLOW_HARM); /* it replaces nothing, so it cannot fail */
    return count;
}

bool pf_upgrade_scan(pf_carry *carry)
{
    Onnx__NodeProto *node = carry->node;
    const Onnx__AttributeProto *old_body = pf_attribute_find(node, "body");
    int64_t sequences = pf_attribute_int(node, "num_scan_inputs", 0);
    if (!old_body || !old_body->g || sequences < 1 || (uint64_t)sequences >= node->n_input)
        return pf_carry_refuse(carry, "it lacks a body or its scan inputs");
    if (!has_room_to_nest(carry->original))
        return pf_carry_refuse(carry, "its subgraphs would be nested too deeply");

    const char *samples = count_samples(carry);
    sample_scan body = {.carry = carry};
    body.index = add_scalar_input(&body, "index", PF_INT64);
    const char *going = add_scalar_input(&body, "going", PF_BOOL);
    declare(carry, &body.outputs, PF_BUILD(carry->patch, "Identity", "go_on", going));
    if (*node->input[0]) {
        body.zero = PF_CARRY_INTS(carry, "zero", 0);
        body.length = PF_BUILD(carry->patch, "Unsqueeze", "lengths",
                               take_sample(&body, "length", 0), body.zero);
    }
    size_t operands = node->n_input - 1;
    add_inner_scan(&body, operands, operands - (size_t)sequences);

    Onnx__AttributeProto *loop_body = finish_body(&body);
    node->op_type = "Loop";
    node->n_attribute = 0;
    pf_attribute_put(carry->arena, node, loop_body);
    node->n_input = 2;
    pf_patch_set_input(carry->patch, node, 0, samples);
    pf_patch_set_input(carry->patch, node, 1, NULL);
    carry->in_place = true;
    return true;
}
