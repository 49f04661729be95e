#include "opset/operators.h"

#include "base/text.h"

typedef struct release {
    int64_t opset;
    const char *added; /* the names of its new operators */
} release;

static const release releases[] = {
    {7, "Abs Acos Add And ArgMax ArgMin Asin Atan AveragePool BatchNormalization Cast Ceil Clip "
        "Concat Constant Conv ConvTranspose Cos DepthToSpace Div Dropout Elu Equal Exp Flatten "
        "Floor GRU Gather Gemm GlobalAveragePool GlobalLpPool GlobalMaxPool Greater HardSigmoid "
        "Hardmax Identity If InstanceNormalization LRN LSTM LeakyRelu Less Log LogSoftmax Loop "
        "LpNormalization LpPool MatMul Max MaxPool MaxRoiPool Mean Min Mul Multinomial Neg Not Or "
        "PRelu Pad Pow RNN RandomNormal RandomNormalLike RandomUniform RandomUniformLike "
        "Reciprocal ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin "
        "ReduceProd ReduceSum ReduceSumSquare Relu Reshape Selu Shape Sigmoid Sin Size Slice "
        "Softmax Softplus Softsign SpaceToDepth Split Sqrt Squeeze Sub Sum Tan Tanh Tile TopK "
        "Transpose Unsqueeze Upsample Xor"},
    {8, "Expand Scan"},
    {9, "Acosh Asinh Atanh Compress ConstantOfShape Cosh Erf EyeLike IsNaN MaxUnpool "
        "MeanVarianceNormalization NonZero OneHot Scatter Shrink Sign Sinh TfIdfVectorizer Where"},
    {10, "ConvInteger DequantizeLinear IsInf MatMulInteger Mod NonMaxSuppression QLinearConv "
         "QLinearMatMul QuantizeLinear Resize ReverseSequence RoiAlign StringNormalizer "
         "ThresholdedRelu"},
    {11, "BitShift ConcatFromSequence CumSum Det DynamicQuantizeLinear GatherElements GatherND "
         "Range Round ScatterElements ScatterND SequenceAt SequenceConstruct SequenceEmpty "
         "SequenceErase SequenceInsert SequenceLength SplitToSequence Unique"},
    {12,
     "Celu Einsum GreaterOrEqual LessOrEqual NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss"},
    {14, "HardSwish Trilu"},
    {15, "Bernoulli CastLike Optional OptionalGetElement OptionalHasElement"},
    {16, "GridSample"},
    {17, "BlackmanWindow DFT HammingWindow HannWindow LayerNormalization MelWeightMatrix STFT "
         "SequenceMap"},
    {18, "BitwiseAnd BitwiseNot BitwiseOr BitwiseXor CenterCropPad Col2Im GroupNormalization Mish"},
    {19, "DeformConv"},
    {20, "AffineGrid Gelu ImageDecoder RegexFullMatch StringConcat StringSplit"},
};

/* Exporters put these into the standard domain at any opset, always with one meaning. */
static const release unversioned = {
    PF_OLDEST_OPSET, "ATen LayerNormalization SimplifiedLayerNormalization ThresholdedRelu"};

static void add_names(pf_arena *arena, pf_map *operators, const release *source)
{
    for (const char *name = source->added; *name; name += strspn(name, " ")) {
        size_t length = strcspn(name, " ");
        *pf_map_slot_bytes(arena, operators, name, length) = (void *)source;
        name += length;
    }
}

void pf_operators_list(pf_arena *arena, pf_map *operators)
{
    for (size_t i = 0; i < PF_COUNT(releases); i++)
        add_names(arena, operators, &releases[i]);
    add_names(arena, operators, &unversioned);
}

bool pf_operator_exists(const pf_map *operators, const char *op_type, int64_t opset)
{
    const char *name = pf_or_empty(op_type);
    const release *first = pf_map_get_bytes(operators, name, strlen(name));
    return first && first->opset <= opset;
}

bool pf_operator_lags(const char *op_type, int64_t opset)
{
    static const char *const at_22[] = {
        "GlobalLpPool",     "MaxRoiPool",    "Multinomial",       "RandomNormal",
        "RandomNormalLike", "RandomUniform", "RandomUniformLike", "RoiAlign",
    };
    for (size_t i = 0; opset == 22 && i < PF_COUNT(at_22); i++)
        if (pf_equal(op_type, at_22[i]))
            return true;
    return false;
}
