/* The operators with which exporters make tables, and with which poolfix makes them anew. */
#include "table/computation.h"

enum {
    MAX_PRODUCTS = 1 << 30 /* in one MatMul */
};

static bool range(const pf_computation *self)
{
    if (pf_operand_at(self, 0)->count != 1 || pf_operand_at(self, 2)->count != 1)
        return false;
    for (size_t i = 0; i < self->result->count; i++)
        self->result->cells[i] =
            pf_operand_at(self, 0)->cells[0] + (double)i * pf_operand_at(self, 2)->cells[0];
    return true;
}

static bool accumulate(const pf_computation *self)
{
    pf_array *result = self->result;
    size_t axis;
    if (pf_operand_at(self, 1)->count != 1 || !pf_run_copy(self) ||
        pf_attribute_int(self->node, "reverse", 0) ||
        pf_attribute_int(self->node, "exclusive", 0) ||
        !pf_resolve_axis(pf_whole(pf_operand_at(self, 1)->cells[0]), result->rank, &axis))
        return false;
    size_t width = pf_array_span(result, axis + 1, result->rank);
    for (size_t i = 0; i < result->count; i++)
        if (i / width % (size_t)result->dims[axis] > 0)
            result->cells[i] += result->cells[i - width];
    return true;
}

/* One matrix times a stack of them, or a stack times one. A vector is one row, or one column. */
static bool multiply(const pf_computation *self)
{
    const pf_array *left = pf_operand_at(self, 0), *right = pf_operand_at(self, 1);
    if (left->rank == 0 || right->rank == 0 || (left->rank > 2 && right->rank > 2))
        return false;
    size_t rows = pf_array_span(left, 0, left->rank - 1),
           inner = (size_t)left->dims[left->rank - 1];
    bool is_column = right->rank == 1;
    size_t stack = is_column ? 1 : pf_array_span(right, 0, right->rank - 2);
    size_t columns = is_column ? 1 : (size_t)right->dims[right->rank - 1], products = 0;
    if (stack * inner * columns != right->count || stack * rows * columns != self->result->count)
        return false;
    for (size_t row = 0; row < stack * rows && products < MAX_PRODUCTS; row++) {
        double *sums = self->result->cells + row * columns;
        for (size_t k = 0; k < inner; k++) {
            double weight = left->cells[row % rows * inner + k];
            const double *terms = right->cells + (row / rows * inner + k) * columns;
            for (size_t i = 0; weight != 0 && i < columns; i++)
                sums[i] += weight * terms[i];
            products += weight != 0 ? columns : 1;
        }
    }
    return products < MAX_PRODUCTS;
}

/* An Einsum such as "i,j->ij". */
static bool multiply_all(const pf_computation *self)
{
    const pf_array *left = pf_operand_at(self, 0), *right = pf_operand_at(self, 1);
    const char *equation = pf_attribute_string(self->node, "equation", "", self->arena);
    char *letters = pf_copy_string(self->arena, equation), *end = letters;
    for (; *equation; equation++)
        if (*equation != ' ' && *equation != ',')
            *end++ = *equation;
    *end = '\0';
    char *arrow = strstr(letters, "->");
    if (!arrow)
        return false;
    *arrow = '\0';
    if (!pf_equal(letters, arrow + 2) || self->node->n_input != 2 ||
        self->result->count != left->count * right->count)
        return false;
    for (size_t i = 0; i < self->result->count; i++)
        self->result->cells[i] = left->cells[i / right->count] * right->cells[i % right->count];
    return true;
}

