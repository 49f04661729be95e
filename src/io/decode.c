#include "io/decode.h"

#include <inttypes.h>

#include "base/text.h"
#include "io/bounds.h"
#include "io/cursor.h"
#include "io/field.h"
#include "io/source.h"

enum {
    STEPS_SHOWN = 8,
    LARGEST_SHARED = 128, /* bytes in the file */
};

typedef struct decoder {
    pf_model *model;
    pf_arena *scratch;
    pf_arena *node_arena; /* nodes lie side by side, since every pass walks them all */
    pf_map operators, attributes, types;    /* each kept once, and found by its bytes in the file */
    void *outgrown[4 * sizeof(void *) + 1]; /* zeroed arrays, by their size in bytes */
    pf_tensor_list *tensors;
    pf_error *error;
    pf_cursor cursor;
    uint64_t field_start;
    uint64_t memory_used;
    size_t messages, nodes, graph_depth, depth;
    struct {
        const ProtobufCFieldDescriptor *field;
        size_t index;
    } path[PF_LIMIT_MESSAGE_DEPTH]; /* to the current message, for errors */
} decoder;

#define MALFORMED(state, ...) PF_FAIL((state)->error, POOLFIX_ERROR_MODEL, __VA_ARGS__)
#define PAST_LIMIT(state, ...) PF_FAIL((state)->error, POOLFIX_ERROR_LIMIT, __VA_ARGS__)

static bool decode_fields(decoder *state, ProtobufCMessage *message, uint64_t end);

/* ---- Memory ---- */

static void *allocate(decoder *state, size_t count, size_t size)
{
    state->memory_used += (uint64_t)count * size;
    return pf_alloc(state->model->arena, count, size);
}

/* An array's capacity is not stored: it is the count, rounded up to a power of two. A short one
 * that is outgrown serves the next message. */
static void *make_room(decoder *state, void *items, size_t count, size_t size)
{
    if ((count & (count - 1)) != 0)
        return items;
    size_t old = count * size, wanted = count > 0 ? 2 * old : size;
    void *larger = wanted < PF_COUNT(state->outgrown) ? state->outgrown[wanted] : NULL;
    if (larger)
        state->outgrown[wanted] = NULL;
    else
        larger = allocate(state, wanted, 1);
    if (count > 0)
        memcpy(larger, items, old);
    if (count > 0 && old < PF_COUNT(state->outgrown))
        state->outgrown[old] = memset(items, 0, old);
    return larger;
}

/* Marks the field as present, and returns where its next value goes. */
static void *claim(decoder *state, ProtobufCMessage *message, const ProtobufCFieldDescriptor *field)
{
    void *member = PF_MEMBER(void, message, field->offset);
    if (pf_field_is_repeated(field)) {
        size_t *count = PF_MEMBER(size_t, message, field->quantifier_offset);
        size_t size = pf_field_value_size(field);
        char **items = member;
        *items = make_room(state, *items, *count, size);
        return *items + (*count)++ * size;
    }
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
        uint32_t *chosen = PF_MEMBER(uint32_t, message, field->quantifier_offset);
        if (*chosen != field->id)
            memset(member, 0, pf_field_value_size(field));
        *chosen = field->id;
    } else if (field->quantifier_offset != 0) {
        *PF_MEMBER(protobuf_c_boolean, message, field->quantifier_offset) = true;
    }
    return member;
}

/* ---- Fields ---- */

static bool read_record(decoder *state, uint64_t end, pf_record *next)
{
    state->field_start = state->cursor.position;
    return pf_cursor_record(&state->cursor, end, next, state->error);
}

/* The bytes from the cursor to `end`, and a NUL after them. */
static uint8_t *read_bytes(decoder *state, uint64_t end)
{
    size_t size = (size_t)(end - state->cursor.position);
    uint8_t *bytes = allocate(state, size + 1, 1);
    return pf_cursor_read(&state->cursor, bytes, size, state->error) ? bytes : NULL;
}

/* The same, or a span in their place if they are many. */
static uint8_t *read_payload(decoder *state, uint64_t end)
{
    uint64_t start = state->cursor.position;
    if (end - start < PF_SPAN_MIN_SIZE)
        return read_bytes(state, end);
    state->cursor.position = end;
    return (uint8_t *)pf_source_add_span(state->model, start, end - start);
}

