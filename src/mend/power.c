/* Pow of a base and an exponent of two types, computed in one that holds both. */
#include "mend/parts.h"

static bool write_power(pf_mending *mending)
{
    int32_t base = mending->element, exponent = pf_value_element(mending->node->inputs[1]);
    if (!mending->written || exponent == PF_UNDEFINED || base == PF_UNDEFINED)
        return false;
    if (base == PF_INT64)
        return pf_mend_refuse(mending, "no real type holds every power of an int64");
    bool is_wide = base == PF_DOUBLE || base == PF_INT32 || exponent == PF_DOUBLE;
    int32_t common = is_wide ? PF_DOUBLE : PF_FLOAT;
    if (base == exponent && base == common)
        return false;
    const char *inputs[] = {pf_mend_retype(mending, pf_mend_input(mending, 0), common),
                            pf_mend_input(mending, 1)};
    if (exponent != common)
        inputs[1] = pf_build_cast(mending->patch, "exponent", inputs[1], common);
    const char *y = pf_mend_copy(mending, inputs, 2)->output[0];
    /* The result may be just below the whole number, which the Cast would cut off. */
    if (!pf_element_is_real(base) && !pf_element_is_real(exponent))
        y = PF_BUILD(mending->patch, "Round", "whole", y);
    return pf_mend_finish(mending, pf_mend_retype(mending, y, base));
}

const pf_mend pf_power_mend = {
    .op_types = "Pow",
    .name = "power",
    .writes = "Pow of one type",
    .write = write_power,
    .examples = "12 (float[4,8] x) => (float[4,8] y) <int64 e = {3}> { y = Pow (x, e) }\n"
                "12 (int32[4,8] x) => (int32[4,8] y) <int32 e = {3}> { y = Pow (x, e) }\n",
};
