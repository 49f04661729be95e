/* Attention by its definition: Softmax(Q K^T * scale + bias) V. The numbers of heads must be
 * static, and nonpad_kv_seqlen may not stand beside a causal mask or a window. */
#include <math.h>

#include "mend/parts.h"
#include "op/empty.h"
#include "shape/type.h"

enum {
    QUERY,
    KEY,
    VALUE,
    MASK,
    PAST_KEY,
    PAST_VALUE,
    VALID_KEYS,
};

enum {
    SCORES = 3, /* the output that shows one stage of them */
    MAX_HEADS = 1 << 16,
    OPSET_SHORT_MASK = 24,
};

typedef struct attention {
    pf_mending *mending;
    pf_patch *patch;
    const pf_node *node;
    bool is_packed; /* heads share an axis with their features */
    int64_t heads, shared_heads;
    const char *query, *key; /* as batch, head, position, feature */
} attention;

static const char *unpacked(const attention *job, size_t slot, int64_t heads)
{
    const char *x = pf_mend_input(job->mending, slot);
    if (!job->is_packed)
        return x;
    const pf_ints sizes = pf_sizes_of(job->node->inputs[slot], job->patch->arena);
    x = pf_build_regroup(job->patch, "split_heads", x, sizes, 2, heads);
    return pf_build_transpose(job->patch, "heads_first", x, PF_INTS(0, 2, 1, 3));
}

static const char *packed(const attention *job, const char *y)
{
    const pf_value *query = job->node->inputs[QUERY];
    int64_t features = pf_value_size(job->node->inputs[VALUE], 2) / job->shared_heads;
    const pf_ints sizes =
        PF_INTS(pf_value_size(query, 0), pf_value_size(query, 1), job->heads, features);
    y = pf_build_transpose(job->patch, "heads_last", y, PF_INTS(0, 2, 1, 3));
    return pf_build_regroup(job->patch, "joined_heads", y, sizes, 2, 0);
}

/* Keys or values: the past ones too, and a head of them for each head of the query. */
static const char *memory(const attention *job, size_t slot, size_t past_slot)
{
    const char *x = unpacked(job, slot, job->shared_heads);
    const char *past = pf_mend_input(job->mending, past_slot);
    if (past)
        x = PF_BUILD_ON_AXIS(job->patch, "Concat", "present", 2, past, x);
    if (pf_value_is_used(pf_node_output(job->node, slot))) {
        pf_mend_output(job->mending, slot, x);
        x = job->node->outputs[slot]->name;
    }
    if (job->heads == job->shared_heads)
        return x;
    int64_t *sources = PF_NEW_ARRAY(job->patch->arena, int64_t, (size_t)job->heads);
    for (int64_t i = 0; i < job->heads; i++)
        sources[i] = i / (job->heads / job->shared_heads);
    const char *indices = pf_patch_ints(job->patch, "groups", sources, (size_t)job->heads);
    return PF_BUILD_ON_AXIS(job->patch, "Gather", "repeated", 1, x, indices);
}

static const char *add_to(const attention *job, const char *bias, const char *more)
{
    return bias ? PF_BUILD(job->patch, "Add", "bias", bias, more) : more;
}

static const char *bias_of(const attention *job, const char *is_allowed)
{
    const char *open = pf_mend_number(job->mending, "open", 0);
    const char *shut = pf_mend_number(job->mending, "shut", -INFINITY);
    return PF_BUILD(job->patch, "Where", "mask", is_allowed, open, shut);
}

/* A mask may end before the keys do, and then shuts out the rest. */
static const char *lengthen(const attention *job, const char *mask)
{
    pf_mending *mending = job->mending;
    int64_t rank = pf_value_rank(job->node->inputs[MASK]);
    if (rank < 1) {
        pf_mend_refuse(mending, "the rank of its mask is unknown");
        return mask;
    }
    const pf_type *keys = job->node->inputs[KEY]->type;
    pf_dim length = job->node->inputs[MASK]->type->dims[rank - 1];
    if (!pf_node_input(job->node, PAST_KEY) && pf_dim_equal(length, keys->dims[keys->rank - 2]))
        return mask;
    const char *total = pf_mend_size(mending, job->key, 2);
    const char *given = pf_mend_size(mending, mask, rank - 1);
    const char *missing = PF_BUILD(job->patch, "Sub", "missing", total, given);
    int64_t last[2 * PF_MAX_RANK] = {0};
    last[2 * rank - 1] = 1;
    const char *pads = pf_patch_ints(job->patch, "last", last, (size_t)(2 * rank));
    pads = PF_BUILD(job->patch, "Mul", "pads", pads, missing);
    const char *shut = pf_mend_number(mending, "shut", -INFINITY);
    return PF_BUILD(job->patch, "Pad", "lengthened", mask, pads, shut);
}

