/* GatherElements and GatherND as a Gather from merged axes, and indices counted from the front. */
#include "mend/moves.h"

static bool write_elements(pf_mending *mending)
{
    pf_cells data, indices;
    if (!pf_cells_of(mending->node->inputs[0], &data) ||
        !pf_cells_of(mending->node->inputs[1], &indices))
        return false;
    const pf_shape list = {1, {pf_mend_span(mending, &data.shape, 0, data.shape.rank)}};
    const char *cells = pf_mend_shaped(mending, &data, &list);
    const char *places = pf_mend_cell_places(mending, &data.shape, &indices);
    const pf_cells y = {PF_BUILD(mending->patch, "Gather", "Gather", cells, places),
                        {1, {pf_mend_span(mending, &indices.shape, 0, indices.shape.rank)}},
                        NULL};
    return pf_mend_shaped_output(mending, 0, &y);
}

static bool takes_each_in_turn(pf_ints rows, pf_dim count)
{
    for (size_t i = 0; i < rows.count; i++)
        if (rows.items[i] != (int64_t)i)
            return false;
    return pf_dim_is(count, (int64_t)rows.count);
}

static bool write_rows(pf_mending *mending)
{
    const pf_node *node = mending->node;
    pf_cells data, indices;
    if (!pf_cells_of(node->inputs[0], &data) || !pf_cells_of(node->inputs[1], &indices) ||
        indices.shape.rank == 0)
        return false;
    size_t last = indices.shape.rank - 1, batch = (size_t)pf_read_int(node, "batch_dims");
    int64_t length = pf_value_size(indices.value, last);
    if (batch > last || length < 1 || length > (int64_t)data.shape.rank - (int64_t)batch)
        return false;
    size_t depth = batch + (size_t)length, axis;
    pf_cells y = {.shape = pf_mend_around(mending, &data.shape, 0, depth, &axis)};
    pf_ints rows;
    if (batch == 0 && pf_mend_known_rows(mending, &data.shape, &indices, depth, &rows) &&
        takes_each_in_turn(rows, y.shape.dims[0]))
        return pf_mend_shaped_output(mending, 0, &data);
    const char *table = pf_mend_shaped(mending, &data, &y.shape);
    const char *places = pf_mend_row_places(mending, &data.shape, &indices, batch, depth);
    y.name = PF_BUILD(mending->patch, "Gather", "Gather", table, places);
    y.shape.dims[0] = pf_mend_span(mending, &indices.shape, 0, last);
    return pf_mend_shaped_output(mending, 0, &y);
}

/* The last axis of the indices goes with as many axes of the data. */
static const char *positive_tuples(pf_mending *mending, const pf_shape *data,
                                   const pf_value *indices)
{
    size_t batch = (size_t)pf_read_int(mending->node, "batch_dims");
    int64_t length = pf_value_size(indices, (size_t)pf_value_rank(indices) - 1);
    if (!pf_mend_may_be_negative(mending, indices) || batch > data->rank || length < 1 ||
        length > (int64_t)(data->rank - batch))
        return indices->name;
    return pf_mend_from_front(mending, indices->name,
                              pf_mend_sizes(mending, data->dims + batch, (size_t)length));
}

static bool write_positive(pf_mending *mending)
{
    const pf_node *node = mending->node;
    const pf_value *indices = node->inputs[1];
    pf_shape data;
    pf_axes axes;
    if (!pf_mend_can_copy(mending) || !pf_shape_of(node->inputs[0], &data))
        return false;
    const char *inputs[] = {pf_mend_input(mending, 0), indices->name};
    if (pf_mend_read_axes(mending, &axes))
        inputs[1] = pf_mend_positive_indices(mending, indices, data.dims[axes.items[0]]);
    else if (strstr(node->proto->op_type, "ND"))
        inputs[1] = positive_tuples(mending, &data, indices);
    return inputs[1] != indices->name &&
           pf_mend_finish(mending, pf_mend_copy(mending, inputs, PF_COUNT(inputs))->output[0]);
}

const pf_mend pf_gathered_cells_mend = {
    .op_types = "GatherElements",
    .name = "gathered-cells",
    .writes = "a Gather from the list of all cells",
    .write = write_elements,
    .examples = "14 (float[N,16,5] x, int64[N,2,4] i) => (float[N,2,4] y) "
                "{ y = GatherElements <axis = 1> (x, i) }\n",
};

const pf_mend pf_gathered_rows_mend = {
    .op_types = "GatherND",
    .name = "gathered-rows",
    .writes = "a Gather from merged axes, or a Reshape",
    .write = write_rows,
    .examples = "13 (float[2,16,15,3] x, int64[2,N,2] i) => (float[2,N,3] y) "
                "{ y = GatherND <batch_dims = 1> (x, i) }\n"
                "13 (float[1,3,N] x) => (float[2,N] y) <int64[1,3,2] i = {0, 0, 0, 1, 0, -1}, "
                "int64[2,2] j = {0, 2, -1, 0}> { all = GatherND (x, i) y = GatherND (all, j) }\n",
};

const pf_mend pf_positive_indices_mend = {
    .op_types = "Gather GatherElements GatherND ScatterElements ScatterND",
    .name = "positive-indices",
    .writes = "the same with its indices counted from the front",
    .write = write_positive,
    .examples = "13 (float[N,16,3] x, int32[4] i) => (float[1,2] y) <int64[2] j = {-1, 0}, "
                "int64[1,2] k = {-1, -2}> { a = Gather <axis = 1> (x, i) "
                "b = Gather <axis = 2> (a, j) y = GatherND (b, k) }\n",
};
