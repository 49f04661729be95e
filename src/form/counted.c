/* A floor-mode average that counts all of its pads, then a rescale. It copies no input, and has no
 * Pad to upset a runtime that works out shapes for dynamic axes while loading. */
#include "form/forms.h"

static bool write_rescaled(pf_draft *draft)
{
    pf_intent meant;
    return pf_draft_strided(draft, &meant) && meant.kind == PF_AVERAGE &&
           pf_draft_rescaled_average(draft, &meant, false);
}

static bool write_counted(pf_draft *draft)
{
    return !pf_draft_is_quantized(draft) && write_rescaled(draft);
}

/* A rescale rounds a quantized result twice, so this one comes after the forms that do without. */
static bool write_requantized(pf_draft *draft)
{
    return pf_draft_is_quantized(draft) && write_rescaled(draft);
}

const pf_form pf_counted_form = {"counted", PF_FAMILY_MIXED, write_counted};
const pf_form pf_requantized_form = {"requantized", PF_FAMILY_MIXED, write_requantized};
