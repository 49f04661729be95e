#include "probe/reference.h"

#include <math.h>

#include "base/checked.h"
#include "op/read.h"

enum {
    MAX_INPUTS = 5
};

#define EPSILON 1e-5
#define SQRT_HALF 0.7071067811865476

typedef struct step {
    const pf_node *node;
    const pf_array *inputs[MAX_INPUTS], *result;
    pf_arena *arena;
} step;

/* ---- Each of these gives one cell of the result ---- */

#define CELLWISE(name, expression)                    \
    static double name(const step *self, size_t cell) \
    {                                                 \
        double x = self->inputs[0]->cells[cell];      \
        return expression;                            \
    }
/* clang-format off */
CELLWISE(relu, fmax(x, 0))
CELLWISE(clip, fmin(fmax(x, self->inputs[1]->cells[0]), self->inputs[2]->cells[0]))
CELLWISE(elu, x > 0 ? x : expm1(x))
CELLWISE(sigmoid, 1 / (1 + exp(-x)))
CELLWISE(hard_sigmoid, fmin(fmax(x / 5 + 0.5, 0), 1))
CELLWISE(hard_swish, (x * fmin(fmax(x / 6 + 0.5, 0), 1)))
CELLWISE(softplus, log1p(exp(x)))
CELLWISE(hyperbolic_tangent, tanh(x))
CELLWISE(error_function, erf(x))
CELLWISE(mish, (x * tanh(log1p(exp(x)))))
CELLWISE(gelu, (x * (1 + erf(x * SQRT_HALF)) / 2))
/* clang-format on */

/* The cells along the last axis that hold this one. */
static const double *row_of(const pf_array *array, size_t cell, size_t *width)
{
    *width = (size_t)array->dims[array->rank - 1];
    return array->cells + cell / *width * *width;
}

static double softmax(const step *self, size_t cell)
{
    size_t width;
    const double *row = row_of(self->inputs[0], cell, &width);
    double sum = 0;
    for (size_t i = 0; i < width; i++)
        sum += exp(row[i]);
    return exp(row[cell % width]) / sum;
}

static double normalise(const step *self, size_t cell, size_t group, double mean, double variance)
{
    double standard = (self->inputs[0]->cells[cell] - mean) / sqrt(variance + EPSILON);
    return standard * self->inputs[1]->cells[group] + self->inputs[2]->cells[group];
}

static double normalise_row(const step *self, size_t cell, size_t group)
{
    size_t width;
    const double *row = row_of(self->inputs[0], cell, &width);
    double mean = 0, square = 0;
    for (size_t i = 0; i < width; i++) {
        mean += row[i] / (double)width;
        square += row[i] * row[i] / (double)width;
    }
    return normalise(self, cell, group, mean, square - mean * mean);
}

static double layer_normalization(const step *self, size_t cell)
{
    return normalise_row(self, cell, cell % self->inputs[1]->count);
}

/* In 1-D. */
static double instance_normalization(const step *self, size_t cell)
{
    return normalise_row(self, cell, cell / (size_t)self->result->dims[2]);
}

static double batch_normalization(const step *self, size_t cell)
{
    size_t channel = cell / pf_array_span(self->result, 2, self->result->rank);
    return normalise(self, cell, channel, self->inputs[3]->cells[channel],
                     self->inputs[4]->cells[channel]);
}

/* Over the last axes. */
static double reduce_mean(const step *self, size_t cell)
{
    size_t count = self->inputs[0]->count / self->result->count;
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += self->inputs[0]->cells[cell * count + i];
    return sum / (double)count;
}

/* Of one row. */
static double gemm(const step *self, size_t cell)
{
    double sum = self->inputs[2]->cells[cell];
    for (size_t i = 0; i < self->inputs[0]->count; i++)
        sum += self->inputs[0]->cells[i] * self->inputs[1]->cells[i * self->result->count + cell];
    return sum;
}

