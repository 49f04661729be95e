#include "target/windows.h"

#include <math.h>

#include "base/checked.h"
#include "op/read.h"
#include "shape/infer.h"
#include "target/operand.h"

enum {
    MAX_SLICES = 8 /* in a row, that are seen past */
};

void pf_describe_fill(const pf_node *pad, pf_datum *facts, pf_arena *arena)
{
    static const char *const names[] = {[PF_FILL_NONE] = "computed",
                                        [PF_FILL_ZERO] = "zero",
                                        [PF_FILL_NEGATIVE_ZERO] = "negative-zero",
                                        [PF_FILL_LOWEST] = "lowest",
                                        [PF_FILL_OTHER] = "positive",
                                        [PF_FILL_EDGE] = "edge"};
    double value;
    facts[PF_FACT_FILL].word = "none";
    if (!pf_node_is(pad, "Pad"))
        return;
    pf_fill fill = pf_fill_of(pad, arena, &value);
    facts[PF_FACT_FILL].word = fill == PF_FILL_OTHER && value < 0 ? "negative" : names[fill];
    facts[PF_FACT_INFINITE_FILL].number = isinf(value) != 0;
}

static bool is_cut_from_dequantized(const pf_value *value)
{
    for (int i = 0; value && i < MAX_SLICES && pf_node_is(value->producer, "Slice"); i++)
        value = pf_node_input(value->producer, 0);
    return value && pf_node_is(value->producer, "DequantizeLinear");
}

static void note_pads(int64_t begin, int64_t end, pf_datum *facts)
{
    facts[PF_FACT_BEGIN_PADS].number |= begin != 0;
    facts[PF_FACT_LARGEST_PAD].number =
        pf_max(facts[PF_FACT_LARGEST_PAD].number, pf_max(begin, end));
}

void pf_describe_pad(const pf_node *node, pf_datum *facts, pf_arena *arena)
{
    int64_t rank = pf_value_rank(pf_node_input(node, 0));
    facts[PF_FACT_QUANTIZED].number = is_cut_from_dequantized(pf_node_input(node, 0));
    pf_pad pad;
    if (rank < 1 || !pf_read_pad(node, (size_t)rank, arena, &pad))
        return;
    const int64_t *begins = pad.amounts, *ends = pad.amounts + rank;
    for (int64_t i = 0; i < rank; i++) {
        bool is_padded = begins[i] != 0 || ends[i] != 0;
        facts[PF_FACT_PADDED].number |= is_padded;
        facts[PF_FACT_CROPS].number |= begins[i] < 0 || ends[i] < 0;
        facts[PF_FACT_PADS_CHANNELS].number |= is_padded && i < 2;
        facts[PF_FACT_UNEVEN_PADS].number |= begins[i] != ends[i];
        note_pads(begins[i], ends[i], facts);
    }
    facts[PF_FACT_PAD_LEFT].number = begins[rank - 1];
    facts[PF_FACT_PAD_RIGHT].number = ends[rank - 1];
}

static bool is_shifted(const pf_value *zero_point, pf_arena *arena)
{
    double scalar;
    return zero_point && !(pf_value_scalar(zero_point, arena, &scalar) && scalar == 0);
}

/* Runtimes fuse a pool between DequantizeLinear and QuantizeLinear into one of integers. */
static void describe_quantization(const pf_pool_view *view, const pf_node *source,
                                  const pf_node *reader, pf_arena *arena)
{
    const pf_node *node = view->node;
    bool is_own = view->op == PF_OP_QLINEAR_AVERAGE_POOL;
    if (!is_own &&
        !(pf_node_is(source, "DequantizeLinear") && pf_node_is(reader, "QuantizeLinear")))
        return;
    view->facts[PF_FACT_QUANTIZED].number = true;
    view->facts[PF_FACT_ZERO_POINT].number =
        is_shifted(pf_node_input(is_own ? node : source, 2), arena) ||
        is_shifted(pf_node_input(node, 4), arena);
}

/* The average that an operand comes from, past one Slice or DequantizeLinear. NULL if none. */
static const pf_node *average_behind(const pf_value *operand, pf_intent *windows)
{
    const pf_node *node = operand ? operand->producer : NULL;
    if (pf_node_is(node, "Slice") || pf_node_is(node, "DequantizeLinear"))
        node = pf_node_input(node, 0) ? node->inputs[0]->producer : NULL;
    pf_error unused;
    bool is_pool = node && pf_operator_of(node->proto) != PF_OP_NONE &&
                   pf_intent_read(node->proto, windows, &unused) == PF_READ;
    return is_pool && windows->kind == PF_AVERAGE ? node : NULL;
}

/* In a quotient of two averages over like windows, it does not matter what each divides by. */
static bool divisor_cancels(const pf_node *node, const pf_node *reader, pf_arena *arena)
{
    if (pf_node_is(reader, "Slice") || pf_node_is(reader, "DequantizeLinear"))
        reader = pf_reader_of(pf_node_output(reader, 0), arena);
    if (!pf_node_is(reader, "Div"))
        return false;
    pf_intent above, below;
    const pf_node *dividend = average_behind(pf_node_input(reader, 0), &above);
    const pf_node *divisor = average_behind(pf_node_input(reader, 1), &below);
    bool cancels =
        dividend && divisor && (node == dividend || node == divisor) && above.rank == below.rank;
    for (size_t i = 0; cancels && i < above.rank; i++)
        cancels = above.axes[i].kernel == below.axes[i].kernel &&
                  above.axes[i].stride == below.axes[i].stride;
    return cancels;
}

