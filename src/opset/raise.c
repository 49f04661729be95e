#include "opset/raise.h"

#include <inttypes.h>

#include "base/checked.h"
#include "opset/step.h"

enum {
    OLDEST_OPSET = 7, /* that can be raised */
};

typedef struct raiser {
    const pf_jury *jury;
    pf_model *model;
    int64_t opset;
    pf_arena *arena;
    pf_raising *result;
    pf_graph *graph;
} raiser;

static void refuse(raiser *job, const pf_node *node, const char *reason)
{
    PF_PUSH(job->arena, &job->result->refusals, (pf_refusal){node, reason});
}

/* A function that does not import the standard domain goes by the model's opset. */
static bool index_model(raiser *job, pf_error *error)
{
    job->graph = pf_graph_index(job->model, job->arena, error);
    for (size_t i = 0; job->graph && i < job->graph->scopes.count; i++) {
        pf_scope *scope = job->graph->scopes.items[i];
        if (scope->opset == 0)
            scope->opset = job->graph->main->opset;
    }
    return job->graph != NULL;
}

static bool is_behind(const raiser *job, const pf_scope *scope)
{
    return scope->opset != 0 && scope->opset < job->opset;
}

static int64_t lowest_opset_behind(const raiser *job)
{
    int64_t lowest = 0;
    for (size_t i = 0; i < job->graph->scopes.count; i++) {
        const pf_scope *scope = job->graph->scopes.items[i];
        if (is_behind(job, scope) && (lowest == 0 || scope->opset < lowest))
            lowest = scope->opset;
    }
    return lowest;
}

static bool has_default_graph(const Onnx__FunctionProto *function)
{
    for (size_t i = 0; i < function->n_attribute_proto; i++)
        if (pf_attribute_has_graphs(function->attribute_proto[i]))
            return true;
    return false;
}

/* The index does not reach training graphs, nor a graph that is an attribute's default. */
static void check_model(raiser *job)
{
    const Onnx__ModelProto *proto = job->model->proto;
    if (job->result->from < OLDEST_OPSET)
        refuse(job, NULL,
               pf_format(job->arena, "it is at opset %" PRId64 ", and raising starts at %d",
                         job->result->from, OLDEST_OPSET));
    if (proto->n_training_info > 0)
        refuse(job, NULL, "it holds training graphs");
    for (size_t i = 0; i < proto->n_functions; i++)
        if (has_default_graph(proto->functions[i]))
            refuse(job, NULL,
                   pf_format(job->arena, "the function %s has a graph as an attribute's default",
                             pf_or_empty(proto->functions[i]->name)));
}

/* Exporters put these into the standard domain at any opset, always with one meaning. */
static bool is_unversioned(const pf_node *node)
{
    return pf_node_is(node, "ATen") || pf_node_is(node, "LayerNormalization") ||
           pf_node_is(node, "SimplifiedLayerNormalization") || pf_node_is(node, "ThresholdedRelu");
}

/* Refuses unknown operators, and lists the nodes that need a step. */
static pf_nodes survey(raiser *job)
{
    pf_nodes changing = {0};
    for (size_t i = 0; i < job->graph->scopes.count; i++) {
        const pf_scope *scope = job->graph->scopes.items[i];
        if (!is_behind(job, scope))
            continue;
        PF_EACH_NODE(node, scope) {
            if (!pf_is_standard_domain(node->proto->domain) || node->callee)
                continue;
            if (!pf_node_schema(node) && !is_unversioned(node))
                refuse(job, node,
                       pf_format(job->arena, "opset %" PRId64 " of ONNX has no such operator",
                                 scope->opset));
            else if (pf_change_next(node, job->opset, NULL))
                PF_PUSH(job->arena, &changing, node);
        }
    }
    return changing;
}

static bool take_steps(pf_carry *carry, int64_t opset)
{
    const pf_node *node = carry->original;
    if (pf_has_references(node->proto))
        return pf_carry_refuse(carry, "it refers to an attribute whose value cannot be put in");
    if (!pf_node_is(node, "Scan") && (!pf_node_input(node, 0) || !pf_node_output(node, 0)))
        return pf_carry_refuse(carry, "it lacks its input or its output");
    for (const pf_change *step = NULL; (step = pf_change_next(node, opset, step));)
        if (!step->up(carry))
            return false;
    return true;
}

