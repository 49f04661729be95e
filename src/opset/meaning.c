/* Steps in which an operator's meaning, name or defaults change. */
#include "opset/step.h"

/* These operators used to see their input as a matrix, split at `axis`. Now they see one axis. */
bool pf_upgrade_softmax(pf_carry *carry)
{
    int64_t axis = pf_attribute_int(carry->node, "axis", 1);
    int64_t rank = pf_value_rank(carry->original->inputs[0]);
    if (axis == -1 || (rank != PF_UNKNOWN && axis == rank - 1))
        return true;
    pf_attribute_set_int(carry->arena, carry->node, "axis", 1);
    pf_carry_flattened(carry, axis);
    return true;
}

/* Outside training the mask was left undefined, and in practice held zeros. From opset 12 it holds
 * ones. So the zeros now come from nodes of their own. */
static void detach_mask(pf_carry *carry, bool is_boolean)
{
    Onnx__NodeProto *node = carry->node;
    if (node->n_output < 2)
        return;
    node->n_output = 1;
    const pf_value *mask = carry->original->outputs[1];
    if (!pf_value_is_used(mask))
        return;
    const char *zero = is_boolean ? pf_patch_scalar(carry->patch, "zero", PF_BOOL, 0)
                                  : pf_carry_scalar(carry, "zero", 0);
    const char *shape = PF_BUILD(carry->patch, "Shape", "shape", node->input[0]);
    PF_PATCH_ADD(carry->patch, "Expand", "mask", zero, shape)->output[0] = mask->name;
}

bool pf_upgrade_dropout_mask_type(pf_carry *carry)
{
    detach_mask(carry, false);
    return true;
}

bool pf_upgrade_dropout_ratio(pf_carry *carry)
{
    detach_mask(carry, true);
    if (!pf_attribute_find(carry->node, "ratio"))
        return true;
    float ratio = pf_attribute_float(carry->node, "ratio", 0);
    /* A ratio of 1 is no longer valid, and outside training the ratio has no effect. */
    if (ratio >= 0 && ratio < 1)
        pf_patch_set_input(carry->patch, carry->node, 1,
                           pf_patch_scalar(carry->patch, "ratio", PF_FLOAT, ratio));
    pf_attribute_remove(carry->arena, carry->node, "ratio");
    return true;
}

bool pf_upgrade_erf(pf_carry *carry)
{
    int32_t element = pf_value_element(carry->original->inputs[0]);
    return element == PF_UNDEFINED || pf_element_is_real(element) ||
           pf_carry_refuse(carry, "from opset 13, Erf takes no integers");
}

bool pf_upgrade_grid_sample(pf_carry *carry)
{
    /* Linear is the default under both names, and some readers know only the old one. */
    if (pf_attribute_is(carry->node, "mode", "bilinear", "bilinear"))
        pf_attribute_remove(carry->arena, carry->node, "mode");
    if (pf_attribute_is(carry->node, "mode", "", "bicubic"))
        pf_attribute_set_string(carry->arena, carry->node, "mode", "cubic");
    return true;
}

static bool may_be_negative(const pf_value *value, pf_arena *arena)
{
    int32_t element = pf_value_element(value);
    if (element == PF_UINT8 || element == PF_UINT16 || element == PF_UINT32 || element == PF_UINT64)
        return false;
    pf_ints known;
    bool may = !pf_value_ints(value, arena, &known);
    for (size_t i = 0; !may && i < known.count; i++)
        may = known.items[i] < 0;
    return may;
}

/* A negative index gave a row of off-values, and now counts from the end. `depth` itself is still
 * out of range. An index that is not an integer is rounded towards zero. */
bool pf_upgrade_one_hot(pf_carry *carry)
{
    pf_patch *patch = carry->patch;
    char **inputs = carry->node->input;
    if (!pf_node_input(carry->original, 1))
        return pf_carry_refuse(carry, "it has no depth");
    if (!may_be_negative(carry->original->inputs[0], carry->arena))
        return true;
    const char *limit = pf_carry_scalar(carry, "limit", -1);
    const char *counts = PF_BUILD(patch, "Greater", "counts", inputs[0], limit);
    const char *depth = PF_BUILD(patch, "CastLike", "depth", inputs[1], inputs[0]);
    if (pf_value_rank(carry->original->inputs[1]) != 0)
        depth = PF_BUILD(patch, "Squeeze", "scalar_depth", depth);
    inputs[0] = PF_BUILD(patch, "Where", "indices", counts, inputs[0], depth);
    return true;
}

bool pf_upgrade_roi_align(pf_carry *carry)
{
    pf_attribute_set_string(carry->arena, carry->node, "coordinate_transformation_mode",
                            "output_half_pixel");
    return true;
}

bool pf_upgrade_scatter(pf_carry *carry)
{
    carry->node->op_type = "ScatterElements";
    return true;
}

/* Without a list of sizes, the number of parts must now be stated. That does not split an
 * axis of size 0, so a dynamic one gets a computed list. */
bool pf_upgrade_split_evenly(pf_carry *carry)
{
    Onnx__NodeProto *node = carry->node;
    if (node->n_input > 1 && *node->input[1])
        return true;
    node->n_input = 1;
    int64_t parts = (int64_t)node->n_output, axis = pf_attribute_int(node, "axis", 0);
    const pf_value *x = carry->original->inputs[0];
    if (pf_value_size(x, (size_t)(axis < 0 ? axis + pf_value_rank(x) : axis)) > 0) {
        pf_attribute_set_int(carry->arena, node, "num_outputs", parts);
        return true;
    }
    pf_patch *patch = carry->patch;
    const char *sizes = PF_BUILD(patch, "Shape", "shape", node->input[0]);
    sizes = PF_BUILD(patch, "Gather", "size", sizes, PF_CARRY_INTS(carry, "axis", axis));
    const char *count = PF_CARRY_INTS(carry, "parts", parts);
    sizes = PF_BUILD(patch, "Div", "part", sizes, count);
    pf_patch_set_input(patch, node, 1, PF_BUILD(patch, "Expand", "split", sizes, count));
    return true;
}
