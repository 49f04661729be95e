/* Add as the Sub of a Neg, which is the same number, for runtimes that fuse a Sum as well. */
#include "mend/parts.h"

static bool write_difference(pf_mending *mending)
{
    if (!pf_element_is_real(mending->element) ||
        pf_attribute_find(mending->node->proto, "broadcast"))
        return false;
    const char *negated = PF_BUILD(mending->patch, "Neg", "Neg", pf_mend_input(mending, 1));
    return pf_mend_finish(
        mending, PF_BUILD(mending->patch, "Sub", "Sub", pf_mend_input(mending, 0), negated));
}

const pf_mend pf_difference_mend = {
    .op_types = "Add",
    .name = "difference",
    .writes = "Neg and Sub",
    .write = write_difference,
    .examples = "13 (float[1,2,4,4] x) => (float[1,2,4,4] y) <float[2,2,1,1] w = {1, 2, 3, 4}> "
                "{ r = Sigmoid (x) g = GlobalAveragePool (r) "
                "c = Conv <kernel_shape = [1, 1]> (r, w) y = Add (c, g) }\n",
};
