/* Steps in which an attribute becomes an input. */
#include <float.h>
#include <math.h>

#include "opset/step.h"

static bool require(pf_carry *carry, const char *name)
{
    return pf_attribute_find(carry->node, name) ||
           pf_carry_refuse(carry, "it lacks the attribute '%s'", name);
}

/* Moves a list of integers, if the node has it. */
static void move_ints(pf_carry *carry, const char *name, size_t slot)
{
    if (!pf_attribute_find(carry->node, name))
        return;
    pf_ints values = pf_attribute_ints(carry->node, name);
    pf_patch_set_input(carry->patch, carry->node, slot,
                       pf_patch_ints(carry->patch, name, values.items, values.count));
    pf_attribute_remove(carry->arena, carry->node, name);
}

/* As an attribute, an empty list meant the same as none. As an input it need not. */
static void move_optional_ints(pf_carry *carry, const char *name, size_t slot)
{
    if (pf_attribute_ints(carry->node, name).count > 0)
        move_ints(carry, name, slot);
    pf_attribute_remove(carry->arena, carry->node, name);
}

static bool move_required_ints(pf_carry *carry, const char *name, size_t slot)
{
    if (!require(carry, name))
        return false;
    move_ints(carry, name, slot);
    return true;
}

bool pf_upgrade_axes(pf_carry *carry)
{
    move_optional_ints(carry, "axes", 1);
    return true;
}

bool pf_upgrade_unsqueeze(pf_carry *carry)
{
    return move_required_ints(carry, "axes", 1);
}

bool pf_upgrade_split(pf_carry *carry)
{
    move_optional_ints(carry, "split", 1);
    return true;
}

bool pf_upgrade_slice(pf_carry *carry)
{
    if (!move_required_ints(carry, "starts", 1) || !move_required_ints(carry, "ends", 2))
        return false;
    move_optional_ints(carry, "axes", 3);
    return true;
}

bool pf_upgrade_top_k(pf_carry *carry)
{
    if (!require(carry, "k"))
        return false;
    const char *k = PF_CARRY_INTS(carry, "k", pf_attribute_int(carry->node, "k", 0));
    pf_patch_set_input(carry->patch, carry->node, 1, k);
    pf_attribute_remove(carry->arena, carry->node, "k");
    return true;
}

static void move_bound(pf_carry *carry, const char *name, size_t slot, float old_default)
{
    /* The defaults were the limits of float. They became those of the element type. */
    bool default_widens = pf_value_element(carry->original->inputs[0]) == PF_DOUBLE;
    if (!default_widens && !pf_attribute_find(carry->node, name))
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
    if (!move_required_ints(carry, "pads", 1))
        return false;
    float value = pf_attribute_float(carry->node, "value", 0);
    /* A negative zero is kept: it is what stops a runtime from fusing the Pad into a pool. */
    bool is_default = value == 0 && !signbit(value);
    if (!is_default && pf_attribute_is(carry->node, "mode", "constant", "constant"))
        pf_patch_set_input(carry->patch, carry->node, 2, pf_carry_scalar(carry, "value", value));
    pf_attribute_remove(carry->arena, carry->node, "value");
    return true;
}

/* The default changed too, from 1 to -2, so the axis is always written. */
bool pf_upgrade_dft(pf_carry *carry)
{
    int64_t axis = pf_attribute_int(carry->node, "axis", 1);
    Onnx__TensorProto *scalar = pf_tensor_of_ints(carry->arena, PF_INT64, (pf_ints){0}, &axis);
    pf_patch_set_input(carry->patch, carry->node, 2, pf_patch_tensor(carry->patch, "axis", scalar));
    pf_attribute_remove(carry->arena, carry->node, "axis");
    return true;
}