/* Whether ceil_mode lets the last window pass the end pad, at some size that the axis can have. */
static bool overhangs(const pf_pool_view *view, size_t axis)
{
    const pf_intent *pool = view->attributes;
    const pf_margins *front = &view->front->margins;
    int64_t cells = view->operand->sizes[axis], end = pool->axes[axis].pad_end;
    if (!pool->ceil_mode || pf_intent_pads_same(pool))
        return false;
    if (cells == PF_DYNAMIC)
        return pf_floor_end_pad(pool, axis) > end;
    return pf_overhang(pool, axis, front->begin[axis] + cells + front->end[axis]) > end;
}

/* A 1-D pool counts as one of height 1. */
static void describe_last_axes(const pf_intent *pool, pf_datum *facts)
{
    const pf_axis *across = &pool->axes[pool->rank - 1];
    const pf_axis *down = pool->rank > 1 ? across - 1 : &(pf_axis){.kernel = 1, .stride = 1};
    facts[PF_FACT_KERNEL_HEIGHT].number = down->kernel;
    facts[PF_FACT_KERNEL_WIDTH].number = across->kernel;
    facts[PF_FACT_STRIDE_HEIGHT].number = down->stride;
    facts[PF_FACT_STRIDE_WIDTH].number = across->stride;
    facts[PF_FACT_PAD_LEFT].number = across->pad_begin;
    facts[PF_FACT_PAD_RIGHT].number = across->pad_end;
}

static void describe_all_axes(const pf_intent *pool, pf_datum *facts)
{
    facts[PF_FACT_SQUARE_KERNEL].number = facts[PF_FACT_EQUAL_STRIDES].number =
        facts[PF_FACT_EQUAL_PADS].number = true;
    facts[PF_FACT_SMALLEST_KERNEL].number = PF_MAX_EXTENT;
    for (const pf_axis *axis = pool->axes; axis < pool->axes + pool->rank; axis++) {
        facts[PF_FACT_SMALLEST_KERNEL].number =
            pf_min(facts[PF_FACT_SMALLEST_KERNEL].number, axis->kernel);
        facts[PF_FACT_EVEN_KERNEL].number |= axis->kernel % 2 == 0;
        facts[PF_FACT_SQUARE_KERNEL].number &= axis->kernel == pool->axes[0].kernel;
        facts[PF_FACT_EQUAL_STRIDES].number &= axis->stride == pool->axes[0].stride;
        facts[PF_FACT_EQUAL_PADS].number &=
            axis->pad_begin == pool->axes[0].pad_begin && axis->pad_end == pool->axes[0].pad_end;
        facts[PF_FACT_SKIPS_CELLS].number |= axis->stride > axis->kernel;
        facts[PF_FACT_PAD_OVER_HALF].number |=
            pf_max(axis->pad_begin, axis->pad_end) > axis->kernel / 2;
        note_pads(axis->pad_begin, axis->pad_end, facts);
    }
}

static void describe_windows(const pf_pool_view *view, bool any_size, pf_arena *arena)
{
    static const char *const auto_pads[] = {"none", "valid", "same_upper", "same_lower"};
    static const char *const orders[] = {"none", "row_major", "column_major"};
    const pf_intent *pool = view->attributes;
    pf_operand *operand = view->operand;
    pf_datum *facts = view->facts;
    *view->front = pf_front_pad_of(view->node->inputs[0], pool->rank,
                                   pf_operator_channels_last(view->node->proto), arena, operand);
    facts[PF_FACT_DYNAMIC].number = false;
    for (size_t i = 0; i < pool->rank; i++) {
        facts[PF_FACT_DYNAMIC].number |= operand->sizes[i] == PF_DYNAMIC;
        operand->sizes[i] = any_size || operand->sizes[i] < 1 ? PF_DYNAMIC : operand->sizes[i];
        facts[PF_FACT_SMALL_INPUT].number |=
            operand->sizes[i] != PF_DYNAMIC && operand->sizes[i] < pf_axis_span(&pool->axes[i]);
        facts[PF_FACT_OVERHANG].number |= overhangs(view, i);
    }
    describe_last_axes(pool, facts);
    describe_all_axes(pool, facts);
    facts[PF_FACT_CEIL_MODE].number = pool->ceil_mode;
    facts[PF_FACT_COUNT_INCLUDE_PAD].number = pool->count_include_pad;
    facts[PF_FACT_PADDED].number = pf_intent_has_pads(pool);
    facts[PF_FACT_UNEVEN_PADS].number = pf_intent_has_uneven_pads(pool);
    facts[PF_FACT_DILATED].number = pf_intent_is_dilated(pool);
    facts[PF_FACT_AUTO_PAD].word = auto_pads[pool->auto_pad];
    facts[PF_FACT_INDICES].word = orders[pool->indices];
}

void pf_describe_pool(const pf_pool_view *view, bool any_size, const pf_node *source,
                      const pf_node *reader, pf_arena *arena)
{
    describe_windows(view, any_size, arena);
    describe_quantization(view, source, reader, arena);
    view->facts[PF_FACT_DIVISOR_CANCELS].number = divisor_cancels(view->node, reader, arena);
}
