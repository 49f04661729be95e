/* Steps down in which an input becomes an attribute, or an attribute changes its form. */
#include "base/checked.h"
#include "io/bounds.h"
#include "opset/step.h"

static bool read_constant(pf_carry *carry, const char *name, pf_ints *values)
{
    if (pf_value_size(pf_read_input(carry->original, name), 0) == 0) {
        *values = (pf_ints){0};
        return true;
    }
    return pf_read_ints(carry->original, name, carry->arena, values) ||
           pf_carry_refuse(carry, "'%s' must be a constant there, and only a run can tell it",
                           name);
}

/* Some older readers take axes only in order, and counted from the front. */
static pf_ints tidy_axes(pf_carry *carry, pf_ints axes, int64_t rank)
{
    int64_t *tidy = PF_NEW_ARRAY(carry->arena, int64_t, (size_t)pf_max(rank, 0));
    size_t count = 0;
    for (int64_t axis = 0; axis < rank; axis++)
        if (pf_lists_axis(axes, (size_t)axis, (size_t)rank))
            tidy[count++] = axis;
    return count == axes.count ? (pf_ints){tidy, count} : axes;
}

static void set_axes(pf_carry *carry, pf_ints axes, int64_t rank)
{
    carry->node->n_input = 1;
    if (axes.count > 0)
        pf_set_ints(carry->patch, carry->node, NULL, "axes", tidy_axes(carry, axes, rank));
}

/* What is left of a reduction when each cell is a set of its own. */
static void reduce_nothing(pf_carry *carry)
{
    Onnx__NodeProto *node = carry->node;
    const char *kind = node->op_type + strlen("Reduce");
    node->n_attribute = 0;
    if (pf_equal(kind, "SumSquare")) {
        node->op_type = "Mul";
        pf_patch_set_input(carry->patch, node, 1, node->input[0]);
    } else if (pf_equal(kind, "L1") || pf_equal(kind, "L2")) {
        node->op_type = "Abs";
    } else {
        node->op_type = pf_equal(kind, "LogSum") ? "Log" : "Identity";
    }
}

/* This is how AdaptiveAvgPool2d(1) is now exported. Runtimes have faster kernels for the pool. */
static bool is_global_average(const pf_carry *carry)
{
    const pf_node *node = carry->original;
    pf_ints axes = pf_attribute_ints(carry->node, "axes");
    return pf_node_is(node, "ReduceMean") && pf_read_int(node, "keepdims") &&
           pf_value_element(node->inputs[0]) == PF_FLOAT && pf_value_rank(node->inputs[0]) == 4 &&
           axes.count == 2 && axes.items[0] == 2 && axes.items[1] == 3;
}

bool pf_downgrade_reduce(pf_carry *carry)
{
    pf_ints axes;
    if (!read_constant(carry, "axes", &axes))
        return false;
    pf_attribute_remove(carry->arena, carry->node, "noop_with_empty_axes");
    set_axes(carry, axes, pf_value_rank(carry->original->inputs[0]));
    if (axes.count == 0 && pf_read_int(carry->original, "noop_with_empty_axes"))
        reduce_nothing(carry);
    if (is_global_average(carry)) {
        carry->node->op_type = "GlobalAveragePool";
        carry->node->n_attribute = 0;
    }
    return true;
}

bool pf_downgrade_squeeze(pf_carry *carry)
{
    const pf_node *node = carry->original;
    pf_ints axes;
    if (!read_constant(carry, "axes", &axes))
        return false;
    bool adds = pf_node_is(node, "Unsqueeze");
    if (axes.count == 0 && adds)
        carry->node->op_type = "Identity";
    else if (axes.count == 0 && pf_node_input(node, 1))
        return pf_carry_refuse(carry, "its axes are empty, which runtimes read in two ways");
    set_axes(carry, axes, pf_value_rank(adds ? node->outputs[0] : node->inputs[0]));
    return true;
}

bool pf_downgrade_split(pf_carry *carry)
{
    pf_ints sizes;
    if (!pf_node_input(carry->original, 1))
        return true;
    if (!read_constant(carry, "split", &sizes))
        return false;
    carry->node->n_input = 1;
    if (sizes.count > 0)
        pf_set_ints(carry->patch, carry->node, NULL, "split", sizes);
    return true;
}

