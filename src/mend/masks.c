/* Masks as floats of 0 and 1, for runtimes that lack bool or an operator on it. All the logic in
 * front of a node is rewritten with it, back to the numbers that the mask was made from. That is 64
 * nodes at most. `where-as-arithmetic` needs each branch to be one number or known to be finite,
 * and `where-as-blend` takes any. */
#include <math.h>

#include "mend/arithmetic.h"
#include "mend/moves.h"
#include "mend/range.h"
#include "op/fit.h"

#define COMPARISONS "Equal Greater GreaterOrEqual Less LessOrEqual"

enum {
    MAX_MASKS = 64 /* in front of one node */
};

typedef struct translation {
    pf_mending *mending;
    pf_patch *patch;
    pf_map done; /* the floats, by the names of their masks */
    int masks;
} translation;

static translation start(pf_mending *mending)
{
    mending->element = PF_FLOAT;
    return (translation){.mending = mending, .patch = mending->patch};
}

static const char *as_floats(translation *state, const pf_value *mask);

static const char *negate(pf_mending *mending, const char *mask)
{
    return PF_BUILD(mending->patch, "Sub", "not", pf_mend_number(mending, "one", 1), mask);
}

/* 1 for each whole number but 0. */
static const char *is_not_zero(pf_mending *mending, const char *whole)
{
    return pf_mend_by(mending, "Min", "is_set", PF_BUILD(mending->patch, "Abs", "size", whole), 1);
}

static const char *translate_logic(translation *state, const pf_node *node)
{
    pf_patch *patch = state->patch;
    const char *a = as_floats(state, node->inputs[0]);
    if (pf_node_is(node, "Not"))
        return negate(state->mending, a);
    const char *b = as_floats(state, node->inputs[1]);
    if (pf_node_is_among(node, "And Or"))
        return PF_BUILD(patch, pf_node_is(node, "And") ? "Mul" : "Max", "mask", a, b);
    if (pf_node_is(node, "Where")) {
        b = PF_BUILD(patch, "Mul", "chosen", a, b);
        a = negate(state->mending, a);
        a = PF_BUILD(patch, "Mul", "other", a, as_floats(state, node->inputs[2]));
        return PF_BUILD(patch, "Max", "mask", a, b);
    }
    const char *differs = PF_BUILD(patch, "Abs", "differs", PF_BUILD(patch, "Sub", "gap", a, b));
    return pf_node_is(node, "Xor") ? differs : negate(state->mending, differs);
}

static bool is_below(const pf_value *value, double limit, pf_arena *scratch)
{
    const pf_cell_range cells = pf_cell_range_of(value, scratch);
    return cells.is_whole && cells.low > -limit && cells.high < limit;
}

/* A whole float with the sign of a - b, or NULL. Rounding, even to float16, cannot take a number
 * past a small one. An overflow can turn the sign, but never gives 0. */
static const char *difference(translation *state, const pf_value *a, const pf_value *b,
                              bool needs_sign)
{
    pf_patch *patch = state->patch;
    if (!pf_element_is_integer(pf_value_element(a)))
        return NULL;
    if (is_below(a, 0x1p11, patch->scratch) || is_below(b, 0x1p11, patch->scratch)) {
        const char *left = pf_mend_converted(state->mending, a, PF_FLOAT);
        return PF_BUILD(patch, "Sub", "gap", left, pf_mend_converted(state->mending, b, PF_FLOAT));
    }
    bool keeps_sign = pf_value_element(a) == PF_INT64 && is_below(a, 0x1p62, patch->scratch) &&
                      is_below(b, 0x1p62, patch->scratch);
    if (pf_element_size(pf_value_element(a)) < 4 || (needs_sign && !keeps_sign))
        return NULL;
    return pf_build_cast(patch, "gap", PF_BUILD(patch, "Sub", "gap", a->name, b->name), PF_FLOAT);
}

