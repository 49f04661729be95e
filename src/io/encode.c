/* Encodes from the last byte to the first, so that a length is known when its turn comes. */
#include "io/encode.h"

#include "base/text.h"
#include "io/cursor.h"
#include "io/external.h"
#include "io/field.h"
#include "io/source.h"

enum {
    FIRST_CHUNK_SIZE = 2 * PF_SPAN_MIN_SIZE,
    LAST_CHUNK_SIZE = 1 << 18,
    LOOK_AHEAD = 8,
    CACHE_LINE = 64,
    RAW_DATA_FIELD = 9,
};

typedef struct recent {
    const ProtobufCMessage *message;
    const uint8_t *bytes;
    size_t size;
} recent;

typedef struct encoder {
    const pf_model *model;
    pf_arena *arena;
    pf_encoding closed;
    uint8_t *floor, *front, *back; /* the open piece is from `front` to `back`, and grows down */
    size_t chunk_size;
    recent recent[251];
} encoder;

static uint64_t size_so_far(const encoder *state)
{
    return state->closed.size + (uint64_t)(state->back - state->front);
}

static void prepend_piece(encoder *state, pf_extent bytes, bool weights)
{
    pf_piece *piece = PF_NEW(state->arena, pf_piece);
    *piece = (pf_piece){state->closed.first, bytes, weights, NULL};
    state->closed = (pf_encoding){piece, state->closed.size + bytes.size};
}

static void close_piece(encoder *state)
{
    pf_extent bytes = {.memory = state->front, .size = (uint64_t)(state->back - state->front)};
    prepend_piece(state, bytes, false);
    state->back = state->front;
}

static void open_chunk(encoder *state, size_t size)
{
    state->chunk_size = size;
    state->floor = pf_alloc(state->arena, size, 1);
    state->front = state->back = state->floor + size;
}

/* `size` is below PF_SPAN_MIN_SIZE. */
static inline uint8_t *take(encoder *state, size_t size)
{
    if (size > (size_t)(state->front - state->floor)) {
        close_piece(state);
        open_chunk(state, state->chunk_size * (state->chunk_size < LAST_CHUNK_SIZE ? 2 : 1));
    }
    return state->front -= size;
}

static inline void put_varint(encoder *state, uint64_t number)
{
    size_t size = 1;
    for (uint64_t rest = number >> 7; rest != 0; rest >>= 7)
        size++;
    uint8_t *byte = take(state, size);
    for (; number >= 0x80; number >>= 7)
        *byte++ = (uint8_t)(number | 0x80);
    *byte = (uint8_t)number;
}

static void put_bytes(encoder *state, const void *data, size_t size)
{
    if (size >= PF_SPAN_MIN_SIZE) {
        pf_extent bytes = pf_source_payload(state->model->source, data, size);
        close_piece(state);
        prepend_piece(state, bytes, bytes.memory != data);
    } else if (size > 0) {
        memcpy(take(state, size), data, size);
    }
}

static void put_fixed32(encoder *state, const void *value)
{
    uint32_t bits;
    memcpy(&bits, value, sizeof bits);
    uint8_t *bytes = take(state, sizeof bits);
    for (size_t i = 0; i < sizeof bits; i++)
        bytes[i] = (uint8_t)(bits >> 8 * i);
}

static void put_message(encoder *state, const ProtobufCMessage *message);

/* An external tensor, with its data in the place of the reference. */
static void put_inlined(encoder *state, const Onnx__TensorProto *tensor)
{
    uint64_t size = pf_external_size(state->model, tensor);
    close_piece(state);
    prepend_piece(state, (pf_extent){.size = size}, true);
    state->closed.first->external = tensor;
    put_varint(state, size);
    put_varint(state, RAW_DATA_FIELD << 3 | PF_WIRE_BYTES);
    Onnx__TensorProto rest = *tensor;
    rest.n_external_data = 0;
    rest.has_data_location = rest.has_raw_data = false;
    put_message(state, &rest.base);
}

