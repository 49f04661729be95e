/* A MatMul of a lower rank, without its broadcast, or as another operator. As Gemm, it takes a
 * static stack of up to 256 matrices. */
#include "mend/lengths.h"
#include "mend/moves.h"

enum {
    MAX_MATRICES = 256,
    MAX_PRODUCTS = 1 << 26, /* held at once, as far as sizes are static */
};

typedef struct product {
    pf_mending *mending;
    pf_patch *patch;
    const pf_value *values[2];
    pf_lengths operands[2], result;
} product;

/* The size on an axis of the result's stack. */
static pf_length stacked(const product *job, size_t side, size_t axis)
{
    size_t missing = job->result.rank - job->operands[side].rank;
    return axis < missing ? pf_fixed(1) : job->operands[side].of[axis - missing];
}

static bool are_alike(const product *job, size_t axis)
{
    pf_dim dims[2];
    for (size_t side = 0; side < 2; side++) {
        size_t missing = job->result.rank - job->operands[side].rank;
        dims[side] = axis < missing ? pf_number(1) : job->values[side]->type->dims[axis - missing];
    }
    return pf_dim_equal(dims[0], dims[1]);
}

static pf_length broadcast(const product *job, size_t axis)
{
    const pf_length left = stacked(job, 0, axis), right = stacked(job, 1, axis);
    if (right.number == 1 || left.number > 1 || are_alike(job, axis))
        return left;
    if (!left.list || !right.list)
        return right;
    const char *one = pf_build_ints(job->patch, "one", PF_INTS(1));
    const char *is_one = PF_BUILD(job->patch, "Equal", "is_one", left.list, one);
    return (pf_length){PF_UNKNOWN,
                       PF_BUILD(job->patch, "Where", "length", is_one, right.list, left.list)};
}

/* Vectors are for the mend `matrices`. */
static bool read_product(pf_mending *mending, product *job)
{
    *job = (product){.mending = mending, .patch = mending->patch};
    for (size_t side = 0; side < 2; side++) {
        const pf_value *value = job->values[side] = mending->node->inputs[side];
        if (pf_value_rank(value) < 2 || !pf_has_cells(value) || !value->type)
            return false;
        job->operands[side] = pf_lengths_of(job->patch, value);
    }
    const pf_lengths *left = &job->operands[0], *right = &job->operands[1];
    size_t rank = job->result.rank = left->rank > right->rank ? left->rank : right->rank;
    for (size_t axis = 0; axis + 2 < rank; axis++)
        job->result.of[axis] = broadcast(job, axis);
    job->result.of[rank - 2] = left->of[left->rank - 2];
    job->result.of[rank - 1] = right->of[right->rank - 1];
    return true;
}

static bool is_broadcast(const product *job, size_t side)
{
    bool any = job->operands[side].rank < job->result.rank;
    for (size_t axis = 0; axis + 2 < job->result.rank; axis++)
        any |= !are_alike(job, axis) && stacked(job, side, axis).number <= 1 &&
               stacked(job, 1 - side, axis).number != 1;
    return any;
}

/* An operand with a matrix for each of the result's. */
static const char *full_stack(const product *job, size_t side)
{
    if (!is_broadcast(job, side))
        return job->values[side]->name;
    pf_lengths shape = job->result;
    shape.of[shape.rank - 2] = shape.of[shape.rank - 1] = pf_fixed(1);
    return PF_BUILD(job->patch, "Expand", "stack", job->values[side]->name,
                    pf_build_shape(job->patch, &shape));
}

/* The same, with one axis for the stack. */
static const char *flat_stack(const product *job, size_t side)
{
    const char *x = full_stack(job, side);
    if (job->result.rank == 3)
        return x;
    const pf_length *matrix = job->operands[side].of + job->operands[side].rank - 2;
    const pf_length count = pf_cells_between(job->patch, &job->result, 0, job->result.rank - 2);
    return pf_build_sized_or_empty(job->patch, "matrices", x,
                                   PF_LENGTHS(count, matrix[0], matrix[1]));
}

