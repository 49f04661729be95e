/* A Pad that repeats the edge, and an unpadded average. A window of two that holds one cell then
 * averages that cell with itself, so no rescale is needed at any size. */
#include "form/forms.h"

static bool write_edge(pf_draft *draft)
{
    pf_intent meant;
    if (!pf_draft_strided(draft, &meant) || meant.kind != PF_AVERAGE || meant.divisor != 0 ||
        (meant.count_include_pad && pf_intent_has_pads(&meant)) || !pf_draft_can_pad(draft))
        return false;
    pf_intent floor = pf_floor_pool(&meant);
    const pf_margins margins = pf_take_pads(&floor);
    for (size_t i = 0; i < floor.rank; i++) {
        bool is_padded = margins.begin[i] > 0 || margins.end[i] > 0;
        if (is_padded && (pf_axis_span(&floor.axes[i]) != 2 || margins.end[i] > 1))
            return false;
    }
    pf_stream padded = pf_draft_pad(draft, pf_draft_input(draft), "Pad", PF_FILL_EDGE, &margins);
    return pf_draft_finish(draft, pf_draft_pool(draft, padded, &floor));
}

const pf_form pf_edge_form = {"edge", PF_FAMILY_PAD, write_edge};
