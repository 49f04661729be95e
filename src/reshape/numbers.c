#include "reshape/numbers.h"

#include <math.h>

#include "recognise/fx.h"
#include "recognise/source.h"
#include "shape/infer.h"
#include "shape/type.h"

enum {
    LARGEST_SMALL_DIVISOR = 4,
    HARD_SIGMOID_RANGE = 6,
    SMALLEST_HEAD_ROOT = 4,
    LOOK_BACK = 2,
    MAX_SIBLINGS = 64,
};

bool pf_read_whole(double value, int64_t *whole)
{
    *whole = value >= 2 && value <= (double)PF_MAX_SIZE ? llrint(value) : 0;
    return *whole > 0 && fabs(value - (double)*whole) <= 2e-7 * value;
}

static bool follows(const pf_value *value, const char *op_type, int steps)
{
    const pf_node *node = pf_value_producer(value);
    if (!node || steps == 0)
        return false;
    return pf_node_is(node, op_type) || follows(pf_node_input(node, 0), op_type, steps - 1) ||
           (pf_node_is(node, "Mul") && follows(pf_node_input(node, 1), op_type, steps - 1));
}

bool pf_is_usual_divisor(const pf_node *node, const pf_value *data, int64_t divisor,
                         pf_arena *arena)
{
    /* Powers of ten, the ranges of pixels and samples, and sampling rates. */
    static const int64_t scales[] = {10,    100,  1000,  10000, 127,   255,   32767, 32768,
                                     65535, 8000, 16000, 22050, 24000, 44100, 48000};
    for (size_t i = 0; i < PF_COUNT(scales); i++)
        if (divisor == scales[i])
            return true;
    return divisor <= LARGEST_SMALL_DIVISOR || divisor == HARD_SIGMOID_RANGE ||
           pf_has_literal_use(node, data, divisor, arena);
}

/* The root of a head's width, on the scores or on what they are made of. */
static bool scales_attention(const pf_node *node, const pf_value *data, int64_t number)
{
    const pf_node *product = pf_value_producer(data);
    bool is_scores = pf_node_is(product, "MatMul");
    const pf_value *rows = is_scores ? pf_node_input(product, 0) : data;
    const pf_type *type = rows ? rows->type : NULL;
    bool may_be_image = !is_scores && pf_node_is(node, "Div") && type && type->rank == 4;
    return type && type->rank > 1 && !may_be_image && number >= SMALLEST_HEAD_ROOT &&
           number <= PF_MAX_EXTENT && pf_dim_is(type->dims[type->rank - 1], number * number);
}

bool pf_has_literal_use(const pf_node *node, const pf_value *data, int64_t number, pf_arena *arena)
{
    return (number == HARD_SIGMOID_RANGE && follows(data, "Clip", LOOK_BACK)) ||
           (pf_node_is(pf_value_only_user(pf_node_output(node, 0)), "Softmax") &&
            (follows(data, "MatMul", 1) || follows(data, "Einsum", 1))) ||
           scales_attention(node, data, number) || pf_source_spells(node, number, arena);
}

/* TorchScript writes ceil_mode on every pool but those that it makes of adaptive ones. */
bool pf_lost_its_adaptive_layer(const pf_site *site)
{
    const pf_node *node = site->pool.node;
    const Onnx__ModelProto *model = node->scope->graph->model->proto;
    pf_kind kind = site->pool.intent.kind;
    if (site->origin != PF_ORIGIN_PLAIN || pf_fx_call(node) || kind == PF_LP ||
        !pf_equal(model->producer_name, "pytorch") || !*pf_or_empty(model->producer_version) ||
        pf_attribute_find(node->proto, "ceil_mode"))
        return false;
    /* return_indices exports to a second pool of 1x1, whose values nothing reads. */
    if (!pf_value_is_used(site->pool.output))
        return false;
    return kind == PF_AVERAGE
               ? !pf_attribute_find(node->proto, "pads")
               : node->scope->opset >= 10 && !pf_attribute_find(node->proto, "dilations");
}

bool pf_is_in_a_pyramid(const pf_pool *pool)
{
    const pf_nodes *users = &pool->input->users;
    for (size_t i = 0; i < users->count && i < MAX_SIBLINGS; i++) {
        pf_ints kernel = pf_attribute_ints(users->items[i]->proto, "kernel_shape");
        pf_ints strides = pf_attribute_ints(users->items[i]->proto, "strides");
        if (pf_operator_of(users->items[i]->proto) == pool->op && kernel.count > 0 &&
            strides.count > 0 && kernel.items[0] == strides.items[0] &&
            kernel.items[0] != pool->intent.axes[0].kernel)
            return true;
    }
    return false;
}

/* A tool may have replaced the producer, but seldom renames the nodes. */
bool pf_was_traced(const pf_graph *graph)
{
    const pf_node *last = graph->main->last;
    return pf_equal(graph->model->proto->producer_name, "pytorch") ||
           (last && (pf_is_from_dynamo(last) || pf_starts_with(last->proto->name, "/")));
}
