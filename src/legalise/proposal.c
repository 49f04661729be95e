#include "legalise/proposal.h"

#include "graph/stage.h"
#include "shape/infer.h"

pf_proposal pf_propose(const pf_forecast *before, const pf_patch *patch, pf_arena *arena)
{
    pf_nodes replaced = {0}, added = {0};
    for (size_t i = 0; i < before->queries.count; i++)
        PF_PUSH(arena, &replaced, (pf_node *)before->queries.items[i].node);
    pf_scope *stage = pf_stage_patch(patch, &replaced, arena);
    pf_infer_stage(stage, arena);
    PF_EACH_NODE(node, stage)
        PF_PUSH(arena, &added, node);
    pf_forecast after =
        pf_forecast_of(before->targets, pf_queries_of(&added, before->targets, arena), NULL, arena);
    pf_trial trial = {0};
    if (before->targets->trial && patch->position)
        trial = pf_trial_with(before->targets->trial, stage, patch->position, arena);
    pf_forecast_trial(&after, &trial);
    return (pf_proposal){*before, after, pf_harmed(before, &after, arena), trial};
}

pf_proposal pf_propose_patch(const pf_target_set *targets, const pf_patch *patch, pf_arena *arena)
{
    pf_nodes replaced = {0};
    for (size_t i = 0; i < patch->nodes.count; i++) {
        const Onnx__NodeProto *node = patch->nodes.items[i];
        for (size_t j = 0; j < node->n_output; j++) {
            pf_node *old = pf_value_producer(pf_map_get(&patch->scope->values, node->output[j]));
            if (old)
                PF_PUSH(arena, &replaced, old);
        }
    }
    const pf_forecast before =
        pf_forecast_of(targets, pf_queries_of(&replaced, targets, arena), NULL, arena);
    return pf_propose(&before, patch, arena);
}

pf_apply_status pf_apply_proposal(const pf_proposal *proposal, pf_patch *patch,
                                  pf_harm_check harm_check)
{
    if (proposal->harmed.count > 0 && harm_check == PF_CHECK_HARM)
        return PF_HARMFUL;
    if (!pf_patch_apply(patch))
        return PF_ENTANGLED;
    if (proposal->trial.base)
        pf_trial_adopt(proposal->after.targets->trial, &proposal->trial);
    return PF_APPLIED;
}

pf_apply_status pf_submit(const pf_target_set *targets, pf_patch *patch, pf_harm_check harm_check)
{
    pf_arena *scratch = pf_arena_child(patch->scope->graph->arena);
    const pf_proposal proposal = pf_propose_patch(targets, patch, scratch);
    pf_apply_status status = pf_apply_proposal(&proposal, patch, harm_check);
    pf_arena_free(scratch);
    return status;
}
