/* Some importers take any Mul by a HardSigmoid for a HardSwish, if both attributes are stated. */
#include "mend/parts.h"

static bool write_without_beta(pf_mending *mending)
{
    if (!mending->spelt || pf_attribute_float(mending->spelt, "beta", 0) != 0.5F)
        return false;
    Onnx__NodeProto *copy = pf_patch_copy(mending->patch, mending->spelt);
    pf_attribute_remove(mending->patch->arena, copy, "beta");
    return true;
}

const pf_mend pf_hard_sigmoid_mend = {
    .op_types = "HardSigmoid",
    .name = "default-beta",
    .writes = "HardSigmoid with beta left to its default",
    .write = write_without_beta,
    .examples = "13 (float[1,3,4,5] x) => (float[1,3,4,5] y) { mean = GlobalAveragePool (x) "
                "gate = HardSigmoid <alpha = 0.16666667, beta = 0.5> (mean) y = Mul (x, gate) }\n",
};
