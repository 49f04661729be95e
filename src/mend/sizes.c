#include "mend/sizes.h"

#include "op/empty.h"

enum {
    MAX_SEARCHED = 128, /* tensors in front of a node */
    FIRST_OPSET_WITH_ALLOWZERO = 14,
};

bool pf_shape_of(const pf_value *value, pf_shape *shape)
{
    if (pf_value_rank(value) == PF_UNKNOWN)
        return false;
    *shape = (pf_shape){.rank = value->type->rank};
    for (size_t axis = 0; axis < shape->rank; axis++)
        shape->dims[axis] = value->type->dims[axis];
    return true;
}

bool pf_cells_of(const pf_value *value, pf_cells *cells)
{
    *cells = (pf_cells){.name = value ? value->name : NULL, .value = value};
    return pf_shape_of(value, &cells->shape);
}

/* Products from different algebras are not equal in memory, but their factors are. */
static bool is_same_size(pf_dim left, pf_dim right)
{
    if (!left.term || !right.term || left.term == right.term)
        return pf_dim_equal(left, right);
    const pf_factors wanted = pf_dim_factors(left);
    pf_factors rest = pf_dim_factors(right);
    for (size_t i = 0; i < wanted.count; i++) {
        size_t j = 0;
        while (j < rest.count && !pf_dim_equal(wanted.items[i], rest.items[j]))
            j++;
        if (j == rest.count)
            return false;
        rest.items[j] = rest.items[--rest.count];
    }
    return rest.count == 0 && wanted.coefficient == rest.coefficient;
}

bool pf_shapes_are_equal(const pf_shape *left, const pf_shape *right)
{
    bool equal = left->rank == right->rank;
    for (size_t axis = 0; equal && axis < left->rank; axis++)
        equal = is_same_size(left->dims[axis], right->dims[axis]);
    return equal;
}

size_t pf_count_dynamic(const pf_shape *shape)
{
    size_t count = 0;
    for (size_t axis = 0; axis < shape->rank; axis++)
        count += shape->dims[axis].term != NULL;
    return count;
}

pf_shape pf_shape_at_rank(const pf_shape *shape, size_t rank)
{
    pf_shape raised = {.rank = rank};
    for (size_t back = 1; back <= rank; back++)
        raised.dims[rank - back] =
            back <= shape->rank ? shape->dims[shape->rank - back] : pf_number(1);
    return raised;
}

pf_dim pf_mend_span(pf_mending *mending, const pf_shape *shape, size_t first, size_t end)
{
    pf_algebra algebra = {.arena = mending->patch->scratch};
    return end == first + 1 ? shape->dims[first]
                            : pf_dim_product(&algebra, shape->dims + first, end - first);
}

pf_shape pf_mend_around(pf_mending *mending, const pf_shape *shape, size_t first, size_t end,
                        size_t *axis)
{
    pf_shape merged = {0};
    if (first > 0)
        merged.dims[merged.rank++] = shape->dims[0];
    if (first > 1)
        merged.dims[merged.rank++] = pf_mend_span(mending, shape, 1, first);
    *axis = merged.rank;
    merged.dims[merged.rank++] = pf_mend_span(mending, shape, first, end);
    if (end < shape->rank)
        merged.dims[merged.rank++] = pf_mend_span(mending, shape, end, shape->rank);
    return merged;
}

/* ---- Sizes at run time ---- */

typedef struct search {
    pf_mending *mending;
    const pf_value *tensors[MAX_SEARCHED]; /* the nearest first */
    size_t count;
    size_t max_rank;          /* of a tensor whose shape may be read */
    const pf_value *measured; /* the last whose shape was read */
    const char *shape;
} search;

/* A size of a tensor, or an item of a list. */
typedef struct source {
    const pf_value *tensor;
    bool is_item;
    size_t place;
    pf_dim size;
} source;

static void add_tensor(search *state, const pf_value *value)
{
    if (!value || pf_value_is_stored(value) || state->count == MAX_SEARCHED)
        return;
    for (size_t i = 0; i < state->count; i++)
        if (state->tensors[i] == value)
            return;
    state->tensors[state->count++] = value;
}

static search start_search(pf_mending *mending)
{
    search state = {.mending = mending, .max_rank = PF_LOW_RANK};
    const pf_node *node = mending->node;
    for (size_t i = 0; i < node->proto->n_input; i++)
        add_tensor(&state, node->inputs[i]);
    for (size_t i = 0; i < node->scope->inputs.count && i < MAX_SEARCHED / 4; i++)
        add_tensor(&state, node->scope->inputs.items[i]);
    for (size_t next = 0; next < state.count; next++) {
        const pf_node *producer = state.tensors[next]->producer;
        for (size_t i = 0; producer && i < producer->proto->n_input; i++)
            add_tensor(&state, producer->inputs[i]);
    }
    return state;
}

