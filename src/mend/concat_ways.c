/* Concat in pairs, without its empty inputs, or as a sum of padded ones. */
#include "mend/moves.h"

static bool write_pairs(pf_mending *mending)
{
    const pf_node *node = mending->node;
    int64_t axis = pf_read_int(node, "axis");
    size_t count = 0;
    const char **parts = PF_NEW_ARRAY(mending->patch->scratch, const char *, node->proto->n_input);
    for (size_t i = 0; i < node->proto->n_input; i++) {
        int64_t own = axis < 0 ? axis + pf_value_rank(node->inputs[i]) : axis;
        if (pf_value_size(node->inputs[i], (size_t)own) != 0)
            parts[count++] = node->proto->input[i];
    }
    if (count == 0 || (count == 2 && node->proto->n_input == 2))
        return false;
    /* As a tree, so that no cell is copied often. */
    for (; count > 1; count = (count + 1) / 2)
        for (size_t i = 0; i < count; i += 2)
            parts[i / 2] = pf_mend_join(mending, parts + i, i + 1 < count ? 2 : 1, axis);
    return pf_mend_finish(mending, parts[0]);
}

/* Zeros for the inputs in front of this one, and for those behind it. */
static const char *pad_part(pf_mending *mending, size_t slot, size_t rank, size_t axis)
{
    const pf_node *node = mending->node;
    pf_algebra algebra = {.arena = mending->patch->scratch};
    pf_dim amounts[2 * PF_MAX_RANK] = {0};
    for (size_t i = 0; i < node->proto->n_input; i++) {
        pf_dim *amount = &amounts[i < slot ? axis : rank + axis];
        if (i != slot)
            *amount = pf_dim_add(&algebra, *amount, node->inputs[i]->type->dims[axis]);
    }
    const char *list = pf_mend_sizes(mending, amounts, 2 * rank);
    return PF_BUILD(mending->patch, "Pad", "Pad", node->inputs[slot]->name, list);
}

static bool write_sum(pf_mending *mending)
{
    const pf_node *node = mending->node;
    int64_t rank = pf_value_rank(node->inputs[0]);
    pf_axes axes;
    if (node->proto->n_input < 2 || node->proto->n_input > PF_MAX_PIECES ||
        !pf_mend_read_axes(mending, &axes))
        return false;
    for (size_t i = 0; i < node->proto->n_input; i++)
        if (pf_value_rank(node->inputs[i]) != rank)
            return false;
    const char *y = NULL, *op_type = mending->element == PF_BOOL ? "Or" : "Add";
    for (size_t i = 0; i < node->proto->n_input; i++) {
        const char *part = pad_part(mending, i, (size_t)rank, (size_t)axes.items[0]);
        y = y ? PF_BUILD(mending->patch, op_type, op_type, y, part) : part;
    }
    return pf_mend_finish(mending, y);
}

const pf_mend pf_concat_in_pairs_mend = {
    .op_types = "Concat",
    .name = "concat-in-pairs",
    .writes = "Concats of two inputs, none of them empty",
    .write = write_pairs,
    .examples = "13 (float[2,N] a, float[2,3] b) => (float[2,?] y) <float[2,0] none = {}> "
                "{ y = Concat <axis = -1> (a, b, none, b, a, a) }\n",
};

const pf_mend pf_concat_as_sum_mend = {
    .op_types = "Concat",
    .name = "concat-as-sum",
    .writes = "a sum of padded inputs",
    .write = write_sum,
    .examples = "13 (float[2,N] a, float[2,3] b) => (float[2,?] y) "
                "{ y = Concat <axis = -1> (a, b, a) }\n",
};
