/* The indices of moves.h. */
#include "mend/folded.h"
#include "mend/moves.h"
#include "mend/range.h"

bool pf_mend_known_ints(pf_mending *mending, const pf_value *value, pf_ints *ints)
{
    pf_arena *scratch = pf_arena_child(mending->node->scope->graph->arena);
    pf_constant known;
    const Onnx__TensorProto *folded = pf_fold(value, PF_MAX_STORED_PLACES, scratch);
    bool is_known = pf_constant_of_tensor(mending->node->scope->graph->model, folded,
                                          PF_MAX_STORED_PLACES, scratch, &known);
    if (is_known) {
        int64_t *items = PF_NEW_ARRAY(mending->patch->scratch, int64_t, known.count);
        for (size_t i = 0; i < known.count; i++)
            items[i] = pf_constant_int(&known, i);
        *ints = (pf_ints){items, known.count};
    }
    pf_arena_free(scratch);
    return is_known;
}

bool pf_mend_may_be_negative(pf_mending *mending, const pf_value *indices)
{
    pf_ints known = {0};
    bool has_negative = !pf_mend_known_ints(mending, indices, &known) &&
                        pf_cell_range_of(indices, mending->patch->scratch).low < 0;
    for (size_t i = 0; i < known.count; i++)
        has_negative |= known.items[i] < 0;
    return has_negative;
}

const char *pf_mend_as_int64(pf_mending *mending, const pf_value *indices)
{
    if (pf_value_element(indices) == PF_INT64)
        return indices->name;
    return pf_build_cast(mending->patch, "indices", indices->name, PF_INT64);
}

const char *pf_mend_from_front(pf_mending *mending, const char *indices, const char *size)
{
    const char *is_negative = pf_mend_by_int(mending, "Less", "is_negative", indices, 0);
    const char *raised = PF_BUILD(mending->patch, "Add", "raised", indices, size);
    return PF_BUILD(mending->patch, "Where", "from_front", is_negative, raised, indices);
}

static bool is_short(pf_dim size)
{
    return !size.term && size.offset <= PF_MAX_STORED_PLACES / 16;
}

/* The grid is short, and the strides are static. */
static const char *stored_offsets(pf_mending *mending, const pf_shape *grid, const pf_dim *strides)
{
    size_t count = (size_t)pf_mend_span(mending, grid, 0, grid->rank).offset;
    uint64_t *offsets = PF_NEW_ARRAY(mending->patch->scratch, uint64_t, count);
    for (size_t axis = grid->rank, done = 1; count > 0 && axis-- > 0;
         done *= (size_t)grid->dims[axis].offset)
        for (size_t i = done; i < done * (size_t)grid->dims[axis].offset; i++)
            offsets[i] = offsets[i - done] + (uint64_t)strides[axis].offset;
    return pf_patch_ints(mending->patch, "places", (const int64_t *)offsets, count);
}

const char *pf_mend_places(pf_mending *mending, pf_dim size)
{
    if (is_short(size))
        return stored_offsets(mending, &(pf_shape){1, {size}}, &(pf_dim){.offset = 1});
    return pf_mend_range(mending, pf_mend_scalar_size(mending, size));
}

const char *pf_mend_offsets(pf_mending *mending, const pf_shape *grid, const pf_dim *strides)
{
    pf_patch *patch = mending->patch;
    size_t stored = 0;
    while (stored < grid->rank && !strides[grid->rank - 1 - stored].term &&
           is_short(pf_mend_span(mending, grid, grid->rank - 1 - stored, grid->rank)))
        stored++;
    const pf_shape tail = pf_shape_at_rank(grid, stored);
    const char *offsets = stored_offsets(mending, &tail, strides + grid->rank - stored);
    for (size_t axis = grid->rank - stored; axis-- > 0;) {
        if (pf_dim_is(grid->dims[axis], 1))
            continue;
        const char *rows = pf_mend_places(mending, grid->dims[axis]);
        const char *stride = pf_mend_scalar_size(mending, strides[axis]);
        rows = pf_build_reshape(patch, "rows", PF_BUILD(patch, "Mul", "steps", rows, stride),
                                PF_INTS(-1, 1));
        offsets = pf_build_reshape(patch, "offsets", PF_BUILD(patch, "Add", "grid", rows, offsets),
                                   PF_INTS(-1));
    }
    return offsets;
}

