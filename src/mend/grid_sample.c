/* GridSample of images, as a Gather of the one or four cells around each point. */
#include "mend/parts.h"
#include "op/empty.h"

/* One of the cells around the points, on one axis. All that lie outside the image are read from a
 * margin of zeros behind it, since a weight of 0 would let a NaN or an infinity through. */
typedef struct tap {
    const char *cell;
    const char *weight; /* NULL for the nearest cell */
} tap;

typedef struct sampler {
    pf_mending *mending;
    pf_patch *patch;
    bool is_nearest, pads_with_zeros;
    const char *zero;
} sampler;

static const char *clamp(const sampler *job, const char *position, const char *last)
{
    return PF_BUILD(job->patch, "Clip", "clamped", position, job->zero, last);
}

/* A NaN equals nothing, so it lies outside. */
static const char *find_cell(const sampler *job, const char *at, const char *last, const char *size)
{
    pf_patch *patch = job->patch;
    const char *is_inside = PF_BUILD(patch, "Equal", "is_inside", at, clamp(job, at, last));
    at = PF_BUILD(patch, "Where", "place", is_inside, at, size);
    return pf_build_cast(patch, "cell", at, PF_INT64);
}

/* PyTorch moves a NaN to the first cell. */
static const char *stop_at_border(const sampler *job, const char *at, const char *last)
{
    const char *is_ahead = PF_BUILD(job->patch, "Greater", "is_ahead", at, job->zero);
    return clamp(job, PF_BUILD(job->patch, "Where", "ahead", is_ahead, at, job->zero), last);
}

/* `axis` is the image's. The taps are of the shape batch, 1, points. */
static void find_taps(const sampler *job, const char *grid, int64_t axis, const char *cells,
                      tap *taps)
{
    pf_mending *mending = job->mending;
    pf_patch *patch = job->patch;
    const char *size = pf_build_cast(patch, "extent", cells, mending->element);
    const char *last = pf_mend_by(mending, "Sub", "last", size, 1);
    const char *at = pf_build_slice(patch, "coordinate", grid, 3, 3 - axis, 4 - axis);
    at = PF_BUILD_ON_AXIS(patch, "Flatten", "points", 1, at);
    at = pf_build_axes(patch, "Unsqueeze", "row", at, PF_INTS(1))->output[0];
    at = pf_mend_by(mending, "Add", "shifted", at, 1);
    bool aligns_corners = pf_read_int(mending->node, "align_corners");
    at = PF_BUILD(patch, "Mul", "stretched", at, aligns_corners ? last : size);
    at = aligns_corners ? at : pf_mend_by(mending, "Sub", "centred", at, 1);
    at = pf_mend_by(mending, "Div", "position", at, 2);
    at = job->pads_with_zeros ? at : stop_at_border(job, at, last);
    if (job->is_nearest) {
        taps[0] = (tap){find_cell(job, PF_BUILD(patch, "Round", "nearest", at), last, size), NULL};
        return;
    }
    const char *one = pf_mend_number(mending, "one", 1);
    const char *before = PF_BUILD(patch, "Floor", "before", at);
    const char *after = PF_BUILD(patch, "Add", "after", before, one);
    taps[1].weight = PF_BUILD(patch, "Sub", "fraction", at, before);
    taps[0].weight = PF_BUILD(patch, "Sub", "rest", one, taps[1].weight);
    taps[0].cell = find_cell(job, before, last, size);
    taps[1].cell = find_cell(job, after, last, size);
}

static const char *sample(const sampler *job, const char *planes, const char *spread,
                          const char *width, const tap *row, const tap *column)
{
    pf_patch *patch = job->patch;
    const char *cells = PF_BUILD(patch, "Mul", "row_start", row->cell, width);
    cells = PF_BUILD(patch, "Add", "cells", cells, column->cell);
    cells = PF_BUILD(patch, "Expand", "for_each_channel", cells, spread);
    const char *values = PF_BUILD_ON_AXIS(patch, "GatherElements", "values", 2, planes, cells);
    if (job->is_nearest)
        return values;
    const char *weight = PF_BUILD(patch, "Mul", "weight", row->weight, column->weight);
    return PF_BUILD(patch, "Mul", "weighted", values, weight);
}

