#include "op/empty.h"

#include "op/read.h"
#include "shape/type.h"

pf_ints pf_sizes_of(const pf_value *value, pf_arena *arena)
{
    size_t rank = (size_t)pf_max(pf_value_rank(value), 0);
    int64_t *sizes = PF_NEW_ARRAY(arena, int64_t, rank);
    for (size_t axis = 0; axis < rank; axis++)
        sizes[axis] = pf_value_size(value, axis);
    return (pf_ints){sizes, rank};
}

/* 0 unless the sizes from `first` up to `end` are static, and there are cells. */
static int64_t count_cells(pf_ints sizes, size_t first, size_t end)
{
    int64_t cells = first < end && end <= sizes.count;
    for (size_t axis = first; cells > 0 && axis < end; axis++)
        if (sizes.items[axis] < 1 || !pf_mul(cells, sizes.items[axis], &cells))
            return 0;
    return cells;
}

/* The length of the last axis as a run tells it, with -1 for a 0. */
static const char *measure_rest(pf_patch *patch, const char *input, size_t kept, int64_t groups)
{
    const char *rest = PF_BUILD(patch, "Shape", "shape", input);
    rest = pf_build_slice(patch, "rest", rest, 0, (int64_t)kept, INT32_MAX);
    rest = PF_BUILD(patch, "ReduceProd", "cells", rest);
    if (groups > 1)
        rest =
            PF_BUILD(patch, "Div", "length", rest, pf_build_ints(patch, "groups", PF_INTS(groups)));
    const char *is_empty =
        PF_BUILD(patch, "Equal", "is_empty", rest, pf_build_ints(patch, "none", PF_INTS(0)));
    return PF_BUILD(patch, "Sub", "length", rest, pf_build_cast(patch, "Cast", is_empty, PF_INT64));
}

const char *pf_build_regroup(pf_patch *patch, const char *role, const char *input, pf_ints sizes,
                             size_t kept, int64_t groups)
{
    int64_t *shape = PF_NEW_ARRAY(patch->arena, int64_t, kept + 2);
    size_t leading = kept + (groups > 0);
    shape[kept] = groups;
    shape[leading] = count_cells(sizes, 0, kept) > 0
                         ? -1
                         : count_cells(sizes, kept, sizes.count) / pf_max(groups, 1);
    if (shape[leading] != 0)
        return pf_build_reshape(patch, role, input, (pf_ints){shape, leading + 1});
    /* Not a Concat, in which an optimiser may put -1 for the only size that it does not know. */
    int64_t *slot = PF_NEW_ARRAY(patch->arena, int64_t, leading + 1);
    slot[leading] = 1;
    const char *last = measure_rest(patch, input, kept, groups);
    last = PF_BUILD(patch, "Mul", "last", last, pf_patch_ints(patch, "slot", slot, leading + 1));
    const char *front = pf_patch_ints(patch, "leading", shape, leading + 1);
    return PF_BUILD(patch, "Reshape", role, input, PF_BUILD(patch, "Add", "sizes", front, last));
}

/* The cells stand in a column, which is repeated no times on each axis where the shape is 0. */
const char *pf_build_matching_zeros(pf_patch *patch, const char *input, const char *shape,
                                    size_t rank)
{
    int64_t *column = PF_NEW_ARRAY(patch->arena, int64_t, rank);
    for (size_t i = 0; i < rank; i++)
        column[i] = i == 0 ? -1 : 1;
    const char *cells = pf_build_reshape(patch, "column", input, (pf_ints){column, rank});
    /* Not a Cast to bool, which an optimiser may take for one that keeps the sizes. */
    const char *zero = pf_patch_scalar(patch, "zero", PF_INT64, 0);
    const char *repeats = PF_BUILD(patch, "Equal", "is_zero", shape, zero);
    repeats = PF_BUILD(patch, "Not", "is_not_zero", repeats);
    repeats = pf_build_cast(patch, "repeats", repeats, PF_INT64);
    return PF_BUILD(patch, "Tile", "emptied", cells, repeats);
}
