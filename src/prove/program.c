/* Turns the nodes that compute a name into steps, and shapes them. */
#include "prove/evaluator.h"

enum {
    MAX_DEPTH = 160, /* bounds the recursion */
    MAX_CONSTANT_CELLS = 1 << 26,
};

static bool fail(pf_evaluator *evaluator, const Onnx__NodeProto *node, bool undecided,
                 const char *format, va_list arguments) PF_PRINTF(4, 0);

static bool fail(pf_evaluator *evaluator, const Onnx__NodeProto *node, bool undecided,
                 const char *format, va_list arguments)
{
    pf_text text = {.arena = evaluator->arena};
    if (node)
        pf_text_format(&text, "%s %s ", pf_or_empty(node->op_type),
                       *pf_or_empty(node->name) ? node->name : node->output[0]);
    pf_text_vformat(&text, format, arguments);
    evaluator->failure = pf_text_string(&text);
    evaluator->undecided = undecided;
    return false;
}

bool pf_refute(pf_evaluator *evaluator, const Onnx__NodeProto *node, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(evaluator, node, false, format, arguments);
    va_end(arguments);
    return false;
}

bool pf_give_up(pf_evaluator *evaluator, const Onnx__NodeProto *node, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(evaluator, node, true, format, arguments);
    va_end(arguments);
    return false;
}

/* What gives a name its value: a node's output, or a constant. */
typedef struct definition {
    const Onnx__NodeProto *node;
    size_t slot;
    const Onnx__TensorProto *tensor;
} definition;

static void define(pf_evaluator *evaluator, const char *name, definition meaning)
{
    *pf_map_slot(evaluator->arena, &evaluator->definitions, name) =
        pf_copy(evaluator->arena, &meaning, 1, sizeof meaning);
}

pf_evaluator *pf_evaluator_new(const pf_scope *scope, const pf_patch *patch, pf_arena *arena)
{
    pf_evaluator *evaluator = PF_NEW(arena, pf_evaluator);
    *evaluator = (pf_evaluator){.arena = arena, .scope = scope, .patch = patch, .fuel = PF_FUEL};
    for (size_t i = 0; patch && i < patch->nodes.count; i++) {
        const Onnx__NodeProto *node = patch->nodes.items[i];
        for (size_t slot = 0; slot < node->n_output; slot++)
            define(evaluator, node->output[slot], (definition){.node = node, .slot = slot});
    }
    for (size_t i = 0; patch && i < patch->constants.count; i++) {
        const Onnx__TensorProto *tensor = patch->constants.items[i];
        define(evaluator, tensor->name, (definition){.tensor = tensor});
    }
    evaluator->input = pf_operation_add(evaluator, &pf_input_rule, NULL, NULL, 0);
    evaluator->input->sized = true;
    evaluator->input->symbolic = true;
    return evaluator;
}

pf_operation *pf_operation_add(pf_evaluator *evaluator, const pf_semantics *rule,
                               const Onnx__NodeProto *node, pf_operation *const *inputs,
                               size_t input_count)
{
    pf_operation *step = PF_NEW(evaluator->arena, pf_operation);
    step->rule = rule;
    step->memo = PF_NEW(evaluator->arena, pf_memo);
    step->node = node;
    step->input_count = input_count;
    step->inputs = pf_copy(evaluator->arena, inputs, input_count, sizeof(pf_operation *));
    for (size_t i = 0; i < input_count; i++) {
        step->sized |= inputs[i] && inputs[i]->sized;
        if (inputs[i] && inputs[i]->depth >= step->depth)
            step->depth = inputs[i]->depth + 1;
    }
    PF_PUSH(evaluator->arena, &evaluator->steps, step);
    return step;
}

void pf_operation_bind(pf_evaluator *evaluator, const char *name, pf_operation *step)
{
    *pf_map_slot(evaluator->arena, &evaluator->steps_by_name, name) = step;
}