/* The size itself, or else one with the same term. Without a tensor if there is neither. */
static source find_source(const search *state, pf_dim size)
{
    source related = {0};
    for (size_t i = 0; i < state->count; i++) {
        const pf_type *type = state->tensors[i]->type;
        if (!type || type->rank > state->max_rank)
            continue;
        bool is_list = type->items && type->element == PF_INT64 && type->rank == 1;
        for (size_t j = 0; j < (is_list ? type->count : type->rank); j++) {
            const source found = {state->tensors[i], is_list, j,
                                  is_list ? type->items[j] : type->dims[j]};
            if (pf_dim_equal(found.size, size))
                return found;
            if (!related.tensor && found.size.term == size.term && found.size.scale > 0)
                related = found;
        }
    }
    return related;
}

/* NULL if no operator makes the term of its operands. Div rounds towards zero. */
static const char *operator_of(const pf_term *term)
{
    if (term->kind == PF_TERM_QUOTIENT)
        return pf_dim_least(term->operands[0]) >= 0 ? "Div" : NULL;
    return term->kind == PF_TERM_SUM ? "Add" : term->kind == PF_TERM_PRODUCT ? "Mul" : NULL;
}

static bool is_told(const search *state, pf_dim size)
{
    if (!size.term || find_source(state, size).tensor)
        return true;
    bool told = operator_of(size.term);
    for (size_t i = 0; told && i < size.term->count; i++)
        told = is_told(state, size.term->operands[i]);
    return told;
}

static const char *unless(pf_mending *mending, const char *op_type, const char *input,
                          int64_t operand, int64_t neutral)
{
    return operand == neutral ? input : pf_mend_by_int(mending, op_type, "size", input, operand);
}

bool pf_reshape_needs_no_input_size(const pf_node *node)
{
    const pf_value *list = pf_node_is(node, "Reshape") ? pf_node_input(node, 1) : NULL;
    if (!list || pf_read_int(node, "allowzero"))
        return list;
    for (size_t i = 0; list->type && list->type->items && i < list->type->count; i++)
        if (pf_dim_is(list->type->items[i], 0))
            return false;
    return list->type ? list->type->items != NULL : !pf_value_is_stored(list);
}

/* That of a Reshape of a high rank is its list with the -1 solved, so that it need not run. */
static const char *write_shape(pf_mending *mending, const pf_value *tensor)
{
    pf_patch *patch = mending->patch;
    if (pf_value_rank(tensor) <= PF_LOW_RANK || !pf_reshape_needs_no_input_size(tensor->producer))
        return PF_BUILD(patch, "Shape", "shape", tensor->name);
    const pf_value *origin = tensor;
    for (int i = 0; i < MAX_SEARCHED && pf_node_reshapes(origin->producer) &&
                    pf_node_input(origin->producer, 0);
         i++)
        origin = origin->producer->inputs[0];
    const char *list = tensor->producer->inputs[1]->name;
    const char *all =
        PF_BUILD(patch, "ReduceProd", "cells", PF_BUILD(patch, "Shape", "shape", origin->name));
    const char *is_stated = pf_mend_by_int(mending, "Greater", "is_stated", list, 0);
    const char *one = pf_build_ints(patch, "one", PF_INTS(1));
    const char *stated = PF_BUILD(patch, "Where", "stated", is_stated, list, one);
    const char *rest =
        PF_BUILD(patch, "Div", "rest", all, PF_BUILD(patch, "ReduceProd", "stated", stated));
    return PF_BUILD(patch, "Where", "shape", is_stated, list, rest);
}

static const char *read_source(search *state, const source *found)
{
    pf_patch *patch = state->mending->patch;
    if (!found->is_item && state->measured != found->tensor)
        state->shape = write_shape(state->mending, state->measured = found->tensor);
    const char *list = found->is_item ? found->tensor->name : state->shape;
    const char *place = pf_build_ints(patch, "place", PF_INTS((int64_t)found->place));
    return PF_BUILD(patch, "Gather", "size", list, place);
}

/* A list of one item. The size must be told. */
static const char *write_size(search *state, pf_dim size)
{
    pf_mending *mending = state->mending;
    if (!size.term)
        return pf_build_ints(mending->patch, "size", PF_INTS(size.offset));
    const source found = find_source(state, size);
    const char *term;
    if (found.tensor) {
        term = read_source(state, &found);
        if (pf_dim_equal(found.size, size))
            return term;
        term = unless(mending, "Sub", term, found.size.offset, 0);
        term = unless(mending, "Div", term, found.size.scale, 1);
    } else {
        term = write_size(state, size.term->operands[0]);
        for (size_t i = 1; i < size.term->count; i++) {
            const char *next = write_size(state, size.term->operands[i]);
            term = PF_BUILD(mending->patch, operator_of(size.term), "size", term, next);
        }
    }
    return unless(mending, "Add", unless(mending, "Mul", term, size.scale, 1), size.offset, 0);
}

