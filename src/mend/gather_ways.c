/* Gather as Slices, as GatherND or as a product, or with its indices in one list. */
#include "mend/moves.h"

enum {
    MAX_ONE_HOT_CELLS = 1 << 26
};

typedef struct gathering {
    pf_cells data, indices;
    size_t axis;
    pf_dim count; /* of the indices */
} gathering;

static bool read_gathering(pf_mending *mending, gathering *job)
{
    pf_axes axes;
    if (!pf_cells_of(mending->node->inputs[0], &job->data) ||
        !pf_cells_of(mending->node->inputs[1], &job->indices) || !pf_mend_read_axes(mending, &axes))
        return false;
    job->axis = (size_t)axes.items[0];
    job->count = pf_mend_span(mending, &job->indices.shape, 0, job->indices.shape.rank);
    return true;
}

/* `y` has one axis in the place of all those of the indices. */
static bool finish_list(pf_mending *mending, const gathering *job, const char *y)
{
    pf_cells listed = {y, job->data.shape, NULL};
    listed.shape.dims[job->axis] = job->count;
    if (job->indices.shape.rank > 0 || pf_count_dynamic(&listed.shape) <= 1)
        return pf_mend_shaped_output(mending, 0, &listed);
    const pf_ints axis = PF_INTS((int64_t)job->axis);
    return pf_mend_finish(mending,
                          pf_build_axes(mending->patch, "Squeeze", "Squeeze", y, axis)->output[0]);
}

/* The indices as int64 from the front, in this shape. */
static const char *plain_indices(pf_mending *mending, const gathering *job, const pf_shape *shape)
{
    pf_cells indices = job->indices;
    indices.name =
        pf_mend_positive_indices(mending, indices.value, job->data.shape.dims[job->axis]);
    indices.value = pf_scope_find(mending->node->scope, indices.name);
    return pf_mend_shaped(mending, &indices, shape);
}

static bool write_slices(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    gathering job;
    pf_ints places;
    if (!read_gathering(mending, &job))
        return false;
    const char *parts[PF_MAX_PIECES];
    size_t count = 0;
    if (pf_mend_known_ints(mending, job.indices.value, &places)) {
        pf_mend_cut_out(mending, job.data.name, (int64_t)job.axis, places, parts, &count);
    } else if (pf_dim_is(job.count, 1)) {
        const char *start = plain_indices(mending, &job, &(pf_shape){1, {job.count}});
        const char *end = pf_mend_by_int(mending, "Add", "end", start, 1);
        const char *axes = pf_build_ints(patch, "axes", PF_INTS((int64_t)job.axis));
        parts[count++] = PF_BUILD(patch, "Slice", "Slice", job.data.name, start, end, axes);
    }
    return count > 0 &&
           finish_list(mending, &job, pf_mend_join(mending, parts, count, (int64_t)job.axis));
}

static bool write_list(pf_mending *mending)
{
    gathering job;
    if (!pf_mend_can_copy(mending) || !read_gathering(mending, &job) || job.indices.shape.rank == 1)
        return false;
    const char *inputs[] = {job.data.name,
                            pf_mend_shaped(mending, &job.indices, &(pf_shape){1, {job.count}})};
    return finish_list(mending, &job, pf_mend_copy(mending, inputs, PF_COUNT(inputs))->output[0]);
}

/* GatherND takes rows, so the axis goes to the front and back again. */
static bool write_rows(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    gathering job;
    int64_t swap[PF_MAX_RANK];
    if (!read_gathering(mending, &job))
        return false;
    for (size_t i = 0; i < job.data.shape.rank; i++)
        swap[i] = (int64_t)(i == 0 ? job.axis : i == job.axis ? 0 : i);
    const pf_ints order = {swap, job.data.shape.rank};
    const char *column = plain_indices(mending, &job, &(pf_shape){2, {job.count, pf_number(1)}});
    const char *y =
        job.axis > 0 ? pf_build_transpose(patch, "rows", job.data.name, order) : job.data.name;
    y = PF_BUILD(patch, "GatherND", "GatherND", y, column);
    return finish_list(mending, &job,
                       job.axis > 0 ? pf_build_transpose(patch, "Transpose", y, order) : y);
}

static bool write_product(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    gathering job;
    int64_t cells;
    if (!pf_element_is_real(mending->element) || !read_gathering(mending, &job))
        return false;
    const pf_dim size = job.data.shape.dims[job.axis];
    if (!size.term && !job.count.term &&
        (!pf_mul(size.offset, job.count.offset, &cells) || cells > MAX_ONE_HOT_CELLS))
        return pf_mend_refuse(mending, "its axis and its indices are too long");
    const char *column = plain_indices(mending, &job, &(pf_shape){2, {job.count, pf_number(1)}});
    const char *places = pf_mend_places(mending, size);
    const char *picks = pf_build_cast(
        patch, "picks", PF_BUILD(patch, "Equal", "is_picked", column, places), mending->element);
    const pf_shape *whole = &job.data.shape;
    const pf_shape stack = {3,
                            {pf_mend_span(mending, whole, 0, job.axis), size,
                             pf_mend_span(mending, whole, job.axis + 1, whole->rank)}};
    pf_cells y = {.shape = pf_shape_at_rank(&stack, job.axis > 0 ? 3 : 2)};
    y.name =
        PF_BUILD(patch, "MatMul", "MatMul", picks, pf_mend_shaped(mending, &job.data, &y.shape));
    y.shape.dims[y.shape.rank - 2] = job.count;
    return pf_mend_shaped_output(mending, 0, &y);
}

const pf_mend pf_gather_as_slices_mend = {
    .op_types = "Gather",
    .name = "gather-as-slices",
    .writes = "Slices, and a Concat",
    .write = write_slices,
    .examples = "13 (float[2,N,H] x) => (float[2,2,3] y) <int64[2,3] i = {0, 1, -2, -1, 0, 0}, "
                "int64 j = {-1}> { g = Gather <axis = 2> (x, j) y = Gather <axis = -1> (g, i) }\n"
                "13 (float[N,16] x, int32 i) => (float[N] y) { y = Gather <axis = 1> (x, i) }\n",
};

const pf_mend pf_index_list_mend = {
    .op_types = "Gather",
    .name = "index-list",
    .writes = "the same with its indices in one list, and a Reshape",
    .write = write_list,
    .examples = "14 (float[2,16,3] x, int64[N,H] i) => (float[2,N,H] y) <int64 j = {1}> "
                "{ g = Gather <axis = 1> (x, i) y = Gather <axis = 3> (g, j) }\n",
};

const pf_mend pf_gather_as_rows_mend = {
    .op_types = "Gather",
    .name = "gather-as-rows",
    .writes = "GatherND",
    .write = write_rows,
    .examples = "13 (float[16,3] x, int64[N,2] i) => (float[N,2] y) <int64 j = {-1}> "
                "{ g = Gather (x, i) y = Gather <axis = 2> (g, j) }\n",
};

const pf_mend pf_gather_as_product_mend = {
    .op_types = "Gather",
    .name = "gather-as-product",
    .writes = "a MatMul with rows that hold a single 1",
    .write = write_product,
    .loses = "every cell along the axis to a NaN or an infinity in one of them",
    .examples = "13 (int64[N,2] i) => (float[N,2,3] y) <float[16,1] w = {1, 2, 3, 4, 5, 6, 7, 8, "
                "9, 10, 11, 12, 13, 14, 15, 16}, int64[3] j = {0, -1, 0}> "
                "{ g = Gather (w, i) y = Gather <axis = 2> (g, j) }\n",
};
