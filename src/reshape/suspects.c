/* Numbers that may be a traced size, in a model whose sizes vary. The traced size is unknown, so
 * each rule goes by what people seldom write as a literal. */
#include <inttypes.h>
#include <math.h>

#include "op/read.h"
#include "recognise/adaptive.h"
#include "recognise/source.h"
#include "reshape/fit.h"
#include "reshape/numbers.h"
#include "rule/file.h"
#include "shape/declare.h"

enum {
    WIDEST_USUAL_MARGIN = 4,
    MAX_STEPS_FROM_SHAPE = 8,
};

typedef struct search {
    pf_arena *arena;
    bool *pooled;     /* by value id: a pool reads it, in whatever form */
    bool sides_vary;  /* an input has a dynamic axis after the batch */
    bool resized;     /* an input has other numbers than the declarations after it were made for */
    bool overwritten; /* the export was static */
} search;

/* A Reshape's -1, with as many sizes below the line as above it. Inference could not show that they
 * cancel, but a network that reads them off one tensor to cut up another means the same ones. */
static bool cancels_out(pf_dim size)
{
    const pf_term *term = size.term;
    return term->kind == PF_TERM_QUOTIENT && term->operands[1].term &&
           pf_dim_factors(term->operands[0]).count == pf_dim_factors(term->operands[1]).count;
}

static bool varies(const search *state, const pf_value *value, size_t axis)
{
    if (!value || !value->type || value->type->rank < 3 || axis == 0 || axis >= value->type->rank)
        return false;
    return value->type->dims[axis].term
               ? state->sides_vary && !cancels_out(value->type->dims[axis])
               : state->resized && axis > 1 && value->type->dims[axis].offset > 1 &&
                     !pf_value_is_stored(value);
}

static bool any_varies(const search *state, const pf_value *value)
{
    for (int64_t axis = 1; axis < pf_value_rank(value); axis++)
        if (varies(state, value, (size_t)axis))
            return true;
    return false;
}

static bool varies_on(const search *state, const pf_value *value, int64_t axis)
{
    size_t resolved;
    return value && value->type && pf_resolve_axis(axis, value->type->rank, &resolved) &&
           varies(state, value, resolved);
}

static const char *list_text(const search *state, const char *name, pf_ints list)
{
    pf_text text = {.arena = state->arena};
    pf_text_format(&text, "%s=[", name);
    pf_text_add_ints(&text, list.items, list.count, ",");
    pf_text_add(&text, "]");
    return text.bytes;
}

static const char *doubt_bounds(const search *state, const pf_node *node, const char *name,
                                int64_t least)
{
    pf_ints bounds, axes;
    if (!pf_read_ints(node, name, state->arena, &bounds) ||
        !pf_read_ints(node, "axes", state->arena, &axes))
        return NULL;
    for (size_t i = 0; i < bounds.count; i++) {
        int64_t bound = bounds.items[i], axis = i < axes.count ? axes.items[i] : (int64_t)i;
        if (varies_on(state, pf_node_input(node, 0), axis) && bound < INT32_MAX &&
            bound > -INT32_MAX && (bound >= least || bound < -WIDEST_USUAL_MARGIN))
            return list_text(state, name, bounds);
    }
    return NULL;
}

/* The bound of a Slice of one axis, or 0. */
static int64_t only_bound(const search *state, const pf_node *node, const char *name)
{
    pf_ints bounds;
    return pf_node_is(node, "Slice") && pf_read_ints(node, name, state->arena, &bounds) &&
                   bounds.count == 1
               ? bounds.items[0]
               : 0;
}

/* As in x[..., 10:-10], in one Slice or two. A crop to a size ends at a place from the start. */
static bool trims_margins(const search *state, const pf_node *first, const pf_node *second)
{
    int64_t start = only_bound(state, first, "starts");
    return start > 0 && only_bound(state, second, "ends") == -start &&
           (first == second || (only_bound(state, first, "ends") >= INT32_MAX &&
                                only_bound(state, second, "starts") == 0));
}

static const char *doubt_slice(const search *state, const pf_node *node)
{
    if (trims_margins(state, node, node) ||
        trims_margins(state, pf_value_producer(pf_node_input(node, 0)), node) ||
        trims_margins(state, node, pf_value_only_user(pf_node_output(node, 0))))
        return NULL;
    const char *ends = doubt_bounds(state, node, "ends", 2);
    return ends ? ends : doubt_bounds(state, node, "starts", 3);
}

