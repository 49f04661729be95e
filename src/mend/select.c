/* Max, Min, Clip and Relu by Where, which also serves wide integers, and Where by indices. */
#include <math.h>

#include "mend/parts.h"

static bool may_be_nan(const pf_mending *mending, size_t slot)
{
    double number;
    return pf_element_is_real(mending->element) && !pf_node_is(mending->node, "Clip") &&
           !(pf_value_scalar(mending->node->inputs[slot], mending->patch->scratch, &number) &&
             !isnan(number));
}

/* A NaN loses no comparison, so on the left it stays. One on the right must be looked for. */
static const char *pick(pf_mending *mending, const char *loses, const char *left, const char *right,
                        bool minds_nan)
{
    pf_patch *patch = mending->patch;
    if (!right)
        return left;
    const char *condition = PF_BUILD(patch, loses, loses, left, right);
    left = PF_BUILD(patch, "Where", "Where", condition, right, left);
    if (!minds_nan)
        return left;
    condition = PF_BUILD(patch, "Equal", "is_number", right, right);
    return PF_BUILD(patch, "Where", "Where", condition, left, right);
}

static bool write_selection(pf_mending *mending)
{
    const pf_node *node = mending->node;
    bool has_bounds_as_attributes = pf_node_is(node, "Clip") && node->proto->n_attribute > 0;
    if (!pf_is_listed("double float int32 int64", pf_element_name(mending->element)) ||
        has_bounds_as_attributes)
        return false;
    const char *y = pf_mend_input(mending, 0);
    if (pf_node_is(node, "Relu"))
        y = pick(mending, "Less", y, pf_mend_number(mending, "zero", 0), false);
    for (size_t i = 1; i < node->proto->n_input; i++) {
        bool from_below = pf_node_is(node, "Max") || (pf_node_is(node, "Clip") && i == 1);
        y = pick(mending, from_below ? "Less" : "Greater", y, pf_mend_input(mending, i),
                 may_be_nan(mending, i));
    }
    return pf_mend_finish(mending, y);
}

const pf_mend pf_select_mend = {
    .op_types = "Clip Max Min Relu",
    .name = "select",
    .writes = "comparisons and Where",
    .write = write_selection,
    .examples =
        "12 (int64[4,8] a, int64[8] b, int64[4,1] c) => (int64[4,8] y) { y = Min (a, b, c) }\n"
        "12 (int64[4,8] x) => (int64[4,8] y) <int64 a = {-1}, int64 b = {2}> "
        "{ y = Clip (x, a, b) }\n"
        "13 (float[4,8] a, float[8] b, int64[8] c) => (float[4,8] y, int64[8] z) "
        "{ y = Max (b, a) z = Min (c, c) }\n"
        "14 (int32[4,8] x) => (int32[4,8] y) { y = Relu (x) }\n",
};

static const char *as_layer(pf_patch *patch, const char *role, const char *input)
{
    return pf_build_axes(patch, "Unsqueeze", role, input, PF_INTS(0))->output[0];
}

/* Expand broadcasts both ways, so two of them give the shape of the result. */
static bool write_gathered(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const char *index = pf_build_cast(patch, "index", pf_mend_input(mending, 0), PF_INT64);
    for (size_t i = 1; i <= 2; i++)
        index = PF_BUILD(patch, "Expand", "index", index,
                         PF_BUILD(patch, "Shape", "shape", pf_mend_input(mending, i)));
    const char *shape = PF_BUILD(patch, "Shape", "shape", index), *layers[2];
    for (size_t i = 0; i < 2; i++)
        layers[i] =
            as_layer(patch, "layer",
                     PF_BUILD(patch, "Expand", "branch", pf_mend_input(mending, 2 - i), shape));
    const char *y = PF_BUILD_ON_AXIS(patch, "Concat", "branches", 0, layers[0], layers[1]);
    y = PF_BUILD(patch, "GatherElements", "chosen", y, as_layer(patch, "indices", index));
    return pf_mend_finish(mending,
                          pf_build_axes(patch, "Squeeze", "Squeeze", y, PF_INTS(0))->output[0]);
}

const pf_mend pf_where_as_gather_mend = {
    .op_types = "Where",
    .name = "where-as-gather",
    .writes = "GatherElements from the two branches",
    .write = write_gathered,
    .only_as_cure = true, /* a runtime that lacks Where is seldom sound on all of this */
    .examples = "11 (bool[2,1,4] c, float[3,1] a, float[4] b) => (float[2,3,4] y) "
                "{ y = Where (c, a, b) }\n",
};
