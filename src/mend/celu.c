/* Celu(x) = alpha * Elu(x / alpha). */
#include "mend/parts.h"

static bool write_celu(pf_mending *mending)
{
    float alpha = pf_read_float(mending->node, "alpha");
    if (alpha <= 0)
        return pf_mend_refuse(mending, "its alpha is not positive");
    const char *scaled = pf_mend_by(mending, "Div", "scaled", pf_mend_input(mending, 0), alpha);
    const char *bent = PF_BUILD(mending->patch, "Elu", "Elu", scaled);
    return pf_mend_finish(mending, pf_mend_by(mending, "Mul", "restored", bent, alpha));
}

const pf_mend pf_celu_mend = {
    .op_types = "Celu",
    .name = "celu",
    .writes = "Div, Elu and Mul",
    .write = write_celu,
    .examples = "12 (float[2,8] x) => (float[2,8] y) { y = Celu <alpha = 2.5> (x) }\n",
};
