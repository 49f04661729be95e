/* What is checked before and after each mend. */
#include "mend/equation.h"
#include "mend/parts.h"
#include "op/fit.h"

enum {
    FIRST_MENDED_OPSET = 6 /* below it, Cast names its type in words */
};

/* After an unknown operator, the type may still be known where the schema says it is the same. */
static int32_t element_of(const pf_node *node)
{
    const pf_schema *schema = pf_node_schema(node);
    int group = pf_schema_input(schema, 0)->group;
    int32_t element = PF_UNDEFINED;
    for (size_t i = 0; !element && i < node->proto->n_input; i++)
        if (pf_schema_input(schema, i)->group == group)
            element = pf_value_element(node->inputs[i]);
    if (!element && pf_schema_output(schema, 0)->group == group)
        element = pf_value_element(node->outputs[0]);
    return element;
}

static void mark_reads(const Onnx__NodeProto *node, pf_map *needed, pf_arena *arena)
{
    for (size_t i = 0; i < node->n_input; i++)
        *pf_map_slot(arena, needed, node->input[i]) = needed;
    for (size_t i = 0; i < node->n_attribute; i++) {
        const Onnx__GraphProto *body = node->attribute[i]->g;
        for (size_t j = 0; body && j < body->n_node; j++)
            mark_reads(body->node[j], needed, arena);
    }
}

void pf_mend_prune(pf_patch *patch)
{
    const pf_scope *scope = patch->scope;
    pf_arena *scratch = pf_arena_child(scope->graph->arena);
    pf_map needed = {0};
    size_t first = patch->nodes.count, kept = 0;
    for (size_t i = patch->nodes.count; i-- > 0;) {
        Onnx__NodeProto *node = patch->nodes.items[i];
        bool is_needed = false;
        for (size_t j = 0; j < node->n_output; j++)
            is_needed |= *node->output[j] && (pf_map_get(&needed, node->output[j]) ||
                                              pf_scope_find(scope, node->output[j]));
        if (!is_needed)
            continue;
        mark_reads(node, &needed, scratch);
        patch->nodes.items[--first] = node;
    }
    if (first > 0) {
        patch->nodes.items += first;
        patch->nodes.capacity = patch->nodes.count -= first;
    }
    for (size_t i = 0; i < patch->constants.count; i++)
        if (pf_map_get(&needed, patch->constants.items[i]->name))
            patch->constants.items[kept++] = patch->constants.items[i];
    patch->constants.count = kept;
    pf_arena_free(scratch);
}

/* A recurrent layer may leave out its first. */
static bool has_output_for(const pf_mend *mend, const pf_node *node)
{
    return pf_node_output(node, 0) ||
           (node->proto->n_output > 1 && pf_equal(mend->op_types, "GRU LSTM RNN"));
}

bool pf_mend_write(const pf_mend *mend, pf_mending *mending)
{
    const pf_node *node = mending->node;
    if (pf_has_references(node->proto))
        return pf_mend_refuse(mending, "it takes an attribute from its caller");
    if (mending->patch->opset < FIRST_MENDED_OPSET)
        return pf_mend_refuse(mending, "no mend is written for an opset below 6");
    bool is_for_source = pf_equal(mend->op_types, "Constant");
    if (!(is_for_source || pf_node_input(node, 0)) || !has_output_for(mend, node) ||
        !pf_node_has_ports(node, pf_node_schema(node)))
        return pf_mend_refuse(mending, "it lacks an input or an output, or has too many");
    mending->element = is_for_source ? PF_UNDEFINED : element_of(node);
    if (!(mend->file ? pf_write_equation(mend->file, mending) : mend->write(mending)) ||
        mending->refusal)
        return false;
    pf_mend_prune(mending->patch);
    mending->refusal = pf_patch_misfit(mending->patch);
    return !mending->refusal;
}