static const char *given_bias(const attention *job)
{
    const char *mask = pf_mend_input(job->mending, MASK);
    if (!mask)
        return NULL;
    int32_t element = pf_value_element(job->node->inputs[MASK]);
    if (element == PF_BOOL)
        mask = bias_of(job, mask);
    else if (element != job->mending->element)
        pf_mend_refuse(job->mending, "its mask is neither boolean nor of the query's type");
    return job->node->scope->opset >= OPSET_SHORT_MASK ? lengthen(job, mask) : mask;
}

/* Adds what the causal rule and the windows shut out. */
static const char *add_band(const attention *job, const char *bias)
{
    pf_mending *mending = job->mending;
    int64_t left = pf_attribute_int(job->node->proto, "left_window_size", -1);
    int64_t right = pf_attribute_int(job->node->proto, "right_window_size", -1);
    right = pf_read_int(job->node, "is_causal") ? 0 : right;
    if (left < 0 && right < 0)
        return bias;
    if (pf_node_input(job->node, VALID_KEYS))
        pf_mend_refuse(mending, "ONNX's releases disagree on a causal mask with nonpad_kv_seqlen");
    const char *rows = pf_mend_size(mending, job->query, 2);
    const char *columns = pf_mend_size(mending, job->key, 2);
    const char *ahead = pf_mend_diagonals(mending, rows, columns);
    if (pf_node_input(job->node, PAST_KEY)) {
        const char *past = pf_mend_size(mending, pf_mend_input(mending, PAST_KEY), 2);
        ahead = PF_BUILD(job->patch, "Sub", "ahead", ahead, past);
    }
    if (right >= 0 && right < INT64_MAX) {
        const char *is_near = pf_mend_by_int(mending, "Less", "right", ahead, right + 1);
        bias = add_to(job, bias, bias_of(job, is_near));
    }
    if (left >= 0) {
        const char *is_near = pf_mend_by_int(mending, "Greater", "left", ahead, -left - 1);
        bias = add_to(job, bias, bias_of(job, is_near));
    }
    return bias;
}

static const char *add_padding(const attention *job, const char *bias)
{
    const char *counts = pf_mend_input(job->mending, VALID_KEYS);
    if (!counts)
        return bias;
    counts = pf_build_reshape(job->patch, "counts", counts, PF_INTS(-1, 1, 1, 1));
    const char *keys = pf_mend_range(job->mending, pf_mend_size(job->mending, job->key, 2));
    return add_to(job, bias, bias_of(job, PF_BUILD(job->patch, "Less", "valid", keys, counts)));
}

static const char *weigh(const attention *job, const char *scores, const char *bias)
{
    pf_mending *mending = job->mending;
    int32_t element = mending->element;
    int64_t precision = pf_attribute_int(job->node->proto, "softmax_precision", element);
    scores = pf_mend_retype(mending, scores, (int32_t)precision);
    const char *weights = PF_BUILD_ON_AXIS(job->patch, "Softmax", "Softmax", 3, scores);
    weights = pf_mend_retype(mending, weights, element);
    /* A query to which every key is shut gives zeros. The causal rule alone leaves it one. */
    if (!pf_node_input(job->node, MASK) && !pf_node_input(job->node, VALID_KEYS) &&
        pf_attribute_int(job->node->proto, "left_window_size", -1) < 0)
        return weights;
    const char *best = pf_build_axes(job->patch, "ReduceMax", "best", bias, PF_INTS(-1))->output[0];
    const char *is_shut = pf_mend_by(mending, "Less", "is_shut", best, pf_element_lowest(element));
    const char *zero = pf_mend_number(mending, "zero", 0);
    return PF_BUILD(job->patch, "Where", "weights", is_shut, zero, weights);
}

