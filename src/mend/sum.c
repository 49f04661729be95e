/* Add as Sum, which no runtime fuses into the Conv before it. */
#include "mend/parts.h"

static bool write_sum(pf_mending *mending)
{
    const pf_node *node = mending->node;
    if (!pf_element_is_real(mending->element) || pf_attribute_find(node->proto, "broadcast"))
        return false;
    return pf_mend_finish(mending, PF_BUILD(mending->patch, "Sum", "Sum", pf_mend_input(mending, 0),
                                            pf_mend_input(mending, 1)));
}

const pf_mend pf_sum_mend = {
    .op_types = "Add",
    .name = "sum",
    .writes = "Sum",
    .write = write_sum,
    .examples = "13 (float[1,2,4,4] x) => (float[1,2,4,4] y) <float[2,2,1,1] w = {1, 2, 3, 4}> "
                "{ r = Sigmoid (x) e = Exp (r) c = Conv <kernel_shape = [1, 1]> (e, w) "
                "s = Add (c, r) y = Mul (s, r) }\n",
};
