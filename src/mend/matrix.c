/* A MatMul whose vectors are written as matrices, for runtimes that multiply only those. */
#include "mend/parts.h"

static bool write_with_matrices(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    int64_t left = pf_value_rank(pf_node_input(mending->node, 0));
    int64_t right = pf_value_rank(pf_node_input(mending->node, 1));
    if (left < 1 || right < 1 || (left == 1) == (right == 1))
        return false;
    const char *inputs[] = {pf_mend_input(mending, 0), pf_mend_input(mending, 1)};
    if (left == 1)
        inputs[0] = pf_build_reshape(patch, "row", inputs[0], PF_INTS(1, -1));
    else
        inputs[1] = pf_build_reshape(patch, "column", inputs[1], PF_INTS(-1, 1));
    const char *product = PF_BUILD(patch, "MatMul", "MatMul", inputs[0], inputs[1]);
    int64_t added_axis = left == 1 ? right - 2 : left - 1;
    return pf_mend_finish(
        mending,
        pf_build_axes(patch, "Squeeze", "Squeeze", product, PF_INTS(added_axis))->output[0]);
}

const pf_mend pf_matrix_mend = {
    .op_types = "MatMul",
    .name = "matrices",
    .writes = "MatMul with its vector as a matrix, and Squeeze",
    .write = write_with_matrices,
    .examples = "13 (float[2,3,4] x) => (float[2,3] y) <float[4] v = {1, 2, 3, 4}> "
                "{ y = MatMul (x, v) }\n"
                "13 (float[2] x) => (float[1,3] y) <float[2,3] w = {1, 2, 3, 4, 5, 6}, int64[2] s "
                "= {1, 3}> "
                "{ p = MatMul (x, w) y = Reshape (p, s) }\n",
};