/* Whether the comparison turns on b - a being positive, and not on a - b. */
static bool subtracts_first(const pf_node *node)
{
    return pf_node_is_among(node, "Less GreaterOrEqual");
}

static const char *compare_gap(pf_mending *mending, const pf_node *node, const char *gap)
{
    const char *y = pf_node_is(node, "Equal")
                        ? is_not_zero(mending, gap)
                        : pf_mend_by(mending, "Min", "exceeds",
                                     PF_BUILD(mending->patch, "Relu", "excess", gap), 1);
    return pf_node_is_among(node, "Greater Less") ? y : negate(mending, y);
}

static const char *translate_cast(translation *state, const pf_value *source)
{
    if (pf_value_element(source) == PF_BOOL)
        return as_floats(state, source);
    const pf_cell_range cells = pf_cell_range_of(source, state->patch->scratch);
    if (!cells.is_whole)
        return NULL;
    const char *y = pf_mend_converted(state->mending, source, PF_FLOAT);
    return cells.low >= 0 && cells.high <= 1 ? y : is_not_zero(state->mending, y);
}

static const char *translate_move(translation *state, const pf_node *node)
{
    pf_patch *patch = state->patch;
    size_t count = node->proto->n_input;
    const char **inputs = PF_NEW_ARRAY(patch->scratch, const char *, count);
    for (size_t i = 0; i < count; i++)
        inputs[i] = pf_value_element(node->inputs[i]) == PF_BOOL &&
                            !(pf_node_is(node, "Compress") && i == 1)
                        ? as_floats(state, node->inputs[i])
                        : node->proto->input[i];
    Onnx__NodeProto *copy = pf_patch_add(patch, node->proto->op_type, "mask", inputs, count);
    for (size_t i = 0; i < node->proto->n_attribute; i++)
        pf_attribute_put(patch->arena, copy, node->proto->attribute[i]);
    return copy->output[0];
}

/* NULL, with nothing written, if the node has no form in arithmetic. */
static const char *translate(translation *state, const pf_node *node)
{
    if (!pf_node_is_among(node, PF_MOVERS " And Cast Not Or Shape Where Xor " COMPARISONS) ||
        !pf_node_has_ports(node, pf_node_schema(node)) ||
        node->scope->opset != state->patch->opset || state->masks++ >= MAX_MASKS)
        return NULL;
    bool reads_masks = pf_value_element(node->inputs[0]) == PF_BOOL;
    if (pf_node_is_among(node, "Cast Identity"))
        return translate_cast(state, node->inputs[0]);
    if (pf_node_is_among(node, PF_MOVERS " Shape"))
        return reads_masks ? translate_move(state, node) : NULL;
    if (reads_masks)
        return translate_logic(state, node);
    size_t first = subtracts_first(node);
    const char *gap = pf_node_is_among(node, COMPARISONS)
                          ? difference(state, node->inputs[first], node->inputs[1 - first],
                                       !pf_node_is(node, "Equal"))
                          : NULL;
    return gap ? compare_gap(state->mending, node, gap) : NULL;
}

static const char *as_floats(translation *state, const pf_value *mask)
{
    const char *floats = pf_map_get(&state->done, mask->name);
    if (floats)
        return floats;
    floats = translate(state, mask->producer);
    floats = floats ? floats : pf_mend_converted(state->mending, mask, PF_FLOAT);
    *pf_map_slot(state->patch->scratch, &state->done, mask->name) = (void *)floats;
    return floats;
}

static bool write_in_floats(pf_mending *mending)
{
    const pf_node *node = mending->node;
    int32_t result = pf_value_element(node->outputs[0]);
    bool reads_mask = pf_node_is_among(node, "Cast Shape") && mending->element == PF_BOOL;
    if (reads_mask ? pf_element_size(result) == 0
                   : result != PF_BOOL || pf_node_is_among(node, "Cast Identity"))
        return false;
    translation state = start(mending);
    const char *y = translate(&state, pf_node_is(node, "Cast") ? node->inputs[0]->producer : node);
    if (y && pf_node_is(node, "Shape"))
        return pf_mend_finish(mending, y);
    /* A constant of the patch cannot take an output's name. */
    return y && pf_mend_finish(mending, result == PF_FLOAT
                                            ? PF_BUILD(mending->patch, "Identity", "Identity", y)
                                            : pf_mend_retype(mending, y, result));
}

