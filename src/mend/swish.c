/* Swish(x) = x * Sigmoid(alpha * x). */
#include "mend/parts.h"

static bool write_swish(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const char *x = pf_mend_input(mending, 0);
    float alpha = pf_read_float(mending->node, "alpha");
    const char *scaled = alpha == 1 ? x : pf_mend_by(mending, "Mul", "scaled", x, alpha);
    const char *gate = PF_BUILD(patch, "Sigmoid", "Sigmoid", scaled);
    return pf_mend_finish(mending, PF_BUILD(patch, "Mul", "Mul", x, gate));
}

const pf_mend pf_swish_mend = {
    .op_types = "Swish",
    .name = "swish",
    .writes = "Sigmoid and Mul",
    .write = write_swish,
    .examples = "24 (float[2,8] x) => (float[2,8] y) { y = Swish (x) }\n"
                "24 (float[2,8] x) => (float[2,8] y) { y = Swish <alpha = 1.7> (x) }\n",
};
