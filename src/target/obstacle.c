#include "target/obstacle.h"

#include "io/tensor.h"

typedef struct rule {
    pf_quirk quirk;
    bool applies;
    pf_outcome outcome;
    pf_cause cause;
} rule;

#define REFUSED PF_REFUSED, PF_CAUSE_UNSUPPORTED
#define LARGE_PAD PF_REFUSED, PF_CAUSE_LARGE_PAD
#define MISCOMPUTED PF_WRONG_VALUES, PF_CAUSE_UNSUPPORTED
#define WRONG_CELLS PF_WRONG_VALUES, PF_CAUSE_MISREAD_PADS
#define WRONG_INDICES PF_WRONG_VALUES, PF_CAUSE_INDICES

static pf_obstacle first_obstacle(pf_quirks quirks, const rule *rules, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (rules[i].applies && pf_has(quirks, rules[i].quirk))
            return (pf_obstacle){rules[i].outcome, rules[i].cause, rules[i].quirk};
    return (pf_obstacle){.outcome = PF_RIGHT};
}

static bool has_large_pad(const pf_intent *pool, bool against_span)
{
    for (size_t i = 0; i < pool->rank; i++) {
        const pf_axis *axis = &pool->axes[i];
        int64_t limit = against_span ? pf_axis_span(axis) : axis->kernel;
        if (axis->pad_begin >= limit || axis->pad_end >= limit)
            return true;
    }
    return false;
}

static bool is_integer(int32_t element)
{
    return element == PF_INT8 || element == PF_UINT8;
}

/* A quantized average is padded with its zero point. */
static bool has_negative_integer_fill(const pf_pool_use *use)
{
    pf_fill fill = use->front.fill;
    return use->operand.element == PF_INT8 &&
           (fill == PF_FILL_LOWEST ||
            (fill == PF_FILL_OTHER && (use->operand.below_zero || use->attributes.kind == PF_MAX)));
}

/* The type that the pool node itself reads. */
static int32_t element_of(const pf_pool_use *use)
{
    return use->dequantized ? PF_FLOAT : use->operand.element;
}

static pf_obstacle missing_kernel(const pf_view *view, const pf_model_facts *facts,
                                  const pf_pool_use *use)
{
    int32_t element = element_of(use);
    bool is_max = view->pool.kind == PF_MAX, is_lp = view->pool.kind == PF_LP;
    bool padded = use->front.fill != PF_FILL_NONE;
    bool new_at_19 = use->op == PF_OP_AVERAGE_POOL || padded;
    const rule rules[] = {
        {PF_NO_LP_POOL, is_lp, REFUSED},
        {PF_NO_LP_POOL_IN_3D, is_lp && view->pool.rank == 3, REFUSED},
        {PF_NO_QLINEAR_AVERAGE_POOL, use->op == PF_OP_QLINEAR_AVERAGE_POOL, REFUSED},
        {PF_NO_NHWC_MAX_POOL, use->op == PF_OP_NHWC_MAX_POOL, REFUSED},
        {PF_NO_OLD_POOLS, (is_max && facts->opset < 12) || (is_lp && facts->opset < 18), REFUSED},
        {PF_NO_OPSET_19_KERNELS, facts->opset == 19 && new_at_19, REFUSED},
        {PF_NO_FLOAT16, element == PF_FLOAT16, REFUSED},
        {PF_NO_BFLOAT16, element == PF_BFLOAT16, REFUSED},
        {PF_NO_DOUBLE, element == PF_DOUBLE, REFUSED},
        {PF_NO_DOUBLE_AVERAGE, !is_max && element == PF_DOUBLE, REFUSED},
        {PF_MAX_ONLY_OF_FLOATS, is_max && (is_integer(element) || element == PF_DOUBLE), REFUSED},
        {PF_NO_DOUBLE_CONSTANTS, padded && element == PF_DOUBLE && facts->opset >= 11, REFUSED},
        {PF_EDGE_PAD_ONLY_IN_2D, use->front.fill == PF_FILL_EDGE && view->pool.rank != 2, REFUSED},
    };
    return first_obstacle(view->quirks, rules, PF_COUNT(rules));
}

