/* Shape with start or end is a part of the whole shape. Without Shape, cells are counted. */
#include "base/checked.h"
#include "mend/moves.h"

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

/* A sum over the other axes has a cell for each place, even where they are empty. */
static const char *count_places(pf_mending *mending, const pf_cells *x, int64_t own)
{
    pf_patch *patch = mending->patch;
    const char *line = x->name;
    pf_axes others = {0};
    for (int64_t axis = 0; axis < (int64_t)x->shape.rank; axis++) {
        if (axis == own)
            continue;
        line = pf_build_slice(patch, "line", line, axis, 0, 1);
        others.items[others.count++] = axis;
    }
    if (mending->element != PF_FLOAT)
        line = pf_build_cast(patch, "line", line, PF_FLOAT);
    if (others.count > 0)
        line = pf_with_int(
            patch,
            pf_build_axes(patch, "ReduceSum", "line", line, (pf_ints){others.items, others.count}),
            "keepdims", 0);
    const char *all = PF_BUILD(patch, "Not", "all", PF_BUILD(patch, "Less", "none", line, line));
    return PF_BUILD(patch, "ReduceSum", "size", pf_build_cast(patch, "ones", all, PF_INT64));
}

static bool write_counts(pf_mending *mending)
{
    const pf_node *node = mending->node;
    const char *sizes[PF_MAX_RANK];
    size_t count = 0;
    pf_cells x;
    if (!pf_cells_of(node->inputs[0], &x) || pf_element_size(mending->element) == 0)
        return false;
    int64_t rank = (int64_t)x.shape.rank,
            end = clamp_axis(pf_attribute_int(node->proto, "end", rank), rank);
    for (int64_t axis = clamp_axis(pf_read_int(node, "start"), rank); axis < end; axis++) {
        const pf_dim size = x.shape.dims[axis];
        sizes[count++] = size.term ? count_places(mending, &x, axis)
                                   : pf_build_ints(mending->patch, "size", PF_INTS(size.offset));
    }
    return mending->patch->nodes.count > 0 &&
           pf_mend_finish(mending, pf_mend_join(mending, sizes, count, 0));
}

const pf_mend pf_counted_shape_mend = {
    .op_types = "Shape",
    .name = "counted-shape",
    .writes = "a count of the cells along each dynamic axis",
    .write = write_counts,
    .only_as_cure = true,
    .examples = "15 (float[2,N,4,H] x) => (int64[3] y) { y = Shape <start = 1> (x) }\n",
};
