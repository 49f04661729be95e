/* Softmax and LogSoftmax of cells from which the largest is taken, so that no Exp overflows. */
#include "mend/arithmetic.h"

static const char *below_peak(pf_mending *mending, const char *x, pf_ints axes)
{
    const char *peak = pf_mend_reduce(mending, "ReduceMax", "peak", x, axes, true);
    return PF_BUILD(mending->patch, "Sub", "shifted", x, peak);
}

static bool write_by_definition(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    int32_t element = mending->element;
    pf_ints axes;
    if (!pf_read_reduced_axes(mending->node, patch->scratch, &axes))
        return false;
    const char *x = pf_mend_retype(mending, pf_mend_input(mending, 0), pf_mend_stash_type(mending));
    x = below_peak(mending, x, axes);
    const char *y = PF_BUILD(patch, "Exp", "weights", x);
    const char *total = pf_mend_reduce(mending, "ReduceSum", "total", y, axes, true);
    if (pf_node_is(mending->node, "Softmax"))
        y = PF_BUILD(patch, "Div", "Div", y, total);
    else /* with a Sub, an optimiser would make a LogSoftmax of it again */
        y = PF_BUILD(patch, "Add", "Add", x,
                     PF_BUILD(patch, "Neg", "Neg", PF_BUILD(patch, "Log", "Log", total)));
    return pf_mend_finish(mending, pf_mend_retype(mending, y, element));
}

const pf_mend pf_softmax_as_exp_mend = {
    .op_types = "LogSoftmax Softmax",
    .name = "softmax-as-exp",
    .writes = "ReduceMax, Exp, ReduceSum and arithmetic",
    .write = write_by_definition,
    .examples = "13 (float[N,3,4] x) => (float[N,3,4] y) { y = Softmax <axis = 1> (x) }\n"
                "11 (float[2,3,4] x) => (float[2,3,4] y) { y = LogSoftmax (x) }\n",
};

static bool write_shifted(pf_mending *mending)
{
    pf_arena *scratch = mending->patch->scratch;
    const pf_node *before = pf_maker_of(mending->node->inputs[0], scratch);
    pf_ints axes;
    if (!mending->written || !pf_read_reduced_axes(mending->node, scratch, &axes) ||
        (pf_node_is(before, "Sub") &&
         pf_node_is(pf_maker_of(pf_node_input(before, 1), scratch), "ReduceMax")))
        return false;
    const char *x = below_peak(mending, pf_mend_input(mending, 0), axes);
    return pf_mend_finish(mending, pf_mend_copy(mending, &x, 1)->output[0]);
}

const pf_mend pf_shifted_softmax_mend = {
    .op_types = "LogSoftmax Softmax",
    .name = "shifted-softmax",
    .writes = "the same of the cells less their largest",
    .write = write_shifted,
    .only_as_cure = true,
    .examples = "13 (float[N,3,4] x) => (float[N,3,4] y) { y = Softmax (x) }\n",
};
