/* Cast between other pairs of types, and less often. `joined-casts` goes only past a Cast that
 * changes no value, and `unrounded` drops the others between real types. */
#include "mend/arithmetic.h"
#include "mend/range.h"

static int32_t destination(const pf_mending *mending)
{
    return (int32_t)pf_read_int(mending->node, "to");
}

static bool is_plain(const pf_mending *mending)
{
    return pf_element_size(mending->element) > 0 && pf_element_size(destination(mending)) > 0;
}

static bool cast_directly(pf_mending *mending, const pf_value *source)
{
    mending->element = pf_value_element(source);
    return pf_mend_finish(mending, pf_mend_retype(mending, source->name, destination(mending)));
}

static bool write_joined(pf_mending *mending)
{
    pf_arena *scratch = mending->patch->scratch;
    int32_t to = destination(mending);
    const pf_value *x = mending->node->inputs[0], *earlier = pf_before_exact_cast(x, scratch);
    if (!is_plain(mending))
        return false;
    /* Integers wrap where reals do not. */
    if (earlier &&
        (pf_element_is_real(to) || to == PF_BOOL || pf_value_fits(earlier, to, scratch) ||
         pf_element_is_real(pf_value_element(earlier)) == pf_element_is_real(mending->element)))
        return cast_directly(mending, earlier);
    return mending->element == to && cast_directly(mending, x);
}

const pf_mend pf_joined_casts_mend = {
    .op_types = "Cast",
    .name = "joined-casts",
    .writes = "one Cast or none, past a Cast that changes no value",
    .write = write_joined,
    .examples = "13 (float[4,8] x) => (float[4,8] y) "
                "{ d = Cast <to = 11> (x) y = Cast <to = 1> (d) }\n"
                "13 (bool[4,8] x) => (int32[4,8] y) <float one = {1}> { f = Cast <to = 1> (x) "
                "n = Sub (one, f) b = Cast <to = 9> (n) y = Cast <to = 6> (b) }\n",
};

static bool write_unrounded(pf_mending *mending)
{
    const pf_node *before = pf_maker_of(mending->node->inputs[0], mending->patch->scratch);
    return pf_node_is_among(before, "Cast") && pf_element_is_real(mending->element) &&
           pf_element_size(mending->element) < pf_element_size(destination(mending)) &&
           pf_element_is_real(destination(mending)) &&
           pf_value_element(before->inputs[0]) == destination(mending) &&
           cast_directly(mending, before->inputs[0]);
}

const pf_mend pf_unrounded_mend = {
    .op_types = "Cast",
    .name = "unrounded",
    .writes = "Identity, for the Casts to a narrower real type and back",
    .write = write_unrounded,
    .loses = "the rounding to that type",
    .examples = "13 (int8[4,8] x) => (float[4,8] y) { r = Cast <to = 1> (x) f = Round (r) "
                "h = Cast <to = 10> (f) y = Cast <to = 1> (h) }\n",
};

static bool cast_through(pf_mending *mending, int32_t between)
{
    const char *y = pf_mend_retype(mending, pf_mend_input(mending, 0), between);
    return pf_mend_finish(mending, pf_mend_retype(mending, y, destination(mending)));
}

static bool write_in_steps(pf_mending *mending)
{
    static const int32_t common[] = {PF_INT32, PF_FLOAT};
    int32_t to = destination(mending);
    for (size_t i = 0; is_plain(mending) && mending->element != to && i < PF_COUNT(common); i++)
        if (common[i] != mending->element && common[i] != to &&
            pf_value_fits(mending->node->inputs[0], common[i], mending->patch->scratch) &&
            (common[i] == PF_INT32 || pf_element_is_real(mending->element) ||
             pf_value_fits(mending->node->inputs[0], to, mending->patch->scratch)))
            return cast_through(mending, common[i]);
    return false;
}

