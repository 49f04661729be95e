/* What is the same on every run is stored, and no longer computed: a node's result, with the whole
 * chain that leads to it, or else its operands. It stores up to 4M cells, or 1M if that is more
 * than the constants behind them. */
#include "mend/folded.h"

#include <math.h>

#include "mend/moves.h"
#include "table/array.h"

enum {
    MAX_NODES = 2048,
    MAX_NEW_CELLS = 1 << 20,    /* of a result that is larger than the constants behind it */
    MAX_SHARED_CELLS = 1 << 12, /* of an operand that each of several readers gets a copy of */
};

typedef struct chain {
    int budget;
    int64_t stored_cells;
} chain;

/* The evaluator computes in double, and rounds as a runtime would only to these types. */
static bool is_rounded_right(const pf_value *value, bool is_last)
{
    int32_t element = pf_value_element(value);
    const char *op_type = value->producer->proto->op_type;
    return element == PF_FLOAT || element == PF_DOUBLE || element == PF_INT64 ||
           element == PF_INT32 || element == PF_BOOL || (is_last && pf_element_is_real(element)) ||
           pf_node_reshapes(value->producer) ||
           pf_is_listed("Concat ConstantOfShape Expand Gather Identity Slice Split Tile Transpose "
                        "Trilu Where",
                        op_type);
}

static bool is_evaluated_exactly(const pf_value *value, chain *seen)
{
    if (!value || (value->type && pf_type_is_constant(value->type)))
        return true;
    if (!value->producer || pf_value_is_stored(value)) {
        seen->stored_cells = pf_max(seen->stored_cells, pf_value_cells(value));
        return true;
    }
    bool is_exact = --seen->budget > 0 && !pf_node_is(value->producer, "Resize") &&
                    is_rounded_right(value, seen->budget == MAX_NODES - 1);
    for (size_t i = 0; is_exact && i < value->producer->proto->n_input; i++)
        is_exact = is_evaluated_exactly(value->producer->inputs[i], seen);
    return is_exact;
}

/* Beyond these, integers have wrapped around or lost digits. */
static bool holds_its_cells(const pf_array *array)
{
    double limit = array->element == PF_INT32 ? INT32_MAX : 0x1p53;
    for (size_t i = 0; !pf_element_is_real(array->element) && i < array->count; i++)
        if (!(fabs(array->cells[i]) <= limit))
            return false;
    return true;
}

static Onnx__TensorProto *inferred_integers(const pf_type *type, pf_arena *arena)
{
    int64_t dims[PF_MAX_RANK], items[PF_MAX_ITEMS];
    for (size_t axis = 0; axis < type->rank; axis++)
        dims[axis] = type->dims[axis].offset;
    for (size_t i = 0; i < type->count; i++)
        items[i] = type->items[i].offset;
    return pf_tensor_of_ints(arena, type->element, (pf_ints){dims, type->rank}, items);
}

Onnx__TensorProto *pf_fold(const pf_value *value, size_t max_cells, pf_arena *arena)
{
    chain seen = {.budget = MAX_NODES};
    int64_t cells = pf_value_cells(value);
    int32_t element = pf_value_element(value);
    if (!pf_value_is_constant(value) || pf_element_size(element) == 0 || cells == PF_UNKNOWN ||
        (size_t)cells > max_cells || !is_evaluated_exactly(value, &seen) ||
        cells > pf_max(MAX_NEW_CELLS, seen.stored_cells))
        return NULL;
    if (pf_type_is_constant(value->type) && !pf_element_is_real(element) &&
        value->type->count <= PF_MAX_ITEMS)
        return inferred_integers(value->type, arena);
    pf_arena *scratch = pf_arena_child(value->scope->graph->arena);
    const pf_array *result = pf_evaluate(value, NULL, &(size_t){0}, scratch);
    Onnx__TensorProto *tensor =
        result && holds_its_cells(result)
            ? pf_tensor_of_reals(arena, element, (pf_ints){result->dims, result->rank},
                                 result->cells)
            : NULL;
    pf_arena_free(scratch);
    return tensor;
}

static bool write_results(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    for (size_t i = 0; i < node->proto->n_output; i++) {
        if (i > 0 && !pf_value_is_used(node->outputs[i]))
            continue;
        Onnx__TensorProto *result = pf_fold(node->outputs[i], PF_MAX_COPIED_CELLS, patch->arena);
        if (!result)
            return false;
        Onnx__NodeProto *constant = pf_patch_add(patch, "Constant", "folded", NULL, 0);
        pf_attribute_set_tensor(patch->arena, constant, "value", result);
        pf_mend_output(mending, i, constant->output[0]);
    }
    return true;
}

