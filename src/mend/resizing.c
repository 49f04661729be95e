/* A Resize spelt in another way, and one that only repeats cells as other operators. */
#include "mend/resizing.h"

#include <math.h>

#include "mend/sliding.h"

enum {
    LONGEST_AXIS = 1 << 16,
    MAX_WEIGHTS = 1 << 18,
    FIRST_OPSET = 11,
    SCALES = 2,
    SIZES = 3,
};

/* 0 unless it is a constant that makes sense. */
static double scale_of(const pf_value *scales, size_t item, size_t count)
{
    const pf_type *type = scales ? scales->type : NULL;
    if (!type || type->count != count || !pf_type_is_constant(type))
        return 0;
    double scale = pf_item_real(type->element, type->items[item]);
    return scale > 0 && scale < LONGEST_AXIS ? scale : 0;
}

static bool read_stretch(pf_resizing *job, size_t item, size_t count, int64_t axis)
{
    const pf_node *node = job->mending->node;
    const pf_value *x = node->inputs[0], *y = node->outputs[0], *sizes = pf_node_input(node, SIZES);
    if (!pf_mend_axis(job->mending, axis, &axis))
        return false;
    pf_stretch stretch = {(size_t)axis, item, pf_value_size(x, (size_t)axis),
                          pf_value_size(y, (size_t)axis), 0};
    if (!sizes || pf_value_size(sizes, 0) == 0) {
        stretch.scale = scale_of(pf_node_input(node, SCALES), item, count);
        if (stretch.scale == 0)
            return pf_mend_refuse(job->mending, "its scales are not constants");
    }
    if (stretch.scale != 1 && !pf_dim_equal(x->type->dims[axis], y->type->dims[axis]))
        job->axes[job->count++] = stretch;
    return stretch.from <= LONGEST_AXIS && stretch.to <= LONGEST_AXIS;
}

static bool read_axes(pf_mending *mending, pf_resizing *job)
{
    const pf_node *node = mending->node;
    const pf_value *x = node->inputs[0], *y = node->outputs[0];
    pf_arena *scratch = mending->patch->scratch;
    *job = (pf_resizing){
        .mending = mending,
        .patch = mending->patch,
        .mode = pf_read_interpolation(mending),
        .coordinates = pf_read_string(node, "coordinate_transformation_mode", scratch),
        .rounding = pf_read_string(node, "nearest_mode", scratch),
        .excludes_outside = pf_read_int(node, "exclude_outside"),
        .rank = (size_t)pf_value_rank(x),
    };
    job->antialias = job->mode != PF_NEAREST_CELL && pf_read_int(node, "antialias");
    const pf_ints listed = pf_attribute_ints(node->proto, "axes");
    if (node->scope->opset < FIRST_OPSET || !x->type || !y->type || !pf_has_cells(x) ||
        !pf_has_cells(y) || y->type->rank != job->rank || listed.count > job->rank ||
        pf_equal(job->coordinates, "tf_crop_and_resize") ||
        !pf_attribute_is(node->proto, "keep_aspect_ratio_policy", "stretch", "stretch"))
        return false;
    size_t count = listed.count > 0 ? listed.count : job->rank;
    for (size_t i = 0; i < count; i++)
        if (!read_stretch(job, i, count, listed.count > 0 ? listed.items[i] : (int64_t)i))
            return false;
    return true;
}

bool pf_read_resizing(pf_mending *mending, pf_resizing *job)
{
    return read_axes(mending, job) && job->count > 0;
}

bool pf_resize_is_idle(pf_mending *mending)
{
    pf_mending trial = *mending;
    pf_resizing job;
    return read_axes(&trial, &job) && job.count == 0 && !pf_starts_with(job.coordinates, "tf_");
}

/* The whole number by which the axis grows, or 0. */
static int64_t factor_of(const pf_stretch *axis)
{
    if (axis->scale > 0)
        return axis->scale == floor(axis->scale) ? (int64_t)axis->scale : 0;
    return axis->from > 0 && axis->to > 0 && axis->to % axis->from == 0 ? axis->to / axis->from : 0;
}

static bool only_repeats(const pf_resizing *job)
{
    bool repeats = job->mode == PF_NEAREST_CELL;
    for (size_t i = 0; i < job->count; i++)
        repeats &= factor_of(&job->axes[i]) > 0;
    if (pf_equal(job->coordinates, "asymmetric") || pf_starts_with(job->coordinates, "tf_"))
        return repeats && pf_equal(job->rounding, "floor");
    return repeats && strstr(job->coordinates, "half_pixel") &&
           pf_starts_with(job->rounding, "round");
}

