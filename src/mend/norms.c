/* Norms without their less common attributes and shapes, as one another, and spelt out. */
#include <math.h>

#include "mend/arithmetic.h"
#include "op/empty.h"
#include "shape/type.h"

static const float default_epsilon = 1e-5F;

enum {
    MAX_CELLS = 1 << 16, /* of a scale or a bias that is stored anew */
    MAX_LRN_SIZE = 32,
};

static bool gives_only_result(const pf_node *node)
{
    for (size_t i = 1; i < node->proto->n_output; i++)
        if (node->outputs[i] &&
            (pf_value_is_used(node->outputs[i]) || pf_node_is(node, "BatchNormalization")))
            return false;
    return !pf_read_int(node, "training_mode") && pf_attribute_int(node->proto, "spatial", 1);
}

/* ---- Attributes and shapes ---- */

/* Only the ratio of the variance to epsilon counts. */
static bool write_default_epsilon(pf_mending *mending)
{
    const pf_node *node = mending->node;
    float epsilon = pf_read_float(node, "epsilon");
    if (!mending->written || epsilon == default_epsilon || !gives_only_result(node))
        return false;
    const char *x = pf_mend_input(mending, 0), *variance = NULL;
    if (pf_node_is(node, "BatchNormalization")) {
        mending->element = pf_value_element(node->inputs[4]);
        variance = pf_mend_by(mending, "Add", "variance", pf_mend_input(mending, 4),
                              (double)epsilon - default_epsilon);
    } else if (epsilon >= 1e-13F && mending->element != PF_FLOAT16) {
        x = pf_mend_by(mending, "Mul", "stretched", x, sqrt((double)default_epsilon / epsilon));
    } else {
        return false;
    }
    Onnx__NodeProto *copy = pf_mend_copy(mending, &x, 1);
    if (variance)
        pf_patch_set_input(mending->patch, copy, 4, variance);
    pf_attribute_remove(mending->patch->arena, copy, "epsilon");
    return pf_mend_finish(mending, copy->output[0]);
}

const pf_mend pf_default_epsilon_mend = {
    .op_types = "BatchNormalization GroupNormalization InstanceNormalization LayerNormalization "
                "RMSNormalization",
    .name = "default-epsilon",
    .writes = "the same with the default epsilon, and an input that makes up for it",
    .write = write_default_epsilon,
    .examples = "17 (float[2,8] x, float[8] s) => (float[2,8] y) "
                "{ y = LayerNormalization <epsilon = 0.5> (x, s) }\n"
                "11 (float[2,2,3] x) => (float[2,2,3] y) <float[2] p = {0.5, 2}> "
                "{ y = BatchNormalization <epsilon = 0.5> (x, p, p, p, p) }\n",
};

/* Whether a scale or a bias has a cell for each of the normalised ones, and no more. */
static bool spans(const pf_value *parameter, int64_t cells)
{
    int64_t rank = pf_value_rank(parameter);
    for (int64_t axis = 0; axis < rank; axis++)
        if (pf_value_size(parameter, (size_t)axis) != (axis == rank - 1 ? cells : 1))
            return false;
    return rank > 0;
}

static const char *flattened(pf_mending *mending, const pf_value *parameter, int64_t cells)
{
    pf_patch *patch = mending->patch;
    pf_constant stored;
    if (!pf_constant_of(parameter, MAX_CELLS, patch->scratch, &stored))
        return pf_build_reshape(patch, "flat", parameter->name, PF_INTS(cells));
    double *values = PF_NEW_ARRAY(patch->scratch, double, stored.count);
    for (size_t i = 0; i < stored.count; i++)
        values[i] = pf_constant_real(&stored, i);
    return pf_patch_tensor(
        patch, "flat", pf_tensor_of_reals(patch->arena, stored.element, PF_INTS(cells), values));
}

