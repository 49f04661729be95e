#include "prove/prove.h"

#include <inttypes.h>
#include <math.h>

#include "prove/sweep.h"

typedef struct quantization {
    double scale, zero;
} quantization;

static pf_operation *add_number(pf_evaluator *evaluator, double value)
{
    pf_operation *step = pf_operation_add(evaluator, &pf_input_rule, NULL, NULL, 0);
    step->uniform = true;
    step->value = value;
    return step;
}

/* Nodes cannot depend on a parameter that is only known at run time, so any value stands for it. */
static double read_parameter(pf_evaluator *evaluator, const pf_value *value, double stand_in)
{
    pf_constant constant;
    if (pf_constant_of(value, 1, evaluator->arena, &constant) && constant.count == 1)
        return pf_constant_real(&constant, 0);
    const pf_operation *earlier = pf_map_get(&evaluator->steps_by_name, value->name);
    if (earlier)
        return earlier->value;
    pf_operation_bind(evaluator, value->name, add_number(evaluator, stand_in));
    return stand_in;
}

/* The scale at `slot`, and the zero point after it. */
static quantization read_quantization(pf_evaluator *evaluator, const pf_node *node, size_t slot)
{
    const pf_value *scale = pf_node_input(node, slot), *zero = pf_node_input(node, slot + 1);
    double unique = (double)evaluator->steps.count;
    quantization read = {.scale = 1};
    if (scale)
        read.scale = read_parameter(evaluator, scale, 0.37 + unique);
    if (zero)
        read.zero = read_parameter(evaluator, zero, 3 + unique);
    return read;
}

static pf_operation *add_affine(pf_evaluator *evaluator, const pf_semantics *rule,
                                pf_operation *operand, quantization by)
{
    pf_operation *inputs[] = {operand, add_number(evaluator, by.scale),
                              add_number(evaluator, by.zero)};
    return pf_operation_add(evaluator, rule, NULL, inputs, PF_COUNT(inputs));
}

/* Squeeze or Unsqueeze of the batch dimension. */
static pf_operation *add_batch_change(pf_evaluator *evaluator, const char *op_type,
                                      pf_operation *operand)
{
    Onnx__NodeProto *node = PF_NEW(evaluator->arena, Onnx__NodeProto);
    onnx__node_proto__init(node);
    node->op_type = (char *)op_type;
    node->name = "of the batch";
    pf_attribute_set_ints(evaluator->arena, node, "axes", &(int64_t){0}, 1);
    return pf_operation_add(evaluator, pf_semantics_of(node), node, &operand, 1);
}

/* An output size that the model computes is tried at one value, another for each source. */
static bool bind_counts(pf_evaluator *evaluator, const pf_pool *pool, pf_intent *intent)
{
    static const int64_t counts[PF_MAX_AXES] = {3, 4, 5};
    bool any = false;
    for (size_t i = 0; i < intent->rank && i < PF_MAX_AXES; i++) {
        const pf_count_source *source = &pool->counts[i];
        if (!source->tensor)
            continue;
        size_t first = 0;
        while (first < i && !pf_equal(pool->counts[first].tensor, source->tensor))
            first++;
        intent->axes[i].adaptive = counts[source->is_list ? i : first];
        const pf_ints dims = {&(int64_t){(int64_t)intent->rank}, source->is_list};
        pf_operation *step = pf_operation_add(evaluator, &pf_constant_rule, NULL, NULL, 0);
        pf_constant_of_tensor(evaluator->scope->graph->model,
                              pf_tensor_of_ints(evaluator->arena, PF_INT64, dims,
                                                source->is_list ? counts : &counts[first]),
                              PF_MAX_AXES, evaluator->arena, &step->as.constant);
        pf_operation_bind(evaluator, source->tensor, step);
        any = true;
    }
    return any;
}

/* Pad's attribute holds no number below that of a float, so doubles are taken to stay above it. */
static double lowest_of(int32_t element)
{
    return element == PF_UINT16  ? 0
           : element == PF_INT16 ? INT16_MIN
                                 : pf_element_lowest(element == PF_DOUBLE ? PF_FLOAT : element);
}

