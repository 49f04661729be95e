/* GridSample, as a Gather of the cells around each point. All that lie outside the input are read
 * from a margin of zeros behind it, since a weight of 0 would let a NaN or an infinity through. It
 * takes float or double, in up to three dimensions. */
#include "mend/interpolation.h"
#include "mend/lengths.h"
#include "op/empty.h"

enum {
    MAX_AXES = 3
};

typedef struct sampler {
    pf_mending *mending;
    pf_patch *patch;
    size_t axes;
    pf_interpolation mode;
    bool aligns_corners, pads_with_zeros, reflects;
    const char *zero;
    const char *planes, *spread;  /* the input in rows, and the shape of a Gather's cells */
    const char *widths[MAX_AXES]; /* with the margin */
    pf_weighted_cell taps[MAX_AXES][PF_CUBIC]; /* of the shape batch, 1, points */
} sampler;

static pf_length length_of(const sampler *job, size_t slot, size_t axis)
{
    const pf_value *value = job->mending->node->inputs[slot];
    return pf_measure(job->patch, value->name, axis, pf_value_size(value, axis));
}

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

static const char *reflect(const sampler *job, const char *at, const char *last, const char *size)
{
    pf_mending *mending = job->mending;
    pf_patch *patch = job->patch;
    const char *span = job->aligns_corners ? last : size;
    const char *period = PF_BUILD(patch, "Add", "period", span, span);
    at = job->aligns_corners ? at : pf_mend_by(mending, "Add", "from_edge", at, 0.5);
    const char *turns = PF_BUILD(patch, "Div", "periods", at, period);
    turns = PF_BUILD(patch, "Round", "turns", turns);
    at = PF_BUILD(patch, "Sub", "folded", at, PF_BUILD(patch, "Mul", "whole", turns, period));
    at = PF_BUILD(patch, "Abs", "reflected", at);
    return job->aligns_corners ? at : pf_mend_by(mending, "Sub", "from_centre", at, 0.5);
}

static const char *apply_padding(const sampler *job, const char *at, const char *last,
                                 const char *size)
{
    if (job->pads_with_zeros)
        return at;
    return stop_at_border(job, job->reflects ? reflect(job, at, last, size) : at, last);
}

/* PyTorch pads a cubic's cells one by one, and else the position. */
static void find_taps(sampler *job, size_t axis)
{
    pf_mending *mending = job->mending;
    pf_patch *patch = job->patch;
    const pf_length cells = length_of(job, 0, 2 + axis);
    const char *size = pf_build_length(patch, cells, mending->element);
    const char *last = pf_build_length(patch, pf_length_plus(patch, cells, -1), mending->element);
    int64_t item = (int64_t)(job->axes - 1 - axis);
    const char *at = pf_build_slice(patch, "coordinate", pf_mend_input(mending, 1),
                                    (int64_t)job->axes + 1, item, item + 1);
    at = PF_BUILD_ON_AXIS(patch, "Flatten", "points", 1, at);
    at = pf_build_axes(patch, "Unsqueeze", "row", at, PF_INTS(1))->output[0];
    at = pf_mend_by(mending, "Add", "shifted", at, 1);
    at = PF_BUILD(patch, "Mul", "stretched", at, job->aligns_corners ? last : size);
    at = job->aligns_corners ? at : pf_mend_by(mending, "Sub", "centred", at, 1);
    at = pf_mend_by(mending, "Div", "position", at, 2);
    at = job->mode == PF_CUBIC ? at : apply_padding(job, at, last, size);
    pf_weighted_cell *taps = job->taps[axis];
    if (job->mode == PF_NEAREST_CELL)
        taps[0].cell = PF_BUILD(patch, "Round", "nearest", at);
    else
        pf_find_neighbours(mending, at, job->mode, -0.75, taps);
    for (size_t i = 0; i < job->mode; i++) {
        at = job->mode == PF_CUBIC ? apply_padding(job, taps[i].cell, last, size) : taps[i].cell;
        taps[i].cell = find_cell(job, at, last, size);
    }
    job->widths[axis] = pf_build_length(patch, pf_length_plus(patch, cells, 1), PF_INT64);
}

/* The sum over the taps from `axis` on. `outer` is the cell and the weight of those before. */
static const char *sum_samples(const sampler *job, size_t axis, pf_weighted_cell outer)
{
    pf_patch *patch = job->patch;
    if (axis == job->axes || axis == MAX_AXES) {
        const char *cells = PF_BUILD(patch, "Expand", "for_each_channel", outer.cell, job->spread);
        const char *values =
            PF_BUILD_ON_AXIS(patch, "GatherElements", "values", 2, job->planes, cells);
        return outer.weight ? PF_BUILD(patch, "Mul", "weighted", values, outer.weight) : values;
    }
    const char *sum = NULL;
    const char *start =
        outer.cell ? PF_BUILD(patch, "Mul", "row_start", outer.cell, job->widths[axis]) : NULL;
    for (size_t i = 0; i < job->mode; i++) {
        pf_weighted_cell tap = job->taps[axis][i];
        if (start)
            tap.cell = PF_BUILD(patch, "Add", "cells", start, tap.cell);
        if (outer.weight)
            tap.weight = PF_BUILD(patch, "Mul", "weight", outer.weight, tap.weight);
        const char *term = sum_samples(job, axis + 1, tap);
        sum = sum ? PF_BUILD(patch, "Add", "sum", sum, term) : term;
    }
    return sum;
}

