/* A sum along one short axis is the sum of its slices, which takes no reduction at any size. */
#include "mend/arithmetic.h"

enum {
    MAX_SLICES = 8
};

static bool write_slices(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    pf_ints axes;
    int64_t axis;
    if (!pf_read_ints(mending->node, "axes", patch->arena, &axes) || axes.count != 1 ||
        !pf_mend_axis(mending, axes.items[0], &axis))
        return false;
    int64_t length = pf_value_size(mending->node->inputs[0], (size_t)axis);
    if (length < 1 || length > MAX_SLICES)
        return pf_mend_refuse(mending, "its axis is long or dynamic");
    const char *x = pf_mend_input(mending, 0), *y = pf_build_slice(patch, "slice", x, axis, 0, 1);
    for (int64_t i = 1; i < length; i++) {
        const char *next = pf_build_slice(patch, "slice", x, axis, i, i + 1);
        y = PF_BUILD(patch, "Add", "Add", y, next);
    }
    return pf_mend_finish_reduction(mending, y, PF_INTS(axis));
}

const pf_mend pf_slices_mend = {
    .op_types = "ReduceSum",
    .name = "slices",
    .writes = "a sum of slices",
    .write = write_slices,
    .examples = "13 (float[N,3,2,H,W] x) => (float[N,2,H,W] y) <int64[1] a = {-4}> "
                "{ y = ReduceSum <keepdims = 0> (x, a) }\n",
};