static const char *all_rows(const product *job)
{
    int64_t rank = (int64_t)job->operands[0].rank;
    const char *x = job->values[0]->name;
    return rank == 2 ? x : PF_BUILD_ON_AXIS(job->patch, "Flatten", "rows", rank - 1, x);
}

static bool finish_reshaped(const product *job, const char *y)
{
    return pf_mend_finish(job->mending,
                          pf_build_sized_or_empty(job->patch, "Reshape", y, &job->result));
}

static bool write_full_stacks(pf_mending *mending)
{
    product job;
    if (!read_product(mending, &job) || job.operands[1].rank == 2 ||
        (!is_broadcast(&job, 0) && !is_broadcast(&job, 1)))
        return false;
    /* It would apply again, since inference cannot tell that such sizes have become equal. */
    for (size_t axis = 0; axis + 2 < job.result.rank; axis++)
        if (stacked(&job, 0, axis).list && stacked(&job, 1, axis).list && !are_alike(&job, axis))
            return false;
    const char *left = full_stack(&job, 0), *right = full_stack(&job, 1);
    return pf_mend_finish(mending, PF_BUILD(job.patch, "MatMul", "MatMul", left, right));
}

const pf_mend pf_full_stacks_mend = {
    .op_types = "MatMul",
    .name = "full-stacks",
    .writes = "Expand, and MatMul without a broadcast",
    .write = write_full_stacks,
    .examples = "13 (float[N,1,2,4] a, float[5,4,6] b) => (float[N,5,2,6] y) "
                "{ y = MatMul (a, b) }\n",
};

static bool write_flat(pf_mending *mending)
{
    product job;
    if (!read_product(mending, &job))
        return false;
    bool has_one_matrix = job.operands[1].rank == 2;
    if (job.result.rank <= (has_one_matrix ? 2U : 3U))
        return false;
    const char *left = has_one_matrix ? all_rows(&job) : flat_stack(&job, 0);
    const char *right = has_one_matrix ? job.values[1]->name : flat_stack(&job, 1);
    return finish_reshaped(&job, PF_BUILD(job.patch, "MatMul", "MatMul", left, right));
}

const pf_mend pf_flat_matmul_mend = {
    .op_types = "MatMul",
    .name = "flat-matmul",
    .writes = "MatMul of matrices, or of one stack of them",
    .write = write_flat,
    .examples = "13 (float[N,T,4] a, float[4,6] b) => (float[N,T,6] y) { y = MatMul (a, b) }\n"
                "14 (float[N,1,T,4] a, float[M,5,4,6] b) => (float[?,5,T,6] y) "
                "{ y = MatMul (a, b) }\n",
};

/* Multiplies with an operator that takes only matrices. */
static bool multiply_matrices(const product *job, const char *op_type)
{
    pf_patch *patch = job->patch;
    if (job->operands[1].rank == 2) {
        const char *y = PF_BUILD(patch, op_type, op_type, all_rows(job), job->values[1]->name);
        return job->result.rank == 2 ? pf_mend_finish(job->mending, y) : finish_reshaped(job, y);
    }
    int64_t count = pf_cells_between(patch, &job->result, 0, job->result.rank - 2).number;
    if (count < 1 || count > MAX_MATRICES)
        return pf_mend_refuse(job->mending, "its number of matrices is dynamic, or too large");
    const char *stacks[2], *pair[2];
    const char **parts = PF_NEW_ARRAY(patch->scratch, const char *, (size_t)count);
    for (size_t side = 0; side < 2; side++)
        stacks[side] = flat_stack(job, side);
    for (int64_t i = 0; i < count; i++) {
        for (size_t side = 0; side < 2; side++)
            pair[side] = pf_mend_by_int(job->mending, "Gather", "matrix", stacks[side], i);
        parts[i] = PF_BUILD(patch, op_type, op_type, pair[0], pair[1]);
    }
    return finish_reshaped(job, pf_mend_join(job->mending, parts, (size_t)count, 0));
}

