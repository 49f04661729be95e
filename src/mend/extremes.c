/* The largest by way of the smallest, and their places without ArgMax or TopK. */
#include <math.h>

#include "mend/arithmetic.h"
#include "shape/type.h"

enum {
    MAX_FLOAT_PLACES = 1 << 10, /* twice that is exact on a device that computes in float16 */
    MAX_RANKED_PAIRS = 1 << 24,
};

/* Turns the order round. -1 - x does so for every signed integer, even the lowest. */
static const char *mirror(pf_mending *mending, const char *input)
{
    if (pf_element_is_real(mending->element))
        return PF_BUILD(mending->patch, "Neg", "mirrored", input);
    if (mending->element != PF_INT32 && mending->element != PF_INT64)
        pf_mend_refuse(mending, "its element type has no sign");
    return PF_BUILD(mending->patch, "Sub", "mirrored", pf_mend_number(mending, "less_one", -1),
                    input);
}

static void give_top(pf_mending *mending, const char *values, const char *places)
{
    pf_mend_output(mending, 0, values);
    if (pf_node_output(mending->node, 1))
        pf_mend_output(mending, 1, places);
}

static bool write_opposite(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    if (!mending->written)
        return false;
    size_t count = pf_node_is_among(node, "Max Min") ? node->proto->n_input : 1;
    const char **inputs = PF_NEW_ARRAY(patch->scratch, const char *, count);
    for (size_t i = 0; i < count; i++)
        inputs[i] = mirror(mending, pf_mend_input(mending, i));
    Onnx__NodeProto *copy = pf_mend_copy(mending, inputs, count);
    if (pf_node_is(node, "TopK")) {
        pf_attribute_set_int(patch->arena, copy, "largest", !pf_read_int(node, "largest"));
        return pf_mend_finish(mending, mirror(mending, copy->output[0]));
    }
    int stem = (int)(strlen(copy->op_type) - strlen("Max"));
    copy->op_type = pf_format(patch->arena, "%.*s%s", stem, copy->op_type,
                              strstr(copy->op_type, "Max") ? "Min" : "Max");
    const char *y = copy->output[0];
    return pf_mend_finish(mending,
                          pf_node_is_among(node, "ArgMax ArgMin") ? y : mirror(mending, y));
}

const pf_mend pf_opposite_extreme_mend = {
    .op_types = "ArgMax ArgMin Max Min ReduceMax ReduceMin TopK",
    .name = "opposite-extreme",
    .writes = "the opposite extreme of the negated cells",
    .write = write_opposite,
    .examples = "13 (float[2,8] a, float[8] b) => (float[2,8] y) { y = Max (a, b) }\n"
                "13 (int64[2,8] x) => (int64[2,1] y) { y = ReduceMin <axes = [1]> (x) }\n"
                "13 (int32[2,8] x) => (int64[2,1] y) { y = ArgMin <axis = 1> (x) }\n"
                "11 (int64[2,8] x) => (int64[2,3] y, int64[2,3] i) <int64[1] k = {3}> "
                "{ y, i = TopK <largest = 0> (x, k) }\n",
};

static bool write_sorted(pf_mending *mending)
{
    if (!mending->written || pf_read_int(mending->node, "sorted"))
        return false;
    pf_attribute_remove(mending->patch->arena, pf_patch_copy(mending->patch, mending->written),
                        "sorted");
    return true;
}

const pf_mend pf_sorted_mend = {
    .op_types = "TopK",
    .name = "sorted",
    .writes = "the same, sorted",
    .write = write_sorted,
    .examples = "11 (int64[2,8] x) => (int64[2,1] y, int64[2,1] i) <int64[1] k = {1}> "
                "{ y, i = TopK <sorted = 0> (x, k) }\n",
};

/* Of equal cells the first is taken, so the one that is added never is. */
static bool write_padded(pf_mending *mending)
{
    const pf_node *node = mending->node;
    int64_t axis, rank = pf_value_rank(node->inputs[0]), pads[2 * PF_MAX_RANK] = {0};
    if (!mending->written || !pf_element_is_real(mending->element) || rank < 1 ||
        !pf_mend_axis(mending, pf_read_int(node, "axis"), &axis))
        return false;
    pads[rank + axis] = 1;
    double worst = pf_read_int(node, "largest") ? -INFINITY : INFINITY;
    const pf_ints amounts = {pads, 2 * (size_t)rank};
    Onnx__NodeProto *pad =
        pf_build_pad(mending->patch, "longer", pf_mend_input(mending, 0), amounts, "constant");
    pf_set_number(mending->patch, pad, "last", "value", mending->element, worst);
    pf_patch_copy(mending->patch, mending->written)->input[0] = pad->output[0];
    return true;
}

