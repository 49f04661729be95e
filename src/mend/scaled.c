/* Norms and means whose squares and sums stay within float16 on any data: the cells are divided by
 * their largest magnitude first. A device may compute in float16 whatever the model's type. The
 * cells less their mean must fit float16, and so must the result. TorchScript's cosine_similarity
 * is not matched. A cure names the last node of the pattern, such as the Sqrt, though it is the
 * square that overflows. `scaled-fill` writes -30,000 for a mask's -3.4e38, which suits only a mask
 * before a Softmax. */
#include <math.h>

#include "mend/arithmetic.h"
#include "rule/optimised.h"

/* The bounds of a divisor. Both are normal numbers of float16, as their inverses are. */
static const double least_unit = 0x1p-14, greatest_unit = 0x1p14;

enum {
    MAX_STEPS = 6 /* between a mean and its root */
};

/* No smaller than the root of epsilon, which in this unit is then at most 1. */
static const char *find_unit(pf_mending *mending, const char *x, pf_ints axes, double epsilon)
{
    pf_patch *patch = mending->patch;
    const char *peak = PF_BUILD(patch, "Abs", "sizes", x);
    peak = pf_mend_reduce(mending, "ReduceMax", "peak", peak, axes, true);
    Onnx__NodeProto *unit = PF_PATCH_ADD(patch, "Clip", "unit", peak);
    double least = fmin(fmax(sqrt(epsilon), least_unit), greatest_unit);
    pf_set_number(patch, unit, "unit", "min", mending->element, least);
    pf_set_number(patch, unit, "unit", "max", mending->element, greatest_unit);
    return unit->output[0];
}

/* Add or Max of a mean of squares and epsilon, both in the unit's square. */
static const char *with_epsilon(pf_mending *mending, const char *op_type, const char *mean,
                                const char *unit, double epsilon)
{
    pf_patch *patch = mending->patch;
    const char *small = pf_mend_number(mending, "root_of_epsilon", sqrt(epsilon));
    small = PF_BUILD(patch, "Div", "small", small, unit);
    return PF_BUILD(patch, op_type, "padded", mean,
                    PF_BUILD(patch, "Mul", "epsilon", small, small));
}

static const char *reduce_squares(pf_mending *mending, const char *op_type, const char *x,
                                  pf_ints axes, bool keeps_axes)
{
    const char *squares = PF_BUILD(mending->patch, "Mul", "squares", x, x);
    return pf_mend_reduce(mending, op_type, "squared", squares, axes, keeps_axes);
}

/* ---- The operators ---- */

static bool write_scaled_norm(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    double epsilon = pf_read_float(node, "epsilon");
    pf_ints axes;
    if (!pf_read_reduced_axes(node, patch->scratch, &axes) || !(epsilon >= 0))
        return false;
    const char *x = pf_mend_input(mending, 0);
    if (!pf_node_is(node, "RMSNormalization"))
        x = PF_BUILD(patch, "Sub", "centred", x,
                     pf_mend_reduce(mending, "ReduceMean", "mean", x, axes, true));
    const char *unit = find_unit(mending, x, axes, epsilon);
    x = PF_BUILD(patch, "Div", "in_units", x, unit);
    const char *y = reduce_squares(mending, "ReduceMean", x, axes, true);
    y = PF_BUILD(patch, "Sqrt", "root", with_epsilon(mending, "Add", y, unit, epsilon));
    y = PF_BUILD(patch, "Div", "normalised", x, y);
    if (pf_value_element(node->inputs[1]))
        y = pf_mend_retype(mending, y, pf_value_element(node->inputs[1]));
    return pf_mend_finish(mending, pf_mend_affine(mending, y));
}

