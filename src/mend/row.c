/* Arithmetic on a vector as on a row, for runtimes that take a vector for a column. */
#include "mend/parts.h"

static bool write_row(pf_mending *mending)
{
    const pf_node *node = mending->node;
    size_t slot = pf_value_is_constant(node->inputs[0]);
    if (!mending->written || node->proto->n_input != 2 || pf_value_rank(node->outputs[0]) != 1 ||
        pf_value_rank(node->inputs[slot]) != 1 || pf_attribute_find(node->proto, "broadcast"))
        return false;
    const char *inputs[] = {pf_mend_input(mending, 0), pf_mend_input(mending, 1)};
    inputs[slot] = pf_build_reshape(mending->patch, "row", inputs[slot], PF_INTS(1, -1));
    const char *y = pf_mend_copy(mending, inputs, 2)->output[0];
    return pf_mend_finish(mending, pf_build_reshape(mending->patch, "vector", y, PF_INTS(-1)));
}

const pf_mend pf_row_mend = {
    .op_types = "Add Div Greater Less Max Min Mul Pow Sub Sum",
    .name = "row",
    .writes = "the same with its vector reshaped to a row",
    .write = write_row,
    .examples = "13 (float[3,4] x) => (float[1,3] y) <float c = {2}, int64[2] s = {1, 3}> "
                "{ m = ReduceMean <axes = [1], keepdims = 0> (x) d = Sub (c, m) "
                "y = Reshape (d, s) }\n",
};
