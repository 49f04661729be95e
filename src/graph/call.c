#include "graph/call.h"

#include "graph/fingerprint.h"

static Onnx__AttributeProto *argument_of(const Onnx__NodeProto *call,
                                         const Onnx__FunctionProto *function, const char *name)
{
    Onnx__AttributeProto *given = pf_attribute_find(call, name);
    for (size_t i = 0; !given && i < function->n_attribute_proto; i++)
        if (pf_equal(function->attribute_proto[i]->name, name))
            given = function->attribute_proto[i];
    return given;
}

void pf_call_bind(pf_arena *arena, Onnx__NodeProto *node, const Onnx__NodeProto *call,
                  const Onnx__FunctionProto *function)
{
    Onnx__AttributeProto **bound = PF_NEW_ARRAY(arena, Onnx__AttributeProto *, node->n_attribute);
    size_t count = 0;
    for (size_t i = 0; i < node->n_attribute; i++) {
        Onnx__AttributeProto *attribute = node->attribute[i];
        if (pf_attribute_is_reference(attribute)) {
            const Onnx__AttributeProto *given =
                argument_of(call, function, attribute->ref_attr_name);
            if (!given)
                continue;
            if (!pf_attribute_has_graphs(given)) {
                attribute = pf_copy(arena, given, 1, sizeof *given);
                attribute->name = node->attribute[i]->name;
            }
        }
        bound[count++] = attribute;
    }
    node->attribute = bound;
    node->n_attribute = count;
}

void pf_call_add_to_key(pf_text *key, const Onnx__AttributeProto *argument)
{
    /* A tensor's values may still be in the file, so such an argument equals only itself. */
    bool is_nested = argument->t || argument->g || argument->sparse_tensor || argument->tp ||
                     argument->n_tensors || argument->n_graphs || argument->n_strings ||
                     argument->n_sparse_tensors || argument->n_type_protos;
    uint32_t real;
    memcpy(&real, &argument->f, sizeof real);
    PF_FINGERPRINT_NUMBERS(key, is_nested ? (intptr_t)argument : 0, argument->i, real,
                           (int64_t)argument->s.len, (int64_t)argument->n_ints,
                           (int64_t)argument->n_floats);
    pf_fingerprint_text(key, argument->name);
    pf_text_add_bytes(key, (const char *)argument->s.data, argument->s.len);
    pf_text_add_bytes(key, (const char *)argument->ints, argument->n_ints * sizeof(int64_t));
    pf_text_add_bytes(key, (const char *)argument->floats, argument->n_floats * sizeof(float));
}