static bool keep_unknown(decoder *state, ProtobufCMessage *message, const pf_record *value)
{
    state->cursor.position = value->start;
    bool of_node = message->descriptor == &onnx__node_proto__descriptor;
    uint8_t *bytes = of_node ? read_payload(state, value->end) : read_bytes(state, value->end);
    message->unknown_fields = make_room(state, message->unknown_fields, message->n_unknown_fields,
                                        sizeof *message->unknown_fields);
    message->unknown_fields[message->n_unknown_fields++] = (ProtobufCMessageUnknownField){
        (uint32_t)(value->tag >> 3), value->wire_type, (size_t)(value->end - value->start), bytes};
    return bytes != NULL;
}

static bool skip_message(decoder *state, uint64_t end)
{
    for (pf_record inner; state->cursor.position < end; state->cursor.position = inner.end)
        if (!read_record(state, end, &inner))
            return false;
    return true;
}

/* Metadata is most of what PyTorch writes of a node. A run of entries becomes one unknown field. */
static bool keep_entries(decoder *state, ProtobufCMessage *message, const pf_record *first)
{
    pf_record run = *first;
    for (pf_record next = *first; next.tag == first->tag;) {
        run.end = next.end;
        if (!skip_message(state, next.end))
            return false;
        if (next.end == first->message_end)
            break;
        if (!read_record(state, first->message_end, &next))
            return false;
    }
    return keep_unknown(state, message, &run);
}

static bool wrong_type(decoder *state, const ProtobufCFieldDescriptor *field)
{
    return MALFORMED(state, "the field %s has the wrong type", field->name);
}

static void store_number(decoder *state, ProtobufCMessage *message,
                         const ProtobufCFieldDescriptor *field, uint64_t number)
{
    uint32_t narrow = (uint32_t)number;
    if (field->type == PROTOBUF_C_TYPE_INT64)
        memcpy(claim(state, message, field), &number, sizeof number);
    else
        memcpy(claim(state, message, field), &narrow, sizeof narrow);
}

static bool within_memory_limit(decoder *state)
{
    return state->memory_used <= PF_LIMIT_STRUCTURE_BYTES ||
           PAST_LIMIT(state, "the graph alone, without weights, is past the limit of 2 GiB");
}

static bool decode_numbers(decoder *state, ProtobufCMessage *message,
                           const ProtobufCFieldDescriptor *field, const pf_record *value)
{
    unsigned wire_type = field->type == PROTOBUF_C_TYPE_FLOAT ? PF_WIRE_FIXED32 : PF_WIRE_VARINT;
    if (value->wire_type == wire_type) {
        store_number(state, message, field, value->number);
        return true;
    }
    if (value->wire_type != PF_WIRE_BYTES || !pf_field_is_repeated(field))
        return wrong_type(state, field);
    while (state->cursor.position < value->end) {
        uint64_t number;
        if (!pf_cursor_number(&state->cursor, wire_type, value->end, &number, state->error) ||
            !within_memory_limit(state))
            return false;
        store_number(state, message, field, number);
    }
    return true;
}

static bool decode_string(decoder *state, ProtobufCMessage *message,
                          const ProtobufCFieldDescriptor *field, const pf_record *value)
{
    char *string = (char *)read_bytes(state, value->end);
    if (!string)
        return false;
    if (strlen(string) == value->number) {
        *(char **)claim(state, message, field) = string;
        return true;
    }
    /* Text that poolfix never edits survives as an unknown field. A C string would cut it. */
    bool opaque =
        pf_equal(field->name, "value") || (pf_equal(field->name, "doc_string") &&
                                           message->descriptor != &onnx__node_proto__descriptor);
    if (!opaque)
        return MALFORMED(state, "the %s holds a NUL character", field->name);
    return keep_unknown(state, message, value);
}

/* The wire type of one number in a tensor's list, or PF_WIRE_BYTES for other payloads. */
static unsigned element_wire_type(const ProtobufCFieldDescriptor *field)
{
    switch (field->offset) {
    case offsetof(Onnx__TensorProto, float_data):
        return PF_WIRE_FIXED32;
    case offsetof(Onnx__TensorProto, double_data):
        return PF_WIRE_FIXED64;
    case offsetof(Onnx__TensorProto, int32_data):
    case offsetof(Onnx__TensorProto, int64_data):
    case offsetof(Onnx__TensorProto, uint64_data):
        return PF_WIRE_VARINT;
    default:
        return PF_WIRE_BYTES;
    }
}