static const char *doubt_gather(const search *state, const pf_node *node)
{
    pf_ints indices;
    if (!varies_on(state, pf_node_input(node, 0), pf_read_int(node, "axis")) ||
        !pf_value_ints(pf_node_input(node, 1), state->arena, &indices))
        return NULL;
    for (size_t i = 0; i < indices.count; i++)
        if (indices.items[i] > 1)
            return list_text(state, "indices", indices);
    return NULL;
}

static bool is_sum_of_varying(const search *state, const pf_value *value)
{
    const pf_node *sum = pf_value_producer(value);
    return pf_node_is(sum, "ReduceSum") && any_varies(state, pf_node_input(sum, 0)) &&
           !any_varies(state, value);
}

/* Worked out from a Shape and small numbers alone, as the n - 1 of a variance is. Inference knows
 * it where that axis is static, but the file does not store it. */
static bool is_read_at_run_time(const search *state, const pf_value *value, int steps)
{
    const pf_node *node = steps > 0 ? pf_value_producer(value) : NULL;
    if (!node || pf_node_is(node, "Shape"))
        return node != NULL;
    const char *op_type = pf_or_empty(node->proto->op_type);
    bool first = is_read_at_run_time(state, pf_node_input(node, 0), steps - 1);
    if (!first || !pf_is_listed("Add Div Mul Pow Sub", op_type))
        return first && pf_is_listed("Cast Gather ReduceProd Slice Sqrt Squeeze", op_type);
    double number;
    return is_read_at_run_time(state, pf_node_input(node, 1), steps - 1) ||
           (pf_value_scalar(pf_node_input(node, 1), state->arena, &number) &&
            fabs(number) <= WIDEST_USUAL_MARGIN);
}

static const char *doubt_divisor(const search *state, const pf_node *node)
{
    const pf_value *data = pf_node_input(node, 0);
    bool divides = pf_node_is(node, "Div");
    double value;
    int64_t whole;
    if (!pf_element_is_real(pf_value_element(data)) ||
        !pf_value_scalar(pf_node_input(node, 1), state->arena, &value) || !(value > 0) ||
        !pf_read_whole(divides ? value : 1 / value, &whole) ||
        is_read_at_run_time(state, pf_node_input(node, 1), MAX_STEPS_FROM_SHAPE))
        return NULL;
    bool telling =
        is_sum_of_varying(state, data) || (divides && any_varies(state, data) &&
                                           !pf_is_usual_divisor(node, data, whole, state->arena));
    return telling ? pf_format(state->arena, "the divisor %" PRId64, whole) : NULL;
}

/* A network that starts by resizing its input means that size. */
static const char *doubt_resize(const search *state, const pf_node *node)
{
    const pf_value *data = pf_node_input(node, 0), *given = pf_node_input(node, 3);
    const pf_type *sizes = given ? given->type : NULL;
    if (!data || data->is_input || pf_value_is_stored(data) || !sizes || sizes->count < 2)
        return NULL;
    /* Beside a dynamic batch the list is computed; in a static model all its items are numbers. */
    pf_dim last = sizes->items[sizes->count - 1];
    bool fixed = !last.term && (state->sides_vary || (state->resized && pf_value_is_stored(given)));
    return fixed ? pf_format(state->arena, "the size %" PRId64, last.offset) : NULL;
}

/* Uneven pads for a window that slides cell by cell are the same at every size. */
static bool feeds_unit_stride(const search *state, const pf_node *pad)
{
    const pf_node *user = pf_value_only_user(pf_node_output(pad, 0));
    pf_ints strides;
    if (!user || !(pf_node_is(user, "Conv") || pf_operator_of(user->proto) != PF_OP_NONE) ||
        !pf_read_ints(user, "strides", state->arena, &strides))
        return false;
    for (size_t i = 0; i < strides.count; i++)
        if (strides.items[i] > 1)
            return false;
    return true;
}

static bool feeds_a_pool(const search *state, const pf_node *pad)
{
    const pf_value *padded = pf_node_output(pad, 0);
    const pf_node *user = pf_value_only_user(padded);
    return (user && pf_operator_of(user->proto) != PF_OP_NONE) ||
           (padded && state->pooled[padded->id]);
}

