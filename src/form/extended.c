/* A maximum over an input that is extended by cells of its own. A quantizer takes its scales from
 * the values that it meets, so a fill of minus infinity would ruin them. */
#include "form/forms.h"

enum {
    MAX_WINDOWS = 1024 /* of an axis that is shorter than its dilation */
};

/* `frame` is the input with `period` more cells at both ends, so that no Slice comes out short. A
 * cell of the margin is the nearest one of the input that lies a multiple of `period` away. Every
 * window that reaches the one holds the other already. */
static const char *extend_axis(pf_draft *draft, pf_stream input, size_t axis, int64_t begin,
                               int64_t end)
{
    pf_patch *patch = &draft->patch;
    const pf_intent *intent = &draft->pool->intent;
    int64_t period = intent->axes[axis].dilation;
    int64_t dimension = (int64_t)pf_tensor_axis(&draft->pool->operand, axis);
    const char *role = pf_format(patch->arena, "extended_%s", pf_axis_name(intent->rank, axis));
    pf_margins margins = {0};
    margins.begin[axis] = margins.end[axis] = period;
    const char *frame = pf_draft_pad(draft, input, "frame", PF_FILL_ZERO, &margins).name;

    PF_VECTOR(const char *) parts = {0};
    for (int64_t left = begin, cells; left > 0; left -= cells) {
        cells = (left - 1) % period + 1;
        PF_PUSH(patch->arena, &parts,
                pf_build_slice(patch, "head", frame, dimension, 2 * period - cells, 2 * period));
    }
    PF_PUSH(patch->arena, &parts, input.name);
    for (int64_t left = end; left > 0; left -= period) {
        int64_t cells = left < period ? left : period;
        PF_PUSH(patch->arena, &parts,
                pf_build_slice(patch, "tail", frame, dimension, -2 * period, cells - 2 * period));
    }
    return pf_with_int(patch, pf_patch_add(patch, "Concat", role, parts.items, parts.count), "axis",
                       dimension);
}

pf_stream pf_draft_extend(pf_draft *draft, pf_stream input, const pf_margins *margins)
{
    for (size_t i = 0; i < draft->pool->intent.rank; i++)
        if (margins->begin[i] > 0 || margins->end[i] > 0)
            input = (pf_stream){extend_axis(draft, input, i, margins->begin[i], margins->end[i]),
                                .element = input.element};
    return input;
}

/* Its maximum is minus infinity, which no cell can stand for. */
static bool has_empty_window(const pf_pool *pool, size_t axis)
{
    int64_t size = pool->operand.sizes[axis];
    if (size == PF_DYNAMIC || size >= pool->intent.axes[axis].dilation)
        return false;
    int64_t count = pf_window_count(&pool->intent, axis, size);
    for (int64_t i = 0; i < count; i++)
        if (i == MAX_WINDOWS || pf_window_at(&pool->intent, axis, size, i).cells < 1)
            return true;
    return false;
}

static bool write_with_own_cells(pf_draft *draft, const pf_form *form)
{
    const pf_pool *pool = draft->pool;
    for (size_t i = 0; i < pool->intent.rank; i++)
        if (pool->intent.axes[i].kernel > PF_MAX_KERNEL_TAPS || has_empty_window(pool, i))
            return false;
    draft->extends_input = true;
    return pool->variant.convertible && pool->intent.kind == PF_MAX &&
           pool->operand.element == PF_FLOAT && form->write(draft);
}

/* Of equal cells the first gives the index, so with Indices a copy may only follow its cell. */
static bool write_extended(pf_draft *draft)
{
    bool has_indices = draft->pool->intent.indices != PF_INDICES_NONE;
    return write_with_own_cells(draft, has_indices ? &pf_pad_end_form : &pf_pad_form);
}

static bool write_extended_shifted(pf_draft *draft)
{
    return write_with_own_cells(draft, &pf_shifted_form);
}

const pf_form pf_extended_form = {"extended", PF_FAMILY_MIXED, write_extended};
const pf_form pf_extended_shifted_form = {"extended-shifted", PF_FAMILY_MIXED,
                                          write_extended_shifted};