const pf_mend pf_cast_in_steps_mend = {
    .op_types = "Cast",
    .name = "cast-in-steps",
    .writes = "two Casts, through int32 or float",
    .write = write_in_steps,
    .only_as_cure = true,
    .examples = "13 (bool[4,8] x) => (float[4,8] y) { y = Cast <to = 1> (x) }\n"
                "13 (float16[4,8] x) => (double[4,8] y) { y = Cast <to = 11> (x) }\n",
};

static bool write_through_int32(pf_mending *mending)
{
    int32_t from = mending->element, to = destination(mending);
    return is_plain(mending) && (from == PF_INT64) != (to == PF_INT64) && from != PF_INT32 &&
           to != PF_INT32 && cast_through(mending, PF_INT32);
}

const pf_mend pf_cast_through_int32_mend = {
    .op_types = "Cast",
    .name = "cast-through-int32",
    .writes = "two Casts, through int32",
    .write = write_through_int32,
    .loses = "integers beyond 2,147,483,647",
    .examples = "13 (int64[4,8] x) => (float[4,8] y) { y = Cast <to = 1> (x) }\n",
};

static bool write_by_logic(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const char *x = pf_mend_input(mending, 0);
    int32_t to = destination(mending);
    if (!is_plain(mending) || (mending->element == PF_BOOL) == (to == PF_BOOL))
        return false;
    if (to == PF_BOOL)
        return pf_mend_finish(
            mending, PF_BUILD(patch, "Not", "Not", pf_mend_by(mending, "Equal", "is_zero", x, 0)));
    const char *one = pf_patch_scalar(patch, "one", to, 1);
    return pf_mend_finish(
        mending, PF_BUILD(patch, "Where", "Where", x, one, pf_patch_scalar(patch, "zero", to, 0)));
}

const pf_mend pf_cast_by_logic_mend = {
    .op_types = "Cast",
    .name = "cast-by-logic",
    .writes = "a comparison with 0, or a Where of 1 and 0",
    .write = write_by_logic,
    .examples = "13 (int64[4,8] x) => (bool[4,8] y) { y = Cast <to = 9> (x) }\n"
                "11 (bool[4,8] x) => (float[4,8] y) { y = Cast <to = 1> (x) }\n",
};

static bool write_truncated(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const char *x = pf_mend_input(mending, 0);
    const pf_node *maker = pf_maker_of(mending->node->inputs[0], patch->scratch);
    if (!pf_element_is_real(mending->element) || !pf_element_is_integer(destination(mending)) ||
        !mending->written || pf_node_is_among(maker, "Ceil Floor Round"))
        return false;
    /* Floor comes last, so that a clause can tell that the cells are whole. */
    const char *y = PF_BUILD(patch, "Ceil", "raised", pf_mend_by(mending, "Min", "negative", x, 0));
    y = PF_BUILD(patch, "Floor", "truncated", PF_BUILD(patch, "Max", "inwards", x, y));
    return pf_mend_finish(mending, pf_mend_copy(mending, &y, 1)->output[0]);
}

const pf_mend pf_truncated_mend = {
    .op_types = "Cast",
    .name = "truncated",
    .writes = "the same of cells that are already rounded towards 0",
    .write = write_truncated,
    .examples = "13 (int32[4,8] x) => (int64[4,8] y) <float k = {0.7}> "
                "{ f = Cast <to = 1> (x) s = Mul (f, k) y = Cast <to = 7> (s) }\n",
};

static bool write_like(pf_mending *mending)
{
    if (!is_plain(mending))
        return false;
    const char *sample = pf_patch_scalar(mending->patch, "sample", destination(mending), 0);
    return pf_mend_finish(mending, PF_BUILD(mending->patch, "CastLike", "CastLike",
                                            pf_mend_input(mending, 0), sample));
}

const pf_mend pf_cast_by_sample_mend = {
    .op_types = "Cast",
    .name = "cast-by-sample",
    .writes = "CastLike",
    .write = write_like,
    .only_as_cure = true,
    .examples = "15 (int64[4,8] x) => (float[4,8] y) { y = Cast <to = 1> (x) }\n",
};