static bool write_one_by_one(pf_mending *mending)
{
    product job;
    return read_product(mending, &job) && job.result.rank > 2 && multiply_matrices(&job, "MatMul");
}

const pf_mend pf_matmul_by_matrix_mend = {
    .op_types = "MatMul",
    .name = "matmul-by-matrix",
    .writes = "a MatMul for each pair of matrices",
    .write = write_one_by_one,
    .examples = "13 (float[2,3,N,4] a, float[3,4,5] b) => (float[2,3,N,5] y) "
                "{ y = MatMul (a, b) }\n",
};

static bool write_as_gemm(pf_mending *mending)
{
    product job;
    return pf_element_is_real(mending->element) && read_product(mending, &job) &&
           multiply_matrices(&job, "Gemm");
}

const pf_mend pf_matmul_as_gemm_mend = {
    .op_types = "MatMul",
    .name = "matmul-as-gemm",
    .writes = "Gemm",
    .write = write_as_gemm,
    .examples = "11 (float[2,N,4] a, float[4,5] b) => (float[2,N,5] y) { y = MatMul (a, b) }\n",
};

static bool write_as_conv(pf_mending *mending)
{
    product job;
    if (!read_product(mending, &job) || job.operands[1].rank != 2 ||
        !pf_type_is_static(job.values[1]->type))
        return false;
    pf_patch *patch = job.patch;
    int64_t inputs = job.operands[1].of[0].number, outputs = job.operands[1].of[1].number;
    const char *x =
        pf_build_reshape(patch, "cells", job.values[0]->name, PF_INTS(-1, inputs, 1, 1));
    const char *weights = pf_build_transpose(patch, "turned", job.values[1]->name, PF_INTS(1, 0));
    weights = pf_build_reshape(patch, "kernel", weights, PF_INTS(outputs, inputs, 1, 1));
    Onnx__NodeProto *conv = PF_PATCH_ADD(patch, "Conv", "Conv", x, weights);
    pf_set_ints(patch, conv, NULL, "kernel_shape", PF_INTS(1, 1));
    return finish_reshaped(&job, conv->output[0]);
}

const pf_mend pf_matmul_as_conv_mend = {
    .op_types = "MatMul",
    .name = "matmul-as-conv",
    .writes = "a Conv with a kernel of one cell",
    .write = write_as_conv,
    .examples = "13 (float[2,N,4] a, float[4,5] b) => (float[2,N,5] y) { y = MatMul (a, b) }\n",
};

/* The last letters of the alphabet for the axes of a stack. */
static const char *stack_letters(int64_t rank)
{
    static const char letters[] = "mnopqrstuvwxyz";
    return letters + PF_MAX_RANK - pf_max(rank, 2);
}

static bool write_as_einsum(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_value *a = mending->node->inputs[0], *b = mending->node->inputs[1];
    int64_t left = pf_value_rank(a), right = pf_value_rank(b);
    if (left < 1 || right < 1)
        return false;
    /* ONNX's inference takes a label's first size, so one that is broadcast gets its own. */
    char *stack = pf_copy_string(patch->scratch, stack_letters(left));
    for (int64_t i = pf_max(left - right, 0); i < left - 2; i++)
        if (pf_value_size(a, (size_t)i) == 1 && pf_value_size(b, (size_t)(i + right - left)) != 1)
            stack[i] = (char)('A' + i);
    const char *row = left > 1 ? "i" : "", *column = right > 1 ? "k" : "";
    Onnx__NodeProto *einsum = PF_PATCH_ADD(patch, "Einsum", "Einsum", a->name, b->name);
    pf_attribute_set_string(patch->arena, einsum, "equation",
                            pf_format(patch->scratch, "%s%sj,%sj%s->%s%s%s", stack, row,
                                      stack_letters(right), column,
                                      stack_letters(pf_max(left, right)), row, column));
    return pf_mend_finish(mending, einsum->output[0]);
}

