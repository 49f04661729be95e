/* PyTorch's `x >> n` as a division that rounds down. ONNX shifts only unsigned numbers, so dynamo
 * casts, shifts, and fills the freed bits of the negative cells with a mask. */
#include "mend/arithmetic.h"

enum {
    MAX_STORED_AMOUNTS = 1 << 16
};

typedef struct shift {
    const pf_value *x;
    const pf_value *amounts; /* unsigned */
    int bits;
} shift;

/* The input of the node that gives the value, if that is of this operator. Else NULL. */
static const pf_value *operand(const pf_value *value, const char *op_type, size_t slot)
{
    const pf_node *node = pf_value_producer(value);
    bool is_left = node && pf_attribute_is(node->proto, "direction", "", "LEFT");
    return pf_node_is(node, op_type) && !is_left ? pf_node_input(node, slot) : NULL;
}

static bool read_stored(const pf_value *value, pf_arena *scratch, pf_constant *stored)
{
    return value && pf_constant_of(value, MAX_STORED_AMOUNTS, scratch, stored);
}

/* Whether it has just the bits that the shift frees. */
static bool is_mask_of(const pf_value *mask, const shift *job, pf_arena *scratch)
{
    const uint64_t ones = UINT64_MAX >> (64 - job->bits);
    const pf_value *kept = operand(mask, "BitwiseNot", 0);
    pf_constant cells, amounts;
    if (kept)
        return operand(kept, "BitShift", 1) == job->amounts &&
               read_stored(operand(kept, "BitShift", 0), scratch, &cells) && cells.rank == 0 &&
               (uint64_t)pf_constant_int(&cells, 0) == ones;
    bool fits = read_stored(mask, scratch, &cells) &&
                read_stored(job->amounts, scratch, &amounts) && cells.rank == amounts.rank;
    for (size_t axis = 0; fits && axis < cells.rank; axis++)
        fits = cells.dims[axis] == amounts.dims[axis];
    for (size_t i = 0; fits && i < cells.count; i++) {
        uint64_t amount = (uint64_t)pf_constant_int(&amounts, i);
        fits = amount < (uint64_t)job->bits &&
               (uint64_t)pf_constant_int(&cells, i) == (ones & ~(ones >> amount));
    }
    return fits;
}

/* Where(x < 0, Cast(shifted | mask), Cast(shifted)) */
static bool read_shift(const pf_node *where, pf_arena *scratch, shift *job)
{
    const pf_value *filled = operand(where->inputs[1], "Cast", 0);
    const pf_value *shifted = operand(where->inputs[2], "Cast", 0);
    const pf_value *x = operand(where->inputs[0], "Less", 0);
    int32_t element = pf_value_element(where->outputs[0]);
    *job = (shift){x, operand(shifted, "BitShift", 1), element == PF_INT64 ? 64 : 32};
    double zero;
    return x && job->amounts && (element == PF_INT32 || element == PF_INT64) &&
           pf_value_element(x) == element &&
           pf_value_element(shifted) == (element == PF_INT64 ? PF_UINT64 : PF_UINT32) &&
           pf_value_scalar(operand(where->inputs[0], "Less", 1), scratch, &zero) && zero == 0 &&
           operand(operand(shifted, "BitShift", 0), "Cast", 0) == x &&
           operand(filled, "BitwiseOr", 0) == shifted &&
           is_mask_of(operand(filled, "BitwiseOr", 1), job, scratch);
}

/* The type cannot hold the highest power of 2, so each half of the amount gets a division. */
static const char *divisors(pf_mending *mending, const shift *job, const char *amounts, int half)
{
    int64_t powers[64];
    for (int amount = 0; amount < job->bits; amount++)
        powers[amount] = INT64_C(1) << (amount + half) / 2;
    pf_patch *patch = mending->patch;
    const char *table = pf_patch_tensor(
        patch, "powers",
        pf_tensor_of_ints(patch->arena, mending->element, PF_INTS(job->bits), powers));
    return PF_BUILD(patch, "Gather", "divisors", table, amounts);
}

static const char *remainder_of(pf_patch *patch, const char *x, const char *quotient,
                                const char *divisor)
{
    return PF_BUILD(patch, "Sub", "left", x, PF_BUILD(patch, "Mul", "taken", quotient, divisor));
}

/* The remainder is divided again, since some runtimes round the first quotient to a float. */
static const char *divide_down(pf_mending *mending, const char *x, const char *divisor)
{
    pf_patch *patch = mending->patch;
    const char *rough = PF_BUILD(patch, "Div", "rough", x, divisor);
    const char *left = remainder_of(patch, x, rough, divisor);
    const char *quotient =
        PF_BUILD(patch, "Add", "quotient", rough, PF_BUILD(patch, "Div", "more", left, divisor));
    const char *excess =
        pf_mend_by(mending, "Min", "excess", remainder_of(patch, x, quotient, divisor), 0);
    return PF_BUILD(patch, "Add", "floor", quotient,
                    pf_mend_by(mending, "Max", "step", excess, -1));
}

static bool write_shift(pf_mending *mending)
{
    shift job;
    if (!read_shift(mending->node, mending->patch->scratch, &job))
        return false;
    mending->element = pf_value_element(job.x);
    const pf_value *given = operand(job.amounts, "Cast", 0);
    bool is_signed = pf_value_element(given) == mending->element;
    const char *amounts =
        is_signed ? given->name : pf_mend_converted(mending, job.amounts, mending->element);
    const char *y = job.x->name;
    for (int half = 0; half < 2; half++)
        y = divide_down(mending, y, divisors(mending, &job, amounts, half));
    return pf_mend_finish(mending, y);
}

const pf_mend pf_signed_shift_mend = {
    .op_types = "Where",
    .name = "signed-shift",
    .writes = "divisions by powers of 2 that round down",
    .write = write_shift,
    .only_as_cure = true, /* it needs a runtime whose Add, Sub and Mul of integers are exact */
    .examples = "18 (int32[4,N] x) => (int32[4,N] y) <int32 zero = {0}, uint32 n = {2}, "
                "uint32 mask = {3221225472}> { c = Less (x, zero) u = Cast <to = 12> (x) "
                "s = BitShift <direction = \"RIGHT\"> (u, n) f = BitwiseOr (s, mask) "
                "a = Cast <to = 6> (f) b = Cast <to = 6> (s) y = Where (c, a, b) }\n",
};
