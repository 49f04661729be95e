/* PyTorch's own operator, which the TorchScript exporter leaves in the file when told to fall back
 * on it: either under its name, or as "ATen" with the name in an attribute. */
#include "recognise/adaptive.h"
#include "shape/infer.h"
#include "shape/type.h"

/* Old releases put "ATen" in the standard domain. Empty for any other node. */
static const char *aten_operator(const pf_node *node, pf_arena *arena)
{
    if (!node || node->callee)
        return "";
    const Onnx__NodeProto *proto = node->proto;
    bool is_aten = pf_is_aten_domain(proto->domain);
    if (pf_equal(proto->op_type, "ATen") && (is_aten || pf_is_standard_domain(proto->domain)))
        return pf_or_empty(pf_attribute_string(proto, "operator", "", arena));
    return is_aten ? pf_or_empty(proto->op_type) : "";
}

/* Such as "adaptive_avg_pool2d". */
static bool read_operator(const char *name, pf_intent *intent)
{
    name += pf_starts_with(name, "aten::") ? strlen("aten::") : 0;
    name += pf_starts_with(name, "_");
    bool is_max = pf_starts_with(name, "adaptive_max_pool");
    if (!is_max && !pf_starts_with(name, "adaptive_avg_pool"))
        return false;
    const char *rank = name + strlen("adaptive_avg_pool");
    if (*rank < '1' || *rank > '0' + PF_MAX_AXES || !pf_equal(rank + 1, "d"))
        return false;
    *intent = (pf_intent){.kind = is_max ? PF_MAX : PF_AVERAGE, .rank = (size_t)(*rank - '0')};
    return true;
}

static bool set_count(pf_pool *pool, size_t axis, int64_t count)
{
    pool->intent.axes[axis] = pf_adaptive_axis(count);
    return count > 0 && count <= PF_MAX_EXTENT;
}

static bool is_dimension_of(const pf_search *search, const pf_pool *pool, size_t axis,
                            const pf_value *index)
{
    double dimension, from_end = (double)axis - (double)pool->intent.rank;
    return pf_value_scalar(index, search->scratch, &dimension) &&
           (dimension == from_end || dimension == from_end + (double)pf_value_rank(pool->input));
}

/* Where every operator falls back, None becomes Unsqueeze(ATen size(input, dimension)). */
static bool is_aten_size(const pf_search *search, const pf_pool *pool, size_t axis,
                         const pf_value *item)
{
    if (!pf_node_is(pf_value_producer(item), "Unsqueeze"))
        return false;
    const pf_node *size = pf_value_producer(pf_node_input(item->producer, 0));
    return pf_equal(aten_operator(size, search->scratch), "size") &&
           pf_node_input(size, 0) == pool->input &&
           is_dimension_of(search, pool, axis, pf_node_input(size, 1));
}

/* Else it becomes Gather(Shape(input), dimension), which a static size would hide. */
static bool is_gathered_size(const pf_search *search, const pf_pool *pool, size_t axis,
                             const pf_value *item)
{
    const pf_node *gather = pf_value_producer(item);
    if (pf_node_is(gather, "Unsqueeze"))
        gather = pf_value_producer(pf_node_input(gather, 0));
    if (!pf_node_is(gather, "Gather"))
        return false;
    const pf_node *shape = pf_value_producer(pf_node_input(gather, 0));
    return pf_node_is(shape, "Shape") && shape->proto->n_attribute == 0 &&
           pf_node_input(shape, 0) == pool->input &&
           is_dimension_of(search, pool, axis, pf_node_input(gather, 1));
}

static const pf_value *part_of(const pf_pool *pool, size_t axis, const pf_value *list)
{
    const pf_node *concat = list->producer;
    bool is_joined = pf_node_is(concat, "Concat") && concat->proto->n_input == pool->intent.rank;
    return is_joined ? pf_node_input(concat, axis) : NULL;
}

/* One item of an output size that is not a constant as a whole. */
static bool read_item(const pf_search *search, pf_pool *pool, size_t axis, const pf_value *list)
{
    const pf_value *part = part_of(pool, axis, list);
    const pf_type *type = list->type;
    pf_ints number;
    if (type && type->items && axis < type->count && !type->items[axis].term)
        return set_count(pool, axis, type->items[axis].offset);
    if (pf_value_ints(part, search->scratch, &number) && number.count == 1)
        return set_count(pool, axis, number.items[0]);
    if (pf_is_adaptive_size(pool, axis, list, axis) || is_aten_size(search, pool, axis, part))
        pool->intent.axes[axis] = pf_adaptive_axis(0);
    else
        pf_adaptive_count_from(pool, axis, list, true);
    return true;
}

static bool read_output_size(const pf_search *search, pf_pool *pool)
{
    size_t rank = pool->intent.rank;
    const pf_value *list = pf_node_input(pool->node, 1);
    pf_ints counts = pf_attribute_ints(pool->node->proto, "output_size");
    if (!list || pf_value_ints(list, search->scratch, &counts)) {
        bool valid = counts.count == rank || counts.count == 1;
        for (size_t i = 0; valid && i < rank; i++)
            valid = set_count(pool, i, counts.items[i % counts.count]);
        for (size_t i = 0; valid && list && i < rank; i++)
            if (is_gathered_size(search, pool, i, part_of(pool, i, list)))
                pool->intent.axes[i] = pf_adaptive_axis(0);
        return valid;
    }
    int64_t length = pf_value_size(list, 0), list_rank = pf_value_rank(list);
    int32_t element = pf_value_element(list);
    bool valid = (length == PF_UNKNOWN || length == (int64_t)rank) &&
                 (list_rank == PF_UNKNOWN || list_rank == 1) &&
                 (element == PF_UNDEFINED || element == PF_INT64);
    for (size_t i = 0; valid && i < rank; i++)
        valid = read_item(search, pool, i, list);
    return valid;
}

bool pf_recognise_adaptive_aten(const pf_search *search, pf_node *node, pf_site *site)
{
    const char *name = aten_operator(node, search->scratch);
    if (!*name)
        return false;
    pf_pool pool = {
        .node = node, .input = pf_node_input(node, 0), .output = pf_node_output(node, 0)};
    if (!read_operator(name, &pool.intent) || !pool.input || !pool.output)
        return false;
    int64_t rank = pf_value_rank(pool.input), unpooled = rank - (int64_t)pool.intent.rank;
    if ((rank != PF_UNKNOWN && unpooled != 1 && unpooled != 2) || !read_output_size(search, &pool))
        return false;
    if (pool.intent.kind == PF_MAX && pf_value_is_used(pf_node_output(node, 1))) {
        pool.indices = pf_node_output(node, 1);
        pool.intent.indices = PF_INDICES_PER_PLANE;
    }
    *site = (pf_site){.pool = pool};
    PF_PUSH(search->arena, &site->nodes, node);
    pf_adaptive_finish(search, site, PF_FLAW_NOT_STANDARD,
                       pf_format(search->arena, "%s is PyTorch's own operator, not ONNX's", name));
    return true;
}
