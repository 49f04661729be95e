#include "form/forms.h"
#include "form/record.h"

static const pf_form *const forms[] = {
    &pf_floor_form,       //
    &pf_sized_form,       //
    &pf_ceil_form,        //
    &pf_renumbered_form,  //
    &pf_counted_form,     //
    &pf_pad_floor_form,   //
    &pf_edge_form,        //
    &pf_pad_end_form,     //
    &pf_pad_form,         //
    &pf_requantized_form, //
    &pf_shifted_form,     //
    &pf_plane_form,       //
    &pf_global_form,      //
    &pf_regular_form,     //
    &pf_tiled_form,       //
    &pf_reduced_form,     //
    &pf_ranked_form,      //
};

const pf_form *pf_form_at(size_t index)
{
    return index < PF_COUNT(forms) ? forms[index] : NULL;
}

const pf_form *pf_form_named(const char *name)
{
    for (size_t i = 0; i < PF_COUNT(forms); i++)
        if (pf_equal(forms[i]->name, name))
            return forms[i];
    return NULL;
}

static const char *axis_obstacle(const pf_intent *intent, size_t axis, int64_t size)
{
    const pf_axis *a = &intent->axes[axis];
    int64_t span = pf_axis_span(a);
    if (pf_intent_pads_same(intent)) {
        bool negative = size == PF_DYNAMIC ? span < a->stride : pf_same_total_pad(a, size) < 0;
        return negative ? "SAME padding can be negative here, and runtimes disagree on that" : NULL;
    }
    if (size != PF_DYNAMIC && pf_window_count(intent, axis, size) < 1)
        return "the input is too small for the window";
    bool ends_in_padding = a->pad_end >= span && (intent->ceil_mode || size == PF_DYNAMIC ||
                                                  pf_overhang(intent, axis, size) >= span);
    if (a->pad_begin >= span || ends_in_padding)
        return "a pad is as large as the window, which PyTorch never computes";
    return NULL;
}

const char *pf_form_obstacle(const pf_pool *pool)
{
    const pf_intent *intent = &pool->intent;
    if (pool->node->scope->opset == 0 && !pf_operator_domain(pool->op))
        return "the standard operators are not imported";
    if (intent->p != (double)(int64_t)intent->p)
        return "its norm is not a whole number";
    for (size_t i = 0; i < intent->rank; i++) {
        const char *obstacle = axis_obstacle(intent, i, pool->operand.sizes[i]);
        if (obstacle)
            return obstacle;
    }
    return NULL;
}

static void describe_usage(pf_draft *draft, const pf_form *form)
{
    pf_usage *usage = &draft->usage;
    usage->form = form->name;
    usage->rank = draft->pool->intent.rank;
    usage->operand = draft->pool->operand;
    for (size_t i = 0; i < draft->patch.nodes.count; i++) {
        const Onnx__NodeProto *node = draft->patch.nodes.items[i];
        if (pf_operator_of(node) == PF_OP_NONE)
            PF_PUSH(draft->patch.arena, &usage->operators, node->op_type);
    }
}

static void attach_record(pf_draft *draft, const pf_form *form)
{
    const pf_pool *pool = draft->pool;
    pf_pool_record record = {.intent = pool->intent,
                             .form = form,
                             .variant = {pool->variant.apart, draft->computes_divisors},
                             .element = pool->operand.element,
                             .dequantized_element = pool->dequantized_element};
    for (size_t i = 0; i < pool->intent.rank; i++)
        record.sizes[i] = draft->relies_on[i] ? pool->operand.sizes[i] : PF_DYNAMIC;
    draft->marked->doc_string =
        pf_record_append(pool->node->proto->doc_string, &record, draft->patch.arena);
}

bool pf_form_write(const pf_form *form, const pf_pool *pool, pf_arena *arena, pf_draft *draft)
{
    /* The scale of the QuantizeLinear may be a Constant node that comes after the pool. */
    *draft =
        (pf_draft){.patch = pf_patch_start(pool->quantize ? pool->quantize : pool->node, arena),
                   .pool = pool,
                   .opset = pool->node->scope->opset};
    draft->patch.stem = pf_node_label(pool->node);
    if (!form->write(draft))
        return false;
    describe_usage(draft, form);
    attach_record(draft, form);
    return true;
}
