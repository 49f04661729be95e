#include "target/traits.h"

#include "base/checked.h"
#include "op/nearest.h"
#include "op/read.h"
#include "rule/optimised.h"
#include "shape/type.h"
#include "target/idiom.h"
#include "target/operand.h"

enum {
    MAX_SEEN_PAST = 8, /* nodes in a row */
    ENOUGH_USERS = 64, /* a constant may have thousands */
};

static void describe_listed_axes(const pf_node *node, pf_datum *facts, pf_arena *arena)
{
    pf_ints axes = {0};
    pf_read_ints(node, "axes", arena, &axes);
    facts[PF_FACT_AXES].number = (int64_t)axes.count;
}

/* The cells of these axes, without the last two of them. */
static pf_datum outer_cells(const pf_value *input, pf_ints axes)
{
    int64_t rank = pf_value_rank(input), cells = 1;
    for (size_t i = 0; rank > 0 && i + 2 < axes.count; i++) {
        int64_t size = pf_value_size(input, (size_t)(axes.items[i] + (axes.items[i] < 0) * rank));
        if (size < 0 || !pf_mul(cells, size, &cells))
            return (pf_datum){.word = "dynamic"};
    }
    return (pf_datum){.number = cells};
}

static void describe_reduction(const pf_node *node, pf_datum *facts, pf_arena *arena)
{
    pf_ints axes = {0};
    pf_read_ints(node, "axes", arena, &axes);
    facts[PF_FACT_AXES].number = (int64_t)axes.count;
    size_t rank = (size_t)pf_max(pf_value_rank(node->inputs[0]), 0);
    PF_VECTOR(int64_t) kept = {0};
    for (size_t axis = 0; axes.count > 0 && axis < rank; axis++)
        if (!pf_lists_axis(axes, axis, rank))
            PF_PUSH(arena, &kept, (int64_t)axis);
    facts[PF_FACT_OUTER_REDUCED] = outer_cells(node->inputs[0], axes);
    facts[PF_FACT_OUTER_KEPT] = outer_cells(node->inputs[0], (pf_ints){kept.items, kept.count});
}

static void describe_running_sum(const pf_node *node, pf_datum *facts, pf_arena *arena)
{
    int64_t rank = pf_value_rank(node->inputs[0]);
    pf_ints axis;
    facts[PF_FACT_ALONG_LAST].number = rank > 0 && pf_read_ints(node, "axis", arena, &axis) &&
                                       pf_lists_axis(axis, (size_t)rank - 1, (size_t)rank);
}

static void describe_growth(const pf_node *node, pf_datum *facts, pf_arena *arena)
{
    (void)arena;
    const pf_value *input = node->inputs[0], *output = pf_node_output(node, 0);
    int64_t rank = pf_value_rank(output), added = rank - pf_value_rank(input);
    for (int64_t axis = 0; pf_value_rank(input) != PF_UNKNOWN && axis < rank; axis++) {
        if (axis >= added &&
            pf_value_size(input, (size_t)(axis - added)) == pf_value_size(output, (size_t)axis))
            continue;
        facts[PF_FACT_GROWS_APART].number |=
            facts[PF_FACT_AXES].number > 0 && facts[PF_FACT_LAST_GROWN_AXIS].number != axis - 1;
        facts[PF_FACT_AXES].number++;
        facts[PF_FACT_LAST_GROWN_AXIS].number = axis;
    }
}

static void describe_slice(const pf_node *node, pf_datum *facts, pf_arena *arena)
{
    pf_ints steps = {0};
    if (pf_node_input(node, 4))
        facts[PF_FACT_STRIDED].number = !pf_read_ints(node, "steps", arena, &steps);
    for (size_t i = 0; i < steps.count; i++)
        facts[PF_FACT_STRIDED].number |= steps.items[i] != 1;
}

