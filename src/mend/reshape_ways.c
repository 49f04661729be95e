/* The operators that leave the cells as they are, as each other, and a Reshape's sizes in other
 * words. */
#include "mend/arithmetic.h"
#include "mend/moves.h"

typedef struct reshaping {
    pf_cells x;
    pf_shape result;
} reshaping;

static bool read_reshaping(const pf_mending *mending, reshaping *job)
{
    return pf_cells_of(mending->node->inputs[0], &job->x) &&
           pf_shape_of(mending->node->outputs[0], &job->result);
}

/* Rows of a fixed length need no rank. */
static bool write_reshape(pf_mending *mending)
{
    reshaping job;
    int64_t length = pf_value_size(mending->node->outputs[0], 1);
    if (pf_node_is(mending->node, "Flatten") && length > 0)
        return pf_mend_finish(mending,
                              pf_build_reshape(mending->patch, "rows", pf_mend_input(mending, 0),
                                               PF_INTS(-1, length)));
    return read_reshaping(mending, &job) &&
           pf_mend_finish(mending, pf_mend_reshape(mending, &job.x, &job.result));
}

/* Whether the node's list is just this: numbers, and in their place `open` for dynamic sizes. */
static bool states_sizes(const pf_node *node, const pf_shape *result, bool open)
{
    const pf_type *list = node->inputs[1]->type;
    bool states = list && list->items && list->count == result->rank;
    for (size_t axis = 0; states && axis < result->rank; axis++)
        states = pf_dim_equal(list->items[axis],
                              open && result->dims[axis].term ? pf_number(-1) : result->dims[axis]);
    return states;
}

static bool write_stored_sizes(pf_mending *mending)
{
    const pf_node *node = mending->node;
    reshaping job;
    if (!pf_node_input(node, 1) || !read_reshaping(mending, &job) ||
        (pf_value_is_stored(node->inputs[1]) &&
         (states_sizes(node, &job.result, true) || pf_count_dynamic(&job.result) > 1)))
        return false;
    const char *y = pf_mend_reshape(mending, &job.x, &job.result);
    return mending->patch->nodes.count == 1 && pf_mend_finish(mending, y);
}

static bool write_computed_sizes(pf_mending *mending)
{
    const pf_node *node = mending->node;
    reshaping job;
    return pf_node_input(node, 1) && read_reshaping(mending, &job) &&
           !states_sizes(node, &job.result, false) &&
           pf_mend_finish(mending, pf_mend_reshape_in_full(mending, &job.x, &job.result));
}

/* The shape without its axes of size 1, which are listed. */
static pf_shape squeezed(const pf_shape *shape, pf_axes *single)
{
    pf_shape rest = {0};
    for (size_t axis = 0; axis < shape->rank; axis++) {
        if (pf_dim_is(shape->dims[axis], 1))
            single->items[single->count++] = (int64_t)axis;
        else
            rest.dims[rest.rank++] = shape->dims[axis];
    }
    return rest;
}

static const char *on_axes(pf_patch *patch, const char *op_type, const char *input,
                           const pf_axes *axes)
{
    if (axes->count == 0)
        return input;
    return pf_build_axes(patch, op_type, op_type, input, (pf_ints){axes->items, axes->count})
        ->output[0];
}

static bool write_without_sizes(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    reshaping job;
    pf_axes dropped = {0}, added = {0};
    if (!read_reshaping(mending, &job))
        return false;
    const pf_shape from = squeezed(&job.x.shape, &dropped), to = squeezed(&job.result, &added);
    for (size_t axis = 0; axis <= job.x.shape.rank; axis++) {
        const pf_shape matrix = {2,
                                 {pf_mend_span(mending, &job.x.shape, 0, axis),
                                  pf_mend_span(mending, &job.x.shape, axis, job.x.shape.rank)}};
        if (!pf_node_is(mending->node, "Flatten") && pf_shapes_are_equal(&matrix, &job.result) &&
            (axis > 0 || !pf_dim_is(job.x.shape.dims[0], 1)))
            return pf_mend_finish(
                mending, PF_BUILD_ON_AXIS(patch, "Flatten", "Flatten", (int64_t)axis, job.x.name));
    }
    return pf_shapes_are_equal(&from, &to) &&
           pf_mend_finish(mending,
                          on_axes(patch, "Unsqueeze",
                                  on_axes(patch, "Squeeze", job.x.name, &dropped), &added));
}

/* Each cell's place among all, in a tensor of this shape. */
static const char *number_cells(pf_mending *mending, const pf_shape *shape)
{
    pf_patch *patch = mending->patch;
    const char *places = NULL;
    pf_axes behind = {0};
    for (size_t axis = shape->rank; axis-- > 0;) {
        const char *own = pf_mend_places(mending, shape->dims[axis]);
        if (places) {
            const pf_dim stride = pf_mend_span(mending, shape, axis + 1, shape->rank);
            own = PF_BUILD(patch, "Mul", "steps", own, pf_mend_scalar_size(mending, stride));
            behind.items[behind.count] = (int64_t)behind.count + 1;
            behind.count++;
            own =
                PF_BUILD(patch, "Add", "places", on_axes(patch, "Unsqueeze", own, &behind), places);
        }
        places = own;
    }
    return places ? places : pf_mend_scalar_size(mending, pf_number(0));
}

