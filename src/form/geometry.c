/* The floor-mode windows that forms write. */
#include "base/checked.h"
#include "form/draft.h"

int64_t pf_draft_rely_on(pf_draft *draft, size_t axis)
{
    int64_t size = draft->pool->operand.sizes[axis];
    draft->relies_on[axis] = size != PF_DYNAMIC;
    return size;
}

bool pf_draft_strided(pf_draft *draft, pf_intent *meant)
{
    const pf_intent *intent = &draft->pool->intent;
    *meant = *intent;
    meant->auto_pad = PF_PAD_EXPLICIT;
    if (!pf_intent_pads_same(intent))
        return !pf_intent_is_adaptive(intent) && intent->indices != PF_INDICES_PER_PLANE;
    meant->ceil_mode = false;
    for (size_t i = 0; i < intent->rank; i++) {
        /* With stride 1, SAME pads every size alike. */
        int64_t size = intent->axes[i].stride == 1 ? 1 : pf_draft_rely_on(draft, i);
        if (size == PF_DYNAMIC)
            return false;
        meant->axes[i] = pf_axis_at(intent, i, size);
    }
    return true;
}

pf_intent pf_floor_pool(const pf_intent *meant)
{
    pf_intent floor = *meant;
    floor.ceil_mode = false;
    floor.divisor = 0;
    for (size_t i = 0; i < meant->rank; i++)
        floor.axes[i].pad_end = pf_floor_end_pad(meant, i);
    return floor;
}

pf_margins pf_take_pads(pf_intent *pool)
{
    pf_margins margins = {0};
    for (size_t i = 0; i < pool->rank; i++) {
        margins.begin[i] = pool->axes[i].pad_begin;
        margins.end[i] = pool->axes[i].pad_end;
        pool->axes[i].pad_begin = pool->axes[i].pad_end = 0;
    }
    return margins;
}

void pf_draft_fit_end_pad(pf_draft *draft, const pf_intent *meant, size_t axis, pf_intent *floor)
{
    pf_axis *fitted = &floor->axes[axis];
    int64_t size = fitted->stride > 1 ? pf_draft_rely_on(draft, axis) : PF_DYNAMIC;
    if (size == PF_DYNAMIC)
        return;
    /* Any pad from `needed` up to a stride more gives the same windows. Even ones travel best. */
    int64_t needed = pf_overhang(meant, axis, size);
    bool even_fits = fitted->pad_begin >= needed && fitted->pad_begin < needed + fitted->stride;
    fitted->pad_end = even_fits ? fitted->pad_begin : pf_max(needed, 0);
}

bool pf_divides_by_kernel(const pf_intent *meant, size_t axis)
{
    int64_t end = pf_floor_end_pad(meant, axis);
    if (meant->count_include_pad)
        return end == meant->axes[axis].pad_end;
    return end == 0 && meant->axes[axis].pad_begin == 0;
}
