/* A Reshape without allowzero, where a 0 in the shape stands for the input's size on that axis. */
#include "mend/parts.h"
#include "shape/type.h"

enum {
    MAX_STEPS = 2000 /* back through what computes a shape */
};

static bool find_sizing_by_data(const pf_graph *graph)
{
    static const char *const op_types[] = {"Compress", "NonMaxSuppression", "NonZero", "Unique"};
    for (size_t i = 0; i < graph->scopes.count; i++)
        PF_EACH_NODE(node, graph->scopes.items[i])
            for (size_t j = 0; j < PF_COUNT(op_types); j++)
                if (pf_node_is(node, op_types[j]))
                    return true;
    return false;
}

/* Whether some size in the model depends on the data. The answer is kept with the index. */
static bool sizes_depend_on_data(const pf_graph *graph)
{
    bool **kept = (bool **)pf_map_slot(graph->arena, pf_map_of_arena(graph->arena), __func__);
    if (!*kept)
        *kept = pf_copy(graph->arena, &(bool){find_sizing_by_data(graph)}, 1, sizeof(bool));
    return **kept;
}

static bool is_made_of_sizes(const pf_value *value, int *budget)
{
    const pf_node *node = pf_value_producer(value);
    if (!node)
        return !value || (value->initializer && !pf_value_is_overridable(value));
    if (pf_node_is(node, "Shape") || pf_node_is(node, "Size"))
        return true;
    bool is_made = --*budget > 0 && node->subscopes.count == 0;
    for (size_t i = 0; is_made && i < node->proto->n_input; i++)
        is_made = is_made_of_sizes(node->inputs[i], budget);
    return is_made;
}

static bool has_cells(const pf_type *data)
{
    for (size_t i = 0; i < data->rank; i++)
        if (pf_dim_least(data->dims[i]) < 1)
            return false;
    return data->ranked;
}

static bool zero_cannot_matter(const pf_node *node, pf_arena *arena)
{
    const pf_type *data = node->inputs[0]->type ? node->inputs[0]->type : &pf_any_type;
    const pf_type *shape = node->inputs[1]->type ? node->inputs[1]->type : &pf_any_type;
    if (has_cells(data))
        return true;
    pf_ints numbers;
    bool is_constant = pf_value_ints(node->inputs[1], arena, &numbers);
    bool has_doubts = !is_constant && !shape->items;
    for (size_t i = 0; i < (is_constant ? numbers.count : shape->items ? shape->count : 0); i++) {
        pf_dim size = is_constant ? pf_number(numbers.items[i]) : shape->items[i];
        if (i < data->rank && pf_dim_equal(size, data->dims[i]))
            continue;
        if (pf_dim_is(size, 0))
            return false;
        has_doubts |= size.term != NULL;
    }
    /* A size that follows from those of the model's inputs is taken not to be 0. */
    return !has_doubts || (!sizes_depend_on_data(node->scope->graph) &&
                           is_made_of_sizes(node->inputs[1], &(int){MAX_STEPS}));
}

/* The cells in a column of the shape's rank, repeated no times on each axis where the shape is 0.
 */
static const char *add_matching_zeros(pf_mending *mending, size_t rank)
{
    pf_patch *patch = mending->patch;
    int64_t column[PF_MAX_RANK];
    for (size_t i = 0; i < rank; i++)
        column[i] = i == 0 ? -1 : 1;
    const char *cells =
        pf_build_reshape(patch, "column", pf_mend_input(mending, 0), (pf_ints){column, rank});
    const char *repeats = pf_build_cast(patch, "is_not_zero", pf_mend_input(mending, 1), PF_BOOL);
    repeats = pf_build_cast(patch, "repeats", repeats, PF_INT64);
    return PF_BUILD(patch, "Tile", "emptied", cells, repeats);
}

static bool write_without_allowzero(pf_mending *mending)
{
    const pf_node *node = mending->node;
    if (!mending->spelt || !pf_attribute_find(node->proto, "allowzero"))
        return false;
    const char *data = pf_mend_input(mending, 0);
    if (pf_read_int(node, "allowzero") && !zero_cannot_matter(node, mending->patch->arena)) {
        int64_t rank = pf_value_size(node->inputs[1], 0);
        if (rank < 1 || rank > PF_MAX_RANK)
            return pf_mend_refuse(mending, "its shape may hold a 0, and has an unknown length");
        data = add_matching_zeros(mending, (size_t)rank);
    }
    Onnx__NodeProto *copy = pf_mend_copy(mending, &data, 1);
    pf_attribute_remove(mending->patch->arena, copy, "allowzero");
    return pf_mend_finish(mending, copy->output[0]);
}

const pf_mend pf_reshape_mend = {
    .op_types = "Reshape",
    .name = "no-allowzero",
    .writes = "Reshape without allowzero",
    .write = write_without_allowzero,
    .examples = "14 (float[N,3,4] x) => (float[N,12] y) <int64[2] s = {-1, 12}> "
                "{ y = Reshape <allowzero = 1> (x, s) }\n"
                "14 (float[2,3] x) => (float[?,?] y) <float big = {99}> { none = Greater (x, big) "
                "cells = NonZero (none) real = Cast <to = 1> (cells) rows = Transpose (cells) "
                "s = Shape (rows) y = Reshape <allowzero = 1> (real, s) }\n",
};
