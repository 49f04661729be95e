/* Adaptive pools whose windows are gathered into a dimension of their own, which is then reduced.
 * That needs no kernel, so it serves dynamic sizes. */
#include "form/adaptive.h"
#include "form/forms.h"

enum {
    MAX_TABULATED_PLANE = 1 << 16, /* with indices; the proof visits every cell of it */
};

typedef struct reducer {
    pf_lane lane;
    int32_t element;
    /* Not every runtime knows the newer ReduceMax and ReduceMean. TopK and ReduceSum stand in. */
    bool ranked;
} reducer;

static const char *squeeze(const pf_lane *lane, const char *what, const char *input)
{
    const char *role = pf_lane_role(lane, what);
    return pf_add_axes_node(lane->draft, "Squeeze", role, input, lane->dimension + 1, 1)->output[0];
}

/* Reduces the lane's own dimension or the taps that follow it. */
typedef enum reach {
    WHOLE_AXIS,
    TAPS,
    TAPS_KEPT_AS_ONE,
} reach;

static const char *reduce(const reducer *state, const char *op_type, const char *what,
                          const char *input, reach over)
{
    const pf_lane *lane = &state->lane;
    pf_patch *patch = &lane->draft->patch;
    size_t dimension = lane->dimension + (over != WHOLE_AXIS);
    if (state->ranked && pf_equal(op_type, "ReduceMax")) {
        const char *k = pf_patch_ints(patch, pf_lane_role(lane, "k"), &(int64_t){1}, 1);
        Onnx__NodeProto *top = PF_LANE_NODE(lane, "TopK", what, input, k);
        pf_attribute_set_int(patch->arena, top, "axis", (int64_t)dimension);
        pf_patch_set_output(patch, top, 1, pf_patch_name(patch, pf_lane_role(lane, "unused")));
        return over == TAPS ? squeeze(lane, "Squeeze", top->output[0]) : top->output[0];
    }
    Onnx__NodeProto *node =
        pf_add_axes_node(lane->draft, op_type, pf_lane_role(lane, what), input, dimension, 1);
    pf_attribute_set_int(patch->arena, node, "keepdims", over != TAPS);
    return node->output[0];
}

static const char *cells_of(const pf_lane *lane, const pf_taps_table *table)
{
    pf_patch *patch = &lane->draft->patch;
    const pf_ints dims = {(const int64_t[]){table->count, table->taps}, 2};
    return pf_patch_tensor(patch, pf_lane_role(lane, "cells"),
                           pf_tensor_of_ints(patch->arena, PF_INT64, dims, table->cells));
}

static const char *gather_by_table(const reducer *state, const char *input,
                                   const pf_taps_table *table)
{
    const pf_lane *lane = &state->lane;
    pf_patch *patch = &lane->draft->patch;
    const char *gathered = pf_lane_gather(lane, "Gather", input, cells_of(lane, table));
    if (lane->draft->pool->intent.kind != PF_AVERAGE)
        return gathered;
    const int64_t dims[PF_MAX_AXES + 1] = {table->count, table->taps, 1, 1};
    const pf_ints shape = {dims, 2 + pf_lane_trailing(lane)};
    const char *weights =
        pf_patch_tensor(patch, pf_lane_role(lane, "weights"),
                        pf_tensor_of_reals(patch->arena, state->element, shape, table->weights));
    return PF_LANE_OP(lane, "Mul", "weighted", gathered, weights);
}

static const char *gather_by_size(reducer *state, const char *input, size_t axis)
{
    pf_lane *lane = &state->lane;
    const pf_computed_taps taps = pf_compute_taps(lane, axis, pf_lane_size(lane));
    const char *gathered = pf_lane_gather(lane, "Gather", input, taps.cells);
    if (!taps.divisors)
        return gathered;
    const char *real = pf_build_cast(&lane->draft->patch, pf_lane_role(lane, "real_divisors"),
                                     taps.divisors, state->element);
    const char *divisors = pf_lane_align(lane, "aligned_divisors", real);
    return PF_LANE_OP(lane, "Div", "weighted", gathered, divisors);
}

