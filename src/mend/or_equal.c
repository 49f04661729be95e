/* GreaterOrEqual and LessOrEqual. The opposite comparison, negated, would be true for NaN. */
#include "mend/parts.h"

static bool write_or_equal(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const char *left = pf_mend_input(mending, 0), *right = pf_mend_input(mending, 1);
    bool greater = pf_node_is(mending->node, "GreaterOrEqual");
    if (mending->element != PF_UNDEFINED && !pf_element_is_real(mending->element)) {
        const char *opposite =
            PF_BUILD(patch, greater ? "Less" : "Greater", "opposite", left, right);
        return pf_mend_finish(mending, PF_BUILD(patch, "Not", "Not", opposite));
    }
    const char *strictly = PF_BUILD(patch, greater ? "Greater" : "Less", "strictly", left, right);
    const char *equal = PF_BUILD(patch, "Equal", "Equal", left, right);
    return pf_mend_finish(mending, PF_BUILD(patch, "Or", "Or", strictly, equal));
}

const pf_mend pf_or_equal_mend = {
    .op_types = "GreaterOrEqual LessOrEqual",
    .name = "or-equal",
    .writes = "strict comparisons",
    .write = write_or_equal,
    .examples = "12 (float[4,8] x) => (bool[4,8] y) "
                "{ r = Sqrt (x) m = Relu (x) y = GreaterOrEqual (r, m) }\n"
                "12 (int64[4,8] a, int64[8] b) => (bool[4,8] y) { y = LessOrEqual (a, b) }\n",
};
