#include "opset/inline.h"

#include "graph/call.h"
#include "graph/clone.h"
#include "graph/patch.h"
#include "io/bounds.h"

typedef PF_VECTOR(Onnx__NodeProto *) node_list;

typedef struct inliner {
    pf_graph *graph;
    pf_arena *arena; /* the model's */
    pf_patch names;  /* never applied; it only makes names */
    pf_map domains;  /* of the nodes that remain */
    size_t copied_nodes;
} inliner;

/* One call's copy of a body. */
typedef struct instance {
    inliner *job;
    const Onnx__NodeProto *call;
    const Onnx__FunctionProto *function;
    pf_map renamed;
} instance;

static char *new_name(inliner *job, const char *role)
{
    char *name = pf_patch_name(&job->names, role);
    *pf_map_slot(job->graph->arena, &job->graph->names, name) = name;
    job->names.names.count = 0;
    return name;
}

static void rename_value(instance *copy, char **name)
{
    if (!*pf_or_empty(*name))
        return;
    void **slot = pf_map_slot(copy->job->graph->arena, &copy->renamed, *name);
    if (!*slot)
        *slot = new_name(copy->job, *name);
    *name = *slot;
}

static void adopt_node(instance *copy, Onnx__NodeProto *node);

static void adopt_graph(instance *copy, Onnx__GraphProto *graph)
{
    for (size_t i = 0; i < graph->n_input; i++)
        rename_value(copy, &graph->input[i]->name);
    for (size_t i = 0; i < graph->n_output; i++)
        rename_value(copy, &graph->output[i]->name);
    for (size_t i = 0; i < graph->n_value_info; i++)
        rename_value(copy, &graph->value_info[i]->name);
    for (size_t i = 0; i < graph->n_initializer; i++)
        rename_value(copy, &graph->initializer[i]->name);
    for (size_t i = 0; i < graph->n_node; i++)
        adopt_node(copy, graph->node[i]);
}

static void adopt_node(instance *copy, Onnx__NodeProto *node)
{
    pf_arena *arena = copy->job->arena;
    copy->job->copied_nodes++;
    for (size_t i = 0; i < node->n_input; i++)
        rename_value(copy, &node->input[i]);
    for (size_t i = 0; i < node->n_output; i++)
        rename_value(copy, &node->output[i]);
    if (*pf_or_empty(node->name))
        node->name = new_name(copy->job, node->name);
    for (size_t i = 0; i < node->n_attribute; i++)
        if (node->attribute[i]->g)
            adopt_graph(copy, node->attribute[i]->g);
    pf_call_bind(arena, node, copy->call, copy->function);
    /* The references that are left are to graphs, which now come home to the names that they read.
     */
    for (size_t i = 0; i < node->n_attribute; i++) {
        const Onnx__AttributeProto *reference = node->attribute[i];
        if (!pf_attribute_is_reference(reference))
            continue;
        const Onnx__AttributeProto *given = pf_attribute_find(copy->call, reference->ref_attr_name);
        if (given) {
            node->attribute[i] = pf_clone(arena, &given->base);
            node->attribute[i]->name = reference->name;
        }
    }
}

/* An output that is also an input, or another output, needs a node of its own. */
static void bind_output(instance *copy, size_t slot, node_list *identities)
{
    inliner *job = copy->job;
    char *wanted = copy->call->output[slot];
    void **known = pf_map_slot(job->graph->arena, &copy->renamed, copy->function->output[slot]);
    if (!*known) {
        *known = wanted;
        return;
    }
    Onnx__NodeProto *identity = PF_PATCH_ADD(&job->names, "Identity", "Identity", *known);
    identity->name = new_name(job, "copy");
    identity->output[0] = wanted;
    PF_PUSH(job->arena, identities, identity);
}