static const char *pool_axis(reducer *state, const char *input, size_t axis)
{
    pf_draft *draft = state->lane.draft;
    bool is_max = draft->pool->intent.kind == PF_MAX;
    state->lane.dimension = axis + 2;
    if (draft->pool->intent.axes[axis].adaptive == 1 && (is_max || !state->ranked))
        return reduce(state, is_max ? "ReduceMax" : "ReduceMean", "pool", input, WHOLE_AXIS);
    pf_taps_table table;
    const char *gathered = pf_tabulate_taps(draft, axis, &table)
                               ? gather_by_table(state, input, &table)
                               : gather_by_size(state, input, axis);
    return reduce(state, is_max ? "ReduceMax" : "ReduceSum", "pool", gathered, TAPS);
}

/* The index of each maximum so far. All of these are negated, so that the first of several equal
 * cells has the highest; ArgMax would not do, since runtimes break its ties differently. */
typedef struct positions {
    const char *stride; /* of the present dimension */
    const char *best;   /* the part from pooled dimensions, shaped like the maxima */
    const char *fixed;  /* the part from the others */
    bool tabulated;     /* static sizes are relied on */
} positions;

static const char *add_to(const pf_lane *lane, const char *what, const char *sum, const char *term)
{
    return sum ? PF_LANE_OP(lane, "Add", what, sum, term) : term;
}

static const char *pool_with_positions(reducer *state, const char *input, const char *size,
                                       positions *at)
{
    pf_lane *lane = &state->lane;
    pf_draft *draft = lane->draft;
    size_t axis = lane->dimension - 2;
    pf_taps_table table;
    const char *cells = at->tabulated && pf_tabulate_taps(draft, axis, &table)
                            ? cells_of(lane, &table)
                            : pf_compute_taps(lane, axis, size).cells;
    const char *gathered = pf_lane_gather(lane, "Gather", input, cells);
    /* The record must be on a node that leads to both outputs. */
    if (!draft->marked)
        draft->marked = draft->patch.nodes.items[draft->patch.nodes.count - 1];
    const char *maxima = reduce(state, "ReduceMax", "pool", gathered, TAPS_KEPT_AS_ONE);
    const char *loses = PF_LANE_OP(lane, "Less", "loses", gathered, maxima);

    const char *offsets = PF_LANE_OP(lane, "Mul", "offsets", cells, at->stride);
    offsets = pf_lane_align(lane, "aligned_offsets", offsets);
    const char *inner = at->best ? pf_lane_gather(lane, "inner", at->best, cells) : NULL;
    const char *each = add_to(lane, "positions", inner, offsets);
    at->stride = PF_LANE_OP(lane, "Mul", "stride", at->stride, size); /* beyond every position */
    const char *winners = PF_LANE_OP(lane, "Where", "winners", loses, at->stride, each);
    at->best = reduce(state, "ReduceMax", "first_winner", winners, TAPS);
    return squeeze(lane, "maxima", maxima);
}

static void pass_over(const pf_lane *lane, const char *size, bool is_outermost, positions *at)
{
    const char *cells = pf_lane_column(lane, "cells", size, 1 + pf_lane_trailing(lane));
    const char *offsets = PF_LANE_OP(lane, "Mul", "offsets", cells, at->stride);
    at->fixed = add_to(lane, "positions", at->fixed, offsets);
    if (!is_outermost)
        at->stride = PF_LANE_OP(lane, "Mul", "stride", at->stride, size);
}

static bool has_small_plane(const pf_pool *pool)
{
    double cells = 1;
    for (size_t i = 0; i < pool->intent.rank; i++)
        cells *= pool->operand.sizes[i] == PF_DYNAMIC ? 1 : (double)pool->operand.sizes[i];
    return cells <= MAX_TABULATED_PLANE;
}

