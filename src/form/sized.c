/* Floor mode, with just the end pads that the input's static size needs. */
#include "form/forms.h"

/* Whether no window reaches the cells that ceil_mode adds, which must not be counted. */
static bool stays_within_pads(pf_draft *draft, const pf_intent *meant, size_t axis)
{
    if (pf_divides_by_kernel(meant, axis))
        return true;
    int64_t size = pf_draft_rely_on(draft, axis);
    return size != PF_DYNAMIC && pf_overhang(meant, axis, size) <= meant->axes[axis].pad_end;
}

static bool write_sized(pf_draft *draft)
{
    pf_intent meant;
    if (!pf_draft_strided(draft, &meant) || meant.divisor != 0)
        return false;
    pf_intent floor = pf_floor_pool(&meant);
    floor.count_include_pad = meant.count_include_pad && pf_intent_has_pads(&meant);
    for (size_t i = 0; i < meant.rank; i++) {
        if (floor.count_include_pad && !stays_within_pads(draft, &meant, i))
            return false;
        pf_draft_fit_end_pad(draft, &meant, i, &floor);
    }
    return pf_draft_finish(draft, pf_draft_pool(draft, pf_draft_input(draft), &floor));
}

const pf_form pf_sized_form = {"sized", PF_FAMILY_ATTRIBUTES, write_sized};
