/* RMSNormalization(x) = x / Sqrt(mean of the squares + epsilon) * scale. */
#include "mend/parts.h"

static bool write_rms_normalization(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    int32_t result_type = pf_value_element(node->inputs[1]);
    result_type = result_type ? result_type : mending->element;
    const char *x = pf_mend_retype(mending, pf_mend_input(mending, 0), pf_mend_stash_type(mending));
    const char *squares = pf_mend_by(mending, "Pow", "squares", x, 2);
    const char *mean = pf_mend_trailing_mean(mending, "mean", squares);
    mean = pf_mend_by(mending, "Add", "padded", mean, pf_read_float(node, "epsilon"));
    const char *root = PF_BUILD(patch, "Sqrt", "root", mean);
    const char *y = PF_BUILD(patch, "Div", "normalised", x, root);
    y = pf_mend_retype(mending, y, result_type);
    return pf_mend_finish(mending, PF_BUILD(patch, "Mul", "scaled", y, pf_mend_input(mending, 1)));
}

const pf_mend pf_rms_normalization_mend = {
    .op_types = "RMSNormalization",
    .name = "rms-normalization",
    .writes = "ReduceMean and arithmetic",
    .write = write_rms_normalization,
    .examples = "23 (float[N,3,8] x, float[8] s) => (float[N,3,8] y) "
                "{ y = RMSNormalization (x, s) }\n"
                "23 (float16[2,3,8] x, float16[3,8] s) => (float16[2,3,8] y) "
                "{ y = RMSNormalization <axis = 1> (x, s) }\n",
};
