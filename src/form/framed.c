/* `pad` for runtimes that cannot pad unevenly: each Pad is even, and Slices cut off the excess. */
#include "form/forms.h"

static bool write_framed(pf_draft *draft)
{
    draft->pads_evenly = draft->fills_finitely = true;
    return !pf_draft_is_quantized(draft) && pf_pad_form.write(draft);
}

const pf_form pf_framed_form = {"framed", PF_FAMILY_PAD, write_framed};
