/* A nearest Resize as a Gather of PyTorch's cells on each axis, which leaves nothing to round. */
#include "op/nearest.h"
#include "mend/parts.h"

static const char *gather_axis(pf_mending *mending, const char *input, size_t axis)
{
    pf_patch *patch = mending->patch;
    int64_t count = pf_value_size(mending->node->outputs[0], axis);
    int64_t *cells = PF_NEW_ARRAY(patch->arena, int64_t, (size_t)count);
    for (int64_t cell = 0; cell < count; cell++)
        cells[cell] = pf_nearest_cell(mending->node, axis, PF_NEAREST_AS_PYTORCH, cell);
    const char *indices = pf_patch_ints(patch, "cells", cells, (size_t)count);
    return pf_with_int(patch, PF_PATCH_ADD(patch, "Gather", "Gather", input, indices), "axis",
                       (int64_t)axis);
}

static bool write_gathers(pf_mending *mending)
{
    if (!pf_is_static_nearest(mending->node))
        return false;
    const char *y = pf_mend_input(mending, 0);
    /* The last axis comes first, since single cells are the dearest to copy. */
    for (size_t axis = (size_t)pf_value_rank(mending->node->inputs[0]); axis-- > 0;)
        if (pf_resizes_axis(mending->node, axis))
            y = gather_axis(mending, y, axis);
    return pf_mend_finish(mending, y);
}

const pf_mend pf_nearest_mend = {
    .op_types = "Resize",
    .name = "nearest",
    .writes = "a Gather on each axis",
    .write = write_gathers,
    .examples = "13 (float[1,2,3,9] x) => (float[1,2,7,4] y) <int64[4] s = {1, 2, 7, 4}> "
                "{ y = Resize <mode = \"nearest\", nearest_mode = \"floor\", "
                "coordinate_transformation_mode = \"asymmetric\"> (x, , , s) }\n",
};
