/* A Concat reads the graph's inputs, and each constant that it shares, through an Identity. */
#include "mend/parts.h"

static bool write_with_own_constants(pf_mending *mending)
{
    const pf_node *node = mending->node;
    size_t count = node->proto->n_input;
    const char **inputs = PF_NEW_ARRAY(mending->patch->arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        const pf_value *input = node->inputs[i];
        inputs[i] = pf_mend_input(mending, i);
        if (pf_value_is_stored(input) ? input->users.count > 1 : input && input->is_input)
            inputs[i] = PF_BUILD(mending->patch, "Identity", "own", inputs[i]);
    }
    return mending->written && mending->patch->nodes.count > 0 &&
           pf_mend_finish(mending, pf_mend_copy(mending, inputs, count)->output[0]);
}

const pf_mend pf_own_constant_mend = {
    .op_types = "Concat",
    .name = "own-constant",
    .writes = "Concat, with an Identity before it",
    .write = write_with_own_constants,
    .examples = "13 (float[1,2] x) => (float[3,2] y) <float[1,2] c = {1, 2}> "
                "{ y = Concat <axis = 0> (c, x, c) }\n"
                "13 (float[1,1,1,2] x) => (float[1,2,1,2] y) <float[1,1,1,2] c = {1, 2}> "
                "{ y = Concat <axis = 1> (x, c) }\n",
};