static bool is_computed(const pf_value *value)
{
    return pf_value_producer(value) && !pf_value_is_stored(value);
}

static bool is_of_constant_node(const pf_value *value)
{
    return pf_value_producer(value) && pf_node_is(value->producer, "Constant");
}

static bool write_operands(pf_mending *mending, bool (*is_meant)(const pf_value *))
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    Onnx__NodeProto *copy = pf_patch_copy(patch, mending->written);
    for (size_t i = 0; i < node->proto->n_input; i++) {
        const pf_value *input = node->inputs[i];
        if (!is_meant(input))
            continue;
        size_t most = pf_value_only_user(input) ? PF_MAX_COPIED_CELLS : MAX_SHARED_CELLS;
        Onnx__TensorProto *operand = pf_fold(input, most, patch->arena);
        if (operand)
            copy->input[i] = (char *)pf_patch_tensor(patch, "folded", operand);
    }
    return patch->constants.count > 0;
}

static bool write_folded(pf_mending *mending)
{
    if (!pf_mend_can_copy(mending))
        return false;
    return write_results(mending) ||
           (mending->patch->nodes.count == 0 && write_operands(mending, is_computed));
}

const pf_mend pf_folded_mend = {
    .op_types = "*",
    .name = "folded-constant",
    .writes = "a stored constant",
    .write = write_folded,
    .examples =
        "13 (float[2,5,3] x) => (float[2,3] y) <int64 one = {1}, int64 two = {2}> "
        "{ s = Shape (x) w = Gather (s, one) half = Div (w, two) "
        "y = Gather <axis = 1> (x, half) }\n"
        "18 (float[2,3,3] x) => (float[2,3,3] y) <float[6] w = {1, -2, 3, 4, 7, -6}, "
        "int64[3] s = {1, 3, 2}, int64[2] a = {0, 2}, float[3] g = {1, 2, 3}> "
        "{ rows = Reshape (w, s) mean = ReduceMean <keepdims = 0> (rows, a) "
        "normal = BatchNormalization <epsilon = 0.5> (rows, g, mean, mean, g) "
        "c = ReduceMean (normal, a) y = Add (x, c) }\n"
        "13 (float[1,2,2] x) => (float[1,2,2] y) <float[3,2] w = {1, -2, 3, 4, 0.5, -6}, "
        "int64[1,2] i = {2, 0}> { rows = Gather (w, i) r = Relu (rows) t = Tanh (r) "
        "y = Add (x, t) }\n"
        "13 (float[N,3] x) => (float[N,3] y) <float[2,3] w = {1, -2, 3, 4, 0.5, -6}, "
        "float[2] u = {0.6, 0.8}, float[3] v = {2, 1, -1}> { column = MatMul (w, v) "
        "norm = MatMul (u, column) row = MatMul (u, w) d = Div (row, norm) y = Mul (x, d) }\n"
        "14 (float[N,9,9] x) => (float[N,9,9] y) <int64 zero = {0}, int64 one = {1}, "
        "int64[2] both = {9, 9}> { s = Shape (x) n = Gather (s, one) "
        "r = Range (zero, n, one) f = Cast <to = 1> (r) e = Expand (f, both) "
        "t = Trilu <upper = 0> (e, one) y = Mul (x, t) }\n",
};

static bool write_as_tensor(pf_mending *mending)
{
    return !pf_attribute_find(mending->node->proto, "value") && write_results(mending);
}

const pf_mend pf_constant_as_tensor_mend = {
    .op_types = "Constant",
    .name = "constant-as-tensor",
    .writes = "the same with a tensor for its value",
    .write = write_as_tensor,
    .examples = "13 (float[2,3] x) => (float[3,2] y) { k = Constant <value_float = 2.5> () "
                "s = Constant <value_ints = [3, 2]> () m = Mul (x, k) y = Reshape (m, s) }\n",
};

static bool write_stored(pf_mending *mending)
{
    return pf_mend_can_copy(mending) && write_operands(mending, is_of_constant_node);
}

const pf_mend pf_stored_operands_mend = {
    .op_types = "*",
    .name = "stored-operands",
    .writes = "the same with initializers for its Constant nodes",
    .write = write_stored,
    .only_as_cure = true,
    .examples = "13 (float[2,3] x) => (float[3,2] y) { k = Constant <value = float {2}> () "
                "s = Constant <value_ints = [3, 2]> () m = Mul (x, k) y = Reshape (m, s) }\n",
};
