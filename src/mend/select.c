/* Max, Min, Clip and Relu of wide integers, which no real type could hold, by comparing. */
#include "mend/parts.h"

static const char *pick(pf_mending *mending, const char *wins, const char *left, const char *right)
{
    if (!right)
        return left;
    const char *condition = PF_BUILD(mending->patch, wins, wins, left, right);
    return PF_BUILD(mending->patch, "Where", "Where", condition, left, right);
}

static bool write_selection(pf_mending *mending)
{
    const pf_node *node = mending->node;
    if (mending->element != PF_INT32 && mending->element != PF_INT64)
        return false;
    const char *y = pf_mend_input(mending, 0);
    if (pf_node_is(node, "Relu"))
        y = pick(mending, "Greater", y, pf_mend_number(mending, "zero", 0));
    for (size_t i = 1; i < node->proto->n_input; i++) {
        bool from_below = pf_node_is(node, "Max") || (pf_node_is(node, "Clip") && i == 1);
        y = pick(mending, from_below ? "Greater" : "Less", y, pf_mend_input(mending, i));
    }
    return pf_mend_finish(mending, y);
}

const pf_mend pf_select_mend = {
    .op_types = "Clip Max Min Relu",
    .name = "select",
    .writes = "comparisons and Where",
    .write = write_selection,
    .examples =
        "12 (int64[4,8] a, int64[8] b, int64[4,1] c) => (int64[4,8] y) { y = Min (a, b, c) }\n"
        "12 (int64[4,8] x) => (int64[4,8] y) <int64 a = {-1}, int64 b = {2}> "
        "{ y = Clip (x, a, b) }\n"
        "14 (int32[4,8] x) => (int32[4,8] y) { y = Relu (x) }\n",
};
