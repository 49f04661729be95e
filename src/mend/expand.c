/* Expand as a product with ones, which are only as many as the axes that grow have places. */
#include "mend/parts.h"
#include "shape/type.h"

enum {
    MAX_ONES = 1 << 20
};

static bool write_product(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_value *input = mending->node->inputs[0];
    pf_ints shape;
    if (mending->element != PF_FLOAT || pf_value_rank(input) == PF_UNKNOWN ||
        !pf_value_ints(mending->node->inputs[1], patch->arena, &shape) || shape.count > PF_MAX_RANK)
        return false;
    int64_t dims[PF_MAX_RANK], count = 1;
    for (size_t i = 0; i < shape.count; i++) {
        int64_t axis = pf_value_rank(input) - (int64_t)(shape.count - i);
        bool grows = axis < 0 || pf_value_size(input, (size_t)axis) != shape.items[i];
        dims[i] = grows ? shape.items[i] : 1;
        if (dims[i] < 1 || dims[i] > MAX_ONES / count)
            return false;
        count *= dims[i];
    }
    const char *ones = pf_mend_filled(mending, "ones", (pf_ints){dims, shape.count}, 1);
    return pf_mend_finish(mending, PF_BUILD(patch, "Mul", "Mul", input->name, ones));
}

const pf_mend pf_expand_mend = {
    .op_types = "Expand",
    .name = "times-ones",
    .writes = "a product with ones",
    .write = write_product,
    .examples = "13 (float[2,3,1] x) => (float[2,3,5] y) <int64[3] s = {2, 1, 5}> "
                "{ y = Expand (x, s) }\n"
                "13 (float[3,1] x) => (float[2,3,4] y) <int64[3] s = {2, 3, 4}> "
                "{ y = Expand (x, s) }\n",
};