static bool reduce_array(const pf_computation *self, const pf_array *source)
{
    size_t count = pf_operand_at(self, 1) ? pf_operand_at(self, 1)->count
                                          : pf_attribute_ints(self->node, "axes").count;
    bool reduced[PF_MAX_RANK] = {0};
    if (count == 0 && pf_attribute_int(self->node, "noop_with_empty_axes", 0))
        return false;
    for (size_t i = 0, axis; i < (count > 0 ? count : source->rank); i++) {
        if (!pf_resolve_axis(pf_listed_item(self, "axes", 1, i, (int64_t)i), source->rank, &axis))
            return false;
        reduced[axis] = true;
    }
    for (size_t cell = 0; cell < source->count; cell++) {
        size_t rest = cell, kept = 0, step = 1;
        bool is_first = true;
        for (size_t axis = source->rank; axis-- > 0;) {
            size_t size = (size_t)source->dims[axis], place = rest % size;
            rest /= size;
            is_first = is_first && (!reduced[axis] || place == 0);
            kept += reduced[axis] ? 0 : place * step;
            step *= reduced[axis] ? 1 : size;
        }
        if (step != self->result->count)
            return false;
        double *total = &self->result->cells[kept];
        *total =
            is_first ? source->cells[cell] : self->operation->binary(*total, source->cells[cell]);
    }
    return true;
}

static bool reduce(const pf_computation *self)
{
    return reduce_array(self, pf_operand_at(self, 0));
}

static bool average(const pf_computation *self)
{
    double cells = (double)pf_operand_at(self, 0)->count;
    if (!reduce(self))
        return false;
    for (size_t i = 0; i < self->result->count; i++)
        self->result->cells[i] *= (double)self->result->count / cells;
    return true;
}

static bool measure_length(const pf_computation *self)
{
    const pf_array *source = pf_operand_at(self, 0);
    pf_array *squares = pf_array_new(self->arena, source->element, source->rank, source->dims);
    for (size_t i = 0; i < source->count; i++)
        squares->cells[i] = source->cells[i] * source->cells[i];
    if (!reduce_array(self, squares))
        return false;
    for (size_t i = 0; i < self->result->count; i++)
        self->result->cells[i] = sqrt(self->result->cells[i]);
    return true;
}

static bool normalise(const pf_computation *self)
{
    pf_array *result = self->result;
    if (result->rank < 2 || self->node->n_output > 1 || !pf_run_copy(self) ||
        pf_attribute_int(self->node, "training_mode", 0))
        return false;
    size_t channels = (size_t)result->dims[1], width = pf_array_span(result, 2, result->rank);
    for (size_t slot = 1; slot < self->operation->inputs; slot++)
        if (pf_operand_at(self, slot)->count != channels)
            return false;
    const double *scale = self->inputs[1]->cells, *bias = self->inputs[2]->cells;
    const double *mean = self->inputs[3]->cells, *variance = self->inputs[4]->cells;
    double epsilon = pf_attribute_float(self->node, "epsilon", 1e-5F);
    for (size_t i = 0; i < result->count; i++) {
        size_t c = i / width % channels;
        result->cells[i] =
            (result->cells[i] - mean[c]) / sqrt(variance[c] + epsilon) * scale[c] + bias[c];
    }
    return true;
}

/* An input with a cell for each of the result's, or NULL. */
static const double *spread(const pf_computation *self, size_t slot)
{
    const pf_array *source = pf_operand_at(self, slot), *result = self->result;
    if (!source || source->count == result->count)
        return source ? source->cells : NULL;
    pf_array *spread = pf_array_new(self->arena, source->element, result->rank, result->dims);
    return pf_array_repeat(source, spread) ? spread->cells : NULL;
}

static bool map(const pf_computation *self)
{
    if (!pf_run_copy(self))
        return false;
    for (size_t i = 0; i < self->result->count; i++)
        self->result->cells[i] = self->operation->unary(self->result->cells[i]);
    return true;
}

static bool combine(const pf_computation *self)
{
    double *cells = self->result->cells;
    if (!pf_run_repeat(self) || pf_attribute_find(self->node, "axis") ||
        pf_attribute_int(self->node, "fmod", 0))
        return false;
    for (size_t slot = 1; slot < self->node->n_input; slot++) {
        const double *right = spread(self, slot);
        if (!right)
            return false;
        for (size_t i = 0; i < self->result->count; i++)
            cells[i] = self->operation->binary(cells[i], right[i]);
    }
    return true;
}