/* A list may also come with a tag on each number. Dropping the tags makes it a packed run. */
static bool pack_run(decoder *state, pf_record value, ProtobufCBinaryData *run)
{
    pf_cursor *cursor = &state->cursor;
    const uint64_t tag = value.tag;
    pf_text packed = {.arena = state->scratch};
    while (value.tag == tag) {
        char number[10];
        size_t size = (size_t)(value.end - value.start);
        cursor->position = value.start;
        if (!pf_cursor_read(cursor, number, size, state->error))
            return false;
        pf_text_add_bytes(&packed, number, size);

        uint64_t run_end = cursor->position;
        if (run_end == value.message_end)
            break;
        if (!read_record(state, value.message_end, &value))
            return false;
        cursor->position = run_end;
    }
    run->len = packed.length;
    run->data = memcpy(allocate(state, packed.length, 1), packed.bytes, packed.length);
    return true;
}

static bool decode_bytes(decoder *state, ProtobufCMessage *message,
                         const ProtobufCFieldDescriptor *field, const pf_record *value)
{
    bool is_payload = message->descriptor == &onnx__tensor_proto__descriptor;
    ProtobufCBinaryData *bytes = claim(state, message, field);
    if (value->wire_type != PF_WIRE_BYTES) {
        if (!is_payload || value->wire_type != element_wire_type(field))
            return wrong_type(state, field);
        return pack_run(state, *value, bytes);
    }
    bytes->len = (size_t)value->number;
    bytes->data = is_payload ? read_payload(state, value->end) : read_bytes(state, value->end);
    return bytes->data != NULL;
}

static ProtobufCMessage *new_message(decoder *state, const ProtobufCMessageDescriptor *type)
{
    bool is_node = type == &onnx__node_proto__descriptor;
    state->messages++;
    state->nodes += is_node;
    state->memory_used += type->sizeof_message;
    ProtobufCMessage *message =
        pf_alloc(is_node ? state->node_arena : state->model->arena, 1, type->sizeof_message);
    type->message_init(message);
    if (type == &onnx__tensor_proto__descriptor)
        PF_PUSH(state->scratch, state->tensors, (Onnx__TensorProto *)message);
    return message;
}

/* A singular message that occurs again is merged into the first, as protobuf prescribes. */
static bool decode_submessage(decoder *state, ProtobufCMessage *message,
                              const ProtobufCFieldDescriptor *field, const pf_record *value)
{
    bool is_graph = field->descriptor == &onnx__graph_proto__descriptor;
    if (is_graph && state->graph_depth > PF_LIMIT_SUBGRAPH_DEPTH)
        return PAST_LIMIT(state, "subgraphs are nested past the limit of %d levels",
                          PF_LIMIT_SUBGRAPH_DEPTH);
    if (state->depth == PF_LIMIT_MESSAGE_DEPTH)
        return PAST_LIMIT(state, "messages are nested past the limit of %d levels",
                          PF_LIMIT_MESSAGE_DEPTH);
    ProtobufCMessage **child = claim(state, message, field);
    if (!*child)
        *child = new_message(state, field->descriptor);
    if (state->nodes > PF_LIMIT_NODES)
        return PAST_LIMIT(state, "the model is past the limit of %d nodes", PF_LIMIT_NODES);

    state->path[state->depth].field = field;
    if (pf_field_is_repeated(field))
        state->path[state->depth].index = *PF_MEMBER(size_t, message, field->quantifier_offset) - 1;
    state->depth++;
    state->graph_depth += is_graph;
    if (!decode_fields(state, *child, value->end))
        return false;
    state->graph_depth -= is_graph;
    state->depth--;
    return true;
}

/* Where the field's value is kept if equal ones share it, or else NULL. A type that is not the
 * last field of its message might yet have another merged into it. */
static pf_map *shared_values(decoder *state, const ProtobufCMessage *message,
                             const ProtobufCFieldDescriptor *field, const pf_record *value)
{
    if (message->descriptor == &onnx__node_proto__descriptor) {
        if (field->offset == offsetof(Onnx__NodeProto, op_type))
            return &state->operators;
        return field->descriptor == &onnx__attribute_proto__descriptor ? &state->attributes : NULL;
    }
    bool is_only_type = message->descriptor == &onnx__value_info_proto__descriptor &&
                        field->descriptor == &onnx__type_proto__descriptor &&
                        value->end == value->message_end && pf_field_count(message, field) == 0;
    return is_only_type && pf_equal(state->path[state->depth - 1].field->name, "value_info")
               ? &state->types
               : NULL;
}