/* Inner axes first, so that ties go to the first cell in row-major order. */
static pf_stream pool_with_indices(reducer *state, pf_stream stream)
{
    pf_lane *lane = &state->lane;
    pf_patch *patch = &lane->draft->patch;
    const pf_intent *intent = &lane->draft->pool->intent;
    size_t outermost = intent->indices == PF_INDICES_PER_PLANE ? 2 : 0;
    const char *minus_one = pf_patch_scalar(patch, "minus_one", PF_INT64, -1);
    positions at = {.stride = minus_one, .tabulated = has_small_plane(lane->draft->pool)};
    for (size_t i = intent->rank + 2; i-- > outermost;) {
        lane->dimension = i;
        int64_t fixed = at.tabulated && i >= 2 ? pf_draft_rely_on(lane->draft, i - 2) : PF_DYNAMIC;
        const char *size =
            fixed == PF_DYNAMIC ? pf_lane_size(lane) : pf_lane_number(lane, "size", fixed);
        if (i >= 2 && intent->axes[i - 2].adaptive > 0)
            stream.name = pool_with_positions(state, stream.name, size, &at);
        else
            pass_over(lane, size, i == outermost, &at);
    }
    const char *negated = add_to(lane, "negated_indices", at.fixed, at.best);
    stream.indices = PF_PATCH_ADD(patch, "Mul", "indices", negated, minus_one)->output[0];
    return stream;
}

static bool can_reduce(const pf_draft *draft)
{
    const pf_intent *intent = &draft->pool->intent;
    int32_t element = draft->pool->operand.element;
    for (size_t i = 0; intent->indices != PF_INDICES_NONE && i < intent->rank; i++)
        if (intent->axes[i].adaptive == 0 && !pf_axis_is_untouched(&intent->axes[i]))
            return false;
    /* Dozens of nodes are no fair exchange for one MaxPool that has these indices as they are. */
    if (intent->indices == PF_INDICES_ROW_MAJOR && pf_pool_is_regular(draft->pool))
        return false;
    return pf_draft_is_adaptive(draft) && pf_can_build(&draft->patch, "Where", PF_UNDEFINED) &&
           intent->indices != PF_INDICES_COLUMN_MAJOR &&
           (pf_element_is_real(element) || intent->kind == PF_MAX);
}

static bool write_reductions(pf_draft *draft, bool ranked)
{
    if (!can_reduce(draft))
        return false;
    const pf_intent *intent = &draft->pool->intent;
    pf_stream stream = pf_draft_widen(draft, pf_draft_input(draft));
    reducer state = {{.draft = draft}, stream.element, ranked};
    if (intent->indices != PF_INDICES_NONE)
        return pf_draft_finish(draft, pf_draft_narrow(draft, pool_with_indices(&state, stream)));
    stream = pf_draft_strided_axes(draft, stream);
    /* Whole axes go first. That leaves less to gather, and onnxsim would wrongly merge such a
     * reduction into one over taps before it. */
    for (size_t i = 0; i < intent->rank; i++)
        if (intent->axes[i].adaptive == 1)
            stream.name = pool_axis(&state, stream.name, i);
    for (size_t i = 0; i < intent->rank; i++)
        if (intent->axes[i].adaptive > 1)
            stream.name = pool_axis(&state, stream.name, i);
    return pf_draft_finish(draft, pf_draft_narrow(draft, stream));
}

static bool write_reduced(pf_draft *draft)
{
    return write_reductions(draft, false);
}

static bool write_ranked(pf_draft *draft)
{
    return pf_takes_as_input(&draft->patch, "ReduceMax", "axes") && write_reductions(draft, true);
}

const pf_form pf_reduced_form = {"reduced", PF_FAMILY_MIXED, write_reduced};
const pf_form pf_ranked_form = {"ranked", PF_FAMILY_MIXED, write_ranked};
