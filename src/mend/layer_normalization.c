/* LayerNormalization by its definition, in the order of nodes that runtimes fuse again. */
#include "mend/parts.h"

static void give_statistic(pf_mending *mending, size_t slot, const char *value)
{
    int32_t element = (int32_t)pf_read_int(mending->node, "stash_type");
    if (element != mending->element)
        value = pf_build_cast(mending->patch, "statistic", value, element);
    pf_mend_output(mending, slot, value);
}

static bool write_layer_normalization(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    int32_t element = mending->element;
    const char *x = pf_mend_retype(mending, pf_mend_input(mending, 0), pf_mend_stash_type(mending));
    const char *mean = pf_mend_trailing_mean(mending, "mean", x);
    const char *centred = PF_BUILD(patch, "Sub", "centred", x, mean);
    const char *squares = pf_mend_by(mending, "Pow", "squares", centred, 2);
    const char *variance = pf_mend_trailing_mean(mending, "variance", squares);
    variance = pf_mend_by(mending, "Add", "padded", variance, pf_read_float(node, "epsilon"));
    const char *deviation = PF_BUILD(patch, "Sqrt", "deviation", variance);
    const char *y = PF_BUILD(patch, "Div", "normalised", centred, deviation);
    if (pf_value_is_used(pf_node_output(node, 1)))
        give_statistic(mending, 1, mean);
    if (pf_value_is_used(pf_node_output(node, 2)))
        give_statistic(mending, 2, PF_BUILD(patch, "Reciprocal", "inverse", deviation));

    y = pf_mend_retype(mending, y, element);
    y = PF_BUILD(patch, "Mul", "scaled", y, pf_mend_input(mending, 1));
    if (pf_mend_input(mending, 2))
        y = PF_BUILD(patch, "Add", "shifted", y, pf_mend_input(mending, 2));
    return pf_mend_finish(mending, y);
}

const pf_mend pf_layer_normalization_mend = {
    .op_types = "LayerNormalization",
    .name = "layer-normalization",
    .writes = "ReduceMean and arithmetic",
    .write = write_layer_normalization,
    .examples =
        "17 (float[N,3,8] x, float[8] s, float[8] b) => (float[N,3,8] y) "
        "{ y = LayerNormalization (x, s, b) }\n"
        "17 (float[2,3,8] x, float[3,8] s) => (float[2,3,8] y, float[2,1,1] m, float[2,1,1] d) "
        "{ y, m, d = LayerNormalization <axis = 1, epsilon = 0.1> (x, s) }\n"
        "17 (float16[2,8] x, float16[8] s) => (float16[2,8] y) "
        "{ y = LayerNormalization (x, s) }\n",
};
