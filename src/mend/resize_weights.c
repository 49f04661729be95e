/* A Resize as a weighted sum of cells, an axis at a time. Cells and weights are stored for a static
 * axis, and computed by the model for a dynamic one. Scales must be constant, and
 * tf_crop_and_resize is refused. A filter has at most 128 cells, and antialias on a dynamic axis
 * can only be a MatMul. */
#include <math.h>

#include "mend/arithmetic.h"
#include "mend/resizing.h"
#include "op/nearest.h"

enum {
    MAX_TAPS = 128,
    MAX_STORED = 1 << 20, /* weights for one axis */
};

extern const pf_mend pf_nearest_mend;

static bool has_coordinates(const pf_resizing *job, const char *mode)
{
    return pf_equal(job->coordinates, mode);
}

static double sharpness_of(const pf_resizing *job)
{
    return pf_read_float(job->mending->node, "cubic_coeff_a");
}

static bool is_static(const pf_stretch *axis)
{
    return axis->from > 0 && axis->to > 0;
}

/* ---- Static axes ---- */

/* For each tap, an input cell and its weight for each output cell. */
typedef struct table {
    size_t taps, length;
    int64_t *cells;
    double *weights;
} table;

/* The product comes before the quotient, so that a position between two cells is exact. */
static double position_of(const pf_resizing *job, const pf_stretch *axis, double cell)
{
    double from = (double)axis->from, to = (double)axis->to;
    double times = axis->scale > 0 ? 1 : from, over = axis->scale > 0 ? axis->scale : to;
    if (has_coordinates(job, "align_corners"))
        return cell * (from - 1) / fmax(to - 1, 1);
    if (has_coordinates(job, "asymmetric"))
        return cell * times / over;
    if (has_coordinates(job, "half_pixel_symmetric"))
        return (cell + (1 - to) / 2) * times / over + (from - 1) / 2;
    if (has_coordinates(job, "pytorch_half_pixel") && to == 1)
        return 0;
    return (cell + 0.5) * times / over - (has_coordinates(job, "tf_half_pixel_for_nn") ? 0 : 0.5);
}

static double nearest_to(const pf_resizing *job, double position)
{
    double shift = pf_starts_with(job->rounding, "round") ? 0.5 : 0;
    bool rounds_up =
        pf_equal(job->rounding, "ceil") || pf_equal(job->rounding, "round_prefer_floor");
    return rounds_up ? ceil(position - shift) : floor(position + shift);
}

static double weight_at(const pf_resizing *job, double distance)
{
    double a = sharpness_of(job), left = fmax(2 - distance, 0);
    if (job->mode != PF_CUBIC)
        return job->mode == PF_LINEAR ? fmax(1 - distance, 0) : 1;
    return distance <= 1 ? ((a + 2) * distance - (a + 3)) * distance * distance + 1
                         : a * (distance - 1) * left * left;
}

static int64_t cell_within(const pf_stretch *axis, double cell)
{
    return (int64_t)fmin(fmax(cell, 0), (double)axis->from - 1);
}

/* `width` stretches the filter. */
static void fill_column(const pf_resizing *job, const pf_stretch *axis, double width, size_t column,
                        table *found)
{
    double position = position_of(job, axis, (double)column), total = 0;
    double first = job->mode == PF_NEAREST_CELL ? nearest_to(job, position)
                                                : floor(position - width * job->mode / 2) + 1;
    for (size_t tap = 0; tap < found->taps; tap++) {
        size_t at = tap * found->length + column;
        double cell = first + (double)tap, weight = weight_at(job, fabs(cell - position) / width);
        if (job->excludes_outside && (double)cell_within(axis, cell) != cell)
            weight = 0;
        /* A weight of 0 would let a NaN through from beyond the filter. */
        found->cells[at] = cell_within(axis, job->antialias && weight == 0 ? position : cell);
        total += found->weights[at] = weight;
    }
    for (size_t tap = 0; total != 0 && tap < found->taps; tap++)
        found->weights[tap * found->length + column] /= total;
}

static bool tabulate(const pf_resizing *job, const pf_stretch *axis, table *found)
{
    double scale = axis->scale > 0 ? axis->scale : (double)axis->to / (double)axis->from;
    double width = job->antialias ? fmax(1 / scale, 1) : 1, taps = ceil(width * job->mode);
    if (taps * (double)axis->to > MAX_STORED)
        return false;
    *found = (table){.taps = (size_t)taps, .length = (size_t)axis->to};
    found->cells = PF_NEW_ARRAY(job->patch->scratch, int64_t, found->taps * found->length);
    found->weights = PF_NEW_ARRAY(job->patch->scratch, double, found->taps * found->length);
    for (size_t column = 0; column < found->length; column++)
        fill_column(job, axis, width, column, found);
    return true;
}

