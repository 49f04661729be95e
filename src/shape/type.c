#include "shape/type.h"

#include <inttypes.h>

enum {
    MAX_REAL_ITEMS = 8 /* enough for Resize's scales; longer lists of reals are weights */
};

const pf_type pf_any_type = {0};

pf_type *pf_type_unranked(pf_algebra *algebra, int32_t element)
{
    pf_type *type = PF_NEW(algebra->arena, pf_type);
    type->element = element;
    return type;
}

pf_type *pf_type_new(pf_algebra *algebra, int32_t element, size_t rank, const pf_dim *dims)
{
    if (rank > PF_MAX_RANK)
        return pf_type_unranked(algebra, element);
    pf_type *type = algebra->spare_type;
    if (type && type->rank == rank) {
        algebra->spare_type = NULL;
    } else {
        type = PF_NEW(algebra->arena, pf_type);
        type->dims = PF_NEW_ARRAY(algebra->arena, pf_dim, rank);
    }
    *type = (pf_type){.element = element, .ranked = true, .rank = rank, .dims = type->dims};
    for (size_t i = 0; i < rank; i++)
        type->dims[i] = dims ? dims[i] : pf_unknown(algebra, 0);
    return type;
}

const pf_type *pf_type_share(pf_algebra *algebra, pf_type *fresh)
{
    if (!fresh->ranked || fresh->items)
        return fresh;
    uint64_t hash = (uint64_t)fresh->element;
    for (size_t i = 0; i < fresh->rank; i++)
        hash = hash * 33 + (uint64_t)fresh->dims[i].offset + pf_dim_variable(fresh->dims[i]);
    const pf_type **known = &algebra->recent_types[hash % PF_COUNT(algebra->recent_types)];
    if (*known && (*known)->element == fresh->element && (*known)->rank == fresh->rank &&
        memcmp((*known)->dims, fresh->dims, fresh->rank * sizeof(pf_dim)) == 0)
        algebra->spare_type = fresh;
    else
        *known = fresh;
    return *known;
}

pf_type *pf_type_like(pf_algebra *algebra, const pf_type *type, int32_t element)
{
    return type->ranked ? pf_type_new(algebra, element, type->rank, type->dims)
                        : pf_type_unranked(algebra, element);
}

pf_type *pf_type_of_list(pf_algebra *algebra, const pf_dim *items, size_t count)
{
    pf_dim length = pf_number((int64_t)count);
    pf_type *type = pf_type_new(algebra, PF_INT64, 1, &length);
    if (pf_type_reserve_items(algebra, type))
        for (size_t i = 0; i < count; i++)
            type->items[i] = items[i];
    return type;
}

bool pf_type_is_static(const pf_type *type)
{
    for (size_t i = 0; i < type->rank; i++)
        if (type->dims[i].term)
            return false;
    return type->ranked;
}

bool pf_type_is_constant(const pf_type *type)
{
    for (size_t i = 0; i < type->count; i++)
        if (type->items[i].term)
            return false;
    return type->items != NULL;
}

bool pf_type_reserve_items(pf_algebra *algebra, pf_type *type)
{
    if (!pf_type_is_static(type))
        return false;
    int64_t count = 1;
    for (size_t i = 0; i < type->rank; i++) {
        int64_t size = type->dims[i].offset;
        if (size < 0 || size > PF_MAX_ITEMS || (count *= size) > PF_MAX_ITEMS)
            return false;
    }
    type->count = (size_t)count;
    type->items = PF_NEW_ARRAY(algebra->arena, pf_dim, type->count);
    return true;
}

pf_type *pf_type_of_tensor(pf_algebra *algebra, pf_model *model, const Onnx__TensorProto *tensor)
{
    pf_dim dims[PF_MAX_RANK] = {0};
    int64_t count;
    if (tensor->n_dims > PF_MAX_RANK || !pf_tensor_count(tensor, &count))
        return pf_type_unranked(algebra, tensor->data_type);
    for (size_t i = 0; i < tensor->n_dims; i++)
        dims[i] = pf_number(tensor->dims[i]);
    pf_type *type = pf_type_new(algebra, tensor->data_type, tensor->n_dims, dims);

    bool real = pf_element_is_real(type->element);
    size_t limit = real ? MAX_REAL_ITEMS : PF_MAX_ITEMS;
    pf_constant constant;
    if (count > (int64_t)limit ||
        !pf_constant_of_tensor(model, tensor, limit, algebra->arena, &constant) ||
        !pf_type_reserve_items(algebra, type))
        return type;
    for (size_t i = 0; i < type->count; i++) {
        type->items[i] = real ? pf_real(pf_constant_real(&constant, i))
                              : pf_number(pf_constant_int(&constant, i));
        if (type->element == PF_UINT64 && type->items[i].offset < 0)
            type->items[i] = pf_unknown(algebra, 0);
    }
    return type;
}