static pf_obstacle refused_attribute(const pf_view *view, const pf_pool_use *use)
{
    const pf_intent *pool = &view->pool;
    bool is_max = pool->kind == PF_MAX, same = pf_intent_pads_same(pool);
    bool dynamic = pf_operand_is_dynamic(&use->operand, pool->rank);
    bool indices = pool->indices != PF_INDICES_NONE, uneven = pf_has_uneven_pads(pool);
    bool uncounted = pool->kind == PF_AVERAGE && !pool->count_include_pad;
    const rule rules[] = {
        {PF_NO_DILATIONS, pf_intent_is_dilated(pool), REFUSED},
        {PF_NO_UNEVEN_AVERAGE, !is_max && uneven, REFUSED},
        {PF_NO_DYNAMIC_UNEVEN_MAX, is_max && dynamic && uneven, REFUSED},
        {PF_NO_INDICES, indices, REFUSED},
        {PF_INDICES_ONLY_IN_2D, indices && pool->rank != 2, REFUSED},
        {PF_NO_SAME_IN_1D, same && pool->rank == 1, REFUSED},
        {PF_NO_AUTO_PAD_IN_3D, pool->auto_pad != PF_PAD_EXPLICIT && pool->rank == 3, REFUSED},
        {PF_NO_DYNAMIC_SAME, same && dynamic, REFUSED},
        {PF_NO_LARGE_PAD, has_large_pad(&use->attributes, false), LARGE_PAD},
        {PF_NO_LARGE_PAD, has_large_pad(pool, false), PF_REFUSED, PF_CAUSE_FUSED_PAD},
        {PF_NO_LARGE_UNCOUNTED_PAD, uncounted && has_large_pad(pool, true), LARGE_PAD},
    };
    return first_obstacle(view->quirks, rules, PF_COUNT(rules));
}

static pf_obstacle wrong_cells(const pf_view *view, const pf_model_facts *facts,
                               const pf_pool_use *use)
{
    const pf_intent *pool = &view->pool;
    const pf_operand *operand = &use->operand;
    bool pads_input = use->front.fill != PF_FILL_NONE && operand->is_input;
    bool not_zero = use->front.fill == PF_FILL_LOWEST || use->front.fill == PF_FILL_OTHER;
    bool counts_pads = pool->count_include_pad && pf_intent_has_pads(pool);
    bool shifted_qlinear = operand->shifted && use->op == PF_OP_QLINEAR_AVERAGE_POOL;
    const rule rules[] = {
        {PF_GARBLES_INTEGER_PAD, not_zero && is_integer(operand->element), WRONG_CELLS},
        {PF_GARBLES_PAD_OF_INTEGER_INPUT, pads_input && is_integer(element_of(use)), WRONG_CELLS},
        {PF_NO_NEGATIVE_FILL, has_negative_integer_fill(use), WRONG_CELLS},
        {PF_IGNORES_PAD_ATTRIBUTE, facts->opset < 11 && not_zero, WRONG_CELLS},
        {PF_PADS_WITH_RAW_ZERO, operand->shifted && counts_pads, PF_WRONG_VALUES, PF_CAUSE_DIVISOR},
        {PF_QLINEAR_MISREADS_ZERO_POINT, shifted_qlinear, WRONG_CELLS},
        {PF_QLINEAR_MISREADS_UINT8_ZERO_POINT, shifted_qlinear && operand->element == PF_UINT8,
         WRONG_CELLS},
        {PF_GARBLES_SAME, pf_intent_pads_same(pool), WRONG_CELLS},
        {PF_MIXES_BATCH_IN_3D, pool->rank == 3 && operand->batch != 1, WRONG_CELLS},
    };
    return first_obstacle(view->quirks, rules, PF_COUNT(rules));
}

static pf_obstacle wrong_indices(const pf_view *view, const pf_operand *operand)
{
    const pf_intent *pool = &view->pool;
    bool same = pf_intent_pads_same(pool), column_major = pool->indices == PF_INDICES_COLUMN_MAJOR;
    bool several_planes = operand->batch != 1 || operand->channels != 1;
    const rule rules[] = {
        {PF_GARBLES_INDICES, true, WRONG_INDICES},
        {PF_INDICES_RESTART, several_planes || pool->rank == 1, WRONG_INDICES},
        {PF_INDICES_RESTART_IN_BATCH, operand->batch != 1, WRONG_INDICES},
        {PF_MISREADS_STORAGE_ORDER, column_major && pool->rank > 1, WRONG_INDICES},
        {PF_INDICES_MISREAD_SAME, same, WRONG_INDICES},
        {PF_INDICES_MISREAD_DYNAMIC_SAME, same && pf_operand_is_dynamic(operand, pool->rank),
         WRONG_INDICES},
    };
    return first_obstacle(view->quirks, rules, PF_COUNT(rules));
}