static bool choose(const pf_computation *self)
{
    const double *conditions = spread(self, 0);
    const double *yes = spread(self, 1);
    const double *no = spread(self, 2);
    for (size_t i = 0; conditions && yes && no && i < self->result->count; i++)
        self->result->cells[i] = conditions[i] != 0 ? yes[i] : no[i];
    return conditions && yes && no;
}

static bool keep_triangle(const pf_computation *self)
{
    pf_array *result = self->result;
    int64_t diagonal = pf_listed_item(self, "k", 1, 0, 0);
    bool upper = pf_attribute_int(self->node, "upper", 1);
    if (result->rank < 2 || !pf_run_copy(self))
        return false;
    int64_t rows = result->dims[result->rank - 2], columns = result->dims[result->rank - 1];
    for (int64_t i = 0; i < (int64_t)result->count; i++) {
        int64_t own = i % columns - i / columns % rows;
        if (upper ? own < diagonal : own > diagonal)
            result->cells[i] = 0;
    }
    return true;
}

/* With one scale for the whole tensor. */
static bool dequantize(const pf_computation *self)
{
    const pf_array *scale = pf_operand_at(self, 1), *zero = pf_operand_at(self, 2);
    if (scale->count != 1 || (zero && zero->count != 1) || !pf_run_copy(self))
        return false;
    for (size_t i = 0; i < self->result->count; i++)
        self->result->cells[i] =
            (self->result->cells[i] - (zero ? zero->cells[0] : 0)) * scale->cells[0];
    return true;
}

#define UNARY(name, expression)  \
    static double name(double a) \
    {                            \
        return expression;       \
    }
#define BINARY(name, expression)           \
    static double name(double a, double b) \
    {                                      \
        return expression;                 \
    }
/* clang-format off */
UNARY(negated, -a)
UNARY(inverse, 1 / a)
UNARY(rectified, a < 0 ? 0 : a)
UNARY(logistic, 1 / (1 + exp(-a)))
UNARY(is_zero, a == 0)
BINARY(sum, a + b)
BINARY(difference, a - b)
BINARY(product, (a * b))
BINARY(quotient, a / b)
BINARY(modulo, a - b * floor(a / b))
BINARY(equal, a == b)
BINARY(less, a < b)
BINARY(at_most, a <= b)
BINARY(greater, a > b)
BINARY(at_least, a >= b)
/* clang-format on */

