/* A Pad that wraps around reads each cell at its index modulo the size. */
#include "mend/parts.h"

static const char *wrap_axis(pf_mending *mending, const char *x, int64_t axis, int64_t begin,
                             int64_t end)
{
    const char *size = pf_mend_size(mending, x, axis);
    const char *padded = pf_mend_by_int(mending, "Add", "padded", size, begin + end);
    const char *cells =
        pf_mend_by_int(mending, "Sub", "cells", pf_mend_range(mending, padded), begin);
    cells = PF_BUILD(mending->patch, "Mod", "wrapped", cells, size);
    return PF_BUILD_ON_AXIS(mending->patch, "Gather", "Gather", axis, x, cells);
}

static bool write_wrap(pf_mending *mending)
{
    const pf_node *node = mending->node;
    if (!pf_attribute_is(node->proto, "mode", "", "wrap"))
        return false;
    int64_t rank = pf_value_rank(node->inputs[0]);
    pf_pad pad;
    if (rank == PF_UNKNOWN || !pf_read_pad(node, (size_t)rank, mending->patch->arena, &pad))
        return pf_mend_refuse(mending, "it wraps around by amounts that only a run can tell");
    const char *y = pf_mend_input(mending, 0);
    for (int64_t axis = 0; axis < rank; axis++) {
        int64_t begin = pad.amounts[axis], end = pad.amounts[rank + axis];
        if (begin < 0 || end < 0 || begin > INT32_MAX || end > INT32_MAX)
            return pf_mend_refuse(mending, "it wraps around by a negative or a huge amount");
        if (begin + end > 0)
            y = wrap_axis(mending, y, axis, begin, end);
    }
    return pf_mend_finish(mending, y);
}

const pf_mend pf_wrap_mend = {
    .op_types = "Pad",
    .name = "wrap",
    .writes = "Gather",
    .write = write_wrap,
    .examples =
        "19 (float[1,2,N,5] x) => (float[1,2,?,7] y) <int64[8] p = {0, 0, 1, 2, 0, 0, 2, 0}> "
        "{ y = Pad <mode = \"wrap\"> (x, p) }\n",
};
