/* The losses of classification, as the cell that each label picks. */
#include "mend/moves.h"

static const char *sum_of_all(pf_patch *patch, const char *role, const char *cells)
{
    return pf_with_int(patch, PF_PATCH_ADD(patch, "ReduceSum", role, cells), "keepdims", 0);
}

static bool write_loss(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    const char *scores = pf_mend_input(mending, 0), *weights = pf_mend_input(mending, 2);
    if (pf_node_is(node, "SoftmaxCrossEntropyLoss")) {
        if (patch->opset < 13 && pf_value_rank(node->inputs[0]) != 2)
            return pf_mend_refuse(mending, "LogSoftmax joins axes below opset 13");
        scores = PF_BUILD_ON_AXIS(patch, "LogSoftmax", "LogSoftmax", 1, scores);
    }
    const char *labels = pf_mend_as_int64(mending, node->inputs[1]), *ignored = NULL;
    int64_t ignore = pf_read_int(node, "ignore_index");
    if (pf_attribute_find(node->proto, "ignore_index"))
        ignored = pf_mend_by_int(mending, "Equal", "ignored", labels, ignore);
    if (ignored)
        labels = PF_BUILD(patch, "Where", "label", ignored,
                          pf_patch_scalar(patch, "first", PF_INT64, 0), labels);
    const char *y = pf_build_axes(patch, "Unsqueeze", "column", labels, PF_INTS(1))->output[0];
    y = PF_BUILD_ON_AXIS(patch, "GatherElements", "picked", 1, scores, y);
    y = PF_BUILD(patch, "Neg", "loss",
                 pf_build_axes(patch, "Squeeze", "cell", y, PF_INTS(1))->output[0]);
    const char *zero = pf_mend_number(mending, "zero", 0);
    const char *weight = weights ? PF_BUILD(patch, "Gather", "weight", weights, labels) : NULL;
    if (weight)
        y = PF_BUILD(patch, "Mul", "weighted", y, weight);
    if (ignored) {
        y = PF_BUILD(patch, "Where", "kept", ignored, zero, y);
        weight = PF_BUILD(patch, "Where", "share", ignored, zero,
                          weight ? weight : pf_mend_number(mending, "one", 1));
    }
    const char *reduction = pf_read_string(node, "reduction", patch->scratch);
    bool is_mean = pf_equal(reduction, "mean");
    if (pf_equal(reduction, "sum") || (is_mean && weight))
        y = sum_of_all(patch, "sum", y);
    if (is_mean && weight)
        y = PF_BUILD(patch, "Div", "mean", y, sum_of_all(patch, "total", weight));
    else if (is_mean)
        y = pf_with_int(patch, PF_PATCH_ADD(patch, "ReduceMean", "mean", y), "keepdims", 0);
    if (pf_value_is_used(pf_node_output(node, 1)))
        pf_mend_output(mending, 1, scores);
    return pf_mend_finish(mending, y);
}

const pf_mend pf_loss_mend = {
    .op_types = "NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss",
    .name = "picked-loss",
    .writes = "GatherElements and arithmetic",
    .write = write_loss,
    .examples = "13 (float[2,3,2] x, float[3] w) => (float y, float[2,3,2] p) "
                "<int64[2,2] t = {2, -100, 0, 1}> "
                "{ y, p = SoftmaxCrossEntropyLoss <ignore_index = -100> (x, t, w) }\n"
                "13 (float[2,3] x) => (float y, float[2] z) <int32[2] t = {2, 0}> "
                "{ y = NegativeLogLikelihoodLoss (x, t) "
                "z = NegativeLogLikelihoodLoss <reduction = \"none\"> (x, t) }\n",
};
