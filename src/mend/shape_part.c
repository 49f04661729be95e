/* Shape with start or end is a part of the whole shape. */
#include "base/checked.h"
#include "mend/parts.h"

static int64_t clamp_axis(int64_t axis, int64_t rank)
{
    return axis < 0 ? pf_max(axis + rank, 0) : pf_min(axis, rank);
}

/* A Gather where the rank is known, since older runtimes overwrite the result of a Slice while it
 * is still needed. A Slice clamps its bounds as Shape does. */
static const char *take_part(pf_mending *mending, const char *shape, int64_t start, int64_t end)
{
    pf_patch *patch = mending->patch;
    int64_t rank = pf_value_rank(mending->node->inputs[0]);
    int64_t first = rank > 0 ? clamp_axis(start, rank) : 0;
    int64_t count = rank > 0 ? clamp_axis(end, rank) - first : 0;
    if (count < 1)
        return pf_build_slice(patch, "part", shape, 0, start, end);
    int64_t *axes = PF_NEW_ARRAY(patch->arena, int64_t, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        axes[i] = first + i;
    const char *indices = pf_patch_ints(patch, "axes", axes, (size_t)count);
    return PF_BUILD(patch, "Gather", "part", shape, indices);
}

static bool write_part(pf_mending *mending)
{
    const pf_node *node = mending->node;
    if (node->proto->n_attribute == 0)
        return false;
    int64_t start = pf_read_int(node, "start"),
            end = pf_attribute_int(node->proto, "end", INT32_MAX);
    const char *shape = PF_BUILD(mending->patch, "Shape", "Shape", pf_mend_input(mending, 0));
    if (start != 0 || end != INT32_MAX)
        shape = take_part(mending, shape, start, end);
    return pf_mend_finish(mending, shape);
}

const pf_mend pf_shape_part_mend = {
    .op_types = "Shape",
    .name = "shape-part",
    .writes = "the whole Shape, and a Gather or a Slice",
    .write = write_part,
    .examples = "15 (float[2,N,4,5] x) => (int64[2] y) { y = Shape <start = 1, end = -1> (x) }\n",
};