static const pf_operation operations[] = {
    {"Identity", 1, .run = pf_run_copy},
    {"Cast", 1, .run = pf_run_copy},
    {"CastLike", 1, .run = pf_run_copy},
    {"Reshape", 1, .run = pf_run_copy},
    {"Flatten", 1, .run = pf_run_copy},
    {"Squeeze", 1, .run = pf_run_copy},
    {"Unsqueeze", 1, .run = pf_run_copy},
    {"Expand", 1, .run = pf_run_repeat},
    {"Tile", 1, .run = pf_run_repeat},
    {"Resize", 1, .run = pf_run_resize},
    {"Transpose", 1, .run = pf_run_transpose},
    {"Slice", 1, .run = pf_run_slice},
    {"Gather", 2, .run = pf_run_gather},
    {"GatherND", 2, .run = pf_run_gather_rows},
    {"ScatterND", 3, .run = pf_run_scatter_rows},
    {"Concat", 1, .run = pf_run_concat},
    {"Where", 3, .run = choose},
    {"Trilu", 1, .run = keep_triangle},
    {"DequantizeLinear", 2, .run = dequantize},
    {"Range", 3, .run = range},
    {"CumSum", 2, .run = accumulate, .is_formula = true},
    {"MatMul", 2, .run = multiply, .is_formula = true},
    {"Einsum", 2, .run = multiply_all, .is_formula = true},
    {"ReduceSum", 1, .run = reduce, .binary = sum},
    {"ReduceProd", 1, .run = reduce, .binary = product},
    {"ReduceMean", 1, .run = average, .binary = sum},
    {"ReduceL2", 1, .run = measure_length, .binary = sum},
    {"BatchNormalization", 5, .run = normalise},
    {"ReduceMin", 1, .run = reduce, .binary = fmin},
    {"ReduceMax", 1, .run = reduce, .binary = fmax},
    {"Sin", 1, .run = map, .is_formula = true, .unary = sin},
    {"Cos", 1, .run = map, .is_formula = true, .unary = cos},
    {"Exp", 1, .run = map, .is_formula = true, .unary = exp},
    {"Log", 1, .run = map, .is_formula = true, .unary = log},
    {"Tanh", 1, .run = map, .unary = tanh},
    {"Erf", 1, .run = map, .unary = erf},
    {"Sigmoid", 1, .run = map, .unary = logistic},
    {"Relu", 1, .run = map, .unary = rectified},
    {"Sqrt", 1, .run = map, .unary = sqrt},
    {"Abs", 1, .run = map, .unary = fabs},
    {"Floor", 1, .run = map, .unary = floor},
    {"Ceil", 1, .run = map, .unary = ceil},
    {"Neg", 1, .run = map, .unary = negated},
    {"Reciprocal", 1, .run = map, .unary = inverse},
    {"Not", 1, .run = map, .unary = is_zero},
    {"Add", 2, .run = combine, .binary = sum},
    {"Sub", 2, .run = combine, .binary = difference},
    {"Mul", 2, .run = combine, .binary = product},
    {"Div", 2, .run = combine, .binary = quotient},
    {"Mod", 2, .run = combine, .binary = modulo},
    {"Pow", 2, .run = combine, .binary = pow},
    {"Min", 1, .run = combine, .binary = fmin},
    {"Max", 1, .run = combine, .binary = fmax},
    {"And", 2, .run = combine, .binary = fmin},
    {"Or", 2, .run = combine, .binary = fmax},
    {"Equal", 2, .run = combine, .binary = equal},
    {"Less", 2, .run = combine, .binary = less},
    {"LessOrEqual", 2, .run = combine, .binary = at_most},
    {"Greater", 2, .run = combine, .binary = greater},
    {"GreaterOrEqual", 2, .run = combine, .binary = at_least},
};

static const pf_operation *operation_of(const Onnx__NodeProto *node)
{
    for (size_t i = 0; i < PF_COUNT(operations); i++)
        if (pf_equal(node->op_type, operations[i].op_type))
            return &operations[i];
    return NULL;
}

bool pf_can_compute(const Onnx__NodeProto *node)
{
    return pf_is_standard_domain(node->domain) && !pf_has_references(node) && operation_of(node);
}

static void round_to_element(pf_array *array)
{
    bool real = pf_element_is_real(array->element);
    for (size_t i = 0; array->element != PF_DOUBLE && i < array->count; i++) {
        double cell = array->cells[i];
        array->cells[i] = real ? (float)cell : array->element == PF_BOOL ? cell != 0 : trunc(cell);
    }
}

bool pf_compute(const Onnx__NodeProto *node, const pf_array *const *inputs, pf_array *result,
                pf_arena *arena)
{
    pf_computation self = {node, inputs, result, NULL, operation_of(node)};
    for (size_t slot = 0; self.operation && slot < self.operation->inputs; slot++)
        if (!pf_operand_at(&self, slot))
            return false;
    if (!self.operation)
        return false;
    self.arena = pf_arena_child(arena);
    bool done = self.operation->run(&self);
    pf_arena_free(self.arena);
    round_to_element(result);
    result->computed = self.operation->is_formula;
    for (size_t slot = 0; slot < node->n_input; slot++) {
        if (!inputs[slot] || !pf_element_is_real(inputs[slot]->element))
            continue;
        result->computed = result->computed || inputs[slot]->computed;
        result->precision = fmax(result->precision, inputs[slot]->precision);
    }
    return done;
}
