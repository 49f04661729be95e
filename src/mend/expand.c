/* Expand as a product with ones, as Tile, or with nothing left implied. */
#include "mend/moves.h"

enum {
    MAX_ONES = 1 << 20
};

/* How often each axis is repeated. False unless those are numbers. */
static bool read_repeats(const pf_node *node, size_t *rank, int64_t *repeats)
{
    pf_shape input, result;
    if (!pf_shape_of(node->inputs[0], &input) || !pf_shape_of(node->outputs[0], &result))
        return false;
    input = pf_shape_at_rank(&input, *rank = result.rank);
    for (size_t axis = 0; axis < result.rank; axis++) {
        bool stays = pf_dim_equal(input.dims[axis], result.dims[axis]);
        if (!stays && (result.dims[axis].term || !pf_dim_is(input.dims[axis], 1)))
            return false;
        repeats[axis] = stays ? 1 : result.dims[axis].offset;
    }
    return true;
}

/* Stored ones are only as many as the axes that grow have places. */
static const char *write_ones(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    int64_t repeats[PF_MAX_RANK], count = 1;
    size_t rank = 0;
    bool are_few = read_repeats(mending->node, &rank, repeats);
    for (size_t axis = 0; are_few && axis < rank; axis++)
        are_few = pf_mul(count, repeats[axis], &count) && count > 0 && count <= MAX_ONES;
    if (are_few)
        return pf_mend_filled(mending, "ones", (pf_ints){repeats, rank}, 1);
    Onnx__NodeProto *ones =
        PF_PATCH_ADD(patch, "ConstantOfShape", "ones", pf_mend_input(mending, 1));
    pf_attribute_set_tensor(
        patch->arena, ones, "value",
        pf_tensor_of_reals(patch->arena, mending->element, PF_INTS(1), &(double){1}));
    return ones->output[0];
}

static bool write_product(pf_mending *mending)
{
    if (pf_element_size(mending->element) == 0)
        return false;
    const char *ones = write_ones(mending), *op_type = mending->element == PF_BOOL ? "And" : "Mul";
    return pf_mend_finish(
        mending, PF_BUILD(mending->patch, op_type, op_type, pf_mend_input(mending, 0), ones));
}

/* The input with the rank of the result. */
static const char *raised_input(pf_mending *mending, size_t rank)
{
    pf_cells x;
    pf_cells_of(mending->node->inputs[0], &x);
    return pf_mend_at_rank(mending, &x, rank);
}

static bool write_tile(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    int64_t repeats[PF_MAX_RANK];
    size_t rank = 0;
    bool is_static = read_repeats(node, &rank, repeats);
    if (rank == 0 || (!is_static && pf_value_size(node->inputs[1], 0) != (int64_t)rank))
        return false;
    const char *x = raised_input(mending, rank), *times;
    if (is_static) {
        times = pf_patch_ints(patch, "repeats", repeats, rank);
    } else {
        const char *one = pf_build_ints(patch, "one", PF_INTS(1));
        const char *grows =
            PF_BUILD(patch, "Equal", "grows", PF_BUILD(patch, "Shape", "shape", x), one);
        times = PF_BUILD(patch, "Where", "repeats", grows, pf_mend_input(mending, 1), one);
    }
    return pf_mend_finish(mending, PF_BUILD(patch, "Tile", "Tile", x, times));
}

static bool write_in_full(pf_mending *mending)
{
    const pf_node *node = mending->node;
    const pf_type *stated = node->inputs[1]->type;
    pf_shape result;
    if (!pf_shape_of(node->outputs[0], &result) || pf_value_rank(node->inputs[0]) == PF_UNKNOWN ||
        !stated || !stated->items)
        return false;
    bool is_full =
        stated->count == result.rank && pf_value_rank(node->inputs[0]) == (int64_t)result.rank;
    for (size_t axis = 0; is_full && axis < result.rank; axis++)
        is_full = pf_dim_equal(stated->items[axis], result.dims[axis]);
    if (is_full)
        return false;
    const char *x = raised_input(mending, result.rank);
    const char *sizes = pf_mend_sizes(mending, result.dims, result.rank);
    return pf_mend_finish(mending, PF_BUILD(mending->patch, "Expand", "Expand", x, sizes));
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

const pf_mend pf_expand_as_tile_mend = {
    .op_types = "Expand",
    .name = "expand-as-tile",
    .writes = "Tile",
    .write = write_tile,
    .examples = "13 (float[N,1] x) => (float[2,N,4] y) <int64[3] s = {2, 1, 4}> "
                "{ y = Expand (x, s) }\n"
                "13 (float[1,3] x, float[2,N,1] like) => (float[2,N,3] y) "
                "{ s = Shape (like) y = Expand (x, s) }\n",
};

const pf_mend pf_expand_in_full_mend = {
    .op_types = "Expand",
    .name = "expand-in-full",
    .writes = "the same at the rank of its result, with every size stated",
    .write = write_in_full,
    .examples = "13 (float[N,3,1] x) => (float[2,N,3,4] y) <int64[4] s = {2, 1, 1, 4}> "
                "{ y = Expand (x, s) }\n",
};
