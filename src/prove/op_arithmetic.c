/* Operators that work cell by cell. */
#include <float.h>
#include <math.h>

#include "prove/evaluator.h"

typedef enum operation {
    ADD,
    SUB,
    MUL,
    DIV,
    MAX,
    WHERE,
    /* The input's values can pass through those above, but through none below. */
    MIN,
    MOD,
    POW,
    NEG,
    RECIPROCAL,
    EXP,
    FLOOR,
    CEIL,
    CLIP,
    CAST,
    /* These give booleans. */
    LESS,
    LESS_OR_EQUAL,
    GREATER,
    GREATER_OR_EQUAL,
    EQUAL,
    NOT,
    AND,
    OR,
} operation;

#define FLOAT16_OVERFLOW 65520.0

static double cast(int32_t element, double value)
{
    if (element == PF_BOOL)
        return value != 0;
    if (element == PF_FLOAT16 && fabs(value) >= FLOAT16_OVERFLOW)
        return copysign(INFINITY, value);
    if (element == PF_FLOAT && fabs(value) <= FLT_MAX)
        return (float)value;
    return !element || pf_element_is_real(element) ? value : trunc(value);
}

static double modulo(const pf_operation *step, double left, double right)
{
    double rest = fmod(left, right);
    bool as_divisor = !pf_attribute_int(step->node, "fmod", 0);
    return as_divisor && rest != 0 && (rest < 0) != (right < 0) ? rest + right : rest;
}

static double unary(const pf_operation *step, double value)
{
    switch (step->rule->variant) {
    case NEG:
        return -value;
    case RECIPROCAL:
        return 1 / value;
    case EXP:
        return exp(value);
    case FLOOR:
        return floor(value);
    case CEIL:
        return ceil(value);
    case NOT:
        return value == 0;
    case CLIP:
        return fmin(fmax(value, step->as.bounds.low), step->as.bounds.high);
    default:
        return value;
    }
}

static double binary(const pf_operation *step, double left, double right)
{
    switch (step->rule->variant) {
    case ADD:
        return left + right;
    case SUB:
        return left - right;
    case MUL:
    case AND:
        return left * right;
    case DIV:
        return left / right;
    case MAX:
    case OR:
        return fmax(left, right);
    case MIN:
        return fmin(left, right);
    case MOD:
        return modulo(step, left, right);
    case POW:
        return pow(left, right);
    case LESS:
        return left < right;
    case LESS_OR_EQUAL:
        return left <= right;
    case GREATER:
        return left > right;
    case GREATER_OR_EQUAL:
        return left >= right;
    default:
        return left == right;
    }
}

static size_t operand_count(const pf_operation *step)
{
    return step->input_count < step->rule->operands ? step->input_count : step->rule->operands;
}

static bool operand_number(pf_evaluator *evaluator, const pf_operation *step, size_t slot,
                           const pf_demand *cell, double *value)
{
    const pf_operation *operand = step->inputs[slot];
    *value = operand->value;
    if (operand->uniform)
        return true;
    pf_demand inner = pf_request_of_operand(step, operand, cell);
    return pf_number(evaluator, operand, &inner.box, value);
}

/* `cell` is not read if all operands are uniform. */
static bool compute(pf_evaluator *evaluator, const pf_operation *step, const pf_demand *cell,
                    double *value)
{
    if (!operand_number(evaluator, step, 0, cell, value))
        return false;
    if (step->rule->variant == WHERE)
        return operand_number(evaluator, step, *value != 0 ? 1 : 2, cell, value);
    *value = unary(step, *value);
    for (size_t i = 1; i < operand_count(step); i++) {
        double right;
        if (!operand_number(evaluator, step, i, cell, &right))
            return false;
        *value = binary(step, *value, right);
    }
    *value = cast(step->element, *value);
    return true;
}

static bool is_all(const pf_operation *step, double value)
{
    return step->uniform && step->value == value && !step->lost;
}

