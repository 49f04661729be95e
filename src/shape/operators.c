/* Which rule gives the outputs of which operator. */
#include "shape/inference.h"

typedef struct row {
    pf_rule *rule;
    const char *operators; /* separated by spaces */
} row;

static const row standard[] = {
    {pf_rule_identity, "Identity"},
    {pf_rule_same_shape,
     "Acos Acosh Asin Asinh Atan Atanh BitwiseNot Celu Cos Cosh CumProd CumSum Elu Erf Exp "
     "Expm1 GeGLU Log1p LogCumSumExp SwiGLU "
     "Gelu HardSigmoid HardSwish Hardmax LRN LeakyRelu Log LogSoftmax LpNormalization "
     "MeanVarianceNormalization Mish Relu ReverseSequence RotaryEmbedding "
     "ScatterND Selu Shrink Sigmoid Sign Sin Sinh Softmax Softplus Softsign Swish Tan Tanh "
     "TensorScatter ThresholdedRelu Trilu GroupNormalization"},
    {pf_rule_normalize,
     "BatchNormalization InstanceNormalization LayerNormalization RMSNormalization PRelu"},
    {pf_rule_unary, "Abs Ceil Floor Neg Not Reciprocal Round Sqrt"},
    {pf_rule_clip, "Clip"},
    {pf_rule_predicate, "IsInf IsNaN"},
    {pf_rule_arithmetic,
     "Add BitShift BitwiseAnd BitwiseOr BitwiseXor Div Max Mean Min Mod Mul Pow Sub Sum"},
    {pf_rule_comparison, "And Equal Greater GreaterOrEqual Less LessOrEqual Or Xor"},
    {pf_rule_where, "Where"},
    {pf_rule_cast, "Cast CastLike"},
    {pf_rule_dropout, "Dropout"},
    {pf_rule_quantize, "QuantizeLinear"},
    {pf_rule_dequantize, "DequantizeLinear"},
    {pf_rule_dynamic_quantize, "DynamicQuantizeLinear"},

    {pf_rule_reshape, "Reshape"},
    {pf_rule_flatten, "Flatten"},
    {pf_rule_squeeze, "Squeeze"},
    {pf_rule_unsqueeze, "Unsqueeze"},
    {pf_rule_transpose, "Transpose"},
    {pf_rule_expand, "Expand"},
    {pf_rule_tile, "Tile"},
    {pf_rule_concat, "Concat"},
    {pf_rule_split, "Split"},
    {pf_rule_depth_to_space, "DepthToSpace"},
    {pf_rule_space_to_depth, "SpaceToDepth"},

    {pf_rule_slice, "Slice"},
    {pf_rule_pad, "Pad"},
    {pf_rule_gather, "Gather"},
    {pf_rule_gather_elements, "GatherElements"},
    {pf_rule_gather_nd, "GatherND"},
    {pf_rule_scatter_elements, "Scatter ScatterElements"},
    {pf_rule_top_k, "TopK"},
    {pf_rule_non_zero, "NonZero"},
    {pf_rule_non_max_suppression, "NonMaxSuppression"},
    {pf_rule_compress, "Compress"},
    {pf_rule_one_hot, "OneHot"},

    {pf_rule_split_to_sequence, "SplitToSequence"},
    {pf_rule_sequence_construct, "SequenceConstruct"},
    {pf_rule_sequence_at, "SequenceAt"},

    {pf_rule_constant, "Constant"},
    {pf_rule_constant_of_shape, "ConstantOfShape"},
    {pf_rule_shape, "Shape"},
    {pf_rule_size, "Size"},
    {pf_rule_range, "Range"},
    {pf_rule_random, "RandomNormal RandomUniform"},
    {pf_rule_random_like, "Bernoulli EyeLike RandomNormalLike RandomUniformLike"},
    {pf_rule_window_function, "BlackmanWindow HammingWindow HannWindow"},

    {pf_rule_conv, "Conv DeformConv"},
    {pf_rule_qlinear_conv, "QLinearConv"},
    {pf_rule_conv_integer, "ConvInteger"},
    {pf_rule_conv_transpose, "ConvTranspose"},
    {pf_rule_pool, "AveragePool LpPool MaxPool"},
    {pf_rule_global_pool, "GlobalAveragePool GlobalLpPool GlobalMaxPool"},
    {pf_rule_aten, "ATen"},
    {pf_rule_max_unpool, "MaxUnpool"},
    {pf_rule_resize, "Resize Upsample"},
    {pf_rule_roi_pool, "MaxRoiPool RoiAlign"},
    {pf_rule_grid_sample, "GridSample"},
    {pf_rule_affine_grid, "AffineGrid"},
    {pf_rule_col2im, "Col2Im"},

    {pf_rule_reduce, "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
                     "ReduceMin ReduceProd ReduceSum ReduceSumSquare"},
    {pf_rule_arg_reduce, "ArgMax ArgMin"},
    {pf_rule_mat_mul, "MatMul"},
    {pf_rule_qlinear_mat_mul, "QLinearMatMul"},
    {pf_rule_mat_mul_integer, "MatMulInteger"},
    {pf_rule_gemm, "Gemm"},
    {pf_rule_einsum, "Einsum"},
    {pf_rule_recurrent, "GRU LSTM RNN"},
    {pf_rule_attention, "Attention"},
    {pf_rule_stft, "STFT"},
    {pf_rule_dft, "DFT"},

    {pf_rule_if, "If"},
    {pf_rule_loop, "Loop"},
    {pf_rule_scan, "Scan"},
};

