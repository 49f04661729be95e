/* An item of a sequence that was built from tensors, without the sequence. PyTorch's hstack, vstack
 * and dstack map over one a body that picks a reshape by each tensor's rank. */
#include "mend/parts.h"
#include "shape/type.h"

enum {
    MAX_VISITS = 64, /* of the values in a body */
    FIRST_OPSET_WITH_LISTS = 13,
};

typedef struct mapping {
    pf_patch *patch;
    const pf_scope *body;
    const pf_value *item; /* what its input stands for */
    int visits;
} mapping;

/* Of a whole number or a truth that constants and the item's rank settle. */
static bool evaluate(mapping *job, const pf_value *value, double *number)
{
    const pf_node *node = pf_value_producer(value);
    if (!value || ++job->visits > MAX_VISITS)
        return false;
    if (pf_value_is_stored(value))
        return !pf_element_is_real(pf_value_element(value)) &&
               pf_value_scalar(value, job->patch->scratch, number);
    const pf_value *first = node ? pf_node_input(node, 0) : NULL;
    const pf_node *shape = pf_node_is(node, "Size") ? pf_value_producer(first) : NULL;
    if (shape && pf_node_is(shape, "Shape")) {
        *number = (double)pf_value_rank(job->item);
        return shape->proto->n_attribute == 0 && *number >= 0 &&
               pf_node_input(shape, 0) == job->body->inputs.items[0];
    }
    double left, right;
    if (!first || !evaluate(job, first, &left) || !evaluate(job, pf_node_input(node, 1), &right))
        return false;
    bool is_cast = pf_node_is(node, "CastLike"), is_equal = pf_node_is(node, "Equal");
    *number = is_cast ? left : is_equal ? left == right : left <= right;
    return is_cast ? pf_node_is(node->inputs[1]->producer, "Size")
                   : is_equal || pf_node_is(node, "LessOrEqual");
}

static const pf_value *result_of_branch(mapping *job, const pf_value *value)
{
    const pf_node *node = value->producer;
    double condition;
    if (!evaluate(job, pf_node_input(node, 0), &condition))
        return NULL;
    const pf_scope *branch = pf_node_subscope(node, condition != 0 ? "then_branch" : "else_branch");
    return branch && value->slot < branch->outputs.count ? branch->outputs.items[value->slot]
                                                         : NULL;
}

/* Writes a value of the body for the item. NULL unless it is the item in another shape. */
static const char *reshaped_item(mapping *job, const pf_value *value)
{
    if (value == job->body->inputs.items[0])
        return job->item->name;
    const pf_node *node = pf_value_producer(value);
    if (!node || ++job->visits > MAX_VISITS)
        return NULL;
    if (pf_node_is(node, "If"))
        return reshaped_item(job, result_of_branch(job, value));
    const char *input = reshaped_item(job, pf_node_input(node, 0));
    if (!input || pf_node_is(node, "Identity"))
        return input;
    pf_ints list;
    bool is_reshape = pf_node_is(node, "Reshape");
    if (!(is_reshape || pf_node_is(node, "Unsqueeze")) || pf_read_int(node, "allowzero") ||
        !pf_read_ints(node, is_reshape ? "shape" : "axes", job->patch->scratch, &list))
        return NULL;
    return PF_BUILD(job->patch, node->proto->op_type, "item", input,
                    pf_patch_ints(job->patch, "list", list.items, list.count));
}

static bool write_item(pf_mending *mending)
{
    const pf_node *source = pf_value_producer(mending->node->inputs[0]), *map = NULL;
    if (pf_node_is(source, "SequenceMap")) {
        map = source;
        source = pf_value_producer(pf_node_input(map, 0));
    }
    double position;
    if (!pf_node_is(source, "SequenceConstruct") ||
        !pf_value_scalar(pf_node_input(mending->node, 1), mending->patch->scratch, &position))
        return false;
    double count = (double)source->proto->n_input;
    position += position < 0 ? count : 0;
    const pf_value *put =
        position >= 0 && position < count ? source->inputs[(size_t)position] : NULL;
    if (!put)
        return false;
    const char *item = put->name;
    if (map) {
        const pf_scope *body = map->subscopes.count == 1 ? map->subscopes.items[0] : NULL;
        if (!body || body->inputs.count != 1 || body->outputs.count != 1 ||
            mending->patch->opset < FIRST_OPSET_WITH_LISTS)
            return false;
        mapping job = {mending->patch, body, put, 0};
        item = reshaped_item(&job, body->outputs.items[0]);
    }
    return item ? pf_mend_finish(mending, PF_BUILD(mending->patch, "Identity", "item", item))
                : pf_mend_refuse(mending, "the SequenceMap does more than reshape by a known rank");
}

const pf_mend pf_sequence_item_mend = {
    .op_types = "SequenceAt",
    .name = "sequence-item",
    .writes = "the tensor that was put into the sequence",
    .write = write_item,
    .examples =
        "13 (float[2,3] a, float[4] b) => (float[4] y) <int64 i = {-1}> "
        "{ s = SequenceConstruct (a, b) y = SequenceAt (s, i) }\n"
        "17 (float[2,3] a, float[4] b) => (float[2,3,1] y) <int64 i = {0}> { s = SequenceConstruct "
        "(a, b) m = SequenceMap (s) <body = g (t) => (r) { two = Constant <value = int64 {2}> () "
        "z = Shape (t) n = Size (z) c = LessOrEqual (n, two) r = If (c) <then_branch = p () => (u) "
        "{ last = Constant <value = int64[1] {-1}> () u = Unsqueeze (t, last) }, "
        "else_branch = q () => (v) { v = Identity (t) }> }> y = SequenceAt (m, i) }\n",
};