/* Each channel of the image, with its margin, as one row. */
static const char *add_planes(const sampler *job)
{
    const pf_value *x = job->mending->node->inputs[0];
    int64_t sizes[4];
    for (size_t axis = 0; axis < 4; axis++) {
        sizes[axis] = pf_value_size(x, axis);
        sizes[axis] += axis >= 2 && sizes[axis] > 0 && sizes[axis] < INT64_MAX;
    }
    const pf_ints margin = PF_INTS(0, 0, 0, 0, 0, 0, 1, 1);
    const char *padded = pf_build_pad(job->patch, "margin", x->name, margin, "constant")->output[0];
    return pf_build_regroup(job->patch, "planes", padded, (pf_ints){sizes, 4}, 2, 0);
}

static const char *sum_samples(const sampler *job, const char *x, const char *grid,
                               const char *leading)
{
    pf_patch *patch = job->patch;
    tap rows[2], columns[2];
    const char *width = pf_mend_size(job->mending, x, 3);
    find_taps(job, grid, 3, width, columns);
    find_taps(job, grid, 2, pf_mend_size(job->mending, x, 2), rows);
    width = pf_mend_by_int(job->mending, "Add", "padded_width", width, 1);
    const char *planes = add_planes(job);
    const char *spread = pf_build_ints(patch, "any_points", PF_INTS(1));
    spread = PF_BUILD_ON_AXIS(patch, "Concat", "spread", 0, leading, spread);
    const char *sum = sample(job, planes, spread, width, &rows[0], &columns[0]);
    for (size_t i = 1; !job->is_nearest && i < 4; i++) {
        const char *next = sample(job, planes, spread, width, &rows[i / 2], &columns[i % 2]);
        sum = PF_BUILD(patch, "Add", "sum", sum, next);
    }
    return sum;
}

static bool write_grid_sample(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    const char *mode = pf_read_string(node, "mode", patch->arena);
    const char *padding = pf_read_string(node, "padding_mode", patch->arena);
    bool is_image = pf_value_rank(node->inputs[0]) == 4 || pf_value_rank(node->inputs[1]) == 4;
    if (!is_image || mending->element != PF_FLOAT || strstr(mode, "cubic") ||
        pf_equal(padding, "reflection"))
        return pf_mend_refuse(mending, "only linear or nearest sampling of float images, without "
                                       "reflection, can be written with Gather");
    const sampler job = {mending, patch, pf_equal(mode, "nearest"), pf_equal(padding, "zeros"),
                         pf_mend_number(mending, "zero", 0)};
    const char *x = pf_mend_input(mending, 0), *grid = pf_mend_input(mending, 1);
    const char *leading = PF_BUILD(patch, "Shape", "shape", x);
    leading = pf_build_slice(patch, "leading", leading, 0, 0, 2);
    const char *points = PF_BUILD(patch, "Shape", "grid_shape", grid);
    points = pf_build_slice(patch, "points", points, 0, 1, 3);
    const char *y = sum_samples(&job, x, grid, leading);
    const char *shape = PF_BUILD_ON_AXIS(patch, "Concat", "result_shape", 0, leading, points);
    if (pf_value_size(node->inputs[1], 2) < 1)
        y = pf_build_matching_zeros(patch, y, shape, 4);
    return pf_mend_finish(mending, PF_BUILD(patch, "Reshape", "sampled", y, shape));
}

const pf_mend pf_grid_sample_mend = {
    .op_types = "GridSample",
    .name = "grid-sample",
    .writes = "GatherElements and arithmetic",
    .write = write_grid_sample,
    .examples =
        "16 (float[2,3,N,5] x, float[2,4,6,2] g) => (float[2,3,4,6] y) { y = GridSample (x, g) }\n"
        "20 (float[1,3,4,5] x, float[1,4,6,2] g) => (float[1,3,4,6] y) { y = GridSample "
        "<mode = \"nearest\", padding_mode = \"border\", align_corners = 1> (x, g) }\n",
};
