/* Steps of BatchNormalization and GroupNormalization. */
#include "opset/step.h"

enum {
    BATCH_NORM_INPUTS = 5,
    TRAINING_OUTPUTS = 3,
};

static bool require_inputs(pf_carry *carry, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!pf_node_input(carry->original, i))
            return pf_carry_refuse(carry, "it lacks one of its %zu inputs", count);
    return true;
}

/* Before opset 14, asking for statistics is what selects training mode. */
static bool is_training(const pf_node *node)
{
    for (size_t i = 1; i < node->proto->n_output; i++)
        if (node->outputs[i])
            return true;
    return false;
}

/* With spatial=0 each cell of a sample has its own parameters, as if it were a channel. */
bool pf_upgrade_batch_norm_spatial(pf_carry *carry)
{
    Onnx__NodeProto *node = carry->node;
    bool per_cell = pf_attribute_int(node, "spatial", 1) == 0;
    pf_attribute_remove(carry->arena, node, "spatial");
    /* Some exporters wrote spatial=0 with ordinary parameters, one for each channel. */
    if (!per_cell || pf_value_rank(pf_node_input(carry->original, 1)) == 1)
        return true;
    if (is_training(carry->original))
        return pf_carry_refuse(carry, "from opset 9, training has no statistics for each cell");
    if (!require_inputs(carry, BATCH_NORM_INPUTS))
        return false;
    static const char *const roles[] = {NULL, "scale", "bias", "mean", "variance"};
    const char *flat = PF_CARRY_INTS(carry, "flat", -1);
    for (size_t i = 1; i < BATCH_NORM_INPUTS; i++)
        node->input[i] = PF_BUILD(carry->patch, "Reshape", roles[i], node->input[i], flat);
    pf_carry_flattened(carry, 1);
    return true;
}

bool pf_upgrade_batch_norm_training(pf_carry *carry)
{
    Onnx__NodeProto *node = carry->node;
    if (!is_training(carry->original)) {
        node->n_output = 1;
        return true;
    }
    for (size_t i = TRAINING_OUTPUTS; i < node->n_output; i++)
        if (pf_value_is_used(carry->original->outputs[i]))
            return pf_carry_refuse(carry, "its output '%s' is used, and opset 14 removed it",
                                   node->output[i]);
    for (size_t i = 1; i < TRAINING_OUTPUTS; i++)
        if (!pf_node_output(carry->original, i))
            pf_patch_set_output(carry->patch, node, i, pf_patch_name(carry->patch, "statistic"));
    node->n_output = TRAINING_OUTPUTS;
    pf_attribute_set_int(carry->arena, node, "training_mode", 1);
    return true;
}

/* Scale and bias had one value for each group. Now each channel of the group repeats it. */
bool pf_upgrade_group_norm(pf_carry *carry)
{
    Onnx__NodeProto *node = carry->node;
    if (!require_inputs(carry, 3))
        return false;
    const char *shape = PF_BUILD(carry->patch, "Shape", "shape", node->input[0]);
    const char *channels = PF_BUILD(carry->patch, "Gather", "channels", shape,
                                    PF_CARRY_INTS(carry, "channel_axis", 1));
    const char *groups = PF_BUILD(carry->patch, "Shape", "groups", node->input[1]);
    const char *group_size = PF_BUILD(carry->patch, "Div", "group_size", channels, groups);
    const char *column = PF_CARRY_INTS(carry, "column", -1, 1);
    const char *flat = PF_CARRY_INTS(carry, "flat", -1);
    for (size_t i = 1; i <= 2; i++) {
        const char *rows = PF_BUILD(carry->patch, "Reshape", "per_group", node->input[i], column);
        const char *repeated = PF_BUILD(carry->patch, "Expand", "repeat", rows, group_size);
        node->input[i] = PF_BUILD(carry->patch, "Reshape", "per_channel", repeated, flat);
    }
    /* The statistics are now computed in float, unless the node says otherwise. */
    if (pf_value_element(carry->original->inputs[0]) == PF_DOUBLE)
        pf_attribute_set_int(carry->arena, node, "stash_type", PF_DOUBLE);
    return true;
}
