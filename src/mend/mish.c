/* Mish(x) = x * Tanh(Softplus(x)). */
#include "mend/parts.h"

static bool write_mish(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const char *x = pf_mend_input(mending, 0);
    const char *soft = PF_BUILD(patch, "Softplus", "Softplus", x);
    const char *gate = PF_BUILD(patch, "Tanh", "Tanh", soft);
    return pf_mend_finish(mending, PF_BUILD(patch, "Mul", "Mul", x, gate));
}

const pf_mend pf_mish_mend = {
    .op_types = "Mish",
    .name = "mish",
    .writes = "Softplus, Tanh and Mul",
    .write = write_mish,
    .examples = "18 (float[1,3,4,5] x) => (float[1,3,4,5] y) { y = Mish (x) }\n",
};
