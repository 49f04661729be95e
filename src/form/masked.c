/* `pad` for an average of dynamic size, on a device that pads only rows and columns, and only with
 * zeros. The divisors come from 0 * x + 1, so a window that holds an infinity gives NaN. */
#include "form/forms.h"

/* Without pads the flag means nothing, and some devices refuse it. */
static pf_stream pool_uncounted(pf_draft *draft, pf_stream input, const pf_intent *attributes)
{
    pf_intent plain = *attributes;
    plain.count_include_pad = false;
    return pf_draft_pool_node(draft, input, "AveragePool", &plain);
}

static bool write_masked(pf_draft *draft)
{
    draft->pools_by = pool_uncounted;
    draft->masks_input = true;
    return draft->pool->intent.kind == PF_AVERAGE && !pf_draft_is_quantized(draft) &&
           pf_pad_form.write(draft);
}

const pf_form pf_masked_form = {"masked", PF_FAMILY_PAD, write_masked};