/* A Reshape that flattens the result, to a length that was worked out beforehand, has room for
 * these amounts and no others. Attention skews its relative positions so. */
static bool is_counted_on(const pf_node *pad)
{
    const pf_value *padded = pf_node_output(pad, 0);
    const pf_node *user = pf_value_only_user(padded);
    const pf_value *target = pf_node_is(user, "Reshape") ? pf_node_input(user, 1) : NULL;
    const pf_type *sizes = target ? target->type : NULL;
    if (!sizes || sizes->count == 0 || (int64_t)sizes->count >= pf_value_rank(padded))
        return false;
    for (size_t i = 0; i < sizes->count; i++)
        if (pf_dim_is(sizes->items[i], -1))
            return false;
    return sizes->items[sizes->count - 1].term;
}

/* By one cell at the start, since what a size lacks goes to the end first; or by as many as a Slice
 * next to it takes off, as in F.pad(x[:, 1:], (0, 0, 0, 1)). */
static bool shifts(const search *state, const pf_node *pad, int64_t begin, int64_t end)
{
    const pf_node *neighbours[] = {pf_value_producer(pf_node_input(pad, 0)),
                                   pf_value_only_user(pf_node_output(pad, 0))};
    for (size_t i = 0; i < PF_COUNT(neighbours); i++) {
        int64_t first = only_bound(state, neighbours[i], "starts");
        int64_t last = only_bound(state, neighbours[i], "ends");
        if ((begin == 0 && end > 0 && first == end && last >= INT32_MAX) ||
            (end == 0 && begin > 0 && first == 0 && last == -begin))
            return true;
    }
    return begin == 1 && end == 0;
}

static const char *doubt_pad(const search *state, const pf_node *node)
{
    const pf_value *data = pf_node_input(node, 0);
    pf_pad pad;
    if (!any_varies(state, data) || !state->sides_vary ||
        !pf_read_pad(node, data->type->rank, state->arena, &pad) ||
        feeds_unit_stride(state, node) || is_counted_on(node) ||
        (feeds_a_pool(state, node) && !state->overwritten))
        return NULL;
    size_t rank = data->type->rank;
    bool uneven = false, empty = !feeds_a_pool(state, node);
    for (size_t i = 0; i < rank; i++) {
        int64_t begin = pad.amounts[i], end = pad.amounts[rank + i];
        uneven = uneven || (varies(state, data, i) && !shifts(state, node, begin, end) &&
                            (begin != end || end < 0));
        empty = empty && begin == 0 && end == 0;
    }
    return uneven || empty ? list_text(state, "pads", (pf_ints){pad.amounts, 2 * rank}) : NULL;
}

/* A -1 takes up whatever the numbers beside it no longer fit. */
static const char *doubt_reshape(const search *state, const pf_node *node)
{
    const pf_value *data = pf_node_input(node, 0);
    const pf_type *type = data ? data->type : NULL;
    pf_ints target;
    if (!type || type->rank < 2 || type->items ||
        !pf_read_ints(node, "shape", state->arena, &target) || target.count < 2)
        return NULL;
    int64_t fixed = 1, literal = 1;
    bool adapts = false;
    for (size_t i = 0; i < type->rank; i++)
        if (!pf_mul(fixed, pf_dim_factors(type->dims[i]).coefficient, &fixed))
            return NULL;
    for (size_t i = 0; i < target.count; i++) {
        adapts = adapts || target.items[i] == -1;
        if (target.items[i] > 0 && !pf_mul(literal, target.items[i], &literal))
            return NULL;
    }
    bool holds_batch = target.items[0] == 1 && type->dims[0].term && type->rank > 2;
    bool holds_side = state->sides_vary && any_varies(state, data) && fixed % literal != 0;
    return adapts && (holds_batch || holds_side) ? list_text(state, "shape", target) : NULL;
}

static const char *doubt_concat(const search *state, const pf_node *node)
{
    const pf_value *output = pf_node_output(node, 0);
    size_t axis;
    if (!state->sides_vary || !varies_on(state, output, pf_read_int(node, "axis")) ||
        !pf_resolve_axis(pf_read_int(node, "axis"), output->type->rank, &axis) || axis < 2)
        return NULL;
    for (size_t i = 0; i < node->proto->n_input; i++)
        if (node->inputs[i] && pf_value_is_stored(node->inputs[i]) &&
            pf_value_size(node->inputs[i], axis) > 1)
            return pf_format(state->arena, "the size of '%s'", node->inputs[i]->name);
    return NULL;
}

