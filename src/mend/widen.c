/* An operator that lacks a narrow type gives the same in a wider one that holds all its values. */
#include "mend/parts.h"

static bool is_narrow(int32_t element)
{
    size_t size = pf_element_size(element);
    return size == 1 || size == 2;
}

static bool write_widened(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    int32_t element = mending->element;
    if (!mending->written || !is_narrow(element))
        return false;
    const char *op_type = mending->written->op_type;
    bool as_int = !pf_element_is_real(element) && pf_can_build(patch, op_type, PF_INT32);
    const pf_schema *schema = pf_schema_of("", op_type, patch->opset);
    size_t count = mending->written->n_input;
    const char **inputs = PF_NEW_ARRAY(patch->arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        const pf_port *port = pf_schema_input(schema, i);
        inputs[i] = mending->written->input[i];
        if (*inputs[i] && port && port->group == schema->inputs[0].group)
            inputs[i] = pf_build_cast(patch, "widened", inputs[i], as_int ? PF_INT32 : PF_FLOAT);
    }
    const char *y = pf_mend_copy(mending, inputs, count)->output[0];
    if (schema->outputs[0].group != schema->inputs[0].group)
        return pf_mend_finish(mending, y);
    /* The maximum of no cells is the lowest int32, which stands for false. */
    mending->element = as_int ? PF_INT32 : PF_FLOAT;
    if (element == PF_BOOL && pf_node_is(node, "ReduceMax"))
        return pf_mend_finish(mending, pf_mend_by(mending, "Greater", "any", y, 0));
    return pf_mend_finish(mending, pf_build_cast(patch, "narrowed", y, element));
}

const pf_mend pf_widen_mend = {
    .op_types = "Add Clip Div IsInf IsNaN Max MaxPool Min Mul Pad ReduceMax ReduceMin Relu Sub",
    .name = "widen",
    .writes = "the same in a wider type",
    .write = write_widened,
    .examples = "14 (int8[4,8] a, int8[8] b) => (int8[4,8] y) { y = Mul (a, b) }\n"
                "12 (int8[4,8] x) => (int8[4,8] y) <int8 top = {2}> { y = Clip (x, , top) }\n"
                "20 (bool[9,2] x) => (bool[9,1] y) <int64[1] a = {1}> { y = ReduceMax (x, a) }\n",
};
