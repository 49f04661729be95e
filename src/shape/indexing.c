/* Operators that pick some of a tensor's cells, or add cells around it. */
#include <inttypes.h>

#include "shape/inference.h"

/* A bound of a slice as a position from `low` to `high`. */
static pf_dim position(pf_step *step, pf_dim bound, pf_dim size, pf_dim low, pf_dim high)
{
    pf_algebra *algebra = step->algebra;
    if (!bound.term && size.term && (bound.offset >= INT32_MAX || bound.offset <= -INT32_MAX))
        return bound.offset > 0 ? high : low;
    if (pf_dim_is(bound, 0) && size.term && pf_dim_is(low, 0) && pf_dim_equal(high, size))
        return bound;
    if (pf_dim_at_most(algebra, pf_number(0), bound))
        return pf_dim_min(algebra, bound, high);
    if (pf_dim_at_most(algebra, bound, pf_number(-1)))
        return pf_dim_max(algebra, pf_dim_add(algebra, bound, size), low);
    return pf_unknown(algebra, -1);
}

static pf_dim slice_axis(pf_step *step, pf_dim size, const pf_dim bounds[2], int64_t stride,
                         pf_dim *first)
{
    pf_algebra *algebra = step->algebra;
    pf_dim zero = pf_number(0), last = pf_dim_sub(algebra, size, pf_number(1)), length;
    if (stride > 0) {
        *first = position(step, bounds[0], size, zero, size);
        length = pf_dim_sub(algebra, position(step, bounds[1], size, zero, size), *first);
    } else {
        *first = position(step, bounds[0], size, zero, last);
        length = pf_dim_sub(algebra, *first, position(step, bounds[1], size, pf_number(-1), last));
    }
    if (pf_dim_is(size, 0))
        return zero;
    if (!pf_dim_equal(length, size))
        length = pf_dim_max(algebra, length, zero);
    return pf_dim_ceil_div(algebra, length, stride > 0 ? stride : -stride);
}

static void slice_items(const pf_type *input, const pf_dim *firsts, const int64_t *strides,
                        pf_type *output)
{
    for (size_t i = 0; i < output->count; i++) {
        int64_t source = 0, width = 1, rest = (int64_t)i;
        for (size_t axis = output->rank; axis-- > 0;) {
            int64_t place = rest % output->dims[axis].offset;
            source += (firsts[axis].offset + place * strides[axis]) * width;
            rest /= output->dims[axis].offset;
            width *= input->dims[axis].offset;
        }
        output->items[i] = input->items[source];
    }
}

bool pf_read_slicing(const pf_step *step, pf_slicing *slicing)
{
    pf_list listed = pf_step_list(step, "axes", 3), steps = pf_step_list(step, NULL, 4);
    slicing->starts = pf_step_list(step, "starts", 1);
    slicing->ends = pf_step_list(step, "ends", 2);
    size_t count = slicing->count = listed.given ? listed.count : slicing->starts.count;
    if (count == 0 || !pf_resolve_axes(&listed, count, pf_in(step, 0)->rank, slicing->axes))
        return false;
    for (size_t i = 0; i < count; i++) {
        pf_dim stride = steps.given ? steps.items[i] : pf_number(1);
        bool known = slicing->starts.count == count && slicing->ends.count == count &&
                     !stride.term && stride.offset != INT64_MIN;
        /* Runtimes disagree on whether the largest end, going backwards, is the start of the axis.
         */
        known = known && (stride.offset > 0 || slicing->ends.items[i].offset < INT32_MAX);
        slicing->strides[i] = known ? stride.offset : 0;
    }
    return true;
}