pf_obstacle pf_pool_obstacle(const pf_view *view, const pf_model_facts *facts,
                             const pf_pool_use *use)
{
    pf_obstacle found = missing_kernel(view, facts, use);
    if (found.outcome == PF_RIGHT)
        found = refused_attribute(view, use);
    if (found.outcome == PF_RIGHT)
        found = wrong_cells(view, facts, use);
    if (found.outcome == PF_RIGHT && view->pool.indices != PF_INDICES_NONE)
        found = wrong_indices(view, &use->operand);
    return found;
}

static bool uses(const pf_usage *usage, const char *op_type)
{
    for (size_t i = 0; i < usage->operators.count; i++)
        if (pf_equal(usage->operators.items[i], op_type))
            return true;
    return false;
}

static bool stays_one_cell_wide(const pf_usage *usage)
{
    size_t last = usage->rank - 1;
    return usage->pools.count > 0 && usage->operand.sizes[last] == 1 &&
           usage->pools.items[0].operand.sizes[last] == 1;
}

static bool is_dynamic_batch_in_1d(const pf_usage *usage)
{
    return usage->rank == 1 && usage->operand.sizes[0] == PF_DYNAMIC && usage->operand.batch != 1;
}

/* Forms fill a Pad for MaxPool with minus infinity. */
static bool pads_for_maximum(const pf_usage *usage)
{
    if (usage->pools.count == 0)
        return false;
    const pf_pool_use *use = &usage->pools.items[0];
    return use->front.fill == PF_FILL_LOWEST ||
           (usage->form && use->attributes.kind == PF_MAX && uses(usage, "Pad"));
}

pf_obstacle pf_operator_obstacle(pf_quirks quirks, const pf_model_facts *facts,
                                 const pf_usage *usage)
{
    bool reduces =
        uses(usage, "ReduceMax") || uses(usage, "ReduceMean") || uses(usage, "ReduceSum");
    bool compares = uses(usage, "Less"); /* only adaptive forms do */
    const rule rules[] = {
        {PF_NO_OPSET_19_KERNELS, facts->opset == 19 && uses(usage, "Pad"), REFUSED},
        {PF_NO_DOUBLE_CONSTANTS,
         usage->operand.element == PF_DOUBLE &&
             (uses(usage, "Mul") || (uses(usage, "Pad") && facts->opset >= 11)),
         REFUSED},
        {PF_NO_DYNAMIC_MAX_IN_1D,
         is_dynamic_batch_in_1d(usage) && uses(usage, "Pad") && uses(usage, "Max"), REFUSED},
        {PF_NO_INFINITE_FILL, facts->opset >= 11 && pads_for_maximum(usage), REFUSED},
        {PF_NO_COMPUTED_DIVISORS_IN_3D,
         usage->rank == 3 && uses(usage, "Slice") && uses(usage, "Div"), REFUSED},
        {PF_NO_NARROW_MAX, stays_one_cell_wide(usage) && uses(usage, "Max"), REFUSED},
        {PF_NO_DYNAMIC_REDUCE, reduces && pf_operand_is_dynamic(&usage->operand, usage->rank),
         REFUSED},
        {PF_NO_FLOAT16, usage->operand.element == PF_FLOAT16 && uses(usage, "Cast"), REFUSED},
        {PF_NO_GATHER_ND, uses(usage, "GatherND"), REFUSED},
        {PF_NO_COMPUTED_GATHER, compares && uses(usage, "Shape"), REFUSED},
        {PF_NO_INTEGER_WHERE, compares, REFUSED},
        {PF_NO_TOP_K, uses(usage, "TopK"), REFUSED},
        {PF_NO_GLOBAL_POOL_IN_3D, usage->rank == 3 && pf_equal(usage->form, "global"), REFUSED},
        {PF_NO_REDUCE_MAX_18, facts->opset >= 18 && uses(usage, "ReduceMax"), MISCOMPUTED},
        {PF_NO_REDUCE_MEAN_18, facts->opset >= 18 && uses(usage, "ReduceMean"), MISCOMPUTED},
        {PF_GARBLES_COMPUTED_GATHER, compares, MISCOMPUTED},
    };
    return first_obstacle(quirks, rules, PF_COUNT(rules));
}
