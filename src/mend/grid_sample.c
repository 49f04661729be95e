/* GridSample of images, as a Gather of the one or four cells around each point. */
#include "mend/parts.h"

/* One of the cells around the points, on one axis. */
typedef struct tap {
    const char *cell;   /* within the image */
    const char *weight; /* 0 for a cell that counts as zeros */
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

static tap make_tap(const sampler *job, const char *cell, const char *weight, const char *last)
{
    pf_patch *patch = job->patch;
    const char *inside = clamp(job, cell, last);
    if (job->pads_with_zeros) {
        const char *is_inside = PF_BUILD(patch, "Equal", "is_inside", cell, inside);
        weight = PF_BUILD(patch, "Where", "weight", is_inside, weight, job->zero);
    }
    return (tap){pf_build_cast(patch, "cell", inside, PF_INT64), weight};
}

/* `axis` is the image's. The taps are of the shape batch, 1, points. */
static void find_taps(const sampler *job, const char *grid, int64_t axis, const char *cells,
                      tap *taps)
{
    pf_mending *mending = job->mending;
    pf_patch *patch = job->patch;
    const char *size = pf_build_cast(patch, "extent", cells, mending->element);
    const char *last = pf_mend_by(mending, "Sub", "last", size, 1);
    const char *at = pf_build_slice(patch, "coordinate", grid, 1, 3 - axis, 4 - axis);
    at = pf_mend_by(mending, "Add", "shifted", at, 1);
    bool aligns_corners = pf_read_int(mending->node, "align_corners");
    at = PF_BUILD(patch, "Mul", "stretched", at, aligns_corners ? last : size);
    at = aligns_corners ? at : pf_mend_by(mending, "Sub", "centred", at, 1);
    at = pf_mend_by(mending, "Div", "position", at, 2);
    const char *one = pf_mend_number(mending, "one", 1);
    if (job->is_nearest) {
        taps[0] = make_tap(job, PF_BUILD(patch, "Round", "nearest", at), one, last);
        return;
    }
    const char *before = PF_BUILD(patch, "Floor", "before", at);
    const char *fraction = PF_BUILD(patch, "Sub", "fraction", at, before);
    taps[0] = make_tap(job, before, PF_BUILD(patch, "Sub", "rest", one, fraction), last);
    taps[1] = make_tap(job, PF_BUILD(patch, "Add", "after", before, one), fraction, last);
}

static const char *sample(const sampler *job, const char *planes, const char *spread,
                          const char *width, const tap *row, const tap *column)
{
    pf_patch *patch = job->patch;
    const char *cells = PF_BUILD(patch, "Mul", "row_start", row->cell, width);
    cells = PF_BUILD(patch, "Add", "cells", cells, column->cell);
    cells = PF_BUILD(patch, "Expand", "for_each_channel", cells, spread);
    const char *values = PF_BUILD_ON_AXIS(patch, "GatherElements", "values", 2, planes, cells);
    const char *weight = PF_BUILD(patch, "Mul", "weight", row->weight, column->weight);
    return PF_BUILD(patch, "Mul", "weighted", values, weight);
}

static const char *sum_samples(const sampler *job, const char *x, const char *grid,
                               const char *leading)
{
    pf_patch *patch = job->patch;
    tap rows[2], columns[2];
    const char *width = pf_mend_size(job->mending, x, 3);
    find_taps(job, grid, 3, width, columns);
    find_taps(job, grid, 2, pf_mend_size(job->mending, x, 2), rows);
    const char *planes = pf_build_reshape(patch, "planes", x, PF_INTS(0, 0, -1));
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
    grid = pf_build_reshape(patch, "grid", grid, PF_INTS(0, -1, 2));
    grid = pf_build_transpose(patch, "coordinates", grid, PF_INTS(0, 2, 1));
    const char *y = sum_samples(&job, x, grid, leading);
    const char *shape = PF_BUILD_ON_AXIS(patch, "Concat", "result_shape", 0, leading, points);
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
