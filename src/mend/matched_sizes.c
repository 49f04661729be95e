/* The same node on operands that take their dynamic sizes from one of them, for a compiler that
 * cannot prove those equal. */
#include "mend/moves.h"

/* From this very tensor, where pf_mend_sizes would take any that has an equal size. */
static const char *size_of(pf_patch *patch, const pf_cells *cells, size_t axis)
{
    const char *shape = PF_BUILD(patch, "Shape", "shape", cells->name);
    return pf_build_slice(patch, "size", shape, 0, (int64_t)axis, (int64_t)axis + 1);
}

/* A Concat needs all sizes equal, but for that of its own axis. */
static const char *as_part(pf_mending *mending, const pf_cells *x, const pf_cells *model,
                           size_t joined)
{
    pf_patch *patch = mending->patch;
    const char *sizes[PF_MAX_RANK];
    for (size_t axis = 0; axis < x->shape.rank; axis++) {
        const pf_dim own = x->shape.dims[axis];
        sizes[axis] = own.term ? size_of(patch, axis == joined ? x : model, axis)
                               : pf_build_ints(patch, "size", PF_INTS(own.offset));
    }
    return PF_BUILD(patch, "Reshape", "matched", x->name,
                    pf_mend_join(mending, sizes, x->shape.rank, 0));
}

/* Unlike a Reshape, this is right also where either size turns out to be 1. */
static const char *as_operand(pf_patch *patch, const pf_cells *x, const pf_cells *model)
{
    return PF_BUILD(patch, "Expand", "matched", x->name,
                    PF_BUILD(patch, "Shape", "shape", model->name));
}

static bool write_matched(pf_mending *mending)
{
    const pf_node *node = mending->node;
    int64_t joined = -1;
    if (!pf_mend_can_copy(mending) || node->scope->opset < 8 ||
        (pf_node_is(node, "Concat") ? !pf_mend_axis(mending, pf_read_int(node, "axis"), &joined)
                                    : !pf_schema_has(pf_node_schema(node), PF_CELLWISE)))
        return false;
    size_t count = node->proto->n_input;
    const char **inputs =
        pf_copy(mending->patch->scratch, node->proto->input, count, sizeof *inputs);
    pf_cells model = {0}, x;
    bool changes = false;
    for (size_t i = 0; i < count; i++) {
        if (!pf_cells_of(node->inputs[i], &x) || pf_count_dynamic(&x.shape) == 0)
            continue;
        if (!model.name) {
            model = x;
            continue;
        }
        inputs[i] = joined < 0 ? as_operand(mending->patch, &x, &model)
                               : as_part(mending, &x, &model, (size_t)joined);
        changes = true;
    }
    return changes && pf_mend_finish(mending, pf_mend_copy(mending, inputs, count)->output[0]);
}

const pf_mend pf_matched_sizes_mend = {
    .op_types = "*",
    .name = "matched-sizes",
    .writes = "the same, with its operands brought to the sizes of the first",
    .write = write_matched,
    .only_as_cure = true,
    .examples = "13 (float[2,N,3] a, float[N,1] b) => (float[2,N,3] y) { y = Sub (a, b) }\n"
                "13 (float[N,2,H] a, float[N,3,H] b) => (float[N,5,H] y) "
                "{ y = Concat <axis = 1> (a, b) }\n",
};