const pf_mend pf_bool_as_float_mend = {
    .op_types = "*",
    .name = "bool-as-float",
    .writes = "arithmetic on floats of 0 and 1",
    .write = write_in_floats,
    .examples = "13 (bool[4,8] a, bool[8] b, bool[4,1] c) => (bool[4,8] y) { n = Not (a) "
                "o = Or (n, b) x = Xor (o, c) e = Equal (x, b) y = And (e, o) }\n"
                "16 (int64[4,8] a) => (float[8,4] y) <int64 k = {1}> { l = Less (a, k) "
                "g = GreaterOrEqual (a, k) e = Equal (a, a) x = Xor (g, e) s = Cast <to = 9> (a) "
                "o = And (l, s) m = Or (o, x) t = Transpose (m) y = Cast <to = 1> (t) }\n",
};

static bool write_cast_masks(pf_mending *mending)
{
    const pf_node *node = mending->node;
    if (!pf_mend_can_copy(mending))
        return false;
    char **inputs =
        pf_copy(mending->patch->arena, node->proto->input, node->proto->n_input, sizeof *inputs);
    mending->element = PF_FLOAT;
    for (size_t i = 0; i < node->proto->n_input; i++)
        if (pf_value_element(node->inputs[i]) == PF_BOOL && pf_value_is_stored(node->inputs[i]))
            inputs[i] = (char *)pf_build_cast(mending->patch, "mask",
                                              pf_mend_converted(mending, node->inputs[i], PF_FLOAT),
                                              PF_BOOL);
    pf_patch_copy(mending->patch, mending->written)->input = inputs;
    return mending->patch->constants.count > 0;
}

const pf_mend pf_cast_masks_mend = {
    .op_types = "And Concat Equal Expand Gather Not Or Where Xor",
    .name = "cast-masks",
    .writes = "the same with its masks stored as floats, and Cast",
    .write = write_cast_masks,
    .examples = "13 (float[2,4] a, float[4] b) => (float[2,4] y) <bool[4] c = {1, 1, 0, 1}> "
                "{ y = Where (c, a, b) }\n",
};

/* The Cast to int32 tells a later mend that the cells are whole. */
static bool write_by_sign(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    size_t first = subtracts_first(mending->node);
    if (mending->element == PF_BOOL || pf_starts_with(pf_element_name(mending->element), "uint"))
        return false;
    const char *gap = PF_BUILD(patch, "Sub", "gap", pf_mend_input(mending, first),
                               pf_mend_input(mending, 1 - first));
    gap = pf_mend_retype(mending, PF_BUILD(patch, "Sign", "sign", gap), PF_INT32);
    gap = pf_mend_retype(mending, gap, PF_FLOAT);
    const char *y = compare_gap(mending, mending->node, gap);
    return pf_mend_finish(mending, pf_mend_retype(mending, y, PF_BOOL));
}

const pf_mend pf_compare_by_sign_mend = {
    .op_types = "Equal Greater GreaterOrEqual Less LessOrEqual",
    .name = "compare-by-sign",
    .writes = "the Sign of the difference",
    .write = write_by_sign,
    .loses = "the order of cells whose difference is NaN or overflows",
    .examples = "13 (int32[4,8] x) => (bool[4,8] y) <float k = {1}> "
                "{ f = Cast <to = 1> (x) y = LessOrEqual (f, k) }\n"
                "13 (int64[4,8] a, int64[8] b) => (bool[4,8] y) { y = Equal (a, b) }\n",
};

