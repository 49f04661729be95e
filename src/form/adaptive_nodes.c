/* The small nodes of adaptive forms. */
#include "form/adaptive.h"

enum {
    MAX_RANK = PF_MAX_AXES + 2,
};

size_t pf_lane_trailing(const pf_lane *lane)
{
    return lane->draft->pool->intent.rank + 1 - lane->dimension;
}

const char *pf_lane_role(const pf_lane *lane, const char *what)
{
    const char *name = lane->dimension == 0 ? "N" : "C";
    if (lane->dimension >= 2)
        name = pf_axis_name(lane->draft->pool->intent.rank, lane->dimension - 2);
    return pf_format(lane->draft->patch.arena, "%s_%s", what, name);
}

const char *pf_lane_number(const pf_lane *lane, const char *what, int64_t number)
{
    return pf_patch_scalar(&lane->draft->patch, pf_lane_role(lane, what), PF_INT64, (double)number);
}

const char *pf_lane_size(pf_lane *lane)
{
    pf_draft *draft = lane->draft;
    if (!lane->shape)
        lane->shape =
            PF_PATCH_ADD(&draft->patch, "Shape", "Shape", draft->pool->input->name)->output[0];
    const char *dimension = pf_lane_number(lane, "dimension", (int64_t)lane->dimension);
    return PF_LANE_OP(lane, "Gather", "size", lane->shape, dimension);
}

static const char *reshape_to_column(const pf_lane *lane, const char *what, const char *input,
                                     size_t rank)
{
    static const int64_t dims[MAX_RANK] = {-1, 1, 1, 1, 1};
    const char *shape =
        pf_patch_ints(&lane->draft->patch, pf_lane_role(lane, "column"), dims, rank);
    return PF_LANE_OP(lane, "Reshape", what, input, shape);
}

const char *pf_lane_range(const pf_lane *lane, const char *what, const char *limit)
{
    if (pf_can_build(&lane->draft->patch, "Range", PF_UNDEFINED)) {
        const char *zero = pf_lane_number(lane, "from", 0), *one = pf_lane_number(lane, "by", 1);
        return PF_LANE_OP(lane, "Range", what, zero, limit, one);
    }
    pf_arena *arena = lane->draft->patch.arena;
    const char *length = reshape_to_column(lane, "length", limit, 1);
    Onnx__NodeProto *ones = PF_LANE_NODE(lane, "ConstantOfShape", "ones", length);
    pf_attribute_set_tensor(
        arena, ones, "value",
        pf_tensor_of_reals(arena, PF_FLOAT, (pf_ints){&(int64_t){1}, 1}, &(double){1}));
    return PF_LANE_OP(lane, "NonZero", what, ones->output[0]);
}

const char *pf_lane_column(const pf_lane *lane, const char *what, const char *limit, size_t rank)
{
    return reshape_to_column(lane, what, pf_lane_range(lane, "range", limit), rank);
}

const char *pf_lane_align(const pf_lane *lane, const char *what, const char *table)
{
    size_t trailing = pf_lane_trailing(lane);
    if (trailing == 0)
        return table;
    return pf_add_axes_node(lane->draft, "Unsqueeze", pf_lane_role(lane, what), table, 2, trailing)
        ->output[0];
}

const char *pf_lane_gather(const pf_lane *lane, const char *what, const char *input,
                           const char *cells)
{
    return PF_BUILD_ON_AXIS(&lane->draft->patch, "Gather", pf_lane_role(lane, what),
                            (int64_t)lane->dimension, input, cells);
}

Onnx__NodeProto *pf_add_axes_node(pf_draft *draft, const char *op_type, const char *role,
                                  const char *input, size_t first, size_t count)
{
    static const int64_t dimensions[] = {0, 1, 2, 3, 4, 5};
    return pf_build_axes(&draft->patch, op_type, role, input, (pf_ints){dimensions + first, count});
}
