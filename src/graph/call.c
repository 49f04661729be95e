#include "graph/call.h"

Onnx__AttributeProto *pf_call_argument(const Onnx__NodeProto *call,
                                       const Onnx__FunctionProto *function, const char *name)
{
    Onnx__AttributeProto *given = pf_attribute_find(call, name);
    for (size_t i = 0; !given && i < function->n_attribute_proto; i++)
        if (pf_equal(function->attribute_proto[i]->name, name))
            given = function->attribute_proto[i];
    return given;
}

static void add_counted(pf_text *key, const void *bytes, size_t size)
{
    pf_text_add_bytes(key, (const char *)&size, sizeof size);
    pf_text_add_bytes(key, bytes, size);
}

void pf_call_add_to_key(pf_text *key, const Onnx__AttributeProto *argument)
{
    if (!argument) {
        add_counted(key, NULL, 0);
        return;
    }
    /* A tensor's values may still be in the file, so such an argument equals only itself. */
    bool is_nested = argument->t || argument->g || argument->sparse_tensor || argument->tp ||
                     argument->n_tensors || argument->n_graphs || argument->n_strings ||
                     argument->n_sparse_tensors || argument->n_type_protos;
    const void *identity = is_nested ? argument : NULL;
    add_counted(key, &identity, sizeof identity);
    add_counted(key, pf_or_empty(argument->name), strlen(pf_or_empty(argument->name)));
    add_counted(key, &argument->i, sizeof argument->i);
    add_counted(key, &argument->f, sizeof argument->f);
    add_counted(key, argument->s.data, argument->s.len);
    add_counted(key, argument->ints, argument->n_ints * sizeof *argument->ints);
    add_counted(key, argument->floats, argument->n_floats * sizeof *argument->floats);
}
