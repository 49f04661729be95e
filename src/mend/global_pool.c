/* A mean or a maximum over all spatial axes is a global pool, which has no axes to misread. */
#include "mend/parts.h"

static bool reduces_spatial_axes(const pf_node *node, pf_arena *arena)
{
    int64_t rank = pf_value_rank(node->inputs[0]);
    pf_ints axes;
    if (rank < 3 || !pf_read_ints(node, "axes", arena, &axes) || axes.count != (size_t)rank - 2)
        return false;
    for (int64_t axis = 2; axis < rank; axis++)
        if (!pf_lists_axis(axes, (size_t)axis, (size_t)rank))
            return false;
    return true;
}

static bool write_global_pool(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    if (!pf_element_is_real(mending->element) || !reduces_spatial_axes(node, patch->arena))
        return false;
    const char *op_type = pf_node_is(node, "ReduceMean") ? "GlobalAveragePool" : "GlobalMaxPool";
    const char *y = PF_BUILD(patch, op_type, op_type, pf_mend_input(mending, 0));
    if (!pf_read_int(node, "keepdims"))
        y = PF_BUILD(patch, "Flatten", "Flatten", y);
    return pf_mend_finish(mending, y);
}

const pf_mend pf_global_pool_mend = {
    .op_types = "ReduceMax ReduceMean",
    .name = "global-pool",
    .writes = "a global pool",
    .write = write_global_pool,
    .examples = "18 (float[1,3,N,5] x) => (float[1,3,1,1] y) <int64[2] a = {-1, -2}> "
                "{ y = ReduceMean (x, a) }\n"
                "18 (float[2,3,5] x) => (float[2,3] y) <int64[1] a = {2}> "
                "{ y = ReduceMax <keepdims = 0> (x, a) }\n",
};
