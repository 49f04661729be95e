/* A floor-mode average that counts all of its pads, then a rescale. It copies no input, and has no
 * Pad to upset a runtime that works out shapes for dynamic axes while loading. */
#include "form/forms.h"

static bool write_counted(pf_draft *draft)
{
    pf_intent meant;
    /* A rescale rounds a quantized result twice, and later forms can do without. */
    return pf_draft_strided(draft, &meant) && meant.kind == PF_AVERAGE &&
           !pf_draft_is_quantized(draft) && pf_draft_rescaled_average(draft, &meant, false);
}

const pf_form pf_counted_form = {"counted", PF_FAMILY_MIXED, write_counted};