static const struct {
    const char *op_type;
    const char *(*doubt)(const search *state, const pf_node *node);
} rules[] = {
    {"Concat", doubt_concat}, {"Div", doubt_divisor}, {"Gather", doubt_gather},
    {"Mul", doubt_divisor},   {"Pad", doubt_pad},     {"Reshape", doubt_reshape},
    {"Resize", doubt_resize}, {"Slice", doubt_slice},
};

static bool pools_a_varying_axis(const search *state, const pf_pool *pool)
{
    for (size_t i = 0; i < pool->intent.rank; i++)
        if (pool->intent.axes[i].kernel > 1 &&
            varies(state, pool->input, pf_tensor_axis(&pool->operand, i)))
            return true;
    return false;
}

static bool kernel_is_telling(const search *state, const pf_site *site)
{
    const pf_pool *pool = &site->pool;
    const pf_intent *intent = &pool->intent;
    pf_kernel_source source = pf_source_of_kernel(pool, state->arena);
    /* Dynamo leaves an axis dynamic if several of its sizes give the same int(x.shape[2]). */
    if (source == PF_KERNEL_HIDDEN || pf_lost_its_adaptive_layer(site) ||
        ((source == PF_KERNEL_FROM_SIZE || source == PF_KERNEL_WHOLE_INPUT) &&
         pools_a_varying_axis(state, pool)))
        return true;
    if (source == PF_KERNEL_LITERAL || (pf_is_from_dynamo(pool->node) && !state->overwritten) ||
        intent->ceil_mode || pf_intent_pads_same(intent) || pf_intent_has_pads(intent) ||
        pf_intent_is_dilated(intent))
        return false;
    bool tiles = true, large = false, oblong = false;
    for (size_t i = 0; i < intent->rank; i++) {
        const pf_axis *axis = &intent->axes[i];
        tiles = tiles && axis->kernel == axis->stride;
        large = large || axis->kernel > PF_LARGEST_USUAL_KERNEL;
        oblong = oblong || (i > 0 && axis->kernel != axis[-1].kernel && axis->kernel > 1 &&
                            axis[-1].kernel > 1);
    }
    return large || (tiles && (oblong || pf_is_in_a_pyramid(pool)));
}

static const char *doubt_pool(const search *state, const pf_site *site)
{
    const pf_pool *pool = &site->pool;
    if ((site->origin != PF_ORIGIN_PLAIN && site->origin != PF_ORIGIN_EXPORTER_PAD) ||
        site->guess || !pf_value_is_used(pool->output) ||
        !(any_varies(state, pool->input) || (state->resized && pf_value_rank(pool->input) > 2)) ||
        !kernel_is_telling(state, site))
        return NULL;
    return list_text(state, "kernel_shape", pf_attribute_ints(pool->node->proto, "kernel_shape"));
}

/* An exporter that is told of dynamic axes declares some after the inputs too. */
static bool declares_only_numbers(const pf_graph *graph, pf_arena *arena)
{
    const pf_declarations all = pf_all_declarations(graph, arena);
    bool inferred_otherwise = false;
    for (size_t i = 0; i < all.count; i++) {
        const Onnx__TensorShapeProto *shape = pf_declared_shape(all.items[i].info);
        int64_t size;
        for (size_t axis = 0; axis < shape->n_dim; axis++) {
            if (!pf_declared_size(shape->dim[axis], &size))
                return false;
            inferred_otherwise |= pf_value_size(all.items[i].value, axis) == PF_UNKNOWN;
        }
    }
    return inferred_otherwise;
}

static bool contradicts_declaration(const pf_value *value)
{
    const Onnx__ValueInfoProto *info = !value             ? NULL
                                       : value->as_output ? value->as_output
                                                          : value->as_info;
    return info && value->type && !value->pool && pf_type_contradicts(value->type, info);
}

/* Only the first and the last declarations are looked at, and those only where no pool explains
 * them. */
