/* Transpose as a chain of simpler ones, or as Reshape, Gather or Einsum. */
#include "mend/moves.h"

typedef struct turning {
    pf_cells x;
    size_t rank;
    int64_t order[PF_MAX_RANK];
} turning;

static bool read_turning(const pf_mending *mending, turning *job)
{
    if (!pf_cells_of(mending->node->inputs[0], &job->x))
        return false;
    job->rank = job->x.shape.rank;
    return pf_read_order(mending->node, job->rank, job->order);
}

/* How many axes in front stay where they are. */
static size_t count_leading(const turning *job)
{
    size_t count = 0;
    while (count < job->rank && job->order[count] == (int64_t)count)
        count++;
    return count;
}

static bool keeps_cells_in_order(const turning *job)
{
    int64_t last = -1;
    for (size_t i = 0; i < job->rank; i++) {
        if (pf_dim_is(job->x.shape.dims[job->order[i]], 1))
            continue;
        if (job->order[i] < last)
            return false;
        last = job->order[i];
    }
    return true;
}

static bool write_reshape(pf_mending *mending)
{
    turning job;
    return read_turning(mending, &job) && keeps_cells_in_order(&job) &&
           pf_mend_shaped_output(mending, 0, &job.x);
}

/* Each step is its own inverse, and swaps neighbours. */
static bool write_swaps(pf_mending *mending)
{
    turning job;
    int64_t now[PF_MAX_RANK], swap[PF_MAX_RANK];
    if (!read_turning(mending, &job))
        return false;
    for (size_t i = 0; i < job.rank; i++)
        now[i] = (int64_t)i;
    const char *y = job.x.name;
    for (size_t place = 0; place < job.rank; place++) {
        for (size_t from = job.rank - 1; from > place; from--) {
            if (now[from] != job.order[place])
                continue;
            now[from] = now[from - 1];
            now[from - 1] = job.order[place];
            for (size_t i = 0; i < job.rank; i++)
                swap[i] = (int64_t)(i == from ? from - 1 : i == from - 1 ? from : i);
            /* Optimisers would join them again. */
            if (y != job.x.name && pf_element_is_real(mending->element))
                y = PF_BUILD(mending->patch, "Max", "barrier", y, y);
            y = pf_build_transpose(mending->patch, "Transpose", y, (pf_ints){swap, job.rank});
        }
    }
    return (mending->patch->nodes.count > 1 || !pf_attribute_find(mending->node->proto, "perm")) &&
           pf_mend_finish(mending, y);
}

static bool write_matrices(pf_mending *mending)
{
    turning job;
    if (!read_turning(mending, &job) ||
        (job.rank <= PF_LOW_RANK && count_leading(&job) + 2 == job.rank))
        return false;
    const pf_cells y = pf_mend_permute(mending, job.x, &job.x.shape, job.order, true);
    return pf_mend_shaped_output(mending, 0, &y);
}

static bool write_gather(pf_mending *mending)
{
    turning job;
    if (!read_turning(mending, &job))
        return false;
    if (keeps_cells_in_order(&job))
        return pf_mend_shaped_output(mending, 0, &job.x);
    size_t first = count_leading(&job), end = job.rank, axis;
    while (job.order[end - 1] == (int64_t)end - 1)
        end--;
    pf_shape grid = {.rank = end - first};
    pf_dim strides[PF_MAX_RANK];
    for (size_t i = 0; i < grid.rank; i++) {
        size_t own = (size_t)job.order[first + i];
        grid.dims[i] = job.x.shape.dims[own];
        strides[i] = pf_mend_span(mending, &job.x.shape, own + 1, end);
    }
    pf_cells y = {.shape = pf_mend_around(mending, &job.x.shape, first, end, &axis)};
    const char *merged = pf_mend_shaped(mending, &job.x, &y.shape);
    const char *places = pf_mend_offsets(mending, &grid, strides);
    y.name = PF_BUILD_ON_AXIS(mending->patch, "Gather", "Gather", (int64_t)axis, merged, places);
    return pf_mend_shaped_output(mending, 0, &y);
}

static bool write_einsum(pf_mending *mending)
{
    turning job;
    char before[PF_MAX_RANK + 1] = {0}, after[PF_MAX_RANK + 1] = {0};
    if (!read_turning(mending, &job) || count_leading(&job) == job.rank)
        return false;
    for (size_t i = 0; i < job.rank; i++) {
        before[i] = (char)('a' + i);
        after[i] = (char)('a' + job.order[i]);
    }
    pf_patch *patch = mending->patch;
    Onnx__NodeProto *einsum = PF_PATCH_ADD(patch, "Einsum", "Einsum", job.x.name);
    pf_attribute_set_string(patch->arena, einsum, "equation",
                            pf_format(patch->scratch, "%s->%s", before, after));
    return pf_mend_finish(mending, einsum->output[0]);
}

const pf_mend pf_transpose_as_reshape_mend = {
    .op_types = "Transpose",
    .name = "transpose-as-reshape",
    .writes = "Reshape",
    .write = write_reshape,
    .examples =
        "13 (float[N,3,1,1] x) => (float[N,1,1,3] y) { y = Transpose <perm = [0, 2, 3, 1]> (x) }\n",
};

const pf_mend pf_transpose_in_swaps_mend = {
    .op_types = "Transpose",
    .name = "transpose-in-swaps",
    .writes = "Transposes that each swap two neighbouring axes",
    .write = write_swaps,
    .only_as_cure = true,
    .examples =
        "13 (float[N,3,4,5] x) => (float[5,N,4,3] y) { y = Transpose <perm = [3, 0, 2, 1]> (x) }\n",
};

const pf_mend pf_transposed_matrices_mend = {
    .op_types = "Transpose",
    .name = "transposed-matrices",
    .writes = "Transposes of the last two axes, between Reshapes",
    .write = write_matrices,
    .examples = "13 (float[N,2,3,4,5,2] x) => (float[N,2,4,3,5,2] y) "
                "{ y = Transpose <perm = [0, 1, 3, 2, 4, 5]> (x) }\n",
};

const pf_mend pf_transpose_as_gather_mend = {
    .op_types = "Transpose",
    .name = "transpose-as-gather",
    .writes = "a Gather from merged axes",
    .write = write_gather,
    .examples = "14 (float[2,N,4,5,2] x) => (float[2,5,N,4,2] y) "
                "{ y = Transpose <perm = [0, 3, 1, 2, 4]> (x) }\n",
};

const pf_mend pf_transpose_as_einsum_mend = {
    .op_types = "Transpose",
    .name = "transpose-as-einsum",
    .writes = "Einsum",
    .write = write_einsum,
    .only_as_cure = true,
    .odds = -1,
    .examples =
        "13 (float[N,3,4] x) => (float[4,N,3] y) { y = Transpose <perm = [2, 0, 1]> (x) }\n",
};
