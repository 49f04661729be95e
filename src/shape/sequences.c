/* Sequences of a known length, by way of which exporters split a tensor. */
#include "shape/inference.h"

static pf_type *out_sequence(pf_step *step, size_t count)
{
    pf_type *sequence = pf_type_unranked(step->algebra, PF_UNDEFINED);
    sequence->parts = PF_NEW_ARRAY(step->algebra->arena, const pf_type *, count);
    sequence->part_count = count;
    pf_out(step, 0, sequence);
    return sequence;
}

/* Turns one size for all parts into a list. */
static bool list_equal_parts(pf_dim whole, pf_list *sizes)
{
    pf_dim each = sizes->items[0];
    if (whole.term || each.term || each.offset < 1 ||
        pf_ceil_div(whole.offset, each.offset) > PF_MAX_LIST)
        return false;
    sizes->count = 0;
    for (int64_t left = whole.offset; left > 0; left -= each.offset)
        sizes->items[sizes->count++] = pf_number(pf_min(left, each.offset));
    return true;
}

void pf_rule_split_to_sequence(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_list sizes = pf_step_list(step, NULL, 1);
    size_t axis;
    step->understood = sizes.counted && pf_step_axis(step, 0, input->rank, &axis) &&
                       (pf_in(step, 1)->rank == 1 || list_equal_parts(input->dims[axis], &sizes));
    if (!step->understood)
        return;
    pf_type *sequence = out_sequence(step, sizes.count);
    pf_dim total = pf_number(0);
    for (size_t i = 0; i < sizes.count; i++) {
        pf_type *part = pf_type_like(step->algebra, input, input->element);
        part->dims[axis] = pf_as_size(step, sizes.items[i]);
        total = pf_dim_add(step->algebra, total, part->dims[axis]);
        sequence->parts[i] = part;
    }
    pf_same(step, input->dims[axis], total);
}

void pf_rule_sequence_construct(pf_step *step)
{
    pf_type *sequence = out_sequence(step, step->proto->n_input);
    for (size_t i = 0; i < sequence->part_count; i++)
        sequence->parts[i] = pf_in(step, i)->parts ? &pf_any_type : pf_in(step, i);
}

void pf_rule_sequence_at(pf_step *step)
{
    const pf_type *sequence = pf_in(step, 0);
    pf_list position = pf_step_list(step, NULL, 1);
    size_t index;
    if (position.count == 1 && !position.items[0].term &&
        pf_resolve_axis(position.items[0].offset, sequence->part_count, &index))
        pf_out(step, 0, sequence->parts[index]);
}
