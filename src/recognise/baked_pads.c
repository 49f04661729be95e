/* Exporters that lack ceil_mode, or lose it, write end pads for the traced size. They are a cell
 * more than the last window needs, so they can be as large as the kernel; after the exporter's Pad
 * they can also be too short, or even negative. */
#include "base/checked.h"
#include "recognise/recognisers.h"

/* What such an exporter adds to the end pad. It takes no account of dilation. */
static int64_t exporters_extra(const pf_axis *axis, int64_t size)
{
    pf_intent undilated = {.ceil_mode = true, .rank = 1, .axes = {*axis}};
    undilated.axes[0].dilation = 1;
    int64_t extra = axis->stride == 1 ? 0 : pf_overhang(&undilated, 0, size) - axis->pad_end + 1;
    bool too_large = extra + 2 * axis->pad_end >= axis->kernel;
    return too_large ? pf_min(extra, axis->kernel - 1) : extra;
}

/* Some releases measure the input after their own Pad, and so count the padding twice. */
static bool exporter_would_write(const pf_intent *written, const pf_intent *meant,
                                 const pf_operand *operand, bool after_pad)
{
    for (size_t i = 0; i < meant->rank; i++) {
        const pf_axis *axis = &meant->axes[i];
        int64_t extra = written->axes[i].pad_end - axis->pad_end, size = operand->sizes[i];
        if (size != PF_DYNAMIC &&
            extra != exporters_extra(axis, size + (after_pad ? 2 * axis->pad_end : 0)))
            return false;
    }
    return true;
}

static bool same_windows(const pf_intent *written, const pf_intent *meant,
                         const pf_operand *operand)
{
    for (size_t i = 0; i < meant->rank; i++) {
        int64_t size = operand->sizes[i];
        if (size == PF_DYNAMIC
                ? written->axes[i].pad_end != pf_floor_end_pad(meant, i)
                : pf_window_count(written, i, size) != pf_window_count(meant, i, size))
            return false;
    }
    return true;
}

/* The ceil_mode pool that would have these uneven pads. PyTorch's own are always even. */
static bool unbake(const pf_intent *written, const pf_operand *operand, pf_intent *meant)
{
    bool uneven = false;
    *meant = *written;
    meant->ceil_mode = true;
    for (size_t i = 0; i < meant->rank; i++) {
        pf_axis *axis = &meant->axes[i];
        int64_t extra = axis->pad_end - axis->pad_begin;
        if ((extra < 0 && operand->sizes[i] == PF_DYNAMIC) || extra > axis->kernel ||
            (extra != 0 && axis->stride == 1) || 2 * axis->pad_begin > pf_axis_span(axis))
            return false;
        uneven = uneven || extra != 0;
        axis->pad_end = axis->pad_begin;
    }
    return uneven;
}

bool pf_recognise_baked_pads(const pf_search *search, pf_site *site)
{
    pf_pool *pool = &site->pool;
    const pf_intent written = pool->intent;
    bool after_pad = site->origin == PF_ORIGIN_EXPORTER_PAD;
    bool exporter_bakes = after_pad || pf_exported_by_torch_up_to(search->graph, 2, 1) ||
                          (pool->node->scope->opset < 10 &&
                           pf_equal(search->graph->model->proto->producer_name, "pytorch"));
    const pf_operand operand =
        pf_operand_of(pool->input, written.rank, pool->operand.channels_last);
    pf_intent meant;
    if (!exporter_bakes || written.ceil_mode || written.kind == PF_LP ||
        (written.count_include_pad && !after_pad) || !unbake(&written, &operand, &meant))
        return false;
    if (!exporter_would_write(&written, &meant, &operand, false) &&
        !(after_pad && exporter_would_write(&written, &meant, &operand, true)))
        return false;

    if (!same_windows(&written, &meant, &operand)) {
        site->guess = "these end pads were probably baked from ceil_mode, and give other windows";
        site->guessed = search->guess;
        if (!search->guess)
            return false;
        site->flaw = PF_FLAW_BAKED_SIZE;
        site->reason = "ceil_mode was baked into end pads that give other windows";
    }
    site->origin = PF_ORIGIN_BAKED_PADS;
    pool->intent = meant;
    return true;
}
