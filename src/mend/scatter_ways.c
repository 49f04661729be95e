/* ScatterND and ScatterElements as each other, as Slices and Concats, or as a Gather. */
#include "mend/moves.h"

enum {
    MAX_MATCHES = 1 << 26 /* of a row with an index */
};

/* Either operator, as one that puts rows of updates into a table. */
typedef struct scattering {
    pf_cells data, indices, updates;
    size_t depth;          /* the axes of the data that the indices speak of */
    pf_shape table, fresh; /* the rows of the data and of the updates */
} scattering;

static bool read_scattering(pf_mending *mending, scattering *job)
{
    const pf_node *node = mending->node;
    if (!pf_cells_of(node->inputs[0], &job->data) || !pf_cells_of(node->inputs[1], &job->indices) ||
        !pf_cells_of(node->inputs[2], &job->updates) || job->indices.shape.rank == 0)
        return false;
    bool has_tuples = pf_node_is(node, "ScatterND");
    size_t listed = job->indices.shape.rank - has_tuples, axis;
    job->depth =
        has_tuples ? (size_t)pf_value_size(job->indices.value, listed) : job->data.shape.rank;
    if (job->depth < 1 || job->depth > job->data.shape.rank)
        return false;
    job->fresh = job->table = pf_mend_around(mending, &job->data.shape, 0, job->depth, &axis);
    job->fresh.dims[0] = pf_mend_span(mending, &job->indices.shape, 0, listed);
    return true;
}

static bool only_replaces(const pf_node *node)
{
    return pf_attribute_is(node->proto, "reduction", "none", "none");
}

static const char *write_places(pf_mending *mending, const scattering *job)
{
    if (pf_node_is(mending->node, "ScatterND"))
        return pf_mend_row_places(mending, &job->data.shape, &job->indices, 0, job->depth);
    return pf_mend_cell_places(mending, &job->data.shape, &job->indices);
}

static bool write_other(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    scattering job;
    /* An older opset may lack the reduction. */
    if ((!only_replaces(mending->node) && !pf_mend_can_copy(mending)) ||
        !read_scattering(mending, &job))
        return false;
    bool to_elements = pf_node_is(mending->node, "ScatterND");
    const char *places = write_places(mending, &job);
    if (!to_elements || job.table.rank > 1)
        places = pf_build_reshape(patch, "column", places, PF_INTS(-1, 1));
    if (job.table.rank > 1)
        places = PF_BUILD(patch, "Expand", "places", places,
                          pf_mend_sizes(mending, (pf_dim[]){pf_number(1), job.table.dims[1]}, 2));
    const char *table = pf_mend_shaped(mending, &job.data, &job.table);
    const char *rows = pf_mend_shaped(mending, &job.updates, &job.fresh);
    const char *op_type = to_elements ? "ScatterElements" : "ScatterND";
    Onnx__NodeProto *other = PF_PATCH_ADD(patch, op_type, op_type, table, places, rows);
    if (!only_replaces(mending->node))
        pf_attribute_put(patch->arena, other, pf_attribute_find(mending->node->proto, "reduction"));
    return pf_mend_shaped_output(mending, 0, &(pf_cells){other->output[0], job.table, NULL});
}

/* ---- As a Gather from the data and the updates ---- */

/* NULL unless the indices are the same on every run. */
static const char *stored_sources(pf_mending *mending, const scattering *job)
{
    pf_ints rows;
    int64_t count = job->table.dims[0].offset;
    if (!pf_node_is(mending->node, "ScatterND") || count > PF_MAX_STORED_PLACES ||
        !pf_mend_known_rows(mending, &job->data.shape, &job->indices, job->depth, &rows))
        return NULL;
    int64_t *sources = PF_NEW_ARRAY(mending->patch->scratch, int64_t, (size_t)count);
    for (int64_t row = 0; row < count; row++)
        sources[row] = row;
    for (size_t i = 0; i < rows.count; i++)
        sources[rows.items[i]] = count + (int64_t)i;
    return pf_patch_ints(mending->patch, "sources", sources, (size_t)count);
}

