/* ceil_mode itself. Without pads count_include_pad means nothing, so it is cleared: it only leads
 * runtimes to count the cells that ceil_mode adds. */
#include "form/forms.h"

static bool write_ceil(pf_draft *draft)
{
    pf_intent meant;
    if (!pf_draft_strided(draft, &meant) || !meant.ceil_mode || meant.divisor != 0 ||
        !pf_schema_attribute(pf_schema_of("", "MaxPool", draft->patch.opset), "ceil_mode"))
        return false;
    for (size_t i = 0; draft->patch.opset < PF_OPSET_WITH_PYTORCHS_RULE && i < meant.rank; i++)
        if (pf_axis_can_drop_window(&meant.axes[i]))
            return false;
    meant.count_include_pad = meant.count_include_pad && pf_intent_has_pads(&meant);
    return pf_draft_finish(draft, pf_draft_pool(draft, pf_draft_input(draft), &meant));
}

const pf_form pf_ceil_form = {"ceil", PF_FAMILY_ATTRIBUTES, write_ceil};
