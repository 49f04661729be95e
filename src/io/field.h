/* The fields of protobuf-c's structs, reached through their descriptors. ONNX's have no other
 * types than int32, int64, enum, float, string, bytes and message. */
#ifndef POOLFIX_IO_FIELD_H
#define POOLFIX_IO_FIELD_H

#include <protobuf-c/protobuf-c.h>
#include <stdbool.h>

#define PF_MEMBER(type, message, offset) ((type *)(void *)((char *)(message) + (offset)))

static inline bool pf_field_is_repeated(const ProtobufCFieldDescriptor *field)
{
    return field->label == PROTOBUF_C_LABEL_REPEATED;
}

static inline size_t pf_field_value_size(const ProtobufCFieldDescriptor *field)
{
    if (field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_MESSAGE)
        return sizeof(void *);
    if (field->type == PROTOBUF_C_TYPE_BYTES)
        return sizeof(ProtobufCBinaryData);
    return field->type == PROTOBUF_C_TYPE_INT64 ? sizeof(int64_t) : sizeof(int32_t);
}

/* How many values the message holds in this field. */
static inline size_t pf_field_count(const ProtobufCMessage *message,
                                    const ProtobufCFieldDescriptor *field)
{
    if (pf_field_is_repeated(field))
        return *PF_MEMBER(size_t, message, field->quantifier_offset);
    if (field->quantifier_offset != 0) {
        uint32_t mark = *PF_MEMBER(uint32_t, message, field->quantifier_offset);
        if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF ? mark != field->id : mark == 0)
            return 0;
    }
    bool is_pointer =
        field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_MESSAGE;
    return !is_pointer || *PF_MEMBER(void *, message, field->offset) != NULL;
}

static inline void *pf_field_value(const ProtobufCMessage *message,
                                   const ProtobufCFieldDescriptor *field, size_t index)
{
    if (!pf_field_is_repeated(field))
        return PF_MEMBER(void, message, field->offset);
    return *PF_MEMBER(char *, message, field->offset) + index * pf_field_value_size(field);
}

#endif