const pf_semantics *pf_semantics_of(const Onnx__NodeProto *node)
{
    static const pf_semantics *const lists[] = {pf_window_rules, pf_move_rules, pf_arithmetic_rules,
                                                pf_source_rules, pf_reshape_rules};
    bool contributed =
        pf_equal(node->op_type, "QLinearAveragePool") || pf_equal(node->op_type, "NhwcMaxPool");
    bool quantizes =
        pf_equal(node->op_type, "QuantizeLinear") || pf_equal(node->op_type, "DequantizeLinear");
    if (pf_equal(node->domain, "com.microsoft")
            ? !contributed && !quantizes
            : contributed || !pf_is_standard_domain(node->domain))
        return NULL;
    if (quantizes)
        return node->op_type[0] == 'Q' ? &pf_quantize_rule : &pf_dequantize_rule;
    for (size_t i = 0; i < PF_COUNT(lists); i++)
        for (const pf_semantics *rule = lists[i]; rule->op_type; rule++)
            if (pf_equal(node->op_type, rule->op_type))
                return rule;
    return NULL;
}

/* QLinearAveragePool is three steps: from integers, the average, and back. */
static pf_operation *add_quantized_average(pf_evaluator *evaluator, const pf_semantics *rule,
                                           const Onnx__NodeProto *node, pf_operation *const *inputs)
{
    pf_operation *real = pf_operation_add(evaluator, &pf_dequantize_rule, node, inputs, 3);
    pf_operation *average = pf_operation_add(evaluator, rule, node, &real, 1);
    pf_operation *back[] = {average, inputs[3], node->n_input > 4 ? inputs[4] : NULL};
    return pf_operation_add(evaluator, &pf_quantize_rule, node, back, PF_COUNT(back));
}

static pf_operation *find(pf_evaluator *evaluator, const char *name, size_t depth);

static bool find_inputs(pf_evaluator *evaluator, const pf_semantics *rule,
                        const Onnx__NodeProto *node, pf_operation **inputs, size_t depth)
{
    if (!pf_check_signature(evaluator, rule, node))
        return false;
    for (size_t i = 0; i < node->n_input; i++) {
        if (!*node->input[i] && (i < rule->operands || i == 0 || i + 1 == rule->inputs))
            return pf_refute(evaluator, node, "lacks an input");
        if (!*node->input[i])
            continue;
        inputs[i] = find(evaluator, node->input[i], depth + 1);
        if (!inputs[i])
            return false;
        if (depth + inputs[i]->depth > MAX_DEPTH)
            return pf_give_up(evaluator, node, "ends too long a chain of nodes");
    }
    return true;
}

static pf_operation *add_node(pf_evaluator *evaluator, const Onnx__NodeProto *node, size_t slot,
                              size_t depth)
{
    const pf_semantics *rule = pf_semantics_of(node);
    const char *obstacle = depth > MAX_DEPTH ? "lies in a cycle, or in too long a chain of nodes"
                           : !rule || (slot > 0 && !pf_equal(node->op_type, "MaxPool"))
                               ? "is not among the operators that the proof can follow"
                           : pf_has_references(node) ? "has attributes that are references"
                                                     : NULL;
    if (obstacle) {
        pf_give_up(evaluator, node, "%s", obstacle);
        return NULL;
    }
    pf_operation **inputs = PF_NEW_ARRAY(evaluator->arena, pf_operation *, node->n_input);
    if (!find_inputs(evaluator, rule, node, inputs, depth))
        return NULL;
    if (pf_equal(node->op_type, "QLinearAveragePool"))
        return add_quantized_average(evaluator, rule, node, inputs);
    pf_operation *step = pf_operation_add(evaluator, rule, node, inputs, node->n_input);
    step->slot = slot;
    return step;
}