/* 3x3, with pads and strides of 1. */
static double convolve(const step *self, size_t cell)
{
    const pf_array *image = self->inputs[0];
    int64_t height = image->dims[2], width = image->dims[3], at = (int64_t)cell;
    int64_t taps = image->dims[1] * 9;
    double sum = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t row = at / width % height + tap / 3 % 3 - 1, column = at % width + tap % 3 - 1;
        if (row >= 0 && row < height && column >= 0 && column < width)
            sum += image->cells[(tap / 9 * height + row) * width + column] *
                   self->inputs[1]->cells[at / width / height * taps + tap];
    }
    return sum;
}

static double pad(const step *self, size_t cell)
{
    const pf_array *source = self->inputs[0];
    pf_pad read;
    pf_read_pad(self->node, source->rank, self->arena, &read);
    int64_t rest = (int64_t)cell, place = 0, stride = 1;
    for (size_t i = source->rank; i-- > 0; rest /= self->result->dims[i]) {
        int64_t at = rest % self->result->dims[i] - read.amounts[i];
        int64_t nearest = pf_max(0, pf_min(at, source->dims[i] - 1));
        if (at != nearest && pf_equal(read.mode, "constant"))
            return read.value;
        place += (pf_equal(read.mode, "reflect") ? 2 * nearest - at : nearest) * stride;
        stride *= source->dims[i];
    }
    return source->cells[place];
}

static double shape(const step *self, size_t cell)
{
    return (double)self->inputs[0]->dims[cell];
}

/* Those that pf_compute lacks. */
static const struct {
    const char *op_type;
    double (*cell)(const step *self, size_t cell);
} operators[] = {
    {"Relu", relu},
    {"Clip", clip},
    {"Elu", elu},
    {"Sigmoid", sigmoid},
    {"HardSigmoid", hard_sigmoid},
    {"HardSwish", hard_swish},
    {"Softplus", softplus},
    {"Tanh", hyperbolic_tangent},
    {"Erf", error_function},
    {"Mish", mish},
    {"Gelu", gelu},
    {"Softmax", softmax},
    {"LayerNormalization", layer_normalization},
    {"InstanceNormalization", instance_normalization},
    {"BatchNormalization", batch_normalization},
    {"ReduceMean", reduce_mean},
    {"Gemm", gemm},
    {"Conv", convolve},
    {"Pad", pad},
    {"Shape", shape},
};

/* ---- The graph ---- */

static pf_array *array_for(const pf_value *value, pf_arena *arena)
{
    int64_t dims[PF_MAX_RANK];
    for (size_t i = 0; i < value->type->rank; i++)
        dims[i] = pf_value_size(value, i);
    return pf_array_new(arena, value->type->element, value->type->rank, dims);
}

static const pf_array *read_constant(const pf_value *value, pf_arena *arena)
{
    pf_constant constant;
    if (!value || !pf_constant_of(value, PF_MAX_TABLE_CELLS, arena, &constant))
        return NULL;
    pf_array *array = array_for(value, arena);
    for (size_t i = 0; i < array->count; i++)
        array->cells[i] = pf_constant_real(&constant, i);
    return array;
}

static const pf_array *run(const pf_node *node, const pf_array **known, pf_arena *arena)
{
    pf_array *result = array_for(node->outputs[0], arena);
    step self = {.node = node, .result = result, .arena = arena};
    for (size_t i = 0; i < node->proto->n_input; i++) {
        const pf_value *input = node->inputs[i];
        self.inputs[i] = input && known[input->id] ? known[input->id] : read_constant(input, arena);
    }
    if (pf_compute(node->proto, self.inputs, result, arena))
        return result;
    for (size_t i = 0; i < PF_COUNT(operators); i++)
        for (size_t cell = 0; pf_node_is(node, operators[i].op_type) && cell < result->count;
             cell++)
            result->cells[cell] = operators[i].cell(&self, cell);
    return result;
}

const pf_array *pf_reference(const pf_graph *graph, const pf_array *const *inputs, pf_arena *arena)
{
    const pf_array **known = PF_NEW_ARRAY(arena, const pf_array *, graph->value_count);
    for (size_t i = 0; i < graph->main->inputs.count; i++)
        known[graph->main->inputs.items[i]->id] = inputs[i];
    const pf_array *result = NULL;
    PF_EACH_NODE(node, graph->main)
        result = known[node->outputs[0]->id] = run(node, known, arena);
    return result;
}
