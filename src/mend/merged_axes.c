/* A reduction with each run of axes that it treats alike merged into one, for kernels that lose
 * their way among many. */
#include "base/checked.h"
#include "mend/parts.h"
#include "shape/step.h"

/* With -1 for the size that is dynamic. False if there are several, or there is no cell. */
static bool read_shape(const pf_value *value, int64_t *shape)
{
    size_t dynamic = 0;
    for (size_t axis = 0; (int64_t)axis < pf_value_rank(value); axis++) {
        shape[axis] = pf_value_size(value, axis);
        if (shape[axis] == 0)
            return false;
        dynamic += shape[axis] < 0;
        shape[axis] = pf_max(shape[axis], -1);
    }
    return pf_value_rank(value) != PF_UNKNOWN && dynamic <= 1;
}

typedef struct runs {
    int64_t sizes[PF_MAX_RANK], reduced[PF_MAX_RANK];
    size_t count, reduced_count;
} runs;

static bool find_runs(const int64_t *shape, size_t rank, pf_ints axes, runs *found)
{
    for (size_t axis = 0; axis < rank; axis++) {
        bool is_reduced = pf_lists_axis(axes, axis, rank);
        if (axis == 0 || is_reduced != pf_lists_axis(axes, axis - 1, rank)) {
            if (is_reduced)
                found->reduced[found->reduced_count++] = (int64_t)found->count;
            found->sizes[found->count++] = 1;
        }
        int64_t *size = &found->sizes[found->count - 1];
        if (!pf_mul(*size, shape[axis], size))
            return false;
        *size = pf_max(*size, -1);
    }
    return found->count < rank && found->count > 1;
}

static bool write_merged(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_value *input = mending->node->inputs[0], *output = mending->node->outputs[0];
    int64_t before[PF_MAX_RANK] = {0}, after[PF_MAX_RANK] = {0};
    pf_ints axes;
    runs merged = {0};
    if (!mending->written || pf_value_rank(input) > PF_MAX_RANK ||
        !pf_read_ints(mending->node, "axes", patch->arena, &axes) || !read_shape(input, before) ||
        !read_shape(output, after) ||
        !find_runs(before, (size_t)pf_value_rank(input), axes, &merged))
        return false;
    const char *op_type = mending->node->proto->op_type;
    const char *y =
        pf_build_reshape(patch, "merged", input->name, (pf_ints){merged.sizes, merged.count});
    y = pf_build_axes(patch, op_type, op_type, y, (pf_ints){merged.reduced, merged.reduced_count})
            ->output[0];
    y = pf_build_reshape(patch, "Reshape", y, (pf_ints){after, (size_t)pf_value_rank(output)});
    return pf_mend_finish(mending, y);
}

const pf_mend pf_merged_axes_mend = {
    .op_types = "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin "
                "ReduceProd ReduceSum ReduceSumSquare",
    .name = "merged-axes",
    .writes = "the same over merged axes, between two Reshapes",
    .write = write_merged,
    .examples = "13 (float[N,4,3,5] x) => (float[N,1,1,1] y) "
                "{ y = ReduceMean <axes = [1, 2, 3]> (x) }\n"
                "18 (float[2,4,3,2,5] x) => (float[2,3] y) <int64[3] a = {1, -2, -1}> "
                "{ y = ReduceMax <keepdims = 0> (x, a) }\n",
};