static bool write_flat_affine(pf_mending *mending)
{
    const pf_node *node = mending->node;
    pf_ints axes;
    if (!mending->written || !pf_read_reduced_axes(node, mending->patch->scratch, &axes) ||
        axes.count != 1)
        return false;
    int64_t cells = pf_cells_along(node->inputs[0], axes);
    const char *inputs[3] = {pf_mend_input(mending, 0)};
    size_t count = pf_node_is(node, "LayerNormalization") ? 3 : 2;
    bool changes = false;
    for (size_t i = 1; i < count; i++) {
        const pf_value *given = pf_node_input(node, i);
        if (cells < 1 || (given ? !spans(given, cells) : cells > MAX_CELLS))
            return false;
        changes |= pf_value_rank(given) != 1;
        inputs[i] = !given ? pf_mend_filled(mending, "zeros", PF_INTS(cells), 0)
                    : pf_value_rank(given) == 1 ? given->name
                                                : flattened(mending, given, cells);
    }
    return changes && pf_mend_finish(mending, pf_mend_copy(mending, inputs, count)->output[0]);
}

const pf_mend pf_flat_affine_mend = {
    .op_types = "LayerNormalization RMSNormalization",
    .name = "flat-affine",
    .writes = "the same with a scale and a bias of one axis",
    .write = write_flat_affine,
    .examples = "17 (float[2,5,3] x, float[1,1,3] s) => (float[2,5,3] y) "
                "<float[1,3] b = {1, 2, 3}> { y = LayerNormalization (x, s, b) }\n"
                "17 (float[2,8] x, float[8] s) => (float[2,8] y) "
                "{ y = LayerNormalization (x, s) }\n",
};

static bool is_filled_with(const pf_value *value, double number, pf_arena *arena)
{
    pf_constant stored;
    bool is_filled = pf_constant_of(value, MAX_CELLS, arena, &stored);
    for (size_t i = 0; is_filled && i < stored.count; i++)
        is_filled = pf_constant_real(&stored, i) == number;
    return is_filled;
}

/* A norm of this operator that neither scales nor shifts. */
static const char *bare_norm(pf_mending *mending, const char *op_type, const char *x, int64_t cells)
{
    pf_patch *patch = mending->patch;
    if (cells < 1 || cells > MAX_CELLS || !pf_element_is_real(mending->element)) {
        pf_mend_refuse(mending, "the size of its scale is dynamic or large, or its type unknown");
        return x;
    }
    const char *ones = pf_mend_filled(mending, "ones", PF_INTS(cells), 1);
    Onnx__NodeProto *norm = PF_PATCH_ADD(patch, op_type, "normalised", x, ones);
    if (!pf_equal(op_type, "RMSNormalization"))
        pf_patch_set_input(patch, norm, 2, pf_mend_filled(mending, "zeros", PF_INTS(cells), 0));
    pf_attribute_set_float(patch->arena, norm, "epsilon", pf_read_float(mending->node, "epsilon"));
    return norm->output[0];
}

/* A size of 0 is copied from `y`, unless that has lost the leading axes. */
static const char *in_shape_of_input(pf_mending *mending, const char *y, bool has_leading_axes)
{
    pf_patch *patch = mending->patch;
    const pf_value *x = mending->node->inputs[0];
    const pf_ints sizes = pf_sizes_of(x, patch->scratch);
    bool is_static = true;
    for (size_t i = 0; i < sizes.count; i++)
        is_static = is_static && sizes.items[i] > 0;
    if (is_static)
        return pf_build_reshape(patch, "restored", y, sizes);
    const char *shape = PF_BUILD(patch, "Shape", "shape", x->name);
    Onnx__NodeProto *reshape = PF_PATCH_ADD(patch, "Reshape", "restored", y, shape);
    return has_leading_axes ? reshape->output[0] : pf_with_int(patch, reshape, "allowzero", 1);
}

static const char *over_last_axis(pf_mending *mending, const char *op_type, pf_ints axes)
{
    const pf_value *x = mending->node->inputs[0];
    const char *y = x->name;
    if (axes.count > 1)
        y = pf_build_regroup(mending->patch, "rows", y, pf_sizes_of(x, mending->patch->scratch),
                             (size_t)axes.items[0], 0);
    y = bare_norm(mending, op_type, y, pf_cells_along(x, axes));
    return axes.count > 1 ? in_shape_of_input(mending, y, true) : y;
}