/* Whether each row of the table is the one that each index names. */
static const char *write_matches(pf_mending *mending, const scattering *job, const char *rows)
{
    const pf_dim old = job->table.dims[0], fresh = job->fresh.dims[0];
    int64_t count;
    if (!old.term && !fresh.term &&
        (!pf_mul(old.offset, fresh.offset, &count) || count > MAX_MATCHES))
        pf_mend_refuse(mending, "its data and its indices are too long to compare them all");
    const char *column = pf_build_reshape(mending->patch, "column", rows, PF_INTS(-1, 1));
    return PF_BUILD(mending->patch, "Equal", "matches", column, write_places(mending, job));
}

/* The last update of a row has the highest place. */
static const char *computed_sources(pf_mending *mending, const scattering *job)
{
    pf_patch *patch = mending->patch;
    const char *rows = pf_mend_places(mending, job->table.dims[0]);
    const char *matches = write_matches(mending, job, rows);
    const char *updates = pf_mend_places(mending, job->fresh.dims[0]);
    updates = PF_BUILD(patch, "Add", "updates", updates,
                       pf_mend_scalar_size(mending, job->table.dims[0]));
    const char *own = pf_build_reshape(patch, "own", rows, PF_INTS(-1, 1));
    const char *all = PF_BUILD(patch, "Where", "candidates", matches, updates, own);
    all = PF_BUILD_ON_AXIS(patch, "Concat", "candidates", 1, own, all);
    return pf_with_int(patch, pf_build_axes(patch, "ReduceMax", "sources", all, PF_INTS(1)),
                       "keepdims", 0);
}

static bool write_gather(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    scattering job;
    if (!only_replaces(mending->node) || !read_scattering(mending, &job))
        return false;
    const char *sources = stored_sources(mending, &job);
    sources = sources ? sources : computed_sources(mending, &job);
    const char *table = pf_mend_shaped(mending, &job.data, &job.table);
    const char *rows = pf_mend_shaped(mending, &job.updates, &job.fresh);
    const char *both = PF_BUILD_ON_AXIS(patch, "Concat", "both", 0, table, rows);
    const pf_cells y = {PF_BUILD(patch, "Gather", "Gather", both, sources), job.table, NULL};
    return pf_mend_shaped_output(mending, 0, &y);
}

static bool write_sum(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    scattering job;
    if (!pf_attribute_is(mending->node->proto, "reduction", "none", "add") ||
        !pf_element_is_real(mending->element) || !read_scattering(mending, &job))
        return false;
    const char *matches = write_matches(mending, &job, pf_mend_places(mending, job.table.dims[0]));
    const char *picks = pf_build_cast(patch, "picks", matches, mending->element);
    const char *sums =
        PF_BUILD(patch, "MatMul", "sums", picks, pf_mend_shaped(mending, &job.updates, &job.fresh));
    const char *table = pf_mend_shaped(mending, &job.data, &job.table);
    const pf_cells y = {PF_BUILD(patch, "Add", "Add", table, sums), job.table, NULL};
    return pf_mend_shaped_output(mending, 0, &y);
}

/* ---- As an assignment to a box ---- */

typedef struct box {
    int64_t starts[PF_MAX_RANK];
    pf_shape shape;
} box;

/* Whether the rows are those of a box, in its order. */
static bool find_box(const scattering *job, pf_ints rows, box *found)
{
    int64_t first = rows.items[0], last = rows.items[rows.count - 1], count = 1;
    found->shape = job->data.shape;
    for (size_t axis = job->depth; axis-- > 0;) {
        int64_t size = job->data.shape.dims[axis].offset, length = last % size - first % size + 1;
        if (length < 1)
            return false;
        found->starts[axis] = first % size;
        found->shape.dims[axis] = pf_number(length);
        count *= length;
        first /= size;
        last /= size;
    }
    for (size_t i = 0; i < rows.count; i++) {
        int64_t row = rows.items[i], rest = (int64_t)i;
        for (size_t axis = job->depth; axis-- > 0;) {
            int64_t size = job->data.shape.dims[axis].offset,
                    length = found->shape.dims[axis].offset;
            if (row % size != found->starts[axis] + rest % length)
                return false;
            row /= size;
            rest /= length;
        }
    }
    return count == (int64_t)rows.count;
}

