/* Building a patch. */
#include "graph/patch.h"

pf_patch pf_patch_at_end(pf_scope *scope, const char *stem, pf_arena *arena)
{
    return (pf_patch){
        .arena = arena, .scratch = arena, .scope = scope, .opset = scope->opset, .stem = stem};
}

pf_patch pf_patch_start(pf_node *position, pf_arena *arena)
{
    pf_patch patch = pf_patch_at_end(position->scope, pf_node_label(position), arena);
    patch.position = position;
    return patch;
}

/* Every new name has a slash, so no other can clash. */
static void take_name(pf_graph *graph, const char *name)
{
    if (name && strchr(name, '/'))
        *pf_map_slot(graph->arena, &graph->names, name) = graph;
}

/* Names must differ from those of inner scopes too, so all scopes share one set. The values of the
 * main graph are most of them, and are looked up where they already are. */
static void collect_names(pf_graph *graph)
{
    if (graph->names_collected)
        return;
    graph->names_collected = true;
    /* An exporter puts slashes into the names of all its nodes, or of none. */
    if (graph->main->first && strchr(pf_or_empty(graph->main->first->proto->name), '/'))
        pf_map_reserve(graph->arena, &graph->names, graph->node_count);
    for (size_t i = 0; i < graph->scopes.count; i++) {
        const pf_scope *scope = graph->scopes.items[i];
        PF_EACH_NODE(node, scope) {
            take_name(graph, node->proto->name);
            for (size_t j = 0; scope != graph->main && j < node->proto->n_output; j++)
                take_name(graph, node->proto->output[j]);
        }
        if (scope == graph->main)
            continue;
        for (size_t j = 0; j < scope->inputs.count; j++)
            take_name(graph, scope->inputs.items[j]->name);
        for (size_t j = 0; scope->proto && j < scope->proto->n_initializer; j++)
            take_name(graph, scope->proto->initializer[j]->name);
    }
}

static bool is_taken(const pf_patch *patch, const char *name)
{
    const pf_scope *scope = patch->scope;
    uint64_t hash = pf_hash(name, strlen(name));
    for (size_t i = 0; i < patch->names.count; i++)
        if (patch->names.items[i] == hash)
            return true;
    /* A stage is no scope of the graph, and does not see the main one. */
    return pf_map_get(&scope->graph->names, name) || pf_scope_find(scope, name) ||
           (!scope->proto && !scope->function && pf_scope_find(scope->graph->main, name));
}

/* Without printf, which took a tenth of the time on a graph of many pools. */
static char *join(pf_patch *patch, const char *role, const char *suffix)
{
    const char *parts[] = {patch->stem, "/", role, suffix};
    size_t lengths[PF_COUNT(parts)], total = 0;
    for (size_t i = 0; i < PF_COUNT(parts); i++)
        total += lengths[i] = strlen(parts[i]);
    char *name = pf_alloc(patch->arena, total + 1, 1);
    for (size_t i = 0, at = 0; i < PF_COUNT(parts); at += lengths[i++])
        memcpy(name + at, parts[i], lengths[i]);
    return name;
}

static char *new_name(pf_patch *patch, const char *role, const char *suffix)
{
    pf_graph *graph = patch->scope->graph;
    char *name = join(patch, role, suffix);
    /* One counter for the whole model, so that many nodes of one name do not cost its square. */
    while (is_taken(patch, name))
        name = pf_format(patch->arena, "%s/%s%s_%zu", patch->stem, role, suffix,
                         ++graph->name_clashes);
    PF_PUSH(patch->scratch, &patch->names, pf_hash(name, strlen(name)));
    return name;
}

char *pf_patch_name(pf_patch *patch, const char *role)
{
    collect_names(patch->scope->graph);
    return new_name(patch, role, "");
}

char *pf_patch_value_name(pf_patch *patch, const char *role)
{
    bool has_inner_scopes = patch->scope->graph->scopes.count > 1;
    return has_inner_scopes ? pf_patch_name(patch, role) : new_name(patch, role, "");
}

static void set_name(pf_arena *arena, char ***names, size_t *count, size_t slot, const char *name)
{
    if (slot >= *count) {
        char **longer = PF_NEW_ARRAY(arena, char *, slot + 1);
        for (size_t i = 0; i < slot; i++)
            longer[i] = i < *count ? (*names)[i] : "";
        *names = longer;
        *count = slot + 1;
    }
    (*names)[slot] = (char *)pf_or_empty(name);
}

void pf_patch_set_input(pf_patch *patch, Onnx__NodeProto *node, size_t slot, const char *name)
{
    set_name(patch->arena, &node->input, &node->n_input, slot, name);
}

void pf_patch_set_output(pf_patch *patch, Onnx__NodeProto *node, size_t slot, const char *name)
{
    set_name(patch->arena, &node->output, &node->n_output, slot, name);
}

Onnx__NodeProto *pf_patch_add(pf_patch *patch, const char *op_type, const char *role,
                              const char *const *inputs, size_t input_count)
{
    Onnx__NodeProto *node = PF_NEW(patch->arena, Onnx__NodeProto);
    onnx__node_proto__init(node);
    node->op_type = (char *)op_type;
    node->name = pf_patch_name(patch, role);
    while (input_count > 0 && !inputs[input_count - 1])
        input_count--;
    for (size_t i = input_count; i-- > 0;)
        pf_patch_set_input(patch, node, i, inputs[i]);
    pf_patch_set_output(patch, node, 0, new_name(patch, role, "_output"));
    PF_PUSH(patch->scratch, &patch->nodes, node);
    return node;
}

Onnx__NodeProto *pf_patch_copy(pf_patch *patch, const Onnx__NodeProto *original)
{
    Onnx__NodeProto *node = pf_copy(patch->arena, original, 1, sizeof *original);
    node->input = pf_copy(patch->arena, original->input, original->n_input, sizeof(char *));
    node->output = pf_copy(patch->arena, original->output, original->n_output, sizeof(char *));
    PF_PUSH(patch->scratch, &patch->nodes, node);
    return node;
}

const char *pf_patch_tensor(pf_patch *patch, const char *role, Onnx__TensorProto *tensor)
{
    tensor->name = pf_patch_name(patch, role);
    PF_PUSH(patch->scratch, &patch->constants, tensor);
    return tensor->name;
}

const char *pf_patch_ints(pf_patch *patch, const char *role, const int64_t *values, size_t count)
{
    const pf_ints dims = {&(int64_t){(int64_t)count}, 1};
    return pf_patch_tensor(patch, role, pf_tensor_of_ints(patch->arena, PF_INT64, dims, values));
}

const char *pf_patch_scalar(pf_patch *patch, const char *role, int32_t element, double value)
{
    return pf_patch_tensor(patch, role,
                           pf_tensor_of_reals(patch->arena, element, (pf_ints){0}, &value));
}