/* A sum or maximum of shifts of one tensor along one dimension is still a product. */
static bool joins_shifts(pf_operation *step)
{
    const pf_operation *first = step->inputs[0];
    for (size_t i = 0; i < step->input_count; i++) {
        const pf_operation *operand = step->inputs[i];
        if (!operand->base || operand->base != first->base || operand->shifted != first->shifted)
            return false;
    }
    step->base = first->base;
    step->shifted = first->shifted;
    step->shifts = first->shifts;
    step->beyond = first->beyond;
    for (size_t i = 1; i < step->input_count && step->shifts.count > 0; i++) {
        const pf_operation *operand = step->inputs[i];
        pf_range *shifts = &step->shifts;
        if (shifts->count == 1)
            shifts->step = pf_max(operand->shifts.first - shifts->first, 1);
        bool continues = operand->shifts.count == 1 && operand->beyond == first->beyond &&
                         operand->shifts.first == pf_range_at(*shifts, shifts->count) &&
                         operand->dims[step->shifted].size == first->dims[step->shifted].size;
        shifts->count = continues && step->rule->variant == MAX ? shifts->count + 1 : 0;
    }
    return true;
}

/* Max(x, x) keeps a runtime from fusing the nodes on both sides of it. */
static bool is_identity(const pf_operation *step)
{
    operation op = step->rule->variant;
    for (size_t i = 1; i < step->input_count; i++)
        if (step->inputs[i] != step->inputs[0])
            return false;
    return op == MAX || op == MIN;
}

/* Decides whether the cells are still sums or maxima of input cells, and products. */
static bool classify(pf_evaluator *evaluator, pf_operation *step)
{
    operation op = step->rule->variant;
    size_t symbolic = 0, uniform = 0;
    for (size_t i = 0; i < operand_count(step); i++) {
        symbolic += step->inputs[i]->symbolic;
        uniform += step->inputs[i]->uniform;
    }
    step->uniform = uniform == operand_count(step);
    if (step->uniform)
        return compute(evaluator, step, &(pf_demand){0}, &step->value);

    if (is_identity(step))
        return true;

    bool integers = step->element && !pf_element_is_real(step->element);
    bool linear = op <= WHERE && (op == MAX || op == WHERE || !integers) &&
                  !(op == MUL && symbolic > 1) && !(op == DIV && step->inputs[1]->symbolic) &&
                  !(op == WHERE && step->inputs[0]->symbolic);
    if (symbolic > 0 && !linear && !step->by_example)
        step->by_example = step->node;
    bool factors = !integers && (op == MUL || op == DIV || op == RECIPROCAL || op == CAST);
    step->tangled |= !factors && !((op == ADD || op == MAX) && joins_shifts(step));
    return true;
}

static bool shape_cellwise(pf_evaluator *evaluator, pf_operation *step)
{
    operation op = step->rule->variant;
    const pf_operation *typed = step->inputs[op == WHERE];
    step->element = op >= LESS ? PF_BOOL : typed->element;
    for (size_t i = 1; i < operand_count(step); i++) {
        const pf_operation *operand = step->inputs[i];
        if (op != POW && operand->element && typed->element && operand->element != typed->element)
            return pf_refute(evaluator, step->node, "has inputs of different types");
        if (!pf_operation_broadcast(evaluator, step, operand->dims, operand->rank))
            return false;
    }
    if (op == POW && is_all(step->inputs[1], 0))
        return pf_make_uniform(step, 1);
    if (op == MUL && (is_all(step->inputs[0], 0) || is_all(step->inputs[1], 0)))
        return pf_make_uniform(step, 0);
    return classify(evaluator, step);
}

static bool shape_clip(pf_evaluator *evaluator, pf_operation *step)
{
    double *low = &step->as.bounds.low, *high = &step->as.bounds.high;
    *low = pf_attribute_float(step->node, "min", -INFINITY);
    *high = pf_attribute_float(step->node, "max", INFINITY);
    if (!pf_read_scalar(evaluator, step, 1, low) || !pf_read_scalar(evaluator, step, 2, high))
        return false;
    return *low >= *high ? pf_make_uniform(step, *high) : classify(evaluator, step);
}

