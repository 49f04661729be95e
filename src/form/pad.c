/* An explicit Pad and an unpadded floor-mode pool. */
#include "form/forms.h"

/* An integer tensor often holds its lowest value, and the index of such a cell would be lost to
 * equal padding in front of it. */
static bool padding_can_win(const pf_draft *draft, const pf_margins *margins)
{
    for (size_t i = 0; i < draft->pool->intent.rank; i++)
        if (margins->begin[i] > 0 && !pf_element_is_real(draft->pool->operand.element))
            return true;
    return false;
}

static bool write_pad(pf_draft *draft)
{
    pf_intent meant;
    if (!pf_draft_strided(draft, &meant) || !pf_draft_can_pad(draft))
        return false;
    if (meant.kind == PF_AVERAGE)
        return pf_draft_rescaled_average(draft, &meant, true);

    pf_intent floor = pf_floor_pool(&meant);
    const pf_margins margins = pf_take_pads(&floor);
    if (meant.indices != PF_INDICES_NONE) {
        if (padding_can_win(draft, &margins))
            return false;
        floor.indices = PF_INDICES_ROW_MAJOR;
    }
    pf_fill fill = meant.kind == PF_MAX ? PF_FILL_LOWEST : PF_FILL_NEGATIVE_ZERO;
    pf_stream padded = pf_draft_pad(draft, pf_draft_input(draft), "Pad", fill, &margins);
    pf_stream pooled = pf_draft_pool(draft, padded, &floor);
    if (pooled.indices)
        pooled.indices = pf_draft_renumber(draft, pooled.indices, &margins);
    return pf_draft_finish(draft, pooled);
}

const pf_form pf_pad_form = {"pad", PF_FAMILY_PAD, write_pad};
