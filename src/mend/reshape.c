/* A 0 in the shape of a Reshape without allowzero stands for the size of its input on that axis. */
#include "mend/parts.h"
#include "op/empty.h"
#include "shape/type.h"

/* The sizes of the input, and those that it is to get. */
typedef struct shapes {
    const pf_type *from;
    pf_dim to[PF_MAX_RANK];
    size_t rank; /* 0 if the new sizes are unknown */
} shapes;

static shapes read_shapes(const pf_node *node, pf_arena *arena)
{
    shapes read = {.from = node->inputs[0]->type ? node->inputs[0]->type : &pf_any_type};
    const pf_type *shape = node->inputs[1]->type ? node->inputs[1]->type : &pf_any_type;
    pf_ints numbers;
    bool is_constant = pf_value_ints(node->inputs[1], arena, &numbers);
    size_t rank = is_constant ? numbers.count : shape->items ? shape->count : 0;
    read.rank = rank <= PF_MAX_RANK ? rank : 0;
    for (size_t i = 0; i < read.rank; i++)
        read.to[i] = is_constant ? pf_number(numbers.items[i]) : shape->items[i];
    return read;
}

static bool has_cells(const pf_type *data)
{
    for (size_t i = 0; i < data->rank; i++)
        if (pf_dim_least(data->dims[i]) < 1)
            return false;
    return data->ranked;
}

/* Whether `multiple` is 0 whenever `size` is. */
static bool vanishes_with(pf_dim multiple, pf_dim size)
{
    const pf_factors needed = pf_dim_factors(size), present = pf_dim_factors(multiple);
    for (size_t i = 0; i < needed.count; i++) {
        bool is_shared = pf_dim_least(needed.items[i]) > 0;
        for (size_t j = 0; j < present.count; j++)
            is_shared |= pf_dim_equal(needed.items[i], present.items[j]);
        if (!is_shared)
            return false;
    }
    return needed.coefficient != 0 || present.coefficient == 0;
}

static bool zero_cannot_matter(const shapes *job)
{
    bool is_safe = job->rank > 0;
    for (size_t i = 0; i < job->rank; i++) {
        /* With allowzero, no 0 may stand beside a -1. */
        if (pf_dim_is(job->to[i], -1))
            return true;
        is_safe &= pf_dim_least(job->to[i]) > 0 ||
                   (i < job->from->rank && vanishes_with(job->from->dims[i], job->to[i]));
    }
    return is_safe || has_cells(job->from);
}

static bool is_positive(pf_dim size)
{
    return !size.term && size.offset > 0;
}

/* The only size that is not a positive number can be left to a -1. */
static const char *by_inference(pf_patch *patch, const char *data, const shapes *job)
{
    int64_t shape[PF_MAX_RANK];
    size_t open = 0;
    for (size_t i = 0; i < job->rank; i++) {
        shape[i] = is_positive(job->to[i]) ? job->to[i].offset : -1;
        open += shape[i] < 0;
    }
    return open == 1 ? pf_build_reshape(patch, "Reshape", data, (pf_ints){shape, job->rank}) : NULL;
}

/* If all dynamic sizes are the input's, in its order, axes of size 1 on both sides bring each to
 * where a 0 copies it. No cell is moved. */
static const char *by_alignment(pf_patch *patch, const char *data, const shapes *job)
{
    int64_t shape[2 * PF_MAX_RANK], added[PF_MAX_RANK], dropped[PF_MAX_RANK];
    size_t length = 0, add_count = 0, drop_count = 0, source = 0;
    for (size_t i = 0; i < job->rank; i++) {
        if (is_positive(job->to[i])) {
            shape[length++] = job->to[i].offset;
            continue;
        }
        while (source < job->from->rank && !pf_dim_equal(job->from->dims[source], job->to[i]))
            source++;
        if (source == job->from->rank)
            return NULL;
        for (; source + add_count < length; add_count++)
            added[add_count] = (int64_t)(source + add_count);
        for (; length < source + add_count; shape[length++] = 1)
            dropped[drop_count++] = (int64_t)length;
        shape[length++] = 0;
        source++;
    }
    if (length == 0)
        return NULL;
    if (add_count > 0)
        data = pf_build_axes(patch, "Unsqueeze", "aligned", data, (pf_ints){added, add_count})
                   ->output[0];
    data = pf_build_reshape(patch, "Reshape", data, (pf_ints){shape, length});
    if (drop_count == 0)
        return data;
    return pf_build_axes(patch, "Squeeze", "Squeeze", data, (pf_ints){dropped, drop_count})
        ->output[0];
}

