/* Arithmetic with a vector whose rank is written out, for runtimes that take it for a column. */
#include "mend/parts.h"
#include "shape/type.h"

static bool write_row(pf_mending *mending)
{
    const pf_node *node = mending->node;
    int64_t rank = pf_value_rank(node->outputs[0]), shape[PF_MAX_RANK];
    size_t slot =
        rank == 1 ? pf_value_is_constant(node->inputs[0]) : pf_value_rank(node->inputs[0]) != 1;
    if (!mending->written || node->proto->n_input != 2 || rank < 1 ||
        pf_value_rank(node->inputs[slot]) != 1 || pf_attribute_find(node->proto, "broadcast"))
        return false;
    size_t row_rank = rank == 1 ? 2 : (size_t)rank;
    for (size_t i = 0; i < row_rank; i++)
        shape[i] = i + 1 < row_rank ? 1 : -1;
    const char *inputs[] = {pf_mend_input(mending, 0), pf_mend_input(mending, 1)};
    inputs[slot] =
        pf_build_reshape(mending->patch, "row", inputs[slot], (pf_ints){shape, row_rank});
    const char *y = pf_mend_copy(mending, inputs, 2)->output[0];
    if (rank == 1)
        y = pf_build_reshape(mending->patch, "vector", y, PF_INTS(-1));
    return pf_mend_finish(mending, y);
}

const pf_mend pf_row_mend = {
    .op_types = "Add Div Greater Less Max Min Mul Pow Sub Sum",
    .name = "row",
    .writes = "the same with its vector reshaped to a row",
    .write = write_row,
    .examples = "13 (float[2,3,3] x) => (float[2,3,3] y) "
                "{ m = ReduceMean <axes = [0, 1], keepdims = 0> (x) y = Sub (m, x) }\n"
                "13 (float[3,4] x) => (float[1,3] y) <float c = {2}, int64[2] s = {1, 3}> "
                "{ m = ReduceMean <axes = [1], keepdims = 0> (x) d = Sub (c, m) "
                "y = Reshape (d, s) }\n",
};
