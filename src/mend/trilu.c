/* Trilu keeps the cells on one side of a diagonal. A product would let NaN through. */
#include "base/checked.h"
#include "mend/parts.h"

enum {
    LONGEST_STORED_AXIS = 4096
};

/* 0, 1 and so on, as a row or a column. */
static const char *stored_places(pf_patch *patch, const char *role, int64_t rows, int64_t columns)
{
    int64_t *places = PF_NEW_ARRAY(patch->arena, int64_t, (size_t)(rows * columns));
    for (int64_t i = 0; i < rows * columns; i++)
        places[i] = i;
    return pf_patch_tensor(
        patch, role, pf_tensor_of_ints(patch->arena, PF_INT64, PF_INTS(rows, columns), places));
}

/* Static sizes need no Range, which some runtimes cannot turn into a column. */
static const char *write_diagonals(pf_mending *mending)
{
    const pf_value *x = mending->node->inputs[0];
    size_t rank = (size_t)pf_value_rank(x);
    int64_t rows = pf_value_size(x, rank - 2), columns = pf_value_size(x, rank - 1);
    if (pf_min(rows, columns) < 1 || pf_max(rows, columns) > LONGEST_STORED_AXIS) {
        const char *height = pf_mend_size(mending, x->name, -2);
        return pf_mend_diagonals(mending, height, pf_mend_size(mending, x->name, -1));
    }
    const char *row = stored_places(mending->patch, "rows", rows, 1);
    const char *column = stored_places(mending->patch, "columns", 1, columns);
    return PF_BUILD(mending->patch, "Sub", "diagonals", column, row);
}

static bool write_trilu(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const char *x = pf_mend_input(mending, 0), *k = pf_mend_input(mending, 1);
    const char *diagonals = write_diagonals(mending);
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

static bool write_eye(pf_mending *mending)
{
    const pf_node *node = mending->node;
    if (pf_value_rank(node->inputs[0]) != 2)
        return false;
    const char *y = pf_mend_by_int(mending, "Equal", "on_diagonal", write_diagonals(mending),
                                   pf_read_int(node, "k"));
    mending->element = PF_BOOL;
    return pf_mend_finish(mending, pf_mend_retype(mending, y, pf_value_element(node->outputs[0])));
}

const pf_mend pf_eye_like_mend = {
    .op_types = "EyeLike",
    .name = "eye-like",
    .writes = "a comparison of rows with columns",
    .write = write_eye,
    .examples = "13 (float[N,5] x) => (float[N,5] y) { y = EyeLike <k = 1> (x) }\n"
                "13 (float[4,3] x) => (int64[4,3] y) { y = EyeLike <dtype = 7> (x) }\n",
};
