/* RotaryEmbedding turns pairs of features by an angle that depends on the position. The size of a
 * head must be static. */
#include "mend/parts.h"

enum {
    FEATURES = 3, /* the axis, once heads have one of their own */
    MAX_FEATURES = 1 << 16,
};

/* Interleaved pairs lie side by side, where others have a half each. `apart` sorts them into the
 * halves, and else this puts them back. */
static const char *reorder(pf_patch *patch, const char *x, int64_t half, bool apart)
{
    int64_t *order = PF_NEW_ARRAY(patch->arena, int64_t, (size_t)(2 * half));
    for (int64_t i = 0; i < 2 * half; i++)
        order[i] = apart ? i % half * 2 + i / half : i % 2 * half + i / 2;
    const char *indices = pf_patch_ints(patch, "order", order, (size_t)(2 * half));
    return PF_BUILD_ON_AXIS(patch, "Gather", "reordered", FEATURES, x, indices);
}

static const char *table(pf_mending *mending, const char *role, size_t slot, int64_t head_axis)
{
    const char *rows = pf_mend_input(mending, slot), *positions = pf_mend_input(mending, 3);
    if (positions)
        rows = PF_BUILD(mending->patch, "Gather", "rows", rows, positions);
    return pf_build_axes(mending->patch, "Unsqueeze", role, rows, PF_INTS(head_axis))->output[0];
}

static const char *combine(pf_patch *patch, const char *op_type, const char *const factors[4])
{
    const char *left = PF_BUILD(patch, "Mul", "Mul", factors[0], factors[1]);
    const char *right = PF_BUILD(patch, "Mul", "Mul", factors[2], factors[3]);
    return PF_BUILD(patch, op_type, op_type, left, right);
}

static const char *turn(pf_mending *mending, const char *x, int64_t half, int64_t head_axis)
{
    pf_patch *patch = mending->patch;
    bool interleaved = pf_read_int(mending->node, "interleaved");
    const char *cosine = table(mending, "cos", 1, head_axis);
    const char *sine = table(mending, "sin", 2, head_axis);
    x = interleaved ? reorder(patch, x, half, true) : x;
    const char *first = pf_build_slice(patch, "first", x, FEATURES, 0, half);
    const char *second = pf_build_slice(patch, "second", x, FEATURES, half, 2 * half);
    const char *real = combine(patch, "Sub", (const char *[]){cosine, first, sine, second});
    const char *imaginary = combine(patch, "Add", (const char *[]){sine, first, cosine, second});
    const char *y = PF_BUILD_ON_AXIS(patch, "Concat", "turned", FEATURES, real, imaginary);
    return interleaved ? reorder(patch, y, half, false) : y;
}

static bool write_rotary_embedding(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    int64_t rank = pf_value_rank(node->inputs[0]), heads = pf_read_int(node, "num_heads");
    int64_t features = rank == 4                ? pf_value_size(node->inputs[0], 3)
                       : rank == 3 && heads > 0 ? pf_value_size(node->inputs[0], 2) / heads
                                                : 0;
    int64_t turned = pf_read_int(node, "rotary_embedding_dim");
    turned = turned ? turned : features;
    if (turned < 2 || turned % 2 || turned > features || features > MAX_FEATURES)
        return pf_mend_refuse(mending, "the size of its heads is unknown or invalid");
    const char *x = pf_mend_input(mending, 0);
    if (rank == 3)
        x = pf_build_reshape(patch, "heads", x, PF_INTS(0, 0, heads, features));
    const char *y = turn(mending, x, turned / 2, rank == 3 ? 2 : 1);
    if (turned < features) {
        const char *rest = pf_build_slice(patch, "rest", x, FEATURES, turned, features);
        y = PF_BUILD_ON_AXIS(patch, "Concat", "whole", FEATURES, y, rest);
    }
    if (rank == 3)
        y = pf_build_reshape(patch, "joined", y, PF_INTS(0, 0, heads * features));
    return pf_mend_finish(mending, y);
}

const pf_mend pf_rotary_embedding_mend = {
    .op_types = "RotaryEmbedding",
    .name = "rotary-embedding",
    .writes = "Slice, arithmetic and Concat",
    .write = write_rotary_embedding,
    .examples = "23 (float[1,2,N,8] x, float[1,N,4] c, float[1,N,4] s) => (float[1,2,N,8] y) "
                "{ y = RotaryEmbedding (x, c, s) }\n"
                "23 (float[1,2,16] x, float[5,3] c, float[5,3] s) => (float[1,2,16] y) "
                "<int64[1,2] p = {4, 1}> { y = RotaryEmbedding "
                "<num_heads = 2, interleaved = 1, rotary_embedding_dim = 6> (x, c, s, p) }\n",
};
