/* The inputs and attributes that each operator has, so that nothing is read at the wrong opset and
 * no attribute is overlooked. */
#include <inttypes.h>

#include "prove/evaluator.h"

typedef struct signature {
    const char *op_type;
    int64_t since;
    size_t optional_inputs;
    const char *attributes; /* each between spaces; NULL for any */
} signature;

/* Newest first. An operator that is not listed has no attributes and no optional inputs. */
static const signature signatures[] = {
    {"MaxPool", 1, 0, NULL},
    {"AveragePool", 1, 0, NULL},
    {"LpPool", 1, 0, NULL},
    {"NhwcMaxPool", 0, 0, NULL},
    {"QLinearAveragePool", 0, 1, NULL},
    {"QuantizeLinear", 0, 1, NULL},
    {"DequantizeLinear", 0, 1, NULL},
    {"Pad", 18, 3, " mode "},
    {"Pad", 11, 2, " mode "},
    {"Pad", 2, 0, " mode pads value "},
    {"Slice", 10, 4, ""},
    {"Slice", 1, 0, " starts ends axes "},
    {"Clip", 11, 2, ""},
    {"Clip", 6, 0, " min max "},
    {"Squeeze", 13, 1, ""},
    {"Squeeze", 1, 0, " axes "},
    {"Unsqueeze", 13, 1, ""},
    {"Unsqueeze", 1, 0, " axes "},
    {"ReduceSum", 13, 1, " keepdims noop_with_empty_axes "},
    {"ReduceSum", 1, 0, " keepdims axes "},
    {"ReduceMean", 18, 1, " keepdims noop_with_empty_axes "},
    {"ReduceMean", 1, 0, " keepdims axes "},
    {"ReduceMax", 18, 1, " keepdims noop_with_empty_axes "},
    {"ReduceMax", 1, 0, " keepdims axes "},
    {"ReduceMin", 18, 1, " keepdims noop_with_empty_axes "},
    {"ReduceMin", 1, 0, " keepdims axes "},
    {"ArgMax", 1, 0, " axis keepdims select_last_index "},
    {"TopK", 10, 0, " axis largest sorted "},
    {"Shape", 15, 0, " start end "},
    {"Shape", 1, 0, ""},
    {"Cast", 6, 0, " to saturate round_mode "},
    {"CastLike", 15, 0, " saturate round_mode "},
    {"Concat", 4, 0, " axis "},
    {"Gather", 1, 0, " axis "},
    {"GatherElements", 11, 0, " axis "},
    {"ConstantOfShape", 9, 0, " value "},
    {"Reshape", 5, 0, " allowzero "},
    {"Transpose", 1, 0, " perm "},
    {"Mod", 10, 0, " fmod "},
    {"Range", 11, 0, " stash_type "},
    {"LeakyRelu", 1, 0, " alpha "},
    {"Where", 9, 0, ""},
    {"Expand", 8, 0, ""},
};

static bool is_listed(const char *names, const char *name)
{
    size_t length = strlen(name);
    for (const char *space = names; *space && space[1]; space = strchr(space + 1, ' '))
        if (strncmp(space + 1, name, length) == 0 && space[1 + length] == ' ')
            return true;
    return false;
}

bool pf_check_signature(pf_evaluator *evaluator, const pf_semantics *rule,
                        const Onnx__NodeProto *node)
{
    int64_t opset = evaluator->scope->opset;
    signature found = {.attributes = ""};
    for (size_t i = 0; i < PF_COUNT(signatures) && !(found.op_type && found.since <= opset); i++)
        if (pf_equal(signatures[i].op_type, node->op_type))
            found = signatures[i];
    if (found.since > opset)
        return pf_give_up(evaluator, node, "cannot be followed at opset %" PRId64, opset);
    if (node->n_input < rule->inputs ||
        (rule->operands != PF_ALL_OPERANDS && node->n_input > rule->inputs + found.optional_inputs))
        return pf_refute(evaluator, node, "cannot have %zu inputs at opset %" PRId64, node->n_input,
                         opset);
    for (size_t i = 0; i < node->n_attribute; i++) {
        const char *name = pf_or_empty(node->attribute[i]->name);
        bool is_flag = is_listed(" ceil_mode count_include_pad storage_order ", name);
        if (is_flag && node->attribute[i]->i != 0 && node->attribute[i]->i != 1)
            return pf_refute(evaluator, node, "has a %s that is neither 0 nor 1", name);
        if (found.attributes && !is_listed(found.attributes, name))
            return pf_give_up(evaluator, node, "has no attribute %s at opset %" PRId64, name,
                              opset);
    }
    return true;
}
