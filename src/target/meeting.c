#include "target/meeting.h"

#include "op/schema.h"
#include "shape/infer.h"
#include "shape/type.h"

enum {
    MAX_STEPS = 32
};

/* NULL unless the axis, counted from the back, has a dynamic size. */
static const pf_dim *dynamic_size(const pf_value *value, size_t back)
{
    const pf_type *type = pf_value_rank(value) > (int64_t)back ? value->type : NULL;
    const pf_dim *size = type ? &type->dims[type->rank - 1 - back] : NULL;
    return size && size->term ? size : NULL;
}

static const pf_value *first_dynamic_input(const pf_node *node)
{
    for (size_t i = 0; node && i < node->proto->n_input; i++) {
        const pf_value *input = node->inputs[i];
        if (input && input->type && !pf_type_is_static(input->type))
            return input;
    }
    return NULL;
}

/* The nearest Slice or Resize on the way to the value that works out this size, or NULL. */
static const pf_node *last_recut(const pf_value *value, size_t back)
{
    for (int step = 0; value && step < MAX_STEPS; step++) {
        const pf_node *node = value->producer;
        const pf_value *input = first_dynamic_input(node);
        const pf_dim *before = dynamic_size(input, back), *after = dynamic_size(value, back);
        bool changes = before && after && !pf_dim_equal(*before, *after);
        bool has_steps = pf_node_is(node, "Slice") && pf_node_input(node, 4);
        if (has_steps || (changes && (pf_node_is(node, "Slice") || pf_node_is(node, "Resize"))))
            return node;
        value = input;
    }
    return NULL;
}

const char *pf_meeting_word(const pf_node *node)
{
    const char *word = "same";
    bool joins = pf_node_is(node, "Concat");
    if (!joins && !pf_schema_has(pf_node_schema(node), PF_CELLWISE))
        return word;
    const pf_value *first = first_dynamic_input(node);
    int64_t rank = pf_value_rank(first), axis = pf_attribute_int(node->proto, "axis", 0);
    for (size_t back = 0; (int64_t)back < rank; back++) {
        const pf_dim *size = dynamic_size(first, back);
        if (!size || (joins && (int64_t)back == (axis < 0 ? -1 : rank - 1) - axis))
            continue;
        for (size_t i = 0; i < node->proto->n_input; i++) {
            const pf_dim *other = dynamic_size(node->inputs[i], back);
            if (other && !pf_dim_equal(*size, *other))
                return "unproved";
            if (other && last_recut(first, back) != last_recut(node->inputs[i], back))
                word = "recut";
        }
    }
    return word;
}
