/* Adaptive pools written with pooling operators. */
#include "form/adaptive.h"

#include "form/forms.h"

static const pf_axis untouched = {.kernel = 1, .stride = 1, .dilation = 1};

bool pf_draft_is_adaptive(const pf_draft *draft)
{
    const pf_pool *pool = draft->pool;
    const pf_intent *intent = &pool->intent;
    return pf_intent_is_adaptive(intent) && intent->kind != PF_LP && intent->divisor == 0 &&
           intent->auto_pad == PF_PAD_EXPLICIT && !pool->operand.channels_last &&
           !pf_draft_is_quantized(draft) && draft->patch.opset >= PF_OPSET_BROADCAST;
}

bool pf_axis_is_untouched(const pf_axis *axis)
{
    return axis->adaptive == 0 && axis->kernel == 1 && axis->stride == 1 && axis->pad_begin == 0 &&
           axis->pad_end == 0;
}

static bool is_half(int32_t element)
{
    return element == PF_FLOAT16 || element == PF_BFLOAT16;
}

static pf_stream cast(pf_draft *draft, pf_stream stream, const char *role, int32_t element)
{
    stream.name = pf_build_cast(&draft->patch, role, stream.name, element);
    stream.element = element;
    stream.after_zeros = false;
    return stream;
}

pf_stream pf_draft_widen(pf_draft *draft, pf_stream input)
{
    return is_half(input.element) ? cast(draft, input, "widened", PF_FLOAT) : input;
}

pf_stream pf_draft_narrow(pf_draft *draft, pf_stream result)
{
    int32_t element = draft->pool->operand.element;
    return result.element != element ? cast(draft, result, "narrowed", element) : result;
}

/* The pool of the strided axes, which leaves the adaptive ones as they are. */
static pf_intent strided_part(const pf_intent *intent)
{
    pf_intent part = *intent;
    for (size_t i = 0; i < part.rank; i++)
        part.axes[i].adaptive = 0;
    part.count_include_pad = part.count_include_pad && pf_intent_has_pads(&part);
    return part;
}

static pf_stream pool_unless_idle(pf_draft *draft, pf_stream input, const pf_intent *attributes)
{
    for (size_t i = 0; i < attributes->rank; i++)
        if (!pf_axis_is_untouched(&attributes->axes[i]))
            return pf_draft_extra_pool(draft, input, "strided", attributes);
    return input;
}

pf_stream pf_draft_strided_axes(pf_draft *draft, pf_stream input)
{
    const pf_intent attributes = strided_part(&draft->pool->intent);
    return pool_unless_idle(draft, input, &attributes);
}

/* Windows have one length and one spacing exactly if the division leaves at most one cell. */
static bool is_regular(int64_t size, int64_t count)
{
    return size >= count && size % count <= 1 && size / count < PF_MAX_EXTENT;
}

bool pf_pool_is_regular(const pf_pool *pool)
{
    for (size_t i = 0; i < pool->intent.rank; i++) {
        int64_t count = pool->intent.axes[i].adaptive;
        if (count > 0 && !is_regular(pool->operand.sizes[i], count))
            return false;
    }
    return true;
}

static bool find_stride(pf_draft *draft, size_t axis, pf_axis *strided)
{
    int64_t size = pf_draft_rely_on(draft, axis), count = draft->pool->intent.axes[axis].adaptive;
    if (!is_regular(size, count))
        return false;
    *strided = (pf_axis){size / count + size % count, size / count, 1, 0, 0, 0};
    return true;
}

static bool write_global(pf_draft *draft)
{
    const pf_intent *intent = &draft->pool->intent;
    int32_t element = draft->pool->operand.element;
    /* Runtimes have these operators for few types. */
    if (!pf_draft_is_adaptive(draft) || intent->indices != PF_INDICES_NONE ||
        (element != PF_FLOAT && element != PF_UNDEFINED))
        return false;
    for (size_t i = 0; i < intent->rank; i++)
        if (intent->axes[i].adaptive != 1)
            return false;
    const char *op_type = intent->kind == PF_MAX ? "GlobalMaxPool" : "GlobalAveragePool";
    Onnx__NodeProto *node = PF_PATCH_ADD(&draft->patch, op_type, op_type, draft->pool->input->name);
    return pf_draft_finish(draft, (pf_stream){.name = node->output[0]});
}