/* Whether pytorch_half_pixel is half_pixel, as it is unless an axis ends with one cell. */
static bool has_plain_centres(const pf_resizing *job)
{
    bool is_plain = pf_equal(job->coordinates, "pytorch_half_pixel");
    for (size_t i = 0; i < job->count; i++)
        is_plain &= job->axes[i].to > 1 || job->axes[i].scale >= 2;
    return is_plain;
}

static bool write_default_modes(pf_mending *mending)
{
    pf_resizing job;
    if (!mending->written || !pf_read_resizing(mending, &job))
        return false;
    bool repeats = only_repeats(&job);
    if (repeats ? pf_equal(job.coordinates, "half_pixel") &&
                      pf_equal(job.rounding, "round_prefer_floor")
                : !has_plain_centres(&job))
        return false;
    Onnx__NodeProto *copy = pf_patch_copy(job.patch, mending->written);
    pf_attribute_remove(job.patch->arena, copy, "coordinate_transformation_mode");
    if (repeats || job.mode != PF_NEAREST_CELL)
        pf_attribute_remove(job.patch->arena, copy, "nearest_mode");
    return true;
}

const pf_mend pf_resize_default_modes_mend = {
    .op_types = "Resize",
    .name = "resize-default-modes",
    .writes = "the same with the default coordinates, which give the same cells",
    .write = write_default_modes,
    .only_as_cure = true,
    .examples = "13 (float[1,2,N,4] x) => (float[1,2,?,12] y) <float[4] s = {1, 1, 2, 3}> "
                "{ y = Resize <nearest_mode = \"floor\", "
                "coordinate_transformation_mode = \"asymmetric\"> (x, , s) }\n"
                "13 (float[1,2,3,4] x) => (float[1,2,5,3] y) <int64[4] s = {1, 2, 5, 3}> "
                "{ y = Resize <mode = \"linear\", "
                "coordinate_transformation_mode = \"pytorch_half_pixel\"> (x, , , s) }\n",
};

static const char *add_scales(pf_patch *patch, const double *scales, size_t count)
{
    return pf_patch_tensor(
        patch, "scales",
        pf_tensor_of_reals(patch->arena, PF_FLOAT, PF_INTS((int64_t)count), scales));
}

/* Sizes say the same as scales that leave no part of a cell. */
static bool write_by_sizes(pf_mending *mending)
{
    pf_resizing job;
    if (!mending->written || !pf_read_resizing(mending, &job) || job.axes[0].scale == 0)
        return false;
    pf_patch *patch = job.patch;
    pf_lengths sizes = pf_lengths_of(patch, mending->node->inputs[0]);
    for (const pf_stretch *axis = job.axes; axis < job.axes + job.count; axis++) {
        pf_length *size = &sizes.of[axis->axis];
        if (factor_of(axis) > 0)
            *size = pf_length_times(patch, *size, pf_fixed(factor_of(axis)));
        else if (axis->to > 0 && (double)axis->from * axis->scale == (double)axis->to)
            *size = pf_fixed(axis->to);
        else
            return false;
    }
    const char *shape = pf_build_shape(patch, &sizes);
    bool needs_scales =
        pf_schema_input(pf_schema_of("", "Resize", patch->opset), SCALES)->arity == PF_SINGLE;
    const char *scales = needs_scales ? add_scales(patch, &(double){0}, 0) : NULL;
    Onnx__NodeProto *copy = pf_patch_copy(patch, mending->written);
    pf_attribute_remove(patch->arena, copy, "axes");
    pf_patch_set_input(patch, copy, SCALES, scales);
    pf_patch_set_input(patch, copy, SIZES, shape);
    return true;
}

const pf_mend pf_resize_by_sizes_mend = {
    .op_types = "Resize",
    .name = "resize-by-sizes",
    .writes = "the same with sizes for its scales",
    .write = write_by_sizes,
    .only_as_cure = true,
    .examples = "11 (float[1,2,N,4] x) => (float[1,2,?,6] y) <float[0] r = {}, "
                "float[4] s = {1, 1, 2, 1.5}> { y = Resize <mode = \"linear\"> (x, r, s) }\n",
};

