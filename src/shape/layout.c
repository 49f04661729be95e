/* Operators that rearrange a tensor's cells. */
#include <inttypes.h>

#include "shape/fold.h"
#include "shape/inference.h"

/* For an output with the same cells in the same order. */
static void out_regrouped(pf_step *step, size_t rank, const pf_dim *dims)
{
    const pf_type *input = pf_in(step, 0);
    pf_type *output = pf_out_shaped(step, input->element, rank, dims);
    if (input->items && pf_type_reserve_items(step->algebra, output)) {
        bool fits = output->count == input->count;
        output->items = fits ? input->items : NULL;
        output->count = fits ? input->count : 0;
    }
}

static void check_cell_count(pf_step *step, const pf_dim *dims, size_t rank)
{
    const pf_type *input = pf_in(step, 0);
    pf_dim before = pf_dim_product(step->algebra, input->dims, input->rank);
    pf_dim after = pf_dim_product(step->algebra, dims, rank);
    if (input->ranked && !before.term && !after.term && before.offset != after.offset)
        step->conflict = pf_format(step->algebra->arena,
                                   "its input has %" PRId64 " cells, which do not fit its target",
                                   before.offset);
}

void pf_rule_reshape(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_list target = pf_step_list(step, "shape", 1);
    if (!target.counted) {
        pf_out_unranked(step, input->element);
        return;
    }
    bool zero_copies = !pf_attribute_int(step->proto, "allowzero", 0);
    pf_dim *rest = NULL, others = pf_number(1);
    for (size_t i = 0; i < target.count; i++) {
        pf_dim *size = &target.items[i];
        if (pf_dim_is(*size, -1) && !rest) {
            rest = size;
            continue;
        }
        if (pf_dim_is(*size, 0) && zero_copies)
            *size = i < input->rank ? input->dims[i] : pf_unknown(step->algebra, 0);
        *size = pf_as_size(step, *size);
        others = pf_dim_mul(step->algebra, others, *size);
    }
    if (rest)
        *rest = input->ranked
                    ? pf_dim_div(step->algebra,
                                 pf_dim_product(step->algebra, input->dims, input->rank), others)
                    : pf_unknown(step->algebra, 0);
    check_cell_count(step, target.items, target.count);
    out_regrouped(step, target.count, target.items);
}

void pf_rule_flatten(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    size_t axis = input->rank;
    if (!input->ranked || (pf_attribute_int(step->proto, "axis", 1) != (int64_t)input->rank &&
                           !pf_step_axis(step, 1, input->rank, &axis))) {
        pf_out_shaped(step, input->element, 2, NULL);
        return;
    }
    pf_dim dims[] = {pf_dim_product(step->algebra, input->dims, axis),
                     pf_dim_product(step->algebra, input->dims + axis, input->rank - axis)};
    out_regrouped(step, 2, dims);
}

void pf_rule_squeeze(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_list list = pf_step_list(step, "axes", 1);
    size_t axes[PF_MAX_RANK] = {0}, rank = 0;
    bool dropped[PF_MAX_RANK] = {0};
    /* Runtimes disagree about an empty list. */
    if (list.given ? list.count == 0 || !pf_resolve_axes(&list, list.count, input->rank, axes)
                   : !pf_type_is_static(input)) {
        pf_out_unranked(step, input->element);
        return;
    }
    for (size_t i = 0; i < list.count; i++) {
        dropped[axes[i]] = true;
        pf_same(step, input->dims[axes[i]], pf_number(1));
    }
    pf_dim dims[PF_MAX_RANK];
    for (size_t i = 0; i < input->rank; i++)
        if (list.given ? !dropped[i] : !pf_dim_is(input->dims[i], 1))
            dims[rank++] = input->dims[i];
    out_regrouped(step, rank, dims);
}

