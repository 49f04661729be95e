#include "target/trial.h"

#include "base/checked.h"
#include "op/read.h"
#include "rule/optimised.h"
#include "shape/type.h"
#include "target/idiom.h"
#include "target/operand.h"

enum {
    MAX_RANK = PF_MAX_AXES + 2,
    MAX_FOLLOWED = 4096, /* nodes after a patch */
};

typedef struct made_up {
    bool known;
    size_t rank;
    int32_t sizes[MAX_RANK];
} made_up;

static made_up as_declared(const pf_value *value)
{
    int64_t rank = pf_value_rank(value);
    made_up shape = {.known = rank >= 0 && rank <= MAX_RANK};
    for (; shape.known && shape.rank < (size_t)rank; shape.rank++)
        shape.sizes[shape.rank] = (int32_t)pf_max(pf_value_size(value, shape.rank), 0);
    return shape;
}

static made_up sizes_of(const pf_trial *trial, const pf_value *value)
{
    for (; value && trial; trial = trial->base) {
        const made_up *found = pf_map_get(&trial->sizes, value->name);
        if (found)
            return *found;
    }
    bool is_given = value && (!value->producer || pf_node_is(value->producer, "Constant"));
    return is_given ? as_declared(value) : (made_up){0};
}

static void store(pf_trial *trial, const char *name, const made_up *shape)
{
    name = pf_copy_string(trial->arena, name);
    *pf_map_slot(trial->arena, &trial->sizes, name) =
        pf_copy(trial->arena, shape, 1, sizeof *shape);
    if (trial->base)
        PF_PUSH(trial->arena, &trial->names, name);
}

static void fail(pf_trial *trial, const pf_node *node, const char *detail)
{
    if (trial->faulty)
        return;
    trial->faulty = node;
    trial->fault = (pf_prediction){.outcome = PF_REFUSED, .detail = detail};
}

static void refuse(pf_trial *trial, const pf_node *node)
{
    fail(trial, node, "it tries dynamic axes at made-up sizes, at which two branches do not fit");
}

/* The arithmetic is unsigned, and wraps. */
static void convolve(const pf_node *node, made_up *shape)
{
    const Onnx__NodeProto *proto = node->proto;
    const made_up weights = as_declared(pf_node_input(node, 1));
    pf_ints pads = pf_attribute_ints(proto, "pads");
    shape->known = weights.rank == shape->rank && shape->rank > 2 &&
                   pf_attribute_is(proto, "auto_pad", "NOTSET", "NOTSET");
    shape->sizes[1] = (int32_t)pf_value_size(pf_node_output(node, 0), 1);
    for (size_t i = 2; shape->known && i < shape->rank; i++) {
        uint64_t size = (uint64_t)shape->sizes[i], kernel = (uint64_t)weights.sizes[i];
        uint64_t stride = (uint64_t)pf_max(pf_attribute_item(proto, "strides", i - 2, 1), 1);
        uint64_t span =
            (uint64_t)pf_attribute_item(proto, "dilations", i - 2, 1) * (kernel - 1) + 1;
        uint64_t padding = (uint64_t)pf_ints_item(pads, i - 2, 0) +
                           (uint64_t)pf_ints_item(pads, shape->rank + i - 4, 0);
        uint64_t extra = (uint64_t)pf_attribute_item(proto, "output_padding", i - 2, 0);
        shape->sizes[i] =
            (int32_t)(pf_node_is(node, "Conv") ? (size + padding - span) / stride + 1
                                               : stride * (size - 1) + kernel - padding + extra);
    }
}

static void pad(const pf_node *node, made_up *shape, pf_arena *scratch)
{
    pf_pad read;
    shape->known = pf_read_pad(node, shape->rank, scratch, &read);
    for (size_t i = 0; shape->known && i < shape->rank; i++)
        shape->sizes[i] = (int32_t)((uint64_t)shape->sizes[i] + (uint64_t)read.amounts[i] +
                                    (uint64_t)read.amounts[shape->rank + i]);
}

static void resize(const pf_node *node, made_up *shape, pf_arena *scratch)
{
    pf_constant scales;
    bool is_scaled = pf_constant_of(pf_read_input(node, "scales"), MAX_RANK, scratch, &scales) &&
                     scales.count == shape->rank;
    for (size_t i = 2; i < shape->rank; i++) {
        double size = is_scaled ? shape->sizes[i] * pf_constant_real(&scales, i)
                                : (double)pf_value_size(pf_node_output(node, 0), i);
        shape->known = shape->known && size < INT32_MAX && size > (is_scaled ? INT32_MIN : 0);
        shape->sizes[i] = shape->known ? (int32_t)size : 0;
    }
}