static const char *add_reals(const pf_resizing *job, pf_ints shape, const double *values)
{
    return pf_patch_tensor(
        job->patch, "weights",
        pf_tensor_of_reals(job->patch->arena, job->mending->element, shape, values));
}

/* The shape of a list that lies along the axis. */
static pf_ints along(const pf_resizing *job, const pf_stretch *axis, int64_t length)
{
    int64_t *shape = PF_NEW_ARRAY(job->patch->scratch, int64_t, job->rank);
    for (size_t i = 0; i < job->rank; i++)
        shape[i] = i == axis->axis ? length : 1;
    return (pf_ints){shape, job->rank};
}

/* These two return the number of taps, or 0 if they cannot be had. Cells are of int64. */
static size_t stored_taps(const pf_resizing *job, const pf_stretch *axis, pf_weighted_cell *taps)
{
    table found;
    if (!tabulate(job, axis, &found) || found.taps > MAX_TAPS)
        return 0;
    for (size_t i = 0; i < found.taps; i++) {
        size_t start = i * found.length;
        taps[i].cell = pf_patch_ints(job->patch, "cells", found.cells + start, found.length);
        if (job->mode != PF_NEAREST_CELL)
            taps[i].weight = add_reals(job, along(job, axis, axis->to), found.weights + start);
    }
    return found.taps;
}

static const char *stored_matrix(const pf_resizing *job, const pf_stretch *axis)
{
    table found;
    if (axis->from * axis->to > MAX_STORED || !tabulate(job, axis, &found))
        return NULL;
    double *matrix = PF_NEW_ARRAY(job->patch->scratch, double, (size_t)(axis->from * axis->to));
    for (size_t i = 0; i < found.taps * found.length; i++)
        matrix[(size_t)found.cells[i] * found.length + i % found.length] += found.weights[i];
    return add_reals(job, PF_INTS(axis->from, axis->to), matrix);
}

/* ---- Dynamic axes, in float ---- */

typedef struct ruler {
    pf_mending real;       /* the mending, with float for its type */
    const char *from, *to; /* scalars */
    const char *position;  /* of each output cell */
} ruler;

static const char *count_up_to(ruler *rule, const char *limit)
{
    pf_patch *patch = rule->real.patch;
    const char *cells = pf_mend_range(&rule->real, pf_build_cast(patch, "count", limit, PF_INT64));
    return pf_build_cast(patch, "places", cells, PF_FLOAT);
}

static const char *compute_positions(const pf_resizing *job, const pf_stretch *axis, ruler *rule)
{
    pf_mending *real = &rule->real;
    pf_patch *patch = job->patch;
    const char *at = count_up_to(rule, rule->to);
    const char *gaps = pf_mend_by(real, "Sub", "gaps", rule->to, 1);
    if (has_coordinates(job, "align_corners")) {
        at =
            PF_BUILD(patch, "Mul", "stretched", at, pf_mend_by(real, "Sub", "last", rule->from, 1));
        return PF_BUILD(patch, "Div", "position", at, pf_mend_by(real, "Max", "steps", gaps, 1));
    }
    if (!has_coordinates(job, "asymmetric"))
        at = pf_mend_by(real, "Add", "centres", at, 0.5);
    if (axis->scale > 0)
        at = pf_mend_by(real, "Div", "scaled", at, axis->scale);
    else
        at = PF_BUILD(patch, "Div", "scaled", PF_BUILD(patch, "Mul", "stretched", at, rule->from),
                      rule->to);
    if (!has_coordinates(job, "asymmetric") && !has_coordinates(job, "tf_half_pixel_for_nn"))
        at = pf_mend_by(real, "Sub", "position", at, 0.5);
    if (has_coordinates(job, "pytorch_half_pixel"))
        at = PF_BUILD(patch, "Mul", "position", at, pf_mend_by(real, "Min", "has_gaps", gaps, 1));
    return at;
}

static bool measure(const pf_resizing *job, const pf_stretch *axis, ruler *rule)
{
    pf_patch *patch = job->patch;
    if (job->mending->element == PF_DOUBLE ||
        (has_coordinates(job, "half_pixel_symmetric") && axis->scale != floor(axis->scale)))
        return false;
    rule->real = *job->mending;
    rule->real.element = PF_FLOAT;
    rule->from = pf_build_length(
        patch, pf_measure(patch, pf_mend_input(job->mending, 0), axis->axis, axis->from), PF_FLOAT);
    if (axis->scale > 0) {
        rule->to = pf_mend_by(&rule->real, "Mul", "grown", rule->from, axis->scale);
        rule->to = PF_BUILD(patch, "Floor", "new_extent", rule->to);
    } else {
        rule->to = pf_mend_by_int(job->mending, "Gather", "new_size",
                                  pf_mend_input(job->mending, 3), (int64_t)axis->item);
        rule->to = pf_build_cast(patch, "new_extent", rule->to, PF_FLOAT);
    }
    rule->position = compute_positions(job, axis, rule);
    return true;
}