static bool write_bare_norm(pf_mending *mending)
{
    const pf_node *node = mending->node;
    const pf_value *x = node->inputs[0], *bias = pf_node_input(node, 2);
    pf_arena *scratch = mending->patch->scratch;
    bool is_instance = pf_node_is(node, "InstanceNormalization");
    pf_ints axes;
    if (!pf_read_reduced_axes(node, scratch, &axes) ||
        ((is_instance || axes.count == 1) && is_filled_with(node->inputs[1], 1, scratch) &&
         (!bias || is_filled_with(bias, 0, scratch))))
        return false;
    const char *op_type = node->proto->op_type;
    const char *y = is_instance ? bare_norm(mending, op_type, x->name, pf_value_size(x, 1))
                                : over_last_axis(mending, op_type, axes);
    return pf_mend_finish(mending, pf_mend_affine(mending, y));
}

const pf_mend pf_bare_norm_mend = {
    .op_types = "InstanceNormalization LayerNormalization RMSNormalization",
    .name = "bare-norm",
    .writes = "the same over one axis, with its scale and bias as Mul and Add",
    .write = write_bare_norm,
    .examples = "17 (float[N,3,8] x, float[3,8] s, float[8] b) => (float[N,3,8] y) "
                "{ y = LayerNormalization <axis = 1, epsilon = 0.1> (x, s, b) }\n"
                "11 (float[2,3,4,5] x, float[3] s, float[3] b) => (float[2,3,4,5] y) "
                "{ y = InstanceNormalization (x, s, b) }\n",
};

/* ---- Other operators ---- */

static bool write_other_norm(pf_mending *mending)
{
    const pf_value *x = mending->node->inputs[0];
    pf_ints axes;
    if (!pf_read_reduced_axes(mending->node, mending->patch->scratch, &axes))
        return false;
    int64_t cells = pf_cells_along(x, axes);
    if (pf_node_is(mending->node, "InstanceNormalization"))
        return pf_mend_finish(
            mending, pf_mend_affine(mending, over_last_axis(mending, "LayerNormalization", axes)));
    if (cells < 1)
        return pf_mend_refuse(mending, "the size of its axis is dynamic");
    const char *y = pf_build_reshape(mending->patch, "rows", x->name, PF_INTS(-1, 1, cells));
    y = in_shape_of_input(mending, bare_norm(mending, "InstanceNormalization", y, 1), false);
    return pf_mend_finish(mending, pf_mend_affine(mending, y));
}

const pf_mend pf_other_norm_mend = {
    .op_types = "InstanceNormalization LayerNormalization",
    .name = "other-norm",
    .writes = "InstanceNormalization for LayerNormalization or the reverse, between Reshapes",
    .write = write_other_norm,
    .only_as_cure = true,
    .examples = "17 (float[N,3,8] x, float[8] s, float[8] b) => (float[N,3,8] y) "
                "{ y = LayerNormalization <epsilon = 0.1> (x, s, b) }\n"
                "17 (float[2,3,4,5] x, float[3] s, float[3] b) => (float[2,3,4,5] y) "
                "{ y = InstanceNormalization (x, s, b) }\n",
};

static bool write_instance_normalization(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    int32_t element = mending->element;
    pf_ints axes;
    if (!pf_read_reduced_axes(mending->node, patch->scratch, &axes))
        return false;
    const char *x = pf_mend_retype(mending, pf_mend_input(mending, 0), pf_mend_stash_type(mending));
    x = PF_BUILD(patch, "Sub", "centred", x,
                 pf_mend_reduce(mending, "ReduceMean", "mean", x, axes, true));
    const char *y = PF_BUILD(patch, "Mul", "squares", x, x);
    y = pf_mend_reduce(mending, "ReduceMean", "variance", y, axes, true);
    y = pf_mend_by(mending, "Add", "padded", y, pf_read_float(mending->node, "epsilon"));
    y = PF_BUILD(patch, "Div", "normalised", x, PF_BUILD(patch, "Sqrt", "deviation", y));
    return pf_mend_finish(mending, pf_mend_affine(mending, pf_mend_retype(mending, y, element)));
}

