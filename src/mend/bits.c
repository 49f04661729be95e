/* BitwiseAnd in arithmetic. The other bitwise operators are equations in terms of this one. */
#include <math.h>

#include "mend/arithmetic.h"
#include "mend/range.h"

enum {
    MAX_BITS = 24, /* of the narrower operand, since many runtimes compute integers in float */
    LIMB = 1 << 16,
};

/* An operand, with all bits of its negative cells flipped, so that none is negative. */
typedef struct magnitude {
    const char *cells;
    const char *is_negative; /* NULL if it never is */
    int bits;
} magnitude;

static int bits_in(pf_cell_range range)
{
    return ilogb(fmax(fmax(range.high, -1 - range.low), 1)) + 1;
}

static magnitude magnitude_of(pf_mending *mending, size_t slot)
{
    pf_patch *patch = mending->patch;
    const char *x = pf_mend_input(mending, slot);
    const pf_cell_range range = pf_cell_range_of(mending->node->inputs[slot], patch->scratch);
    magnitude made = {x, NULL, bits_in(range)};
    if (range.low < 0) {
        const char *flipped =
            PF_BUILD(patch, "Sub", "flipped", pf_mend_number(mending, "ones", -1), x);
        made.is_negative = pf_mend_by(mending, "Less", "is_negative", x, 0);
        made.cells = PF_BUILD(patch, "Max", "magnitude", x, flipped);
    }
    return made;
}

/* Along a new last axis. */
static const char *bits_of(pf_mending *mending, const char *cells, const char *powers)
{
    pf_patch *patch = mending->patch;
    const char *column = pf_build_axes(patch, "Unsqueeze", "column", cells, PF_INTS(-1))->output[0];
    return pf_mend_by(mending, "Mod", "bits", PF_BUILD(patch, "Div", "shifted", column, powers), 2);
}

static const char *common_bits(pf_mending *mending, const magnitude *a, const magnitude *b,
                               int64_t count)
{
    pf_patch *patch = mending->patch;
    double values[MAX_BITS];
    for (int i = 0; i < count; i++)
        values[i] = ldexp(1, i);
    const char *powers =
        pf_patch_tensor(patch, "powers",
                        pf_tensor_of_reals(patch->arena, mending->element, PF_INTS(count), values));
    const char *first = bits_of(mending, a->cells, powers);
    const char *both = PF_BUILD(patch, "Mul", "both", first, bits_of(mending, b->cells, powers));
    return pf_mend_reduce(mending, "ReduceSum", "common",
                          PF_BUILD(patch, "Mul", "worth", both, powers), PF_INTS(-1), false);
}

static const char *by_sign(pf_patch *patch, const magnitude *x, const char *if_negative,
                           const char *otherwise)
{
    return x->is_negative
               ? PF_BUILD(patch, "Where", "Where", x->is_negative, if_negative, otherwise)
               : otherwise;
}

/* A negative number has just the bits that its magnitude lacks. */
static bool write_bits(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    if (!pf_element_is_integer(mending->element))
        return false;
    const magnitude a = magnitude_of(mending, 0), b = magnitude_of(mending, 1);
    int count = a.bits < b.bits ? a.bits : b.bits;
    if (count > MAX_BITS)
        return pf_mend_refuse(mending, "neither operand is known to be small");
    const char *common = common_bits(mending, &a, &b, count);
    const char *only_a = PF_BUILD(patch, "Sub", "only_first", a.cells, common);
    const char *only_b = PF_BUILD(patch, "Sub", "only_second", b.cells, common);
    const char *neither = PF_BUILD(patch, "Sub", "neither", pf_mend_input(mending, 0), only_b);
    const char *if_negative = by_sign(patch, &b, neither, only_b);
    return pf_mend_finish(mending,
                          by_sign(patch, &a, if_negative, by_sign(patch, &b, only_a, common)));
}

const pf_mend pf_bit_by_bit_mend = {
    .op_types = "BitwiseAnd",
    .name = "bit-by-bit",
    .writes = "Div, Mod and a sum over the bits",
    .write = write_bits,
    .examples = "18 (int64[4,N] a, int64[N] b) => (int64[4,N] y) <int64 k = {7}> "
                "{ r = Mod <fmod = 1> (b, k) y = BitwiseAnd (a, r) }\n"
                "18 (int32[4,8] a) => (int32[4,8] y) <int32 b = {5}> { y = BitwiseAnd (a, b) }\n"
                "18 (int64[4,8] a) => (int64[4,8] y) <int64 b = {-4}> { y = BitwiseAnd (b, a) }\n",
};

/* ---- Limbs of 16 bits ---- */

/* Returns the lowest limb, and leaves the others in `*rest`. The first quotient may be off, as
 * where a runtime divides in float, so only its small remainder is relied on. */
static const char *take_limb(pf_mending *mending, const char **rest)
{
    pf_patch *patch = mending->patch;
    const char *rough = pf_mend_by(mending, "Div", "rough", *rest, LIMB);
    const char *left =
        PF_BUILD(patch, "Sub", "left", *rest, pf_mend_by(mending, "Mul", "taken", rough, LIMB));
    const char *limb = pf_mend_by(mending, "Mod", "limb", left, LIMB);
    const char *carry =
        pf_mend_by(mending, "Div", "carry", PF_BUILD(patch, "Sub", "whole", left, limb), LIMB);
    *rest = PF_BUILD(patch, "Add", "rest", rough, carry);
    return limb;
}

/* This changes no cell of the signed limb at the top, and tells its range to the next mend. */
static const char *as_top_limb(pf_mending *mending, const char *rest)
{
    return pf_mend_by(mending, "Min", "top", pf_mend_by(mending, "Max", "top", rest, -LIMB), LIMB);
}

static const char *and_of_limbs(pf_mending *mending, const char *a, const char *b, size_t count)
{
    pf_patch *patch = mending->patch;
    if (count == 1) {
        const char *top = as_top_limb(mending, a);
        return PF_BUILD(patch, "BitwiseAnd", "high", top, as_top_limb(mending, b));
    }
    const char *first = take_limb(mending, &a);
    const char *low = PF_BUILD(patch, "BitwiseAnd", "low", first, take_limb(mending, &b));
    const char *high = and_of_limbs(mending, a, b, count - 1);
    return PF_BUILD(patch, "Add", "joined", pf_mend_by(mending, "Mul", "raised", high, LIMB), low);
}

static bool write_limbs(pf_mending *mending)
{
    for (size_t i = 0; i < 2; i++)
        if (bits_in(pf_cell_range_of(mending->node->inputs[i], mending->patch->scratch)) <=
            MAX_BITS)
            return false;
    return (mending->element == PF_INT32 || mending->element == PF_INT64) &&
           pf_mend_finish(mending, and_of_limbs(mending, pf_mend_input(mending, 0),
                                                pf_mend_input(mending, 1),
                                                pf_element_size(mending->element) / 2));
}

const pf_mend pf_limbs_mend = {
    .op_types = "BitwiseAnd",
    .name = "limbs",
    .writes = "the same on 16 bits at a time",
    .write = write_limbs,
    .only_as_cure = true, /* it needs a runtime whose Add, Sub and Mul of integers are exact */
    .examples = "18 (int32[4,N] a, int32[N] b) => (int32[4,N] y) { y = BitwiseAnd (a, b) }\n"
                "18 (int64[4,8] a, int64[4,1] b) => (int64[4,8] y) { y = BitwiseAnd (a, b) }\n",
};