static const Onnx__TypeProto__Tensor *declared_tensor(const Onnx__ValueInfoProto *info)
{
    bool is_tensor =
        info && info->type && info->type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    return is_tensor ? info->type->tensor_type : NULL;
}

Onnx__TensorShapeProto *pf_declared_shape(const Onnx__ValueInfoProto *info)
{
    const Onnx__TypeProto__Tensor *tensor = declared_tensor(info);
    return tensor ? tensor->shape : NULL;
}

bool pf_declared_size(const Onnx__TensorShapeProto__Dimension *dim, int64_t *size)
{
    if (dim->value_case != ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE)
        return false;
    *size = dim->dim_value;
    return *size >= 0;
}

/* Runtimes do not hold two axes of one name to one size, so each is an unknown of its own. */
pf_type *pf_type_declared(pf_algebra *algebra, const Onnx__ValueInfoProto *info)
{
    const Onnx__TypeProto__Tensor *tensor = declared_tensor(info);
    if (!tensor || !tensor->shape || tensor->shape->n_dim > PF_MAX_RANK)
        return pf_type_unranked(algebra, tensor ? tensor->elem_type : PF_UNDEFINED);
    pf_dim dims[PF_MAX_RANK] = {0};
    for (size_t i = 0; i < tensor->shape->n_dim; i++) {
        int64_t size;
        bool fixed = pf_declared_size(tensor->shape->dim[i], &size) && size > 0;
        dims[i] = fixed ? pf_number(size) : pf_unknown(algebra, 0);
    }
    return pf_type_new(algebra, tensor->elem_type, tensor->shape->n_dim, dims);
}

bool pf_type_contradicts(const pf_type *type, const Onnx__ValueInfoProto *info)
{
    const Onnx__TensorShapeProto *shape = pf_declared_shape(info);
    if (!shape || !type->ranked)
        return false;
    if (shape->n_dim != type->rank)
        return true;
    for (size_t i = 0; i < type->rank; i++) {
        int64_t size;
        if (pf_declared_size(shape->dim[i], &size) && !type->dims[i].term &&
            type->dims[i].offset != size)
            return true;
    }
    return false;
}

const pf_type *pf_type_join(pf_algebra *algebra, const pf_type *left, const pf_type *right)
{
    if (left == right)
        return left;
    int32_t element = left->element == right->element ? left->element : PF_UNDEFINED;
    if (!left->ranked || !right->ranked || left->rank != right->rank)
        return pf_type_unranked(algebra, element);
    pf_type *joined = pf_type_like(algebra, left, element);
    for (size_t i = 0; i < left->rank; i++)
        if (!pf_dim_equal(left->dims[i], right->dims[i]))
            joined->dims[i] = pf_unknown(algebra, 0);
    if (element && left->items && right->items && pf_type_reserve_items(algebra, joined))
        for (size_t i = 0; i < joined->count; i++)
            joined->items[i] = pf_dim_equal(left->items[i], right->items[i])
                                   ? left->items[i]
                                   : pf_unknown(algebra, PF_UNBOUNDED);
    return joined;
}

typedef union real_item {
    double real;
    int64_t bits;
} real_item;

pf_dim pf_real(double value)
{
    return pf_number((real_item){.real = value}.bits);
}

double pf_item_real(int32_t element, pf_dim item)
{
    return pf_element_is_real(element) ? (real_item){.bits = item.offset}.real
                                       : (double)item.offset;
}

const char *pf_type_text(const pf_type *type, pf_arena *arena)
{
    if (type->rank == 0)
        return type->ranked ? "a scalar" : "an unknown shape";
    pf_text text = {.arena = arena};
    for (size_t i = 0; i < type->rank; i++) {
        pf_text_add(&text, i > 0 ? "x" : "");
        if (type->dims[i].term)
            pf_text_add(&text, "?");
        else
            pf_text_format(&text, "%" PRId64, type->dims[i].offset);
    }
    return pf_text_string(&text);
}