const pf_mend pf_scaled_norm_mend = {
    .op_types = "InstanceNormalization LayerNormalization RMSNormalization",
    .name = "scaled-norm",
    .writes = "arithmetic in units of the largest magnitude",
    .write = write_scaled_norm,
    .only_as_cure = true,
    .against = "overflow",
    .examples = "17 (float[N,3,8] x, float[8] s, float[8] b) => (float[N,3,8] y) "
                "{ y = LayerNormalization <epsilon = 0.1> (x, s, b) }\n"
                "23 (float[2,3,8] x, float[3,8] s) => (float[2,3,8] y) "
                "{ y = RMSNormalization <axis = 1> (x, s) }\n"
                "11 (float[2,3,4,5] x, float[3] s, float[3] b) => (float[2,3,4,5] y) "
                "{ y = InstanceNormalization (x, s, b) }\n",
};

/* ---- What exporters spell out ---- */

/* A reduction, and the steps after it: factors, an epsilon, and new shapes. */
typedef struct statistic {
    const pf_node *reduction;
    const pf_value *cells; /* before they are squared */
    bool is_of_squares;
    pf_ints axes;
    const pf_node *steps[MAX_STEPS]; /* the last one first */
    size_t step_count;
    bool has_epsilon;
    double epsilon;
} statistic;

static bool is_number(const pf_value *value, double number, pf_arena *arena)
{
    double found;
    return pf_value_rank(value) == 0 && pf_value_scalar(value, arena, &found) && found == number;
}

static bool is_one_cell(const pf_value *value)
{
    return pf_value_rank(value) == 0 || (pf_value_rank(value) == 1 && pf_value_size(value, 0) == 1);
}

static const pf_value *origin_of(const pf_value *value, pf_arena *arena)
{
    return value ? pf_origin_of(&(pf_sight){.arena = arena}, (pf_place){.value = value}).value
                 : NULL;
}

/* The x of x * x or of x to the power of 2. Else NULL. */
static const pf_value *base_of_square(const pf_node *node, pf_arena *arena)
{
    if (!pf_node_is_among(node, "Mul Pow"))
        return NULL;
    const pf_value *x = node->inputs[0], *other = pf_node_input(node, 1);
    bool squares = pf_node_is(node, "Mul") ? origin_of(x, arena) == origin_of(other, arena)
                                           : is_number(other, 2, arena);
    return squares && pf_value_rank(x) > 0 ? x : NULL;
}

static bool brings_epsilon(const pf_node *step)
{
    return pf_node_is_among(step, "Add Clip Max");
}

/* The slot in which a step takes the statistic. SIZE_MAX if the node is no step. */
static size_t slot_of_step(const pf_node *node, pf_arena *arena)
{
    if (pf_node_is_among(node, "Reshape Squeeze Unsqueeze"))
        return 0;
    if (!pf_node_is_among(node, "Add Clip Div Max Mul") || !pf_node_input(node, 1) ||
        pf_node_input(node, 2))
        return SIZE_MAX;
    double number;
    size_t slot =
        !pf_node_is_among(node, "Clip Div") && pf_value_scalar(node->inputs[0], arena, &number);
    const pf_value *other = node->inputs[1 - slot];
    bool fits = !brings_epsilon(node) || (pf_value_scalar(other, arena, &number) && number >= 0);
    fits = fits && pf_value_rank(other) <= pf_value_rank(node->inputs[slot]);
    return fits && is_one_cell(other) ? slot : SIZE_MAX;
}

static double epsilon_of(const pf_node *step, pf_arena *arena)
{
    double number = 0;
    pf_value_scalar(step->inputs[1 - slot_of_step(step, arena)], arena, &number);
    return number;
}

static bool is_in_units(const pf_value *x, pf_arena *arena)
{
    const pf_node *quotient = pf_maker_of(x, arena);
    const pf_node *unit =
        pf_node_is(quotient, "Div") ? pf_maker_of(pf_node_input(quotient, 1), arena) : NULL;
    for (int i = 0; i < 2 && unit && pf_node_is_among(unit, "Clip Max Min"); i++)
        unit = pf_maker_of(unit->inputs[0], arena);
    return pf_node_is(unit, "ReduceMax");
}

