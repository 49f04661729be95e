#include "graph/call.h"

#include "base/text.h"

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
