/* A CumSum along the last axis, between two Transposes. */
#include "mend/parts.h"
#include "shape/step.h"

static bool write_along_last(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    int64_t rank = pf_value_rank(mending->node->inputs[0]), axis, order[PF_MAX_RANK];
    pf_ints stated;
    if (!mending->written || !pf_read_ints(mending->node, "axis", patch->arena, &stated) ||
        stated.count != 1 || !pf_mend_axis(mending, stated.items[0], &axis) || axis >= rank - 1)
        return false;
    for (int64_t i = 0; i < rank; i++)
        order[i] = i == axis ? rank - 1 : i == rank - 1 ? axis : i;
    const pf_ints swap = {order, (size_t)rank};
    const char *inputs[2];
    inputs[0] = pf_build_transpose(patch, "swapped", pf_mend_input(mending, 0), swap);
    inputs[1] = pf_patch_scalar(patch, "axis", PF_INT64, (double)rank - 1);
    const char *y = pf_mend_copy(mending, inputs, PF_COUNT(inputs))->output[0];
    return pf_mend_finish(mending, pf_build_transpose(patch, "Transpose", y, swap));
}

const pf_mend pf_last_axis_mend = {
    .op_types = "CumSum",
    .name = "last-axis",
    .writes = "the same along the last axis, between two Transposes",
    .write = write_along_last,
    .examples = "13 (float[2,3,4] x) => (float[2,3,4] y) <int64 a = {-3}> "
                "{ y = CumSum <reverse = 1> (x, a) }\n",
};