const pf_mend pf_matmul_as_einsum_mend = {
    .op_types = "MatMul",
    .name = "matmul-as-einsum",
    .writes = "Einsum",
    .write = write_as_einsum,
    .only_as_cure = true,
    .examples = "13 (float[2,1,3,4] a, float[6,4,5] b) => (float[2,6,3,5] y) "
                "{ y = MatMul (a, b) }\n"
                "12 (float[4] a, float[2,4,5] b) => (float[2,5] y) { y = MatMul (a, b) }\n",
};

static bool write_as_sum(pf_mending *mending)
{
    product job;
    if (!read_product(mending, &job))
        return false;
    pf_patch *patch = job.patch;
    int64_t left = (int64_t)job.operands[0].rank, right = (int64_t)job.operands[1].rank;
    int64_t products = pf_max(job.operands[0].of[left - 1].number, 1);
    for (size_t axis = 0; axis < job.result.rank; axis++)
        if (!pf_mul(products, pf_max(job.result.of[axis].number, 1), &products) ||
            products > MAX_PRODUCTS)
            return pf_mend_refuse(mending, "its products would take too much memory");
    const char *a =
        pf_build_axes(patch, "Unsqueeze", "left", job.values[0]->name, PF_INTS(left))->output[0];
    const char *b =
        pf_build_axes(patch, "Unsqueeze", "right", job.values[1]->name, PF_INTS(right - 2))
            ->output[0];
    const char *y = PF_BUILD(patch, "Mul", "Mul", a, b);
    Onnx__NodeProto *sum =
        pf_build_axes(patch, "ReduceSum", "sum", y, PF_INTS((int64_t)job.result.rank - 1));
    return pf_mend_finish(mending, pf_with_int(patch, sum, "keepdims", 0));
}

const pf_mend pf_matmul_as_sum_mend = {
    .op_types = "MatMul",
    .name = "matmul-as-sum",
    .writes = "Mul and ReduceSum",
    .write = write_as_sum,
    .only_as_cure = true,
    .examples = "13 (float[2,1,N,4] a, float[6,4,5] b) => (float[2,6,N,5] y) "
                "{ y = MatMul (a, b) }\n",
};

static const char *swap_last_axes(pf_patch *patch, const char *x, size_t rank)
{
    int64_t order[PF_MAX_RANK];
    for (size_t i = 0; i < rank; i++)
        order[i] = (int64_t)(i + 2 < rank ? i : 2 * rank - 3 - i);
    return pf_build_transpose(patch, "turned", x, (pf_ints){order, rank});
}

/* For a device that wants its weights on the right. */
static bool write_weights_right(pf_mending *mending)
{
    product job;
    if (!read_product(mending, &job) || !pf_value_is_constant(job.values[0]) ||
        pf_value_is_constant(job.values[1]))
        return false;
    const char *a = swap_last_axes(job.patch, job.values[0]->name, job.operands[0].rank);
    const char *b = swap_last_axes(job.patch, job.values[1]->name, job.operands[1].rank);
    const char *y = PF_BUILD(job.patch, "MatMul", "MatMul", b, a);
    return pf_mend_finish(mending, swap_last_axes(job.patch, y, job.result.rank));
}

const pf_mend pf_weights_right_mend = {
    .op_types = "MatMul",
    .name = "weights-right",
    .writes = "the transposed product, with the constant on the right",
    .write = write_weights_right,
    .examples = "13 (float[4,3,5] x) => (float[4,2,5] y) <float[2,3] w = {1, 2, 3, 4, 5, 6}> "
                "{ y = MatMul (w, x) }\n",
};