/* With a slope of 1 it is the identity, as is a maximum of one tensor. */
static bool shape_leaky_relu(pf_evaluator *evaluator, pf_operation *step)
{
    return pf_attribute_float(step->node, "alpha", 0) == 1
               ? classify(evaluator, step)
               : pf_give_up(evaluator, step->node, "has a slope that the proof cannot follow");
}

/* Whether `to` holds every value of `from`. */
static bool widens(int32_t from, int32_t to)
{
    if (!from) /* unknown */
        return !to || to == PF_DOUBLE;
    return from == to ||
           (pf_element_size(to) > pf_element_size(from) &&
            (pf_element_is_real(to) || to == PF_INT16 || to == PF_INT32 || to == PF_INT64) &&
            (pf_element_is_real(to) || !pf_element_is_real(from)));
}

static bool shape_cast(pf_evaluator *evaluator, pf_operation *step)
{
    const pf_operation *operand = step->inputs[0], *like = step->inputs[step->input_count - 1];
    step->element = (int32_t)pf_attribute_int(step->node, "to", like->element);
    /* The pool's own type is as exact as its result has to be. */
    int32_t own = evaluator->input->element;
    if (operand->symbolic &&
        (widens(own, step->element) || widens(operand->element, step->element)))
        return true;
    return classify(evaluator, step);
}

/* Twice the relative error of rounding to the type. */
static double rounding(int32_t element)
{
    return element == PF_FLOAT16    ? 0x1p-10
           : element == PF_BFLOAT16 ? 0x1p-7
           : element == PF_DOUBLE   ? DBL_EPSILON
                                    : FLT_EPSILON;
}

/* Passes a request on to the symbolic operands, where the operand at `slot` is `number`. */
static bool pass_run(pf_evaluator *evaluator, const pf_operation *step, size_t slot, double number,
                     const pf_demand *request, pf_tally *tally)
{
    operation op = step->rule->variant;
    const pf_operation *operand = step->inputs[op != WHERE ? 1 - slot : number != 0 ? 1 : 2];
    pf_demand inner = pf_request_of_operand(step, operand, request);
    if (op == MUL || op == DIV) {
        inner.weight = op == MUL ? inner.weight * number : inner.weight / number;
        inner.slack += rounding(step->element);
    } else if (op != WHERE) {
        inner.offset += (op == SUB && slot == 1 ? -number : number) * inner.weight;
        inner.weight *= op == SUB && slot == 0 ? -1 : 1;
    }
    return pf_collect(evaluator, operand, &inner, tally);
}

/* Cuts the box into runs over which the operand at `slot`, a plain number, stays the same. */
static bool collect_runs(pf_evaluator *evaluator, const pf_operation *step, size_t slot,
                         const pf_demand *request, pf_tally *tally)
{
    const pf_operation *numbers = step->inputs[slot];
    size_t added = step->rank - numbers->rank, walked = step->rank;
    for (size_t i = added; !numbers->uniform && i < step->rank; i++) {
        if (request->box.along[i].count == 1 || numbers->dims[i - added].size == 1)
            continue;
        if (walked < step->rank)
            return pf_collect_each(evaluator, step, request, walked, tally);
        walked = i;
    }
    double number = 0, next = 0;
    if (walked == step->rank)
        return operand_number(evaluator, step, slot, request, &number) &&
               pass_run(evaluator, step, slot, number, request, tally);

    const pf_range whole = request->box.along[walked];
    pf_demand part = *request;
    for (int64_t i = 0, start = 0; i <= whole.count; i++) {
        part.box.along[walked] = pf_range_one(pf_range_at(whole, i));
        if (i < whole.count && !operand_number(evaluator, step, slot, &part, &next))
            return false;
        if (i > 0 && (i == whole.count || next != number)) {
            part.box.along[walked] = (pf_range){pf_range_at(whole, start), whole.step, i - start};
            if (!pass_run(evaluator, step, slot, number, &part, tally))
                return false;
            start = i;
        }
        number = next;
    }
    return true;
}