static bool write_regular(pf_draft *draft)
{
    const pf_intent *intent = &draft->pool->intent;
    if (!pf_draft_is_adaptive(draft) || intent->indices == PF_INDICES_PER_PLANE)
        return false;
    pf_intent attributes = strided_part(intent);
    for (size_t i = 0; i < intent->rank; i++)
        if (intent->axes[i].adaptive > 0 && !find_stride(draft, i, &attributes.axes[i]))
            return false;
    return pf_draft_finish(draft, pf_draft_pool(draft, pf_draft_input(draft), &attributes));
}

/* The weights come before the pool: a runtime may fold a last Mul into the Conv that follows. */
static const char *weigh_tiles(const pf_lane *lane, pf_stream tiles, pf_taps_table *table)
{
    pf_patch *patch = &lane->draft->patch;
    int64_t dims[PF_MAX_AXES + 2] = {1, 1, 1, 1, 1};
    dims[lane->dimension] = table->count * table->taps;
    for (int64_t i = 0; i < dims[lane->dimension]; i++)
        table->weights[i] *= (double)table->taps;
    const pf_ints shape = {dims, lane->draft->pool->intent.rank + 2};
    const char *weights =
        pf_patch_tensor(patch, pf_lane_role(lane, "weights"),
                        pf_tensor_of_reals(patch->arena, tiles.element, shape, table->weights));
    return PF_LANE_OP(lane, "Mul", "weighted", tiles.name, weights);
}

/* Lays the windows of one axis side by side, where a plain pool can take them. */
static pf_stream pool_tiles(pf_draft *draft, pf_stream input, size_t axis, pf_taps_table *table)
{
    const pf_intent *intent = &draft->pool->intent;
    const pf_lane lane = {draft, axis + 2, NULL};
    int64_t length = table->count * table->taps;
    const char *cells =
        pf_patch_ints(&draft->patch, pf_lane_role(&lane, "cells"), table->cells, (size_t)length);
    pf_stream tiles = {pf_lane_gather(&lane, "Gather", input.name, cells),
                       .element = input.element};
    if (table->taps == 1)
        return tiles;
    if (intent->kind == PF_AVERAGE && !table->even)
        tiles.name = weigh_tiles(&lane, tiles, table);
    pf_intent attributes = {
        .kind = intent->kind, .rank = intent->rank, .axes = {untouched, untouched, untouched}};
    attributes.axes[axis].kernel = attributes.axes[axis].stride = table->taps;
    return pf_draft_extra_pool(draft, tiles, pf_lane_role(&lane, "pool"), &attributes);
}

static bool write_tiled(pf_draft *draft)
{
    const pf_intent *intent = &draft->pool->intent;
    if (!pf_draft_is_adaptive(draft) || intent->indices != PF_INDICES_NONE)
        return false;
    pf_intent regular = strided_part(intent);
    pf_taps_table tables[PF_MAX_AXES] = {0};
    bool any_table = false, weighted = false;
    for (size_t i = 0; i < intent->rank; i++) {
        if (intent->axes[i].adaptive == 0 || find_stride(draft, i, &regular.axes[i]))
            continue;
        if (!pf_tabulate_taps(draft, i, &tables[i]))
            return false;
        any_table = true;
        weighted = weighted || (intent->kind == PF_AVERAGE && !tables[i].even);
    }
    pf_stream stream = pf_draft_input(draft);
    if (!any_table || (weighted && !pf_element_is_real(stream.element)))
        return false;
    stream = pool_unless_idle(draft, weighted ? pf_draft_widen(draft, stream) : stream, &regular);
    /* Outer axes first: they are gathered in whole rows, and leave less for the rest. */
    for (size_t i = 0; i < intent->rank; i++)
        if (tables[i].count > 0)
            stream = pool_tiles(draft, stream, i, &tables[i]);
    return pf_draft_finish(draft, pf_draft_narrow(draft, stream));
}

const pf_form pf_global_form = {"global", PF_FAMILY_ATTRIBUTES, write_global};
const pf_form pf_regular_form = {"regular", PF_FAMILY_ATTRIBUTES, write_regular};
const pf_form pf_tiled_form = {"tiled", PF_FAMILY_MIXED, write_tiled};
