#include "mend/parts.h"

#include "io/bounds.h"

bool pf_mend_refuse(pf_mending *mending, const char *reason)
{
    if (!mending->refusal)
        mending->refusal = reason;
    return false;
}

const char *pf_mend_input(const pf_mending *mending, size_t slot)
{
    const pf_value *input = pf_node_input(mending->node, slot);
    return input ? input->name : NULL;
}

bool pf_mend_axis(pf_mending *mending, int64_t axis, int64_t *from_front)
{
    int64_t rank = pf_value_rank(mending->node->inputs[0]);
    if (rank == PF_UNKNOWN)
        return pf_mend_refuse(mending, "the rank of its input is unknown");
    *from_front = axis < 0 ? axis + rank : axis;
    return (*from_front >= 0 && *from_front < rank) ||
           pf_mend_refuse(mending, "its input has too few axes");
}

const char *pf_mend_number(pf_mending *mending, const char *role, double value)
{
    if (pf_element_size(mending->element) > 0)
        return pf_patch_scalar(mending->patch, role, mending->element, value);
    pf_mend_refuse(mending, "its element type is unknown, or has no arithmetic");
    return "";
}

const char *pf_mend_filled(pf_mending *mending, const char *role, pf_ints dims, double value)
{
    size_t count = 1;
    for (size_t i = 0; i < dims.count; i++)
        count *= (size_t)dims.items[i];
    pf_arena *scratch = pf_arena_child(mending->patch->arena);
    double *values = PF_NEW_ARRAY(scratch, double, count);
    for (size_t i = 0; i < count; i++)
        values[i] = value;
    Onnx__TensorProto *tensor =
        pf_tensor_of_reals(mending->patch->arena, mending->element, dims, values);
    pf_arena_free(scratch);
    return pf_patch_tensor(mending->patch, role, tensor);
}

const char *pf_mend_by(pf_mending *mending, const char *op_type, const char *role,
                       const char *input, double value)
{
    const char *number =
        pf_mend_number(mending, pf_format(mending->patch->arena, "%s_by", role), value);
    return PF_BUILD(mending->patch, op_type, role, input, number);
}

static const char *add_int(pf_patch *patch, const char *role, int64_t value)
{
    return pf_patch_tensor(patch, role,
                           pf_tensor_of_ints(patch->arena, PF_INT64, (pf_ints){0}, &value));
}

const char *pf_mend_by_int(pf_mending *mending, const char *op_type, const char *role,
                           const char *input, int64_t value)
{
    pf_patch *patch = mending->patch;
    const char *number = add_int(patch, pf_format(patch->arena, "%s_by", role), value);
    return PF_BUILD(patch, op_type, role, input, number);
}

const char *pf_mend_retype(pf_mending *mending, const char *input, int32_t element)
{
    if (element == mending->element)
        return input;
    mending->element = element;
    return pf_build_cast(mending->patch, "Cast", input, element);
}

int32_t pf_mend_stash_type(const pf_mending *mending)
{
    if (pf_read_int(mending->node, "stash_type") == PF_DOUBLE)
        return PF_DOUBLE;
    return pf_element_size(mending->element) == 2 ? PF_FLOAT : mending->element;
}

const char *pf_mend_size(pf_mending *mending, const char *input, int64_t axis)
{
    const char *shape = PF_BUILD(mending->patch, "Shape", "shape", input);
    return pf_mend_by_int(mending, "Gather", "size", shape, axis);
}

const char *pf_mend_range(pf_mending *mending, const char *limit)
{
    const char *zero = add_int(mending->patch, "from", 0);
    const char *one = add_int(mending->patch, "by", 1);
    return PF_BUILD(mending->patch, "Range", "range", zero, limit, one);
}

const char *pf_mend_diagonals(pf_mending *mending, const char *rows, const char *columns)
{
    pf_patch *patch = mending->patch;
    const char *row = pf_mend_range(mending, rows);
    row = pf_build_axes(patch, "Unsqueeze", "rows", row, PF_INTS(1))->output[0];
    const char *column = pf_mend_range(mending, columns);
    return PF_BUILD(patch, "Sub", "diagonals", column, row);
}

/* Counted from the back, the axes need no rank, and are what runtimes fuse. */
const char *pf_mend_trailing_mean(pf_mending *mending, const char *role, const char *input)
{
    int64_t first = pf_read_int(mending->node, "axis"), axes[PF_LIMIT_RANK];
    if (first >= 0 && pf_mend_axis(mending, first, &first))
        first -= pf_value_rank(mending->node->inputs[0]);
    if (first >= 0 || first < -PF_LIMIT_RANK) {
        pf_mend_refuse(mending, "its input has too few axes");
        return input;
    }
    for (int64_t i = 0; i < -first; i++)
        axes[i] = first + i;
    const pf_ints trailing = {axes, (size_t)-first};
    return pf_build_axes(mending->patch, "ReduceMean", role, input, trailing)->output[0];
}

Onnx__NodeProto *pf_mend_copy(pf_mending *mending, const char *const *inputs, size_t count)
{
    Onnx__NodeProto *copy = pf_patch_copy(mending->patch, mending->written);
    for (size_t i = 0; i < count; i++)
        pf_patch_set_input(mending->patch, copy, i, inputs[i]);
    copy->output[0] = pf_patch_name(mending->patch, "result");
    return copy;
}

static bool is_stored_in(const pf_patch *patch, const char *name)
{
    for (size_t i = 0; i < patch->constants.count; i++)
        if (pf_equal(patch->constants.items[i]->name, name))
            return true;
    return false;
}

void pf_mend_output(pf_mending *mending, size_t slot, const char *result)
{
    pf_patch *patch = mending->patch;
    if (pf_scope_find(mending->node->scope, result) || is_stored_in(patch, result))
        result = PF_BUILD(patch, "Identity", "Identity", result);
    pf_build_rename(patch, result, mending->node->proto->output[slot]);
}

bool pf_mend_finish(pf_mending *mending, const char *result)
{
    pf_mend_output(mending, 0, result);
    return true;
}
