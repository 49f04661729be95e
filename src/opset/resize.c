/* Steps of Upsample and Resize. */
#include "io/bounds.h"
#include "opset/step.h"

enum {
    OLD_SCALES = 1, /* the slots of inputs */
    SCALES = 2,
    SIZES = 3,
};

static const char coordinates[] = "coordinate_transformation_mode";

static bool is_nearest(const Onnx__NodeProto *node)
{
    return pf_attribute_is(node, "mode", "nearest", "nearest");
}

/* Before opset 11, output cell i lay at i / scale, which is no longer the default. */
static void write_old_sampling(pf_carry *carry, Onnx__NodeProto *node, const char *scales,
                               const char *rounding)
{
    pf_patch_set_input(carry->patch, node, OLD_SCALES, NULL);
    pf_patch_set_input(carry->patch, node, SCALES, scales);
    pf_attribute_set_string(carry->arena, node, coordinates, "asymmetric");
    if (is_nearest(node))
        pf_attribute_set_string(carry->arena, node, "nearest_mode", rounding);
}

static bool require_scales(pf_carry *carry)
{
    return (carry->node->n_input == OLD_SCALES + 1 && *carry->node->input[OLD_SCALES]) ||
           pf_carry_refuse(carry, "it has no scales");
}

static const char *add_scales(pf_carry *carry, const char *role, const double *values, size_t count)
{
    const pf_ints dims = {&(int64_t){(int64_t)count}, 1};
    return pf_patch_tensor(carry->patch, role,
                           pf_tensor_of_reals(carry->arena, PF_FLOAT, dims, values));
}

bool pf_upgrade_upsample_scales(pf_carry *carry)
{
    const Onnx__AttributeProto *scales = pf_attribute_find(carry->node, "scales");
    if (!scales)
        return true;
    double *values = PF_NEW_ARRAY(carry->arena, double, scales->n_floats);
    for (size_t i = 0; i < scales->n_floats; i++)
        values[i] = scales->floats[i];
    pf_patch_set_input(carry->patch, carry->node, OLD_SCALES,
                       add_scales(carry, "scales", values, scales->n_floats));
    pf_attribute_remove(carry->arena, carry->node, "scales");
    return true;
}

bool pf_upgrade_upsample(pf_carry *carry)
{
    if (!require_scales(carry))
        return false;
    carry->node->op_type = "Resize";
    write_old_sampling(carry, carry->node, carry->node->input[OLD_SCALES], "floor");
    return true;
}

static void find_directions(const pf_carry *carry, bool *shrinks, bool *grows)
{
    pf_constant scales;
    bool known = pf_constant_of(pf_node_input(carry->original, OLD_SCALES), PF_LIMIT_RANK,
                                carry->arena, &scales);
    *shrinks = *grows = !known;
    for (size_t i = 0; known && i < scales.count; i++) {
        *shrinks |= pf_constant_real(&scales, i) < 1;
        *grows |= pf_constant_real(&scales, i) > 1;
    }
}

/* Nearest sampling rounded up on an axis that shrinks and down on one that grows. A node now has
 * one rounding, so where both can occur there is one Resize for each. */
bool pf_upgrade_resize_coordinates(pf_carry *carry)
{
    Onnx__NodeProto *node = carry->node;
    if (!require_scales(carry))
        return false;
    const char *scales = node->input[OLD_SCALES];
    bool shrinks, grows;
    find_directions(carry, &shrinks, &grows);
    if (shrinks && grows && is_nearest(node)) {
        const char *one = pf_patch_scalar(carry->patch, "one", PF_FLOAT, 1);
        const char *down = PF_BUILD(carry->patch, "Min", "shrink_scales", scales, one);
        Onnx__NodeProto *shrink = PF_PATCH_ADD(carry->patch, "Resize", "shrink", node->input[0]);
        write_old_sampling(carry, shrink, down, "ceil");
        node->input[0] = shrink->output[0];
        scales = PF_BUILD(carry->patch, "Max", "grow_scales", scales, one);
    }
    write_old_sampling(carry, node, scales, shrinks && !grows ? "ceil" : "floor");
    return true;
}

/* That mode puts each cell half a cell further than half_pixel, which a rounding can make up. */
static bool replace_tf_coordinates(pf_carry *carry)
{
    Onnx__NodeProto *node = carry->node;
    const char *old = pf_attribute_string(node, "nearest_mode", "round_prefer_floor", carry->arena);
    const char *rounding = pf_equal(old, "floor")                ? "round_prefer_ceil"
                           : pf_equal(old, "round_prefer_floor") ? "ceil"
                                                                 : NULL;
    if (!rounding || !is_nearest(node))
        return pf_carry_refuse(carry, "opset 13 removed tf_half_pixel_for_nn, and has its equal "
                                      "only for nearest sampling that rounds down");
    pf_attribute_set_string(carry->arena, node, coordinates, "half_pixel");
    pf_attribute_set_string(carry->arena, node, "nearest_mode", rounding);
    return true;
}

/* Of scales and sizes, the unused one was an empty tensor. Now it must be left out. */
bool pf_upgrade_resize_optional(pf_carry *carry)
{
    Onnx__NodeProto *node = carry->node;
    const pf_value *sizes = pf_node_input(carry->original, SIZES);
    if (sizes) {
        int64_t scale_count = pf_value_size(pf_node_input(carry->original, SCALES), 0);
        int64_t size_count = pf_value_size(sizes, 0);
        if (scale_count > 0 || size_count == 0)
            node->n_input = SCALES + 1;
        else if (scale_count == 0 || size_count > 0 || !*node->input[SCALES])
            node->input[SCALES] = "";
        else
            return pf_carry_refuse(carry, "from opset 13 it takes scales or sizes, and the file "
                                          "does not tell which of them is empty");
    }
    return !pf_attribute_is(node, coordinates, "", "tf_half_pixel_for_nn") ||
           replace_tf_coordinates(carry);
}