const pf_mend pf_padded_top_k_mend = {
    .op_types = "TopK",
    .name = "padded-top-k",
    .writes = "the same of an axis with one more cell, which comes last",
    .write = write_padded,
    .examples = "11 (int8[2,8] x) => (float[2,8] y, int64[2,8] i) <int64[1] k = {8}> "
                "{ f = Cast <to = 1> (x) y, i = TopK <largest = 0> (f, k) }\n",
};

static bool write_by_top_k(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    pf_ints axes;
    if (pf_read_int(node, "select_last_index") ||
        !pf_read_reduced_axes(node, patch->scratch, &axes))
        return false;
    Onnx__NodeProto *top = PF_PATCH_ADD(patch, "TopK", "extreme", pf_mend_input(mending, 0),
                                        pf_build_ints(patch, "k", PF_INTS(1)));
    pf_patch_set_output(patch, top, 1, pf_patch_name(patch, "place"));
    pf_attribute_set_int(patch->arena, top, "axis", axes.items[0]);
    if (pf_node_is(node, "ArgMin"))
        pf_attribute_set_int(patch->arena, top, "largest", 0);
    return pf_mend_finish_reduction(mending, top->output[1], axes);
}

const pf_mend pf_place_by_top_k_mend = {
    .op_types = "ArgMax ArgMin",
    .name = "place-by-top-k",
    .writes = "TopK",
    .write = write_by_top_k,
    .examples = "11 (int32[N,9,2] x) => (int64[N,2] y) "
                "{ y = ArgMin <axis = -2, keepdims = 0> (x) }\n",
};

/* 0, 1 and so on in the mending's type, along an axis that has `behind` more after it. */
static const char *places_along(pf_mending *mending, const char *limit, int64_t behind)
{
    int64_t shape[PF_MAX_RANK + 1];
    for (int64_t i = 0; i <= behind; i++)
        shape[i] = i == 0 ? -1 : 1;
    const char *places = pf_mend_range(mending, limit);
    places = pf_build_cast(mending->patch, "places", places, mending->element);
    return behind == 0 ? places
                       : pf_build_reshape(mending->patch, "places", places,
                                          (pf_ints){shape, (size_t)behind + 1});
}

/* Each extreme cell scores its distance from one end, and the best score tells the place. */
static bool write_by_reduction(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    pf_ints axes;
    if (!pf_read_reduced_axes(node, patch->scratch, &axes))
        return false;
    bool is_max = pf_node_is(node, "ArgMax"), is_last = pf_read_int(node, "select_last_index");
    const char *x = pf_mend_input(mending, 0);
    const char *extreme =
        pf_mend_reduce(mending, is_max ? "ReduceMax" : "ReduceMin", "extreme", x, axes, true);
    const char *misses = PF_BUILD(patch, is_max ? "Less" : "Greater", "misses", x, extreme);

    int64_t length = pf_cells_along(node->inputs[0], axes), axis = axes.items[0];
    mending->element = length != PF_UNKNOWN && length <= MAX_FLOAT_PLACES ? PF_FLOAT : PF_INT32;
    const char *size = pf_mend_size(mending, x, axis);
    const char *places = places_along(mending, size, pf_value_rank(node->inputs[0]) - 1 - axis);
    misses = pf_build_cast(patch, "missed", misses, mending->element);
    size = pf_build_cast(patch, "length", size, mending->element);
    const char *y = PF_BUILD(patch, "Mul", "penalty", misses, size);
    y = PF_BUILD(patch, is_last ? "Sub" : "Add", "scores", places, y);
    y = pf_mend_reduce(mending, is_last ? "ReduceMax" : "ReduceMin", "place", y, axes,
                       pf_read_int(node, "keepdims"));
    return pf_mend_finish(mending, pf_mend_retype(mending, y, PF_INT64));
}