const char *pf_mend_positive_indices(pf_mending *mending, const pf_value *indices, pf_dim size)
{
    pf_patch *patch = mending->patch;
    pf_ints known = {0};
    bool is_known = pf_mend_known_ints(mending, indices, &known);
    bool has_negative = pf_mend_may_be_negative(mending, indices);
    const char *wide =
        is_known && has_negative && !size.term ? NULL : pf_mend_as_int64(mending, indices);
    if (wide)
        return has_negative ? pf_mend_from_front(mending, wide, pf_mend_scalar_size(mending, size))
                            : wide;
    int64_t *places = PF_NEW_ARRAY(patch->scratch, int64_t, known.count), dims[PF_MAX_RANK];
    for (size_t i = 0; i < known.count; i++)
        places[i] = known.items[i] + (known.items[i] < 0 ? size.offset : 0);
    for (size_t axis = 0; axis < indices->type->rank; axis++)
        dims[axis] = pf_value_size(indices, axis);
    return pf_patch_tensor(
        patch, "indices",
        pf_tensor_of_ints(patch->arena, PF_INT64, (pf_ints){dims, indices->type->rank}, places));
}

static const char *times(pf_mending *mending, const char *places, pf_dim stride)
{
    if (pf_dim_is(stride, 1))
        return places;
    return PF_BUILD(mending->patch, "Mul", "steps", places, pf_mend_scalar_size(mending, stride));
}

const char *pf_mend_cell_places(pf_mending *mending, const pf_shape *data, const pf_cells *indices)
{
    pf_axes axes;
    pf_dim strides[PF_MAX_RANK];
    if (!pf_mend_read_axes(mending, &axes) || indices->shape.rank != data->rank) {
        pf_mend_refuse(mending, "its indices do not have the rank of its data");
        return "";
    }
    size_t own = (size_t)axes.items[0];
    for (size_t axis = 0; axis < data->rank; axis++)
        strides[axis] = pf_mend_span(mending, data, axis + 1, data->rank);
    const char *places = pf_mend_positive_indices(mending, indices->value, data->dims[own]);
    places =
        times(mending, pf_build_reshape(mending->patch, "list", places, PF_INTS(-1)), strides[own]);
    strides[own] = pf_number(0);
    return PF_BUILD(mending->patch, "Add", "places", places,
                    pf_mend_offsets(mending, &indices->shape, strides));
}

bool pf_mend_known_rows(pf_mending *mending, const pf_shape *data, const pf_cells *indices,
                        size_t depth, pf_ints *rows)
{
    pf_ints known;
    if (pf_mend_span(mending, data, 0, depth).term ||
        !pf_mend_known_ints(mending, indices->value, &known))
        return false;
    int64_t *places = PF_NEW_ARRAY(mending->patch->scratch, int64_t, known.count / depth);
    for (size_t i = 0; i < known.count; i++) {
        int64_t size = data->dims[i % depth].offset, index = known.items[i];
        if (data->dims[i % depth].term || index < -size || index >= size)
            return false;
        places[i / depth] = places[i / depth] * size + index + (index < 0 ? size : 0);
    }
    *rows = (pf_ints){places, known.count / depth};
    return true;
}

const char *pf_mend_row_places(pf_mending *mending, const pf_shape *data, const pf_cells *indices,
                               size_t batch, size_t depth)
{
    pf_patch *patch = mending->patch;
    pf_ints known;
    if (batch == 0 && pf_mend_known_rows(mending, data, indices, depth, &known))
        return pf_build_ints(patch, "rows", known);
    size_t last = indices->shape.rank - 1;
    const pf_shape table = {
        2, {pf_mend_span(mending, &indices->shape, 0, last), indices->shape.dims[last]}};
    const char *tuples = pf_mend_shaped(mending, indices, &table), *rows = NULL;
    for (size_t axis = batch; axis < depth; axis++) {
        int64_t column = (int64_t)(axis - batch);
        const char *own = depth > batch + 1
                              ? pf_build_slice(patch, "column", tuples, 1, column, column + 1)
                              : tuples;
        own = pf_mend_from_front(mending, own, pf_mend_scalar_size(mending, data->dims[axis]));
        own = times(mending, own, pf_mend_span(mending, data, axis + 1, depth));
        rows = rows ? PF_BUILD(patch, "Add", "rows", rows, own) : own;
    }
    rows = pf_build_reshape(patch, "rows", rows, PF_INTS(-1));
    if (batch == 0)
        return rows;
    const pf_shape grid = {2,
                           {pf_mend_span(mending, data, 0, batch),
                            pf_mend_span(mending, &indices->shape, batch, last)}};
    const pf_dim strides[] = {pf_mend_span(mending, data, batch, depth), pf_number(0)};
    return PF_BUILD(patch, "Add", "rows", rows, pf_mend_offsets(mending, &grid, strides));
}
