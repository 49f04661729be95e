/* NaN is the one number that does not equal itself. */
#include "mend/parts.h"

static bool write_unequal(pf_mending *mending)
{
    const char *x = pf_mend_input(mending, 0);
    const char *is_number = PF_BUILD(mending->patch, "Equal", "Equal", x, x);
    return pf_mend_finish(mending, PF_BUILD(mending->patch, "Not", "Not", is_number));
}

const pf_mend pf_is_nan_mend = {
    .op_types = "IsNaN",
    .name = "is-nan",
    .writes = "Equal and Not",
    .write = write_unequal,
    .examples = "13 (float[4,8] x) => (bool[4,8] y) { root = Sqrt (x) y = IsNaN (root) }\n",
};
