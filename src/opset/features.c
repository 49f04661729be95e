/* Steps down from a version that can do more: a node that uses none of it goes on, or else does
 * without by way of other nodes. */
#include "opset/step.h"
#include "shape/type.h"

static const char coordinates[] = "coordinate_transformation_mode";

static bool forbid(pf_carry *carry, const char *name, const char *value)
{
    return !pf_attribute_is(carry->node, name, "", value) ||
           pf_carry_refuse(carry, "it has no %s '%s' there", name, value);
}

/* These attributes concern only element types that came with them. */
bool pf_downgrade_narrow_floats(pf_carry *carry)
{
    static const char *const names[] = {"saturate", "round_mode", "stash_type"};
    const pf_schema *schema = pf_schema_of("", carry->node->op_type, carry->patch->opset);
    for (size_t i = 0; i < PF_COUNT(names); i++)
        if (!pf_schema_attribute(schema, names[i]))
            pf_attribute_remove(carry->arena, carry->node, names[i]);
    return true;
}

/* The type used to be that of the zero point when quantizing, and else that of the scale. */
bool pf_downgrade_output_type(pf_carry *carry)
{
    const pf_node *node = carry->original;
    const pf_value *source = pf_node_input(node, pf_node_is(node, "QuantizeLinear") ? 2 : 1);
    if (pf_read_int(node, "output_dtype") == (source ? pf_value_element(source) : PF_UINT8))
        pf_attribute_remove(carry->arena, carry->node, "output_dtype");
    return true;
}

bool pf_downgrade_per_axis(pf_carry *carry)
{
    const pf_value *scale = carry->original->inputs[1];
    pf_attribute_remove(carry->arena, carry->node, "axis");
    return pf_value_rank(scale) == 0 || pf_value_size(scale, 0) == 1 ||
           pf_carry_refuse(carry, "before opset 13 it takes one scale, not one for each channel");
}

bool pf_downgrade_gemm(pf_carry *carry)
{
    return pf_value_rank(carry->original->inputs[0]) == 2 ||
           pf_carry_refuse(carry, "before opset 29 it takes only a matrix");
}

bool pf_downgrade_grid_sample(pf_carry *carry)
{
    const pf_node *node = carry->original;
    if (pf_value_rank(node->inputs[0]) != 4 && pf_value_rank(node->inputs[1]) != 4)
        return pf_carry_refuse(carry, "before opset 20 it samples only images");
    if (pf_attribute_is(carry->node, "mode", "", "linear"))
        pf_attribute_set_string(carry->arena, carry->node, "mode", "bilinear");
    if (pf_attribute_is(carry->node, "mode", "", "cubic"))
        pf_attribute_set_string(carry->arena, carry->node, "mode", "bicubic");
    return true;
}

bool pf_downgrade_mod(pf_carry *carry)
{
    int32_t element = pf_value_element(carry->original->inputs[0]);
    return pf_read_int(carry->original, "fmod") || (element && !pf_element_is_real(element)) ||
           pf_carry_refuse(carry, "before opset 28 it takes reals only with fmod");
}

bool pf_downgrade_roi_align(pf_carry *carry)
{
    if (!pf_attribute_is(carry->node, coordinates, "", "output_half_pixel"))
        return pf_carry_refuse(carry, "before opset 16 it has only output_half_pixel coordinates");
    pf_attribute_remove(carry->arena, carry->node, coordinates);
    return true;
}

bool pf_downgrade_scatter(pf_carry *carry)
{
    return forbid(carry, "reduction", "max") && forbid(carry, "reduction", "min");
}

bool pf_downgrade_scatter_mean(pf_carry *carry)
{
    return forbid(carry, "reduction", "mean");
}

/* A shift by all of a number's bits, or more, now gives 0. It used to be undefined. */
bool pf_downgrade_bit_shift(pf_carry *carry)
{
    const pf_value *amounts = carry->original->inputs[1];
    int64_t bits = 8 * (int64_t)pf_element_size(pf_value_element(amounts));
    pf_ints known;
    bool is_defined = pf_value_ints(amounts, carry->arena, &known);
    for (size_t i = 0; is_defined && i < known.count; i++)
        is_defined = known.items[i] >= 0 && known.items[i] < bits;
    return is_defined ||
           pf_carry_refuse(carry, "it may shift by all bits or more, which opset 28 first defines");
}