static bool write_by_scales(pf_mending *mending)
{
    pf_resizing job;
    if (!mending->written || !pf_read_resizing(mending, &job) || job.axes[0].scale > 0)
        return false;
    double scales[PF_MAX_RANK];
    for (size_t i = 0; i < job.rank; i++)
        scales[i] = 1;
    for (const pf_stretch *axis = job.axes; axis < job.axes + job.count; axis++) {
        scales[axis->axis] = (float)axis->to / (float)axis->from;
        if (axis->from < 1 || axis->to < 1 ||
            scales[axis->axis] * (double)axis->from != (double)axis->to)
            return false;
    }
    Onnx__NodeProto *copy = pf_patch_copy(job.patch, mending->written);
    pf_attribute_remove(job.patch->arena, copy, "axes");
    pf_patch_set_input(job.patch, copy, SCALES, add_scales(job.patch, scales, job.rank));
    copy->n_input = SIZES;
    return true;
}

const pf_mend pf_resize_by_scales_mend = {
    .op_types = "Resize",
    .name = "resize-by-scales",
    .writes = "the same with scales for its sizes",
    .write = write_by_scales,
    .only_as_cure = true,
    .examples = "18 (float[N,2,3,4] x) => (float[N,2,9,6] y) <int64[2] s = {9, 6}> "
                "{ y = Resize <mode = \"linear\", axes = [2, 3]> (x, , , s) }\n",
};

static bool write_as_repeats(pf_mending *mending)
{
    pf_resizing job;
    if (!pf_read_resizing(mending, &job) || !only_repeats(&job))
        return false;
    pf_patch *patch = job.patch;
    const char *x = pf_mend_input(mending, 0);
    pf_lengths all = pf_lengths_of(patch, mending->node->inputs[0]);
    for (size_t i = job.count; i-- > 0;) {
        size_t axis = job.axes[i].axis;
        int64_t factor = factor_of(&job.axes[i]);
        const pf_length rows = pf_cells_between(patch, &all, 0, axis + 1);
        const pf_length rest = pf_cells_between(patch, &all, axis + 1, all.rank);
        x = pf_build_sized_or_empty(patch, "rows", x, PF_LENGTHS(rows, pf_fixed(1), rest));
        x = PF_BUILD(patch, "Expand", "repeated", x,
                     pf_build_ints(patch, "repeats", PF_INTS(1, factor, 1)));
        all.of[axis] = pf_length_times(patch, all.of[axis], pf_fixed(factor));
    }
    return pf_mend_finish(mending, pf_build_sized_or_empty(patch, "Reshape", x, &all));
}

const pf_mend pf_resize_as_repeats_mend = {
    .op_types = "Resize",
    .name = "resize-as-repeats",
    .writes = "Reshape and Expand",
    .write = write_as_repeats,
    .only_as_cure = true,
    .examples = "13 (float[2,2,N,4] x) => (float[2,2,?,12] y) <float[4] s = {1, 1, 2, 3}> "
                "{ y = Resize <nearest_mode = \"floor\", "
                "coordinate_transformation_mode = \"asymmetric\"> (x, , s) }\n",
};

static bool write_as_transposed(pf_mending *mending)
{
    pf_resizing job;
    if (!pf_read_resizing(mending, &job) || !only_repeats(&job) || job.rank < 3 ||
        job.rank > PF_SLIDING_AXES + 2 || !pf_element_is_real(mending->element))
        return false;
    pf_sliding layer = {.mending = mending, .patch = job.patch, .op_type = "ConvTranspose"};
    layer.x = pf_mend_input(mending, 0);
    layer.rank = job.rank - 2;
    layer.groups = pf_value_size(mending->node->inputs[0], 1);
    int64_t shape[] = {layer.groups, 1, 1, 1, 1}, weights = layer.groups;
    for (const pf_stretch *axis = job.axes; axis < job.axes + job.count; axis++) {
        shape[axis->axis] = factor_of(axis);
        if (axis->axis < 2 || !pf_mul(weights, factor_of(axis), &weights))
            return false;
    }
    if (weights < 1 || weights > MAX_WEIGHTS)
        return false;
    for (size_t i = 0; i < layer.rank; i++)
        layer.axes[i] = (pf_slide){.kernel = shape[2 + i], .stride = shape[2 + i], .dilation = 1};
    layer.weights = pf_mend_filled(mending, "ones", (pf_ints){shape, job.rank}, 1);
    return pf_mend_finish(mending, pf_add_sliding(&layer));
}

const pf_mend pf_resize_as_transposed_mend = {
    .op_types = "Resize",
    .name = "resize-as-transposed",
    .writes = "a depthwise ConvTranspose",
    .write = write_as_transposed,
    .only_as_cure = true,
    .examples = "13 (float[1,2,3,4] x) => (float[1,2,6,12] y) <int64[4] s = {1, 2, 6, 12}> "
                "{ y = Resize (x, , , s) }\n",
};
