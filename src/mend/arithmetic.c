#include "mend/arithmetic.h"

#include "base/checked.h"
#include "rule/optimised.h"
#include "shape/step.h"

enum {
    OPSET_SOFTMAX_OF_ONE_AXIS = 13,
    MAX_CONVERTED_CELLS = 1 << 16,
};

bool pf_node_is_among(const pf_node *node, const char *op_types)
{
    return node && pf_node_schema(node) && pf_is_standard_domain(node->proto->domain) &&
           !pf_has_references(node->proto) && pf_node_input(node, 0) &&
           pf_is_listed(op_types, node->proto->op_type);
}

const pf_node *pf_maker_of(const pf_value *value, pf_arena *arena)
{
    return value ? pf_origin_of(&(pf_sight){.arena = arena}, (pf_place){.value = value})
                       .value->producer
                 : NULL;
}

static bool mark_from(int64_t first, size_t rank, bool *is_reduced)
{
    size_t axis;
    if (!pf_resolve_axis(first, rank, &axis))
        return false;
    while (axis < rank)
        is_reduced[axis++] = true;
    return true;
}

static bool mark_axes(const pf_node *node, size_t rank, pf_arena *arena, bool *is_reduced)
{
    int64_t stated = pf_read_int(node, "axis");
    pf_ints listed = {&stated, 1};
    if (pf_node_is(node, "InstanceNormalization"))
        return mark_from(2, rank, is_reduced);
    if (pf_node_is_among(node, "LayerNormalization RMSNormalization") ||
        (strstr(node->proto->op_type, "Softmax") && node->scope->opset < OPSET_SOFTMAX_OF_ONE_AXIS))
        return mark_from(stated, rank, is_reduced);
    if (pf_starts_with(node->proto->op_type, "Reduce") &&
        !pf_read_ints(node, "axes", arena, &listed))
        return false;
    if (listed.count == 0)
        return !pf_read_int(node, "noop_with_empty_axes") && mark_from(0, rank, is_reduced);
    for (size_t i = 0, axis; i < listed.count; i++) {
        if (!pf_resolve_axis(listed.items[i], rank, &axis))
            return false;
        is_reduced[axis] = true;
    }
    return true;
}

bool pf_read_reduced_axes(const pf_node *node, pf_arena *arena, pf_ints *axes)
{
    int64_t rank = pf_value_rank(pf_node_input(node, 0));
    bool is_reduced[PF_MAX_RANK] = {0};
    if (rank < 1 || rank > PF_MAX_RANK || !mark_axes(node, (size_t)rank, arena, is_reduced))
        return false;
    int64_t *items = PF_NEW_ARRAY(arena, int64_t, (size_t)rank);
    *axes = (pf_ints){items, 0};
    for (int64_t axis = 0; axis < rank; axis++)
        if (is_reduced[axis])
            items[axes->count++] = axis;
    return true;
}

int64_t pf_cells_along(const pf_value *value, pf_ints axes)
{
    int64_t cells = 1;
    for (size_t i = 0; i < axes.count; i++) {
        int64_t size = pf_value_size(value, (size_t)axes.items[i]);
        if (size < 0 || !pf_mul(cells, size, &cells))
            return PF_UNKNOWN;
    }
    return cells;
}

const char *pf_mend_reduce(pf_mending *mending, const char *op_type, const char *role,
                           const char *input, pf_ints axes, bool keeps_axes)
{
    Onnx__NodeProto *node = pf_build_axes(mending->patch, op_type, role, input, axes);
    return pf_with_int(mending->patch, node, "keepdims", keeps_axes);
}

bool pf_mend_finish_reduction(pf_mending *mending, const char *result, pf_ints axes)
{
    if (!pf_read_int(mending->node, "keepdims"))
        result = pf_build_axes(mending->patch, "Squeeze", "Squeeze", result, axes)->output[0];
    return pf_mend_finish(mending, result);
}

const char *pf_mend_swap_with_last(pf_mending *mending, const char *input, int64_t axis)
{
    int64_t rank = pf_value_rank(mending->node->inputs[0]), order[PF_MAX_RANK];
    for (int64_t i = 0; i < rank; i++)
        order[i] = i == axis ? rank - 1 : i == rank - 1 ? axis : i;
    return axis == rank - 1 ? input
                            : pf_build_transpose(mending->patch, "swapped", input,
                                                 (pf_ints){order, (size_t)rank});
}

const char *pf_mend_converted(pf_mending *mending, const pf_value *value, int32_t element)
{
    pf_patch *patch = mending->patch;
    pf_constant stored;
    if (pf_value_element(value) == element)
        return value->name;
    if (!pf_constant_of(value, MAX_CONVERTED_CELLS, patch->scratch, &stored))
        return pf_build_cast(patch, pf_element_name(element), value->name, element);
    double *cells = PF_NEW_ARRAY(patch->scratch, double, stored.count);
    for (size_t i = 0; i < stored.count; i++) {
        cells[i] = pf_constant_real(&stored, i);
        /* The end of an open Slice must stay far away. */
        if (element == PF_INT32 && (cells[i] > INT32_MAX || cells[i] < INT32_MIN))
            cells[i] = cells[i] > 0 ? INT32_MAX : INT32_MIN;
    }
    const pf_ints dims = {stored.dims, stored.rank};
    return pf_patch_tensor(patch, pf_element_name(element),
                           pf_tensor_of_reals(patch->arena, element, dims, cells));
}

static const char *broadcastable(pf_mending *mending, const char *role, size_t slot)
{
    const pf_node *node = mending->node;
    int64_t rank = pf_value_rank(node->inputs[0]), shape[PF_MAX_RANK];
    if (pf_node_is_among(node, "LayerNormalization RMSNormalization") || rank < 3)
        return pf_mend_input(mending, slot);
    for (int64_t i = 0; i < rank - 1 && i < PF_MAX_RANK; i++)
        shape[i] = i == 0 ? -1 : 1;
    return pf_build_reshape(mending->patch, role, pf_mend_input(mending, slot),
                            (pf_ints){shape, (size_t)pf_min(rank - 1, PF_MAX_RANK)});
}

const char *pf_mend_affine(pf_mending *mending, const char *normalised)
{
    const char *y = normalised;
    if (pf_mend_input(mending, 1))
        y = PF_BUILD(mending->patch, "Mul", "scaled", y, broadcastable(mending, "scale", 1));
    if (pf_mend_input(mending, 2))
        y = PF_BUILD(mending->patch, "Add", "shifted", y, broadcastable(mending, "bias", 2));
    return y;
}
