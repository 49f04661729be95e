/* Where the traced size divides, dynamo writes an adaptive pool as a plain one, even on a dynamic
 * axis. The metadata names the layer but not its output size, which must be found elsewhere. */
#include <math.h>

#include "base/checked.h"
#include "recognise/adaptive.h"
#include "recognise/fx.h"
#include "recognise/source.h"
#include "shape/infer.h"
#include "shape/type.h"

enum {
    OPEN = -1,     /* in the place of a number of windows */
    MAX_STEPS = 8, /* how far the search for a Linear layer goes */
    MAX_SIBLINGS = 64,
};

/* Whether the node is the one that the metadata describes, and its windows are plain. */
static bool has_traced_kernel(const pf_search *search, const pf_node *node, const pf_intent *intent)
{
    const char *call = intent->ceil_mode ? NULL : pf_fx_call(node);
    pf_ints kernel;
    if (!call || intent->kind == PF_LP || pf_intent_has_pads(intent) ||
        pf_intent_is_dilated(intent) || !pf_value_is_used(pf_node_output(node, 0)) ||
        !pf_fx_ints(call, 1, "kernel_size", search->scratch, &kernel) ||
        kernel.count != intent->rank)
        return false;
    for (size_t i = 0; i < intent->rank; i++)
        if (intent->axes[i].kernel != kernel.items[i])
            return false;
    return true;
}

static bool is_baked_kernel(const pf_search *search, const pf_node *node, const pf_intent *intent)
{
    for (size_t i = 0; i < intent->rank; i++)
        if (intent->axes[i].stride != intent->axes[i].kernel)
            return false;
    return has_traced_kernel(search, node, intent) &&
           pf_source_is_adaptive(node, intent->kind, search->scratch);
}

/* F.avg_pool2d(x, x.shape[2:]) is an adaptive pool to one cell in all but name. */
static bool count_as_global(const pf_search *search, const pf_pool *pool, int64_t *counts)
{
    for (size_t i = 0; i < pool->intent.rank; i++) {
        int64_t size = pf_adaptive_size(pool, i);
        if (size != PF_DYNAMIC && size != pool->intent.axes[i].kernel)
            return false;
        counts[i] = 1;
    }
    int64_t divisor;
    return has_traced_kernel(search, pool->node, &pool->intent) &&
           !pf_read_divisor_override(search, pool, &divisor) &&
           pf_source_of_kernel(pool, search->scratch) == PF_KERNEL_WHOLE_INPUT;
}

/* False if a static size contradicts the metadata. */
static bool count_static_axes(const pf_pool *pool, int64_t *counts)
{
    for (size_t i = 0; i < pool->intent.rank; i++) {
        int64_t size = pf_adaptive_size(pool, i), kernel = pool->intent.axes[i].kernel;
        counts[i] = size == PF_DYNAMIC ? OPEN : size / kernel;
        if (size != PF_DYNAMIC && (size % kernel != 0 || counts[i] > PF_MAX_EXTENT))
            return false;
    }
    return true;
}

static bool count_by_source(const pf_search *search, const pf_pool *pool, int64_t *counts)
{
    const pf_intent *intent = &pool->intent;
    int64_t said[PF_MAX_AXES];
    if (!pf_source_output_size(pool->node, intent->kind, intent->rank, search->scratch, said))
        return false;
    for (size_t i = 0; i < intent->rank; i++)
        if (said[i] == 0 ? intent->axes[i].kernel != 1 : counts[i] != OPEN && counts[i] != said[i])
            return false;
    memcpy(counts, said, intent->rank * sizeof *said);
    return true;
}

/* A number that the output is declared with outlasts a tool that overwrites the input. */
static void count_by_declaration(const pf_pool *pool, int64_t *counts)
{
    const pf_value *output = pool->output;
    const Onnx__TensorShapeProto *shape =
        pf_declared_shape(output->as_output ? output->as_output : output->as_info);
    size_t rank = pool->intent.rank;
    for (size_t i = 0; shape && shape->n_dim == rank + 2 && i < rank; i++) {
        int64_t size;
        if (counts[i] == OPEN && pf_declared_size(shape->dim[i + 2], &size) && size > 0 &&
            size <= PF_MAX_EXTENT)
            counts[i] = size;
    }
}

static int64_t linear_features(const pf_node *node, const pf_value *input)
{
    bool is_linear = pf_node_is(node, "Gemm") || pf_node_is(node, "MatMul");
    const pf_value *weights = is_linear ? pf_node_input(node, 1) : NULL;
    if (pf_value_rank(weights) != 2 || pf_node_input(node, 0) != input ||
        pf_attribute_int(node->proto, "transA", 0) != 0)
        return 0;
    return pf_value_size(weights, pf_attribute_int(node->proto, "transB", 0) != 0);
}

