/* The walk over a model that gives each value its type. */
#include "shape/infer.h"

#include "shape/inference.h"

/* Calls and loops visit a node many times. These keep the whole linear in the size of the file. */
enum {
    VISITS_PER_NODE = 8,
    SPARE_VISITS = 200000,
};

static const Onnx__ValueInfoProto *declaration_of(const pf_value *value)
{
    return pf_declared_shape(value->as_output) || !value->as_info ? value->as_output
                                                                  : value->as_info;
}

/* Sizes declared after an unknown operator are believed only where those before it check out. An
 * input of the graph proves nothing, since some tools overwrite just its sizes. */
static bool declarations_are_credible(const pf_step *step)
{
    if (step->understood || step->inference->observer || step->inference->stale ||
        step->node->scope != step->inference->graph->main || step->node->subscopes.count > 0)
        return false;
    bool confirmed = false;
    for (size_t i = 0; i < step->proto->n_input; i++) {
        const pf_value *input = step->node->inputs[i];
        if (!input || (input->initializer && !pf_value_is_overridable(input)) ||
            pf_node_is(input->producer, "Constant"))
            continue;
        if (!input->producer || !pf_type_is_static(step->inputs[i]) ||
            !pf_type_is_static(pf_type_declared(step->algebra, declaration_of(input))))
            return false;
        confirmed = true;
    }
    return confirmed;
}

static const pf_type *complete_from_declaration(pf_step *step, const pf_value *value,
                                                const pf_type *type, bool credible)
{
    const Onnx__ValueInfoProto *info = declaration_of(value);
    if (info && pf_type_contradicts(type, info))
        step->inference->stale = true;
    if (!info || (type->ranked && type->element) || type->parts)
        return type;
    const pf_type *declared = pf_type_declared(step->algebra, info);
    int32_t element = type->element ? type->element : declared->element;
    if (type->ranked || !declared->ranked)
        return pf_type_like(step->algebra, type, element);
    return pf_type_new(step->algebra, element, declared->rank, credible ? declared->dims : NULL);
}

static bool goes_by_intent(const pf_node *node)
{
    return node->proto->n_output == 1 && node->outputs[0] && node->outputs[0]->pool;
}

static void follow_intents(pf_step *step)
{
    for (size_t i = 0; i < step->proto->n_output; i++) {
        const pf_value *value = step->node->outputs[i];
        const pf_pool *pool = value ? value->pool : NULL;
        if (!pool)
            continue;
        const pf_type *input = pf_type_or_any(pool->input);
        int32_t element = value == pool->indices ? PF_INT64
                          : pool->dequantize     ? pool->dequantized_element
                                                 : input->element;
        step->conflict = NULL;
        step->outputs[i] =
            pf_pooled_type(step, &pool->intent, pool->operand.channels_last, input, element);
        step->understood = true;
    }
}

static void discard_negative_sizes(pf_step *step)
{
    for (size_t i = 0; i < step->proto->n_output; i++) {
        const pf_type *type = step->outputs[i];
        for (size_t axis = 0; type && axis < type->rank; axis++) {
            if (type->dims[axis].term || type->dims[axis].offset >= 0)
                continue;
            step->conflict = "its output would have a negative size";
            step->outputs[i] = pf_type_new(step->algebra, type->element, type->rank, NULL);
        }
    }
}

static void apply_rule(pf_step *step)
{
    pf_inference *inference = step->inference;
    const pf_observer *observer = inference->observer;
    const Onnx__NodeProto *bound =
        pf_has_references(step->proto) ? pf_bind_references(inference, step->proto) : step->proto;
    pf_rule *rule = !bound               ? NULL
                    : step->node->callee ? pf_rule_call
                                         : pf_rule_for(inference, bound);
    step->proto = bound ? bound : step->proto;
    step->understood = rule != NULL;
    if (observer && observer->before)
        observer->before(observer->context, step);
    if (rule && !(rule == pf_rule_pool && goes_by_intent(step->node)))
        rule(step);
    if (rule != pf_rule_if && rule != pf_rule_loop && rule != pf_rule_scan)
        pf_infer_subscopes_blindly(step);
    follow_intents(step);
    discard_negative_sizes(step);
    if (observer && observer->after)
        observer->after(observer->context, step);
}

