/* An LSTM, a GRU or an RNN that runs only forwards, or has no state as an input. */
#include "mend/lengths.h"
#include "mend/moves.h"
#include "mend/recurrent.h"

enum {
    MAX_LINKS = 16,
    MAX_ZEROS = 1 << 20,
};

static const char *reversed(pf_patch *patch, const char *x)
{
    Onnx__NodeProto *slice = PF_PATCH_ADD(patch, "Slice", "reversed", x);
    pf_set_ints(patch, slice, "reversed", "starts", PF_INTS(-1));
    pf_set_ints(patch, slice, "reversed", "ends", PF_INTS(-INT32_MAX));
    pf_set_ints(patch, slice, "reversed", "axes", PF_INTS(0));
    pf_set_ints(patch, slice, "reversed", "steps", PF_INTS(-1));
    return slice->output[0];
}

static void keep_activations(pf_patch *patch, Onnx__NodeProto *node, size_t index, size_t count)
{
    const Onnx__AttributeProto *all = pf_attribute_find(node, "activations");
    if (!all || all->n_strings == 0)
        return;
    Onnx__AttributeProto *own = pf_copy(patch->arena, all, 1, sizeof *all);
    own->n_strings /= count;
    own->strings += index * own->n_strings;
    pf_attribute_put(patch->arena, node, own);
}

/* One of `count` directions. The last is the reverse one. */
static void add_direction(pf_mending *mending, size_t index, size_t count, const char **results)
{
    pf_patch *patch = mending->patch;
    bool is_reverse = index + 1 == count;
    const char *inputs[PF_RNN_INPUTS];
    for (size_t i = 0; i < PF_RNN_INPUTS; i++) {
        inputs[i] = pf_mend_input(mending, i);
        if (i == PF_RNN_X && is_reverse)
            inputs[i] = reversed(patch, inputs[i]);
        else if (i != PF_RNN_X && inputs[i] && count > 1)
            inputs[i] =
                pf_build_slice(patch, "half", inputs[i], 0, (int64_t)index, (int64_t)index + 1);
    }
    Onnx__NodeProto *copy = pf_mend_copy(mending, inputs, mending->written->n_input);
    copy->name = pf_patch_name(patch, copy->op_type);
    pf_attribute_remove(patch->arena, copy, "direction");
    keep_activations(patch, copy, index, count);
    for (size_t i = 0; i < copy->n_output; i++)
        results[i] = copy->output[i] = pf_patch_name(patch, "states");
    if (is_reverse)
        results[0] = reversed(patch, results[0]);
}

static bool write_forwards(pf_mending *mending)
{
    const pf_node *node = mending->node;
    if (!mending->written || pf_attribute_is(node->proto, "direction", "forward", "forward"))
        return false;
    if (pf_mend_input(mending, PF_RNN_LENGTHS) || pf_read_int(node, "layout") ||
        pf_attribute_find(node->proto, "activation_alpha") ||
        pf_attribute_find(node->proto, "activation_beta"))
        return pf_mend_refuse(mending, "it has sequence_lens, a layout or scaled activations");
    size_t count = pf_attribute_is(node->proto, "direction", "", "reverse") ? 1 : 2;
    const char *results[2][PF_RNN_OUTPUTS] = {{0}};
    for (size_t i = 0; i < count; i++)
        add_direction(mending, i, count, results[i]);
    for (size_t i = 0; i < node->proto->n_output; i++) {
        const char *parts[] = {results[0][i], results[1][i]};
        if (pf_value_is_used(node->outputs[i]))
            pf_mend_output(mending, i, pf_mend_join(mending, parts, count, i == 0));
    }
    return mending->patch->nodes.count > 0;
}