static bool was_resized(const pf_graph *graph, const pf_sites *sites)
{
    const pf_scope *main = graph->main;
    bool contradicted = false;
    for (size_t i = 0; i < main->outputs.count; i++)
        contradicted |= contradicts_declaration(main->outputs.items[i]);
    for (size_t i = 0; i < main->inputs.count; i++) {
        const pf_value *input = main->inputs.items[i];
        for (size_t j = 0; !input->initializer && j < input->users.count; j++)
            contradicted |= contradicts_declaration(pf_node_output(input->users.items[j], 0));
    }
    for (size_t i = 0; contradicted && i < sites->count; i++) {
        const pf_site *site = sites->items[i];
        contradicted = site->origin != PF_ORIGIN_UNREADABLE && !site->guess &&
                       site->origin != PF_ORIGIN_BAKED_PADS && !pf_has_extra_window(&site->pool);
    }
    return contradicted;
}

static const char *doubt_node(const search *state, const pf_node *node)
{
    if (pf_node_is(node, "GatherND") && state->sides_vary &&
        pf_source_is_adaptive(node, PF_AVERAGE, state->arena))
        return "the length of this adaptive pool's windows";
    /* Dynamo fixes an axis rather than bake a size of it in. */
    for (size_t i = 0; i < PF_COUNT(rules); i++)
        if (pf_node_is(node, rules[i].op_type))
            return state->overwritten || !pf_is_from_dynamo(node) ? rules[i].doubt(state, node)
                                                                  : NULL;
    return NULL;
}

pf_misfits pf_find_suspects(const pf_graph *graph, const pf_sites *sites)
{
    pf_misfits found = {0};
    search state = {.arena = graph->arena};
    if (!pf_was_traced(graph))
        return found;
    state.sides_vary = pf_has_dynamic_axis(graph, 1);
    state.resized = !state.sides_vary && was_resized(graph, sites);
    if (!state.resized && !pf_has_dynamic_axis(graph, 0))
        return found;
    state.overwritten = state.resized || declares_only_numbers(graph, state.arena);
    state.pooled = PF_NEW_ARRAY(state.arena, bool, graph->value_count);
    for (size_t i = 0; i < sites->count; i++) {
        if (sites->items[i]->origin == PF_ORIGIN_RECORD)
            state.pooled[sites->items[i]->pool.input->id] = true;
        const char *text = doubt_pool(&state, sites->items[i]);
        if (text)
            PF_PUSH(state.arena, &found,
                    (pf_misfit){.node = sites->items[i]->pool.node, .text = text});
    }
    const bool *taken = pf_serving_nodes(graph, sites);
    for (size_t i = 0; i < graph->scopes.count; i++) {
        PF_EACH_NODE(node, graph->scopes.items[i]) {
            const char *text = taken[node->id] ? NULL : doubt_node(&state, node);
            if (text)
                PF_PUSH(state.arena, &found, (pf_misfit){.node = node, .text = text});
        }
    }
    return found;
}

/* As F.pad(y, (w // 2, w - w // 2, ...)) comes out: the odd cell is cut from the end. */
static bool is_misrounded(const pf_pad *pad, size_t rank)
{
    bool odd = false;
    for (size_t i = 0; i < rank; i++) {
        int64_t begin = pad->amounts[i], end = pad->amounts[rank + i], total;
        if (!pf_add(begin, end, &total) || begin != total / 2)
            return false;
        odd = odd || end < begin;
    }
    return odd;
}

/* A repair names its constant after the node, with a slash. */
static bool was_repaired(const pf_node *pad, pf_arena *arena)
{
    const pf_value *amounts = pf_node_input(pad, 1);
    return amounts && pf_starts_with(amounts->name, pf_format(arena, "%s/", pf_node_label(pad)));
}

pf_misfits pf_find_misrounded_pads(const pf_graph *graph)
{
    const search state = {.arena = graph->arena};
    pf_misfits found = {0};
    for (const pf_node *node = pf_was_traced(graph) ? graph->main->first : NULL; node;
         node = node->next) {
        if (!pf_node_is(node, "Pad") || pf_is_from_dynamo(node) || was_repaired(node, state.arena))
            continue;
        int64_t rank = pf_value_rank(pf_node_input(node, 0));
        pf_pad pad;
        if (rank < 1 || !pf_read_pad(node, (size_t)rank, state.arena, &pad) ||
            !is_misrounded(&pad, (size_t)rank))
            continue;
        const char *text = list_text(&state, "pads", (pf_ints){pad.amounts, 2 * (size_t)rank});
        PF_PUSH(state.arena, &found, (pf_misfit){.node = node, .text = text});
    }
    return found;
}
