/* Exporters leave some tables as a few nodes on smaller constants. This runs those nodes. */
#include "shape/step.h"
#include "table/array.h"

enum {
    MAX_DEPTH = 256,
    MAX_CELLS_AT_ONCE = 2 * PF_MAX_TABLE_CELLS,
    MAX_CELLS_IN_ALL = 16 * PF_MAX_TABLE_CELLS,
};

typedef struct evaluation {
    const pf_type *const *types;
    pf_arena *arena;
    pf_map known; /* by value id */
    size_t depth, cells;
} evaluation;

static const pf_array *evaluate(evaluation *state, const pf_value *value);

static const pf_type *type_of(const evaluation *state, const pf_value *value)
{
    if (!value)
        return &pf_any_type;
    const pf_type *type = value->producer && state->types ? state->types[value->id] : value->type;
    return type ? type : &pf_any_type;
}

static pf_array *allocate(evaluation *state, const pf_type *type)
{
    int64_t dims[PF_MAX_RANK];
    for (size_t i = 0; i < type->rank; i++)
        dims[i] = type->dims[i].offset;
    pf_array *array = state->cells < MAX_CELLS_AT_ONCE
                          ? pf_array_new(state->arena, type->element, type->rank, dims)
                          : NULL;
    state->cells += array ? array->count : 0;
    return array;
}

static const pf_array *from_items(evaluation *state, const pf_type *type)
{
    pf_array *array = allocate(state, type);
    for (size_t i = 0; array && i < array->count; i++)
        array->cells[i] = pf_item_real(type->element, type->items[i]);
    return array;
}

/* One of a single cell fills the array. */
static const pf_array *from_constant(evaluation *state, const pf_type *type,
                                     const pf_constant *constant)
{
    pf_array *array = allocate(state, type);
    if (!array || (constant->count != 1 && constant->count != array->count))
        return NULL;
    for (size_t i = 0; i < array->count; i++)
        array->cells[i] = pf_constant_real(constant, constant->count == 1 ? 0 : i);
    return array;
}

static const pf_array *from_filling(evaluation *state, const pf_type *type, const pf_node *node)
{
    const Onnx__AttributeProto *given = pf_attribute_find(node->proto, "value");
    pf_constant constant;
    if (!given)
        return allocate(state, type);
    return pf_constant_of_tensor(node->scope->graph->model, given->t, 1, state->arena, &constant)
               ? from_constant(state, type, &constant)
               : NULL;
}

static const pf_array *from_split(evaluation *state, const pf_value *value)
{
    const pf_node *node = value->producer;
    const pf_array *whole = evaluate(state, pf_node_input(node, 0));
    size_t axis;
    if (!whole || !pf_resolve_axis(pf_attribute_int(node->proto, "axis", 0), whole->rank, &axis))
        return NULL;
    int64_t start = 0, length = 0;
    for (size_t slot = 0; slot <= value->slot; slot++) {
        const pf_type *part = type_of(state, node->outputs[slot]);
        start += length;
        if (!pf_type_is_static(part) || part->rank != whole->rank ||
            part->dims[axis].offset > whole->dims[axis] - start)
            return NULL;
        length = part->dims[axis].offset;
    }
    return pf_array_cut(state->arena, whole, axis, start, length);
}

static const pf_array *from_node(evaluation *state, const pf_type *type, const pf_node *node)
{
    if (!pf_can_compute(node->proto) || node->callee)
        return NULL;
    const pf_array **inputs = PF_NEW_ARRAY(state->arena, const pf_array *, node->proto->n_input);
    for (size_t slot = 0; slot < node->proto->n_input; slot++) {
        inputs[slot] = evaluate(state, node->inputs[slot]);
        if (node->inputs[slot] && !inputs[slot])
            return NULL;
    }
    pf_array *array = allocate(state, type);
    return array && pf_compute(node->proto, inputs, array, state->arena) ? array : NULL;
}

static const pf_array *evaluate_anew(evaluation *state, const pf_value *value)
{
    const pf_type *type = type_of(state, value);
    const pf_node *node = value->producer;
    pf_constant constant;
    if (!pf_type_is_static(type) || pf_element_size(type->element) == 0)
        return NULL;
    if (pf_type_is_constant(type))
        return from_items(state, type);
    if (pf_constant_of(value, PF_MAX_TABLE_CELLS, state->arena, &constant))
        return from_constant(state, type, &constant);
    if (pf_node_is(node, "ConstantOfShape"))
        return from_filling(state, type, node);
    if (pf_node_is(node, "Split"))
        return from_split(state, value);
    return node ? from_node(state, type, node) : NULL;
}

static const pf_array *evaluate(evaluation *state, const pf_value *value)
{
    if (!value || state->depth == MAX_DEPTH)
        return NULL;
    const pf_array *array = pf_map_get_bytes(&state->known, &value->id, sizeof value->id);
    if (array)
        return array;
    state->depth++;
    array = evaluate_anew(state, value);
    state->depth--;
    *pf_map_slot_bytes(state->arena, &state->known, &value->id, sizeof value->id) = (void *)array;
    return array;
}

const pf_array *pf_evaluate(const pf_value *value, const pf_type *const *types, size_t *spent,
                            pf_arena *arena)
{
    evaluation state = {.types = types, .arena = arena};
    const pf_array *array = *spent < MAX_CELLS_IN_ALL ? evaluate(&state, value) : NULL;
    *spent += state.cells;
    return array;
}