static bool read_statistic(const pf_node *last, pf_arena *arena, statistic *found)
{
    *found = (statistic){0};
    size_t slot;
    while (found->step_count < MAX_STEPS && (slot = slot_of_step(last, arena)) != SIZE_MAX) {
        found->steps[found->step_count++] = last;
        found->has_epsilon |= brings_epsilon(last);
        found->epsilon += brings_epsilon(last) ? epsilon_of(last, arena) : 0;
        last = pf_maker_of(last->inputs[slot], arena);
    }
    if (!pf_node_is_among(last, "ReduceL2 ReduceMean ReduceSum ReduceSumSquare") ||
        !pf_read_reduced_axes(last, arena, &found->axes))
        return false;
    const pf_value *base = pf_node_is_among(last, "ReduceMean ReduceSum")
                               ? base_of_square(pf_maker_of(last->inputs[0], arena), arena)
                               : last->inputs[0];
    found->reduction = last;
    found->is_of_squares = base;
    found->cells = base ? base : last->inputs[0];
    return pf_element_is_real(pf_value_element(found->cells)) && !is_in_units(found->cells, arena);
}

static const char *repeat_step(pf_mending *mending, const pf_node *step, const char *input)
{
    pf_patch *patch = mending->patch;
    Onnx__NodeProto *copy = pf_patch_copy(patch, step->proto);
    pf_patch_set_input(patch, copy, slot_of_step(step, patch->scratch), input);
    copy->name = copy->output[0] = pf_patch_name(patch, step->proto->op_type);
    return copy->output[0];
}

/* The statistic of the cells in their unit, which gets the same shape. */
static const char *in_units(pf_mending *mending, const statistic *of, const char **unit)
{
    pf_patch *patch = mending->patch;
    bool keeps_axes = pf_read_int(of->reduction, "keepdims");
    const char *op_type = pf_node_is(of->reduction, "ReduceMean") ? "ReduceMean" : "ReduceSum";
    *unit = find_unit(mending, of->cells->name, of->axes, of->epsilon);
    const char *y = PF_BUILD(patch, "Div", "in_units", of->cells->name, *unit);
    y = of->is_of_squares ? reduce_squares(mending, op_type, y, of->axes, keeps_axes)
                          : pf_mend_reduce(mending, op_type, op_type, y, of->axes, keeps_axes);
    if (!keeps_axes)
        *unit = pf_build_axes(patch, "Squeeze", "units", *unit, of->axes)->output[0];
    for (size_t i = of->step_count; i-- > 0;) {
        const pf_node *step = of->steps[i];
        y = brings_epsilon(step) ? with_epsilon(mending, pf_node_is(step, "Add") ? "Add" : "Max", y,
                                                *unit, epsilon_of(step, patch->scratch))
                                 : repeat_step(mending, step, y);
        if (pf_node_is_among(step, "Reshape Squeeze Unsqueeze"))
            *unit = repeat_step(mending, step, *unit);
    }
    return y;
}

/* Steps are copied as they are, so the opset must be their own. */
static bool keeps_opset(const pf_mending *mending)
{
    return mending->patch->opset == mending->node->scope->opset;
}

static bool is_root(const pf_node *node, pf_arena *arena)
{
    return pf_node_is(node, "Sqrt") ||
           (pf_node_is(node, "Pow") && (is_number(pf_node_input(node, 1), 0.5, arena) ||
                                        is_number(pf_node_input(node, 1), -0.5, arena)));
}

/* The least length by which F.normalize divides, or NULL if the node is not its Div. */
static const pf_value *read_direction(const pf_node *node, pf_arena *arena, statistic *length)
{
    if (!pf_node_is_among(node, "Div"))
        return NULL;
    const pf_node *divisor = pf_maker_of(pf_node_input(node, 1), arena);
    if (pf_node_is_among(divisor, "Expand"))
        divisor = pf_maker_of(divisor->inputs[0], arena);
    bool is_direction = pf_node_is_among(divisor, "Clip Max") &&
                        read_statistic(divisor, arena, length) && length->step_count == 1 &&
                        pf_node_is(length->reduction, "ReduceL2") &&
                        pf_read_int(length->reduction, "keepdims") &&
                        origin_of(length->cells, arena) == origin_of(node->inputs[0], arena) &&
                        pf_same_sizes(length->cells, node->outputs[0]);
    return is_direction ? divisor->inputs[1 - slot_of_step(divisor, arena)] : NULL;
}

