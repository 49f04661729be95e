#include "graph/attribute.h"

#include "base/map.h"
#include "base/text.h"

Onnx__AttributeProto *pf_attribute_find(const Onnx__NodeProto *node, const char *name)
{
    for (size_t i = 0; i < node->n_attribute; i++)
        if (pf_equal(node->attribute[i]->name, name))
            return node->attribute[i];
    return NULL;
}

bool pf_attribute_is_reference(const Onnx__AttributeProto *attribute)
{
    return attribute && attribute->ref_attr_name && *attribute->ref_attr_name;
}

bool pf_has_references(const Onnx__NodeProto *node)
{
    for (size_t i = 0; i < node->n_attribute; i++)
        if (pf_attribute_is_reference(node->attribute[i]))
            return true;
    return false;
}

static const Onnx__AttributeProto *find_value(const Onnx__NodeProto *node, const char *name)
{
    const Onnx__AttributeProto *attribute = pf_attribute_find(node, name);
    return pf_attribute_is_reference(attribute) ? NULL : attribute;
}

int64_t pf_attribute_int(const Onnx__NodeProto *node, const char *name, int64_t fallback)
{
    const Onnx__AttributeProto *attribute = find_value(node, name);
    return attribute ? attribute->i : fallback;
}

float pf_attribute_float(const Onnx__NodeProto *node, const char *name, float fallback)
{
    const Onnx__AttributeProto *attribute = find_value(node, name);
    return attribute ? attribute->f : fallback;
}

pf_ints pf_attribute_ints(const Onnx__NodeProto *node, const char *name)
{
    const Onnx__AttributeProto *attribute = find_value(node, name);
    return attribute ? (pf_ints){attribute->ints, attribute->n_ints} : (pf_ints){0};
}

const char *pf_attribute_string(const Onnx__NodeProto *node, const char *name, const char *fallback,
                                pf_arena *arena)
{
    const Onnx__AttributeProto *attribute = find_value(node, name);
    if (!attribute)
        return fallback;
    pf_text text = {.arena = arena};
    pf_text_add_bytes(&text, (const char *)attribute->s.data, attribute->s.len);
    return text.bytes;
}

bool pf_attribute_is(const Onnx__NodeProto *node, const char *name, const char *fallback,
                     const char *expected)
{
    const Onnx__AttributeProto *attribute = find_value(node, name);
    if (!attribute)
        return pf_equal(fallback, expected);
    size_t length = attribute->s.len;
    return length == strlen(expected) &&
           (length == 0 || memcmp(attribute->s.data, expected, length) == 0);
}

/* Puts `replacement`, which may be NULL, in the place of every attribute called `name`. */
static void replace(pf_arena *arena, Onnx__NodeProto *node, const char *name,
                    Onnx__AttributeProto *replacement)
{
    Onnx__AttributeProto **list =
        PF_NEW_ARRAY(arena, Onnx__AttributeProto *, node->n_attribute + 1);
    size_t count = 0;
    for (size_t i = 0; i < node->n_attribute; i++) {
        if (!pf_equal(node->attribute[i]->name, name)) {
            list[count++] = node->attribute[i];
        } else if (replacement) {
            list[count++] = replacement;
            replacement = NULL;
        }
    }
    if (replacement)
        list[count++] = replacement;
    node->attribute = list;
    node->n_attribute = count;
}

void pf_attribute_put(pf_arena *arena, Onnx__NodeProto *node, Onnx__AttributeProto *attribute)
{
    replace(arena, node, attribute->name, attribute);
}

void pf_attribute_remove(pf_arena *arena, Onnx__NodeProto *node, const char *name)
{
    if (pf_attribute_find(node, name))
        replace(arena, node, name, NULL);
}

#define TYPE(name) ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__##name

static Onnx__AttributeProto *new_attribute(pf_arena *arena, const char *name,
                                           Onnx__AttributeProto__AttributeType type,
                                           const void *value, size_t size)
{
    Onnx__AttributeProto *attribute = PF_NEW(arena, Onnx__AttributeProto);
    onnx__attribute_proto__init(attribute);
    attribute->name = pf_copy_string(arena, name);
    attribute->has_type = true;
    attribute->type = type;
    if ((attribute->has_i = type == TYPE(INT)))
        attribute->i = *(const int64_t *)value;
    if ((attribute->has_f = type == TYPE(FLOAT)))
        attribute->f = *(const float *)value;
    if ((attribute->has_s = type == TYPE(STRING)))
        attribute->s = (ProtobufCBinaryData){size, (uint8_t *)pf_copy_string(arena, value)};
    if (type == TYPE(INTS)) {
        attribute->ints = pf_copy(arena, value, size, 1);
        attribute->n_ints = size / sizeof(int64_t);
    }
    return attribute;
}

/* The struct takes 248 bytes, and networks repeat their layers, so equal attributes share one. */
static void put_value(pf_arena *arena, Onnx__NodeProto *node, const char *name,
                      Onnx__AttributeProto__AttributeType type, const void *value, size_t size)
{
    char key[128] = {(char)type};
    size_t start = 1 + strlen(name) + 1, length = start + size;
    if (size == 0 || length > sizeof key) {
        pf_attribute_put(arena, node, new_attribute(arena, name, type, value, size));
        return;
    }
    memcpy(key + 1, name, start - 1);
    memcpy(key + start, value, size);
    pf_map *built = pf_map_of_arena(arena);
    Onnx__AttributeProto *attribute = pf_map_get_bytes(built, key, length);
    if (!attribute) {
        attribute = new_attribute(arena, name, type, value, size);
        *pf_map_slot_bytes(arena, built, pf_copy(arena, key, length, 1), length) = attribute;
    }
    pf_attribute_put(arena, node, attribute);
}

void pf_attribute_set_int(pf_arena *arena, Onnx__NodeProto *node, const char *name, int64_t value)
{
    put_value(arena, node, name, TYPE(INT), &value, sizeof value);
}

void pf_attribute_set_float(pf_arena *arena, Onnx__NodeProto *node, const char *name, float value)
{
    put_value(arena, node, name, TYPE(FLOAT), &value, sizeof value);
}

void pf_attribute_set_ints(pf_arena *arena, Onnx__NodeProto *node, const char *name,
                           const int64_t *values, size_t count)
{
    put_value(arena, node, name, TYPE(INTS), values, count * sizeof *values);
}

void pf_attribute_set_string(pf_arena *arena, Onnx__NodeProto *node, const char *name,
                             const char *value)
{
    put_value(arena, node, name, TYPE(STRING), value, strlen(value));
}

void pf_attribute_set_tensor(pf_arena *arena, Onnx__NodeProto *node, const char *name,
                             Onnx__TensorProto *tensor)
{
    Onnx__AttributeProto *attribute = new_attribute(arena, name, TYPE(TENSOR), NULL, 0);
    attribute->t = tensor;
    pf_attribute_put(arena, node, attribute);
}
