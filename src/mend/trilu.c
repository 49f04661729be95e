/* Trilu keeps the cells on one side of a diagonal. A product would let NaN through. */
#include "mend/parts.h"

static bool write_trilu(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const char *x = pf_mend_input(mending, 0), *k = pf_mend_input(mending, 1);
    const char *rows = pf_mend_size(mending, x, -2);
    const char *columns = pf_mend_size(mending, x, -1);
    const char *diagonals = pf_mend_diagonals(mending, rows, columns);
    const char *beyond = pf_read_int(mending->node, "upper") ? "Less" : "Greater";
    const char *dropped = k ? PF_BUILD(patch, beyond, "dropped", diagonals, k)
                            : pf_mend_by_int(mending, beyond, "dropped", diagonals, 0);
    if (mending->element == PF_BOOL) {
        const char *kept = PF_BUILD(patch, "Not", "kept", dropped);
        return pf_mend_finish(mending, PF_BUILD(patch, "And", "And", x, kept));
    }
    const char *zero = pf_mend_number(mending, "zero", 0);
    return pf_mend_finish(mending, PF_BUILD(patch, "Where", "Where", dropped, zero, x));
}

const pf_mend pf_trilu_mend = {
    .op_types = "Trilu",
    .name = "trilu",
    .writes = "Where on a mask of the diagonals",
    .write = write_trilu,
    .examples = "14 (float[2,N,5] x) => (float[2,N,5] y) { y = Trilu (x) }\n"
                "14 (bool[4,5] x) => (bool[4,5] y) <int64 k = {-1}> "
                "{ y = Trilu <upper = 0> (x, k) }\n",
};