/* A mask may now end before the keys do. */
bool pf_downgrade_attention(pf_carry *carry)
{
    const pf_node *node = carry->original;
    const pf_value *mask = pf_read_input(node, "attn_mask");
    if (!mask)
        return true;
    const pf_value *keys =
        pf_read_input(node, "past_key") ? pf_node_output(node, 1) : node->inputs[1];
    int64_t mask_rank = pf_value_rank(mask), key_rank = pf_value_rank(keys);
    return (mask_rank >= 1 && key_rank >= 2 &&
            pf_dim_equal(mask->type->dims[mask_rank - 1], keys->type->dims[key_rank - 2])) ||
           pf_carry_refuse(carry, "before opset 24 its mask must be as long as its keys");
}

/* The coefficients were 25/46 and 21/46. Any others scale and lift a Hann window. */
bool pf_downgrade_hamming(pf_carry *carry)
{
    pf_patch *patch = carry->patch;
    double alpha = pf_read_float(carry->original, "alpha");
    double beta = pf_read_float(carry->original, "beta");
    int32_t wanted = (int32_t)pf_read_int(carry->original, "output_datatype");
    int32_t element = wanted == PF_DOUBLE ? PF_DOUBLE : PF_FLOAT;
    carry->node->op_type = "HannWindow";
    pf_attribute_remove(carry->arena, carry->node, "alpha");
    pf_attribute_remove(carry->arena, carry->node, "beta");
    pf_attribute_set_int(carry->arena, carry->node, "output_datatype", element);
    const char *y = pf_carry_place(carry, "hann");
    y = PF_BUILD(patch, "Mul", "scaled", y, pf_patch_scalar(patch, "height", element, 2 * beta));
    y = PF_BUILD(patch, "Add", "lifted", y, pf_patch_scalar(patch, "foot", element, alpha - beta));
    y = wanted == element ? y : pf_build_cast(patch, "Cast", y, wanted);
    pf_build_rename(patch, y, carry->original->proto->output[0]);
    return true;
}

bool pf_downgrade_wrap(pf_carry *carry)
{
    return forbid(carry, "mode", "wrap");
}

bool pf_downgrade_resize_symmetric(pf_carry *carry)
{
    return forbid(carry, coordinates, "half_pixel_symmetric");
}

/* The older operators see all axes from `axis` on as one, so the axis is moved to the end. */
bool pf_downgrade_softmax(pf_carry *carry)
{
    Onnx__NodeProto *node = carry->node;
    int64_t axis = pf_read_int(carry->original, "axis");
    int64_t rank = pf_value_rank(carry->original->inputs[0]);
    pf_attribute_set_int(carry->arena, node, "axis", rank > 0 ? rank - 1 : -1);
    if (axis == -1 || (rank > 0 && axis == rank - 1))
        return true;
    if (axis < -rank || axis >= rank)
        return pf_carry_refuse(carry,
                               "its axis must be moved, and the rank of its input is unknown");
    axis += axis < 0 ? rank : 0;
    node->input[0] = pf_carry_swap(carry, node->input[0], axis, rank - 1, rank)->output[0];
    const char *swapped = pf_carry_place(carry, "swapped_output");
    pf_carry_finish(carry, pf_carry_swap(carry, swapped, axis, rank - 1, rank));
    return true;
}

/* For each axis of the input, its place among the node's `axes`, or -1. NULL after a refusal. */
static int64_t *places_of_axes(pf_carry *carry, size_t *listed)
{
    int64_t rank = pf_value_rank(carry->original->inputs[0]);
    pf_ints axes;
    bool known = rank > 0 && pf_read_ints(carry->original, "axes", carry->arena, &axes);
    int64_t *places = known ? PF_NEW_ARRAY(carry->arena, int64_t, (size_t)rank) : NULL;
    if (!known) {
        pf_carry_refuse(carry, "only a run can tell its axes, or the rank of its input");
        return NULL;
    }
    for (int64_t axis = 0; axis < rank; axis++) {
        places[axis] = -1;
        for (size_t i = 0; i < axes.count; i++)
            if (axes.items[i] == axis || axes.items[i] == axis - rank)
                places[axis] = (int64_t)i;
    }
    *listed = axes.count;
    return places;
}

