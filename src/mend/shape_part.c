/* Shape with start or end is a Slice of the whole shape. Both clamp their bounds alike. */
#include "mend/parts.h"

static bool write_sliced_shape(pf_mending *mending)
{
    const pf_node *node = mending->node;
    if (node->proto->n_attribute == 0)
        return false;
    int64_t start = pf_read_int(node, "start"),
            end = pf_attribute_int(node->proto, "end", INT32_MAX);
    const char *shape = PF_BUILD(mending->patch, "Shape", "Shape", pf_mend_input(mending, 0));
    if (start != 0 || end != INT32_MAX)
        shape = pf_build_slice(mending->patch, "part", shape, 0, start, end);
    return pf_mend_finish(mending, shape);
}

const pf_mend pf_shape_part_mend = {
    .op_types = "Shape",
    .name = "shape-part",
    .writes = "Shape and Slice",
    .write = write_sliced_shape,
    .examples = "15 (float[2,N,4,5] x) => (int64[2] y) { y = Shape <start = 1, end = -1> (x) }\n",
};