static const row microsoft[] = {
    {pf_rule_same_shape,
     "BiasGelu FastGelu Gelu QLinearLeakyRelu QLinearSigmoid QLinearSoftmax QuickGelu"},
    {pf_rule_quantize, "QuantizeLinear"},
    {pf_rule_dequantize, "DequantizeLinear"},
    {pf_rule_qlinear_binary, "QLinearAdd QLinearMul"},
    {pf_rule_qlinear_concat, "QLinearConcat"},
    {pf_rule_conv, "FusedConv"},
    {pf_rule_qlinear_conv, "QLinearConv"},
    {pf_rule_pool, "NhwcMaxPool QLinearAveragePool"},
    {pf_rule_global_pool, "QLinearGlobalAveragePool"},
    {pf_rule_grid_sample, "GridSample"},
    {pf_rule_gemm, "FusedGemm"},
    {pf_rule_qgemm, "QGemm"},
};

static const row unknown = {NULL, ""};

static bool lists(const row *listing, const char *op_type)
{
    size_t length = strlen(op_type);
    for (const char *at = listing->operators; length > 0 && (at = strstr(at, op_type)); at++)
        if ((at == listing->operators || at[-1] == ' ') && (!at[length] || at[length] == ' '))
            return !strchr(op_type, ' ');
    return false;
}

/* A model uses few operators, so each is searched for when it first comes. */
static pf_rule *look_up(pf_map *found, const row *rows, size_t count, const char *op_type,
                        pf_arena *arena)
{
    const row *known = pf_map_get(found, op_type);
    if (known)
        return known->rule;
    while (count > 0 && !lists(&rows[count - 1], op_type))
        count--;
    known = count > 0 ? &rows[count - 1] : &unknown;
    arena = pf_arena_root(arena);
    *pf_map_slot(arena, found, pf_copy_string(arena, op_type)) = (void *)known;
    return known->rule;
}

/* Each staged patch and each rule's example is inferred anew, so what was found is kept in the
 * root of the model's arena, under the table's address. */
static pf_map *found_in(const row *rows, pf_arena *arena)
{
    pf_map *found = pf_map_get_bytes(pf_map_of_arena(arena), &rows, sizeof rows);
    if (!found) {
        found = PF_NEW(arena, pf_map);
        const void *key = pf_copy(arena, &rows, 1, sizeof rows);
        *pf_map_slot_bytes(arena, pf_map_of_arena(arena), key, sizeof rows) = found;
    }
    return found;
}

void pf_rules_index(pf_inference *inference)
{
    pf_arena *arena = pf_arena_root(inference->graph->model->arena);
    inference->standard_rules = found_in(standard, arena);
    inference->microsoft_rules = found_in(microsoft, arena);
}

pf_rule *pf_rule_for(const pf_inference *inference, const Onnx__NodeProto *node)
{
    pf_arena *arena = inference->graph->model->arena;
    const char *op_type = pf_or_empty(node->op_type);
    if (pf_is_standard_domain(node->domain))
        return look_up(inference->standard_rules, standard, PF_COUNT(standard), op_type, arena);
    if (pf_equal(node->domain, "com.microsoft"))
        return look_up(inference->microsoft_rules, microsoft, PF_COUNT(microsoft), op_type, arena);
    return pf_equal(node->domain, "org.pytorch.aten") ? pf_rule_aten : NULL;
}
