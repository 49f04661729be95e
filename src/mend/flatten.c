/* A Flatten into rows of a fixed length is a Reshape that states that length. */
#include "mend/parts.h"

static bool write_rows(pf_mending *mending)
{
    int64_t length = pf_value_size(mending->node->outputs[0], 1);
    return length > 0 && pf_mend_finish(mending, pf_build_reshape(mending->patch, "rows",
                                                                  pf_mend_input(mending, 0),
                                                                  PF_INTS(-1, length)));
}

const pf_mend pf_flatten_mend = {
    .op_types = "Flatten",
    .name = "flatten",
    .writes = "Reshape",
    .write = write_rows,
    .examples = "13 (float[N,3,1,2] x) => (float[N,6] y) { y = Flatten (x) }\n"
                "13 (float[2,N,4,5] x) => (float[?,5] y) { y = Flatten <axis = -1> (x) }\n",
};