const pf_mend pf_place_by_reduction_mend = {
    .op_types = "ArgMax ArgMin",
    .name = "place-by-reduction",
    .writes = "ReduceMax, ReduceMin and a comparison",
    .write = write_by_reduction,
    .examples = "11 (int32[N,9,2] x) => (int64[N,2] y) "
                "{ y = ArgMax <axis = -2, keepdims = 0> (x) }\n"
                "13 (int32[2,L] x) => (int64[2,1] y) "
                "{ y = ArgMin <axis = 1, select_last_index = 1> (x) }\n",
};

static const char *with_axis(pf_mending *mending, const char *role, const char *input, int64_t axis)
{
    return pf_build_axes(mending->patch, "Unsqueeze", role, input, PF_INTS(axis))->output[0];
}

/* How many cells come before each in the sorted order, on an axis that follows one of size 1. */
static const char *count_rivals(pf_mending *mending, int64_t axis, const char *places)
{
    pf_patch *patch = mending->patch;
    const char *x = pf_mend_input(mending, 0);
    const char *own = with_axis(mending, "own", x, axis);
    const char *rival = with_axis(mending, "rival", x, axis + 1);
    const char *wins = pf_read_int(mending->node, "largest") ? "Greater" : "Less";
    const char *rival_places = with_axis(mending, "rival_places", places, 1);
    const char *is_earlier = PF_BUILD(patch, "Less", "is_earlier", rival_places, places);
    const char *ties = PF_BUILD(patch, "Equal", "ties", rival, own);
    ties = PF_BUILD(patch, "And", "wins_tie", ties, is_earlier);
    const char *beats = PF_BUILD(patch, wins, "wins", rival, own);
    beats = pf_build_cast(patch, "beats", PF_BUILD(patch, "Or", "beats", beats, ties), PF_FLOAT);
    return pf_mend_reduce(mending, "ReduceSum", "ranks", beats, PF_INTS(axis), true);
}

static bool write_by_ranks(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    const pf_value *x = node->inputs[0];
    pf_ints axes, k;
    if (!pf_read_reduced_axes(node, patch->scratch, &axes) ||
        !pf_read_ints(node, "K", patch->scratch, &k) || k.count != 1)
        return false;
    int64_t axis = axes.items[0], behind = pf_value_rank(x) - 1 - axis;
    int64_t length = pf_cells_along(x, axes);
    double pairs = (double)length;
    for (size_t i = 0; (int64_t)i < pf_value_rank(x); i++)
        pairs *= (double)pf_max(pf_value_size(x, i), 1);
    if (length < 1 || pairs > MAX_RANKED_PAIRS)
        return pf_mend_refuse(mending, "its axis is dynamic, or too long to compare every pair");

    mending->element = PF_FLOAT;
    const char *limit = pf_patch_scalar(patch, "length", PF_INT64, (double)length);
    const char *places = places_along(mending, limit, behind);
    const char *ranks = count_rivals(mending, axis, places);
    limit = pf_patch_scalar(patch, "k", PF_INT64, (double)k.items[0]);
    const char *y =
        PF_BUILD(patch, "Equal", "has_rank", ranks, places_along(mending, limit, behind + 1));
    y = PF_BUILD(patch, "Mul", "chosen", pf_build_cast(patch, "has_rank", y, PF_FLOAT), places);
    /* Cells of NaN all have rank 0, and the place must still be a valid one. */
    y = pf_mend_reduce(mending, "ReduceMax", "place", y, PF_INTS(axis + 1), false);
    y = pf_build_cast(patch, "indices", y, PF_INT64);
    give_top(mending, PF_BUILD_ON_AXIS(patch, "GatherElements", "values", axis, x->name, y), y);
    return true;
}

const pf_mend pf_top_k_by_ranks_mend = {
    .op_types = "TopK",
    .name = "top-k-by-ranks",
    .writes = "comparisons of every pair, and GatherElements",
    .write = write_by_ranks,
    .loses = "the order of NaN, and places beyond 2,048 on a device that computes in float16",
    .examples = "11 (int64[N,8] x) => (int64[N,3] y, int64[N,3] i) <int64[1] k = {3}> "
                "{ y, i = TopK (x, k) }\n"
                "13 (int32[6,2,3] x) => (int32[2,2,3] y, int64[2,2,3] i) <int64[1] k = {2}> "
                "{ y, i = TopK <axis = 0, largest = 0> (x, k) }\n",
};
