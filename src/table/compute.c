/* The operators with which exporters make tables, and with which poolfix makes them anew. */
#include <math.h>

#include "shape/step.h"
#include "table/array.h"

enum {
    MAX_PRODUCTS = 1 << 30 /* in one MatMul */
};

typedef struct call {
    const Onnx__NodeProto *node;
    const pf_array *const *inputs;
    pf_array *result;
    pf_arena *arena;
    const struct operation *operation;
} call;

typedef struct operation {
    const char *op_type;
    size_t inputs; /* that it cannot do without */
    bool (*run)(const call *self);
    bool is_formula;
    double (*unary)(double);
    double (*binary)(double, double);
} operation;

static const pf_array *input(const call *self, size_t slot)
{
    return slot < self->node->n_input ? self->inputs[slot] : NULL;
}

static int64_t whole(double value)
{
    return value > -0x1p40 ? (int64_t)fmin(value, 0x1p40) : -((int64_t)1 << 40);
}

static bool read_axis(const call *self, size_t *axis)
{
    return pf_resolve_axis(pf_attribute_int(self->node, "axis", 0), input(self, 0)->rank, axis);
}

static bool copy(const call *self)
{
    const pf_array *source = input(self, 0);
    if (source->count != self->result->count)
        return false;
    memcpy(self->result->cells, source->cells, source->count * sizeof(double));
    return true;
}

static bool repeat(const call *self)
{
    return pf_array_repeat(input(self, 0), self->result);
}

/* A mask of ones is resized to the size of the features. Nothing else is followed. */
static bool resize(const call *self)
{
    const pf_array *source = input(self, 0);
    for (size_t i = 1; i < source->count; i++)
        if (source->cells[i] != source->cells[0])
            return false;
    return pf_array_walk(source, 0, (pf_walk[PF_MAX_RANK]){0}, self->result);
}

static bool range(const call *self)
{
    if (input(self, 0)->count != 1 || input(self, 2)->count != 1)
        return false;
    for (size_t i = 0; i < self->result->count; i++)
        self->result->cells[i] = input(self, 0)->cells[0] + (double)i * input(self, 2)->cells[0];
    return true;
}

static bool transpose(const call *self)
{
    const pf_array *source = input(self, 0);
    pf_ints listed = pf_attribute_ints(self->node, "perm");
    pf_walk walks[PF_MAX_RANK] = {0};
    for (size_t i = 0; i < source->rank; i++) {
        size_t axis = source->rank - 1 - i;
        if (i < listed.count && !pf_resolve_axis(listed.items[i], source->rank, &axis))
            return false;
        walks[i].step = (int64_t)pf_array_span(source, axis + 1, source->rank);
    }
    return pf_array_walk(source, 0, walks, self->result);
}

static int64_t slice_item(const call *self, const char *name, size_t slot, size_t index,
                          int64_t fallback)
{
    pf_ints listed = pf_attribute_ints(self->node, name);
    const pf_array *given = input(self, slot);
    if (index < listed.count)
        return listed.items[index];
    return given && index < given->count ? whole(given->cells[index]) : fallback;
}

static bool slice(const call *self)
{
    const pf_array *source = input(self, 0);
    pf_walk walks[PF_MAX_RANK] = {0};
    for (size_t axis = 0; axis < source->rank; axis++)
        walks[axis].step = (int64_t)pf_array_span(source, axis + 1, source->rank);
    size_t count =
        input(self, 1) ? input(self, 1)->count : pf_attribute_ints(self->node, "starts").count;
    int64_t first = 0;
    for (size_t i = 0, axis; i < count; i++) {
        if (!pf_resolve_axis(slice_item(self, "axes", 3, i, (int64_t)i), source->rank, &axis))
            return false;
        int64_t size = source->dims[axis], start = slice_item(self, "starts", 1, i, 0);
        int64_t step = pf_max(-size, pf_min(slice_item(self, "steps", 4, i, 1), size));
        int64_t stride = (int64_t)pf_array_span(source, axis + 1, source->rank);
        first += pf_max(0, pf_min(start < 0 ? start + size : start, size - 1)) * stride;
        walks[axis].step = step * stride;
    }
    return pf_array_walk(source, first, walks, self->result);
}

static bool read_index(double value, int64_t size, size_t *index)
{
    return pf_resolve_axis(whole(value), (size_t)size, index);
}

static bool gather(const call *self)
{
    const pf_array *source = input(self, 0), *indices = input(self, 1);
    size_t axis, index;
    if (!read_axis(self, &axis))
        return false;
    size_t rows = pf_array_span(source, 0, axis);
    size_t width = pf_array_span(source, axis + 1, source->rank);
    if (rows * width * indices->count != self->result->count)
        return false;
    for (size_t i = 0; width > 0 && i < rows * indices->count; i++) {
        if (!read_index(indices->cells[i % indices->count], source->dims[axis], &index))
            return false;
        size_t row = i / indices->count * (size_t)source->dims[axis] + index;
        memcpy(self->result->cells + i * width, source->cells + row * width,
               width * sizeof(double));
    }
    return true;
}

/* Moves rows between `listed`, which has them in the order of the indices, and their places in
 * `all`, as GatherND and ScatterND do. */
static bool move_rows(const call *self, const pf_array *all, const pf_array *listed, bool gathers)
{
    const pf_array *indices = input(self, 1);
    size_t depth = indices->rank > 0 ? (size_t)indices->dims[indices->rank - 1] : 0;
    if (depth == 0 || depth > all->rank)
        return false;
    size_t width = pf_array_span(all, depth, all->rank), count = indices->count / depth;
    for (size_t i = 0; listed->count == count * width && i < count; i++) {
        size_t row = 0, index;
        for (size_t axis = 0; axis < depth; axis++) {
            if (!read_index(indices->cells[i * depth + axis], all->dims[axis], &index))
                return false;
            row = row * (size_t)all->dims[axis] + index;
        }
        double *placed = all->cells + row * width, *in_list = listed->cells + i * width;
        memcpy(gathers ? in_list : placed, gathers ? placed : in_list, width * sizeof(double));
    }
    return listed->count == count * width;
}