static void resize_like(const pf_trial *trial, const pf_node *node, made_up *shape)
{
    const made_up like = sizes_of(trial, pf_resized_like(node));
    shape->known = like.known && like.rank == shape->rank;
    for (size_t i = 2; shape->known && i < shape->rank; i++)
        shape->sizes[i] = like.sizes[i];
}

static int64_t bound_within(int64_t bound, int64_t size, int64_t most)
{
    bound = pf_min(pf_max(bound, -size), most);
    return bound < 0 ? bound + size : bound;
}

static void slice(const pf_node *node, made_up *shape, pf_arena *scratch)
{
    pf_ints starts, ends, axes, steps;
    shape->known = pf_read_ints(node, "starts", scratch, &starts) &&
                   pf_read_ints(node, "ends", scratch, &ends) &&
                   pf_read_ints(node, "axes", scratch, &axes) &&
                   pf_read_ints(node, "steps", scratch, &steps);
    for (size_t i = 0; shape->known && i < starts.count; i++) {
        int64_t axis = pf_ints_item(axes, i, (int64_t)i), step = pf_ints_item(steps, i, 1);
        axis += axis < 0 ? (int64_t)shape->rank : 0;
        shape->known = axis >= 0 && axis < (int64_t)shape->rank && step > 0 && step <= INT32_MAX;
        if (!shape->known)
            return;
        int64_t size = shape->sizes[axis];
        if (size > 0)
            size = bound_within(pf_ints_item(ends, i, size), size, size) -
                   (starts.items[i] == size ? size : bound_within(starts.items[i], size, size - 1));
        shape->sizes[axis] = (int32_t)((size + step - 1) / step);
    }
}

/* The result starts as 1 on every axis, so that 0 becomes 1. */
static void broadcast(pf_trial *trial, const pf_node *node, made_up *shape)
{
    int32_t from_last[MAX_RANK] = {1, 1, 1, 1, 1};
    bool fits = true;
    for (size_t i = 0; i < node->proto->n_input; i++) {
        const made_up operand = sizes_of(trial, node->inputs[i]);
        shape->known = shape->known && operand.known;
        shape->rank = operand.rank > shape->rank ? operand.rank : shape->rank;
        for (size_t j = 0; j < operand.rank; j++) {
            int32_t size = operand.sizes[operand.rank - 1 - j];
            fits = fits && (size == from_last[j] || size == 1 || from_last[j] == 1);
            from_last[j] = (int32_t)pf_max(size, from_last[j]);
        }
    }
    for (size_t j = 0; j < shape->rank; j++)
        shape->sizes[shape->rank - 1 - j] = from_last[j];
    if (shape->known && !fits)
        refuse(trial, node);
}

static void concatenate(pf_trial *trial, const pf_node *node, made_up *shape)
{
    int64_t axis = pf_read_int(node, "axis");
    axis += axis < 0 ? (int64_t)shape->rank : 0;
    for (size_t i = 1; shape->known && i < node->proto->n_input; i++) {
        const made_up part = sizes_of(trial, node->inputs[i]);
        shape->known = part.known && part.rank == shape->rank;
        for (size_t j = 0; shape->known && j < part.rank; j++) {
            if ((int64_t)j == axis)
                shape->sizes[j] = (int32_t)((uint32_t)shape->sizes[j] + (uint32_t)part.sizes[j]);
            else if (shape->sizes[j] != part.sizes[j])
                refuse(trial, node);
        }
    }
}

/* The target is taken as it is written, with its 0 and its -1. */
static void reshape(const pf_node *node, made_up *shape, pf_arena *scratch)
{
    pf_ints target;
    shape->known = pf_read_ints(node, "shape", scratch, &target) && target.count <= MAX_RANK;
    for (shape->rank = 0; shape->known && shape->rank < target.count; shape->rank++)
        shape->sizes[shape->rank] = (int32_t)target.items[shape->rank];
}

static void flatten(const pf_node *node, made_up *shape)
{
    int64_t axis = pf_read_int(node, "axis");
    axis += axis < 0 ? (int64_t)shape->rank : 0;
    uint32_t cells[2] = {1, 1};
    for (size_t i = 0; i < shape->rank; i++)
        cells[(int64_t)i >= axis] *= (uint32_t)shape->sizes[i];
    *shape = (made_up){true, 2, {(int32_t)cells[0], (int32_t)cells[1]}};
}