/* `x` has been cut to the box on the axes before this one. */
static const char *assign(pf_mending *mending, const scattering *job, const box *place,
                          const char *x, size_t axis)
{
    pf_patch *patch = mending->patch;
    if (axis == job->depth)
        return pf_mend_shaped(mending, &job->updates, &place->shape);
    int64_t start = place->starts[axis], end = start + place->shape.dims[axis].offset;
    int64_t size = job->data.shape.dims[axis].offset;
    bool cuts_on = false;
    for (size_t later = axis + 1; later < job->depth; later++)
        cuts_on |= !pf_dim_equal(place->shape.dims[later], job->data.shape.dims[later]);
    const char *parts[3], *inner = x;
    size_t count = 0;
    if (start > 0)
        parts[count++] = pf_build_slice(patch, "before", x, (int64_t)axis, 0, start);
    if (cuts_on && end - start < size)
        inner = pf_build_slice(patch, "inner", x, (int64_t)axis, start, end);
    parts[count++] = assign(mending, job, place, inner, axis + 1);
    if (end < size)
        parts[count++] = pf_build_slice(patch, "after", x, (int64_t)axis, end, size);
    return pf_mend_join(mending, parts, count, (int64_t)axis);
}

static bool write_slices(pf_mending *mending)
{
    scattering job;
    pf_ints rows;
    box place;
    return only_replaces(mending->node) && read_scattering(mending, &job) &&
           pf_mend_known_rows(mending, &job.data.shape, &job.indices, job.depth, &rows) &&
           rows.count > 0 && find_box(&job, rows, &place) &&
           pf_mend_finish(mending, assign(mending, &job, &place, job.data.name, 0));
}

const pf_mend pf_other_scatter_mend = {
    .op_types = "ScatterElements ScatterND",
    .name = "other-scatter",
    .writes = "ScatterND for ScatterElements, and the reverse, on merged axes",
    .write = write_other,
    .examples = "16 (float[16,15,N] x, int64[4,2] i, float[4,N] u) => (float[16,15,N] y) "
                "{ y = ScatterND <reduction = \"add\"> (x, i, u) }\n"
                "13 (float[N,16] x, int64[N,1] i, float[N,1] u) => (float[N,16] y) "
                "{ y = ScatterElements <axis = 1> (x, i, u) }\n",
};

const pf_mend pf_scatter_as_gather_mend = {
    .op_types = "ScatterElements ScatterND",
    .name = "scatter-as-gather",
    .writes = "a Gather from the data and the updates",
    .write = write_gather,
    .examples = "13 (float[2,3,N] x, float[2,N] u) => (float[2,3,N] y) "
                "<int64[2,2] i = {1, -1, 0, 1}> { y = ScatterND (x, i, u) }\n"
                "13 (float[N,16] x, int64[N,1] i, float[N,1] u) => (float[N,16] y) "
                "{ y = ScatterElements <axis = 1> (x, i, u) }\n",
};

const pf_mend pf_scatter_as_product_mend = {
    .op_types = "ScatterElements ScatterND",
    .name = "scatter-as-product",
    .writes = "a MatMul that sums the updates of each row, and Add",
    .write = write_sum,
    .loses = "other rows to a NaN or an infinity among the updates",
    .examples = "16 (float[16,N] x, int64[5,1] i, float[5,N] u) => (float[16,N] y) "
                "{ y = ScatterND <reduction = \"add\"> (x, i, u) }\n",
};

const pf_mend pf_scatter_as_slices_mend = {
    .op_types = "ScatterND",
    .name = "scatter-as-slices",
    .writes = "a Concat of the updates and the Slices around them",
    .write = write_slices,
    .examples = "13 (float[3,4,N] x, float[2,2,N] u) => (float[3,4,N] y) "
                "<int64[2,2,2] i = {1, 1, 1, 2, -1, 1, 2, 2}> { y = ScatterND (x, i, u) }\n",
};
