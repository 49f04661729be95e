#include "target/work.h"

#include "op/read.h"
#include "shape/declare.h"
#include "shape/type.h"
#include "target/idiom.h"
#include "target/operand.h"

enum {
    MAX_STEPS = 64,     /* back through arithmetic on sizes */
    MAX_INDICES = 4096, /* that are searched */
    MAX_NEAR = 64,      /* nodes among which a layer is sought */
};

static bool is_data(const pf_value *value, int *steps)
{
    if (!value || pf_value_is_constant(value))
        return false;
    const pf_node *source = value->producer;
    if (pf_node_is(source, "DequantizeLinear"))
        return !pf_value_is_constant(pf_node_input(source, 0));
    if (pf_node_is(source, "CastLike") && pf_value_is_constant(pf_node_input(source, 0)))
        return false; /* of its second input it reads only the type */
    /* Sizes have items, but so has a short fed vector, once it is joined with a constant. */
    bool is_list =
        value->type && value->type->items && !pf_element_is_real(pf_value_element(value));
    if (!source || source->subscopes.count > 0 || ++*steps > MAX_STEPS)
        return !is_list;
    if (pf_value_rank(value) > 1 && !is_list)
        return true;
    if (pf_node_is(source, "Shape") || pf_node_is(source, "Size"))
        return false;
    for (size_t i = 0; i < source->proto->n_input; i++)
        if (is_data(source->inputs[i], steps))
            return true;
    return false;
}

pf_data_inputs pf_data_inputs_of(const pf_node *node)
{
    pf_data_inputs data = {0};
    if (pf_value_is_constant(pf_node_output(node, 0)))
        return data;
    for (size_t i = 0; i < node->proto->n_input; i++)
        if (is_data(node->inputs[i], &(int){0}))
            data = (pf_data_inputs){true, data.any ? data.first : i, i};
    data.any |= node->subscopes.count > 0;
    return data;
}

static bool comes_from_dynamic_shape(const pf_value *value, int *steps)
{
    const pf_node *source = pf_value_producer(value);
    if (!source || ++*steps > MAX_STEPS)
        return false;
    if (pf_node_is(source, "Shape") && !pf_value_is_constant(value))
        return !pf_serves_resize_like(source);
    if (pf_node_is(source, "Shape") && !pf_value_is_constant(pf_node_input(source, 0)))
        return false;
    for (size_t i = 0; i < source->proto->n_input; i++)
        if (comes_from_dynamic_shape(source->inputs[i], steps))
            return true;
    return false;
}

bool pf_reads_static_size(const pf_node *node)
{
    for (size_t i = 0; i < node->proto->n_input; i++)
        if (pf_value_is_constant(node->inputs[i]) &&
            comes_from_dynamic_shape(node->inputs[i], &(int){0}))
            return true;
    return false;
}

/* Empty if it has none, or only a run can tell them. */
static pf_ints axes_of(const pf_node *node, pf_arena *arena)
{
    const pf_schema *schema = pf_node_schema(node);
    pf_ints axes = {0};
    if (pf_schema_attribute(schema, "axis"))
        return (pf_ints){pf_copy(arena, &(int64_t){pf_read_int(node, "axis")}, 1, sizeof(int64_t)),
                         1};
    const char *name = pf_schema_slot(schema, "axis") != SIZE_MAX ? "axis" : "axes";
    return schema && pf_read_ints(node, name, arena, &axes) ? axes : (pf_ints){0};
}

/* Of the tensor whose axes are counted. */
static int64_t counted_rank(const pf_node *node)
{
    bool adds = pf_node_is(node, "Unsqueeze") || pf_node_is(node, "OneHot");
    return pf_value_rank(adds ? pf_node_output(node, 0) : pf_node_input(node, 0));
}

const char *pf_axes_word(const pf_node *node, pf_arena *arena)
{
    const pf_ints axes = axes_of(node, arena);
    int64_t rank = counted_rank(node);
    if (axes.count == 0 || rank == PF_UNKNOWN)
        return "none";
    if (axes.count > 1)
        return (int64_t)axes.count == rank ? "all" : "several";
    int64_t axis = axes.items[0] < 0 ? axes.items[0] + rank : axes.items[0];
    return axis == rank - 1 ? "last" : axis == 0 ? "batch" : axis == 1 ? "channels" : "inner";
}

