/* Quantizing and dequantizing, as affine maps. */
#include <math.h>

#include "prove/evaluator.h"

enum {
    TO_REALS,
    TO_INTEGERS
};

/* Quantizing counts as exact: the pool that is replaced rounds in the same place. */
static bool shape_affine(pf_evaluator *evaluator, pf_operation *step)
{
    double scale = 1, zero = 0;
    if (!pf_read_scalar(evaluator, step, 1, &scale) || !pf_read_scalar(evaluator, step, 2, &zero))
        return false;
    bool quantizes = step->rule->variant == TO_INTEGERS;
    if (quantizes && step->symbolic && !evaluator->quantized)
        return pf_give_up(evaluator, step->node, "rounds values that were not rounded before");
    step->as.affine.scale = quantizes ? 1 / scale : scale;
    step->as.affine.offset = quantizes ? zero : -zero * scale;
    const pf_operation *typed = pf_operation_input(step, quantizes ? 2 : 1);
    step->element = typed ? typed->element : PF_UNDEFINED;
    step->uniform = step->inputs[0]->uniform;
    step->value = step->inputs[0]->value * step->as.affine.scale + step->as.affine.offset;
    step->tangled |= !step->symbolic && !step->uniform && zero != 0;
    return true;
}

static bool collect_affine(pf_evaluator *evaluator, const pf_operation *step,
                           const pf_demand *request, pf_tally *tally)
{
    pf_demand inner = *request;
    inner.weight *= step->as.affine.scale;
    inner.offset += request->weight * step->as.affine.offset;
    /* A zero point that is added and taken away again leaves only the error of doubles. */
    if (fabs(inner.offset) < fabs(request->offset) * 0x1p-40)
        inner.offset = 0;
    return pf_collect(evaluator, step->inputs[0], &inner, tally);
}

const pf_semantics pf_quantize_rule = {"QuantizeLinear", 2,          1, shape_affine,
                                       collect_affine,   TO_INTEGERS};
const pf_semantics pf_dequantize_rule = {"DequantizeLinear", 2,       1, shape_affine,
                                         collect_affine,     TO_REALS};
