/* Floor mode with row-major indices, turned column-major afterwards, for runtimes that misread
 * storage_order. */
#include "form/forms.h"

static bool write_renumbered(pf_draft *draft)
{
    pf_intent meant;
    if (!pf_draft_strided(draft, &meant) || meant.indices != PF_INDICES_COLUMN_MAJOR)
        return false;
    pf_intent floor = pf_floor_pool(&meant);
    floor.indices = PF_INDICES_ROW_MAJOR;
    pf_stream pooled = pf_draft_pool(draft, pf_draft_input(draft), &floor);
    pooled.indices = pf_draft_renumber(draft, pooled.indices, &(pf_margins){0});
    return pf_draft_finish(draft, pooled);
}

const pf_form pf_renumbered_form = {"renumbered", PF_FAMILY_MIXED, write_renumbered};