static void describe_split(const pf_node *node, pf_datum *facts, pf_arena *arena)
{
    (void)arena;
    const pf_value *first = pf_node_output(node, 0);
    for (size_t i = 1; i < node->proto->n_output; i++)
        for (size_t axis = 0; (int64_t)axis < pf_value_rank(node->outputs[i]); axis++)
            facts[PF_FACT_UNEVEN_PARTS].number |=
                pf_value_size(first, axis) != pf_value_size(node->outputs[i], axis);
}

static bool is_computed_index(const pf_value *indices)
{
    static const char *const movers[] = {"Cast", "Concat", "Reshape", NULL};
    const pf_node *source = pf_value_producer(indices);
    for (int i = 0; i < MAX_SEEN_PAST && pf_node_is_one_of(source, movers); i++)
        source = pf_value_producer(pf_node_input(source, 0));
    return source && !pf_node_is(source, "Constant") && !pf_node_is(source, "Range");
}

static void describe_gather(const pf_node *node, pf_datum *facts, pf_arena *arena)
{
    (void)arena;
    const pf_value *indices = pf_node_input(node, 1);
    facts[PF_FACT_INDEX_LIST].number = pf_value_rank(indices) > 0;
    facts[PF_FACT_COMPUTED_INDEX].number = is_computed_index(indices);
    for (size_t i = 0; indices && i < indices->users.count && i < ENOUGH_USERS; i++) {
        const pf_node *user = indices->users.items[i];
        facts[PF_FACT_SHARED_INDEX].number |= user != node &&
                                              pf_node_is(user, node->proto->op_type) &&
                                              !pf_value_is_constant(pf_node_input(user, 0));
    }
}

static void describe_reshape(const pf_node *node, pf_datum *facts, pf_arena *arena)
{
    pf_ints shape = {0};
    pf_read_ints(node, "shape", arena, &shape);
    for (size_t axis = 0; axis < shape.count; axis++)
        if (shape.items[axis] == -1)
            facts[PF_FACT_INFERRED_AXIS].number = (int64_t)axis;
    facts[PF_FACT_DYNAMIC_MODEL].number = node->scope->graph->dynamic_input != NULL;
}

/* Whether it is joined with data here for a second time. */
static bool is_joined_again(const pf_value *constant, const pf_node *concat)
{
    size_t joins = 0;
    for (size_t i = 0; joins < 2 && i < constant->users.count; i++)
        joins += pf_node_is(constant->users.items[i], "Concat") &&
                 constant->users.items[i]->id <= concat->id;
    return joins >= 2;
}

/* Its inputs may then be written straight into the result. */
static bool joins_end_to_end(const pf_node *concat)
{
    int64_t axis = pf_read_int(concat, "axis"), rank = pf_value_rank(concat->inputs[0]);
    for (int64_t i = 0; i < rank && i < (axis < 0 ? axis + rank : axis); i++)
        if (pf_value_size(concat->inputs[0], (size_t)i) > 1)
            return false;
    return true;
}

static void describe_concat(const pf_node *concat, pf_datum *facts, pf_arena *arena)
{
    (void)arena;
    bool shares = false, has_data = false, has_constant = false;
    for (size_t i = 0; i < concat->proto->n_input; i++) {
        const pf_value *input = concat->inputs[i];
        has_constant = has_constant || pf_value_is_constant(input);
        if (pf_value_is_stored(input))
            shares = shares || is_joined_again(input, concat);
        else
            has_data = has_data || (input && input->type && !input->type->items);
    }
    facts[PF_FACT_SHARES_CONSTANT].number = shares && has_data;
    facts[PF_FACT_APPENDS_CONSTANT].number = has_constant && has_data && joins_end_to_end(concat);
}

static void describe_shape(const pf_node *node, pf_datum *facts, pf_arena *arena)
{
    (void)arena;
    facts[PF_FACT_SERVES_RESIZE].number = pf_serves_resize_like(node);
}

