/* Arithmetic that turns on the number of its operands, or on the value of a constant one. */
#include <math.h>

#include "mend/arithmetic.h"

enum {
    MAX_EXPONENT = 16
};

static const char *join_in_pairs(pf_mending *mending, const char *op_type)
{
    const char *y = pf_mend_input(mending, 0);
    for (size_t i = 1; i < mending->node->proto->n_input; i++)
        y = PF_BUILD(mending->patch, op_type, op_type, y, pf_mend_input(mending, i));
    return y;
}

static bool write_pairs(pf_mending *mending)
{
    const pf_node *node = mending->node;
    size_t count = node->proto->n_input;
    if (pf_node_is_among(node, "Max Min"))
        return count != 2 && pf_mend_finish(mending, join_in_pairs(mending, node->proto->op_type));
    const char *y = join_in_pairs(mending, "Add");
    if (pf_node_is(node, "Mean"))
        y = pf_mend_by(mending, "Div", "mean", y, (double)count);
    return pf_mend_finish(mending, y);
}

const pf_mend pf_pairs_mend = {
    .op_types = "Max Mean Min Sum",
    .name = "pairs",
    .writes = "Add, Max or Min of two operands at a time",
    .write = write_pairs,
    .examples =
        "11 (float[2,8] a, float[8] b, float[2,1] c) => (float[2,8] y) { y = Mean (a, b, c) }\n"
        "13 (float[2,8] a, float[8] b, float[2,1] c) => (float[2,8] y) { y = Min (a, b, c) }\n",
};

/* A constant of one cell, which adds no axes to the other operand. */
static bool read_number(const pf_mending *mending, size_t slot, double *number)
{
    const pf_value *own = mending->node->inputs[slot], *other = mending->node->inputs[1 - slot];
    return pf_value_scalar(own, mending->patch->scratch, number) &&
           pf_value_rank(own) <= pf_max(pf_value_rank(other), 0);
}

static bool write_inverse(pf_mending *mending)
{
    const pf_node *node = mending->node;
    double number;
    size_t slot = read_number(mending, 1, &number);
    if (!pf_element_is_real(mending->element) ||
        (slot == 0 && !(pf_node_is_among(node, "Add Mul") && read_number(mending, 0, &number))))
        return false;
    const char *x = pf_mend_input(mending, 1 - slot);
    if (pf_node_is_among(node, "Add Sub"))
        return pf_mend_finish(mending, pf_mend_by(mending, pf_node_is(node, "Add") ? "Sub" : "Add",
                                                  "result", x, -number));
    double limit = mending->element == PF_FLOAT16 ? 0x1p14 : 0x1p126;
    return fabs(number) <= limit && fabs(number) >= 1 / limit &&
           pf_mend_finish(mending, pf_mend_by(mending, pf_node_is(node, "Mul") ? "Div" : "Mul",
                                              "result", x, 1 / number));
}

const pf_mend pf_inverse_constant_mend = {
    .op_types = "Add Div Mul Sub",
    .name = "inverse-constant",
    .writes = "the inverse operation with the inverse constant",
    .write = write_inverse,
    .examples = "11 (float[2,8] x) => (float[2,8] y) <float c = {3}> { y = Div (x, c) }\n"
                "11 (float[2,8] x) => (float[2,8] y) <float[1] c = {3}> { y = Add (c, x) }\n",
};

static const char *whole_power(pf_mending *mending, const char *x, int exponent)
{
    if (exponent == 1)
        return x;
    const char *y = whole_power(mending, x, exponent / 2);
    y = PF_BUILD(mending->patch, "Mul", "square", y, y);
    return exponent % 2 ? PF_BUILD(mending->patch, "Mul", "product", y, x) : y;
}

static const char *invert(pf_mending *mending, const char *input)
{
    return PF_BUILD(mending->patch, "Div", "inverse", pf_mend_number(mending, "one", 1), input);
}

static bool write_product(pf_mending *mending)
{
    double exponent;
    if (!read_number(mending, 1, &exponent) || exponent != floor(exponent) || exponent == 0 ||
        fabs(exponent) > MAX_EXPONENT || (exponent < 0 && !pf_element_is_real(mending->element)))
        return false;
    const char *x = pf_mend_input(mending, 0);
    x = exponent < 0 ? invert(mending, x) : x;
    return pf_mend_finish(mending, whole_power(mending, x, (int)fabs(exponent)));
}

