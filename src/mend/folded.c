/* Integers that are the same on every run are stored, and no longer computed. */
#include "mend/parts.h"
#include "shape/type.h"

/* NULL unless it is a small tensor of such integers. */
static Onnx__TensorProto *tensor_of(const pf_value *value, pf_arena *arena)
{
    int32_t element = pf_value_element(value);
    pf_ints items;
    if ((element != PF_INT64 && element != PF_INT32) || !pf_value_producer(value) ||
        pf_node_is(value->producer, "Constant") || !pf_value_ints(value, arena, &items))
        return NULL;
    int64_t dims[PF_MAX_RANK];
    for (size_t i = 0; i < value->type->rank; i++)
        dims[i] = pf_value_size(value, i);
    return pf_tensor_of_ints(arena, element, (pf_ints){dims, value->type->rank}, items.items);
}

static bool write_folded(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    Onnx__TensorProto *result = tensor_of(mending->node->outputs[0], patch->arena);
    if (result) {
        Onnx__NodeProto *constant = pf_patch_add(patch, "Constant", "folded", NULL, 0);
        pf_attribute_set_tensor(patch->arena, constant, "value", result);
        return pf_mend_finish(mending, constant->output[0]);
    }
    Onnx__TensorProto *indices = pf_node_is(mending->node, "Gather")
                                     ? tensor_of(mending->node->inputs[1], patch->arena)
                                     : NULL;
    if (!indices || !mending->written)
        return false;
    const char *inputs[] = {pf_mend_input(mending, 0), pf_patch_tensor(patch, "indices", indices)};
    return pf_mend_finish(mending, pf_mend_copy(mending, inputs, PF_COUNT(inputs))->output[0]);
}

const pf_mend pf_folded_mend = {
    .op_types = "Gather Reshape",
    .name = "folded",
    .writes = "a stored constant",
    .write = write_folded,
    .examples = "13 (float[2,5] x) => (float[2] y) <int64 one = {1}, int64 two = {2}> "
                "{ s = Shape (x) w = Gather (s, one) half = Div (w, two) "
                "y = Gather <axis = 1> (x, half) }\n"
                "13 (float[N,5] x) => (float[?,6] y) <int64[2,2] p = {1, 0, 2, 1}, "
                "int64[1] flat = {-1}> { pads = Reshape (p, flat) y = Pad (x, pads) }\n",
};