void pf_rule_unsqueeze(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_list list = pf_step_list(step, "axes", 1);
    size_t axes[PF_MAX_RANK], rank = input->rank + list.count;
    if (!input->ranked || !list.counted) {
        pf_out_unranked(step, input->element);
        return;
    }
    if (!pf_resolve_axes(&list, list.count, rank, axes)) {
        pf_out_shaped(step, input->element, rank, NULL);
        return;
    }
    bool added[PF_MAX_RANK] = {0};
    for (size_t i = 0; i < list.count; i++)
        added[axes[i]] = true;
    pf_dim dims[PF_MAX_RANK];
    for (size_t i = 0, next = 0; i < rank; i++)
        dims[i] = added[i] ? pf_number(1) : input->dims[next++];
    out_regrouped(step, rank, dims);
}

static void transpose_items(const pf_type *input, const size_t *order, pf_type *output)
{
    for (size_t i = 0; i < output->count; i++) {
        size_t place[PF_MAX_RANK] = {0}, source = 0;
        for (size_t axis = output->rank, rest = i; axis-- > 0;) {
            place[order[axis]] = rest % (size_t)output->dims[axis].offset;
            rest /= (size_t)output->dims[axis].offset;
        }
        for (size_t axis = 0; axis < input->rank; axis++)
            source = source * (size_t)input->dims[axis].offset + place[axis];
        output->items[i] = input->items[source];
    }
}

void pf_rule_transpose(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_list list = pf_step_list(step, "perm", SIZE_MAX);
    size_t order[PF_MAX_RANK];
    if (!input->ranked || !pf_resolve_axes(&list, input->rank, input->rank, order)) {
        pf_out_shaped(step, input->element, list.count > 0 ? list.count : SIZE_MAX, NULL);
        return;
    }
    pf_type *output = pf_out_like(step, input, input->element);
    for (size_t i = 0; i < input->rank; i++) {
        order[i] = list.given ? order[i] : input->rank - 1 - i;
        output->dims[i] = input->dims[order[i]];
    }
    if (input->items && pf_type_reserve_items(step->algebra, output))
        transpose_items(input, order, output);
}

static void repeat_items(pf_step *step, const pf_type *input, pf_type *output)
{
    if (input->count > 0 && pf_type_reserve_items(step->algebra, output))
        for (size_t i = 0; i < output->count; i++)
            output->items[i] = pf_broadcast_item(input, output, i);
}

void pf_rule_expand(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_list target = pf_step_list(step, NULL, 1);
    for (size_t i = 0; i < target.count; i++)
        target.items[i] = pf_as_size(step, target.items[i]);
    const pf_type *wanted =
        target.counted ? pf_type_new(step->algebra, PF_UNDEFINED, target.count, target.items)
                       : &pf_any_type;
    pf_type *output = pf_broadcast_types(step, input, wanted, input->element);
    repeat_items(step, input, output);
    pf_out(step, 0, output);
}

void pf_rule_tile(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_list repeats = pf_step_list(step, NULL, 1);
    pf_type *output = pf_out_like(step, input, input->element);
    for (size_t i = 0; i < input->rank; i++)
        output->dims[i] = repeats.count == input->rank
                              ? pf_dim_mul(step->algebra, input->dims[i], repeats.items[i])
                              : pf_unknown(step->algebra, 0);
    repeat_items(step, input, output);
}

static void concat_items(pf_step *step, size_t axis, pf_type *output)
{
    bool any_known = false;
    for (size_t slot = 0; slot < step->proto->n_input; slot++) {
        const pf_type *part = pf_in(step, slot);
        if (!pf_type_is_static(part) || part->element != output->element)
            return;
        any_known = any_known || part->items;
    }
    if (!any_known || step->conflict || !pf_type_reserve_items(step->algebra, output) ||
        output->count == 0)
        return;
    size_t rows = (size_t)pf_dim_product(step->algebra, output->dims, axis).offset, next = 0;
    for (size_t row = 0; row < rows; row++) {
        for (size_t slot = 0; slot < step->proto->n_input; slot++) {
            const pf_type *part = pf_in(step, slot);
            size_t width =
                (size_t)pf_dim_product(step->algebra, part->dims + axis, part->rank - axis).offset;
            for (size_t i = 0; i < width; i++)
                output->items[next++] = part->items ? part->items[row * width + i]
                                                    : pf_unknown(step->algebra, PF_UNBOUNDED);
        }
    }
}