/* `spare` sizes that nothing of a low rank tells may be left to a -1. */
static const char *write_sizes(search *state, const pf_dim *sizes, size_t count, size_t spare)
{
    pf_patch *patch = state->mending->patch;
    const char **parts = PF_NEW_ARRAY(patch->scratch, const char *, count + 1);
    int64_t *numbers = PF_NEW_ARRAY(patch->scratch, int64_t, count);
    size_t part_count = 0, number_count = 0;
    for (size_t i = 0; i < count; i++) {
        state->max_rank = PF_LOW_RANK;
        bool is_left = spare > 0 && !is_told(state, sizes[i]);
        spare -= is_left;
        if (!sizes[i].term || is_left) {
            numbers[number_count++] = is_left ? -1 : sizes[i].offset;
            continue;
        }
        if (!is_told(state, sizes[i]))
            state->max_rank = PF_MAX_RANK;
        if (!is_told(state, sizes[i])) {
            pf_mend_refuse(state->mending, "nothing in front of it tells a size that it needs");
            return "";
        }
        if (number_count > 0)
            parts[part_count++] = pf_patch_ints(patch, "sizes", numbers, number_count);
        number_count = 0;
        parts[part_count++] = write_size(state, sizes[i]);
    }
    if (number_count > 0 || part_count == 0)
        parts[part_count++] = pf_patch_ints(patch, "sizes", numbers, number_count);
    if (part_count == 1)
        return parts[0];
    return pf_with_int(patch, pf_patch_add(patch, "Concat", "sizes", parts, part_count), "axis", 0);
}

const char *pf_mend_sizes(pf_mending *mending, const pf_dim *sizes, size_t count)
{
    search state = start_search(mending);
    return write_sizes(&state, sizes, count, 0);
}

const char *pf_mend_scalar_size(pf_mending *mending, pf_dim size)
{
    pf_patch *patch = mending->patch;
    if (!size.term)
        return pf_patch_tensor(
            patch, "size", pf_tensor_of_ints(patch->arena, PF_INT64, (pf_ints){0}, &size.offset));
    const char *list = pf_mend_sizes(mending, &size, 1);
    return pf_build_axes(patch, "Squeeze", "size", list, PF_INTS(0))->output[0];
}

/* ---- Reshapes ---- */

bool pf_node_reshapes(const pf_node *node)
{
    return pf_node_is(node, "Reshape") || pf_node_is(node, "Flatten") ||
           pf_node_is(node, "Squeeze") || pf_node_is(node, "Unsqueeze");
}

pf_cells pf_cells_before_reshapes(pf_cells cells)
{
    pf_cells earlier = cells;
    for (int i = 0; i < MAX_SEARCHED && pf_node_reshapes(pf_value_producer(earlier.value)) &&
                    pf_cells_of(pf_node_input(earlier.value->producer, 0), &earlier);
         i++)
        if (earlier.shape.rank <= PF_LOW_RANK || cells.shape.rank > PF_LOW_RANK)
            cells = earlier;
    return cells;
}

/* Not behind the Tile of pf_build_matching_zeros, which provides for it. */
static bool takes_computed_zero_for_a_copy(const pf_node *node)
{
    return pf_node_is(node, "Reshape") && !pf_read_int(node, "allowzero") &&
           pf_node_input(node, 1) && !pf_value_is_constant(node->inputs[1]) &&
           !pf_node_is(pf_value_producer(node->inputs[0]), "Tile");
}

/* Whether the model itself has no way to say that a computed size is 0. */
static bool counts_on_cells(const search *state)
{
    bool counts = takes_computed_zero_for_a_copy(state->mending->node);
    for (size_t i = 0; !counts && i < state->count; i++)
        counts = takes_computed_zero_for_a_copy(state->tensors[i]->producer);
    return counts;
}

static bool has_empty_axis(const pf_shape *shape)
{
    for (size_t axis = 0; axis < shape->rank; axis++)
        if (pf_dim_is(shape->dims[axis], 0))
            return true;
    return false;
}

