#include "table/maker.h"

#include "op/build.h"

/* A node in the making. It has at most one attribute. */
typedef struct step {
    const char *op_type;
    pf_made *const *inputs;
    size_t count;
    const char *attribute;
    int64_t value;
} step;

#define STEP(name, ...)                                \
    ((step){.op_type = (name),                         \
            .inputs = (pf_made *const[]){__VA_ARGS__}, \
            .count = PF_COUNT(((pf_made *const[]){__VA_ARGS__}))})

static pf_made *new_piece(pf_maker *maker, int32_t element, const pf_list *shape)
{
    pf_made *piece = PF_NEW(maker->scratch, pf_made);
    *piece = (pf_made){.element = element, .shape = *shape};
    return piece;
}

pf_made *pf_make_known(pf_maker *maker, const pf_array *array)
{
    pf_made *piece = new_piece(maker, array->element, &(pf_list){.count = array->rank});
    for (size_t i = 0; i < array->rank; i++)
        piece->shape.items[i] = pf_number(array->dims[i]);
    piece->array = array;
    return piece;
}

static pf_made *scalar(pf_maker *maker, int32_t element, double value)
{
    pf_array *array = pf_array_new(maker->scratch, element, 0, NULL);
    array->cells[0] = value;
    return pf_make_known(maker, array);
}

pf_made *pf_make_real(pf_maker *maker, double value)
{
    return scalar(maker, PF_FLOAT, value);
}

const char *pf_made_name(pf_maker *maker, pf_made *piece)
{
    const pf_array *array = piece->array;
    if (array && !piece->name)
        piece->name =
            pf_patch_tensor(maker->patch, "table",
                            pf_tensor_of_reals(maker->patch->arena, array->element,
                                               (pf_ints){array->dims, array->rank}, array->cells));
    return pf_or_empty(piece->name);
}

static const pf_array *compute(pf_maker *maker, const step *node, const pf_made *piece)
{
    const pf_array **inputs = PF_NEW_ARRAY(maker->scratch, const pf_array *, node->count);
    int64_t dims[PF_MAX_LIST];
    for (size_t i = 0; i < node->count; i++)
        inputs[i] = node->inputs[i]->array;
    for (size_t i = 0; i < piece->shape.count; i++)
        dims[i] = piece->shape.items[i].offset;
    if (pf_equal(node->op_type, "Reshape"))
        return pf_array_regroup(maker->scratch, inputs[0], piece->shape.count, dims);
    Onnx__NodeProto proto = ONNX__NODE_PROTO__INIT;
    proto.op_type = (char *)node->op_type;
    proto.n_input = node->count;
    if (node->attribute)
        pf_attribute_set_int(maker->scratch, &proto, node->attribute, node->value);
    pf_array *array = pf_array_new(maker->scratch, piece->element, piece->shape.count, dims);
    return array && pf_compute(&proto, inputs, array, maker->scratch) ? array : NULL;
}

static const char *write_node(pf_maker *maker, const step *node)
{
    const char **names = PF_NEW_ARRAY(maker->scratch, const char *, node->count);
    for (size_t i = 0; i < node->count; i++)
        names[i] = pf_made_name(maker, node->inputs[i]);
    Onnx__NodeProto *proto =
        pf_patch_add(maker->patch, node->op_type, node->op_type, names, node->count);
    return node->attribute ? pf_with_int(maker->patch, proto, node->attribute, node->value)
                           : proto->output[0];
}

static pf_made *make(pf_maker *maker, step node, int32_t element, const pf_list *shape)
{
    pf_made *piece = new_piece(maker, element, shape);
    bool known = true;
    for (size_t i = 0; i < node.count; i++)
        known = known && node.inputs[i]->array;
    if (maker->failed)
        return piece;
    if (known)
        piece->array = compute(maker, &node, piece);
    else if (pf_can_build(maker->patch, node.op_type, node.inputs[0]->element))
        piece->name = write_node(maker, &node);
    maker->failed = !piece->array && !piece->name;
    return piece;
}

static pf_made *make_sizes(pf_maker *maker, const pf_list *sizes)
{
    pf_array *array = pf_array_new(maker->scratch, PF_INT64, 1, &(int64_t){(int64_t)sizes->count});
    pf_made *piece = pf_make_known(maker, array);
    for (size_t i = 0; i < sizes->count; i++) {
        array->cells[i] = (double)sizes->items[i].offset;
        piece->array = sizes->items[i].term ? NULL : piece->array;
    }
    if (!piece->array)
        piece->name = maker->write_sizes(maker->context, sizes);
    return piece;
}

pf_made *pf_make_size(pf_maker *maker, pf_dim size, int32_t element)
{
    return pf_make_cast(maker, make_sizes(maker, PF_SHAPE(size)), element);
}