static const char *compute_nearest(const pf_resizing *job, ruler *rule)
{
    const char *at = rule->position;
    bool rounds_up =
        pf_equal(job->rounding, "ceil") || pf_equal(job->rounding, "round_prefer_floor");
    if (pf_starts_with(job->rounding, "round"))
        at = pf_mend_by(&rule->real, rounds_up ? "Sub" : "Add", "shifted", at, 0.5);
    return PF_BUILD(job->patch, rounds_up ? "Ceil" : "Floor", "nearest", at);
}

static size_t computed_taps(const pf_resizing *job, const pf_stretch *axis, pf_weighted_cell *taps)
{
    pf_patch *patch = job->patch;
    ruler rule;
    if (job->antialias || (job->excludes_outside && job->mode == PF_CUBIC) ||
        !measure(job, axis, &rule))
        return 0;
    if (job->mode == PF_NEAREST_CELL)
        taps[0].cell = compute_nearest(job, &rule);
    else
        pf_find_neighbours(&rule.real, rule.position, job->mode, sharpness_of(job), taps);
    const char *last = pf_mend_by(&rule.real, "Sub", "last", rule.from, 1);
    for (pf_weighted_cell *tap = taps; tap < taps + job->mode; tap++) {
        tap->cell = pf_mend_by(&rule.real, "Max", "ahead", tap->cell, 0);
        tap->cell = PF_BUILD(patch, "Min", "within", tap->cell, last);
        tap->cell = pf_build_cast(patch, "cells", tap->cell, PF_INT64);
        if (!tap->weight)
            continue;
        pf_mending weighing = rule.real;
        tap->weight = pf_mend_retype(&weighing, tap->weight, job->mending->element);
        tap->weight = pf_build_reshape(patch, "weights", tap->weight, along(job, axis, -1));
    }
    return job->mode;
}

static const char *compute_filter(const pf_resizing *job, pf_mending *real, const char *distance)
{
    pf_patch *patch = job->patch;
    const char *one = pf_mend_number(real, "one", 1);
    const char *near = PF_BUILD(patch, "Min", "up_to_one", distance, one);
    if (job->mode == PF_LINEAR)
        return PF_BUILD(patch, "Sub", "filter", one, near);
    const char *beyond = PF_BUILD(patch, "Sub", "excess", distance, near);
    beyond = PF_BUILD(patch, "Min", "beyond", beyond, one);
    const char *left = PF_BUILD(patch, "Sub", "left", one, beyond);
    near = pf_add_near_weight(real, near, sharpness_of(job));
    return PF_BUILD(patch, "Add", "filter", near,
                    pf_add_far_weight(real, beyond, left, sharpness_of(job)));
}

/* Cells outside get no weight. For two taps that is the same as repeating the edge. */
static const char *computed_matrix(const pf_resizing *job, const pf_stretch *axis)
{
    pf_patch *patch = job->patch;
    ruler rule;
    if (job->mode == PF_NEAREST_CELL || has_coordinates(job, "tf_half_pixel_for_nn") ||
        (!job->excludes_outside && (job->antialias || job->mode == PF_CUBIC)) ||
        !measure(job, axis, &rule))
        return NULL;
    const char *cells = count_up_to(&rule, rule.from);
    cells = pf_build_axes(patch, "Unsqueeze", "rows", cells, PF_INTS(1))->output[0];
    const char *distance = PF_BUILD(patch, "Sub", "offset", cells, rule.position);
    distance = PF_BUILD(patch, "Abs", "distance", distance);
    if (job->antialias) {
        const char *scale = axis->scale > 0 ? pf_mend_number(&rule.real, "scale", axis->scale)
                                            : PF_BUILD(patch, "Div", "scale", rule.to, rule.from);
        scale = pf_mend_by(&rule.real, "Min", "shrink", scale, 1);
        distance = PF_BUILD(patch, "Mul", "widened", distance, scale);
    }
    const char *filter = compute_filter(job, &rule.real, distance);
    const char *total = pf_build_axes(patch, "ReduceSum", "total", filter, PF_INTS(0))->output[0];
    return pf_mend_retype(&rule.real, PF_BUILD(patch, "Div", "weights", filter, total),
                          job->mending->element);
}

/* ---- The mends ---- */

