/* Beside the operators that tables are made with, it has the activations. */
#include "table/sample.h"

#include <math.h>

#include "op/read.h"
#include "shape/step.h"

enum {
    MAX_CELLS = 1 << 16, /* of one tensor */
    MAX_CELLS_IN_ALL = 1 << 19,
    MAX_DEPTH = 512,
    REACH = 4, /* of an input's values, to either side of 0 */
};

typedef struct sampling {
    uint64_t seed;
    pf_arena *arena;
    pf_map known; /* by name */
    size_t cells, depth;
} sampling;

/* clang-format off */
#define CURVE(name, expression) \
    static double name(double x, double a, double b) { (void)a, (void)b; return expression; }
CURVE(sigmoid, 1 / (1 + exp(-x)))
CURVE(error_function, erf(x))
CURVE(softplus, log1p(exp(x)))
CURVE(softsign, x / (1 + fabs(x)))
CURVE(mish, x * tanh(log1p(exp(x))))
CURVE(swish, x / (1 + exp(-a * x)))
CURVE(gelu, x * (1 + erf(x / sqrt(2))) / 2) /* within 5e-4 of its other form */
CURVE(elu, x < 0 ? a * expm1(x) : x)
CURVE(celu, x < 0 ? a * expm1(x / a) : x)
CURVE(selu, b * (x < 0 ? a * expm1(x) : x))
CURVE(leaky, x < 0 ? a * x : x)
CURVE(thresholded, x > a ? x : 0)
CURVE(hard_sigmoid, fmin(fmax(a * x + b, 0), 1))
CURVE(hard_swish, x * fmin(fmax(x / 6 + 0.5, 0), 1))
CURVE(shrink, x < -a ? x + b : x > a ? x - b : 0)
CURVE(clip, fmin(fmax(x, a), b))
CURVE(sign, (x > 0) - (x < 0))
CURVE(nearest_even, rint(x))
CURVE(tangent, tan(x))
CURVE(arc_tangent, atan(x))
CURVE(hyperbolic_sine, sinh(x))
CURVE(hyperbolic_cosine, cosh(x))
CURVE(is_nan, isnan(x) != 0)
CURVE(differ, x != a)
CURVE(sum, x + a + b)
/* clang-format on */

/* Its two parameters are the second and third inputs, or else attributes, or else these. */
static const struct curve {
    const char *op_type;
    double (*at)(double x, double a, double b);
    const char *attributes[2];
    double absent[2];
} curves[] = {
    {"Sigmoid", .at = sigmoid},
    {"Erf", .at = error_function},
    {"Softplus", .at = softplus},
    {"Softsign", .at = softsign},
    {"Mish", .at = mish},
    {"Swish", swish, .attributes = {"alpha"}},
    {"Gelu", .at = gelu},
    {"Elu", elu, .attributes = {"alpha"}},
    {"Celu", celu, .attributes = {"alpha"}},
    {"Selu", selu, .attributes = {"alpha", "gamma"}},
    {"LeakyRelu", leaky, .attributes = {"alpha"}},
    {"PRelu", .at = leaky},
    {"ThresholdedRelu", thresholded, .attributes = {"alpha"}},
    {"HardSigmoid", hard_sigmoid, .attributes = {"alpha", "beta"}},
    {"HardSwish", .at = hard_swish},
    {"Shrink", shrink, .attributes = {"lambd", "bias"}},
    {"Clip", clip, {"min", "max"}, {-INFINITY, INFINITY}},
    {"Sign", .at = sign},
    {"Round", .at = nearest_even},
    {"Tan", .at = tangent},
    {"Atan", .at = arc_tangent},
    {"Sinh", .at = hyperbolic_sine},
    {"Cosh", .at = hyperbolic_cosine},
    {"IsNaN", .at = is_nan},
    {"Xor", .at = differ},
    {"Sum", .at = sum},
};

static bool run_curve(const struct curve *curve, const pf_node *node, const pf_array *const *inputs,
                      pf_array *result, pf_arena *arena)
{
    const double *operands[3];
    for (size_t slot = 0; slot < PF_COUNT(operands); slot++) {
        pf_array *spread = pf_array_new(arena, PF_DOUBLE, result->rank, result->dims);
        double number = slot > 0 ? curve->absent[slot - 1] : 0;
        if (slot > 0 && curve->attributes[slot - 1])
            pf_read_number(node, curve->attributes[slot - 1], arena, &number);
        for (size_t i = 0; i < spread->count; i++)
            spread->cells[i] = number;
        if (pf_node_input(node, slot) && !pf_array_repeat(inputs[slot], spread))
            return false;
        operands[slot] = spread->cells;
    }
    for (size_t i = 0; i < result->count; i++)
        result->cells[i] = curve->at(operands[0][i], operands[1][i], operands[2][i]);
    return node->proto->n_input <= PF_COUNT(operands);
}

