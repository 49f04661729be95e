/* Steps in which an attribute becomes an input. */
#include <float.h>
#include <math.h>

#include "opset/step.h"

static bool require(pf_carry *carry, const char *name)
{
    return pf_attribute_find(carry->node, name) ||
           pf_carry_refuse(carry, "it lacks the attribute '%s'", name);
}

static void move_ints(pf_carry *carry, const char *name)
{
    pf_set_ints(carry->patch, carry->node, NULL, name, pf_attribute_ints(carry->node, name));
    pf_attribute_remove(carry->arena, carry->node, name);
}

/* As an attribute, an empty list meant the same as none. As an input it need not. */
static void move_optional_ints(pf_carry *carry, const char *name)
{
    if (pf_attribute_ints(carry->node, name).count > 0)
        move_ints(carry, name);
    pf_attribute_remove(carry->arena, carry->node, name);
}

static bool move_required_ints(pf_carry *carry, const char *name)
{
    if (!require(carry, name))
        return false;
    move_ints(carry, name);
    return true;
}

bool pf_upgrade_axes(pf_carry *carry)
{
    move_optional_ints(carry, "axes");
    return true;
}

bool pf_upgrade_unsqueeze(pf_carry *carry)
{
    return move_required_ints(carry, "axes");
}

bool pf_upgrade_split(pf_carry *carry)
{
    move_optional_ints(carry, "split");
    return true;
}

bool pf_upgrade_slice(pf_carry *carry)
{
    if (!move_required_ints(carry, "starts") || !move_required_ints(carry, "ends"))
        return false;
    move_optional_ints(carry, "axes");
    return true;
}

bool pf_upgrade_top_k(pf_carry *carry)
{
    if (!require(carry, "k"))
        return false;
    pf_set_ints(carry->patch, carry->node, NULL, "k", PF_INTS(pf_read_int(carry->original, "k")));
    pf_attribute_remove(carry->arena, carry->node, "k");
    return true;
}

static void move_bound(pf_carry *carry, const char *name, size_t slot, float old_default)
{
    /* The defaults were the limits of float. They became those of the element type. */
    int32_t element = pf_value_element(carry->original->inputs[0]);
    bool default_differs = element == PF_DOUBLE || element == PF_FLOAT16;
    if (!default_differs && !pf_attribute_find(carry->node, name))
        return;
    float bound = pf_attribute_float(carry->node, name, old_default);
    pf_patch_set_input(carry->patch, carry->node, slot, pf_carry_scalar(carry, name, bound));
    pf_attribute_remove(carry->arena, carry->node, name);
}

bool pf_upgrade_clip(pf_carry *carry)
{
    move_bound(carry, "min", 1, -FLT_MAX);
    move_bound(carry, "max", 2, FLT_MAX);
    return true;
}

bool pf_upgrade_pad(pf_carry *carry)
{
    if (!move_required_ints(carry, "pads"))
        return false;
    float value = pf_attribute_float(carry->node, "value", 0);
    /* A negative zero is kept: it is what stops a runtime from fusing the Pad into a pool. */
    bool is_default = value == 0 && !signbit(value);
    if (!is_default && pf_attribute_is(carry->node, "mode", "constant", "constant"))
        pf_patch_set_input(carry->patch, carry->node, 2, pf_carry_scalar(carry, "value", value));
    pf_attribute_remove(carry->arena, carry->node, "value");
    return true;
}

/* The default changed too, from 1 to -2, so the axis is always written. Some runtimes ignore the
 * new input and take axis 1, so the signal is moved there where its rank is known. */
bool pf_upgrade_dft(pf_carry *carry)
{
    int64_t axis = pf_attribute_int(carry->node, "axis", 1);
    int64_t rank = pf_value_rank(carry->original->inputs[0]);
    int64_t from_front = axis < 0 && rank > 0 ? axis + rank : axis;
    if (rank > 2 && from_front >= 0 && from_front < rank - 1 && from_front != 1) {
        Onnx__NodeProto *swap = pf_carry_swap(carry, carry->node->input[0], 1, from_front, rank);
        carry->node->input[0] = swap->output[0];
        const char *spectrum = pf_carry_place(carry, "swapped_output");
        pf_carry_finish(carry, pf_carry_swap(carry, spectrum, 1, from_front, rank));
        axis = 1;
    }
    Onnx__TensorProto *scalar = pf_tensor_of_ints(carry->arena, PF_INT64, (pf_ints){0}, &axis);
    pf_patch_set_input(carry->patch, carry->node, 2, pf_patch_tensor(carry->patch, "axis", scalar));
    pf_attribute_remove(carry->arena, carry->node, "axis");
    return true;
}