const pf_mend pf_instance_normalization_mend = {
    .op_types = "InstanceNormalization",
    .name = "instance-normalization",
    .writes = "ReduceMean and arithmetic",
    .write = write_instance_normalization,
    .examples = "11 (float[N,3,4,W] x, float[3] s, float[3] b) => (float[N,3,4,W] y) "
                "{ y = InstanceNormalization <epsilon = 0.1> (x, s, b) }\n",
};

/* The factor and the addend of each channel, in this shape. False unless all is stored. */
static bool fold_statistics(pf_mending *mending, int64_t *shape, size_t rank, const char **folded)
{
    pf_patch *patch = mending->patch;
    pf_constant given[4]; /* scale, bias, mean and variance */
    for (size_t i = 0; i < PF_COUNT(given); i++)
        if (!pf_constant_of(mending->node->inputs[i + 1], MAX_CELLS, patch->scratch, &given[i]) ||
            given[i].count != given[0].count)
            return false;
    size_t count = given[0].count;
    double *cells = PF_NEW_ARRAY(patch->scratch, double, 2 * count);
    double epsilon = pf_read_float(mending->node, "epsilon");
    for (size_t i = 0; i < count; i++) {
        cells[i] = pf_constant_real(&given[0], i) / sqrt(pf_constant_real(&given[3], i) + epsilon);
        cells[count + i] =
            pf_constant_real(&given[1], i) - pf_constant_real(&given[2], i) * cells[i];
    }
    shape[0] = (int64_t)count;
    for (size_t i = 0; i < 2; i++)
        folded[i] = pf_patch_tensor(patch, i ? "addend" : "factor",
                                    pf_tensor_of_reals(patch->arena, mending->element,
                                                       (pf_ints){shape, rank}, cells + i * count));
    return true;
}

static void compute_statistics(pf_mending *mending, pf_ints shape, const char **folded)
{
    pf_patch *patch = mending->patch;
    const char *given[4];
    for (size_t i = 0; i < PF_COUNT(given); i++)
        given[i] = pf_mend_converted(mending, mending->node->inputs[i + 1], mending->element);
    const char *factor =
        pf_mend_by(mending, "Add", "padded", given[3], pf_read_float(mending->node, "epsilon"));
    factor = PF_BUILD(patch, "Div", "gain", given[0], PF_BUILD(patch, "Sqrt", "deviation", factor));
    const char *addend = PF_BUILD(patch, "Mul", "offset", given[2], factor);
    addend = PF_BUILD(patch, "Sub", "shift", given[1], addend);
    folded[0] = pf_build_reshape(patch, "factor", factor, shape);
    folded[1] = pf_build_reshape(patch, "addend", addend, shape);
}

static bool write_batch_normalization(pf_mending *mending)
{
    int32_t element = mending->element;
    int64_t rank = pf_value_rank(mending->node->inputs[0]), shape[PF_MAX_RANK];
    if (!gives_only_result(mending->node) || !pf_element_is_real(element) || rank < 2 ||
        rank > PF_MAX_RANK)
        return false;
    for (int64_t i = 0; i < rank - 1; i++)
        shape[i] = i == 0 ? -1 : 1;
    const char *y = pf_mend_retype(mending, pf_mend_input(mending, 0), pf_mend_stash_type(mending));
    const char *folded[2];
    if (!fold_statistics(mending, shape, (size_t)rank - 1, folded))
        compute_statistics(mending, (pf_ints){shape, (size_t)rank - 1}, folded);
    y = PF_BUILD(mending->patch, "Mul", "scaled", y, folded[0]);
    y = PF_BUILD(mending->patch, "Add", "shifted", y, folded[1]);
    return pf_mend_finish(mending, pf_mend_retype(mending, y, element));
}

