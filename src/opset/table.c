/* Every change of an operator, from opset 8 on, that a node does not survive as it is, on its way
 * up to opset 22 or down to 11. harmless.txt lists all the others, and a test holds both against
 * ONNX's schemas. */
#include "opset/step.h"

/* An operator's changes stand in the order of their opsets. */
static const pf_change changes[] = {
    {"Attention", 24, NULL, pf_downgrade_attention},
    {"BatchNormalization", 9, pf_upgrade_batch_norm_spatial, NULL},
    {"BatchNormalization", 14, pf_upgrade_batch_norm_training, NULL},
    {"BitShift", 28, NULL, pf_downgrade_bit_shift},
    {"Cast", 19, NULL, pf_downgrade_narrow_floats},
    {"Cast", 24, NULL, pf_downgrade_narrow_floats},
    {"Clip", 11, pf_upgrade_clip, NULL},
    {"Constant", 12, NULL, pf_downgrade_constant},
    {"DFT", 20, pf_upgrade_dft, pf_downgrade_dft},
    {"DequantizeLinear", 13, NULL, pf_downgrade_per_axis},
    {"DequantizeLinear", 23, NULL, pf_downgrade_output_type},
    {"Dropout", 10, pf_upgrade_dropout_mask_type, NULL},
    {"Dropout", 12, pf_upgrade_dropout_ratio, pf_downgrade_dropout},
    {"Erf", 13, pf_upgrade_erf, NULL},
    {"Gemm", 29, NULL, pf_downgrade_gemm},
    {"GridSample", 20, pf_upgrade_grid_sample, pf_downgrade_grid_sample},
    {"GroupNormalization", 21, pf_upgrade_group_norm, NULL},
    {"HammingWindow", 29, NULL, pf_downgrade_hamming},
    {"Hardmax", 13, pf_upgrade_softmax, pf_downgrade_softmax},
    {"LogSoftmax", 13, pf_upgrade_softmax, pf_downgrade_softmax},
    {"Mod", 28, NULL, pf_downgrade_mod},
    {"OneHot", 11, pf_upgrade_one_hot, NULL},
    {"Pad", 11, pf_upgrade_pad, NULL},
    {"Pad", 18, NULL, pf_downgrade_pad_axes},
    {"Pad", 19, NULL, pf_downgrade_wrap},
    {"QuantizeLinear", 13, NULL, pf_downgrade_per_axis},
    {"QuantizeLinear", 19, NULL, pf_downgrade_narrow_floats},
    {"QuantizeLinear", 21, NULL, pf_downgrade_output_type},
    {"Range", 27, NULL, pf_downgrade_narrow_floats},
    {"ReduceL1", 18, pf_upgrade_axes, pf_downgrade_reduce},
    {"ReduceL2", 18, pf_upgrade_axes, pf_downgrade_reduce},
    {"ReduceLogSum", 18, pf_upgrade_axes, pf_downgrade_reduce},
    {"ReduceLogSumExp", 18, pf_upgrade_axes, pf_downgrade_reduce},
    {"ReduceMax", 18, pf_upgrade_axes, pf_downgrade_reduce},
    {"ReduceMean", 18, pf_upgrade_axes, pf_downgrade_reduce},
    {"ReduceMin", 18, pf_upgrade_axes, pf_downgrade_reduce},
    {"ReduceProd", 18, pf_upgrade_axes, pf_downgrade_reduce},
    {"ReduceSum", 13, pf_upgrade_axes, pf_downgrade_reduce},
    {"ReduceSumSquare", 18, pf_upgrade_axes, pf_downgrade_reduce},
    {"Resize", 11, pf_upgrade_resize_coordinates, NULL},
    {"Resize", 13, pf_upgrade_resize_optional, pf_downgrade_resize_optional},
    {"Resize", 18, NULL, pf_downgrade_resize_axes},
    {"Resize", 19, NULL, pf_downgrade_resize_symmetric},
    {"RoiAlign", 16, pf_upgrade_roi_align, pf_downgrade_roi_align},
    {"Scan", 9, pf_upgrade_scan, NULL},
    {"Scatter", 11, pf_upgrade_scatter, NULL},
    {"ScatterElements", 18, NULL, pf_downgrade_scatter},
    {"ScatterElements", 29, NULL, pf_downgrade_scatter_mean},
    {"ScatterND", 18, NULL, pf_downgrade_scatter},
    {"ScatterND", 29, NULL, pf_downgrade_scatter_mean},
    {"Slice", 10, pf_upgrade_slice, NULL},
    {"Softmax", 13, pf_upgrade_softmax, pf_downgrade_softmax},
    {"Split", 13, pf_upgrade_split, pf_downgrade_split},
    {"Split", 18, pf_upgrade_split_evenly, pf_downgrade_split_evenly},
    {"Squeeze", 13, pf_upgrade_axes, pf_downgrade_squeeze},
    {"TopK", 10, pf_upgrade_top_k, NULL},
    {"Unsqueeze", 13, pf_upgrade_unsqueeze, pf_downgrade_squeeze},
    {"Upsample", 9, pf_upgrade_upsample_scales, NULL},
    {"Upsample", 10, pf_upgrade_upsample, NULL},
};

const pf_change *pf_change_next(const pf_node *node, int64_t opset, const pf_change *previous)
{
    for (size_t i = previous ? (size_t)(previous - changes) + 1 : 0; i < PF_COUNT(changes); i++)
        if (changes[i].up && node->scope->opset < changes[i].opset && changes[i].opset <= opset &&
            pf_node_is(node, changes[i].op_type))
            return &changes[i];
    return NULL;
}

const pf_change *pf_change_back(const pf_node *node, int64_t opset, const pf_change *previous)
{
    for (size_t i = previous ? (size_t)(previous - changes) : PF_COUNT(changes); i-- > 0;)
        if (changes[i].down && opset < changes[i].opset && changes[i].opset <= node->scope->opset &&
            pf_node_is(node, changes[i].op_type))
            return &changes[i];
    return NULL;
}