bool pf_moves_batch(const pf_node *node, pf_arena *arena)
{
    const pf_value *input = pf_node_input(node, 0), *output = pf_node_output(node, 0);
    int64_t rank = counted_rank(node);
    if (rank < 1 || pf_value_is_constant(input))
        return false;
    if (pf_node_is(node, "Transpose")) {
        const pf_ints order = pf_attribute_ints(node->proto, "perm");
        return order.count == 0 || order.items[0] != 0;
    }
    return pf_lists_axis(axes_of(node, arena), 0, (size_t)rank) ||
           pf_value_size(input, 0) != pf_value_size(output, 0);
}

static bool is_layer(const pf_node *node)
{
    static const char *const layers[] = {"Conv",
                                         "ConvTranspose",
                                         "DepthToSpace",
                                         "GlobalMaxPool",
                                         "GlobalAveragePool",
                                         "GridSample",
                                         "LRN",
                                         "Resize",
                                         NULL};
    if (pf_node_is(node, "Gemm")) /* a Linear */
        return pf_value_is_constant(pf_node_input(node, 1)) && pf_node_input(node, 2);
    return pf_node_is_one_of(node, layers) || pf_operator_of(node->proto) != PF_OP_NONE ||
           strstr(pf_or_empty(node->proto->op_type), "Normalization");
}

typedef struct neighbourhood {
    const pf_node *nodes[MAX_NEAR];
    size_t count;
} neighbourhood;

static void add_node(neighbourhood *near, const pf_node *node)
{
    for (size_t i = 0; i < near->count; i++)
        if (near->nodes[i] == node)
            return;
    if (node && near->count < MAX_NEAR)
        near->nodes[near->count++] = node;
}

/* Those that write and read the tensor, if its first axis is that of the node's result or data. */
static void add_neighbours(neighbourhood *near, const pf_node *node, const pf_value *value)
{
    bool is_first_data = value == pf_node_input(node, pf_data_inputs_of(node).first);
    bool is_broadcast = pf_value_size(value, 0) != pf_value_size(pf_node_output(node, 0), 0);
    if (!value || pf_value_rank(value) < 2 || pf_value_is_constant(value) ||
        (is_broadcast && !is_first_data))
        return;
    add_node(near, value->producer);
    for (size_t i = 0; i < value->users.count && i < MAX_NEAR; i++)
        add_node(near, value->users.items[i]);
}

bool pf_is_batched(const pf_node *node, pf_arena *arena)
{
    neighbourhood near = {{node}, 1};
    for (size_t i = 0; i < near.count; i++) {
        const pf_node *each = near.nodes[i];
        if (is_layer(each))
            return true;
        if (each != node && pf_moves_batch(each, arena))
            continue;
        for (size_t j = 0; j < each->proto->n_input; j++)
            add_neighbours(&near, each, each->inputs[j]);
        for (size_t j = 0; j < each->proto->n_output; j++)
            add_neighbours(&near, each, each->outputs[j]);
    }
    return false;
}

bool pf_is_empty_data(const pf_value *value)
{
    /* Inference takes an input's declared 0 for any size. */
    const Onnx__TensorShapeProto *declared = value ? pf_declared_shape(value->as_input) : NULL;
    int64_t stated;
    for (size_t i = 0; declared && i < declared->n_dim; i++)
        if (pf_declared_size(declared->dim[i], &stated) && stated == 0)
            return !value->initializer;
    for (int64_t i = 0; i < pf_value_rank(value); i++)
        if (pf_value_size(value, (size_t)i) == 0)
            return !pf_value_is_constant(value);
    return false;
}

bool pf_has_negative_index(const pf_node *node, pf_arena *arena)
{
    pf_constant indices;
    if (!pf_constant_of(pf_read_input(node, "indices"), MAX_INDICES, arena, &indices))
        return false;
    for (size_t i = 0; i < indices.count; i++)
        if (pf_constant_int(&indices, i) < 0)
            return true;
    return false;
}