/* A string or a message. Networks repeat their layers, so most have been decoded before. */
static bool decode_pointer(decoder *state, ProtobufCMessage *message,
                           const ProtobufCFieldDescriptor *field, const pf_record *value)
{
    size_t size = (size_t)value->number, messages = state->messages;
    pf_map *shared = size <= LARGEST_SHARED ? shared_values(state, message, field, value) : NULL;
    const uint8_t *bytes = shared ? pf_cursor_peek(&state->cursor, value->end) : NULL;
    void *known = bytes ? pf_map_get_bytes(shared, bytes, size) : NULL;
    if (known) {
        *(void **)claim(state, message, field) = known;
        state->cursor.position = value->end;
        return true;
    }
    bytes = bytes ? pf_copy(state->scratch, bytes, size, 1) : NULL;
    if (!(field->type == PROTOBUF_C_TYPE_STRING ? decode_string(state, message, field, value)
                                                : decode_submessage(state, message, field, value)))
        return false;
    bool holds_message = shared == &state->attributes && state->messages > messages + 1;
    if (bytes && !holds_message)
        *pf_map_slot_bytes(state->scratch, shared, bytes, size) =
            *(void **)pf_field_value(message, field, pf_field_count(message, field) - 1);
    return true;
}

static bool decode_field(decoder *state, ProtobufCMessage *message, const pf_record *value)
{
    const ProtobufCMessageDescriptor *type = message->descriptor;
    unsigned number = (unsigned)(value->tag >> 3);
    const ProtobufCFieldDescriptor *field =
        number <= type->n_fields && type->fields[number - 1].id == number
            ? &type->fields[number - 1]
            : protobuf_c_message_descriptor_get_field(type, number);
    /* A node's device configurations follow its metadata, and keep their place in the same way. */
    if (type == &onnx__node_proto__descriptor && value->wire_type == PF_WIRE_BYTES &&
        (number == PF_NODE_METADATA_FIELD || number == PF_NODE_METADATA_FIELD + 1))
        return keep_entries(state, message, value);
    if (!field)
        return keep_unknown(state, message, value);
    if (field->type == PROTOBUF_C_TYPE_BYTES)
        return decode_bytes(state, message, field, value);
    if (field->type != PROTOBUF_C_TYPE_STRING && field->type != PROTOBUF_C_TYPE_MESSAGE)
        return decode_numbers(state, message, field, value);
    if (value->wire_type != PF_WIRE_BYTES)
        return wrong_type(state, field);
    return decode_pointer(state, message, field, value);
}

static size_t rank_of(const ProtobufCMessage *message)
{
    if (message->descriptor == &onnx__tensor_proto__descriptor)
        return ((const Onnx__TensorProto *)message)->n_dims;
    if (message->descriptor == &onnx__tensor_shape_proto__descriptor)
        return ((const Onnx__TensorShapeProto *)message)->n_dim;
    if (message->descriptor == &onnx__sparse_tensor_proto__descriptor)
        return ((const Onnx__SparseTensorProto *)message)->n_dims;
    return 0;
}

static bool decode_fields(decoder *state, ProtobufCMessage *message, uint64_t end)
{
    while (state->cursor.position < end) {
        pf_record value;
        if (!read_record(state, end, &value) || !decode_field(state, message, &value) ||
            !within_memory_limit(state))
            return false;
        if (rank_of(message) > PF_LIMIT_RANK)
            return PAST_LIMIT(state, "the rank is past the limit of %d", PF_LIMIT_RANK);
    }
    return true;
}

/* Such as "byte 412, in graph.node[3].attribute[0]". */
static void name_the_place(decoder *state)
{
    pf_text place = {.arena = state->scratch};
    pf_text_format(&place, "byte %" PRIu64, state->field_start);
    for (size_t i = 0; i < state->depth && i < STEPS_SHOWN; i++) {
        const ProtobufCFieldDescriptor *field = state->path[i].field;
        pf_text_format(&place, "%s%s", i == 0 ? ", in " : ".", field->name);
        if (pf_field_is_repeated(field))
            pf_text_format(&place, "[%zu]", state->path[i].index);
    }
    pf_error_prefix(state->error, "%s%s", place.bytes, state->depth > STEPS_SHOWN ? "..." : "");
}

bool pf_decode(pf_model *model, pf_arena *scratch, pf_tensor_list *tensors, pf_error *error)
{
    decoder state = {.model = model, .scratch = scratch, .tensors = tensors, .error = error};
    state.node_arena = pf_arena_child(model->arena);
    state.cursor = pf_cursor_start(scratch, model->source->encoded);
    model->proto = (Onnx__ModelProto *)new_message(&state, &onnx__model_proto__descriptor);
    if (decode_fields(&state, &model->proto->base, state.cursor.input.size))
        return true;
    name_the_place(&state);
    return false;
}