void pf_rule_slice(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_slicing slicing;
    if (!pf_read_slicing(step, &slicing)) {
        pf_out_shaped(step, input->element, input->ranked ? input->rank : SIZE_MAX, NULL);
        return;
    }
    pf_type *output = pf_out_like(step, input, input->element);
    pf_dim firsts[PF_MAX_RANK] = {0};
    int64_t strides[PF_MAX_RANK];
    for (size_t i = 0; i < PF_MAX_RANK; i++)
        strides[i] = 1;
    bool placed = input->items != NULL;
    for (size_t i = 0; i < slicing.count; i++) {
        size_t axis = slicing.axes[i];
        const pf_dim bounds[] = {slicing.starts.items[i], slicing.ends.items[i]};
        strides[axis] = slicing.strides[i];
        output->dims[axis] = strides[axis] == 0 ? pf_unknown(step->algebra, 0)
                                                : slice_axis(step, input->dims[axis], bounds,
                                                             strides[axis], &firsts[axis]);
        placed = placed && !firsts[axis].term;
    }
    if (placed && pf_type_reserve_items(step->algebra, output))
        slice_items(input, firsts, strides, output);
}

bool pf_read_padding(const pf_step *step, pf_padding *padding)
{
    const pf_type *input = pf_in(step, 0);
    pf_list listed = pf_step_list(step, NULL, 3);
    padding->pads = pf_step_list(step, "pads", 1);
    padding->count = listed.given ? listed.count : input->rank;
    return input->ranked && padding->pads.count == 2 * padding->count &&
           pf_resolve_axes(&listed, padding->count, input->rank, padding->axes);
}

void pf_rule_pad(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_padding padding;
    if (!pf_read_padding(step, &padding)) {
        pf_out_shaped(step, input->element, input->ranked ? input->rank : SIZE_MAX, NULL);
        return;
    }
    pf_type *output = pf_out_like(step, input, input->element);
    const pf_dim *begins = padding.pads.items, *ends = begins + padding.count;
    for (size_t i = 0; i < padding.count; i++) {
        pf_dim *size = &output->dims[padding.axes[i]];
        *size = pf_dim_add(step->algebra, *size, pf_dim_add(step->algebra, begins[i], ends[i]));
    }
}

static bool indices_fit(pf_step *step, const pf_type *indices, pf_dim size)
{
    if (size.term || indices->element == PF_UNDEFINED || !pf_type_is_constant(indices))
        return false;
    for (size_t i = 0; i < indices->count; i++) {
        int64_t index = indices->items[i].offset;
        if (index >= -size.offset && index < size.offset)
            continue;
        step->conflict = pf_format(step->algebra->arena,
                                   "index %" PRId64 " lies outside an axis of size %" PRId64, index,
                                   size.offset);
        return false;
    }
    return true;
}

void pf_rule_gather(pf_step *step)
{
    const pf_type *data = pf_in(step, 0), *indices = pf_in(step, 1);
    size_t axis, rank = 0;
    if (!indices->ranked || !pf_step_axis(step, 0, data->rank, &axis)) {
        pf_out_unranked(step, data->element);
        return;
    }
    pf_dim dims[2 * PF_MAX_RANK];
    for (size_t i = 0; i < data->rank; i++) {
        if (i != axis)
            dims[rank++] = data->dims[i];
        for (size_t j = 0; i == axis && j < indices->rank; j++)
            dims[rank++] = indices->dims[j];
    }
    pf_type *output = pf_out_shaped(step, data->element, rank, dims);
    if (!indices_fit(step, indices, data->dims[axis]) || !data->items ||
        !pf_type_reserve_items(step->algebra, output))
        return;
    size_t size = (size_t)data->dims[axis].offset;
    size_t width =
        (size_t)pf_dim_product(step->algebra, data->dims + axis + 1, data->rank - axis - 1).offset;
    for (size_t i = 0; i < output->count; i++) {
        int64_t index = indices->items[i / width % indices->count].offset;
        size_t row = i / width / indices->count * size + (size_t)index + (index < 0 ? size : 0);
        output->items[i] = data->items[row * width + i % width];
    }
}

void pf_rule_gather_elements(pf_step *step)
{
    pf_out_like(step, pf_in(step, 1), pf_in(step, 0)->element);
}