const pf_mend pf_batch_normalization_mend = {
    .op_types = "BatchNormalization",
    .name = "batch-normalization",
    .writes = "Mul and Add",
    .write = write_batch_normalization,
    .examples = "11 (float[N,2,3,4] x) => (float[N,2,3,4] y) <float[2] p = {0.5, 2}, "
                "float[2] q = {3, -1}> { y = BatchNormalization <epsilon = 0.5> (x, q, p, q, p) }\n"
                "15 (float[4,2,3] x, float[2] s) => (float[4,2,3] y) <float[2] p = {0.5, 2}> "
                "{ y = BatchNormalization (x, s, p, s, p) }\n",
};

/* Cells whose length is 0 stay 0. */
static bool write_lp_normalization(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    int64_t p = pf_read_int(mending->node, "p");
    pf_ints axes;
    if ((p != 1 && p != 2) || !pf_read_reduced_axes(mending->node, patch->scratch, &axes))
        return false;
    const char *x = pf_mend_input(mending, 0);
    const char *length =
        pf_mend_reduce(mending, p == 1 ? "ReduceL1" : "ReduceL2", "length", x, axes, true);
    length = pf_mend_by(mending, "Max", "divisor", length,
                        mending->element == PF_FLOAT16  ? 0x1p-24
                        : mending->element == PF_DOUBLE ? 0x1p-1022
                                                        : 0x1p-126);
    return pf_mend_finish(mending, PF_BUILD(patch, "Div", "Div", x, length));
}

const pf_mend pf_lp_normalization_mend = {
    .op_types = "LpNormalization",
    .name = "lp-normalization",
    .writes = "ReduceL1 or ReduceL2, and Div",
    .write = write_lp_normalization,
    .examples = "11 (float[N,8] x) => (float[N,8] y) { y = LpNormalization (x) }\n"
                "11 (float[2,8] x) => (float[2,8] y) "
                "{ r = Relu (x) y = LpNormalization <p = 1, axis = 0> (r) }\n",
};

static bool write_lrn(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    int64_t size = pf_read_int(node, "size"), rank = pf_value_rank(node->inputs[0]);
    if (size < 1 || size > MAX_LRN_SIZE || rank < 2 || rank > PF_MAX_RANK)
        return false;
    int64_t pads[2 * PF_MAX_RANK] = {0};
    pads[1] = (size - 1) / 2;
    pads[rank + 1] = size / 2;
    const char *x = pf_mend_input(mending, 0), *y = NULL;
    const char *squares = PF_BUILD(patch, "Mul", "squares", x, x);
    squares = pf_build_pad(patch, "padded", squares, (pf_ints){pads, 2 * (size_t)rank}, "constant")
                  ->output[0];
    for (int64_t i = 0; i < size; i++) {
        const char *part =
            pf_build_slice(patch, "part", squares, 1, i, i < size - 1 ? i + 1 - size : INT32_MAX);
        y = y ? PF_BUILD(patch, "Add", "sum", y, part) : part;
    }
    y = pf_mend_by(mending, "Mul", "weighted", y, pf_read_float(node, "alpha") / (double)size);
    y = pf_mend_by(mending, "Add", "biased", y, pf_read_float(node, "bias"));
    y = pf_mend_by(mending, "Pow", "divisor", y, pf_read_float(node, "beta"));
    return pf_mend_finish(mending, PF_BUILD(patch, "Div", "Div", x, y));
}

const pf_mend pf_lrn_mend = {
    .op_types = "LRN",
    .name = "lrn",
    .writes = "Slices of the squares, and arithmetic",
    .write = write_lrn,
    .examples = "13 (int32[2,6,3,4] x) => (float[2,6,3,4] y) "
                "{ f = Cast <to = 1> (x) y = LRN <size = 3, alpha = 0.5, bias = 2.0> (f) }\n",
};
