/* An InstanceNormalization treats each channel of each sample alike, so a batch is one sample with
 * more channels. */
#include "base/checked.h"
#include "mend/parts.h"
#include "shape/type.h"

enum {
    MAX_INSTANCES = 1 << 20
};

/* A constant with a number for each channel, once for each sample. NULL if it is no such one. */
static const char *repeat(pf_mending *mending, size_t slot, const char *role, int64_t instances)
{
    pf_patch *patch = mending->patch;
    pf_constant own;
    if (!pf_constant_of(pf_node_input(mending->node, slot), MAX_INSTANCES, patch->scratch, &own) ||
        (int64_t)own.count != pf_value_size(mending->node->inputs[0], 1))
        return NULL;
    double *values = PF_NEW_ARRAY(patch->scratch, double, (size_t)instances);
    for (size_t i = 0; i < (size_t)instances; i++)
        values[i] = pf_constant_real(&own, i % own.count);
    return pf_patch_tensor(
        patch, role, pf_tensor_of_reals(patch->arena, own.element, PF_INTS(instances), values));
}

static bool write_one_batch(pf_mending *mending)
{
    const pf_value *x = mending->node->inputs[0];
    int64_t rank = pf_value_rank(x), instances;
    /* The zeros copy the other sizes. */
    const int64_t shape[PF_MAX_RANK] = {pf_value_size(x, 0), pf_value_size(x, 1)};
    if (!mending->written || rank < 3 || shape[0] < 2 || shape[1] < 1 ||
        !pf_mul(shape[0], shape[1], &instances) || instances > MAX_INSTANCES)
        return false;
    const int64_t merged[PF_MAX_RANK] = {1, instances};
    const char *inputs[3];
    inputs[0] =
        pf_build_reshape(mending->patch, "merged", x->name, (pf_ints){merged, (size_t)rank});
    inputs[1] = repeat(mending, 1, "scale", instances);
    inputs[2] = repeat(mending, 2, "bias", instances);
    if (!inputs[1] || !inputs[2])
        return pf_mend_refuse(mending, "its scale and bias are not constants");
    const char *y = pf_mend_copy(mending, inputs, PF_COUNT(inputs))->output[0];
    return pf_mend_finish(
        mending, pf_build_reshape(mending->patch, "Reshape", y, (pf_ints){shape, (size_t)rank}));
}

const pf_mend pf_one_batch_mend = {
    .op_types = "InstanceNormalization",
    .name = "one-batch",
    .writes = "the same with the batch among the channels",
    .write = write_one_batch,
    .examples = "13 (float[2,3,5] x) => (float[2,3,5] y) <float[3] g = {1, 2, 3}, "
                "float[3] b = {0, 1, -1}> { y = InstanceNormalization (x, g, b) }\n",
};