/* Puts `others` behind the list in an input, and picks from both. */
static void spread(pf_carry *carry, size_t slot, const char *others, pf_ints picks)
{
    char **list = &carry->node->input[slot];
    const char *both = PF_BUILD_ON_AXIS(carry->patch, "Concat", "listed", 0, *list, others);
    const char *order = pf_build_ints(carry->patch, "order", picks);
    *list = PF_BUILD(carry->patch, "Gather", "for_all_axes", both, order);
}

bool pf_downgrade_pad_axes(pf_carry *carry)
{
    const pf_node *node = carry->original;
    if (!pf_node_input(node, 3))
        return true;
    size_t listed, rank = (size_t)pf_value_rank(node->inputs[0]);
    const int64_t *places = places_of_axes(carry, &listed);
    if (!places)
        return false;
    carry->node->n_input = pf_node_input(node, 2) ? 3 : 2;
    pf_pad pad;
    if (pf_read_pad(node, rank, carry->arena, &pad)) {
        pf_set_ints(carry->patch, carry->node, NULL, "pads", (pf_ints){pad.amounts, 2 * rank});
        return true;
    }
    int64_t *picks = PF_NEW_ARRAY(carry->arena, int64_t, 2 * rank);
    for (size_t i = 0; i < 2 * rank; i++)
        picks[i] = places[i % rank] < 0 ? (int64_t)(2 * listed)
                                        : places[i % rank] + (int64_t)(i / rank * listed);
    spread(carry, 1, PF_CARRY_INTS(carry, "none", 0), (pf_ints){picks, 2 * rank});
    return true;
}

enum {
    ROI = 1, /* the slots of Resize's inputs */
    SCALES,
    SIZES,
};

bool pf_downgrade_resize_axes(pf_carry *carry)
{
    const pf_node *node = carry->original;
    bool by_sizes = pf_node_input(node, SIZES);
    if (!by_sizes)
        pf_attribute_remove(carry->arena, carry->node, "keep_aspect_ratio_policy");
    if (!pf_attribute_find(node->proto, "axes"))
        return true;
    size_t listed, rank = (size_t)pf_value_rank(node->inputs[0]);
    int64_t *picks = places_of_axes(carry, &listed);
    if (!picks)
        return false;
    if (pf_attribute_is(node->proto, coordinates, "", "tf_crop_and_resize") ||
        (!by_sizes && !pf_node_input(node, SCALES)))
        return pf_carry_refuse(carry, "it crops only some of its axes, or has no scales");
    for (size_t i = 0; i < rank; i++)
        picks[i] = picks[i] >= 0 ? picks[i] : (int64_t)(listed + (by_sizes ? i : 0));
    const char *others =
        by_sizes
            ? PF_BUILD(carry->patch, "Shape", "shape", node->inputs[0]->name)
            : pf_patch_tensor(carry->patch, "one",
                              pf_tensor_of_reals(carry->arena, PF_FLOAT, PF_INTS(1), &(double){1}));
    spread(carry, by_sizes ? SIZES : SCALES, others, (pf_ints){picks, rank});
    pf_patch_set_input(carry->patch, carry->node, ROI, NULL);
    pf_attribute_remove(carry->arena, carry->node, "axes");
    return true;
}

/* What is now left out was an empty tensor. */
bool pf_downgrade_resize_optional(pf_carry *carry)
{
    Onnx__NodeProto *node = carry->node;
    const char *empty = NULL;
    for (size_t slot = ROI; slot <= SCALES; slot++) {
        if (slot < node->n_input && *node->input[slot])
            continue;
        if (!empty)
            empty = pf_patch_tensor(carry->patch, "empty",
                                    pf_tensor_of_reals(carry->arena, PF_FLOAT, PF_INTS(0), NULL));
        pf_patch_set_input(carry->patch, node, slot, empty);
    }
    return true;
}
