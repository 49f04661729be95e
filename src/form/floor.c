/* Floor mode, with end pads that give ceil_mode's windows at every size. */
#include "form/forms.h"

static bool write_floor(pf_draft *draft)
{
    const pf_intent *intent = &draft->pool->intent;
    pf_intent meant = *intent;
    if (pf_intent_pads_same(intent))
        meant.ceil_mode = false; /* SAME has the same windows in both modes */
    else if (!pf_draft_strided(draft, &meant))
        return false;

    /* The added cells must not count, and one flag covers them and the real pads alike. */
    pf_intent floor = pf_floor_pool(&meant);
    floor.count_include_pad = meant.count_include_pad && pf_intent_has_pads(&meant);
    for (size_t i = 0; floor.count_include_pad && i < meant.rank; i++)
        if (!pf_divides_by_kernel(&meant, i))
            return false;
    return meant.divisor == 0 &&
           pf_draft_finish(draft, pf_draft_pool(draft, pf_draft_input(draft), &floor));
}

const pf_form pf_floor_form = {"floor", PF_FAMILY_ATTRIBUTES, write_floor};
