/* A node that shares no constant with another, for importers that change a constant to suit its
 * first reader. It copies up to 4M cells. */
#include "mend/moves.h"

static bool is_shared(const pf_value *value)
{
    for (int i = 0; value && i < PF_MAX_PIECES; i++) {
        if (!pf_value_only_user(value))
            return true;
        value = pf_node_is(value->producer, "Identity") ? pf_node_input(value->producer, 0) : NULL;
    }
    return false;
}

static bool write_own_copies(pf_mending *mending)
{
    const pf_node *node = mending->node;
    if (!pf_mend_can_copy(mending) || pf_node_is(node, "Identity"))
        return false;
    Onnx__NodeProto *copy = pf_patch_copy(mending->patch, mending->written);
    for (size_t i = 0; i < node->proto->n_input; i++) {
        const char *own =
            is_shared(node->inputs[i]) ? pf_mend_stored_anew(mending, node->inputs[i], NULL) : NULL;
        if (own)
            copy->input[i] = (char *)own;
    }
    return mending->patch->constants.count > 0;
}

const pf_mend pf_own_constant_mend = {
    .op_types = "*",
    .name = "own-constant",
    .writes = "the same with constants of its own",
    .write = write_own_copies,
    .odds = 1,
    .examples = "13 (float[3,2,4] p, float[3,2,4] q) => (float[2,2] y) <int64 i = {1}> "
                "{ a = Gather (p, i) b = Gather (q, i) t = Transpose <perm = [1, 0]> (b) "
                "y = MatMul (a, t) }\n"
                "13 (float[2,3] x) => (float[2,2] y) <int64[2,2] i = {2, 0, 1, 1}> "
                "{ a = GatherElements <axis = 1> (x, i) e = Exp (x) "
                "b = GatherElements <axis = 1> (e, i) y = Sub (a, b) }\n",
};

/* The graph's inputs, and each constant that is shared, are read through an Identity. */
static bool write_identities(pf_mending *mending)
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

const pf_mend pf_identity_in_front_mend = {
    .op_types = "Concat",
    .name = "identity-in-front",
    .writes = "Concat, with an Identity before it",
    .write = write_identities,
    .examples = "13 (float[1,2] x) => (float[3,2] y) <float[1,2] c = {1, 2}> "
                "{ y = Concat <axis = 0> (c, x, c) }\n"
                "13 (float[1,1,1,2] x) => (float[1,2,1,2] y) <float[1,1,1,2] c = {1, 2}> "
                "{ y = Concat <axis = 1> (x, c) }\n",
};
