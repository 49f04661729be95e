/* A floor-mode average that counts no pads, then a Mul that takes the counted ones into account. */
#include "form/forms.h"

static bool write_reweighed(pf_draft *draft)
{
    pf_intent meant;
    if (!pf_draft_strided(draft, &meant) || !meant.count_include_pad || meant.divisor != 0 ||
        !pf_intent_has_pads(&meant) || pf_draft_is_quantized(draft))
        return false;
    pf_intent floor = pf_floor_pool(&meant);
    floor.count_include_pad = false;
    for (size_t i = 0; i < meant.rank; i++)
        pf_draft_fit_end_pad(draft, &meant, i, &floor);
    pf_stream averages = pf_draft_pool(draft, pf_draft_input(draft), &floor);
    return pf_draft_rescale(draft, &meant, averages, PF_BY_DATA);
}

const pf_form pf_reweighed_form = {"reweighed", PF_FAMILY_MIXED, write_reweighed};
