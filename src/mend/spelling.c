/* The same node in other words: its axes stated and counted from the front, its open end, its
 * outputs' names, and its attributes' defaults all stated, or none. */
#include "mend/moves.h"

static bool write_positive_axes(pf_mending *mending)
{
    const pf_node *node = mending->node;
    pf_axes axes;
    if (!pf_mend_can_copy(mending) || !pf_mend_read_axes(mending, &axes) ||
        (axes.is_stated && !axes.has_negative) ||
        (pf_node_is(node, "Slice") && !pf_node_input(node, 1)))
        return false;
    pf_mend_set_axes(mending, pf_patch_copy(mending->patch, mending->written),
                     (pf_ints){axes.items, axes.count});
    return true;
}

/* TorchScript's flip ends one above it. */
static bool write_lowest_end(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    pf_ints ends;
    if (!pf_mend_can_copy(mending) || !pf_node_input(mending->node, 2) ||
        !pf_read_ints(mending->node, "ends", patch->scratch, &ends))
        return false;
    int64_t *lowered = pf_copy(patch->scratch, ends.items, ends.count, sizeof *lowered);
    bool changes = false;
    for (size_t i = 0; i < ends.count; i++) {
        changes |= lowered[i] == INT64_MIN + 1;
        lowered[i] -= lowered[i] == INT64_MIN + 1;
    }
    pf_patch_set_input(patch, pf_patch_copy(patch, mending->written), 2,
                       pf_patch_ints(patch, "ends", lowered, ends.count));
    return changes;
}

static bool write_named_outputs(pf_mending *mending)
{
    if (!pf_mend_can_copy(mending))
        return false;
    pf_patch *patch = mending->patch;
    Onnx__NodeProto *copy = pf_patch_copy(patch, mending->written);
    bool changes = false;
    for (size_t i = 0; i < copy->n_output; i++) {
        if (*copy->output[i])
            continue;
        pf_patch_set_output(patch, copy, i, pf_patch_name(patch, "unused"));
        changes = true;
    }
    return changes;
}

static bool state_default(pf_arena *arena, Onnx__NodeProto *copy, const pf_setting *setting)
{
    if (pf_attribute_find(copy, setting->name) || !(setting->has_number || setting->text))
        return false;
    if (setting->text)
        pf_attribute_set_string(arena, copy, setting->name, setting->text);
    else if (setting->type == ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT)
        pf_attribute_set_float(arena, copy, setting->name, (float)setting->number);
    else
        pf_attribute_set_int(arena, copy, setting->name, (int64_t)setting->number);
    return true;
}

static bool drop_default(pf_arena *arena, Onnx__NodeProto *copy, const pf_setting *setting)
{
    const Onnx__AttributeProto *stated = pf_attribute_find(copy, setting->name);
    if (!stated || !(setting->has_number || setting->text))
        return false;
    bool is_default = setting->text ? pf_attribute_is(copy, setting->name, "", setting->text)
                      : setting->type == ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT
                          ? stated->f == (float)setting->number
                          : stated->i == (int64_t)setting->number;
    if (is_default)
        pf_attribute_remove(arena, copy, setting->name);
    return is_default;
}

static bool change_defaults(pf_mending *mending,
                            bool (*change)(pf_arena *, Onnx__NodeProto *, const pf_setting *))
{
    if (!pf_mend_can_copy(mending))
        return false;
    const pf_schema *schema = pf_node_schema(mending->node);
    Onnx__NodeProto *copy = pf_patch_copy(mending->patch, mending->written);
    bool changes = false;
    for (size_t i = 0; i < schema->attribute_count; i++)
        changes |= change(mending->patch->arena, copy, &schema->attributes[i]);
    return changes;
}

static bool write_stated_defaults(pf_mending *mending)
{
    return change_defaults(mending, state_default);
}

static bool write_implied_defaults(pf_mending *mending)
{
    return change_defaults(mending, drop_default);
}

const pf_mend pf_positive_axes_mend = {
    .op_types = "ArgMax ArgMin Concat CumSum Flatten Gather GatherElements Hardmax "
                "LayerNormalization LogSoftmax LpNormalization OneHot Pad ReduceL1 ReduceL2 "
                "ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum "
                "ReduceSumSquare Resize RMSNormalization ScatterElements Slice Softmax Split "
                "Squeeze TopK Unsqueeze",
    .name = "positive-axes",
    .writes = "the same with its axes stated, and counted from the front",
    .write = write_positive_axes,
    .examples = "13 (float[N,3,4] x) => (float[1,1,1,1] y) <int64[1] a = {-2}, int64 b = {-1}> "
                "{ s = Softmax (x) u = Unsqueeze (s, a) c = CumSum (u, b) "
                "j = Concat <axis = -2> (c, u) y = ReduceSum (j) }\n",
};

const pf_mend pf_lowest_end_mend = {
    .op_types = "Slice",
    .name = "lowest-end",
    .writes = "the same with the lowest integer for its end",
    .write = write_lowest_end,
    .only_as_cure = true,
    .examples = "13 (float[2,N] x) => (float[2,?] y) <int64[1] m = {-1}, "
                "int64[1] e = {-9223372036854775807}> { y = Slice (x, m, e, m, m) }\n",
};

const pf_mend pf_named_outputs_mend = {
    .op_types = "GRU LSTM RNN",
    .name = "named-outputs",
    .writes = "the same with a name for each output",
    .write = write_named_outputs,
    .only_as_cure = true,
    .examples = "14 (float[3,2,5] x, float[1,12,5] w, float[1,12,4] r) => (float[1,2,4] y) "
                "{ \"\", y = GRU <hidden_size = 4> (x, w, r) }\n",
};

const pf_mend pf_stated_defaults_mend = {
    .op_types = "*",
    .name = "stated-defaults",
    .writes = "the same with every default stated",
    .write = write_stated_defaults,
    .only_as_cure = true,
    .examples = "13 (float[N,3,4] x) => (float[N,3,4] y) { e = Selu (x) y = Softmax (e) }\n",
};

const pf_mend pf_implied_defaults_mend = {
    .op_types = "*",
    .name = "implied-defaults",
    .writes = "the same with no default stated",
    .write = write_implied_defaults,
    .only_as_cure = true,
    .examples = "13 (float[N,3,4] x) => (float[N,3,4] y) { e = Elu <alpha = 1.0> (x) "
                "y = Softmax <axis = -1> (e) }\n",
};