static const char *cap(const attention *job, const char *scores)
{
    float limit = pf_read_float(job->node, "softcap");
    if (limit <= 0)
        return scores;
    scores = pf_mend_by(job->mending, "Div", "uncapped", scores, limit);
    scores = PF_BUILD(job->patch, "Tanh", "Tanh", scores);
    return pf_mend_by(job->mending, "Mul", "capped", scores, limit);
}

static bool read_heads(attention *job, double *scale)
{
    const pf_node *node = job->node;
    int64_t rank = pf_value_rank(node->inputs[QUERY]);
    if ((rank != 3 && rank != 4) || pf_value_rank(node->inputs[KEY]) != rank)
        return pf_mend_refuse(job->mending, "the rank of its query or its key is unknown");
    job->is_packed = rank == 3;
    job->heads =
        job->is_packed ? pf_read_int(node, "q_num_heads") : pf_value_size(node->inputs[QUERY], 1);
    job->shared_heads =
        job->is_packed ? pf_read_int(node, "kv_num_heads") : pf_value_size(node->inputs[KEY], 1);
    if (job->shared_heads < 1 || job->heads < 1 || job->heads > MAX_HEADS ||
        job->heads % job->shared_heads)
        return pf_mend_refuse(job->mending, "its numbers of heads are unknown or invalid");
    int64_t features = pf_value_size(node->inputs[QUERY], (size_t)rank - 1);
    features /= job->is_packed ? job->heads : 1;
    *scale = features > 0 ? 1 / sqrt((double)features) : -1;
    pf_read_number(node, "scale", job->patch->arena, scale);
    return *scale >= 0 || pf_mend_refuse(job->mending, "its scale is unknown or negative");
}

static bool write_attention(pf_mending *mending)
{
    pf_patch *patch = mending->patch;
    attention job = {.mending = mending, .patch = patch, .node = mending->node};
    double scale;
    if (!read_heads(&job, &scale))
        return false;
    job.query = unpacked(&job, QUERY, job.heads);
    job.key = memory(&job, KEY, PAST_KEY);
    const char *value = memory(&job, VALUE, PAST_VALUE);
    const char *bias = add_padding(&job, add_band(&job, given_bias(&job)));

    /* Each factor takes the root of the scale, so that their product does not overflow. */
    const char *query = pf_mend_by(mending, "Mul", "query", job.query, sqrt(scale));
    const char *key = pf_build_transpose(patch, "key_columns", job.key, PF_INTS(0, 1, 3, 2));
    key = pf_mend_by(mending, "Mul", "key", key, sqrt(scale));
    const char *stages[4];
    stages[0] = PF_BUILD(patch, "MatMul", "scores", query, key);
    stages[1] = cap(&job, stages[0]);
    stages[2] = bias ? PF_BUILD(patch, "Add", "biased", stages[1], bias) : stages[1];
    stages[3] = weigh(&job, stages[2], bias);
    const char *y = PF_BUILD(patch, "MatMul", "attended", stages[3], value);
    y = job.is_packed ? packed(&job, y) : y;
    uint64_t shown = (uint64_t)pf_read_int(job.node, "qk_matmul_output_mode");
    if (shown >= PF_COUNT(stages))
        return pf_mend_refuse(mending, "its qk_matmul_output_mode is invalid");
    if (pf_value_is_used(pf_node_output(job.node, SCORES)))
        pf_mend_output(mending, SCORES, stages[shown]);
    return pf_mend_finish(mending, y);
}

const pf_mend pf_attention_mend = {
    .op_types = "Attention",
    .name = "attention",
    .writes = "MatMul, Softmax and MatMul",
    .write = write_attention,
    .examples =
        "23 (float[1,4,N,8] q, float[1,2,N,8] k, float[1,2,N,6] v) => (float[1,4,N,6] y) "
        "{ y = Attention <is_causal = 1> (q, k, v) }\n"
        "23 (float[1,2,3,8] q) => (float[1,2,3,8] y) { y = Attention <softcap = 2.0> (q, q, q) }\n"
        "23 (float[2,3,16] q, float[2,9,16] k, float[2,9,16] v, bool[3,9] m) => (float[2,3,16] y) "
        "{ y = Attention <q_num_heads = 2, kv_num_heads = 2> (q, k, v, m) }\n"
        "24 (float[2,2,3,8] q, float[2,2,6,8] k, float[2,1,3,5] m) => (float[2,2,3,8] y) "
        "<int64[2] n = {2, 5}> { y = Attention <scale = 0.1> (q, k, k, m, , , n) }\n",
};