/* ---- Where ---- */

static bool read_fill(const pf_mending *mending, size_t slot, double *fill)
{
    const pf_node *node = mending->node;
    return pf_value_scalar(node->inputs[slot], mending->patch->scratch, fill) &&
           pf_value_rank(node->inputs[slot]) <= pf_max(pf_value_rank(node->inputs[0]), 0);
}

/* The branch where it is chosen, and 0 elsewhere. NULL if that is 0 all over. */
static const char *weigh_branch(pf_mending *mending, size_t slot, const char *mask)
{
    pf_patch *patch = mending->patch;
    double fill = 1;
    bool is_fill = read_fill(mending, slot, &fill);
    if (is_fill && fill == 0)
        return NULL;
    const char *chosen = slot == 1 ? mask : negate(mending, mask);
    if (!is_fill || !isinf(fill))
        return PF_BUILD(patch, "Mul", "branch", chosen, pf_mend_input(mending, slot));
    /* 0 times an infinity would be NaN, but 0 / 1 is 0 and 1 / 0 is infinite. */
    const char *spurned = slot == 1 ? negate(mending, mask) : mask;
    return pf_mend_by(mending, "Mul", "branch", PF_BUILD(patch, "Div", "infinite", chosen, spurned),
                      fill > 0 ? 1 : -1);
}

static bool write_blend(pf_mending *mending)
{
    const pf_node *node = mending->node;
    int32_t element = pf_value_element(node->outputs[0]);
    if (element == PF_BOOL || pf_element_size(element) == 0 ||
        pf_node_is_among(pf_maker_of(node->inputs[0], mending->patch->scratch), "IsInf IsNaN"))
        return false;
    translation state = start(mending);
    const char *mask = pf_mend_retype(mending, as_floats(&state, node->inputs[0]), element);
    const char *a = weigh_branch(mending, 1, mask);
    const char *b = weigh_branch(mending, 2, mask);
    return (a || b) && pf_mend_finish(mending, a && b ? PF_BUILD(mending->patch, "Add", "Add", a, b)
                                               : a    ? a
                                                      : b);
}

static bool is_safe_to_weigh(const pf_mending *mending, size_t slot)
{
    double fill;
    const pf_cell_range cells =
        pf_cell_range_of(mending->node->inputs[slot], mending->patch->scratch);
    return read_fill(mending, slot, &fill) ? !isnan(fill)
                                           : isfinite(cells.low) && isfinite(cells.high);
}

static bool write_exact_blend(pf_mending *mending)
{
    return is_safe_to_weigh(mending, 1) && is_safe_to_weigh(mending, 2) && write_blend(mending);
}

const pf_mend pf_where_as_arithmetic_mend = {
    .op_types = "Where",
    .name = "where-as-arithmetic",
    .writes = "products with a mask of 0 and 1",
    .write = write_exact_blend,
    .examples = "13 (int64[2,4] m) => (float[2,4] y) <bool[4] t = {1, 1, 0, 1}, float z = {0}, "
                "float low = {-3.4e38}> { b = Cast <to = 9> (m) c = And (t, b) "
                "y = Where (c, z, low) }\n"
                "13 (bool[2,4] c) => (float[2,4] y) <float a = {-inf}, float b = {2}> "
                "{ y = Where (c, a, b) }\n"
                "13 (bool[2,4] c, int64[4] a, int64[2,1] b) => (int64[2,4] y) "
                "{ y = Where (c, a, b) }\n",
};

const pf_mend pf_where_as_blend_mend = {
    .op_types = "Where",
    .name = "where-as-blend",
    .writes = "products with a mask of 0 and 1, whatever the branches hold",
    .write = write_blend,
    .loses = "a cell where the branch that is not chosen is infinite or NaN",
    .examples = "13 (bool[2,4] c, float[4] a, float[2,1] b) => (float[2,4] y) "
                "{ y = Where (c, a, b) }\n",
};