/* The result of a Gather has the shape of its indices. */
static bool write_gather(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    reshaping job;
    if (!read_reshaping(mending, &job))
        return false;
    size_t batch = job.x.shape.rank > 0 && job.result.rank > 0 &&
                   pf_dim_equal(job.x.shape.dims[0], job.result.dims[0]);
    const char *cells = PF_BUILD_ON_AXIS(patch, "Flatten", "rows", (int64_t)batch, job.x.name);
    if (!batch)
        cells = pf_build_axes(patch, "Squeeze", "cells", cells, PF_INTS(0))->output[0];
    const pf_shape rest = pf_shape_at_rank(&job.result, job.result.rank - batch);
    const char *places = number_cells(mending, &rest);
    return pf_mend_finish(
        mending, PF_BUILD_ON_AXIS(patch, "Gather", "Gather", (int64_t)batch, cells, places));
}

static bool write_cast(pf_mending *mending)
{
    return mending->element != PF_UNDEFINED &&
           pf_mend_finish(mending, pf_build_cast(mending->patch, "Cast", pf_mend_input(mending, 0),
                                                 mending->element));
}

static bool write_identity(pf_mending *mending)
{
    const pf_node *node = mending->node;
    double trains = 0;
    /* Before opset 12 the standard does not say what the mask holds. */
    bool has_mask = pf_value_is_used(pf_node_output(node, 1));
    if (node->scope->opset < (has_mask ? 12 : 7) ||
        !pf_read_number(node, "training_mode", mending->patch->scratch, &trains) || trains != 0)
        return false;
    const char *x = pf_mend_input(mending, 0);
    if (has_mask) {
        const char *shape = PF_BUILD(mending->patch, "Shape", "shape", x);
        const char *kept = pf_patch_scalar(mending->patch, "kept", PF_BOOL, 1);
        pf_mend_output(mending, 1, PF_BUILD(mending->patch, "Expand", "mask", kept, shape));
    }
    return pf_mend_finish(mending, x);
}

const pf_mend pf_flatten_mend = {
    .op_types = "Flatten",
    .name = "flatten",
    .writes = "Reshape",
    .write = write_reshape,
    .examples = "13 (float[N,3,1,2] x) => (float[N,6] y) { y = Flatten (x) }\n"
                "14 (float[2,N,4,H] x) => (float[?,H] y) { y = Flatten <axis = -1> (x) }\n",
};

/* A runtime that has trouble with a rank has it after a Reshape too. */
const pf_mend pf_as_reshape_mend = {
    .op_types = "Identity Squeeze Unsqueeze",
    .name = "as-reshape",
    .writes = "Reshape",
    .write = write_reshape,
    .only_as_cure = true,
    .examples = "13 (float[N,1,H] x) => (float[N,H,1] y) <int64[1] a = {1}, int64[1] b = {-1}> "
                "{ i = Identity (x) s = Squeeze (i, a) y = Unsqueeze (s, b) }\n",
};

/* It comes first: where both write the same, this one also serves a dynamic model. */
const pf_mend pf_computed_sizes_mend = {
    .op_types = "Reshape",
    .name = "computed-sizes",
    .writes = "the same with each size stated or computed, and no -1 or 0",
    .write = write_computed_sizes,
    .examples = "14 (float[N,H,4] x) => (float[N,?,2] y) <int64[3] s = {0, -1, 2}> { y = Reshape "
                "(x, s) }\n",
};

const pf_mend pf_stored_sizes_mend = {
    .op_types = "Reshape",
    .name = "stored-sizes",
    .writes = "the same with a stored shape that states each static size",
    .write = write_stored_sizes,
    .examples =
        "14 (float[2,3,4] x) => (float[2,2,6] y) <int64[3] s = {0, 2, -1}> { y = Reshape (x, s) }\n"
        "13 (float[N,3,4] x) => (float[N,12] y) <int64[2] s = {0, -1}> { y = Reshape (x, s) }\n",
};

const pf_mend pf_without_sizes_mend = {
    .op_types = "Flatten Reshape",
    .name = "without-sizes",
    .writes = "Flatten, or Squeeze and Unsqueeze",
    .write = write_without_sizes,
    .examples = "13 (float[N,3,1,4] x) => (float[N,1,12] y) <int64[2] s = {-1, 12}, "
                "int64[3] t = {0, 1, 12}> { r = Reshape (x, s) y = Reshape (r, t) }\n",
};

const pf_mend pf_reshape_as_gather_mend = {
    .op_types = "Reshape",
    .name = "reshape-as-gather",
    .writes = "Flatten, and a Gather by indices of that shape",
    .write = write_gather,
    .only_as_cure = true,
    .examples = "13 (float[N,6,4] x) => (float[2,?,3] y) <int64[4] s = {0, 2, 4, 3}, "
                "int64[3] t = {2, -1, 3}> { r = Reshape (x, s) y = Reshape (r, t) }\n",
};

const pf_mend pf_idle_cast_mend = {
    .op_types = "Identity",
    .name = "idle-cast",
    .writes = "a Cast to the type that it has",
    .write = write_cast,
    .only_as_cure = true,
    .examples = "13 (float[N,3] x) => (float[N,3] y) { y = Identity (x) }\n",
};

const pf_mend pf_idle_dropout_mend = {
    .op_types = "Dropout",
    .name = "idle-dropout",
    .writes = "Identity, and a mask that keeps every cell",
    .write = write_identity,
    .examples = "13 (float[N,3] x) => (float[N,3] y) <float r = {0.5}, bool t = {0}> "
                "{ y, mask = Dropout (x, r, t) }\n"
                "13 (float[N,3] x) => (float[N,3] y, bool[N,3] mask) { y, mask = Dropout (x) }\n",
};