/* Each channel of the input, with its margin, as one row. */
static const char *add_planes(const sampler *job)
{
    const pf_value *x = job->mending->node->inputs[0];
    size_t rank = job->axes + 2;
    int64_t sizes[MAX_AXES + 2], margin[2 * (MAX_AXES + 2)] = {0};
    for (size_t axis = 0; axis < rank; axis++) {
        sizes[axis] = pf_value_size(x, axis);
        sizes[axis] += axis >= 2 && sizes[axis] > 0 && sizes[axis] < INT64_MAX;
        margin[rank + axis] = axis >= 2;
    }
    const char *padded =
        pf_build_pad(job->patch, "margin", x->name, (pf_ints){margin, 2 * rank}, "constant")
            ->output[0];
    return pf_build_regroup(job->patch, "planes", padded, (pf_ints){sizes, rank}, 2, 0);
}

static bool read_sampler(pf_mending *mending, sampler *job)
{
    const pf_node *node = mending->node;
    int64_t axes = pf_max(pf_value_rank(node->inputs[0]), pf_value_rank(node->inputs[1])) - 2;
    const char *padding = pf_read_string(node, "padding_mode", mending->patch->scratch);
    *job = (sampler){.mending = mending,
                     .patch = mending->patch,
                     .axes = (size_t)axes,
                     .mode = pf_read_interpolation(mending),
                     .aligns_corners = pf_read_int(node, "align_corners"),
                     .pads_with_zeros = pf_equal(padding, "zeros"),
                     .reflects = pf_equal(padding, "reflection")};
    return (axes >= 1 && axes <= MAX_AXES &&
            (mending->element == PF_FLOAT || mending->element == PF_DOUBLE)) ||
           pf_mend_refuse(mending, "only float and double in up to three dimensions can be "
                                   "sampled with Gather");
}

static bool write_grid_sample(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    sampler job;
    if (!read_sampler(mending, &job))
        return false;
    job.zero = pf_mend_number(mending, "zero", 0);
    pf_lengths result = {.rank = job.axes + 2};
    for (size_t i = 0; i < result.rank; i++)
        result.of[i] = i < 2 ? length_of(&job, 0, i) : length_of(&job, 1, i - 1);
    for (size_t axis = job.axes; axis-- > 0;)
        find_taps(&job, axis);
    job.planes = add_planes(&job);
    job.spread = pf_build_shape(patch, PF_LENGTHS(result.of[0], result.of[1], pf_fixed(1)));
    const char *y = sum_samples(&job, 0, (pf_weighted_cell){0});
    return pf_mend_finish(mending, pf_build_sized_or_empty(patch, "sampled", y, &result));
}

const pf_mend pf_grid_sample_mend = {
    .op_types = "GridSample",
    .name = "grid-sample",
    .writes = "GatherElements and arithmetic",
    .write = write_grid_sample,
    .examples =
        "16 (float[2,3,N,5] x, float[2,4,6,2] g) => (float[2,3,4,6] y) { y = GridSample (x, g) }\n"
        "20 (float[1,3,4,5] x, float[1,4,6,2] g) => (float[1,3,4,6] y) { y = GridSample "
        "<mode = \"nearest\", padding_mode = \"border\", align_corners = 1> (x, g) }\n"
        "20 (float[1,2,4,5,6] x, float[1,2,4,5,3] g) => (float[1,2,2,4,5] y) "
        "{ y = GridSample (x, g) }\n"
        "16 (float[1,3,4,5] x, float[1,4,6,2] g) => (float[1,3,4,6] y) "
        "{ y = GridSample <mode = \"bicubic\", padding_mode = \"reflection\"> (x, g) }\n",
};

/* The corner cells' centres are where the grid, shrunk by one cell, has its ends. */
static bool write_unaligned(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    sampler job;
    if (!mending->written || !pf_read_int(mending->node, "align_corners") ||
        !read_sampler(mending, &job) || job.reflects || job.mode == PF_NEAREST_CELL)
        return false;
    pf_lengths sizes = {.rank = job.axes};
    for (size_t i = 0, axis = job.axes + 1; i < job.axes; i++, axis--)
        sizes.of[i] = length_of(&job, 0, axis);
    const char *size =
        pf_build_cast(patch, "extent", pf_build_shape(patch, &sizes), mending->element);
    const char *shrink =
        PF_BUILD(patch, "Div", "shrink", pf_mend_by(mending, "Sub", "last", size, 1), size);
    const char *inputs[] = {pf_mend_input(mending, 0),
                            PF_BUILD(patch, "Mul", "grid", pf_mend_input(mending, 1), shrink)};
    Onnx__NodeProto *copy = pf_mend_copy(mending, inputs, 2);
    pf_attribute_remove(patch->arena, copy, "align_corners");
    return pf_mend_finish(mending, copy->output[0]);
}

const pf_mend pf_unaligned_grid_mend = {
    .op_types = "GridSample",
    .name = "unaligned-grid",
    .writes = "GridSample of a scaled grid, without align_corners",
    .write = write_unaligned,
    .only_as_cure = true,
    .examples = "16 (float[2,3,N,5] x, float[2,4,6,2] g) => (float[2,3,4,6] y) "
                "{ y = GridSample <align_corners = 1> (x, g) }\n",
};