/* Optimisers leave a DequantizeLinear of weights in place, to fuse it with what reads it. */
static bool is_folded(const pf_node *node)
{
    for (size_t i = 0; i < node->proto->n_input; i++)
        if (node->inputs[i] && !pf_value_is_constant(node->inputs[i]))
            return false;
    static const char *const kept[] = {"Random", "Bernoulli", "Multinomial", "DequantizeLinear"};
    for (size_t i = 0; i < PF_COUNT(kept); i++)
        if (pf_starts_with(node->proto->op_type, kept[i]))
            return false;
    return node->subscopes.count == 0 && !node->callee &&
           pf_is_standard_domain(node->proto->domain);
}

static void infer_node(pf_inference *inference, pf_node *node)
{
    const Onnx__NodeProto *proto = node->proto;
    const pf_type *few[16] = {0};
    size_t count = proto->n_input + proto->n_output;
    const pf_type **types =
        count <= PF_COUNT(few) ? few : PF_NEW_ARRAY(inference->scratch, const pf_type *, count);
    pf_step step = {.inference = inference,
                    .observer = inference->observer,
                    .algebra = inference->algebra,
                    .node = node,
                    .proto = proto,
                    .opset = node->scope->opset,
                    .inputs = types,
                    .outputs = types + proto->n_input,
                    .conditional = inference->conditionals > 0};
    for (size_t i = 0; i < proto->n_input; i++)
        step.inputs[i] = node->inputs[i] ? pf_type_or_any(node->inputs[i]) : NULL;
    inference->budget -= 1 + (int64_t)((count + proto->n_attribute) / 4);
    apply_rule(&step);
    if (step.conflict)
        inference->graph->sizes_in_doubt = true;

    bool credible = declarations_are_credible(&step), folded = is_folded(node);
    for (size_t i = 0; i < proto->n_output; i++) {
        if (!node->outputs[i])
            continue;
        node->outputs[i]->from_constants = folded;
        node->outputs[i]->type = complete_from_declaration(
            &step, node->outputs[i], step.outputs[i] ? step.outputs[i] : &pf_any_type, credible);
    }
}

static void remember(pf_inference *inference, pf_value *value)
{
    if (!value)
        return;
    const pf_type **joined = &inference->joined[value->id];
    const pf_type *type = pf_type_or_any(value);
    *joined = *joined ? pf_type_join(inference->algebra, *joined, type) : type;
}

static void recall(pf_inference *inference, pf_value *value)
{
    if (value && inference->joined[value->id])
        value->type = inference->joined[value->id];
}

static void forget(pf_inference *inference, pf_value *value)
{
    (void)inference;
    if (value)
        value->type = &pf_any_type;
}

static void each_value(pf_inference *inference, const pf_scope *scope,
                       void (*visit)(pf_inference *, pf_value *))
{
    for (size_t i = 0; i < scope->inputs.count; i++)
        visit(inference, scope->inputs.items[i]);
    PF_EACH_NODE(node, scope)
        for (size_t i = 0; i < node->proto->n_output; i++)
            visit(inference, node->outputs[i]);
}

static void visit_node(pf_inference *inference, pf_node *node)
{
    const pf_observer *observer = inference->observer;
    if (!observer || !observer->settle || !observer->settle(observer->context, node))
        infer_node(inference, node);
}

void pf_infer_scope(pf_inference *inference, pf_scope *scope)
{
    const pf_nodes *order = pf_map_get_bytes(&inference->orders, &scope, sizeof scope);
    inference->budget -= 1 + (int64_t)scope->inputs.count;
    inference->depth++;
    for (size_t i = 0; order && i < order->count; i++)
        visit_node(inference, order->items[i]);
    for (pf_node *node = order ? NULL : scope->first; node; node = node->next)
        visit_node(inference, node);
    inference->depth--;
    if (scope->root->function)
        each_value(inference, scope, remember);
}

static void type_initializer(pf_inference *inference, pf_value *value)
{
    if (value && value->initializer && !pf_value_is_overridable(value))
        value->type =
            pf_type_of_tensor(inference->algebra, inference->graph->model, value->initializer);
}