/* Its result is small even where the length itself is out of range. A length in units is under 1
 * only where the unit is at its floor, so the bound is a constant. */
static bool write_direction(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    statistic length;
    const pf_value *bound = read_direction(mending->node, patch->scratch, &length);
    double least;
    if (!bound || !pf_value_scalar(bound, patch->scratch, &least) ||
        !(least >= 0 && least <= greatest_unit))
        return false;
    const char *unit = find_unit(mending, length.cells->name, length.axes, least * least);
    const char *x = PF_BUILD(patch, "Div", "in_units", length.cells->name, unit);
    const char *y = reduce_squares(mending, "ReduceSum", x, length.axes, true);
    y = PF_BUILD(patch, "Sqrt", "length", y);
    Onnx__NodeProto *divisor = PF_PATCH_ADD(patch, "Clip", "divisor", y);
    pf_set_number(patch, divisor, "divisor", "min", mending->element, fmin(least / least_unit, 1));
    return pf_mend_finish(mending, PF_BUILD(patch, "Div", "Div", x, divisor->output[0]));
}

static bool serves_direction(const pf_node *length, pf_arena *arena)
{
    const pf_node *node = pf_value_only_user(length->outputs[0]);
    for (int i = 0; i < MAX_STEPS && pf_node_is_among(node, "Cast Clip Expand Identity Max"); i++)
        node = pf_value_only_user(pf_node_output(node, 0));
    statistic found;
    return read_direction(node, arena, &found) && found.reduction == length;
}

static bool write_scaled_root(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    bool is_length = pf_node_is(node, "ReduceL2");
    statistic squares;
    if (pf_node_is(node, "Div"))
        return write_direction(mending);
    if (is_length && serves_direction(node, patch->scratch))
        return false;
    if (!(is_length || is_root(node, patch->scratch)) ||
        !read_statistic(is_length ? node : pf_maker_of(node->inputs[0], patch->scratch),
                        patch->scratch, &squares) ||
        !squares.is_of_squares || is_length != pf_node_is(squares.reduction, "ReduceL2") ||
        !keeps_opset(mending))
        return false;
    const char *unit, *y = in_units(mending, &squares, &unit);
    y = PF_BUILD(patch, "Mul", "root", PF_BUILD(patch, "Sqrt", "Sqrt", y), unit);
    if (pf_node_is(node, "Pow") && is_number(node->inputs[1], -0.5, patch->scratch))
        y = PF_BUILD(patch, "Reciprocal", "inverse", y);
    return pf_mend_finish(mending, y);
}

const pf_mend pf_scaled_root_mend = {
    .op_types = "Div Pow ReduceL2 Sqrt",
    .name = "scaled-root",
    .writes = "the root of squares in units of the largest magnitude",
    .write = write_scaled_root,
    .only_as_cure = true,
    .against = "overflow",
    .examples =
        "18 (float[N,3,8] x) => (float[N,3,1] y) <float two = {2}, float e = {0.1}, "
        "int64[1] a = {-1}> { p = Pow (x, two) m = ReduceMean (p, a) s = Add (m, e) y = Sqrt (s) "
        "}\n"
        "13 (float[2,8] x) => (float[2,1] y) <float n = {8}, float d = {7}, int64[1] a = {1}> "
        "{ p = Mul (x, x) m = ReduceMean <axes = [1], keepdims = 0> (p) t = Mul (m, n) "
        "v = Div (t, d) u = Unsqueeze (v, a) y = Sqrt (u) }\n"
        "11 (float[2,8] x) => (float[2,1] y) <float e = {7}, float half = {-0.5}> "
        "{ s = ReduceSumSquare <axes = [1]> (x) c = Clip (s, e) y = Pow (c, half) }\n"
        "13 (float[2,8] x) => (float[2,8] y) <float e = {2.5}> { n = ReduceL2 <axes = [1]> (x) "
        "c = Clip (n, e) s = Shape (x) d = Expand (c, s) y = Div (x, d) }\n"
        "11 (float[2,8] x) => (float[2] y) { y = ReduceL2 <axes = [-1], keepdims = 0> (x) }\n",
};

