#include "graph/clone.h"

#include "base/text.h"
#include "graph/attribute.h"
#include "io/field.h"

static void clone_field(pf_arena *arena, ProtobufCMessage *message,
                        const ProtobufCFieldDescriptor *field)
{
    size_t count = pf_field_count(message, field);
    if (pf_field_is_repeated(field)) {
        void **items = PF_MEMBER(void *, message, field->offset);
        *items = count > 0 ? pf_copy(arena, *items, count, pf_field_value_size(field)) : NULL;
    }
    for (size_t i = 0; field->type == PROTOBUF_C_TYPE_MESSAGE && i < count; i++) {
        ProtobufCMessage **child = pf_field_value(message, field, i);
        const Onnx__AttributeProto *attribute = (void *)*child;
        if (pf_equal(field->name, "value_info"))
            *child = pf_copy(arena, *child, 1, sizeof(Onnx__ValueInfoProto));
        else if (field->descriptor != &onnx__attribute_proto__descriptor ||
                 pf_attribute_has_graphs(attribute))
            *child = pf_clone(arena, *child);
    }
}

void *pf_clone(pf_arena *arena, const ProtobufCMessage *message)
{
    const ProtobufCMessageDescriptor *descriptor = message->descriptor;
    ProtobufCMessage *copy = pf_copy(arena, message, 1, descriptor->sizeof_message);
    for (unsigned i = 0; i < descriptor->n_fields; i++)
        clone_field(arena, copy, &descriptor->fields[i]);
    return copy;
}
