/* A module that is exported in training mode drops cells at random, and normalises by its batch. */
#include "op/read.h"
#include "pass/repairs.h"

enum {
    DROPOUT_RATIO = 1,
    DROPOUT_TRAINING_MODE = 2,
    NORM_MEAN = 3,
    MAX_CALL_DEPTH = 64,
};

typedef struct search {
    pf_run *run;
    signed char *positive; /* by value id: 1 or -1 once a function's input has been followed */
} search;

static bool is_positive(search *state, const pf_value *value, int depth);

static bool is_passed_positive(search *state, const pf_value *input, int depth)
{
    const pf_scope *function = input->scope;
    size_t slot = 0;
    while (slot < function->inputs.count && function->inputs.items[slot] != input)
        slot++;
    for (size_t i = 0; i < function->callers.count; i++)
        if (is_positive(state, pf_node_input(function->callers.items[i], slot), depth + 1))
            return true;
    return false;
}

/* Whether it is known to be above 0, in a function for at least one call. */
static bool is_positive(search *state, const pf_value *value, int depth)
{
    pf_arena *arena = state->run->arena;
    double number;
    if (pf_value_scalar(value, arena, &number))
        return number > 0;
    if (!value || !value->is_input || !value->scope->function || depth > MAX_CALL_DEPTH)
        return false;
    if (!state->positive)
        state->positive = PF_NEW_ARRAY(arena, signed char, state->run->graph->value_count);
    if (state->positive[value->id] == 0) {
        state->positive[value->id] = -1;
        if (is_passed_positive(state, value, depth))
            state->positive[value->id] = 1;
    }
    return state->positive[value->id] > 0;
}

static bool dropout_trains(search *state, const pf_node *node)
{
    const pf_value *ratio = pf_node_input(node, DROPOUT_RATIO);
    return is_positive(state, pf_node_input(node, DROPOUT_TRAINING_MODE), 0) &&
           (!ratio || is_positive(state, ratio, 0));
}

/* Exporters also spell norms that always go by the batch in this way. Without running statistics
 * they compute the mean, and for an InstanceNorm they fold the batch into the channels. A norm of
 * constants standardises a weight, as in NFNet. */
static bool stands_for_another_norm(const pf_node *node)
{
    const pf_value *mean = pf_node_input(node, NORM_MEAN), *x = pf_node_input(node, 0);
    if (pf_value_is_constant(x) || pf_value_is_stored(x))
        return true;
    if (pf_value_producer(mean) && !pf_value_is_constant(mean) &&
        !pf_node_is(mean->producer, "Identity"))
        return true;
    return pf_node_is(pf_value_producer(x), "Reshape") &&
           pf_node_is(pf_value_only_user(pf_node_output(node, 0)), "Reshape") &&
           (!x->type || x->type->rank == 0 || pf_dim_is(x->type->dims[0], 1));
}

static bool norm_trains(const pf_node *node)
{
    /* Before opset 14, asking for the statistics selects training. Since then training must. */
    bool trains = pf_attribute_int(node->proto, "training_mode", 0) != 0;
    for (size_t i = 1; i < node->proto->n_output; i++)
        trains = trains || node->outputs[i];
    return trains && !stands_for_another_norm(node);
}

/* Dynamo writes the layers that drop whole channels or samples as a random mask. */
static bool draws_a_mask(const pf_node *node)
{
    static const char *const layers[] = {"torch.nn.modules.dropout.", ".DropPath'",
                                         ".StochasticDepth'"};
    if (!pf_node_is(node, "RandomUniformLike") && !pf_node_is(node, "Bernoulli"))
        return false;
    const char *classes = pf_node_metadata(node, "pkg.torch.onnx.class_hierarchy");
    for (size_t i = 0; classes && i < PF_COUNT(layers); i++)
        if (strstr(classes, layers[i]))
            return true;
    return false;
}

/* NULL unless the node trains. */
static const char *effect_of_training(search *state, const pf_node *node)
{
    if ((pf_node_is(node, "Dropout") && dropout_trains(state, node)) || draws_a_mask(node))
        return "drops other cells in each run";
    if (pf_node_is(node, "BatchNormalization") && norm_trains(node))
        return "goes by each batch's statistics instead of the learnt ones";
    return NULL;
}

static bool may_train(const pf_graph *graph)
{
    return pf_graph_may_have(graph, "Dropout") || pf_graph_may_have(graph, "BatchNormalization") ||
           pf_graph_may_have(graph, "RandomUniformLike") || pf_graph_may_have(graph, "Bernoulli");
}

bool pf_pass_training(pf_run *run, pf_error *error)
{
    if (!may_train(run->graph))
        return true;
    search state = {.run = run};
    const bool *kept = NULL;
    for (size_t i = 0; i < run->graph->scopes.count; i++) {
        const pf_scope *scope = run->graph->scopes.items[i];
        if (scope->root->function && scope->root->callers.count == 0)
            continue;
        PF_EACH_NODE(node, scope) {
            const char *effect = effect_of_training(&state, node);
            if (effect && !kept && !(kept = pf_kept_nodes(run, error)))
                return false;
            if (effect && !kept[node->id])
                pf_report_add(run->report, PF_CODE_TRAINING_MODE, POOLFIX_LEVEL_ERROR, node,
                              "this %s was exported in training mode, without .eval(), so it %s",
                              node->proto->op_type, effect)
                    ->hint = "call .eval() on the module and export it again; --keep with the "
                             "node's name says that it is meant to train";
        }
    }
    return true;
}