/* The ratio of the sizes is then not the scale, and some runtimes interpolate by the ratio. */
static bool rounds_size(const pf_node *resize, pf_arena *arena)
{
    pf_constant scales;
    if (!pf_constant_of(pf_read_input(resize, "scales"), PF_MAX_RANK, arena, &scales) ||
        pf_attribute_find(resize->proto, "axes"))
        return false;
    for (size_t axis = 0; axis < scales.count; axis++) {
        int64_t from = pf_value_size(pf_node_input(resize, 0), axis);
        int64_t to = pf_value_size(pf_node_output(resize, 0), axis);
        if (from > 0 && to > 0 &&
            (float)from * (float)pf_constant_real(&scales, axis) > (float)to * 1.000001F)
            return true;
    }
    return false;
}

static void describe_resize(const pf_node *node, pf_datum *facts, pf_arena *arena)
{
    facts[PF_FACT_ROUNDS_SIZE].number = rounds_size(node, arena);
    pf_nearest_miss misses[PF_NEAREST_RULES];
    pf_find_nearest_misses(node, misses);
    facts[PF_FACT_OFF_IN_FLOAT].number = misses[PF_NEAREST_IN_FLOAT].from > 0;
    facts[PF_FACT_OFF_IN_DOUBLE].number = misses[PF_NEAREST_IN_DOUBLE].from > 0;
    facts[PF_FACT_OFF_IF_EXACT].number = misses[PF_NEAREST_EXACT].from > 0;
}

static void describe_stacks(const pf_node *node, pf_datum *facts, pf_arena *arena)
{
    (void)arena;
    const pf_value *left = node->inputs[0], *right = pf_node_input(node, 1);
    int64_t rank = pf_value_rank(left);
    bool is_weight = pf_value_is_constant(right) && pf_value_rank(right) <= 2;
    if (is_weight || rank == PF_UNKNOWN || pf_value_rank(right) == PF_UNKNOWN)
        return;
    bool differ = rank != pf_value_rank(right);
    for (size_t axis = 0; !differ && (int64_t)axis < rank - 2; axis++)
        differ = (pf_value_size(left, axis) == 1) != (pf_value_size(right, axis) == 1);
    facts[PF_FACT_BROADCAST_STACK].number = differ;
}

