/* Exported attention replaces each NaN of a Softmax by 0. All its other results are at least 0, so
 * ThresholdedRelu, which keeps only what is above 0, does the same without IsNaN and Where. */
#include "mend/parts.h"

/* IsNaN, or what its mend has made of it. */
static bool tests_for_nan(const pf_node *test, const pf_value *value)
{
    if (pf_node_is(test, "IsNaN"))
        return pf_node_input(test, 0) == value;
    test = pf_node_is(test, "Not") ? pf_value_producer(pf_node_input(test, 0)) : NULL;
    return pf_node_is(test, "Equal") && pf_node_input(test, 0) == value &&
           pf_node_input(test, 1) == value;
}

static bool write_threshold(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    const pf_value *filler = node->inputs[1], *weights = node->inputs[2];
    double fill;
    if (!pf_node_is(pf_value_producer(weights), "Softmax") ||
        !tests_for_nan(node->inputs[0]->producer, weights) || pf_value_rank(filler) != 0 ||
        !pf_value_scalar(filler, patch->arena, &fill) || fill != 0)
        return false;
    Onnx__NodeProto *kept = PF_PATCH_ADD(patch, "ThresholdedRelu", "numbers", weights->name);
    pf_attribute_set_float(patch->arena, kept, "alpha", 0);
    return pf_mend_finish(mending, kept->output[0]);
}

const pf_mend pf_nan_guard_mend = {
    .op_types = "Where",
    .name = "nan-guard",
    .writes = "ThresholdedRelu",
    .write = write_threshold,
    .examples = "13 (float[2,4] x) => (float[2,4] y) <float[2,1] m = {1, -1}, float zero = {0}> "
                "{ mask = Sqrt (m) scores = Add (x, mask) p = Softmax <axis = -1> (scores) "
                "bad = IsNaN (p) y = Where (bad, zero, p) }\n",
};
