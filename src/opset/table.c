/* Every change of an operator, from opset 8 to 22, that a node does not survive as it is.
 * harmless.txt lists all the others, and a test holds both against ONNX's schemas. */
#include "opset/step.h"

/* An operator's steps stand in the order of their opsets. */
static const pf_change steps[] = {
    {"BatchNormalization", 9, pf_upgrade_batch_norm_spatial},
    {"BatchNormalization", 14, pf_upgrade_batch_norm_training},
    {"Clip", 11, pf_upgrade_clip},
    {"DFT", 20, pf_upgrade_dft},
    {"Dropout", 10, pf_upgrade_dropout_mask_type},
    {"Dropout", 12, pf_upgrade_dropout_ratio},
    {"Erf", 13, pf_upgrade_erf},
    {"GridSample", 20, pf_upgrade_grid_sample},
    {"GroupNormalization", 21, pf_upgrade_group_norm},
    {"Hardmax", 13, pf_upgrade_softmax},
    {"LogSoftmax", 13, pf_upgrade_softmax},
    {"OneHot", 11, pf_upgrade_one_hot},
    {"Pad", 11, pf_upgrade_pad},
    {"ReduceL1", 18, pf_upgrade_axes},
    {"ReduceL2", 18, pf_upgrade_axes},
    {"ReduceLogSum", 18, pf_upgrade_axes},
    {"ReduceLogSumExp", 18, pf_upgrade_axes},
    {"ReduceMax", 18, pf_upgrade_axes},
    {"ReduceMean", 18, pf_upgrade_axes},
    {"ReduceMin", 18, pf_upgrade_axes},
    {"ReduceProd", 18, pf_upgrade_axes},
    {"ReduceSum", 13, pf_upgrade_axes},
    {"ReduceSumSquare", 18, pf_upgrade_axes},
    {"Resize", 11, pf_upgrade_resize_coordinates},
    {"Resize", 13, pf_upgrade_resize_optional},
    {"RoiAlign", 16, pf_upgrade_roi_align},
    {"Scan", 9, pf_upgrade_scan},
    {"Scatter", 11, pf_upgrade_scatter},
    {"Slice", 10, pf_upgrade_slice},
    {"Softmax", 13, pf_upgrade_softmax},
    {"Split", 13, pf_upgrade_split},
    {"Split", 18, pf_upgrade_split_evenly},
    {"Squeeze", 13, pf_upgrade_axes},
    {"TopK", 10, pf_upgrade_top_k},
    {"Unsqueeze", 13, pf_upgrade_unsqueeze},
    {"Upsample", 9, pf_upgrade_upsample_scales},
    {"Upsample", 10, pf_upgrade_upsample},
};

const pf_change *pf_change_next(const pf_node *node, int64_t opset, const pf_change *previous)
{
    for (const pf_change *step = previous ? previous + 1 : steps; step < steps + PF_COUNT(steps);
         step++)
        if (node->scope->opset < step->opset && step->opset <= opset &&
            pf_node_is(node, step->op_type))
            return step;
    return NULL;
}
