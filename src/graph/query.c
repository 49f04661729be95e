/* Questions about the index. */
#include "graph/graph.h"
#include "io/cursor.h"
#include "io/source.h"

pf_value *pf_scope_find(const pf_scope *scope, const char *name)
{
    for (; scope; scope = scope->owner ? scope->owner->scope : NULL) {
        pf_value *value = pf_map_get(&scope->values, name);
        if (value)
            return value;
    }
    return NULL;
}

pf_value *pf_scope_find_next(const pf_scope *scope, const pf_value *previous, const char *name)
{
    const pf_node *node = previous && previous->producer ? previous->producer->next : NULL;
    pf_value *next = node && node->scope == scope ? pf_node_output(node, 0) : NULL;
    return next && pf_equal(next->name, name) ? next
                                              : pf_map_get(&scope->values, pf_or_empty(name));
}

int64_t pf_imported_opset(const Onnx__ModelProto *model, const Onnx__FunctionProto *function,
                          const char *domain)
{
    size_t count = function ? function->n_opset_import : model->n_opset_import;
    Onnx__OperatorSetIdProto **imports = function ? function->opset_import : model->opset_import;
    int64_t highest = 0; /* binds, where a domain is imported twice */
    for (size_t i = 0; i < count; i++) {
        bool same = pf_is_standard_domain(domain) ? pf_is_standard_domain(imports[i]->domain)
                                                  : pf_equal(domain, imports[i]->domain);
        if (same && imports[i]->version > highest)
            highest = imports[i]->version;
    }
    return highest;
}

int64_t pf_scope_opset(const pf_scope *scope, const char *domain)
{
    return pf_imported_opset(scope->graph->model->proto, scope->root->function, domain);
}

const char *pf_node_label(const pf_node *node)
{
    const Onnx__NodeProto *proto = node->proto;
    if (proto->name && *proto->name)
        return proto->name;
    return pf_node_output(node, 0) ? proto->output[0] : pf_or_empty(proto->op_type);
}

const char *pf_scope_path(const pf_scope *scope, pf_arena *arena)
{
    if (scope->function)
        return pf_format(arena, "function %s", pf_or_empty(scope->function->name));
    if (!scope->owner)
        return "";
    const char *outer = pf_scope_path(scope->owner->scope, arena);
    return pf_format(arena, "%s%s%s.%s", outer, *outer ? " > " : "", pf_node_label(scope->owner),
                     scope->attribute);
}

void pf_error_at_node(pf_error *error, const pf_node *node)
{
    pf_graph *graph = node->scope->graph;
    const char *path = pf_scope_path(node->scope, graph->arena);
    pf_error_prefix(error, "%s: %s%s%s (%s)", graph->model->name, path, *path ? " > " : "",
                    pf_node_label(node), pf_or_empty(node->proto->op_type));
}

static const char *read_text(pf_cursor *cursor, const pf_record *field, pf_arena *arena,
                             pf_error *error)
{
    char *text = pf_alloc(arena, (size_t)field->number + 1, 1);
    return pf_cursor_read(cursor, text, (size_t)field->number, error) ? text : NULL;
}

/* Sets `*value` if the entry at the cursor has this key. */
static bool read_entry(pf_cursor *cursor, const char *key, pf_arena *scratch, const char **value,
                       pf_error *error)
{
    uint64_t size;
    if (!pf_cursor_number(cursor, PF_WIRE_VARINT, cursor->input.size, &size, error))
        return false;
    const char *texts[] = {NULL, ""}; /* the key and the value, by their field numbers */
    uint64_t end = cursor->position + size;
    for (pf_record field; cursor->position < end; cursor->position = field.end) {
        if (!pf_cursor_record(cursor, end, &field, error))
            return false;
        uint64_t slot = (field.tag >> 3) - 1;
        if (slot < PF_COUNT(texts) && field.wire_type == PF_WIRE_BYTES &&
            !(texts[slot] = read_text(cursor, &field, scratch, error)))
            return false;
    }
    *value = pf_equal(texts[0], key) ? texts[1] : NULL;
    return true;
}

/* `entries` lacks the tag of the first. */
static const char *find_entry(pf_model *model, pf_extent entries, const char *key,
                              pf_arena *scratch)
{
    pf_cursor cursor = pf_cursor_start(scratch, entries);
    pf_error error;
    const char *value = NULL;
    for (uint64_t tag; read_entry(&cursor, key, scratch, &value, &error);) {
        if (value || cursor.position == entries.size)
            return value;
        if (!pf_cursor_number(&cursor, PF_WIRE_VARINT, entries.size, &tag, &error))
            break;
    }
    pf_model_note_failure(model, &error);
    return NULL;
}

const char *pf_node_metadata(const pf_node *node, const char *key)
{
    pf_graph *graph = node->scope->graph;
    const ProtobufCMessage *message = &node->proto->base;
    if (graph->asked.node == node && graph->asked.key == key)
        return graph->asked.value;
    const char *value = NULL;
    for (size_t i = 0; !value && i < message->n_unknown_fields; i++) {
        const ProtobufCMessageUnknownField *field = &message->unknown_fields[i];
        if (field->tag != PF_NODE_METADATA_FIELD ||
            field->wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
            continue;
        pf_arena *scratch = pf_arena_child(graph->arena);
        pf_extent entries = pf_source_payload(graph->model->source, field->data, field->len);
        value = find_entry(graph->model, entries, key, scratch);
        value = value ? pf_copy_string(graph->arena, value) : NULL;
        pf_arena_free(scratch);
    }
    graph->asked = (pf_metadata_answer){node, key, value};
    return value;
}