/* The definition speaks of real numbers. A quantized pool's input is those numbers, quantized. */
static void bind_input(pf_comparison *comparison, const pf_pool *pool, const pf_ends *ends)
{
    pf_evaluator *evaluator = comparison->evaluator;
    const pf_operand *operand = &pool->operand;
    pf_operation *input = evaluator->input;
    input->element = operand->element;
    evaluator->quantized = pool->dequantize || pool->op == PF_OP_QLINEAR_AVERAGE_POOL;
    quantization by = {1, 0};
    if (evaluator->quantized) {
        input->element = pool->dequantize ? pool->dequantized_element : PF_FLOAT;
        by = read_quantization(evaluator, pool->dequantize ? pool->dequantize : pool->node, 1);
        input = add_affine(evaluator, &pf_quantize_rule, input, by);
        if (pool->quantize)
            read_quantization(evaluator, pool->quantize, 1);
    }
    pf_operation_bind(evaluator, ends->input,
                      pool->unbatched ? add_batch_change(evaluator, "Squeeze", input) : input);

    double lowest = lowest_of(operand->element);
    comparison->nothing = by.scale * lowest - by.zero * by.scale;
    evaluator->lowest = operand->non_negative ? -by.zero * by.scale : comparison->nothing;
    /* Integers often hold their lowest value, and then tie with padding. */
    bool integers = operand->element && !pf_element_is_real(operand->element);
    double cold = integers || operand->non_negative ? evaluator->lowest : -3;
    evaluator->example =
        (pf_example){.cold = cold, .hot = cold + by.scale, .high = cold + 2 * by.scale};
}

static pf_operation *find_output(pf_evaluator *evaluator, const pf_pool *pool, const char *name)
{
    pf_operation *step = pf_operation_find(evaluator, name);
    return step && pool->unbatched ? add_batch_change(evaluator, "Unsqueeze", step) : step;
}

static bool find_outputs(pf_comparison *comparison, const pf_pool *pool, const pf_ends *ends)
{
    pf_evaluator *evaluator = comparison->evaluator;
    bool gives_integers = pool->op == PF_OP_QLINEAR_AVERAGE_POOL;
    quantization by =
        gives_integers ? read_quantization(evaluator, pool->node, 3) : (quantization){0};
    pf_operation *values = find_output(evaluator, pool, ends->output);
    if (!values)
        return false;
    comparison->values =
        gives_integers ? add_affine(evaluator, &pf_dequantize_rule, values, by) : values;
    comparison->indices = ends->indices ? find_output(evaluator, pool, ends->indices) : NULL;
    return comparison->indices || !ends->indices;
}

static const char *sweep(pf_comparison *comparison, const pf_pool *pool, const bool *relies_on)
{
    const pf_operand *operand = &pool->operand;
    size_t rank = comparison->definition.rank;
    int64_t sizes[PF_MAX_AXES + 2];
    for (size_t i = 0, axis = 0; i < rank; i++) {
        bool pooled = comparison->definition.dims[i].pooled;
        sizes[i] = pooled ? operand->sizes[axis] : i == 0 ? operand->batch : operand->channels;
        if (sizes[i] < 1 || sizes[i] > PF_MAX_SIZE || (pooled && !relies_on[axis]))
            comparison->evaluator->dynamic |= 1U << i;
        axis += pooled;
    }
    return pf_sweep(comparison, sizes);
}

static const char *describe_failure(const pf_evaluator *evaluator, pf_arena *arena)
{
    const pf_operation *input = evaluator->input;
    pf_text text = {.arena = arena};
    for (size_t i = 0; !evaluator->undecided && i < input->rank; i++)
        pf_text_format(&text, "%s%" PRId64 "%s", i == 0 ? "at input size " : "x",
                       input->dims[i].size, i + 1 == input->rank ? ", " : "");
    pf_text_add(&text, evaluator->failure);
    return pf_text_string(&text);
}

pf_proof pf_prove_nodes(const pf_scope *scope, const pf_patch *patch, const pf_ends *ends,
                        const pf_pool *pool, const bool *relies_on, pf_arena *arena)
{
    pf_arena *scratch = pf_arena_child(arena);
    pf_intent intent = pool->intent;
    pf_comparison comparison = {
        .evaluator = pf_evaluator_new(scope, patch, scratch),
        .scratch = pf_arena_child(scratch),
    };
    bool counted = bind_counts(comparison.evaluator, pool, &intent);
    comparison.definition = pf_define(&intent, pool->operand.channels_last);
    bind_input(&comparison, pool, ends);
    const char *claim =
        find_outputs(&comparison, pool, ends) ? sweep(&comparison, pool, relies_on) : NULL;
    pf_proof proof = {
        .holds = claim != NULL,
        .undecided = comparison.evaluator->undecided,
        .text = claim ? pf_format(arena, "%s%s", claim, counted ? ", for one output size" : "")
                      : describe_failure(comparison.evaluator, arena),
    };
    pf_arena_free(scratch);
    return proof;
}

pf_proof pf_prove_patch(const pf_patch *patch, const pf_pool *pool, const bool *relies_on,
                        pf_arena *arena)
{
    const pf_ends ends = {pool->input->name, pool->output->name,
                          pool->indices ? pool->indices->name : NULL};
    return pf_prove_nodes(patch->scope, patch, &ends, pool, relies_on, arena);
}

bool pf_prover_reads(const pf_node *node)
{
    return node && !node->callee && pf_semantics_of(node->proto);
}