/* Before opset 18 the parts had to be equal, or listed. Now the last may be smaller. */
bool pf_downgrade_split_evenly(pf_carry *carry)
{
    const pf_node *node = carry->original;
    pf_attribute_remove(carry->arena, carry->node, "num_outputs");
    if (pf_node_input(node, 1))
        return true;
    int64_t axis = pf_read_int(node, "axis"), parts = (int64_t)node->proto->n_output;
    axis += axis < 0 ? pf_value_rank(node->inputs[0]) : 0;
    int64_t size = pf_value_size(node->inputs[0], (size_t)axis);
    if (size == PF_UNKNOWN)
        return pf_carry_refuse(carry, "its last part may be smaller than the others");
    if (size % parts == 0)
        return true;
    int64_t *sizes = PF_NEW_ARRAY(carry->arena, int64_t, (size_t)parts), full = size / parts + 1;
    for (int64_t i = 0; i < parts; i++) {
        sizes[i] = pf_min(size, full);
        size -= sizes[i];
    }
    pf_set_ints(carry->patch, carry->node, NULL, "split", (pf_ints){sizes, (size_t)parts});
    return true;
}

bool pf_downgrade_dft(pf_carry *carry)
{
    double axis = -2;
    int64_t rank = pf_value_rank(carry->original->inputs[0]);
    if (!pf_read_number(carry->original, "axis", carry->arena, &axis) ||
        !(axis >= -PF_LIMIT_RANK && axis < PF_LIMIT_RANK))
        return pf_carry_refuse(carry,
                               "'axis' must be a constant there, and only a run can tell it");
    carry->node->n_input = pf_node_input(carry->original, 1) ? 2 : 1;
    pf_attribute_set_int(carry->arena, carry->node, "axis",
                         (int64_t)axis + (axis < 0 && rank > 0 ? rank : 0));
    return true;
}

/* Outside training the ratio has no effect. The mask was then left undefined. */
bool pf_downgrade_dropout(pf_carry *carry)
{
    double training = 0;
    if (!pf_read_number(carry->original, "training_mode", carry->arena, &training) || training != 0)
        return pf_carry_refuse(
            carry, "it may be training, which older opsets cannot state; export it after .eval()");
    Onnx__NodeProto *node = carry->node;
    node->n_input = node->n_output = 1;
    node->n_attribute = 0;
    const pf_value *mask = pf_node_output(carry->original, 1);
    if (pf_value_is_used(mask)) {
        const char *kept = pf_patch_scalar(carry->patch, "kept", PF_BOOL, 1);
        const char *shape = PF_BUILD(carry->patch, "Shape", "shape", node->input[0]);
        PF_PATCH_ADD(carry->patch, "Expand", "mask", kept, shape)->output[0] = mask->name;
    }
    return true;
}

static Onnx__TensorProto *tensor_of(pf_arena *arena, const Onnx__AttributeProto *value)
{
    if (pf_equal(value->name, "value_int"))
        return pf_tensor_of_ints(arena, PF_INT64, (pf_ints){0}, &value->i);
    if (pf_equal(value->name, "value_ints"))
        return pf_tensor_of_ints(arena, PF_INT64, PF_INTS((int64_t)value->n_ints), value->ints);
    if (pf_equal(value->name, "value_float"))
        return pf_tensor_of_reals(arena, PF_FLOAT, (pf_ints){0}, &(double){value->f});
    if (!pf_equal(value->name, "value_floats"))
        return NULL;
    double *values = PF_NEW_ARRAY(arena, double, value->n_floats);
    for (size_t i = 0; i < value->n_floats; i++)
        values[i] = value->floats[i];
    return pf_tensor_of_reals(arena, PF_FLOAT, PF_INTS((int64_t)value->n_floats), values);
}

bool pf_downgrade_constant(pf_carry *carry)
{
    Onnx__NodeProto *node = carry->node;
    Onnx__TensorProto *tensor =
        node->n_attribute == 1 ? tensor_of(carry->arena, node->attribute[0]) : NULL;
    if (tensor) {
        node->n_attribute = 0;
        pf_attribute_set_tensor(carry->arena, node, "value", tensor);
    }
    return true;
}
