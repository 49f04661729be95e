#include "form/form.h"

#include "form/draft.h"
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
                             .variant = {.apart = pool->variant.apart,
                                         .computed = draft->computes_divisors,
                                         .guarded = draft->is_guarded},
                             .element = pool->operand.element,
                             .dequantized_element = pool->dequantized_element,
                             .has_computed_count = pf_has_computed_count(pool)};
    for (size_t i = 0; i < pool->intent.rank; i++)
        record.sizes[i] = draft->relies_on[i] ? pool->operand.sizes[i] : PF_DYNAMIC;
    const char *text =
        pf_record_append(pool->node->proto->doc_string, &record, draft->patch.scratch);
    draft->marked->doc_string = pf_copy_string(draft->patch.arena, text);
}

static void move_last_to_front(pf_patch *patch)
{
    Onnx__NodeProto **nodes = patch->nodes.items, *last = nodes[patch->nodes.count - 1];
    memmove(nodes + 1, nodes, (patch->nodes.count - 1) * sizeof(Onnx__NodeProto *));
    nodes[0] = last;
}

static bool is_static(const pf_pool *pool)
{
    bool is_known = pool->operand.batch != PF_DYNAMIC && pool->operand.channels != PF_DYNAMIC;
    for (size_t i = 0; i < pool->intent.rank; i++)
        is_known = is_known && pool->operand.sizes[i] != PF_DYNAMIC;
    return is_known;
}

/* Broadcasts the input against `dims`. Runtimes drop an idle Expand, but not every compiler takes
 * one of a dynamic shape. NULL if there is no cheap way. */
static const char *broadcast_input(pf_draft *draft, pf_ints dims, double cells)
{
    const pf_pool *pool = draft->pool;
    pf_patch *patch = &draft->patch;
    if (is_static(pool) && pf_can_build(patch, "Expand", PF_UNDEFINED)) {
        const char *sizes = pf_patch_ints(patch, "fixed_size", dims.items, dims.count);
        return PF_BUILD(patch, "Expand", "needs_fixed_size", pool->input->name, sizes);
    }
    if (cells > PF_MAX_GUARD_CELLS || patch->opset < PF_OPSET_BROADCAST ||
        !pf_element_is_real(pool->operand.element))
        return NULL;
    double *values = PF_NEW_ARRAY(patch->arena, double, (size_t)cells);
    for (size_t i = 0; i < (size_t)cells; i++)
        values[i] = 1;
    const char *ones = pf_patch_tensor(
        patch, "fixed_size", pf_tensor_of_reals(patch->arena, pool->operand.element, dims, values));
    return PF_BUILD(patch, "Mul", "needs_fixed_size", pool->input->name, ones);
}

/* A broadcast against the sizes that the form relies on changes nothing. At other sizes it fails,
 * where the form would go wrong in silence. */
static void guard_sizes(pf_draft *draft)
{
    const pf_pool *pool = draft->pool;
    pf_patch *patch = &draft->patch;
    int64_t dims[PF_MAX_AXES + 2] = {1, 1, 1, 1, 1};
    double cells = 1;
    for (size_t i = 0; i < pool->intent.rank; i++)
        if (draft->relies_on[i])
            cells *= (double)(dims[pf_tensor_axis(&pool->operand, i)] = pool->operand.sizes[i]);
    if (!pool->variant.guarded || cells == 1 || pf_draft_is_quantized(draft))
        return;
    const char *guarded = broadcast_input(draft, (pf_ints){dims, pool->intent.rank + 2}, cells);
    if (!guarded)
        return;
    draft->is_guarded = true;
    move_last_to_front(patch);
    for (size_t i = 1; i < patch->nodes.count; i++)
        for (size_t j = 0; j < patch->nodes.items[i]->n_input; j++)
            if (pf_equal(patch->nodes.items[i]->input[j], pool->input->name))
                pf_patch_set_input(patch, patch->nodes.items[i], j, guarded);
}

static bool write_guarded(const pf_form *form, pf_draft *draft)
{
    bool is_written = form->write(draft);
    if (is_written)
        guard_sizes(draft);
    return is_written;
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
    bool is_written = write_guarded(form, draft);
    draft->pool = real;
    pf_build_axes(patch, "Unsqueeze", "Unsqueeze", real->input->name, PF_INTS(0))->output[0] =
        input.name;
    move_last_to_front(patch);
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
    if (!(pool->unbatched ? write_unbatched(form, draft) : write_guarded(form, draft)))
        return false;
    attach_record(draft, form);
    return true;
}