static pf_operation *add_name(pf_evaluator *evaluator, const char *name, size_t depth)
{
    const definition *patched = pf_map_get(&evaluator->definitions, name);
    if (patched && patched->node)
        return add_node(evaluator, patched->node, patched->slot, depth);

    const pf_value *value = patched ? NULL : pf_scope_find(evaluator->scope, name);
    const pf_node *producer = pf_value_producer(value);
    if (producer && !producer->callee && !pf_node_is(producer, "Constant"))
        return add_node(evaluator, producer->proto, value->slot, depth);

    pf_constant constant;
    bool known = patched ? pf_constant_of_tensor(evaluator->scope->graph->model, patched->tensor,
                                                 MAX_CONSTANT_CELLS, evaluator->arena, &constant)
                         : pf_constant_of(value, MAX_CONSTANT_CELLS, evaluator->arena, &constant);
    if (!known || constant.rank > PF_BOX_DIMS) {
        pf_give_up(evaluator, NULL,
                   "the nodes read %s, which is neither the pool's input nor a "
                   "constant that can be read",
                   name);
        return NULL;
    }
    pf_operation *step = pf_operation_add(evaluator, &pf_constant_rule, NULL, NULL, 0);
    step->as.constant = constant;
    return step;
}

static pf_operation *find(pf_evaluator *evaluator, const char *name, size_t depth)
{
    pf_operation *step = pf_map_get(&evaluator->steps_by_name, name);
    if (!step) {
        step = add_name(evaluator, name, depth);
        pf_operation_bind(evaluator, name, step);
    }
    return step;
}

pf_operation *pf_operation_find(pf_evaluator *evaluator, const char *name)
{
    return find(evaluator, name, 0);
}

static void inherit(pf_operation *step)
{
    const pf_operation *first = step->inputs[0];
    step->element = first->element;
    step->rank = first->rank;
    memcpy(step->dims, first->dims, first->rank * sizeof(pf_tracked_dim));
    step->symbolic = step->tangled = step->uniform = false;
    step->lost = step->shape_lost = 0;
    step->by_example = NULL;
    step->base = NULL;
    for (size_t i = 0; i < step->input_count && i < step->rule->operands; i++) {
        const pf_operation *operand = step->inputs[i];
        step->symbolic |= operand->symbolic;
        step->tangled |= operand->tangled;
        step->lost |= operand->lost;
        step->shape_lost |= operand->shape_lost;
        step->by_example = step->by_example ? step->by_example : operand->by_example;
    }
}

static bool shape(pf_evaluator *evaluator, pf_operation *step)
{
    if (step->input_count > 0)
        inherit(step);
    if (!pf_spend(evaluator, (int64_t)step->input_count + 4) || !step->rule->shape(evaluator, step))
        return false;
    step->symbolic &= !step->by_example;
    step->lost |= step->shape_lost;
    bool one_cell = true;
    for (size_t i = 0; i < step->rank; i++) {
        pf_tracked_dim *dim = &step->dims[i];
        if (dim->size > PF_MAX_SIZE)
            return pf_give_up(evaluator, step->node, "gives too large a tensor");
        if (dim->size < 0 || (dim->size == 0 && dim->follows))
            return pf_refute(evaluator, step->node, "gives an empty tensor");
        dim->before = pf_min(dim->before, PF_MAX_SIZE);
        dim->after = pf_min(dim->after, PF_MAX_SIZE);
        one_cell &= dim->size == 1;
    }
    step->tangled &= step->symbolic || !one_cell;
    return true;
}

bool pf_evaluator_shape(pf_evaluator *evaluator)
{
    /* What does not depend on the input's size is shaped once, and then leaves the list. */
    size_t kept = 0;
    for (size_t i = 0; i < evaluator->steps.count; i++) {
        pf_operation *step = evaluator->steps.items[i];
        if (!shape(evaluator, step))
            return false;
        if (step->sized)
            evaluator->steps.items[kept++] = step;
    }
    evaluator->steps.count = kept;
    return true;
}
