/* GroupNormalization is InstanceNormalization of a tensor that has a group for a channel. */
#include "mend/arithmetic.h"
#include "op/empty.h"

enum {
    OPSET_SCALE_PER_CHANNEL = 21,
    MAX_GROUPS = 1 << 20,
};

static bool write_group_normalization(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    int32_t element = mending->element;
    int64_t groups = pf_read_int(node, "num_groups"), channel_axis;
    if (groups < 1 || groups > MAX_GROUPS || !pf_element_is_real(element))
        return pf_mend_refuse(mending, "its element type or its number of groups is unknown");
    bool per_channel = node->scope->opset >= OPSET_SCALE_PER_CHANNEL;
    if (per_channel && !pf_mend_axis(mending, 1, &channel_axis))
        return false;

    const char *x = pf_mend_input(mending, 0);
    const char *y = pf_build_regroup(patch, "grouped", x,
                                     pf_sizes_of(node->inputs[0], patch->arena), 1, groups);
    const char *scale = pf_mend_input(mending, 1), *bias = pf_mend_input(mending, 2);
    if (per_channel) {
        y = pf_mend_retype(mending, y, pf_mend_stash_type(mending));
        scale = pf_mend_filled(mending, "ones", PF_INTS(groups), 1);
        bias = pf_mend_filled(mending, "zeros", PF_INTS(groups), 0);
    }
    Onnx__NodeProto *norm =
        PF_PATCH_ADD(patch, "InstanceNormalization", "normalised", y, scale, bias);
    pf_attribute_set_float(patch->arena, norm, "epsilon", pf_read_float(node, "epsilon"));
    y = pf_mend_retype(mending, norm->output[0], element);
    const char *shape = PF_BUILD(patch, "Shape", "shape", x);
    y = PF_BUILD(patch, "Reshape", "ungrouped", y, shape);
    return pf_mend_finish(mending, per_channel ? pf_mend_affine(mending, y) : y);
}

const pf_mend pf_group_normalization_mend = {
    .op_types = "GroupNormalization",
    .name = "group-normalization",
    .writes = "InstanceNormalization between two Reshapes",
    .write = write_group_normalization,
    .examples = "21 (float[N,6,4,5] x, float[6] s, float[6] b) => (float[N,6,4,5] y) "
                "{ y = GroupNormalization <num_groups = 2, epsilon = 0.1> (x, s, b) }\n"
                "18 (float[2,6,5] x, float[3] s, float[3] b) => (float[2,6,5] y) "
                "{ y = GroupNormalization <num_groups = 3> (x, s, b) }\n",
};