static void transpose(const pf_node *node, made_up *shape)
{
    const made_up source = *shape;
    pf_ints order = pf_attribute_ints(node->proto, "perm");
    for (size_t i = 0; shape->known && i < source.rank; i++) {
        uint64_t axis = (uint64_t)pf_ints_item(order, i, (int64_t)(source.rank - 1 - i));
        shape->known = axis < source.rank;
        shape->sizes[i] = shape->known ? source.sizes[axis] : 0;
    }
}

static void unsqueeze(const pf_node *node, made_up *shape, pf_arena *scratch)
{
    const made_up source = *shape;
    pf_ints axes;
    shape->known =
        pf_read_ints(node, "axes", scratch, &axes) && source.rank + axes.count <= MAX_RANK;
    shape->rank += shape->known ? axes.count : 0;
    for (size_t i = 0, next = 0; shape->known && i < shape->rank; i++)
        shape->sizes[i] = pf_lists_axis(axes, i, shape->rank) ? 1 : source.sizes[next++];
}

static void squeeze(const pf_node *node, made_up *shape, pf_arena *scratch)
{
    const made_up source = *shape;
    pf_ints axes;
    shape->known = pf_read_ints(node, "axes", scratch, &axes) && axes.count > 0;
    shape->rank = 0;
    for (size_t i = 0; shape->known && i < source.rank; i++) {
        if (pf_lists_axis(axes, i, source.rank))
            shape->known = source.sizes[i] == 1;
        else
            shape->sizes[shape->rank++] = source.sizes[i];
    }
}

static void reduce(const pf_node *node, made_up *shape, pf_arena *scratch)
{
    const made_up source = *shape;
    pf_ints axes;
    shape->known = pf_read_ints(node, "axes", scratch, &axes);
    shape->rank = 0;
    for (size_t i = 0; shape->known && i < source.rank; i++) {
        bool is_reduced = axes.count == 0 || pf_lists_axis(axes, i, source.rank);
        if (!is_reduced || pf_read_int(node, "keepdims"))
            shape->sizes[shape->rank++] = is_reduced ? 1 : source.sizes[i];
    }
}

/* Only a product with a matrix of weights is followed. */
static void multiply(pf_trial *trial, const pf_node *node, made_up *shape)
{
    const made_up weights = sizes_of(trial, pf_node_input(node, 1));
    shape->known = weights.known && weights.rank == 2 && shape->rank >= 2 &&
                   !pf_attribute_int(node->proto, "transA", 0);
    if (!shape->known)
        return;
    bool is_transposed = pf_attribute_int(node->proto, "transB", 0) != 0;
    int32_t *last = &shape->sizes[shape->rank - 1];
    /* Where one does not fit already, a patch can make nothing worse. */
    if (*last != weights.sizes[is_transposed] && !(trial->base && trial->base->products.count > 0))
        PF_PUSH(trial->arena, &trial->products, node);
    *last = weights.sizes[!is_transposed];
}

static void read_shape(pf_trial *trial, const pf_node *node, made_up *shape)
{
    shape->known = false;
    for (size_t i = 0; i < shape->rank; i++)
        if (shape->sizes[i] == 0 && !pf_serves_resize_like(node))
            fail(trial, node, "it cannot take the Shape of a tensor of dynamic size");
}

static made_up follow(pf_trial *trial, const pf_node *node, pf_arena *scratch)
{
    static const char *const broadcasts[] = {"Add", "Sub", "Mul", "Div", "Max", "Min", "Sum", NULL};
    static const char *const pools[] = {"MaxPool", "AveragePool", "GlobalMaxPool",
                                        "GlobalAveragePool", NULL};
    static const char *const reductions[] = {"ReduceMax", "ReduceMean", "ReduceSum", NULL};
    made_up shape = sizes_of(trial, pf_node_input(node, 0));
    if (!shape.known || pf_node_is_one_of(node, pools))
        return shape;
    if (pf_node_is(node, "Conv") || pf_node_is(node, "ConvTranspose"))
        convolve(node, &shape);
    else if (pf_node_is(node, "Pad"))
        pad(node, &shape, scratch);
    else if (pf_resized_like(node))
        resize_like(trial, node, &shape);
    else if (pf_node_is(node, "Resize"))
        resize(node, &shape, scratch);
    else if (pf_node_is(node, "Slice"))
        slice(node, &shape, scratch);
    else if (pf_node_is(node, "Concat"))
        concatenate(trial, node, &shape);
    else if (pf_node_is_one_of(node, broadcasts))
        broadcast(trial, node, &shape);
    else if (pf_node_is(node, "Reshape"))
        reshape(node, &shape, scratch);
    else if (pf_node_is(node, "Flatten"))
        flatten(node, &shape);
    else if (pf_node_is(node, "Transpose"))
        transpose(node, &shape);
    else if (pf_node_is(node, "Unsqueeze"))
        unsqueeze(node, &shape, scratch);
    else if (pf_node_is(node, "Squeeze"))
        squeeze(node, &shape, scratch);
    else if (pf_node_is_one_of(node, reductions))
        reduce(node, &shape, scratch);
    else if (pf_node_is(node, "Gemm") || pf_node_is(node, "MatMul"))
        multiply(trial, node, &shape);
    else if (pf_node_is(node, "Shape"))
        read_shape(trial, node, &shape);
    else
        shape.known = pf_same_sizes(node->inputs[0], pf_node_output(node, 0));
    return shape;
}