/* Whether the node keeps each sample of the batch apart, as a row. */
static bool flattens(const pf_search *search, const pf_node *node, const pf_value *input)
{
    if (pf_node_is(node, "Flatten"))
        return pf_attribute_int(node->proto, "axis", 1) == 1;
    const pf_value *output = pf_node_output(node, 0);
    if (!pf_node_is(node, "Reshape") || pf_value_rank(output) != 2 || pf_value_rank(input) < 2)
        return false;
    pf_ints shape;
    return pf_dim_equal(output->type->dims[0], input->type->dims[0]) ||
           (pf_value_ints(pf_node_input(node, 1), search->scratch, &shape) && shape.count == 2 &&
            shape.items[0] == -1);
}

/* The cells of one output plane, if a Linear layer fixes them. Else 0. */
static int64_t area_by_use(const pf_search *search, const pf_pool *pool)
{
    int64_t channels = pf_value_size(pool->input, 1);
    const pf_value *value = pool->output;
    bool is_flat = false;
    for (int step = 0; channels > 0 && step < MAX_STEPS; step++) {
        const pf_node *user = NULL;
        for (size_t i = 0; value && !user && i < value->users.count; i++)
            if (!pf_node_is(value->users.items[i], "Shape"))
                user = value->users.items[i];
        if (!user || pf_node_input(user, 0) != value)
            break;
        int64_t features = is_flat ? linear_features(user, value) : 0;
        if (features > 0)
            return features % channels == 0 && features <= PF_MAX_EXTENT ? features / channels : 0;
        if (flattens(search, user, value))
            is_flat = true;
        else if (!pf_node_is(user, "Relu") && !pf_node_is(user, "Dropout") &&
                 !pf_node_is(user, "Identity") && !pf_node_is(user, "Cast") &&
                 !pf_node_is(user, "Squeeze"))
            break;
        value = pf_node_output(user, 0);
    }
    return 0;
}

static size_t count_open(const int64_t *counts, size_t rank)
{
    size_t open = 0;
    for (size_t i = 0; i < rank; i++)
        open += counts[i] == OPEN;
    return open;
}

static void fill_open(int64_t *counts, size_t rank, int64_t count)
{
    for (size_t i = 0; i < rank; i++)
        counts[i] = counts[i] == OPEN ? count : counts[i];
}

/* The product of the open counts, or 0. */
static int64_t open_area(const pf_search *search, const pf_pool *pool, const int64_t *counts)
{
    int64_t area = area_by_use(search, pool);
    for (size_t i = 0; i < pool->intent.rank; i++)
        if (counts[i] != OPEN)
            area = area % counts[i] == 0 ? area / counts[i] : 0;
    return area;
}

/* Shares the area out as evenly as it goes, the smaller numbers first. */
static void guess_by_area(int64_t *counts, size_t rank, int64_t area)
{
    for (size_t i = 0; i < rank; i++) {
        if (counts[i] != OPEN)
            continue;
        int64_t side = llround(pow((double)area, 1 / (double)count_open(counts, rank)));
        while (area % side != 0)
            side--;
        counts[i] = side;
        area /= side;
    }
}

static int64_t greatest_common_divisor(int64_t left, int64_t right)
{
    return right == 0 ? left : greatest_common_divisor(right, left % right);
}

/* The traced size that the baked kernels on this input imply, as in a pyramid: their least common
 * multiple. 0 if that is one of them, since every multiple of it then fits as well. */
static int64_t size_by_siblings(const pf_search *search, const pf_pool *pool, size_t axis)
{
    const pf_nodes *users = &pool->input->users;
    int64_t size = pool->intent.axes[axis].kernel, largest = size;
    for (size_t i = 0; i < users->count && i < MAX_SIBLINGS && size <= PF_MAX_EXTENT; i++) {
        pf_pool sibling = {.node = users->items[i], .input = pool->input};
        pf_error unused;
        if (pf_operator_of(sibling.node->proto) == PF_OP_NONE ||
            pf_intent_read(sibling.node->proto, &sibling.intent, &unused) != PF_READ ||
            sibling.intent.rank != pool->intent.rank ||
            !is_baked_kernel(search, sibling.node, &sibling.intent))
            continue;
        int64_t kernel = sibling.intent.axes[axis].kernel, counts[PF_MAX_AXES];
        if (count_static_axes(&sibling, counts) && count_by_source(search, &sibling, counts) &&
            counts[axis] > 0)
            return pf_min(counts[axis] * kernel, PF_MAX_EXTENT);
        size *= kernel / pf_max(greatest_common_divisor(size, kernel), 1);
        largest = pf_max(largest, kernel);
    }
    return size == largest ? 0 : pf_min(size, PF_MAX_EXTENT);
}