/* Joins the inputs `first`, `first + stride` and so on. */
static void concatenate(pf_step *step, size_t first, size_t stride)
{
    const pf_type *model = &pf_any_type;
    int32_t element = PF_UNDEFINED;
    for (size_t slot = first; slot < step->proto->n_input; slot += stride) {
        model = model->ranked ? model : pf_in(step, slot);
        element = element ? element : pf_in(step, slot)->element;
    }
    size_t axis;
    if (!pf_step_axis(step, 1, model->rank, &axis)) {
        pf_out_unranked(step, element);
        return;
    }
    pf_type *output = pf_out_like(step, model, element);
    output->dims[axis] = pf_number(0);
    for (size_t slot = first; slot < step->proto->n_input; slot += stride) {
        const pf_type *part = pf_in(step, slot);
        bool known = part->rank == output->rank;
        output->dims[axis] = pf_dim_add(step->algebra, output->dims[axis],
                                        known ? part->dims[axis] : pf_unknown(step->algebra, 0));
        for (size_t i = 0; known && i < output->rank; i++)
            if (i != axis)
                output->dims[i] = pf_same(step, output->dims[i], part->dims[i]);
    }
    if (stride == 1)
        concat_items(step, axis, output);
}

void pf_rule_concat(pf_step *step)
{
    concatenate(step, 0, 1);
}

void pf_rule_qlinear_concat(pf_step *step)
{
    concatenate(step, 2, 3);
}

static pf_dim part_size(pf_step *step, pf_dim whole, pf_dim used, size_t index)
{
    size_t parts = step->proto->n_output;
    pf_ints listed = pf_attribute_ints(step->proto, "split");
    const pf_type *given = pf_in(step, 1);
    if (step->replaced[1] && step->replaced[1]->count == parts)
        return step->replaced[1]->items[index];
    if (listed.count == parts)
        return pf_number(listed.items[index]);
    if (given->count == parts && given->element == PF_INT64)
        return pf_as_size(step, given->items[index]);
    if (listed.count > 0 || pf_has_input(step, 1))
        return pf_unknown(step->algebra, 0);
    if (pf_attribute_find(step->proto, "num_outputs"))
        return index + 1 < parts ? pf_dim_ceil_div(step->algebra, whole, (int64_t)parts)
                                 : pf_dim_sub(step->algebra, whole, used);
    return pf_dim_div(step->algebra, whole, pf_number((int64_t)parts));
}

void pf_rule_split(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    size_t axis;
    bool known = pf_step_axis(step, 0, input->rank, &axis);
    pf_dim used = pf_number(0);
    for (size_t i = 0; i < step->proto->n_output; i++) {
        pf_type *part = pf_type_like(step->algebra, known ? input : &pf_any_type, input->element);
        step->outputs[i] = part;
        if (!known)
            continue;
        part->dims[axis] = part_size(step, input->dims[axis], used, i);
        if (input->items && input->rank == 1 && !used.term && (size_t)used.offset <= input->count &&
            (size_t)part->dims[0].offset <= input->count - (size_t)used.offset &&
            pf_type_reserve_items(step->algebra, part))
            part->items = input->items + used.offset;
        used = pf_dim_add(step->algebra, used, part->dims[axis]);
    }
    if (known)
        pf_same(step, input->dims[axis], used);
}

static void move_blocks(pf_step *step, bool to_space)
{
    const pf_type *input = pf_in(step, 0);
    pf_algebra *algebra = step->algebra;
    pf_dim block = pf_number(pf_attribute_int(step->proto, "blocksize", 0));
    pf_type *output = pf_out_shaped(step, input->element, 4, input->rank == 4 ? input->dims : NULL);
    for (size_t i = 1; i < 4; i++) {
        pf_dim factor = i == 1 ? pf_dim_mul(algebra, block, block) : block, size = output->dims[i];
        bool grows = to_space == (i > 1);
        output->dims[i] = (grows ? pf_dim_mul : pf_dim_div)(algebra, size, factor);
        if (!grows)
            pf_same(step, size, pf_dim_mul(algebra, output->dims[i], factor));
    }
}

void pf_rule_depth_to_space(pf_step *step)
{
    move_blocks(step, true);
}

void pf_rule_space_to_depth(pf_step *step)
{
    move_blocks(step, false);
}
