/* A Reshape without allowzero, where a 0 in the shape stands for the input's size on that axis. */
#include "mend/parts.h"
#include "shape/type.h"

static bool is_input_size(const pf_scope *main, const pf_term *symbol)
{
    for (size_t i = 0; i < main->inputs.count; i++) {
        const pf_type *type = main->inputs.items[i]->type;
        for (size_t axis = 0; type && axis < type->rank; axis++)
            if (type->dims[axis].term == symbol)
                return true;
    }
    return false;
}

/* Such a size is taken not to be 0, as one that depends on the data well may be. */
static bool follows_from_inputs(const pf_scope *main, pf_dim size)
{
    if (size.term && size.term->kind == PF_TERM_SYMBOL)
        return is_input_size(main, size.term);
    for (size_t i = 0; size.term && i < size.term->count; i++)
        if (!follows_from_inputs(main, size.term->operands[i]))
            return false;
    return true;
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
    for (size_t i = 0; i < (is_constant ? numbers.count : shape->count); i++) {
        pf_dim size = is_constant ? pf_number(numbers.items[i]) : shape->items[i];
        bool is_kept = i < data->rank && pf_dim_equal(size, data->dims[i]);
        if (!is_kept &&
            (pf_dim_is(size, 0) || !follows_from_inputs(node->scope->graph->main, size)))
            return false;
    }
    return is_constant || shape->items;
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
