/* A Gemm without one of its attributes or inputs, or as another operator. */
#include "mend/parts.h"

typedef struct gemm {
    pf_mending *mending;
    const char *a, *b, *c;
    bool turns_a, turns_b;
    float alpha, beta;
} gemm;

/* False for integers with a factor, which runtimes round in ways of their own. */
static bool read_gemm(pf_mending *mending, gemm *job)
{
    const pf_node *node = mending->node;
    *job = (gemm){.mending = mending,
                  .a = pf_mend_input(mending, 0),
                  .b = pf_mend_input(mending, 1),
                  .turns_a = pf_read_int(node, "transA"),
                  .turns_b = pf_read_int(node, "transB"),
                  .alpha = pf_read_float(node, "alpha"),
                  .beta = pf_read_float(node, "beta")};
    job->c = job->beta != 0 ? pf_mend_input(mending, 2) : NULL;
    return pf_element_is_real(mending->element) || (job->alpha == 1 && job->beta == 1);
}

/* Transposes the operands so that the Gemm turns only B, or neither. */
static void turn(gemm *job, bool turns_b)
{
    if (job->turns_a)
        job->a = pf_build_transpose(job->mending->patch, "left", job->a, PF_INTS(1, 0));
    if (job->turns_b != turns_b)
        job->b = pf_build_transpose(job->mending->patch, "right", job->b, PF_INTS(1, 0));
    job->turns_a = false;
    job->turns_b = turns_b;
}

static const char *add_gemm(const gemm *job)
{
    pf_patch *patch = job->mending->patch;
    Onnx__NodeProto *node = PF_PATCH_ADD(patch, "Gemm", "Gemm", job->a, job->b, job->c);
    if (job->turns_a)
        pf_with_int(patch, node, "transA", 1);
    if (job->turns_b)
        pf_with_int(patch, node, "transB", 1);
    if (job->alpha != 1)
        pf_attribute_set_float(patch->arena, node, "alpha", job->alpha);
    if (job->c && job->beta != 1)
        pf_attribute_set_float(patch->arena, node, "beta", job->beta);
    return node->output[0];
}

static const char *times(const gemm *job, const char *x, float factor)
{
    return factor == 1 ? x : pf_mend_by(job->mending, "Mul", "scaled", x, factor);
}

static bool finish_product(const gemm *job, const char *product)
{
    const char *y = times(job, product, job->alpha);
    if (job->c)
        y = PF_BUILD(job->mending->patch, "Add", "Add", y, times(job, job->c, job->beta));
    return pf_mend_finish(job->mending, y);
}

static bool write_untransposed(pf_mending *mending)
{
    gemm job;
    if (!read_gemm(mending, &job) || (!job.turns_a && !job.turns_b))
        return false;
    turn(&job, false);
    return pf_mend_finish(mending, add_gemm(&job));
}

const pf_mend pf_gemm_untransposed_mend = {
    .op_types = "Gemm",
    .name = "gemm-untransposed",
    .writes = "Transpose, and Gemm without transA and transB",
    .write = write_untransposed,
    .examples = "13 (float[4,2] a, float[3,4] b, float[3] c) => (float[2,3] y) "
                "{ y = Gemm <transA = 1, transB = 1, alpha = 0.5, beta = 2.0> (a, b, c) }\n",
};

static bool write_as_linear(pf_mending *mending)
{
    gemm job;
    if (!read_gemm(mending, &job) || job.turns_b)
        return false;
    turn(&job, true);
    return pf_mend_finish(mending, add_gemm(&job));
}

const pf_mend pf_gemm_transposed_mend = {
    .op_types = "Gemm",
    .name = "gemm-transposed",
    .writes = "Transpose, and Gemm with transB as a Linear has it",
    .write = write_as_linear,
    .only_as_cure = true,
    .examples = "11 (float[2,4] a, float[4,3] b) => (float[2,3] y) { y = Gemm (a, b) }\n",
};

static bool write_product_alone(pf_mending *mending)
{
    gemm job;
    if (!read_gemm(mending, &job) || (!pf_mend_input(mending, 2) && job.alpha == 1))
        return false;
    gemm plain = job;
    plain.alpha = 1;
    plain.c = NULL;
    return finish_product(&job, add_gemm(&plain));
}

const pf_mend pf_gemm_alone_mend = {
    .op_types = "Gemm",
    .name = "gemm-alone",
    .writes = "Gemm without alpha, beta and bias, and arithmetic",
    .write = write_product_alone,
    .examples = "13 (float[2,4] a, float[3,4] b, float[2,1] c) => (float[2,3] y) "
                "{ y = Gemm <transB = 1, alpha = 0.5, beta = 2.0> (a, b, c) }\n",
};

static bool write_as_matmul(pf_mending *mending)
{
    gemm job;
    if (!read_gemm(mending, &job))
        return false;
    turn(&job, false);
    return finish_product(&job, PF_BUILD(mending->patch, "MatMul", "MatMul", job.a, job.b));
}

const pf_mend pf_gemm_as_matmul_mend = {
    .op_types = "Gemm",
    .name = "gemm-as-matmul",
    .writes = "MatMul and arithmetic",
    .write = write_as_matmul,
    .examples = "13 (float[4,N] a, float[3,4] b, float[3] c) => (float[N,3] y) "
                "{ y = Gemm <transA = 1, transB = 1, alpha = 0.5> (a, b, c) }\n",
};

static bool write_as_conv(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_value *weights = mending->node->inputs[1];
    gemm job;
    if (!read_gemm(mending, &job) || pf_value_size(weights, 0) < 1 || pf_value_size(weights, 1) < 1)
        return false;
    int64_t inputs = pf_value_size(weights, job.turns_b);
    turn(&job, true);
    const char *a = pf_build_reshape(patch, "cells", job.a, PF_INTS(-1, inputs, 1, 1));
    const char *b = pf_build_reshape(patch, "kernel", job.b, PF_INTS(-1, inputs, 1, 1));
    Onnx__NodeProto *conv = PF_PATCH_ADD(patch, "Conv", "Conv", a, b);
    pf_set_ints(patch, conv, NULL, "kernel_shape", PF_INTS(1, 1));
    return finish_product(&job, PF_BUILD(patch, "Flatten", "rows", conv->output[0]));
}

const pf_mend pf_gemm_as_conv_mend = {
    .op_types = "Gemm",
    .name = "gemm-as-conv",
    .writes = "a Conv with a kernel of one cell",
    .write = write_as_conv,
    .examples = "13 (float[N,4] a, float[3,4] b, float[3] c) => (float[N,3] y) "
                "{ y = Gemm <transB = 1> (a, b, c) }\n",
};