static const char *gather_axis(const pf_resizing *job, const pf_stretch *axis, const char *x)
{
    pf_weighted_cell taps[MAX_TAPS] = {{0}};
    size_t count = (is_static(axis) ? stored_taps : computed_taps)(job, axis, taps);
    const char *sum = NULL;
    for (size_t i = 0; i < count; i++) {
        const char *term =
            PF_BUILD_ON_AXIS(job->patch, "Gather", "Gather", (int64_t)axis->axis, x, taps[i].cell);
        if (taps[i].weight)
            term = PF_BUILD(job->patch, "Mul", "weighted", term, taps[i].weight);
        sum = sum ? PF_BUILD(job->patch, "Add", "sum", sum, term) : term;
    }
    return sum;
}

static const char *multiply_axis(const pf_resizing *job, const pf_stretch *axis, const char *x)
{
    const char *matrix = (is_static(axis) ? stored_matrix : computed_matrix)(job, axis);
    if (!matrix)
        return NULL;
    x = pf_mend_swap_with_last(job->mending, x, (int64_t)axis->axis);
    x = PF_BUILD(job->patch, "MatMul", "MatMul", x, matrix);
    return pf_mend_swap_with_last(job->mending, x, (int64_t)axis->axis);
}

/* The last axis comes first, since single cells are the dearest to copy. */
static bool resize_each_axis(const pf_resizing *job,
                             const char *(*resize)(const pf_resizing *, const pf_stretch *,
                                                   const char *))
{
    const char *x = pf_mend_input(job->mending, 0);
    for (size_t i = job->count; x && i-- > 0;)
        x = resize(job, &job->axes[i], x);
    return x ? pf_mend_finish(job->mending, x)
             : pf_mend_refuse(job->mending, "its weights are too many, or need static sizes");
}

/* It takes PyTorch's nearest cells and idle nodes too, so that one cure serves every Resize. */
static bool write_as_gathers(pf_mending *mending)
{
    pf_resizing job;
    if (pf_resize_is_idle(mending))
        return pf_mend_finish(mending, pf_mend_input(mending, 0));
    if (pf_read_nearest(mending->node, &(pf_nearest){0}))
        return pf_nearest_mend.write(mending);
    return pf_read_resizing(mending, &job) &&
           (job.mode == PF_NEAREST_CELL || pf_element_is_real(mending->element)) &&
           resize_each_axis(&job, gather_axis);
}

const pf_mend pf_resize_as_gathers_mend = {
    .op_types = "Resize",
    .name = "resize-as-gathers",
    .writes = "a weighted sum of Gathers on each axis",
    .write = write_as_gathers,
    .examples = "13 (float[1,2,N,4] x) => (float[1,2,7,9] y) <int64[4] s = {1, 2, 7, 9}> "
                "{ y = Resize <mode = \"linear\", "
                "coordinate_transformation_mode = \"align_corners\"> (x, , , s) }\n"
                "13 (float[1,2,N,4] x) => (float[1,2,?,10] y) <float[4] s = {1, 1, 1.5, 2.5}> "
                "{ y = Resize <mode = \"cubic\"> (x, , s) }\n"
                "18 (float[1,2,9,14] x) => (float[1,2,4,5] y) <int64[4] s = {1, 2, 4, 5}> { y = "
                "Resize <mode = \"linear\", antialias = 1, exclude_outside = 1> (x, , , s) }\n"
                "13 (float[1,2,N,4] x) => (float[1,2,5,7] y) <int64[4] s = {1, 2, 5, 7}> "
                "{ y = Resize (x, , , s) }\n"
                "13 (float[1,2,N,4] x) => (float[1,2,N,4] y) "
                "{ s = Shape (x) y = Resize <mode = \"linear\"> (x, , , s) }\n",
};

static bool write_as_matmul(pf_mending *mending)
{
    pf_resizing job;
    return pf_element_is_real(mending->element) && pf_read_resizing(mending, &job) &&
           resize_each_axis(&job, multiply_axis);
}

const pf_mend pf_resize_as_matmul_mend = {
    .op_types = "Resize",
    .name = "resize-as-matmul",
    .writes = "a MatMul on each axis",
    .write = write_as_matmul,
    .loses = "the rows and columns of an infinity or a NaN",
    .examples = "18 (float[1,2,N,14] x) => (float[1,2,2,5] y) <int64[4] s = {1, 2, 2, 5}> { y = "
                "Resize <mode = \"cubic\", cubic_coeff_a = -0.5, antialias = 1, "
                "exclude_outside = 1> (x, , , s) }\n"
                "13 (float[1,2,N,4] x) => (float[1,2,?,8] y) <float[4] s = {1, 1, 2, 2}> "
                "{ y = Resize <mode = \"linear\"> (x, , s) }\n",
};
