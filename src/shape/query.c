/* Plain answers about a value, for the folders that need no symbols. */
#include "base/checked.h"
#include "shape/infer.h"
#include "shape/type.h"

enum {
    MAX_CONSTANT_INTS = 4096
};

static const Onnx__TensorProto *late_initializer(const pf_value *value)
{
    return value && !value->type && !value->is_input ? value->initializer : NULL;
}

int32_t pf_value_element(const pf_value *value)
{
    if (late_initializer(value))
        return value->initializer->data_type;
    return value && value->type ? value->type->element : PF_UNDEFINED;
}

int64_t pf_value_rank(const pf_value *value)
{
    if (late_initializer(value))
        return (int64_t)value->initializer->n_dims;
    return value && value->type && value->type->ranked ? (int64_t)value->type->rank : PF_UNKNOWN;
}

int64_t pf_value_size(const pf_value *value, size_t axis)
{
    if (pf_value_rank(value) == PF_UNKNOWN || axis >= (size_t)pf_value_rank(value))
        return PF_UNKNOWN;
    if (late_initializer(value))
        return pf_max(value->initializer->dims[axis], PF_UNKNOWN);
    pf_dim size = value->type->dims[axis];
    return size.term ? PF_UNKNOWN : size.offset;
}

int64_t pf_value_cells(const pf_value *value)
{
    int64_t rank = pf_value_rank(value), cells = rank == PF_UNKNOWN ? PF_UNKNOWN : 1;
    for (int64_t axis = 0; axis < rank; axis++) {
        int64_t size = pf_value_size(value, (size_t)axis);
        if (size < 0 || !pf_mul(cells, size, &cells))
            return PF_UNKNOWN;
    }
    return cells;
}

bool pf_value_ints(const pf_value *value, pf_arena *arena, pf_ints *ints)
{
    const pf_type *type = value && value->type ? value->type : &pf_any_type;
    bool inferred = pf_type_is_constant(type);
    pf_constant constant;
    if (!inferred && !pf_constant_of(value, MAX_CONSTANT_INTS, arena, &constant))
        return false;
    if (pf_element_is_real(inferred ? type->element : constant.element))
        return false;
    size_t count = inferred ? type->count : constant.count;
    int64_t *items = PF_NEW_ARRAY(arena, int64_t, count);
    for (size_t i = 0; i < count; i++)
        items[i] = inferred ? type->items[i].offset : pf_constant_int(&constant, i);
    *ints = (pf_ints){items, count};
    return true;
}

bool pf_value_scalar(const pf_value *value, pf_arena *arena, double *scalar)
{
    const pf_type *type = value && value->type ? value->type : &pf_any_type;
    pf_constant constant;
    if (type->count == 1 && pf_type_is_constant(type))
        *scalar = pf_item_real(type->element, type->items[0]);
    else if (pf_constant_of(value, 1, arena, &constant) && constant.count == 1)
        *scalar = pf_constant_real(&constant, 0);
    else
        return false;
    return true;
}

bool pf_value_is_constant(const pf_value *value)
{
    return value && (value->from_constants || (value->type && pf_type_is_constant(value->type)) ||
                     (value->initializer && !pf_value_is_overridable(value)));
}