static bool write_plain(pf_mending *mending, const char *data)
{
    Onnx__NodeProto *copy = pf_mend_copy(mending, &data, 1);
    pf_attribute_remove(mending->patch->arena, copy, "allowzero");
    return pf_mend_finish(mending, copy->output[0]);
}

static bool write_without_allowzero(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    const pf_node *node = mending->node;
    if (!mending->written || !pf_attribute_find(node->proto, "allowzero"))
        return false;
    const char *data = pf_mend_input(mending, 0);
    const shapes job = read_shapes(node, patch->arena);
    int64_t rank = pf_value_size(node->inputs[1], 0);
    if (!pf_read_int(node, "allowzero") || rank == 0 || zero_cannot_matter(&job))
        return write_plain(mending, data);
    const char *result = by_inference(patch, data, &job);
    result = result ? result : by_alignment(patch, data, &job);
    if (result)
        return pf_mend_finish(mending, result);
    if (rank < 1 || rank > PF_MAX_RANK)
        return pf_mend_refuse(mending, "its shape may hold a 0, and has an unknown length");
    return write_plain(
        mending, pf_build_matching_zeros(patch, data, pf_mend_input(mending, 1), (size_t)rank));
}

static bool write_copied_sizes(pf_mending *mending)
{
    const pf_node *node = mending->node;
    if (!pf_node_input(node, 0) || !pf_node_input(node, 1) || pf_value_is_constant(node->inputs[1]))
        return false;
    const shapes job = read_shapes(node, mending->patch->arena);
    int64_t shape[PF_MAX_RANK];
    for (size_t i = 0; i < job.rank; i++) {
        bool is_copied = i < job.from->rank && pf_dim_equal(job.to[i], job.from->dims[i]);
        if (!is_copied && (job.to[i].term || job.to[i].offset == 0))
            return false;
        shape[i] = is_copied ? 0 : job.to[i].offset;
    }
    return job.rank > 0 && pf_mend_finish(mending, pf_build_reshape(mending->patch, "Reshape",
                                                                    pf_mend_input(mending, 0),
                                                                    (pf_ints){shape, job.rank}));
}

const pf_mend pf_copied_sizes_mend = {
    .op_types = "Reshape",
    .name = "copied-sizes",
    .writes = "a Reshape that copies sizes from its input",
    .write = write_copied_sizes,
    .examples = "13 (float[N,2,3,4] x) => (float[N,2,12] y) <int64[1] first = {0}, "
                "int64[1] third = {2}, int64[1] rest = {-1}> { all = Shape (x) "
                "kept = Slice (all, first, third, first) sizes = Concat <axis = 0> (kept, rest) "
                "y = Reshape (x, sizes) }\n",
};

const pf_mend pf_reshape_mend = {
    .op_types = "Reshape",
    .name = "no-allowzero",
    .writes = "Reshape without allowzero",
    .write = write_without_allowzero,
    .examples = "14 (float[N,3,4] x) => (float[N,12] y) <int64[2] s = {-1, 12}> "
                "{ y = Reshape <allowzero = 1> (x, s) }\n"
                "14 (float[2,3] x) => (float[?,?] y) <float big = {99}> { none = Greater (x, big) "
                "cells = NonZero (none) real = Cast <to = 1> (cells) rows = Transpose (cells) "
                "s = Shape (rows) y = Reshape <allowzero = 1> (real, s) }\n",
};
