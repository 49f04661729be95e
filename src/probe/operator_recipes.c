/* The cases without a pool: the nodes that forms and mends write, and common ones around them. */
#include "probe/recipe.h"

#define IMAGE .rank = 4, .dims = {1, 2, 6, 7}
#define ANY_IMAGE IMAGE, .any_size = true
#define FEATURES .rank = 4, .dims = {1, 8, 9, 15}
#define VOLUME .rank = 5, .dims = {1, 2, 3, 4, 5}
#define LINE .rank = 3, .dims = {1, 2, 7}
#define CONV "Conv _ ~2,2,3,3 kernel_shape:3,3 pads:1,1,1,1 strides:1,1"

/* clang-format off */
static const pf_recipe table[] = {
    {"pad-even", IMAGE, .nodes = "Pad x pads:0,0,1,1,0,0,1,1"},
    {"pad-begin", IMAGE, .nodes = "Pad x pads:0,0,1,1,0,0,0,0"},
    {"pad-end", FEATURES, .nodes = "Pad x pads:0,0,0,0,0,0,1,1"},
    {"pad-right", .rank = 4, .dims = {1, 32, 5, 13}, .nodes = "Pad x pads:0,0,0,0,0,0,0,2"},
    {"pad-columns", FEATURES, .nodes = "Pad x pads:0,0,0,2,0,0,0,2"},
    {"pad-rows", FEATURES, .nodes = "Pad x pads:0,0,1,0,0,0,1,0"},
    {"pad-rows-constant", IMAGE, .nodes = "Pad x - -2f pads:0,0,2,0,0,0,2,0"},
    {"pad-bottom", FEATURES, .nodes = "Pad x pads:0,0,0,0,0,0,2,0"},
    {"pad-all-but-left", FEATURES, .nodes = "Pad x pads:0,0,1,0,0,0,1,1"},
    {"pad-all-but-top", FEATURES, .nodes = "Pad x pads:0,0,0,1,0,0,1,1"},
    {"pad-large", IMAGE, .nodes = "Pad x pads:0,0,12,12,0,0,12,12"},
    {"pad-constant", IMAGE, .nodes = "Pad x - 1f pads:0,0,2,2,0,0,2,2"},
    {"pad-negative-zero", IMAGE, .nodes = "Pad x - -0f pads:0,0,3,3,0,0,3,3"},
    {"pad-infinity", IMAGE, .nodes = "Pad x - -inff pads:0,0,1,1,0,0,1,1; Max _ -2f"},
    {"pad-lowest", IMAGE, .nodes = "Pad x - -0xffffffp104f pads:0,0,1,1,0,0,1,1; Max _ -2f"},
    {"pad-edge", FEATURES, .nodes = "Pad x pads:0,0,1,1,0,0,1,1 mode=edge"},
    {"pad-edge-1d", LINE, .nodes = "Pad x pads:0,0,1,0,0,1 mode=edge"},
    {"pad-edge-3d", VOLUME, .nodes = "Pad x pads:0,0,1,1,1,0,0,1,1,1 mode=edge"},
    {"pad-reflect", IMAGE, .nodes = "Pad x pads:0,0,1,1,0,0,1,1 mode=reflect"},
    {"pad-channels", IMAGE, .nodes = "Pad x pads:0,1,0,0,0,1,0,0"},
    {"pad-crop", IMAGE, .nodes = "Pad x pads:0,0,-1,-1,0,0,-1,-1"},
    {"pad-dynamic", ANY_IMAGE, .nodes = "Pad x pads:0,0,1,1,0,0,1,1"},
    {"pad-opset-18", IMAGE, .opset = 18, .nodes = "Pad x pads:0,0,1,1,0,0,1,1"},
    {"slice", IMAGE, .nodes = "Slice x starts:1 ends:-1 axes:3"},
    {"slice-strided", IMAGE, .nodes = "Slice x starts:1 ends:2147483647 axes:2 steps:2"},
    {"slice-dynamic", ANY_IMAGE, .nodes = "Slice x starts:1 ends:-1 axes:3"},
    {"concat", IMAGE, .nodes = "Concat x z axis=3"},
    {"gather", IMAGE, .nodes = "Gather x #0,2,2,5 axis=3"},
    {"gather-scalar", IMAGE, .nodes = "Gather x 1 axis=1"},
    {"reshape", IMAGE, .nodes = "Reshape x shape:1,2,2,3,7; Transpose _ perm:0,2,1,3,4"},
    {"unsqueeze", LINE, .nodes = "Unsqueeze x axes:2"},
    {"squeeze", .rank = 4, .dims = {1, 2, 1, 7}, .nodes = "Squeeze x axes:2"},
    {"expand", .rank = 4, .dims = {1, 2, 1, 7}, .nodes = "Expand x #1,2,3,7"},
    {"tile", IMAGE, .nodes = "Tile x #1,1,2,1"},
    {"shape-dynamic", ANY_IMAGE, .nodes = "Shape x; Gather _ 3; Cast _ to=1; Mul x _"},

    {"max", IMAGE, .nodes = "Max x z"},
    {"max-dynamic", ANY_IMAGE, .nodes = "Max x z"},
    {"min", IMAGE, .nodes = "Min x z"},
    {"add", IMAGE, .nodes = "Add x z"},
    {"sub", IMAGE, .nodes = "Sub x z"},
    {"mul-scalar", IMAGE, .nodes = "Mul x 2f"},
    {"mul-plane", IMAGE, .nodes = "Mul x ~1,1,6,7"},
    {"mul-plane-conv", IMAGE, .nodes = "Mul x ~1,1,6,7; " CONV},
    {"mul-conv", IMAGE, .nodes = "Mul x z; " CONV},
    {"div", IMAGE, .nodes = "Div x z"},
    {"div-broadcast", IMAGE, .nodes = "Div x u"},
    {"pow", IMAGE, .nodes = "Pow x 2f"},
    {"sqrt", IMAGE, .nodes = "Abs x; Sqrt _; Reciprocal _"},
    {"floor", IMAGE, .nodes = "Floor x; Neg _; Exp _"},
    {"where", IMAGE, .nodes = "Less x z; Where _ x z"},
    {"logic", IMAGE, .nodes = "Greater x z; Not _; Cast _ to=1"},
    {"equal", IMAGE, .nodes = "Equal x z; Or _ _; And _ _; Cast _ to=1"},

    {"relu", IMAGE, .nodes = "Relu x"},
    {"clip", IMAGE, .nodes = "Clip x 0f 3f"},
    {"elu", IMAGE, .nodes = "Elu x"},
    {"sigmoid", IMAGE, .nodes = "Sigmoid x"},
    {"hard-sigmoid", IMAGE, .nodes = "HardSigmoid x"},
    {"tanh", IMAGE, .nodes = "Softplus x; Tanh _"},
    {"erf", IMAGE, .nodes = "Div x 4f; Erf _"},
    {"hard-swish", IMAGE, .opset = 14, .nodes = "HardSwish x"},
    {"mish", IMAGE, .opset = 18, .nodes = "Mish x"},
    {"gelu", IMAGE, .opset = 20, .nodes = "Gelu x"},
    {"softmax", LINE, .nodes = "Softmax x axis=2"},
    {"layer-normalization", LINE, .opset = 17, .nodes = "LayerNormalization x ~7 ~7 axis=-1"},
    {"instance-normalization", LINE, .nodes = "InstanceNormalization x ~2 ~2"},
    {"batch-normalization", IMAGE, .nodes = "BatchNormalization x ~2 ~2 ~2 ~2"},

    {"reduce-sum", IMAGE, .nodes = "ReduceSum x axes:3"},
    {"reduce-max", IMAGE, .nodes = "ReduceMax x axes:2,3"},
    {"reduce-mean", IMAGE, .nodes = "ReduceMean x axes:2,3"},
    {"reduce-max-opset-17", IMAGE, .opset = 17, .nodes = "ReduceMax x axes:3"},
    {"reduce-mean-opset-17", IMAGE, .opset = 17, .nodes = "ReduceMean x axes:3"},
    {"reduce-max-opset-18", IMAGE, .opset = 18, .nodes = "ReduceMax x axes:2,3"},
    {"reduce-mean-opset-18", IMAGE, .opset = 18, .nodes = "ReduceMean x axes:2,3"},
    {"conv", IMAGE, .nodes = CONV},
    {"matmul", LINE, .nodes = "MatMul x ~7,3"},
    {"gemm", LINE, .nodes = "Flatten x; Gemm _ ~14,3 ~3"},
};
/* clang-format on */

void pf_add_operator_recipes(pf_recipes *recipes, pf_arena *arena)
{
    for (size_t i = 0; i < PF_COUNT(table); i++)
        PF_PUSH(arena, recipes, table[i]);
}
