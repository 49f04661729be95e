/* A Pad that repeats the edge, and an unpadded maximum. A window that reaches into the padding
 * holds the edge cell already, so this needs no fill, and widens no range that is calibrated. */
#include "form/forms.h"

static bool write_replicated(pf_draft *draft)
{
    pf_intent meant;
    if (!pf_draft_strided(draft, &meant) || meant.kind != PF_MAX || pf_intent_is_dilated(&meant) ||
        meant.indices != PF_INDICES_NONE || !pf_draft_can_pad(draft))
        return false;
    pf_intent floor = pf_floor_pool(&meant);
    const pf_margins margins = pf_take_pads(&floor);
    pf_stream padded = pf_draft_pad(draft, pf_draft_input(draft), "Pad", PF_FILL_EDGE, &margins);
    return pf_draft_finish(draft, pf_draft_pool(draft, padded, &floor));
}

const pf_form pf_replicated_form = {"replicated", PF_FAMILY_PAD, write_replicated};