static node_list instantiate(inliner *job, const Onnx__NodeProto *call,
                             const Onnx__FunctionProto *function)
{
    instance copy = {.job = job, .call = call, .function = function};
    node_list nodes = {0}, identities = {0};
    job->names.stem = *pf_or_empty(call->name) ? call->name : pf_or_empty(function->name);
    for (size_t i = 0; i < function->n_input; i++)
        *pf_map_slot(job->graph->arena, &copy.renamed, function->input[i]) =
            i < call->n_input ? call->input[i] : "";
    for (size_t i = 0; i < function->n_output && i < call->n_output; i++)
        if (*call->output[i])
            bind_output(&copy, i, &identities);
    for (size_t i = 0; i < function->n_node; i++) {
        PF_PUSH(job->arena, &nodes, pf_clone(job->arena, &function->node[i]->base));
        adopt_node(&copy, nodes.items[i]);
    }
    for (size_t i = 0; i < identities.count; i++)
        PF_PUSH(job->arena, &nodes, identities.items[i]);
    return nodes;
}

static bool expand_graph(inliner *job, Onnx__GraphProto *graph, size_t depth);

static bool expand(inliner *job, node_list nodes, size_t depth, node_list *result)
{
    if (depth > PF_LIMIT_SUBGRAPH_DEPTH || job->copied_nodes > PF_LIMIT_NODES)
        return false;
    for (size_t i = 0; i < nodes.count; i++) {
        Onnx__NodeProto *node = nodes.items[i];
        const pf_scope *callee = pf_graph_callee(job->graph, node);
        if (callee) {
            if (!expand(job, instantiate(job, node, callee->function), depth + 1, result))
                return false;
            continue;
        }
        *pf_map_slot(job->graph->arena, &job->domains, pf_or_empty(node->domain)) = node;
        PF_PUSH(job->arena, result, node);
        for (size_t j = 0; j < node->n_attribute; j++)
            if (node->attribute[j]->g && !expand_graph(job, node->attribute[j]->g, depth + 1))
                return false;
    }
    return true;
}

static bool expand_graph(inliner *job, Onnx__GraphProto *graph, size_t depth)
{
    node_list result = {0};
    bool done = expand(job, (node_list){graph->node, graph->n_node, graph->n_node}, depth, &result);
    graph->node = result.items;
    graph->n_node = result.count;
    return done;
}

/* The model takes over the functions' imports, and keeps those that some node uses. */
static void merge_imports(inliner *job)
{
    Onnx__ModelProto *model = job->graph->model->proto;
    PF_VECTOR(Onnx__OperatorSetIdProto *) kept = {0};
    pf_map seen = {0};
    for (size_t i = 0; i <= model->n_functions; i++) {
        Onnx__OperatorSetIdProto **imports =
            i ? model->functions[i - 1]->opset_import : model->opset_import;
        size_t count = i ? model->functions[i - 1]->n_opset_import : model->n_opset_import;
        for (size_t j = 0; j < count; j++) {
            const char *domain =
                pf_is_standard_domain(imports[j]->domain) ? "" : imports[j]->domain;
            void **known = pf_map_slot(job->graph->arena, &seen, domain);
            if ((!*known || i == 0) && (!*domain || pf_map_get(&job->domains, domain)))
                PF_PUSH(job->arena, &kept, imports[j]);
            *known = imports[j];
        }
    }
    model->opset_import = kept.items;
    model->n_opset_import = kept.count;
}

bool pf_inline_functions(pf_graph *graph, pf_error *error)
{
    pf_model *model = graph->model;
    inliner job = {.graph = graph, .arena = model->arena};
    if (graph->main->first) {
        job.names = pf_patch_start(graph->main->first, model->arena);
        if (!expand_graph(&job, model->proto->graph, 0))
            return PF_FAIL(error, POOLFIX_ERROR_LIMIT,
                           "%s: inlining its functions would nest more than %d deep, or make more "
                           "than %d nodes",
                           model->name, PF_LIMIT_SUBGRAPH_DEPTH, PF_LIMIT_NODES);
    }
    merge_imports(&job);
    model->proto->n_functions = 0;
    return true;
}