pf_made *pf_make_range(pf_maker *maker, pf_dim count)
{
    pf_made *zero = scalar(maker, PF_INT64, 0), *one = scalar(maker, PF_INT64, 1);
    pf_made *listed = make_sizes(maker, PF_SHAPE(count));
    pf_made *end = make(maker, STEP("Gather", listed, zero), PF_INT64, &(pf_list){0});
    return make(maker, STEP("Range", zero, end, one), PF_INT64, PF_SHAPE(count));
}

pf_made *pf_make_unary(pf_maker *maker, const char *op_type, pf_made *operand)
{
    return make(maker, STEP(op_type, operand), operand->element, &operand->shape);
}

static pf_list broadcast(const pf_list *left, const pf_list *right)
{
    const pf_list *shorter = left->count < right->count ? left : right;
    pf_list shape = shorter == left ? *right : *left;
    for (size_t back = 1; back <= shorter->count; back++)
        if (pf_dim_is(shape.items[shape.count - back], 1))
            shape.items[shape.count - back] = shorter->items[shorter->count - back];
    return shape;
}

static bool is_all(const pf_made *piece, double value)
{
    for (size_t i = 0; piece->array && i < piece->array->count; i++)
        if (piece->array->cells[i] != value)
            return false;
    return piece->array != NULL;
}

static bool has_shape(const pf_made *piece, const pf_list *shape)
{
    return piece->shape.count == shape->count &&
           memcmp(piece->shape.items, shape->items, shape->count * sizeof(pf_dim)) == 0;
}

pf_made *pf_make_binary(pf_maker *maker, const char *op_type, pf_made *left, pf_made *right)
{
    const pf_list shape = broadcast(&left->shape, &right->shape);
    bool scales = pf_equal(op_type, "Mul") || pf_equal(op_type, "Div");
    if (has_shape(left, &shape) && (scales || pf_equal(op_type, "Add")) && is_all(right, scales))
        return left;
    bool compares = pf_equal(op_type, "Less") || pf_equal(op_type, "Greater");
    return make(maker, STEP(op_type, left, right), compares ? PF_BOOL : left->element, &shape);
}

pf_made *pf_make_choice(pf_maker *maker, pf_made *condition, pf_made *yes, pf_made *no)
{
    const pf_list either = broadcast(&yes->shape, &no->shape);
    const pf_list shape = broadcast(&condition->shape, &either);
    return make(maker, STEP("Where", condition, yes, no), yes->element, &shape);
}

static step with_attribute(step node, const char *name, int64_t value)
{
    node.attribute = name;
    node.value = value;
    return node;
}

pf_made *pf_make_cast(pf_maker *maker, pf_made *operand, int32_t element)
{
    if (operand->element == element)
        return operand;
    return make(maker, with_attribute(STEP("Cast", operand), "to", element), element,
                &operand->shape);
}

static pf_made *make_shaped(pf_maker *maker, const char *op_type, pf_made *operand,
                            const pf_list *shape)
{
    if (has_shape(operand, shape))
        return operand;
    return make(maker, STEP(op_type, operand, make_sizes(maker, shape)), operand->element, shape);
}

pf_made *pf_make_reshape(pf_maker *maker, pf_made *operand, const pf_list *shape)
{
    return make_shaped(maker, "Reshape", operand, shape);
}

pf_made *pf_make_expand(pf_maker *maker, pf_made *operand, const pf_list *shape)
{
    return make_shaped(maker, "Expand", operand, shape);
}

pf_made *pf_make_gather(pf_maker *maker, pf_made *operand, size_t axis, pf_made *indices)
{
    pf_list shape = operand->shape;
    shape.items[axis] = indices->shape.items[0];
    return make(maker, with_attribute(STEP("Gather", operand, indices), "axis", (int64_t)axis),
                operand->element, &shape);
}

pf_made *pf_make_concat(pf_maker *maker, pf_made *const *parts, size_t count, size_t axis)
{
    pf_list shape = parts[0]->shape;
    for (size_t i = 1; i < count; i++)
        shape.items[axis] =
            pf_dim_add(maker->algebra, shape.items[axis], parts[i]->shape.items[axis]);
    const step node = {"Concat", parts, count, "axis", (int64_t)axis};
    return count == 1 ? parts[0] : make(maker, node, parts[0]->element, &shape);
}

pf_made *pf_make_product(pf_maker *maker, pf_made *left, pf_made *right)
{
    pf_list shape = right->shape;
    shape.items[shape.count - 2] = left->shape.items[0];
    return make(maker, STEP("MatMul", left, right), left->element, &shape);
}