/* A sum within a sum, or a maximum within a maximum. */
static bool collect_operands(pf_evaluator *evaluator, const pf_operation *step,
                             const pf_demand *request, pf_tally *tally)
{
    operation op = step->rule->variant;
    if (op == MAX ? tally->kind != PF_MAX || request->weight < 0 : tally->kind != PF_AVERAGE)
        return pf_give_up(evaluator, step->node, "joins cells in another way than the pool does");
    if (step->base && step->shifts.count > 0 && request->box.along[step->shifted].count == 1) {
        pf_demand taps = *request;
        taps.box.along[step->shifted] =
            pf_range_map(step->shifts, request->box.along[step->shifted].first, 1);
        return pf_collect_padded(evaluator, step->base, &taps, step->beyond, tally);
    }
    for (size_t i = 0; i < step->input_count; i++) {
        pf_demand inner = pf_request_of_operand(step, step->inputs[i], request);
        inner.offset = op == MAX || i == 0 ? inner.offset : 0;
        inner.weight *= op == SUB && i == 1 ? -1 : 1;
        if (!pf_collect(evaluator, step->inputs[i], &inner, tally))
            return false;
    }
    return true;
}

static bool collect_cellwise(pf_evaluator *evaluator, const pf_operation *step,
                             const pf_demand *request, pf_tally *tally)
{
    if (is_identity(step))
        return pf_collect(evaluator, step->inputs[0], request, tally);
    operation op = step->rule->variant;
    size_t dim = pf_first_long_dim(&request->box, step->rank);
    if (!step->symbolic || (tally->numeric && dim == step->rank)) {
        if (dim < step->rank)
            return pf_collect_each(evaluator, step, request, dim, tally);
        double value;
        return compute(evaluator, step, request, &value) &&
               pf_collect_number(request, 1, value, tally);
    }
    if (op == CAST)
        return pf_collect(evaluator, step->inputs[0], request, tally);
    if (op == WHERE)
        return collect_runs(evaluator, step, 0, request, tally);
    if (op != MAX && step->input_count == 2 &&
        step->inputs[0]->symbolic != step->inputs[1]->symbolic)
        return collect_runs(evaluator, step, step->inputs[0]->symbolic, request, tally);
    return collect_operands(evaluator, step, request, tally);
}

#define CELLWISE(op_type, inputs, op)                                 \
    {                                                                 \
        op_type, inputs, inputs, shape_cellwise, collect_cellwise, op \
    }

const pf_semantics pf_arithmetic_rules[] = {
    CELLWISE("Mul", 2, MUL),
    CELLWISE("Div", 2, DIV),
    CELLWISE("Add", 2, ADD),
    CELLWISE("Sub", 2, SUB),
    CELLWISE("Mod", 2, MOD),
    CELLWISE("Pow", 2, POW),
    CELLWISE("Neg", 1, NEG),
    CELLWISE("Reciprocal", 1, RECIPROCAL),
    CELLWISE("Exp", 1, EXP),
    CELLWISE("Floor", 1, FLOOR),
    CELLWISE("Ceil", 1, CEIL),
    CELLWISE("Where", 3, WHERE),
    CELLWISE("Less", 2, LESS),
    CELLWISE("LessOrEqual", 2, LESS_OR_EQUAL),
    CELLWISE("Greater", 2, GREATER),
    CELLWISE("GreaterOrEqual", 2, GREATER_OR_EQUAL),
    CELLWISE("Equal", 2, EQUAL),
    CELLWISE("Not", 1, NOT),
    CELLWISE("And", 2, AND),
    CELLWISE("Or", 2, OR),
    {"Max", 1, PF_ALL_OPERANDS, shape_cellwise, collect_cellwise, MAX},
    {"Min", 1, PF_ALL_OPERANDS, shape_cellwise, collect_cellwise, MIN},
    {"Sum", 1, PF_ALL_OPERANDS, shape_cellwise, collect_cellwise, ADD},
    {"Clip", 1, 1, shape_clip, collect_cellwise, CLIP},
    {"LeakyRelu", 1, 1, shape_leaky_relu, collect_cellwise, MAX},
    {"Cast", 1, 1, shape_cast, collect_cellwise, CAST},
    {"CastLike", 2, 1, shape_cast, collect_cellwise, CAST},
    {"Identity", 1, 1, shape_cast, collect_cellwise, CAST},
    {0},
};