static const char *reshape_at_run_time(pf_mending *mending, const pf_cells *cells,
                                       const pf_shape *shape, bool may_infer)
{
    pf_patch *patch = mending->patch;
    search state = start_search(mending);
    bool is_plain = counts_on_cells(&state) && !has_empty_axis(shape);
    const char *sizes = write_sizes(&state, shape->dims, shape->rank, may_infer && is_plain);
    if (is_plain || mending->refusal)
        return PF_BUILD(patch, "Reshape", "Reshape", cells->name, sizes);
    if (patch->opset >= FIRST_OPSET_WITH_ALLOWZERO)
        return pf_with_int(patch, PF_PATCH_ADD(patch, "Reshape", "Reshape", cells->name, sizes),
                           "allowzero", 1);
    const char *matching = pf_build_matching_zeros(patch, cells->name, sizes, shape->rank);
    return PF_BUILD(patch, "Reshape", "Reshape", matching, sizes);
}

const char *pf_mend_reshape(pf_mending *mending, const pf_cells *cells, const pf_shape *shape)
{
    int64_t stored[PF_MAX_RANK];
    bool is_inferred = pf_count_dynamic(shape) == 1, can_be_stored = !has_empty_axis(shape);
    for (size_t axis = 0; axis < shape->rank; axis++) {
        const pf_dim size = shape->dims[axis];
        stored[axis] = !size.term ? size.offset : is_inferred ? -1 : 0;
        can_be_stored &= !size.term || is_inferred ||
                         (axis < cells->shape.rank && is_same_size(size, cells->shape.dims[axis]));
    }
    if (!can_be_stored)
        return reshape_at_run_time(mending, cells, shape, true);
    return pf_build_reshape(mending->patch, "Reshape", cells->name, (pf_ints){stored, shape->rank});
}

const char *pf_mend_reshape_in_full(pf_mending *mending, const pf_cells *cells,
                                    const pf_shape *shape)
{
    return reshape_at_run_time(mending, cells, shape, false);
}

const char *pf_mend_stored_anew(pf_mending *mending, const pf_value *value, const pf_ints *dims)
{
    pf_patch *patch = mending->patch;
    pf_arena *scratch = pf_arena_child(mending->node->scope->graph->arena);
    pf_constant old;
    const char *name = NULL;
    if (pf_constant_of(value, PF_MAX_COPIED_CELLS, scratch, &old)) {
        const pf_ints sizes = dims ? *dims : (pf_ints){old.dims, old.rank};
        Onnx__TensorProto *copy = PF_NEW(patch->arena, Onnx__TensorProto);
        onnx__tensor_proto__init(copy);
        copy->has_data_type = copy->has_raw_data = true;
        copy->data_type = old.element;
        copy->n_dims = sizes.count;
        copy->dims = pf_copy(patch->arena, sizes.items, sizes.count, sizeof *sizes.items);
        copy->raw_data.len = old.count * pf_element_size(old.element);
        copy->raw_data.data = pf_copy(patch->arena, old.bytes, copy->raw_data.len, 1);
        name = pf_patch_tensor(patch, "own", copy);
    }
    pf_arena_free(scratch);
    return name;
}

const char *pf_mend_shaped(pf_mending *mending, const pf_cells *cells, const pf_shape *shape)
{
    if (pf_shapes_are_equal(&cells->shape, shape))
        return cells->name;
    const pf_cells earlier = pf_cells_before_reshapes(*cells);
    if (pf_shapes_are_equal(&earlier.shape, shape))
        return earlier.name;
    int64_t dims[PF_MAX_RANK];
    for (size_t axis = 0; axis < shape->rank; axis++)
        dims[axis] = shape->dims[axis].offset;
    const char *stored =
        pf_count_dynamic(shape) == 0
            ? pf_mend_stored_anew(mending, earlier.value, &(pf_ints){dims, shape->rank})
            : NULL;
    return stored ? stored : pf_mend_reshape(mending, &earlier, shape);
}

const char *pf_mend_at_rank(pf_mending *mending, const pf_cells *cells, size_t rank)
{
    int64_t front[PF_MAX_RANK];
    const pf_shape raised = pf_shape_at_rank(&cells->shape, rank);
    if (pf_count_dynamic(&raised) <= 1 || cells->shape.rank == rank)
        return pf_mend_shaped(mending, cells, &raised);
    for (size_t axis = 0; axis < rank; axis++)
        front[axis] = (int64_t)axis;
    const pf_ints added = {front, rank - cells->shape.rank};
    return pf_build_axes(mending->patch, "Unsqueeze", "raised", cells->name, added)->output[0];
}

bool pf_mend_shaped_output(pf_mending *mending, size_t slot, const pf_cells *cells)
{
    pf_shape shape;
    if (!pf_shape_of(mending->node->outputs[slot], &shape))
        return pf_mend_refuse(mending, "the rank of its output is unknown");
    pf_mend_output(mending, slot, pf_mend_shaped(mending, cells, &shape));
    return true;
}