/* TorchScript's index_fill and index_copy replace one size of a Shape so. */
void pf_rule_scatter_elements(pf_step *step)
{
    const pf_type *data = pf_in(step, 0), *indices = pf_in(step, 1), *updates = pf_in(step, 2);
    pf_type *output = pf_out_like(step, data, data->element);
    if (data->rank != 1 || !data->items || !updates->items || updates->count != indices->count ||
        !pf_attribute_is(step->proto, "reduction", "none", "none") ||
        !indices_fit(step, indices, data->dims[0]) || !pf_type_reserve_items(step->algebra, output))
        return;
    for (size_t i = 0; i < data->count; i++)
        output->items[i] = data->items[i];
    for (size_t i = 0; i < indices->count; i++) {
        int64_t index = indices->items[i].offset;
        output->items[(size_t)index + (index < 0 ? data->count : 0)] = updates->items[i];
    }
}

void pf_rule_gather_nd(pf_step *step)
{
    const pf_type *data = pf_in(step, 0), *indices = pf_in(step, 1);
    size_t batch = (size_t)pf_attribute_int(step->proto, "batch_dims", 0), rank = 0;
    pf_dim depth = indices->rank > 0 ? indices->dims[indices->rank - 1] : pf_number(-1);
    if (!data->ranked || depth.term || batch > data->rank ||
        (size_t)depth.offset > data->rank - batch) {
        pf_out_unranked(step, data->element);
        return;
    }
    pf_dim dims[2 * PF_MAX_RANK];
    for (size_t i = 0; i + 1 < indices->rank; i++)
        dims[rank++] = indices->dims[i];
    for (size_t i = batch + (size_t)depth.offset; i < data->rank; i++)
        dims[rank++] = data->dims[i];
    pf_out_shaped(step, data->element, rank, dims);
}

void pf_rule_top_k(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    pf_list given = pf_step_list(step, NULL, 1);
    size_t axis;
    bool known = pf_step_axis(step, -1, input->rank, &axis);
    pf_type *output = pf_out_like(step, known ? input : &pf_any_type, input->element);
    if (known) {
        pf_dim k = given.count == 1 ? pf_as_size(step, given.items[0])
                   : given.given    ? pf_unknown(step->algebra, 0)
                                    : pf_number(pf_attribute_int(step->proto, "k", -1));
        if (!k.term && !input->dims[axis].term && k.offset > input->dims[axis].offset)
            step->conflict = "it asks for more items than there are";
        output->dims[axis] = k;
    }
    pf_out(step, 1, pf_type_like(step->algebra, output, PF_INT64));
}

void pf_rule_non_zero(pf_step *step)
{
    pf_type *output = pf_out_shaped(step, PF_INT64, 2, NULL);
    if (pf_in(step, 0)->rank > 0)
        output->dims[0] = pf_number((int64_t)pf_in(step, 0)->rank);
}

void pf_rule_non_max_suppression(pf_step *step)
{
    const pf_type *boxes = pf_in(step, 0), *scores = pf_in(step, 1);
    if (boxes->rank == 3 && scores->rank == 3) {
        pf_same(step, boxes->dims[0], scores->dims[0]);
        pf_same(step, boxes->dims[1], scores->dims[2]);
    }
    pf_out_shaped(step, PF_INT64, 2, NULL)->dims[1] = pf_number(3);
}

void pf_rule_compress(pf_step *step)
{
    const pf_type *input = pf_in(step, 0);
    size_t axis;
    if (!pf_attribute_find(step->proto, "axis"))
        pf_out_shaped(step, input->element, 1, NULL);
    else if (pf_step_axis(step, 0, input->rank, &axis))
        pf_out_like(step, input, input->element)->dims[axis] = pf_unknown(step->algebra, 0);
    else
        pf_out_unranked(step, input->element);
}

void pf_rule_one_hot(pf_step *step)
{
    const pf_type *indices = pf_in(step, 0);
    pf_list depth = pf_step_list(step, NULL, 1);
    size_t axis;
    if (!indices->ranked || !pf_step_axis(step, -1, indices->rank + 1, &axis)) {
        pf_out_unranked(step, pf_in(step, 2)->element);
        return;
    }
    pf_dim dims[PF_MAX_RANK + 1];
    for (size_t i = 0; i < indices->rank; i++)
        dims[i + (i >= axis)] = indices->dims[i];
    dims[axis] = depth.count == 1 ? pf_as_size(step, depth.items[0]) : pf_unknown(step->algebra, 0);
    pf_out_shaped(step, pf_in(step, 2)->element, indices->rank + 1, dims);
}
