/* A BatchNormalization behind Max(x, x), which changes no value and which no runtime fuses past. */
#include "mend/parts.h"

static bool write_apart(pf_mending *mending)
{
    if (!mending->spelt || !pf_element_is_real(mending->element))
        return false;
    const char *x = pf_mend_input(mending, 0);
    const char *apart = PF_BUILD(mending->patch, "Max", "apart", x, x);
    pf_patch_set_input(mending->patch, pf_patch_copy(mending->patch, mending->spelt), 0, apart);
    return true;
}

const pf_mend pf_unfused_mend = {
    .op_types = "BatchNormalization",
    .name = "unfused",
    .writes = "the same with Max(x, x) in front",
    .write = write_apart,
    .examples = "13 (float[2,3,2] x) => (float[6,2] y) <float[2,2] w = {1, 2, 3, 4}, "
                "float[2] g = {1, 2}, int64[2] s = {6, 2}> { m = MatMul (x, w) r = Reshape (m, s) "
                "y = BatchNormalization (r, g, g, g, g) }\n",
};