/* The count of a static axis with the same kernel, as for a square image. Else 0. */
static int64_t count_of_twin_axis(const pf_intent *intent, const int64_t *counts, size_t axis)
{
    for (size_t i = 0; i < intent->rank; i++)
        if (counts[i] > 1 && intent->axes[i].kernel == intent->axes[axis].kernel)
            return counts[i];
    return 0;
}

/* A wrong count would spoil even the traced size, so a kernel alone is no ground for a guess. */
static bool guess_by_kernels(const pf_search *search, const pf_pool *pool, int64_t *counts)
{
    const pf_intent *intent = &pool->intent;
    bool pools_some = false;
    for (size_t i = 0; i < intent->rank; i++)
        pools_some = pools_some || intent->axes[i].kernel > 1;
    for (size_t i = 0; i < intent->rank; i++) {
        if (counts[i] != OPEN)
            continue;
        int64_t kernel = intent->axes[i].kernel;
        counts[i] = size_by_siblings(search, pool, i) / kernel;
        if (counts[i] == 0)
            counts[i] = count_of_twin_axis(intent, counts, i);
        if (counts[i] == 0 && (kernel > 1 || !pools_some))
            return false;
    }
    /* Beside another count, a kernel of 1 is PyTorch's None. */
    for (size_t i = 0; intent->rank == 2 && i < 2; i++)
        if (intent->axes[i].kernel == 1 && intent->axes[1 - i].kernel > 1 &&
            counts[i] != counts[1 - i] && pf_adaptive_size(pool, i) == PF_DYNAMIC)
            counts[i] = 0;
    return true;
}

static const char *counts_text(const int64_t *counts, size_t rank, pf_arena *arena)
{
    pf_text text = {.arena = arena};
    for (size_t i = 0; i < rank; i++) {
        pf_text_add(&text, i > 0 ? ", " : "(");
        if (counts[i] == 0)
            pf_text_add(&text, "None");
        else
            pf_text_add_ints(&text, &counts[i], 1, "");
    }
    pf_text_add(&text, ")");
    return text.bytes;
}

/* Settles the open counts, or guesses them. False if the site must stay as the file has it. */
static bool count_open_axes(const pf_search *search, pf_site *site, int64_t *counts)
{
    static const char fault[] = "this adaptive pool has the kernel of the traced size baked in, "
                                "and the file does not give its output size";
    const pf_pool *pool = &site->pool;
    size_t rank = pool->intent.rank;
    int64_t area = open_area(search, pool, counts);
    if (area > 0 && count_open(counts, rank) == 1) {
        fill_open(counts, rank, area);
        return true;
    }
    site->certain = true;
    if (area > 0) {
        guess_by_area(counts, rank, area);
    } else if (!guess_by_kernels(search, pool, counts)) {
        site->guess = fault;
        site->advice = "--traced-shape with the input's shape at the export settles this";
        return false;
    }
    site->guess = pf_format(search->arena, "%s; %s fits the %s", fault,
                            counts_text(counts, rank, search->scratch),
                            area > 0 ? "Linear layer after it" : "kernels on its input");
    site->advice = "--traced-shape with the input's shape at the export settles this, and --guess "
                   "acts on the guess";
    site->guessed = search->guess;
    return site->guessed;
}

static void make_adaptive(const pf_search *search, pf_site *site, const int64_t *counts,
                          bool is_stated)
{
    pf_pool *pool = &site->pool;
    pf_intent *intent = &pool->intent;
    intent->count_include_pad = false;
    intent->auto_pad = PF_PAD_EXPLICIT;
    bool is_wrong = false;
    for (size_t i = 0; i < intent->rank; i++) {
        intent->axes[i] = pf_adaptive_axis(counts[i]);
        is_wrong = is_wrong || (counts[i] > 0 && pf_adaptive_size(pool, i) == PF_DYNAMIC);
    }
    if (!is_stated)
        pf_adaptive_find_nones(pool);
    pf_adaptive_finish(search, site, is_wrong ? PF_FLAW_BAKED_SIZE : PF_FLAW_NONE,
                       is_wrong ? "this adaptive pool has the kernel of the traced size baked in"
                                : NULL);
}

bool pf_recognise_adaptive_kernel(const pf_search *search, pf_site *site)
{
    const pf_pool *pool = &site->pool;
    int64_t counts[PF_MAX_AXES];
    if (pf_operator_domain(pool->op))
        return false;
    if (count_as_global(search, pool, counts)) {
        make_adaptive(search, site, counts, true);
        return true;
    }
    if (!is_baked_kernel(search, pool->node, &pool->intent) || !count_static_axes(pool, counts))
        return false;
    bool is_stated = count_by_source(search, pool, counts);
    count_by_declaration(pool, counts);
    if (count_open(counts, pool->intent.rank) == 0 || count_open_axes(search, site, counts))
        make_adaptive(search, site, counts, is_stated);
    return true;
}