/* Equal attributes and types are one struct, so most have just been encoded. */
static void put_or_repeat(encoder *state, const ProtobufCMessage *message)
{
    if (message->descriptor == &onnx__tensor_proto__descriptor && state->model->inlines_data &&
        pf_tensor_is_external((const Onnx__TensorProto *)message)) {
        put_inlined(state, (const Onnx__TensorProto *)message);
        return;
    }
    if (message->descriptor != &onnx__attribute_proto__descriptor &&
        message->descriptor != &onnx__type_proto__descriptor) {
        put_message(state, message);
        return;
    }
    recent *memo = &state->recent[(uintptr_t)message / sizeof(void *) % PF_COUNT(state->recent)];
    if (memo->message == message) {
        memcpy(take(state, memo->size), memo->bytes, memo->size);
        return;
    }
    const pf_piece *last = state->closed.first;
    const uint8_t *end = state->front;
    put_message(state, message);
    if (state->closed.first == last && end - state->front < PF_SPAN_MIN_SIZE)
        *memo = (recent){message, state->front, (size_t)(end - state->front)};
}

/* Returns the wire type. */
static unsigned put_value(encoder *state, ProtobufCType type, const void *value)
{
    uint64_t before = size_so_far(state);
    const ProtobufCBinaryData *bytes = value;
    switch (type) {
    case PROTOBUF_C_TYPE_MESSAGE:
        put_or_repeat(state, *(ProtobufCMessage *const *)value);
        break;
    case PROTOBUF_C_TYPE_STRING:
        put_bytes(state, *(char *const *)value, strlen(pf_or_empty(*(char *const *)value)));
        break;
    case PROTOBUF_C_TYPE_BYTES:
        put_bytes(state, bytes->data, bytes->len);
        break;
    case PROTOBUF_C_TYPE_FLOAT:
        put_fixed32(state, value);
        return PF_WIRE_FIXED32;
    case PROTOBUF_C_TYPE_INT64:
        put_varint(state, (uint64_t)(*(const int64_t *)value));
        return PF_WIRE_VARINT;
    default:
        put_varint(state, (uint64_t)(int64_t)(*(const int32_t *)value));
        return PF_WIRE_VARINT;
    }
    put_varint(state, size_so_far(state) - before);
    return PF_WIRE_BYTES;
}

static void prefetch(const char *message, const ProtobufCMessageDescriptor *type)
{
    for (size_t offset = 0; offset < type->sizeof_message; offset += CACHE_LINE)
        __builtin_prefetch(message + offset);
}

static void put_message(encoder *state, const ProtobufCMessage *message)
{
    for (size_t i = message->n_unknown_fields; i-- > 0;) {
        const ProtobufCMessageUnknownField *unknown = &message->unknown_fields[i];
        put_bytes(state, unknown->data, unknown->len);
        put_varint(state, (uint64_t)unknown->tag << 3 | unknown->wire_type);
    }
    const ProtobufCMessageDescriptor *type = message->descriptor;
    for (size_t number = type->n_fields; number-- > 0;) {
        const ProtobufCFieldDescriptor *field = &type->fields[number];
        for (size_t i = pf_field_count(message, field); i-- > 0;) {
            /* A long list of messages is scattered over memory that has left the cache. */
            if (i >= LOOK_AHEAD && field->type == PROTOBUF_C_TYPE_MESSAGE)
                prefetch(*(void **)pf_field_value(message, field, i - LOOK_AHEAD),
                         field->descriptor);
            unsigned wire_type = put_value(state, field->type, pf_field_value(message, field, i));
            put_varint(state, (uint64_t)field->id << 3 | wire_type);
        }
    }
}

/* All of the input from its first span on. */
static void put_input(encoder *state, const pf_span_block *block)
{
    if (!block)
        return;
    put_input(state, block->next);
    pf_extent input = state->model->source->encoded;
    for (size_t i = block->count; i-- > 0;) {
        pf_span span = block->spans[i];
        uint64_t end = span.offset + span.size;
        prepend_piece(state, pf_extent_slice(input, end, input.size - state->closed.size - end),
                      false);
        prepend_piece(state, pf_extent_slice(input, span.offset, span.size), true);
    }
}

pf_encoding pf_encode(const pf_model *model, bool split, pf_arena *arena)
{
    encoder state = {.model = model, .arena = arena};
    if (model->changed) {
        open_chunk(&state, FIRST_CHUNK_SIZE);
        put_message(&state, &model->proto->base);
        close_piece(&state);
    } else {
        pf_extent input = model->source->encoded;
        put_input(&state, split ? model->source->spans : NULL);
        prepend_piece(&state, pf_extent_slice(input, 0, input.size - state.closed.size), false);
    }
    return state.closed;
}