static void describe_equation(const pf_node *node, pf_datum *facts, pf_arena *arena)
{
    const char *equation = pf_read_string(node, "equation", arena);
    facts[PF_FACT_ELLIPSIS].number = strchr(equation, '.') != NULL;
    facts[PF_FACT_CAPITALS].number = strpbrk(equation, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != NULL;
    for (const char *label = equation; *label; label++)
        facts[PF_FACT_DIAGONAL].number |=
            !strchr(". ,->", *label) && memchr(label + 1, *label, strcspn(label + 1, ",-"));
}

static void describe_kernel(const pf_node *conv, pf_datum *facts)
{
    const pf_value *weights = pf_node_input(conv, 1);
    int64_t rank = pf_value_rank(weights), groups = pf_attribute_int(conv->proto, "group", 1);
    if (rank < 3)
        return;
    int64_t filters = pf_value_size(weights, 0), channels = pf_value_size(weights, 1);
    facts[PF_FACT_DEPTHWISE].number = groups > 1 && filters == groups && channels == 1;
    facts[PF_FACT_GROUP_CHANNELS].number = pf_max(channels, 0);
    facts[PF_FACT_GROUP_FILTERS].number = groups > 0 ? pf_max(filters, 0) / groups : 0;
    facts[PF_FACT_KERNEL_HEIGHT].number = rank > 3 ? pf_value_size(weights, (size_t)rank - 2) : 1;
    facts[PF_FACT_KERNEL_WIDTH].number = pf_value_size(weights, (size_t)rank - 1);
}

static void describe_margins(const pf_node *node, pf_datum *facts, pf_arena *arena)
{
    (void)arena;
    const pf_ints pads = pf_attribute_ints(node->proto, "pads");
    for (size_t i = 0, axes = pads.count / 2; i < axes; i++)
        facts[PF_FACT_UNEVEN_PADS].number |= pads.items[i] != pads.items[axes + i];
}

static void describe_conv(const pf_node *node, pf_datum *facts, pf_arena *arena)
{
    describe_kernel(node, facts);
    describe_margins(node, facts, arena);
}

/* The Conv whose result this is, with any BatchNormalization folded in, if nothing else reads it.
 */
static const pf_node *conv_behind(const pf_value *value, pf_arena *arena)
{
    bool shared = false;
    const pf_node *source = pf_source_of(value, &shared, arena)->producer;
    if (!shared && pf_node_is(source, "BatchNormalization") && pf_node_input(source, 0))
        source = pf_source_of(source->inputs[0], &shared, arena)->producer;
    return !shared && pf_node_is(source, "Conv") ? source : NULL;
}

static bool outlives(const pf_value *addend, const pf_node *conv, const pf_node *add)
{
    bool lives = !addend->producer || addend->is_output || addend->producer->proto->n_output > 1;
    for (size_t i = 0; !lives && i < addend->users.count && i < ENOUGH_USERS; i++)
        lives = addend->users.items[i] != add && addend->users.items[i]->id >= conv->id;
    return lives;
}

static bool is_broadcast_to(const pf_value *addend, const pf_value *whole)
{
    int64_t rank = pf_value_rank(whole);
    bool grows = pf_value_rank(addend) != PF_UNKNOWN && pf_value_rank(addend) < rank;
    for (size_t axis = 0; !grows && (int64_t)axis < rank; axis++)
        grows = pf_value_size(addend, axis) == 1 && pf_value_size(whole, axis) != 1;
    return grows;
}

/* Runtimes let a Conv add its result to a tensor that is there before it, in that one's place. */
static void describe_residual(const pf_node *node, pf_datum *facts, pf_arena *arena)
{
    for (size_t slot = 0; pf_node_input(node, 1) && slot < 2; slot++) {
        const pf_node *conv = conv_behind(node->inputs[slot], arena);
        const pf_value *addend = node->inputs[1 - slot];
        if (!conv || pf_value_is_constant(addend) ||
            (addend->producer && addend->producer->id > conv->id))
            continue;
        if (pf_same_sizes(node->inputs[0], node->inputs[1]))
            facts[PF_FACT_RESIDUAL].word = outlives(addend, conv, node) ? "reused" : "spent";
        else if (is_broadcast_to(addend, node->inputs[slot]) ||
                 is_broadcast_to(node->inputs[slot], addend))
            facts[PF_FACT_RESIDUAL].word = "broadcast";
        describe_kernel(conv, facts);
    }
}

void pf_describe_traits(const pf_node *node, pf_datum *facts, pf_arena *arena)
{
    static const struct {
        const char *op_type;
        void (*describe)(const pf_node *node, pf_datum *facts, pf_arena *arena);
    } rows[] = {
        {"Add", describe_residual},        {"Concat", describe_concat},
        {"Conv", describe_conv},           {"ConvTranspose", describe_margins},
        {"CumSum", describe_running_sum},  {"Expand", describe_growth},
        {"Gather", describe_gather},       {"GatherElements", describe_gather},
        {"MatMul", describe_stacks},       {"Reshape", describe_reshape},
        {"Resize", describe_resize},       {"Shape", describe_shape},
        {"Slice", describe_slice},         {"Split", describe_split},
        {"Squeeze", describe_listed_axes}, {"Sum", describe_residual},
        {"Tile", describe_growth},         {"Unsqueeze", describe_listed_axes},
        {"Einsum", describe_equation},
    };
    facts[PF_FACT_RESIDUAL].word = "none";
    const char *op_type = node->proto->op_type;
    if (!pf_node_input(node, 0) || !pf_node_is(node, op_type))
        return;
    if (pf_starts_with(op_type, "Reduce"))
        describe_reduction(node, facts, arena);
    for (size_t i = 0; i < PF_COUNT(rows); i++)
        if (pf_equal(op_type, rows[i].op_type))
            rows[i].describe(node, facts, arena);
}
