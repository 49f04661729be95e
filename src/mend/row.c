/* Arithmetic with a vector whose rank is written out, for runtimes that take it for a column. */
#include "mend/parts.h"
#include "shape/type.h"

static bool write_row(pf_mending *mending)
{
    const pf_node *node = mending->node;
    int64_t rank = pf_value_rank(node->outputs[0]), shape[PF_MAX_RANK];
    size_t slot = pf_value_rank(node->inputs[0]) != 1;
    if (!mending->spelt || rank < 2 || pf_value_rank(node->inputs[slot]) != 1 ||
        pf_attribute_find(node->proto, "broadcast"))
        return false;
    for (int64_t i = 0; i < rank; i++)
        shape[i] = i + 1 < rank ? 1 : -1;
    const char *inputs[] = {pf_mend_input(mending, 0), pf_mend_input(mending, 1)};
    inputs[slot] =
        pf_build_reshape(mending->patch, "row", inputs[slot], (pf_ints){shape, (size_t)rank});
    return pf_mend_finish(mending, pf_mend_copy(mending, inputs, 2)->output[0]);
}

const pf_mend pf_row_mend = {
    .op_types = "Add Div Mul Sub",
    .name = "row",
    .writes = "the same with its vector reshaped to a row",
    .write = write_row,
    .examples = "13 (float[2,3,3] x) => (float[2,3,3] y) "
                "{ m = ReduceMean <axes = [0, 1], keepdims = 0> (x) y = Sub (m, x) }\n",
};
