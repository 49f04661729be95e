/* A node that reads only constants, as its result. The default exporter leaves large ones. */
#include "mend/parts.h"
#include "table/array.h"

enum {
    MAX_NODES = 256,
    MAX_CELLS = 1 << 22, /* of the result */
};

/* The evaluator computes in double, and rounds as a runtime would only to these types. */
static bool is_evaluated_exactly(const pf_value *value, int *budget)
{
    if (!value || !value->producer || pf_node_is(value->producer, "Constant") ||
        (value->type && pf_type_is_constant(value->type)))
        return true;
    int32_t element = pf_value_element(value);
    bool is_exact = --*budget > 0 && !pf_node_is(value->producer, "Resize") &&
                    (element == PF_FLOAT || element == PF_INT64 || element == PF_BOOL);
    for (size_t i = 0; is_exact && i < value->producer->proto->n_input; i++)
        is_exact = is_evaluated_exactly(value->producer->inputs[i], budget);
    return is_exact;
}

static bool write_result(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_value *output = mending->node->outputs[0];
    if (!mending->written || !output->from_constants || pf_value_element(output) != PF_FLOAT ||
        !is_evaluated_exactly(output, &(int){MAX_NODES}))
        return false;
    pf_arena *scratch = pf_arena_child(output->scope->graph->arena);
    const pf_array *result = pf_evaluate(output, NULL, &(size_t){0}, scratch);
    bool fits = result && result->count <= MAX_CELLS;
    if (fits) {
        Onnx__NodeProto *constant = pf_patch_add(patch, "Constant", "Constant", NULL, 0);
        const pf_ints dims = {result->dims, result->rank};
        pf_attribute_set_tensor(patch->arena, constant, "value",
                                pf_tensor_of_reals(patch->arena, PF_FLOAT, dims, result->cells));
        pf_mend_finish(mending, constant->output[0]);
    }
    pf_arena_free(scratch);
    return fits;
}

const pf_mend pf_weights_mend = {
    .op_types = "Abs Add BatchNormalization Div Expand Gather GatherND Mul Neg ReduceL2 "
                "ReduceMax ReduceMean ReduceMin ReduceSum Relu Slice Sub Tanh Where",
    .name = "stored-weights",
    .writes = "its result, as a constant",
    .write = write_result,
    .examples = "18 (float[2,3,3] x) => (float[2,3,3] y) <float[6] w = {1, -2, 3, 4, 7, -6}, "
                "int64[3] s = {1, 3, 2}, int64[2] a = {0, 2}, float[3] g = {1, 2, 3}> "
                "{ rows = Reshape (w, s) mean = ReduceMean <keepdims = 0> (rows, a) "
                "normal = BatchNormalization <epsilon = 0.5> (rows, g, mean, mean, g) "
                "c = ReduceMean (normal, a) y = Add (x, c) }\n"
                "13 (float[1,2,2] x) => (float[1,2,2] y) <float[3,2] w = {1, -2, 3, 4, 0.5, -6}, "
                "int64[1,2] i = {2, 0}> { rows = Gather (w, i) r = Relu (rows) t = Tanh (r) y = "
                "Add (x, t) }\n",
};