static bool gather_rows(const call *self)
{
    return pf_attribute_int(self->node, "batch_dims", 0) == 0 &&
           move_rows(self, input(self, 0), self->result, true);
}

static bool scatter_rows(const call *self)
{
    return pf_attribute_is(self->node, "reduction", "none", "none") && copy(self) &&
           move_rows(self, self->result, input(self, 2), false);
}

static bool concat(const call *self)
{
    size_t axis, done = 0;
    if (!read_axis(self, &axis) || self->result->rank != input(self, 0)->rank)
        return false;
    size_t rows = pf_array_span(self->result, 0, axis);
    size_t width = pf_array_span(self->result, axis, self->result->rank);
    for (size_t slot = 0; rows > 0 && slot < self->node->n_input; slot++) {
        const pf_array *part = input(self, slot);
        if (!part || done + part->count / rows > width)
            return false;
        size_t own = part->count / rows;
        for (size_t row = 0; row < rows; row++)
            memcpy(self->result->cells + row * width + done, part->cells + row * own,
                   own * sizeof(double));
        done += own;
    }
    return true;
}

static bool accumulate(const call *self)
{
    pf_array *result = self->result;
    size_t axis;
    if (input(self, 1)->count != 1 || !copy(self) || pf_attribute_int(self->node, "reverse", 0) ||
        pf_attribute_int(self->node, "exclusive", 0) ||
        !read_index(input(self, 1)->cells[0], (int64_t)result->rank, &axis))
        return false;
    size_t width = pf_array_span(result, axis + 1, result->rank);
    for (size_t i = 0; i < result->count; i++)
        if (i / width % (size_t)result->dims[axis] > 0)
            result->cells[i] += result->cells[i - width];
    return true;
}

/* One matrix times a stack of them, or a stack times one. */
static bool multiply(const call *self)
{
    const pf_array *left = input(self, 0), *right = input(self, 1);
    if (left->rank < 2 || right->rank < 2 || (left->rank > 2 && right->rank > 2))
        return false;
    size_t rows = pf_array_span(left, 0, left->rank - 1),
           inner = (size_t)left->dims[left->rank - 1];
    size_t stack = pf_array_span(right, 0, right->rank - 2);
    size_t columns = (size_t)right->dims[right->rank - 1], products = 0;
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

/* An input with a cell for each of the result's, or NULL. */
static const double *spread(const call *self, size_t slot)
{
    const pf_array *source = input(self, slot), *result = self->result;
    if (!source || source->count == result->count)
        return source ? source->cells : NULL;
    pf_array *spread = pf_array_new(self->arena, source->element, result->rank, result->dims);
    return pf_array_repeat(source, spread) ? spread->cells : NULL;
}

static bool map(const call *self)
{
    if (!copy(self))
        return false;
    for (size_t i = 0; i < self->result->count; i++)
        self->result->cells[i] = self->operation->unary(self->result->cells[i]);
    return true;
}

static bool combine(const call *self)
{
    double *cells = self->result->cells;
    if (!repeat(self) || pf_attribute_find(self->node, "axis") ||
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

static bool choose(const call *self)
{
    const double *conditions = spread(self, 0);
    const double *yes = spread(self, 1);
    const double *no = spread(self, 2);
    for (size_t i = 0; conditions && yes && no && i < self->result->count; i++)
        self->result->cells[i] = conditions[i] != 0 ? yes[i] : no[i];
    return conditions && yes && no;
}

/* With one scale for the whole tensor. */
static bool dequantize(const call *self)
{
    const pf_array *scale = input(self, 1), *zero = input(self, 2);
    if (scale->count != 1 || (zero && zero->count != 1) || !copy(self))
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

static const operation operations[] = {
    {"Identity", 1, .run = copy},
    {"Cast", 1, .run = copy},
    {"CastLike", 1, .run = copy},
    {"Reshape", 1, .run = copy},
    {"Flatten", 1, .run = copy},
    {"Squeeze", 1, .run = copy},
    {"Unsqueeze", 1, .run = copy},
    {"Expand", 1, .run = repeat},
    {"Tile", 1, .run = repeat},
    {"Resize", 1, .run = resize},
    {"Transpose", 1, .run = transpose},
    {"Slice", 1, .run = slice},
    {"Gather", 2, .run = gather},
    {"GatherND", 2, .run = gather_rows},
    {"ScatterND", 3, .run = scatter_rows},
    {"Concat", 1, .run = concat},
    {"Where", 3, .run = choose},
    {"DequantizeLinear", 2, .run = dequantize},
    {"Range", 3, .run = range},
    {"CumSum", 2, .run = accumulate, .is_formula = true},
    {"MatMul", 2, .run = multiply, .is_formula = true},
    {"Sin", 1, .run = map, .is_formula = true, .unary = sin},
    {"Cos", 1, .run = map, .is_formula = true, .unary = cos},
    {"Exp", 1, .run = map, .is_formula = true, .unary = exp},
    {"Log", 1, .run = map, .is_formula = true, .unary = log},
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

static const operation *operation_of(const Onnx__NodeProto *node)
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
    call self = {node, inputs, result, NULL, operation_of(node)};
    for (size_t slot = 0; self.operation && slot < self.operation->inputs; slot++)
        if (!input(&self, slot))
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