const pf_mend pf_forwards_only_mend = {
    .op_types = "GRU LSTM RNN",
    .name = "forwards-only",
    .writes = "one that runs forwards for each direction",
    .write = write_forwards,
    .examples = "14 (float[T,2,5] x, float[2,16,5] w, float[2,16,4] r, float[2,32] b, "
                "float[2,2,4] h) => (float[T,2,2,4] y, float[2,2,4] s, float[2,2,4] c) { y, s, c = "
                "LSTM <hidden_size = 4, direction = \"bidirectional\"> (x, w, r, b, , h, h) }\n"
                "11 (float[3,1,5] x, float[2,4,5] w, float[2,4,4] r) => (float[2,1,4] s) "
                "{ \"\", s = RNN <hidden_size = 4, direction = \"bidirectional\", "
                "activations = [\"Tanh\", \"Relu\"]> (x, w, r) }\n",
};

static bool are_zeros(const pf_constant *constant)
{
    for (size_t i = 0; i < constant->count; i++)
        if (pf_constant_real(constant, i) != 0)
            return false;
    return true;
}

static bool holds_only_zeros(const pf_value *value, pf_arena *arena)
{
    pf_constant constant;
    for (int link = 0; value && link < MAX_LINKS; link++) {
        const pf_node *node = value->producer;
        if (pf_constant_of(value, MAX_ZEROS, arena, &constant))
            return are_zeros(&constant);
        if (pf_node_is(node, "ConstantOfShape")) {
            const Onnx__AttributeProto *fill = pf_attribute_find(node->proto, "value");
            return !fill || (fill->t &&
                             pf_constant_of_tensor(node->scope->graph->model, fill->t, 1, arena,
                                                   &constant) &&
                             are_zeros(&constant));
        }
        if (!node || !pf_node_is(node, node->proto->op_type) ||
            !pf_is_listed("Cast Expand Gather Identity Reshape Slice Split Squeeze Tile Unsqueeze",
                          node->proto->op_type))
            return false;
        value = pf_node_input(node, 0);
    }
    return false;
}

/* Both exporters spell out the zeros that are the default. */
static bool write_without_state(pf_mending *mending)
{
    if (!mending->written)
        return false;
    Onnx__NodeProto *copy = pf_patch_copy(mending->patch, mending->written);
    bool is_changed = false;
    for (size_t i = PF_RNN_STATE; i < PF_RNN_PEEPHOLES; i++) {
        if (!holds_only_zeros(pf_node_input(mending->node, i), mending->patch->scratch))
            continue;
        copy->input[i] = "";
        is_changed = true;
    }
    while (!*copy->input[copy->n_input - 1])
        copy->n_input--;
    return is_changed;
}

const pf_mend pf_no_zero_state_mend = {
    .op_types = "GRU LSTM RNN",
    .name = "no-zero-state",
    .writes = "the same without its first state, which is zero",
    .write = write_without_state,
    .only_as_cure = true,
    .examples = "14 (float[3,2,5] x, float[1,12,5] w, float[1,12,4] r) => (float[3,1,2,4] y) "
                "<int64[3] s = {1, 2, 4}> { h = ConstantOfShape (s) "
                "y = GRU <hidden_size = 4> (x, w, r, , , h) }\n",
};

static bool write_last_states(pf_mending *mending)
{
    size_t count = pf_node_is(mending->node, "LSTM") ? 3 : 2;
    if (!mending->written || mending->written->n_output >= count)
        return false;
    Onnx__NodeProto *copy = pf_patch_copy(mending->patch, mending->written);
    while (copy->n_output < count)
        pf_patch_set_output(mending->patch, copy, copy->n_output,
                            pf_patch_value_name(mending->patch, "last_state"));
    return true;
}

const pf_mend pf_last_states_mend = {
    .op_types = "GRU LSTM RNN",
    .name = "last-states",
    .writes = "the same with its last states as outputs, which nothing reads",
    .write = write_last_states,
    .examples = "14 (float[3,2,5] x, float[1,16,5] w, float[1,16,4] r) => (float[3,1,2,4] y) "
                "{ y = LSTM <hidden_size = 4> (x, w, r) }\n",
};
