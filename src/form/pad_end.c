/* For indices: a Pad at the end only. A MaxPool picks the first of equal cells, so it never picks
 * one of these, even where the data is as low as the padding. */
#include "form/forms.h"

static bool write_pad_end(pf_draft *draft)
{
    pf_intent meant;
    if (!pf_draft_strided(draft, &meant) || meant.indices == PF_INDICES_NONE ||
        !pf_draft_can_pad(draft))
        return false;
    pf_intent floor = pf_floor_pool(&meant);
    pf_margins margins = {0};
    floor.indices = PF_INDICES_ROW_MAJOR;
    for (size_t i = 0; i < floor.rank; i++) {
        margins.end[i] = floor.axes[i].pad_end;
        floor.axes[i].pad_end = 0;
    }
    pf_stream padded = pf_draft_pad(draft, pf_draft_input(draft), "Pad", PF_FILL_LOWEST, &margins);
    pf_stream pooled = pf_draft_pool(draft, padded, &floor);
    pooled.indices = pf_draft_renumber(draft, pooled.indices, &margins);
    return pf_draft_finish(draft, pooled);
}

const pf_form pf_pad_end_form = {"pad-end", PF_FAMILY_MIXED, write_pad_end};
