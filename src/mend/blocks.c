/* DepthToSpace and SpaceToDepth as Transposes of a low rank, as Slices, or in the other mode. */
#include "mend/moves.h"

typedef struct blocks {
    pf_cells x;
    pf_shape deep; /* the input or the output, whichever has the blocks among its channels */
    pf_dim size, channels; /* of a block's side, and of the other tensor */
    bool spreads, is_channel_first;
} blocks;

static bool read_blocks(pf_mending *mending, blocks *job)
{
    const pf_node *node = mending->node;
    pf_shape result;
    job->spreads = pf_node_is(node, "DepthToSpace");
    job->is_channel_first = pf_attribute_is(node->proto, "mode", "DCR", "CRD");
    job->size = pf_number(pf_read_int(node, "blocksize"));
    if (!pf_cells_of(node->inputs[0], &job->x) || !pf_shape_of(node->outputs[0], &result) ||
        job->x.shape.rank != 4 || result.rank != 4 || job->size.offset < 1 ||
        job->size.offset > INT16_MAX)
        return false;
    job->deep = job->spreads ? job->x.shape : result;
    job->channels = job->spreads ? result.dims[1] : job->x.shape.dims[1];
    return true;
}

static bool write_transposes(pf_mending *mending)
{
    static const int64_t spread[2][6] = {{0, 3, 4, 1, 5, 2}, {0, 1, 4, 2, 5, 3}};
    static const int64_t stacked[2][6] = {{0, 3, 5, 1, 2, 4}, {0, 1, 3, 5, 2, 4}};
    blocks job;
    if (!read_blocks(mending, &job))
        return false;
    const pf_dim *deep = job.deep.dims;
    pf_shape split = {6, {deep[0], job.channels, deep[2], job.size, deep[3], job.size}};
    if (job.spreads) {
        split = (pf_shape){6, {deep[0], job.size, job.size, job.size, deep[2], deep[3]}};
        split.dims[job.is_channel_first ? 1 : 3] = job.channels;
    }
    const int64_t *order = (job.spreads ? spread : stacked)[job.is_channel_first];
    const pf_cells y = pf_mend_permute(mending, job.x, &split, order, false);
    return pf_mend_shaped_output(mending, 0, &y);
}

static bool write_other_mode(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    blocks job;
    if (!pf_mend_can_copy(mending) || !read_blocks(mending, &job))
        return false;
    const pf_dim area = pf_number(job.size.offset * job.size.offset);
    const pf_shape grid = {
        2,
        {job.is_channel_first ? area : job.channels, job.is_channel_first ? job.channels : area}};
    const char *order = pf_mend_offsets(mending, &grid, (pf_dim[]){pf_number(1), grid.dims[0]});
    const char *x = PF_BUILD_ON_AXIS(patch, "Gather", "reordered", 1, job.x.name, order);
    Onnx__NodeProto *copy = pf_mend_copy(mending, &x, 1);
    pf_attribute_set_string(patch->arena, copy, "mode", job.is_channel_first ? "DCR" : "CRD");
    return pf_mend_finish(mending, copy->output[0]);
}

static bool write_slices(pf_mending *mending)
{
    blocks job;
    if (!read_blocks(mending, &job) || job.is_channel_first ||
        job.size.offset * job.size.offset > PF_MAX_PIECES ||
        !pf_takes_as_input(mending->patch, "Slice", "steps"))
        return false;
    const char *parts[PF_MAX_PIECES];
    size_t count = 0;
    pf_axis_cut cut = {
        .step = job.size.offset, .has_start = true, .has_end = true, .end = INT32_MAX};
    for (int64_t row = 0; row < cut.step; row++) {
        cut.start = row;
        const char *rows = pf_mend_cut(mending, job.x.name, &cut, 2);
        for (cut.start = 0; cut.start < cut.step; cut.start++)
            parts[count++] = pf_mend_cut(mending, rows, &cut, 3);
    }
    return pf_mend_finish(mending, pf_mend_join(mending, parts, count, 1));
}

const pf_mend pf_blocks_as_transposes_mend = {
    .op_types = "DepthToSpace SpaceToDepth",
    .name = "blocks-as-transposes",
    .writes = "Transposes of at most four axes, between Reshapes",
    .write = write_transposes,
    .examples =
        "14 (float[N,32,H,5] x) => (float[N,2,?,20] y) { a = DepthToSpace <blocksize = 2> (x) "
        "y = DepthToSpace <blocksize = 2, mode = \"CRD\"> (a) }\n"
        "13 (float[N,2,6,9] x) => (float[N,18,2,3] y) { y = SpaceToDepth <blocksize = 3> (x) }\n",
};

const pf_mend pf_other_block_mode_mend = {
    .op_types = "DepthToSpace",
    .name = "other-block-mode",
    .writes = "the same in the other mode, of reordered channels",
    .write = write_other_mode,
    .examples =
        "13 (float[N,32,H,5] x) => (float[N,2,?,20] y) { a = DepthToSpace <blocksize = 2> (x) "
        "y = DepthToSpace <blocksize = 2, mode = \"CRD\"> (a) }\n",
};

const pf_mend pf_blocks_as_slices_mend = {
    .op_types = "SpaceToDepth",
    .name = "blocks-as-slices",
    .writes = "a Concat of Slices with steps",
    .write = write_slices,
    .examples =
        "13 (float[N,2,6,4] x) => (float[N,8,3,2] y) { y = SpaceToDepth <blocksize = 2> (x) }\n",
};
