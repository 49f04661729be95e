/* CastLike is a Cast, once the type of its second input is known. */
#include "mend/parts.h"

static bool write_cast(pf_mending *mending)
{
    int32_t element = pf_value_element(mending->node->inputs[1]);
    element = element ? element : pf_value_element(mending->node->outputs[0]);
    if (element == PF_UNDEFINED)
        return pf_mend_refuse(mending, "the type that it casts to is unknown");
    pf_patch *patch = mending->patch;
    Onnx__NodeProto *cast = PF_PATCH_ADD(patch, "Cast", "Cast", pf_mend_input(mending, 0));
    const Onnx__NodeProto *old = mending->node->proto;
    for (size_t i = 0; element > PF_BFLOAT16 && i < old->n_attribute; i++)
        pf_attribute_put(patch->arena, cast, old->attribute[i]); /* they concern only float8 */
    return pf_mend_finish(mending, pf_with_int(patch, cast, "to", element));
}

const pf_mend pf_cast_like_mend = {
    .op_types = "CastLike",
    .name = "cast-like",
    .writes = "Cast",
    .write = write_cast,
    .examples = "15 (int32[2,8] x, float[1] t) => (float[2,8] y) { y = CastLike (x, t) }\n",
};
