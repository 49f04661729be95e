#include "form/form.h"

#include "form/record.h"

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

static void attach_record(pf_draft *draft, const pf_form *form)
{
    const pf_pool *pool = draft->pool;
    pf_pool_record record = {.intent = pool->intent,
                             .form = form,
                             .variant = {pool->variant.apart, draft->computes_divisors},
                             .element = pool->operand.element,
                             .dequantized_element = pool->dequantized_element,
                             .has_computed_count = pf_has_computed_count(pool)};
    for (size_t i = 0; i < pool->intent.rank; i++)
        record.sizes[i] = draft->relies_on[i] ? pool->operand.sizes[i] : PF_DYNAMIC;
    const char *text =
        pf_record_append(pool->node->proto->doc_string, &record, draft->patch.scratch);
    draft->marked->doc_string = pf_copy_string(draft->patch.arena, text);
}

/* Puts the form between an Unsqueeze of the input and a Squeeze to each output. */
static bool write_unbatched(const pf_form *form, pf_draft *draft)
{
    pf_patch *patch = &draft->patch;
    const pf_pool *real = draft->pool;
    pf_value input = {.name = pf_patch_name(patch, "batched_input")};
    pf_value output = {.name = pf_patch_name(patch, "batched_output")};
    pf_value indices = {.name = pf_patch_name(patch, "batched_indices")};
    pf_pool batched = *real;
    batched.input = &input;
    batched.output = &output;
    batched.indices = real->indices ? &indices : NULL;
    draft->pool = &batched;
    bool is_written = form->write(draft);
    draft->pool = real;
    pf_build_axes(patch, "Unsqueeze", "Unsqueeze", real->input->name, PF_INTS(0))->output[0] =
        input.name;
    Onnx__NodeProto **nodes = patch->nodes.items, *unsqueeze = nodes[patch->nodes.count - 1];
    memmove(nodes + 1, nodes, (patch->nodes.count - 1) * sizeof(Onnx__NodeProto *));
    nodes[0] = unsqueeze;
    pf_build_axes(patch, "Squeeze", "Squeeze", output.name, PF_INTS(0))->output[0] =
        real->output->name;
    if (real->indices)
        pf_build_axes(patch, "Squeeze", "Squeeze_indices", indices.name, PF_INTS(0))->output[0] =
            real->indices->name;
    return is_written;
}

bool pf_form_write(const pf_form *form, const pf_pool *pool, pf_arena *arena, pf_arena *scratch,
                   pf_draft *draft)
{
    /* The scale of the QuantizeLinear may be a Constant node that comes after the pool. */
    *draft = (pf_draft){
        .patch = pf_patch_start(pool->quantize ? pool->quantize : pool->node, arena), .pool = pool};
    draft->patch.scratch = scratch;
    draft->patch.stem = pf_node_label(pool->node);
    if (!(pool->unbatched ? write_unbatched(form, draft) : form->write(draft)))
        return false;
    attach_record(draft, form);
    return true;
}
