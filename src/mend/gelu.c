/* Gelu by its definition, in the order of nodes that runtimes fuse again. */
#include "mend/parts.h"

#define SQRT_2 1.4142135623730951
#define SQRT_2_OVER_PI 0.7978845608028654
#define CUBIC_WEIGHT 0.044715

static const char *add_tanh(pf_mending *mending, const char *x)
{
    pf_patch *patch = mending->patch;
    const char *square = PF_BUILD(patch, "Mul", "square", x, x);
    const char *cube = PF_BUILD(patch, "Mul", "cube", x, square);
    const char *weighted = pf_mend_by(mending, "Mul", "weighted", cube, CUBIC_WEIGHT);
    const char *sum = PF_BUILD(patch, "Add", "sum", x, weighted);
    const char *scaled = pf_mend_by(mending, "Mul", "scaled", sum, SQRT_2_OVER_PI);
    return PF_BUILD(patch, "Tanh", "Tanh", scaled);
}

static const char *add_erf(pf_mending *mending, const char *x)
{
    const char *scaled = pf_mend_by(mending, "Div", "scaled", x, SQRT_2);
    return PF_BUILD(mending->patch, "Erf", "Erf", scaled);
}

static bool write_gelu(pf_mending *mending)
{
    const char *x = pf_mend_input(mending, 0);
    bool by_tanh = pf_attribute_is(mending->node->proto, "approximate", "none", "tanh");
    const char *curve = by_tanh ? add_tanh(mending, x) : add_erf(mending, x);
    const char *gate = pf_mend_by(mending, "Add", "gate", curve, 1);
    const char *twice = PF_BUILD(mending->patch, "Mul", "gated", x, gate);
    return pf_mend_finish(mending, pf_mend_by(mending, "Mul", "half", twice, 0.5));
}

const pf_mend pf_gelu_mend = {
    .op_types = "Gelu",
    .name = "gelu",
    .writes = "Erf or Tanh, and arithmetic",
    .write = write_gelu,
    .examples = "20 (float[2,3,8] x) => (float[2,3,8] y) { y = Gelu (x) }\n"
                "20 (float[N,8] x) => (float[N,8] y) { y = Gelu <approximate = \"tanh\"> (x) }\n",
};
