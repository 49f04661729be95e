#include "target/idiom.h"

#include "shape/type.h"
#include "target/operand.h"

enum {
    LONGEST_WAY = 6 /* from a Shape to the Resize */
};

/* The producer of an input, if it is this operator with so many inputs. `node` may be NULL. */
static const pf_node *from(const pf_node *node, size_t slot, const char *op_type, size_t inputs)
{
    const pf_node *source = node ? pf_value_producer(pf_node_input(node, slot)) : NULL;
    return pf_node_is(source, op_type) && source->proto->n_input == inputs ? source : NULL;
}

static const pf_value *owner_of_side(const pf_node *sides, size_t slot)
{
    const pf_node *side = from(from(sides, slot, "Unsqueeze", 1), 0, "Gather", 2);
    const pf_node *shape = from(side, 0, "Shape", 1);
    return shape && from(side, 1, "Constant", 0) ? shape->inputs[0] : NULL;
}

const pf_value *pf_resized_like(const pf_node *resize)
{
    const pf_node *sizes = pf_node_is(resize, "Resize") ? from(resize, 3, "Concat", 2) : NULL;
    const pf_node *own = from(from(sizes, 0, "Slice", 4), 0, "Shape", 1);
    const pf_node *sides = from(from(sizes, 1, "Cast", 1), 0, "Concat", 2);
    const pf_value *like = owner_of_side(sides, 0);
    bool matches = own && own->inputs[0] == resize->inputs[0] && like == owner_of_side(sides, 1) &&
                   from(resize, 1, "Constant", 0) && from(resize, 2, "Constant", 0);
    return matches ? like : NULL;
}

bool pf_serves_resize_like(const pf_node *shape)
{
    const pf_node *node = shape;
    for (int i = 0; node && i < LONGEST_WAY && !pf_node_is(node, "Resize"); i++)
        node = pf_value_only_user(pf_node_output(node, 0));
    return pf_resized_like(node) != NULL;
}

/* Whether the list holds a dynamic size other than `allowed`. */
static bool holds_dynamic_size(const pf_value *list, pf_dim allowed)
{
    const pf_type *type = list ? list->type : NULL;
    for (size_t i = 0; type && type->items && i < type->count; i++)
        if (type->items[i].term && !pf_dim_equal(type->items[i], allowed))
            return true;
    return false;
}

bool pf_computes_with_sizes(const pf_graph *graph)
{
    static const char *const shapers[] = {"ConstantOfShape", "Equal", "Expand", "Reshape",
                                          "Resize",          "Tile",  "Where",  NULL};
    const pf_value *image = graph->dynamic_input;
    PF_EACH_NODE(node, graph->main) {
        const pf_value *output = pf_node_output(node, 0);
        bool shapes = pf_node_is_one_of(node, shapers);
        if ((output && output->type && output->type->items && !output->is_output) ||
            (shapes && !image) || pf_resized_like(node))
            continue;
        const pf_dim batch = shapes && image->type->rank > 2 ? image->type->dims[0] : pf_number(0);
        bool reads_size = pf_node_is(node, "Shape") && holds_dynamic_size(output, pf_number(0));
        for (size_t i = 0; i < node->proto->n_input; i++)
            reads_size = reads_size || holds_dynamic_size(node->inputs[i], batch);
        if (reads_size)
            return true;
    }
    return false;
}
