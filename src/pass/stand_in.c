/* Adaptive pools that no intent can state: those without a batch, and those whose output size the
 * model computes. Each is judged as its stand-in, then tied to its own values and proved again. */
#include "form/adaptive.h"
#include "pass/pass.h"
#include "prove/prove.h"
#include "recognise/adaptive.h"

/* Names a tensor that only the draft will have. */
static pf_value *batched_value(pf_patch *names, const char *role)
{
    pf_value *value = PF_NEW(names->arena, pf_value);
    value->name = pf_patch_name(names, role);
    return value;
}

bool pf_pass_rewrite_stand_in(pf_run *run, const pf_site *site, const pf_form *form)
{
    const pf_pool *real = &site->stand_in->pool;
    pf_pool pool = *real;
    memcpy(pool.counts, site->pool.counts, sizeof pool.counts);
    if (site->unbatched) {
        pf_patch names = pf_patch_start(pool.node, run->model->arena);
        pool.input = batched_value(&names, "batched_input");
        pool.output = batched_value(&names, "batched_output");
        pool.indices = real->indices ? batched_value(&names, "batched_indices") : NULL;
    }
    pf_draft draft;
    if (!pf_form_write(form, &pool, run->model->arena, &draft))
        return false;
    /* The record would give the stand-in's output size. */
    if (pf_has_computed_count(&pool))
        draft.marked->doc_string = pool.node->proto->doc_string;
    if (site->unbatched)
        pf_draft_unbatch(&draft, real);
    const pf_ends ends = {real->input->name, real->output->name,
                          real->indices ? real->indices->name : NULL, site->unbatched};
    if (!pf_prove_nodes(pool.node->scope, &draft.patch, &ends, &pool, draft.relies_on, run->arena)
             .holds ||
        !pf_patch_apply(&draft.patch))
        return false;
    run->report->pools_rewritten++;
    return true;
}
