/* A Split as a Slice for each part, or with their sizes stated. These may be such as only a run can
 * tell. */
#include "base/checked.h"
#include "mend/moves.h"

static const char *even_size(pf_mending *mending, int64_t axis)
{
    int64_t parts = (int64_t)mending->node->proto->n_output;
    const char *size = pf_mend_size(mending, pf_mend_input(mending, 0), axis);
    size = pf_mend_by_int(mending, "Add", "rounded_up", size, parts - 1);
    size = pf_mend_by_int(mending, "Div", "part", size, parts);
    return pf_build_axes(mending->patch, "Unsqueeze", "length", size, PF_INTS(0))->output[0];
}

static bool has_static_parts(const pf_node *node, size_t axis)
{
    for (size_t i = 0; i < node->proto->n_output; i++)
        if (pf_value_size(node->outputs[i], axis) == PF_UNKNOWN)
            return false;
    return true;
}

static bool write_static_slices(pf_mending *mending, int64_t axis)
{
    const pf_node *node = mending->node;
    int64_t start = 0, end = 0;
    for (size_t i = 0; i < node->proto->n_output; i++, start = end) {
        if (!pf_add(start, pf_value_size(node->outputs[i], (size_t)axis), &end))
            return false;
        const char *x = pf_mend_input(mending, 0);
        pf_mend_output(mending, i, pf_build_slice(mending->patch, "Slice", x, axis, start, end));
    }
    return true;
}

static bool write_slices(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    int64_t axis = pf_read_int(node, "axis");
    int64_t from_front = axis < 0 ? axis + pf_value_rank(node->inputs[0]) : axis;
    if (has_static_parts(node, (size_t)from_front))
        return write_static_slices(mending, from_front);
    if (pf_attribute_find(node->proto, "split"))
        return false;
    const char *sizes = pf_mend_input(mending, 1);
    const char *length = sizes ? NULL : even_size(mending, axis);
    const char *axes = pf_build_ints(patch, "axes", PF_INTS(axis));
    const char *start = pf_build_ints(patch, "start", PF_INTS(0));
    for (size_t i = 0; i < node->proto->n_output; i++) {
        if (sizes)
            length = pf_build_slice(patch, "length", sizes, 0, (int64_t)i, (int64_t)i + 1);
        const char *end = PF_BUILD(patch, "Add", "end", start, length);
        if (node->outputs[i])
            pf_mend_output(
                mending, i,
                PF_BUILD(patch, "Slice", "Slice", pf_mend_input(mending, 0), start, end, axes));
        start = end;
    }
    return true;
}

const pf_mend pf_split_mend = {
    .op_types = "Split",
    .name = "split",
    .writes = "a Slice for each part",
    .write = write_slices,
    .examples = "18 (float[2,N] x) => (float[2,?] a, float[2,?] b) "
                "{ a, b = Split <axis = 1, num_outputs = 2> (x) }\n",
};

static bool write_sizes(pf_mending *mending)
{
    const pf_node *node = mending->node;
    pf_axes axes;
    if (!pf_mend_can_copy(mending) || pf_node_input(node, 1) ||
        pf_attribute_find(node->proto, "split") || !pf_mend_read_axes(mending, &axes) ||
        !has_static_parts(node, (size_t)axes.items[0]))
        return false;
    int64_t *sizes = PF_NEW_ARRAY(mending->patch->scratch, int64_t, node->proto->n_output);
    for (size_t i = 0; i < node->proto->n_output; i++)
        sizes[i] = pf_value_size(node->outputs[i], (size_t)axes.items[0]);
    Onnx__NodeProto *copy = pf_patch_copy(mending->patch, mending->written);
    pf_attribute_remove(mending->patch->arena, copy, "num_outputs");
    pf_set_ints(mending->patch, copy, NULL, "split", (pf_ints){sizes, node->proto->n_output});
    return true;
}

const pf_mend pf_split_sizes_mend = {
    .op_types = "Split",
    .name = "split-sizes",
    .writes = "the same with the sizes of its parts stated",
    .write = write_sizes,
    .examples = "18 (float[N,5] x) => (float[N,3] a, float[N,2] b) "
                "{ a, b = Split <axis = 1, num_outputs = 2> (x) }\n",
};