static bool run_softmax(const pf_node *node, const pf_array *input, pf_array *result)
{
    size_t axis;
    if (node->scope->opset < 13 || !input || input->count != result->count ||
        !pf_resolve_axis(pf_read_int(node, "axis"), result->rank, &axis))
        return false;
    size_t length = (size_t)result->dims[axis];
    size_t step = pf_array_span(result, axis + 1, result->rank);
    for (size_t row = 0; length > 0 && row < result->count / length; row++) {
        size_t first = row / step * step * length + row % step, end = first + length * step;
        double top = -INFINITY, total = 0;
        for (size_t i = first; i < end; i += step)
            top = fmax(top, input->cells[i]);
        for (size_t i = first; i < end; i += step)
            total += exp(input->cells[i] - top);
        for (size_t i = first; i < end; i += step) {
            double logarithm = input->cells[i] - top - log(total);
            result->cells[i] = pf_node_is(node, "Softmax") ? exp(logarithm) : logarithm;
        }
    }
    return true;
}

static bool run_node(const pf_node *node, const pf_array *const *inputs, pf_array *result,
                     pf_arena *arena)
{
    for (size_t i = 0; i < PF_COUNT(curves); i++)
        if (pf_node_is(node, curves[i].op_type))
            return run_curve(&curves[i], node, inputs, result, arena);
    if (pf_node_is(node, "Softmax") || pf_node_is(node, "LogSoftmax"))
        return node->proto->n_input == 1 && run_softmax(node, inputs[0], result);
    return pf_can_compute(node->proto) && pf_compute(node->proto, inputs, result, arena);
}

/* Every fourth real is a whole number, so that ties and zeros occur. */
static void make_up(pf_array *array, const char *name, uint64_t seed)
{
    uint64_t state = pf_hash(name, strlen(name)) + seed;
    bool is_signed = *pf_element_name(array->element) != 'u';
    for (size_t i = 0; i < array->count; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        double cell = ((double)(state >> 40) / (1 << 23) - 1) * REACH;
        bool is_whole = !pf_element_is_real(array->element) || (state >> 32 & 3) == 0;
        cell = is_whole ? rint(cell) : cell;
        array->cells[i] = array->element == PF_BOOL ? (double)(state >> 63)
                          : is_signed               ? cell
                                                    : fabs(cell);
    }
}

static const pf_array *evaluate(sampling *state, const pf_value *value);

static pf_array *allocate(sampling *state, const pf_type *type)
{
    int64_t dims[PF_MAX_RANK], cells = 1;
    if (!type || !pf_type_is_static(type) || pf_element_size(type->element) == 0)
        return NULL;
    for (size_t i = 0; i < type->rank; i++)
        if (!pf_mul(cells, dims[i] = type->dims[i].offset, &cells) || cells < 0 ||
            cells > MAX_CELLS)
            return NULL;
    state->cells += (size_t)cells;
    return state->cells > MAX_CELLS_IN_ALL
               ? NULL
               : pf_array_new(state->arena, type->element, type->rank, dims);
}

static const pf_array *evaluate_anew(sampling *state, const pf_value *value)
{
    const pf_node *node = value->producer;
    pf_array *result = allocate(state, value->type);
    if (!result)
        return NULL;
    if (pf_value_is_stored(value) || pf_type_is_constant(value->type) ||
        pf_node_is(node, "ConstantOfShape"))
        return pf_evaluate(value, NULL, &(size_t){0}, state->arena);
    if (!node) {
        make_up(result, value->name, state->seed);
        return result;
    }
    const pf_array **inputs = PF_NEW_ARRAY(state->arena, const pf_array *, node->proto->n_input);
    for (size_t slot = 0; slot < node->proto->n_input; slot++)
        if (node->inputs[slot] && !(inputs[slot] = evaluate(state, node->inputs[slot])))
            return NULL;
    return value->slot == 0 && run_node(node, inputs, result, state->arena) ? result : NULL;
}

static const pf_array *evaluate(sampling *state, const pf_value *value)
{
    const pf_array *array = pf_map_get(&state->known, value->name);
    if (array || state->depth == MAX_DEPTH)
        return array;
    state->depth++;
    array = evaluate_anew(state, value);
    state->depth--;
    *pf_map_slot(state->arena, &state->known, value->name) = (void *)array;
    return array;
}

const pf_array *pf_evaluate_sample(const pf_value *value, uint64_t seed, pf_arena *arena)
{
    return evaluate(&(sampling){.seed = seed, .arena = arena}, value);
}