/* Whether the rewrite of a later node covers this one: a root, or the Div of a variance. */
static bool leads_on(const pf_node *node, pf_arena *arena)
{
    for (int i = 0; i <= MAX_STEPS && (node = pf_value_only_user(pf_node_output(node, 0))); i++) {
        statistic later;
        if (is_root(node, arena))
            return true;
        if (slot_of_step(node, arena) == SIZE_MAX && !pf_handed_on(node, arena))
            return false;
        if (pf_node_is(node, "Div") && read_statistic(node, arena, &later) && !later.has_epsilon)
            return true;
    }
    return false;
}

static bool write_scaled_mean(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    statistic mean;
    if (!read_statistic(mending->node, patch->scratch, &mean) || mean.has_epsilon ||
        pf_node_is(mean.reduction, "ReduceL2") || !keeps_opset(mending) ||
        (mean.is_of_squares && leads_on(mending->node, patch->scratch)))
        return false;
    const char *unit, *y = in_units(mending, &mean, &unit);
    y = PF_BUILD(patch, "Mul", "restored", y, unit);
    return pf_mend_finish(mending,
                          mean.is_of_squares ? PF_BUILD(patch, "Mul", "restored", y, unit) : y);
}

const pf_mend pf_scaled_mean_mend = {
    .op_types = "Div ReduceMean",
    .name = "scaled-mean",
    .writes = "the mean in units of the largest magnitude",
    .write = write_scaled_mean,
    .only_as_cure = true,
    .against = "overflow",
    .examples = "13 (float[2,8] x) => (float[2] y) <float n = {8}, float d = {7}> "
                "{ p = Mul (x, x) m = ReduceMean <axes = [1], keepdims = 0> (p) t = Mul (m, n) "
                "y = Div (t, d) }\n"
                "11 (float[N,3,4] x) => (float[N,1,1] y) { y = ReduceMean <axes = [1, 2]> (x) }\n",
};

/* ---- Masks ---- */

static const double least_fill = 1e8, half_fill = 30000;

/* In float16 the lowest float is minus infinity, and 0 times that is NaN. */
static bool write_scaled_fill(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    const char *inputs[3];
    bool has_fill = false;
    mending->element = pf_value_element(node->outputs[0]);
    if (!mending->written || !pf_element_is_real(mending->element))
        return false;
    for (size_t i = 0; i < node->proto->n_input; i++) {
        double number;
        bool is_fill = pf_value_rank(node->inputs[i]) == 0 &&
                       pf_value_scalar(node->inputs[i], patch->scratch, &number) &&
                       number <= -least_fill && isfinite(number);
        inputs[i] = is_fill ? pf_mend_number(mending, "fill", -half_fill) : node->inputs[i]->name;
        has_fill |= is_fill;
    }
    return has_fill &&
           pf_mend_finish(mending, pf_mend_copy(mending, inputs, node->proto->n_input)->output[0]);
}

const pf_mend pf_scaled_fill_mend = {
    .op_types = "Mul Where",
    .name = "scaled-fill",
    .writes = "the same with -30,000 for a constant below -100,000,000",
    .write = write_scaled_fill,
    .loses = "the size of that constant, as only a mask before a Softmax can afford to",
    .only_as_cure = true,
    .against = "overflow",
    .examples =
        "13 (int32[4,8] x) => (float[4,8] y) <float low = {-3.4e38}, "
        "float[8] m = {0, 1, 0, 0, 1, 1, 0, 1}> { f = Cast <to = 1> (x) fill = Mul (m, low) "
        "s = Add (f, fill) y = Softmax (s) }\n",
};
