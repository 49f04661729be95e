#include "graph/clone.h"

static size_t item_size(ProtobufCType type)
{
    switch (type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_SINT64:
    case PROTOBUF_C_TYPE_UINT64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return sizeof(int64_t);
    case PROTOBUF_C_TYPE_BYTES:
        return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_MESSAGE:
        return sizeof(void *);
    default:
        return sizeof(int32_t);
    }
}

static void clone_field(pf_arena *arena, char *message, const ProtobufCFieldDescriptor *field)
{
    void **member = (void **)(message + field->offset);
    const void *quantifier = message + field->quantifier_offset;
    size_t count = 1;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        count = *(const size_t *)quantifier;
        *member = count > 0 ? pf_copy(arena, *member, count, item_size(field->type)) : NULL;
        member = *member;
    } else if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF) {
        count = *(const uint32_t *)quantifier == field->id;
    }
    for (size_t i = 0; field->type == PROTOBUF_C_TYPE_MESSAGE && i < count; i++)
        if (member[i])
            member[i] = pf_clone(arena, member[i]);
}

void *pf_clone(pf_arena *arena, const ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *descriptor = message->descriptor;
    char *copy = pf_copy(arena, message, 1, descriptor->sizeof_message);
    for (unsigned i = 0; i < descriptor->n_fields; i++)
        clone_field(arena, copy, &descriptor->fields[i]);
    return copy;
}
