/* The pads that count as a Pad, and those that ceil_mode adds as the pool's own, uncounted. */
#include "form/forms.h"

static bool write_pad_floor(pf_draft *draft)
{
    pf_intent meant;
    /* For quantized pools only: optimisers fuse a float Pad, and then count all pads or none. */
    if (!pf_draft_strided(draft, &meant) || !meant.count_include_pad || meant.divisor != 0 ||
        !pf_draft_is_quantized(draft) || !pf_draft_can_pad(draft))
        return false;
    pf_intent floor = pf_floor_pool(&meant);
    const pf_margins counted = pf_take_pads(&meant);
    floor.count_include_pad = false;
    for (size_t i = 0; i < floor.rank; i++) {
        floor.axes[i].pad_begin = 0;
        floor.axes[i].pad_end -= counted.end[i];
    }
    pf_stream padded = pf_draft_pad(draft, pf_draft_input(draft), "Pad", PF_FILL_ZERO, &counted);
    return pf_draft_finish(draft, pf_draft_pool(draft, padded, &floor));
}

const pf_form pf_pad_floor_form = {"pad-floor", PF_FAMILY_MIXED, write_pad_floor};