static bool is_as_it_was(const pf_carry *carry)
{
    const Onnx__NodeProto *old = carry->original->proto, *now = carry->node;
    return carry->patch->nodes.count == 0 && now->op_type == old->op_type &&
           now->attribute == old->attribute && now->n_output == old->n_output &&
           now->n_input == old->n_input &&
           memcmp(now->input, old->input, now->n_input * sizeof *now->input) == 0;
}

static bool put_back(pf_carry *carry, pf_node *node)
{
    if (carry->in_place) {
        *node->proto = *carry->node;
        return true;
    }
    if (!carry->placed)
        PF_PUSH(carry->arena, &carry->patch->nodes, carry->node);
    return pf_submit(carry->jury, carry->patch, PF_ASKED) == PF_APPLIED ||
           pf_carry_refuse(carry, "it has outputs or subgraphs that its operator does not have");
}

static void carry_node(raiser *job, pf_node *node)
{
    pf_patch patch = pf_patch_start(node, job->model->arena);
    patch.opset = job->opset;
    pf_carry carry = {.original = node, .patch = &patch, .arena = patch.arena, .jury = job->jury};
    carry.node = pf_patch_copy(&patch, node->proto);
    patch.nodes.count = 0; /* the steps decide where the copy goes */
    if (take_steps(&carry, job->opset) && !is_as_it_was(&carry) && put_back(&carry, node))
        job->result->rewritten++;
    if (carry.refusal)
        refuse(job, node, carry.refusal);
}

static void raise_imports(Onnx__OperatorSetIdProto **imports, size_t count, int64_t opset)
{
    for (size_t i = 0; i < count; i++)
        if (pf_is_standard_domain(imports[i]->domain) && imports[i]->version < opset)
            imports[i]->version = opset;
}

/* Up to IR version 3 every initializer had to be an input too. From 4 that would let a caller
 * override it, and runtimes would stop treating weights as constants. */
static void unlist_initializers(pf_scope *scope)
{
    Onnx__GraphProto *proto = scope->proto;
    size_t kept = 0;
    for (size_t i = 0; i < proto->n_input; i++) {
        const pf_value *value = pf_map_get(&scope->values, pf_or_empty(proto->input[i]->name));
        if (!value->initializer)
            proto->input[kept++] = proto->input[i];
    }
    proto->n_input = kept;
}

static void raise_versions(raiser *job)
{
    Onnx__ModelProto *proto = job->model->proto;
    bool lists_initializers = proto->ir_version < PF_FIRST_IR_WITH_PLAIN_INITIALIZERS;
    raise_imports(proto->opset_import, proto->n_opset_import, job->opset);
    for (size_t i = 0; i < job->graph->scopes.count; i++) {
        pf_scope *scope = job->graph->scopes.items[i];
        if (scope->function)
            raise_imports(scope->function->opset_import, scope->function->n_opset_import,
                          job->opset);
        else if (lists_initializers)
            unlist_initializers(scope);
    }
    proto->has_ir_version = true;
    proto->ir_version = pf_max(proto->ir_version, pf_opset_ir_version(job->opset));
}

bool pf_raise_opset(pf_model *model, int64_t opset, const pf_jury *jury, pf_arena *arena,
                    pf_raising *result, pf_error *error)
{
    raiser job = {.jury = jury, .model = model, .opset = opset, .arena = arena, .result = result};
    *result = (pf_raising){0};
    if (!index_model(&job, error))
        return false;
    result->from = lowest_opset_behind(&job);
    if (result->from == 0)
        return true;
    check_model(&job);
    if (result->refusals.count > 0)
        return true;

    model->changed = true;
    pf_nodes changing = survey(&job);
    if (changing.count > 0 && !pf_infer_shapes(job.graph, error))
        return false;
    for (size_t i = 0; i < changing.count; i++)
        if (!changing.items[i]->removed)
            carry_node(&job, changing.items[i]);
    pf_graph_commit(job.graph);
    raise_versions(&job);
    return true;
}
