/* Scan lost its batch axis in opset 9. The old node becomes a Scan over the batch, whose body scans
 * one sample with the old body. */
#include "io/bounds.h"
#include "opset/step.h"

typedef PF_VECTOR(Onnx__ValueInfoProto *) declarations;

/* The body under construction. Its nodes and constants collect in the carry's patch. */
typedef struct sample_scan {
    pf_carry *carry;
    declarations inputs, outputs;
    const char *length; /* the sample's sequence length as a list of one, or NULL */
    const char *zero;   /* the list [0], if there is a length */
} sample_scan;

static const char *declare(pf_carry *carry, declarations *list, const char *name)
{
    Onnx__ValueInfoProto *info = PF_NEW(carry->arena, Onnx__ValueInfoProto);
    onnx__value_info_proto__init(info);
    info->name = (char *)name;
    PF_PUSH(carry->arena, list, info);
    return name;
}

static const char *add_input(sample_scan *body, const char *role)
{
    return declare(body->carry, &body->inputs, pf_patch_name(body->carry->patch, role));
}

/* Steps past a sample's length were not run, and their outputs were zeros. */
static const char *pad_to_full_length(sample_scan *body, const char *steps)
{
    pf_carry *carry = body->carry;
    const char *sequence = body->inputs.items[body->inputs.count - 1]->name;
    const char *shape = PF_CARRY_ADD(carry, "Shape", "shape", sequence);
    const char *full = PF_CARRY_ADD(carry, "Gather", "full_length", shape, body->zero);
    const char *missing = PF_CARRY_ADD(carry, "Sub", "missing", full, body->length);
    Onnx__NodeProto *pads = PF_PATCH_ADD(carry->patch, "Concat", "pads", body->zero, missing);
    pf_attribute_set_int(carry->arena, pads, "axis", 0);
    return PF_CARRY_ADD(carry, "Pad", "pad", steps, pads->output[0], NULL, body->zero);
}

static void add_inner_scan(sample_scan *body, size_t operands, size_t states)
{
    pf_carry *carry = body->carry;
    const Onnx__NodeProto *old = carry->original->proto;
    const char **inputs = PF_NEW_ARRAY(carry->arena, const char *, operands);
    for (size_t i = 0; i < operands; i++) {
        inputs[i] = add_input(body, i < states ? "state" : "sequence");
        if (i >= states && body->length)
            inputs[i] = PF_CARRY_ADD(carry, "Slice", "cut", inputs[i], body->zero, body->length);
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
    reserve_names(patch->position->scope->graph, graph);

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

bool pf_upgrade_scan(pf_carry *carry)
{
    Onnx__NodeProto *node = carry->node;
    const Onnx__AttributeProto *old_body = pf_attribute_find(node, "body");
    int64_t sequences = pf_attribute_int(node, "num_scan_inputs", 0);
    if (!old_body || !old_body->g || sequences < 1 || (uint64_t)sequences >= node->n_input)
        return pf_carry_refuse(carry, "it lacks a body or its scan inputs");
    if (!has_room_to_nest(carry->original))
        return pf_carry_refuse(carry, "its subgraphs would be nested too deeply");

    size_t operands = node->n_input - 1;
    sample_scan body = {.carry = carry};
    if (*node->input[0]) {
        body.zero = PF_CARRY_INTS(carry, "zero", 0);
        body.length =
            PF_CARRY_ADD(carry, "Unsqueeze", "list_length", add_input(&body, "length"), body.zero);
    } else {
        node->input++;
        node->n_input--;
    }
    add_inner_scan(&body, operands, operands - (size_t)sequences);
    pf_attribute_put(carry->arena, node, finish_body(&body));
    pf_attribute_set_int(carry->arena, node, "num_scan_inputs", (int64_t)node->n_input);
    pf_attribute_remove(carry->arena, node, "directions");
    carry->in_place = true;
    return true;
}
