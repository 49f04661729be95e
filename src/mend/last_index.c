/* The last of equal extremes is the first of the reversed axis. */
#include "mend/parts.h"

static bool write_reversed(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    if (!mending->written || !pf_read_int(mending->node, "select_last_index"))
        return false;
    int64_t axis = pf_read_int(mending->node, "axis");
    const char *x = pf_mend_input(mending, 0);
    const char *size = pf_mend_size(mending, x, axis);
    const char *last = pf_mend_by_int(mending, "Sub", "last", size, 1);
    const char *forwards = pf_mend_range(mending, size);
    const char *backwards = PF_BUILD(patch, "Sub", "backwards", last, forwards);
    const char *reversed = PF_BUILD_ON_AXIS(patch, "Gather", "reversed", axis, x, backwards);
    Onnx__NodeProto *first = pf_mend_copy(mending, &reversed, 1);
    pf_attribute_remove(patch->arena, first, "select_last_index");
    return pf_mend_finish(mending, PF_BUILD(patch, "Sub", "index", last, first->output[0]));
}

const pf_mend pf_last_index_mend = {
    .op_types = "ArgMax ArgMin",
    .name = "last-index",
    .writes = "the same on the reversed axis",
    .write = write_reversed,
    .examples = "12 (int32[N,20] x) => (int64[N,1] y) "
                "{ y = ArgMax <axis = -1, select_last_index = 1> (x) }\n",
};