const pf_mend pf_pow_as_product_mend = {
    .op_types = "Pow",
    .name = "pow-as-product",
    .writes = "products",
    .write = write_product,
    .examples = "11 (float[2,8] x) => (float[2,8] y) <float e = {2}> { y = Pow (x, e) }\n"
                "13 (float[2,8] x) => (float[2,8] y) <int64 e = {-3}> { y = Pow (x, e) }\n",
};

static bool write_roots(pf_mending *mending)
{
    double exponent;
    if (!pf_element_is_real(mending->element) || !read_number(mending, 1, &exponent) ||
        exponent == floor(exponent) || 4 * exponent != floor(4 * exponent) ||
        fabs(4 * exponent) > MAX_EXPONENT)
        return false;
    const char *y = pf_mend_input(mending, 0);
    while (exponent != floor(exponent)) {
        y = PF_BUILD(mending->patch, "Sqrt", "root", y);
        exponent *= 2;
    }
    y = exponent < 0 ? invert(mending, y) : y;
    return pf_mend_finish(mending, whole_power(mending, y, (int)fabs(exponent)));
}

const pf_mend pf_pow_as_roots_mend = {
    .op_types = "Pow",
    .name = "pow-as-roots",
    .writes = "Sqrt and products",
    .write = write_roots,
    .loses = "the power of minus infinity, which becomes NaN",
    .examples = "11 (float[2,8] x) => (float[2,8] y) <float e = {-0.75}> "
                "{ size = Abs (x) y = Pow (size, e) }\n",
};

/* Both infinities have the same power, where the exponent is not whole. */
static const char *log_of_base(pf_mending *mending)
{
    const char *x = pf_mend_input(mending, 0);
    const char *is_lowest = pf_mend_by(mending, "Equal", "is_lowest", x, -INFINITY);
    x = PF_BUILD(mending->patch, "Where", "base", is_lowest,
                 pf_mend_number(mending, "infinity", INFINITY), x);
    return PF_BUILD(mending->patch, "Log", "Log", x);
}

/* Only where no negative base has a real power. */
static bool write_exponential(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_value *exponent = mending->node->inputs[1];
    double number;
    const char *y;
    if (mending->element != PF_FLOAT && mending->element != PF_DOUBLE)
        return false;
    if (read_number(mending, 0, &number) && number > 0 && number != 1 && isfinite(number))
        y = pf_mend_by(mending, "Mul", "exponent",
                       pf_mend_converted(mending, exponent, mending->element), log(number));
    else if (read_number(mending, 1, &number) && number != floor(number))
        y = pf_mend_by(mending, "Mul", "exponent", log_of_base(mending), number);
    else
        return false;
    return pf_mend_finish(mending, PF_BUILD(patch, "Exp", "Exp", y));
}

const pf_mend pf_pow_as_exp_mend = {
    .op_types = "Pow",
    .name = "pow-as-exp",
    .writes = "Exp of a product",
    .write = write_exponential,
    .examples = "13 (float[2,8] x) => (float[2,8] y) <float b = {10}> { y = Pow (b, x) }\n"
                "11 (float[2,8] x) => (float[2,8] y) <float e = {0.3}> { y = Pow (x, e) }\n",
};

static bool write_cell_products(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const char *cells[2];
    for (size_t i = 0; i < 2; i++) {
        int64_t rank = pf_value_rank(mending->node->inputs[i]);
        if (rank == PF_UNKNOWN)
            return pf_mend_refuse(mending, "the rank of its input is unknown");
        cells[i] = pf_build_axes(patch, "Unsqueeze", "cells", pf_mend_input(mending, i),
                                 PF_INTS(rank, rank + 1))
                       ->output[0];
    }
    int64_t rank =
        pf_max(pf_value_rank(mending->node->inputs[0]), pf_value_rank(mending->node->inputs[1]));
    const char *y = PF_BUILD(patch, "MatMul", "products", cells[0], cells[1]);
    return pf_mend_finish(
        mending, pf_build_axes(patch, "Squeeze", "Squeeze", y, PF_INTS(rank, rank + 1))->output[0]);
}

const pf_mend pf_mul_as_matmul_mend = {
    .op_types = "Mul",
    .name = "mul-as-matmul",
    .writes = "MatMul of matrices of one cell",
    .write = write_cell_products,
    .only_as_cure = true, /* it is slow, and of a rank that few runtimes are known to take */
    .examples = "13 (float[2,1,4] a, float[3,1] b) => (float[2,3,4] y) { y = Mul (a, b) }\n",
};