static bool differ(const made_up *left, const made_up *right)
{
    return left->known != right->known ||
           (left->known &&
            (left->rank != right->rank ||
             memcmp(left->sizes, right->sizes, left->rank * sizeof *left->sizes) != 0));
}

/* Returns how many uses now see other sizes. */
static size_t visit(pf_trial *trial, const pf_node *node, pf_arena *scratch)
{
    const pf_value *output = pf_node_output(node, 0);
    if (!output || pf_node_is(node, "Constant"))
        return 0;
    const made_up shape = follow(trial, node, scratch), old = sizes_of(trial, output);
    if (!differ(&shape, &old))
        return 0;
    store(trial, output->name, &shape);
    return output->users.count;
}

const pf_node *pf_trial_refusal(const pf_trial *trial, const pf_target *target)
{
    if (!trial || !target->tries_sizes)
        return NULL;
    bool minds_product = target->tries_products && trial->products.count > 0;
    return trial->faulty || !minds_product ? trial->faulty : trial->products.items[0];
}

pf_prediction pf_trial_prediction(const pf_trial *trial, const pf_target *target)
{
    static const pf_prediction misfit = {
        .outcome = PF_REFUSED,
        .detail = "it tries dynamic axes at made-up sizes, at which the weights do not fit"};
    if (!pf_trial_refusal(trial, target))
        return (pf_prediction){0};
    return trial->faulty ? trial->fault : misfit;
}

pf_trial *pf_trial_of(const pf_graph *graph, const bool *exempt, pf_arena *arena)
{
    if (!graph->dynamic_input)
        return NULL;
    pf_trial *trial = pf_copy(arena, &(pf_trial){.arena = arena}, 1, sizeof *trial);
    PF_EACH_NODE(node, graph->main) {
        const pf_trial before = *trial;
        visit(trial, node, arena);
        /* No form does without the Shape that a pool of computed windows takes. */
        if (exempt && exempt[node->id] && !pf_node_is(node, "Shape")) {
            trial->products.count = before.products.count;
            trial->faulty = before.faulty;
            trial->fault = before.fault;
        }
    }
    return trial;
}

pf_trial pf_trial_with(const pf_trial *base, const pf_scope *stage, const pf_node *position,
                       pf_arena *arena)
{
    pf_trial trial = {.arena = arena, .base = base};
    size_t pending = 0;
    if (position->scope != position->scope->graph->main)
        return trial;
    PF_EACH_NODE(node, stage) {
        size_t uses = visit(&trial, node, arena);
        pending += pf_scope_find(position->scope, node->proto->output[0]) ? uses : 0;
    }
    const pf_node *node = position;
    for (int i = 0; node && pending > 0 && i < MAX_FOLLOWED; i++, node = node->next) {
        size_t changed = 0;
        for (size_t j = 0; j < node->proto->n_input; j++)
            changed += pf_map_get(&trial.sizes, node->proto->input[j]) != NULL;
        if (changed == 0 ||
            pf_scope_find(stage, node->proto->n_output > 0 ? node->proto->output[0] : ""))
            continue;
        pending -= changed < pending ? changed : pending;
        pending += visit(&trial, node, arena);
    }
    return trial;
}

pf_trial pf_trial_of_nodes(const pf_trial *base, const pf_nodes *nodes, pf_arena *arena)
{
    pf_trial trial = {.arena = arena, .base = base};
    for (size_t i = 0; i < nodes->count; i++)
        if (nodes->items[i]->scope == nodes->items[i]->scope->graph->main)
            follow(&trial, nodes->items[i], arena);
    return trial;
}

void pf_trial_adopt(pf_trial *base, const pf_trial *changed)
{
    for (size_t i = 0; i < changed->names.count; i++)
        store(base, changed->names.items[i], pf_map_get(&changed->sizes, changed->names.items[i]));
}