static bool prepare_scope(pf_inference *inference, pf_scope **scope, pf_error *error)
{
    /* Only a function's body may go unvisited. */
    if ((*scope)->root->function)
        each_value(inference, *scope, forget);
    const Onnx__GraphProto *proto = (*scope)->proto;
    for (size_t i = 0; proto && i < proto->n_initializer; i++)
        type_initializer(inference,
                         pf_map_get(&(*scope)->values, pf_or_empty(proto->initializer[i]->name)));
    for (size_t i = 0; i < (*scope)->added_initializers.count; i++)
        type_initializer(inference, (*scope)->added_initializers.items[i]);
    if (!(*scope)->may_be_unsorted)
        return true;
    pf_nodes *order = PF_NEW(inference->scratch, pf_nodes);
    *pf_map_slot_bytes(inference->scratch, &inference->orders, scope, sizeof *scope) = order;
    return pf_scope_sorted(*scope, inference->scratch, order, error);
}

static const pf_value *first_dynamic(const pf_values *inputs)
{
    for (size_t i = 0; i < inputs->count; i++) {
        const pf_value *input = inputs->items[i];
        bool has_batch = pf_value_rank(input) >= 3;
        for (int64_t axis = has_batch; axis < pf_value_rank(input); axis++)
            if (pf_value_size(input, (size_t)axis) == PF_UNKNOWN)
                return input;
    }
    return NULL;
}

static void infer_main(pf_inference *inference)
{
    const pf_observer *observer = inference->observer;
    pf_scope *scope = inference->graph->main;
    for (size_t i = 0; i < scope->inputs.count; i++) {
        pf_value *input = scope->inputs.items[i];
        if (input->initializer && !pf_value_is_overridable(input))
            continue;
        input->type =
            observer && observer->input ? observer->input(observer->context, input) : NULL;
        if (!input->type)
            input->type = pf_type_declared(inference->algebra, input->as_input);
    }
    if (!observer) /* whose types are only tried */
        inference->graph->dynamic_input = first_dynamic(&scope->inputs);
    pf_infer_scope(inference, scope);
}

/* A function with a call that was not followed gets what holds for any arguments. */
static void finish_functions(pf_inference *inference)
{
    const pf_scopes *scopes = &inference->graph->scopes;
    bool all = inference->skipped_a_call;
    inference->budget = 0;
    inference->observer = NULL;
    for (size_t i = 0; i < scopes->count; i++) {
        pf_scope *scope = scopes->items[i];
        if (!scope->function || (!all && scope->callers.count > 0))
            continue;
        for (size_t j = 0; j < scope->inputs.count; j++)
            scope->inputs.items[j]->type = &pf_any_type;
        pf_infer_scope(inference, scope);
    }
    for (size_t i = 0; i < scopes->count; i++)
        if (scopes->items[i]->root->function)
            each_value(inference, scopes->items[i], recall);
}

bool pf_infer_observed(pf_graph *graph, pf_algebra *algebra, const pf_observer *observer,
                       pf_error *error)
{
    pf_inference inference = {
        .graph = graph,
        .algebra = algebra,
        .scratch = pf_arena_child(graph->arena),
        .observer = observer,
        .budget =
            (int64_t)(graph->node_count + graph->value_count) * VISITS_PER_NODE + SPARE_VISITS,
    };
    bool sorted = true;
    for (size_t i = 0; sorted && i < graph->scopes.count; i++)
        sorted = prepare_scope(&inference, &graph->scopes.items[i], error);
    if (sorted) {
        if (graph->model->proto->n_functions > 0)
            inference.joined = PF_NEW_ARRAY(inference.scratch, const pf_type *, graph->value_count);
        pf_rules_index(&inference);
        infer_main(&inference);
        finish_functions(&inference);
    }
    pf_arena_free(inference.scratch);
    return sorted;
}

bool pf_infer_shapes(pf_graph *graph, pf_error *error)
{
    pf_algebra algebra = {.arena = graph->arena};
    return pf_infer_observed(graph, &algebra, NULL, error);
}

void pf_infer_stage(pf_scope *stage, pf_arena *arena)
{
    pf_algebra algebra = {.arena = arena};
    pf_inference inference = {
        .graph = stage->graph, .algebra = &algebra, .scratch = arena, .budget = SPARE_VISITS};
    pf_rules_index(&inference);
    for (size_t i = 0; i < stage->added_initializers.count; i++)
        type_initializer(&inference, stage->added_initializers.items[i]);
    PF_EACH_NODE(node, stage)
        infer_node(&inference, node);
}
