/* `pad` and `framed` with the Slices of `taps` in the place of each pooling node, which holds at
 * any size. It is for devices that limit a pool's kernel or strides. */
#include "form/forms.h"

static bool write_sliced(pf_draft *draft)
{
    draft->pools_by = pf_draft_taps;
    draft->fills_finitely = true;
    /* A maximum of single cells leaves no node. */
    return pf_draft_can_tap(draft) && pf_pad_form.write(draft) && draft->patch.nodes.count > 0;
}

static bool write_sliced_framed(pf_draft *draft)
{
    draft->pads_evenly = true;
    return write_sliced(draft);
}

const pf_form pf_sliced_form = {"sliced", PF_FAMILY_PAD, write_sliced};
const pf_form pf_sliced_framed_form = {"sliced-framed", PF_FAMILY_PAD, write_sliced_framed};
