/* HardSwish(x) = x * HardSigmoid(x), with a slope of 1/6. */
#include "mend/parts.h"

static bool write_hard_swish(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const char *x = pf_mend_input(mending, 0);
    Onnx__NodeProto *gate = PF_PATCH_ADD(patch, "HardSigmoid", "HardSigmoid", x);
    pf_attribute_set_float(patch->arena, gate, "alpha", 1.0F / 6);
    return pf_mend_finish(mending, PF_BUILD(patch, "Mul", "Mul", x, gate->output[0]));
}

const pf_mend pf_hard_swish_mend = {
    .op_types = "HardSwish",
    .name = "hard-swish",
    .writes = "HardSigmoid and Mul",
    .write = write_hard_swish,
    .examples = "14 (float[1,3,4,5] x) => (float[1,3,4,5] y) { y = HardSwish (x) }\n",
};
